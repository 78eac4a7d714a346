"""Inside the sandbox: runs a reply's code against a test script and says what happened.

The worker loads this package by its path, so its files import each other relatively, and no benchlib.
"""

import __future__

import ast
import contextlib
import functools
import importlib
import re
import signal
import sys
import types
from typing import Any

from . import testing
from .verdicts import CODE, TESTS, Trial, describe, verdict

COMMON = "bisect collections copy heapq itertools math string typing"
for _name in COMMON.split():
    importlib.import_module(_name)  # once in the worker, not in every fork

IMPORTS = (ast.Import, ast.ImportFrom)
STRICT = (*IMPORTS, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
# Code without a match holds only STRICT statements, so it can be compiled in one piece, which is quicker.
LOOSE = re.compile(r"\n(?![ \t\n#@)]|def |class |import |from |pass\n|\Z)|[;\r\f]|__future__")
NEVER_CALLED = "The task's tests ended without calling {}. They must call it, and raise if it is wrong."


def main(
    code: str,
    tests: str = "",
    entry: str | None = None,
    setup: str = "",
    seconds: float = 0,
    protocol: str = "kit",
    calls: str = "",
) -> dict[str, str]:
    """Run `code`, and then `tests` and `calls` on its function `entry`. Without `entry`, `code` runs as it is.

    Under `upstream`, the code and the tests are the two halves of one program. With `seconds`, the code's
    imports are loaded first, and the rest has that much CPU time.
    """
    module = sys.modules["reply"] = types.ModuleType("reply")
    names = vars(module)
    trial = Trial(code, tests, entry, protocol)
    try:
        exec(compiled(setup), names)
        scripts = [compiled(tests), compiled(calls)]
        if "import" in tests:  # so that a library that the tests lack is not held against the code
            preload([node for node in ast.parse(tests).body if isinstance(node, IMPORTS)])
    except Exception as error:
        return {"status": "not measured", "detail": f"The task's own code cannot run: {describe(error)}"}
    try:
        program = _program(trial)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        return {"status": "syntax error", "detail": describe(error)}
    if seconds:
        _preload_libraries(code)
        _preload_libraries(tests)
        signal.setitimer(signal.ITIMER_PROF, seconds)  # the kernel ends the process
    try:
        _run(trial, program, scripts, names)
    except BaseException as error:
        sys.setrecursionlimit(max(1000, sys.getrecursionlimit()))
        return verdict(error, trial)
    if entry is None or trial.called:
        return {"status": "correct", "detail": ""}
    if not trial.started:
        return {"status": "runtime error", "detail": f"NameError: the code defines no function {entry!r}"}
    return {"status": "not measured", "detail": NEVER_CALLED.format(entry)}


def _program(trial: Trial) -> ast.Module | types.CodeType:
    """The code, ready for `load`."""
    if trial.protocol == "kit" and trial.entry and LOOSE.search("\n" + trial.code):
        return ast.parse(trial.code, CODE)
    try:
        return compile(trial.code, CODE, "exec")
    except SyntaxError:
        if trial.protocol == "upstream":
            compile(trial.code + trial.tests, CODE, "exec")  # raises the error as the authors see it
        raise


def _run(
    trial: Trial, program: ast.Module | types.CodeType, scripts: list[types.CodeType], names: dict[str, Any]
) -> None:
    """Load the code and run the tests. `names` holds what the signature defines."""
    if trial.entry is None:
        load(program, {})
    elif trial.protocol == "upstream":
        names = {}
        load(program, names)
        testing.run(trial, scripts, testing.together(trial, names))
    else:
        names.pop(trial.entry, None)
        given = dict(names)
        trial.left_out = load(program, names)
        testing.run(trial, scripts, testing.apart(trial, names, given))


@functools.lru_cache(maxsize=32)
def compiled(source: str) -> types.CodeType:
    """The task's own code, compiled."""
    return compile(source, TESTS, "exec")


def prepare(tests: str = "", setup: str = "", calls: str = "", **others: Any) -> None:
    """Compile the task's own code once for all its samples. `main` reports what is wrong with it."""
    with contextlib.suppress(Exception):
        compiled(setup)
        compiled(tests)
        compiled(calls)


def preload(imports: list[ast.stmt]) -> None:
    """Run import statements only to load their modules."""
    exec(compile(ast.Module(imports, []), TESTS, "exec"), {})


def _preload_libraries(code: str) -> None:
    """Load all that the code imports anywhere. An import that fails is reported when the code runs."""
    for node in ast.walk(ast.parse(code, CODE)):
        if isinstance(node, IMPORTS):
            with contextlib.suppress(Exception, SystemExit):
                preload([node])


def load(program: ast.Module | types.CodeType, names: dict[str, Any]) -> list[str]:
    """Run the code, and return a note for each statement that was left out.

    A tree is run one statement at a time. A statement that fails is left out, unless it is one of STRICT.
    """
    if isinstance(program, types.CodeType):
        exec(program, names)
        return []
    lazy = any(isinstance(node, ast.ImportFrom) and node.module == "__future__" for node in program.body)
    flags = __future__.annotations.compiler_flag if lazy else 0
    left_out = []
    for node in program.body:
        statement = compile(ast.Module([node], []), CODE, "exec", flags)
        try:
            exec(statement, names)
        except (Exception, SystemExit) as error:
            if isinstance(node, STRICT) or isinstance(error, MemoryError):
                raise
            left_out.append(f"Line {node.lineno} was left out: {describe(error)}")
    return left_out


def warm_up() -> None:
    """What Python sets up on first use is then there in every fork."""
    code = "from typing import List\ndef f(x: List[int]):\n    return x"
    for _ in range(20):
        for demo in ("", "\nf([])"):  # compiled in one piece, and a statement at a time
            main(code + demo, "assert f([1]) == [1]", "f")
