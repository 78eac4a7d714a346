"""Hosted and self-hosted models, over the chat-completions protocol. The one module that imports `openai`."""

import base64
import email.utils
import json
import os
import random
import re
import threading
import time
from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from benchlib.core import BenchlibError, Model, NotMeasured, Reply
from benchlib.models import SERVERS, Backend, Exchange, Request, Stopped, parse

QUOTA = re.compile(r"insufficient_(quota|credits|balance|funds)|quota_exceeded|billing", re.I)
BAD_KEY = re.compile(
    r"api[ _-]?key[ _](is )?(not valid|invalid|expired)|(invalid|incorrect|valid)[ _]api[ _]key", re.I
)
BAD_MODEL = re.compile(r"model_not_found|(invalid|unknown|not a valid) model|is pinned to", re.I)
POLICY = re.compile(
    r"content[ _](policy|filter|management|moderation)|usage polic|prohibited_content|\bflagged\b"
    r"|safety (system|filter|polic|reason)|(moderation|safety)_(blocked|violation)|blocked.{0,40}safety",
    re.I,
)
TOO_LONG = re.compile(r"context[ _](length|window|size)|prompt is too long", re.I)
FINISHES = {
    **dict.fromkeys(["length", "max_tokens", "model_length"], "length"),
    **dict.fromkeys(["refusal", "content_filter", "safety", "prohibited_content", "recitation"], "refusal"),
    **dict.fromkeys(["error", "abort", "insufficient_system_resource"], "error"),
}


class Failure(Exception):
    """One attempt that brought no reply. `status` is None when nothing usable came back."""

    def __init__(
        self, status: int | None, body: Any, wait: float | None = None, reached: bool = True
    ) -> None:
        error = body[0] if isinstance(body, list) and body else body  # Gemini sends a list
        if isinstance(error, dict) and error.get("error") and not error.get("message"):
            error = error["error"]
        self.fields = error if isinstance(error, dict) else {"message": error}
        self.status, self.wait, self.reached = status, wait, reached
        self.codes = " ".join(str(self.fields.get(name) or "") for name in ("type", "code", "status"))
        told = self.fields.get("message") or self.fields.get("detail") or error
        if isinstance(told, list):  # FastAPI quotes the request, whose words are no complaint
            told = [
                f"{item.get('loc')} {item.get('msg')}" if isinstance(item, dict) else item for item in told
            ]
        self.message = " ".join(str(told).split())

    def __str__(self) -> str:
        return (f"HTTP {self.status}: " if self.status else "") + self.message[:400].rstrip(".")

    def names(self, options: Mapping[str, Any]) -> list[str]:
        """The options that this error complains of, the most dispensable first."""
        text = f"{self.fields.get('param')} {self.message}"
        named = [
            name for name in options if re.search(rf"\b{re.escape(name).replace('_', '_?')}\b", text, re.I)
        ]
        return sorted(named, key=lambda name: (name != "top_k", name != "top_p"))


