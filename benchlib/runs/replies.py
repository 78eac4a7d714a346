"""Replies that already exist, as a benchmark's reader hands them to `grading`."""

import functools
import itertools
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from benchlib import files
from benchlib.core import BenchlibError, Benchmark, Reply, Task
from benchlib.files import readers

if TYPE_CHECKING:  # pandas is slow to import
    import pandas as pd

Source: TypeAlias = "Path | pd.DataFrame"  # where replies are read from
# A task, a setting, the sample's number, and its reply in each round: None where the request had failed.
Answered = tuple[Task, Mapping[str, Any], int, Sequence[Reply | None]]
RowKey = tuple[str, str, int, int]

FAILED = "request failed"  # the `finish` of what another tool stored in place of a reply
EMPTY_CELLS = ("nan", "NaN", "<NA>")  # as pandas turns them into text
# Tools store their error in place of the reply. Such a report opens with a failure and names some machinery.
WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")  # it splits RateLimitError and REQUEST_FAILED too
FAILURE = re.compile(r"\b(failed|failure|error|exception|traceback|timeout|timed out|exceeded|unavailable)\b")
MACHINERY = re.compile(
    r"\b(api|requests?|query|connection|server|service|gateway|https?|rate limit|quota|retries|attempts"
    r"|timed out|traceback|cuda|inference|(error|code|status|failed) [45]\d\d"
    r"|(get|obtain|generate) (an? )?(response|answer))\b"
)
SENTENCE_START = re.compile(r"(i|the|this|there|it|no|yes|sorry|when|if|to|in)\b")
ANSWER = re.compile(r"```|\([A-H]\)|(?i:\banswer( is|:))|\bdef \w+\(|<svg|^\w+ = ")
INDEX = re.compile(r"\(?\d(\.0)?\)?")


@dataclass(frozen=True)
class Replies:
    """One model's stored replies in one experiment."""

    bench: Benchmark
    model: str
    experiment: str
    origin: Path
    cells: Sequence[Answered]  # one for each sample
    missing: int = 0  # tasks of the benchmark that have no reply
    unknown: Sequence[str] = ()  # ids that are not in the benchmark
    manifest: Mapping[str, Any] = field(default_factory=dict)  # what is known of how they were made
    calls: Mapping[RowKey, Sequence[str]] = field(default_factory=dict)  # the keys of each row's requests
    causes: Mapping[RowKey, str] = field(default_factory=dict)  # why a row has no reply
    cautions: Sequence[str] = ()  # why the score may mislead: told at once, and kept among the notes
    pure: bool = False  # benchlib's own code alone decides the grades: no judge, no sandbox, no user's grader

    def notes(self) -> Iterator[str]:
        """What a reader of their scores must know."""
        yield from self.cautions
        stored = [reply for _, _, _, answers in self.cells for reply in answers if reply]
        if failed := [reply for reply in stored if reply.finish == FAILED]:
            yield (
                f"{len(failed)} of {len(stored)} stored replies are null, or report a failed request. "
                "They are not measured under protocol=kit, and count as wrong under upstream."
            )
        if self.missing:
            yield f"{self.missing} of {len(self.bench) + self.missing} tasks are missing; the score is over the rest."
        if self.unknown:
            listed = ", ".join(map(str, self.unknown[:5]))
            yield f"{len(self.unknown)} tasks are not in the data and were not graded ({listed})."


def match(origin: Path, tasks: Sequence[Task], ids: Collection[str], data: files.PathLike) -> list[Task]:
    """The tasks that have replies."""
    present = [task for task in tasks if task.id in ids]
    if not present:
        raise BenchlibError(
            f"{origin}: none of its tasks ({next(iter(ids))}, ...) is in the data '{data}'. "
            "Give the tasks that it answers as --data."
        )
    return present


def imported(value: object, finish: str | None = None) -> Reply:
    """A reply from another tool's file. Its `finish` is FAILED if it is null, or that tool's report of a failure."""
    if readers.is_null(value):
        return Reply(finish=FAILED)
    return _imported_text(str(value), finish)


@functools.lru_cache(maxsize=256)  # most replies of some models are one of a few letters
def _imported_text(text: str, finish: str | None) -> Reply:
    return Reply(text, finish=FAILED if reports_failure(text) else finish)


def reports_failure(text: str) -> bool:
    """Whether this is a tool's word, such as "Failed to obtain answer via API", and not a model's."""
    if text.strip() in EMPTY_CELLS:
        return True
    opening = " ".join(word[0] for word in itertools.islice(WORD.finditer(text[:300]), 5)).lower()
    if not FAILURE.search(opening) or SENTENCE_START.match(opening) or ANSWER.search(text):
        return False
    words = [word.lower() for word in WORD.findall(text[:300])]
    says_nothing_else = all(FAILURE.fullmatch(word) for word in words) and text.isascii()
    return says_nothing_else or bool(MACHINERY.search(" ".join(words)))


def index_notes(said: Sequence[str]) -> list[str]:
    """The note for answers that are mostly numbers. They are to questions whose choices are not."""
    numbers = [text.strip() for text in said if INDEX.fullmatch(text.strip())]
    if len(numbers) <= len(said) / 4:
        return []
    return [
        f"{len(numbers)} of {len(said)} answers are numbers, such as {numbers[0]}, and look like the indices of "
        "choices. An index could count from 0 or from 1, so this score means nothing: store letters such as (A)."
    ]


def unreadable_notes(replies: Sequence[tuple[Reply, bool]], lacking: str) -> list[str]:
    """The note for replies that mostly lack what the authors' rules look for. Each comes with whether it has it."""
    readable = [has_it for reply, has_it in replies if reply.raw.strip() and reply.finish != FAILED]
    count = readable.count(False)
    if count <= len(readable) / 2:
        return []
    return [
        f"{count} of {len(readable)} replies have no {lacking}, so the authors' rules find no answer in them. "
        "protocol=kit also reads code that stands bare or among prose."
    ]
