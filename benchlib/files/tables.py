"""A user's table, row by row: CSV, TSV, Excel, JSON, JSON Lines, Parquet or a DataFrame.

Cells stay text, so `None`, `NA` and `007` are what they say. An empty cell is None. Lists, objects and bytes,
which only JSON, Parquet and DataFrames can hold, stay as they are.
"""

import csv
import itertools
import json
import re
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
SEPARATORS = "\t,;|"
STATED_SEPARATOR = re.compile(r'(?i)"?sep=(.)"?\W*')  # a first line that Excel understands
UNDECODED = re.compile("[\udc80-\udcff]")  # what stands for bytes that are not text
MAX_BYTES = 8 << 30
MAX_LINE = 128 << 20  # characters
HEADER_WITHIN = 30  # rows
HEADER_LENGTH = 1 << 16  # characters
OLD_EXCEL = b"\xd0\xcf\x11\xe0"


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
    start = _first_bytes(path)
    suffix = path.suffix.lower()
    if start == OLD_EXCEL:
        raise BenchlibError(f"{path}: an old .xls workbook, or one with a password. Save it as .xlsx or CSV.")
    if start == b"PK\x03\x04" or suffix == ".xlsx":
        return _workbook(path, wanted)
    if start == b"PAR1" or suffix == ".parquet":
        return _parquet(path)
    if suffix in JSON_SUFFIXES:
        return _json(path, encoding or json.detect_encoding(start))
    return _separated(path, wanted, encoding or json.detect_encoding(start))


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


def _first_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise BenchlibError(f"{path}: larger than the limit of {MAX_BYTES >> 30} GB. Split it.")
        with path.open("rb") as file:
            start = file.read(4)
    except OSError as error:
        raise BenchlibError(f"{path}: {error.strerror}.") from error
    if not start:
        raise BenchlibError(f"{path}: the file is empty.")
    return start


def record(values: Mapping[str, Any], place: str) -> Record:
    """A row whose numbers have become text."""
    return Record({name: _cell(value) for name, value in values.items()}, place)


def _cell(value: Any) -> Any:
    if hasattr(value, "tolist"):  # NumPy's arrays and numbers
        value = value.tolist()
    if readers.is_null(value):
        return None
    return readers.as_text(value) if isinstance(value, int | float) else value


def _json(path: Path, encoding: str) -> Iterator[Record]:
    """JSON Lines are read a line at a time. A list, or objects that span lines, are read as a whole."""
    lines = ((number, line) for number, line in enumerate(_lines(path, encoding), 1) if line.strip())
    top = list(itertools.islice(lines, 2))
    is_by_line = len(top) == 2 and top[0][1].lstrip().startswith("{") and top[0][1].rstrip().endswith("}")
    if not is_by_line:
        yield from _whole_json(path, encoding)
        return
    for number, line in itertools.chain(top, lines):
        place = f"{path}, line {number}"
        try:
            value = readers.shallow(json.loads(line))
        except (ValueError, RecursionError) as error:
            raise BenchlibError(f"{place}: not valid JSON ({getattr(error, 'msg', error)}).") from error
        yield _as_text(Record(value, place))


def _whole_json(path: Path, encoding: str) -> Iterator[Record]:
    records = readers.read_records(path, encoding)
    wrapped = records[0].get("data", "questions", "rows") if len(records) == 1 else None
    if isinstance(wrapped, list) and all(isinstance(entry, dict) for entry in wrapped):
        records = [Record(entry, f"{path}, entry {number}") for number, entry in enumerate(wrapped, 1)]
    return map(_as_text, records)


def _as_text(row: Record) -> Record:
    return record({row.names[name]: value for name, value in row.values.items()}, row.place)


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
    for sheet in workbooks.sheets(path):
        top = list(itertools.islice(sheet, HEADER_WITHIN))
        fits = [_fit(cells, wanted) for _, cells in top]
        if any(fits):
            yield from _records(path, itertools.chain(top[fits.index(max(fits)) :], sheet))
            return
    raise _no_header(path, wanted)


