"""A run folder: its name, its lock, and the writing of its records. `frames` reads them."""

import collections
import contextlib
import io
import itertools
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchlib import __version__, files
from benchlib.asking import prices, progress
from benchlib.asking.budget import Account
from benchlib.asking.request import Entry, Request, now, reply_of
from benchlib.asking.session import Records
from benchlib.core import BenchlibError, Task
from benchlib.errors import DifferentRun
from benchlib.files import images, machine
from benchlib.runs import frames
from benchlib.runs.frames import (
    CALLS,
    FILES,
    FORMAT,
    GRADES,
    IMAGES,
    MANIFEST,
    TASKS,
    Key,
    Manifest,
    Row,
    row_key,
)

ASIDE = ".earlier"  # hidden, so that the runs in it are not read with the others
# What must agree for a run to resume in a folder, besides its requests. `samples` may grow.
SETTINGS = ["benchmark", "tasks_hash", "prompts", "rules", "experiment", "settings", "rounds"]
SETTINGS += ["model", "endpoint", "options"]
SECOND_MODELS = ("coder", "judge", "reader", "vision")  # the parameters that name one
_lock = threading.RLock()  # one for all, since an interrupted run may still write to the folder of the next


def default_name(experiment: str, model: str | None, chosen: Mapping[str, Any]) -> str:
    """A folder's name, from what was chosen for it. Stored sweeps resume by it, so it must never change."""
    words = [experiment, model] if model else [experiment]
    for name, value in sorted(chosen.items()):
        if isinstance(value, int | float):
            words.append(name if value is True else f"{name}-{value}")
    words += [name for name in SECOND_MODELS if name in chosen]
    return f"{files.slug('-'.join(words))}-{files.digest([experiment, chosen])[:8]}"


def numbered(path: Path) -> Iterator[Path]:
    """The path, and then the same with -2, -3 and so on."""
    yield path
    yield from (Path(f"{path}-{number}") for number in itertools.count(2))


def move_aside(path: Path) -> None:
    """Keep a folder out of sight, unless a run or another command is writing to it."""
    with locked(path, "run"), contextlib.nullcontext() if progress.in_kernel() else locked(path, "command"):
        target = next(one for one in numbered(path.parent / ASIDE / path.name) if not one.exists())
    target.parent.mkdir(exist_ok=True)
    path.rename(target)
    progress.say(f"The earlier run is now in {target}.")


def copy(source: Path, target: Path, patterns: Iterable[str]) -> None:
    """Copy the files that match."""
    for pattern in patterns:
        for path in source.glob(pattern):
            with path.open("rb") as file:
                files.write(target / path.relative_to(source), iter(file))


def locked(path: Path, purpose: str, patience: float = 0) -> contextlib.AbstractContextManager[None]:
    """One run, and one command, to a folder."""
    deadline = time.monotonic() + patience

    def give_up() -> bool:
        if time.monotonic() >= deadline:
            raise BenchlibError(f"Another process is writing to {path}. Wait, or choose another `out`.")
        return False

    return files.lock(path / f".{purpose}.lock", give_up)


def settle_up(run: Path, account: Account) -> None:
    """Bring an account up to date with a run that nobody is playing, whose last start may have been killed."""
    for lost in account.write_off(run):
        files.append(run / CALLS, lost)
    paid = (prices.bill(call, prices.given())[0] for call in frames.stored_calls(run) if not call["cached"])
    account.balance(run, sum(filter(None, paid)))


def task_record(task: Task) -> frames.StoredTask:
    return {**vars(task), "images": [images.file_name(image) for image in task.images]}


