"""OpenAI's Batch API for one model: queues requests, submits them, and collects their responses.

Two kinds of record in the cache let any later process carry on, whenever this one is killed:

- A **ticket**, under a request's key, names its batch. Then it holds the response, until the reply is stored.
- A **batch** lists its keys and its uploaded file before it is created, and its id straight after.
"""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchlib import files
from benchlib.asking import progress, wire
from benchlib.asking.address import SERVERS
from benchlib.asking.request import Deferred, Exchange, NoReply, Request
from benchlib.asking.server_errors import OK, Do, Failure
from benchlib.asking.wire import Connection
from benchlib.core import BenchlibError, Model, counted
from benchlib.errors import Stopped
from benchlib.files import cache

TICKETS, BATCHES = "tickets", "batches"
LOG = "batches.jsonl"  # in the run folder
ENDPOINT = "/v1/chat/completions"
ENDED = ("completed", "failed", "expired", "cancelled")
MAX_REQUESTS, MAX_BYTES = 50_000, 150_000_000  # a batch is then full; its last request may add 50 MB
MAX_FIRST = 5  # requests, until a reply has shown whether the model needs a larger cap
Ticket = dict[str, Any]


def check(model: Model) -> None:
    """Refuse a server that is known to lack this API. A model in this process needs none."""
    if model.kind in SERVERS and model.kind != "openai":
        raise BenchlibError(f"{model} cannot be asked in batches; only `openai:` can. Run without --batch.")


def ticket_of(key: str) -> Ticket:
    """The request's ticket, if its response is still to come or to be stored. Else it is empty."""
    ticket = cache.get(TICKETS, key)
    if ticket is None or _is_answered(key, ticket):
        return {}
    return ticket if "response" in ticket or cache.path(BATCHES, ticket["batch"]).exists() else {}


def _is_answered(key: str, ticket: Ticket) -> bool:
    """Whether a reply has been stored since the request was queued."""
    reply = cache.path("replies", key)
    return reply.exists() and reply.stat().st_mtime > ticket.get("at", math.inf)


