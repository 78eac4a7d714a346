"""How high does the water stand over each column?"""

from random import Random

from benchlib.benchmarks.humaneval_v.diagrams.canvas import GREY, SKY, Canvas
from benchlib.benchmarks.humaneval_v.diagrams.family import Arguments, Rule

UNIT = 30  # pixels
GROUND = 235


def solution(rule: Rule, heights: list[int]) -> int:
    """Compute the number that the diagram shows.

    Args:
        heights: The heights of some columns, from left to right. They are positive integers.

    Returns:
        An integer.
    """
    return sum(rule(heights, place) - height for place, height in enumerate(heights))


def left_wall(heights: list[int], place: int) -> int:
    """Over each column, the water reaches the height of the tallest among it and the columns to its left."""
    return max(heights[: place + 1])


def right_wall(heights: list[int], place: int) -> int:
    """Over each column, the water reaches the height of the tallest among it and the columns to its right."""
    return max(heights[place:])


def both_walls(heights: list[int], place: int) -> int:
    """Over each column, the water reaches the lower of two heights: that of the tallest among it and the
    columns to its left, and that of the tallest among it and the columns to its right.
    """
    return min(max(heights[: place + 1]), max(heights[place:]))


def invent(random: Random, length: int) -> Arguments:
    """Columns of up to seven squares."""
    return ([random.randint(1, 7) for _ in range(length)],)


def is_telling(heights: list[int]) -> bool:
    """Whether there is one tallest column, with a hollow on each side of it."""
    peak = heights.index(max(heights))
    hollows = [place for place, height in enumerate(heights) if both_walls(heights, place) > height]
    return heights.count(max(heights)) == 1 and bool(hollows) and hollows[0] < peak < hollows[-1]


def draw(canvas: Canvas, rule: Rule, heights: list[int]) -> None:
    """Grey columns, with blue squares of water on them."""
    for place, height in enumerate(heights):
        x = canvas.middle + (place - (len(heights) - 1) / 2) * UNIT
        for level in range(rule(heights, place)):
            canvas.box((x, GROUND - (level + 0.5) * UNIT), fill=GREY if level < height else SKY, side=UNIT)
        canvas.text((x, GROUND + 20), height)
    canvas.output(solution(rule, heights))


CATEGORY = "Computation"
ASPECTS = ["Geometric Objects", "Mathematical Operations", "Topological Relations"]
RULES = [left_wall, right_wall, both_walls]
PROBLEM = "Water stands on top of some columns of unit squares. Count the squares of water."
PICTURE = (
    "Each example shows grey columns with their heights, blue squares of water, and the number of those."
)
EXAMPLE_SIZES = [7, 9, 10]
TEST_SIZES = [3, 4, 5, 6, 7, 8, 9, 10, 12, 15]
PANEL = (340, 320)
