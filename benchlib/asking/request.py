"""A request with its key, the entry in which it is stored with its reply, and what a backend must do."""

import functools
import json
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

from benchlib import files
from benchlib.asking import tokens
from benchlib.core import Model, NotMeasured, Reply, Task, Turn, given
from benchlib.files.images import Picture

Entry = dict[str, Any]  # a request with its reply or its error; docs/runs.md lists the fields
Options = Mapping[str, Any]
# The papers' caps date from models that did not reason. A cap grows to this in one step, since each step on
# the way would be paid for, and a model is billed for what it writes, not for its cap.
MAX_CAP = 32_768
MAX_COPY = 4000  # characters; a longer text is kept in the reply, and not again in the response


class Deferred(BaseException):
    """The reply cannot be had yet. The sample is played again in the next pass, if there is one."""


@dataclass(eq=False)
class NoReply(NotMeasured):
    """An attempt that brought no reply that could be graded."""

    message: str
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
    options: Options
    task: Task
    place: Options  # task_id, setting, sample and round
    role: str = "answer"  # "grade" for a judge's request
    required: frozenset[str] = frozenset()  # the options that the user set; the others are our defaults
    default_cap: int = MAX_CAP  # holds where the options have no max_tokens
    fixed_cap: bool = False  # the cap is not ours to move
    grown_from: int | None = None  # the default cap that was too small
    draw: int = 0  # how often its sample has asked the same before
    checkpoint: Options = field(default_factory=dict)  # what tells apart models of one name
    batch: bool = False
    stop: threading.Event = field(default_factory=threading.Event)

    @property
    def sample(self) -> int:
        """A judge gives one verdict on a reply, whichever sample that came from."""
        return self.place["sample"] if self.role == "answer" else 0

    @property
    def cap(self) -> int:
        return self.options.get("max_tokens") or self.default_cap

    @property
    def prompt(self) -> str:
        """The text of the last message."""
        return "\n".join(texts_of(self.turns[-1]))

    @property
    def pictures(self) -> list[Picture]:
        return [part for turn in self.turns for part in turn.parts if isinstance(part, Picture)]

    @property
    def input_tokens(self) -> tokens.Range:
        sizes = [picture.size for picture in self.pictures]
        of_tools = filter(None, [self.options.get("tools"), *(turn.fields for turn in self.turns)])
        texts = [*texts_of(*self.turns), *map(str, of_tools)]
        return tokens.guess(self.model, texts, sizes, self.options.get("detail"))

    @property
    def sent_options(self) -> Entry:
        """The very first draw keeps the user's seed, and each other gets one of its own."""
        options = dict(self.options)
        if "seed" in options and (self.sample or self.draw):
            options["seed"] = int(files.digest([options["seed"], self.sample, self.draw]), 16) % 2**31
        return options

    @functools.cached_property
    def larger(self) -> "Request | None":
        """The same request with the largest cap, or None if its cap cannot grow."""
        if self.fixed_cap or self.cap >= MAX_CAP:
            return None
        return replace(self, options={**self.options, "max_tokens": MAX_CAP}, grown_from=self.cap)

    @functools.cached_property
    def key(self) -> str:
        """Its name in a run folder. Stored replies are found by it, so what is new counts only where it is used."""
        *history, (_, message) = [
            (role, [part if isinstance(part, str) else [part.original] for part in parts])
            for role, parts, _ in self.turns
        ]
        asked = [self.endpoint, self.model, message, without(self.options, "stream"), self.sample]
        if self.endpoint == "baseline":  # it looks at the task too
            asked.append(self.task.id)
        of_tools = [turn.fields for turn in self.turns if turn.fields]
        further = {"history": history, "grown_from": self.grown_from, "draw": self.draw, "tools": of_tools}
        return files.digest(asked + [{name: value} for name, value in further.items() if value])

    @property
    def cache_key(self) -> str:
        """Its name in the cache, which runs of different checkpoints share."""
        return files.digest([self.key, self.checkpoint]) if self.checkpoint else self.key

    def entry(self) -> Entry:
        """A new record of it, for an attempt to fill in."""
        *history, last = map(_stored_turn, self.turns)
        asked = {"model": self.model, "endpoint": self.endpoint, "content": last["content"], "made": now()}
        asked |= given({"result_of": last.get("tool_name")})
        further = {"history": history or None, "grown_from": self.grown_from}
        return asked | given(further) | {"options": {}, "dropped": [], "notes": [], "reusable": False}

    def call(self, entry: Entry, cached: bool = False) -> Entry:
        """An entry as a run folder holds it."""
        return {"key": self.key, **entry, **self.place, "role": self.role, "cached": cached}


