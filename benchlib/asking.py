"""`ask`: turns an experiment's text, images and options into a request for one task and sample."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from benchlib import images, models
from benchlib.core import BenchlibError, Model, ModelLike, NotMeasured, Reply, Task, given
from benchlib.images import Picture
from benchlib.machine import without_keys
from benchlib.models import Request
from benchlib.records import Place
from benchlib.session import Session
from benchlib.watching import Watcher

Overseer = Watcher
__all__ = ["Ask", "Overseer", "Session", "without_keys"]


@dataclass
class Ask:
    """The `ask` that an experiment or a grader is handed. `core.Ask` describes how it is called."""

    session: Session
    task: Task
    place: Place
    model: Model | None = None  # None where stored replies are only graded
    defaults: Mapping[str, Any] = field(default_factory=dict)  # the benchmark's options
    options: Mapping[str, Any] = field(default_factory=dict)  # the user's, for the whole run
    role: str = "answer"  # "grade" for a judge's requests
    calls: list[tuple[str, Reply]] = field(default_factory=list)  # this round's keys and replies

    def __call__(self, *parts: Any, model: ModelLike | None = None, **options: Any) -> Reply:
        try:
            chosen = Model.of(model) if model else self.model
            if chosen is None:
                raise BenchlibError("This request names no model.")
            request = self._request(chosen, parts, given(options))
            key, reply = self.session.call(chosen, request, self.place, self.role)
        except NotMeasured:
            raise
        except BenchlibError as error:
            self.session.fail(error)
            raise
        self.calls.append((key, reply))
        return reply

    def _request(self, model: Model, parts: Sequence[Any], of_method: Mapping[str, Any]) -> Request:
        sample = self.place["sample"] if self.role == "answer" else 0
        options, required = merge_options(self.defaults, {**self.options, **model.options}, of_method)
        if "seed" in options:
            options["seed"] += sample
        return Request(self._message(model, parts), options, required, self.task, sample, self.session.stop)

    def _message(self, model: Model, parts: Sequence[Any]) -> tuple[str | Picture, ...]:
        limits = self.session.backend(model).image_limits
        message = [
            part if isinstance(part, str) else images.prepare(images.to_bytes(part), limits) for part in parts
        ]
        if self.session.bench.images_first:
            message.sort(key=lambda part: isinstance(part, str))
        return tuple(message)


def merge_options(
    defaults: Mapping[str, Any], of_user: Mapping[str, Any], of_method: Mapping[str, Any]
) -> tuple[dict[str, Any], frozenset[str]]:
    """A request's options, and the names of those that are the user's, which a server may not refuse."""
    options = {**defaults, **of_user, **of_method}
    models.check_options(options)
    options = {name: _without_point_zero(value) for name, value in options.items()}
    required = {name for name in of_user if options[name] == of_user[name]}
    if options.get("temperature") == 0:
        # Greedy decoding ignores these two. They stay only if the method sets them, or if the user set
        # them and the method did not choose the temperature.
        for name in ("top_p", "top_k"):
            users_own = name in required and "temperature" not in of_method
            if name not in of_method and not users_own:
                options.pop(name, None)
    return options, frozenset(required & options.keys())


def _without_point_zero(value: Any) -> Any:
    """1 for 1.0, so that both make one request."""
    return int(value) if isinstance(value, float) and value.is_integer() else value
