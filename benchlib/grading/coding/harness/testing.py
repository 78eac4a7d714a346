"""Runs a test script as its author meant it: as the main program, and with its unittest classes."""

import builtins
import contextlib
import functools
import gc
import sys
import types
from typing import Any

from .verdicts import Trial, from_the_code

# Objects of these types, and all that they refer to, are not searched for one that equals everything.
PLAIN = {int, float, complex, bool, str, bytes, type(None)}
OPAQUE = (type, types.ModuleType, types.FunctionType, types.FrameType)
PROBES = (object(), -918273645, 0.918273645, "\0probe", [object()], (object(),), {object()}, {0: object()})


def apart(trial: Trial, names: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """`kit` rules: a namespace for the tests, so that their helpers and the code's cannot replace each other.

    `names` holds what the code defines, and `given` what the signature does.
    """
    function = names.get(trial.entry or "")
    if not trial.entry or not callable(function):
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


def together(trial: Trial, names: dict[str, Any]) -> dict[str, Any]:
    """`upstream` rules: the tests run in the code's namespace, and only the first call is watched."""
    entry = trial.entry or ""
    function = names.get(entry)
    if not callable(function):
        return names  # the tests fail as the authors' do

    @functools.wraps(function)
    def watched(*args: Any, **kwargs: Any) -> Any:
        if not trial.called:
            trial.called = True
            names[entry] = function  # so that recursion goes no deeper than it would
        return function(*args, **kwargs)

    names[entry] = watched
    trial.started = True
    return names


def run(trial: Trial, scripts: list[types.CodeType], names: dict[str, Any]) -> None:
    """Run the scripts and then their unittest classes. Raises the first failure."""
    names.update(__name__="__main__", __file__="tests.py")
    for runner in ("unittest", "pytest"):
        if runner in trial.tests:
            _disable_main(runner)
    for script in scripts:
        try:
            exec(script, names)
        except SystemExit as ending:
            tests_can_exit = "exit" in trial.tests.lower() or "quit" in trial.tests
            if from_the_code(ending, trial) or not tests_can_exit:
                raise
            if ending.code:
                raise AssertionError(f"The tests ended with the exit code {ending.code!r}.") from None
    if "unittest" in trial.tests:
        _run_cases(names)


def _disable_main(runner: str) -> None:
    """The runner's `main` would look for tests in a file, and find none."""
    if runner in sys.modules or runner == "unittest":
        vars(__import__(runner))["main"] = lambda *args, **kwargs: None


def _run_cases(names: dict[str, Any]) -> None:
    """Run the script's TestCase classes. A runner of its own would only print their failures."""
    import unittest

    failures: list[BaseException] = []

    class Result(unittest.TestResult):
        def addError(self, test: Any, err: Any) -> None:
            failures.append(err[1])
            self.stop()

        addFailure = addError

        def addSubTest(self, test: Any, subtest: Any, err: Any) -> None:
            if err:
                self.addError(test, err)

    module = sys.modules["__main__"] = types.ModuleType("__main__")
    for name, value in names.items():
        if getattr(value, "__module__", None) == "__main__":  # not the test cases that a reply brings
            setattr(module, name, value)
    unittest.defaultTestLoader.loadTestsFromModule(module).run(Result())
    if failures:
        raise failures[0]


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
