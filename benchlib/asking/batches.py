"""OpenAI's Batch API for one model: queues requests, submits them, and collects their responses.

Two kinds of record in the cache let any later process carry on, whenever this one is killed:

- A **ticket**, under a request's key, names its batch. Then it holds the response, until the reply is stored.
- A **batch** lists its keys and its uploaded file before it is created, and its id straight after.
"""

import math
import time
from pathlib import Path
from threading import Event
from typing import Any

from benchlib import files
from benchlib.asking import progress, wire
from benchlib.asking.address import SERVERS
from benchlib.asking.request import Deferred, Entry, NoReply, Request, without
from benchlib.asking.server_errors import OK, Failure
from benchlib.asking.wire import Connection, Json
from benchlib.core import BenchlibError, Model, counted
from benchlib.files import cache

TICKETS, BATCHES = "tickets", "batches"
LOG = "batches.jsonl"  # in the run folder
ENDPOINT = "/v1/chat/completions"
TERMS = {"endpoint": ENDPOINT, "completion_window": "24h"}
ENDED = ("completed", "failed", "expired", "cancelled")
MAX_REQUESTS, MAX_BYTES = 50_000, 150_000_000  # a batch is then full; its last request may add 50 MB
MAX_FIRST = 5  # requests, until a reply has shown whether the model needs a larger cap


def check(model: Model) -> None:
    """Refuse a server that is known to lack this API. A model in this process needs none."""
    if model.kind in SERVERS and model.kind != "openai":
        raise BenchlibError(f"{model} cannot be asked in batches; only `openai:` can. Run without --batch.")


def ticket_of(key: str) -> Json:
    """The request's ticket, if its response is still to come or to be stored. Else it is empty."""
    ticket = cache.get(TICKETS, key)
    if ticket is None or _is_answered(key, ticket):
        return {}
    return ticket if "response" in ticket or cache.path(BATCHES, ticket["batch"]).exists() else {}


def _is_answered(key: str, ticket: Json) -> bool:
    """Whether a reply has been stored since the request was queued."""
    reply = cache.path("replies", key)
    return reply.exists() and reply.stat().st_mtime > ticket.get("at", math.inf)


