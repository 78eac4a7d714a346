"""The files of replies of BLINK's authors, to download, read and write."""

import json
import re
import zipfile
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from benchlib import files
from benchlib.asking.progress import say
from benchlib.benchmarks.blink.categories import (
    CATEGORIES,
    SIZES,
    is_test_question,
    official_id,
    split_of,
)
from benchlib.choices.questions import index_of, label
from benchlib.choices.verdicts import HIDDEN
from benchlib.core import BenchlibError, Status
from benchlib.files import readers
from benchlib.files.readers import fold
from benchlib.runs import frames

STORED = "stored_prediction"  # the label under which an imported task keeps its file's `prediction`
NO_CHOICE = "(Z)"  # the authors' prediction for a reply that settles on no choice
COMMIT = "2d6a779be4aa1ad0d38d7aa539bcb43b6dd81592"
ARCHIVE_URL = f"https://github.com/zeyofu/BLINK_Benchmark/archive/{COMMIT}.zip"
KEY_URL = f"https://raw.githubusercontent.com/zeyofu/BLINK_Benchmark/{COMMIT}/eval/val_answers.json"
# A file of replies in the archive. Its two partial folders have a `*` in their names, and do not match.
ARCHIVED_REPLIES = re.compile(r"[^/]+/eval/saved_outputs/(?P<model>\w[\w.-]*)/(?P<task>[\w -]+)\.json")
KEY_FILE = "val_answers.json"


# Reading their files


def read_key(path: Path) -> dict[str, str]:
    """The answers of a key file by id, without the hidden ones."""
    content = readers.read_json(path)
    if not isinstance(content, dict):
        raise BenchlibError(f"{path}: expected an object of ids and answers.")
    key = {}
    for idx, answer in content.items():
        if (place := index_of(answer)) is not None:
            key[official_id(idx)] = label(place)
        elif fold(answer or "") not in ("hidden", ""):
            raise BenchlibError(
                f"{path}, {idx}: the answer must be a letter such as (B), not {answer!r:.40}."
            )
    return key


def download_replies() -> Path:
    """Fetch the `val` replies of the authors' 19 models, unless they are in the cache.

    Returns:
        A folder with a folder for each model, to give to `bl.grade`.

    Example:
        >>> import benchlib as bl
        >>> from benchlib.benchmarks import blink
        >>> frame = bl.grade("blink", blink.download_replies())  # doctest: +SKIP
    """
    folder = files.cache_folder() / "downloads" / "blink" / f"replies-{COMMIT[:8]}"
    if (folder / ".complete").exists():
        return folder
    archive = files.download(ARCHIVE_URL, None, f"blink/{COMMIT}.zip")
    try:
        with zipfile.ZipFile(archive) as opened:
            for found in filter(None, map(ARCHIVED_REPLIES.fullmatch, opened.namelist())):
                rows = json.loads(opened.read(found.string))["val"]
                files.write(folder / found["model"] / f"{found['task']}.json", files.encode({"val": rows}))
    except (zipfile.BadZipFile, ValueError, KeyError) as error:
        archive.unlink()
        raise BenchlibError(f"{ARCHIVE_URL} did not give the authors' archive ({error}).") from error
    files.write(folder / ".complete", b"")
    return folder


def find_key_file(origin: Path, lacking: str) -> Path:
    """The key file beside the replies or one folder up, or else the authors'. `lacking` is an id that needs it."""
    for folder in origin.resolve().parents[:2]:
        if (folder / KEY_FILE).is_file():
            return folder / KEY_FILE
    try:
        return files.download(KEY_URL, None, f"blink/{KEY_FILE}")
    except BenchlibError as error:
        raise BenchlibError(f"{origin}: {lacking} has no answer, so give --data. {error}") from error


# Writing their files


def _last_round(run: Path) -> pd.DataFrame:
    """The last round, with the letter as the authors write it (`prediction`) and the failed requests (`lost`)."""
    if frames.manifest(run)["rules"].get("rotate"):
        raise BenchlibError(f"{run} has rotated choices, so its letters are not the benchmark's.")
    frame = frames.read(run)
    frame = frame[frame["round"] == frame["round"].max()]
    lost = (frame.status == Status.NOT_MEASURED) & (frame.detail != HIDDEN)
    return frame.assign(prediction=frame.extracted.fillna(NO_CHOICE), lost=lost)


def export(run: Path, out: Path) -> list[Path]:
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
        name = f"{model} {setting} sample {sample}" if several_samples else f"{model} {setting}"
        content = files.encode(_entries_by_split(rows, key), indent=2)
        # The authors' files have both spellings of a task's name, and their `evaluate.py` opens the one with spaces.
        spaced = str(stem).replace("_", " ") if stem in CATEGORIES else stem
        for spelling in dict.fromkeys([stem, spaced]):
            path = out / files.distinct_slug(name) / f"{spelling}.json"
            files.write(path, content)
            written.append(path)
    return written


def _entries_by_split(rows: pd.DataFrame, key: Mapping[str, str]) -> dict[str, list[dict[str, str]]]:
    """What one of the authors' files holds."""
    content: dict[str, list[dict[str, str]]] = {"val": [], "test": []}
    for idx, reply, prediction in zip(rows.task_id, rows.reply, rows.prediction, strict=True):
        split = "test" if split_of(idx) == "test" else "val"
        entry = {"idx": idx, "answer": key[idx], "full_prediction": reply, "prediction": prediction}
        content[split].append(entry)
    return content


def export_evalai(run: Path, out: Path) -> list[Path]:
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
    strange = [idx for idx in frame.task_id if not is_test_question(idx)]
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
