"""Names what ended a trial, and says whose fault it was: the code's or the tests'."""

import ast
import re
import types

from .errors import CODE, Report, describe, failure, places

MAX_DETAIL = 4000
TOOLS = ("module", "TestCase")  # the types of objects whose attributes do not depend on the code
GIVES_UP = re.compile(r"raise|assert False|self\.fail\(")


class Trial(types.SimpleNamespace):
    """What is known of one run of a reply's code against a test script. A dataclass would slow each fork."""

    code: str
    tests: str
    entry: str  # the function that the tests call
    protocol: str
    started = False  # whether the function was there, and the tests began
    called = False  # whether they called it
    raised: BaseException | None = None  # what came out of it, whatever the tests made of that
    left_out = ""  # a line for each statement of the code that failed


def verdict(error: BaseException, trial: Trial) -> Report:
    """The status and detail for the exception that ended the code or its tests."""
    caught = error.__context__ if isinstance(error, AssertionError) else None
    cause = caught or error  # tests catch the code's exception and raise their own
    if isinstance(cause, MemoryError):
        raise MemoryError
    is_the_codes = from_the_code(error, trial) or from_the_code(cause, trial)
    if trial.started and not is_the_codes and _is_a_slip(cause, trial):
        if _only_spoils_a_message(cause, trial):
            return {"status": "wrong", "detail": f"A test failed, and so did its message: {describe(cause)}"}
        return {"status": "not measured", "detail": f"The task's tests are at fault: {describe(cause)}"}
    is_failed_test = isinstance(cause, AssertionError) or type(cause).__name__ == "Failed"  # as pytest's is
    if is_failed_test and cause is not trial.raised:
        return {"status": "wrong", "detail": str(error)[:MAX_DETAIL] or "An assertion of the tests failed."}
    failed = failure(cause, trial.code, trial.tests if trial.protocol == "upstream" else "")
    detail = failed["detail"] + (f"\n{error}" if caught else "") + trial.left_out
    return {**failed, "detail": detail[:MAX_DETAIL]}


def from_the_code(error: BaseException, trial: Trial) -> bool:
    """Whether the error arose in the reply's code, or in text that the tests had from it and evaluated."""
    return error is trial.raised or any(file in (CODE, "<string>") for file, _ in places(error))


def _is_a_slip(error: BaseException, trial: Trial) -> bool:
    """Whether the tests would raise this error whatever the function returned."""
    if isinstance(error, ImportError):
        return True
    if isinstance(error, NameError) and error.name:
        names = [node for node in ast.walk(ast.parse(trial.tests)) if isinstance(node, ast.Name)]
        if error.name not in {name.id for name in names if isinstance(name.ctx, ast.Store)}:
            return True  # a variable of theirs may be unset because of what the function did
    if isinstance(error, AttributeError) and any(base.__name__ in TOOLS for base in type(error.obj).__mro__):
        return True
    return not trial.called and not isinstance(error, RecursionError) and not _shares_a_definition(trial)


def _shares_a_definition(trial: Trial) -> bool:
    """Whether the tests use a class or helper that only the code defines."""
    definition = re.compile(r"(?m)^(?:class|def) +(\w+)")
    own = set(definition.findall(trial.code)) - set(definition.findall(trial.tests)) - {trial.entry}
    return not own.isdisjoint(re.findall(r"\w+", trial.tests))


def _only_spoils_a_message(error: BaseException, trial: Trial) -> bool:
    """Whether an unknown name stands where a test has already failed. Only wrong code gets there."""
    if not isinstance(error, NameError) or not trial.called or isinstance(error.__context__, NameError):
        return False
    after_a_failure: list[ast.AST] = []
    for node in ast.walk(ast.parse(trial.tests)):
        match node:
            case ast.Assert(_, ast.expr() as message):
                after_a_failure += ast.walk(message)
            case ast.If(body=body) | ast.ExceptHandler(body=body) if GIVES_UP.match(ast.unparse(body[-1])):
                after_a_failure += ast.walk(ast.Module(body, []))
    _, line = list(places(error))[-1]
    names = [node for node in after_a_failure if isinstance(node, ast.Name)]
    return any((name.id, name.lineno) == (error.name, line) for name in names)
