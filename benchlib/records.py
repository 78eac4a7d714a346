"""The stored format: what a run folder holds, as types. docs/runs.md explains each field.

`store` writes these records, and `frames` reads them. A release's records open in every later release,
so a field is never renamed or given a new meaning.
"""

from collections.abc import Mapping
from typing import Any, NotRequired, TypedDict

from benchlib.core import Reply

FORMAT = 1
Tag = str | float | None
# The manifest's fields that make a run the same run. `samples` is not among them, since it may grow.
IDENTITY = (
    "benchmark",
    "tasks_hash",
    "prompts",
    "rules",
    "experiment",
    "method",
    "settings",
    "rounds",
    "model",
    "endpoint",
    "options",
)


class Manifest(TypedDict):
    """What was run. A benchmark adds facts of its own, such as `isolation`."""

    benchmark: str
    experiment: str
    model: str
    method: dict[str, Any] | None  # the experiment's fingerprint
    endpoint: str | None  # None for imported replies
    options: dict[str, Any]
    samples: int
    rounds: int
    settings: dict[str, dict[str, Any]]  # the values of the varied arguments, by the setting's label
    average: str
    source: dict[str, Any]
    tasks: int
    tasks_hash: str
    answer_key: str
    prompts: dict[str, str]  # the hash of each template
    rules: dict[str, Any]
    notes: list[str]
    tags: NotRequired[dict[str, Tag]]  # the user's labels, which are no part of the run's identity
    # The store adds these.
    benchlib_format: NotRequired[int]
    complete: NotRequired[bool]
    created: NotRequired[str]
    versions: NotRequired[dict[str, str]]
    rows: NotRequired[int]
    # Only in a run that asked a model.
    user_options: NotRequired[list[str]]
    method_source: NotRequired[str | None]  # the experiment as text, without whatever looks like a key
    system: NotRequired[str]  # the system prompt, whose hash is among the `prompts`
    # Only in a run that graded stored replies.
    graded_from: NotRequired[str]
    missing_tasks: NotRequired[int]
    unknown_tasks: NotRequired[list[str]]
    theirs: NotRequired[dict[str, Any]]  # how the tool that made them scores them


class StoredTask(TypedDict):
    """A Task, with the file names of its images in place of their content."""

    id: str
    category: str
    fields: Mapping[str, str]
    images: list[str]
    reference: str | None
    cluster: str | None
    labels: Mapping[str, Any]
    hidden: Mapping[str, Any]


class Place(TypedDict):
    """Where in a run a result or a request belongs."""

    task_id: str
    setting: str
    sample: int
    round: int


class Row(Place):
    """One result. A grader adds columns of its own."""

    reply: str | None  # as received; None if the request failed
    extracted: str | None
    status: str
    score: float | None
    detail: str
    reasoning: str | None
    finish: str | None
    served: str | None
    input_tokens: int | None
    output_tokens: int | None
    reasoning_tokens: NotRequired[int | None]
    cut_short: bool
    carried: bool
    calls: list[str]  # the keys of this round's requests


class Part(TypedDict, total=False):
    """A piece of a message: `text`, or the file name of an `image` with the `changes` made to send it."""

    text: str
    image: str
    changes: list[str]


class Message(TypedDict):
    """An earlier turn of a conversation."""

    role: str
    content: list[Part]


class Entry(TypedDict):
    """A request with its reply or its error. This much of a call is what the cache holds."""

    model: str
    endpoint: str
    content: list[Part]  # the last message
    history: NotRequired[list[Message]]  # the turns before it
    options: Mapping[str, Any]  # as they were really sent
    reusable: bool
    dropped: NotRequired[list[str]]  # defaults that the server refused
    grown_from: NotRequired[int]  # the default token cap that was too small
    reply: NotRequired[dict[str, Any]]  # see `reply_fields`
    reasoning_tokens: NotRequired[int]
    notes: NotRequired[list[str]]  # what a user of this reply must be told
    received: NotRequired[Any]  # the server's response
    seconds: NotRequired[float]
    batch: NotRequired[bool]  # it was made in a batch
    cost: NotRequired[float]  # in US dollars, when it was made
    priced_by: NotRequired[str]  # whose prices those were
    error: NotRequired[str]


class Slip(Place):
    """What a request is for. It is known before the request is sent."""

    key: str
    model: str
    role: str  # "answer", or "grade" for a judge's request


class Call(Entry, Place):
    """One request of a run: its entry and its slip."""

    key: str
    role: str
    cached: bool


def reply_fields(reply: Reply) -> dict[str, Any]:
    """A reply as an entry holds it. Every release can read these fields, so they may share a cache."""
    return {
        "text": reply.text,
        "reasoning": reply.reasoning,
        "finish": reply.finish,
        "input_tokens": reply.input_tokens,
        "output_tokens": reply.output_tokens,
        "served": reply.served,
        "raw": "" if reply.raw == reply.text else reply.raw,
    }


def reply_of(entry: Entry) -> Reply:
    return Reply(**entry["reply"], reasoning_tokens=entry.get("reasoning_tokens"))


def sample_key(place: Place) -> tuple[str, str, int]:
    """What the rounds of one sample have in common."""
    return place["task_id"], place["setting"], place["sample"]


def row_key(place: Place) -> tuple[str, str, int, int]:
    """What tells one result of a run from the others."""
    return place["task_id"], place["setting"], place["sample"], place["round"]


def recipe_changes(stored: Mapping[str, Any], other: Mapping[str, Any]) -> str:
    """How a stored source's tasks were made, where another's were made differently: `paint=1`.

    A source's `recipe` numbers the ways in which its tasks are made from the data. An earlier run of redrawn
    images has none, and was made in the first way. Other runs without one have nothing to differ in.
    """
    if not stored.get("redrawn"):
        return ""
    ours, theirs = stored.get("recipe", {}), other.get("recipe", {})
    return ", ".join(f"{name}={ours.get(name, 1)}" for name in theirs if ours.get(name, 1) != theirs[name])
