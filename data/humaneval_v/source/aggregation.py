"""Aggregation tasks: group parts of the input and summarise each group."""

from draw import BLUE, GOLD, GREY, PALE, RED, SKY, WHITE, Canvas
from spec import Node, Task


def run_sums(values: list[int]) -> list[int]:
    """Process a list as the diagram shows.

    Args:
        values: A non-empty list of positive integers.

    Returns:
        A list of integers.
    """
    sums = [values[0]]
    for i in range(1, len(values)):
        if values[i] > values[i - 1]:
            sums[-1] += values[i]
        else:
            sums.append(values[i])
    return sums


def draw_run_sums(c: Canvas, out: list[int], values: list[int]) -> None:
    starts = [i for i in range(len(values)) if i == 0 or values[i] <= values[i - 1]] + [len(values)]
    c.text((75, 130), "values")
    c.text((75, 243), "Output", bold=True)
    for run, total in enumerate(out):
        fill, first, end = (SKY, GOLD)[run % 2], starts[run], starts[run + 1]
        for i in range(first, end):
            c.box(160 + 88 * i, 165 - 16 * values[i], 64, 16 * values[i], fill)
            c.text((192 + 88 * i, 148 - 16 * values[i]), values[i])
        left, right = 160 + 88 * first, 136 + 88 * end
        middle = (left + right) / 2
        c.line([(left, 173), (left, 183), (right, 183), (right, 173)])
        c.arrow((middle, 183), (middle, 217))
        c.box(middle - 30, 220, 60, 46, fill, total)


def level_ends(root: Node) -> list[int]:
    """Process a binary tree as the diagram shows.

    Args:
        root: The root of a non-empty binary tree of integers.

    Returns:
        A list of integers.
    """
    sums, level = [], [root]
    while level:
        sums.append(level[0].value + (level[-1].value if len(level) > 1 else 0))
        level = [child for node in level for child in (node.left, node.right) if child]
    return sums


def draw_level_ends(c: Canvas, out: list[int], root: tuple) -> None:
    level = [(root, 215.0)]
    for depth, total in enumerate(out):
        y, below = 50 + 88 * depth, []
        c.dashes((level[-1][1] + 28, y), (410, y))
        c.arrow((410, y), (436, y), GREY)
        c.box(440, y - 22, 52, 44, GOLD, total)
        for i, ((value, left, right), x) in enumerate(level):
            for child, side in ((left, -1), (right, 1)):
                if child:
                    below.append((child, x + side * 104 / 2**depth))
                    c.line([(x, y), (below[-1][1], y + 88)])
            c.disc((x, y), 21, GOLD if i in (0, len(level) - 1) else WHITE, value)
        level = below
    c.result((256, 385), out)


def single_cover(intervals: list[tuple[int, int]]) -> int:
    """Compute the quantity that the diagram shows.

    Args:
        intervals: A non-empty list of (start, end) pairs with 0 <= start < end.

    Returns:
        An integer.
    """
    last = max(end for _, end in intervals)
    return sum(sum(start <= x < end for start, end in intervals) == 1 for x in range(last))


def draw_single_cover(c: Canvas, out: int, intervals: list[tuple[int, int]]) -> None:
    for x in range(13):
        c.line([(50 + 60 * x, 20), (50 + 60 * x, 180)], PALE)
        c.text((50 + 60 * x, 198), x, 20)
    for x in range(12):
        rows = [i for i, (start, end) in enumerate(intervals) if start <= x < end]
        c.box(50 + 60 * x, 162, 60, 18, GOLD if len(rows) == 1 else WHITE)
        for i in rows:
            c.box(50 + 60 * x, 24 + 32 * i, 60, 18, GOLD if len(rows) == 1 else GREY)
        if len(rows) == 1:
            c.arrow((80 + 60 * x, 46 + 32 * rows[0]), (80 + 60 * x, 159), RED, 2)
    c.result((900, 170), out)
    for i, interval in enumerate(intervals):
        c.text((900, 32 + 32 * i), interval, 22)


def hook_maxima(grid: list[list[int]]) -> list[int]:
    """Process a grid as the diagram shows.

    Args:
        grid: A non-empty square matrix of integers, top row first.

    Returns:
        A list of integers.
    """
    rows = grid[::-1]
    return [max(rows[k][: k + 1] + [row[k] for row in rows[:k]]) for k in range(len(rows))]


def draw_hook_maxima(c: Canvas, out: list[int], grid: list[list[int]]) -> None:
    n, shades = len(grid), (GOLD, SKY, PALE, WHITE)
    x, y = 170 - 32 * n, 290 - 64 * n
    hooks = [[max(n - 1 - r, k) for k in range(n)] for r in range(n)]
    c.grid(x, y, grid, [[shades[hook] for hook in row] for row in hooks], 64)
    for k in range(1, n + 1):
        c.line([(x, 290 - 64 * k), (x + 64 * k, 290 - 64 * k), (x + 64 * k, 290)], BLUE, 6)
        c.arrow((x + 64 * k - 32, 297), (x + 64 * k - 32, 336))
    for r in range(n):
        for k in range(n):
            if grid[r][k] == out[hooks[r][k]]:
                c.disc((x + 64 * k + 32, y + 64 * r + 32), 22, None)
    c.row(x, 340, out, shades, 64)
    c.result((170, 440), out)