class Server(Backend):
    def __init__(self, model: Model) -> None:
        kind, self.name = parse(model)
        url_variable, usual_url, usual_key = SERVERS[kind]
        self.label = model.name
        self.url = urlsplit((model.base_url or os.environ.get(url_variable) or usual_url).strip())
        if self.url.scheme not in ("http", "https") or not self.url.hostname:
            raise BenchlibError(f"{url_variable} must be an address such as http://localhost:8000/v1.")
        self.endpoint = f"{self.url.scheme}://{self.url.netloc.rpartition('@')[2]}{self.url.path.rstrip('/')}"
        # A provider's key goes to an address in the model's name only if that is the provider's own.
        own = self.endpoint == usual_url
        self.key_env = model.key_env or (usual_key if own or not model.base_url else None)
        self.key = os.environ.get(self.key_env or "", "").strip()
        if self.key_env and not self.key and (own or model.key_env):
            raise BenchlibError(f"{model.name} needs a key: set the environment variable {self.key_env}.")
        if not (self.key.isascii() and self.key.isprintable()):
            raise BenchlibError(f"{self.key_env} holds characters that no key has.")
        self.image_limits = (3_750_000, 8000) if kind == "anthropic" else None  # 5 MB once in base64
        self.cap = "max_completion_tokens" if kind == "openai" and own else "max_tokens"
        self.refused: set[str] = set()
        self.retries = int(_setting("BENCHLIB_RETRIES", 6))
        self.timeout = _setting("BENCHLIB_TIMEOUT", 600)
        self.backoff = _setting("BENCHLIB_BACKOFF", 1)
        self.withheld = [] if kind == "openai" and not model.base_url else ["Organization", "Project"]
        self._client: Any = None
        self._lock = threading.Lock()

    def client(self) -> Any:
        """Made at the first request: a run that is all in the cache never imports `openai`."""
        with self._lock:
            import openai

            omitted: dict[str, Any] = {f"OpenAI-{name}": openai.Omit() for name in self.withheld}
            self._client = self._client or openai.OpenAI(
                base_url=self.url._replace(query="").geturl(),
                default_query=dict(parse_qsl(self.url.query)),
                default_headers=omitted,
                api_key=self.key or "none",
                max_retries=0,
                timeout=openai.Timeout(self.timeout, connect=min(self.timeout, 20)),
            )
            return self._client

    def send(self, request: Request) -> Exchange:
        dropped, cap, retries = self.refused - request.required, self.cap, 0
        while True:
            options = {name: value for name, value in request.options.items() if name not in dropped}
            sent = {cap if name == "max_tokens" else name: value for name, value in options.items()}
            omitted = tuple(sorted(dropped & set(request.options)))
            try:
                received = self.post(request, sent)
                reply = read_reply(received)
            except Failure as failure:
                status, text = failure.status, f"{failure.codes} {failure.message}"
                if status in (400, 403, 422) and POLICY.search(text):
                    return Exchange(Reply(finish="refusal"), sent, omitted, failure.fields)
                self.stop_if_hopeless(failure)
                if status is None or status in (408, 409, 425, 429) or status >= 500:
                    self.wait(failure, retries, request)
                    retries += 1
                    continue
                named = [] if TOO_LONG.search(text) else failure.names(sent)
                if "max_tokens" in named and "max_completion_tokens" in text:
                    cap = "max_completion_tokens"
                    continue
                named = ["max_tokens" if name == cap else name for name in named]
                if ours := [name for name in named if name not in request.required]:
                    dropped.add(ours[0])
                    continue
                if named:
                    raise BenchlibError(f"{self.label} refuses your {named[0]} ({failure}).") from None
                raise NotMeasured(f"{self.label}: {failure}.") from None
            # Only a success shows that the options were the trouble.
            self.refused |= dropped
            self.cap = cap if cap != "max_tokens" else self.cap
            return Exchange(reply, sent, omitted, received)

    def post(self, request: Request, options: Mapping[str, Any]) -> Any:
        import openai

        detail = {"detail": options["detail"]} if "detail" in options else {}
        content: list[dict[str, Any]] = []
        for part in request.parts:
            if isinstance(part, str):
                content.append({"type": "text", "text": part})
            else:
                url = f"data:image/{part.kind};base64,{base64.b64encode(part.data).decode()}"
                content.append({"type": "image_url", "image_url": {"url": url, **detail}})
        body = {name: value for name, value in options.items() if name != "detail"}
        message = {"role": "user", "content": content if request.pictures else request.prompt}
        try:
            text = self.client().post(
                "/chat/completions", body={**body, "model": self.name, "messages": [message]}, cast_to=str
            )
        except openai.APIStatusError as error:
            answer = error.response
            raise Failure(
                answer.status_code, self.decode(answer.text, 4), _retry_after(answer.headers)
            ) from None
        except openai.APIConnectionError as error:
            cause = type(error.__cause__ or error).__name__
            raise Failure(None, f"no answer ({cause})", reached=not cause.startswith("Connect")) from None
        return self.decode(text, 16)

    def decode(self, text: str, shortest: int) -> Any:
        """A body, without the key. A stand-in key such as "EMPTY" is too short to be cut out of replies."""

        def clean(value: Any) -> Any:
            if isinstance(value, dict):
                return {name: clean(item) for name, item in value.items()}
            if isinstance(value, list):
                return [clean(item) for item in value]
            if not isinstance(value, str):
                return value
            # Half a surrogate pair, from a token cut in two, could be neither stored nor sent on.
            value = value.encode(errors="replace").decode()
            return value.replace(self.key, "[key]") if len(self.key) >= shortest else value

        try:
            return clean(json.loads(text))
        except (ValueError, RecursionError):
            return clean(text)

    def stop_if_hopeless(self, failure: Failure) -> None:
        status, text = failure.status, f"{failure.codes} {failure.message}"
        if status in (401, 403) or (status == 400 and BAD_KEY.search(text)):
            # The server's words are left out for a 401, since they often quote a part of the key.
            told = "HTTP 401" if status == 401 else failure
            fix = f"Check {self.key_env}." if self.key_env else "Name its variable: KIND:NAME@ADDRESS#MY_KEY."
            raise BenchlibError(f"{self.label}: {self.endpoint} does not accept the key ({told}). {fix}")
        spent = QUOTA.search(failure.codes) or "credit balance" in text
        if status == 402 or (status in (400, 429) and spent):
            raise BenchlibError(f"{self.label}: the quota or credit is spent ({failure}).")
        if status in (404, 405) or (status in (400, 422) and BAD_MODEL.search(text)):
            raise BenchlibError(f"{self.endpoint} does not serve the model {self.name!r} ({failure}).")

    def wait(self, failure: Failure, retries: int, request: Request) -> None:
        if retries >= self.retries or (failure.wait or 0) > 3600:
            if not failure.reached:
                raise BenchlibError(f"Cannot reach {self.endpoint}: {failure}. Is the server running?")
            if (failure.wait or 0) > 3600:
                raise BenchlibError(f"{self.label} asks to wait for more than an hour ({failure}).")
            raise NotMeasured(f"{self.label}: {failure}, after {retries + 1} attempts.")
        pause = min(60, self.backoff * 2**retries) * random.uniform(0.5, 1)
        if request.stop.wait(pause if failure.wait is None else failure.wait + pause / 10):
            raise Stopped


