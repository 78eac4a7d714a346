"""Grading Python replies: find the code, run it in the sandbox, name the result."""

from typing import Any

from benchlib.core import Grade, NotMeasured, Reply, Status
from benchlib.grading.coding import libraries, scripts, syntax
from benchlib.grading.coding.extract import extract
from benchlib.grading.coding.libraries import IMPORT_SECONDS, RUNNER, keeps_upstream
from benchlib.grading.coding.syntax import parse
from benchlib.grading.sandbox import HARNESSES, Sandbox

LINTER = Sandbox(HARNESSES / "lint.py")


def execute(seconds: float, **arguments: str) -> tuple[Status, str]:
    """The status and detail of a program. `arguments` are those of `harnesses.functions.main`."""
    job: dict[str, Any] = dict(arguments)
    code, tests = job["code"], job.get("tests", "")
    has_kit_rules = "entry" in job and job.get("protocol", "kit") == "kit"
    if "entry" in job:
        job["calls"] = scripts.calls(tests, job["entry"])

    def run(trim: bool) -> tuple[Status, str]:
        if trim:
            keep = (lambda package: False) if has_kit_rules else keeps_upstream
            job["code"] = libraries.without_unused(code, tests, keep)
        program = "\n".join([job["code"], tests, job.get("setup", "")])
        if has_kit_rules and libraries.imported(program):
            outcome = RUNNER.run({**job, "seconds": seconds}, seconds + IMPORT_SECONDS)
        else:
            outcome = RUNNER.run(job, seconds)
        libraries.check(program, outcome)
        status, detail = outcome.verdict()
        assert status
        return status, f"Ran for more than {seconds:g} s." if status == Status.TIMEOUT else detail

    try:
        status, detail = run(trim=bool(libraries.imported(code)))
        # Unused imports of the standard library are trimmed only if one fails, which is quicker.
        return run(trim=True) if libraries.IMPORT_ERROR.match(detail) else (status, detail)
    except NotMeasured as failure:
        return Status.NOT_MEASURED, str(failure)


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
    if syntax.is_draft(reply):
        return Grade(Status.TRUNCATED, detail=syntax.ONLY_A_DRAFT)
    found = extract(reply.text, entry, signature)
    if found is None:
        return Grade(reply.failure, detail="The reply holds no code.")
    setup = signature if parse(signature) else signature.rstrip() + "\n    pass\n"
    status, detail = execute(seconds, code=found.code, tests=tests, entry=entry, setup=setup)
    cut_short = reply.finish == "length" and not found.closed
    if cut_short and status not in (Status.CORRECT, Status.NOT_MEASURED):
        status, detail = Status.TRUNCATED, f"The token cap cut the code short.\n{detail}"
    return Grade(status, found.code, detail)
