"""Users' own questions: unmarked images and a CSV, JSON or JSON Lines file of points. See docs/markers.md."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchlib import images, readers
from benchlib.benchmarks import blink
from benchlib.core import BenchlibError, Task, unknown
from benchlib.overlay import wording
from benchlib.overlay.drawing import Point, point
from benchlib.readers import Record, fold

TABLES, SUFFIXES = (".csv", ".tsv", ".txt"), (".csv", ".tsv", ".jsonl", ".json")
IMAGE = ("image", "image_1")
CATEGORIES = {
    fold(spelling): name for name in wording.BY_CATEGORY for spelling in (name, name.partition("_")[2])
}


def locate(path: Path) -> Path | None:
    """The points file that a path names or holds: `points.*`, or else a folder's only table."""
    if not path.is_dir():
        return None if path.suffix.lower() == ".parquet" else path
    found = [file for file in sorted(path.iterdir()) if file.suffix.lower() in SUFFIXES]
    named = [file for file in found if file.stem.lower() == "points"]
    if not named and (any(path.rglob("*.parquet")) or any(path.rglob("*.arrow"))):
        return None
    found = named or [file for file in found if file.name != "tasks.jsonl"]
    if len(found) > 1:
        raise BenchlibError(f"{path}: holds {' and '.join(f.name for f in found)}. Give one of them as data.")
    if not found and not (path / "tasks.jsonl").exists():
        raise BenchlibError(f"{path}: holds neither a points file (CSV or JSON Lines) nor a copy of BLINK.")
    return found[0] if found else None


def read(path: Path) -> list[Task]:
    """A task for each row, with its points in `hidden["points"]`."""
    if path.suffix.lower() not in (*TABLES, *SUFFIXES):
        raise BenchlibError(f"{path}: a points file must be CSV or JSON Lines. Save it as .csv or .jsonl.")
    records = _table(path) if path.suffix.lower() in TABLES else readers.read_records(path)
    if not records:
        raise BenchlibError(f"{path}: holds no question.")
    tasks: dict[str, Task] = {}
    pictures: dict[Path, tuple[bytes, tuple[int, int]]] = {}
    for number, record in enumerate(records, 1):
        task = _task(record, number, path.parent, pictures)
        if tasks.setdefault(task.id, task) is not task:
            raise record.error(f"the id {task.id!r} is used twice")
    return list(tasks.values())


def _text(path: Path) -> str:
    """Excel's plain CSV is in the Windows code page. Under another one, a misread file name is not found."""
    try:
        return readers.read_text(path)
    except BenchlibError as error:
        if not isinstance(error.__cause__, UnicodeDecodeError):
            raise
        return re.sub(r"\r\n?", "\n", readers.read_bytes(path).decode("cp1252", errors="replace"))


def _table(path: Path) -> list[Record]:
    """The rows below the header, which is the first row to name both `image` and `answer`."""
    text = _text(path)
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        try:
            rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
        except csv.Error as error:
            raise BenchlibError(f"{path}, line {reader.line_num}: {error}.") from error
        for start, (line, cells) in enumerate(rows):
            header = [_column(cell) for cell in cells]
            if "answer" in header and set(IMAGE) & set(header):
                if twice := [name for name in header if name and header.count(name) > 1]:
                    raise BenchlibError(f"{path}, line {line}: the column {twice[0]!r} is there twice.")
                return [
                    _row(header, row, f"{path}, line {number}")
                    for number, row in rows[start + 1 :]
                    if any(row) and row != cells
                ]
    raise BenchlibError(f"{path}: no header row. Expected the columns image, a_x, a_y, b_x, b_y and answer.")


def _column(name: str) -> str:
    """`a_x` for "A x", "ax" or "x_a", with or without a unit of pixels."""
    name = re.sub(r"_?\((px|pixels?)\)$", "", fold(name))
    name = re.sub(r"^([xy])_?(ref|[a-d])$", r"\2_\1", name)
    return re.sub(r"^(ref|[a-d]|image)([xy12])$", r"\1_\2", name)


