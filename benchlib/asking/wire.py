"""What goes over the wire: a request as a body, HTTP to one server, and a response's body as a reply.

Servers speak chat completions. Ollama is asked through its own API instead, since that alone can forbid it to drop
the front of a long prompt, and its answer is put into the same shape. `openai` is imported at the first request, so a
run that is all in the cache never waits for it to load.
"""

import base64
import contextlib
import email.utils
import functools
import os
import re
import ssl
import threading
import time
import urllib.request
import weakref
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import parse_qsl

from benchlib.asking.address import Address, is_loopback
from benchlib.asking.request import Exchange, Request
from benchlib.asking.server_errors import BLIND, NO_ANSWER, OK, Failure, parsed
from benchlib.core import BenchlibError, Reply, given
from benchlib.files import images
from benchlib.files.images import Picture

# Servers' words for why a reply ended, and ours.
FINISHES = {
    **dict.fromkeys(["length", "max_tokens", "model_length"], "length"),
    **dict.fromkeys(["refusal", "content_filter", "safety", "prohibited_content", "recitation"], "refusal"),
    **dict.fromkeys(["error", "abort", "insufficient_system_resource"], "error"),
    "function_call": "tool_calls",
}
OF_IMAGES = ("detail", "image_format")  # options that are no fields of the body
OF_OLLAMA = ("stream", "think", "format", "keep_alive")  # it takes all others under `options`
NUMBER = re.compile(r"\d+(\.\d+)?")


def body(model: str, request: Request, options: Mapping[str, Any]) -> dict[str, Any]:
    fields = {name: value for name, value in options.items() if name not in OF_IMAGES}
    messages = [{"role": turn.role, "content": _content(turn.parts, options)} for turn in request.turns]
    return {**fields, "model": model, "messages": messages}


def _content(parts: Sequence[Any], options: Mapping[str, Any]) -> Any:
    """Plain text where there is no picture, since text-only servers take nothing else."""
    if all(isinstance(part, str) for part in parts):
        return "\n".join(parts)
    return [_part(part, options) for part in parts]


def _part(part: str | Picture, options: Mapping[str, Any]) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    kind, data = _encoded(part, options)
    image = given({"url": f"data:image/{kind};base64,{data}", "detail": options.get("detail")})
    return {"type": "image_url", "image_url": image}


def _encoded(picture: Picture, options: Mapping[str, Any]) -> tuple[str, str]:
    if "image_format" in options and picture.kind != "png":
        picture = images.prepare(images.to_bytes(images.to_pil(picture.data)))
    return picture.kind, base64.b64encode(picture.data).decode()


def _ollama_body(model: str, request: Request, options: Mapping[str, Any]) -> dict[str, Any]:
    """Each `[img]` stands for the next image. Unset options are as in Ollama's chat completions."""
    messages = [
        {
            "role": turn.role,
            "content": "\n".join(part if isinstance(part, str) else "[img]" for part in turn.parts),
            "images": [_encoded(part, options)[1] for part in turn.parts if isinstance(part, Picture)],
        }
        for turn in request.turns
    ]
    sampling = {"temperature": 1, "top_p": 1, **options}
    fields = {name: sampling.pop(name) for name in OF_OLLAMA if name in sampling}
    if effort := sampling.pop("reasoning_effort", None):
        fields["think"] = effort != "none" and effort
    match sampling.pop("response_format", None):
        case {"json_schema": {"schema": schema}}:
            fields["format"] = schema
        case {"type": "json_object"}:
            fields["format"] = "json"
    if isinstance(sampling.get("stop"), str):
        sampling["stop"] = [sampling["stop"]]
    sampling["num_predict"] = sampling.pop("max_tokens", -1)
    sampling = {name: value for name, value in sampling.items() if name not in (*OF_IMAGES, "stream_options")}
    whole = {"truncate": False, "shift": False}
    return {"stream": False, **fields, **whole, "options": sampling, "model": model, "messages": messages}


def setting(variable: str, default: float) -> float:
    value = os.environ.get(variable, "").strip()
    if value and not NUMBER.fullmatch(value):
        raise BenchlibError(f"{variable} must be a number, not {value!r}.")
    return float(value or default)


