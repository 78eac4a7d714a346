"""A small task, and replies to it."""

import pytest

from benchlib.core import Reply
from benchlib.grading import coding

SIGNATURE = 'from typing import List\n\ndef solution(xs: List[int]) -> int:\n    """The sum."""\n'
TESTS = """
def same(a, b):
    return not a != b

def test():
    for xs, expected_output in [([1, 2, 3], 6), ([], 0), ([5, -7], -2)]:
        try:
            output = solution(xs)
        except Exception as e:
            assert False, f"An exception occurred:\\n`xs`: {xs}\\nException: '{e}'"
        if not same(output, expected_output):
            assert False, f"`xs`: {xs}\\nActual Output: {output}\\nExpected Output: {expected_output}"

test()
"""
RIGHT = "def solution(xs):\n    return sum(xs)"
WRONG = "def solution(xs):\n    return len(xs)"
HELPER = "def add(xs):\n    return sum(xs)"
USER = "def solution(xs):\n    return add(xs)"


def fence(code, language="python"):
    return f"```{language}\n{code}\n```\n"


def doing(body, top=""):
    """A reply that runs `body` and then gives the right answer."""
    inside = "".join(f"    {line}\n" for line in body.split("\n"))
    return fence(f"import os, sys\n{top}\ndef solution(xs):\n{inside}    return sum(xs)")


def grade(text, finish="stop", tests=TESTS, signature=SIGNATURE, seconds=2):
    return coding.grade(Reply(text, finish=finish), "solution", tests, seconds, signature)


def cases(**named):
    return pytest.mark.parametrize("text", named.values(), ids=named)
