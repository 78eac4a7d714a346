"""Reads a table of ids and replies: a user's own, or what a preset makes of another tool's file."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from benchlib.asking.progress import say
from benchlib.benchmarks.outside import presets
from benchlib.benchmarks.outside.presets import as_verdict, letter
from benchlib.core import BenchlibError, Reply, first_few, given
from benchlib.files import readers, tables
from benchlib.files.readers import Record, fold
from benchlib.runs.replies import FAILED, Replies, Stored, numbered

Source: TypeAlias = Path | pd.DataFrame
FRAME = Path("DataFrame")  # the origin of replies that came from no file
MAX_EXCEL_CELL = 32_767  # characters; a longer reply is cut there
CUT = ("length", "max_tokens", "max_output_tokens")  # how servers say that a reply hit the token cap
# For each role, the columns that are taken for it. The first that the table has counts.
IDS = ("task_id", "idx", "index", "id", "question_id", "qid", "pid", "uid")
REPLIES = (
    *("full_prediction", "reply", "response", "predictions", "prediction", "output", "completion"),
    *("model_response", "model_output", "model_answer", "pred"),
)
REASONING = ("reasoning", "thinking", "reasoning_content")
FINISHES = ("finish", "finish_reason")
VERDICTS = ("their_score", "hit", "is_correct")
POSSIBLE_VERDICTS = ("correct", "score")  # taken only if they hold nothing but verdicts
OF_THE_REPLY = {*REPLIES, *REASONING, *FINISHES, *VERDICTS, *POSSIBLE_VERDICTS, "model", "sample", "log"}
NOT_READ = {  # by the end of their names
    (".pkl", ".pickle"): "a pickle can run code, so it is not opened. Give the .xlsx beside it",
    (".eval",): "an Inspect log, which benchlib does not read. Save its samples' id and reply as a table",
    (presets.SCORES,): "holds only scores. Give the file of replies, such as the .xlsx beside it",
}


class NoReplies(BenchlibError):
    """A table that is about something else."""


def read_all(sources: Sequence[Source]) -> list[Replies]:
    """The replies in these files and DataFrames."""
    if folders := [source for source in sources if isinstance(source, Path) and source.is_dir()]:
        raise BenchlibError(f"{folders[0]} holds no run. Name a table's file, or the benchmark by its name.")
    return [replies for source in sources for replies in read(source)]


def read(source: Source, repeats: bool = False) -> list[Replies]:
    """The replies of each model in a table. With `repeats`, an id that comes again is a further sample."""
    origin = FRAME if isinstance(source, pd.DataFrame) else source
    records = list(tables.of_frame(source)) if isinstance(source, pd.DataFrame) else records_in(source)
    if not records:
        raise NoReplies(f"{origin}: holds no replies.")
    records, about = presets.applied(records, origin)
    by_model: dict[str, list[Record]] = {}
    for record in records:
        by_model.setdefault(record.text("model", default=about.model), []).append(record)
    return [_filled(replace(about, model=model), rows, repeats) for model, rows in by_model.items()]


def in_folder(folder: Path, must_read: Callable[[Path], bool] = lambda path: False) -> list[Replies]:
    """The replies in the tables at any depth. VLMEvalKit keeps links to its files, and copies without verdicts."""
    paths = [path for path in sorted(folder.rglob("*")) if path.suffix.lower() in tables.SUFFIXES]
    found = []
    for path in {path.resolve(): path for path in paths if path.is_file()}.values():
        try:
            if not any(part.startswith((".", "~$")) for part in path.relative_to(folder).parts):
                found += read(path)
        except BenchlibError as error:
            if must_read(path):
                raise
            if not isinstance(error, NoReplies):
                say(f"Passed over: {error}")

    def content(replies: Replies) -> tuple[Any, ...]:
        return replies.model, replies.title, {row.task_id: row.reply for row in replies.rows}

    judged = [one for one in found if any("their_score" in row.labels for row in one.rows)]
    repeated = list(map(content, judged))
    return [one for one in found if not judged or one in judged or content(one) not in repeated]


def records_in(path: Path) -> list[Record]:
    """A file's rows, also where a JSON file holds them all in one object."""
    for endings, cause in NOT_READ.items():
        if path.name.lower().endswith(endings):
            raise NoReplies(f"{path}: {cause}.")
    records = []
    for record in tables.rows(path, [*IDS, *REPLIES, "question", "answer", "category"]):
        record.values.pop("image", None)  # grading needs none, and they can be nearly all of the file
        records.append(record)
    if len(records) > 1 or not records or path.suffix.lower() not in tables.JSON_SUFFIXES:
        return records
    [whole] = records
    is_by_column = whole.has(*REPLIES) and isinstance(whole.get(*REPLIES), dict)  # as pandas writes it
    if presets.is_lmms_eval(whole) or (whole.has(*IDS, *REPLIES) and not is_by_column):
        return records
    parts = {name: whole.get(name) for name in ("logs", "val", "test")}  # lmms-eval's first versions; BLINK
    if lists := {name: rows for name, rows in parts.items() if isinstance(rows, list)}:
        entries = ((name, *entry) for name, rows in lists.items() for entry in enumerate(rows, 1))
        return [tables.record(row, f"{path}, {name} entry {number}") for name, number, row in entries]
    content = readers.read_json(path)
    if not isinstance(content, dict):
        return records
    if is_by_column:
        columns = {name: part for name, part in content.items() if isinstance(part, dict)}
        content = pd.DataFrame(columns).to_dict("index")
    rows = {key: row if isinstance(row, dict) else {"prediction": row} for key, row in content.items()}
    return [tables.record({"id": key, **row}, f"{path}, {key}") for key, row in rows.items()]


