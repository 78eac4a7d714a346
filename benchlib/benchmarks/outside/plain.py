"""Reads a table of ids and replies: a user's own, or what a preset makes of another tool's file."""

import collections
from collections.abc import Callable, Sequence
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
from benchlib.runs.replies import FAILED, Replies, Stored

Source: TypeAlias = Path | pd.DataFrame
FRAME = Path("DataFrame")  # the origin of replies that came from no file
MAX_EXCEL_CELL = 32_767  # characters; a longer reply is cut there
CUT = ("length", "max_tokens", "max_output_tokens")  # how servers say that a reply hit the token cap
# For each role, the columns that are taken for it. The first that the table has counts.
IDS = ("task_id", "idx", "index", "id", "question_id", "questionid", "qid", "pid", "uid")
REPLIES = (
    *("full_prediction", "reply", "response", "predictions", "prediction", "output", "completion"),
    *("model_response", "model_output", "model_answer", "pred"),
)
REASONING = ("reasoning", "thinking", "reasoning_content")
FINISHES = ("finish", "finish_reason")
VERDICTS = ("their_score", "hit", "is_correct")
NO_VERDICT = ("none", "", "nan", "<na>")
POSSIBLE_VERDICTS = ("correct", "score")  # taken only if they hold nothing but verdicts
OF_THE_REPLY = {*REPLIES, *REASONING, *FINISHES, *VERDICTS, *POSSIBLE_VERDICTS, "model", "sample", "log"}
NOT_READ = {  # by the end of their names
    (".pkl", ".pickle"): "a pickle can run code, so it is not opened. Give the .xlsx beside it",
    (".eval",): "an Inspect log, which benchlib does not read. Save its samples' id and reply as a table",
    (presets.SCORES,): "holds only scores. Give the file of replies, such as the .xlsx beside it",
}


class NoReplies(BenchlibError):
    """A table that is about something else."""


def as_folder(source: Source) -> Path | None:
    """The source, if it is a folder."""
    return source if isinstance(source, Path) and source.is_dir() else None


def read_all(sources: Sequence[Source]) -> list[Replies]:
    """The replies in these files and DataFrames."""
    return [replies for source in sources for replies in read(source)]


def read(source: Source, repeats: bool = False) -> list[Replies]:
    """The replies of each model in a table. With `repeats`, an id that comes again is a further sample."""
    origin = source if isinstance(source, Path) else FRAME
    records = records_in(source) if isinstance(source, Path) else tables.of_frame(source)
    if not records:
        raise NoReplies(f"{origin}: holds no replies.")
    records, about = presets.applied(records, origin)
    by_model: dict[str, list[Record]] = {}
    for record in records:
        by_model.setdefault(record.text("model", default=about.model), []).append(record)
    return [_filled(replace(about, model=model), rows, repeats) for model, rows in by_model.items()]


def in_folder(folder: Path, must_read: Callable[[Path], bool] = lambda path: False) -> list[Replies]:
    """The replies in the tables at any depth. VLMEvalKit keeps links to its files, and copies without verdicts."""
    paths = [path for path in sorted(folder.rglob("*")) if tables.is_table(path.relative_to(folder))]
    found = []
    for path in {path.resolve(): path for path in paths if path.is_file()}.values():
        try:
            found += read(path)
        except BenchlibError as error:
            if must_read(path):
                raise
            if not isinstance(error, NoReplies):
                say(f"Passed over: {error}")
    judged = [_content(one) for one in found if _is_judged(one)]
    return [one for one in found if _is_judged(one) or _content(one) not in judged]


def _is_judged(replies: Replies) -> bool:
    return any("their_score" in row.labels for row in replies.rows)


def _content(replies: Replies) -> tuple[Any, ...]:
    return replies.model, replies.title, {row.task_id: row.reply for row in replies.rows}


def records_in(path: Path) -> list[Record]:
    """A file's rows, also where a JSON file holds them all in one object."""
    if path.is_dir():
        raise BenchlibError(f"{path} holds no run. Name a table's file, or the benchmark by its name.")
    for endings, cause in NOT_READ.items():
        if path.name.lower().endswith(endings):
            raise NoReplies(f"{path}: {cause}.")
    records = []
    for record in tables.rows(path, [*IDS, *REPLIES, "question", "answer", "category"]):
        record.values.pop("image", None)  # grading needs none, and they can be nearly all of the file
        records.append(record)
    is_one_object = len(records) == 1 and path.suffix.lower() in tables.JSON_SUFFIXES
    return _in_object(records[0], path) if is_one_object else records


