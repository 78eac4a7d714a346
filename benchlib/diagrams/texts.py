"""Writes a twin's signature, reference solution, description and test script."""

import ast
import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

from benchlib.diagrams.family import Arguments, Family, Rule

DESCRIPTION = """\
# Problem Restatement
{problem}

# Visual Facts
{picture}
{examples}

# Visual Patterns
{rule}
"""
TEST_SCRIPT = """\
def test():
    cases = [
{cases}
    ]
    for inputs, expected in cases:
        given = ", ".join(f"{{name}} = {{value!r}}" for name, value in inputs.items())
        actual = solution(*inputs.values())
        assert actual == expected, (
            "The solution gave a wrong result.\\n"
            f"Input: {{given}}\\nActual output: {{actual!r}}\\nExpected output: {{expected!r}}"
        )


test()
"""


def signature(family: Family) -> str:
    """The head and docstring of the function to write."""
    docstring, _ = _docstring_and_body(family.solution)
    return f"def solution{_without_rule(family)}:\n{docstring}"


def reference(family: Family, rule: Rule) -> str:
    """The family's solution, followed by the rule that it calls."""
    _, body = _docstring_and_body(family.solution)
    _, rule_body = _docstring_and_body(rule)
    return f"{signature(family)}{body}\n\ndef rule{inspect.signature(rule)}:\n{rule_body}"


def in_words(rule: Rule) -> str:
    """A rule's docstring, on one line."""
    docstring, _ = _docstring_and_body(rule)
    return _one_line(ast.literal_eval(docstring.strip()))


def description(family: Family, rule: Rule, examples: Sequence[Arguments]) -> str:
    """All that the diagram shows, in words, under the three headings of HumanEval-V's descriptions."""
    lines = []
    for arguments in examples:
        given = " and ".join(f"{name} is {value}" for name, value in _named(family, arguments).items())
        lines.append(f"- When {given}, the result is {family.solution(rule, *arguments)}.")
    return DESCRIPTION.format(
        problem=_one_line(family.problem),
        picture=_one_line(family.picture),
        examples="\n".join(lines),
        rule=in_words(rule),
    )


def script(family: Family, rule: Rule, cases: Sequence[Arguments]) -> str:
    """A script that raises at the first case that `solution` gets wrong."""
    pairs = [(_named(family, arguments), family.solution(rule, *arguments)) for arguments in cases]
    return TEST_SCRIPT.format(cases="\n".join(f"        {pair!r}," for pair in pairs))


def _named(family: Family, arguments: Arguments) -> dict[str, Any]:
    return dict(zip(_without_rule(family).parameters, arguments, strict=True))


def _without_rule(family: Family) -> inspect.Signature:
    whole = inspect.signature(family.solution)
    return whole.replace(parameters=[value for name, value in whole.parameters.items() if name != "rule"])


@functools.cache
def _docstring_and_body(function: Callable[..., Any]) -> tuple[str, str]:
    """The source of a function's docstring, and of what follows it."""
    source = inspect.getsource(function)
    docstring = next(node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Expr))
    lines = source.splitlines(keepends=True)
    start, end = docstring.lineno - 1, docstring.end_lineno
    return "".join(lines[start:end]), "".join(lines[end:])


def _one_line(text: str) -> str:
    return " ".join(text.split())
