"""What goes over the wire: a request as a body, HTTP to one server, and a response's body as a reply.

Servers speak chat completions. Ollama is asked through its own API instead, since that alone can forbid it to drop
the front of a long prompt, and its answer is put into the same shape. `openai` is imported at the first request, so a
run that is all in the cache never waits for it to load.
"""

import base64
import contextlib
import email.utils
import functools
import json
import os
import re
import ssl
import threading
import time
import weakref
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import parse_qsl

from benchlib import files
from benchlib.asking.address import Address, is_loopback
from benchlib.asking.request import Entry, Options, Request, as_text, has_picture, without
from benchlib.asking.server_errors import BLIND, NO_ANSWER, OK, Failure
from benchlib.core import BenchlibError, Reply, Turn, given
from benchlib.files import images
from benchlib.files.images import Picture

Json = dict[str, Any]
# Servers' words for why a reply ended, and ours.
FINISHES = {
    **dict.fromkeys(["length", "max_tokens", "model_length"], "length"),
    **dict.fromkeys(["refusal", "content_filter", "safety", "prohibited_content", "recitation"], "refusal"),
    **dict.fromkeys(["error", "abort", "insufficient_system_resource"], "error"),
    "function_call": "tool_calls",
}
OF_IMAGES = ("detail", "image_format")  # options that are no fields of the body
OF_OLLAMA = ("stream", "think", "format", "keep_alive", "tools")  # it takes all others under `options`
NUMBER = re.compile(r"\d+(\.\d+)?")


def body(model: str, request: Request, options: Options) -> Json:
    messages = [_message(turn, options) for turn in request.turns]
    return {**without(options, *OF_IMAGES), "model": model, "messages": messages}


def _message(turn: Turn, options: Options) -> Json:
    """Plain text where there is no picture, since text-only servers take nothing else."""
    content = [_part(part, options) for part in turn.parts] if has_picture(turn) else "\n".join(turn.parts)
    fields = without(turn.fields, "tool_name")  # which is for Ollama
    return {"role": turn.role, "content": content or (None if "tool_calls" in fields else ""), **fields}


def _part(part: str | Picture, options: Options) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    kind, data = _encoded(part, options)
    image = given({"url": f"data:image/{kind};base64,{data}", "detail": options.get("detail")})
    return {"type": "image_url", "image_url": image}


def _encoded(picture: Picture, options: Options) -> tuple[str, str]:
    if "image_format" in options and picture.kind != "png":
        picture = images.prepare(images.to_bytes(images.to_pil(picture.data)))
    return picture.kind, base64.b64encode(picture.data).decode()


def _ollama_body(model: str, request: Request, options: Options) -> Json:
    """Each `[img]` stands for the next image. Unset options are as in Ollama's chat completions."""
    messages = [
        {
            "role": turn.role,
            "content": as_text(turn, "[img]"),
            "images": [_encoded(part, options)[1] for part in turn.parts if isinstance(part, Picture)],
            **turn.fields,
        }
        for turn in request.turns
    ]
    sampling = {"temperature": 1, "top_p": 1, **without(options, "stream_options", *OF_IMAGES)}
    sampling["num_predict"] = sampling.pop("max_tokens", -1)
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
    unset = {"stream": False, "truncate": False, "shift": False}
    return {**unset, **fields, "options": sampling, "model": model, "messages": messages}


def _setting(variable: str, default: float) -> float:
    value = os.environ.get(variable, "").strip()
    if value and not NUMBER.fullmatch(value):
        raise BenchlibError(f"{variable} must be a number, not {value!r}.")
    return float(value or default)


