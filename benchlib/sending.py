"""Sends one request, and writes down what came back as an Entry."""

import time
from collections.abc import Sequence
from typing import Any

from benchlib import files, pricing
from benchlib.core import Model
from benchlib.machine import without_keys
from benchlib.models import Backend, NoReply, Request
from benchlib.records import Entry, Part, reply_fields

LONGEST_COPY = 4000  # characters; a longer text is kept in the reply, and not again in the response
IN_REPLY = "[see reply]"


def request_key(model: Model, backend: Backend, request: Request) -> str:
    """The cache key. Users' caches hold replies under it, so what is new counts only where it is used."""
    options = {name: value for name, value in request.options.items() if name != "stream"}
    asked = [backend.endpoint, model.name, _hashed(request.parts), options, request.sample]
    if backend.reuse == "never":  # a baseline looks at the task too
        asked.append(request.task.id)
    if request.history:
        asked.append({"history": [[turn.role, _hashed(turn.parts)] for turn in request.history]})
    if request.grown_from:
        asked.append({"grown_from": request.grown_from})
    return files.digest(asked)


def _hashed(parts: Sequence[Any]) -> list[Any]:
    return [part if isinstance(part, str) else [part.original] for part in parts]


def answered(model: str, backend: Backend, request: Request) -> Entry:
    """The request with its reply. Raises as `Backend.send` does."""
    pricing.load(model)
    start = time.monotonic()
    exchange = backend.send(request)
    reply = exchange.reply
    entry: Entry = {
        **_asked(model, backend, request),
        "options": exchange.options,
        "dropped": list(exchange.dropped),
        "reply": reply_fields(reply),
        "received": _without_copies(exchange.received, {reply.raw, reply.reasoning}),
        "seconds": round(time.monotonic() - start, 3),
        # An empty reply is kept only if something explains it. Otherwise the next run asks again.
        "reusable": bool(reply.text.strip() or reply.reasoning or reply.finish in ("length", "refusal")),
    }
    if reply.reasoning_tokens is not None:
        entry["reasoning_tokens"] = reply.reasoning_tokens
    if exchange.notes:
        entry["notes"] = list(exchange.notes)
    if exchange.batch:
        entry["batch"] = True
    return _priced(entry)


def failed(model: str, backend: Backend, request: Request, failure: Exception) -> Entry:
    """The request with the reason why it has no reply."""
    entry: Entry = {**_asked(model, backend, request), "error": without_keys(failure)}
    if isinstance(failure, NoReply) and failure.received is not None:
        entry["received"] = failure.received
    return _priced(entry)


def _priced(entry: Entry) -> Entry:
    """Prices change, so a request's cost is written down when it is made."""
    prices = pricing.given()
    cost = pricing.cost(entry, prices)
    if cost is not None:
        entry["cost"] = cost
        entry["priced_by"] = pricing.source(entry["model"], prices)
    return entry


def _asked(model: str, backend: Backend, request: Request) -> Entry:
    entry: Entry = {
        "model": model,
        "endpoint": backend.endpoint,
        "content": _content(request.parts),
        "options": request.options,
        "reusable": False,
    }
    if request.history:
        entry["history"] = [{"role": turn.role, "content": _content(turn.parts)} for turn in request.history]
    if request.grown_from:
        entry["grown_from"] = request.grown_from
    return entry


def _content(parts: Sequence[Any]) -> list[Part]:
    return [
        {"text": part} if isinstance(part, str) else {"image": part.name, "changes": list(part.changes)}
        for part in parts
    ]


def _without_copies(value: Any, kept: set[str]) -> Any:
    if isinstance(value, dict):
        return {name: _without_copies(item, kept) for name, item in value.items()}
    if isinstance(value, list):
        return [_without_copies(item, kept) for item in value]
    if isinstance(value, str) and len(value) > LONGEST_COPY and value in kept:
        return IN_REPLY
    return value
