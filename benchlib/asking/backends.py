"""From a model to the backend that answers it, and the two backends that are Python functions."""

import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from benchlib.asking import options
from benchlib.asking.address import SERVERS
from benchlib.asking.local import Local
from benchlib.asking.request import Backend, Exchange, NoReply, Request
from benchlib.asking.server import Server
from benchlib.core import Baseline, BenchlibError, Model, NotMeasured, Reply, Turn, unknown

KINDS = (*SERVERS, "local", "baseline")
IMAGES = re.compile(r"_?(image|img|picture|pic)s?")  # what people call a function's second argument


def connect(model: Model, baselines: Mapping[str, Baseline]) -> Backend:
    options.check(model.options)
    if model.function:
        return Function(model, model.function)
    check_name(model)
    if model.kind == "baseline":
        if model.id not in baselines:
            raise unknown("baseline", model.id, baselines)
        return Rule(model, baselines[model.id])
    return Local(model) if model.kind == "local" else Server(model)


def check_name(model: Model) -> None:
    if not model.id:
        raise BenchlibError(f"Write the model {model.name!r} as KIND:NAME. Kinds: {', '.join(KINDS)}.")
    if model.kind not in KINDS:
        raise unknown("kind of model", model.kind, KINDS)


def named_in(values: Iterable[Any]) -> list[Model]:
    """Those of the values that are models, or their names."""
    names = tuple(f"{kind}:" for kind in KINDS)
    found = [one for one in values if isinstance(one, Model) or str(one).startswith(names)]
    return list({model.address: model for model in map(Model.of, found)}.values())


def check_keys(models: Iterable[Model]) -> None:
    for model in models:
        if not model.function:
            check_name(model)
            if model.kind in SERVERS:
                Server(model).check_key()


def check_ahead(models: Iterable[Model], baselines: Mapping[str, Baseline]) -> None:
    """Find a mistyped name among the models that come later, before the first one is paid for."""
    for model in models:
        connect(model, baselines).check_name()


class Function(Backend):
    """A user's function, which gets PIL images and returns text or a Reply.

    `function(messages)` gets the conversation as a list of `{"role": ..., "content": [text or image, ...]}`.
    `function(prompt, images)` gets it as one text, with the images of all its turns.
    """

    endpoint = "python"
    takes_cap = False
    may_change = True

    def __init__(self, model: Model, function: Callable[..., str | Reply]) -> None:
        self.model = model
        self.function = function
        self.takes_messages = _takes_messages(function)
        # Nothing tells which weights are behind a bare function, so only a name of the user's own is cached.
        self.reuse = "run" if model.kind == "python" else "cache"
        if not (self.takes_messages or _takes(function, "prompt", [])):
            raise BenchlibError(f"{model} must take two arguments, (prompt, images), or one called messages.")

    def send(self, request: Request) -> Exchange:
        try:
            if self.takes_messages:
                answer = self.function(messages=[_message(turn) for turn in request.turns])
            else:
                answer = self.function(_transcript(request), [one.pixels() for one in request.pictures])
        except NotMeasured as failure:
            raise NoReply(str(failure)) from failure
        except BenchlibError:
            raise
        except Exception as error:
            raise NoReply(f"The model function raised {type(error).__name__}: {error}") from error
        if not isinstance(answer, str | Reply | None):
            raise BenchlibError(f"A model function must return text or a Reply, not {type(answer).__name__}.")
        reply = answer if isinstance(answer, Reply) else Reply(answer or "")
        note = f"{self.model} takes one prompt, so it gets each conversation as a transcript."
        return Exchange(reply, notes=[note] if request.history and not self.takes_messages else [])


def _takes_messages(function: Callable[..., Any]) -> bool:
    """Whether its first argument is called `messages`, it needs no other, and the second is not for images."""
    try:
        first, *others = inspect.signature(function).parameters
    except (TypeError, ValueError):
        return False
    takes_images = bool(others) and IMAGES.fullmatch(others[0])
    return first == "messages" and not takes_images and _takes(function, messages=[])


def _takes(function: Callable[..., Any], *arguments: Any, **named: Any) -> bool:
    """Whether its signature allows these arguments. A decorator may take others than what it wraps."""
    try:
        inspect.signature(function, follow_wrapped=False).bind(*arguments, **named)
    except (TypeError, ValueError) as error:
        return isinstance(error, ValueError)  # it has no signature, as some compiled functions do
    return True


def _message(turn: Turn) -> dict[str, Any]:
    content = [part if isinstance(part, str) else part.pixels() for part in turn.parts]
    return {"role": turn.role, "content": content}


def _transcript(request: Request) -> str:
    if not request.history:
        return request.prompt
    paragraphs = []
    for turn in request.turns:
        text = "\n".join(part if isinstance(part, str) else "[image]" for part in turn.parts)
        paragraphs.append(f"{turn.role.capitalize()}: {text}")
    return "\n\n".join(paragraphs)


class Rule(Backend):
    """A `baseline:`, which is not a model: it may look at the task itself, and answers the last message."""

    endpoint = "baseline"
    reuse = "never"
    takes_cap = False
    default_temperature = 0

    def __init__(self, model: Model, baseline: Baseline) -> None:
        self.model = model
        self.baseline = baseline

    def send(self, request: Request) -> Exchange:
        pictures = [part.data for part in request.parts if not isinstance(part, str)]
        answer = self.baseline(request.task, request.prompt, pictures)
        reply = answer if isinstance(answer, Reply) else Reply(answer)
        return Exchange(replace(reply, served=self.weights() or reply.served))

    def weights(self) -> str | None:
        return getattr(self.baseline, "weights", None)  # a specialist's pretrained model
