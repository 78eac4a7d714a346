"""Writes a run as the authors' files, or as a submission to their EvalAI challenge."""

from pathlib import Path

import pandas as pd

from benchlib import files, frames
from benchlib.benchmarks.blink.grader import HIDDEN
from benchlib.benchmarks.blink.questions import CATEGORIES, SIZES, TEST_SIZES
from benchlib.core import BenchlibError, Status
from benchlib.progress import say


def _rows(run: Path) -> pd.DataFrame:
    """The last round, with the authors' `prediction`, and whether a row is `lost` for want of a reply or judge."""
    if frames.manifest(run)["rules"].get("rotate"):
        raise BenchlibError(f"{run} has rotated choices, so its letters are not the benchmark's.")
    frame = frames.read(run)
    frame = frame[frame["round"] == frame["round"].max()]
    lost = (frame.status == Status.NOT_MEASURED) & (frame.detail != HIDDEN)
    return frame.assign(prediction=frame.extracted.fillna("(Z)"), lost=lost)


def upstream(run: Path, out: Path) -> list[Path]:
    """`MODEL/TASK.json`, in a folder for each setting and sample."""
    if out.suffix.lower() == ".json":
        raise BenchlibError("BLINK has a file for each task: give a folder as --out.")
    frame = _rows(run)
    if frame.lost.all():
        raise BenchlibError(f"{run} has no measured sample to export.")
    if frame.lost.any():
        say(f"{frame.lost.sum()} samples were not measured, and are left out of the export.")
    key, written = {task.id: task.reference or "hidden" for task in frames.tasks(run)}, []
    groups = frame[~frame.lost].groupby(["model", "setting", "sample", "category"], sort=False)
    for (model, setting, sample, category), rows in groups:
        content: dict[str, list[dict[str, str]]] = {"val": [], "test": []}
        for idx, reply, prediction in zip(rows.task_id, rows.reply, rows.prediction, strict=True):
            entry = {"idx": idx, "answer": key[idx], "full_prediction": reply, "prediction": prediction}
            content["test" if idx.startswith("test_") else "val"].append(entry)
        name = f"{model} {setting}" + f" sample {sample}" * bool(frame["sample"].max())
        written.append(out / files.slug(name) / f"{files.slug(str(category))}.json")
        files.write(written[-1], files.encode(content, indent=2))
    return written


def evalai(run: Path, out: Path) -> list[Path]:
    """One object of test ids and letters, with `(Z)` for a reply that settles on none."""
    frame = _rows(run)
    ids = {
        f"test_{name}_{number + 1}"
        for name, (size, _) in CATEGORIES.items()
        for number in range(TEST_SIZES.get(name, size))
    }
    frame = frame[frame.task_id.str.startswith("test_")]
    if frame.empty:
        raise BenchlibError(f"{run} has no test question. EvalAI takes a run with split=test.")
    if strange := sorted(set(frame.task_id) - ids):
        raise BenchlibError(f"{run}: {strange[0]} is not one of BLINK's test questions.")
    if frame.task_id.duplicated().any():
        raise BenchlibError(f"{run} has several samples or settings, and EvalAI takes one answer a question.")
    if frame.lost.any():
        first = frame[frame.lost].iloc[0]
        raise BenchlibError(
            f"{run}: {frame.lost.sum()} questions were not measured, and would count as wrong. "
            f"Run it again to retry them. {first.task_id}: {first.detail}"
        )
    if len(frame) < SIZES["test"]:
        say(
            f"Not ready to submit: {SIZES['test'] - len(frame):,} of the {SIZES['test']:,} test questions are "
            "missing. Run all of them, or merge this file with the other parts."
        )
    if blank := frame.extracted.isna().sum():
        say(f"{blank} replies settle on no choice, and are written as (Z).")
    path = out if out.suffix.lower() == ".json" else out / f"{files.slug(frame.model.iloc[0])}.json"
    files.write(path, files.encode(dict(zip(frame.task_id, frame.prediction, strict=True)), indent=2))
    return [path]


EXPORTS = {"upstream": upstream, "evalai": evalai}
