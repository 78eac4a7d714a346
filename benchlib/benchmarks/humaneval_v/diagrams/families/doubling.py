"""How does a copy of a grid lie beside it?"""

from benchlib.benchmarks.humaneval_v.diagrams import inputs
from benchlib.benchmarks.humaneval_v.diagrams.canvas import GOLD, SKY, Canvas
from benchlib.benchmarks.humaneval_v.diagrams.family import Rule


def solution(rule: Rule, grid: list[list[int]]) -> list[list[int]]:
    """Build the grid that the diagram shows.

    Args:
        grid: A non-empty rectangular grid of integers, as a list of rows.

    Returns:
        A larger grid, as a list of rows.
    """
    return [row + copied for row, copied in zip(grid, rule(grid), strict=True)]


def mirrored(grid: list[list[int]]) -> list[list[int]]:
    """The copy is flipped left to right: its rows keep their order, and each runs backwards."""
    return [row[::-1] for row in grid]


def upside_down(grid: list[list[int]]) -> list[list[int]]:
    """The copy is flipped top to bottom: its rows come in reverse order, and each still runs forwards."""
    return grid[::-1]


def half_turn(grid: list[list[int]]) -> list[list[int]]:
    """The copy is turned by half a circle: its rows come in reverse order, and each runs backwards."""
    return [row[::-1] for row in grid[::-1]]


def draw(canvas: Canvas, rule: Rule, grid: list[list[int]]) -> None:
    """The grid and the result. The colours follow its first cell and the rest of its first row."""
    colours = dict.fromkeys(grid[0], SKY) | {grid[0][0]: GOLD}
    for x, title, rows in [(190, "grid", grid), (720, "Output", solution(rule, grid))]:
        fills = {
            (row, column): colours[value]
            for row, values in enumerate(rows)
            for column, value in enumerate(values)
            if value in colours
        }
        canvas.text((x, 24), title)
        canvas.grid((x, 132), rows, fills)
    canvas.arrow((350, 132), (480, 132))
    canvas.dashes((720, 42), (720, 224))


CATEGORY = "Expansion"
ASPECTS = ["Data Structures", "Spatial Transformations"]
RULES = [mirrored, upside_down, half_turn]
PROBLEM = "Make a grid twice as wide: the grid itself is the left half, and a copy of it is the right half."
PICTURE = """Each example shows a grid and its result, with a dashed line between the result's halves.
    Colours mark the numbers of the grid's first row in both halves."""
EXAMPLE_SIZES = [(2, 3), (3, 4), (4, 2)]
TEST_SIZES = [(1, 1), (1, 4), (3, 1), (2, 2), (2, 5), (3, 3), (4, 3), (5, 2), (5, 6)]
PANEL = (1020, 236)
invent = inputs.one_grid