def leaf(value: int) -> tuple:
    return value, None, None


TASKS = [
    Task(
        qid="s1",
        reference=run_sums,
        draw=draw_run_sums,
        panel=(1024, 285),
        examples=[[2, 5, 7, 3, 4, 1, 2, 6, 8], [6, 4, 4, 7, 2, 3, 3]],
        cases=[
            [1, 2, 3, 1, 5],
            [9, 7, 2],
            [3, 3, 4, 4],
            [8],
            [1, 4, 9, 16],
            [5, 1, 6, 2, 7, 3],
            [2, 2, 2],
            [10, 20, 15, 16, 17, 17, 30, 1],
        ],
        known=[[6, 6], [9, 7, 2], [3, 7, 4]],
        tags="Sequence, Grouping, Aggregation, Value Comparison, Adjacency",
        problem="Split a list into groups of neighbours and return one number per group.",
        facts="""The values are bars. Brackets and alternating colours mark groups of adjacent bars, and
            an arrow leads from each bracket to one output cell.""",
        patterns="""A group lasts while each value is strictly greater than the one before it; an equal or
            smaller value starts a new group. The output holds the sum of each group, from left to right.""",
    ),
    Task(
        qid="s2",
        reference=level_ends,
        draw=draw_level_ends,
        panel=(512, 420),
        tree=True,
        examples=[
            (5, (3, (4, None, leaf(2)), (7, leaf(8), None)), (8, (1, None, leaf(6)), leaf(9))),
            (2, (7, None, (6, None, leaf(5))), (4, leaf(1), leaf(3))),
        ],
        cases=[
            (1, leaf(2), leaf(3)),
            leaf(7),
            (4, (2, leaf(5), leaf(9)), (6, leaf(1), leaf(3))),
            (1, (2, leaf(3), None), None),
            (9, None, (8, leaf(4), leaf(4))),
            (3, (1, None, leaf(10)), (5, leaf(20), None)),
            (6, (2, leaf(1), (8, leaf(7), leaf(5))), (3, (9, leaf(4), None), None)),
            (0, (5, leaf(2), leaf(11)), (5, None, (1, None, leaf(6)))),
        ],
        known=[[1, 5], [7], [4, 8, 8]],
        tags="Binary Tree, Layering, Filtering, Aggregation, Boundary",
        problem="Return one number for each level of a binary tree.",
        facts="""On each level of two trees the outermost nodes are gold and the others white. An arrow
            leads from each level to a gold box.""",
        patterns="""For each level, from the root down, add the values of the leftmost and rightmost nodes
            that exist on that level. A node that is alone on its level counts once.""",
    ),
    Task(
        qid="s3",
        reference=single_cover,
        draw=draw_single_cover,
        panel=(1024, 225),
        examples=[[(1, 5), (3, 8), (10, 12)], [(2, 9), (0, 6), (4, 5), (9, 10)], [(3, 7), (3, 7), (6, 8)]],
        cases=[
            [(0, 4), (2, 7)],
            [(3, 9)],
            [(1, 4), (1, 4)],
            [(0, 10), (2, 3), (5, 8)],
            [(0, 2), (2, 5)],
            [(0, 6), (1, 7), (2, 8)],
            [(20, 25), (1, 3), (10, 14)],
            [(5, 15), (0, 7), (6, 9), (14, 30)],
        ],
        known=[5, 6, 0],
        tags="Interval, Line, Counting, Filtering, Overlap",
        problem="Measure part of a number line on which several intervals lie.",
        facts="""Each interval is a bar of unit cells above a number line. Cells that overlap another bar
            are grey. The other cells are gold, and an arrow carries each down to the number line.""",
        patterns="""The result is the total length covered by exactly one interval. An interval's length is
            its end minus its start, so intervals that only touch do not overlap. Stretches covered twice
            or more count for nothing, even if the intervals are identical.""",
    ),
    Task(
        qid="s4",
        reference=hook_maxima,
        draw=draw_hook_maxima,
        panel=(341, 475),
        examples=[
            [[4, 2], [6, 3]],
            [[1, 8, 3], [2, 4, 5], [3, 7, 6]],
            [[2, 5, 1, 4], [3, 1, 6, 2], [9, 4, 2, 7], [1, 3, 5, 0]],
        ],
        cases=[
            [[1, 2], [3, 4]],
            [[5]],
            [[9, 8, 7], [6, 5, 4], [3, 2, 1]],
            [[1, 2, 3], [4, 5, 6], [7, 8, 9]],
            [[0, 0], [8, 0]],
            [[-4, -2], [-1, -7]],
            [[3, 1, 4, 1], [5, 9, 2, 6], [5, 3, 5, 8], [9, 7, 9, 3]],
            [[(7 * r + 11 * k) % 23 for k in range(5)] for r in range(5)],
        ],
        known=[[3, 4], [5], [3, 6, 9]],
        tags="Matrix, Grid, Layering, Grouping, Value Comparison, Nesting",
        problem="Divide a square grid into bands and return one number per band.",
        facts="""Thick lines and colours divide each grid into nested L-shaped bands around its bottom left
            cell. One number in each band is circled and appears in the output.""",
        patterns="""The first band is the bottom left cell. Each later band is the top row and right column
            of the next larger square that has the same bottom left corner. The output is the largest value
            of each band, from the smallest band to the largest.""",
    ),
]
