"""Users' own questions: unmarked images and a CSV, JSON or JSON Lines file of points. See docs/markers.md."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchlib.benchmarks import datafiles
from benchlib.benchmarks.blink import wording
from benchlib.benchmarks.blink.markers.drawing import Point, point
from benchlib.choices.questions import question
from benchlib.core import BenchlibError, Task, unknown
from benchlib.files import images, readers
from benchlib.files.readers import Record, fold

TABLES = (".csv", ".tsv", ".txt")  # read as a spreadsheet
SUFFIXES = (".csv", ".tsv", ".jsonl", ".json")  # looked for in a folder
SHORT_NAMES = {
    "depth": "Relative_Depth",
    "reflectance": "Relative_Reflectance",
    "correspondence": "Visual_Correspondence",
}
CATEGORIES = SHORT_NAMES | {fold(name): name for name in wording.BY_CATEGORY}  # by every folded spelling
IMAGE = ("image", "image_1")  # the names of the first image's column
SEPARATORS = ",;\t|"
NumberedRow = tuple[int, list[str]]  # a line of the file, and the values in it


@dataclass(frozen=True)
class _Picture:
    data: bytes
    size: tuple[int, int]


def locate(path: Path) -> Path | None:
    """The points file that a path names or holds: `points.*`, or else a folder's only table.

    None means that the path is a copy of BLINK.
    """
    if not path.is_dir():
        return None if path.suffix.lower() == ".parquet" else path
    tables = [file for file in sorted(path.iterdir()) if file.suffix.lower() in SUFFIXES]
    found = [file for file in tables if file.stem.lower() == "points"]
    if not found:
        if any(path.rglob("*.parquet")) or any(path.rglob("*.arrow")):
            return None
        found = [file for file in tables if file.name != "tasks.jsonl"]
    if len(found) > 1:
        names = " and ".join(file.name for file in found)
        raise BenchlibError(f"{path}: holds {names}. Give one of them as data.")
    if found:
        return found[0]
    if (path / "tasks.jsonl").exists():
        return None
    raise BenchlibError(f"{path}: holds neither a points file (CSV or JSON Lines) nor a copy of BLINK.")


def read(path: Path, encoding: str | None = None) -> list[Task]:
    """A task for each row, with its points in `hidden["points"]`."""
    suffix = path.suffix.lower()
    if suffix not in (*TABLES, *SUFFIXES):
        raise BenchlibError(f"{path}: a points file must be CSV or JSON Lines. Save it as .csv or .jsonl.")
    read_records = _read_table if suffix in TABLES else readers.read_records
    try:
        records = read_records(path, encoding)
    except BenchlibError as error:
        if isinstance(error.__cause__, UnicodeError):
            raise BenchlibError(f"{error} Or name its encoding, as in encoding=cp1252.") from error
        raise
    if not records:
        raise BenchlibError(f"{path}: holds no question.")
    tasks: dict[str, Task] = {}
    loaded: dict[Path, _Picture] = {}  # many rows can share an image
    for number, record in enumerate(records, 1):
        task = _task(record, number, path.parent, loaded)
        if task.id in tasks:
            raise record.error(f"the id {task.id!r} is used twice")
        tasks[task.id] = task
    return list(tasks.values())


def _task(record: Record, number: int, folder: Path, loaded: dict[Path, _Picture]) -> Task:
    record.values = {column_name(name): value for name, value in record.values.items()}
    category = _category(record)
    text, choices = wording.BY_CATEGORY[category]
    file_names = [record.text(*IMAGE)]
    image_of = {"A": 0, "B": 0}  # for each label, the image that its point lies in
    if category == "Visual_Correspondence":
        last = next((label for label in "DC" if _given(record, label) != [None, None]), "B")
        candidates = "ABCD"[: "ABCD".index(last) + 1]
        file_names.append(record.text("image_2"))
        choices = choices[: len(candidates)]
        image_of = {"REF": 0} | dict.fromkeys(candidates, 1)

    for _, name in datafiles.numbered_fields(record, "image"):
        if record.text(name) not in file_names:
            columns = "'image' and 'image_2'" if len(file_names) == 2 else "'image'"
            raise record.error(f"{name!r} would not be sent: a {category} question shows only {columns}")
    pictures = [_picture(record, folder, name, loaded) for name in file_names]
    points = [_point(record, label, image, pictures[image].size) for label, image in image_of.items()]
    if len({(at["image"], at["x"], at["y"]) for at in points}) < len(points):
        raise record.error("two points are on the same pixel")
    return question(
        record.text("id", "idx", default=f"question_{number}").strip(),
        category,
        record.text("question", default=text),
        choices,
        _answer(record, choices),
        [picture.data for picture in pictures],
        cluster=images.file_name(pictures[0].data),
        hidden={"points": points},
    )


def _category(record: Record) -> str:
    default = "depth" if record.get("image_2") is None else "correspondence"
    given = record.text("category", "task", default=default)
    if fold(given) not in CATEGORIES:
        raise BenchlibError(f"{record.place}: {unknown('category', given, SHORT_NAMES)}")
    return CATEGORIES[fold(given)]


def _picture(record: Record, folder: Path, name: str, loaded: dict[Path, _Picture]) -> _Picture:
    path = folder / Path(name.strip().replace("\\", "/")).expanduser()
    if path not in loaded:
        try:
            data = images.read(path)
            loaded[path] = _Picture(data, images.to_pil(data).size)
        except BenchlibError as error:
            raise record.error(str(error).rstrip(".")) from error
    return loaded[path]


def _given(record: Record, label: str) -> list[Any]:
    """A point's x and y: two columns, or in JSON `"a": [x, y]` or `"a": {"x": ..., "y": ...}`."""
    pair = record.get(label)
    if isinstance(pair, dict):
        return [Record(pair, record.place).get(axis) for axis in "xy"]
    if isinstance(pair, list) and len(pair) == 2:
        return pair
    return [record.get(f"{label}_{axis}") for axis in "xy"]


