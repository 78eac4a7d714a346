"""Inside the sandbox: runs a reply's code against a test script and says what happened."""

import __future__

import ast
import builtins
import contextlib
import gc
import importlib
import signal
import sys
import types
from typing import Any

COMMON = "bisect collections copy dataclasses functools heapq itertools math re string typing"
for _name in COMMON.split():
    importlib.import_module(_name)  # once in the worker, not in every fork

CODE, TESTS = "<code>", "<tests>"
IMPORTS = (ast.Import, ast.ImportFrom)
STRICT = (*IMPORTS, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
PLAIN = {int, float, complex, bool, str, bytes, type(None)}
OPAQUE = (type, types.ModuleType, types.FunctionType, types.FrameType)
PROBES = (object(), -918273645, 0.918273645, "\0probe", [object()], (object(),), {object()}, {0: object()})
MAX_DETAIL = 4000


def main(
    code: str, tests: str = "", entry: str | None = None, setup: str = "", seconds: float = 0
) -> dict[str, str]:
    """With `entry`, the function that the tests call, `kit` rules apply. Without it, `code` runs as it is.

    With `seconds`, the code's imports are loaded first, and the rest has that much CPU time.
    """
    module = sys.modules["reply"] = types.ModuleType("reply")
    names = vars(module)
    raised: list[BaseException] = []  # what came out of the entry function, whatever the tests made of it
    left_out: list[str] = []
    try:
        exec(compile(setup, TESTS, "exec"), names)
        script = compile(tests, TESTS, "exec")
        if "import" in tests:
            preload([node for node in ast.parse(tests).body if isinstance(node, IMPORTS)])
    except Exception as error:
        return {"status": "not measured", "detail": f"The task's own code cannot run: {describe(error)}"}
    try:
        tree = ast.parse(code, CODE)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        return {"status": "syntax error", "detail": describe(error)}
    if seconds:
        for node in ast.walk(tree):
            if isinstance(node, IMPORTS):
                with contextlib.suppress(Exception, SystemExit):
                    preload([node])
        signal.setitimer(signal.ITIMER_PROF, seconds)  # the kernel ends the process
    try:
        if entry is None:
            exec(compile(code, CODE, "exec"), {})
        else:
            names.pop(entry, None)
            given = dict(names)
            left_out = load(tree, names)
            run_tests(script, entry, names, given, raised)
    except BaseException as error:
        sys.setrecursionlimit(max(1000, sys.getrecursionlimit()))
        return verdict(error, raised, left_out, code)
    return {"status": "correct", "detail": ""}


def preload(imports: list[ast.stmt]) -> None:
    exec(compile(ast.Module(imports, []), TESTS, "exec"), {})


def load(tree: ast.Module, names: dict[str, Any]) -> list[str]:
    """Run the code a statement at a time. One that defines nothing and fails is a demo, and is left out."""
    lazy = any(isinstance(node, ast.ImportFrom) and node.module == "__future__" for node in tree.body)
    flags = __future__.annotations.compiler_flag if lazy else 0
    left_out = []
    for node in tree.body:
        statement = compile(ast.Module([node], []), CODE, "exec", flags)
        try:
            exec(statement, names)
        except (Exception, SystemExit) as error:
            if isinstance(node, STRICT) or isinstance(error, MemoryError):
                raise
            left_out.append(f"Line {node.lineno} was left out: {describe(error)}")
    return left_out


def run_tests(
    tests: types.CodeType,
    entry: str,
    names: dict[str, Any],
    given: dict[str, Any],
    raised: list[BaseException],
) -> None:
    """The tests get their own namespace, so that their helpers and the code's cannot replace each other.

    `given` holds what the signature defines.
    """
    if not callable(function := names.get(entry)):
        raise NameError(f"the code defines no function {entry!r}")
    theirs = {name: value for name, value in names.items() if not hasattr(builtins, name)}
    classes = [name for name, value in given.items() if isinstance(value, type)]
    theirs |= {name: value for name, value in given.items() if name not in classes}

    def guarded(*args: Any, **kwargs: Any) -> Any:
        # Where the tests define the signature's classes again, `isinstance` must mean theirs.
        names.update({name: theirs[name] for name in classes if name in theirs})
        try:
            result = function(*args, **kwargs)
        except BaseException as error:
            raised[:] = [error]
            raise
        assert not equals_everything(result), "The result holds an object that claims to equal anything."
        return result

    theirs.update({entry: guarded, "__name__": "__main__"})
    exec(tests, theirs)


def equals_everything(result: Any) -> bool:
    pending, seen = [result], set()
    while pending:
        value = pending.pop()
        kind = type(value)
        if kind in PLAIN or id(value) in seen or issubclass(kind, OPAQUE):
            continue
        seen.add(id(value))
        if not all(isinstance(method, types.WrapperDescriptorType) for method in (kind.__eq__, kind.__ne__)):
            for probe in PROBES:
                with contextlib.suppress(Exception):
                    if value == probe or not value != probe:  # noqa: SIM202 (tests use either operator)
                        return True
        if not set(map(type, parts := gc.get_referents(value))) <= PLAIN:
            pending += parts
    return False


def verdict(
    error: BaseException, raised: list[BaseException], left_out: list[str], code: str
) -> dict[str, str]:
    # Test scripts catch the code's exception and raise an AssertionError of their own.
    cause = error.__context__ if isinstance(error, AssertionError) and error.__context__ else error
    if isinstance(cause, MemoryError):
        raise MemoryError
    if isinstance(cause, AssertionError) and cause not in raised:
        return {"status": "wrong", "detail": str(error)[:MAX_DETAIL] or "An assertion of the tests failed."}
    unparsed = isinstance(cause, SyntaxError) and cause.filename == CODE
    where, trace = "", cause.__traceback__
    while trace:
        if trace.tb_frame.f_code.co_filename == CODE and 0 < (trace.tb_lineno or 0) <= code.count("\n") + 1:
            where = f"\nLine {trace.tb_lineno}: " + code.split("\n")[trace.tb_lineno - 1].strip()
        trace = trace.tb_next
    detail = [describe(cause) + where, *([str(error)] if cause is not error else []), *left_out]
    return {
        "status": "syntax error" if unparsed else "runtime error",
        "detail": "\n".join(detail)[:MAX_DETAIL],
    }


def warm_up() -> None:
    """What Python sets up on first use is then there in every fork."""
    for _ in range(20):
        main("from typing import List\ndef f(x: List[int]):\n    return x", "assert f([1]) == [1]", "f")


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"[:1000]
