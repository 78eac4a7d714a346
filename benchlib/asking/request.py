"""A request with its key, what a backend makes of it, and the entry in which both are stored."""

import functools
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

from benchlib import files
from benchlib.asking import tokens
from benchlib.core import Model, NotMeasured, Reply, Task, Turn
from benchlib.files.images import Picture

Entry = dict[str, Any]  # a request with its reply or its error; docs/runs.md lists the fields
MAX_COPY = 4000  # characters; a longer text is kept in the reply, and not again in the response


class Deferred(BaseException):
    """The reply cannot be had yet. The sample is played again in the next pass, if there is one."""


@dataclass(eq=False)
class NoReply(NotMeasured):
    """An attempt that brought no reply that could be graded."""

    message: str
    received: Any = None  # a response that was paid for is kept
    alone: bool = False  # the fault lies in this request, such as its length, and others may well succeed
    lost: bool = False  # the server may have billed a reply that never arrived
    retry_in: float | None = None  # seconds, if there is to be another attempt

    def __str__(self) -> str:
        return self.message


@dataclass(frozen=True)
class Request:
    """A conversation with its options, and its place in a run."""

    model: str
    endpoint: str
    turns: tuple[Turn, ...]  # their parts are text and Pictures
    options: Mapping[str, Any]
    task: Task
    place: Mapping[str, Any]  # task_id, setting, sample and round
    role: str = "answer"  # "grade" for a judge's request
    required: frozenset[str] = frozenset()  # the options that the user set; the others are our defaults
    fixed_cap: bool = False  # the user or the method set max_tokens
    grown_from: int | None = None  # the default cap that was too small
    draw: int = 0  # how often its sample has asked the same before
    checkpoint: Mapping[str, Any] = field(default_factory=dict)  # what tells apart models of one name
    batch: bool = False
    stop: threading.Event = field(default_factory=threading.Event)

    @property
    def sample(self) -> int:
        """A judge gives one verdict on a reply, whichever sample that came from."""
        return self.place["sample"] if self.role == "answer" else 0

    @property
    def parts(self) -> tuple[Any, ...]:
        return self.turns[-1].parts

    @property
    def history(self) -> tuple[Turn, ...]:
        return self.turns[:-1]

    @property
    def prompt(self) -> str:
        """The text of the last message."""
        return "\n".join(part for part in self.parts if isinstance(part, str))

    @property
    def pictures(self) -> list[Picture]:
        return [part for turn in self.turns for part in turn.parts if isinstance(part, Picture)]

    @property
    def input_tokens(self) -> tokens.Range:
        texts = [part for turn in self.turns for part in turn.parts if isinstance(part, str)]
        sizes = [picture.size for picture in self.pictures]
        return tokens.guess(self.model, texts, sizes, self.options.get("detail"))

    @property
    def sent_options(self) -> dict[str, Any]:
        """The very first draw keeps the user's seed, and each other gets one of its own."""
        options = dict(self.options)
        if "seed" in options and (self.sample or self.draw):
            options["seed"] = int(files.digest([options["seed"], self.sample, self.draw]), 16) % 2**31
        return options

    @functools.cached_property
    def key(self) -> str:
        """Its name in a run folder. Stored replies are found by it, so what is new counts only where it is used."""
        options = {name: value for name, value in self.options.items() if name != "stream"}
        asked = [self.endpoint, self.model, _hashed(self.parts), options, self.sample]
        if self.endpoint == "baseline":  # it looks at the task too
            asked.append(self.task.id)
        if self.history:
            asked.append({"history": [[turn.role, _hashed(turn.parts)] for turn in self.history]})
        if self.grown_from:
            asked.append({"grown_from": self.grown_from})
        if self.draw:
            asked.append({"draw": self.draw})
        return files.digest(asked)

    @property
    def cache_key(self) -> str:
        """Its name in the cache, which runs of different checkpoints share."""
        return files.digest([self.key, self.checkpoint]) if self.checkpoint else self.key

    @property
    def slip(self) -> Entry:
        """What a run folder adds to the entry."""
        return {"key": self.key, **self.place, "role": self.role}