class Folder(Records):
    """A run folder that is open for writing. Whatever it already holds is kept."""

    def __init__(self, path: Path, manifest: Manifest, tasks: Sequence[Task], may_change: bool) -> None:
        self.path = path
        self.old = old = frames.read_manifest(path) or {}
        new = files.decode(files.encode(manifest))  # as it will be read back, so that the two compare
        lines = itertools.chain(frames.stored_calls(path), frames.stored_rows(path))
        if not old and any((path / name).exists() for name in FILES):
            raise BenchlibError(f"{path} holds a file that is not a run's. Choose another `out`.")
        if any(line.get("reply") is not None for line in lines):
            _check_same(path, old, new, may_change)
            new = {name: old[name] for name in ("created", "tags", "fresh") if name in old} | new
        else:  # no reply ever came, as after a mistyped model, so no result is worth keeping
            (path / GRADES).unlink(missing_ok=True)
        start = {"benchlib_format": FORMAT, "complete": False, "created": f"{now()[:19]}+00:00"}
        self.manifest = {**start, **new, "versions": {"benchlib": __version__, **machine.versions()}}
        self.tags, self.fresh = new.get("tags", {}), new.get("fresh", "")
        self.save(self.manifest)
        for task in tasks:
            for image in task.images:
                self.add_image(image)
        files.write(path / TASKS, (files.encode(task_record(task)) for task in tasks))

        # Replies can be very long, so they stay on disk. The rows here hold hashes in their place.
        self.rows = {row_key(row): _light(row) for row in frames.stored_rows(path)}
        self._grades: io.FileIO | None = None
        self._was_finished = old.get("complete") and all(map(self.answered, self.rows))
        self._is_same_version = old.get("versions", {}).get("benchlib") == __version__
        self._changed: set[Key] = set()  # the samples that have seen something new
        self._replies: dict[str, list[int]] = collections.defaultdict(list)  # the offsets of each key's
        self._uses: set[Key] = set()  # each reusable reply's key, with each row that used it
        self._verdicts: dict[str, str] = {}  # the endpoint of each request to a judge, by key
        self._read = 0  # how much of the journal of calls is indexed
        self.dollars = 0.0  # what this run is known to have paid
        self.is_open = True  # a thread that outlives an interrupt may add its reply, but no grade or note
        self.failed = frozenset(call["key"] for call in frames.stored_calls(path) if "error" in call)
        self._catch_up()

    def answered(self, key: Key) -> Row:
        """The row that is stored for this place, if it has a reply. Else an empty one."""
        row = self.rows.get(key, {})
        return {} if row.get("reply") is None else row

    def has_verdict(self, row: Row) -> bool:
        """Whether this version of benchlib has scored the row's very reply before. An older one may have erred."""
        old = self.answered(row_key(row))
        is_same_reply = old and old["reply"] == _light(row)["reply"]
        return bool(is_same_reply) and old["score"] is not None and self._is_same_version

    def check(self, variants: Sequence[Request]) -> None:
        """A stored row counts only for the very requests that made it."""
        request = variants[0]
        if request.role == "grade" or not (row := self.answered(row_key(request.place))):
            return
        if self._was_finished and request.model.startswith("python:"):
            raise DifferentRun(
                f"{self.path} holds a finished run of {request.model}, whose weights may have changed since. Read it "
                "with bl.results, or ask again with fresh=True (--fresh) or in another `out`."
            )
        if not any(one.key in row["calls"] or one.key in self.failed for one in variants):
            self._refuse_unless_changed(row)

    def _refuse_unless_changed(self, row: Row) -> None:
        """A sample may ask other things than before only where an earlier reply or verdict is new."""
        if row_key(row)[:3] not in self._changed:
            raise _refusal(self.path, [f"what its method asks for {row['task_id']}"])

    def calls(self, request: Request) -> Iterator[Entry]:
        """The stored replies to a request. A judge's count at any of its addresses."""
        with _lock:
            self._catch_up()
            others = set(self._verdicts.values()) if request.role == "grade" else ()
        for one in [request, *(replace(request, endpoint=endpoint) for endpoint in others)]:
            for offset in self._replies[one.key][:8]:
                yield {"made": self.manifest["created"]} | files.record_at(self.path / CALLS, offset)

    def add_call(self, request: Request, call: Entry) -> None:
        key = row_key(call)
        is_as_before = call["cached"] and call["key"] in self.answered(key).get("calls", ())
        if request.role == "answer" and not (is_as_before and reply_of(call).text == call["reply"]["text"]):
            self._changed.add(key[:3])
        if not (call["cached"] and (call["key"], key) in self._uses):
            with _lock:
                files.append(self.path / CALLS, call)
                self._catch_up()
            for picture in request.pictures:
                self.add_image(picture.data, picture.name)

    def _catch_up(self) -> None:
        """Index the new lines of the journal, to which an interrupted run may add its late replies."""
        for offset, call in files.journal(self.path / CALLS, self._read):
            key, is_verdict = call["key"], call["role"] == "grade"
            self.dollars += 0 if call["cached"] else call.get("cost", 0)
            if is_verdict:
                self._verdicts[key] = call["endpoint"]
            if call["reusable"] and not (is_verdict and call["model"].startswith("python:")):
                self._uses.add((key, row_key(call)))
                self._replies[key].append(offset)
        self._read = files.size(self.path / CALLS)

    def add_row(self, row: Row) -> None:
        if old := self.answered(row_key(row)):
            new = _light(files.decode(files.encode(row)))  # as it would be stored
            if new == old:
                return
            unasked = set(old["calls"]).difference(new["calls"], self._verdicts)
            if unasked and new["reply"] is not None and "graded_from" not in self.manifest:
                self._refuse_unless_changed(row)
            if any(new[name] != old[name] for name in ("reply", "status", "score", "detail")):
                self._changed.add(row_key(row)[:3])
        with _lock:
            if self.is_open:
                self._append(row)
                self.rows[row_key(row)] = _light(row)

    def _append(self, row: Row) -> None:
        """The journal stays open, since opening it takes half as long as grading a choice."""
        line = files.encode(row)
        with contextlib.suppress(OSError):
            if self._grades and self._grades.write(line) == len(line):
                return
        files.append(self.path / GRADES, row)  # which ends a torn line, and words a failure
        self._grades = self._grades or io.FileIO(self.path / GRADES, "a")

    def add_image(self, data: bytes, name: str | None = None) -> str:
        """Store an image once, and return its name."""
        name = name or images.file_name(data)
        if not (path := self.path / IMAGES / name).exists():
            files.write_linked(path, data, files.cache_folder() / IMAGES / name)
        return name

    def note(self, text: str) -> None:
        """Tell the user once, and keep it with the run."""
        with _lock:
            if self.is_open and text not in self.manifest["notes"]:
                self.manifest["notes"].append(text)
                progress.say(text)
                self.save(self.manifest)

    def unapply(self, model: str, option: str) -> None:
        with _lock:
            if model == self.manifest["model"]:
                self.manifest["unapplied"] = sorted({*self.manifest.get("unapplied", ()), option})

    def save(self, manifest: Manifest) -> None:
        files.write(self.path / MANIFEST, files.encode(manifest, indent=2))

    def finish(self, tasks: Sequence[Task]) -> None:
        """Leave each row once, in the order of the tasks, and mark the run as complete."""
        position, journal = {task.id: number for number, task in enumerate(tasks)}, self.path / GRADES
        keys = sorted(self.rows, key=lambda key: (position[key[0]], key))
        if self.old or keys != list(self.rows):
            offsets = {row_key(row): offset for offset, row in files.journal(journal)}
            files.write(journal, files.lines_at(journal, [offsets[key] for key in keys]) if keys else b"")
        self.save(self.manifest | {"complete": True, "rows": len(keys)})

    def close(self) -> None:
        with _lock:
            self.is_open = False
            if self._grades:
                self._grades.close()


