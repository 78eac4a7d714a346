"""Reads HumanEval-V tasks from any of their sources."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from benchlib import files, images, readers
from benchlib.benchmarks import hub
from benchlib.coding.extract import DEFINITIONS, IMPORTS, parse
from benchlib.core import BenchlibError, Task
from benchlib.readers import Record

REPOSITORY, REVISION = "HumanEval-V/HumanEval-V-Benchmark", "8a3465c8cdcd25f65b3e13651e21cef9406e1799"
SIZE = 253
SIGNATURE, DESCRIPTION = "function_signature", "ground_truth_diagram_description"
OFFICIAL_ID = re.compile(r"q\d+(-\d+)?")


def read_tasks(data: files.PathLike) -> tuple[list[Task], dict[str, Any]]:
    """All tasks, and where they came from."""
    if data == "hub":
        path = hub.download(REPOSITORY, REVISION, ["*.parquet"])
    else:
        path = files.shipped("data", "humaneval_v", "starter") if data == "starter" else hub.local_path(data)
    rows = hub.rows(path, "test")
    if rows is None:
        path = _task_file(path)
        records = readers.read_records(path)
    else:
        records = [Record(row, f"{path}, row {number}") for number, row in enumerate(rows, 1)]
    tasks: dict[str, Task] = {}
    for record in records:
        task = _task(record, path if path.is_dir() else path.parent)
        if tasks.setdefault(task.id, task) is not task:
            raise record.error(f"the qid {task.id!r} is used twice")
    if not tasks:
        raise BenchlibError(f"{path}: holds no task.")
    official = rows is not None and all(map(OFFICIAL_ID.fullmatch, tasks))
    return list(tasks.values()), {
        "data": str(data),
        "revision": REVISION if data == "hub" else None,
        "official": official,
    }


def _task_file(path: Path) -> Path:
    if path.is_file():
        return path
    found = [
        file
        for file in sorted(path.iterdir())
        if file.suffix.lower() in (".jsonl", ".json") and file.name[0] != "."
    ]
    named = [file for file in found if file.stem.lower() == "tasks"]
    found = named or [file for file in found if file.suffix.lower() == ".jsonl"] or found
    if len(found) != 1:
        raise BenchlibError(
            f"{path}: expected one tasks.jsonl, a copy of the Hub's files or a save_to_disk folder"
            + (f", but found {', '.join(file.name for file in found)}." if found else ".")
        )
    return found[0]


def _task(record: Record, folder: Path) -> Task:
    qid = record.text("qid", "id", "task_id").strip()
    signature, tests = record.text(SIGNATURE, "signature"), record.text("test_script", "tests")
    _check_code(record, signature, tests)
    aspects = record.get("capability_aspects") or {}
    if isinstance(aspects, Mapping):
        aspects = [name for name, values in aspects.items() if values]
    return Task(
        id=qid,
        category=record.text("task_type", "category", default="Uncategorized").strip(),
        fields={SIGNATURE: signature, DESCRIPTION: record.text(DESCRIPTION, "description", default="")},
        images=[images.from_record(record, record.get("diagram", "image", "file_name"), folder)],
        reference=record.text("ground_truth_solution", "solution", default="") or None,
        cluster=record.text("cluster", default=qid.partition("-")[0] if OFFICIAL_ID.fullmatch(qid) else qid),
        labels={"aspect": [str(name) for name in aspects] if isinstance(aspects, list) else [str(aspects)]},
        hidden={"tests": tests},
    )


def _check_code(record: Record, signature: str, tests: str) -> None:
    """A faulty task would give every reply the same verdict, so it is refused before anything is paid for."""
    if not (re.search(r"^def solution\b", signature, re.M) and parse(signature.rstrip() + "\n    pass")):
        raise record.error(
            f"{SIGNATURE} must be Python that ends with `def solution(...):` and its docstring"
        )
    if not (tree := parse(tests)):
        raise record.error("test_script is not valid Python")
    if "solution" not in tests or all(isinstance(node, DEFINITIONS + IMPORTS) for node in tree.body):
        raise record.error(
            "test_script must test `solution` when it is run: end it with a call such as test()"
        )
