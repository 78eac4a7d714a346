"""In which order is a grid read?"""

import itertools

from benchlib.benchmarks.humaneval_v.diagrams import inputs
from benchlib.benchmarks.humaneval_v.diagrams.canvas import GOLD, Canvas
from benchlib.benchmarks.humaneval_v.diagrams.family import Rule


def solution(rule: Rule, grid: list[list[int]]) -> list[int]:
    """Process a grid as the diagram shows.

    Args:
        grid: A non-empty rectangular grid of integers, as a list of rows.

    Returns:
        A list of integers.
    """
    return [grid[row][column] for row, column in rule(len(grid), len(grid[0]))]


def by_rows(height: int, width: int) -> list[tuple[int, int]]:
    """The path runs right along the first row, left along the second, and so on by turns."""
    return [(row, width - 1 - step if row % 2 else step) for row in range(height) for step in range(width)]


def by_columns(height: int, width: int) -> list[tuple[int, int]]:
    """The path runs down the first column, up the second, and so on by turns."""
    return [
        (height - 1 - step if column % 2 else step, column)
        for column in range(width)
        for step in range(height)
    ]


def spiral(height: int, width: int) -> list[tuple[int, int]]:
    """The path is a clockwise spiral: right along the top, down the right side, left along the bottom, up the
    left side, and in the same way round the cells that remain.
    """
    path = []
    rest = [[(row, column) for column in range(width)] for row in range(height)]
    while rest:
        path += rest[0]
        rest = [list(line) for line in zip(*rest[1:], strict=True)][::-1]  # turned anticlockwise
    return path


def draw(canvas: Canvas, rule: Rule, grid: list[list[int]]) -> None:
    """The grid, with the path as arrows from cell to cell."""
    cells = canvas.grid((canvas.middle, 150), grid, {(0, 0): GOLD}, gap=30)
    for start, end in itertools.pairwise(rule(len(grid), len(grid[0]))):
        canvas.arrow(cells[start], cells[end], gap=23)
    canvas.output(solution(rule, grid))


CATEGORY = "Rearrangement"
ASPECTS = ["Data Structures", "Dynamic Patterns", "Spatial Transformations"]
RULES = [by_rows, by_columns, spiral]
PROBLEM = "List the numbers of a grid along a path that starts at the top left and visits each cell once."
PICTURE = "Each example is a grid with the path drawn as arrows, and below it the numbers in that order."
EXAMPLE_SIZES = [(3, 4), (4, 5)]
TEST_SIZES = [(1, 1), (1, 4), (4, 1), (2, 2), (2, 5), (3, 3), (4, 3), (5, 2), (5, 5), (6, 7)]
PANEL = (1020, 335)
invent = inputs.one_grid
