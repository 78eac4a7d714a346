"""`ask`: makes a request of a method's text, images and options."""

import collections
import functools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from benchlib.asking import options as request_options
from benchlib.asking import progress
from benchlib.asking.request import Options, Request, reply_of
from benchlib.asking.session import Session
from benchlib.asking.tools import Tool, Toolbox
from benchlib.core import BenchlibError, Model, ModelLike, NotMeasured, Reply, Task, Turn, given
from benchlib.files import images

Examples = Sequence[tuple[Any, str | Reply]]
ARGUMENTS = ("model", "after", "examples", "defaults", "tools", "max_turns")
NO_TASK = Task("", "", {})
NO_PLACE = {"task_id": "", "setting": "", "sample": 0, "round": 0}


@dataclass
class Ask:
    """The `ask` that one sample's method or grader is handed. `core.Ask` describes how it is called."""

    session: Session
    task: Task = NO_TASK
    place: Options = field(default_factory=NO_PLACE.copy)
    model: Model | None = None
    defaults: Options = field(default_factory=dict)  # the benchmark's options
    options: Options = field(default_factory=dict)  # the user's, for the whole run
    images_first: bool = False
    role: str = "answer"  # "grade" for a judge's requests

    def __post_init__(self) -> None:
        self.replies: dict[str, Reply] = {}  # this round's, by key
        self._draws = collections.Counter[str]()  # how often each request has been made

    def __call__(
        self,
        *parts: Any,
        model: ModelLike | None = None,
        system: str | None = None,
        after: Reply | None = None,
        examples: Examples = (),
        defaults: Options | None = None,
        tools: Sequence[Tool] = (),
        max_turns: int = 8,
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
            turns = [*self._earlier(after, examples), self._user_turn(parts)]
            prompt = merged.pop("system", "")
            if after is None or system is not None:  # else the conversation keeps its own
                turns = [turn for turn in turns if turn.role != "system"]
                if prompt:
                    turns.insert(0, Turn("system", (prompt,)))
            reply = functools.partial(self._reply, chosen, fixed_cap="max_tokens" in {*of_method, *required})
            if not tools:
                return reply(turns, merged, required)[0]
            if not self.session.backend(chosen).takes_tools:
                raise BenchlibError(f"{chosen} cannot call tools. Only a model behind a server can.")
            toolbox = Toolbox(tools, self.session.records.note)
            merged, required = merged | {"tools": toolbox.offered}, required | {"tools"}
            return toolbox.converse(turns, lambda so_far: reply(so_far, merged, required), max_turns)
        except BenchlibError as error:
            if not isinstance(error, NotMeasured):
                self.session.fail(error)  # the run ends, even if the method catches it
            raise

    def _earlier(self, after: Reply | None, examples: Examples) -> list[Turn]:
        """The turns before this message."""
        if after is not None:
            if examples or not getattr(after, "history", None):
                raise BenchlibError("`after` must be a reply that `ask` returned, and takes no `examples`.")
            return [*after.history, Turn("assistant", (after.text,))]
        turns = []
        for example in examples:
            match example:
                case (parts, str(answer)) | (parts, Reply(text=answer)):
                    question = self._user_turn(parts if isinstance(parts, tuple | list) else [parts])
                    turns += [question, Turn("assistant", (answer,))]
                case _:
                    raise BenchlibError("Each example must be a pair: a message's parts, and its answer.")
        return turns

    def _user_turn(self, parts: Sequence[Any]) -> Turn:
        message = [part if isinstance(part, str) else images.to_bytes(part) for part in parts]
        if self.images_first:
            message.sort(key=lambda part: isinstance(part, str))
        return Turn("user", tuple(message))

    def _reply(
        self, model: Model, turns: list[Turn], options: Options, required: frozenset[str], fixed_cap: bool
    ) -> tuple[Reply, Options]:
        """The model's next turn in a conversation, and the fields in which that calls tools: one request."""
        backend, is_judge = self.session.backend(model), self.role == "grade"
        if "seed" in options and not is_judge:
            options = {**options, "seed": options["seed"] + self.place["sample"]}
        request = Request(
            model=model.name,
            endpoint=backend.endpoint,
            turns=tuple(_prepared(turn, backend.image_limits) for turn in turns),
            options=options,
            task=self.task,
            place=self.place,
            role=self.role,
            required=required,
            default_cap=backend.default_cap,
            fixed_cap=fixed_cap or not backend.takes_cap,
            checkpoint={} if is_judge else self.session.checkpoint(backend),
            batch=self.session.batch and backend.batches is not None,
            stop=self.session.stop,
        )
        # A greedy repeat is the same request, and any other is a new draw.
        if options.get("temperature", backend.default_temperature) != 0 or "temperature" in backend.ignored:
            self._draws[request.key] += 1
            request = replace(request, draw=self._draws[request.key] - 1)
        call = self.session.answer(backend, request)
        reply = self.replies[call["key"]] = reply_of(call)
        if self.session.dry_run and "tools" in options and not call["cached"]:
            progress.relay(uncounted="Each turn in which a model calls a tool takes a further request.")
        return replace(reply, history=tuple(turns)), call.get("called", {})


def _prepared(turn: Turn, limits: tuple[int, int] | None) -> Turn:
    parts = [part if isinstance(part, str) else images.prepare(part, limits) for part in turn.parts]
    return turn._replace(parts=tuple(parts))