class Backend:
    """Something that answers the requests of one run."""

    endpoint: str  # who answers; part of each key
    reuse = "cache"  # where an earlier reply may come from; else "run" or "never"
    image_limits: tuple[int, int] | None = None  # the most bytes and the longest side
    takes_cap = True  # whether max_tokens reaches the model
    takes_tools = False
    default_cap = MAX_CAP
    default_temperature: float | None = None  # None where it is not known
    ignored: frozenset[str] = frozenset()  # the options that it takes and does not apply
    may_change = False  # whether its owner can put other weights behind its name
    batches: Any = None  # its `Batches`, if it is a server

    def __init__(self, model: Model) -> None:
        self.model = model
        # What the run has seen of it.
        self.reasons = False  # past a default cap
        self.served = set[str]()
        self.failures = list[str]()  # their causes, since its last reply
        self.given_up = ""  # why it is no longer asked as a judge

    def send(self, request: Request, entry: Entry) -> Reply:
        """One attempt. Raises NoReply if it failed, and BenchlibError if every other request would too.

        It writes into the entry how it went: the `options` as they were really sent, the defaults that were
        `dropped`, what was `received`, and `notes`, which are told whenever the reply is used.
        """
        raise NotImplementedError

    def holds(self, request: Request) -> bool:
        """Whether the request is in a batch. It is then never sent again, even by a run without batches."""
        return False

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


def add_reply(entry: Entry, reply: Reply) -> None:
    """Complete an attempt's entry."""
    entry["reply"] = without(vars(reply), "reasoning_tokens", "history")
    if reply.raw == reply.text:
        entry["reply"]["raw"] = ""
    if reply.reasoning_tokens is not None:
        entry["reasoning_tokens"] = reply.reasoning_tokens
    # An empty reply is kept only if something explains it. Otherwise the next run asks again.
    is_explained = reply.reasoning or reply.finish in ("length", "refusal", "tool_calls")
    entry["reusable"] = bool(reply.text.strip() or is_explained)
    received = json.dumps(entry.get("received"))
    for text in (reply.raw, reply.reasoning):
        if len(text) > MAX_COPY:
            received = received.replace(f": {json.dumps(text)}", ': "[see reply]"')
    entry["received"] = json.loads(received)


def reply_of(entry: Entry) -> Reply:
    return Reply(**entry["reply"], reasoning_tokens=entry.get("reasoning_tokens"))


def cap_in(entry: Entry) -> int:
    """The token cap that was sent, under either of its names, or 0."""
    return entry["options"].get("max_tokens") or entry["options"].get("max_completion_tokens", 0)


def texts_of(*turns: Turn) -> list[str]:
    return [part for turn in turns for part in turn.parts if isinstance(part, str)]


def has_picture(turn: Turn) -> bool:
    return len(texts_of(turn)) < len(turn.parts)


def as_text(turn: Turn, picture: str) -> str:
    """A turn's parts on lines of their own, with a word in place of each picture."""
    return "\n".join(part if isinstance(part, str) else picture for part in turn.parts)


def without(options: Options, *names: str) -> Entry:
    return {name: value for name, value in options.items() if name not in names}


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")


def _stored_turn(turn: Turn) -> Entry:
    return {"role": turn.role, "content": list(map(_stored, turn.parts)), **turn.fields}


def _stored(part: str | Picture) -> Entry:
    return {"text": part} if isinstance(part, str) else {"image": part.name, "changes": part.changes}
