"""Opens a file, a folder or a DataFrame, and tells by its columns which tool wrote it."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from benchlib import readers, sheets
from benchlib.core import BenchlibError
from benchlib.outside import lmms_eval, tables, vlmevalkit
from benchlib.outside.results import Results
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
    """A file's rows. A JSON file may also be one object: of ids and replies, or with the rows as `logs`."""
    if path.suffix.lower() in PICKLES:
        raise BenchlibError(f"{path}: a pickle can run code, so it is not opened. Give the .xlsx beside it.")
    records = list(sheets.rows(path, tables.HEADER_WORDS))
    if len(records) != 1 or path.suffix.lower() != ".json" or _is_row(records[0]):
        return records
    [whole] = records
    if isinstance(whole.get("logs"), list):
        return [Record(row, f"{path}, entry {number}") for number, row in enumerate(whole.get("logs"), 1)]
    if all(isinstance(value, str) or readers.is_null(value) for value in whole.values.values()):
        pairs = ((whole.names[name], value) for name, value in whole.values.items())
        return [Record({"id": task_id, "reply": reply}, f"{path}, {task_id}") for task_id, reply in pairs]
    return records


def _is_row(record: Record) -> bool:
    return record.has(*tables.IDS, *tables.REPLIES) or lmms_eval.wrote(record)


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
