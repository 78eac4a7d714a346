"""Writes a run folder. docs/runs.md describes the format; `frames` reads it."""

import contextlib
import importlib.metadata
import json
import os
import platform
import tempfile
import threading
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import filelock

from benchlib import __version__, files, images
from benchlib.core import BenchlibError, Status, Task
from benchlib.progress import say

FORMAT = 1
JOURNALS = ("calls.jsonl", "grades.jsonl")
FILES = ("manifest.json", "tasks.jsonl", *JOURNALS)
PACKAGES = ("datasets", "openai", "pandas", "papermill", "pillow", "pylint", "torch", "transformers")
# What makes a run the same run. `samples` may grow.
IDENTITY = (
    *("benchmark", "tasks_hash", "prompts", "rules"),
    *("experiment", "method", "settings", "rounds", "model", "endpoint", "options"),
)
Row = dict[str, Any]


def row_key(row: Row) -> tuple[str, str, int, int]:
    return row["task_id"], row["setting"], row["sample"], row["round"]


def read_manifest(folder: Path) -> dict[str, Any] | None:
    """The manifest, or None if the folder is not a run."""
    path = folder / "manifest.json"
    try:
        manifest = json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError) as error:
        if (folder / "tasks.jsonl").exists():
            raise BenchlibError(f"Cannot read {path}: {error}.") from error
        return None
    if not isinstance(manifest, dict) or "benchlib_format" not in manifest:
        return None
    if manifest["benchlib_format"] > FORMAT:
        raise BenchlibError(
            f"{folder} has format {manifest['benchlib_format']}: upgrade benchlib to open it."
        )
    return manifest


def task_record(task: Task) -> dict[str, Any]:
    return {**vars(task), "images": [images.file_name(image) for image in task.images]}


@contextlib.contextmanager
def locked(folder: Path, purpose: str = "run") -> Iterator[None]:
    """One writer to a folder. The lock is on this machine's own disk, never on a network file system."""
    name = f"benchlib-{files.digest([os.path.expanduser('~'), purpose, folder.resolve()])[:24]}.lock"
    try:
        held = filelock.FileLock(Path(tempfile.gettempdir(), name)).acquire(blocking=False)
    except filelock.Timeout:
        raise BenchlibError(
            f"Another process is writing to {folder}. Wait, or choose another `out`."
        ) from None
    except OSError as error:
        raise BenchlibError(f"Cannot make a lock in {tempfile.gettempdir()}: {error.strerror}.") from error
    with held:
        yield


class Store:
    """A run folder that is open for writing. Whatever it already holds is kept."""

    def __init__(self, folder: Path, manifest: dict[str, Any], tasks: Sequence[Task]) -> None:
        manifest = json.loads(files.encode(manifest))
        old = read_manifest(folder)
        if old is None:
            for name in FILES:
                if (folder / name).exists():
                    raise BenchlibError(f"{folder} holds a {name} that is not a run's. Choose another `out`.")
        elif all(line.get("reply") is None for name in JOURNALS for _, line in files.journal(folder / name)):
            for name in JOURNALS:  # no reply ever came, as after a mistyped model: there is nothing to keep
                if (folder / name).exists():
                    files.write(folder / name, b"")
        else:
            differs = [name.removesuffix("_hash") for name in IDENTITY if old.get(name) != manifest.get(name)]
            if differs := differs + ["samples"] * (old["samples"] > manifest["samples"]):
                raise BenchlibError(
                    f"{folder} holds a different run (it differs in {', '.join(differs)}). "
                    "Choose another `out`: cached replies are reused there."
                )
        self.folder, self.lock, self.closed = folder, threading.RLock(), False
        self.manifest = {
            "benchlib_format": FORMAT,
            "complete": False,
            "created": old["created"] if old else datetime.now(UTC).isoformat(timespec="seconds"),
            **manifest,
            "versions": versions(),
        }
        self.save_manifest()
        self.images: set[str] = set()
        for task in tasks:
            for image in task.images:
                self.add_image(image)
        files.write(folder / "tasks.jsonl", (files.encode(task_record(task)) for task in tasks))
        self.rows = {row_key(row): row for _, row in files.journal(folder / "grades.jsonl")}
        self.replies: dict[str, int] = {}  # where in the journal each reusable reply stands
        self.recorded: set[tuple[Any, ...]] = set()
        for offset, call in files.journal(folder / "calls.jsonl"):
            self._index(call, offset)

    def save_manifest(self) -> None:
        files.write(self.folder / "manifest.json", files.encode(self.manifest, indent=2))

    def note(self, text: str) -> None:
        """Tell the user once, and keep it with the run."""
        with self.lock:
            if not self.closed and text not in self.manifest["notes"]:
                self.manifest["notes"].append(text)
                say(text)
                self.save_manifest()

    def add_image(self, data: bytes, name: str | None = None) -> str:
        """Store an image once: a hard link to the cache's copy where the file system allows it."""
        name = name or images.file_name(data)
        path, shared = self.folder / "images" / name, files.cache_folder() / "images" / name
        if name not in self.images and not path.exists():
            try:
                if not shared.exists() or shared.read_bytes() != data:
                    files.write(shared, data)
                path.parent.mkdir(exist_ok=True)
                os.link(shared, path)
            except OSError:
                files.write(path, data)
        self.images.add(name)
        return name

    def find_call(self, key: str) -> dict[str, Any] | None:
        if key not in self.replies:
            return None
        # Not simply the first line: a late reply of an interrupted run may have slipped in before it.
        calls = files.journal(self.folder / "calls.jsonl", self.replies[key])
        return next((call for _, call in calls if call["key"] == key and call["reusable"]), None)

    def add_call(self, call: dict[str, Any]) -> None:
        with self.lock:
            if not call["cached"] or (call["key"], *row_key(call)) not in self.recorded:
                self._index(call, files.append(self.folder / "calls.jsonl", call))

    def _index(self, call: dict[str, Any], offset: int) -> None:
        if call["reusable"]:
            self.replies[call["key"]] = offset
            self.recorded.add((call["key"], *row_key(call)))

    def add_row(self, row: Row) -> None:
        with self.lock:
            old = self.rows.get(row_key(row))
            # A failure on a second try does not erase what the first one measured.
            erases = old and old["score"] is not None and row["status"] == Status.NOT_MEASURED
            if old != row and not erases and not self.closed:
                files.append(self.folder / "grades.jsonl", row)
                self.rows[row_key(row)] = row

    def finish(self, tasks: Sequence[Task]) -> None:
        """Leave each row once, in the order of the tasks."""
        order = {task.id: place for place, task in enumerate(tasks)}
        rows = sorted(self.rows.items(), key=lambda item: (order[item[0][0]], item[0]))
        files.write(self.folder / "grades.jsonl", (files.encode(row) for _, row in rows))
        self.manifest |= {"complete": True, "rows": len(rows)}
        self.save_manifest()

    def close(self) -> None:
        """A thread that outlives an interrupt may still add its reply, but no grade or note."""
        with self.lock:
            self.closed = True


def versions() -> dict[str, str]:
    found = {"benchlib": __version__, "python": platform.python_version(), "system": platform.system()}
    for package in PACKAGES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            found[package] = importlib.metadata.version(package)
    return found
