"""Reads BLINK questions from any of their sources."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from benchlib import files, images, readers
from benchlib.benchmarks import hub, selection
from benchlib.benchmarks.blink.questions import (
    CATEGORIES,
    LETTERS,
    OFFICIAL_ID,
    REFLECTANCE,
    SIZES,
    index_of,
    question,
)
from benchlib.core import BenchlibError, Task, unknown
from benchlib.readers import Record, fold

REPOSITORY, REVISION = "BLINK-Benchmark/BLINK", "a3666eb249237ba3d5eca8db21176cc47967e040"
SPELLING = {fold(name): name for name in CATEGORIES}


def read_tasks(
    data: files.PathLike, split: str = "val", categories: selection.Names = None
) -> tuple[list[Task], dict[str, Any]]:
    """The questions of at least these categories, and where they came from."""
    if split not in SIZES:
        raise unknown("split", split, SIZES)
    if data == "starter":
        if split != "val":
            raise BenchlibError("The starter questions have no test split: give data='hub' or a path.")
        from benchlib.scenes import starter_tasks

        return list(starter_tasks()), {"data": "starter", "official": False}
    if data == "hub":
        names = list(dict.fromkeys(selection.names(categories, list(CATEGORIES), "category")))
        places = [hub.download(REPOSITORY, REVISION, [f"{name}/{split}*"]) / name for name in names]
    else:
        places = _places(hub.local_path(data), categories)
    tasks: dict[str, Task] = {}
    for record, folder in _records(places, split):
        task = _task(record, folder)
        if tasks.setdefault(task.id, task) is not task:
            raise record.error(f"the idx {task.id!r} is used twice")
    if not tasks:
        raise BenchlibError(
            f"{data}: holds no {split} question. Expected TASK/{split}-*.parquet as on the Hub, "
            "save_to_disk folders, or a tasks.jsonl."
        )
    found = list(tasks.values())
    return found, describe(found, data) | {"revision": REVISION if data == "hub" else None}


def describe(tasks: Sequence[Task], data: files.PathLike) -> dict[str, Any]:
    """The source of these tasks. Relative_Reflectance has two keys in use, so its own is hashed apart."""
    ids = [OFFICIAL_ID.fullmatch(task.id) for task in tasks]
    key = {task.id: task.reference for task in tasks if task.category == REFLECTANCE and task.reference}
    return {
        "data": str(data),
        "official": all(ids),
        "split": "+".join(sorted({found[1] for found in ids if found})) or None,
        "reflectance_key": files.digest(key) if len(key) == CATEGORIES[REFLECTANCE][0] else None,
    }


def _places(path: Path, categories: selection.Names) -> list[Path]:
    """The folders of the tasks that are asked for, or the path itself if it has no such folders."""
    below = sorted(path.iterdir()) if path.is_dir() else []
    present = {SPELLING[fold(p.name)]: p for p in below if p.is_dir() and fold(p.name) in SPELLING}
    if not present or (path / "tasks.jsonl").exists():
        return [path]
    wanted = selection.names(categories, list(present), f"category in {path}:")
    return [folder for name, folder in present.items() if name in wanted]


def _records(places: Sequence[Path], split: str) -> Iterator[tuple[Record, Path]]:
    for place in places:
        own = place / "tasks.jsonl" if place.is_dir() else place
        if own.suffix.lower() in (".jsonl", ".json") and own.is_file():
            records = readers.read_records(own)
        else:
            rows = enumerate(hub.rows(place, split) or [], 1)
            records = [Record(row, f"{place}, row {number}") for number, row in rows]
        others = tuple(f"{other}_" for other in SIZES if other != split)
        records = [record for record in records if not record.text("idx", "id").startswith(others)]
        if not records and len(places) > 1:
            raise BenchlibError(f"{place}: holds no {split} question.")
        yield from ((record, own.parent) for record in records)


def _task(record: Record, folder: Path) -> Task:
    idx, choices = record.text("idx", "id").strip(), record.get("choices")
    if not isinstance(choices, list) or not 2 <= len(choices) <= len(LETTERS):
        raise record.error(f"'choices' must be a list of 2 to {len(LETTERS)} texts")
    answer = record.text("answer", default="hidden").strip()
    index = index_of(answer)
    if answer.lower() != "hidden" and (index is None or index >= len(choices)):
        raise record.error(f"'answer' must be the letter of one of its choices, or 'hidden', not {answer!r}")
    # In some of the Hub's tasks, sub_task names a part of the task, so the id decides.
    official = OFFICIAL_ID.fullmatch(idx)
    category = official[2] if official else record.text("sub_task", "category", default="Uncategorized")
    listed = record.get("images", "image") or [record.get(f"image_{number}") for number in range(1, 5)]
    listed = listed if isinstance(listed, list) else [listed]
    found = [images.from_record(record, value, folder) for value in listed if value]
    if not found:
        raise record.error("'image_1' is missing")
    prompt = record.text("prompt", default="")
    return question(
        idx,
        SPELLING.get(fold(category), category.strip()),
        record.text("question", default=prompt or None),
        choices,
        index,
        found,
        fields={"prompt": prompt} if prompt else {},
    )
