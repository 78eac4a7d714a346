"""What a server's error means. One table decides, and an error that it does not list is never scored."""

import html
import json
import re
from collections.abc import Collection, Iterable
from enum import Enum, auto
from typing import Any, NamedTuple


class Do(Enum):
    RETRY = auto()  # it may pass
    SHORTEN = auto()  # a smaller token cap may fit
    SKIP = auto()  # this request cannot work, and others can
    STOP = auto()  # no request can work
    REFUSAL = auto()  # moderation has turned this request down, which counts against the model
    CUT = auto()  # the model has used up its cap
    UNKNOWN = auto()  # a default that the error names is dropped, and else the sample is not measured


class Row(NamedTuple):
    do: Do
    statuses: Collection[int]
    phrase: str  # a pattern for the error's codes and message; its groups hold the sizes that it states
    source: str  # whose wording it is, with a public report of it where there is one
    advice: str = ""  # only where the cause is certain


OK, NO_ANSWER = 200, 0  # the statuses of an error inside a response, and of no response at all
BAD, MODERATED, ANY = (OK, 400, 413, 415, 422, 500), (OK, 400, 403), range(600)
TOO_LONG = "The prompt is too long for the server's context."
SPENT = "The quota or credit is spent. Run again to resume."
BLIND = "The model takes no images: choose a vision model, or serve it with its vision part."
ONE_IMAGE = "Set join=true, which sends the images side by side, or raise the server's limit."
AS_PNG = 'If it cannot read WebP or GIF, set the option image_format="png".'

# The first row that fits holds.
# fmt: off
TABLE = [
    Row(Do.STOP,    ANY,   r"insufficient_quota|credit_balance_exhausted", "OpenAI", SPENT),
    Row(Do.STOP,    ANY,   r"(spend|usage)_limit_(exceeded|reached)", "OpenAI", SPENT),
    Row(Do.STOP,    [400], r"credit balance is too low|reached your (specified )?API usage limits", "Anthropic", SPENT),
    Row(Do.STOP,    [429], r"PerDay|free-models-per-day|per day \([RT]PD\)",
                           "gemini-cli's googleQuotaErrors.ts; OpenRouter; continuedev/continue#10920", SPENT),
    Row(Do.STOP,    ANY,   r"organization has been (disabled|restricted)", "Anthropic; Groq"),
    Row(Do.STOP,    ANY,   r"account_deactivated|access was terminated|only supported in v1/responses", "OpenAI"),
    Row(Do.STOP,    [400], r"API key not valid|User location is not supported",
                           "Gemini: cequence-io/openai-scala-client#109"),
    Row(Do.STOP,    [400], r"is not a valid model ID|Model Not Exist|model_not_found|is pinned to",
                           "OpenRouter; DeepSeek; OpenAI; transformers serve"),
    Row(Do.STOP,    ANY,   r"is not a multimodal model|At most 0 image", "vLLM", BLIND),
    Row(Do.STOP,    ANY,   r"image input is not supported|image_url is only supported by", "llama.cpp; OpenAI", BLIND),
    Row(Do.STOP,    ANY,   r"No endpoints found that support image", "OpenRouter", BLIND),

    Row(Do.REFUSAL, MODERATED, r"\bcontent_policy_violation\b|your prompt was flagged",
                               "OpenAI: BeehiveInnovations/pal-mcp-server#178"),
    Row(Do.REFUSAL, MODERATED, r"\bcontent_filter\b|blocked by content filtering policy", "Azure; Anthropic"),
    Row(Do.REFUSAL, MODERATED, r"Your input was flagged", "openrouter.ai/docs/errors"),
    Row(Do.REFUSAL, MODERATED, r"\bdata_inspection_failed\b", "Alibaba: camel-ai/owl#432"),
    Row(Do.CUT,     [400],     r"max_tokens or model output limit was reached", "OpenAI; Azure"),

    Row(Do.SKIP,    BAD, r"At most \d+ image|supports up to \d+ images", "vLLM; Groq", ONE_IMAGE),
    Row(Do.SKIP,    BAD, r"only supports one image", "Ollama's prompt.go", ONE_IMAGE),
    Row(Do.SKIP,    BAD, r"Failed to load image|image: unknown format", "llama.cpp; Ollama", AS_PNG),
    Row(Do.SKIP,    BAD, r"exceed_context_size_error|input length exceeds the context", "llama.cpp; Ollama", TOO_LONG),
    Row(Do.SKIP,    BAD, r"messages resulted in \d+|input exceeds the context window", "OpenAI", TOO_LONG),
    Row(Do.SKIP,    BAD, r"prompt is too long|input token count", "anthropics/claude-code#12186; Gemini", TOO_LONG),
    Row(Do.SKIP,    BAD, r"is longer than the m", "QwenLM/Qwen3#1321", TOO_LONG),
    Row(Do.SKIP,    BAD, r"exceeds this limit even without", "vLLM's params.py", TOO_LONG),

    Row(Do.SHORTEN, BAD, r"length (is|of) (?P<context>\d+) .*you requested (about |a total of )?(?P<total>\d+) tokens",
                         "vllm-project/vllm#20409; OpenRouter; SGLang"),
    Row(Do.SHORTEN, BAD, r"context length is (?P<context>\d+) .*your request has (?P<prompt>\d+) input", "vLLM"),
    Row(Do.SHORTEN, BAD, r"You passed (?P<prompt>\d+) input.*length is only (?P<context>\d+)", "vLLM 0.16"),
    Row(Do.SHORTEN, BAD, r"(context length is |max_model_len=|max_total_tokens=)(?P<context>\d+)",
                         "vLLM: AIDotNet/OpenCowork#82"),
    Row(Do.SHORTEN, BAD, r"must be <= (?P<context>\d+)\. Given: (?P<prompt>\d+)", "TGI: bytedance/UI-TARS-desktop#626"),
    Row(Do.SHORTEN, BAD, r"exceed context limit: (?P<prompt>\d+) \+ \d+ > (?P<context>\d+)",
                         "Anthropic: docker/docker-agent#569"),
    Row(Do.SHORTEN, BAD, r"(supports at most|max_tokens: \d+ >) (?P<most>\d+)",
                         "OpenAI: tailcallhq/forgecode#1185; Anthropic"),
    Row(Do.SHORTEN, BAD, r"max_\w*tokens.*(than or equal to|<=|\[1,) `?(?P<most>\d+)", "Groq; TGI; DeepSeek; Alibaba"),
    Row(Do.SHORTEN, BAD, r"maxOutputTokens.* to (?P<above>\d+) \(exclusive\)", "Vertex AI"),
    Row(Do.SHORTEN, [413, 429], r"Request too large.*Limit (?P<context>\d+), Requested (?P<total>\d+)",
                         "OpenAI: DrShushen/climb#13; Groq"),
    Row(Do.SHORTEN, BAD, r"context[ _](length|size)|max_\w*tokens is too large|messages or completion",
                         "the same, with no sizes; Groq"),

    Row(Do.SKIP,    [413],                                                 "", "HTTP: content too large"),
    Row(Do.STOP,    [401, 402, 403, 404, 405, 407, 451],                   "", "HTTP: about who asks, or where"),
    Row(Do.UNKNOWN, [501],                                                 "", "HTTP: not implemented"),
    Row(Do.RETRY,   [NO_ANSWER, OK, 408, 409, 425, 429, *range(500, 600)], "", "HTTP: a passing state"),
]
# fmt: on
UNLISTED = Row(Do.UNKNOWN, ANY, "", "any other")
# Gemini, OpenAI, Groq and Azure also give the wait in the body.
WAIT = re.compile(
    r"(?i)(?:retryDelay\W+|(?:retry|try again) (?:in|after) )(?:(\d+)m(?!s))?(\d+\.?\d*) ?(m?s)"
)
PAGE = re.compile(r"^\s*<[a-z!?]|<(!doctype|html|body)\b", re.I)
MARKUP = re.compile(r"<(style|script)\b.*?(</\1>|$)|<[^<>]*>", re.I | re.S)
MAX_LENGTH = 4000  # characters of an error that are read