class Connection:
    def __init__(self, address: Address) -> None:
        self.address = address
        self.timeout = setting("BENCHLIB_TIMEOUT", 600)
        url = address.url
        self.is_direct = is_loopback(url) or bool(urllib.request.proxy_bypass(url.hostname or ""))
        proxies = [name for name in os.environ if name.lower() in (f"{url.scheme}_proxy", "all_proxy")]
        self.via = ""  # a sentence for errors. It names the variable, whose value may hold a password.
        if proxies and not self.is_direct:
            self.via = f" Requests go through the proxy in {proxies[0]}; add {url.hostname} to no_proxy to go direct."
        self._lock = threading.Lock()
        self._shown: Sequence[str] = ()

    def complete(self, model: str, request: Request, exchange: Exchange) -> Exchange:
        """Send a request with the exchange's options, and add what is received. Raises Failure."""
        if self.address.kind == "ollama":
            api = self.address.target.removesuffix("/v1") + "/api"
            if request.pictures and "vision" not in self._capabilities(api, model):
                raise BenchlibError(f"{request.model}: {BLIND}")  # Ollama would drop them, and answer
            response, streamed = self.post(f"{api}/chat", _ollama_body(model, request, exchange.options))
        else:
            response, streamed = self.post("/chat/completions", body(model, request, exchange.options))
        sent = {name: value for name, value in exchange.options.items() if streamed or name != "stream"}
        return replace(exchange, options=sent, received=response)

    def _capabilities(self, api: str, model: str) -> Sequence[str]:
        """What Ollama says that the model can do. Its older versions do not say."""
        with contextlib.suppress(Failure, LookupError, TypeError):
            self._shown = self._shown or self.post(f"{api}/show", {"model": model})[0]["capabilities"]
        return self._shown or ["vision"]

    def post(self, path: str, body: Mapping[str, Any]) -> tuple[Any, bool]:
        """The body of the response, and whether it came as a stream. Raises Failure."""
        import openai

        blocks, broke, kind = [], None, openai.Stream[object]
        with self.client() as client:
            stream = client.post(path, body=body, cast_to=object, stream=True, stream_cls=kind)
        with stream:
            try:
                blocks.extend(stream.response.iter_bytes())
            except Exception as error:  # of the HTTP library, which differs between versions of `openai`
                broke = error
        response, streamed = received(b"".join(blocks))
        if broke and not streamed:  # a stream shows by itself whether it is whole
            raise Failure(NO_ANSWER, f"the reply broke off ({type(broke).__name__})", cut=True)
        return self.cleaned(response), streamed

    def get(self, path: str, timeout: float | None = None) -> bytes:
        with self.client() as client:
            return client.get(path, cast_to=bytes, options={"timeout": timeout or self.timeout})

    @contextlib.contextmanager
    def client(self) -> Iterator[Any]:
        """The client of `openai`, whose errors become Failures."""
        import openai

        with self._lock:
            client = self._client
        try:
            yield client
        except openai.APIStatusError as error:
            told = self.cleaned(received(error.response.content)[0], shortest=4)
            raise Failure(error.status_code, told, _retry_after(error.response.headers)) from None
        except openai.APIConnectionError as error:
            raise self._no_answer(error) from None

    def cleaned(self, value: Any, shortest: int = 16) -> Any:
        """A body with the key blanked out, unless the key is a stand-in such as "EMPTY", under `shortest`."""
        if isinstance(value, dict):
            return {name: self.cleaned(item, shortest) for name, item in value.items()}
        if isinstance(value, list):
            return [self.cleaned(item, shortest) for item in value]
        if not isinstance(value, str):
            return value
        # Half a surrogate pair, from a token cut in two, could be neither stored nor sent on.
        text, key = value.encode(errors="replace").decode(), self.address.key
        escaped = key.replace("/", "\\/")  # within an error that a router passes on as JSON text
        return text.replace(key, "[key]").replace(escaped, "[key]") if len(key) >= shortest else text

    @functools.cached_property
    def _client(self) -> Any:
        import openai

        class Guest(openai.OpenAI):
            """Sends none of the headers that `openai` reads from the environment, which are for OpenAI alone."""

            @property
            def default_headers(self) -> dict[str, Any]:
                return {"Content-Type": "application/json", "Authorization": f"Bearer {self.api_key}"}

        url = self.address.url
        try:
            # Leaving out the environment's proxies would leave out its certificates too.
            has_own = os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR")
            verify = ssl.create_default_context() if has_own else True
            direct = openai.DefaultHttpxClient(trust_env=False, verify=verify) if self.is_direct else None
            client = (openai.OpenAI if self.address.is_openais else Guest)(
                base_url=url._replace(query="").geturl(),
                default_query=dict(parse_qsl(url.query)),
                api_key=self.address.key or "none",
                max_retries=0,
                timeout=openai.Timeout(self.timeout, connect=min(self.timeout, 20)),
                http_client=direct,
            )
            weakref.finalize(
                self, client.close
            )  # not at the run's end, since a reply may outlive an interrupt
            return client
        except OSError as error:
            told = f"Cannot read the certificates that SSL_CERT_FILE names: {error.strerror}."
        except (ImportError, ValueError):
            told = f"Cannot use a proxy.{self.via} A SOCKS proxy needs `pip install socksio` and socks5://."
        raise BenchlibError(told)

    def _no_answer(self, error: BaseException) -> Exception:
        name = type(error.__cause__ or error).__name__
        cause: BaseException | None = error
        while cause and not isinstance(cause, ssl.SSLError):
            cause = cause.__cause__ or cause.__context__
        if isinstance(cause, ssl.SSLCertVerificationError):
            return BenchlibError(
                f"The certificate of {self.address.target} is not trusted ({cause.verify_message.rstrip('.')}). "
                "Set SSL_CERT_FILE to a PEM file with it, or with its issuer's, and use the host name in it."
            )
        was_sent = not name.startswith(("Connect", "Proxy"))
        return Failure(NO_ANSWER, f"no answer ({cause or name})", cut=was_sent)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """The headers' wait in seconds. They give milliseconds, seconds or a date."""
    milliseconds, value = (headers.get(name, "").strip() for name in ("retry-after-ms", "retry-after"))
    if NUMBER.fullmatch(milliseconds):
        return float(milliseconds) / 1000
    if NUMBER.fullmatch(value):
        return float(value)
    date = email.utils.parsedate_tz(value)
    return max(0, email.utils.mktime_tz(date) - time.time()) if date else None


