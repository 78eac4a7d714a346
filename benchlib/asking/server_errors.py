"""What a server's error means. One table decides, and an error that it does not list is never scored."""

import re
from collections.abc import Collection, Iterable
from typing import Any, Literal, NamedTuple

Do = Literal[
    "retry",  # it may pass
    "shorten",  # a smaller token cap may fit
    "skip",  # this request cannot work, and others can
    "stop",  # no request can work
    "refusal",  # moderation has turned this request down, which counts against the model
    "length",  # the model has used up its cap
    "unknown",  # a default that the error names is dropped, and else the sample is not measured
]


class Row(NamedTuple):
    do: Do
    statuses: Collection[int]
    advice: str = ""  # only where the cause is certain
    # Patterns for the error's codes and message. Their groups hold the sizes that it states.
    phrases: Collection[str] = ()


OK, NO_ANSWER = 200, 0  # the statuses of an error inside a response, and of no response at all
BAD, ANY = (OK, 400, 413, 415, 422, 500), range(600)
SPENT = "The quota or credit is spent. Run again to resume."
BLIND = "The model takes no images: choose a vision model, or serve it with its vision part."
SHORTER = "The request is too long for the server. A smaller max_tokens may fit."

# The first row that fits holds. Beside each phrase stands whose it is, with a public report where there is one.
# fmt: off
TABLE = [
    Row("stop", ANY, SPENT, [
        r"insufficient_quota|credit_balance_exhausted|(spend|usage)_limit_(exceeded|reached)",  # OpenAI
        r"credit balance is too low|reached your (specified )?API usage limits",  # Anthropic
    ]),
    Row("stop", [429], SPENT, [
        r"PerDay",  # gemini-cli's googleQuotaErrors.ts
        r"free-models-per-day|per day \([RT]PD\)",  # OpenRouter; continuedev/continue#10920
    ]),
    Row("stop", ANY, "", [
        r"organization has been (disabled|restricted)",  # Anthropic; Groq
        r"account_deactivated|access was terminated|only supported in v1/responses",  # OpenAI
    ]),
    Row("stop", [400], "", [
        r"API key not valid|User location is not supported",  # Gemini: cequence-io/openai-scala-client#109
        r"is not a valid model ID|Model Not Exist|model_not_found",  # OpenRouter; DeepSeek; OpenAI
        r"is pinned to",  # transformers serve
    ]),
    Row("stop", ANY, BLIND, [
        r"is not a multimodal model|At most 0 image",  # vLLM
        r"image input is not supported|image_url is only supported by",  # llama.cpp; OpenAI
        r"No endpoints found that support image",  # OpenRouter
    ]),
    Row("stop", [NO_ANSWER], "Set SSL_CERT_FILE to a PEM file with the certificate, or with its issuer's.", [
        r"CERTIFICATE_VERIFY_FAILED",  # OpenSSL
    ]),

    Row("refusal", [OK, 400, 403], "", [
        r"\bcontent_policy_violation\b|your prompt was flagged",  # OpenAI: BeehiveInnovations/pal-mcp-server#178
        r"\bcontent_filter\b|blocked by content filtering policy",  # Azure; Anthropic
        r"Your input was flagged",  # openrouter.ai/docs/errors
        r"\bdata_inspection_failed\b",  # Alibaba: camel-ai/owl#432
    ]),
    Row("length", [400], "", [
        r"max_tokens or model output limit was reached",  # OpenAI; Azure
    ]),

    Row("skip", BAD, "Set join=true, which sends the images side by side, or raise the server's limit.", [
        r"At most \d+ image|supports up to \d+ images",  # vLLM; Groq
        r"only supports one image",  # Ollama's prompt.go
    ]),
    Row("skip", BAD, 'If it cannot read WebP or GIF, set the option image_format="png".', [
        r"Failed to load image|image: unknown format",  # llama.cpp; Ollama
    ]),
    Row("skip", BAD, "The prompt is too long for the server's context.", [
        r"exceed_context_size_error|input length exceeds the context",  # llama.cpp; Ollama
        r"messages resulted in \d+|input exceeds the context window",  # OpenAI
        r"prompt is too long|input token count",  # anthropics/claude-code#12186; Gemini
        r"is longer than the m",  # QwenLM/Qwen3#1321
        r"exceeds this limit even without",  # vLLM's params.py
    ]),

    Row("shorten", BAD, SHORTER, [
        # vllm-project/vllm#20409; OpenRouter; SGLang
        r"length (is|of) (?P<context>\d+) .*you requested (about |a total of )?(?P<total>\d+) tokens",
        r"context length is (?P<context>\d+) .*your request has (?P<prompt>\d+) input",  # vLLM
        r"You passed (?P<prompt>\d+) input.*length is only (?P<context>\d+)",  # vLLM 0.16
        r"(context length is |max_model_len=|max_total_tokens=)(?P<context>\d+)",  # vLLM: AIDotNet/OpenCowork#82
        r"must be <= (?P<context>\d+)\. Given: (?P<prompt>\d+)",  # TGI: bytedance/UI-TARS-desktop#626
        r"exceed context limit: (?P<prompt>\d+) \+ \d+ > (?P<context>\d+)",  # Anthropic: docker/docker-agent#569
        r"(supports at most|max_tokens: \d+ >) (?P<most>\d+)",  # OpenAI: tailcallhq/forgecode#1185; Anthropic
        r"max_\w*tokens.*(than or equal to|<=|\[1,) `?(?P<most>\d+)",  # Groq; TGI; DeepSeek; Alibaba
        r"context[ _](length|size)|max_\w*tokens is too large",  # the same, with no sizes
        r"messages or completion|maxOutputTokens.* \(exclusive\)",  # Groq; Vertex AI
    ]),
    Row("shorten", [413, 429], SHORTER, [
        r"Request too large.*Limit (?P<context>\d+), Requested (?P<total>\d+)",  # OpenAI: DrShushen/climb#13; Groq
    ]),

    # HTTP itself
    Row("skip", [413]),
    Row("stop", [404, 405], "Check the model's name and the address: that stops before /chat/completions, "
                            "and most end in /v1."),
    Row("stop", [401, 402, 403, 407, 451]),
    Row("unknown", [501]),
    Row("retry", [NO_ANSWER, OK, 408, 409, 425, 429, *range(500, 600)]),
]
# fmt: on
# Gemini, OpenAI, Groq and Azure also give the wait in the body.
WAIT = r"(?i)(?:retryDelay\W+|(?:retry|try again) (?:in|after) )(?:(\d+)m(?!s))?(\d+\.?\d*) ?(m?s)"
PAGE = r"(?i)^\s*<[a-z!?]|<(!doctype|html|body)\b"
MARKUP = r"(?is)<(style|script)\b.*?(</\1>|$)|<[^<>]*>"
MAX_LENGTH = 4000  # characters of an error that are read