class Failure(Exception):
    """An attempt that ended in an error, with its row of the table."""

    def __init__(self, status: int, body: Any, wait: float | None = None, cut: bool = False) -> None:
        self.body, self.fields = body, _fields(body)
        self.cut = cut or status in (408, 504, 524)  # the connection or a gateway gave up on the reply
        self.is_inside = status == OK
        code = str(self.fields.get("code"))
        self.status = int(code) if self.is_inside and re.fullmatch(r"[45]\d\d", code) else status
        errors = [self.fields, *_passed_on(self.fields)]
        message = ": ".join(map(_message, errors))[:MAX_LENGTH]
        self.is_page = bool(PAGE.search(message))  # a proxy or a site wrote it, so its words decide nothing
        words = html.unescape(MARKUP.sub(" ", message)) if self.is_page else message
        self.message = " ".join(words.split())
        codes = [str(one.get(name) or "") for one in errors for name in ("type", "code", "param", "details")]
        self.text = "" if self.is_page else " ".join([*codes, self.message])
        self.row, self.sizes = _look_up(self.status, self.text)
        self.wait = _wait_in(self.text) if wait is None else wait  # seconds, if the server said how long

    def __str__(self) -> str:
        message = self.message[:400].rstrip(".")
        return message if self.status in (OK, NO_ANSWER) else f"HTTP {self.status}: {message}"

    def names(self, options: Iterable[str]) -> list[str]:
        """The options that the error mentions. `top_k` is also written `topK`."""
        patterns = {name: re.escape(name).replace("_", "_?") for name in options}
        return [name for name in patterns if re.search(rf"\b{patterns[name]}(ing)?\b", self.text, re.I)]


def _look_up(status: int, text: str) -> tuple[Row, dict[str, int]]:
    text = re.sub(r"(?<=\d),(?=\d{3}\b)", "", text)
    for row in TABLE:
        if status in row.statuses and (found := re.search(row.phrase, text, re.I)):
            return row, {name: int(number) for name, number in found.groupdict().items()}
    return UNLISTED, {}


def _wait_in(text: str) -> float | None:
    if not (found := WAIT.search(text)):
        return None
    minutes, number, unit = found.groups("0")
    return 60 * int(minutes) + float(number) / (1000 if unit == "ms" else 1)


def _fields(body: Any) -> dict[str, Any]:
    error = body[0] if isinstance(body, list) and body else body  # Gemini sends a list
    if isinstance(error, dict) and error.get("error") and not error.get("message"):
        error = error["error"]
    return error if isinstance(error, dict) else {"message": error}


def _passed_on(fields: dict[str, Any]) -> list[dict[str, Any]]:
    """The provider's own error, which OpenRouter wraps in one that says nothing."""
    match fields:
        case {"metadata": {"raw": raw}} if raw:
            return [_fields(parsed(raw) if isinstance(raw, str) else raw)]
    return []


def _message(fields: dict[str, Any]) -> str:
    told = fields.get("message") or fields.get("detail")
    if isinstance(told, list):  # FastAPI quotes the request too, whose words are no complaint
        told = [f"{item.get('loc')} {item.get('msg')}" if isinstance(item, dict) else item for item in told]
    return str(told or "no explanation")


def parsed(data: str | bytes) -> Any:
    """A body's JSON or, if it is none, its text."""
    text = data if isinstance(data, str) else data.decode(errors="replace")
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
