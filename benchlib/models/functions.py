"""Backends that are Python functions: a user's own model, and a benchmark's baselines."""

from collections.abc import Callable
from typing import Any

from benchlib import images
from benchlib.core import Baseline, BenchlibError, Model, NotMeasured, Reply
from benchlib.fingerprint import fingerprint
from benchlib.models.base import Backend, Exchange, Request


class Function(Backend):
    """A user's `function(prompt, images)`, which gets PIL images and returns text or a Reply."""

    endpoint = "python"

    def __init__(self, model: Model, function: Callable[..., str | Reply]) -> None:
        self.function = function
        # Nothing tells which weights are behind a bare function, so only a name of the user's own is cached.
        self.reuse = "run" if model.name.startswith("python:") else "cache"

    def send(self, request: Request) -> Exchange:
        try:
            pictures = [images.to_pil(picture.data) for picture in request.pictures]
            answer = self.function(request.prompt, pictures)
        except BenchlibError:
            raise
        except Exception as error:
            raise NotMeasured(f"The model function raised {type(error).__name__}: {error}") from error
        if not isinstance(answer, str | Reply | None):
            raise BenchlibError(f"A model function must return text or a Reply, not {type(answer).__name__}.")
        return Exchange(answer if isinstance(answer, Reply) else Reply(answer or ""))

    def identity(self) -> dict[str, Any]:
        return {"model": fingerprint(self.function)} if self.reuse == "run" else {}


class Rule(Backend):
    """A `baseline:`, which is not a model: it may look at the task itself."""

    endpoint = "baseline"
    reuse = "never"

    def __init__(self, baseline: Baseline) -> None:
        self.baseline = baseline

    def send(self, request: Request) -> Exchange:
        answer = self.baseline(request.task, request.prompt, [picture.data for picture in request.pictures])
        return Exchange(answer if isinstance(answer, Reply) else Reply(answer))

    def identity(self) -> dict[str, Any]:
        weights = getattr(self.baseline, "weights", None)  # a specialist's pretrained model
        return {"model": weights} if weights else {}
