"""Finds a benchmark's data files, makes a task of each of their rows, and checks the shared options."""

import contextlib
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any, TypeVar

from benchlib import files
from benchlib.benchmarks import hub
from benchlib.core import BenchlibError, Task, counted, unknown
from benchlib.files import images, readers, tables
from benchlib.files.readers import Record

MAX_ODD_SHARE = 0.01
PROTOCOLS = ["kit", "upstream"]
STARTER_NOTE = "These are benchlib's starter tasks: scores on them are not comparable with published scores."
Row = TypeVar("Row", bound=Record)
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


def task_file(path: Path, expected: str, names: Sequence[str] = ("tasks.jsonl", "tasks.json")) -> Path:
    """The path itself, or in that folder the first of these `names`, or else its only JSON file."""
    inside = json_files(path.glob("*"))
    for file in [path, *(path / name for name in names), *(inside if len(inside) == 1 else [])]:
        if file.is_file():
            return file
    raise BenchlibError(f"{path}: expected {expected}.")


def json_files(paths: Iterable[Path]) -> list[Path]:
    """The JSON and JSON Lines files among these, sorted, without those whose name starts with a dot."""
    return sorted(path for path in paths if is_json(path) and not path.name.startswith("."))


def hub_records(path: Path, split: str) -> list[Record]:
    """A split of a Hugging Face data set, as Parquet files or a `save_to_disk` folder. Empty if there is none."""
    patterns = (f"{split}*.parquet", f"*/{split}*.parquet", "data-*.arrow", f"{split}/data-*.arrow")
    inside = [file for pattern in patterns for file in path.glob(pattern)]
    parts = [path] if path.suffix.lower() == ".parquet" else inside
    return [record for part in sorted(parts) for record in tables.rows(part)]


def image_values(record: Record, *names: str) -> list[Any]:
    """Every image that a record gives, in order: those under these names, then `NAME_0`, `NAME_1` and so on."""
    values: list[Any] = []
    for name in names:
        given = record.get(name)
        listed = given if isinstance(given, list) else [given]
        values += [value for value in listed if is_given(value) and value not in values]
    unnumbered = dict(enumerate(values, 1))
    matches = [re.fullmatch(rf"(?:{'|'.join(names)})_?(\d+)", name) for name in record.values]
    for number, name in sorted((int(found[1]), found.string) for found in matches if found):
        value = record.get(name)
        if is_given(value) and value != unnumbered.get(number):  # `image` may be given again as `image_1`
            values.append(value)
    return values


def is_given(value: Any) -> bool:
    """Whether a cell holds an image, or names one."""
    if isinstance(value, dict):  # the Hub's pair of bytes and a path
        return any(value.values())
    return bool(value.strip() if isinstance(value, str) else readers.as_cell(value))


class Ambiguous(BenchlibError):
    """A row can be read in two ways, so its neighbours may be misread too. It always stops the load."""


class Rows:
    """The `tasks` of some records, and the `faults` of those that were left out.

    Whoever made the file, odd rows are left out and counted while they are a single one or under 1%. The records
    are read once and not kept.
    """

    def __init__(
        self,
        records: Iterable[Row],
        make: Callable[[Row], Task],
        official: bool = False,
    ) -> None:
        self.official = official
        self.faults: list[str] = []
        self.places: dict[str, str] = {}  # by the id of their task
        self.tasks: list[Task] = []
        self.count = 0
        for record in records:
            self.count += 1
            with self._left_out_if_odd(record.place):
                task = make(record)
                if task.id in self.places:
                    raise BenchlibError(f"the id {task.id!r} is used twice.")
                self.places[task.id] = record.place
                self.tasks.append(task)
        self._check(self.tasks)

    def finished(self, tasks: Sequence[Task], finish: Callable[[Task], Task]) -> list[Task]:
        """Some of the tasks, after a step that takes too long for all of them, such as decoding images."""
        done = []
        for task in tasks:
            with self._left_out_if_odd(self.places[task.id]):
                done.append(finish(task))
        self._check(done)
        return done

    def source(self, data: files.PathLike, hub_revision: str) -> dict[str, Any]:
        """What a run stores of where the tasks came from, and of the rows that were left out."""
        revision = hub_revision if data == "hub" else None
        left_out = {"faulty_rows": self.faults} if self.faults else {}
        return {"data": str(data), "revision": revision, "official": self.official, **left_out}

    @contextlib.contextmanager
    def _left_out_if_odd(self, place: str) -> Iterator[None]:
        try:
            yield
        except BenchlibError as error:
            fault = str(error) if str(error).startswith(place) else f"{place}: {error}"
            if isinstance(error, images.OutsideFolder | Ambiguous):
                raise type(error)(fault) from None
            self.faults.append(fault)

    def _check(self, kept: Sequence[Task]) -> None:
        if self.faults and (not kept or len(self.faults) >= max(2, MAX_ODD_SHARE * self.count)):
            raise BenchlibError(f"{self.faults[0]} Faulty rows: {len(self.faults):,} of {self.count:,}.")


def with_sound_images(task: Task) -> Task:
    """The task, once each of its images has been decoded. A data set's are bytes that nothing has checked."""
    for number, data in enumerate(task.images, 1):
        images.read(data, f"image {number} of {task.id}")
    return task


def notes(source: Mapping[str, Any]) -> list[str]:
    """What any benchmark notes of its data: that it is only the starter set, or that rows were left out."""
    if source["data"] == "starter":
        return [STARTER_NOTE]
    if faults := source.get("faulty_rows"):
        return [f"Left out: {counted(len(faults), 'faulty row')}. {' '.join(faults[:3])}"]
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
