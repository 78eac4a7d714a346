"""Reads a task's test script without running it: which tests it never calls, and whether it can test at all."""

import ast
import functools
import re

from benchlib.grading.coding.libraries import DYNAMIC
from benchlib.grading.coding.syntax import DEFINITIONS, IMPORTS, bound_names, parse, used_names

PYTEST_NAME = re.compile(r"test|Test|setup_")  # how pytest knows what to run
CAN_FAIL = re.compile(r"(?i)assert|raise|exit|quit|fail")
Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


@functools.lru_cache(maxsize=2048)
def calls(tests: str, entry: str) -> str:
    """A script that calls the test functions which `tests` defines and leaves uncalled."""
    tree = parse(tests)
    found = [_call(definition, entry) for definition in _unreached(tree)] if tree else []
    return "\n".join(filter(None, found))


def problem(tests: str, entry: str, signature: str = "") -> str | None:
    """Why this script would give every reply the same verdict, and how to mend it. None if it would not."""
    tree = parse(f"{tests}\n{calls(tests, entry)}")
    if tree is None:
        return "the tests are not valid Python"
    if any(entry in bound_names(node) for node in tree.body if isinstance(node, DEFINITIONS + IMPORTS)):
        return f"the tests define or import `{entry}` themselves. Remove that: they get the model's"
    if not DYNAMIC.isdisjoint(used_names(tree)):  # only running it shows what it calls
        return None
    unreached = _unreached(tree)
    for definition in unreached:
        if PYTEST_NAME.match(definition.name):
            return f"the tests never run {definition.name}, and pytest is not used. Call it at their end"
    if not any(entry in used_names(node) for node in tree.body if node not in unreached):
        return f"the tests never call `{entry}`. End them with a call such as test()"
    if not CAN_FAIL.search(tests + signature):
        return "the tests cannot fail. Make them assert or raise where the answer is wrong"
    return None


def _unreached(tree: ast.Module) -> list[Definition]:
    """The top-level functions and classes that nothing uses when the script is run."""
    waiting = [node for node in tree.body if isinstance(node, DEFINITIONS) and not _runs_by_itself(node)]
    reached = [node for node in tree.body if node not in waiting]
    while reached and waiting:
        used = set().union(*map(used_names, reached))
        reached = [node for node in waiting if node.name in used]
        waiting = [node for node in waiting if node.name not in used]
    return waiting


def _runs_by_itself(definition: Definition) -> bool:
    """Whether it may be a unittest class, which the harness runs, or a decorator may have registered it."""
    if isinstance(definition, ast.ClassDef):
        return any(ast.unparse(base) != "object" for base in definition.bases)
    return any(not re.match(r"(pytest|mark)\.", ast.unparse(node)) for node in definition.decorator_list)


def _call(definition: Definition, entry: str) -> str | None:
    """The call of a test that takes no argument, or takes the function. None for anything else."""
    match definition:
        case ast.FunctionDef(name, arguments, decorator_list=[]) if re.match("test|check$", name):
            required = len(arguments.args) - len(arguments.defaults)
            if required == 0:
                return f"{name}()"
            if required == 1 and arguments.args[0].arg in ("candidate", entry):
                return f"{name}({entry})"
    return None
