"""`ask`: one blocking request, bound to a task and a sample, cached and recorded."""

import contextlib
import os
import re
import threading
import time
import weakref
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from benchlib import cache, files, images, models
from benchlib.core import BenchlibError, Benchmark, Model, NotMeasured, Reply, Task
from benchlib.models import Backend, ModelLike, Request, Stopped
from benchlib.store import Store


class Overseer:
    """Stands around every run, sample and new request. This one does nothing; a sweep sets its own."""

    def run(self, folder: Path, asks: bool) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()

    def sample(self, place: Mapping[str, Any]) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()

    def fetch(
        self, call: dict[str, Any], backend: Backend, session: "Session", send: Callable[[], dict[str, Any]]
    ) -> dict[str, Any]:
        """`call` holds the key, the model and the place; `send` makes the request and stores its reply."""
        return send()


class Session:
    """What the calls of one run share."""

    overseer = Overseer()

    def __init__(self, bench: Benchmark, concurrency: int) -> None:
        self.bench, self.concurrency = bench, concurrency
        self.store: Store
        self.stop = threading.Event()
        self.errors: list[BaseException] = []
        self.slots = threading.Semaphore(concurrency)
        self._backends: dict[tuple[Any, ...], Backend] = {}
        self._turns: weakref.WeakValueDictionary[str, threading.Semaphore] = weakref.WeakValueDictionary()
        self._lock = threading.Lock()
        self._lost_judges: dict[Backend, str] = {}  # each with the reason why it is not asked again

    def fail(self, error: BaseException) -> None:
        """End the run with this error, even if the experiment catches it."""
        self.errors.append(error)
        self.stop.set()

    def backend(self, model: Model) -> Backend:
        key = (model.name, model.base_url, model.key_env, model.function and _identity(model.function))
        with self._lock:
            if key not in self._backends:
                if model.function and any(other[0] == model.name and other[3] for other in self._backends):
                    raise BenchlibError(
                        f"Two functions are called {model}. Name each: bl.Model(NAME, function=f)."
                    )
                self._backends[key] = models.connect(model, self.bench.baselines)
            return self._backends[key]

    def call(self, model: Model, request: Request, place: Mapping[str, Any]) -> tuple[str, Reply]:
        """The reply and its key: from this run's folder, else from the cache, else from the model."""
        backend = self.backend(model)
        content = [part if isinstance(part, str) else [part.original] for part in request.parts]
        asked = [backend.endpoint, model.name, content, request.options, request.sample]
        key = files.digest([*asked, request.task.id] if backend.reuse == "never" else asked)
        with self._lock:
            turn = self._turns.setdefault(key, threading.Semaphore())
        with turn:  # equal requests wait for the first, and are paid for once
            for picture in request.pictures:
                self.store.add_image(picture.data, picture.name)
            entry = None if backend.reuse == "never" else self.store.find_call(key)
            entry = entry or (cache.get("replies", key) if backend.reuse == "cache" else None)
            if entry and "reply" in entry:
                self.store.add_call({**entry, "key": key, **place, "cached": True})
            else:
                entry = self._fetch(model, backend, request, key, place)
        if "error" in entry:
            raise NotMeasured(entry["error"])
        for option in entry["dropped"]:
            if option in request.required:
                raise BenchlibError(f"{model} refuses your {option}.")
            self.store.note(f"{model} refuses {option}, one of benchlib's defaults, and is asked without it.")
        if any(picture.changes for picture in request.pictures):
            self.store.note("Some images were converted for sending; calls.jsonl names each change.")
        return key, Reply(**entry["reply"])

    def _fetch(
        self, model: Model, backend: Backend, request: Request, key: str, place: Mapping[str, Any]
    ) -> dict[str, Any]:
        """The slot is held until the reply is on disk, so a kill or a full disk costs one reply a slot."""
        judging = place["role"] == "grade"

        def send() -> dict[str, Any]:
            try:
                entry = self._send(model, backend, request, judging)
                try:
                    if backend.reuse == "cache" and entry["reusable"]:
                        cache.put("replies", key, entry)
                finally:  # a reply that the cache cannot take still reaches the run folder
                    self.store.add_call({**entry, "key": key, **place, "cached": False})
            except BenchlibError as error:
                self.fail(error)  # before the slot is free for another request
                raise
            return entry

        with self.slots:
            if self.stop.is_set():
                raise Stopped
            if judging and backend in self._lost_judges:
                raise NotMeasured(self._lost_judges[backend])
            return self.overseer.fetch({"key": key, "model": model.name, **place}, backend, self, send)

    def _send(self, model: Model, backend: Backend, request: Request, judging: bool) -> dict[str, Any]:
        content = [
            {"text": part} if isinstance(part, str) else {"image": part.name, "changes": part.changes}
            for part in request.parts
        ]
        entry = {"model": model.name, "endpoint": backend.endpoint, "content": content}
        start = time.monotonic()
        try:
            exchange = backend.send(request)
        except BenchlibError as failure:
            if not isinstance(failure, NotMeasured):
                if not judging:
                    raise
                cause = self._lost_judges.setdefault(backend, without_keys(failure))
                self.store.note(f"The judge failed, so the samples that need it are not measured. {cause}")
            return {**entry, "options": request.options, "error": without_keys(failure), "reusable": False}
        reply = exchange.reply
        explained = reply.text.strip() or reply.reasoning or reply.finish in ("length", "refusal")
        return {
            **entry,
            "options": exchange.options,
            "dropped": exchange.dropped,
            "reply": {**asdict(reply), "raw": "" if reply.raw == reply.text else reply.raw},
            "received": exchange.received,
            "seconds": round(time.monotonic() - start, 3),
            "reusable": bool(explained),
        }


