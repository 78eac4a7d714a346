"""Finds and checks a benchmark's data files, and checks the options that the benchmarks share."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from benchlib import files
from benchlib.benchmarks import hub
from benchlib.core import BenchlibError, Task, unknown
from benchlib.readers import Record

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


def unique_tasks(read: Iterable[tuple[Record, Task]], twice: str) -> list[Task]:
    """The tasks, each given with its record, if no two share an id.

    `twice` is the error for a repeated id, such as "the qid {id!r} is used twice".
    """
    tasks: dict[str, Task] = {}
    for record, task in read:
        if task.id in tasks:
            raise record.error(twice.format(id=task.id))
        tasks[task.id] = task
    return list(tasks.values())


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
