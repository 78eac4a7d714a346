"""Writes a run folder. `records` gives the format, and `frames` reads it."""

import contextlib
import importlib.metadata
import json
import os
import platform
import shutil
import tempfile
import threading
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, cast

import filelock

from benchlib import __version__, files, images
from benchlib.core import BenchlibError, DifferentRun, FolderBusy, Status, Task
from benchlib.progress import say
from benchlib.records import FORMAT, IDENTITY, Call, Manifest, Row, StoredTask, row_key

MANIFEST, TASKS, CALLS, GRADES, IMAGES = (
    "manifest.json",
    "tasks.jsonl",
    "calls.jsonl",
    "grades.jsonl",
    "images",
)
JOURNALS = (CALLS, GRADES)
FILES = (MANIFEST, TASKS, *JOURNALS)
PACKAGES = ("datasets", "openai", "pandas", "papermill", "pillow", "pylint", "torch", "transformers")


class Store:
    """A run folder that is open for writing. Whatever it already holds is kept."""

    def __init__(self, folder: Path, manifest: Manifest, tasks: Sequence[Task]) -> None:
        manifest = json.loads(files.encode(manifest))  # as it will be read back, so that the two compare
        old = read_manifest(folder)
        if old is None:
            _check_unused(folder)
        elif _holds_replies(folder):
            _check_same_run(folder, old, manifest)
        else:  # no reply ever came, as after a mistyped model, so there is nothing to keep
            _empty_journals(folder)

        self.folder = folder
        self.lock = threading.RLock()
        self.closed = False
        self.manifest: Manifest = {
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
        files.write(folder / TASKS, (files.encode(task_record(task)) for task in tasks))

        self.rows: dict[tuple[str, str, int, int], Row] = {
            row_key(row): row for _, row in files.journal(folder / GRADES)
        }
        self.replies: dict[str, int] = {}  # where in the journal each reusable reply stands
        self.recorded: set[tuple[Any, ...]] = set()  # each reusable reply's key, with each row that used it
        for offset, call in files.journal(folder / CALLS):
            self._index(call, offset)

    def save_manifest(self) -> None:
        files.write(self.folder / MANIFEST, files.encode(self.manifest, indent=2))

    def note(self, text: str) -> None:
        """Tell the user once, and keep it with the run."""
        with self.lock:
            if not self.closed and text not in self.manifest["notes"]:
                self.manifest["notes"].append(text)
                say(text)
                self.save_manifest()

    def add_image(self, data: bytes, name: str | None = None) -> str:
        """Store an image once, and return its file name."""
        name = name or images.file_name(data)
        path = self.folder / IMAGES / name
        if name not in self.images and not path.exists():
            _link_or_write(path, data)
        self.images.add(name)
        return name

    def find_call(self, key: str) -> Call | None:
        """This run's reusable reply to a request."""
        if key not in self.replies:
            return None
        # It may not be the first line there: a late reply of an interrupted run may have slipped in before.
        for _, call in files.journal(self.folder / CALLS, self.replies[key]):
            if call["key"] == key and call["reusable"]:
                return call
        return None

    def add_call(self, call: Call) -> None:
        with self.lock:
            is_repeat = call["cached"] and (call["key"], *row_key(call)) in self.recorded
            if not is_repeat:
                self._index(call, files.append(self.folder / CALLS, call))

    def _index(self, call: Call, offset: int) -> None:
        if call["reusable"]:
            self.replies[call["key"]] = offset
            self.recorded.add((call["key"], *row_key(call)))

    def add_row(self, row: Row) -> None:
        with self.lock:
            old = self.rows.get(row_key(row))
            if self.closed or old == row:
                return
            if old and old["score"] is not None and row["status"] == Status.NOT_MEASURED:
                return  # a failure on a second try does not erase what the first one measured
            files.append(self.folder / GRADES, row)
            self.rows[row_key(row)] = row

    def finish(self, tasks: Sequence[Task]) -> None:
        """Leave each row once, in the order of the tasks, and mark the run as complete."""
        position = {task.id: number for number, task in enumerate(tasks)}
        rows = sorted(self.rows.values(), key=lambda row: (position[row["task_id"]], row_key(row)))
        files.write(self.folder / GRADES, (files.encode(row) for row in rows))
        self.manifest["complete"] = True
        self.manifest["rows"] = len(rows)
        self.save_manifest()

    def close(self) -> None:
        """A thread that outlives an interrupt may still add its reply, but no grade or note."""
        with self.lock:
            self.closed = True


def _check_unused(folder: Path) -> None:
    for name in FILES:
        if (folder / name).exists():
            raise BenchlibError(f"{folder} holds a {name} that is not a run's. Choose another `out`.")


def _holds_replies(folder: Path) -> bool:
    return any(line.get("reply") is not None for name in JOURNALS for _, line in files.journal(folder / name))


def _empty_journals(folder: Path) -> None:
    for name in JOURNALS:
        if (folder / name).exists():
            files.write(folder / name, b"")


def _check_same_run(folder: Path, old: Manifest, new: Manifest) -> None:
    differences = [name.removesuffix("_hash") for name in IDENTITY if old.get(name) != new.get(name)]
    if old["samples"] > new["samples"]:
        differences.append("samples")
    if differences:
        raise DifferentRun(
            f"{folder} holds a different run (it differs in {', '.join(differences)}). "
            "Choose another `out`: cached replies are reused there."
        )


def _link_or_write(path: Path, data: bytes) -> None:
    """A hard link to the cache's copy where the file system allows it, so that runs share their images."""
    shared = files.cache_folder() / "images" / path.name
    try:
        if not shared.exists() or shared.read_bytes() != data:
            files.write(shared, data)
        path.parent.mkdir(exist_ok=True)
        os.link(shared, path)
    except OSError:
        files.write(path, data)


def read_manifest(folder: Path) -> Manifest | None:
    """The manifest, or None if the folder is not a run."""
    path = folder / MANIFEST
    try:
        manifest = json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError) as error:
        if (folder / TASKS).exists():
            raise BenchlibError(f"Cannot read {path}: {error}.") from error
        return None
    if not isinstance(manifest, dict) or "benchlib_format" not in manifest:
        return None
    if manifest["benchlib_format"] > FORMAT:
        raise BenchlibError(
            f"{folder} has format {manifest['benchlib_format']}: upgrade benchlib to open it."
        )
    return cast(Manifest, manifest)