def _check_same(path: Path, old: Manifest, new: Manifest, may_change: bool) -> None:
    """Where other weights can stand behind the model's name, a tag with another value says that they do."""
    old_tags, new_tags = old.get("tags", {}), new.get("tags", {})
    differs = {name.removesuffix("_hash"): old.get(name) != new.get(name) for name in SETTINGS} | {
        "samples": old["samples"] > new["samples"],
        "replies": (old["method"] or {}).get("replies") != new["method"].get("replies"),
        "weights": len({old.get("weights"), new.get("weights")} - {None}) > 1,
        "tags": may_change and old_tags | new_tags != new_tags | old_tags,
    }
    differences = list(filter(differs.get, differs))
    if differences == ["endpoint"] and str(new["endpoint"]).startswith("http"):
        raise BenchlibError(  # no other folder is taken for it, since the user may rather go on in this one
            f"{path} holds a different run (it differs in endpoint). If it is the same server at a new address, set "
            "BENCHLIB_MOVED to OLD_ADDRESS=NEW_ADDRESS. Otherwise choose another `out`, where all is asked again."
        )
    if differences:
        raise _refusal(path, differences)


def _refusal(path: Path, differences: Sequence[str]) -> DifferentRun:
    return DifferentRun(
        f"{path} holds a different run (it differs in {', '.join(differences)}). Choose another `out`: there the "
        "cache answers each request that is exactly the same, unless the model is a bare function."
    )


def _light(row: Row) -> Row:
    """The row with hashes for its texts. An empty or missing one stands for itself."""
    return row | {name: row[name] and hash(row[name]) for name in frames.TEXTS}
