"""Reads BlinkCode tasks from any of their sources."""

import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchlib import files, images, progress, readers
from benchlib.benchmarks import datafiles
from benchlib.coding.extract import parse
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
Choose = Callable[[Sequence[Task]], Sequence[Task]]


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
        read = ((record, _task(record)) for record in records)
        self.tasks = datafiles.unique_tasks(read, "the task {id} is there twice")
        if not self.tasks:
            raise BenchlibError(f"{self.path}: holds no task.")
        self._records = {task.id: record for task, record in zip(self.tasks, records, strict=True)}

    def source(self) -> dict[str, Any]:
        """Where the tasks came from, as a run stores it."""
        official_paths = all(OFFICIAL_PATH.fullmatch(task.hidden["path"]) for task in self.tasks)
        return {
            "data": str(self.data),
            "revision": REVISION if self.data == "hub" else None,
            "official": self.path.name == "dataset.jsonl" and official_paths,
        }

    def with_pictures(self, tasks: Sequence[Task]) -> list[Task]:
        """These tasks with their pictures, which are downloaded where that is needed."""
        if self.data == "hub":
            new = [task for task in tasks if not (self.path.parent / task.hidden["path"]).exists()]
            if new:
                progress.say(f"Downloading {len(new)} BlinkCode pictures.")
        with ThreadPoolExecutor(8) as pool:
            return list(pool.map(self._with_picture, tasks))

    def _with_picture(self, task: Task) -> Task:
        try:
            return replace(task, images=[images.read(self._picture_file(task.hidden["path"]))])
        except BenchlibError as error:
            raise self._records[task.id].error(str(error).rstrip(".")) from error

    def _picture_file(self, name: str) -> Path:
        if self.data != "hub":
            return self.path.parent / name
        if not OFFICIAL_PATH.fullmatch(name):
            raise BenchlibError(f"{name!r} is not the path of one of the benchmark's pictures")
        return download(f"data/{name}")


def download(name: str, sha256: str | None = None) -> Path:
    """A file of the authors' repository at the pinned commit."""
    return files.download(f"{URL}/{name}", sha256, f"blinkcode/{REVISION[:12]}/{name}")


def identify(record: Record) -> tuple[str, str]:
    """A record's task id, such as SVG_12, and its type."""
    given = record.text("type", "category")
    for kind in TYPES:
        if readers.fold(kind) == readers.fold(given):
            return f"{kind}_{record.text('id').strip()}", kind
    raise record.error(str(unknown("type", given, TYPES)).rstrip("."))


def entry(task: Task) -> str:
    """The name of the function that a coding task tests."""
    return task.fields["function_name"].partition("(")[0].strip()


def _task(record: Record) -> Task:
    name, kind = identify(record)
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


def _check_code(record: Record, task: Task) -> None:
    """A faulty task would give every reply the same verdict, so it is refused before anything is paid for."""
    if not entry(task).isidentifier():
        raise record.error("function_name must be a name, with or without its arguments")
    tests = task.hidden["tests"]
    if not parse(tests) or not re.search(r"^def check\(\s*\w", tests, re.M):
        raise record.error("evaluation_function must be valid Python that defines check(candidate)")
