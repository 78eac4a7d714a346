"""Finds the reply to a request: in the run folder, else in the cache, else from the model."""

import collections
import contextlib
import threading
import weakref
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchlib import cache, caps, deferring, files, models, sending, trouble, watching
from benchlib.core import BenchlibError, Benchmark, Model, NotMeasured, Reply
from benchlib.machine import without_keys
from benchlib.models import Backend, Deferred, NoReply, Request, Stopped
from benchlib.records import Entry, Place, Slip, reply_of
from benchlib.sending import request_key
from benchlib.store import Store

Found = tuple[str, Entry]  # a request's key, and what came of it
# The requests that are open in this process. A run that follows an interrupted one waits for their replies.
_turns: weakref.WeakValueDictionary[tuple[str, str], threading.Semaphore] = weakref.WeakValueDictionary()
_turns_lock = threading.Lock()


class Session:
    """What the requests of one run share: the folder, the backends, the request slots and the stop signal."""

    def __init__(
        self, bench: Benchmark, concurrency: int, watcher: watching.Watcher | None = None, batch: bool = False
    ) -> None:
        self.bench = bench
        self.concurrency = concurrency
        self.watcher = watcher or watching.default()
        self.batch = batch or self.watcher.batch
        self.passes = deferring.Passes()
        self.store: Store  # set once the folder is open
        self.stop = threading.Event()
        self.errors: list[BaseException] = []
        self.slots = threading.Semaphore(concurrency)
        self._backends: dict[tuple[Any, ...], Backend] = {}
        self._functions: set[str] = set()  # the names that stand for a user's function
        self._failures: dict[Backend, trouble.Failures] = {}
        self._reasoners: set[Backend] = set()  # those whose default cap has grown
        self._served: dict[str, set[str]] = collections.defaultdict(set)  # who answered for each model
        self._lost_judges: dict[Backend, str] = {}  # each with the reason why it is not asked again
        self._writable: set[Path] = set()  # the cache's folders that have been tried
        self._lock = threading.Lock()

    def fail(self, error: BaseException) -> None:
        """End the run with this error, even if the experiment catches it."""
        self.errors.append(error)
        self.stop.set()

    def backend(self, model: Model) -> Backend:
        """The model's backend, which is connected once a run."""
        key = (model.name, model.base_url, model.key_env, _function_id(model.function))
        with self._lock:
            if key not in self._backends:
                if model.function:
                    self._claim_name(model)
                self._backends[key] = models.connect(model, self.bench.baselines)
                self._failures[self._backends[key]] = trouble.Failures()
            return self._backends[key]

    def wait_for_batches(self) -> None:
        self.passes.wait(list(self._backends.values()), self.store.folder, self.stop)

    def _claim_name(self, model: Model) -> None:
        if model.name in self._functions:
            raise BenchlibError(f"Two functions are called {model}. Name each: bl.Model(NAME, function=f).")
        self._functions.add(model.name)

    def repeats(self, model: Model, request: Request, place: Place) -> bool:
        """Whether the request is one behind the stored row, and will get the reply that it got then.

        A stored row counts only for the very requests that made it, so any other request is refused.
        """
        row = self.store.row(place)
        if row is None or row["reply"] is None:
            return False
        backend = self.backend(model)
        larger = caps.grown(request, backend)
        keys = [request_key(model, backend, one) for one in (request, larger) if one]
        known = [key for key in keys if key in row["calls"]]
        if not known:
            if self.store.failed.isdisjoint(keys):  # the method may have caught a failure and gone on
                raise self.store.refusal(f"what its method asks for {place['task_id']}")
            return False
        entry = self.store.find_call(known[0], backend.trusts)
        if entry is None or backend.reuse == "never":
            return False
        will_grow = larger is not None and known[0] == keys[0] and caps.needs_more(entry, larger.grown_from)
        return not will_grow and reply_of(entry).text == entry["reply"]["text"]

    def call(self, model: Model, request: Request, place: Place, role: str = "answer") -> tuple[str, Reply]:
        """The request's key and its reply. Raises NotMeasured if there is no reply."""
        backend = self.backend(model)
        slip: Slip = {"key": request_key(model, backend, request), "model": model.name, **place, "role": role}
        self.passes.ask(slip)
        with self._turn(backend, slip["key"]):
            for picture in request.pictures:
                self.store.add_image(picture.data, picture.name)
            try:
                key, entry = self._obtain(model, backend, request, slip)
            except Deferred:
                self.passes.defer(slip)
                raise
        if "error" in entry:
            raise NotMeasured(entry["error"])
        self._tell_changes(model, request, entry)
        return key, reply_of(entry)

    @contextlib.contextmanager
    def _turn(self, backend: Backend, key: str) -> Iterator[None]:
        """Equal requests wait for the first of them, so that they are paid for once."""
        kept_in = files.cache_folder() if backend.reuse == "cache" else self.store.folder
        with _turns_lock:
            turn = _turns.setdefault((str(kept_in.absolute()), key), threading.Semaphore())
        while not turn.acquire(timeout=0.2):
            if self.stop.is_set():
                raise Stopped
        try:
            yield
        finally:
            turn.release()

    def _obtain(self, model: Model, backend: Backend, request: Request, slip: Slip) -> Found:
        """The reply under the request's cap or, where that is ours and too small, under a larger one.

        The slot is held until the reply is on disk, so a kill or a full disk costs one reply a slot. It also
        keeps the next request waiting until the cap has grown.
        """
        entry = self._recall(backend, slip)
        larger = caps.grown(request, backend)
        if entry and not (larger and caps.needs_more(entry, larger.grown_from)):
            return slip["key"], entry
        if larger is None:
            with self.slots:
                return slip["key"], self._fetch(backend, request, slip)

        larger_slip: Slip = {**slip, "key": request_key(model, backend, larger)}
        longer = self._recall(backend, larger_slip)
        if longer:
            self._grow(model, backend, larger)
            return larger_slip["key"], longer
        with self.slots:
            if entry is None and (backend not in self._reasoners or backend.is_submitted(slip["key"])):
                entry = self._fetch(backend, request, slip)
                if not caps.needs_more(entry, larger.grown_from):
                    return slip["key"], entry
            self._grow(model, backend, larger)
            return larger_slip["key"], self._fetch(backend, larger, larger_slip)

    def _grow(self, model: Model, backend: Backend, larger: Request) -> None:
        self._reasoners.add(backend)
        upstream = self.bench.rules.get("protocol") == "upstream"
        self.store.note(caps.note(model.name, larger.grown_from, upstream))

    def _recall(self, backend: Backend, slip: Slip) -> Entry | None:
        """An earlier reply to the request, from wherever the backend allows."""
        if backend.reuse == "never":
            return None
        entry: Entry | None = self.store.find_call(slip["key"], backend.trusts)
        if entry is None and backend.reuse == "cache":
            entry = cache.get_reply(slip["key"], backend.trusts)
        if entry:
            self.store.add_call({**entry, **slip, "cached": True})
        return entry

    def _fetch(self, backend: Backend, request: Request, slip: Slip) -> Entry:
        if self.stop.is_set():
            raise Stopped
        if slip["role"] == "grade" and backend in self._lost_judges:
            raise NotMeasured(self._lost_judges[backend])
        request = replace(request, key=slip["key"], batch=self.batch)
        send = watching.Send(request, lambda: self._send_and_keep(backend, request, slip))
        if not self.batch or backend.reuse == "never":
            return self.watcher.fetch(slip, backend, self, send)
        if slip["key"] in self.passes.unkept:
            return self.passes.unkept[slip["key"]]
        if self.passes.only_collects(self.store.folder) and not backend.is_submitted(slip["key"]):
            raise Deferred
        entry = self.watcher.fetch(slip, backend, self, send)
        if not (entry["reusable"] and backend.trusts(entry)):
            self.passes.unkept[slip["key"]] = entry
        return entry

    def _send_and_keep(self, backend: Backend, request: Request, slip: Slip) -> Entry:
        try:
            if backend.reuse == "cache":
                self._check_cache(slip["key"])
            entry = self._send(backend, request, slip)
            try:
                if backend.reuse == "cache" and entry["reusable"]:
                    cache.put("replies", slip["key"], entry)
            finally:  # a reply that the cache cannot take still reaches the run folder
                self.store.add_call({**entry, **slip, "cached": False})
            backend.release(slip["key"])
        except BenchlibError as error:
            self.fail(error)  # before the slot is free for another request
            raise
        return entry

    def _check_cache(self, key: str) -> None:
        """Try each of the cache's folders once, since in a shared cache they may have different owners."""
        folder = cache.folder("replies", key)
        if folder not in self._writable:
            cache.check_writable(folder)
            self._writable.add(folder)

    def _send(self, backend: Backend, request: Request, slip: Slip) -> Entry:
        """Make the request. A failure that concerns only this request becomes the entry's `error`."""
        failures = self._failures[backend]
        successes_before = failures.successes
        try:
            entry = sending.answered(slip["model"], backend, request)
        except NotMeasured as failure:
            entry = sending.failed(slip["model"], backend, request, failure)
            if backend.reuse == "never":  # a baseline answers only what it is made for
                return entry
            if failures.is_news(entry["error"]):
                self.store.note(f"A request failed, so its sample is not measured. {entry['error']}")
            if self._counts(failure, slip) and failures.ends_series(entry["error"], successes_before):
                told = f"{trouble.SERIES} requests in a row failed in the same way. {entry['error']}"
                self._give_up(backend, slip, BenchlibError(f"{told} Mend that, and run again to resume."))
            return entry
        except BenchlibError as failure:
            self._give_up(backend, slip, failure)
            return sending.failed(slip["model"], backend, request, failure)
        failures.succeed()
        return entry

    def _counts(self, failure: NotMeasured, slip: Slip) -> bool:
        """Whether the failure speaks of all requests. Those that a resumed run retries would stop it for ever."""
        is_retry = self.store.resumed and slip["key"] in self.store.failed
        return not is_retry and not (isinstance(failure, NoReply) and failure.alone)

    def _give_up(self, backend: Backend, slip: Slip, failure: BenchlibError) -> None:
        """Every other request would fail too. That ends the run, unless the model is only its judge."""
        if slip["role"] != "grade":
            self.fail(failure)
            return
        cause = self._lost_judges.setdefault(backend, without_keys(failure))
        self.store.note(f"The judge failed, so the samples that need it are not measured. {cause}")

    def _tell_changes(self, model: Model, request: Request, entry: Entry) -> None:
        """Note where the request was not served as it was written, or stop if the user had set that option."""
        for option in entry["dropped"]:
            if option in request.required:
                raise BenchlibError(f"{model} refuses your {option}.")
            self.store.note(f"{model} refuses {option}, one of benchlib's defaults, and is asked without it.")
        for note in entry.get("notes", ()):
            self.store.note(note)
        for picture in request.pictures:
            for note in picture.notes:
                self.store.note(note)
        if any(picture.changes for picture in request.pictures):
            self.store.note("Some images were converted for sending; calls.jsonl names each change.")
        if entry["reply"].get("served"):
            self._tell_served(model, entry["reply"]["served"])

    def _tell_served(self, model: Model, served: str) -> None:
        with self._lock:
            names = self._served[model.name]
            is_second = len(names) == 1 and served not in names
            names.add(served)
            listed = " and ".join(sorted(names))
        if is_second:
            self.store.note(
                f"The served model changed within this run: {listed} both answered as {model}. "
                "The score mixes them; the column `served` tells them apart."
            )


def _function_id(function: Any) -> tuple[int, int]:
    """Tells functions apart. A bound method is a new object each time, so its parts are compared."""
    return id(getattr(function, "__func__", function)), id(getattr(function, "__self__", None))
