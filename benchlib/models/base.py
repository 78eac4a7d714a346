"""What every backend takes and gives."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from benchlib.core import NotMeasured, Reply, Task, Turn
from benchlib.images import Picture
from benchlib.records import Entry


class Stopped(BaseException):
    """The run is ending, so this request is not made. No `except Exception` in an experiment swallows it."""


class Deferred(BaseException):
    """The reply will come with a batch. The sample is played again then."""


class NoReply(NotMeasured):
    """A request that brought no usable reply, with what a backend knows beyond the message."""

    def __init__(self, message: str, received: Any = None, alone: bool = False) -> None:
        super().__init__(message)
        self.received = received  # a response that was paid for is kept, even if it cannot be graded
        self.alone = alone  # the fault is in this request, such as its length, and others may well succeed


@dataclass(frozen=True)
class Request:
    parts: tuple[str | Picture, ...]  # the user's last message
    options: Mapping[str, Any]
    required: frozenset[str]  # the options that the user set; the others are our defaults
    task: Task
    sample: int
    stop: threading.Event
    history: tuple[Turn, ...] = ()  # the turns before it, starting with any system prompt
    fixed_cap: bool = False  # the user or the method set max_tokens
    grown_from: int | None = None  # the default cap that was too small
    key: str = ""  # its cache key, once it is to be sent
    batch: bool = False  # a server is to get it in a batch

    @property
    def turns(self) -> tuple[Turn, ...]:
        """The whole conversation. Its parts are text and Pictures."""
        return (*self.history, Turn("user", self.parts))

    @property
    def prompt(self) -> str:
        """The text of the last message."""
        return "\n".join(part for part in self.parts if isinstance(part, str))

    @property
    def pictures(self) -> list[Picture]:
        """The pictures of all turns, in order."""
        return [part for turn in self.turns for part in turn.parts if isinstance(part, Picture)]


@dataclass(frozen=True)
class Exchange:
    """A reply, and how it was obtained."""

    reply: Reply
    options: Mapping[str, Any] = field(default_factory=dict)  # as they were really sent
    dropped: tuple[str, ...] = ()  # defaults that the server refused
    received: Any = None  # the server's whole response
    notes: tuple[str, ...] = ()  # told, and kept with the run, whenever this reply is used
    batch: bool = False


class Backend:
    """Something that answers requests."""

    endpoint: str  # who answers; part of the cache key
    # Where an earlier reply may come from: the cache, only the same run folder, or nowhere.
    reuse: Literal["cache", "run", "never"] = "cache"
    image_limits: tuple[int, int] | None = None  # the most bytes and the longest side
    takes_cap = True  # whether max_tokens reaches the model
    default_cap: int | None = None  # the cap that benchlib sets when a request has none

    def send(self, request: Request) -> Exchange:
        """Raises NotMeasured if this request failed, and BenchlibError if every other one would too."""
        raise NotImplementedError

    def trusts(self, entry: Entry) -> bool:
        """Whether a stored reply may be used. One that only recorded a failure is asked for again."""
        return True

    def identity(self) -> dict[str, Any]:
        """What makes a run a different run, beyond the model's name and endpoint."""
        return {}

    # The rest is for a backend whose `send` may raise Deferred.

    def is_submitted(self, key: str) -> bool:
        """Whether the request is in a batch, and so is paid for already."""
        return False

    def submit(self, log: Path) -> None:
        """Submit the deferred requests, and add each batch's id to the journal `log`."""

    def collect(self, stop: threading.Event) -> bool:
        """Wait for the responses to the deferred requests. False if there was none to wait for."""
        return False

    def release(self, key: str) -> None:
        """The request's reply is stored, so its batch's response is no longer needed."""
