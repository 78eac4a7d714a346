"""VLMEvalKit's result files: MODEL_SET.xlsx with the replies, and MODEL_SET_JUDGE_result.xlsx with verdicts too."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from benchlib.benchmarks.outside import plain
from benchlib.benchmarks.outside.plain import Entry, Results, letter
from benchlib.core import BenchlibError
from benchlib.files import tables
from benchlib.files.readers import Record
from benchlib.progress import say

TOOL = "VLMEvalKit"
SCORES = "_acc.csv"  # what follows MODEL_SET in the name of its file of scores
# What follows MODEL_SET in the name of a file with verdicts.
JUDGED = re.compile(
    r"(?i)(?:_(?:openai|(?:exact|extract)_matching|(?:chat)?gpt[^_]*|qwen[^_]*|deepseek[^_]*))?_result$"
)
# A set's name is one word, and then words for its split, language or version, as in MMBench_DEV_EN_V11.
SET_NAME = re.compile(
    r"(?i)(?P<model>.+?)_(?P<title>[^_]+(?:_(?:dev|val|test|all|mini|img|mi|plus|pro|cot|mcq|no|mask|circular"
    r"|en|cn|ko|ar|pt|ru|tr|v|v\d\d|10c|rot\d+))*)"
)
CV_BENCH_2D_SOURCES = {"ADE20K", "COCO"}
FAILED_ROTATION = re.compile(r"Failed in (?:Prefetching )?Rolling (\d+)")
READ_AS = re.compile(r"Pre-fetched is ([A-Z])\b")
GUESSED = "randomly generate one"


def wrote(record: Record) -> bool:
    """Whether a row is laid out as this tool's are."""
    return all(record.has(name) for name in ("index", "question", "prediction")) and not record.has("model")


def read(records: Sequence[Record], origin: Path) -> Results:
    """The results in one file."""
    stem = JUDGED.sub("", origin.stem)
    model, title = _names(stem, origin)
    logs = {record.text("index").strip(): record.text("log", default="") for record in records}
    entries = [_with_log(entry, logs[entry.id]) for entry in plain.entries(records, ids=["index"])]
    # It averages CV-Bench-2D over its two sources, and other sets over questions. A file may have been renamed.
    is_cv_bench_2d = {record.text("source", default="") for record in records} == CV_BENCH_2D_SOURCES
    return Results(
        origin,
        TOOL,
        model,
        title,
        entries,
        averaged_over="source" if is_cv_bench_2d else None,
        reported=_reported(origin.with_name(f"{stem}{SCORES}")),
        notes=[*plain.notes(records), *_notes(entries, f"{stem}{origin.suffix}")],
    )


def _names(stem: str, path: Path) -> tuple[str, str]:
    """The model and the set. Both may have underscores, so the model's folder decides where there is one."""
    for folder in path.absolute().parents[:3]:
        if stem.startswith(f"{folder.name}_"):
            return folder.name, stem.removeprefix(f"{folder.name}_")
    found = SET_NAME.fullmatch(stem)
    return (found["model"], found["title"]) if found else (stem, stem)


def _with_log(entry: Entry, log: str) -> Entry:
    """The entry with what the tool's log says of its verdict."""
    labels: dict[str, object] = {"their_log": log.strip()} if log.strip() else {}
    rotation, read_as = FAILED_ROTATION.search(log), READ_AS.search(log)
    if rotation and int(rotation[1]) > 0:
        labels["their_failed_rotation"] = int(rotation[1])
    elif read_as:
        labels["their_extracted"] = letter(read_as[1])
    return replace(entry, labels=labels)


def _reported(path: Path) -> dict[str, float]:
    """The overall score of each split in an `_acc.csv`. It is only shown, so a faulty one stops nothing."""
    if not path.is_file():
        return {}
    try:
        rows = [row for row in tables.rows(path, ["split", "overall"]) if row.has("overall")]
        scores = {row.text("split", default="none"): float(row.text("overall")) for row in rows}
    except (BenchlibError, ValueError) as error:
        say(f"{path} is passed over: {error}")
        return {}
    return {split: score for split, score in scores.items() if 0 <= score <= 1}


def _notes(entries: Sequence[Entry], replies_file: str) -> list[str]:
    notes = []
    if any("their_failed_rotation" in entry.labels for entry in entries):
        notes.append(
            f"{TOOL} counts a question only if all its rotations are right, but this file holds only the first. "
            f"To score them all, grade {replies_file}."
        )
    guessed = [entry for entry in entries if GUESSED in entry.labels.get("their_log", "")]
    if guessed:
        notes.append(f"{len(guessed):,} of {TOOL}'s verdicts rest on a letter that it drew at random.")
    return notes
