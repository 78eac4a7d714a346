"""The cells of an Excel workbook as it shows them: text, or the bytes of a picture that floats over the cell."""

import collections
import math
import re
import warnings
import zipfile
from fractions import Fraction
from pathlib import Path
from typing import Any

from benchlib.errors import BenchlibError
from benchlib.files import readers

Row = tuple[int, list[Any]]  # its number, and its cells
MAX_UNPACKED = 1_000_000_000  # bytes
EMU_PER_POINT = 12700
COMPUTES = re.compile(r"\b[A-Z]{1,3}\$?\d+\b|\b[A-Z]{2,}\(")  # a formula that names a cell or a function
PICTURE_FORMULA = re.compile(r"(?i)\b(IMAGE|DISPIMG)\(")
PICTURE_FILE = re.compile(r"xl/media/.*\.(?!svg|wdp)\w+")  # those two come with a PNG that is shown
PLACING = "Let each picture float, uncropped, over an empty cell of a named column, or give its file's path."

# The parts of a number format, such as `"$"#,##0.00_);[Red]("$"#,##0.00)`.
MARKUP = re.compile(r'"([^"]*)"|\\(.)|\[\$([^-\]]*).*?\]|\[[A-Z][A-Za-z]{2,}\]|[_*].')
NUMBER = re.compile(r"([^#0?\[]*)([#,]*0+)(\.0+)?(E\+00)?([^#0?,]*)")
FRACTION = re.compile(r"([#0] )?\?+/(\?+)")
DATE_CODES = {
    **{"yyyy": "%Y", "yy": "%y", "mmmm": "%B", "mmm": "%b", "mm:": "%M:", "mm": "%m", "m": "%-m"},
    **{"dddd": "%A", "ddd": "%a", "dd": "%d", "d": "%-d"},
    **{"hh": "%H", "h": "%-H", ":mm": ":%M", "ss": "%S", "am/pm": "%p"},
}
DATE_CODE = re.compile("|".join(DATE_CODES))
RARE = "has a rare format. Format it as General, or save the sheet as CSV."


def sheets(path: Path) -> list[list[Row]]:
    """The rows of each visible sheet."""
    import openpyxl  # it is slow to import

    try:
        with warnings.catch_warnings(action="ignore"), zipfile.ZipFile(path) as archive:  # about styles
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED:
                raise ValueError("it unpacks to over 1 GB")
            values = openpyxl.load_workbook(path, data_only=True)  # it gives values or formulas, never both
            formulas = openpyxl.load_workbook(path)
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
        advice = "Save it as CSV, or as .xlsx without a password."
        raise BenchlibError(f"{path}: not a readable .xlsx workbook ({error}). {advice}") from error
    return [_rows(path, sheet, formulas[sheet.title]) for sheet in values if sheet.sheet_state == "visible"]


def check_pictures(path: Path, records: list[readers.Record]) -> None:
    """Refuse a workbook with a picture that is in none of these records, since its row would be asked blind."""
    placed = [cell for record in records for cell in record.values.values() if isinstance(cell, bytes)]
    with zipfile.ZipFile(path) as archive:
        stored = {archive.read(name) for name in archive.namelist() if PICTURE_FILE.fullmatch(name)}
        drawings = [archive.read(name) for name in archive.namelist() if name.startswith("xl/drawings/")]
    if stored.difference(placed) or b"".join(drawings).count(b"<a:blip ") > len(placed):
        cause = "has pictures outside its table, or placed in cells, grouped or linked"
        raise BenchlibError(f"{path}: {cause}. {PLACING}")


