"""A reply that arrives as server-sent events, put together as the body of a plain completion."""

import collections
import itertools
import json
from collections.abc import Iterable, Iterator
from typing import Any

from benchlib.models.server.chat import reasoning_in, text_in
from benchlib.models.server.failures import Failure

EVENT_STARTS = (b"data:", b"event:", b"id:", b"retry:", b":")
DONE = b"[DONE]"


def read(blocks: Iterable[bytes]) -> tuple[str, bool]:
    """The body as JSON text, and whether it came as a stream. Some servers ignore `stream`."""
    lines = itertools.dropwhile(bytes.isspace, _lines(blocks))
    first = next(lines, b"")
    lines_again = itertools.chain([first], lines)
    if first.startswith(EVENT_STARTS):
        return json.dumps(_completion(_events(lines_again))), True
    return b"".join(lines_again).decode(errors="replace"), False


def _lines(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Bytes are split, since text would also be split at the Unicode line separators within a reply."""
    begun: list[bytes] = []
    for block in blocks:
        for piece in block.splitlines(keepends=True):
            begun.append(piece)
            if piece.endswith((b"\n", b"\r")):
                yield b"".join(begun)
                begun = []
    yield b"".join(begun)


def _events(lines: Iterable[bytes]) -> Iterator[Any]:
    """Each event's JSON, or DONE. An error event, however it is marked, becomes `{"error": ...}`."""
    is_error = False
    for line in lines:
        field, _, data = line.partition(b":")
        data = data.strip()
        if field == b"event":
            is_error = data == b"error"
        elif field == b"error" or (field == b"data" and is_error):
            event = _parsed(data)
            yield event if event.get("error") else {"error": event}
        elif field == b"data" and data:
            yield DONE if data == DONE else _parsed(data)


def _parsed(data: bytes) -> dict[str, Any]:
    text = data.decode(errors="replace")
    try:
        event = json.loads(text)
    except (ValueError, RecursionError):
        event = None
    return event if isinstance(event, dict) else {"error": f"the stream broke off at {text[:200]!r}"}


def _completion(events: Iterable[Any]) -> dict[str, Any]:
    """The whole reply, or the error that ended it."""
    whole = _Completion()
    is_done = False
    try:
        for event in events:
            if event is DONE:
                is_done = True
            elif event.get("error") or event.get("object") == "error":
                return event
            else:
                whole.add(event)
    except Failure:
        if not (is_done or whole.is_finished):  # after the finish reason, only the usage is lost
            raise
    except (TypeError, AttributeError):
        return {"error": "the stream does not hold chat-completion chunks"}
    if not (is_done or whole.is_finished):
        return {"error": "the stream broke off"}
    return whole.body()


class _Completion:
    """Gathers chunks. Of a field that is not text, the last value holds."""

    def __init__(self) -> None:
        self.fields: dict[str, Any] = {}
        self.choice: dict[str, Any] = {"index": 0, "finish_reason": None}
        self.texts: dict[str, list[str]] = collections.defaultdict(list, content=[])
        self.logprobs: list[Any] = []

    @property
    def is_finished(self) -> bool:
        return bool(self.choice["finish_reason"])

    def add(self, chunk: dict[str, Any]) -> None:
        self.fields.update({name: value for name, value in chunk.items() if value})
        for choice in chunk.get("choices") or []:  # the last chunk has the usage, and no choice
            self.choice.update({name: value for name, value in choice.items() if value and name != "delta"})
            self.logprobs += (choice.get("logprobs") or {}).get("content") or []
            delta = choice.get("delta") or {}
            self._add_text("content", text_in(delta))
            self._add_text("refusal", delta.get("refusal"))
            field = "reasoning_content" if delta.get("reasoning_content") else "reasoning"
            self._add_text(field, reasoning_in(delta))

    def _add_text(self, field: str, text: str | None) -> None:
        if text:
            self.texts[field].append(text)

    def body(self) -> dict[str, Any]:
        texts = {field: "".join(pieces) for field, pieces in self.texts.items()}
        choice = {**self.choice, "message": {"role": "assistant", **texts}}
        if self.logprobs:
            choice["logprobs"] = {"content": self.logprobs}
        return {**self.fields, "object": "chat.completion", "choices": [choice]}
