"""Finds the reply to a request: in the run folder, else in the cache, else from the model."""

import threading
import time
import weakref
from dataclasses import asdict
from typing import Any

from benchlib import cache, files, models, watching
from benchlib.core import BenchlibError, Benchmark, Model, NotMeasured, Reply
from benchlib.machine import without_keys
from benchlib.models import Backend, Request, Stopped
from benchlib.records import Entry, Part, Place, Slip
from benchlib.store import Store


class Session:
    """What the requests of one run share: the folder, the backends, the request slots and the stop signal."""

    def __init__(self, bench: Benchmark, concurrency: int, watcher: watching.Watcher | None = None) -> None:
        self.bench = bench
        self.concurrency = concurrency
        self.watcher = watcher or watching.default()
        self.store: Store  # set once the folder is open
        self.stop = threading.Event()
        self.errors: list[BaseException] = []
        self.slots = threading.Semaphore(concurrency)
        self._backends: dict[tuple[Any, ...], Backend] = {}
        self._functions: set[str] = set()  # the names that stand for a user's function
        self._turns: weakref.WeakValueDictionary[str, threading.Semaphore] = weakref.WeakValueDictionary()
        self._lost_judges: dict[Backend, str] = {}  # each with the reason why it is not asked again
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
            return self._backends[key]

    def _claim_name(self, model: Model) -> None:
        if model.name in self._functions:
            raise BenchlibError(f"Two functions are called {model}. Name each: bl.Model(NAME, function=f).")
        self._functions.add(model.name)

    def call(self, model: Model, request: Request, place: Place, role: str = "answer") -> tuple[str, Reply]:
        """The request's key and its reply. Raises NotMeasured if there is no reply."""
        backend = self.backend(model)
        key = request_key(model, backend, request)
        slip: Slip = {"key": key, "model": model.name, **place, "role": role}
        with self._turn(key):
            for picture in request.pictures:
                self.store.add_image(picture.data, picture.name)
            entry = self._stored(key, backend)
            if entry:
                self.store.add_call({**entry, **slip, "cached": True})
            else:
                entry = self._fetch(backend, request, slip)
        if "error" in entry:
            raise NotMeasured(entry["error"])
        self._tell_changes(model, request, entry)
        return key, Reply(**entry["reply"])

    def _turn(self, key: str) -> threading.Semaphore:
        """Equal requests wait for the first of them, so that they are paid for once."""
        with self._lock:
            return self._turns.setdefault(key, threading.Semaphore())

    def _stored(self, key: str, backend: Backend) -> Entry | None:
        """An earlier reply to the request, from wherever the backend allows."""
        if backend.reuse == "never":
            return None
        entry: Entry | None = self.store.find_call(key)
        if entry is None and backend.reuse == "cache":
            entry = cache.get_reply(key)
        return entry

    def _fetch(self, backend: Backend, request: Request, slip: Slip) -> Entry:
        """The slot is held until the reply is on disk, so a kill or a full disk costs one reply a slot."""
        with self.slots:
            if self.stop.is_set():
                raise Stopped
            if slip["role"] == "grade" and backend in self._lost_judges:
                raise NotMeasured(self._lost_judges[backend])
            return self.watcher.fetch(
                slip, backend, self, lambda: self._send_and_keep(backend, request, slip)
            )

    def _send_and_keep(self, backend: Backend, request: Request, slip: Slip) -> Entry:
        try:
            entry = self._send(backend, request, slip)
            try:
                if backend.reuse == "cache" and entry["reusable"]:
                    cache.put("replies", slip["key"], entry)
            finally:  # a reply that the cache cannot take still reaches the run folder
                self.store.add_call({**entry, **slip, "cached": False})
        except BenchlibError as error:
            self.fail(error)  # before the slot is free for another request
            raise
        return entry

    def _send(self, backend: Backend, request: Request, slip: Slip) -> Entry:
        """Make the request. A failure that concerns only this request becomes the entry's `error`."""
        entry: Entry = {
            "model": slip["model"],
            "endpoint": backend.endpoint,
            "content": _content(request),
            "options": request.options,
            "reusable": False,
        }
        start = time.monotonic()
        try:
            exchange = backend.send(request)
        except NotMeasured as failure:
            return {**entry, "error": without_keys(failure)}
        except BenchlibError as failure:
            if slip["role"] != "grade":
                raise
            cause = self._lost_judges.setdefault(backend, without_keys(failure))
            self.store.note(f"The judge failed, so the samples that need it are not measured. {cause}")
            return {**entry, "error": without_keys(failure)}
        reply = exchange.reply
        return {
            **entry,
            "options": exchange.options,
            "dropped": list(exchange.dropped),
            "reply": {**asdict(reply), "raw": "" if reply.raw == reply.text else reply.raw},
            "received": exchange.received,
            "seconds": round(time.monotonic() - start, 3),
            "reusable": _is_worth_keeping(reply),
        }

    def _tell_changes(self, model: Model, request: Request, entry: Entry) -> None:
        """Note where the request was not sent as it was written, or stop if the user had set that option."""
        for option in entry["dropped"]:
            if option in request.required:
                raise BenchlibError(f"{model} refuses your {option}.")
            self.store.note(f"{model} refuses {option}, one of benchlib's defaults, and is asked without it.")
        if any(picture.changes for picture in request.pictures):
            self.store.note("Some images were converted for sending; calls.jsonl names each change.")


def request_key(model: Model, backend: Backend, request: Request) -> str:
    """The cache key. Users' caches hold replies under it, so an old request must keep its key."""
    content = [part if isinstance(part, str) else [part.original] for part in request.parts]
    asked = [backend.endpoint, model.name, content, request.options, request.sample]
    if backend.reuse == "never":  # a baseline looks at the task too
        asked.append(request.task.id)
    return files.digest(asked)


def _content(request: Request) -> list[Part]:
    return [
        {"text": part} if isinstance(part, str) else {"image": part.name, "changes": list(part.changes)}
        for part in request.parts
    ]


def _is_worth_keeping(reply: Reply) -> bool:
    """An empty reply is kept only if something explains it. Otherwise the next run asks again."""
    return bool(reply.text.strip() or reply.reasoning or reply.finish in ("length", "refusal"))


def _function_id(function: Any) -> tuple[int, int]:
    """Tells functions apart. A bound method is a new object each time, so its parts are compared."""
    return id(getattr(function, "__func__", function)), id(getattr(function, "__self__", None))