class Batches:
    def __init__(self, model: Model, connection: Connection) -> None:
        self.model, self.connection = model, connection
        self._queued: dict[str, Json] = {}  # the tickets that are not yet submitted, each with its line
        self._size = 0  # of those lines
        self._limit = math.inf  # on the requests of a pass, once the account's queue has refused more
        self._awaited = set[str]()  # the names of the batches that this pass's requests are in
        self._last: dict[object, str] = {}  # the request that each sample has queued last

    def holds(self, request: Request) -> bool:
        return request.cache_key in self._queued or bool(ticket_of(request.cache_key))

    def make_room(self, request: Request, run: Path, is_known: bool) -> None:
        """Raises Deferred if the request must wait for a later pass. `is_known` once the model has replied."""
        check(self.model)
        sample = request.task.id, request.place["setting"], request.place["sample"]
        if "response" in ticket_of(self._last.get(sample, "")):  # nobody has come for it
            raise BenchlibError(
                f"The method asks something else for {request.task.id} each time it is played, so it cannot run "
                "in batches. Seed what is random in its prompts."
            )
        count = len(self._queued)
        if count >= self._limit or (count >= MAX_FIRST and request.larger and not is_known):
            raise Deferred
        if count >= MAX_REQUESTS or self._size >= MAX_BYTES:
            self.submit(run, request.stop)
        self._last[sample] = request.cache_key

    def complete(self, request: Request, entry: Entry) -> Json:
        """The response that its batch has brought for the request. Raises Deferred if that is still to come."""
        key, ticket, options = request.cache_key, ticket_of(request.cache_key), entry["options"]
        if ticket:  # even one that has ended calls for another pass, since it frees what it had reserved
            self._awaited.add(ticket["batch"])
        elif key not in self._queued:
            body = wire.body(self.model.id, request, options)
            line = files.encode({"custom_id": key, "method": "POST", "url": ENDPOINT, "body": body})
            self._queued[key] = dict(line=line, options=options, dropped=entry["dropped"], at=time.time())
            self._size += len(line)
        if "response" not in ticket:
            raise Deferred
        entry.update(options=ticket["options"], dropped=ticket["dropped"], batch=True)
        if ticket.get("status", OK) == OK:
            return ticket["response"]
        cache.remove(TICKETS, key)
        if ticket["status"] is None:
            raise NoReply(**ticket["missing"], alone=True)
        raise Failure(ticket["status"], ticket["response"])

    def submit(self, run: Path, stop: Event) -> None:
        queued, self._queued, self._size = self._queued, {}, 0
        if not queued:
            return
        name = files.digest([list(queued), time.time()])
        self._awaited.add(name)
        with cache.locked(BATCHES, "submitting", stop), cache.locked(BATCHES, name, stop):
            # Another job may have asked the same meanwhile.
            keys = [key for key in queued if not (ticket_of(key) or _is_answered(key, queued[key]))]
            if not keys:
                return
            try:
                with self.connection.client() as client:
                    content = b"".join(queued[key]["line"] for key in keys)
                    file = _id(client.files.create(file=("requests.jsonl", content), purpose="batch"))
                    cache.put(BATCHES, name, {"file": file, "keys": keys})
                    for key in keys:
                        cache.put(TICKETS, key, without(queued[key], "line") | {"batch": name})
                    made = _id(client.batches.create(input_file_id=file, **TERMS))
            except Failure as failure:
                if failure.row.do != "retry":  # else it may have been created, and the next run looks for it
                    cache.remove(BATCHES, name)
                advice = "Run again, or without --batch if the server has no Batch API."
                raise BenchlibError(f"{self.model} did not take the batch ({failure}). {advice}") from None
            cache.put(BATCHES, name, {"file": file, "keys": keys, "id": made})
        files.append(run / LOG, {"id": made, "model": self.model.name, "requests": len(keys)})
        progress.say(f"Submitted the batch {made}: {counted(len(keys), 'request')} to {self.model}.")

    def collect(self, stop: Event) -> bool:
        """Wait for the batches that this pass has met, and keep their responses. False if there is none."""
        names, self._awaited = sorted(self._awaited), set()
        for name in names:
            with cache.locked(BATCHES, name, stop):
                if record := cache.get(BATCHES, name):  # else another job has collected it
                    self._wait_for(name, record)
                    cache.remove(BATCHES, name)
        return bool(names)

    def _wait_for(self, name: str, record: Json) -> None:
        """Poll until the batch has ended, also while the server is away, as it may be in the course of a day."""
        pause, heard, told = max(0.05, self.connection.backoff / 2), time.monotonic(), ""
        while True:
            try:
                batch = self._look_up(record)
                if batch["status"] in ENDED:
                    return self._hand_out(name, record["keys"], batch)
                if batch["status"] != told:
                    progress.say(f"The batch {batch['id']} is {batch['status']}. Ctrl-C leaves it running.")
                heard, told = time.monotonic(), batch["status"]
            except Failure as failure:
                if failure.row.do != "retry" or time.monotonic() - heard > self.connection.patience:
                    raise BenchlibError(
                        f"{self.model}: cannot collect a batch ({failure}). Run again to go on. To give it up and "
                        f"pay for its requests anew, delete {cache.path(BATCHES, name)}."
                    ) from None
            time.sleep(pause)
            pause = min(60, pause * 1.2)

    def _look_up(self, record: Json) -> Json:
        """The batch as it stands. Its maker may have been killed before it heard the id, or before it asked."""
        if not record.get("id"):
            with self.connection.client() as client:
                listed = client.batches.list(limit=100)
                record["id"] = next((one.id for one in listed if one.input_file_id == record["file"]), None)
        if not record["id"]:
            return {"id": None, "status": "cancelled"}
        batch = self.connection.read(self.connection.get(f"/batches/{record['id']}"))
        if "status" not in batch:
            raise Failure(OK, batch)
        return batch

    def _hand_out(self, name: str, keys: list[str], batch: Json) -> None:
        """Put each response on its ticket. A line that cannot be read costs only its own request."""
        results: Json = {}
        for file in filter(None, map(batch.get, ("output_file_id", "error_file_id"))):
            lines = self.connection.get(f"/files/{file}/content").splitlines()
            results |= {str(line.get("custom_id")): line for line in map(self.connection.read, lines)}
        [error, *_] = (batch.get("errors") or {}).get("data") or [{"message": "no line that can be read"}]
        if is_too_large := error.get("code") == "token_limit_exceeded" and len(keys) > 1:
            self._limit = len(keys) // 2
        for key in keys:
            match line := results.get(key, {}):
                case {"response": {"status_code": int(status), "body": dict(response)}}:
                    outcome = {"status": status, "response": response}
                case _:
                    cause = Failure(OK, line.get("error") or error)
                    missing = {
                        "message": f"{self.model}: its batch is {batch['status']} without a reply ({cause}).",
                        "lost": batch["status"] == "completed" and not line.get("error"),
                        "retry_in": 0 if is_too_large or not batch["id"] else None,
                    }
                    outcome = {"status": None, "response": None, "missing": missing}
            if (ticket := ticket_of(key)).get("batch") == name:
                cache.put(TICKETS, key, ticket | outcome)


def _id(created: Any) -> str:
    if not getattr(created, "id", None):
        raise Failure(OK, "its answer holds no id")
    return created.id
