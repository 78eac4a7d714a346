"""Rearrangement tasks: move the elements of the input to new places."""

from draw import BLUE, GOLD, INK, RED, SKY, WHITE, Canvas
from spec import Task


def outside_in(values: list[int]) -> list[int]:
    """Rearrange a list as the diagram shows.

    Args:
        values: A non-empty list of integers.

    Returns:
        A list of integers.
    """
    return [values[i // 2] if i % 2 else values[-1 - i // 2] for i in range(len(values))]


def draw_outside_in(c: Canvas, out: list[int], values: list[int]) -> None:
    n = len(values)
    c.text((85, 55), "values")
    c.text((85, 265), "Output", bold=True)
    xs = c.row(220, 20, values, [SKY if i < n // 2 else GOLD for i in range(n)], 74)
    c.row(220, 228, out, [SKY if i % 2 else GOLD for i in range(n)], 74)
    for target, source in enumerate(outside_in(list(range(n)))):
        c.arrow((xs[source], 98), (xs[target], 222), BLUE if target % 2 else RED)


def roll_columns(grid: list[list[int]]) -> list[list[int]]:
    """Rearrange a grid as the diagram shows.

    Args:
        grid: A non-empty matrix of integers, top row first.

    Returns:
        A matrix of the same size, top row first.
    """
    return [[grid[(r - k) % len(grid)][k] for k in range(len(grid[0]))] for r in range(len(grid))]


def draw_roll_columns(c: Canvas, out: list[list[int]], grid: list[list[int]]) -> None:
    h, w = len(grid), len(grid[0])
    top = 195 - 28 * h
    fills = [[GOLD if r == 0 else WHITE] * w for r in range(h)]
    c.grid(250 - 28 * w, top, grid, fills, 56)
    c.arrow((465, 195), (555, 195), INK, 6)
    c.grid(770 - 28 * w, top, out, roll_columns(fills), 56)
    for k in range(w):
        for i in range(k):
            x, y = 278 - 28 * w + 56 * k, top - 20 - 17 * i
            c.line([(x - 10, y), (x, y + 10), (x + 10, y)], RED, 4)


def float_up(rows: list[str]) -> list[str]:
    """Rearrange a grid as the diagram shows.

    Args:
        rows: Strings of equal length, top row first. "." is a white cell, "#" is a black cell and a
            capital letter is a disc.

    Returns:
        A grid of the same size in the same notation.
    """
    columns = []
    for column in zip(*rows, strict=True):
        parts = "".join(column).split("#")
        columns.append("#".join(part.replace(".", "").ljust(len(part), ".") for part in parts))
    return ["".join(row) for row in zip(*columns, strict=True)]


def draw_float_up(c: Canvas, out: list[str], rows: list[str]) -> None:
    w = len(rows[0])
    c.arrow((465, 160), (555, 160), INK, 6)
    ends = {cell: r for r, row in enumerate(out) for cell in row}
    for left, grid in ((250 - 28 * w, rows), (770 - 28 * w, out)):
        fills = [[INK if cell == "#" else WHITE for cell in row] for row in grid]
        c.grid(left, 22, [[""] * w] * len(grid), fills, 56)
        for r, row in enumerate(grid):
            for k, cell in enumerate(row):
                x, y = left + 28 + 56 * k, 50 + 56 * r
                if cell.isalpha():
                    if r != ends[cell]:
                        c.arrow((x, y), (x, y - 54), RED)
                    c.disc((x, y), 20, SKY, cell)


def deal(cards: list[int], k: int) -> list[list[int]]:
    """Rearrange a pile as the diagram shows.

    Args:
        cards: A pile of at least k integers, the bottom one first.
        k: The number of piles in the result, at least 2.

    Returns:
        The piles from left to right, each with its bottom card first.
    """
    piles = [[] for _ in range(k)]
    for i, card in enumerate(reversed(cards)):
        layer, place = divmod(i, k)
        piles[k - 1 - place if layer % 2 else place].append(card)
    return piles


def draw_deal(c: Canvas, out: list[list[int]], cards: list[int], k: int) -> None:
    c.text((300, 35), f"k = {k}")
    c.text((65, 410), "cards")
    shades = [(GOLD, SKY)[i // k % 2] for i in range(len(cards))]
    for i, card in enumerate(cards):
        c.box(35, 344 - 40 * i, 60, 40, shades[-1 - i], card)
    at = {card: (215 + 110 * p, 364 - 80 * j) for p, pile in enumerate(out) for j, card in enumerate(pile)}
    order = cards[::-1]
    c.arrow((100, 404 - 40 * len(cards)), (182, 362), RED, bend=-14)
    for i, card in enumerate(order):
        x, y = at[card]
        c.box(x - 30, y - 20, 60, 40, shades[i], card)
        if i:
            c.arrow(at[order[i - 1]], (x, y), RED, trim=34 if i % k else 23)
    c.text((256, 455), f"Output: {out}", 20, bold=True)


TASKS = [
    Task(
        qid="s17",
        reference=outside_in,
        draw=draw_outside_in,
        panel=(1024, 325),
        examples=[[4, 9, 2, 7, 5, 1], [3, 8, 6, 0, 2, 9, 5]],
        cases=[
            [1, 2, 3, 4],
            [1, 2, 3, 4, 5],
            [8, 3],
            [6],
            [10, 30, 20],
            [5, 5, 1, 1, 7, 7],
            [9, 8, 7, 6, 5, 4, 3, 2],
            [2, 4, 8, 16, 32, 64, 1, 3, 9],
        ],
        known=[[4, 1, 3, 2], [5, 1, 4, 2, 3], [3, 8]],
        tags="Sequence, Arrow, Alternation, Mapping",
        problem="Put the elements of a list in a new order.",
        facts="""The left part of the input is blue and the right part gold. Arrows lead from each cell to
            its place in the output, where the colours alternate, starting with gold.""",
        patterns="""Take elements from the two ends in turn, moving inwards and starting at the right:
            last, first, second to last, second, and so on until each has been taken once.""",
    ),
    Task(
        qid="s18",
        reference=roll_columns,
        draw=draw_roll_columns,
        panel=(1024, 330),
        examples=[
            [[1, 2, 3], [4, 5, 6], [7, 8, 9], [10, 11, 12]],
            [[4, 9, 2, 7, 5], [8, 1, 6, 3, 0], [5, 7, 4, 9, 2]],
        ],
        cases=[
            [[1, 2], [3, 4]],
            [[1, 2, 3], [4, 5, 6], [7, 8, 9]],
            [[1, 2, 3, 4], [5, 6, 7, 8]],
            [[3, 1, 4]],
            [[2], [7], [1]],
            [[1, 2], [3, 4], [5, 6], [7, 8]],
            [[1] * 6, [2] * 6, [3] * 6],
            [[4 * r + k for k in range(4)] for r in range(5)],
        ],
        known=[[[1, 4], [3, 2]], [[1, 8, 6], [4, 2, 9], [7, 5, 3]], [[1, 6, 3, 8], [5, 2, 7, 4]]],
        tags="Matrix, Grid, Cycle, Linear Increment, Shifting",
        problem="Move the values of a grid within their columns.",
        facts="""The first input column has no downward chevron above it, the second has one, the third
            two, and so on. The top row is gold, and its cells lie on a descending diagonal in the output.""",
        patterns="""Counting columns from 0 at the left, each column moves down by as many cells as its
            number. Values that leave at the bottom come back in at the top of the same column.""",
    ),
    Task(
        qid="s19",
        reference=float_up,
        draw=draw_float_up,
        panel=(1024, 325),
        examples=[["....", "D.#.", "....", "..B.", "AC.."], ["..E#.", "#...K", "...R.", "T.#..", "..MHS"]],
        cases=[
            [".", ".", "A"],
            ["..", "#.", "..", "AB"],
            [".", "Z", ".", "A"],
            ["AB", ".."],
            ["#.#", "...", "XYZ"],
            [".", "A", "#", ".", "B", "#", ".", "C"],
            ["..#.", "Q...", ".#.P", "RS.T", "..U."],
            ["...", ".#.", "..."],
        ],
        known=[["A", ".", "."], [".B", "#.", "A.", ".."], ["Z", "A", ".", "."]],
        tags="Buoyancy, Matrix, Grid, Shifting, Boundary",
        problem="Move the lettered discs in a grid that also has fixed black cells.",
        facts="Each input grid is shown beside its output. Discs that will move carry an upward arrow.",
        patterns="""Every disc rises in its column as far as it can, stopping at the top of the grid, under
            a black cell or under another disc that has stopped. Discs keep their order, black cells stay
            where they are, and vacated cells become white.""",
    ),
    Task(
        qid="s20",
        reference=deal,
        draw=draw_deal,
        panel=(512, 490),
        examples=[([6, 2, 9, 4, 1, 7, 3, 8], 3), ([5, 1, 8, 3, 9, 2, 4], 2)],
        cases=[
            ([1, 2, 3, 4], 2),
            ([1, 2, 3], 3),
            ([1, 2, 3, 4, 5], 3),
            ([7, 4], 2),
            ([9, 3, 5, 1, 8, 2], 2),
            (list(range(10)), 4),
            ([4, 4, 6, 6, 1, 1, 2], 3),
            (list(range(20, 7, -1)), 3),
        ],
        known=[[[4, 1], [3, 2]], [[3], [2], [1]], [[5], [4, 1], [3, 2]]],
        tags="Cards, Stack, Arrow, Alternation, Stacking",
        problem="Deal one pile of cards into k piles.",
        facts="""An arrow leads from the top card of the input to the bottom of the leftmost new pile.
            More arrows follow the cards in order through the layers, which are alternately gold and blue.""",
        patterns="""Take cards from the top of the input, which is the end of the list. Deal the first k
            from left to right, the next k on top of them from right to left, and keep alternating. An
            incomplete last layer starts on the same side as a complete one would.""",
    ),
]