def read_reply(body: Any) -> Reply:
    """The reply in the body of a 200, which may be an error or a web page instead."""
    try:
        choice = body["choices"][0]
        finish = choice.get("finish_reason")
        finish = FINISHES.get(str(finish).lower().partition(":")[0], finish)
        message = (choice.get("message") or {}) if finish in ("refusal", "length") else choice["message"]
        text, refusal = message.get("content") or "", message.get("refusal")
        if isinstance(text, list):
            text = "".join(part.get("text") or "" for part in text if part.get("type", "text") == "text")
        if finish == "error" or choice.get("error") or not isinstance(text, str):
            raise Failure(None, choice.get("error") or "the server broke off its reply")
        if not (finish or refusal or text.strip()):
            raise Failure(None, "neither text nor a finish reason")
        usage = body.get("usage") or {}
        return Reply(
            text=text or str(refusal or ""),
            reasoning=str(message.get("reasoning") or message.get("reasoning_content") or ""),
            finish="refusal" if refusal else finish,
            input_tokens=usage.get("prompt_tokens"),
            output_tokens=usage.get("completion_tokens"),
            served=body.get("model"),
        )
    except (TypeError, LookupError, AttributeError):
        failure = Failure(None, body)
    code = str(failure.fields.get("code"))
    if code.isdigit() and 400 <= int(code) < 600:
        failure.status = int(code)
    elif QUOTA.search(failure.codes):
        failure.status = 402
    failure.message = f"not a reply: {failure.message}"
    raise failure


def _retry_after(headers: Mapping[str, str]) -> float | None:
    value = headers.get("retry-after", "").strip()
    if re.fullmatch(r"\d+(\.\d+)?", value):
        return float(value)
    date = email.utils.parsedate_tz(value)
    return max(0, email.utils.mktime_tz(date) - time.time()) if date else None


def _setting(variable: str, default: float) -> float:
    value = os.environ.get(variable, "").strip()
    if value and not re.fullmatch(r"\d+(\.\d+)?", value):
        raise BenchlibError(f"{variable} must be a number, not {value!r}.")
    return float(value or default)
