"""OpenAI's Batch API for one model: queues requests, submits them, and collects their responses.

Two kinds of record in the cache let any later process carry on, whenever this one is killed:

- A **ticket**, under a request's key, names its batch. Then it holds the response, until the reply is stored.
- A **batch** lists its keys and its uploaded file before it is created, and its id straight after.
"""

import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

from benchlib import cache, files, progress
from benchlib.asking import wire
from benchlib.asking.address import SERVERS
from benchlib.asking.budget import TICKETS
from benchlib.asking.request import Deferred, Exchange, NoReply, Request
from benchlib.asking.server_errors import OK, Do, Failure
from benchlib.asking.wire import Connection
from benchlib.core import BenchlibError, Model, counted
from benchlib.errors import Stopped

BATCHES = "batches"
LOG = "batches.jsonl"  # in the run folder
ENDPOINT = "/v1/chat/completions"
ENDED = ("completed", "failed", "expired", "cancelled")
MAX_REQUESTS, MAX_BYTES = 50_000, 200_000_000  # in one batch
MAX_FIRST = 5  # requests, until a reply has shown whether the model needs a larger cap


def check(model: Model) -> None:
    """Refuse a server that is known to lack this API. A model in this process needs none."""
    if model.kind in SERVERS and model.kind != "openai":
        raise BenchlibError(
            f"{model} cannot be asked in batches: benchlib uses OpenAI's Batch API, for `openai:` models. "
            "Run without --batch."
        )


