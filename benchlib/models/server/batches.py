"""One model's batches: queues requests, submits them, and collects their responses.

Two kinds of record in the cache let any later process carry on, whenever this one is killed:

- A **ticket**, under a request's key, names its batch. Then it holds the response, until the reply is stored.
- A **batch** lists its keys and its uploaded file before it is created, and its id straight after.
"""

import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import IO, Any, TypeVar

import filelock

from benchlib import cache, files, progress
from benchlib.core import BenchlibError
from benchlib.errors import counted
from benchlib.models.base import NoReply, Stopped
from benchlib.models.server import batch_api
from benchlib.models.server.advice import Advice
from benchlib.models.server.connection import Connection
from benchlib.models.server.failures import Failure
from benchlib.models.server.patience import LONGEST_PAUSE, Patience

TICKETS, BATCHES = "tickets", "batches"
NO_SUCH_API = (404, 405, 501)
Ticket = dict[str, Any]
Result = TypeVar("Result")


class Unfinished(Failure):
    """The batch ended before it came to this request."""


class Draft:
    """A file of requests that is not yet submitted. It has no name, so a kill leaves nothing behind."""

    def __init__(self) -> None:
        self.lines: IO[bytes] = tempfile.TemporaryFile()  # noqa: SIM115  (closed once it is uploaded)
        self.tickets: dict[str, Ticket] = {}

    def has_room(self, line: bytes) -> bool:
        fits = self.lines.tell() + len(line) <= batch_api.MOST_BYTES
        return fits and len(self.tickets) < batch_api.MOST_REQUESTS


