"""Reads run folders: into DataFrames for analysis, or record by record. docs/runs.md gives the format.

A release's records open in every later release, so a field is never renamed or given a new meaning.
"""

import itertools
import json
import math
import operator
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from benchlib import files
from benchlib.asking import prices
from benchlib.core import BenchlibError, Task

FORMAT = 1
MANIFEST, TASKS, CALLS, GRADES = FILES = ("manifest.json", "tasks.jsonl", "calls.jsonl", "grades.jsonl")
IMAGES = "images"
Manifest = dict[str, Any]
Row = dict[str, Any]  # one result
Call = dict[str, Any]  # one request
StoredTask = dict[str, Any]
Key = tuple[Any, ...]
PLACE = ["task_id", "setting", "sample", "round"]  # what tells one result of a run from the others
row_key = operator.itemgetter(*PLACE)  # without its last, it names a sample
COLUMNS = [
    *("benchmark", "experiment", "model", "task_id", "category", "sample", "round"),
    *("reply", "extracted", "status", "score", "detail", "setting", "reasoning", "finish", "served"),
    *("input_tokens", "output_tokens", "reasoning_tokens", "cut_short", "carried", "calls"),
    *("cluster", "protocol", "data", "average", "run"),
]
TOKENS = ["input_tokens", "output_tokens", "reasoning_tokens"]
TEXTS = ["reply", "reasoning"]
PENDING: Row = dict.fromkeys(COLUMNS) | {"status": "not measured", "detail": "The run is incomplete."}
PENDING |= {"calls": [], "carried": False, "cut_short": False}
BATCH = 150  # rows; much smaller pieces double the memory that Arrow takes


def results(*folders: files.PathLike) -> pd.DataFrame:
    """The results of every run at or below the folders.

    Args:
        *folders: Run folders, or folders that hold some. By default `runs`.

    Returns:
        A row for each run, task, setting, sample and round. docs/runs.md lists the columns.

    Example:
        >>> import benchlib as bl
        >>> bench = bl.load("humaneval-v", limit=2)
        >>> _ = bl.run(lambda task, ask: ask(task.id), bench, lambda prompt, images: "?", out="mine/first")
        >>> bl.results("mine").status.tolist()
        ['no answer', 'no answer']
    """
    runs = find(*(folders or ["runs"]))
    return together(map(read, runs), map(manifest, runs))


def calls(*folders: files.PathLike) -> pd.DataFrame:
    """Every request of the runs, failed ones too.

    Args:
        *folders: Run folders, or folders that hold some. By default `runs`.

    Returns:
        A row for each request. A result's `calls` are values of the column `key`.

    Example:
        >>> import benchlib as bl
        >>> bench = bl.load("humaneval-v", limit=1)
        >>> _ = bl.run(lambda task, ask: ask("Hello"), bench, lambda prompt, images: "Hi", out="greeting")
        >>> bl.calls("greeting")[["prompt", "reply"]].values.tolist()
        [['Hello', 'Hi']]
    """
    runs = find(*(folders or ["runs"]))
    return pd.DataFrame([_call_columns(call, run) for run in runs for call in stored_calls(run)])


def _call_columns(call: Call, run: Path) -> dict[str, Any]:
    reply = call.get("reply", {})
    nested = ("content", "history", "reply", "received", "notes")
    return {
        **dict.fromkeys(["error", "reasoning_tokens", "grown_from"]),
        **{name: value for name, value in call.items() if name not in nested},
        "prompt": _text(call["content"]),
        "images": _images(call["content"]),
        "history": [
            {"role": turn["role"], "text": _text(turn["content"]), "images": _images(turn["content"])}
            for turn in call.get("history", ())
        ],
        "reply": reply.pop("raw", None) or reply.get("text"),
        **reply,
        "run": str(run),
    }


def _text(content: list[dict[str, str]]) -> str:
    return "\n".join(part["text"] for part in content if "text" in part)


def _images(content: list[dict[str, str]]) -> list[str]:
    return [part["image"] for part in content if "image" in part]


def read(run: Path) -> pd.DataFrame:
    """One run's results."""
    about, tasks_by_id = manifest(run), {task["id"]: task for task in stored_tasks(run)}
    rows, texts = _rows_and_texts(run)
    stored = set(map(row_key, rows))
    if not about["complete"] or len(stored) < about.get("rows", 0):
        samples, rounds = range(about["samples"]), range(about["rounds"])
        keys = itertools.product(tasks_by_id, about["settings"], samples, rounds)
        rows += [PENDING | dict(zip(PLACE, key, strict=True)) for key in keys if key not in stored]
    for row in rows:
        task = tasks_by_id[row["task_id"]]
        for name, value in task["labels"].items():
            row.setdefault(name, value)  # a label never replaces a result
        row.update(
            about["settings"][row["setting"]],
            category=task["category"],
            cluster=task["cluster"] or task["id"],
        )
    frame = pd.DataFrame(rows).assign(
        **{name: about[name] for name in ("benchmark", "experiment", "model", "average")},
        protocol=about["rules"].get("protocol"),
        data=about["source"].get("data"),
        run=str(run),
        reply=texts.reply,
        reasoning=texts.reasoning,
    )
    frame = frame.reindex(columns=list(dict.fromkeys([*COLUMNS, *frame])))
    frame = frame.drop_duplicates(PLACE, keep="last", ignore_index=True)
    frame = frame.astype({"score": float, **dict.fromkeys(TOKENS, "Int64")})
    derived = {"cost": _costs(run, frame.calls), "reply_length": frame.reply.str.len().astype("Int64")}
    return _with_columns(frame, derived | about.get("tags", {}))


