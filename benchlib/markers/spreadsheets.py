"""Reads the rows of a table of points, as spreadsheets save them: any separator, any spelling of a column."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path

from benchlib import readers
from benchlib.core import BenchlibError
from benchlib.readers import Record, fold

IMAGE = ("image", "image_1")  # the names of the first image's column
SEPARATORS = ",;\t|"
NumberedRow = tuple[int, list[str]]  # a line of the file, and the values in it


def read(path: Path, encoding: str | None = None) -> list[Record]:
    """The rows below the header, which is the first row to name both `image` and `answer`."""
    text = readers.read_text(path, encoding)
    for separator in SEPARATORS:
        rows = _split(path, text, separator)
        for place, (_, values) in enumerate(rows):
            if _is_header(values):
                return _records(path, rows[place], rows[place + 1 :])
    raise BenchlibError(f"{path}: no header row. Expected the columns image, a_x, a_y, b_x, b_y and answer.")


def column_name(name: str) -> str:
    """`a_x` for "A x", "ax" or "x_a", with or without a unit of pixels."""
    name = re.sub(r"_?\((px|pixels?)\)$", "", fold(name))
    name = re.sub(r"^([xy])_?(ref|[a-d])$", r"\2_\1", name)
    return re.sub(r"^(ref|[a-d]|image)([xy12])$", r"\1_\2", name)


def _split(path: Path, text: str, separator: str) -> list[NumberedRow]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        return [(reader.line_num, [value.strip() for value in row]) for row in reader]
    except csv.Error as error:
        raise BenchlibError(f"{path}, line {reader.line_num}: {error}.") from error


def _is_header(values: Sequence[str]) -> bool:
    names = {column_name(value) for value in values}
    return "answer" in names and any(name in names for name in IMAGE)


def _records(path: Path, header: NumberedRow, rows: Sequence[NumberedRow]) -> list[Record]:
    """A record for each row, except empty rows and repeats of the header."""
    header_line, titles = header
    names = [column_name(title) for title in titles]
    for name in names:
        if name and names.count(name) > 1:
            raise BenchlibError(f"{path}, line {header_line}: the column {name!r} is there twice.")
    return [
        _record(names, values, f"{path}, line {line}")
        for line, values in rows
        if any(values) and values != titles
    ]


def _record(names: Sequence[str], values: Sequence[str], place: str) -> Record:
    if any(values[len(names) :]):
        raise BenchlibError(
            f"{place}: more cells than the header has. Put quotes around a value that holds the separator."
        )
    return Record({name: value for name, value in zip(names, values, strict=False) if value}, place)
