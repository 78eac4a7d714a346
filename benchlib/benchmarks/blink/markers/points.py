"""Users' own questions: unmarked images and a table of points. See docs/markers.md."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchlib import files
from benchlib.benchmarks import blink, datafiles
from benchlib.benchmarks.blink import wording
from benchlib.benchmarks.blink.categories import SPELLING
from benchlib.benchmarks.blink.markers.drawing import point
from benchlib.choices.questions import question
from benchlib.core import BenchlibError, Task
from benchlib.files import images, tables
from benchlib.files.readers import Record, fold

USED_COLUMN = re.compile(r"(ref|[a-d])_[xy]|image_\d+")
NUMBER = re.compile(r"\d*[.,]?\d+([eE][-+]?\d+)?")
THOUSANDS = re.compile(r"[1-9]\d*[.,]\d{3}")


def locate(path: Path) -> Path | None:
    """The points file that a path names or holds: `points.*`, or a folder's only table. None for a copy of BLINK."""
    if not path.is_dir():
        return None if path.suffix.lower() == ".parquet" else path
    found = [file for file in sorted(path.glob("[!.~]*")) if file.suffix.lower() in tables.SUFFIXES]
    if named := [file for file in found if file.stem.lower() == "points"]:
        found = named
    elif any(any(path.glob(part)) for part in ("**/*.parquet", "**/*.arrow", "tasks.jsonl")):
        return None
    if len(found) != 1:
        held = " and ".join(file.name for file in found) or "no table"
        raise BenchlibError(f"{path}: holds {held}. Give one points file, or a copy of BLINK, as data.")
    return found[0]


def read(path: Path, encoding: str | None, folder: files.PathLike | None) -> datafiles.Rows:
    """A task for each row, with its points in `hidden["points"]`. Images may also lie in `folder`."""
    records = [_renamed(row) for row in tables.rows(path, ["image", "image_1", "answer"], encoding)]
    if not records:
        raise BenchlibError(f"{path}: holds no question.")
    if path.suffix.lower() == ".csv":
        _check_no_number_is_split(records)
    ids = {record: f"question_{number}" for number, record in enumerate(records, 1)}
    return datafiles.Rows(ids, lambda record: _task(record, ids[record], path.parent, folder))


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
    category = wording.SHORT_NAMES.get(fold(given)) or SPELLING.get(fold(given), given)
    if category not in wording.BY_CATEGORY:
        raise record.error(f"the category must be depth, reflectance or correspondence, not {given!r}")
    text, choices = wording.BY_CATEGORY[category]
    cells = [record.get("image", "image_1")]
    image_of = {"a": 0, "b": 0}  # for each point, the image that it lies in
    if category in wording.MATCHING:
        cells.append(record.get("image_2"))
        image_of = {"ref": 0, "a": 1, "b": 1}
        image_of |= {name: 1 for name in "cd" if record.get(f"{name}_x", f"{name}_y", "d_x") is not None}
        choices = choices[: len(image_of) - 1]
    for name in filter(USED_COLUMN.fullmatch, record.values):
        if record.get(name) and record.get(name) not in cells and name[:-2] not in image_of:
            raise record.error(f"{name!r} has no place in a {category} question")

    pictures = [images.in_cell(cell, folder, other_folder) for cell in cells]
    sizes = [images.to_pil(picture).size for picture in pictures]
    points = []
    for name, image in image_of.items():
        width, height = sizes[image]
        x, y = _coordinate(record, f"{name}_x", width), _coordinate(record, f"{name}_y", height)
        if max(x, y) <= 1 and (x % 1 or y % 1):
            raise record.error(f"the point {name} looks like fractions of the image. Give pixels")
        points.append(point(name.upper(), x, y, image))
    if len({(at["image"], at["x"], at["y"]) for at in points}) < len(points):
        raise record.error("two points are on the same pixel")
    task_id = record.text("id", "idx", default=default_id).strip()
    text, key = record.text("question", default=text).strip(), blink.key_of(record, choices)
    cluster = images.file_name(pictures[0])
    return question(task_id, category, text, choices, key, pictures, "", {"points": points}, cluster=cluster)


def _coordinate(record: Record, name: str, extent: int) -> float:
    """A number of pixels, with a decimal point or comma, along a side of the image that is `extent` long."""
    text = record.text(name).strip()
    if not NUMBER.fullmatch(text) or (number := float(text.replace(",", "."))) > extent:
        raise record.error(f"{name} must be a number of pixels from 0 to {extent}, not {text[:40]!r}")
    if THOUSANDS.fullmatch(text) and 1000 * number <= extent:
        raise datafiles.Ambiguous(f"{name} is {text}, which may mean {1000 * number:.0f}. Give whole pixels.")
    return min(number, extent - 1)
