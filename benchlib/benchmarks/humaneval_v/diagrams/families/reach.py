"""Which squares does a piece reach?"""

import itertools
from random import Random

from benchlib.benchmarks.humaneval_v.diagrams.canvas import BLUE, GOLD, WHITE, Canvas
from benchlib.benchmarks.humaneval_v.diagrams.family import Arguments, Rule

SQUARE = 38  # pixels


def solution(rule: Rule, side: int, piece: tuple[int, int], others: list[tuple[int, int]]) -> bool:
    """Check a board as the diagram shows.

    Args:
        side: The number of rows of the board, and of columns.
        piece: The (row, column) of the blue disc, counted from 0 at the top left.
        others: The same for each white disc. No two discs share a square.

    Returns:
        True or False.
    """
    return not any(rule(abs(row - piece[0]), abs(column - piece[1])) for row, column in others)


def straight(rows_apart: int, columns_apart: int) -> bool:
    """The blue disc reaches every square of its row and of its column."""
    return rows_apart == 0 or columns_apart == 0


def diagonal(rows_apart: int, columns_apart: int) -> bool:
    """The blue disc reaches every square of the two diagonals through it."""
    return rows_apart == columns_apart


def knight(rows_apart: int, columns_apart: int) -> bool:
    """The blue disc reaches the squares that are one row and two columns away, or two rows and one column."""
    return {rows_apart, columns_apart} == {1, 2}


def invent(random: Random, side: int) -> Arguments:
    """A board with four discs on it."""
    piece, *others = random.sample(list(itertools.product(range(side), range(side))), 4)
    return side, piece, others


def is_telling(side: int, piece: tuple[int, int], others: list[tuple[int, int]]) -> bool:
    """Whether the blue disc is two squares from each edge, so that its reach shows in every direction."""
    return all(2 <= coordinate < side - 2 for coordinate in piece)


def draw(
    canvas: Canvas, rule: Rule, side: int, piece: tuple[int, int], others: list[tuple[int, int]]
) -> None:
    """The board with the reach in gold, and a cross on each white disc in it."""
    squares = itertools.product(range(side), range(side))
    reached = [(row, column) for row, column in squares if rule(abs(row - piece[0]), abs(column - piece[1]))]
    fills = dict.fromkeys(reached, GOLD) | {piece: WHITE}
    cells = canvas.grid((canvas.middle, 150), [[""] * side] * side, fills, SQUARE)
    canvas.disc(cells[piece], fill=BLUE, radius=15)
    for other in others:
        canvas.disc(cells[other], radius=15)
        if other in reached:
            canvas.cross(cells[other])
    canvas.output(solution(rule, side, piece, others))


CATEGORY = "Validation"
ASPECTS = ["Geometric Objects", "Topological Relations"]
RULES = [straight, diagonal, knight]
PROBLEM = (
    "Say whether all the white discs on a board are safe: none may be on a square that the blue disc reaches."
)
PICTURE = (
    "Each example shades the squares that the blue disc reaches, and crosses out the white discs on them."
)
EXAMPLE_SIZES = [6, 7, 7, 7, 6, 7]
TEST_SIZES = [4, 5, 6, 7, 8] * 8
PANEL = (340, 335)
