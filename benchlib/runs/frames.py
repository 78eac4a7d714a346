"""Reads run folders: into DataFrames for analysis, or record by record. docs/runs.md gives the format.

A release's records open in every later release, so a field is never renamed or given a new meaning.
"""

import itertools
import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from benchlib import files
from benchlib.asking import prices
from benchlib.core import BenchlibError, Status, Task

FORMAT = 1
MANIFEST, TASKS, CALLS, GRADES = FILES = ("manifest.json", "tasks.jsonl", "calls.jsonl", "grades.jsonl")
IMAGES = "images"
Manifest = dict[str, Any]
Row = dict[str, Any]  # one result
Call = dict[str, Any]  # one request
StoredTask = dict[str, Any]
COLUMNS = [
    *("benchmark", "experiment", "model", "task_id", "category", "sample", "round"),
    *("reply", "extracted", "status", "score", "detail", "setting", "reasoning", "finish", "served"),
    *("input_tokens", "output_tokens", "reasoning_tokens", "cut_short", "carried", "calls"),
    *("cluster", "protocol", "data", "average", "run"),
]
DERIVED = ["cost", "reply_length"]  # worked out on reading
TOKENS = ["input_tokens", "output_tokens", "reasoning_tokens"]
TEXTS = ["reply", "reasoning"]
PENDING = {"status": str(Status.NOT_MEASURED), "detail": "The run is incomplete."}
BATCH = 400  # rows
BATCH_CHARACTERS = 15_000_000  # of their TEXTS; much smaller pieces double the memory that Arrow takes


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
    return together([read(run) for run in runs], [manifest(run) for run in runs])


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
    reply = dict(call.get("reply", {}))
    raw = reply.pop("raw", None)
    nested = ("content", "history", "reply", "received", "notes")
    return {
        "error": None,
        **{name: value for name, value in call.items() if name not in nested},
        "prompt": _text(call["content"]),
        "images": _images(call["content"]),
        "history": [
            {"role": turn["role"], "text": _text(turn["content"]), "images": _images(turn["content"])}
            for turn in call.get("history", ())
        ],
        "reasoning_tokens": call.get("reasoning_tokens"),
        "grown_from": call.get("grown_from"),
        "reply": raw or reply.get("text"),
        **reply,
        "run": str(run),
    }


def _text(content: Sequence[Mapping[str, Any]]) -> str:
    return "\n".join(part["text"] for part in content if "text" in part)


def _images(content: Sequence[Mapping[str, Any]]) -> list[str]:
    return [part["image"] for part in content if "image" in part]


def read(run: Path) -> pd.DataFrame:
    """One run's results."""
    about = manifest(run)
    tasks_by_id = {task["id"]: task for task in stored_tasks(run)}
    lines, texts = _lines_and_texts(run)
    line_numbers = {row_key(line): number for number, line in enumerate(lines)}  # the later of two counts
    rows: dict[Any, dict[str, Any]] = {key: lines[number] for key, number in line_numbers.items()}
    if not about["complete"] or len(rows) < about.get("rows", 0):
        samples, rounds = range(about["samples"]), range(about["rounds"])
        for key in itertools.product(tasks_by_id, about["settings"], samples, rounds):
            if key not in rows:
                place = dict(zip(("task_id", "setting", "sample", "round"), key, strict=True))
                rows[key] = {**place, **PENDING, "calls": [], "carried": False, "cut_short": False}
    for row in rows.values():
        task = tasks_by_id[row["task_id"]]
        row |= {"category": task["category"], "cluster": task["cluster"] or task["id"]}
        # A label never replaces a result.
        row |= {name: label for name, label in task["labels"].items() if name not in (*COLUMNS, *row)}
        row |= about["settings"][row["setting"]]
    frame = pd.DataFrame(list(rows.values())).assign(
        benchmark=about["benchmark"],
        experiment=about["experiment"],
        model=about["model"],
        average=about["average"],
        protocol=about["rules"].get("protocol"),
        data=about["source"].get("data"),
        run=str(run),
    )
    texts = texts.reindex([line_numbers.get(key, -1) for key in rows]).reset_index(drop=True)
    frame = pd.concat([frame.drop(columns=TEXTS, errors="ignore"), texts], axis="columns")
    further = [name for name in frame if name not in COLUMNS]
    frame = frame.reindex(columns=[*COLUMNS, *further])
    frame = frame.astype({"score": float, **dict.fromkeys(TOKENS, "Int64")})
    cost, length = _costs(stored_calls(run), frame.calls), frame.reply.str.len().astype("Int64")
    return _with_columns(frame, {"cost": cost, "reply_length": length, **about.get("tags", {})})


