"""Starts a job's kernel with a watcher on its runs. A kernel that cannot reach the sweep does not start.

Nothing here may load pandas before the kernel is up: pandas would set its display for a terminal.
"""

import contextlib
import dataclasses
import json
import os
import signal
import socket
import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NoReturn, cast

from benchlib import cache, progress, store, watching
from benchlib.core import BenchlibError, DifferentRun, FolderBusy, NotMeasured
from benchlib.errors import NoAccess
from benchlib.machine import without_keys
from benchlib.models import Backend, Stopped
from benchlib.records import Entry, Place, Slip, sample_key
from benchlib.session import Session
from benchlib.sweep.messages import Action, Answer, Finding, Word
from benchlib.watching import Running, Watcher

POLL = 0.2  # seconds between two looks at something that is awaited
VISIBLE = 90  # seconds that a network file system may take to show another machine's file
LOCK_WAIT = 45  # seconds that an earlier attempt may take to end


class Link(Watcher):
    """The line to the host. The kernel ends with it, so none outlives its worker and keeps a folder locked."""

    def __init__(self, address: str) -> None:
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(address)
        self.line = connection.makefile("rw", encoding="utf-8")
        self.lock = threading.Lock()
        self.running = 0  # the runs that are making requests

    def tell(self, action: Action, **details: Any) -> Answer:
        """Send a message and wait for its answer. If the sweep has gone, the process ends."""
        with self.lock:
            try:
                print(json.dumps({"action": action, **details}), file=self.line, flush=True)
                answer = Answer.from_json(self.line.readline())
            except (OSError, ValueError):
                _leave()
        if answer.word == Word.GONE:
            _leave()
        return answer

    def watch(self) -> None:
        """Keep asking whether to go on. At Ctrl-C a run is interrupted once, and anything else just ends."""
        signalled = False
        while True:
            if self.tell(Action.BEAT).word == Word.INTERRUPT:
                if not self.running:
                    _leave()
                if not signalled:
                    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
                    signalled = True
            time.sleep(0.5)


class Paying(Link):
    """Makes a request once the ledger allows it, or takes the reply of the job that made it."""

    @contextlib.contextmanager
    def run(self, folder: Path, asks: bool) -> Iterator[None]:
        wait_for_lock(folder, "run")
        self.running += 1
        try:
            yield
        finally:
            self.running -= 1

    def fetch(self, call: Slip, backend: Backend, session: Running, send: Callable[[], Entry]) -> Entry:
        if backend.reuse == "never":  # a baseline is free
            return send()
        # A reply that is not cached cannot be shared, so its request gets a key that no other job has.
        key = call["key"] if backend.reuse == "cache" else uuid.uuid4().hex
        shared = self._wait_for_turn(key, backend, session)
        if shared:
            session.store.add_call({**shared, **call, "cached": True})
            return shared
        entry = None
        try:
            entry = send()
        finally:
            self._settle(key, call["model"], entry)
        if "error" in entry:
            self._tell_if_fatal(entry, cast(Session, session).errors)
        return entry

    def _tell_if_fatal(self, entry: Entry, errors: list[BaseException]) -> None:
        """If this failure ends the run, say so without waiting for the replies in flight."""
        if not errors or entry["error"] not in without_keys(errors[0]):
            return
        progress.say(f"Stopping. {without_keys(errors[0])}")
        if isinstance(errors[0], NoAccess):
            self.tell(Action.BLOCKED, model=entry["model"])

    def _wait_for_turn(self, key: str, backend: Backend, session: Running) -> Entry | None:
        """None once this job may make the request, or its record if another job makes it first."""
        unseen_for = 0.0  # seconds since another job made it
        while True:
            answer = self.tell(Action.CLAIM, key=key, again=unseen_for >= VISIBLE)
            if answer.word == Word.GO:
                return None
            if answer.word == Word.REFUSED:
                raise NotMeasured(answer.reason)
            if answer.word == Word.MADE:
                unseen_for += POLL
            if session.stop.wait(POLL):
                raise Stopped
            cached = cache.get_reply(key, backend.trusts)
            if cached:
                return cached

    def _settle(self, key: str, model: str, entry: Entry | None) -> None:
        """Tell the ledger that a request has ended, with or without a reply, and what it used."""
        reply = entry.get("reply", {}) if entry else {}
        reported = [reply.get("input_tokens"), reply.get("output_tokens")]
        counts = [count for count in reported if isinstance(count, int)]
        if entry and not counts and reply.get("finish") == "length":
            counts = _caps(entry)  # an error that says the cap was reached comes without usage
        should_report = bool(reply) and reply["finish"] != "refusal"
        self.tell(
            Action.SETTLE,
            key=key,
            model=model,
            tokens=sum(counts),
            reasoning=entry.get("reasoning_tokens", 0) if entry else 0,
            uncounted=should_report and not counts,
            cached=entry is not None and entry["reusable"],
        )


