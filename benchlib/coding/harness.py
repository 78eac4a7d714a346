"""Inside the sandbox: runs a reply's code against a test script and says what happened."""

import __future__

import ast
import builtins
import contextlib
import functools
import gc
import importlib
import re
import signal
import sys
import types
from typing import Any

COMMON = "bisect collections copy heapq itertools math string typing"
for _name in COMMON.split():
    importlib.import_module(_name)  # once in the worker, not in every fork

CODE, TESTS = "<code>", "<tests>"
IMPORTS = (ast.Import, ast.ImportFrom)
STRICT = (*IMPORTS, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
# Code without a match holds only STRICT statements, so it can be compiled in one piece, which is quicker.
LOOSE = re.compile(r"\n(?![ \t\n#@)]|def |class |import |from |\Z)|[;\r\f]|__future__")
# Objects of these types, and all that they refer to, are not searched for one that equals everything.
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
        exec(compiled(setup), names)
        script = compiled(tests)
        if "import" in tests:  # so that a library that the tests lack is not held against the code
            preload([node for node in ast.parse(tests).body if isinstance(node, IMPORTS)])
    except Exception as error:
        return {"status": "not measured", "detail": f"The task's own code cannot run: {describe(error)}"}
    try:
        piecemeal = entry is not None and LOOSE.search("\n" + code)
        program = ast.parse(code, CODE) if piecemeal else compile(code, CODE, "exec")
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        return {"status": "syntax error", "detail": describe(error)}
    if seconds:
        _preload_libraries(code)
        signal.setitimer(signal.ITIMER_PROF, seconds)  # the kernel ends the process
    try:
        if entry is None:
            load(program, {})
        else:
            names.pop(entry, None)
            given = dict(names)
            left_out = load(program, names)
            run_tests(script, entry, names, given, raised)
    except BaseException as error:
        sys.setrecursionlimit(max(1000, sys.getrecursionlimit()))
        return verdict(error, raised, left_out, code)
    return {"status": "correct", "detail": ""}


@functools.lru_cache(maxsize=32)
def compiled(source: str) -> types.CodeType:
    """The task's own code, compiled."""
    return compile(source, TESTS, "exec")


def prepare(tests: str = "", setup: str = "", **others: Any) -> None:
    """Compile the task's own code once for all its samples. `main` reports what is wrong with it."""
    with contextlib.suppress(Exception):
        compiled(setup)
        compiled(tests)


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
    function = names.get(entry)
    if not callable(function):
        raise NameError(f"the code defines no function {entry!r}")
    test_names = {name: value for name, value in names.items() if not hasattr(builtins, name)}
    classes = [name for name, value in given.items() if isinstance(value, type)]
    test_names |= {name: value for name, value in given.items() if name not in classes}

    def guarded(*args: Any, **kwargs: Any) -> Any:
        # Where the tests define the signature's classes again, `isinstance` must mean theirs.
        names.update({name: test_names[name] for name in classes if name in test_names})
        try:
            result = function(*args, **kwargs)
        except BaseException as error:
            raised[:] = [error]
            raise
        assert not equals_everything(result), "The result holds an object that claims to equal anything."
        return result

    test_names.update({entry: guarded, "__name__": "__main__"})
    exec(tests, test_names)


def equals_everything(result: Any) -> bool:
    """Whether the result is, or holds at any depth, an object that claims to equal unrelated values."""
    pending, seen = [result], set()
    while pending:
        value = pending.pop()
        kind = type(value)
        if kind in PLAIN or id(value) in seen or issubclass(kind, OPAQUE):
            continue
        seen.add(id(value))
        built_in = all(
            isinstance(method, types.WrapperDescriptorType) for method in (kind.__eq__, kind.__ne__)
        )
        if not built_in and _equals_a_probe(value):
            return True
        parts = gc.get_referents(value)
        if not PLAIN.issuperset(map(type, parts)):
            pending += parts
    return False


def _equals_a_probe(value: Any) -> bool:
    for probe in PROBES:
        with contextlib.suppress(Exception):
            if value == probe or not value != probe:  # noqa: SIM202 (tests use either operator)
                return True
    return False


def verdict(
    error: BaseException, raised: list[BaseException], left_out: list[str], code: str
) -> dict[str, str]:
    """The status and detail for the exception that ended the code or its tests."""
    cause = error
    if isinstance(error, AssertionError) and error.__context__:
        cause = error.__context__  # test scripts catch the code's exception and raise one of their own
    if isinstance(cause, MemoryError):
        raise MemoryError
    if isinstance(cause, AssertionError) and cause not in raised:
        return {"status": "wrong", "detail": str(error)[:MAX_DETAIL] or "An assertion of the tests failed."}
    details = [describe(cause) + _last_line_run(cause, code)]
    if cause is not error:
        details.append(str(error))
    unparsed = isinstance(cause, SyntaxError) and cause.filename == CODE
    return {
        "status": "syntax error" if unparsed else "runtime error",
        "detail": "\n".join(details + left_out)[:MAX_DETAIL],
    }


def _last_line_run(error: BaseException, code: str) -> str:
    """The innermost line of the code in the error's traceback, ready to append to a message."""
    lines = code.split("\n")
    where = ""
    trace = error.__traceback__
    while trace:
        number = trace.tb_lineno or 0
        if trace.tb_frame.f_code.co_filename == CODE and 0 < number <= len(lines):
            where = f"\nLine {number}: {lines[number - 1].strip()}"
        trace = trace.tb_next
    return where


def warm_up() -> None:
    """What Python sets up on first use is then there in every fork."""
    code = "from typing import List\ndef f(x: List[int]):\n    return x"
    for _ in range(20):
        for demo in ("", "\nf([])"):  # compiled in one piece, and a statement at a time
            main(code + demo, "assert f([1]) == [1]", "f")


def describe(error: BaseException) -> str:
    """The exception's type and the start of its message."""
    return f"{type(error).__name__}: {error}"[:1000]
