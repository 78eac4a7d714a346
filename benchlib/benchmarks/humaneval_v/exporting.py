"""Writes a run as the authors' prediction files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from benchlib import files, stats
from benchlib.benchmarks.humaneval_v import upstream
from benchlib.benchmarks.humaneval_v.building import build
from benchlib.core import BenchlibError, Status, Task
from benchlib.progress import say
from benchlib.replies import FAILED
from benchlib.runs import frames
from benchlib.runs.folder import Manifest

EXPERIMENTS = {"v2c": "V2C", "v2c_cot": "V2C-CoT", "v2t2c": "V2T2C", "gt_t2c": "GT-T2C"}  # ours and theirs


def export(run: Path, out: Path) -> list[Path]:
    """Write the last round's predictions, and their executed copy and summary under the authors' rules."""
    manifest = frames.manifest(run)
    tasks = {task.id: task for task in frames.tasks(run)}
    results = _graded_upstream(run, manifest, list(tasks.values()))
    is_one_file = out.suffix.lower() == ".json"
    if is_one_file and results.setting.nunique() > 1:
        raise BenchlibError(f"{run} makes a file for each of its settings: give a folder as --out.")
    calls = {call["key"]: call for call in frames.calls(run).to_dict("records")}
    contents: dict[Path, Any] = {}
    for setting, rows in results.groupby("setting"):
        path = out if is_one_file else out / _file_name(manifest, str(setting))
        contents |= _contents(path, rows, manifest, tasks, calls)
    for path, content in contents.items():
        files.write(path, files.encode(content, indent=2))
    return list(contents)


def _graded_upstream(run: Path, manifest: Manifest, tasks: list[Task]) -> pd.DataFrame:
    """The last round's measured samples, graded again under the authors' rules."""
    from benchlib import grading  # it imports the runner, which loading tasks does not need

    rules = {**manifest["rules"], "protocol": "upstream"}
    frame = grading.grade(build(tasks, manifest["source"], **rules), run)
    frame = frame[frame["round"] == frame["round"].max()]
    measured = frame[(frame.status != Status.NOT_MEASURED) & (frame.finish != FAILED)]
    if measured.empty:
        raise BenchlibError(f"{run} has no measured sample to export.")
    if len(measured) < len(frame):
        say(f"{len(frame) - len(measured)} samples were not measured, and are left out of the export.")
    return measured


def _file_name(manifest: Manifest, setting: str) -> str:
    experiment = manifest["experiment"]
    kind = EXPERIMENTS.get(experiment, files.distinct_slug(experiment))
    for value in manifest["settings"][setting].values():
        kind += f"-{files.distinct_slug(str(value))}"
    if experiment == "v2t2c":
        kind += "_T2C"
    return _named(manifest, kind)


def _named(manifest: Manifest, kind: str) -> str:
    return f"{files.distinct_slug(manifest['model'])}_{kind}_sample_{manifest['samples']}.json"


def _contents(
    path: Path, rows: pd.DataFrame, manifest: Manifest, tasks: Mapping[str, Task], calls: Mapping[str, Any]
) -> dict[Path, Any]:
    """What to write for one setting: its predictions at `path`, and the files that go beside them."""
    calls_by_row = [[calls[key] for key in keys if key in calls] for keys in rows["calls"]]
    rows = rows.assign(prompt=[made[-1]["prompt"] if made else "" for made in calls_by_row])
    contents: dict[Path, Any] = {path: _predictions(rows)}
    if manifest["experiment"] == "v2t2c" and all(calls_by_row):
        descriptions = rows.assign(
            prompt=[made[0]["prompt"] for made in calls_by_row],
            reply=[made[0]["reply"] for made in calls_by_row],
        )
        contents[path.with_name(_named(manifest, "V2T"))] = _predictions(descriptions)
    executed = [_executed(tasks[str(qid)], group) for qid, group in rows.groupby("task_id", sort=False)]
    contents[path.with_stem(f"{path.stem}_executed")] = executed
    contents[path.with_stem(f"{path.stem}_summary")] = _summary(rows, manifest["samples"])
    return contents


def _predictions(rows: pd.DataFrame) -> list[dict[str, Any]]:
    groups = rows.groupby(["task_id", "prompt"], sort=False)
    return [
        {"qid": qid, "prompt": prompt, "predictions": list(group.reply)} for (qid, prompt), group in groups
    ]


def _executed(task: Task, rows: pd.DataFrame) -> dict[str, Any]:
    """One task's entry in the executed copy. The authors call a sample's number its `task_id`."""
    assembled = [upstream.assemble(task, text) for text in rows.reply]
    return {
        "qid": task.id,
        "prompts": list(rows.prompt),
        "predictions": list(rows.reply),
        "processed_predictions": [code for code, _ in assembled],
        "concatenated_predictions": [program for _, program in assembled],
        "results": [
            {"qid": task.id, "task_id": number, "passed": row.score == 1, "result": _result(row)}
            for number, row in enumerate(rows.itertuples())
        ],
    }


def _result(row: Any) -> str:
    if row.score == 1:
        return "passed"
    if not row.parsed:
        return f"Pylint failed:\n{row.detail}"  # the authors count the results that start with "Pylint"
    return row.detail


def _summary(rows: pd.DataFrame, samples: int) -> dict[str, Any]:
    k = 3 if samples >= 3 else 1
    return {
        "scores": {f"pass@{k}": round(100 * stats.score(rows, k=k).score.item(), 1)},
        "parse_success_rate": round(100 * rows.parsed.astype(float).mean(), 1),
    }