def received(data: bytes) -> tuple[Any, bool]:
    """A response's body as one completion or one error, and whether it came as a stream."""
    # Bytes are split, since text would also be split at the Unicode line separators within a reply.
    lines = [line for line in data.splitlines() if line.strip()]
    if lines and lines[0].startswith((b"data:", b"event:", b"id:", b"retry:", b":")):
        return _joined(_events(lines)), True
    first = parsed(lines[0]) if lines else None
    if isinstance(first, dict) and "done" in first:
        return _joined([_from_ollama(parsed(line)) for line in lines]), len(lines) > 1
    return parsed(data), False


def _events(lines: Sequence[bytes]) -> list[Any]:
    """The data of server-sent events. An error, however it is marked, becomes `{"error": ...}`."""
    events: list[Any] = []
    is_error = False
    for line in lines:
        field, _, data = (piece.strip() for piece in line.partition(b":"))
        if field == b"event":
            is_error = data == b"error"
        elif field == b"error" or (field == b"data" and is_error):
            events.append({"error": Failure(OK, parsed(data)).fields})
        elif field == b"data" and data:
            events.append({"done": True} if data == b"[DONE]" else parsed(data))
    return events


def _from_ollama(line: Any) -> Any:
    if not isinstance(line, dict) or "message" not in line:
        return line
    delta = {"content": line["message"].get("content"), "reasoning": line["message"].get("thinking")}
    usage = {"prompt_tokens": line.get("prompt_eval_count"), "completion_tokens": line.get("eval_count")}
    choice = {"delta": delta, "finish_reason": line.get("done_reason")}
    return {"model": line.get("model"), "choices": [choice], "usage": usage, "done": line.get("done")}


