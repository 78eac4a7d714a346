"""Reads HumanEval-V tasks from any of their sources."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from benchlib import files, images, readers
from benchlib.benchmarks import datafiles, hub, rows
from benchlib.coding.syntax import DEFINITIONS, IMPORTS, parse
from benchlib.core import BenchlibError, Task
from benchlib.readers import Record

REPOSITORY = "HumanEval-V/HumanEval-V-Benchmark"
REVISION = "8a3465c8cdcd25f65b3e13651e21cef9406e1799"
SIZE = 253
SIGNATURE = "function_signature"
DESCRIPTION = "ground_truth_diagram_description"
LAYOUTS = "one tasks.jsonl, a copy of the Hub's files or a save_to_disk folder"
OFFICIAL_ID = re.compile(r"q\d+(-\d+)?")


def read_tasks(data: files.PathLike, choose: rows.Choose = list) -> tuple[list[Task], dict[str, Any]]:
    """The chosen tasks, and where they came from."""
    path = datafiles.locate(data, "humaneval_v", _download)
    hub_records = datafiles.hub_records(path, "test")
    if hub_records is None:
        path = datafiles.task_file(path, LAYOUTS)
    records = readers.read_records(path) if hub_records is None else hub_records
    folder = path if path.is_dir() else path.parent
    if not records:
        raise BenchlibError(f"{path}: holds no task.")
    ids = [str(record.get("qid", "id", "task_id") or "").strip() for record in records]
    official = hub_records is not None and any(ids) and all(OFFICIAL_ID.fullmatch(qid) for qid in ids if qid)
    read = rows.Rows(
        records,
        lambda record: _task(record, folder),
        official or data == "hub",
        "the qid {id!r} is used twice",
    )
    tasks = list(choose(read.tasks))
    if hub_records is not None:
        tasks = read.finished(tasks, rows.with_sound_images)
    revision = REVISION if data == "hub" else None
    return tasks, {"data": str(data), "revision": revision, "official": read.official, **read.source()}


def _download() -> Path:
    return hub.download(REPOSITORY, REVISION, ["*.parquet"])


def _task(record: Record, folder: Path) -> Task:
    qid = record.text("qid", "id", "task_id").strip()
    signature = record.text(SIGNATURE, "signature")
    tests = record.text("test_script", "tests")
    _check_code(record, signature, tests)
    diagrams = datafiles.image_values(record, "diagram", "diagrams", "image", "images") or [
        record.get("file_name")
    ]
    seed_task = qid.partition("-")[0] if OFFICIAL_ID.fullmatch(qid) else qid  # q1-2 is a variant of q1
    return Task(
        id=qid,
        category=record.text("task_type", "category", default="Uncategorized").strip(),
        fields={SIGNATURE: signature, DESCRIPTION: record.text(DESCRIPTION, "description", default="")},
        images=[images.from_record(record, value, folder) for value in diagrams],
        reference=record.text("ground_truth_solution", "solution", default="") or None,
        cluster=record.text("cluster", default=seed_task),
        labels={"aspect": _aspects(record)},
        hidden={"tests": tests},
    )


def _aspects(record: Record) -> list[str]:
    """The capabilities that a task needs, from the Hub's mapping, a list or a single name."""
    aspects = record.get("capability_aspects") or []
    if isinstance(aspects, Mapping):
        return [str(name) for name, values in aspects.items() if values]
    if isinstance(aspects, list):
        return [str(name) for name in aspects]
    return [str(aspects)]


def _check_code(record: Record, signature: str, tests: str) -> None:
    """A faulty task would give every reply the same verdict, so it is refused before anything is paid for."""
    defines_solution = re.search(r"^def solution\b", signature, re.M)
    if not defines_solution or not parse(signature.rstrip() + "\n    pass"):
        raise record.error(
            f"{SIGNATURE} must be Python that ends with `def solution(...):` and its docstring"
        )
    tree = parse(tests)
    if tree is None:
        raise record.error("test_script is not valid Python")
    runs_nothing = all(isinstance(node, DEFINITIONS + IMPORTS) for node in tree.body)
    if runs_nothing or "solution" not in tests:
        raise record.error(
            "test_script must test `solution` when it is run: end it with a call such as test()"
        )
