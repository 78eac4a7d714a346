"""Grades a run again in memory, where grading only reads each reply's text."""

from typing import Any

from benchlib import benchmarks
from benchlib.core import Benchmark, Grade, Reply, Status, Task
from benchlib.replies import FAILED, imported
from benchlib.runs import frames
from benchlib.runs.folder import Manifest, Row, row_key

COLUMNS = ["task_id", "setting", "sample", "round", "score", "status", "extracted", "detail"]


def applies_to(manifest: Manifest) -> bool:
    """Whether grading this run neither runs code nor asks a judge."""
    if manifest["benchmark"] not in benchmarks.NAMES or manifest["rules"].get("judge"):
        return False
    return getattr(benchmarks.module(manifest["benchmark"]), "RUNS_NO_CODE", False)


def verdicts(run: str, protocol: str) -> list[list[Any]]:
    """The COLUMNS of each result, as `bl.grade` gives them under this protocol."""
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
