"""Where do the new values at the ends of a list come from?"""

from random import Random

from benchlib.benchmarks.humaneval_v.diagrams import inputs
from benchlib.benchmarks.humaneval_v.diagrams.canvas import BLUE, GOLD, RED, SKY, Canvas, above, below
from benchlib.benchmarks.humaneval_v.diagrams.family import Arguments, Rule


def solution(rule: Rule, values: list[int], width: int) -> list[int]:
    """Build the list that the diagram shows.

    Args:
        values: A list of at least two integers.
        width: A positive integer that is less than the length of the list.

    Returns:
        A longer list of integers.
    """
    length = len(values)
    before = [values[rule(place, length)] for place in range(-width, 0)]
    after = [values[rule(place, length)] for place in range(length, length + width)]
    return before + values + after


def wrapped(place: int, length: int) -> int:
    """The list wraps round: its last values stand before it and its first values after it, in their own order."""
    return place % length


def mirrored(place: int, length: int) -> int:
    """Each end is mirrored, the end value included. Going outwards, the new values on the left are the first
    value, the second, and so on. Those on the right are the last, the second last, and so on.
    """
    return -place - 1 if place < 0 else 2 * length - 1 - place


def pivoted(place: int, length: int) -> int:
    """Each end is mirrored about the end value, which is not repeated. Going outwards, the new values on the left
    are the second value, the third, and so on. Those on the right are the second last, the third last, and so on.
    """
    return -place if place < 0 else 2 * length - 2 - place


def invent(random: Random, size: tuple[int, int]) -> Arguments:
    """A list of this length, and this width."""
    length, width = size
    return inputs.distinct(random, length), width


def draw(canvas: Canvas, rule: Rule, values: list[int], width: int) -> None:
    """The list above the result, with an arrow to each new value from its source."""
    length = len(values)
    new_places = [*range(-width, 0), *range(length, length + width)]
    fills = {width + place: SKY if place < 0 else GOLD for place in new_places}
    upper = canvas.row(40, values, gap=14)
    lower = canvas.row(200, solution(rule, values, width), fills, gap=14)
    for place in new_places:
        colour = BLUE if place < 0 else RED
        canvas.arrow(below(upper[rule(place, length)]), above(lower[width + place], 24), colour)
    canvas.text((70, 40), "values")
    canvas.text((920, 40), f"width = {width}")
    canvas.text((70, 200), "Output")


CATEGORY = "Expansion"
ASPECTS = ["Data Structures", "Spatial Transformations"]
RULES = [wrapped, mirrored, pivoted]
PROBLEM = (
    "Lengthen a list at each end by as many values as the width says. They are copies of its own values."
)
PICTURE = (
    "Each example shows a list above its result. An arrow leads to each new value from the one it copies."
)
EXAMPLE_SIZES = [(4, 1), (7, 2), (6, 3)]
TEST_SIZES = [(2, 1), (3, 1), (3, 2), (4, 3), (5, 2), (6, 4), (7, 1), (9, 5), (10, 3)]
PANEL = (1020, 240)
