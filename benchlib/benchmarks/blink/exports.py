"""Writes a run as the authors' files, or as a submission to their EvalAI challenge."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from benchlib import files
from benchlib.benchmarks.blink.grader import NO_CHOICE
from benchlib.benchmarks.blink.questions import CATEGORIES, SIZES, TEST_SIZES, split_of
from benchlib.choices.verdicts import HIDDEN
from benchlib.core import BenchlibError, Status
from benchlib.progress import say
from benchlib.runs import frames


def _last_round(run: Path) -> pd.DataFrame:
    """The run's last round, with two more columns.

    `prediction` is the letter as the authors write it, and `lost` marks the rows whose request or judge failed.
    """
    if frames.manifest(run)["rules"].get("rotate"):
        raise BenchlibError(f"{run} has rotated choices, so its letters are not the benchmark's.")
    frame = frames.read(run)
    frame = frame[frame["round"] == frame["round"].max()]
    lost = (frame.status == Status.NOT_MEASURED) & (frame.detail != HIDDEN)
    return frame.assign(prediction=frame.extracted.fillna(NO_CHOICE), lost=lost)


def upstream(run: Path, out: Path) -> list[Path]:
    """Write `MODEL/TASK.json`, in a folder for each setting and sample."""
    if out.suffix.lower() == ".json":
        raise BenchlibError("BLINK has a file for each category: give a folder as --out.")
    frame = _last_round(run)
    if frame.lost.all():
        raise BenchlibError(f"{run} has no measured sample to export.")
    if frame.lost.any():
        say(f"{frame.lost.sum()} samples were not measured, and are left out of the export.")
    key = {task.id: task.reference or "hidden" for task in frames.tasks(run)}
    several_samples = frame["sample"].max() > 0
    written = []
    frame = frame.assign(stem=frame.category.map(files.distinct_slug))
    groups = frame[~frame.lost].groupby(["model", "setting", "sample", "stem"], sort=False)
    for (model, setting, sample, stem), rows in groups:
        name = f"{model} {setting}"
        if several_samples:
            name += f" sample {sample}"
        content = files.encode(_entries_by_split(rows, key), indent=2)
        for file_name in _file_names(str(stem)):
            path = out / files.distinct_slug(name) / file_name
            files.write(path, content)
            written.append(path)
    return written


def _file_names(stem: str) -> list[str]:
    """The authors' files have both spellings of a task's name, and their `evaluate.py` opens the one with spaces."""
    if stem in CATEGORIES and "_" in stem:
        return [f"{stem}.json", f"{stem.replace('_', ' ')}.json"]
    return [f"{stem}.json"]


def _entries_by_split(rows: pd.DataFrame, key: Mapping[str, str]) -> dict[str, list[dict[str, str]]]:
    """What one of the authors' files holds."""
    content: dict[str, list[dict[str, str]]] = {"val": [], "test": []}
    for idx, reply, prediction in zip(rows.task_id, rows.reply, rows.prediction, strict=True):
        split = "test" if split_of(idx) == "test" else "val"
        entry = {"idx": idx, "answer": key[idx], "full_prediction": reply, "prediction": prediction}
        content[split].append(entry)
    return content


def evalai(run: Path, out: Path) -> list[Path]:
    """Write one object of test ids and letters, with `(Z)` for a reply that settles on none."""
    frame = _last_round(run)
    frame = frame[frame.task_id.str.startswith("test_")]
    _check_submission(run, frame)
    missing = SIZES["test"] - len(frame)
    if missing > 0:
        say(
            f"Not ready to submit: {missing:,} of the {SIZES['test']:,} test questions are "
            "missing. Run all of them, or merge this file with the other parts."
        )
    unanswered = frame.extracted.isna().sum()
    if unanswered:
        say(f"{unanswered} replies settle on no choice, and are written as (Z).")
    path = out if out.suffix.lower() == ".json" else out / f"{files.distinct_slug(frame.model.iloc[0])}.json"
    predictions = dict(zip(frame.task_id, frame.prediction, strict=True))
    files.write(path, files.encode(predictions, indent=2))
    return [path]


def _check_submission(run: Path, frame: pd.DataFrame) -> None:
    """Refuse rows that EvalAI would not take, or would score wrongly."""
    if frame.empty:
        raise BenchlibError(f"{run} has no test question. EvalAI takes a run with split=test.")
    strange = set(frame.task_id) - _test_ids()
    if strange:
        raise BenchlibError(f"{run}: {min(strange)} is not one of BLINK's test questions.")
    if frame.task_id.duplicated().any():
        raise BenchlibError(f"{run} has several samples or settings, and EvalAI takes one answer a question.")
    if frame.lost.any():
        first = frame[frame.lost].iloc[0]
        raise BenchlibError(
            f"{run}: {frame.lost.sum()} questions were not measured, and would count as wrong. "
            f"Run it again to retry them. {first.task_id}: {first.detail}"
        )


def _test_ids() -> set[str]:
    ids: set[str] = set()
    for category, (val_size, _) in CATEGORIES.items():
        size = TEST_SIZES.get(category, val_size)
        ids.update(f"test_{category}_{number}" for number in range(1, size + 1))
    return ids


EXPORTS = {"upstream": upstream, "evalai": evalai}