class Batches:
    def __init__(self, model: Model, connection: Connection, backoff: float, patience: float) -> None:
        self.model, self.connection, self.backoff, self.patience = model, connection, backoff, patience
        self._queued: dict[str, tuple[bytes, Ticket]] = {}  # the lines that are not yet submitted, by key
        self._size = 0  # of those lines
        self._limit = math.inf  # on the requests of a pass, once the account's queue has refused more
        self._awaited: set[str] = set()  # the names of the batches that this pass's requests are in
        self._last: dict[tuple[Any, ...], str] = {}  # the request that each sample has queued last

    def holds(self, request: Request) -> bool:
        """Whether the request is in a batch. It is then never sent again, even by a run without batches."""
        return request.cache_key in self._queued or bool(ticket_of(request.cache_key))

    def make_room(self, request: Request, run: Path, is_known: bool) -> None:
        """Raises Deferred if the request must wait for a later pass. `is_known` once the model has replied."""
        check(self.model)
        sample = request.task.id, request.place["setting"], request.place["sample"]
        if sample in self._last and "response" in ticket_of(self._last[sample]):  # nobody has come for it
            raise BenchlibError(
                f"The method asks something else for {request.task.id} each time it is played, so it cannot run "
                "in batches. Seed what is random in its prompts."
            )
        may_grow = "max_tokens" in request.options and not request.fixed_cap and not request.grown_from
        if len(self._queued) >= (min(self._limit, MAX_FIRST) if may_grow and not is_known else self._limit):
            raise Deferred
        if len(self._queued) >= MAX_REQUESTS or self._size >= MAX_BYTES:
            self.submit(run, request.stop)
        self._last[sample] = request.cache_key

    def send(self, request: Request, exchange: Exchange) -> tuple[Exchange, Failure | None]:
        """What its batch has brought for the request. Raises Deferred if that is still to come."""
        key, ticket = request.cache_key, ticket_of(request.cache_key)
        if ticket:  # even one that has ended calls for another pass, since it frees what it had reserved
            self._awaited.add(ticket["batch"])
        elif key not in self._queued:
            body = wire.body(self.model.id, request, exchange.options)
            line = files.encode({"custom_id": key, "method": "POST", "url": ENDPOINT, "body": body})
            sent = {"options": exchange.options, "dropped": exchange.dropped, "at": time.time()}
            self._queued[key] = line, sent
            self._size += len(line)
        if "response" not in ticket:
            raise Deferred
        exchange = replace(exchange, options=ticket["options"], dropped=ticket["dropped"], batch=True)
        if ticket.get("status", OK) == OK:
            return replace(exchange, received=ticket["response"]), None
        cache.remove(TICKETS, key)
        if ticket["status"] is None:
            raise NoReply(**ticket["missing"], alone=True)
        return exchange, Failure(ticket["status"], ticket["response"])

    def collect(self, stop: threading.Event) -> bool:
        """Wait for the batches that this pass has met, and keep their responses. False if there is none."""
        names, self._awaited = sorted(self._awaited), set()
        for name in names:
            try:
                with cache.locked(BATCHES, name, stop):
                    if record := cache.get(BATCHES, name):  # else another job has collected it
                        self._hand_out(self._ended(record, stop), record["keys"], name, stop)
                    cache.remove(BATCHES, name)
            except Failure as failure:
                raise BenchlibError(
                    f"{self.model}: cannot collect a batch ({failure}). Run again to go on. To give it up and pay "
                    f"for its requests anew, delete {cache.path(BATCHES, name)}."
                ) from None
        return bool(names)

    def submit(self, run: Path, stop: threading.Event) -> None:
        queued, self._queued, self._size = self._queued, {}, 0
        if not queued:
            return
        name = files.digest([list(queued), time.time()])
        self._awaited.add(name)
        with cache.locked(BATCHES, "submitting", stop), cache.locked(BATCHES, name, stop):
            for key, (_, ticket) in list(queued.items()):
                if ticket_of(key) or _is_answered(key, ticket):  # another job has asked the same meanwhile
                    del queued[key]
            try:
                if queued:
                    self._create(name, queued, run)
            except Failure as failure:
                if failure.row.do != Do.RETRY:  # else it may have been created, and the next run looks for it
                    cache.remove(BATCHES, name)
                raise BenchlibError(
                    f"{self.model}: {self.connection.address.target} did not take the batch ({failure}). Run "
                    "again, or without --batch if the server has no Batch API."
                ) from None

    def _create(self, name: str, queued: dict[str, tuple[bytes, Ticket]], run: Path) -> None:
        content = b"".join(line for line, _ in queued.values())
        with self.connection.client() as client:
            file_id = _id(client.files.create(file=("requests.jsonl", content), purpose="batch"))
            record = {"file": file_id, "keys": list(queued)}
            cache.put(BATCHES, name, record)
            for key, (_, ticket) in queued.items():
                cache.put(TICKETS, key, {**ticket, "batch": name})
            batch = client.batches.create(input_file_id=file_id, endpoint=ENDPOINT, completion_window="24h")
        cache.put(BATCHES, name, {**record, "id": _id(batch)})
        files.append(run / LOG, {"id": batch.id, "model": self.model.name, "requests": len(queued)})
        progress.say(f"Submitted the batch {batch.id}: {counted(len(queued), 'request')} to {self.model}.")

    def _ended(self, record: dict[str, Any], stop: threading.Event) -> dict[str, Any]:
        """Wait for a batch's end. Its maker may have been killed before it heard the id, or before it asked."""
        batch_id = record.get("id") or self._patiently(self._find, record["file"], stop)
        pause, told = max(0.05, self.backoff / 2), ""
        while batch_id:
            batch = self._read(self._patiently(self.connection.get, f"/batches/{batch_id}", stop))
            if "status" not in batch:
                raise Failure(OK, batch)
            done = (batch.get("request_counts") or {}).get("completed", 0)
            news = f"The batch {batch_id} is {batch['status'].replace('_', ' ')}, with {done} answered."
            if news != told:
                progress.say(news if told else f"{news} After Ctrl-C, the same command collects it.")
            if batch["status"] in ENDED:
                return batch
            if stop.wait(pause):
                raise Stopped
            pause, told = min(60, pause * 1.2), news
        return {"id": "", "status": "never made"}

    def _find(self, file_id: str) -> str | None:
        with self.connection.client() as client:
            found = (batch.id for batch in client.batches.list(limit=100) if batch.input_file_id == file_id)
            return next(found, None)

    def _hand_out(self, batch: dict[str, Any], keys: list[str], name: str, stop: threading.Event) -> None:
        """Put each response on its ticket. A line that cannot be read costs only its own request."""
        results: dict[str, dict[str, Any]] = {}
        for file_id in filter(None, (batch.get("output_file_id"), batch.get("error_file_id"))):
            content = self._patiently(self.connection.get, f"/files/{file_id}/content", stop)
            results |= {str(line.get("custom_id")): line for line in map(self._read, content.splitlines())}
        [error, *_] = (batch.get("errors") or {}).get("data") or [{"message": "no line that can be read"}]
        if is_too_large := error.get("code") == "token_limit_exceeded" and len(keys) > 1:
            self._limit = len(keys) // 2
        for key in keys:
            ticket, line = ticket_of(key), results.get(key, {})
            response = line["response"] if isinstance(line.get("response"), dict) else {}
            cause = Failure(OK, line.get("error") or error)
            outcome = {"status": response.get("status_code"), "response": response.get("body")}
            outcome["missing"] = {
                "message": f"{self.model}: the batch {batch['id']} is {batch['status']} without a reply ({cause}).",
                "lost": batch["status"] == "completed" and not line.get("error"),
                "retry_in": 0 if is_too_large or not batch["id"] else None,
            }
            if ticket.get("batch") == name:
                cache.put(TICKETS, key, ticket | outcome)

    def _read(self, data: bytes) -> dict[str, Any]:
        found = self.connection.cleaned(wire.received(data)[0])
        return found if isinstance(found, dict) else {}

    def _patiently(self, read: Callable[[str], Any], what: str, stop: threading.Event) -> Any:
        """Repeat a call that only reads while the server is away, as it may well be in the course of a day."""
        deadline = time.monotonic() + self.patience
        while True:
            try:
                return read(what)
            except Failure as failure:
                if failure.row.do != Do.RETRY or time.monotonic() > deadline:
                    raise
            if stop.wait(max(0.05, 10 * self.backoff)):
                raise Stopped


def _id(created: Any) -> str:
    if not isinstance(getattr(created, "id", None), str):
        raise Failure(OK, "its answer holds no id")
    return str(created.id)
