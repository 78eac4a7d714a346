"""Finds a request's reply: in the run folder, else in the cache, else from the model, within the budget."""

import itertools
import re
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from benchlib.asking import backends, options, prices, progress
from benchlib.asking.batches import TICKETS
from benchlib.asking.budget import Account
from benchlib.asking.dry_run import DryRun
from benchlib.asking.request import MAX_CAP, Backend, Deferred, Entry, NoReply, Request, add_reply, without
from benchlib.core import Baseline, BenchlibError, Model, NotMeasured, given
from benchlib.errors import Stopped
from benchlib.files import cache
from benchlib.files.machine import without_keys

MAX_FAILURES = 5  # so many of one kind in a row are no accident


class Records:
    """Where a session keeps its requests. These keep nothing; a run folder does."""

    path = Path()
    tags: Mapping[str, object] = {}
    fresh = ""  # the time before which cached replies do not count
    failed: frozenset[str] = frozenset()  # the requests that an earlier start could not get answered

    def check(self, variants: Sequence[Request]) -> None:
        """Raises if a request, given with each cap that it may have, does not belong here."""

    def calls(self, request: Request) -> Iterator[Entry]:
        return iter(())

    def add_call(self, request: Request, call: Entry) -> None:
        pass

    def note(self, text: str) -> None:
        progress.say(text)

    def unapply(self, model: str, option: str) -> None:
        """Take note that an option had no effect."""


