"""To which neighbours does a filled cell spread?"""

import itertools
from random import Random

from benchlib.benchmarks.humaneval_v.diagrams.canvas import GOLD, Canvas, Cell, Point
from benchlib.benchmarks.humaneval_v.diagrams.family import Arguments, Rule


def solution(rule: Rule, grid: list[list[int]]) -> list[list[int]]:
    """Build the grid that the diagram shows.

    Args:
        grid: A non-empty rectangular grid, as a list of rows. A filled cell is 1, and an empty one is 0.

    Returns:
        A grid of the same size, also of 1 and 0.
    """
    height, width = len(grid), len(grid[0])
    seeds = {(row, column) for row in range(height) for column in range(width) if grid[row][column]}
    reached = seeds | {(row + down, column + right) for row, column in seeds for down, right in rule()}
    return [[int((row, column) in reached) for column in range(width)] for row in range(height)]


def sides() -> list[tuple[int, int]]:
    """A filled cell spreads to the four cells directly above it, below it, to its left and to its right."""
    return [(-1, 0), (1, 0), (0, -1), (0, 1)]


def corners() -> list[tuple[int, int]]:
    """A filled cell spreads to the four cells that touch it only at a corner."""
    return [(-1, -1), (-1, 1), (1, -1), (1, 1)]


def downwards() -> list[tuple[int, int]]:
    """A filled cell spreads to three cells of the next row down: the one below it, and that one's two neighbours."""
    return [(1, -1), (1, 0), (1, 1)]


def invent(random: Random, size: tuple[int, int, int]) -> Arguments:
    """A grid of this height and width, with this many filled cells."""
    height, width, count = size
    seeds = random.sample(list(itertools.product(range(height), range(width))), count)
    return ([[int((row, column) in seeds) for column in range(width)] for row in range(height)],)


def filled(grid: list[list[int]]) -> list[Cell]:
    """The cells that hold a 1."""
    return [(row, column) for row, values in enumerate(grid) for column, value in enumerate(values) if value]


def is_telling(grid: list[list[int]]) -> bool:
    """Whether one of its two filled cells is at the left or right edge, and the other has room all round."""
    (row, column), (other_row, other_column) = filled(grid)
    last_column = len(grid[0]) - 1
    clear_of_top_and_bottom = row > 0 and other_row < len(grid) - 1
    one_at_a_side = (column in (0, last_column)) != (other_column in (0, last_column))
    return clear_of_top_and_bottom and one_at_a_side and abs(column - other_column) > 3


def draw(canvas: Canvas, rule: Rule, grid: list[list[int]]) -> None:
    """The grid with an arrow to each cell that is reached, and the result."""
    cells = draw_grid(canvas, 250, "grid", grid)
    for (row, column), (down, right) in itertools.product(filled(grid), rule()):
        target = (row + down, column + right)
        if target in cells:
            canvas.arrow(cells[row, column], cells[target])
    canvas.arrow((460, 160), (560, 160))
    draw_grid(canvas, 770, "Output", solution(rule, grid))


def draw_grid(canvas: Canvas, x: float, title: str, grid: list[list[int]]) -> dict[Cell, Point]:
    """A grid under its title, with its filled cells in gold."""
    canvas.text((x, 24), title)
    return canvas.grid((x, 160), [[""] * len(row) for row in grid], dict.fromkeys(filled(grid), GOLD))


CATEGORY = "Expansion"
ASPECTS = ["Data Structures", "Dynamic Patterns", "Topological Relations"]
RULES = [sides, corners, downwards]
PROBLEM = """Each filled cell of a grid stays filled, and fills some of its neighbours. This happens once:
    the new cells do not spread. Nothing spreads beyond the grid's edges."""
PICTURE = (
    "Each example shows a grid with arrows from its filled cells to those that they fill, and the result."
)
EXAMPLE_SIZES = [(5, 7, 2), (4, 8, 2)]
TEST_SIZES = [
    (1, 5, 1),
    (4, 1, 1),
    (3, 3, 1),
    (3, 4, 2),
    (4, 4, 2),
    (5, 5, 3),
    (4, 7, 4),
    (7, 6, 6),
    (8, 8, 7),
]
PANEL = (1020, 285)
