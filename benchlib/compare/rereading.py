"""Grades a run again in memory, where grading only reads each reply's text. The verdicts are cached."""

import contextlib
from collections.abc import Sequence
from typing import Any

from benchlib import benchmarks, cache, files, frames
from benchlib.compare import background
from benchlib.core import BenchlibError, Benchmark, Grade, Reply, Status, Task
from benchlib.records import Manifest, Row, row_key
from benchlib.replies import FAILED, imported

COLUMNS = ["task_id", "setting", "sample", "round", "score", "status", "extracted", "detail"]


def applies_to(manifest: Manifest) -> bool:
    """Whether grading this run neither runs code nor asks a judge."""
    if manifest["benchmark"] not in benchmarks.NAMES or manifest["rules"].get("judge"):
        return False
    return getattr(benchmarks.module(manifest["benchmark"]), "RUNS_NO_CODE", False)


def verdicts(run: str, protocol: str) -> list[list[Any]]:
    """The COLUMNS of each result, as `bl.grade` gives them under this protocol."""
    key = files.digest([frames.fingerprint(run), protocol, files.code_stamp()])
    entry = cache.get("regraded", key)
    if entry is None:
        entry = {"rows": _graded(run, protocol)}
        with contextlib.suppress(BenchlibError):  # a cache that cannot be written only costs time
            cache.put("regraded", key, entry)
    return entry["rows"]


def start(jobs: Sequence[tuple[str, str]]) -> None:
    """Fill the cache for these runs and protocols in a fork, from the last to the first. Nobody waits for it."""

    def fill() -> None:
        for run, protocol in reversed(jobs):
            verdicts(run, protocol)

    if jobs:
        background.start(fill)


def _graded(run: str, protocol: str) -> list[list[Any]]:
    manifest = frames.manifest(run)
    records: list[Any] = frames.stored_tasks(run)
    tasks = [Task(**{**record, "images": ()}) for record in records]
    rules = {**manifest["rules"], "protocol": protocol}
    bench = benchmarks.module(manifest["benchmark"]).build(tasks, manifest["source"], **rules)
    by_id = {task.id: task for task in bench}
    rows = []
    for key, row in {row_key(row): row for row in frames.stored_rows(run)}.items():
        grade = _grade(bench, by_id[row["task_id"]], row, was_imported=manifest["endpoint"] is None)
        rows.append([*key, grade.score, str(grade.status), grade.extracted, grade.detail])
    return rows


def _grade(bench: Benchmark, task: Task, row: Row, was_imported: bool) -> Grade:
    if row["reply"] is None:
        return Grade(Status.NOT_MEASURED)
    if was_imported:
        reply = imported(row["reply"], row["finish"])
    else:
        reply = Reply(row["reply"], reasoning=row["reasoning"] or "", finish=row["finish"])
    if reply.finish != FAILED:
        return bench.grade(task, reply)
    if bench.rules["protocol"] == "upstream":  # the authors take a failure's report for a reply
        return bench.grade(task, reply.raw)
    return Grade(Status.NOT_MEASURED)
