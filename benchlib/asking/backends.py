"""From a model to the backend that answers it, and the two backends that are Python functions."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from benchlib.asking import options
from benchlib.asking.address import SERVERS
from benchlib.asking.local import Local
from benchlib.asking.request import Backend, Entry, NoReply, Request, as_text
from benchlib.asking.server import Server
from benchlib.core import Baseline, BenchlibError, Model, NotMeasured, Reply, Turn, unknown

KINDS = (*SERVERS, "local", "baseline")
IMAGES = {"images", "image", "imgs", "img", "pictures"}  # what people call a function's second argument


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
        if model.kind not in ("local", "baseline"):
            connect(model, {}).check_key()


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

    def __init__(self, model: Model, function: Callable[..., Any]) -> None:
        super().__init__(model)
        self.function = function
        if model.kind == "python":  # nothing tells its weights, so only a name of the user's own is cached
            self.reuse = "run"

    def send(self, request: Request, entry: Entry) -> Reply:
        try:
            answer = self._call(request, entry)
        except NotMeasured as failure:
            raise NoReply(str(failure)) from failure
        except BenchlibError:
            raise
        except Exception as error:
            raise NoReply(f"The model function raised {type(error).__name__}: {error}") from error
        if not isinstance(answer, str | Reply | None):
            raise BenchlibError(f"A model function must return text or a Reply, not {type(answer).__name__}.")
        reply = answer if isinstance(answer, Reply) else Reply(answer or "")
        return replace(reply, served=self.weights() or reply.served)

    def _call(self, request: Request, entry: Entry) -> Any:
        if _takes_messages(self.function):
            return self.function(messages=list(map(_message, request.turns)))
        prompt = request.prompt
        if "history" in entry:
            prompt = "\n\n".join(f"{turn.role.title()}: {as_text(turn, '[image]')}" for turn in request.turns)
            entry["notes"] = [f"{self.model} takes one prompt, so it gets each conversation as a transcript."]
        return self.function(prompt, [picture.pixels() for picture in request.pictures])


def _takes_messages(function: Callable[..., Any]) -> bool:
    """Whether it has an argument called `messages`, needs no other, and has none for images."""
    try:
        inspect.signature(function, follow_wrapped=False).bind(messages=[])
        names = inspect.signature(function).parameters
    except (TypeError, ValueError):
        return False
    return "messages" in names and IMAGES.isdisjoint(names)


def _message(turn: Turn) -> Entry:
    content = [part if isinstance(part, str) else part.pixels() for part in turn.parts]
    return {"role": turn.role, "content": content}


class Rule(Function):
    """A `baseline:`, which is not a model: it may look at the task itself, and answers the last message."""

    endpoint = "baseline"
    reuse = "never"
    may_change = False
    default_temperature = 0

    def _call(self, request: Request, entry: Entry) -> Any:
        pictures = [part.data for part in request.turns[-1].parts if not isinstance(part, str)]
        return self.function(request.task, request.prompt, pictures)

    def weights(self) -> str | None:
        return getattr(self.function, "weights", None)  # a specialist's pretrained model