class Connection:
    """HTTP to the server of one model. What goes wrong there is raised as a Failure."""

    def __init__(self, address: Address) -> None:
        self.address = address
        self.timeout = _setting("BENCHLIB_TIMEOUT", 600)
        self.retries = _setting("BENCHLIB_RETRIES", 6)
        self.backoff = _setting("BENCHLIB_BACKOFF", 1)
        self.patience = _setting("BENCHLIB_PATIENCE", max(10, 900 * self.backoff))
        self._ollama = address.target.removesuffix("/v1") + "/api"
        self._lock = threading.Lock()

    def complete(self, request: Request, entry: Entry) -> Json:
        """The response to a request, under the entry's options."""
        model, options = self.address.model.id, entry["options"]
        if self.address.kind != "ollama":
            return self.post("/chat/completions", body(model, request, options))
        if request.pictures and "vision" not in self._capabilities:
            raise BenchlibError(f"{request.model}: {BLIND}")  # Ollama would drop them, and answer
        return self.post(f"{self._ollama}/chat", _ollama_body(model, request, options))

    @functools.cached_property
    def _capabilities(self) -> list[str]:
        """What Ollama says that the model can do. Its older versions do not say."""
        shown = self.post(f"{self._ollama}/show", {"model": self.address.model.id})
        return shown.get("capabilities") or ["vision"]

    def post(self, path: str, body: Json) -> Json:
        import openai

        blocks, kind = list[bytes](), openai.Stream[object]
        with self.client() as client:
            stream = client.post(path, body=body, cast_to=object, stream=True, stream_cls=kind)
        try:
            with stream:
                blocks.extend(stream.response.iter_bytes())
        except Exception as error:  # of the HTTP library, which differs between versions of `openai`
            if "streamed" not in received(b"".join(blocks)):  # a stream shows by itself whether it is whole
                raise Failure(NO_ANSWER, f"the reply broke off ({type(error).__name__})", cut=True) from None
        return self.read(b"".join(blocks))

    def get(self, path: str, **options: Any) -> bytes:
        with self.client() as client:
            return client.get(path, cast_to=bytes, options=options)

    def read(self, data: bytes, shortest: int = 16) -> Json:
        """A body with the key blanked out, unless the key is a stand-in such as "EMPTY", under `shortest`."""
        # Encoding also mends half a surrogate pair, from a token cut in two, which could not be sent on.
        text, key = files.encode(received(data)), self.address.key.encode()
        if len(key) >= shortest:
            escaped = key.replace(b"/", rb"\\/")  # within an error that a router passes on as JSON text
            text = text.replace(key, b"[key]").replace(escaped, b"[key]")
        return _parsed(text)

    @contextlib.contextmanager
    def client(self) -> Iterator[Any]:
        """The client of `openai`, whose errors become Failures."""
        import openai

        with self._lock:
            client = self._client
        try:
            yield client
        except openai.APIStatusError as error:
            told = self.read(error.response.content, shortest=4)
            raise Failure(error.status_code, told, _retry_after(error.response.headers)) from None
        except openai.APIConnectionError as error:
            name = type(error.__cause__).__name__
            was_sent = not name.startswith(("Connect", "Proxy"))
            raise Failure(NO_ANSWER, f"no answer ({name}: {error.__cause__})", cut=was_sent) from None

    @functools.cached_property
    def _client(self) -> Any:
        import openai

        class Guest(openai.OpenAI):
            """Sends none of the headers that `openai` reads from the environment, which are for OpenAI alone."""

            @property
            def default_headers(self) -> Json:
                return {"Content-Type": "application/json", "Authorization": f"Bearer {self.api_key}"}

        url, direct = self.address.url, None
        if is_loopback(url):  # past the environment's proxies
            trusted = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            if url.scheme == "https":
                trusted.load_default_certs()
            direct = openai.DefaultHttpxClient(trust_env=False, verify=trusted)
        try:
            client = (openai.OpenAI if self.address.is_openais else Guest)(
                base_url=url._replace(query="").geturl(),
                default_query=dict(parse_qsl(url.query)),
                api_key=self.address.key or "none",
                max_retries=0,
                timeout=openai.Timeout(self.timeout, connect=min(self.timeout, 20)),
                http_client=direct,
            )
        except (OSError, ImportError, ValueError):  # its words may quote a proxy's password
            raise BenchlibError(
                "Cannot use SSL_CERT_FILE or a proxy variable as it is set. "
                "A SOCKS proxy needs `pip install socksio` and socks5://."
            ) from None
        weakref.finalize(self, client.close)  # not at the run's end, since a reply may outlive an interrupt
        return client


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """The headers' wait in seconds. They give milliseconds, seconds or a date."""
    for name, seconds in {"retry-after-ms": 0.001, "retry-after": 1}.items():
        if NUMBER.fullmatch(headers.get(name, "")):
            return float(headers[name]) * seconds
    date = email.utils.parsedate_tz(headers.get("retry-after"))
    return max(0, email.utils.mktime_tz(date) - time.time()) if date else None


def received(data: bytes) -> Json:
    """A response's body as one completion or one error. One that came as a stream is marked `streamed`."""
    # Bytes are split, since text would also be split at the Unicode line separators within a reply.
    lines = data.strip().splitlines() or [b""]
    if lines[0].startswith((b"data:", b"event:", b"id:", b"retry:", b":")):
        return _joined(_events(lines)) | {"streamed": True}
    if "done" in _parsed(lines[0]):
        return _joined(map(_from_ollama, lines)) | ({"streamed": True} if lines[1:] else {})
    return _parsed(data)


def _parsed(data: bytes) -> Json:
    """A JSON object. Anything else is an error."""
    found = data.decode(errors="replace")
    with contextlib.suppress(ValueError, RecursionError):
        found = json.loads(found)
    return found if isinstance(found, dict) else {"error": found or "an empty response"}


def _events(lines: list[bytes]) -> Iterator[Json]:
    """The data of server-sent events."""
    for line in lines:
        field, _, data = line.partition(b":")
        match field, data.strip():
            case b"data", b"[DONE]":
                yield {"done": True}
            case (b"event", b"error") | (b"error", _):
                yield {"error": _parsed(data)}
            case b"data", chunk if chunk:
                yield _parsed(chunk)