def task_record(task: Task) -> StoredTask:
    return cast(StoredTask, {**vars(task), "images": [images.file_name(image) for image in task.images]})


def copy_records(source: Path, target: Path) -> None:
    """Copy those of a run's record files that the target lacks. Images are left behind."""
    target.mkdir(parents=True, exist_ok=True)
    for name in FILES:
        if (source / name).exists() and not (target / name).exists():
            shutil.copyfile(source / name, target / name)


def copy_calls(source: Path, target: Path) -> None:
    """Add a run's requests, with their images, to the run that graded its replies again."""
    if not (source / CALLS).exists():
        return
    for _, call in files.journal(source / CALLS):
        files.append(target / CALLS, call)
    for image in (source / IMAGES).glob("*"):
        if not (target / IMAGES / image.name).exists():
            (target / IMAGES).mkdir(exist_ok=True)
            shutil.copy(image, target / IMAGES)


@contextlib.contextmanager
def locked(folder: Path, purpose: str = "run") -> Iterator[None]:
    """One writer to a folder. The lock is on this machine's own disk, never on a network file system."""
    name = f"benchlib-{files.digest([os.path.expanduser('~'), purpose, folder.resolve()])[:24]}.lock"
    try:
        held = filelock.FileLock(Path(tempfile.gettempdir(), name)).acquire(blocking=False)
    except filelock.Timeout:
        raise FolderBusy(f"Another process is writing to {folder}. Wait, or choose another `out`.") from None
    except OSError as error:
        raise BenchlibError(f"Cannot make a lock in {tempfile.gettempdir()}: {error.strerror}.") from error
    with held:
        yield


def versions() -> dict[str, str]:
    found = {"benchlib": __version__, "python": platform.python_version(), "system": platform.system()}
    for package in PACKAGES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            found[package] = importlib.metadata.version(package)
    return found
