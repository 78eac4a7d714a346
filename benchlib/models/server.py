"""Hosted and self-hosted models, over the chat-completions protocol. The one module that imports `openai`.

It is imported at the first request, so a run that is all in the cache never waits for it to load.
"""

import email.utils
import json
import os
import random
import re
import threading
import time
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from benchlib.core import BenchlibError, Model, NotMeasured, Reply
from benchlib.models import streams
from benchlib.models.base import Backend, Exchange, Request, Stopped
from benchlib.models.chat import FINISHES, read_reply, request_body
from benchlib.models.failures import BAD_KEY, BAD_MODEL, POLICY, QUOTA, TOO_LONG, Failure
from benchlib.models.providers import SERVERS

__all__ = [
    "BAD_KEY",
    "BAD_MODEL",
    "FINISHES",
    "POLICY",
    "QUOTA",
    "TOO_LONG",
    "Failure",
    "Server",
    "read_reply",
]
NUMBER = re.compile(r"\d+(\.\d+)?")
LONGEST_WAIT = 3600  # seconds
ANTHROPIC_IMAGE_LIMITS = (3_750_000, 8000)  # 5 MB once in base64


class Server(Backend):
    def __init__(self, model: Model) -> None:
        url_variable, usual_url, usual_key = SERVERS[model.kind]
        self.name = model.id
        self.label = model.name
        self.url = urlsplit((model.base_url or os.environ.get(url_variable) or usual_url).strip())
        if self.url.scheme not in ("http", "https") or not self.url.hostname:
            raise BenchlibError(f"{url_variable} must be an address such as http://localhost:8000/v1.")
        host = self.url.netloc.rpartition("@")[2]  # without any password
        self.endpoint = f"{self.url.scheme}://{host}{self.url.path.rstrip('/')}"
        at_provider = self.endpoint == usual_url

        # A provider's key goes to an address in the model's name only if that is the provider's own.
        self.key_env = model.key_env or (usual_key if at_provider or not model.base_url else None)
        self.key = _read_key(model, self.key_env, required=at_provider or bool(model.key_env))
        self.withheld = [] if model.kind == "openai" and not model.base_url else ["Organization", "Project"]

        self.image_limits = ANTHROPIC_IMAGE_LIMITS if model.kind == "anthropic" else None
        # What this server calls the token cap, and which of our defaults it has refused.
        self.cap = "max_completion_tokens" if model.kind == "openai" and at_provider else "max_tokens"
        self.refused: set[str] = set()
        self.retries = int(_setting("BENCHLIB_RETRIES", 6))
        self.timeout = _setting("BENCHLIB_TIMEOUT", 600)
        self.backoff = _setting("BENCHLIB_BACKOFF", 1)
        self._client: Any = None
        self._lock = threading.Lock()

    def send(self, request: Request) -> Exchange:
        """Try until there is a reply: again after a pause, or without a default that the server refuses."""
        dropped, cap, retries = self.refused - request.required, self.cap, 0
        while True:
            kept = {name: value for name, value in request.options.items() if name not in dropped}
            sent = {cap if name == "max_tokens" else name: value for name, value in kept.items()}
            omitted = tuple(sorted(dropped & set(request.options) - {"stream"}))
            if not sent.get("stream"):
                sent.pop("stream", None)
            elif "stream_options" not in dropped:
                sent.setdefault("stream_options", {"include_usage": True})
            try:
                received, streamed = self.post(request, sent)
                if not streamed:
                    sent.pop("stream", None)
                reply = read_reply(received)
            except Failure as failure:
                if failure.is_refusal:
                    return Exchange(Reply(finish="refusal"), sent, omitted, failure.fields)
                self.stop_if_hopeless(failure)
                named = failure.names(sent)
                if failure.may_pass:
                    self.wait(failure, retries, request)
                    retries += 1
                elif "max_tokens" in named and "max_completion_tokens" in failure.text:
                    cap = "max_completion_tokens"
                else:
                    named = ["max_tokens" if name == cap else name for name in named]
                    dropped.add(self._default_to_drop(named, request, failure))
                continue
            # Only a success shows that the options were the trouble.
            self.refused |= dropped
            if cap != "max_tokens":
                self.cap = cap
            return Exchange(reply, sent, omitted, received)

    def _default_to_drop(self, named: list[str], request: Request, failure: Failure) -> str:
        """The first of the named options that is ours. Without one, the request cannot be mended."""
        for name in named:
            if name not in request.required:
                return name
        if named:
            raise BenchlibError(f"{self.label} refuses your {named[0]} ({failure}).") from None
        raise NotMeasured(f"{self.label}: {failure}.") from None

    def stop_if_hopeless(self, failure: Failure) -> None:
        """Raises if every other request would fail in the same way."""
        if failure.is_bad_key:
            # The server's words are left out for a 401, since they often quote a part of the key.
            told = "HTTP 401" if failure.status == 401 else failure
            fix = f"Check {self.key_env}." if self.key_env else "Name its variable: KIND:NAME@ADDRESS#MY_KEY."
            raise BenchlibError(f"{self.label}: {self.endpoint} does not accept the key ({told}). {fix}")
        if failure.is_spent_quota:
            raise BenchlibError(f"{self.label}: the quota or credit is spent ({failure}).")
        if failure.is_unknown_model:
            raise BenchlibError(f"{self.endpoint} does not serve the model {self.name!r} ({failure}).")

    def wait(self, failure: Failure, retries: int, request: Request) -> None:
        """Pause before the next attempt, or raise if there is to be none."""
        if failure.wait and failure.wait > LONGEST_WAIT:
            raise BenchlibError(f"{self.label} asks to wait for more than an hour ({failure}).")
        if retries >= self.retries:
            if not failure.reached:
                raise BenchlibError(f"Cannot reach {self.endpoint}: {failure}. Is the server running?")
            raise NotMeasured(f"{self.label}: {failure}, after {retries + 1} attempts.")
        pause = min(60, self.backoff * 2**retries) * random.uniform(0.5, 1)
        if failure.wait is not None:
            pause = failure.wait + pause / 10  # a little longer, so that not all come back at once
        if request.stop.wait(pause):
            raise Stopped

    def post(self, request: Request, options: Mapping[str, Any]) -> tuple[Any, bool]:
        """One attempt: the body of the response and whether it came as a stream, or a Failure."""
        import openai

        try:
            body = request_body(self.name, request, options)
            events = openai.Stream[object]
            with self.client().post(
                "/chat/completions", body=body, cast_to=object, stream=True, stream_cls=events
            ) as stream:
                text, streamed = streams.read(_blocks(stream.response))
        except openai.APIStatusError as error:
            response = error.response
            told = self.decode(response.text, shortest=4)
            raise Failure(response.status_code, told, _retry_after(response.headers)) from None
        except openai.APIConnectionError as error:
            cause = type(error.__cause__ or error).__name__
            raise Failure(None, f"no answer ({cause})", reached=not cause.startswith("Connect")) from None
        return self.decode(text, shortest=16), streamed

    def client(self) -> Any:
        with self._lock:
            if self._client is None:
                import openai

                omitted: dict[str, Any] = {f"OpenAI-{name}": openai.Omit() for name in self.withheld}
                self._client = openai.OpenAI(
                    base_url=self.url._replace(query="").geturl(),
                    default_query=dict(parse_qsl(self.url.query)),
                    default_headers=omitted,
                    api_key=self.key or "none",
                    max_retries=0,
                    timeout=openai.Timeout(self.timeout, connect=min(self.timeout, 20)),
                )
            return self._client

    def decode(self, text: str, shortest: int) -> Any:
        """A body with the key blanked out, unless the key is a stand-in such as "EMPTY", under `shortest`."""
        secret = self.key if len(self.key) >= shortest else ""
        try:
            return _cleaned(json.loads(text), secret)
        except (ValueError, RecursionError):
            return _cleaned(text, secret)


