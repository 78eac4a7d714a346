"""A user's functions as tools that a model may call. Its arguments are data, checked against the annotations."""

import inspect
import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import pydantic

from benchlib.core import BenchlibError, Reply, Turn, unknown
from benchlib.files import images
from benchlib.files.machine import without_keys

Tool = Callable[..., Any]
MAX_ERROR = 1000  # characters that go back to the model


class Toolbox:
    """The tools of one `ask`. `note` is told of each kind of error, since the fault may be the tool's own."""

    def __init__(self, functions: Sequence[Tool], note: Callable[[str], None]) -> None:
        if not isinstance(functions, list | tuple) or not all(map(inspect.isroutine, functions)):
            raise BenchlibError("tools must be a list of Python functions, such as tools=[zoom].")
        self.functions, self.note = {function.__name__: function for function in functions}, note
        if len(self.functions) < len(functions) or "<lambda>" in self.functions:
            raise BenchlibError("Each of the tools needs a name of its own: write it with `def`.")
        self.offered = list(map(_described, functions))

    def converse(self, turns: list[Turn], ask: Callable[..., tuple[Reply, Any]], max_turns: int) -> Reply:
        """Ask, and answer the model's calls, until it replies without one. `ask` gives a reply and its calls."""
        if not isinstance(max_turns, int) or max_turns < 1:
            raise BenchlibError(f"max_turns must be a whole number from 1 up, not {max_turns!r}.")
        reply, called = ask(turns)
        while called and (max_turns := max_turns - 1):
            turns = [*turns, Turn("assistant", (reply.text,), called), *self._answers(called["tool_calls"])]
            reply, called = ask(turns)
        return replace(reply, text="", raw="", finish="turn limit") if called else reply

    def _answers(self, calls: Sequence[dict[str, Any]]) -> list[Turn]:
        """A turn for each call. Such a turn holds only text, so any pictures follow in one of the user's."""
        turns, pictures = [], []
        for call in calls:
            name = call["function"].get("name")
            result = self._result(name, call["function"].get("arguments") or {})
            if isinstance(result, bytes):
                pictures += [f"The picture from {name}:", result]
                result = "The picture follows."
            turns.append(Turn("tool", (result,), {"tool_call_id": call["id"], "tool_name": name}))
        return [*turns, Turn("user", tuple(pictures))] if pictures else turns

    def _result(self, name: Any, arguments: Any) -> str | bytes:
        try:
            if name not in self.functions:
                raise LookupError(unknown("tool", name, self.functions))
            values = json.loads(arguments) if isinstance(arguments, str) else arguments
            result = pydantic.validate_call(self.functions[name])(**values)
            return result if isinstance(result, str) else images.to_bytes(result)
        except BenchlibError:
            raise
        except Exception as error:
            self.note(f"Some calls of tools raised {type(error).__name__}, which went back to the model.")
            return f"Error: {without_keys(error)}"[:MAX_ERROR]


def _described(function: Tool) -> dict[str, Any]:
    """A function as the chat-completions protocol offers it."""
    try:
        parameters = pydantic.TypeAdapter(function).json_schema()  # type: ignore[arg-type]
    except pydantic.PydanticUserError:
        parameters = {}
    if parameters.get("type") != "object":
        raise BenchlibError(f"The tool {function.__name__} must take named arguments of types that JSON has.")
    about = {"name": function.__name__, "description": inspect.getdoc(function) or ""}
    return {"type": "function", "function": about | {"parameters": parameters}}
