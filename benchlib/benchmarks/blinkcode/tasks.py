"""Reads BlinkCode tasks from any of their sources."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchlib import files, images, progress, readers
from benchlib.benchmarks import datafiles, rows
from benchlib.coding.syntax import parse
from benchlib.core import BenchlibError, Task, unknown
from benchlib.readers import Record

REVISION = "fe940f0ef3f4ddcd7f673c144f84b685494df8f3"
URL = f"https://raw.githubusercontent.com/YJQuantumLeap/BlinkCode/{REVISION}"
SIZE = 1000
CODING = ("HumanEval-V", "MBPP-V", "GSM8K-V", "MATH-V")
FIGURES = ("Webpage", "Matplotlib", "SVG", "TikZ")
TYPES = (*CODING, *FIGURES, "VP")
OFFICIAL_PATH = re.compile(r"[\w-]+/images/\d+\.\w+")
FILE_NAMES = ("dataset.jsonl", "data/dataset.jsonl", "tasks.jsonl", "dataset.json", "tasks.json")
LAYOUTS = "dataset.jsonl, data/dataset.jsonl or tasks.jsonl in this folder"
Choose = rows.Choose


def read_tasks(data: files.PathLike, choose: Choose = list) -> tuple[list[Task], dict[str, Any]]:
    """The chosen tasks, and where they came from. Only their pictures are read or downloaded."""
    task_file = TaskFile(data)
    return task_file.with_pictures(choose(task_file.tasks)), task_file.source()


class TaskFile:
    """The file of tasks that `data` means. Its `tasks` have no pictures yet."""

    def __init__(self, data: files.PathLike) -> None:
        self.data = data
        place = datafiles.locate(data, "blinkcode", lambda: download("data/dataset.jsonl"))
        self.path = datafiles.task_file(place, LAYOUTS, FILE_NAMES)
        records = readers.read_records(self.path)
        if not records:
            raise BenchlibError(f"{self.path}: holds no task.")
        official = data == "hub" or (self.path.name == "dataset.jsonl" and _have_official_paths(records))
        self.rows = rows.Rows(records, _task, official, "the task {id} is there twice")
        self.tasks = self.rows.tasks

    def source(self) -> dict[str, Any]:
        """Where the tasks came from, as a run stores it."""
        return {
            "data": str(self.data),
            "revision": REVISION if self.data == "hub" else None,
            "official": self.rows.official,
            **self.rows.source(),
        }

    def with_pictures(self, tasks: Sequence[Task]) -> list[Task]:
        """These tasks with their pictures, which are downloaded where that is needed."""
        if self.data == "hub":
            self._download_pictures([task.hidden["path"] for task in tasks])
        return self.rows.finished(tasks, self._with_picture)

    def _download_pictures(self, names: Sequence[str]) -> None:
        """A failed download is no fault of its row, so it stops the loading."""
        wanted = [name for name in dict.fromkeys(names) if OFFICIAL_PATH.fullmatch(name)]
        new = [f"data/{name}" for name in wanted if not (self.path.parent / name).exists()]
        if new:
            progress.say(f"Downloading {len(new)} BlinkCode pictures.")
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(download, new))

    def _with_picture(self, task: Task) -> Task:
        name = task.hidden["path"]
        if self.data == "hub" and not OFFICIAL_PATH.fullmatch(name):
            raise BenchlibError(f"{name!r} is not the path of one of the benchmark's pictures.")
        return replace(task, images=[images.read(self.path.parent / name)])


def _have_official_paths(records: Sequence[Record]) -> bool:
    paths = [str(record.get("path", "image") or "").strip().replace("\\", "/") for record in records]
    return any(paths) and all(OFFICIAL_PATH.fullmatch(path) for path in paths if path)


def download(name: str, sha256: str | None = None) -> Path:
    """A file of the authors' repository at the pinned commit."""
    return files.download(f"{URL}/{name}", sha256, f"blinkcode/{REVISION[:12]}/{name}")


def identify(record: Record) -> tuple[str, str]:
    """A record's task id, such as SVG_12, and its type."""
    given = record.text("type", "category")
    for kind in TYPES:
        if readers.fold(kind) == readers.fold(given):
            number = record.text("id").strip()
            if isinstance(record.get("id"), float):  # as pandas writes a column that has a gap
                number = number.removesuffix(".0")
            return f"{kind}_{number}", kind
    raise record.error(str(unknown("type", given, TYPES)).rstrip("."))


def entry(task: Task) -> str:
    """The name of the function that a coding task tests."""
    return task.fields["function_name"].partition("(")[0].strip()


def _task(record: Record) -> Task:
    name, kind = identify(record)
    if _has_several_pictures(record):
        raise record.error("a BlinkCode task has one picture, given as 'path'. Join several into one")
    solution = record.text("solution", default="") or None
    hidden = {"id": record.get("id"), "path": record.text("path", "image").strip().replace("\\", "/")}
    if kind == "VP":
        fields = {"query": record.text("query"), "ocr_result": record.text("ocr_result", default="")}
        answer = record.text("reference_answer")
        return Task(name, kind, fields, reference=answer, hidden={**hidden, "solution": solution})
    if kind in FIGURES:
        return Task(name, kind, {}, reference=solution, hidden=hidden)
    tests = record.text("evaluation_function")
    fields = {"function_name": record.text("function_name").strip()}
    task = Task(name, kind, fields, reference=solution, hidden={**hidden, "tests": tests})
    _check_code(record, task)
    return task


def _has_several_pictures(record: Record) -> bool:
    first = record.get("path", "image")
    further = [record.get(name) for _, name in datafiles.numbered_fields(record, "path", "image")]
    return first is not None and any(value != first for value in further)


def _check_code(record: Record, task: Task) -> None:
    """A faulty task would give every reply the same verdict, so it is refused before anything is paid for."""
    if not entry(task).isidentifier():
        raise record.error("function_name must be a name, with or without its arguments")
    tests = task.hidden["tests"]
    if not parse(tests) or not re.search(r"^def check\(\s*\w", tests, re.M):
        raise record.error("evaluation_function must be valid Python that defines check(candidate)")