def _rows_and_texts(run: Path) -> tuple[list[Row], pd.DataFrame]:
    """The stored results without their TEXTS, and a frame of those.

    Reasoning can run to gigabytes. It moves into pandas a batch at a time, so that it is never held twice.
    """
    lines, rows, batches = stored_rows(run), [], [pd.DataFrame(columns=TEXTS, dtype=str)]
    while batch := list(itertools.islice(lines, BATCH)):
        batches.append(pd.DataFrame({name: [row.pop(name) for row in batch] for name in TEXTS}, dtype=str))
        rows += batch
    return rows, pd.concat(batches, ignore_index=True)


def _costs(run: Path, keys_by_row: Iterable[list[str]]) -> list[float]:
    """The dollars of each row's requests, without a judge's. NaN if it has none, or one of unknown cost."""
    dollars, of_judge = {}, set()
    for call in stored_calls(run):
        if call["role"] == "grade":
            of_judge.add(call["key"])
        elif "error" not in call:
            cost, _ = prices.bill(call, prices.given())
            dollars[call["key"]] = math.nan if cost is None else cost
    amounts = ([dollars.get(key, math.nan) for key in keys if key not in of_judge] for keys in keys_by_row)
    return [sum(of_row or [math.nan]) for of_row in amounts]


def together(parts: Iterable[pd.DataFrame], manifests: Iterable[Manifest]) -> pd.DataFrame:
    """Several runs' results as one frame, with a column for each option in which the runs differ."""
    options = list(map(_options, manifests))
    labelled = []
    for part, own in zip(parts, options, strict=True):
        differing = [name for name in own if any(one.get(name) != own[name] for one in options)]
        labelled.append(_with_columns(part, {name: own[name] for name in differing}))
    return pd.concat(labelled, ignore_index=True)


def _options(about: Manifest) -> dict[str, Any]:
    """A run's options that took effect. A list or a dict becomes text, so that rows can be grouped by it."""
    return {
        name: json.dumps(value, sort_keys=True) if isinstance(value, list | dict) else value
        for name, value in {**about["options"], "system": about.get("system")}.items()
        if value is not None and name not in about.get("unapplied", ())
    }


def _with_columns(frame: pd.DataFrame, columns: Mapping[str, Any]) -> pd.DataFrame:
    """The frame with those of the columns that it lacks."""
    return frame.assign(**{name: values for name, values in columns.items() if name not in frame})


def without_texts(frame: pd.DataFrame) -> pd.DataFrame:
    """The results without their long columns, which every filter and groupby would copy."""
    return frame.drop(columns=TEXTS, errors="ignore")


def find(*folders: files.PathLike, required: bool = True) -> list[Path]:
    """Every run at or below the folders, once. If `required`, each folder must hold one."""
    runs: dict[Path, Path] = {}
    for folder in folders:
        top = Path(folder).expanduser()
        found = list(filter(is_run, files.folders_with(MANIFEST, top)))
        if required and not found:
            raise BenchlibError(f"No run in {top}." if top.is_dir() else f"{top} is not a folder.")
        for run in found:
            runs.setdefault(run.resolve(), run)
    return list(runs.values())


def read_manifest(path: files.PathLike) -> Manifest | None:
    """The manifest, or None if the folder is not a run."""
    try:
        manifest = json.loads(Path(path, MANIFEST).read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError) as error:
        if Path(path, TASKS).exists():
            raise BenchlibError(f"Cannot read {path}/{MANIFEST}: {error}.") from error
        return None
    if not isinstance(manifest, dict) or "benchlib_format" not in manifest:
        return None
    if manifest["benchlib_format"] > FORMAT:
        raise BenchlibError(f"{path} has format {manifest['benchlib_format']}: upgrade benchlib to open it.")
    return manifest


def is_run(folder: files.PathLike) -> bool:
    return bool(read_manifest(folder))


def manifest(run: files.PathLike) -> Manifest:
    """What the run says of itself. docs/runs.md lists the fields."""
    if found := read_manifest(run):
        return found
    raise BenchlibError(f"{run} is not a run folder.")


def tasks(run: files.PathLike) -> list[Task]:
    """The tasks as the run stored them, with their images."""
    stored = [Task(**record) for record in stored_tasks(run)]
    return [replace(task, images=[image(run, str(name)) for name in task.images]) for task in stored]


def image(run: files.PathLike, name: str) -> bytes:
    """The content of one of the run's images."""
    path = Path(run, IMAGES, Path(name).name)
    try:
        return path.read_bytes()
    except OSError as error:
        raise BenchlibError(f"{path}: {error.strerror}.") from error


def stored_tasks(run: files.PathLike) -> list[StoredTask]:
    return [task for _, task in files.journal(Path(run, TASKS))]


def stored_calls(run: files.PathLike) -> Iterator[Call]:
    return (call for _, call in files.journal(Path(run, CALLS)))


def stored_rows(run: files.PathLike) -> Iterator[Row]:
    """Every line of results. An unfinished run may hold a result twice, and then the later line counts."""
    return (row for _, row in files.journal(Path(run, GRADES)))


def stored_call(run: files.PathLike, key: str) -> Call | None:
    return files.lookup(Path(run, CALLS), "key", key)
