"""Writes a run as the authors' `output_N.jsonl` and `output_N_results.jsonl` files."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from benchlib import files
from benchlib.benchmarks import datafiles
from benchlib.benchmarks.blinkcode.tasks import FIGURES
from benchlib.core import BenchlibError, Status, Task
from benchlib.progress import say
from benchlib.replies import FAILED
from benchlib.runs import frames

NO_PICTURE = "4 4 4"  # the authors' marks for a figure that was not drawn


def export(run: Path, out: Path) -> list[Path]:
    """Write each round's replies, and the run's own verdicts on them."""
    if datafiles.is_json(out):
        raise BenchlibError("BlinkCode has two files for each round: give a folder as --out.")
    frame = frames.read(run)
    tasks = {task.id: task for task in frames.tasks(run)}
    if frame.reply.isna().all():
        raise BenchlibError(f"{run} has no reply to export.")
    not_measured = (frame.status == Status.NOT_MEASURED).sum()
    if not_measured:
        say(f"{not_measured} results were not measured, and are left out of the results files.")
    folders = {setting: _folder(out, setting, frame.model.iloc[0]) for setting in frame.setting.unique()}
    contents: dict[Path, list[dict[str, Any]]] = defaultdict(list)
    for row in frame.astype(object).where(frame.notna(), None).to_dict("records"):
        if row["reply"] is None:
            continue
        task = tasks[row["task_id"]]
        folder = folders[row["setting"]]
        line = _line(task, row)
        contents[folder / f"output_{row['round']}.jsonl"].append(line)
        if row["score"] is not None:
            result = {**_identity(task), **_verdict(task, row), "original": line}
            contents[folder / f"output_{row['round']}_results.jsonl"].append(result)
    for path, lines in contents.items():
        files.write(path, map(files.encode, lines))
    return list(contents)


def _folder(out: Path, setting: str, model: str) -> Path:
    """Where a setting's files go. Their names do not tell models apart, so a second model gets a subfolder."""
    folder = out / files.distinct_slug(setting) if setting else out
    exported = folder / "output_0.jsonl"
    if exported.exists() and any(line.get("model") != model for _, line in files.journal(exported)):
        return folder / files.distinct_slug(model)
    return folder


def _identity(task: Task) -> dict[str, Any]:
    return {"id": task.hidden["id"], "path": task.hidden["path"], "type": task.category}


def _line(task: Task, row: Mapping[Any, Any]) -> dict[str, Any]:
    """A task with one reply to it."""
    line = {**_identity(task), **task.fields}
    if "tests" in task.hidden:
        line["evaluation_function"] = task.hidden["tests"]
    if task.category == "VP":
        line["reference_answer"] = task.reference
    was_null = row["finish"] == FAILED and not row["reply"]
    line["MLLM_answer"] = None if was_null else row["reply"]
    line["model"] = row["model"]
    if row["finish"] in ("length", "refusal"):
        line["finish"] = row["finish"]
    if row["sample"]:
        line["sample"] = row["sample"]
    return line


def _verdict(task: Task, row: Mapping[Any, Any]) -> dict[str, Any]:
    if task.category not in FIGURES:
        passed = row["score"] == 1
        return {"passed": passed, "error_type": "" if passed else row["detail"]}
    judged = row["status"] == Status.JUDGED
    marks = row["marks"] if judged else NO_PICTURE
    return {
        "error_type": "True" if judged else row["detail"],
        "score": round(4 * row["score"]),
        "Score_for_each_item": f"score: {marks}",
        "MLLM_evaluate": row["detail"] if judged else {},
    }
