"""A run folder: its name, its lock, and the writing of its records. `frames` reads them."""

import collections
import contextlib
import itertools
import json
import shutil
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
    Call,
    Manifest,
    Row,
    StoredTask,
    read_manifest,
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
    try:
        target.parent.mkdir(exist_ok=True)
        path.rename(target)
    except OSError as error:
        raise BenchlibError(f"Cannot move {path} aside: {error.strerror}. Choose another `out`.") from error
    progress.say(f"The earlier run is now in {target}.")


def copy(source: Path, target: Path, names: Iterable[files.PathLike]) -> None:
    """Copy those of the named files and folders that exist."""
    for name in names if source != target else ():
        if (source / name).is_dir():
            shutil.copytree(source / name, target / name, dirs_exist_ok=True, copy_function=_copy_file)
        elif (source / name).exists():
            _copy_file(source / name, target / name)


def _copy_file(source: files.PathLike, target: files.PathLike) -> None:
    with open(source, "rb") as file:
        files.write(Path(target), iter(file))


def is_copy(one: Path, other: Path) -> bool:
    """Whether two folders hold a run that was begun once."""
    return (read_manifest(one) or {}).get("created") == (read_manifest(other) or {}).get("created")


@contextlib.contextmanager
def locked(path: Path, purpose: str, patience: float = 0) -> Iterator[None]:
    """One run, and one command, to a folder. A folder that only the lock has made is removed again."""
    deadline, is_new = time.monotonic() + patience, not path.exists()

    def give_up() -> bool:
        if time.monotonic() >= deadline:
            raise BenchlibError(f"Another process is writing to {path}. Wait, or choose another `out`.")
        return False

    try:
        with files.lock(path / f".{purpose}.lock", give_up):
            yield
    finally:
        if is_new:
            with contextlib.suppress(OSError):
                path.rmdir()


def settle_up(run: Path, account: Account) -> None:
    """Bring an account up to date with a run that nobody is playing, whose last start may have been killed."""
    for lost in account.write_off(run):
        files.append(run / CALLS, lost)
    paid = (prices.bill(call, prices.given())[0] for call in frames.stored_calls(run) if not call["cached"])
    account.balance(run, sum(filter(None, paid)))


def task_record(task: Task) -> StoredTask:
    return {**vars(task), "images": [images.file_name(image) for image in task.images]}