def _separated(path: Path, wanted: Collection[str], encoding: str) -> Iterator[Record]:
    top = [line[:HEADER_LENGTH] for line in itertools.islice(_lines(path, encoding), HEADER_WITHIN)]
    above, separator = _find_header(path, top, wanted)
    lines = itertools.islice(_lines(path, encoding), above, None)
    yield from _records(path, _split(path, lines, separator, above))


def _lines(path: Path, encoding: str) -> Iterator[str]:
    not_text = f"not {encoding.upper()} text. Save it as UTF-8"
    try:
        with path.open(encoding=encoding, errors="surrogateescape") as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE), ""), 1):
                if len(line) == MAX_LINE:
                    raise BenchlibError(
                        f"{path}, line {number}: longer than the limit of {MAX_LINE >> 20} MB."
                    )
                if not line.isascii() and UNDECODED.search(line):
                    raise BenchlibError(f"{path}, line {number}: {not_text}.")
                yield line.removeprefix("\N{BYTE ORDER MARK}")
    except LookupError as error:
        raise BenchlibError(f"Unknown encoding {encoding!r}. Give a name such as cp1252 or gbk.") from error
    except UnicodeError as error:
        raise BenchlibError(f"{path}: {not_text}.") from error


def _find_header(path: Path, top: Sequence[str], wanted: Collection[str]) -> tuple[int, str]:
    """How many lines stand above the header, and the separator under which it is one."""
    stated = STATED_SEPARATOR.fullmatch(top[0]) if top else None
    fits = {}
    for above, line in enumerate(top):
        for separator in stated[1] if stated else SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            fits[above, separator] = _fit(cells, wanted)
    if not any(fits.values()):
        raise _no_header(path, wanted)
    return max(fits, key=lambda where: fits[where])


def _fit(cells: Sequence[str], wanted: Collection[str]) -> int:
    """How much a row looks like the header. A title, which fills one cell, does not."""
    names = {fold(cell[:100]) for cell in cells if cell.strip()}
    if len(names) < 2:
        return 0
    return len(names.intersection(wanted)) if wanted else 1


def _no_header(path: Path, wanted: Collection[str]) -> BenchlibError:
    such_as = f", such as {first_few(sorted(wanted), 8)}" if wanted else ""
    return BenchlibError(f"{path}: none of its first {HEADER_WITHIN} rows names the columns{such_as}.")


def _split(path: Path, lines: Iterable[str], separator: str, above: int) -> Iterator[Row]:
    """The header and the rows below it, numbered as a spreadsheet shows them. All are as wide as the header."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    number, width = above, 0
    try:
        for number, cells in enumerate(reader, above + 1):
            width = width or len(cells)
            is_short = len(cells) < width and _is_filled(cells)
            if is_short or _is_filled(cells[width:]):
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


def _is_filled(cells: Sequence[str]) -> bool:
    return any(cell and not cell.isspace() for cell in cells)


def _records(path: Path, table: Iterator[Row]) -> Iterator[Record]:
    """A Record for each row below the first. Columns without a name are left out."""
    number, header = next(table)
    _check_header(header, f"{path}, row {number}")
    columns = {index: name.strip() for index, name in enumerate(header) if name.strip()}
    for number, cells in table:
        if _is_filled(cells) and cells != header:  # files that were joined repeat their header
            cells += [""] * (len(header) - len(cells))
            values = {name: cells[index] or None for index, name in columns.items()}
            yield Record(values, f"{path}, row {number}")


def _check_header(header: Sequence[str], place: str) -> None:
    seen = set()
    for name in header:
        if name.strip() and fold(name) in seen:
            raise BenchlibError(f"{place}: two columns are called {name.strip()!r}. Rename one.")
        seen.add(fold(name))
