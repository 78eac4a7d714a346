"""Expansion tasks: grow the input into something larger."""

from draw import BLUE, GOLD, GREY, INK, RED, SKY, WHITE, Canvas
from spec import Task


def insert_gaps(values: list[int]) -> list[int]:
    """Build a list as the diagram shows.

    Args:
        values: A list of at least two integers.

    Returns:
        A list of integers.
    """
    result = [values[0]]
    for value in values[1:]:
        result += [abs(value - result[-1]), value]
    return result


def draw_insert_gaps(c: Canvas, out: list[int], values: list[int]) -> None:
    c.text((85, 50), "values")
    c.text((85, 175), "Output", bold=True)
    xs = c.row(200, 140, out, [(SKY, GOLD)[i % 2] for i in range(len(out))], 70)
    for i, x in enumerate(xs):
        if i % 2:
            c.arrow((x - 50, 80), (x - 8, 136), RED)
            c.arrow((x + 50, 80), (x + 8, 136), RED)
        else:
            c.box(x - 30, 20, 60, 56, SKY, values[i // 2])
            c.arrow((x, 80), (x, 136), GREY, 2)


def wrap_border(grid: list[list[int]]) -> list[list[int]]:
    """Build a grid as the diagram shows.

    Args:
        grid: A matrix of integers with at least two rows and two columns, top row first.

    Returns:
        A matrix of integers, top row first.
    """
    return [[row[-1], *row, row[0]] for row in [grid[-1], *grid, grid[0]]]


def draw_wrap_border(c: Canvas, out: list[list[int]], grid: list[list[int]]) -> None:
    h, w = len(grid), len(grid[0])
    x, y = 690 - 27 * w, 170 - 27 * h
    c.grid(220 - 27 * w, y, grid, [[SKY] * w] * h, 54)
    c.arrow((370, 170), (470, 170), INK, 6)
    c.grid(x - 54, y - 54, out, [[GOLD] * (w + 2)] * (h + 2), 54)
    c.grid(x, y, grid, [[SKY] * w] * h, 54)
    c.line([(x, y), (x + 54 * w, y), (x + 54 * w, y + 54 * h), (x, y + 54 * h), (x, y)], BLUE, 6)
    c.text((930, 170), "Output", bold=True)


def diagonal_rays(grid: list[list[int]]) -> list[list[int]]:
    """Build a grid as the diagram shows.

    Args:
        grid: A non-empty matrix, top row first, in which 0 is white, 1 is gold and 2 is black.

    Returns:
        A matrix of the same size with the same colour codes.
    """
    result = [row[:] for row in grid]
    seeds = [(r, k) for r, row in enumerate(grid) for k, cell in enumerate(row) if cell == 1]
    for r, k in seeds:
        for dr, dk in ((-1, -1), (-1, 1), (1, -1), (1, 1)):
            y, x = r + dr, k + dk
            while 0 <= y < len(grid) and 0 <= x < len(grid[0]) and grid[y][x] != 2:
                result[y][x] = 1
                y, x = y + dr, x + dk
    return result


def draw_diagonal_rays(c: Canvas, out: list[list[int]], grid: list[list[int]]) -> None:
    h, w = len(grid), len(grid[0])
    for left, rows in ((70, grid), (600, out)):
        c.grid(left, 25, [[""] * w] * h, [[(WHITE, GOLD, INK)[cell] for cell in row] for row in rows], 50)
    c.arrow((465, 175), (555, 175), INK, 6)
    for r, k in [(r, k) for r in range(h) for k in range(w) if grid[r][k] == 1]:
        x, y = 625 + 50 * k, 50 + 50 * r
        for dr, dk in ((-1, -1), (-1, 1), (1, -1), (1, 1)):
            n = 1
            while 0 <= r + n * dr < h and 0 <= k + n * dk < w and grid[r + n * dr][k + n * dk] != 2:
                n += 1
            if n > 1:
                c.arrow((x, y), (x + 50 * dk * (n - 1), y + 50 * dr * (n - 1)), BLUE)
        c.disc((x, y), 9, BLUE)


def cells(*rows: str) -> list[list[int]]:
    return [[".o#".index(cell) for cell in row] for row in rows]


def centre_out(word: str) -> list[str]:
    """Build a list of strings as the diagram shows.

    Args:
        word: A non-empty string.

    Returns:
        A list of strings, the top one first.
    """
    return [word[i : len(word) - i] for i in range((len(word) - 1) // 2, -1, -1)]


def draw_centre_out(c: Canvas, out: list[str], word: str) -> None:
    c.text((256, 35), f'word = "{word}"', 26)
    c.arrow((256, 62), (256, 108), INK, 5)
    for i, part in enumerate(out):
        fills = [GOLD if k in (0, len(part) - 1) else SKY for k in range(len(part))]
        c.row(256 - 26 * len(part), 120 + 64 * i, part, fills, 52)


TASKS = [
    Task(
        qid="s9",
        reference=insert_gaps,
        draw=draw_insert_gaps,
        panel=(1024, 235),
        examples=[[3, 10, 6, 1, 9], [12, 5, 5, 20]],
        cases=[
            [1, 4],
            [9, 2, 6],
            [7, 7, 7],
            [0, 10, 0],
            [1, 2, 4, 8, 16],
            [30, 21, 13, 2],
            [5, 100],
            [4, 11, 11, 3, 25, 6],
        ],
        known=[[1, 3, 4], [9, 7, 2, 4, 6], [7, 0, 7, 0, 7]],
        tags="Sequence, Arrow, Insertion, Absolute Value, Adjacency",
        problem="Lengthen a list by putting a new number between every two neighbours.",
        facts="""The blue input cells are copied down into the output. Between them are gold cells, each
            with arrows from the two input cells beside it.""",
        patterns="""Keep the values in order, and between each pair of neighbours insert their absolute
            difference, which is 0 for equal values.""",
    ),
    Task(
        qid="s10",
        reference=wrap_border,
        draw=draw_wrap_border,
        panel=(1024, 340),
        examples=[[[1, 2, 3], [4, 5, 6], [7, 8, 9]], [[5, 0, 7, 2], [3, 8, 1, 6]]],
        cases=[
            [[1, 2], [3, 4]],
            [[0, 0, 1], [2, 0, 0]],
            [[7, 7], [7, 7]],
            [[1, 2], [3, 4], [5, 6]],
            [[9, 4, 2], [6, 1, 8], [3, 7, 5]],
            [[1, 0, 0, 0, 2], [3, 0, 5, 0, 4]],
            [[10, 20], [30, 40], [50, 60], [70, 80]],
            [[4 * r + k for k in range(4)] for r in range(4)],
        ],
        known=[
            [[4, 3, 4, 3], [2, 1, 2, 1], [4, 3, 4, 3], [2, 1, 2, 1]],
            [[0, 2, 0, 0, 2], [1, 0, 0, 1, 0], [0, 2, 0, 0, 2], [1, 0, 0, 1, 0]],
            [[7] * 4] * 4,
        ],
        tags="Matrix, Grid, Cycle, Mapping, Boundary",
        problem="Surround a grid with a border one cell thick.",
        facts="The blue input grid reappears in the middle of the output, inside a ring of gold cells.",
        patterns="""The border wraps around. The row above the grid copies its bottom row and the row
            below copies its top row; the column to the left copies its last column and the column to the
            right copies its first. Each new corner copies the diagonally opposite corner of the input.""",
    ),
    Task(
        qid="s11",
        reference=diagonal_rays,
        draw=draw_diagonal_rays,
        panel=(1024, 350),
        examples=[
            cells(".......", ".......", "...o...", ".......", ".#.....", "......."),
            cells(".......", ".o...o.", ".......", "....#..", "...#...", "......."),
        ],
        cases=[
            cells("...", ".o.", "..."),
            cells("o..", ".#.", "..."),
            cells("..", ".#"),
            cells("o..o", "....", "....", "...."),
            cells(".o...", ".....", "...#.", "....."),
            cells(".#.", "...", "o.."),
            cells("#....", ".....", "..o..", "...#.", "....."),
            cells("..o...", "......", "#.....", "....o.", "......"),
            cells(".o.."),
        ],
        known=[
            cells("o.o", ".o.", "o.o"),
            cells("o..", ".#.", "..."),
            cells("..", ".#"),
            cells("o..o", ".oo.", ".oo.", "o..o"),
        ],
        tags="Matrix, Grid, Arrow, Diagonal, Propagation, Boundary",
        problem="Colour more cells of a grid gold, starting from those that are gold already.",
        facts="""Each input grid is shown beside its output. In the output, arrows run diagonally from each
            of the original gold cells, and the cells under them are gold.""",
        patterns="""Every gold cell of the input sends a ray in each of the four diagonal directions. A ray
            turns white cells gold until it leaves the grid or its next cell is black. Black cells stay
            black and block only a ray that would enter them. Rays may cross, and newly coloured cells send
            no rays.""",
    ),
    Task(
        qid="s12",
        reference=centre_out,
        draw=draw_centre_out,
        panel=(512, 390),
        examples=["PLANETS", "GARDEN"],
        cases=["CAT", "FROG", "A", "GO", "LEMON", "NOTEBOOK", "TELESCOPE", "AABBAA"],
        known=[["A", "CAT"], ["RO", "FROG"], ["A"]],
        tags="String, Layering, Linear Increment, Nesting",
        problem="Turn a word into the rows of a pyramid of letters.",
        facts="""Each word becomes a centred pyramid whose bottom row is the whole word. The first and
            last letters of each row are gold and the rest blue.""",
        patterns="""The top row is the middle letter of the word, or the middle two if its length is even.
            Each later row adds the next letter of the word on both sides, until the word is complete.""",
    ),
]
