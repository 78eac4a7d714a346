"""What another tool's file holds, in one form for all tools."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from benchlib import readers
from benchlib.choices.questions import index_of, label
from benchlib.core import Reply
from benchlib.readers import Record, fold
from benchlib.replies import EMPTY_CELLS, imported

EXCEL_CELL = 32_767  # characters; a longer reply is cut there
CUT = ("length", "max_tokens", "max_output_tokens")  # how servers say that a reply hit the token cap
TRUTHS = {"true": 1.0, "false": 0.0}


@dataclass(frozen=True)
class Entry:
    """What a file says about one question.

    Attributes:
        id: The question's id in that file.
        question: Its columns, as VLMEvalKit names them: `question`, `A`, `B`, `answer` and so on. It may be empty.
        replies: One for each sample.
        score: The tool's verdict, 0 or 1, if the file has one.
        labels: Further columns of the results, such as the letter that the tool read.
    """

    id: str
    question: Record
    replies: Sequence[Reply]
    score: float | None = None
    labels: Mapping[str, Any] = field(default_factory=dict)

    @property
    def key(self) -> str | None:
        """The file's answer as `(B)`, if it is a letter."""
        return letter(self.question.get("answer"))


@dataclass(frozen=True)
class Results:
    """One model's replies to one set of questions.

    Attributes:
        origin: The file that they were read from.
        tool: Who wrote it, as a report names it.
        model: Who answered.
        title: The set's name.
        entries: One for each question.
        averaged_over: The column over whose values the tool averages. None for the mean over questions.
        reported: The overall score that the tool reported for each split, if that lies beside the file.
        notes: What a reader of the scores must know about the file.
    """

    origin: Path
    tool: str
    model: str
    title: str
    entries: Sequence[Entry]
    averaged_over: str | None = None
    reported: Mapping[str, float] = field(default_factory=dict)
    notes: Sequence[str] = ()

    def __post_init__(self) -> None:
        places: dict[str, str] = {}
        for entry in self.entries:
            if entry.id in places:
                raise entry.question.error(
                    f"a second reply to {entry.id}. The first is at {places[entry.id]}"
                )
            places[entry.id] = entry.question.place

    @property
    def has_verdicts(self) -> bool:
        """Whether there are verdicts to compare with. That needs one sample for each question."""
        one_each = all(len(entry.replies) == 1 for entry in self.entries)
        return one_each and any(entry.score is not None for entry in self.entries)


def letter(value: object) -> str | None:
    """`(B)` for `B` or `(B)`, and None for anything else."""
    index = None if readers.is_null(value) else index_of(value)
    return None if index is None else label(index)


def reply_of(text: object, finish: object = None, reasoning: str = "") -> Reply:
    """A stored reply. It counts as cut off if the file says so, if it fills an Excel cell or ends in reasoning."""
    reply = imported(text)
    if reply.finish:
        return reply
    ends_in_reasoning = bool(reply.reasoning) and not reply.text.strip() and finish is None
    is_cut = fold(finish) in CUT or len(reply.raw) == EXCEL_CELL or ends_in_reasoning
    return replace(reply, finish="length" if is_cut else None, reasoning=reply.reasoning or reasoning)


def as_verdict(value: object) -> float | None:
    """0 or 1, however a table spells it. None for anything else."""
    text = str(value).strip().lower()
    try:
        number = float(text)
    except ValueError:
        return TRUTHS.get(text)
    return number if number in (0, 1) else None


def verdict(record: Record, name: str) -> float | None:
    """The verdict in a column, or None for an empty cell."""
    value = record.get(name)
    if value is None or str(value).strip() in ("", *EMPTY_CELLS):
        return None
    if as_verdict(value) is None:
        raise record.error(f"the verdict {name!r} must be 0, 1, true or false, not {str(value)[:40]!r}")
    return as_verdict(value)


def with_columns(record: Record, columns: Mapping[str, Any]) -> Record:
    """The record with these columns added, or replaced."""
    return Record({**columns_of(record, without=list(columns)), **columns}, record.place)


def columns_of(record: Record, without: Sequence[str] = ()) -> dict[str, Any]:
    """A record's values under the names that its file gives them."""
    left_out = {fold(name) for name in without}
    return {record.names[name]: value for name, value in record.values.items() if name not in left_out}
