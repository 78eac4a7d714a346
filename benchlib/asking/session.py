"""Finds a request's reply: in the run folder, else in the cache, else from the model, within the budget."""

import collections
import itertools
import re
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from benchlib.asking import backends, options, prices, progress
from benchlib.asking.batches import TICKETS
from benchlib.asking.budget import Account
from benchlib.asking.dry_run import DryRun
from benchlib.asking.request import Backend, Deferred, Entry, NoReply, Request, entry_of, unanswered
from benchlib.core import Baseline, BenchlibError, Model, NotMeasured, given
from benchlib.errors import Stopped
from benchlib.files import cache
from benchlib.files.machine import without_keys

MAX_FAILURES = 5  # so many of one kind in a row are no accident


class Records:
    """Where a session keeps its requests. These keep nothing; a run folder does."""

    path = Path()
    tags: Mapping[str, Any] = {}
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
        self._backends: dict[tuple[Any, ...], Backend] = {}
        self._reasoners: set[Backend] = set()  # those whose default cap has grown
        self._served: dict[Backend, set[str | None]] = collections.defaultdict(set)
        self._failures: dict[Backend, list[str]] = {}  # their causes, since each one's last reply
        self._lost_judges: dict[Backend, str] = {}
        self._outcomes: dict[str, Entry | NotMeasured] = {}  # of batched requests that no cache keeps
        self._told_failure = False
        self._lock = threading.Lock()

    def fail(self, error: BaseException) -> None:
        self.errors.append(error)
        self.stop.set()

    def backend(self, model: Model) -> Backend:
        """The model's backend, which is connected once."""
        key = (model.name, model.base_url, model.key_env)
        with self._lock:
            if key not in self._backends:
                self._backends[key] = backends.connect(model, self.baselines)
        if self._backends[key].model.function != model.function:
            raise BenchlibError(f"Two functions are called {model}. Name each: bl.Model(NAME, function=f).")
        return self._backends[key]

    def checkpoint(self, backend: Backend) -> dict[str, Any]:
        """What must agree, besides a request's key, for two runs to share its reply."""
        if backend.reuse == "run":
            return {"folder": str(self.records.path.resolve())}
        if not backend.may_change:
            return {}
        return given({"tags": self.records.tags or None, "weights": backend.weights()})

    def answer(self, backend: Backend, request: Request) -> Entry:
        """The request with its reply. Raises NotMeasured if there is none, and Deferred if there is none yet."""
        larger = options.grown(request, backend)
        self.records.check([request, larger] if larger else [request])
        if backend.reuse == "never":
            return self._consult(backend, request)
        call = self._stored(backend, request, larger)
        if call is None:
            if self.account is None:
                raise Deferred
            if self.dry_run:
                call = self.dry_run.stand_in(request, backend) | {"cached": False}
                self.records.add_call(request, call)
                return call
            with cache.locked("replies", request.cache_key, self.stop):
                # Whoever held the lock before may have asked the same.
                call = self._stored(backend, request, larger) or self._fetch(backend, request, larger)
        self._tell(backend, request, call)
        return call

    def collect_batches(self) -> bool:
        """Submit what is queued, and wait for the batches that samples need. False if there is none."""
        servers = [backend.batches for backend in self._backends.values() if backend.batches]
        for batches in servers:  # all are under way before the first is waited for
            batches.submit(self.records.path, self.stop)
        return sum(batches.collect(self.stop) for batches in servers) > 0

    def _consult(self, baseline: Backend, request: Request) -> Entry:
        """A baseline costs nothing, and answers only what it is made for."""
        try:
            return self._keep(baseline, request, entry_of(request, baseline.send(request)))
        except NotMeasured as failure:
            self._keep(baseline, request, unanswered(request) | {"error": str(failure)})
            raise

    def _stored(self, backend: Backend, request: Request, larger: Request | None) -> Entry | None:
        """The stored reply under the request's cap or, where that is ours and too small, under the larger one."""
        call = self._recall(backend, request)
        if larger and call and options.needs_more(call, larger.grown_from):
            self._reasoners.add(backend)
            call = None
        if larger and call is None:
            call = self._recall(backend, larger)
        if call:
            self.reused[call["key"]] = call["made"][:10]
        if call and self.dry_run:
            self.dry_run.learn(request, call)
        return call

    def _recall(self, backend: Backend, request: Request) -> Entry | None:
        cached = self._cached(request) if backend.reuse == "cache" else ()
        for entry in itertools.chain(self.records.calls(request), cached):
            if backend.trusts(entry, request):
                call = {**entry, **request.slip, "key": entry.get("key", request.key), "cached": True}
                self.records.add_call(request, call)
                return call
        return None

    def _cached(self, request: Request) -> Iterator[Entry]:
        """Earlier releases did not ask a server for its weights, and their replies count too."""
        untold = {name: value for name, value in request.checkpoint.items() if name != "weights"}
        for key in dict.fromkeys([request.cache_key, replace(request, checkpoint=untold).cache_key]):
            entry = cache.get("replies", key)
            if entry and "reply" in entry and (key == request.cache_key or "made" not in entry):
                written = datetime.fromtimestamp(cache.path("replies", key).stat().st_mtime, UTC)
                entry.setdefault("made", written.isoformat())
                if entry["made"] >= self.records.fresh:
                    yield entry

    def _fetch(self, backend: Backend, request: Request, larger: Request | None) -> Entry:
        """Ask the model. The slot is held until the reply is on disk, so a kill costs one reply a slot."""
        with self._queueing if request.batch else self._slots:
            if larger is None:
                return self._send(backend, request)
            if backend not in self._reasoners or (backend.batches and backend.batches.holds(request)):
                call = self._send(backend, request)
                if not options.needs_more(call, larger.grown_from):
                    return call
                self._reasoners.add(backend)
            return self._send(backend, larger)

    def _send(self, backend: Backend, request: Request) -> Entry:
        """Make attempts until there is a reply, or a reason why there will be none."""
        no_judge = request.role == "grade" and (self.no_judge or self._lost_judges.get(backend))
        outcome = NotMeasured(no_judge) if no_judge else self._outcomes.get(request.key)
        is_first = True
        while outcome is None:
            try:
                outcome = self._attempt(backend, request, is_first)
                self._failures[backend] = []
            except NoReply as failure:
                if failure.retry_in is None:
                    outcome = self._count(backend, request, failure)
                elif self.stop.wait(failure.retry_in):
                    raise Stopped from None
            except BenchlibError as error:
                outcome = self._give_up(backend, request, error)
            is_first = False
        if request.batch and (isinstance(outcome, NotMeasured) or not outcome["reusable"]):
            self._outcomes[request.key] = outcome  # else each later pass would buy it again
        if isinstance(outcome, NotMeasured):
            raise outcome
        return outcome

    def _attempt(self, backend: Backend, request: Request, is_first: bool) -> Entry:
        """One attempt, with its bill."""
        assert self.account is not None
        if self.stop.is_set():
            raise Stopped
        is_held = backend.batches and backend.batches.holds(request)
        if not is_held:  # else it is paid for already
            if request.batch:
                backend.batches.make_room(request, self.records.path, is_known=backend in self._served)
            self.account.admit(request, backend, is_first)
        start = time.monotonic()
        entry = unanswered(request) | ({"batch": True} if is_held else {})
        try:
            entry = prices.priced(entry_of(request, backend.send(request)))
            return self._keep(backend, request, entry | {"seconds": round(time.monotonic() - start, 3)})
        except NoReply as failure:
            told = given({"error": without_keys(failure), "received": failure.received})
            entry = prices.priced(entry | told)
            if failure.lost and "cost" not in entry:
                entry |= self.account.estimate(request.cache_key)
            if failure.retry_in is None or failure.received or "cost" in entry:
                self._keep(backend, request, entry)
            raise
        except (Deferred, KeyboardInterrupt):  # its bill stays open: it is in a batch, or it is lost
            entry = {}
            raise
        finally:
            if entry:
                self.account.settle(request.cache_key, entry)

    def _keep(self, backend: Backend, request: Request, entry: Entry) -> Entry:
        call = {**entry, **request.slip, "cached": False}
        try:
            if backend.reuse == "cache" and entry["reusable"]:
                cache.put("replies", request.cache_key, entry)
        finally:  # a reply that the cache cannot take still reaches the run folder
            self.records.add_call(request, call)
        if entry.get("batch"):
            cache.remove(TICKETS, request.cache_key)
        return call

    def _count(self, backend: Backend, request: Request, failure: NoReply) -> NotMeasured:
        """Tell of the first failure, and end a series. What a resumed run retries would stop it for ever."""
        cause = without_keys(failure)
        if request.task.id and not self._told_failure:  # outside a run, the exception tells
            self._told_failure = True
            progress.say(f"A request failed, so its sample is not measured. {cause}")
        series, kind = self._failures.setdefault(backend, []), re.sub(r"\w*\d\w*", "", cause)  # without ids
        if not failure.alone and request.key not in self.records.failed:
            series.append(kind)
        if series.count(kind) >= MAX_FAILURES:
            told = f"{MAX_FAILURES} requests in a row failed. {cause} Mend that, and run again to resume."
            return self._give_up(backend, request, BenchlibError(told))
        return NotMeasured(cause)

    def _give_up(self, backend: Backend, request: Request, error: BenchlibError) -> NotMeasured:
        """Every other request would fail too. That ends the run, unless the model is only its judge."""
        if request.role != "grade":
            self.fail(error)  # before the slot is free for another request
            raise error
        cause = self._lost_judges.setdefault(backend, without_keys(error))
        self.records.note(f"The judge failed, so the samples that need it are not measured. {cause}")
        return NotMeasured(cause)

    def _tell(self, backend: Backend, request: Request, call: Entry) -> None:
        """Note where the request was not served as it was written, or stop if the user had set that option."""
        model, note = request.model, self.records.note
        for option in call["dropped"]:
            if option in request.required:
                raise BenchlibError(f"{model} refuses your {option}.")
            note(f"{model} refuses {option}, one of benchlib's defaults, and is asked without it.")
            self.records.unapply(model, option)
        for option in sorted(backend.ignored & call["options"].keys()):
            note(f"{model}: by its documentation the server ignores {option}, so that option has no effect.")
            self.records.unapply(model, option)
        if "grown_from" in call:
            self._reasoners.add(backend)
            note(
                f"{model} reasons past the default token cap of {call['grown_from']:,}, so its cap grows to "
                f"{options.MAX_CAP:,} or the server's limit, and leaves the paper's. Set max_tokens to hold it."
            )
        for text in itertools.chain(call.get("notes", ()), *(picture.notes for picture in request.pictures)):
            note(text)
        if any(picture.changes for picture in request.pictures):
            note("Some images were converted for sending; calls.jsonl names each change.")
        with self._lock:
            self._served[backend].add(call["reply"].get("served"))

    def mixtures(self) -> Iterator[str]:
        """A note for each model that more than one has answered for."""
        for backend, served in self._served.items():
            names = sorted(filter(None, served))
            if len(names) > 1:
                yield (
                    f"The served model changed within this run: {' and '.join(names)} answered as "
                    f"{backend.model}. The score mixes them; the column `served` tells them apart."
                )
