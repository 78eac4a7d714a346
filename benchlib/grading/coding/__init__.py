"""Grading Python replies: find the code, run it in the sandbox, name the result."""

from pathlib import Path

from benchlib.core import Grade, NotMeasured, Reply, Status
from benchlib.grading.coding import libraries, scripts, syntax
from benchlib.grading.coding.extract import extract
from benchlib.grading.coding.libraries import IMPORT_SECONDS, RUNNER, check_libraries, keeps_upstream
from benchlib.grading.coding.syntax import parse
from benchlib.grading.sandbox import Sandbox

LINTER = Sandbox(Path(__file__).with_name("lint.py"))


def execute(seconds: float, **arguments: str) -> tuple[Status, str]:
    """The status and detail of a program. `arguments` are those of `harness.main`."""
    job = dict(arguments)
    if "entry" in job:
        job["calls"] = scripts.calls(job.get("tests", ""), job["entry"])
    try:
        if libraries.imported(job["code"]):
            job = _trimmed(job)
        status, detail = _run(job, seconds)
        if libraries.IMPORT_ERROR.match(detail):  # the standard library is trimmed only now, which is quicker
            status, detail = _run(_trimmed(job), seconds)
        check_libraries("\n".join(job.values()), status, detail)
    except NotMeasured as failure:
        return Status.NOT_MEASURED, str(failure)
    return status, detail


def _has_kit_rules(job: dict[str, str]) -> bool:
    return "entry" in job and job.get("protocol", "kit") == "kit"


def _trimmed(job: dict[str, str]) -> dict[str, str]:
    """The job without the code's unused imports."""
    code, tests = job["code"], job.get("tests", "")
    if _has_kit_rules(job):
        return {**job, "code": libraries.without_unused(code, tests)}
    return {**job, "code": libraries.without_unused(code, tests, keep=keeps_upstream)}


def _run(job: dict[str, str], seconds: float) -> tuple[Status, str]:
    if _has_kit_rules(job) and libraries.imported("\n".join(job.values())):
        outcome = RUNNER.run({**job, "seconds": seconds}, seconds + IMPORT_SECONDS)
    else:
        outcome = RUNNER.run(job, seconds)
    if outcome.failure == Status.TIMEOUT:
        return outcome.failure, f"Ran for more than {seconds:g} s."
    if outcome.failure:
        return outcome.failure, outcome.detail
    return Status(outcome.value["status"]), outcome.value["detail"]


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
