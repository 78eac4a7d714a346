"""Which cells of a grid are added up?"""

import itertools
from random import Random

from benchlib.benchmarks.humaneval_v.diagrams import inputs
from benchlib.benchmarks.humaneval_v.diagrams.canvas import GOLD, Canvas
from benchlib.benchmarks.humaneval_v.diagrams.family import Arguments, Rule


def solution(rule: Rule, grid: list[list[int]]) -> int:
    """Compute the number that the diagram shows.

    Args:
        grid: A square grid of positive integers, as a list of rows. Its side is odd and at least 3.

    Returns:
        An integer.
    """
    side = len(grid)
    return sum(grid[row][column] for row in range(side) for column in range(side) if rule(row, column, side))


def border(row: int, column: int, side: int) -> bool:
    """The shaded cells are those in the first row, the last row, the first column or the last column."""
    return row in (0, side - 1) or column in (0, side - 1)


def diagonals(row: int, column: int, side: int) -> bool:
    """The shaded cells are those on either of the two diagonals that join opposite corners."""
    return column in (row, side - 1 - row)


def cross(row: int, column: int, side: int) -> bool:
    """The shaded cells are those in the middle row or the middle column."""
    return side // 2 in (row, column)


def invent(random: Random, side: int) -> Arguments:
    """A square of digits."""
    return (inputs.in_rows(inputs.digits(random, side * side), side),)


def draw(canvas: Canvas, rule: Rule, grid: list[list[int]]) -> None:
    """The grid, with the cells that count in gold."""
    side = len(grid)
    fills = {
        (row, column): GOLD
        for row, column in itertools.product(range(side), range(side))
        if rule(row, column, side)
    }
    canvas.grid((canvas.middle, 165), grid, fills)
    canvas.output(solution(rule, grid))


CATEGORY = "Aggregation"
ASPECTS = ["Data Structures", "Mathematical Operations"]
RULES = [border, diagonals, cross]
PROBLEM = "Add up the shaded cells of a square grid, each of them once."
PICTURE = "Each example is a grid of numbers in which some cells are shaded, with their sum below it."
EXAMPLE_SIZES = [3, 5, 7]
TEST_SIZES = [3, 3, 3, 5, 5, 5, 7, 7, 9, 9]
PANEL = (340, 370)
