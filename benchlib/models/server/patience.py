"""When to try again: a few times for any passing failure, and for minutes while a server is away."""

import random
import threading
import time
from dataclasses import dataclass

from benchlib import progress
from benchlib.models.server import wording
from benchlib.models.server.connection import setting
from benchlib.models.server.failures import Cut, Failure

LONGEST_PAUSE = 60  # seconds
# These are multiples of BENCHLIB_BACKOFF, which is one second by default.
PATIENCE = 900
PAUSE_WHILE_AWAY = 15
LONG_REQUEST = 10


@dataclass(eq=False)
class Tries:
    """How one request has fared so far."""

    attempts: int = 0
    retries: int = 0  # those that count against BENCHLIB_RETRIES
    had_half: bool = False  # whether a reply to it seemed to break off
    answers_seen: int | None = None  # how many replies the server had given when this request last failed


class Patience:
    """Shared by the requests to one server."""

    def __init__(self, server: str) -> None:
        self.server = server
        self.retries = int(setting("BENCHLIB_RETRIES", 6))
        self.backoff = setting("BENCHLIB_BACKOFF", 1)
        self.limit = setting("BENCHLIB_PATIENCE", max(10, PATIENCE * self.backoff))
        self.answers = 0
        self._away_since: float | None = None
        self._turned_away: set[Tries] = set()  # the requests that found it away since its last reply
        self._lock = threading.Lock()

    def answered(self) -> None:
        with self._lock:
            self.answers += 1
            self._turned_away.clear()
            was_away, self._away_since = self._away_since is not None, None
        if was_away:
            progress.say(f"{self.server} answers again.")

    def is_long(self, seconds: float) -> bool:
        return seconds >= LONG_REQUEST * self.backoff

    def pause(self, failure: Failure, tries: Tries) -> float | None:
        """The seconds until the next attempt, or None if there is to be none."""
        if self._waits_for_server(failure, tries):
            pause = max(0.05, PAUSE_WHILE_AWAY * self.backoff)
        elif tries.retries < self.retries:
            pause = self.backoff * 2**tries.retries
            tries.retries += 1
        else:
            return None
        pause = min(LONGEST_PAUSE, pause) * random.uniform(0.5, 1)
        if failure.wait is not None:
            return failure.wait + pause / 10  # a little longer, so that not all come back at once
        return pause

    def _waits_for_server(self, failure: Failure, tries: Tries) -> bool:
        """Whether a server that has answered is away: it fails this request again, with no reply in between."""
        with self._lock:
            is_silent = tries.answers_seen == self.answers
            tries.answers_seen = self.answers
            if not self.answers or not _may_be_away(failure):
                return False
            self._turned_away.add(tries)
            # One request alone may be what makes a server drop the connection.
            is_away = is_silent and (_is_surely_away(failure) or len(self._turned_away) > 1)
            if not is_away or tries.retries < min(2, self.retries):
                return False
            if self._away_since is None:
                self._away_since = time.monotonic()
                progress.say(
                    f"{self.server} has stopped answering ({failure}). Waiting for it for up to "
                    f"{self.limit:,.0f} s (BENCHLIB_PATIENCE). Ctrl-C keeps what is done."
                )
            return time.monotonic() - self._away_since < self.limit


def _may_be_away(failure: Failure) -> bool:
    is_reset = isinstance(failure, Cut) and "Timeout" not in failure.message
    return is_reset or failure.status in (502, 503) or _is_surely_away(failure)


def _is_surely_away(failure: Failure) -> bool:
    if failure.status in (502, 503):
        return failure.is_page or bool(wording.LOADING.search(failure.text))
    return not failure.reached or failure.is_unknown_model
