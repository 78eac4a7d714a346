"""The calls of OpenAI's Batch API. Each raises Failure, as a chat request does."""

from collections.abc import Iterator
from typing import IO, Any

from benchlib.models.server.connection import Connection
from benchlib.models.server.failures import Failure, failure_in

ENDPOINT = "/v1/chat/completions"
MOST_REQUESTS = 50_000  # in one file
MOST_BYTES = 200_000_000
ENDED = ("completed", "failed", "expired", "cancelled")


def upload(connection: Connection, lines: IO[bytes]) -> str:
    """Upload a file of requests, which costs nothing, and return its id."""
    lines.seek(0)
    with connection.failures():
        return _id(connection.client().files.create(file=("requests.jsonl", lines), purpose="batch"))


def create(connection: Connection, file_id: str) -> str:
    """Start the batch of an uploaded file, and return its id. This is the step that costs money."""
    with connection.failures():
        batches = connection.client().batches
        return _id(batches.create(input_file_id=file_id, endpoint=ENDPOINT, completion_window="24h"))


def find(connection: Connection, file_id: str) -> str | None:
    """The id of the batch that was made from this file, if there is one."""
    with connection.failures():
        for batch in connection.client().batches.list(limit=100):
            if batch.input_file_id == file_id:
                return _id(batch)
    return None


def retrieve(connection: Connection, batch_id: str) -> dict[str, Any]:
    with connection.failures():
        response = connection.client().batches.with_raw_response.retrieve(batch_id)
    batch = connection.decode(response.text)
    if not isinstance(batch, dict) or "status" not in batch:
        raise failure_in(batch)
    return batch


def results(connection: Connection, batch: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The lines of an ended batch's output and of its errors, in any order."""
    for file_id in filter(None, (batch.get("output_file_id"), batch.get("error_file_id"))):
        with connection.failures():
            content = connection.client().files.content(file_id).content
        for text in filter(bytes.strip, content.split(b"\n")):
            line = connection.decode(text.decode(errors="replace"))
            if not isinstance(line, dict):
                raise Failure(None, f"the file {file_id} has a line that is not a result")
            yield line


def _id(created: Any) -> str:
    if not isinstance(getattr(created, "id", None), str):
        raise Failure(404, "its answer holds no id")
    return str(created.id)
