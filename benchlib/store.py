"""Writes a run folder. `records` gives the format, and `frames` reads it."""

import contextlib
import functools
import importlib.metadata
import json
import os
import platform
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, cast

import filelock

from benchlib import __version__, files, identity, images
from benchlib.core import BenchlibError, DifferentRun, FolderBusy, Reply, Task
from benchlib.progress import say
from benchlib.records import FORMAT, Call, Entry, Manifest, Place, Row, StoredTask, Tag, reply_of, row_key
from benchlib.records import IDENTITY as IDENTITY  # a released import path

MANIFEST, TASKS, CALLS, GRADES, IMAGES = (
    "manifest.json",
    "tasks.jsonl",
    "calls.jsonl",
    "grades.jsonl",
    "images",
)
SEAL = ".graded"  # see `replaying`
JOURNALS = (CALLS, GRADES)
FILES = (MANIFEST, TASKS, *JOURNALS)
MOST_CANDIDATES = 8  # replies of one key that are told apart; any further ones are copies for other tasks
PACKAGES = ("datasets", "openai", "pandas", "papermill", "pillow", "pylint", "torch", "transformers")
RowKey = tuple[str, str, int, int]
_lock = threading.RLock()  # one for all, since an interrupted run may still write to the folder of the next


class Store:
    """A run folder that is open for writing. Whatever it already holds is kept."""

    def __init__(self, folder: Path, manifest: Manifest, tasks: Sequence[Task]) -> None:
        manifest = json.loads(files.encode(manifest))  # as it will be read back, so that the two compare
        old = read_manifest(folder)
        self.resumed = old is not None and _holds_replies(folder)
        if old is None:
            _check_unused(folder)
        elif self.resumed:
            identity.check_same(folder, old, manifest)
        else:  # no reply ever came, as after a mistyped model, so there is nothing to keep
            _empty_journals(folder)

        self.old_manifest = old
        self.folder = folder
        self._grades = files.Appender(folder / GRADES)
        self.lock = _lock
        self.closed = False
        self.manifest: Manifest = {
            "benchlib_format": FORMAT,
            "complete": False,
            "created": old["created"] if old else datetime.now(UTC).isoformat(timespec="seconds"),
            **manifest,
            "versions": versions(),
        }
        if old and self.resumed and old.get("tags"):
            self._carry_tags(old["tags"])
        self.save_manifest()

        self.images: set[str] = set()
        records = [task_record(task) for task in tasks]
        for task, record in zip(tasks, records, strict=True):
            for image, name in zip(task.images, record["images"], strict=True):
                self.add_image(image, name)
        files.write(folder / TASKS, map(files.encode, records))

        # Replies can be very long, so they stay on disk. The rows here hold hashes in their place.
        self.rows: dict[RowKey, Row] = {}
        self._row_offsets: dict[RowKey, int] = {}
        for offset, row in files.journal(folder / GRADES):
            self._index_row(_light(row), offset)
        self.replies: dict[str, list[int]] = {}  # where in the journal each key's reusable replies stand
        self.recorded: set[tuple[Any, ...]] = set()  # each reusable reply's key, with each row that used it
        self.failed: set[str] = set()  # the keys of the requests that had failed
        self.paid: list[float | None] = []  # the dollars of each reply that this run has asked for, if known
        # A resumed run reads each reply twice in a row: to check the request, and to answer it.
        self._call_at = functools.lru_cache(maxsize=32)(functools.partial(files.record_at, folder / CALLS))
        self._calls_read = 0  # how much of the journal is in this index
        with self.lock:
            self._catch_up()

    def _carry_tags(self, old: dict[str, Tag]) -> None:
        """A run keeps its tags until it is given others."""
        tags = self.manifest.setdefault("tags", old)
        if any(tags.get(name) != value for name, value in old.items()):
            say(f"{self.folder} keeps its replies, and its tags change from {old} to {tags}.")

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

    def find_call(self, key: str, trusts: Callable[[Entry], bool] = lambda entry: True) -> Call | None:
        """This run's reusable reply to a request. A reply that was graded is never replaced by a later one."""
        with self.lock:
            if key not in self.replies:
                self._catch_up()
            offsets = list(self.replies.get(key, ()))
        found = None
        for offset in offsets:
            call: Call = self._call_at(offset)
            if call["key"] == key and trusts(call):
                if len(offsets) == 1 or self._was_graded(call):
                    return call
                found = found or call
        return found

    def _was_graded(self, call: Call) -> bool:
        row = self.row(call)
        return row is not None and row["reply"] == _hash(reply_of(call).raw)

    def add_call(self, call: Call) -> None:
        path = self.folder / CALLS
        with self.lock:
            is_repeat = call["cached"] and (call["key"], *row_key(call)) in self.recorded
            if not is_repeat:
                self._catch_up()
                self._index_call(call, files.append(path, call))
                self._calls_read = path.stat().st_size

    def _catch_up(self) -> None:
        """Index the lines that we did not write: an earlier run's, and the late replies of an interrupted one."""
        path = self.folder / CALLS
        if files.size(path) > self._calls_read:
            for offset, call in files.journal(path, self._calls_read):
                self._index_call(call, offset)
            self._calls_read = path.stat().st_size

    def _index_call(self, call: Call, offset: int) -> None:
        if "error" in call:
            self.failed.add(call["key"])
        if not call["cached"] and ("reply" in call or "cost" in call):
            self.paid.append(call.get("cost"))
        if call["reusable"]:
            self.recorded.add((call["key"], *row_key(call)))
            offsets = self.replies.setdefault(call["key"], [])
            if len(offsets) < MOST_CANDIDATES:
                offsets.append(offset)

    def row(self, place: Place) -> Row | None:
        return self.rows.get(row_key(place))

    def has_verdict(self, place: Place, reply: Reply) -> bool:
        """Whether this version of benchlib has scored this very reply here. An older one may have erred."""
        row = self.row(place)
        same_version = (
            self.old_manifest is not None and self.old_manifest["versions"]["benchlib"] == __version__
        )
        return (
            same_version and row is not None and row["score"] is not None and row["reply"] == _hash(reply.raw)
        )

    def add_row(self, row: Row) -> bool:
        """Store a result. Returns whether it is what the folder already said."""
        light = _light(row)
        with self.lock:
            old = self.row(row)
            if old is not None:
                old, light = files.decode(files.encode([old, light]))  # as stored, so that the two compare
            if old != light and not self.closed:
                self._index_row(light, self._grades.add(files.encode(row)))
        return old is not None and all(light.get(name) == value for name, value in old.items())

    def _index_row(self, light: Row, offset: int) -> None:
        self.rows[row_key(light)] = light
        self._row_offsets[row_key(light)] = offset

    def finish(self, tasks: Sequence[Task]) -> None:
        """Leave each row once, in the order of the tasks, and mark the run as complete."""
        position = {task.id: number for number, task in enumerate(tasks)}
        keys = sorted(self.rows, key=lambda key: (position[key[0]], key))
        self._grades.close()
        path = self.folder / GRADES
        files.write(path, files.lines_at(path, [self._row_offsets[key] for key in keys]) if keys else b"")
        self.manifest["complete"] = True
        self.manifest["rows"] = len(keys)
        self.save_manifest()

    def refusal(self, difference: str) -> DifferentRun:
        return identity.refusal(self.folder, [difference], self.manifest["model"])

    def restore_manifest(self) -> None:
        """Leave the folder as it was found, once it has turned out to hold a different run."""
        with self.lock:
            if self.old_manifest is not None:
                self.manifest = self.old_manifest
                self.save_manifest()

    def close(self) -> None:
        """A thread that outlives an interrupt may still add its reply, but no grade or note."""
        with self.lock:
            self.closed = True
            self._grades.close()