def _row(header: Sequence[str], cells: Sequence[str], place: str) -> Record:
    if any(cells[len(header) :]):
        raise BenchlibError(
            f"{place}: more cells than the header has. Put quotes around a value that holds the separator."
        )
    return Record({name: cell for name, cell in zip(header, cells, strict=False) if cell}, place)


def _task(record: Record, number: int, folder: Path, pictures: dict[Path, Any]) -> Task:
    record.values = {_column(name): value for name, value in record.values.items()}
    matching = record.get("image_2") is not None
    kind = record.text("category", "task", default="correspondence" if matching else "depth")
    if fold(kind) not in CATEGORIES:
        raise record.error(str(unknown("category", kind, ["depth", "reflectance", "correspondence"]))[:-1])
    category = CATEGORIES[fold(kind)]
    text, choices = wording.BY_CATEGORY[category]

    names, places = [record.text(*IMAGE)], {"A": 0, "B": 0}
    if category == "Visual_Correspondence":
        last = max(n for n, label in enumerate("abcd") if n < 2 or _given(record, label) != [None, None])
        names, choices = [*names, record.text("image_2")], choices[: last + 1]
        places = {"REF": 0} | dict.fromkeys("ABCD"[: last + 1], 1)
    paths = [folder / Path(name.strip().replace("\\", "/")).expanduser() for name in names]
    try:
        for path in set(paths) - set(pictures):
            pictures[path] = (data := images.read(path)), images.to_pil(data).size
    except BenchlibError as error:
        raise record.error(str(error).rstrip(".")) from error
    points = [_point(record, label, image, pictures[paths[image]][1]) for label, image in places.items()]
    if len({(p["image"], p["x"], p["y"]) for p in points}) < len(points):
        raise record.error("two points are on the same pixel")
    return blink.question(
        record.text("id", "idx", default=f"question_{number}").strip(),
        category,
        record.text("question", default=text),
        choices,
        _answer(record, choices),
        [pictures[path][0] for path in paths],
        cluster=images.file_name(pictures[paths[0]][0]),
        hidden={"points": points},
    )


def _given(record: Record, label: str) -> list[Any]:
    """A point as two columns, or in JSON as `"a": [x, y]` or `"a": {"x": ..., "y": ...}`."""
    pair = record.get(label)
    if isinstance(pair, dict):
        return [Record(pair, record.place).get(axis) for axis in "xy"]
    if isinstance(pair, list) and len(pair) == 2:
        return pair
    return [record.get(f"{label}_{axis}") for axis in "xy"]


def _point(record: Record, label: str, image: int, size: tuple[int, int]) -> Point:
    place = []
    for axis, value, extent in zip("xy", _given(record, label), size, strict=True):
        name, text = f"{label.lower()}_{axis}", str(value).strip()
        if value is None:
            raise record.error(f"{name!r} is missing or empty")
        if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text) and isinstance(value, str):
            whole = int(re.sub(r"\D", "", text))
            if whole <= extent:
                raise record.error(f"{name} is {text}, which may mean {whole}. Write it in whole pixels")
        try:
            number = float(text.replace(",", "."))
        except ValueError:
            raise record.error(f"{name} must be a number of pixels, not {text[:40]!r}") from None
        if not 0 <= number <= extent:
            raise record.error(f"{name} is {text}, outside the image of {size[0]} by {size[1]} pixels")
        place.append(min(number, extent - 1))
    if max(place) <= 1 and any(number % 1 for number in place):
        raise record.error(f"the point {label} looks like fractions of the image. Give pixels")
    return point(label, place[0], place[1], image)


def _answer(record: Record, choices: Sequence[str]) -> int:
    given = record.text("answer")
    for index, (letter, choice) in enumerate(zip("abcd", choices, strict=False)):
        spellings = [letter, f"({letter})", choice, f"({letter}) {choice}", *["same"] * ("same" in choice)]
        if fold(given) in map(fold, spellings):
            return index
    listed = ", ".join(f"{letter} ({choice})" for letter, choice in zip("ABCD", choices, strict=False))
    raise record.error(f"'answer' must be one of {listed}, not {given[:40]!r}")