def _blocks(response: Any) -> Iterator[bytes]:
    try:
        yield from response.iter_bytes()
    except Exception as error:  # of the HTTP library, which differs between versions of `openai`
        raise Failure(None, f"the reply broke off ({type(error).__name__})") from None


def _cleaned(value: Any, secret: str) -> Any:
    if isinstance(value, dict):
        return {name: _cleaned(item, secret) for name, item in value.items()}
    if isinstance(value, list):
        return [_cleaned(item, secret) for item in value]
    if not isinstance(value, str):
        return value
    # Half a surrogate pair, from a token cut in two, could be neither stored nor sent on.
    text = value.encode(errors="replace").decode()
    return text.replace(secret, "[key]") if secret else text


def _read_key(model: Model, variable: str | None, required: bool) -> str:
    if variable is None:
        return ""
    key = os.environ.get(variable, "").strip()
    if required and not key:
        raise BenchlibError(f"{model.name} needs a key: set the environment variable {variable}.")
    if not (key.isascii() and key.isprintable()):
        raise BenchlibError(f"{variable} holds characters that no key has.")
    return key


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """The header's wait in seconds. It gives a number or a date."""
    value = headers.get("retry-after", "").strip()
    if NUMBER.fullmatch(value):
        return float(value)
    date = email.utils.parsedate_tz(value)
    return max(0, email.utils.mktime_tz(date) - time.time()) if date else None


def _setting(variable: str, default: float) -> float:
    value = os.environ.get(variable, "").strip()
    if value and not NUMBER.fullmatch(value):
        raise BenchlibError(f"{variable} must be a number, not {value!r}.")
    return float(value or default)
