"""What a server's error means: try again, give up on this request, or stop the run."""

import html
import json
import re
from collections.abc import Mapping
from typing import Any

from benchlib.models.server import wording
from benchlib.models.server.wording import BAD_KEY, BAD_MODEL, POLICY, QUOTA, TOO_LONG

__all__ = ["BAD_KEY", "BAD_MODEL", "POLICY", "QUOTA", "TOO_LONG", "Failure", "failure_in"]
MOST_DISPENSABLE = ("stream_options", "top_k", "top_p")
LONGEST = 4000  # characters of an error that are read
PAGE = re.compile(r"^\s*<[a-z!?]|<(!doctype|html|body)\b", re.I)
MARKUP = re.compile(r"<(style|script)\b.*?(</\1>|$)|<[^<>]*>", re.I | re.S)
REJECTED = (400, 415, 422, 501)  # the server has read the request, and will not serve it as it is


class Failure(Exception):
    """One attempt that brought no reply."""

    def __init__(
        self,
        status: int | None,
        body: Any,
        wait: float | None = None,
        reached: bool = True,
        paid_for: Any = None,
    ) -> None:
        self.status = status  # None when nothing usable came back
        self.reached = reached  # whether there was a connection at all
        self.paid_for = paid_for  # a response that is no reply, but worth keeping
        self.fields = _fields(body)
        errors = [self.fields, *_passed_on(self.fields)]
        self.codes = " ".join(
            str(one.get(name) or "") for one in errors for name in ("type", "code", "status")
        )
        self.params = " ".join(str(one.get("param") or "") for one in errors)
        self.details = " ".join(str(one.get("details") or "") for one in errors)[:LONGEST]
        message = ": ".join(map(_message, errors))
        self.is_page = bool(PAGE.search(message))  # written by a proxy or a web site, not by a model's server
        if self.is_page:
            message = html.unescape(MARKUP.sub(" ", message))
        self.message = " ".join(message.split())[:LONGEST]
        self.wait = wait  # seconds, if the server said how long
        if wait is None:
            self.wait = wording.wait_in(f"{self.details} {self.message} {str(self.fields)[:LONGEST]}")

    def __str__(self) -> str:
        message = self.message[:400].rstrip(".")
        return f"HTTP {self.status}: {message}" if self.status else message

    @property
    def text(self) -> str:
        return f"{self.codes} {self.message}"

    @property
    def is_refusal(self) -> bool:
        """Whether moderation turned down this one request, which counts against the model."""
        if self.status not in (400, 403, 422, 451) or self.is_page or not POLICY.search(self.text):
            return False
        if wording.blocks_account(self.text) or wording.ACCUSED.search(self.message):
            return False
        # As a rule, "forbidden" is about who asks, so it needs a sign that the request is meant.
        if self.status in (403, 451) or wording.FORBIDDEN.search(self.codes):
            blames_request = POLICY.search(self.codes) or wording.REQUEST.search(self.message)
            return bool(blames_request) and not wording.NETWORK.search(self.message)
        return True

    @property
    def is_blocked(self) -> bool:
        """Whether the account is shut out, or something on the way to the server lets no request through."""
        if self.is_refusal or self.status not in (400, 403, 407, 422, 429, 451):
            return False
        if self.status == 429 and (self.wait is not None or wording.RATE.search(self.text)):
            return False
        if self.status == 407 or (self.is_page and self.status in (403, 451)):
            return True
        return wording.blocks_account(self.text) or bool(POLICY.search(self.text) and self.status != 429)

    @property
    def is_bad_key(self) -> bool:
        return self.status in (401, 403) or (self.status == 400 and bool(BAD_KEY.search(self.text)))

    @property
    def is_spent_quota(self) -> bool:
        """Whether the allowance that ran out is one that no short wait renews."""
        if self.status not in (400, 403, 429) or self.is_page:
            return self.status == 402
        if QUOTA.search(self.codes) or wording.PERIOD.search(f"{self.codes} {self.details}"):
            return True
        if wording.SHORT_PERIOD.search(f"{self.message} {self.details}"):
            return False
        if wording.PERIOD.search(self.message) and wording.ALLOWANCE.search(self.text):
            return True
        return self.wait is None and bool(wording.SPENT.search(self.text))

    @property
    def is_unknown_model(self) -> bool:
        return self.status in (404, 405) or (self.status in (400, 422) and bool(BAD_MODEL.search(self.text)))

    @property
    def is_output_limit(self) -> bool:
        """Whether the model ran into the token cap, which some servers report as an error."""
        if self.status not in (400, 422) or self.is_spent_quota or TOO_LONG.search(self.text):
            return False
        refuses_cap = wording.TOO_LARGE.search(self.text) and "reached" not in self.text
        return bool(wording.CAP.search(self.text) and wording.RAN_OUT.search(self.text) and not refuses_cap)

    @property
    def may_pass(self) -> bool:
        """Whether the same request could succeed later."""
        if self.status in REJECTED:
            return False
        return self.status is None or self.status in (408, 409, 425, 429) or self.status >= 500

    def names(self, options: Mapping[str, Any]) -> list[str]:
        """The options that this error complains of, the most dispensable first."""
        if TOO_LONG.search(self.text):  # it may mention the cap, but the prompt is the trouble
            return []
        text = f"{self.params} {self.message}"
        named = [name for name in options if _mentions(text, name)]
        first = [name for name in MOST_DISPENSABLE if name in named]
        return first + [name for name in named if name not in first]


class Cut(Failure):
    """The connection was reset, or fell silent, before the reply was whole."""


def failure_in(body: Any) -> Failure:
    """The failure within a 200 or a stream, with the status that the server should have sent."""
    failure = Failure(None, body)
    code = str(failure.fields.get("code"))
    is_error = isinstance(body, dict) and body.get("error")
    if code.isdigit() and 400 <= int(code) < 600:
        failure.status = int(code)
    elif QUOTA.search(failure.codes):
        failure.status = 402
    elif is_error and wording.FAULT_OF_REQUEST.search(failure.text):
        failure.status = 400
    elif POLICY.search(failure.text) and (is_error or failure.is_page):
        failure.status = 400 if is_error else 403
    return failure


def _fields(body: Any) -> dict[str, Any]:
    error = body[0] if isinstance(body, list) and body else body  # Gemini sends a list
    if isinstance(error, dict) and error.get("error") and not error.get("message"):
        error = error["error"]
    return error if isinstance(error, dict) else {"message": error}


def _passed_on(fields: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The provider's own error, which OpenRouter wraps in one that says nothing."""
    metadata = fields.get("metadata")
    if not isinstance(metadata, dict) or not metadata.get("raw"):
        return []
    try:
        return [_fields(json.loads(metadata["raw"]))]
    except (TypeError, ValueError, RecursionError):
        return [_fields(metadata["raw"])]


def _message(fields: Mapping[str, Any]) -> str:
    told = fields.get("message") or fields.get("detail")
    if isinstance(told, list):  # FastAPI quotes the request too, whose words are no complaint
        told = [f"{item.get('loc')} {item.get('msg')}" if isinstance(item, dict) else item for item in told]
    if not told and list(fields) == ["message"]:
        return "no explanation"
    return str(told or fields)


def _mentions(text: str, option: str) -> bool:
    """`top_k` is also written `topK`, and `stream` is called streaming."""
    spellings = "stream(ing)?" if option == "stream" else re.escape(option).replace("_", "_?")
    if option == "stream_options":
        spellings += "|include_usage"
    return bool(re.search(rf"\b({spellings})\b", text, re.I))