class Folder(Records):
    """A run folder that is open for writing. Whatever it already holds is kept."""

    def __init__(self, path: Path, manifest: Manifest, tasks: Sequence[Task], may_change: bool) -> None:
        self.path, self.old = path, read_manifest(path)
        new = json.loads(files.encode(manifest))  # as it will be read back, so that the two compare
        lines = itertools.chain(files.journal(path / CALLS), files.journal(path / GRADES))
        if self.old is None and any((path / name).exists() for name in FILES):
            raise BenchlibError(f"{path} holds a file that is not a run's. Choose another `out`.")
        if self.old and any(line.get("reply") is not None for _, line in lines):
            _check_same(path, self.old, new, may_change)
            new = {name: self.old[name] for name in ("created", "tags", "fresh") if name in self.old} | new
        elif self.old:  # no reply ever came, as after a mistyped model, so no result is worth keeping
            (path / GRADES).unlink(missing_ok=True)
        start = {"benchlib_format": FORMAT, "complete": False, "created": f"{now()[:19]}+00:00"}
        self.manifest = {**start, **new, "versions": {"benchlib": __version__, **machine.versions()}}
        self.tags, self.fresh = new.get("tags", {}), new.get("fresh", "")
        self.is_open = True
        self.save(self.manifest)
        for image in (image for task in tasks for image in task.images):
            self.add_image(image)
        files.write(path / TASKS, (files.encode(task_record(task)) for task in tasks))

        # Replies can be very long, so they stay on disk. The rows here hold hashes in their place.
        self._lines = {row_key(row): (offset, _light(row)) for offset, row in files.journal(path / GRADES)}
        self._was_finished = bool(self.old and self.old["complete"]) and all(map(self.answered, self.rows))
        self._changed: set[tuple[Any, ...]] = set()  # the samples that have seen something new
        self._replies: dict[str, list[int]] = collections.defaultdict(list)  # the offsets of each key's
        self._uses: set[tuple[Any, ...]] = set()  # each reusable reply's key, with each row that used it
        self._verdicts: dict[str, str] = {}  # the endpoint of each request to a judge, by key
        self._failed: set[str] = set()
        self._read = 0  # how much of the journal of calls is indexed
        self.dollars = 0.0  # what this run is known to have paid
        self._catch_up()
        self.failed = frozenset(self._failed)

    @property
    def rows(self) -> list[Row]:
        return [row for _, row in self._lines.values()]

    def answered(self, place: Mapping[str, Any]) -> Row | None:
        """The row that is stored for this place, if it has a reply."""
        _, row = self._lines.get(row_key(place), (0, {}))
        return row if row.get("reply") is not None else None

    def has_verdict(self, place: Mapping[str, Any], reply: str) -> bool:
        """Whether this version of benchlib has scored this very reply here. An older one may have erred."""
        row = self.answered(place)
        if not (row and self.old and self.old["versions"]["benchlib"] == __version__):
            return False
        return row["score"] is not None and row["reply"] == _hash(reply)

    def check(self, variants: Sequence[Request]) -> None:
        """A stored row counts only for the very requests that made it."""
        request, row = variants[0], self.answered(variants[0].place)
        if request.role == "grade" or row is None:
            return
        if self._was_finished and request.model.startswith("python:"):
            raise DifferentRun(
                f"{self.path} holds a finished run of {request.model}, whose weights may have changed since. Read it "
                "with bl.results, or ask again with fresh=True (--fresh) or in another `out`."
            )
        is_known = any(one.key in row["calls"] or one.key in self.failed for one in variants)
        if not is_known and row_key(row)[:3] not in self._changed:
            raise _refusal(self.path, [f"what its method asks for {row['task_id']}"])

    def calls(self, request: Request) -> Iterator[Entry]:
        """The stored replies to a request, the graded one first. A judge's count at any of its addresses."""
        with _lock:
            self._catch_up()
            others = set(self._verdicts.values()) - {request.endpoint} if request.role == "grade" else ()
            keys = [request.key, *(replace(request, endpoint=endpoint).key for endpoint in others)]
            offsets = [offset for key in keys for offset in self._replies.get(key, ())[:8]]
        undated = {"made": self.manifest["created"]}
        found = [undated | files.record_at(self.path / CALLS, offset) for offset in offsets]
        if len(found) > 1 and (row := self.answered(request.place)):
            found.sort(key=lambda call: _hash(reply_of(call).raw) != row["reply"])
        return iter(found)

    def add_call(self, request: Request, call: Entry) -> None:
        row = self.answered(call)
        is_as_before = call["cached"] and row and call["key"] in row["calls"]
        if request.role == "answer" and not (is_as_before and reply_of(call).text == call["reply"]["text"]):
            self._changed.add(row_key(call)[:3])
        if call["cached"] and (call["key"], *row_key(call)) in self._uses:
            return
        with _lock:
            self._catch_up()
            self._index(call, files.append(self.path / CALLS, call))
            self._read = files.size(self.path / CALLS)
        for picture in request.pictures:
            self.add_image(picture.data, picture.name)

    def _catch_up(self) -> None:
        """Index the lines that others wrote: an earlier run's, and the late replies of an interrupted one."""
        if files.size(self.path / CALLS) > self._read:
            for offset, call in files.journal(self.path / CALLS, self._read):
                self._index(call, offset)
            self._read = files.size(self.path / CALLS)

    def _index(self, call: Call, offset: int) -> None:
        self.dollars += 0 if call["cached"] else call.get("cost", 0)
        if "error" in call:
            self._failed.add(call["key"])
        if call["role"] == "grade":
            self._verdicts[call["key"]] = call["endpoint"]
        if call["reusable"] and not (call["role"] == "grade" and call["model"].startswith("python:")):
            self._uses.add((call["key"], *row_key(call)))
            self._replies[call["key"]].append(offset)

    def add_row(self, row: Row) -> None:
        old = self.answered(row)
        light = (
            files.decode(files.encode(_light(row))) if old else _light(row)
        )  # as stored, to compare the two
        if old and light["reply"] is not None and row_key(row)[:3] not in self._changed:
            unasked = (key for key in old["calls"] if key not in row["calls"] and key not in self._verdicts)
            if "graded_from" not in self.manifest and any(unasked):
                raise _refusal(self.path, [f"what its method asks for {row['task_id']}"])
        if old and any(light.get(name) != old[name] for name in ("reply", "status", "score", "detail")):
            self._changed.add(row_key(row)[:3])
        with _lock:
            if self.is_open and light != old:
                self._lines[row_key(row)] = files.append(self.path / GRADES, row), light

    def add_image(self, data: bytes, name: str | None = None) -> str:
        """Store an image once, and return its name."""
        name = name or images.file_name(data)
        if not (self.path / IMAGES / name).exists():
            files.write_linked(self.path / IMAGES / name, data, files.cache_folder() / IMAGES / name)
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
        self.close()
        position = {task.id: number for number, task in enumerate(tasks)}
        keys = sorted(self._lines, key=lambda key: (position[key[0]], key))
        offsets = [self._lines[key][0] for key in keys]
        files.write(self.path / GRADES, files.lines_at(self.path / GRADES, offsets) if offsets else b"")
        self.save(self.manifest | {"complete": True, "rows": len(offsets)})

    def close(self) -> None:
        """A thread that outlives an interrupt may still add its reply, but no grade or note."""
        with _lock:
            self.is_open = False


def _check_same(path: Path, old: Manifest, new: Manifest, may_change: bool) -> None:
    """Where other weights can stand behind the model's name, a tag with another value says that they do."""
    differences = [name.removesuffix("_hash") for name in SETTINGS if old.get(name) != new.get(name)]
    old_tags, new_tags = old.get("tags", {}), new.get("tags", {})
    further = {
        "samples": old["samples"] > new["samples"],
        "replies": (old.get("method") or {}).get("replies") != (new.get("method") or {}).get("replies"),
        "weights": len({old.get("weights"), new.get("weights")} - {None}) > 1,
        "tags": may_change and any(old_tags[name] != new_tags[name] for name in old_tags.keys() & new_tags),
    }
    differences += [name for name, differs in further.items() if differs]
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
    return {**row, "reply": _hash(row["reply"]), "reasoning": _hash(row["reasoning"])}


def _hash(text: str | None) -> str | None:
    """Stands for a text. An empty or missing one stands for itself."""
    return text and files.digest(text.encode(errors="replace"))[:24]
