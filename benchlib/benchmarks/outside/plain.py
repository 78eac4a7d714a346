"""What another tool's file holds, in one form for all tools, and the reader of a plain table of ids and replies.

VLMEvalKit's result files are such tables too.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from benchlib.choices.questions import index_of, label
from benchlib.core import Reply, first_few
from benchlib.files import readers
from benchlib.files.readers import Record, fold
from benchlib.runs.replies import EMPTY_CELLS, imported

EXCEL_CELL = 32_767  # characters; a longer reply is cut there
CUT = ("length", "max_tokens", "max_output_tokens")  # how servers say that a reply hit the token cap
TRUTHS = {"true": 1.0, "false": 0.0}
TOOL = "the other tool"
# For each role, the columns that are taken for it. The first that the table has counts.
IDS = ("task_id", "idx", "index", "id", "question_id", "qid", "pid", "uid")
REPLIES = (
    *("full_prediction", "reply", "response", "prediction", "output", "completion"),
    *("model_response", "model_output", "model_answer", "pred"),
)
REASONING = ("reasoning", "thinking", "reasoning_content")
FINISHES = ("finish", "finish_reason")
VERDICT_COLUMNS = ("their_score", "hit", "is_correct")
POSSIBLE_VERDICTS = ("correct", "score")  # taken only if they hold nothing but verdicts
ABOUT_A_REPLY = (*REPLIES, *REASONING, *FINISHES, "model", "sample", "log")  # and not about its question
HEADER_WORDS = (*IDS, *REPLIES, "question", "answer", "category")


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
                first = places[entry.id]
                raise entry.question.error(f"a second reply to {entry.id}. The first is at {first}")
            places[entry.id] = entry.question.place

    def with_ids(self, ids: Sequence[str]) -> "Results":
        """The results with another id for each entry."""
        renamed = [replace(entry, id=idx) for entry, idx in zip(self.entries, ids, strict=True)]
        return replace(self, entries=renamed)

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


def read(records: Sequence[Record], origin: Path, name: str) -> list[Results]:
    """The table's results: one for each value of its column `model`, or else one under this name."""
    by_model: dict[str, list[Record]] = {}
    for record in records:
        by_model.setdefault(record.text("model", default=name), []).append(record)
    return [
        Results(origin, TOOL, model, name, entries(rows), notes=notes(rows))
        for model, rows in by_model.items()
    ]


def notes(records: Sequence[Record]) -> list[str]:
    """Says which column was read, if several could hold the replies."""
    read_from, *others = _columns(records, REPLIES)
    if not others:
        return []
    return [f"The replies are those in the column {read_from!r}, and not those in {first_few(others)}."]


def entries(records: Sequence[Record], ids: Sequence[str] = IDS) -> list[Entry]:
    """An entry for each question. Rows with the same id and another `sample` are its samples."""
    id_column = _required(records, ids, "ids", such_as="id")
    reply_column = _required(records, REPLIES, "replies", such_as="reply")
    verdict_column = _verdict_column(records)
    of_the_reply = [id_column, verdict_column or "", *ABOUT_A_REPLY]
    found: dict[str, Entry] = {}
    places: dict[tuple[str, str], str] = {}
    for record in records:
        task_id = record.text(id_column).strip()
        sample = record.text("sample", default="")
        if (task_id, sample) in places:
            raise record.error(
                f"a second reply to {task_id}, after that of {places[task_id, sample]}. "
                "Tell several replies apart by a column 'model' or 'sample'"
            )
        places[task_id, sample] = record.place
        text = None if record.get(reply_column) is None else record.text(reply_column, default="")
        reply = reply_of(text, record.get(*FINISHES), record.text(*REASONING, default=""))
        score = verdict(record, verdict_column) if verdict_column else None
        if task_id in found:
            found[task_id] = replace(found[task_id], replies=[*found[task_id].replies, reply])
        else:
            question = Record({**columns_of(record, without=of_the_reply), "index": task_id}, record.place)
            found[task_id] = Entry(task_id, question, [reply], score)
    return list(found.values())


def _columns(records: Sequence[Record], names: Sequence[str]) -> list[str]:
    """Those of the names that the table has."""
    return [name for name in names if any(record.has(name) for record in records)]


def _required(records: Sequence[Record], names: Sequence[str], what: str, such_as: str) -> str:
    columns = _columns(records, names)
    if not columns:
        raise records[0].error(
            f"no column of {what}. Call it {such_as!r}. "
            f"The columns are {first_few(list(records[0].names.values()), 20)}"
        )
    return columns[0]


def _verdict_column(records: Sequence[Record]) -> str | None:
    def holds_verdicts(name: str) -> bool:
        verdicts = {as_verdict(record.get(name)) for record in records if record.get(name) is not None}
        return bool(verdicts) and None not in verdicts

    columns = [*_columns(records, VERDICT_COLUMNS), *filter(holds_verdicts, POSSIBLE_VERDICTS)]
    return columns[0] if columns else None
