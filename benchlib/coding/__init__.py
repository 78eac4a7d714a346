"""Grading Python replies: find the code, run it in the sandbox, name the result."""

import re
import sys
from pathlib import Path

from benchlib.coding.extract import extract, parse
from benchlib.core import Grade, Reply, Status
from benchlib.sandbox import Sandbox

RUNNER = Sandbox(Path(__file__).with_name("harness.py"))
LINTER = Sandbox(Path(__file__).with_name("lint.py"))
IMPORT = re.compile(r"^[ \t]*(?:from +(\w+)|import +([\w., ]+))", re.M)
IMPORT_SECONDS = 10  # for loading libraries, which `kit` rules do not count against the code


def execute(seconds: float, **arguments: str) -> tuple[Status, str]:
    """The status and detail of a program. `arguments` are those of `harness.main`."""
    if "entry" in arguments and _uses_libraries("\n".join(arguments.values())):
        outcome = RUNNER.run({**arguments, "seconds": seconds}, seconds + IMPORT_SECONDS)
    else:
        outcome = RUNNER.run(arguments, seconds)
    if outcome.failure == Status.TIMEOUT:
        return outcome.failure, f"Ran for more than {seconds:g} s."
    if outcome.failure:
        return outcome.failure, outcome.detail
    return Status(outcome.value["status"]), outcome.value["detail"]


def _uses_libraries(code: str) -> bool:
    names = (name for found in IMPORT.finditer(code) for name in (found[1] or found[2]).split(","))
    return any(re.split("[. ]", name.strip())[0] not in sys.stdlib_module_names for name in names)


def grade(reply: Reply, entry: str, tests: str, seconds: float, signature: str = "") -> Grade:
    """Grade a reply under `kit` rules. `signature` is the start of the module, up to the function's body."""
    found = extract(reply.text, entry, signature)
    if found is None:
        return Grade(reply.failure, detail="The reply holds no code.")
    setup = signature if parse(signature) else signature.rstrip() + "\n    pass\n"
    status, detail = execute(seconds, code=found.code, tests=tests, entry=entry, setup=setup)
    if status not in (Status.CORRECT, Status.NOT_MEASURED) and reply.finish == "length" and not found.closed:
        status, detail = Status.TRUNCATED, f"The token cap cut the code short.\n{detail}"
    return Grade(status, found.code, detail)
