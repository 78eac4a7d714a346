"""Users' own questions: unmarked images and a table of points. See docs/markers.md."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchlib import files
from benchlib.benchmarks import datafiles
from benchlib.benchmarks.blink import wording
from benchlib.benchmarks.blink.markers.drawing import Point, point
from benchlib.choices.questions import question
from benchlib.core import BenchlibError, Task, unknown
from benchlib.files import images, tables
from benchlib.files.readers import Record, fold

SHORT_NAMES = dict(zip(["depth", "reflectance", "correspondence"], wording.BY_CATEGORY, strict=True))
CATEGORIES = SHORT_NAMES | {fold(name): name for name in wording.BY_CATEGORY}  # by every folded spelling
USED_COLUMN = re.compile(r"(ref|[a-d])_[xy]|image_\d+")


def locate(path: Path) -> Path | None:
    """The points file that a path names or holds: `points.*`, or a folder's only table. None for a copy of BLINK."""
    if not path.is_dir():
        return None if path.suffix.lower() == ".parquet" else path
    found = [file for file in sorted(path.glob("[!.~]*")) if file.suffix.lower() in tables.SUFFIXES]
    named = [file for file in found if file.stem.lower() == "points"]
    if not named and any(any(path.glob(part)) for part in ("**/*.parquet", "**/*.arrow", "tasks.jsonl")):
        return None
    if len(named or found) != 1:
        held = " and ".join(file.name for file in named or found) or "no table"
        raise BenchlibError(f"{path}: holds {held}. Give one points file, or a copy of BLINK, as data.")
    return (named or found)[0]


def read(path: Path, encoding: str | None, folder: files.PathLike | None) -> datafiles.Rows:
    """A task for each row, with its points in `hidden["points"]`. Images may also lie in `folder`."""
    records = [_renamed(row) for row in tables.rows(path, ["image", "image_1", "answer"], encoding)]
    if not records:
        raise BenchlibError(f"{path}: holds no question.")
    if path.suffix.lower() == ".csv":
        _check_no_number_is_split(records)
    ids = {record: f"question_{number}" for number, record in enumerate(records, 1)}
    return datafiles.Rows(records, lambda record: _task(record, ids[record], path.parent, folder))


def _renamed(record: Record) -> Record:
    """The row with `a_x` for "A x (px)", "ax" or "x_a", and for JSON's `"a": [x, y]` or `{"x": ..., "y": ...}`."""
    values: dict[str, Any] = {}
    for given, value in record.values.items():
        name = re.sub(r"_?\((px|pixels?)\)$", "", given)
        name = re.sub(r"^([xy])_?(ref|[a-d])$", r"\2_\1", name)
        name = re.sub(r"^(ref|[a-d]|image)([xy]|\d+)$", r"\1_\2", name)
        if name in values:
            raise record.error(f"the column {name!r} is there twice")
        if re.fullmatch("ref|[a-d]", name) and isinstance(value, list | dict) and len(value) == 2:
            pair = value.items() if isinstance(value, dict) else zip("xy", value, strict=True)
            values |= {f"{name}_{axis}": number for axis, number in pair}
        else:
            values[name] = value
    return Record(values, record.place)


def _check_no_number_is_split(records: Sequence[Record]) -> None:
    """A decimal comma without quotes pushes a number into the column after the coordinates."""
    names = list(records[0].values)
    last = max((place for place, name in enumerate(names) if name.endswith(("_x", "_y"))), default=len(names))
    for name in names[last + 1 : last + 2]:
        pushed = [record for record in records if record.text(name, default="").isdigit()]
        if pushed and (len(pushed) < len(records) or name in ("question", "category")):
            cause = "A decimal comma needs quotes round its cell. If there is none, move that column"
            raise pushed[0].error(f"a number has strayed into {name!r}. {cause}")


def _task(record: Record, default_id: str, folder: Path, other_folder: files.PathLike | None) -> Task:
    given = record.text("category", "task", default="correspondence" if record.get("image_2") else "depth")
    if fold(given) not in CATEGORIES:
        raise BenchlibError(f"{record.place}: {unknown('category', given, SHORT_NAMES)}")
    category = CATEGORIES[fold(given)]
    text, choices = wording.BY_CATEGORY[category]
    cells = [record.get("image", "image_1")]
    image_of = {"A": 0, "B": 0}  # for each label, the image that its point lies in
    if category in wording.MATCHING:
        cells.append(record.get("image_2"))
        count = (
            4 if record.get("d_x", "d_y") is not None else 3 if record.get("c_x", "c_y") is not None else 2
        )
        choices = choices[:count]
        image_of = {"REF": 0} | dict.fromkeys("ABCD"[:count], 1)
    for name in filter(USED_COLUMN.fullmatch, record.values):
        is_used = record.get(name) in cells if name.startswith("image") else name[:-2].upper() in image_of
        if record.get(name) and not is_used:
            raise record.error(f"{name!r} has no place in a {category} question")

    pictures = [images.in_cell(cell, folder, other_folder) for cell in cells]
    try:
        sizes = [images.to_pil(picture).size for picture in pictures]
    except BenchlibError as error:
        raise BenchlibError(f"{record.place}: {error}") from error
    points = [_point(record, label, image, sizes[image]) for label, image in image_of.items()]
    if len({(at["image"], at["x"], at["y"]) for at in points}) < len(points):
        raise record.error("two points are on the same pixel")
    task_id, text = (
        record.text("id", "idx", default=default_id).strip(),
        record.text("question", default=text),
    )
    more = {"cluster": images.file_name(pictures[0]), "hidden": {"points": points}}
    return question(task_id, category, text.strip(), choices, _answer(record, choices), pictures, **more)


def _point(record: Record, label: str, image: int, size: tuple[int, int]) -> Point:
    x, y = (
        _coordinate(record, f"{label.lower()}_x", size[0]),
        _coordinate(record, f"{label.lower()}_y", size[1]),
    )
    if max(x, y) <= 1 and (x % 1 or y % 1):
        raise record.error(f"the point {label} looks like fractions of the image. Give pixels")
    return point(label, x, y, image)


def _coordinate(record: Record, name: str, extent: int) -> float:
    """A number of pixels, with a decimal point or comma, along a side of the image that is `extent` long."""
    text = record.text(name).strip()
    if not re.fullmatch(r"-?\d*[.,]?\d+([eE][-+]?\d+)?", text):
        raise record.error(f"{name} must be a number of pixels, not {text[:40]!r}")
    number = float(text.replace(",", "."))
    if re.fullmatch(r"[1-9]\d*[.,]\d{3}", text) and 1000 * number <= extent:
        whole = round(1000 * number)
        raise datafiles.Ambiguous(
            f"{record.place}: {name} is {text}, which may mean {whole}. Write whole pixels."
        )
    if not 0 <= number <= extent:
        raise record.error(f"{name} is {text}, outside the image, whose side has {extent} pixels")
    return min(number, extent - 1)


def _answer(record: Record, choices: Sequence[str]) -> int:
    """The index of the choice that the row names by its letter, its text or both."""
    given = record.text("answer")
    lettered = list(zip("ABCD", choices, strict=False))
    for index, (letter, choice) in enumerate(lettered):
        spellings = [letter, f"({letter})", choice, f"({letter}) {choice}", choice.removeprefix("About the ")]
        if fold(given) in map(fold, spellings):
            return index
    listed = ", ".join(f"{letter} ({choice})" for letter, choice in lettered)
    raise record.error(f"'answer' must be one of {listed}, not {given[:40]!r}")