def _joined(chunks: Sequence[Any]) -> dict[str, Any]:
    """Texts add up, and of any other field the last value holds. A stream that broke off gives an error."""
    fields: dict[str, Any] = {}
    choice: dict[str, Any] = {"index": 0, "finish_reason": None}
    deltas: list[Any] = []
    logprobs: list[Any] = []
    try:
        for chunk in chunks:
            fields |= {name: value for name, value in chunk.items() if value}
            for part in chunk.get("choices") or []:  # the last chunk has the usage, and no choice
                choice |= {name: value for name, value in part.items() if value and name != "delta"}
                logprobs += (part.get("logprobs") or {}).get("content") or []
                deltas.append(part.get("delta") or {})
        choice["message"] = _message(deltas)
    except (TypeError, AttributeError):
        fields["done"] = False
    if fields.get("object") == "error" or not (fields.pop("done", False) or choice["finish_reason"]):
        fields.setdefault("error", fields.get("message", "the stream broke off"))
    if logprobs:
        choice["logprobs"] = {"content": logprobs}
    return {**fields, "object": "chat.completion", "choices": [choice]}


def _message(deltas: Sequence[Any]) -> dict[str, Any]:
    thoughts = "reasoning_content" if any(one.get("reasoning_content") for one in deltas) else "reasoning"
    parts = {
        thoughts: "".join(map(_reasoning, deltas)),
        "refusal": "".join(delta.get("refusal") or "" for delta in deltas),
        "tool_calls": [call for delta in deltas for call in delta.get("tool_calls") or []],
    }
    said = {"role": "assistant", "content": "".join(map(_text, deltas))}
    return said | {name: part for name, part in parts.items() if part}


def reply_in(response: Any) -> Reply:
    """The reply in the body of a 200. Raises Failure if that is an error or a web page instead."""
    try:
        choice = response["choices"][0]
        finish = choice.get("finish_reason")
        finish = FINISHES.get(str(finish).lower().partition(":")[0], finish)
        message = (choice.get("message") or {}) if finish in ("refusal", "length") else choice["message"]
        text, refusal = _text(message), message.get("refusal")
        error = response.get("error") or choice.get("error")
        if error or finish == "error" or not (finish or refusal or text.strip()):
            told = error or "the server broke off its reply"
            raise Failure(OK, {**response, "error": told}, cut=bool(error))
        usage, served = given(response.get("usage") or {}), response.get("model")
        written, details = usage.get("completion_tokens"), usage.get("completion_tokens_details", {})
        thought = details.get("reasoning_tokens", usage.get("reasoning_tokens"))
        # Gemini and xAI bill thinking as output, but count it only in the total.
        hidden = max(0, usage.get("total_tokens", 0) - (usage.get("prompt_tokens") or 10**9) - (written or 0))
        return Reply(
            text=text or str(refusal or ""),
            reasoning=_reasoning(message),
            finish="refusal" if refusal else "tool_calls" if message.get("tool_calls") else finish,
            input_tokens=usage.get("prompt_tokens"),
            output_tokens=(written or 0) + hidden if hidden else written,
            reasoning_tokens=thought or hidden or thought,
            served=f"{served} ({response['provider']})" if response.get("provider") else served,
        )
    except (TypeError, LookupError, AttributeError):
        raise Failure(OK, response) from None


def _text(message: Mapping[str, Any]) -> Any:
    content = message.get("content") or ""
    if isinstance(content, list):
        return "".join(part.get("text") or "" for part in content if part.get("type", "text") == "text")
    return content


def _reasoning(message: Mapping[str, Any]) -> str:
    """Servers put reasoning in a field of its own, in `reasoning_details`, or among the content's parts."""
    for field in ("reasoning", "reasoning_content", "reasoning_details"):
        if message.get(field):
            return _words(message[field])
    content = message.get("content")
    if isinstance(content, list):
        return _words([part for part in content if part.get("type") in ("thinking", "reasoning")])
    return ""


def _words(value: Any) -> str:
    """The text within nested parts. Encrypted reasoning has none."""
    if isinstance(value, list):
        return "".join(map(_words, value))
    if isinstance(value, dict):
        return _words([value.get(name) for name in ("thinking", "text", "summary", "content")])
    return value if isinstance(value, str) else ""
