"""About which line must a pattern be symmetric?"""

import itertools
from random import Random

from benchlib.benchmarks.humaneval_v.diagrams.canvas import INK, SKY, Canvas, between
from benchlib.benchmarks.humaneval_v.diagrams.family import Arguments, Rule


def solution(rule: Rule, grid: list[list[int]]) -> bool:
    """Check a pattern as the diagram shows.

    Args:
        grid: A square grid, as a list of rows. A filled cell is 1, and an empty one is 0.

    Returns:
        True or False.
    """
    side = len(grid)
    filled = {(row, column) for row in range(side) for column in range(side) if grid[row][column]}
    return all(rule(row, column, side) in filled for row, column in filled)


def vertical(row: int, column: int, side: int) -> tuple[int, int]:
    """The line is vertical and runs through the middle, so the left and the right must match."""
    return row, side - 1 - column


def horizontal(row: int, column: int, side: int) -> tuple[int, int]:
    """The line is horizontal and runs through the middle, so the top and the bottom must match."""
    return side - 1 - row, column


def diagonal(row: int, column: int, side: int) -> tuple[int, int]:
    """The line is the diagonal from the top left corner to the bottom right one."""
    return column, row


RULES = [vertical, horizontal, diagonal]


def invent(random: Random, side: int) -> Arguments:
    """A pattern that is symmetric under one of the rules, and now and then spoilt in one cell."""
    rule = random.choice(RULES)
    cells = list(itertools.product(range(side), range(side)))
    filled = set(random.sample(cells, len(cells) // 4))
    filled |= {rule(row, column, side) for row, column in filled}
    if random.random() < 0.3:
        filled ^= {random.choice(cells)}
    return ([[int((row, column) in filled) for column in range(side)] for row in range(side)],)


def is_telling(grid: list[list[int]]) -> bool:
    """Whether it is symmetric about one of the lines at most, so that a True points to that line."""
    return sum(solution(rule, grid) for rule in RULES) <= 1


def draw(canvas: Canvas, rule: Rule, grid: list[list[int]]) -> None:
    """The pattern with the mirror line, and a cross on each filled cell whose mirror image is empty."""
    side = len(grid)
    filled = [
        (row, column) for row, column in itertools.product(range(side), range(side)) if grid[row][column]
    ]
    centre = (canvas.middle, 145)
    cells = canvas.grid(centre, [[""] * side] * side, dict.fromkeys(filled, SKY))
    for row, column in filled:
        if rule(row, column, side) not in filled:
            canvas.cross(cells[row, column])
    on_the_line = [between(point, cells[rule(*cell, side)], 0.5) for cell, point in cells.items()]
    stretch = (side + 0.8) / (side - 1)  # from the middle of the outer cells to beyond the grid
    canvas.dashes(between(centre, min(on_the_line), stretch), between(centre, max(on_the_line), stretch), INK)
    canvas.output(solution(rule, grid))


CATEGORY = "Validation"
ASPECTS = ["Geometric Objects", "Spatial Transformations"]
PROBLEM = "Say whether a square pattern is its own mirror image in a line."
PICTURE = """Each example shows a pattern, the line as dashes, and the answer. A cross marks each filled cell whose
    mirror image is empty."""
EXAMPLE_SIZES = [4, 5, 4, 5, 4, 5]
TEST_SIZES = [3, 4, 5, 6] * 9
PANEL = (340, 320)
