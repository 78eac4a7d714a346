"""Reads BlinkCode tasks from any of their sources."""

import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchlib import files, images, progress, readers
from benchlib.benchmarks import hub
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
Choose = Callable[[Sequence[Task]], Sequence[Task]]


def read_tasks(data: files.PathLike, choose: Choose = list) -> tuple[list[Task], dict[str, Any]]:
    """The chosen tasks, and where they came from. Only their pictures are read or downloaded."""
    if data == "hub":
        path = download("data/dataset.jsonl")
    else:
        path = files.shipped("data", "blinkcode", "starter") if data == "starter" else hub.local_path(data)
        path = _task_file(path)
    tasks: dict[str, Task] = {}
    records: dict[str, Record] = {}
    for record in readers.read_records(path):
        task = _task(record)
        if tasks.setdefault(task.id, task) is not task:
            raise record.error(f"the task {task.id} is there twice")
        records[task.id] = record
    if not tasks:
        raise BenchlibError(f"{path}: holds no task.")

    def with_picture(task: Task) -> Task:
        name = task.hidden["path"]
        try:
            if data == "hub" and not OFFICIAL_PATH.fullmatch(name):
                raise BenchlibError(f"{name!r} is not the path of one of the benchmark's pictures")
            file = download(f"data/{name}") if data == "hub" else path.parent / name
            return replace(task, images=[images.read(file)])
        except BenchlibError as error:
            raise records[task.id].error(str(error).rstrip(".")) from error

    chosen = choose(list(tasks.values()))
    if data == "hub" and (new := sum(not (path.parent / task.hidden["path"]).exists() for task in chosen)):
        progress.say(f"Downloading {new} BlinkCode pictures.")
    with ThreadPoolExecutor(8) as pool:
        loaded = list(pool.map(with_picture, chosen))
    laid_out = all(OFFICIAL_PATH.fullmatch(task.hidden["path"]) for task in tasks.values())
    return loaded, {
        "data": str(data),
        "revision": REVISION if data == "hub" else None,
        "official": path.name == "dataset.jsonl" and laid_out,
    }


def download(name: str, sha256: str | None = None) -> Path:
    """A file of the authors' repository at the pinned commit."""
    return files.download(f"{URL}/{name}", sha256, f"blinkcode/{REVISION[:12]}/{name}")


def _task_file(path: Path) -> Path:
    if path.is_file():
        return path
    for name in ("dataset.jsonl", "data/dataset.jsonl", "tasks.jsonl", "dataset.json", "tasks.json"):
        if (path / name).is_file():
            return path / name
    raise BenchlibError(f"{path}: expected dataset.jsonl, data/dataset.jsonl or tasks.jsonl in this folder.")


def identify(record: Record) -> tuple[str, str]:
    """A record's task id, such as SVG_12, and its type."""
    given = record.text("type", "category")
    kind = next((kind for kind in TYPES if readers.fold(kind) == readers.fold(given)), None)
    if kind is None:
        raise record.error(str(unknown("type", given, TYPES)).rstrip("."))
    return f"{kind}_{record.text('id').strip()}", kind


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
    # A faulty task would give every reply the same verdict, so it is refused before anything is paid for.
    if not entry(task).isidentifier():
        raise record.error("function_name must be a name, with or without its arguments")
    if not (parse(tests) and re.search(r"^def check\(\s*\w", tests, re.M)):
        raise record.error("evaluation_function must be valid Python that defines check(candidate)")
    return task