class Batches:
    def __init__(self, connection: Connection, advice: Advice, patience: Patience) -> None:
        self.connection, self.advice, self.patience = connection, advice, patience
        # By key, each with the options that were sent. They cost nothing, so the next run tries again.
        self.failures: dict[str, list[tuple[Mapping[str, Any], Failure]]] = {}
        self._drafts: list[Draft] = []
        self._awaited: set[str] = set()  # the names of the batches that this run's requests are in
        self._lock = threading.Lock()

    def ticket(self, key: str) -> Ticket | None:
        """The request's ticket, if its response has come or is still to come."""
        ticket = cache.get(TICKETS, key)
        if ticket is None or "response" in ticket:
            return ticket
        if not cache.has(BATCHES, ticket["batch"]):
            return None
        self._awaited.add(ticket["batch"])
        return ticket

    def queue(self, key: str, body: Mapping[str, Any], ticket: Ticket) -> None:
        line = files.encode({"custom_id": key, "method": "POST", "url": batch_api.ENDPOINT, "body": body})
        if len(line) > batch_api.MOST_BYTES:
            raise NoReply(f"{self.advice.model}: the request is larger than a batch may be.", alone=True)
        with self._lock:
            if any(key in draft.tickets for draft in self._drafts):
                return
            if not self._drafts or not self._drafts[-1].has_room(line):
                self._drafts.append(Draft())
            self._drafts[-1].lines.write(line)
            self._drafts[-1].tickets[key] = ticket

    def submit(self, log: Path) -> None:
        """Submit what is queued, and add each batch's id to the journal `log`."""
        while self._drafts:
            draft = self._drafts.pop(0)
            try:
                with draft.lines:
                    file_id = batch_api.upload(self.connection, draft.lines)
                batch_id = self._create(file_id, draft.tickets)
            except Failure as failure:
                raise self._not_submitted(failure) from None
            model = self.advice.model.name
            files.append(log, {"id": batch_id, "model": model, "requests": len(draft.tickets)})
            progress.say(
                f"Submitted the batch {batch_id}: {counted(len(draft.tickets), 'request')} to {model}."
            )

    def _create(self, file_id: str, tickets: Mapping[str, Ticket]) -> str:
        name = files.digest([self.connection.address.endpoint, file_id, time.time()])
        record = {"file": file_id, "keys": list(tickets)}
        with _while_created(name):
            cache.put(BATCHES, name, record)
            for key, ticket in tickets.items():
                cache.put(TICKETS, key, {**ticket, "batch": name})
            try:
                batch_id = batch_api.create(self.connection, file_id)
            except Failure as failure:
                if not failure.may_pass:  # else it may have been created, and the next run looks for it
                    _close(name, record)
                raise
            cache.put(BATCHES, name, {**record, "id": batch_id})
        self._awaited.add(name)
        return batch_id

    def _not_submitted(self, failure: Failure) -> BenchlibError:
        model, target = self.advice.model, self.connection.address.target
        if failure.status in NO_SUCH_API:
            return BenchlibError(f"{model}: {target} has no Batch API ({failure}). Run without --batch.")
        return self.advice.on_account(failure) or BenchlibError(
            f"{model}: {target} did not take the batch ({failure}). Run again, or without --batch if the server "
            "has no Batch API."
        )

    def collect(self, stop: threading.Event) -> bool:
        """Wait for the batches that this run's requests are in, and keep their responses. False if there is none."""
        names, self._awaited = sorted(self._awaited), set()
        for name in names:
            try:
                self._collect(name, stop)
            except Failure as failure:
                raise self.advice.on_account(failure) or BenchlibError(
                    f"{self.advice.model}: cannot collect a batch ({failure}). Run again to go on. To give it up "
                    f"and pay for its requests anew, delete {cache.path(BATCHES, name)}."
                ) from None
        return bool(names)

    def _collect(self, name: str, stop: threading.Event) -> None:
        record = self._with_id(name, stop)
        if record is None:
            return
        batch = self._wait(record["id"], stop)
        lines = self._patiently(lambda: list(batch_api.results(self.connection, batch)), stop)
        by_key = {line.get("custom_id"): line for line in lines}
        for key in record["keys"]:
            ticket = cache.get(TICKETS, key)
            if ticket is None or ticket["batch"] != name:
                continue
            response = by_key.get(key, {}).get("response") or {}
            if response.get("status_code") == 200:
                cache.put(TICKETS, key, {**ticket, "response": response.get("body")})
            else:
                failure = _failure(by_key.get(key, {}), batch)
                self.failures.setdefault(key, []).append((ticket["options"], failure))
        _close(name, record)

    def _with_id(self, name: str, stop: threading.Event) -> dict[str, Any] | None:
        """The batch's record. None if it was never created, or if another process has collected it."""
        with _while_created(name):
            record = cache.get(BATCHES, name)
            if record is None or "id" in record:
                return record
            found = self._patiently(lambda: batch_api.find(self.connection, record["file"]), stop)
            if found is None:
                _close(name, record)
                return None
            cache.put(BATCHES, name, {**record, "id": found})
            return {**record, "id": found}

    def _wait(self, batch_id: str, stop: threading.Event) -> dict[str, Any]:
        pause = max(0.05, self.patience.backoff / 2)
        told = ""
        while True:
            batch = self._patiently(lambda: batch_api.retrieve(self.connection, batch_id), stop)
            news = _news(batch)
            if news != told:
                progress.say(news)
                told = news
            if batch["status"] in batch_api.ENDED:
                return batch
            if stop.wait(pause):
                raise Stopped
            pause = min(LONGEST_PAUSE, pause * 1.2)

    def _patiently(self, ask: Callable[[], Result], stop: threading.Event) -> Result:
        """Repeat a call that only reads while the server is away, as it may well be in the course of a day."""
        deadline = time.monotonic() + self.patience.limit
        pause = max(0.05, self.patience.backoff)
        while True:
            try:
                return ask()
            except Failure as failure:
                if not failure.may_pass or time.monotonic() > deadline:
                    raise
            if stop.wait(pause):
                raise Stopped
            pause = min(LONGEST_PAUSE, pause * 2)


def _while_created(name: str) -> filelock.BaseFileLock:
    """Held until a batch has its id, so that no other process takes it for one that was never created."""
    return filelock.FileLock(Path(tempfile.gettempdir(), f"benchlib-{name[:24]}.lock"))


def _close(name: str, record: Mapping[str, Any]) -> None:
    """Forget a batch, and the tickets that got no response from it."""
    for key in record["keys"]:
        ticket = cache.get(TICKETS, key)
        if ticket and ticket["batch"] == name and "response" not in ticket:
            cache.remove(TICKETS, key)
    cache.remove(BATCHES, name)


def _failure(line: Mapping[str, Any], batch: Mapping[str, Any]) -> Failure:
    response = line.get("response") or {}
    if response.get("status_code"):
        return Failure(response["status_code"], response.get("body"))
    errors = [line["error"]] if line.get("error") else (batch.get("errors") or {}).get("data") or []
    cause = f" ({Failure(None, errors[0])})" if errors else ""
    return Unfinished(
        None, f"the batch {batch['id']} is {batch['status']}, with no reply to this request{cause}"
    )


def _news(batch: Mapping[str, Any]) -> str:
    counts = batch.get("request_counts") or {}
    done = f", {counts.get('completed', 0):,} of {counts['total']:,} answered" if counts.get("total") else ""
    hint = "" if batch["status"] in batch_api.ENDED else " After Ctrl-C, the same command collects it."
    return f"The batch {batch['id']} is {batch['status'].replace('_', ' ')}{done}.{hint}"
