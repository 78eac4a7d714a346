"""Reads BLINK questions from any of their sources."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchlib import files, images, readers
from benchlib.benchmarks import datafiles, hub, rows, selection
from benchlib.benchmarks.blink import generated
from benchlib.benchmarks.blink.questions import (
    CATEGORIES,
    REFLECTANCE,
    REFLECTANCE_SIZE,
    SIZES,
    SPELLING,
    category_of,
    split_of,
)
from benchlib.choices.questions import LETTERS, index_of, label, plain_choices, question
from benchlib.core import BenchlibError, Task, unknown
from benchlib.readers import Record, fold

REPOSITORY, REVISION = "BLINK-Benchmark/BLINK", "a3666eb249237ba3d5eca8db21176cc47967e040"
ANSWER_FIELDS = ("answer", "label", "correct_answer", "ground_truth", "gt", "gold", "target", "solution")
OTHER_FIELDS = ("idx", "id", "question", "prompt", "sub_task", "category", "explanation", "prediction")


def read_tasks(
    data: files.PathLike, split: str = "val", categories: selection.Names = None, choose: rows.Choose = list
) -> tuple[list[Task], dict[str, Any]]:
    """The questions that `choose` takes from at least these categories, and where they came from."""
    if split not in SIZES:
        raise unknown("split", split, SIZES)
    if data == "starter":
        return generated.read_tasks(split, categories, choose)
    places = _download(split, categories) if data == "hub" else _places(hub.local_path(data), categories)
    folders: dict[Record, Path] = {}  # where each record's images are
    for place in places:
        records = _records(place, split)
        if not records and len(places) > 1:
            raise BenchlibError(f"{place}: holds no {split} question.")
        folders |= dict.fromkeys(records, place if place.is_dir() else place.parent)
    if not folders:
        raise BenchlibError(
            f"{data}: holds no {split} question. Expected CATEGORY/{split}-*.parquet as on the Hub, "
            "save_to_disk folders, or a tasks.jsonl."
        )
    is_data_set = not any(_json_file(place) for place in places)
    ids = [_id(record) for record in folders]
    has_official_ids = any(ids) and all(split_of(idx) for idx in ids if idx)
    official = data == "hub" or (is_data_set and has_official_ids)
    read = rows.Rows(
        list(folders), lambda record: _task(record, folders[record]), official, "the idx {id!r} is used twice"
    )
    tasks = list(choose(read.tasks))
    if is_data_set:
        tasks = read.finished(tasks, rows.with_sound_images)
    revision = REVISION if data == "hub" else None
    return tasks, {**describe(read.tasks, data), "revision": revision, **read.source()}


def read_ids(data: files.PathLike) -> set[str]:
    """The ids of the `val` questions, and of a user's own, at a path."""
    places = _places(hub.local_path(data), None)
    return {_id(record) for place in places for record in _records(place, "val")}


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


def _download(split: str, categories: selection.Names) -> list[Path]:
    """The folder of each category that is asked for, with this split fetched from the Hub."""
    names = selection.names(categories, list(CATEGORIES), "category")
    return [hub.download(REPOSITORY, REVISION, [f"{name}/{split}*"]) / name for name in dict.fromkeys(names)]


def _places(path: Path, categories: selection.Names) -> list[Path]:
    """The folders of the categories that are asked for, or the path itself if it has no such folders."""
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


def _json_file(place: Path) -> Path | None:
    file = place / "tasks.jsonl" if place.is_dir() else place
    return file if datafiles.is_json(file) and file.is_file() else None


def _records(place: Path, split: str) -> list[Record]:
    """The records of the split. Only an official id names one, so a user's own are in both."""
    file = _json_file(place)
    records = readers.read_records(file) if file else datafiles.hub_records(place, split) or []
    return [record for record in records if split_of(_id(record)) in (split, None)]


def _id(record: Record) -> str:
    given = record.get("idx", "id")
    return "" if given is None else str(given).strip()


def _task(record: Record, folder: Path) -> Task:
    idx = record.text("idx", "id").strip()
    choices = _choices(record)
    answer_index = _answer_index(record, choices)
    # In some of the Hub's categories, sub_task names a part of the category, so the id decides.
    category = category_of(idx) or record.text("sub_task", "category", default="Uncategorized")
    pictures = [
        images.from_record(record, value, folder)
        for value in datafiles.image_values(record, "image", "images")
    ]
    if not pictures:
        raise record.error("'image_1' is missing")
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


def _choices(record: Record) -> list[str]:
    given = record.get("choices", "options")
    if isinstance(given, dict):  # {"A": "cat", "B": "dog"}
        by_place = {index_of(letter): text for letter, text in given.items()}
        given = None if None in by_place else [by_place.get(place) for place in range(len(LETTERS))]
    choices = plain_choices(given, record.place) if isinstance(given, list) else []
    if not 2 <= len(choices) <= len(LETTERS):
        raise record.error(f"'choices' must be a list of 2 to {len(LETTERS)} texts")
    return choices


def _answer_index(record: Record, choices: Sequence[str]) -> int | None:
    """Which choice is right, or None if the answer is hidden. It is given by its letter, its text or both."""
    name = next((name for name in ANSWER_FIELDS if record.get(name) not in (None, "")), None)
    if name is None:
        _check_no_stray_answer(record, choices)
        return None
    answer = record.text(name, default="hidden").strip()
    if answer.lower() == "hidden":
        return None
    index = index_of(answer)
    if index is not None and index < len(choices):
        return index
    if answer.replace(".", "").isdigit():
        raise record.error(
            f"{name!r} must be a letter such as B. {answer} could count from 0 or from 1, or be a choice's text"
        )
    named = [place for place, choice in enumerate(choices) if fold(answer) in _spellings(place, choice)]
    if len(named) != 1:
        raise record.error(f"{name!r} must be the letter of one of its choices, or 'hidden', not {answer!r}")
    return named[0]


def _spellings(place: int, choice: str) -> list[str]:
    letter = LETTERS[place]
    marks = (label(place), f"{letter}.", f"{letter})", f"{letter}:")
    return [fold(text) for text in (choice, *marks, *(f"{mark} {choice}" for mark in marks))]


def _check_no_stray_answer(record: Record, choices: Sequence[str]) -> None:
    """A question with no answer is asked and paid for, and gets no score. So look for one under another name."""
    for name in record.values:
        value = record.get(name)
        if name in OTHER_FIELDS or value == "" or not isinstance(value, str | int):
            continue
        names_a_choice = index_of(value) in range(len(choices)) or value in choices
        if names_a_choice or re.search("answer|correct|label", name):
            raise record.error(
                f"'answer' is missing. If {name!r} holds it, give it there as a letter; else write 'hidden'"
            )
