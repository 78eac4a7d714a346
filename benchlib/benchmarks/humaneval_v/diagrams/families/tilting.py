"""Which way do the tiles slide?"""

import itertools
from random import Random

from benchlib.benchmarks.humaneval_v.diagrams import inputs
from benchlib.benchmarks.humaneval_v.diagrams.canvas import SKY, Canvas, Cell, Point, towards
from benchlib.benchmarks.humaneval_v.diagrams.family import Arguments, Rule


def solution(rule: Rule, board: list[list[int]]) -> list[list[int]]:
    """Process a board as the diagram shows.

    Args:
        board: A non-empty rectangular grid, as a list of rows. A tile is a positive integer, and an empty
            cell is 0.

    Returns:
        A board of the same size.
    """
    down, right = rule()
    lines = [list(column) for column in zip(*board, strict=True)] if down else board
    slid = []
    for line in lines:
        tiles, gaps = [value for value in line if value], [0] * line.count(0)
        slid.append(gaps + tiles if down + right > 0 else tiles + gaps)
    return [list(row) for row in zip(*slid, strict=True)] if down else slid


def left() -> tuple[int, int]:
    """The tiles slide to the left."""
    return 0, -1


def right() -> tuple[int, int]:
    """The tiles slide to the right."""
    return 0, 1


def up() -> tuple[int, int]:
    """The tiles slide upwards."""
    return -1, 0


def down() -> tuple[int, int]:
    """The tiles slide downwards."""
    return 1, 0


def invent(random: Random, shape: tuple[int, int]) -> Arguments:
    """A board of this height and width, of which a little under half is tiles."""
    height, width = shape
    tiles = inputs.distinct(random, height * width * 2 // 5)
    cells = tiles + [0] * (height * width - len(tiles))
    random.shuffle(cells)
    return (inputs.in_rows(cells, width),)


def is_telling(board: list[list[int]]) -> bool:
    """Whether, in any direction, some tile slides two cells or more and comes to rest against another."""
    columns = [list(column) for column in zip(*board, strict=True)]
    return all(
        any(line[0] and line[-1] and line.count(0) >= 2 for line in lines) for lines in (board, columns)
    )


def draw(canvas: Canvas, rule: Rule, board: list[list[int]]) -> None:
    """The board with an arrow from each tile that has room to move, and the result."""
    cells = draw_board(canvas, 250, "board", board)
    rows_down, columns_right = rule()
    for row, column in tiles_of(board):
        ahead = (row + rows_down, column + columns_right)
        if ahead in cells and ahead not in tiles_of(board):
            start, end = cells[row, column], cells[ahead]
            canvas.arrow(towards(start, end, 22), towards(start, end, 52))
    canvas.text((canvas.middle, 155), "becomes")
    draw_board(canvas, 770, "Output", solution(rule, board))


def tiles_of(board: list[list[int]]) -> list[Cell]:
    """The cells that are not empty."""
    cells = itertools.product(range(len(board)), range(len(board[0])))
    return [(row, column) for row, column in cells if board[row][column]]


def draw_board(canvas: Canvas, x: float, title: str, board: list[list[int]]) -> dict[Cell, Point]:
    """A board under its title, with its empty cells left blank."""
    canvas.text((x, 24), title)
    labels = [[value or "" for value in row] for row in board]
    return canvas.grid((x, 155), labels, dict.fromkeys(tiles_of(board), SKY))


CATEGORY = "Rearrangement"
ASPECTS = ["Common Sense", "Data Structures", "Spatial Transformations"]
RULES = [left, right, up, down]
PROBLEM = """All the tiles of a board slide the same way, each until it meets the edge or a tile that has stopped.
    They keep their order and never merge."""
PICTURE = "Each example shows a board with an arrow from each tile that has room to move, and the result."
EXAMPLE_SIZES = [(4, 5), (5, 4)]
TEST_SIZES = [(1, 5), (5, 1), (2, 3), (3, 3), (3, 6), (4, 4), (5, 3), (6, 6), (7, 5)]
PANEL = (1020, 280)