class Batches:
    def __init__(self, model: Model, connection: Connection, backoff: float, patience: float) -> None:
        self.model, self.connection, self.backoff, self.patience = model, connection, backoff, patience
        self._queued: dict[str, dict[str, Any]] = {}  # the tickets that are not yet submitted
        self._lines: IO[bytes] | None = (
            None  # their lines, in a file without a name, which no kill leaves behind
        )
        self._limit: int | None = None  # on the requests under way, once the account's queue has refused more
        self._awaited: set[str] = set()  # the names of the batches that this run's requests are in
        self._waiting: dict[tuple[Any, ...], str] = {}  # the request that each sample has in a batch

    def holds(self, request: Request) -> bool:
        """Whether the request is in a batch. It is then never sent again, even by a run without batches."""
        return request.cache_key in self._queued or self._ticket(request.cache_key) is not None

    def has_room(self, request: Request, is_known: bool) -> bool:
        """Whether the request may be queued in this pass. `is_known` once the model has given a reply."""
        check(self.model)
        may_grow = "max_tokens" in request.options and not request.fixed_cap and not request.grown_from
        limit = min(self._limit or MAX_FIRST, MAX_FIRST) if may_grow and not is_known else self._limit
        return limit is None or len(self._queued) < limit

    def send(self, request: Request, exchange: Exchange) -> tuple[Exchange, Failure | None]:
        """What its batch has brought for the request. Raises Deferred if that is still to come."""
        key, ticket = request.cache_key, self._ticket(request.cache_key)
        if ticket is None or "response" not in ticket:
            if ticket:
                self._awaited.add(ticket["batch"])
            elif key not in self._queued:
                self._queue(request, exchange)
            raise Deferred
        self._waiting = {sample: other for sample, other in self._waiting.items() if other != key}
        exchange = replace(exchange, options=ticket["options"], dropped=ticket["dropped"], batch=True)
        status, response = ticket.get("status", OK), ticket["response"]
        if status == OK:
            return replace(exchange, received=response), None
        cache.remove(TICKETS, key)
        if status is None:  # the batch ended before it came to this request
            retry_in = 0 if ticket.get("too_many") else None
            raise NoReply(f"{self.model}: {response}.", alone=True, retry_in=retry_in)
        return exchange, Failure(status, response)

    def _ticket(self, key: str) -> dict[str, Any] | None:
        ticket = cache.get(TICKETS, key)
        return (
            ticket
            if ticket and ("response" in ticket or cache.path(BATCHES, ticket["batch"]).exists())
            else None
        )

    def _queue(self, request: Request, exchange: Exchange) -> None:
        key, sample = request.cache_key, (request.task.id, request.place["setting"], request.place["sample"])
        if cache.get(TICKETS, self._waiting.get(sample, key)) and self._waiting.get(sample, key) != key:
            raise BenchlibError(
                f"The method asks something else for {request.task.id} each time it is played, so it cannot run "
                "in batches. Seed what is random in its prompts."
            )
        self._waiting[sample] = key
        body = wire.body(self.model.id, request, exchange.options)
        self._lines = self._lines or tempfile.TemporaryFile()  # noqa: SIM115  (`submit` closes it)
        self._lines.write(files.encode({"custom_id": key, "method": "POST", "url": ENDPOINT, "body": body}))
        self._queued[key] = {
            "options": exchange.options,
            "dropped": list(exchange.dropped),
            "queued": time.time(),
        }

    def submit(self, run: Path, stop: threading.Event) -> bool:
        """Submit what is queued, in as many batches as it takes. False if there is nothing."""
        queued, lines, self._queued, self._lines = self._queued, self._lines, {}, None
        if lines is None:
            return False
        with lines, cache.locked(BATCHES, "submitting", stop):
            lines.seek(0)
            chunk: dict[str, bytes] = {}
            size = 0
            for key, line in zip(queued, lines, strict=True):
                reply = cache.path("replies", key)
                if self._ticket(key) or (reply.exists() and reply.stat().st_mtime > queued[key]["queued"]):
                    continue  # another job has asked the same meanwhile
                if chunk and (len(chunk) == MAX_REQUESTS or size + len(line) > MAX_BYTES):
                    self._create(chunk, queued, run)
                    chunk, size = {}, 0
                chunk[key] = line
                size += len(line)
            if chunk:
                self._create(chunk, queued, run)
        return True

    def _create(self, lines: dict[str, bytes], tickets: dict[str, Any], run: Path) -> None:
        try:
            with self.connection.client() as client:
                file_id = _id(
                    client.files.create(file=("requests.jsonl", b"".join(lines.values())), purpose="batch")
                )
                name = files.digest([self.connection.address.endpoint, file_id, time.time()])
                record = {"file": file_id, "keys": list(lines)}
                cache.put(BATCHES, name, record)
                for key in lines:
                    cache.put(TICKETS, key, {**tickets[key], "batch": name})
                batch_id = _id(
                    client.batches.create(input_file_id=file_id, endpoint=ENDPOINT, completion_window="24h")
                )
        except Failure as failure:
            raise BenchlibError(
                f"{self.model}: {self.connection.address.target} did not take the batch ({failure}). Run again, or "
                "without --batch if the server has no Batch API."
            ) from None
        cache.put(BATCHES, name, {**record, "id": batch_id})
        files.append(run / LOG, {"id": batch_id, "model": self.model.name, "requests": len(lines)})
        progress.say(f"Submitted the batch {batch_id}: {counted(len(lines), 'request')} to {self.model}.")
        self._awaited.add(name)

    def collect(self, stop: threading.Event) -> bool:
        """Wait for the batches that this run's requests are in, and keep their responses. False if there is none."""
        names, self._awaited = sorted(self._awaited), set()
        for name in names:
            try:
                with cache.locked(BATCHES, name, stop):
                    self._collect(name, stop)
            except Failure as failure:
                raise BenchlibError(
                    f"{self.model}: cannot collect a batch ({failure}). Run again to go on. To give it up and pay "
                    f"for its requests anew, delete {cache.path(BATCHES, name)}."
                ) from None
        return bool(names)

    def _collect(self, name: str, stop: threading.Event) -> None:
        record = cache.get(BATCHES, name) or {}
        if (
            record and "id" not in record
        ):  # it is being created, or its maker was killed before it heard the id
            with cache.locked(BATCHES, "submitting", stop):
                record = cache.get(BATCHES, name) or record
                record["id"] = record.get("id") or self._patiently(lambda: self._find(record["file"]), stop)
        if record.get("id"):
            self._hand_out(self._wait(record["id"], stop), record["keys"], name, stop)
        cache.remove(BATCHES, name)  # a ticket without a response or a batch is void

    def _find(self, file_id: str) -> str | None:
        with self.connection.client() as client:
            return next(
                (batch.id for batch in client.batches.list(limit=100) if batch.input_file_id == file_id), None
            )

    def _wait(self, batch_id: str, stop: threading.Event) -> dict[str, Any]:
        pause, told = max(0.05, self.backoff / 2), ""
        while True:
            batch = self._read(self._patiently(lambda: self.connection.get(f"/batches/{batch_id}"), stop))
            if "status" not in batch:
                raise Failure(OK, batch)
            counts = batch.get("request_counts") or {}
            done = (
                f", {counts.get('completed', 0):,} of {counts['total']:,} answered"
                if counts.get("total")
                else ""
            )
            news = f"The batch {batch_id} is {batch['status'].replace('_', ' ')}{done}."
            if news != told:
                progress.say(news if told else f"{news} After Ctrl-C, the same command collects it.")
                told = news
            if batch["status"] in ENDED:
                return batch
            if stop.wait(pause):
                raise Stopped
            pause = min(60, pause * 1.2)

    def _hand_out(self, batch: dict[str, Any], keys: list[str], name: str, stop: threading.Event) -> None:
        """Put each response on its ticket. A line that cannot be read costs only its own request."""
        results: dict[Any, dict[str, Any]] = {}
        for file_id in filter(None, (batch.get("output_file_id"), batch.get("error_file_id"))):
            content = self._patiently(
                lambda file_id=file_id: self.connection.get(f"/files/{file_id}/content"), stop
            )
            results |= {line.get("custom_id"): line for line in map(self._read, content.splitlines())}
        errors = (batch.get("errors") or {}).get("data") or [{}]
        too_many = errors[0].get("code") == "token_limit_exceeded" and len(keys) > 1
        if too_many:
            self._limit = len(keys) // 2
        for key in keys:
            ticket, line = cache.get(TICKETS, key), results.get(key, {})
            response = line.get("response") or {}
            cause = Failure(OK, line.get("error") or errors[0])
            missing = f"the batch {batch['id']} is {batch['status']}, with no reply to this request ({cause})"
            if ticket and ticket["batch"] == name:
                outcome = {"status": response.get("status_code"), "response": response.get("body", missing)}
                cache.put(TICKETS, key, {**ticket, **outcome, "too_many": too_many})

    def _read(self, data: bytes) -> dict[str, Any]:
        found = self.connection.cleaned(wire.received(data)[0])
        return found if isinstance(found, dict) else {}

    def _patiently(self, ask: Callable[..., Any], stop: threading.Event) -> Any:
        """Repeat a call that only reads while the server is away, as it may well be in the course of a day."""
        deadline = time.monotonic() + self.patience
        while True:
            try:
                return ask()
            except Failure as failure:
                if failure.row.do != Do.RETRY or time.monotonic() > deadline:
                    raise
            if stop.wait(max(0.05, 10 * self.backoff)):
                raise Stopped


def _id(created: Any) -> str:
    if not isinstance(getattr(created, "id", None), str):
        raise Failure(OK, "its answer holds no id")
    return str(created.id)
