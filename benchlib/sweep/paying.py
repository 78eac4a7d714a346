"""The watcher of a job that really runs: every new request needs the ledger's permission."""

import contextlib
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

from benchlib import cache, pricing, progress, store
from benchlib.core import FolderBusy, NotMeasured
from benchlib.errors import NoAccess
from benchlib.machine import without_keys
from benchlib.models import Backend, Deferred, Request, Stopped
from benchlib.records import Entry, Slip
from benchlib.session import Session
from benchlib.sweep import estimate
from benchlib.sweep.link import Link
from benchlib.sweep.messages import Action, Word
from benchlib.sweep.tokens import Range
from benchlib.watching import Running, Send

POLL = 0.2  # seconds between two looks at something that is awaited
VISIBLE = 90  # seconds that a network file system may take to show another machine's file
LOCK_WAIT = 45  # seconds that an earlier attempt may take to end


class Paying(Link):
    """Makes a request once the ledger allows it, or takes the reply of the job that made it."""

    def __init__(self, address: str, batch: bool = False) -> None:
        super().__init__(address)
        self.batch = batch
        # The claims on requests that are in a batch, each with the pass that last asked for it.
        self.held: dict[str, int] = {}
        self.pass_number = 0

    @contextlib.contextmanager
    def run(self, folder: Path, asks: bool) -> Iterator[None]:
        wait_for_lock(folder, "run")
        self.running += 1
        self.pass_number = 0
        try:
            yield
        finally:
            self.running -= 1
            self._give_back(list(self.held))

    def fetch(self, call: Slip, backend: Backend, session: Running, send: Send) -> Entry:
        if backend.reuse == "never":  # a baseline is free
            return send()
        self._enter_pass(cast(Session, session).passes.number)
        # A reply that is not cached cannot be shared, so its request gets a key that no other job has.
        key = call["key"] if backend.reuse == "cache" else uuid.uuid4().hex
        if self.held.pop(key, None) is None:
            shared = self._wait_for_turn(
                key, backend, session, send.request, _terms(call, backend, send.request)
            )
            if shared:
                session.store.add_call({**shared, **call, "cached": True})
                return shared
        entry = None
        try:
            entry = send()
        except Deferred:
            self.held[key] = self.pass_number
            raise
        finally:
            if key not in self.held:
                self._settle(key, call["model"], entry)
        if "error" in entry:
            self._tell_if_fatal(entry, cast(Session, session).errors)
        return entry

    def _enter_pass(self, number: int) -> None:
        """A claim that a whole pass has not come back for is no longer needed."""
        if number != self.pass_number:
            self.pass_number = number
            self._give_back([key for key, last in list(self.held.items()) if last < number - 1])

    def _give_back(self, keys: list[str]) -> None:
        for key in keys:
            self.held.pop(key, None)
            self._settle(key, "", None)

    def _tell_if_fatal(self, entry: Entry, errors: list[BaseException]) -> None:
        """If this failure ends the run, say so without waiting for the replies in flight."""
        if not errors or entry["error"] not in without_keys(errors[0]):
            return
        progress.say(f"Stopping. {without_keys(errors[0])}")
        if isinstance(errors[0], NoAccess):
            self.tell(Action.BLOCKED, model=entry["model"])

    def _wait_for_turn(
        self, key: str, backend: Backend, session: Running, request: Request, terms: dict[str, Any]
    ) -> Entry | None:
        """None once this job may make the request, or its record if another job makes it first."""
        unseen_for = 0.0  # seconds since another job made it
        while True:
            answer = self.tell(Action.CLAIM, key=key, again=unseen_for >= VISIBLE, **terms)
            if answer.word == Word.GO:
                return None
            if answer.word == Word.REFUSED:
                raise NotMeasured(answer.reason)
            if answer.word == Word.WAIT and (request.batch or self.held):
                raise Deferred  # the wait may be for a batch that this pass has yet to submit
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
            usd=_dollars(entry),
            uncounted=should_report and not counts,
            cached=entry is not None and entry["reusable"],
        )


def _terms(call: Slip, backend: Backend, request: Request) -> dict[str, Any]:
    """What the ledger needs to know of a request, to keep a budget in dollars."""
    model, prices = call["model"], pricing.given()
    terms = {
        "model": model,
        "priced": pricing.is_known(model, prices),
        "submitted": backend.is_submitted(call["key"]),
    }
    if request.batch:
        wanted = estimate.wanted(call, backend, request)
        dollars = estimate.priced(model, wanted.input, Range(1, wanted.cap), prices, batch=True)
        terms |= {"step": repr(wanted.step), "most": dollars.high if dollars else 0.0}
    return terms


def _dollars(entry: Entry | None) -> float | None:
    """What the request cost, or None if that is unknown."""
    prices = pricing.given()
    if entry is None or pricing.is_unbilled(entry["model"], prices):
        return 0.0
    if "cost" in entry:
        return entry["cost"]
    if "error" in entry or entry["reply"]["finish"] == "refusal":
        return 0.0
    if entry["reply"]["finish"] == "length" and _caps(entry):
        return pricing.dollars(entry["model"], pricing.Usage(0, _caps(entry)[0]), prices)
    return None


def _caps(entry: Entry) -> list[int]:
    """The token cap that the request was sent with, if it had one."""
    sent = entry["options"]
    return [sent[name] for name in ("max_tokens", "max_completion_tokens") if name in sent]


def wait_for_lock(folder: Path, purpose: str) -> None:
    """The attempt before this one may still be ending. If the lock stays, whoever takes it next says so."""
    deadline = time.monotonic() + LOCK_WAIT
    while time.monotonic() < deadline:
        try:
            with store.locked(folder, purpose):
                return
        except FolderBusy:
            time.sleep(POLL)
