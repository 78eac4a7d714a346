"""Grading Python replies: find the code, run it in the sandbox, name the result."""

import re
import sys
from pathlib import Path

from benchlib.coding.blocks import parse
from benchlib.coding.extract import extract
from benchlib.core import Grade, Reply, Status
from benchlib.sandbox import Sandbox

RUNNER = Sandbox(Path(__file__).with_name("harness.py"))
LINTER = Sandbox(Path(__file__).with_name("lint.py"))
IMPORT = re.compile(r"^[ \t]*(?:from +(\w+)|import +([\w., ]+))", re.M)
IMPORT_SECONDS = 10  # for loading libraries, which `kit` rules do not count against the code


def execute(seconds: float, **arguments: str) -> tuple[Status, str]:
    """The status and detail of a program. `arguments` are those of `harness.main`."""
    kit_rules = "entry" in arguments
    if kit_rules and _uses_libraries("\n".join(arguments.values())):
        outcome = RUNNER.run({**arguments, "seconds": seconds}, seconds + IMPORT_SECONDS)
    else:
        outcome = RUNNER.run(arguments, seconds)
    if outcome.failure == Status.TIMEOUT:
        return outcome.failure, f"Ran for more than {seconds:g} s."
    if outcome.failure:
        return outcome.failure, outcome.detail
    return Status(outcome.value["status"]), outcome.value["detail"]


def _uses_libraries(code: str) -> bool:
    """Whether the code imports anything from outside Python's standard library."""
    for statement in IMPORT.finditer(code):
        modules = statement[1] or statement[2]
        for module in modules.split(","):
            package = re.split("[. ]", module.strip())[0]
            if package not in sys.stdlib_module_names:
                return True
    return False


def grade(reply: Reply, entry: str, tests: str, seconds: float, signature: str = "") -> Grade:
    """Grade a reply under `kit` rules: find its code, and run the tests on it in the sandbox.

    Args:
        reply: The model's reply.
        entry: The name of the function that the tests call.
        tests: A script that raises if the function is wrong.
        seconds: The limit on CPU time, for the code and the tests together.
        signature: The start of the module, up to the function's body.

    Returns:
        The status, the code that was found and, for a failure, what went wrong.

    Example:
        >>> from benchlib import Reply, coding
        >>> reply = Reply("def double(x):\\n    return 2 * x")
        >>> print(coding.grade(reply, "double", "assert double(2) == 4", seconds=2).status)
        correct
    """
    found = extract(reply.text, entry, signature)
    if found is None:
        return Grade(reply.failure, detail="The reply holds no code.")
    setup = signature if parse(signature) else signature.rstrip() + "\n    pass\n"
    status, detail = execute(seconds, code=found.code, tests=tests, entry=entry, setup=setup)
    cut_short = reply.finish == "length" and not found.closed
    if cut_short and status not in (Status.CORRECT, Status.NOT_MEASURED):
        status, detail = Status.TRUNCATED, f"The token cap cut the code short.\n{detail}"
    return Grade(status, found.code, detail)
