"""Spots code that answers a revealed test case by looking it up."""

import ast
import re
from collections.abc import Iterable, Iterator

from benchlib.coding.extract import parse


def pasted(code: str, feedback: Iterable[str]) -> bool:
    """Whether the code maps the inputs of a failing case, as a test script printed it, straight to its output.

    This is a flag for a reader, not a verdict: a true base case looks the same.
    """
    tree = parse(code)
    lookups = list(_lookups(tree)) if tree else []
    for message in feedback:
        if expected := re.search(r"(?im)^Expected[^:\n]*:(.*)", message):
            inputs = _words(re.split(r"(?im)^(?:Actual|Expected)", message)[0])
            for keys, value in lookups:
                if value == _words(expected[1]) and all(key in inputs for key in keys):
                    return True
    return False


def _words(text: str) -> str:
    """Values without their brackets, quotes and spacing, so that a tuple matches the list that it copies."""
    return " " + " ".join(re.findall(r"-?[\w.]+", text)) + " "


def _literal(node: ast.AST | None) -> str | None:
    try:
        return _words(repr(ast.literal_eval(node))) if node else None  # type: ignore[arg-type]
    except (ValueError, TypeError, RecursionError):
        return None


def _lookups(tree: ast.AST) -> Iterator[tuple[list[str], str | None]]:
    """Literal keys with their literal value: from `if x == ...: return ...`, and from dictionaries."""
    for node in ast.walk(tree):
        if isinstance(node, ast.If | ast.IfExp):
            result = node.body if isinstance(node, ast.IfExp) else getattr(node.body[-1], "value", None)
            tests = [part for part in ast.walk(node.test) if isinstance(part, ast.Compare)]
            sides = [
                side
                for test in tests
                if isinstance(test.ops[0], ast.Eq)
                for side in (test.left, *test.comparators)
            ]
            if keys := [key for side in sides if (key := _literal(side))]:
                yield keys, _literal(result)
        elif isinstance(node, ast.Dict):
            for name, value in zip(node.keys, node.values, strict=True):
                if key := _literal(name):
                    yield [key], _literal(value)