def _rows(path: Path, sheet: Any, formulas: Any) -> list[Row]:
    table: dict[int, dict[int, Any]] = collections.defaultdict(dict)
    try:
        for (row, column), cell in sheet._cells.items():  # `sheet.rows` would make up a million empty ones
            if text := _text(cell, formulas.cell(row, column)):
                table[row][column] = text
        for image in sheet._images:
            if hasattr(image.anchor, "_from"):  # else it has no cell
                cell = _cell_under(image.anchor, sheet)
                crop = image.anchor.pic and image.anchor.pic.blipFill.srcRect
                if table[cell.row].get(cell.column, "").strip() or any(map(float, dict(crop or {}).values())):
                    raise ValueError(f"has a picture that is cropped or shares the cell. {PLACING}")
                table[cell.row][cell.column] = image.ref.getvalue()
    except ValueError as error:
        raise BenchlibError(f"{path}: the cell {cell.coordinate} {error}") from error
    for merged in sheet.merged_cells.ranges:
        first = table.get(merged.min_row, {}).get(merged.min_col, "")
        for row in table.keys() & range(merged.min_row, merged.max_row + 1):
            table[row][merged.min_col] = first
    return [(row, [table[row].get(left + 1, "") for left in range(max(table[row]))]) for row in sorted(table)]


def _cell_under(anchor: Any, sheet: Any) -> Any:
    """The cell at a picture's top left corner, or the one below if it only juts up into that one."""
    corner, end = anchor._from, getattr(anchor, "to", anchor._from)
    points = sheet.row_dimensions[corner.row + 1].height or sheet.sheet_format.defaultRowHeight
    juts_up = end.row > corner.row and corner.rowOff / EMU_PER_POINT > points / 2
    cell = sheet.cell(corner.row + 1 + juts_up, corner.col + 1)
    for merged in sheet.merged_cells.ranges:
        if cell.coordinate in merged:
            return merged.start_cell
    return cell


def _text(cell: Any, source: Any) -> str:
    """Programs save a text such as `=1+1` as a formula, with no value or with 0. That is read as the text."""
    from openpyxl.utils.escape import unescape

    value = cell.value
    if source.data_type == "f":
        formula = str(getattr(source.value, "text", source.value))
        if value in (None, 0) and not COMPUTES.search(formula):
            return formula
        has_no_value = value is None and cell.data_type != "str"  # which is the type of an empty result
        if has_no_value or PICTURE_FORMULA.search(formula):
            raise ValueError(
                "has a formula that gives a picture, or no value. Save the workbook from a spreadsheet program, "
                "or put a text or a file's path there."
            )
    if isinstance(value, str | None):
        return unescape(value or "").replace("\r\n", "\n")
    if isinstance(value, bool) or cell.number_format.lower() in ("general", "@"):
        return str(readers.as_cell(value))
    return _formatted(value, cell.number_format)


def _formatted(value: Any, number_format: str) -> str:
    form, *others = MARKUP.sub(lambda found: "".join(found.groups("")), number_format).split(";")
    if not isinstance(value, int | float):
        return _date(value, form.lower())
    if "%" in MARKUP.sub("", number_format):  # and not in quotes
        value *= 100
    if value >= 0:
        return _number(value, form)
    return _number(-value, others[0]) if others and others[0] != "@" else f"-{_number(-value, form)}"


def _number(value: float, form: str) -> str:
    if found := FRACTION.fullmatch(form.strip()):
        fraction = Fraction(value).limit_denominator(10 ** len(found[2]) - 1)
        whole, rest = divmod(fraction, 1)
        return f"{whole} {rest}" if found[1] and whole and rest else str(fraction)
    if not (found := NUMBER.fullmatch(form.strip())):
        raise ValueError(RARE)
    before, digits, decimals, exponent, after = found.groups("")
    value = math.nextafter(value, math.inf)  # a half is rounded up
    width = digits.count("0") + len(decimals)
    comma = "," if "," in digits else ""
    return f"{before}{value:0{width}{comma}.{len(decimals[1:])}{'E' if exponent else 'f'}}{after}"


def _date(value: Any, form: str) -> str:
    if form == "mm-dd-yy":  # the default, which each country shows in its own way
        form = "yyyy-mm-dd"
    if not hasattr(value, "strftime") or re.search("[a-z0]", DATE_CODE.sub("", form)):
        raise ValueError(RARE)
    pattern = DATE_CODE.sub(lambda found: DATE_CODES[found[0]], form)
    return format(value, pattern.replace("H", "I") if "%p" in pattern else pattern)
