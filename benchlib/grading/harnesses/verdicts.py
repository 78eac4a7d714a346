"""Names what ended a trial, and says whose fault it was: the code's or the tests'."""

import ast
import re
import types
from collections.abc import Iterator

from .errors import CODE, describe, failure, places

MAX_DETAIL = 4000


class Trial:
    """What is known of one run of a reply's code against a test script. A dataclass would slow each fork."""

    def __init__(self, code: str, tests: str, entry: str, protocol: str) -> None:
        self.code = code
        self.tests = tests
        self.entry = entry  # the function that the tests call
        self.protocol = protocol
        self.started = False  # whether the function was there, and the tests began
        self.called = False  # whether they called it
        self.raised: BaseException | None = None  # what came out of it, whatever the tests made of that
        self.left_out: list[str] = []  # a note for each statement of the code that failed


def verdict(error: BaseException, trial: Trial) -> dict[str, str]:
    """The status and detail for the exception that ended the code or its tests."""
    cause = error
    if isinstance(error, AssertionError) and (caught := error.__context__):
        tests_exited = isinstance(caught, SystemExit) and not from_the_code(caught, trial)
        cause = error if tests_exited else caught  # tests catch the code's exception and raise their own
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
    details = [failed["detail"]] if cause is error else [failed["detail"], str(error)]
    return {**failed, "detail": "\n".join(details + trial.left_out)[:MAX_DETAIL]}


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
    if isinstance(error, AttributeError):
        is_test_case = any(base.__name__ == "TestCase" for base in type(error.obj).__mro__)
        if is_test_case or isinstance(error.obj, types.ModuleType):
            return True
    return not trial.called and not isinstance(error, RecursionError) and not _shares_a_definition(trial)


def _shares_a_definition(trial: Trial) -> bool:
    """Whether the tests use a class or helper that only the code defines."""
    definition = re.compile(r"(?m)^(?:class|def) +(\w+)")
    own = set(definition.findall(trial.code)) - set(definition.findall(trial.tests)) - {trial.entry}
    return not own.isdisjoint(re.findall(r"\w+", trial.tests))


def _only_spoils_a_message(error: BaseException, trial: Trial) -> bool:
    """Whether an unknown name stands where a test has already failed. Only wrong code gets there."""
    if not isinstance(error, NameError) or not trial.called:
        return False
    _, line = list(places(error))[-1]
    for part in _after_a_failure(ast.parse(trial.tests)):
        for node in ast.walk(part):
            if isinstance(node, ast.Name) and (node.id, node.lineno) == (error.name, line):
                return not isinstance(error.__context__, NameError)  # unless a slip caused that failure
    return False


def _after_a_failure(tests: ast.Module) -> Iterator[ast.AST]:
    """The messages of assertions, and the branches that end by raising or by `assert False`."""
    for node in ast.walk(tests):
        if isinstance(node, ast.Assert) and node.msg:
            yield node.msg
        elif isinstance(node, ast.If | ast.ExceptHandler):
            gives_up = ast.unparse(node.body[-1]).startswith(("raise", "assert False", "self.fail("))
            if gives_up:
                yield from node.body
