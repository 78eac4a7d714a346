"""Opens a file, a folder or a DataFrame, and tells by its columns which tool wrote it."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from benchlib import readers, sheets
from benchlib.core import BenchlibError
from benchlib.outside import lmms_eval, tables, vlmevalkit
from benchlib.outside.results import Results, columns_of, with_columns
from benchlib.progress import say
from benchlib.readers import Record
from benchlib.replies import Source

PICKLES = (".pkl", ".pickle")
FRAME = Path("DataFrame")  # the origin of replies that came from no file


def read(source: Source) -> list[Results]:
    """The results in a file or a DataFrame: one for each model."""
    origin = FRAME if isinstance(source, pd.DataFrame) else source
    records = list(sheets.of_frame(source)) if isinstance(source, pd.DataFrame) else records_of(source)
    if not records:
        raise BenchlibError(f"{origin}: holds no replies.")
    if lmms_eval.wrote(records[0]):
        return [lmms_eval.read(records, origin)]
    if vlmevalkit.wrote(records[0]):
        return [vlmevalkit.read(records, origin)]
    return tables.read(records, origin, origin.stem)


def records_of(path: Path) -> list[Record]:
    """A file's rows, also where a JSON file holds them all in one object."""
    if path.suffix.lower() in PICKLES:
        raise BenchlibError(f"{path}: a pickle can run code, so it is not opened. Give the .xlsx beside it.")
    if path.name.endswith(vlmevalkit.SCORES):
        replies = path.name.removesuffix(vlmevalkit.SCORES)
        raise BenchlibError(f"{path}: holds only scores. Give the file of replies, such as {replies}.xlsx.")
    records = [_without_image(record) for record in sheets.rows(path, tables.HEADER_WORDS)]
    if len(records) == 1 and path.suffix.lower() == ".json":
        return _inside(records[0], path)
    return records


def _without_image(record: Record) -> Record:
    """Grading needs no image, and in a question set with replies added it is nearly all of the file."""
    return Record(columns_of(record, without=["image"]), record.place) if record.has("image") else record


def _inside(whole: Record, path: Path) -> list[Record]:
    """The rows in a JSON object. It may also be a single row itself."""
    content = columns_of(whole)
    if isinstance(whole.get("logs"), list):  # lmms-eval's first versions
        return [Record(row, f"{path}, entry {number}") for number, row in enumerate(whole.get("logs"), 1)]
    if all(isinstance(value, dict) for value in content.values()):
        is_by_column = whole.has(*tables.REPLIES)  # as pandas writes it; else it is {id: row}
        rows = pd.DataFrame(content).to_dict("index") if is_by_column else content
        return [_with_id(sheets.record(row, f"{path}, {key}"), str(key)) for key, row in rows.items()]
    is_a_row = whole.has(*tables.IDS, *tables.REPLIES) or lmms_eval.wrote(whole)
    if not is_a_row and all(isinstance(value, str) or readers.is_null(value) for value in content.values()):
        return [Record({"id": key, "reply": reply}, f"{path}, {key}") for key, reply in content.items()]
    return [whole]


def _with_id(row: Record, key: str) -> Record:
    return row if row.has(*tables.IDS) else with_columns(row, {"id": key})


def holds_replies(path: Path) -> bool:
    """Whether a JSON file is a table of ids and replies, or a tool's log, as far as its first row tells."""
    first = records_of(path)[:1]
    return any(lmms_eval.wrote(record) or tables.holds_replies(record) for record in first)


def is_a_tools(path: Path) -> bool:
    """Whether VLMEvalKit or lmms-eval wrote this file, as far as its first row tells."""
    try:
        first = records_of(path)[:1]
    except BenchlibError as error:
        if lmms_eval.FILE_NAME.fullmatch(path.stem) or path.suffix.lower() == ".xlsx":
            say(f"Passed over: {error}")
        return False
    return any(lmms_eval.wrote(record) or vlmevalkit.wrote(record) for record in first)


def tables_in(folder: Path) -> Iterator[Path]:
    """The tables at any depth, each once, though VLMEvalKit links to its newest files from the folder above."""
    seen = set()
    for path in sorted(folder.rglob("*")):
        hidden = any(part.startswith((".", "~$")) for part in path.relative_to(folder).parts)
        if path.suffix.lower() in sheets.SUFFIXES and path.is_file() and not hidden:
            if path.resolve() not in seen:
                yield path
            seen.add(path.resolve())


def without_repeats(found: Sequence[Results]) -> list[Results]:
    """A folder has the same replies with and without verdicts. Those with verdicts are kept."""

    def same_replies(one: Results, other: Results) -> bool:
        said = [{entry.id: entry.replies for entry in results.entries} for results in (one, other)]
        return (one.model, one.title) == (other.model, other.title) and said[0] == said[1]

    judged = [results for results in found if results.has_verdicts]
    return [
        results
        for results in found
        if results.has_verdicts or not any(same_replies(results, other) for other in judged)
    ]
