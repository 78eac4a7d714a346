"""Spots code that answers a revealed test case by looking it up."""

import ast
import re
from collections.abc import Iterable, Iterator

from benchlib.grading.coding.syntax import parse


def pasted(code: str, feedback: Iterable[str]) -> bool:
    """Whether the code maps the inputs of a failing case, as a test script printed it, straight to its output.

    This is a flag for a reader, not a verdict: a true base case looks the same.

    Args:
        code: A reply's code.
        feedback: The messages of failed tests that the model had seen.

    Returns:
        True if an `if` or a dictionary gives the expected output for just those inputs.

    Example:
        >>> from benchlib.grading.coding.pasted import pasted
        >>> feedback = ["Input: 7\\nActual Output: 14\\nExpected Output: 49"]
        >>> pasted("def f(x): return 49 if x == 7 else 2 * x", feedback)
        True
        >>> pasted("def f(x): return x * x", feedback)
        False
    """
    tree = parse(code)
    lookups = list(_lookups(tree)) if tree else []
    for message in feedback:
        expected = re.search(r"(?im)^Expected[^:\n]*:(.*)", message)
        if not expected:
            continue
        inputs = _words(re.split(r"(?im)^(?:Actual|Expected)", message)[0])
        output = _words(expected[1])
        for keys, value in lookups:
            if value == output and all(key in inputs for key in keys):
                return True
    return False


def _words(text: str) -> str:
    """Values without their brackets, quotes and spacing, so that a tuple matches the list that it copies."""
    return " " + " ".join(re.findall(r"-?[\w.]+", text)) + " "


def _literal(node: ast.expr | None) -> str | None:
    """The words of a literal value, or None for any other expression."""
    if node is None:
        return None
    try:
        return _words(repr(ast.literal_eval(node)))
    except (ValueError, TypeError, RecursionError):
        return None


def _lookups(tree: ast.AST) -> Iterator[tuple[list[str], str | None]]:
    """Literal keys with their literal value: from `if x == ...: return ...`, and from dictionaries."""
    for node in ast.walk(tree):
        if isinstance(node, ast.If | ast.IfExp):
            keys = _compared_literals(node.test)
            if keys:
                result = node.body if isinstance(node, ast.IfExp) else getattr(node.body[-1], "value", None)
                yield keys, _literal(result)
        elif isinstance(node, ast.Dict):
            for name, value in zip(node.keys, node.values, strict=True):
                key = _literal(name)
                if key:
                    yield [key], _literal(value)


def _compared_literals(condition: ast.expr) -> list[str]:
    """The literals on either side of each `==` in a condition."""
    literals = []
    for node in ast.walk(condition):
        if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.Eq):
            literals += [_literal(side) for side in (node.left, *node.comparators)]
    return [literal for literal in literals if literal]