def _costs(calls: Iterable[Call], keys_by_row: Iterable[list[str]]) -> list[float]:
    """The dollars of each row's requests, without a judge's. NaN if it has none, or one of unknown cost."""
    dollars: dict[str, float] = {}
    of_judge = set()
    for call in calls:
        if call["role"] == "grade":
            of_judge.add(call["key"])
        elif "error" not in call:
            cost, _ = prices.bill(call, prices.given())
            dollars[call["key"]] = math.nan if cost is None else cost
    amounts = ([dollars.get(key, math.nan) for key in keys if key not in of_judge] for keys in keys_by_row)
    return [sum(of_row) if of_row else math.nan for of_row in amounts]


def together(parts: Sequence[pd.DataFrame], manifests: Sequence[Manifest]) -> pd.DataFrame:
    """Several runs' results as one frame, with a column for each option in which the runs differ."""
    options = [_options(about) for about in manifests]
    names = dict.fromkeys(name for of_run in options for name in of_run)
    differing = [name for name in names if len({of_run.get(name) for of_run in options}) > 1]
    labelled = [
        _with_columns(part, {name: value for name, value in of_run.items() if name in differing})
        for part, of_run in zip(parts, options, strict=True)
    ]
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
    missing = {name: values for name, values in columns.items() if name not in frame}
    return pd.concat([frame, pd.DataFrame(missing, index=frame.index)], axis="columns") if missing else frame


def _lines_and_texts(run: Path) -> tuple[list[Any], pd.DataFrame]:
    """The stored results without their TEXTS, and a frame of those.

    Reasoning can run to gigabytes. It moves into pandas a batch at a time, so that it is never held twice.
    """
    lines: list[Any] = []
    batch: list[list[str | None]] = []
    batches = []
    characters = 0
    for row in stored_rows(run):
        batch.append([row.pop(name) for name in TEXTS])
        lines.append(row)
        characters += sum(len(text) for text in batch[-1] if text)
        if len(batch) == BATCH or characters > BATCH_CHARACTERS:
            batches.append(pd.DataFrame(batch, columns=TEXTS, dtype=str))
            batch, characters = [], 0
    batches.append(pd.DataFrame(batch, columns=TEXTS, dtype=str))
    return lines, pd.concat(batches, ignore_index=True)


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


def row_key(place: Mapping[str, Any]) -> tuple[str, str, int, int]:
    """What tells one result of a run from the others. Without the last, it names a sample."""
    return place["task_id"], place["setting"], place["sample"], place["round"]


def read_manifest(path: Path) -> Manifest | None:
    """The manifest, or None if the folder is not a run."""
    try:
        manifest = json.loads((path / MANIFEST).read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError) as error:
        if (path / TASKS).exists():
            raise BenchlibError(f"Cannot read {path / MANIFEST}: {error}.") from error
        return None
    if not isinstance(manifest, dict) or "benchlib_format" not in manifest:
        return None
    if manifest["benchlib_format"] > FORMAT:
        raise BenchlibError(f"{path} has format {manifest['benchlib_format']}: upgrade benchlib to open it.")
    return manifest


def is_run(folder: files.PathLike) -> bool:
    return read_manifest(Path(folder)) is not None


def manifest(run: files.PathLike) -> Manifest:
    """What the run says of itself. docs/runs.md lists the fields."""
    found = read_manifest(Path(run))
    if found is None:
        raise BenchlibError(f"{run} is not a run folder.")
    return found


def tasks(run: files.PathLike) -> list[Task]:
    """The tasks as the run stored them, with their images."""
    stored = [Task(**record) for record in stored_tasks(run)]
    return [replace(task, images=[image(run, str(name)) for name in task.images]) for task in stored]


def image_path(run: files.PathLike, name: str) -> Path:
    return Path(run, IMAGES, Path(name).name)


def image(run: files.PathLike, name: str) -> bytes:
    """The content of one of the run's images."""
    path = image_path(run, name)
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


def stored_task(run: files.PathLike, task_id: str) -> StoredTask | None:
    return files.lookup(Path(run, TASKS), "id", task_id)


def stored_call(run: files.PathLike, key: str) -> Call | None:
    return files.lookup(Path(run, CALLS), "key", key)