def _in_object(whole: Record, path: Path) -> list[Record]:
    """The rows in BLINK's or lmms-eval's lists, in pandas' columns, or in `{id: reply}`. Else the object is one."""
    if lists := [name for name in ("val", "test", "logs") if isinstance(whole.get(name), list)]:
        return [record for name in lists for record in readers.listed(whole.get(name), f"{path}, {name}")]
    content = readers.read_json(path)
    if isinstance(whole.get(*REPLIES), dict):
        columns = {name: column for name, column in whole.values.items() if isinstance(column, dict)}
        content = pd.DataFrame(columns).to_dict("index")
    elif whole.has(*IDS, *REPLIES) or presets.is_lmms_eval(whole) or not isinstance(content, dict):
        return [whole]
    rows = {key: row if isinstance(row, dict) else {"prediction": row} for key, row in content.items()}
    return [Record({"id": key, **row}, f"{path}, {key}") for key, row in rows.items()]


def _filled(replies: Replies, records: Sequence[Record], repeats: bool) -> Replies:
    """One model's replies, with a row for each text in the records."""
    header = list(dict.fromkeys(name for record in records for name in record.values))
    ids, columns = [name for name in IDS if name in header], [name for name in REPLIES if name in header]
    if not ids or not columns:
        raise NoReplies(
            f"{records[0].place}: needs the columns 'id' and 'reply', and has {first_few(header, 20)}."
        )
    verdict, notes = _verdict_column(records, header), list(replies.notes)
    kept = [name for name in header if name.startswith("their_") or name == "split"]
    rows, met, samples = [], set(), collections.Counter[str]()
    for record in records:
        task_id, key, said = record.text(ids[0]).strip(), letter(record.get("answer")), record.get(columns[0])
        if (draw := (task_id, record.text("sample", default=""))) in met and not repeats:
            raise record.error(
                f"a second reply to {task_id}. Tell them apart by a column 'model' or 'sample'"
            )
        met.add(draw)
        labels = {name: record.get(name) for name in kept}
        if verdict:
            labels |= {"their_score": as_verdict(record.get(verdict)), "their_answer": key}
        for text in said if isinstance(said, list) else [said]:
            reply, sample = reply_of(text, record), samples[task_id]
            rows.append(Stored(task_id, reply, sample, labels=given(labels), key=key, record=record))
            samples[task_id] += 1
    if not rows:
        raise NoReplies(f"{replies.origin}: holds no replies.")
    if columns[1:] and columns[0] != "full_prediction":
        notes.append(
            f"The replies are those in the column {columns[0]!r}, and not those in {first_few(columns[1:])}."
        )
    if verdict and len(rows) > len(samples):
        notes.append("The file's verdicts are left out, since it has several replies to a question.")
        rows = [row._replace(labels=given({**row.labels, "their_score": None})) for row in rows]
    theirs = replies.theirs or ({"tool": "the other tool"} if verdict else {})
    return replace(replies, rows=rows, notes=notes, theirs=theirs)


def _verdict_column(records: Sequence[Record], header: Sequence[str]) -> str | None:
    for name in [name for name in (*VERDICTS, *POSSIBLE_VERDICTS) if name in header]:
        stated = [record for record in records if fold(record.get(name)) not in NO_VERDICT]
        odd = [record for record in stated if as_verdict(record.get(name)) is None]
        if odd and name in VERDICTS:
            raise odd[0].error(f"the verdict {name!r} must be 0, 1, true or false")
        if stated and not odd:
            return name
    return None


def reply_of(text: object, record: Record) -> Reply:
    """A stored reply. It counts as cut off if the file says so, if it fills an Excel cell or ends in reasoning."""
    if readers.is_null(text):
        return Reply(finish=FAILED)
    if isinstance(text, list | dict):
        raise record.error("a reply must be text")
    reply, finish = Reply(str(text)), record.get(*FINISHES)
    ends_in_reasoning = bool(reply.reasoning) and not reply.text.strip() and finish is None
    if reasoning := record.get(*REASONING):
        reply = replace(reply, reasoning=reply.reasoning or str(reasoning))
    if fold(finish) in CUT or len(reply.raw) == MAX_EXCEL_CELL or ends_in_reasoning:
        return replace(reply, finish="length")
    return replace(reply, finish="refusal") if finish == "refusal" else reply


def question_in(row: Stored) -> dict[str, Any]:
    """The columns of a row that are about its question, with its id as `index`."""
    record = row.record
    left_out = {*OF_THE_REPLY, next(filter(record.has, IDS))}
    kept = [name for name in record.values if name not in left_out and not name.startswith("their_")]
    return {record.names[name]: record.get(name) for name in kept} | {"index": row.task_id}
