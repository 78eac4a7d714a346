"""Spots code that answers a revealed test case by looking it up."""

import ast
import re
from collections.abc import Iterable, Iterator
from typing import Any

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
    tree, messages = parse(code), list(feedback)
    for keys, value in _lookups(tree) if tree else []:
        literals, result = list(filter(None, map(_literal, keys))), _literal(value)
        for message in messages:
            expected = re.search(r"(?im)^Expected[^:\n]*:(.*)", message)
            inputs = _words(re.split(r"(?im)^(?:Actual|Expected)", message)[0])
            has_inputs = literals and all(key in inputs for key in literals)
            if has_inputs and expected and result == _words(expected[1]):
                return True
    return False


def _words(text: str) -> str:
    """Values without their brackets, quotes and spacing, so that a tuple matches the list that it copies."""
    return " " + " ".join(re.findall(r"-?[\w.]+", text)) + " "


def _literal(node: Any) -> str | None:
    """The words of a literal value, or None for any other expression."""
    try:
        return _words(repr(ast.literal_eval(node)))
    except (ValueError, TypeError, RecursionError):
        return None


def _lookups(tree: ast.AST) -> Iterator[tuple[list[ast.expr | None], ast.expr | None]]:
    """Keys with their value: from `if x == ...: return ...`, and from dictionaries."""
    for node in ast.walk(tree):
        if isinstance(node, ast.If | ast.IfExp):
            comparisons = [part for part in ast.walk(node.test) if isinstance(part, ast.Compare)]
            equations = [part for part in comparisons if isinstance(part.ops[0], ast.Eq)]
            result = node.body if isinstance(node, ast.IfExp) else getattr(node.body[-1], "value", None)
            yield [side for part in equations for side in (part.left, *part.comparators)], result
        elif isinstance(node, ast.Dict):
            yield from (([key], value) for key, value in zip(node.keys, node.values, strict=True))
