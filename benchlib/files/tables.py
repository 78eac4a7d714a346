"""A user's table, row by row: CSV, TSV, Excel, JSON, JSON Lines, Parquet or a DataFrame.

Cells stay text, so `None`, `NA` and `007` are what they say. An empty cell is None. Lists, objects and bytes
stay as they are.
"""

import csv
import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from benchlib.errors import BenchlibError, counted, first_few
from benchlib.files import readers, workbooks
from benchlib.files.readers import Record, fold
from benchlib.files.workbooks import Row

if TYPE_CHECKING:  # pandas is slow to import
    import pandas as pd

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet", *JSON_SUFFIXES)
MAX_HEADER_ROW = 30
MAX_HEADER_LENGTH = 1 << 16  # characters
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
    wanted = {fold(name) for name in wanted}
    suffix = path.suffix.lower()
    if suffix in JSON_SUFFIXES:
        return map(_as_text, readers.json_records(path, encoding))
    if suffix == ".parquet":
        return _parquet(path)
    if suffix.startswith(".xls"):
        return _workbook(path, wanted)
    return _separated(path, wanted, encoding)


def of_frame(frame: "pd.DataFrame") -> Iterator[Record]:
    """The rows of a DataFrame, counted from 1. An index that has a name is a column too."""
    if any(name is not None and name not in frame for name in frame.index.names):
        frame = frame.reset_index()
    header = [str(name) for name in frame.columns]
    _check_header(header, "The DataFrame")
    cells = frame.astype(object).where(frame.notna(), None)
    for number, values in enumerate(cells.itertuples(index=False, name=None), 1):
        if any(value is not None for value in values):
            yield record(dict(zip(header, values, strict=True)), f"The DataFrame, row {number}")


def record(values: Mapping[str, Any], place: str) -> Record:
    """A row whose numbers have become text."""
    return _as_text(Record(values, place))


def _as_text(row: Record) -> Record:
    row.values = {name: _cell(value) for name, value in row.values.items()}
    return row


def _cell(value: Any) -> Any:
    if hasattr(value, "tolist"):  # NumPy's arrays and numbers
        value = value.tolist()
    if readers.is_null(value):
        return None
    return readers.as_text(value) if isinstance(value, int | float) else value


def _parquet(path: Path) -> Iterator[Record]:
    import pyarrow.parquet  # it is slow to import

    try:
        with pyarrow.parquet.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:  # page by page
            _check_header(file.schema_arrow.names, str(path))
            batches = file.iter_batches(batch_size=16, use_threads=False)
            entries = (entry for batch in batches for entry in batch.to_pylist())
            for number, entry in enumerate(entries, 1):
                yield record(entry, f"{path}, row {number}")
    except (OSError, ValueError, pyarrow.ArrowException) as error:
        cause = " ".join(str(error).split())
        raise BenchlibError(f"{path}: not a readable Parquet file ({cause}).") from error


def _workbook(path: Path, wanted: Collection[str]) -> Iterator[Record]:
    sheets = workbooks.sheets(path)
    for sheet in sheets:
        fits = [_fit(cells, wanted) for _, cells in sheet[:MAX_HEADER_ROW]]
        if any(fits):
            records = list(_records(path, iter(sheet[fits.index(max(fits)) :])))
            placed = _pictures(record.values.values() for record in records)
            if placed < _pictures(cells for one in sheets for _, cells in one):
                raise BenchlibError(f"{path}: has pictures outside its table. {workbooks.PLACING}")
            return iter(records)
    raise _no_header(path, wanted)


def _pictures(table: Iterable[Iterable[Any]]) -> int:
    return sum(isinstance(cell, bytes) for cells in table for cell in cells)


def _separated(path: Path, wanted: Collection[str], encoding: str | None) -> Iterator[Record]:
    """The header is the line near the top that fits best, under the separator that makes it fit."""
    fits = {}
    for above, line in enumerate(itertools.islice(readers.read_lines(path, encoding), MAX_HEADER_ROW)):
        for separator in "\t,;|":
            (cells,) = csv.reader([line[:MAX_HEADER_LENGTH]], delimiter=separator, skipinitialspace=True)
            fits[above, separator] = _fit(cells, wanted)
    if not fits:
        raise BenchlibError(f"{path}: the file is empty.")
    if not any(fits.values()):
        raise _no_header(path, wanted)
    above, separator = max(fits, key=lambda where: fits[where])
    lines = itertools.islice(readers.read_lines(path, encoding), above, None)
    return _records(path, _split(path, lines, separator, above))


def _fit(cells: Sequence[Any], wanted: Collection[str]) -> int:
    """How much a row looks like the header. A title, which fills one cell, does not."""
    names = {fold(cell[:100]) for cell in cells if cell.strip()}
    if len(names) < 2:
        return 0
    return len(names.intersection(wanted)) if wanted else 1


def _no_header(path: Path, wanted: Collection[str]) -> BenchlibError:
    such_as = f", such as {first_few(sorted(wanted), 8)}" if wanted else ""
    return BenchlibError(f"{path}: none of its first {MAX_HEADER_ROW} rows names the columns{such_as}.")


def _split(path: Path, lines: Iterable[str], separator: str, above: int) -> Iterator[Row]:
    """The header and the rows below it, numbered as a spreadsheet shows them."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    number, width = above, 0
    try:
        for number, cells in enumerate(reader, above + 1):
            width = width or len(cells)
            is_rest_of_a_cell = len(cells) == 1 and " " in cells[0].strip()  # an id alone has no spaces
            if is_rest_of_a_cell or any(cell.strip() for cell in cells[width:]):
                raise BenchlibError(
                    f"{path}, row {number}: {counted(len(cells), 'cell')}, but the header has {width}. "
                    f"A cell that holds {separator!r} or a line break needs double quotes around it."
                )
            yield number, cells
    except csv.Error as error:
        raise BenchlibError(
            f"{path}, row {number + 1}: a double quote is not closed, or text follows it ({error}). "
            "Put the whole cell in quotes, and double each quote inside it."
        ) from error


def _records(path: Path, table: Iterator[Row]) -> Iterator[Record]:
    """A Record for each row below the first, which may lack its last cells. Columns without a name are left out."""
    number, header = next(table)
    names = [name.strip() if isinstance(name, str) else "" for name in header]
    _check_header(names, f"{path}, row {number}")
    for number, cells in table:
        if any(cell.strip() for cell in cells) and cells != header:  # joined files repeat their header
            values = {name: cell or None for name, cell in itertools.zip_longest(names, cells) if name}
            yield Record(values, f"{path}, row {number}")


def _check_header(header: Sequence[str], place: str) -> None:
    seen = set()
    for name in header:
        if name.strip() and fold(name) in seen:
            raise BenchlibError(f"{place}: two columns are called {name.strip()!r}. Rename one.")
        seen.add(fold(name))