def _from_ollama(line: bytes) -> Json:
    """A line of Ollama's answer, as a chunk of a stream."""
    told = _parsed(line)
    message = told.pop("message", {})
    delta = {**message, "reasoning": message.get("thinking")}
    usage = {"prompt_tokens": told.get("prompt_eval_count"), "completion_tokens": told.get("eval_count")}
    return told | {"choices": [{"delta": delta, "finish_reason": told.get("done_reason")}], "usage": usage}


def _joined(chunks: Iterable[Json]) -> Json:
    """Texts and lists add up, and of any other field the last value holds. A stream that broke off gives an error."""
    fields: Json = {}
    message: Json = {"role": "assistant", "content": "", "reasoning": "", "refusal": "", "tool_calls": []}
    choice: Json = {"message": message, "finish_reason": None}
    try:
        for chunk in chunks:
            fields |= {name: value for name, value in chunk.items() if value}
            for part in chunk.get("choices") or []:  # the last chunk has the usage, and no choice
                delta = part.get("delta") or {}
                message["content"] += _text(delta)
                message["reasoning"] += _reasoning(delta)
                message["refusal"] += delta.get("refusal") or ""
                for piece in delta.get("tool_calls") or []:
                    _add_call(message["tool_calls"], piece)
                choice |= {name: part[name] for name in ("finish_reason", "error") if part.get(name)}
    except (TypeError, AttributeError):
        fields["error"] = "a chunk of the stream cannot be read"
    if "message" in fields or not ("done" in fields or choice["finish_reason"]):
        fields.setdefault("error", "the stream broke off")
    return fields | {"object": "chat.completion", "choices": [choice]}


def _add_call(calls: list[Json], piece: Json) -> None:
    """A piece of a stream begins a call if it names a function. Any other goes on with a call's arguments."""
    function = piece.get("function") or {}
    begun = [call["function"] for call in calls if call.get("index") == piece.get("index")]
    if function.get("name") or not begun:
        calls.append(piece | {"function": function})
    else:
        begun[-1]["arguments"] = (begun[-1].get("arguments") or "") + (function.get("arguments") or "")


def called(response: Json) -> Json:
    """The fields of a message that calls tools. They go back as they came, since some hold signed reasoning."""
    message, calls = response["choices"][0]["message"], list[Json]()
    for call in message.get("tool_calls") or []:
        match call:
            case {"function": dict()}:
                identity = {"id": call.get("id") or f"call{len(calls):05}", "type": "function"}
                calls.append(without(call, "index") | identity)
    reasoning = given({name: message.get(name) for name in ("reasoning_content", "reasoning_details")})
    return {"tool_calls": calls, **reasoning} if calls else {}


def reply_in(response: Json) -> Reply:
    """The reply in the body of a 200. Raises Failure if that is an error or a web page instead."""
    try:
        choice = response["choices"][0]
        finish = choice.get("finish_reason")
        finish = FINISHES.get(str(finish).lower().partition(":")[0], finish)
        message = (choice.get("message") or {}) if finish in ("refusal", "length") else choice["message"]
        text, refusal = _text(message), message.get("refusal")
        error = response.get("error") or choice.get("error")
        if error or finish == "error" or not (text.strip() or finish or refusal):
            raise Failure(OK, response | {"error": error or "the reply broke off"}, cut=bool(error))
        usage, served = given(response.get("usage") or {}), str(response.get("model") or "")
        read_in, written = usage.get("prompt_tokens"), usage.get("completion_tokens")
        thought = usage.get("completion_tokens_details", usage).get("reasoning_tokens")
        # Gemini and xAI bill thinking as output, but count it only in the total.
        if read_in and (hidden := usage.get("total_tokens", 0) - read_in - (written or 0)) > 0:
            written, thought = usage["total_tokens"] - read_in, thought or hidden
        return Reply(
            text=text or str(refusal or ""),
            reasoning=_reasoning(message),
            finish="refusal" if refusal else "tool_calls" if message.get("tool_calls") else finish,
            input_tokens=read_in,
            output_tokens=written,
            reasoning_tokens=thought,
            served=f"{served} ({response['provider']})" if response.get("provider") else served or None,
        )
    except (TypeError, LookupError, AttributeError):
        raise Failure(OK, response) from None


def _text(message: Json) -> Any:
    match message:
        case {"content": [*parts]}:
            return _words([part for part in parts if part.get("type", "text") == "text"])
    return message.get("content") or ""


def _reasoning(message: Json) -> str:
    """Servers put reasoning in a field of its own, in `reasoning_details`, or among the content's parts."""
    for field in ("reasoning", "reasoning_content", "reasoning_details"):
        if message.get(field):
            return _words(message[field])
    match message:
        case {"content": [*parts]}:
            return _words([part for part in parts if part.get("type") in ("thinking", "reasoning")])
    return ""


def _words(value: Any) -> str:
    """The text within nested parts. Encrypted reasoning has none."""
    match value:
        case str():
            return value
        case list():
            return "".join(map(_words, value))
        case dict():
            return _words([value.get(name) for name in ("thinking", "text", "summary", "content")])
    return ""
