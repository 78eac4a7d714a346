"""The files of replies of BLINK's authors, to download, read and write."""

import json
import re
import zipfile
from pathlib import Path

import pandas as pd

from benchlib import files
from benchlib.asking.progress import say
from benchlib.benchmarks.blink.categories import CATEGORIES, TEST_IDS, official_id, split_of
from benchlib.choices.questions import index_of, label
from benchlib.choices.verdicts import HIDDEN
from benchlib.core import BenchlibError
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
FIELDS = ["idx", "answer", "full_prediction", "prediction"]  # of a row in their files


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
            raise BenchlibError(f"{path}, {idx}: the answer must be a letter, not {answer!r:.40}.")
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
    """The last round, with the authors' `FIELDS`, and whether the request failed (`lost`)."""
    if frames.manifest(run)["rules"].get("rotate"):
        raise BenchlibError(f"{run} has rotated choices, so its letters are not the benchmark's.")
    frame = frames.read(run)
    frame = frame[frame["round"] == frame["round"].max()]
    return frame.assign(
        idx=frame.task_id,
        answer=frame.task_id.map({task.id: task.reference or "hidden" for task in frames.tasks(run)}),
        full_prediction=frame.reply,
        prediction=frame.extracted.fillna(NO_CHOICE),
        lost=frame.score.isna() & (frame.detail != HIDDEN),
    )


def export(run: Path, out: Path) -> list[Path]:
    """Write `MODEL/TASK.json`, in a folder for each setting and sample."""
    if out.suffix.lower() == ".json":
        raise BenchlibError("BLINK has a file for each category: give a folder as --out.")
    frame = _last_round(run)
    if frame.lost.all():
        raise BenchlibError(f"{run} has no measured sample to export.")
    if lost := frame.lost.sum():
        say(f"{lost} samples were not measured, and are left out of the export.")
    written = []
    groups = frame[~frame.lost].groupby(["model", "setting", "sample", "category"], sort=False)
    for (model, setting, sample, category), rows in groups:
        name = f"{model} {setting} sample {sample}" if frame["sample"].any() else f"{model} {setting}"
        is_test = rows.idx.map(split_of) == "test"
        splits = {"val": rows[~is_test], "test": rows[is_test]}
        content = {split: part[FIELDS].to_dict("records") for split, part in splits.items()}
        stems = [files.distinct_slug(category)]
        if category in CATEGORIES:  # the authors' files have both spellings, and their script opens this one
            stems.append(category.replace("_", " "))
        for stem in dict.fromkeys(stems):
            written.append(out / files.distinct_slug(name) / f"{stem}.json")
            files.write(written[-1], files.encode(content, indent=2))
    return written


def export_evalai(run: Path, out: Path) -> list[Path]:
    """Write one object of test ids and letters. Rows that EvalAI would not take, or score wrongly, are refused."""
    frame = _last_round(run)
    frame = frame[frame.idx.str.startswith("test_")]
    if frame.empty:
        raise BenchlibError(f"{run} has no test question. EvalAI takes a run with split=test.")
    faults = {
        "are not among BLINK's test questions": ~frame.idx.isin(TEST_IDS),
        "have several samples or settings, and EvalAI takes one answer": frame.idx.duplicated(),
        "were not measured, and would count as wrong. Run it again to retry them": frame.lost,
    }
    for fault, rows in faults.items():
        if rows.any():
            first = frame.idx[rows].iloc[0]
            raise BenchlibError(f"{run}: {rows.sum()} questions {fault}. The first is {first}.")
    if missing := len(TEST_IDS) - len(frame):
        say(f"Not ready to submit: {missing:,} of the {len(TEST_IDS):,} test questions are missing.")
    path = out if out.suffix.lower() == ".json" else out / f"{files.distinct_slug(frame.model.iloc[0])}.json"
    files.write(path, files.encode(frame.set_index("idx").prediction.to_dict(), indent=2))
    return [path]
