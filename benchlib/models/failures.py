"""What a server's error means: try again, give up on this request, or stop the run."""

import re
from collections.abc import Mapping
from typing import Any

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
MOST_DISPENSABLE = ("top_k", "top_p")


class Failure(Exception):
    """One attempt that brought no reply."""

    def __init__(
        self, status: int | None, body: Any, wait: float | None = None, reached: bool = True
    ) -> None:
        self.status = status  # None when nothing usable came back
        self.wait = wait  # seconds, if the server said how long
        self.reached = reached  # whether there was a connection at all
        error = _error_in(body)
        self.fields = error if isinstance(error, dict) else {"message": error}
        self.codes = " ".join(str(self.fields.get(name) or "") for name in ("type", "code", "status"))
        self.message = _one_line(self.fields.get("message") or self.fields.get("detail") or error)

    def __str__(self) -> str:
        message = self.message[:400].rstrip(".")
        return f"HTTP {self.status}: {message}" if self.status else message

    @property
    def text(self) -> str:
        return f"{self.codes} {self.message}"

    @property
    def is_refusal(self) -> bool:
        return self.status in (400, 403, 422) and bool(POLICY.search(self.text))

    @property
    def is_bad_key(self) -> bool:
        return self.status in (401, 403) or (self.status == 400 and bool(BAD_KEY.search(self.text)))

    @property
    def is_spent_quota(self) -> bool:
        says_so = bool(QUOTA.search(self.codes)) or "credit balance" in self.text
        return self.status == 402 or (self.status in (400, 429) and says_so)

    @property
    def is_unknown_model(self) -> bool:
        return self.status in (404, 405) or (self.status in (400, 422) and bool(BAD_MODEL.search(self.text)))

    @property
    def may_pass(self) -> bool:
        """Whether the same request could succeed later."""
        return self.status is None or self.status in (408, 409, 425, 429) or self.status >= 500

    def names(self, options: Mapping[str, Any]) -> list[str]:
        """The options that this error complains of, the most dispensable first."""
        if TOO_LONG.search(self.text):  # it may mention the cap, but the prompt is the trouble
            return []
        text = f"{self.fields.get('param')} {self.message}"
        named = [name for name in options if _mentions(text, name)]
        first = [name for name in MOST_DISPENSABLE if name in named]
        return first + [name for name in named if name not in first]


def _error_in(body: Any) -> Any:
    error = body[0] if isinstance(body, list) and body else body  # Gemini sends a list
    if isinstance(error, dict) and error.get("error") and not error.get("message"):
        return error["error"]
    return error


def _one_line(told: Any) -> str:
    if isinstance(told, list):  # FastAPI quotes the request too, whose words are no complaint
        told = [f"{item.get('loc')} {item.get('msg')}" if isinstance(item, dict) else item for item in told]
    return " ".join(str(told).split())


def _mentions(text: str, option: str) -> bool:
    """`top_k` is also written `topK`."""
    spellings = re.escape(option).replace("_", "_?")
    return bool(re.search(rf"\b{spellings}\b", text, re.I))
