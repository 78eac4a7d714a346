"""What every backend takes and gives."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from benchlib.core import Reply, Task
from benchlib.images import Picture


class Stopped(BaseException):
    """The run is ending, so this request is not made. No `except Exception` in an experiment swallows it."""


@dataclass(frozen=True)
class Request:
    parts: tuple[str | Picture, ...]  # one user message
    options: Mapping[str, Any]
    required: frozenset[str]  # the options that the user set; the others are our defaults
    task: Task
    sample: int
    stop: threading.Event

    @property
    def prompt(self) -> str:
        return "\n".join(part for part in self.parts if isinstance(part, str))

    @property
    def pictures(self) -> list[Picture]:
        return [part for part in self.parts if isinstance(part, Picture)]


@dataclass(frozen=True)
class Exchange:
    """A reply, and how it was obtained."""

    reply: Reply
    options: Mapping[str, Any] = field(default_factory=dict)  # as they were really sent
    dropped: tuple[str, ...] = ()  # defaults that the server refused
    received: Any = None  # the server's whole response


class Backend:
    """Something that answers requests."""

    endpoint: str  # who answers; part of the cache key
    # Where an earlier reply may come from: the cache, only the same run folder, or nowhere.
    reuse: Literal["cache", "run", "never"] = "cache"
    image_limits: tuple[int, int] | None = None  # the most bytes and the longest side

    def send(self, request: Request) -> Exchange:
        """Raises NotMeasured if this request failed, and BenchlibError if every other one would too."""
        raise NotImplementedError

    def identity(self) -> dict[str, Any]:
        """What makes a run a different run, beyond the model's name and endpoint."""
        return {}
