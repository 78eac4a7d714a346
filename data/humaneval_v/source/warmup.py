"""Warm-up tasks: the rule is one line of large text, within reach of very small vision models."""

from collections.abc import Callable
from typing import Any

from draw import BLUE, Canvas
from spec import Task


def successor(x: int) -> int:
    """Return the integer that the picture defines for the integer x."""
    return x + 1


def product(a: int, b: int) -> int:
    """Return the integer that the picture defines for the integers a and b."""
    return a * b


def double(x: int) -> int:
    """Return the integer that the picture defines for the integer x."""
    return 2 * x


def larger(a: int, b: int) -> int:
    """Return the integer that the picture defines for the integers a and b."""
    return max(a, b)


def total(numbers: list[int]) -> int:
    """Return the integer that the picture defines for a non-empty list of integers."""
    return sum(numbers)


def backwards(text: str) -> str:
    """Return the string that the picture defines for the string text."""
    return text[::-1]


def poster(
    qid: str, reference: Callable[..., Any], headline: str, rule: str, example: Any, **fields: Any
) -> Task:
    """A task whose diagram is a headline above one example."""

    def draw(c: Canvas, out: Any, *arguments: Any) -> None:
        c.text((256, 115), headline, 72, bold=True)
        c.text((256, 240), f"{', '.join(map(str, arguments))} → {out}", 44, BLUE)

    return Task(
        qid=qid,
        reference=reference,
        draw=draw,
        panel=(512, 320),
        examples=[example],
        problem="Apply the operation that the picture names to the input.",
        facts=f'The picture shows "{headline}" in large type, above one example.',
        patterns=f"The result is {rule}.",
        **fields,
    )


INTEGERS = [1, 10, -4, 0, 2, 99, -1, 250]
PAIRS = [(2, 3), (9, 4), (-2, 5), (0, 7), (6, 6), (1, 12), (-3, -8), (20, 10)]

TASKS = [
    poster(
        "w1",
        successor,
        "x → x + 1",
        "x plus one",
        4,
        cases=INTEGERS,
        known=[2, 11, -3],
        tags="Arrow, Basic Arithmetic",
    ),
    poster(
        "w2",
        product,
        "a * b",
        "a multiplied by b",
        (3, 5),
        cases=PAIRS,
        known=[6, 36, -10],
        tags="Basic Arithmetic",
    ),
    poster(
        "w3",
        double,
        "x → 2 * x",
        "twice x",
        7,
        cases=INTEGERS,
        known=[2, 20, -8],
        tags="Arrow, Basic Arithmetic",
    ),
    poster(
        "w4",
        larger,
        "max(a, b)",
        "the larger of a and b",
        (3, 8),
        cases=PAIRS,
        known=[3, 9, 5],
        tags="Value Comparison",
    ),
    poster(
        "w5",
        total,
        "SUM",
        "the sum of the numbers",
        [2, 3, 4],
        cases=[[1, 2], [5], [10, -3, 4], [0, 0], [1, 1, 1, 1], [7, 8, 9], [-2, -6], [100, 20, 3]],
        known=[3, 5, 11],
        tags="Sequence, Aggregation",
    ),
    poster(
        "w6",
        backwards,
        "REVERSE",
        "the characters of the text in reverse order",
        "abcd",
        cases=["cat", "ab", "hello", "x", "level", "12345", "two words", "Python"],
        known=["tac", "ba", "olleh"],
        tags="String, Reflection",
    ),
]
