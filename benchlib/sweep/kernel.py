"""Starts a cell's kernel with the sweep overseeing its runs. A kernel that cannot be overseen does not start."""

import contextlib
import json
import os
import shutil
import signal
import socket
import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NoReturn

from benchlib import cache, store, watching
from benchlib.asking import Overseer, Session
from benchlib.core import BenchlibError, NotMeasured
from benchlib.models import Backend, Stopped

Entry = dict[str, Any]
VISIBLE = 90  # seconds that a network file system may take to show another machine's file


class Link(Overseer):
    """The line to the host. The kernel ends with it, so none outlives its worker and keeps a folder locked."""

    def __init__(self, address: str) -> None:
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(address)
        self.line, self.lock, self.running = connection.makefile("rw", encoding="utf-8"), threading.Lock(), 0

    def tell(self, action: str, **details: Any) -> str:
        with self.lock, contextlib.suppress(OSError, ValueError):
            print(json.dumps({"action": action, **details}), file=self.line, flush=True)
            if (answer := json.loads(self.line.readline())) != "gone":
                return str(answer)
        _leave()

    def watch(self) -> None:
        """At Ctrl-C a run is interrupted once, and waits for its replies. Anything else just ends."""
        signalled = False
        while True:
            if self.tell("beat") == "interrupt":
                if not self.running:
                    _leave()
                if not signalled:
                    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
                    signalled = True
            time.sleep(0.5)


class Paying(Link):
    """Makes a request once the ledger allows it, or takes the reply of the cell that made it."""

    @contextlib.contextmanager
    def run(self, folder: Path, asks: bool) -> Iterator[None]:
        wait_for_lock(folder, "run")
        self.running += 1
        try:
            yield
        finally:
            self.running -= 1

    def fetch(self, call: Entry, backend: Backend, session: Session, send: Callable[[], Entry]) -> Entry:
        if backend.reuse == "never":
            return send()
        key, patience = call["key"] if backend.reuse == "cache" else uuid.uuid4().hex, VISIBLE * 5
        while (answer := self.tell("claim", key=key, again=patience <= 0)) != "go":
            if answer not in ("wait", "made", "interrupt"):
                raise NotMeasured(answer)
            patience -= answer == "made"
            if session.stop.wait(0.2):
                raise Stopped
            if (found := cache.get("replies", key)) and "reply" in found:
                session.store.add_call({**found, **call, "cached": True})
                return found
        entry: Entry = {}
        try:
            entry = send()
            return entry
        finally:
            reply = entry.get("reply", {})
            counts = [n for side in ("input", "output") if isinstance(n := reply.get(f"{side}_tokens"), int)]
            self.tell(
                "settle",
                key=key,
                model=call["model"],
                tokens=sum(counts),
                uncounted=bool(reply) and not counts and reply["finish"] != "refusal",
                cached=bool(entry.get("reusable")),
            )


class Rehearsing(Link):
    """Plays the runs on a copy, where a stand-in answers each request that has no reply yet. Nothing is sent."""

    def __init__(self, address: str, copy: str, real: str) -> None:
        super().__init__(address)
        self.copy, self.real = Path(copy).resolve(), Path(real)
        # A notebook may run into a temporary folder. Those made here are known to be no one's results.
        self.scratch = Path(address).parent.resolve()
        tempfile.tempdir = str(self.scratch)
        self.blind = False  # an earlier run had stand-ins, and this one may build on it
        self.guessed: set[tuple[Any, ...]] = set()  # this run's samples that have had one
        self.found: dict[str, Any] = {}

    @contextlib.contextmanager
    def run(self, folder: Path, asks: bool) -> Iterator[None]:
        self.found, self.guessed = {"now": [], "later": [], "problem": "", "changes": True}, set()
        try:
            if folder.resolve().is_relative_to(self.scratch):
                yield
                self.found["changes"] = False
                return
            if not folder.resolve().is_relative_to(self.copy):
                if not asks:
                    raise RuntimeError("grading outside `out` is not rehearsed")
                raise BenchlibError("The notebook must run into its parameter `out`: bl.run(..., out=out).")
            real = self.real / folder.resolve().relative_to(self.copy)
            folder.mkdir(parents=True, exist_ok=True)
            for name in store.FILES:
                if (real / name).exists() and not (folder / name).exists():
                    shutil.copyfile(real / name, folder / name)
            yield
            if (store.read_manifest(real) or {}).get("complete") and (real / "grades.jsonl").exists():
                grades = {(top / "grades.jsonl").read_bytes() for top in (real, folder)}
                self.found["changes"] = len(grades) > 1
        except BenchlibError as error:
            # After stand-ins, a later run may differ from the stored one only because of them.
            self.found["mistake"] = not (self.blind and "holds a different run" in str(error))
            raise
        finally:
            self.blind |= bool(self.guessed)
            self.tell("found", **self.found)

    @contextlib.contextmanager
    def sample(self, place: Mapping[str, Any]) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if store.row_key(dict(place))[:3] not in self.guessed:
                raise
            self.found["problem"] = f"The method raised {type(error).__name__} on a stand-in reply."

    def fetch(self, call: Entry, backend: Backend, session: Session, send: Callable[[], Entry]) -> Entry:
        if backend.reuse == "never":
            return send()
        sample = store.row_key(call)[:3]
        key = call["key"][:16] + ("" if backend.reuse == "cache" else f" {self.real}")
        self.found["later" if self.blind or sample in self.guessed else "now"].append((key, call["model"]))
        self.guessed.add(sample)
        return {"reply": {"text": f"Stand-in for reply {call['key'][:16]}.", "finish": "stop"}, "dropped": []}


def wait_for_lock(folder: Path, purpose: str) -> None:
    """The attempt before this one may still be ending. If the lock stays, whoever takes it next says so."""
    for _ in range(45 * 5):
        try:
            with store.locked(folder, purpose):
                return
        except BenchlibError as error:
            if "Another process" not in str(error):
                raise
        time.sleep(0.2)


def _leave() -> NoReturn:
    os._exit(1)  # the sandbox's workers see their pipes close, and clear up after themselves


def main() -> None:
    settings = json.loads(sys.argv.pop(1))
    link = (Rehearsing if "copy" in settings else Paying)(**settings)
    watching.set_default(link)
    threading.Thread(target=link.watch, daemon=True).start()
    from ipykernel import kernelapp

    kernelapp.launch_new_instance()


if __name__ == "__main__":
    main()
