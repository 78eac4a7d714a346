"""Where does each value of a list go?"""

from random import Random

from benchlib.benchmarks.humaneval_v.diagrams import inputs
from benchlib.benchmarks.humaneval_v.diagrams.canvas import BLUE, GOLD, RED, SKY, Canvas, above, below
from benchlib.benchmarks.humaneval_v.diagrams.family import Arguments, Rule


def solution(rule: Rule, values: list[int]) -> list[int]:
    """Process a list as the diagram shows.

    Args:
        values: A non-empty list of integers, whose length is even.

    Returns:
        A list of integers.
    """
    return [values[source] for source in rule(len(values))]


def riffled(length: int) -> list[int]:
    """The result takes values from the left half and the right half by turns, starting with the left.
    Both halves are read forwards.
    """
    return [source for step in range(length // 2) for source in (step, length // 2 + step)]


def dealt(length: int) -> list[int]:
    """The result has the first, third, fifth value and so on, and then the second, fourth, sixth and so on."""
    return [*range(0, length, 2), *range(1, length, 2)]


def outside_in(length: int) -> list[int]:
    """The result has the first value, the last, the second, the second last, and so on towards the middle."""
    return [source for step in range(length // 2) for source in (step, length - 1 - step)]


def invent(random: Random, length: int) -> Arguments:
    """A list in which no value repeats."""
    return (inputs.distinct(random, length),)


def draw(canvas: Canvas, rule: Rule, values: list[int]) -> None:
    """The list above the result, with an arrow for each value. Each half of the list has a colour."""
    half = len(values) // 2
    fills = [SKY] * half + [GOLD] * half
    sources = rule(len(values))
    upper = canvas.row(40, values, dict(enumerate(fills)), gap=30)
    moved_fills = {place: fills[source] for place, source in enumerate(sources)}
    lower = canvas.row(200, solution(rule, values), moved_fills, gap=30)
    for place, source in enumerate(sources):
        canvas.arrow(below(upper[source]), above(lower[place], 24), BLUE if source < half else RED)
    canvas.text((70, 40), "values")
    canvas.text((70, 200), "Output")


CATEGORY = "Rearrangement"
ASPECTS = ["Data Structures", "Dynamic Patterns", "Spatial Transformations"]
RULES = [riffled, dealt, outside_in]
PROBLEM = "Put the values of a list in another order, which depends only on their places."
PICTURE = "Each example shows a list above its result, with an arrow from each value to its new place."
EXAMPLE_SIZES = [6, 8, 10]
TEST_SIZES = [2, 4, 6, 8, 10, 12, 14, 18]
PANEL = (1020, 240)
