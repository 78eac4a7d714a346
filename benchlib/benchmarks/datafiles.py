"""Finds and checks a benchmark's data files, and checks the options that the benchmarks share."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

from benchlib import files, readers
from benchlib.benchmarks import hub
from benchlib.core import BenchlibError, unknown
from benchlib.readers import Record, fold

PROTOCOLS = ["kit", "upstream"]
STARTER_NOTE = "These are benchlib's starter tasks: scores on them are not comparable with published scores."


def locate(data: files.PathLike, package: str, download: Callable[[], Path]) -> Path:
    """Where `data` points: the starter tasks in `data/PACKAGE/`, what `download` fetches, or a user's path."""
    if data == "starter":
        return files.shipped("data", package, "starter")
    if data == "hub":
        return download()
    return hub.local_path(data)


def is_json(path: Path) -> bool:
    """Whether it is named like a JSON or JSON Lines file."""
    return path.suffix.lower() in (".json", ".jsonl")


def task_file(path: Path, expected: str, names: Sequence[str] = ()) -> Path:
    """The file of tasks that a path means: the path itself, or the one task file in that folder.

    A benchmark whose file has a fixed name gives the `names` to try, in order. `expected` completes the
    error "FOLDER: expected ...", without a full stop.
    """
    if path.is_file():
        return path
    for name in names:
        if (path / name).is_file():
            return path / name
    found = [] if names else _likeliest_task_files(path)
    if not found:
        raise BenchlibError(f"{path}: expected {expected}.")
    if len(found) > 1:
        listed = ", ".join(file.name for file in found)
        raise BenchlibError(f"{path}: expected {expected}, but found {listed}.")
    return found[0]


def _likeliest_task_files(folder: Path) -> list[Path]:
    """The files called `tasks`, or else the JSON Lines files, or else the JSON files."""
    found = _visible_json(folder.iterdir())
    called_tasks = [file for file in found if file.stem.lower() == "tasks"]
    json_lines = [file for file in found if file.suffix.lower() == ".jsonl"]
    return called_tasks or json_lines or found


def reply_files(folder: Path) -> list[Path]:
    """The JSON and JSON Lines files at any depth, sorted, without those whose name starts with a dot."""
    return _visible_json(folder.rglob("*"))


def _visible_json(paths: Iterable[Path]) -> list[Path]:
    return sorted(path for path in paths if is_json(path) and not path.name.startswith("."))


def hub_records(path: Path, split: str) -> list[Record] | None:
    """A split of a Hugging Face data set, or None if there is none: `readers.read_records` reads JSON."""
    rows = hub.rows(path, split)
    if rows is None:
        return None
    return [Record(row, f"{path}, row {number}") for number, row in enumerate(rows, 1)]


def image_values(record: Record, *names: str) -> list[Any]:
    """Every image that a record gives, in order: those under these names, then `NAME_0`, `NAME_1` and so on."""
    values: list[Any] = []
    for name in names:
        given = record.get(name)
        listed = given if isinstance(given, list) else [given]
        values += [value for value in listed if _is_given(value) and value not in values]
    unnumbered = dict(enumerate(values, 1))
    for number, name in numbered_fields(record, *names):
        value = record.get(name)
        if value != unnumbered.get(number):  # some files give the first image as both `image` and `image_1`
            values.append(value)
    return values


def numbered_fields(record: Record, *names: str) -> list[tuple[int, str]]:
    """The fields such as `NAME_2` or `NAME2` that have a value, each behind its number, in order."""
    pattern = re.compile(rf"({'|'.join(names)})_?(?P<number>\d+)")
    matches = [pattern.fullmatch(name) for name in record.values if _is_given(record.get(name))]
    return sorted((int(found["number"]), found.string) for found in matches if found)


def _is_given(value: Any) -> bool:
    if isinstance(value, dict):  # the Hub's pair of bytes and a path
        return any(value.values())
    return bool(value) and not readers.is_null(value)


def flat_answers(path: Path, fields: Collection[str]) -> dict[str, Any] | None:
    """The content of a file like `{ID: answer}`. None for a file of records, which have one of these fields."""
    values = [value for _, value in readers.read_json(path)]
    if len(values) > 1 or not isinstance(values[0], dict):
        return None
    if any(fold(name) in fields for name in values[0]):
        return None
    return values[0]


def check_protocol(protocol: str) -> None:
    if protocol not in PROTOCOLS:
        raise unknown("protocol", protocol, PROTOCOLS)


def check_timeout(timeout: float) -> None:
    if not 0 < timeout <= 3600:
        raise BenchlibError(f"timeout must be above 0 and at most 3,600 seconds, not {timeout}.")


def check_limit(limit: int | None) -> None:
    if limit is None:
        return
    if not isinstance(limit, int) or limit < 1:
        raise BenchlibError(f"limit must be a whole number from 1 up, not {limit!r}.")