def _filled(replies: Replies, records: Sequence[Record], repeats: bool) -> Replies:
    """One model's replies, with a row for each text in the records."""
    header = {name: spelling for record in records for name, spelling in record.names.items()}
    id_column, *_ = _required(header, IDS, "id", records[0])
    column, *unread = _required(header, REPLIES, "reply", records[0])
    possible = [name for name in POSSIBLE_VERDICTS if _holds_verdicts(records, name)]
    verdicts = [name for name in (*VERDICTS, *possible) if name in header][:1]
    rows, places = [], dict[tuple[str, str], str]()
    for record in records:
        task_id, sample = record.text(id_column).strip(), record.text("sample", default="")
        if not repeats and (task_id, sample) in places:
            raise record.error(
                f"a second reply to {task_id}, after that of {places[task_id, sample]}. "
                "Tell several replies apart by a column 'model' or 'sample'"
            )
        places[task_id, sample] = record.place
        key, said = letter(record.get("answer")), record.get(column)
        labels = _labels(record, verdicts, key)
        for text in said if isinstance(said, list) else [said]:
            rows.append(Stored(task_id, reply_of(text, record), labels=labels, key=key, record=record))
    if not rows:
        raise NoReplies(f"{replies.origin}: holds no replies.")
    rows, notes = list(numbered(rows)), list(replies.notes)
    if unread and column != "full_prediction":
        notes.append(f"The replies are those in the column {column!r}, and not those in {first_few(unread)}.")
    if verdicts and any(row.sample for row in rows):
        notes.append("The file's verdicts are left out, since it has several replies to a question.")
        rows = [row._replace(labels=given({**row.labels, "their_score": None})) for row in rows]
    theirs = replies.theirs or (presets.theirs("the other tool") if verdicts else {})
    return replace(replies, rows=rows, notes=notes, theirs=theirs)


def _required(header: Mapping[str, str], names: Sequence[str], role: str, first: Record) -> list[str]:
    if found := [name for name in names if name in header]:
        return found
    plural, columns = "ids" if role == "id" else "replies", first_few(list(header.values()), 20)
    raise NoReplies(f"{first.place}: no column of {plural}. Call it {role!r}. The columns are {columns}.")


def _holds_verdicts(records: Sequence[Record], name: str) -> bool:
    verdicts = {as_verdict(value) for record in records if (value := record.values.get(name)) is not None}
    return bool(verdicts) and None not in verdicts


def _labels(record: Record, verdicts: Sequence[str], key: str | None) -> dict[str, Any]:
    """What the other tool said, and what is needed to average that as it does."""
    labels = {
        name: record.get(name) for name in record.values if name.startswith("their_") or name == "split"
    }
    for name in verdicts:
        said = record.text(name, default="")
        if as_verdict(said) is None and fold(said) not in ("", "nan", "<na>"):
            raise record.error(f"the verdict {name!r} must be 0, 1, true or false, not {said[:40]!r}")
        labels |= {"their_score": as_verdict(said), "their_answer": key}
    return given(labels)


def reply_of(text: object, record: Record) -> Reply:
    """A stored reply. It counts as cut off if the file says so, if it fills an Excel cell or ends in reasoning."""
    if readers.is_null(text):
        return Reply(finish=FAILED)
    if isinstance(text, list | dict):
        raise record.error("a reply must be text")
    reply, finish = Reply(str(text), **record.values.get(presets.TOKENS, {})), record.get(*FINISHES)
    ends_in_reasoning = bool(reply.reasoning) and not reply.text.strip() and finish is None
    if reasoning := record.get(*REASONING):
        reply = replace(reply, reasoning=reply.reasoning or str(reasoning))
    if (finish and fold(finish) in CUT) or len(reply.raw) == MAX_EXCEL_CELL or ends_in_reasoning:
        return replace(reply, finish="length")
    return replace(reply, finish="refusal") if finish == "refusal" else reply


def question_in(row: Stored) -> dict[str, Any]:
    """The columns of a row that are about its question, with its id as `index`."""
    values = row.record.values
    left_out = {*OF_THE_REPLY, presets.TOKENS, next(name for name in IDS if name in values)}
    kept = [name for name in values if name not in left_out and not name.startswith("their_")]
    return {row.record.names[name]: values[name] for name in kept} | {"index": row.task_id}
