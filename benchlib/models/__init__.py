"""From a model's name to something that answers requests."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from benchlib import images
from benchlib.core import Baseline, BenchlibError, Model, NotMeasured, Reply, Task, unknown
from benchlib.images import Picture

ModelLike = str | Model | Callable[..., str | Reply]

# For each kind of server: the variable that overrides its address, the address, and the key's variable.
SERVERS = {
    "openai": ("OPENAI_BASE_URL", "https://api.openai.com/v1", "OPENAI_API_KEY"),
    "anthropic": ("BENCHLIB_ANTHROPIC_URL", "https://api.anthropic.com/v1", "ANTHROPIC_API_KEY"),
    "gemini": (
        "BENCHLIB_GEMINI_URL",
        "https://generativelanguage.googleapis.com/v1beta/openai",
        "GEMINI_API_KEY",
    ),
    "openrouter": ("BENCHLIB_OPENROUTER_URL", "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
    "ollama": ("BENCHLIB_OLLAMA_URL", "http://localhost:11434/v1", None),
}
RANGES = {"temperature": (0, 2), "top_p": (0, 1), "max_tokens": (1, 10**7), "seed": (0, 2**63)}
RESERVED = {
    **dict.fromkeys(["n", "stream", "messages", "model"], "each sample is one plain request"),
    "max_completion_tokens": "set max_tokens, which is sent under the name that the server wants",
    "extra_body": "give its fields as options",
}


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
    reply: Reply
    options: Mapping[str, Any] = field(default_factory=dict)  # as they were really sent
    dropped: tuple[str, ...] = ()  # defaults that the server refused
    received: Any = None


class Backend:
    endpoint: str  # who answers; part of the cache key
    reuse = "cache"  # where earlier replies may come from: "cache", the same "run" folder, or "never"
    image_limits: tuple[int, int] | None = None

    def send(self, request: Request) -> Exchange:
        """Raises NotMeasured if this request failed, and BenchlibError if every other one would too."""
        raise NotImplementedError


class Function(Backend):
    """A user's `function(prompt, images)`, which gets PIL images and returns text or a Reply."""

    def __init__(self, model: Model, function: Callable[..., str | Reply]) -> None:
        self.endpoint, self.function = "python", function
        # Nothing tells which weights are behind a bare function, so only a name of the user's own is cached.
        self.reuse = "run" if model.name.startswith("python:") else "cache"

    def send(self, request: Request) -> Exchange:
        try:
            answer = self.function(request.prompt, [images.to_pil(p.data) for p in request.pictures])
        except BenchlibError:
            raise
        except Exception as error:
            raise NotMeasured(f"The model function raised {type(error).__name__}: {error}") from error
        if not isinstance(answer, str | Reply | None):
            raise BenchlibError(f"A model function must return text or a Reply, not {type(answer).__name__}.")
        return Exchange(answer if isinstance(answer, Reply) else Reply(answer or ""))


class Rule(Backend):
    """A `baseline:`, which is not a model: it may look at the task itself."""

    endpoint, reuse = "baseline", "never"

    def __init__(self, baseline: Baseline) -> None:
        self.baseline = baseline

    def send(self, request: Request) -> Exchange:
        answer = self.baseline(request.task, request.prompt, [p.data for p in request.pictures])
        return Exchange(answer if isinstance(answer, Reply) else Reply(answer))


def as_model(model: ModelLike) -> Model:
    if isinstance(model, Model):
        return model
    if callable(model):
        return Model(f"python:{getattr(model, '__name__', type(model).__name__)}", function=model)
    return Model(str(model))


def check_options(options: Mapping[str, Any]) -> None:
    for name in RESERVED.keys() & options.keys():
        raise BenchlibError(f"The option {name!r} cannot be set: {RESERVED[name]}.")
    for name, (low, high) in RANGES.items():
        if name in options and not (isinstance(options[name], int | float) and low <= options[name] <= high):
            raise BenchlibError(f"{name} must be a number from {low} to {high:,}, not {options[name]!r}.")


def parse(model: Model) -> tuple[str, str]:
    """The kind of model and its name there."""
    kind, _, name = model.name.partition(":")
    kinds = [*SERVERS, "local", "baseline"]
    if not name:
        raise BenchlibError(f"Write the model {model.name!r} as KIND:NAME. Kinds: {', '.join(kinds)}.")
    if kind not in kinds:
        raise unknown("kind of model", kind, kinds)
    return kind, name


def connect(model: Model, baselines: Mapping[str, Baseline]) -> Backend:
    """Check what can be checked for free, and return the model's backend."""
    if model.function:
        return Function(model, model.function)
    kind, name = parse(model)
    if kind == "baseline":
        if name not in baselines:
            raise unknown("baseline", name, baselines)
        return Rule(baselines[name])
    if kind == "local":
        from benchlib.models.local import Local

        return Local(name)
    from benchlib.models.server import Server

    return Server(model)
