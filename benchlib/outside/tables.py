"""A plain table of ids and replies. VLMEvalKit's result files are such tables too."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from benchlib.core import first_few
from benchlib.outside.results import Entry, Results, as_verdict, columns_of, reply_of, verdict
from benchlib.readers import Record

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
HEADER_WORDS = (*IDS, *REPLIES, "question", "answer", "category")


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
    of_the_reply = [
        id_column,
        verdict_column or "",
        *REPLIES,
        *REASONING,
        *FINISHES,
        "model",
        "sample",
        "log",
    ]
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


def holds_replies(record: Record) -> bool:
    """Whether a row has a column of ids and one of replies."""
    return record.has(*IDS) and record.has(*REPLIES)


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
