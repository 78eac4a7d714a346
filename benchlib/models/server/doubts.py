"""Responses that look like a model's result and are not, whether they have just come or were stored."""

import itertools
import re
import threading
from typing import Any

from benchlib import cache, files
from benchlib.core import Reply
from benchlib.models.server.failures import Failure
from benchlib.records import Entry, reply_of

OPEN_END = re.compile(r"(\s[a-z]+|[,:(\[{=+-])\s*$")  # in the middle of a sentence or of a statement
MOST_FILES = 5000  # of the cache that are read to learn whether a server gives finish reasons
ENOUGH = 20  # of its replies without one


def is_misfiled(reply: Reply) -> bool:
    """Whether a reply ended by itself, and the server filed all of it as reasoning."""
    was_cut = reply.finish in ("length", "refusal", "tool_calls")
    return bool(reply.reasoning.strip()) and not reply.raw.strip() and not was_cut


def looks_cut(reply: Reply) -> bool:
    has_open_block = reply.text.count("```") % 2 == 1
    return has_open_block or not reply.text.strip() or bool(OPEN_END.search(reply.text[-80:]))


class Doubts:
    """What is known of how one model's server ends its replies."""

    def __init__(self, model: str, endpoint: str) -> None:
        self.model, self.endpoint = model, endpoint
        self.gives_finish: bool | None = None  # None until it has shown either
        self._cached_finishes: list[Any] | None = None
        self._lock = threading.Lock()

    def is_half(self, reply: Reply, is_second_try: bool) -> bool:
        """Whether a new reply broke off. Some servers never give a finish reason, so a first one may be whole."""
        if reply.finish:
            self.gives_finish = True
            return False
        if self.gives_finish is not None:
            return self.gives_finish
        if is_second_try:
            self.gives_finish = False
            return False
        return looks_cut(reply)

    def trusts(self, entry: Entry) -> bool:
        """Whether a stored reply would be accepted if it came today."""
        fields, received = entry["reply"], entry.get("received")
        if fields.get("finish") == "refusal" and isinstance(received, dict) and "choices" not in received:
            return Failure(400, received).is_refusal  # the error is stored without its status
        if not fields.get("text", "").strip() and is_misfiled(reply_of(entry)):
            return False
        if fields.get("finish"):
            self.gives_finish = self.gives_finish is not False
            return True
        return not self._was_half(entry)

    def _was_half(self, entry: Entry) -> bool:
        finishes = self._finishes_in_cache()
        if self.gives_finish or any(finishes):
            return True
        is_usual = len(finishes) > 1 or "notes" in entry  # a note says that it was asked twice
        return not is_usual and looks_cut(reply_of(entry))

    def _finishes_in_cache(self) -> list[Any]:
        with self._lock:
            if self._cached_finishes is None:
                paths = files.cache_folder().glob(f"v{cache.FORMAT}/replies/*/*.json")
                entries = (
                    cache.get("replies", path.stem) or {} for path in itertools.islice(paths, MOST_FILES)
                )
                finishes = (entry["reply"].get("finish") for entry in entries if self._is_completion(entry))
                self._cached_finishes = list(itertools.islice(finishes, ENOUGH))
            return self._cached_finishes

    def _is_completion(self, entry: dict[str, Any]) -> bool:
        is_ours = (entry.get("model"), entry.get("endpoint")) == (self.model, self.endpoint)
        return is_ours and "reply" in entry and "choices" in (entry.get("received") or {})