class Rehearsing(Link):
    """Plays the runs on a copy, where a stand-in answers each request that has no reply yet. Nothing is sent."""

    def __init__(self, address: str, copy: str, real: str, scratch: str) -> None:
        super().__init__(address)
        self.copy = Path(copy).resolve()
        self.real = Path(real)
        # A notebook may run into a temporary folder. Those made here are known to be no one's results.
        self.scratch = Path(scratch).resolve()
        tempfile.tempdir = str(self.scratch)
        self.blind = False  # an earlier run had stand-ins, and this one may build on it
        self.guessed: set[tuple[str, str, int]] = set()  # this run's samples that have had a stand-in
        self.found = Finding()

    @contextlib.contextmanager
    def run(self, folder: Path, asks: bool) -> Iterator[None]:
        self.found = Finding()
        self.guessed = set()
        try:
            if folder.resolve().is_relative_to(self.scratch):
                yield
                self.found.changes = False
            else:
                real = self._real_folder(folder, asks)
                store.copy_records(real, folder)
                yield
                self.found.changes = not _is_unchanged(real, folder)
        except DifferentRun:
            # After stand-ins, a later run may differ from the stored one only because of them.
            self.found.mistake = not self.blind
            raise
        except BenchlibError:
            self.found.mistake = True
            raise
        finally:
            if self.guessed:
                self.blind = True
            self.tell(Action.FOUND, finding=dataclasses.asdict(self.found))

    def _real_folder(self, folder: Path, asks: bool) -> Path:
        """The run folder for which this one, inside the copy, stands."""
        if folder.resolve().is_relative_to(self.copy):
            return self.real / folder.resolve().relative_to(self.copy)
        if asks:
            raise BenchlibError("The notebook must run into its parameter `out`: bl.run(..., out=out).")
        raise RuntimeError("grading outside `out` is not rehearsed")

    @contextlib.contextmanager
    def sample(self, place: Place) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if sample_key(place) not in self.guessed:
                raise
            self.found.problem = f"The method raised {type(error).__name__} on a stand-in reply."

    def fetch(self, call: Slip, backend: Backend, session: Running, send: Callable[[], Entry]) -> Entry:
        if backend.reuse == "never":  # a baseline is free
            return send()
        short_key = call["key"][:16]
        # A reply that is not cached cannot be shared, so its request counts for each job.
        key = short_key if backend.reuse == "cache" else f"{short_key} {self.real}"
        sample = sample_key(call)
        if self.blind or sample in self.guessed:
            self.found.later[key] = call["model"]
        else:
            self.found.now[key] = call["model"]
        self.guessed.add(sample)
        return Entry(
            model=call["model"],
            endpoint=backend.endpoint,
            content=[],
            options={},
            dropped=[],
            reply={"text": f"Stand-in for reply {short_key}.", "finish": "stop"},
            reusable=False,
        )


def _caps(entry: Entry) -> list[int]:
    """The token cap that the request was sent with, if it had one."""
    sent = entry["options"]
    return [sent[name] for name in ("max_tokens", "max_completion_tokens") if name in sent]


def _is_unchanged(real: Path, copy: Path) -> bool:
    """Whether the real run is complete, and playing it again on the copy gave the same grades."""
    from benchlib import frames  # it loads pandas

    manifest = store.read_manifest(real)
    return manifest is not None and manifest["complete"] and frames.same_grades(real, copy)


def wait_for_lock(folder: Path, purpose: str) -> None:
    """The attempt before this one may still be ending. If the lock stays, whoever takes it next says so."""
    deadline = time.monotonic() + LOCK_WAIT
    while time.monotonic() < deadline:
        try:
            with store.locked(folder, purpose):
                return
        except FolderBusy:
            time.sleep(POLL)


def _leave() -> NoReturn:
    os._exit(1)  # the sandbox's workers see their pipes close, and clear up after themselves


def main() -> None:
    """The first argument holds the watcher's settings as JSON, and the others are ipykernel's."""
    from ipykernel import kernelapp  # the host imports this module, and needs no kernel

    settings = json.loads(sys.argv.pop(1))
    link = Rehearsing(**settings) if "copy" in settings else Paying(**settings)
    watching.set_default(link)
    threading.Thread(target=link.watch, daemon=True).start()
    kernelapp.launch_new_instance()


if __name__ == "__main__":
    main()
