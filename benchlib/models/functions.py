"""Backends that are Python functions: a user's own model, and a benchmark's baselines."""

import inspect
import re
from collections.abc import Callable
from typing import Any

from benchlib.core import Baseline, BenchlibError, Model, NotMeasured, Reply, Turn
from benchlib.fingerprint import fingerprint
from benchlib.models.base import Backend, Exchange, Request

IMAGES = re.compile(r"_?(image|img|picture|pic)s?")  # what people call the second argument


class Function(Backend):
    """A user's function, which gets PIL images and returns text or a Reply.

    `function(messages)` gets the conversation as a list of `{"role": ..., "content": [text or image, ...]}`.
    `function(prompt, images)` gets it as one text, with the images of all its turns.
    """

    endpoint = "python"
    takes_cap = False

    def __init__(self, model: Model, function: Callable[..., str | Reply]) -> None:
        self.name = model.name
        self.function = function
        self.takes_messages = _takes_messages(function)
        # Nothing tells which weights are behind a bare function, so only a name of the user's own is cached.
        self.reuse = "run" if model.name.startswith("python:") else "cache"

    def send(self, request: Request) -> Exchange:
        if not self.takes_messages and _refuses(self.function, "prompt", []):
            raise BenchlibError(
                f"{self.name} must take two arguments, (prompt, images), or one that is called messages."
            )
        try:
            if self.takes_messages:
                answer = self.function(messages=[_message(turn) for turn in request.turns])
            else:
                pictures = [picture.pixels() for picture in request.pictures]
                answer = self.function(_transcript(request), pictures)
        except BenchlibError:
            raise
        except Exception as error:
            raise NotMeasured(f"The model function raised {type(error).__name__}: {error}") from error
        if not isinstance(answer, str | Reply | None):
            raise BenchlibError(f"A model function must return text or a Reply, not {type(answer).__name__}.")
        reply = answer if isinstance(answer, Reply) else Reply(answer or "")
        if request.history and not self.takes_messages:
            note = f"{self.name} takes one prompt, so it gets each conversation as a transcript."
            return Exchange(reply, notes=(note,))
        return Exchange(reply)

    def identity(self) -> dict[str, Any]:
        return {"model": fingerprint(self.function)} if self.reuse == "run" else {}


def _takes_messages(function: Callable[..., Any]) -> bool:
    """Whether its first argument is called `messages`, it needs no other, and the second is not for images."""
    try:
        signature = inspect.signature(function)
        signature.bind(messages=[])
    except (TypeError, ValueError):
        return False
    first, *others = signature.parameters
    takes_images = bool(others) and IMAGES.fullmatch(others[0])
    return first == "messages" and not takes_images and not _refuses(function, messages=[])


def _refuses(function: Callable[..., Any], *arguments: Any, **named: Any) -> bool:
    """Whether its signature rules these arguments out. A decorator may take others than what it wraps."""
    try:
        inspect.signature(function, follow_wrapped=False).bind(*arguments, **named)
    except ValueError:  # it has no signature, as some compiled functions do
        return False
    except TypeError:
        return True
    return False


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
    """A `baseline:`, which is not a model: it may look at the task itself."""

    endpoint = "baseline"
    reuse = "never"
    takes_cap = False

    def __init__(self, baseline: Baseline) -> None:
        self.baseline = baseline

    def send(self, request: Request) -> Exchange:
        # A rule answers the last message, and learns nothing from the turns before it.
        pictures = [part.data for part in request.parts if not isinstance(part, str)]
        answer = self.baseline(request.task, request.prompt, pictures)
        return Exchange(answer if isinstance(answer, Reply) else Reply(answer))

    def identity(self) -> dict[str, Any]:
        weights = getattr(self.baseline, "weights", None)  # a specialist's pretrained model
        return {"model": weights} if weights else {}
