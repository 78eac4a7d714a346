"""A user's table, row by row: CSV, TSV, Excel, JSON, JSON Lines, Parquet or a DataFrame.

Cells stay text, so `None`, `NA` and `007` are what they say. An empty cell is None.
"""

import collections
import csv
import itertools
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from benchlib.errors import BenchlibError, counted, first_few
from benchlib.files import readers, workbooks
from benchlib.files.readers import Record, fold
from benchlib.files.workbooks import Row

if TYPE_CHECKING:  # pandas is slow to import
    import pandas as pd

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
ARROW_SUFFIXES = (".parquet", ".arrow")  # of the Hub's files, and of those that `save_to_disk` writes
SUFFIXES = (".csv", ".tsv", ".xlsx", *JSON_SUFFIXES, *ARROW_SUFFIXES)
NOT_A_TABLE = re.compile(r"(^|/)(\.|~\$|__|cache-\w+\.arrow|dataset_(infos?|dict)\.json)")
MAX_HEADER_ROW = 30
MAX_HEADER_LENGTH = 65_536  # characters
csv.field_size_limit(2**31 - 1)  # a cell may hold a picture


def rows(path: Path, wanted: Collection[str] = (), encoding: str | None = None) -> Iterator[Record]:
    """The rows of a table, read as they are asked for. Empty rows are passed over.

    Args:
        path: The file. Of a workbook, the first sheet with a header is read.
        wanted: Some of the columns' names. The header is the row near the top that has most of them.
        encoding: Of a text file that is not Unicode, such as "cp1252".

    Returns:
        A Record for each row. Its `names` hold the header's own spellings.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("replies.csv").write_text("My replies\\nID;Reply\\n007;None\\n")
        >>> [record.values for record in rows(Path("replies.csv"), wanted=["id"])]
        [{'id': '007', 'reply': 'None'}]
    """
    suffix = path.suffix.lower()
    if suffix in JSON_SUFFIXES:
        return readers.json_records(path, encoding)
    if suffix in ARROW_SUFFIXES:
        return _arrow(path)
    if suffix.startswith(".xls"):
        return _workbook(path, wanted)
    return _records(path, _separated(path, wanted, encoding))


def is_table(name: Path) -> bool:
    """Whether a file below a folder is named like a table, and is not hidden or some program's own."""
    return name.suffix.lower() in SUFFIXES and not NOT_A_TABLE.search(str(name))


def of_frame(frame: "pd.DataFrame") -> list[Record]:
    """The rows of a DataFrame, counted from 1. An index that has a name is a column too."""
    has_names = any(name and name not in frame for name in frame.index.names)
    frame = frame.reset_index(drop=not has_names).dropna(how="all")
    _check_header(frame.columns, "The DataFrame")
    entries: dict[Any, Any] = frame.to_dict("index")
    return [Record(entry, f"The DataFrame, row {above + 1}") for above, entry in entries.items()]


def _arrow(path: Path) -> Iterator[Record]:
    import pyarrow.parquet  # it is slow to import

    try:
        if path.suffix == ".arrow":
            batches = pyarrow.ipc.open_stream(path)
        else:  # page by page, which takes little memory
            file = pyarrow.parquet.ParquetFile(path, buffer_size=1_000_000, pre_buffer=False)
            batches = file.iter_batches(batch_size=16, use_threads=False)
        entries = (entry for batch in batches for entry in batch.to_pylist())
        for number, entry in enumerate(entries, 1):
            yield Record(entry, f"{path}, row {number}")
    except (OSError, ValueError, pyarrow.ArrowException) as error:
        cause = " ".join(str(error).split())
        raise BenchlibError(f"{path}: not a readable Parquet or Arrow file ({cause}).") from error


def _workbook(path: Path, wanted: Collection[str]) -> Iterator[Record]:
    for sheet in workbooks.sheets(path):
        fits = [_fit(cells, wanted) for _, cells in sheet[:MAX_HEADER_ROW]]
        if any(fits):
            records = list(_records(path, iter(sheet[fits.index(max(fits)) :])))
            workbooks.check_pictures(path, records)
            return iter(records)
    raise _no_header(path, wanted)


def _separated(path: Path, wanted: Collection[str], encoding: str | None) -> Iterator[Row]:
    """The header and the rows below it. It is the line that fits best, under the separator that makes it fit."""
    fits = {}
    for above, line in enumerate(itertools.islice(readers.read_lines(path, encoding), MAX_HEADER_ROW)):
        for separator in "\t,;|":
            [cells] = csv.reader([line[:MAX_HEADER_LENGTH]], delimiter=separator, skipinitialspace=True)
            fits[above, separator] = _fit(cells, wanted)
    if not any(fits.values()):
        raise _no_header(path, wanted)
    above, separator = max(fits, key=lambda where: fits[where])
    lines = itertools.islice(readers.read_lines(path, encoding), above, None)
    number, width = above + 1, 0
    try:
        for cells in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True):
            width = width or len(cells)
            is_rest_of_a_cell = len(cells) == 1 and " " in cells[0].strip()  # an id alone has no spaces
            if is_rest_of_a_cell or "".join(cells[width:]).strip():
                raise csv.Error(f"{counted(len(cells), 'cell')}, but the header has {width}")
            yield number, cells
            number += 1
    except csv.Error as error:
        raise BenchlibError(
            f"{path}, row {number}: {error}. A cell that holds {separator!r}, a line break or a double quote "
            "needs double quotes around it, and each one inside it doubled."
        ) from error


def _fit(cells: list[Any], wanted: Collection[str]) -> int:
    """How much a row looks like the header. A title, which fills one cell, does not."""
    names = {fold(cell[:100]) for cell in cells if cell.strip()}
    if len(names) < 2:
        return 0
    return len(names.intersection(map(fold, wanted))) if wanted else 1


def _no_header(path: Path, wanted: Collection[str]) -> BenchlibError:
    such_as = first_few(list(wanted), 8)
    return BenchlibError(f"{path}: is empty, or none of its first rows names the columns ({such_as}).")


def _records(path: Path, table: Iterator[Row]) -> Iterator[Record]:
    """A Record for each row below the first, which may lack its last cells. Columns without a name are left out."""
    number, header = next(table)
    names = [name.strip() if isinstance(name, str) else "" for name in header]
    _check_header(filter(None, names), f"{path}, row {number}")
    for number, cells in table:
        if any(cell.strip() for cell in cells) and cells != header:  # joined files repeat their header
            values = {name: cell or None for name, cell in itertools.zip_longest(names, cells) if name}
            yield Record(values, f"{path}, row {number}")


def _check_header(header: Iterable[str], place: str) -> None:
    for name, count in collections.Counter(map(fold, header)).items():
        if count > 1:
            raise BenchlibError(f"{place}: two columns are called {name!r}. Rename one.")
