"""The cells of an Excel workbook, as the text that was put into them."""

import contextlib
import datetime
import re
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchlib.errors import BenchlibError
from benchlib.files import readers

Row = tuple[int, list[str]]  # its number, and its cells
COMPUTES = re.compile(r"\b[A-Z]{1,3}\$?\d+\b|\b[A-Z]{2,}\(")  # a formula that names a cell or a function
PERCENT = re.compile(r"0(\.0+)?%")
ZERO_PADDED = re.compile(r"00+")


def sheets(path: Path) -> Iterator[Iterator[Row]]:
    """The rows of each visible sheet in turn."""
    import openpyxl  # it is slow to import

    # A workbook gives either its formulas or their values, so it is opened twice.
    with path.open("rb") as first, path.open("rb") as second:
        with _told_plainly(path), warnings.catch_warnings(action="ignore"):  # about styles and extensions
            _check_size(path)
            values = openpyxl.load_workbook(first, read_only=True, data_only=True)
            formulas = openpyxl.load_workbook(second, read_only=True)
        for sheet in values.worksheets:
            if sheet.sheet_state == "visible":
                yield _rows(path, sheet, formulas[sheet.title])


@contextlib.contextmanager
def _told_plainly(path: Path) -> Iterator[None]:
    try:
        yield
    except BenchlibError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
        raise BenchlibError(f"{path}: not a readable .xlsx workbook ({error}).") from error


def _check_size(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
    if unpacked > readers.MAX_BYTES:
        raise BenchlibError(f"{path}: unpacks to more than the limit of {readers.MAX_BYTES >> 20} MB.")


def _rows(path: Path, values: Any, formulas: Any) -> Iterator[Row]:
    with _told_plainly(path):
        values.reset_dimensions()  # some programs state a wrong size
        formulas.reset_dimensions()
        for number, (cells, sources) in enumerate(zip(values.rows, formulas.rows, strict=True), 1):
            place = f"{path}, row {number}"
            yield number, [_text(cell, source, place) for cell, source in zip(cells, sources, strict=True)]


def _text(cell: Any, source: Any, place: str) -> str:
    """Programs save a text such as `=1+1` as a formula, with no value or with 0. That is read as the text."""
    if source.data_type == "f" and cell.value in (None, 0):
        formula = str(getattr(source.value, "text", source.value))
        if not COMPUTES.search(formula):
            return formula
        is_empty_text = cell.data_type == "str"
        if cell.value is None and not is_empty_text:
            raise BenchlibError(
                f"{place}: the formula {formula[:40]!r} in {source.coordinate} has no value. "
                "Open the workbook in a spreadsheet program and save it, or store the cell as text."
            )
    return _shown(cell.value, cell.number_format or "")


def _shown(value: Any, number_format: str) -> str:
    from openpyxl.utils.escape import unescape

    if value is None:
        return ""
    if isinstance(value, str):
        return unescape(value).replace("\r\n", "\n")
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, int | float) and PERCENT.fullmatch(number_format):
        return f"{100 * value:.12g}%"
    if isinstance(value, int) and ZERO_PADDED.fullmatch(number_format):
        return str(value).zfill(len(number_format))
    return readers.as_text(value)