def without_keys(error: object) -> str:
    """A user's function may quote its own key in an error."""
    text = str(error)
    for name, value in os.environ.items():
        if len(value.strip()) >= 8 and re.search(r"(KEY|TOKEN|SECRET|PASSWORD)$", name):
            text = text.replace(value.strip(), "[key]")
    return text


def _identity(function: Any) -> tuple[int, int]:
    """Tells functions apart; a bound method is a new object each time that it is named."""
    return id(getattr(function, "__func__", function)), id(getattr(function, "__self__", None))


@dataclass
class Ask:
    session: Session
    task: Task
    place: dict[str, Any]  # task_id, setting, sample and round
    model: Model | None = None
    defaults: Mapping[str, Any] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)  # the user's, for the whole run
    role: str = "answer"  # "grade" for a judge's calls
    calls: list[tuple[str, Reply]] = field(default_factory=list)

    def __call__(self, *parts: Any, model: ModelLike | None = None, **options: Any) -> Reply:
        """Send text and images as one message. Raises NotMeasured if no reply can be had.

        `options` belong to the method: they override the user's, and a server may refuse them.
        """
        try:
            return self._ask(parts, models.as_model(model) if model else self.model, options)
        except BenchlibError as error:
            if not isinstance(error, NotMeasured):
                self.session.fail(error)
            raise

    def _ask(self, parts: Sequence[Any], chosen: Model | None, options: Mapping[str, Any]) -> Reply:
        if chosen is None:
            raise BenchlibError("This request names no model.")
        ours = {name: value for name, value in options.items() if value is not None}
        users = {**self.options, **chosen.options}
        merged = {**self.defaults, **users, **ours}
        models.check_options(merged)
        # 1 and 1.0 are one request.
        merged = {
            name: int(v) if isinstance(v, float) and v.is_integer() else v for name, v in merged.items()
        }
        required = {name for name in users if merged[name] == users[name]}
        if merged.get("temperature") == 0:
            for name in {"top_p", "top_k"} - set(ours) - (set() if "temperature" in ours else required):
                merged.pop(name, None)
        sample = self.place["sample"] if self.role == "answer" else 0
        if "seed" in merged:
            merged["seed"] += sample
        limits = self.session.backend(chosen).image_limits
        sent = [p if isinstance(p, str) else images.prepare(images.to_bytes(p), limits) for p in parts]
        if self.session.bench.images_first:
            sent.sort(key=lambda part: isinstance(part, str))
        request = Request(
            tuple(sent), merged, frozenset(required & set(merged)), self.task, sample, self.session.stop
        )
        self.calls.append(self.session.call(chosen, request, {**self.place, "role": self.role}))
        return self.calls[-1][1]