def _hashed(parts: Sequence[Any]) -> list[Any]:
    return [part if isinstance(part, str) else [part.original] for part in parts]


@dataclass(frozen=True)
class Exchange:
    """A reply, and how it was obtained."""

    reply: Reply
    options: Mapping[str, Any] = field(default_factory=dict)  # as they were really sent
    dropped: Sequence[str] = ()  # defaults that the server refused
    received: Any = None  # the server's whole response
    notes: Sequence[str] = ()  # told, and kept with the run, whenever this reply is used
    batch: bool = False


class Backend:
    """Something that answers requests."""

    model: Model
    endpoint: str  # who answers; part of each key
    reuse: Literal["cache", "run", "never"] = "cache"  # where an earlier reply may come from
    image_limits: tuple[int, int] | None = None  # the most bytes and the longest side
    takes_cap = True  # whether max_tokens reaches the model
    default_cap: int | None = None  # the cap that benchlib sets when a request has none
    default_temperature: float | None = None  # None where it is not known
    ignored: frozenset[str] = frozenset()  # the options that it takes and does not apply
    may_change = False  # whether its owner can put other weights behind its name
    batches: Any = None  # its `Batches`, if it is a server

    def send(self, request: Request) -> Exchange:
        """One attempt. Raises NotMeasured if it failed, and BenchlibError if every other request would too."""
        raise NotImplementedError

    def trusts(self, entry: Entry, request: Request) -> bool:
        """Whether a stored reply is the model's own answer to the request."""
        return True

    def weights(self) -> str | None:
        """Which weights answer under its name today, if it tells."""
        return None

    def check_key(self) -> None:
        """Raises if no request could be sent for lack of a key."""

    def check_name(self) -> None:
        """Raises if it has no model of this name."""


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")


def entry_of(request: Request, exchange: Exchange) -> Entry:
    """The request with its reply, as the cache holds it."""
    reply = exchange.reply
    names = ("text", "reasoning", "finish", "input_tokens", "output_tokens", "served")
    optional = {
        "reasoning_tokens": reply.reasoning_tokens,
        "notes": list(exchange.notes) or None,
        "batch": exchange.batch or None,
        "weights": request.checkpoint.get("weights"),
    }
    return {
        **unanswered(request),
        "options": exchange.options,
        "dropped": list(exchange.dropped),
        "reply": {name: getattr(reply, name) for name in names}
        | {"raw": "" if reply.raw == reply.text else reply.raw},
        "received": _without_copies(exchange.received, {reply.raw, reply.reasoning}),
        # An empty reply is kept only if something explains it. Otherwise the next run asks again.
        "reusable": bool(reply.text.strip() or reply.reasoning or reply.finish in ("length", "refusal")),
        **{name: value for name, value in optional.items() if value is not None},
    }


def unanswered(request: Request) -> Entry:
    entry = {
        "model": request.model,
        "endpoint": request.endpoint,
        "content": _content(request.parts),
        "options": request.options,
        "made": now(),
        "reusable": False,
    }
    if request.history:
        entry["history"] = [{"role": turn.role, "content": _content(turn.parts)} for turn in request.history]
    if request.grown_from:
        entry["grown_from"] = request.grown_from
    return entry


def reply_of(entry: Entry) -> Reply:
    return Reply(**entry["reply"], reasoning_tokens=entry.get("reasoning_tokens"))


def cap_in(options: Mapping[str, Any]) -> int | None:
    """The token cap among the options that were sent, under either of its names."""
    return options.get("max_tokens", options.get("max_completion_tokens"))


def _content(parts: Sequence[Any]) -> list[dict[str, Any]]:
    return [
        {"text": part} if isinstance(part, str) else {"image": part.name, "changes": list(part.changes)}
        for part in parts
    ]


def _without_copies(value: Any, kept: set[str]) -> Any:
    if isinstance(value, dict):
        return {name: _without_copies(item, kept) for name, item in value.items()}
    if isinstance(value, list):
        return [_without_copies(item, kept) for item in value]
    is_copy = isinstance(value, str) and len(value) > MAX_COPY and value in kept
    return "[see reply]" if is_copy else value
