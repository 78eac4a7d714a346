"""`ask`: makes a request of a method's text, images and options."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from benchlib.asking import options as request_options
from benchlib.asking.request import Backend, Request, reply_of
from benchlib.asking.session import Session
from benchlib.core import BenchlibError, Model, ModelLike, NotMeasured, Reply, Task, Turn, given
from benchlib.files import images

Example = tuple[Any, str | Reply]
NO_TASK = Task("", "", {})
NO_PLACE = {"task_id": "", "setting": "", "sample": 0, "round": 0}


@dataclass
class Ask:
    """The `ask` that one sample's method or grader is handed. `core.Ask` describes how it is called."""

    session: Session
    task: Task = NO_TASK
    place: Mapping[str, Any] = field(default_factory=lambda: NO_PLACE)
    model: Model | None = None
    defaults: Mapping[str, Any] = field(default_factory=dict)  # the benchmark's options
    options: Mapping[str, Any] = field(default_factory=dict)  # the user's, for the whole run
    images_first: bool = False
    role: str = "answer"  # "grade" for a judge's requests
    replies: dict[str, Reply] = field(default_factory=dict)  # this round's, by key
    _draws: dict[str, Iterator[int]] = field(default_factory=dict)  # counts the repeats of each request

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
            request_options.check_names(options, ("model", "after", "examples", "defaults"))
            of_method = given({**options, "system": system})
            merged, required = request_options.merge(
                {**self.defaults, **(defaults or {})}, {**self.options, **chosen.options}, of_method
            )
            turns = [*self._earlier(after, examples), self._user_turn(parts)]
            prompt = merged.pop("system", "")
            if after is None or system is not None:  # else the conversation keeps its own
                turns = _with_system(turns, prompt)
            backend, is_fixed = self.session.backend(chosen), "max_tokens" in {*of_method, *required}
            request = self._request(backend, turns, merged, required=required, fixed_cap=is_fixed)
            call = self.session.answer(backend, request)
        except BenchlibError as error:
            if not isinstance(error, NotMeasured):
                self.session.fail(error)  # the run ends, even if the method catches it
            raise
        self.replies[call["key"]] = reply_of(call)
        return replace(self.replies[call["key"]], history=tuple(turns))

    def _earlier(self, after: Reply | None, examples: Sequence[Example]) -> list[Turn]:
        """The turns before this message."""
        if after is not None:
            if not isinstance(after, Reply) or not after.history:
                raise BenchlibError("`after` must be a reply that `ask` returned. Else use `examples`.")
            if examples:
                raise BenchlibError("Give `examples` in the first request: `after` carries them on.")
            return [*after.history, Turn("assistant", (after.text,))]
        turns = []
        for example in examples:
            match example:
                case (parts, str(answer)) | (parts, Reply(text=answer)):
                    turns.append(self._user_turn(parts if isinstance(parts, tuple | list) else [parts]))
                    turns.append(Turn("assistant", (answer,)))
                case _:
                    raise BenchlibError("Each example must be a pair: a message's parts, and its answer.")
        return turns

    def _user_turn(self, parts: Sequence[Any]) -> Turn:
        message = [part if isinstance(part, str) else images.to_bytes(part) for part in parts]
        if self.images_first:
            message.sort(key=lambda part: isinstance(part, str))
        return Turn("user", tuple(message))

    def _request(self, backend: Backend, turns: list[Turn], options: dict[str, Any], **more: Any) -> Request:
        is_judge = self.role == "grade"
        if "seed" in options and not is_judge:
            options["seed"] += self.place["sample"]
        request = Request(
            model=backend.model.name,
            endpoint=backend.endpoint,
            turns=tuple(_prepared(turn, backend.image_limits) for turn in turns),
            options=options,
            task=self.task,
            place=self.place,
            role=self.role,
            checkpoint={} if is_judge else self.session.checkpoint(backend),
            batch=self.session.batch and backend.batches is not None,
            stop=self.session.stop,
            **more,
        )
        temperature = options.get("temperature", backend.default_temperature)
        if temperature == 0 and "temperature" not in backend.ignored:
            return request  # a greedy repeat is the same request
        return replace(request, draw=next(self._draws.setdefault(request.key, itertools.count())))


def _with_system(turns: list[Turn], prompt: str) -> list[Turn]:
    others = [turn for turn in turns if turn.role != "system"]
    return [Turn("system", (prompt,)), *others] if prompt else others


def _prepared(turn: Turn, limits: tuple[int, int] | None) -> Turn:
    parts = [part if isinstance(part, str) else images.prepare(part, limits) for part in turn.parts]
    return Turn(turn.role, tuple(parts))
