"""The cells of an Excel workbook as it shows them: text, or the bytes of a picture that floats over the cell."""

import collections
import datetime
import math
import re
import warnings
import zipfile
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

from benchlib.errors import BenchlibError
from benchlib.files import readers

Row = tuple[int, list[Any]]  # its number, and its cells
MAX_UNPACKED = 1 << 30
EMU_PER_POINT = 12700
COMPUTES = re.compile(r"\b[A-Z]{1,3}\$?\d+\b|\b[A-Z]{2,}\(")  # a formula that names a cell or a function
PICTURE_FORMULA = re.compile(r"(?i)\b(IMAGE|DISPIMG)\(")
PICTURE_FILE = re.compile(r"xl/media/.*\.(?!svg|wdp)\w+")  # those two come with a PNG that is shown
PLACING = "Let each picture float, uncropped, over an empty cell of a named column, or give its file's path."

# The parts of a number format, such as `"$"#,##0.00_);[Red]("$"#,##0.00)`.
MARKUP = re.compile(r'"([^"]*)"|\\(.)|\[\$([^-\]]*).*?\]|\[[A-Z][A-Za-z]{2,}\]|[_*].')
NUMBER = re.compile(r"([^#0?\[]*)([#,]*0+)(\.0+)?(E\+00)?([^#0?,]*)")
FRACTION = re.compile(r"([#0] )?\?+/(\?+)")
DATE_CODES = {"yyyy": "%Y", "yy": "%y", "mmmm": "%B", "mmm": "%b", "mm:": "%M:", "mm": "%m", "m": "%-m"}
DATE_CODES |= {"dddd": "%A", "ddd": "%a", "dd": "%d", "d": "%-d"}
DATE_CODES |= {"hh": "%H", "h": "%-H", ":mm": ":%M", "ss": "%S", "am/pm": "%p"}
DATE_CODE = re.compile("|".join(DATE_CODES))


def sheets(path: Path) -> list[list[Row]]:
    """The rows of each visible sheet."""
    import openpyxl  # it is slow to import

    try:
        with warnings.catch_warnings(action="ignore"), zipfile.ZipFile(path) as archive:  # about styles
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED:
                raise ValueError(f"it unpacks to over {MAX_UNPACKED >> 30} GB")
            values = openpyxl.load_workbook(path, data_only=True)  # it gives values or formulas, never both
            formulas = openpyxl.load_workbook(path)
            has_lost_pictures = _has_lost_pictures(archive, values)
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
        advice = "Save it as CSV, or as .xlsx without a password."
        raise BenchlibError(f"{path}: not a readable .xlsx workbook ({error}). {advice}") from error
    if has_lost_pictures:
        raise BenchlibError(f"{path}: has pictures that are placed in cells, grouped or linked. {PLACING}")
    visible = [sheet for sheet in values.worksheets if sheet.sheet_state == "visible"]
    return [list(_rows(path, sheet, formulas[sheet.title])) for sheet in visible]


def _has_lost_pictures(archive: zipfile.ZipFile, book: Any) -> bool:
    """openpyxl drops the pictures that it cannot read, so what it found is compared with the archive."""
    floating = [image for sheet in book.worksheets for image in sheet._images]
    found = [image.ref.getvalue() for image in floating if hasattr(image.anchor, "_from")]
    stored = {archive.read(name) for name in archive.namelist() if PICTURE_FILE.fullmatch(name)}
    drawings = [archive.read(name) for name in archive.namelist() if name.startswith("xl/drawings/")]
    return not stored.issubset(found) or sum(xml.count(b"<a:blip ") for xml in drawings) > len(found)


def _rows(path: Path, sheet: Any, formulas: Any) -> Iterator[Row]:
    table: dict[int, dict[int, Any]] = collections.defaultdict(dict)
    for (row, column), cell in sheet._cells.items():  # `sheet.rows` would make up a million empty ones
        if text := _text(cell, formulas.cell(row, column), f"{path}, row {row}"):
            table[row][column] = text
    for image in sheet._images:
        cell = _cell_under(image.anchor, sheet)
        crop = image.anchor.pic.blipFill.srcRect if image.anchor.pic else None
        if crop and any([crop.left, crop.top, crop.right, crop.bottom]):
            raise BenchlibError(f"{path}: the picture at {cell.coordinate} is cropped. {PLACING}")
        if table[cell.row].get(cell.column, "").strip():
            raise BenchlibError(f"{path}: the picture at {cell.coordinate} shares its cell. {PLACING}")
        table[cell.row][cell.column] = image.ref.getvalue()
    for merged in sheet.merged_cells.ranges:
        for row in table.keys() & range(merged.min_row + 1, merged.max_row + 1):
            table[row][merged.min_col] = table.get(merged.min_row, {}).get(merged.min_col, "")
    for row, cells in sorted(table.items()):
        yield row, [cells.get(column, "") for column in range(1, max(cells) + 1)]