def _light(row: Row) -> Row:
    return {**row, "reply": _hash(row["reply"]), "reasoning": _hash(row["reasoning"])}


def _hash(text: str | None) -> str | None:
    """Stands for a text. An empty or missing one stands for itself."""
    return text and files.digest(text.encode(errors="replace"))[:24]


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


def _link_or_write(path: Path, data: bytes) -> None:
    """A hard link to the cache's copy where the file system allows it, so that runs share their images."""
    shared = files.cache_folder() / "images" / path.name
    try:
        if not shared.exists() or shared.read_bytes() != data:
            files.write(shared, data)
        path.parent.mkdir(exist_ok=True)
        os.link(shared, path)
    except (OSError, BenchlibError):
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


def seal(folder: Path) -> str | None:
    """What `write_seal` has left in the folder."""
    path = folder / SEAL
    return path.read_text(errors="replace") if path.is_file() else None


def write_seal(folder: Path, text: str) -> None:
    files.write(folder / SEAL, text.encode())


def image_names(folder: Path) -> list[str]:
    return sorted(path.name for path in (folder / IMAGES).glob("*"))


def versions() -> dict[str, str]:
    return dict(_installed())


@functools.cache
def _installed() -> dict[str, str]:
    found = {"benchlib": __version__, "python": platform.python_version(), "system": platform.system()}
    for package in PACKAGES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            found[package] = importlib.metadata.version(package)
    return found
