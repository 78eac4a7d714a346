"""Reads run folders into DataFrames."""

import functools
import itertools
import os
from pathlib import Path
from typing import Any

import pandas as pd

from benchlib import files, store
from benchlib.core import BenchlibError, Status, Task

COLUMNS = [
    *("benchmark", "experiment", "model", "task_id", "category", "sample", "round", "reply", "extracted"),
    *("status", "score", "detail", "setting", "reasoning", "finish", "served"),
    *("input_tokens", "output_tokens", "cut_short", "carried", "calls"),
    *("cluster", "protocol", "data", "average", "run"),
]


def find(*folders: files.PathLike, required: bool = True) -> list[Path]:
    """Every run at or below the folders, once."""
    runs: dict[Path, Path] = {}
    for given in folders:
        top, before = Path(given).expanduser(), len(runs)
        for folder, below, names in os.walk(top):
            is_run = "manifest.json" in names and store.read_manifest(Path(folder))
            below[:] = sorted(name for name in below if name[0] != "." and not (is_run and name == "images"))
            if is_run:
                runs.setdefault(Path(folder).resolve(), Path(folder))
        if required and len(runs) == before and not any(run.is_relative_to(top.resolve()) for run in runs):
            raise BenchlibError(f"No run in {top}." if top.is_dir() else f"{top} is not a folder.")
    return list(runs.values())


def results(*folders: files.PathLike) -> pd.DataFrame:
    """All runs below the folders (default: `runs`): a row for each task, sample, round and setting."""
    return pd.concat([read(run) for run in find(*folders or ["runs"])], ignore_index=True)


def manifest(run: files.PathLike) -> dict[str, Any]:
    found = store.read_manifest(Path(run))
    if found is None:
        raise BenchlibError(f"{run} is not a run folder.")
    return found


def read(run: Path) -> pd.DataFrame:
    about = manifest(run)
    known = {task["id"]: task for _, task in files.journal(run / "tasks.jsonl")}
    rows = {store.row_key(row): row for _, row in files.journal(run / "grades.jsonl")}
    if not about["complete"] or len(rows) < about.get("rows", 0):
        pending: store.Row = {
            "status": str(Status.NOT_MEASURED),
            "detail": "The run is incomplete.",
            "calls": [],
        }
        pending |= dict.fromkeys(["carried", "cut_short"], False)
        for key in itertools.product(
            known, about["settings"], range(about["samples"]), range(about["rounds"])
        ):
            rows.setdefault(
                key, dict(zip(("task_id", "setting", "sample", "round"), key, strict=True)) | pending
            )
    for row in rows.values():
        task = known[row["task_id"]]
        row |= {"category": task["category"], "cluster": task["cluster"] or task["id"]}
        row |= {name: label for name, label in task["labels"].items() if name not in {*COLUMNS, *row}}
        row |= about["settings"][row["setting"]]
    frame = pd.DataFrame(list(rows.values())).assign(
        **{name: about[name] for name in ("benchmark", "experiment", "model", "average")},
        protocol=about["rules"].get("protocol"),
        data=about["source"].get("data"),
        run=str(run),
    )
    frame = frame.reindex(columns=[*COLUMNS, *(name for name in frame if name not in COLUMNS)])
    return frame.astype({"score": float, "input_tokens": "Int64", "output_tokens": "Int64"})


def tasks(run: files.PathLike) -> list[Task]:
    """The tasks as the run stored them."""
    records = [record for _, record in files.journal(Path(run, "tasks.jsonl"))]
    return [
        Task(**{**record, "images": [image(run, name) for name in record["images"]]}) for record in records
    ]


def lookup(run: files.PathLike, kind: str, key: str) -> dict[str, Any] | None:
    """One of a run's "calls" by its key, or of its "tasks" by its id, without reading the rest again."""
    path = Path(run, f"{kind}.jsonl").absolute()
    offset = _offsets(path, path.stat().st_mtime_ns, path.stat().st_size).get(key) if path.exists() else None
    return None if offset is None else next(files.journal(path, offset))[1]


@functools.lru_cache(maxsize=128)
def _offsets(path: Path, *state: int) -> dict[str, int]:
    return {record.get("key") or record["id"]: offset for offset, record in files.journal(path)}


def image(run: files.PathLike, name: str) -> bytes:
    path = Path(run, "images", Path(name).name)
    try:
        return path.read_bytes()
    except OSError as error:
        raise BenchlibError(f"{path}: {error.strerror}.") from error


def calls(*folders: files.PathLike) -> pd.DataFrame:
    """Every request of the runs, failed ones too. A result's `calls` are values of the column `key`."""
    rows = []
    for run in find(*folders or ["runs"]):
        for _, call in files.journal(run / "calls.jsonl"):
            content, reply = call.pop("content"), call.pop("reply", {})
            call.pop("received", None)
            call["prompt"] = "\n".join(part["text"] for part in content if "text" in part)
            call["images"] = [part["image"] for part in content if "image" in part]
            call["reply"] = reply.pop("raw", None) or reply.get("text")
            rows.append({"error": None, **call, **reply, "run": str(run)})
    return pd.DataFrame(rows)