def _cell_under(anchor: Any, sheet: Any) -> Any:
    """The cell at a picture's top left corner, or the one below if it only juts up into that one."""
    corner, end = anchor._from, getattr(anchor, "to", anchor._from)
    points = sheet.row_dimensions[corner.row + 1].height or sheet.sheet_format.defaultRowHeight
    juts_up = end.row > corner.row and corner.rowOff / EMU_PER_POINT > points / 2
    cell = sheet.cell(corner.row + 1 + juts_up, corner.col + 1)
    return next(
        (merged.start_cell for merged in sheet.merged_cells.ranges if cell.coordinate in merged), cell
    )


def _text(cell: Any, source: Any, place: str) -> str:
    """Programs save a text such as `=1+1` as a formula, with no value or with 0. That is read as the text."""
    formula = str(getattr(source.value, "text", source.value)) if source.data_type == "f" else ""
    if PICTURE_FORMULA.search(formula):
        raise BenchlibError(f"{place}: the picture in {cell.coordinate} is a formula. {PLACING}")
    if formula and cell.value in (None, 0) and not COMPUTES.search(formula):
        return formula
    if formula and cell.value is None and cell.data_type != "str":  # which is the type of an empty result
        raise BenchlibError(
            f"{place}: the formula {formula[:40]!r} in {cell.coordinate} has no value. "
            "Open the workbook in a spreadsheet program and save it, or store the cell as text."
        )
    shown = "" if cell.value is None else _shown(cell.value, cell.number_format)
    if shown is None:
        advice = "Format it as General, or save the sheet as CSV."
        raise BenchlibError(f"{place}: {cell.coordinate} has the rare format {cell.number_format}. {advice}")
    return shown


def _shown(value: Any, number_format: str) -> str | None:
    """The value under its number format, or None if that is not a known one."""
    from openpyxl.utils.escape import unescape

    if isinstance(value, str):
        return unescape(value).replace("\r\n", "\n")
    if isinstance(value, bool) or number_format.lower() in ("general", "@"):
        return readers.as_text(value)
    form, *others = MARKUP.sub(lambda found: "".join(found.groups("")), number_format).split(";")
    if not isinstance(value, int | float):
        return _date(value, form.lower())
    if "%" in MARKUP.sub("", number_format):  # and not in quotes
        value *= 100
    if value < 0 and others and others[0] != "@":  # the second form is for negative numbers
        return _number(-value, others[0].strip())
    shown = _number(abs(value), form.strip())
    return shown and ("-" if value < 0 else "") + shown


def _number(value: float, form: str) -> str | None:
    if found := FRACTION.fullmatch(form):
        fraction = Fraction(value).limit_denominator(10 ** len(found[2]) - 1)
        return (
            f"{int(fraction)} {fraction % 1}" if found[1] and fraction > 1 and fraction % 1 else str(fraction)
        )
    if not (found := NUMBER.fullmatch(form)):
        return None
    before, digits, decimals, exponent, after = found.groups("")
    value = math.nextafter(value, math.inf)  # a half is rounded up
    width = digits.count("0") + len(decimals)
    comma = "," if "," in digits else ""
    return f"{before}{value:0{width}{comma}.{len(decimals[1:])}{'E' if exponent else 'f'}}{after}"


def _date(value: Any, form: str) -> str | None:
    form = (
        "yyyy-mm-dd" if form == "mm-dd-yy" else form
    )  # the default, which each country shows in its own way
    if isinstance(value, datetime.timedelta) or re.search("[a-z0]", DATE_CODE.sub("", form)):
        return None
    pattern = DATE_CODE.sub(lambda found: DATE_CODES[found[0]], form)
    return str(value.strftime(pattern.replace("H", "I") if "%p" in pattern else pattern))
