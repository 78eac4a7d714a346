"""Reads BLINK questions from any of their sources."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from benchlib import files, images, readers
from benchlib.benchmarks import datafiles, hub, selection
from benchlib.benchmarks.blink.questions import (
    CATEGORIES,
    REFLECTANCE,
    REFLECTANCE_SIZE,
    SIZES,
    SPELLING,
    category_of,
    split_of,
)
from benchlib.choices.questions import LETTERS, index_of, question
from benchlib.core import BenchlibError, Task, unknown
from benchlib.readers import Record, fold

REPOSITORY, REVISION = "BLINK-Benchmark/BLINK", "a3666eb249237ba3d5eca8db21176cc47967e040"


def read_tasks(
    data: files.PathLike, split: str = "val", categories: selection.Names = None
) -> tuple[list[Task], dict[str, Any]]:
    """The questions of at least these categories, and where they came from."""
    if split not in SIZES:
        raise unknown("split", split, SIZES)
    if data == "starter":
        return _starter_tasks(split), {"data": "starter", "official": False}
    places = _download(split, categories) if data == "hub" else _places(hub.local_path(data), categories)
    tasks = datafiles.unique_tasks(_read(places, split), "the idx {id!r} is used twice")
    if not tasks:
        raise BenchlibError(
            f"{data}: holds no {split} question. Expected TASK/{split}-*.parquet as on the Hub, "
            "save_to_disk folders, or a tasks.jsonl."
        )
    return tasks, {**describe(tasks, data), "revision": REVISION if data == "hub" else None}


def describe(tasks: Sequence[Task], data: files.PathLike) -> dict[str, Any]:
    """The source of these tasks. Relative_Reflectance has two keys in use, so its own is hashed apart."""
    splits = {split_of(task.id) for task in tasks}  # None stands for the ids that are not official
    key = {task.id: task.reference for task in tasks if task.category == REFLECTANCE and task.reference}
    return {
        "data": str(data),
        "official": None not in splits,
        "split": "+".join(sorted(split for split in splits if split)) or None,
        "reflectance_key": files.digest(key) if len(key) == REFLECTANCE_SIZE else None,
    }


def _starter_tasks(split: str) -> list[Task]:
    if split != "val":
        raise BenchlibError("The starter questions have no test split: give data='hub' or a path.")
    from benchlib.scenes import starter_tasks  # heavy, and only these questions need it

    return list(starter_tasks())


def _download(split: str, categories: selection.Names) -> list[Path]:
    """The folder of each task that is asked for, with this split fetched from the Hub."""
    names = selection.names(categories, list(CATEGORIES), "category")
    return [hub.download(REPOSITORY, REVISION, [f"{name}/{split}*"]) / name for name in dict.fromkeys(names)]


def _places(path: Path, categories: selection.Names) -> list[Path]:
    """The folders of the tasks that are asked for, or the path itself if it has no such folders."""
    if not path.is_dir() or (path / "tasks.jsonl").exists():
        return [path]
    folders = {
        SPELLING[fold(folder.name)]: folder
        for folder in sorted(path.iterdir())
        if folder.is_dir() and fold(folder.name) in SPELLING
    }
    if not folders:
        return [path]
    wanted = selection.names(categories, list(folders), f"category in {path}:")
    return [folder for name, folder in folders.items() if name in wanted]


def _read(places: Sequence[Path], split: str) -> Iterator[tuple[Record, Task]]:
    """Each question of the split, with the record that it was made from."""
    other_splits = tuple(f"{other}_" for other in SIZES if other != split)
    for place in places:
        file = place / "tasks.jsonl" if place.is_dir() else place
        if datafiles.is_json(file) and file.is_file():
            records = readers.read_records(file)
        else:
            records = datafiles.hub_records(place, split) or []
        records = [record for record in records if not record.text("idx", "id").startswith(other_splits)]
        if not records and len(places) > 1:
            raise BenchlibError(f"{place}: holds no {split} question.")
        for record in records:
            yield record, _task(record, file.parent)


def _task(record: Record, folder: Path) -> Task:
    idx = record.text("idx", "id").strip()
    choices = record.get("choices")
    if not isinstance(choices, list) or not 2 <= len(choices) <= len(LETTERS):
        raise record.error(f"'choices' must be a list of 2 to {len(LETTERS)} texts")
    answer_index = _answer_index(record, len(choices))
    # In some of the Hub's tasks, sub_task names a part of the task, so the id decides.
    category = category_of(idx) or record.text("sub_task", "category", default="Uncategorized")
    pictures = _images(record, folder)
    prompt = record.text("prompt", default="")
    return question(
        idx,
        SPELLING.get(fold(category), category.strip()),
        record.text("question", default=prompt or None),
        choices,
        answer_index,
        pictures,
        fields={"prompt": prompt} if prompt else {},
    )


def _answer_index(record: Record, count: int) -> int | None:
    """Which of the `count` choices is right, or None if the answer is hidden."""
    answer = record.text("answer", default="hidden").strip()
    if answer.lower() == "hidden":
        return None
    index = index_of(answer)
    if index is None or index >= count:
        raise record.error(f"'answer' must be the letter of one of its choices, or 'hidden', not {answer!r}")
    return index


def _images(record: Record, folder: Path) -> list[bytes]:
    """The record's `images` or `image`, or else its `image_1` to `image_4`."""
    listed = record.get("images", "image")
    if not listed:
        listed = [record.get(f"image_{number}") for number in range(1, 5)]
    elif not isinstance(listed, list):
        listed = [listed]
    found = [images.from_record(record, value, folder) for value in listed if value]
    if not found:
        raise record.error("'image_1' is missing")
    return found
