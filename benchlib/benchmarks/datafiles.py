"""Finds a benchmark's data files, makes a task of each of their rows, and checks the shared options."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any

from benchlib import files
from benchlib.benchmarks import hub
from benchlib.core import BenchlibError, Task, counted, unknown
from benchlib.files import images, readers
from benchlib.files.readers import Record, fold

PROTOCOLS = ["kit", "upstream"]
STARTER_NOTE = "These are benchlib's starter tasks: scores on them are not comparable with published scores."
Choose = Callable[[Sequence[Task]], Sequence[Task]]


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
    candidates = [] if names else json_files(path.iterdir())
    called_tasks = [file for file in candidates if file.stem.lower() == "tasks"]
    json_lines = [file for file in candidates if file.suffix.lower() == ".jsonl"]
    found = called_tasks or json_lines or candidates
    if not found:
        raise BenchlibError(f"{path}: expected {expected}.")
    if len(found) > 1:
        listed = ", ".join(file.name for file in found)
        raise BenchlibError(f"{path}: expected {expected}, but found {listed}.")
    return found[0]


def json_files(paths: Iterable[Path]) -> list[Path]:
    """The JSON and JSON Lines files among these, sorted, without those whose name starts with a dot."""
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
    return None if any(fold(name) in fields for name in values[0]) else values[0]


class Rows:
    """The `tasks` of some records, and the `faults` of those that were left out.

    A user cannot mend `official` data, so it loses only its faulty rows. If most are faulty, the copy is
    broken, and that is an error too. `twice` is the error for a repeated id, as in "{id!r} is used twice".
    """

    def __init__(
        self, records: Sequence[Record], make: Callable[[Record], Task], official: bool, twice: str
    ) -> None:
        self.official = official
        self.faults: list[BenchlibError] = []
        self.records: dict[str, Record] = {}  # by the id of their task

        def make_once(record: Record) -> Task:
            task = make(record)
            if task.id in self.records:
                raise record.error(twice.format(id=task.id))
            self.records[task.id] = record
            return task

        self.tasks = self._sound(records, make_once)

    def finished(self, tasks: Sequence[Task], finish: Callable[[Task], Task]) -> list[Task]:
        """Some of the tasks, after a step that takes too long for all of them, such as decoding images."""

        def finish_at_its_row(task: Task) -> Task:
            try:
                return finish(task)
            except BenchlibError as error:
                raise self.records[task.id].error(str(error).rstrip(".")) from error

        return self._sound(tasks, finish_at_its_row)

    def source(self, data: files.PathLike, hub_revision: str) -> dict[str, Any]:
        """What a run stores of where the tasks came from, and of the rows that were left out."""
        revision = hub_revision if data == "hub" else None
        left_out = {"faulty_rows": [str(fault) for fault in self.faults]} if self.faults else {}
        return {"data": str(data), "revision": revision, "official": self.official, **left_out}

    def _sound(self, items: Iterable[Any], make: Callable[[Any], Task]) -> list[Task]:
        tasks, faults = [], []
        for item in items:
            try:
                tasks.append(make(item))
            except BenchlibError as fault:
                if not self.official:
                    raise
                faults.append(fault)
        if len(faults) > len(tasks):
            raise faults[0]
        self.faults += faults
        return tasks


def with_sound_images(task: Task) -> Task:
    """The task, once each of its images has been decoded. A data set's are bytes that nothing has checked."""
    for number, data in enumerate(task.images, 1):
        try:
            images.to_pil(data)
        except BenchlibError as error:
            _, _, cause = str(error).partition(": ")
            raise BenchlibError(f"image {number} of {task.id}: {cause}") from error
    return task


def notes(source: Mapping[str, Any]) -> list[str]:
    """What any benchmark notes of its data: that it is only the starter set, or that rows were left out."""
    if source["data"] == "starter":
        return [STARTER_NOTE]
    if faults := source.get("faulty_rows"):
        return [
            f"Left out: {counted(len(faults), 'faulty row')} of the official data. {' '.join(faults[:3])}"
        ]
    return []


def check_protocol(protocol: str) -> None:
    if protocol not in PROTOCOLS:
        raise unknown("protocol", protocol, PROTOCOLS)


def check_timeout(timeout: float) -> None:
    if not 0 < timeout <= 3600:
        raise BenchlibError(f"timeout must be above 0 and at most 3,600 seconds, not {timeout}.")


def check_whole(name: str, value: Any, least: int, most: int | None = None) -> int:
    """The value of an option that counts something."""
    is_whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not is_whole or value < least or (most is not None and value > most):
        span = "up" if most is None else f"to {most:,}"
        raise BenchlibError(f"{name} must be a whole number from {least} {span}, not {value!r}.")
    return int(value)


def check_limit(limit: int | None) -> None:
    if limit is not None:
        check_whole("limit", limit, least=1)