class Failure(Exception):
    """An attempt that ended in an error, with its row of the table."""

    def __init__(self, status: int, body: Any, wait: float | None = None, cut: bool = False) -> None:
        self.body, self.fields = body, _fields(body)
        self.cut = cut or status in (408, 504, 524)  # the connection or a gateway gave up on the reply
        self.is_inside = status == OK
        code = str(self.fields.get("code"))
        self.status = int(code) if self.is_inside and re.fullmatch(r"[45]\d\d", code) else status
        self.message = _message(self.fields)[:MAX_LENGTH]
        codes = [str(self.fields.get(name, "")) for name in ("type", "code", "param", "details")]
        self.text = " ".join(codes + self.message.split())
        if re.search(PAGE, self.message):  # a proxy or a site wrote it, so its words decide nothing
            self.text, self.message = "", re.sub(MARKUP, " ", self.message)
        self.row, self.sizes = _look_up(self.status, self.text)
        self.wait = _wait_in(self.text) if wait is None else wait  # seconds, if the server said how long

    def __str__(self) -> str:
        message = " ".join(self.message.split())[:400].rstrip(".")
        return message if self.status in (OK, NO_ANSWER) else f"HTTP {self.status}: {message}"

    def names(self, options: Iterable[str]) -> list[str]:
        """The options that the error mentions. `top_k` is also written `topK`."""
        words = re.findall(r"\w+", self.text.lower().replace("_", "").replace("streaming", "stream"))
        return [name for name in options if name.lower().replace("_", "") in words]


def _look_up(status: int, text: str) -> tuple[Row, dict[str, int]]:
    text = re.sub(r"(?<=\d),(?=\d{3}\b)", "", text)
    for row in TABLE:
        for phrase in row.phrases or [""]:
            if status in row.statuses and (found := re.search(phrase, text, re.I)):
                return row, {name: int(number) for name, number in found.groupdict().items()}
    return Row("unknown", ANY), {}


def _wait_in(text: str) -> float | None:
    if not (found := re.search(WAIT, text)):
        return None
    minutes, number, unit = found.groups("0")
    return 60 * int(minutes) + float(number) / (1000 if unit == "ms" else 1)


def _fields(body: Any) -> dict[str, Any]:
    """The error itself, within whatever it comes in. Gemini sends a list."""
    match body:
        case {"message": message} if message:
            return body
        case {"error": inner} | [inner, *_] if inner:
            return _fields(inner)
    return body if isinstance(body, dict) else {"message": body}


def _message(fields: dict[str, Any]) -> str:
    match fields:
        # OpenRouter wraps the provider's error in one that says nothing.
        case {"metadata": {"raw": raw}} if raw:
            return f"{fields.get('message')}: {raw}"
        # FastAPI quotes the request too, which is no complaint.
        case {"detail": [{"loc": place, "msg": told}, *_]}:
            return f"{place} {told}"
    return str(fields.get("message") or fields.get("detail") or "no explanation")