class Session:
    """What the requests of one run share."""

    def __init__(
        self,
        records: Records,
        concurrency: int = 1,
        baselines: Mapping[str, Baseline] = {},
        batch: bool = False,
    ) -> None:
        self.records = records
        self.baselines = baselines
        self.batch = batch
        self.account: Account | None = None  # until there is one, only stored replies are given
        self.dry_run: DryRun | None = None  # stands in for every model
        self.no_judge = ""  # why no judge is asked
        self.reused: dict[str, str] = {}  # the day of each stored reply that was used, by its key
        self.stop = threading.Event()
        self.errors: list[BaseException] = []
        self._slots = threading.Semaphore(concurrency)
        self._queueing = threading.Semaphore()  # requests enter a batch one at a time
        self._connecting = threading.Lock()
        self._backends: dict[str, Backend] = {}
        self._unusable: dict[str, Entry] = {}  # what batches have brought and no cache keeps, by key
        self._told_failure = False

    def fail(self, error: BaseException) -> None:
        self.errors.append(error)
        self.stop.set()

    def backend(self, model: Model) -> Backend:
        """The model's backend, which is connected once."""
        with self._connecting:
            backend = self._backends.get(model.address) or backends.connect(model, self.baselines)
            self._backends[model.address] = backend
        if backend.model.function != model.function:
            raise BenchlibError(f"Two functions are called {model}. Name each: bl.Model(NAME, function=f).")
        return backend

    def checkpoint(self, backend: Backend) -> Entry:
        """What must agree, besides a request's key, for two runs to share its reply."""
        if backend.reuse == "run":
            return {"folder": str(self.records.path.resolve())}
        if not backend.may_change:
            return {}
        return given({"tags": self.records.tags or None, "weights": backend.weights()})

    def answer(self, backend: Backend, request: Request) -> Entry:
        """The request with its reply. Raises NotMeasured if there is none, and Deferred if there is none yet."""
        self.records.check([request, request.larger or request])
        if backend.reuse == "never":  # a baseline costs nothing
            return self._attempt(backend, request, request.entry())
        call = self._stored(backend, request)
        if call is None:
            if self.account is None:
                raise Deferred
            if self.dry_run:
                return self._keep(backend, request, self.dry_run.stand_in(request, backend))
            with cache.locked("replies", request.cache_key, self.stop):
                # Whoever held the lock before may have asked the same.
                call = self._stored(backend, request) or self._fetch(backend, request)
        self._tell(backend, request, call)
        return call

    def collect_batches(self) -> bool:
        """Submit what is queued, and wait for the batches that samples need. False if there is none."""
        servers = [backend.batches for backend in self._backends.values() if backend.batches]
        for batches in servers:  # all are under way before the first is waited for
            batches.submit(self.records.path, self.stop)
        return any([batches.collect(self.stop) for batches in servers])

    def mixtures(self) -> Iterator[str]:
        """A note for each model that more than one has answered for."""
        for backend in self._backends.values():
            if len(names := sorted(filter(None, backend.served))) > 1:
                yield (
                    f"The served model changed within this run: {' and '.join(names)} answered as "
                    f"{backend.model}. The score mixes them; the column `served` tells them apart."
                )

    def _stored(self, backend: Backend, request: Request) -> Entry | None:
        """The stored reply under the request's cap or, where that is ours and too small, under the larger one."""
        call = self._recall(backend, request)
        if request.larger and (call is None or _outgrows(backend, request, call)):
            return self._stored(backend, request.larger)
        if call:
            self.reused[call["key"]] = call["made"][:10]
            if self.dry_run:
                self.dry_run.learn(request, call)
        return call

    def _recall(self, backend: Backend, request: Request) -> Entry | None:
        cached = self._cached(request) if backend.reuse == "cache" else ()
        for entry in itertools.chain(self.records.calls(request), cached):
            if backend.trusts(entry, request):
                call = request.call(entry, cached=True)
                self.records.add_call(request, call)
                return call
        return None

    def _cached(self, request: Request) -> Iterator[Entry]:
        """An earlier release's entries have no date, and lie under a key without the server's weights."""
        untold = replace(request, checkpoint=without(request.checkpoint, "weights"))
        for key in dict.fromkeys([request.cache_key, untold.cache_key]):
            entry = cache.get("replies", key) or {}
            if "reply" in entry and (key == request.cache_key or "made" not in entry):
                written = datetime.fromtimestamp(cache.path("replies", key).stat().st_mtime, UTC)
                if entry.setdefault("made", written.isoformat()) >= self.records.fresh:
                    yield entry

    def _fetch(self, backend: Backend, request: Request) -> Entry:
        """Ask the model. The slot is held until the reply is on disk, so a kill costs one reply a slot."""
        with self._queueing if request.batch else self._slots:
            if not (request.larger and backend.reasons) or backend.holds(request):
                call = self._send(backend, request)
                if not _outgrows(backend, request, call):
                    return call
            return self._send(backend, request.larger or request)

    def _send(self, backend: Backend, request: Request) -> Entry:
        """Make attempts until there is a reply. Raises NotMeasured if there will be none."""
        if request.role == "grade" and (reason := self.no_judge or backend.given_up):
            raise NotMeasured(reason)
        if call := self._unusable.get(request.key):  # else each later pass would buy it again
            if "error" in call:
                raise NotMeasured(call["error"])
            return call
        is_first = True
        while not self.stop.is_set():
            try:
                return self._billed(backend, request, is_first)
            except NoReply as failure:
                if failure.retry_in is None:
                    raise self._count(backend, request, failure) from None
                self.stop.wait(failure.retry_in)
            except BenchlibError as error:
                raise self._give_up(backend, request, error) from None
            is_first = False
        raise Stopped

    def _billed(self, backend: Backend, request: Request, is_first: bool) -> Entry:
        """One attempt, with its bill. That stays open if the request goes into a batch, or is interrupted."""
        assert self.account
        entry, bill = request.entry(), request.cache_key
        if not backend.holds(request):  # else it has its bill already
            if request.batch:
                backend.batches.make_room(request, self.records.path, is_known=bool(backend.served))
            bill = self.account.admit(request, is_first)
        try:
            call = self._attempt(backend, request, entry, bill)
        except (BenchlibError, Stopped):
            self.account.settle(bill, entry)
            raise
        self.account.settle(bill, entry)
        return call

    def _attempt(self, backend: Backend, request: Request, entry: Entry, bill: str = "") -> Entry:
        """Send once, and keep the outcome. A failure that is retried is kept only if it was billed."""
        start = time.monotonic()
        try:
            add_reply(entry, backend.send(request, entry))
        except NoReply as failure:
            entry |= {"error": without_keys(failure), **prices.cost(entry)}
            if failure.lost and self.account and "cost" not in entry:
                entry |= self.account.estimate(bill)
            if failure.retry_in is None or "received" in entry or "cost" in entry:
                self._keep(backend, request, entry, is_final=failure.retry_in is None)
            raise
        backend.failures = []
        entry |= {"seconds": round(time.monotonic() - start, 3), **prices.cost(entry)}
        return self._keep(backend, request, entry)

    def _keep(self, backend: Backend, request: Request, entry: Entry, is_final: bool = True) -> Entry:
        call = request.call(entry)
        try:
            if backend.reuse == "cache" and entry["reusable"]:
                cache.put("replies", request.cache_key, entry)
        finally:  # a reply that the cache cannot take still reaches the run folder
            self.records.add_call(request, call)
        if "batch" in entry:
            cache.remove(TICKETS, request.cache_key)
            if is_final and request.batch and not entry["reusable"]:
                self._unusable[request.key] = call
        return call

    def _count(self, backend: Backend, request: Request, failure: NoReply) -> BenchlibError:
        """Tell of the first failure, and end a series. What a resumed run retries would stop it for ever."""
        cause = without_keys(failure)
        if request.task.id and not self._told_failure:  # outside a run, the exception tells
            self._told_failure = True
            progress.say(f"A request failed, so its sample is not measured. {cause}")
        kind = re.sub(r"\w*\d\w*", "", cause)  # without ids
        if not failure.alone and request.key not in self.records.failed:
            backend.failures.append(kind)
        if backend.failures.count(kind) >= MAX_FAILURES:
            told = f"{MAX_FAILURES} requests in a row failed. {cause} Mend that, and run again to resume."
            return self._give_up(backend, request, BenchlibError(told))
        return NotMeasured(cause)

    def _give_up(self, backend: Backend, request: Request, error: BenchlibError) -> BenchlibError:
        """Every other request would fail too. That ends the run, unless the model is only its judge."""
        if request.role != "grade":
            self.fail(error)  # before the slot is free for another request
            return error
        cause = backend.given_up = backend.given_up or without_keys(error)
        self.records.note(f"The judge failed, so the samples that need it are not measured. {cause}")
        return NotMeasured(cause)

    def _tell(self, backend: Backend, request: Request, call: Entry) -> None:
        """Note where the request was not served as it was written, or stop if the user had set that option."""
        model, note = request.model, self.records.note
        if refused := request.required.intersection(call["dropped"]):
            raise BenchlibError(f"{model} refuses your {min(refused)}.")
        for option in [*call["dropped"], *sorted(backend.ignored & call["options"].keys())]:
            verb = "refuses" if option in call["dropped"] else "ignores"
            note(f"{model} {verb} {option}, so that option has no effect.")
            self.records.unapply(model, option)
        if "grown_from" in call:
            backend.reasons = True
            note(
                f"{model} reasons past the default token cap of {call['grown_from']:,}, so its cap grows to "
                f"{MAX_CAP:,} or the server's limit, and leaves the paper's. Set max_tokens to hold it."
            )
        for text in itertools.chain(call.get("notes", ()), *(picture.notes for picture in request.pictures)):
            note(text)
        if any(picture.changes for picture in request.pictures):
            note("Some images were converted for sending; calls.jsonl names each change.")
        backend.served.add(call["reply"].get("served"))


def _outgrows(backend: Backend, request: Request, call: Entry) -> bool:
    """Whether a default cap has cut off the reply's reasoning. Later requests then start with the larger one."""
    if request.larger and options.needs_more(call, request.cap):
        backend.reasons = True
        return True
    return False
