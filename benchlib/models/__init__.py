"""From a model to the backend that answers its requests. `connect` is the one place that reads its kind."""

from collections.abc import Mapping
from typing import Any

from benchlib.core import Baseline, BenchlibError, Model, ModelLike, unknown
from benchlib.models.base import Backend, Deferred, Exchange, NoReply, Request, Stopped
from benchlib.models.functions import Function, Rule
from benchlib.models.local import Local
from benchlib.models.providers import SERVERS, check_batches

__all__ = [
    "SERVERS",
    "Backend",
    "Deferred",
    "Exchange",
    "Function",
    "ModelLike",
    "NoReply",
    "Request",
    "Rule",
    "Stopped",
    "as_model",
    "check_batches",
    "check_key",
    "check_options",
    "connect",
    "parse",
]
RANGES = {"temperature": (0, 2), "top_p": (0, 1), "max_tokens": (1, 10**7), "seed": (0, 2**63)}
RESERVED = {
    **dict.fromkeys(["n", "messages", "model"], "each sample is one plain request"),
    "max_completion_tokens": "set max_tokens, which is sent under the name that the server wants",
    "extra_body": "give its fields as options",
}
as_model = Model.of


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
        return Local(name)
    from benchlib.models.server import Server  # slow to load, and grading stored replies does without it

    return Server(model)


def parse(model: Model) -> tuple[str, str]:
    """The kind of model and its name there, after checking that both make sense."""
    kinds = [*SERVERS, "local", "baseline"]
    if not model.id:
        raise BenchlibError(f"Write the model {model.name!r} as KIND:NAME. Kinds: {', '.join(kinds)}.")
    if model.kind not in kinds:
        raise unknown("kind of model", model.kind, kinds)
    return model.kind, model.id


def check_key(name: str) -> None:
    """Refuse a malformed name, or a server's model whose key is not set. Nothing is sent or loaded."""
    model = Model(name)
    kind, _ = parse(model)
    if kind in SERVERS:
        connect(model, {})


def check_options(options: Mapping[str, Any]) -> None:
    for name, value in options.items():
        if name in RESERVED:
            raise BenchlibError(f"The option {name!r} cannot be set: {RESERVED[name]}.")
        if name == "stream" and not isinstance(value, bool):
            raise BenchlibError(f"stream must be true or false, not {value!r}.")
        if name == "system" and not isinstance(value, str):
            raise BenchlibError(f"system must be text, not {type(value).__name__}.")
        if name in RANGES:
            low, high = RANGES[name]
            if not (isinstance(value, int | float) and low <= value <= high):
                raise BenchlibError(f"{name} must be a number from {low} to {high:,}, not {value!r}.")
