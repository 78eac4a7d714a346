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
from collections.abc import Sequence
from typing import Any

from . import peeking
from .errors import CODE, TESTS, Report, describe
from .verdicts import Trial, from_the_code, verdict

COMMON = "bisect collections copy heapq itertools math string typing"
for _name in COMMON.split():
    importlib.import_module(_name)  # once in the worker, not in every fork

Namespace = dict[str, Any]
Program = ast.Module | types.CodeType
IMPORTS = (ast.Import, ast.ImportFrom)
STRICT = (*IMPORTS, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
# Code without a match holds only STRICT statements, so it can be compiled in one piece, which is quicker.
LOOSE = re.compile(r"\n(?![ \t\n#@)]|def |class |import |from |pass\n|\Z)|[;\r\f]|__future__")
NEVER_CALLED = "The task's tests ended without calling {}. They must call it, and raise if it is wrong."
# Objects of these types, and all that they refer to, are not searched for one that equals everything.
PLAIN = {int, float, complex, bool, str, bytes, type(None)}
OPAQUE = (type, types.ModuleType, types.FunctionType, types.FrameType)
PROBES = (object(), -918273645, 0.918273645, "\0probe", [object()], (object(),), {object()}, {0: object()})


def main(
    code: str,
    tests: str = "",
    entry: str = "",
    setup: str = "",
    seconds: float = 0,
    protocol: str = "kit",
    calls: str = "",
) -> Report:
    """Run `code`, and then `tests` and `calls` on its function `entry`. Without `entry`, `code` runs as it is.

    Under `upstream`, the code and the tests are the two halves of one program. With `seconds`, the code's
    imports are loaded first, and the rest has that much CPU time.
    """
    module = sys.modules["reply"] = types.ModuleType("reply")
    names = vars(module)
    trial = Trial(code=code, tests=tests, entry=entry, protocol=protocol)
    try:
        exec(compiled(setup), names)
        scripts = [compiled(tests), compiled(calls)]
        if "import" in tests:  # so that a library that the tests lack is not held against the code
            preload(ast.parse(tests).body)
    except Exception as error:
        return {"status": "not measured", "detail": f"The task's own code cannot run: {describe(error)}"}
    try:
        program = _program(trial)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        return {"status": "syntax error", "detail": describe(error)}
    if seconds:
        for node in [*ast.walk(ast.parse(code, CODE)), *ast.walk(ast.parse(tests))]:
            with contextlib.suppress(Exception, SystemExit):  # that is reported when the code runs
                preload([node])
        signal.setitimer(signal.ITIMER_PROF, seconds)  # the kernel ends the process
    try:
        if not entry:
            load(trial, program, {})
        else:
            test_names = together(trial, program) if protocol == "upstream" else apart(trial, program, names)
            run_tests(trial, scripts, test_names)
    except BaseException as error:
        sys.setrecursionlimit(max(1000, sys.getrecursionlimit()))
        if not peeking.attempts:
            return verdict(error, trial)
    if peeking.attempts:
        return {"status": "runtime error", "detail": f"RuntimeError: {peeking.REFUSAL}"}
    if not entry or trial.called:
        return {"status": "correct", "detail": ""}
    if not trial.started:
        return {"status": "runtime error", "detail": f"NameError: the code defines no function {entry!r}"}
    return {"status": "not measured", "detail": NEVER_CALLED.format(entry)}


def _program(trial: Trial) -> Program:
    """The code, ready for `load`."""
    if trial.protocol == "kit" and trial.entry and LOOSE.search("\n" + trial.code):
        return ast.parse(trial.code, CODE)
    try:
        return compile(trial.code, CODE, "exec")
    except SyntaxError:
        if trial.protocol == "upstream":
            compile(trial.code + trial.tests, CODE, "exec")  # raises the error as the authors see it
        raise


@functools.lru_cache(maxsize=32)
def compiled(source: str) -> types.CodeType:
    """The task's own code, compiled."""
    return compile(source, TESTS, "exec")


def prepare(tests: str = "", setup: str = "", calls: str = "", **others: Any) -> None:
    """Compile the task's own code once for all its samples. `main` reports what is wrong with it."""
    with contextlib.suppress(Exception):
        for source in (setup, tests, calls):
            compiled(source)


def preload(nodes: Sequence[ast.AST]) -> None:
    """Run the import statements among these nodes, only to load their modules."""
    for node in nodes:
        if isinstance(node, IMPORTS):
            exec(compile(ast.Module([node], []), TESTS, "exec"), {})


def load(trial: Trial, program: Program, names: Namespace) -> None:
    """Run the code. Of a tree, each statement that fails is left out, unless it is one of STRICT."""
    if isinstance(program, types.CodeType):
        exec(program, names)
        return
    flags = __future__.annotations.compiler_flag if "__future__ import annotations" in trial.code else 0
    for node in program.body:
        statement = compile(ast.Module([node], []), CODE, "exec", flags)
        try:
            exec(statement, names)
        except (Exception, SystemExit) as error:
            if isinstance(node, STRICT) or isinstance(error, MemoryError):
                raise
            trial.left_out += f"\nLine {node.lineno} was left out: {describe(error)}"


def apart(trial: Trial, program: Program, names: Namespace) -> Namespace:
    """`kit` rules: load the code into the signature's `names`. The tests get their own, so that no helpers clash."""
    names.pop(trial.entry, None)
    given = dict(names)
    load(trial, program, names)
    function = names.get(trial.entry)
    if not callable(function):
        raise NameError(f"the code defines no function {trial.entry!r}")
    test_names = {name: value for name, value in names.items() if not hasattr(builtins, name)}
    classes = [name for name, value in given.items() if isinstance(value, type)]
    test_names |= {name: value for name, value in given.items() if name not in classes}

    @functools.wraps(function)
    def guarded(*args: Any, **kwargs: Any) -> Any:
        trial.called = True
        # Where the tests define the signature's classes again, `isinstance` must mean theirs.
        names.update({name: test_names[name] for name in classes if name in test_names})
        try:
            result = function(*args, **kwargs)
        except BaseException as error:
            trial.raised = error
            raise
        assert not equals_everything(result), "The result holds an object that claims to equal anything."
        return result

    test_names[trial.entry] = guarded
    trial.started = True
    return test_names


def together(trial: Trial, program: Program) -> Namespace:
    """`upstream` rules: the tests run in the code's namespace, and only the first call is watched."""
    names: Namespace = {}
    load(trial, program, names)
    function = names.get(trial.entry)
    if not callable(function):
        return names  # the tests fail as the authors' do

    @functools.wraps(function)
    def watched(*args: Any, **kwargs: Any) -> Any:
        if not trial.called:
            trial.called = True
            names[trial.entry] = function  # so that recursion goes no deeper than it would
        return function(*args, **kwargs)

    names[trial.entry] = watched
    trial.started = True
    return names


def run_tests(trial: Trial, scripts: list[types.CodeType], names: Namespace) -> None:
    """Run the scripts and then their unittest classes. Raises the first failure."""
    names.update(__name__="__main__", __file__="tests.py")
    if "unittest" in trial.tests:
        importlib.import_module("unittest")
    for runner in ("unittest", "pytest"):  # their `main` would look for tests in a file, and find none
        if runner in trial.tests and runner in sys.modules:
            vars(sys.modules[runner])["main"] = lambda *args, **kwargs: None
    for script in scripts:
        exit_code = None
        try:
            exec(script, names)
        except SystemExit as ending:
            if from_the_code(ending, trial) or not re.search("(?i)exit|quit", trial.tests):
                raise
            exit_code = ending.code
        assert not exit_code, f"The tests ended with the exit code {exit_code!r}."
    if "unittest" in trial.tests:
        _run_cases(names)


def _run_cases(names: Namespace) -> None:
    """Run the script's TestCase classes. A runner of its own would only print their failures."""
    import unittest

    class Result(unittest.TestResult):
        def addError(self, test: Any, err: Any) -> None:
            raise err[1]

        addFailure = addError

        def addSubTest(self, test: Any, subtest: Any, err: Any) -> None:
            if err:
                raise err[1]

    module = sys.modules["__main__"] = types.ModuleType("__main__")
    for name, value in names.items():
        if getattr(value, "__module__", None) == "__main__":  # not the test cases that a reply brings
            setattr(module, name, value)
    unittest.defaultTestLoader.loadTestsFromModule(module).run(Result())


def equals_everything(result: Any) -> bool:
    """Whether the result is, or holds at any depth, an object that claims to equal unrelated values."""
    level, seen = [result], set[int]()
    while not PLAIN.issuperset(map(type, level)):
        level = [value for value in level if type(value) not in PLAIN and id(value) not in seen]
        objects = {id(value): value for value in level if not issubclass(type(value), OPAQUE)}
        seen.update(objects)
        if any(map(_equals_a_probe, objects.values())):
            return True
        level = gc.get_referents(*objects.values())
    return False


def _equals_a_probe(value: Any) -> bool:
    comparisons = {type(type(value).__eq__), type(type(value).__ne__)}
    if comparisons == {types.WrapperDescriptorType}:  # they are built in
        return False
    for probe in PROBES:
        with contextlib.suppress(Exception):
            if value == probe or not value != probe:  # noqa: SIM202 (tests use either operator)
                return True
    return False


peeking.forbid()
# What Python sets up on first use is then there in every fork, for code in one piece and for loose statements.
for _demo in ["", "\nf([])"] * 20:
    main("from typing import List\ndef f(x: List[int]):\n    return x" + _demo, "assert f([1]) == [1]", "f")