def _point(record: Record, label: str, image: int, size: tuple[int, int]) -> Point:
    given_x, given_y = _given(record, label)
    x = _coordinate(record, f"{label.lower()}_x", given_x, size[0], size)
    y = _coordinate(record, f"{label.lower()}_y", given_y, size[1], size)
    are_whole = x == int(x) and y == int(y)
    if max(x, y) <= 1 and not are_whole:
        raise record.error(f"the point {label} looks like fractions of the image. Give pixels")
    return point(label, x, y, image)


def _coordinate(record: Record, name: str, value: Any, extent: int, size: tuple[int, int]) -> float:
    """A number of pixels along a side of the image that is `extent` long."""
    if value is None:
        raise record.error(f"{name!r} is missing or empty")
    text = str(value).strip()
    may_group_thousands = isinstance(value, str) and re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text)
    if may_group_thousands:
        whole = int(re.sub(r"\D", "", text))
        if whole <= extent:
            raise record.error(f"{name} is {text}, which may mean {whole}. Write it in whole pixels")
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        raise record.error(f"{name} must be a number of pixels, not {text[:40]!r}") from None
    if not 0 <= number <= extent:
        raise record.error(f"{name} is {text}, outside the image of {size[0]} by {size[1]} pixels")
    return min(number, extent - 1)


def _answer(record: Record, choices: Sequence[str]) -> int:
    """The index of the choice that the row names by its letter, its text or both."""
    given = record.text("answer")
    lettered = list(zip("ABCD", choices, strict=False))
    for index, (letter, choice) in enumerate(lettered):
        spellings = [letter, f"({letter})", choice, f"({letter}) {choice}"]
        if "same" in choice:
            spellings.append("same")
        if fold(given) in map(fold, spellings):
            return index
    listed = ", ".join(f"{letter} ({choice})" for letter, choice in lettered)
    raise record.error(f"'answer' must be one of {listed}, not {given[:40]!r}")


# A table as spreadsheets save it: any separator, any spelling of a column


def _read_table(path: Path, encoding: str | None = None) -> list[Record]:
    """The rows below the header, which is the first row to name both `image` and `answer`."""
    text = readers.read_text(path, encoding)
    for separator in SEPARATORS:
        rows = _split(path, text, separator)
        for place, (_, values) in enumerate(rows):
            names = [column_name(value) for value in values]
            if "answer" in names and any(name in names for name in IMAGE):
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


def _records(path: Path, header: NumberedRow, rows: Sequence[NumberedRow]) -> list[Record]:
    """A record for each row, except empty rows and repeats of the header."""
    header_line, titles = header
    names = [column_name(title) for title in titles]
    for name in names:
        if name and names.count(name) > 1:
            raise BenchlibError(f"{path}, line {header_line}: the column {name!r} is there twice.")
    records = []
    for line, values in rows:
        cells = {name: value for name, value in zip(names, values, strict=False) if value}
        record = Record(cells, f"{path}, line {line}")
        if any(values[len(names) :]):
            raise record.error(
                "more cells than the header has. Put quotes around a value that holds the separator"
            )
        if any(values) and values != titles:
            records.append(record)
    return records
