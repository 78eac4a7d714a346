"""`ask`: turns an experiment's text, images and options into a request for one task and sample."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from benchlib import images
from benchlib import options as request_options
from benchlib.core import BenchlibError, Model, ModelLike, NotMeasured, Reply, Task, Turn, given
from benchlib.machine import without_keys
from benchlib.models import Request
from benchlib.records import Place
from benchlib.session import Session
from benchlib.watching import Watcher

Overseer = Watcher
__all__ = ["Ask", "Overseer", "Session", "without_keys"]
ARGUMENTS = ("model", "after", "examples", "defaults")
Example = tuple[Any, str | Reply]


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
    # True while the sample has seen only what it saw when its rows were stored. It must then ask the same.
    replaying: bool = True

    def __call__(
        self,
        *parts: Any,
        model: ModelLike | None = None,
        system: str | None = None,
        after: Reply | None = None,
        examples: Sequence[Example] = (),
        defaults: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> Reply:
        try:
            chosen = Model.of(model) if model else self.model
            if chosen is None:
                raise BenchlibError("This request names no model.")
            request_options.check_names(options, ARGUMENTS)
            of_method = given({**options, "system": system})
            merged, required = request_options.merge(
                {**self.defaults, **(defaults or {})}, {**self.options, **chosen.options}, of_method
            )
            turns = _with_system(self._earlier(after, examples), merged.pop("system", ""), after, system)
            turns.append(self._user_turn(parts))
            request = self._request(chosen, turns, merged, required, "max_tokens" in of_method)
            return replace(self._send(chosen, request), history=tuple(turns))
        except NotMeasured:
            self.replaying = False
            raise
        except BenchlibError as error:
            self.session.fail(error)
            raise

    def _earlier(self, after: Reply | None, examples: Sequence[Example]) -> list[Turn]:
        """The turns before this message."""
        if after is not None:
            if not isinstance(after, Reply) or not after.history:
                raise BenchlibError(
                    "`after` must be a reply that `ask` returned. For your own turns, use `examples`."
                )
            if examples:
                raise BenchlibError(
                    "Give `examples` in a conversation's first request: `after` carries them on."
                )
            return [*after.history, Turn("assistant", (after.text,))]
        turns = []
        for example in examples:
            if (
                not isinstance(example, tuple | list)
                or len(example) != 2
                or not isinstance(example[1], str | Reply)
            ):
                raise BenchlibError(
                    "Each of `examples` must be a pair: a message's parts, and its answer as text."
                )
            parts, answer = example
            turns.append(self._user_turn(parts if isinstance(parts, tuple | list) else [parts]))
            turns.append(Turn("assistant", (answer if isinstance(answer, str) else answer.text,)))
        return turns

    def _user_turn(self, parts: Sequence[Any]) -> Turn:
        message = [part if isinstance(part, str) else images.to_bytes(part) for part in parts]
        bench = self.session.bench
        if bench.images_first or self.task.category in bench.images_first_in:
            message.sort(key=lambda part: isinstance(part, str))
        return Turn("user", tuple(message))

    def _request(
        self, model: Model, turns: list[Turn], options: dict[str, Any], required: frozenset[str], capped: bool
    ) -> Request:
        sample = self.place["sample"] if self.role == "answer" else 0
        if "seed" in options:
            options["seed"] += sample
        limits = self.session.backend(model).image_limits
        *history, last = [_prepared(turn, limits) for turn in turns]
        return Request(
            last.parts,
            options,
            required - {"system"},
            self.task,
            sample,
            self.session.stop,
            history=tuple(history),
            fixed_cap=capped or "max_tokens" in required,
        )

    def _send(self, model: Model, request: Request) -> Reply:
        if self.replaying and self.role == "answer":
            self.replaying = self.session.repeats(model, request, self.place)
        key, reply = self.session.call(model, request, self.place, self.role)
        self.calls.append((key, reply))
        return reply


def _with_system(turns: list[Turn], prompt: str, after: Reply | None, system: str | None) -> list[Turn]:
    """The turns, opened by the system prompt. A conversation keeps its own, unless this request sets `system`."""
    if after is not None and system is None:
        return turns
    others = [turn for turn in turns if turn.role != "system"]
    return [Turn("system", (prompt,)), *others] if prompt else others


def _prepared(turn: Turn, limits: tuple[int, int] | None) -> Turn:
    parts = [part if isinstance(part, str) else images.prepare(part, limits) for part in turn.parts]
    return Turn(turn.role, tuple(parts))
