"""Tells of trouble when it shows, and ends a run that can only fail."""

import collections
import re
import threading

from benchlib.core import Status
from benchlib.records import Row

SERIES = 5  # so many failures of one kind in a row are no accident
MOST_KINDS = 3  # of failure that are told for one model
ADVICE = {
    Status.TRUNCATED: "Raise max_tokens.",
    Status.REFUSED: "Read the replies, and check the prompt and the account.",
    Status.NO_ANSWER: "Read the replies: the prompt may have to ask for another form of answer.",
    Status.SYNTAX_ERROR: "Read the replies: the prompt may have to ask for a fenced block of code.",
}
NO_TROUBLE = (Status.CORRECT, Status.WRONG, Status.JUDGED)


class Failures:
    """One model's failed requests in a run."""

    def __init__(self) -> None:
        self.successes = 0
        self._series: collections.Counter[str] = collections.Counter()  # by kind, since the last success
        self._told: set[str] = set()
        self._lock = threading.Lock()

    def succeed(self) -> None:
        with self._lock:
            self.successes += 1
            self._series.clear()

    def is_news(self, error: str) -> bool:
        """Whether this is the first failure of its kind."""
        with self._lock:
            if _kind(error) in self._told or len(self._told) >= MOST_KINDS:
                return False
            self._told.add(_kind(error))
            return True

    def ends_series(self, error: str, successes_before: int) -> bool:
        """Count a failure, unless another request succeeded while this one was tried."""
        with self._lock:
            if self.successes == successes_before:
                self._series[_kind(error)] += 1
            return self._series[_kind(error)] >= SERIES


def _kind(error: str) -> str:
    """An error without its numbers and ids."""
    return re.sub(r"\b(?=\w*\d)\w+", "#", error)


class FirstRows:
    """Watches how a run's first samples end."""

    def __init__(self) -> None:
        self._statuses: list[str] = []
        self._lock = threading.Lock()

    def warning(self, row: Row) -> str | None:
        """What to say if this row completes a start in which every sample failed in the same way."""
        if row["round"] > 0 or row["reply"] is None:  # a failed request is told of already
            return None
        with self._lock:
            self._statuses.append(row["status"])
            if len(self._statuses) != SERIES or len(set(self._statuses)) > 1:
                return None
        if row["status"] in NO_TROUBLE:
            return None
        last_line = row["detail"].strip().rpartition("\n")[2][:300]
        advice = ADVICE.get(Status(row["status"]), f"The last of them: {last_line}")
        return (
            f"The first {SERIES} samples all ended as '{row['status']}'. {advice} Ctrl-C keeps what is done."
        )
