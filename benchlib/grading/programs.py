"""Visual programs: the program runs in the sandbox, and the models behind its tools run out here."""

import base64
import json
from dataclasses import dataclass
from typing import Any

from benchlib.core import Status
from benchlib.files import images
from benchlib.grading.coding import libraries
from benchlib.grading.sandbox import HARNESSES, Sandbox
from benchlib.grading.tools import BadCall, Tools

ENTRY = "execute_command"
SANDBOX = Sandbox(HARNESSES / "patch.py")
FAILURES = (Status.SYNTAX_ERROR, Status.RUNTIME_ERROR, Status.OUT_OF_MEMORY)


@dataclass(frozen=True)
class Result:
    """How a program ended: with an `answer`, or with a `failure` and its `error`."""

    calls: list[dict[str, Any]]  # each different tool call: its tool, boxes, texts and answer
    answer: str | None = None
    failure: Status | None = None
    error: str = ""


def run(code: str, tools: Tools, seconds: float = 10) -> Result:
    """Run `execute_command(image)`, once more for each new tool call.

    What comes back from the sandbox may be forged by the program, so it is checked like any other input.
    Raises NotMeasured if a tool fails, or a library that the program needs is not to be had.
    """
    code = libraries.without_unused(code)
    picture = base64.b64encode(images.prepare(tools.image).data).decode()
    answers: dict[str, Any] = {}
    calls: list[dict[str, Any]] = []
    while True:
        outcome = SANDBOX.run({"code": code, "picture": picture, "answers": answers}, seconds)
        if outcome.failure:
            libraries.check(code, outcome)
            return Result(calls, failure=outcome.failure, error=outcome.detail)
        match outcome.value:
            case {"answer": str(answer)}:
                return Result(calls, answer[:2000])
            case {"status": failure, "detail": str(error)} if failure in FAILURES:
                libraries.check(code, outcome)
                return Result(calls, failure=Status(failure), error=error[:4000])
            case {"call": {"tool": str(tool), "boxes": list(boxes), "texts": list(texts)}}:
                call = {"tool": tool, "boxes": boxes, "texts": texts}
            case _:
                return Result(calls, failure=Status.CRASH, error="The program broke its harness.")
        if len(calls) >= tools.limit:
            too_many = f"The program made more than {tools.limit} different tool calls."
            return Result(calls, failure=Status.RUNTIME_ERROR, error=too_many)
        try:
            tool_answer = tools.answer(tool, boxes, texts)
        except BadCall as refusal:
            return Result(calls, failure=Status.RUNTIME_ERROR, error=str(refusal))
        answers[json.dumps(call, sort_keys=True)] = tool_answer
        calls.append({**call, "answer": tool_answer})
