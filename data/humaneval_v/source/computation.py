"""Computation tasks: derive one quantity from a figure."""

from draw import BLUE, GOLD, GREY, INK, PALE, RED, SKY, WHITE, Canvas, polar
from spec import Task


def widest_gap(n: int, marks: list[int]) -> int:
    """Compute the quantity that the diagram shows.

    Args:
        n: The number of positions on a dial, numbered from 0.
        marks: A non-empty list of distinct positions, in any order.

    Returns:
        An integer.
    """
    stops = [*sorted(marks), min(marks) + n]
    return max(stops[i + 1] - stops[i] for i in range(len(marks)))


def draw_widest_gap(c: Canvas, out: int, n: int, marks: list[int]) -> None:
    centre = (170, 230)
    c.text((170, 25), f"n = {n}", 22)
    c.text((170, 55), f"marks = {marks}", 22)
    c.disc(centre, 112)
    for mark in marks:
        gap = min((other - mark) % n or n for other in marks)
        arc = [polar(centre, 138, (mark + 0.08 + (gap - 0.16) * i / 90) / n) for i in range(91)]
        c.line(arc, RED if gap == out else GREY, 9 if gap == out else 2)
        c.line([centre, polar(centre, 112, mark / n)], BLUE, 4)
    for i in range(n):
        c.disc(polar(centre, 108, i / n), 17, SKY if i in marks else WHITE, i)
    c.disc(centre, 6, INK)
    c.result((170, 410), out)


def fence_length(points: list[tuple[int, int]]) -> int:
    """Compute the quantity that the diagram shows.

    Args:
        points: At least two (x, y) points, not all on one horizontal or vertical line.

    Returns:
        An integer.
    """
    xs, ys = [x for x, _ in points], [y for _, y in points]
    return 2 * (max(xs) - min(xs) + 2) + 2 * (max(ys) - min(ys) + 2)


def draw_fence_length(c: Canvas, out: int, points: list[tuple[int, int]]) -> None:
    at = c.plane(65, 385, 9, 8, 44)
    xs, ys = [x for x, _ in points], [y for _, y in points]
    left, right, low, high = min(xs) - 1, max(xs) + 1, min(ys) - 1, max(ys) + 1
    c.line([at[left, low], at[right, low], at[right, high], at[left, high], at[left, low]], RED, 6)
    for x, y in points:
        for edge in ((left, y), (right, y), (x, low), (x, high)):
            if abs(edge[0] - x) + abs(edge[1] - y) == 1:
                c.dashes(at[x, y], at[edge], BLUE)
        c.disc(at[x, y], 9, BLUE)
    c.text(
        ((at[left, high][0] + at[right, high][0]) / 2, at[left, high][1] - 20), right - left, 24, RED, True
    )
    c.text((at[right, low][0] + 22, (at[right, low][1] + at[right, high][1]) / 2), high - low, 24, RED, True)
    c.result((256, 460), out)


def cut_weight(colours: list[int], edges: list[tuple[int, int, int]]) -> int:
    """Compute the quantity that the diagram shows.

    Args:
        colours: The colour of each node: 0 is white, 1 is blue and 2 is gold.
        edges: The undirected edges, each as (node index, node index, weight).

    Returns:
        An integer.
    """
    return sum(weight for a, b, weight in edges if colours[a] != colours[b])


def draw_cut_weight(c: Canvas, out: int, colours: list[int], edges: list[tuple[int, int, int]]) -> None:
    at = [polar((256, 215), 165, i / len(colours)) for i in range(len(colours))]
    for a, b, weight in edges:
        cut = colours[a] != colours[b]
        c.line([at[a], at[b]], RED if cut else GREY, 7 if cut else 2)
        c.box((at[a][0] + at[b][0]) / 2 - 16, (at[a][1] + at[b][1]) / 2 - 16, 32, 32, WHITE, weight)
    for i, colour in enumerate(colours):
        c.disc(at[i], 28, (WHITE, SKY, GOLD)[colour], i)
    c.result((256, 450), out)


def outline_length(heights: list[int]) -> int:
    """Compute the quantity that the diagram shows.

    Args:
        heights: A non-empty list of non-negative column heights.

    Returns:
        An integer.
    """
    padded = [0, *heights, 0]
    return len(heights) + sum(abs(padded[i + 1] - padded[i]) for i in range(len(heights) + 1))


def draw_outline_length(c: Canvas, out: int, heights: list[int]) -> None:
    left, unit = 170 - 26 * len(heights), 52
    c.line([(15, 250), (326, 250)], GREY)
    path = [(0, 0)]
    for i, height in enumerate([*heights, 0]):
        for j in range(height):
            c.box(left + unit * i, 250 - unit * (j + 1), unit, unit, SKY)
        while path[-1][1] != height:
            path.append((i, path[-1][1] + (1 if height > path[-1][1] else -1)))
        if i < len(heights):
            path.append((i + 1, height))
    points = [(left + unit * x, 250 - unit * y) for x, y in path]
    c.line(points, WHITE, 4)
    for i in range(1, len(points)):
        c.arrow(points[i - 1], points[i], RED, 5)
    c.disc(points[0], 7, PALE)
    c.text((170, 290), heights)
    c.result((170, 335), out)


TASKS = [
    Task(
        qid="s5",
        reference=widest_gap,
        draw=draw_widest_gap,
        panel=(341, 445),
        examples=[(12, [1, 3, 8, 11]), (10, [6, 3, 4]), (8, [2])],
        cases=[
            (12, [0, 3, 7]),
            (10, [4]),
            (9, [8, 1]),
            (6, [0, 1, 2, 3, 4, 5]),
            (24, [13, 2, 20, 5]),
            (60, [30, 25, 35]),
            (8, [0, 4]),
            (15, [14, 0, 6, 9]),
        ],
        known=[5, 10, 7],
        tags="Clock, Circle, Cycle, Value Comparison, Adjacency",
        problem="Measure an arc on a dial of n positions, some of which are marked.",
        facts="""Hands point to the marked positions of three dials. Arcs join each mark to the next one
            clockwise, and the longest arc is thick and orange.""",
        patterns="""The result is the greatest number of steps from a mark to the next mark clockwise,
            including the gap that passes position 0. With only one mark the gap is the whole dial, n.""",
    ),
    Task(
        qid="s6",
        reference=fence_length,
        draw=draw_fence_length,
        panel=(512, 495),
        examples=[[(2, 3), (4, 6), (7, 4), (5, 2), (4, 4)], [(3, 4), (6, 3)]],
        cases=[
            [(1, 1), (2, 2)],
            [(1, 5), (4, 1), (9, 3)],
            [(3, 3), (3, 8), (5, 3), (5, 8)],
            [(0, 0), (10, 1)],
            [(2, 7), (6, 2), (4, 4), (5, 5)],
            [(-3, 2), (4, -5)],
            [(20, 30), (25, 10), (22, 18)],
            [(1, 1), (2, 2), (3, 3), (7, 7)],
        ],
        known=[12, 32, 22],
        tags="Coordinate System, Point, Rectangle, Basic Arithmetic, Boundary",
        problem="Measure a rectangle drawn around a set of points.",
        facts="""An orange rectangle with sides parallel to the axes surrounds the points. Its width and
            height are labelled. Dashes one unit long join the outermost points to its sides.""",
        patterns="""Take the smallest rectangle parallel to the axes that holds all the points, and move
            each of its four sides one unit outwards. The result is the perimeter of that rectangle.""",
    ),
    Task(
        qid="s7",
        reference=cut_weight,
        draw=draw_cut_weight,
        panel=(512, 485),
        examples=[
            ([1, 1, 2, 2, 1], [(0, 1, 4), (1, 2, 3), (2, 3, 6), (3, 4, 8), (4, 0, 1), (0, 2, 2)]),
            ([0, 0, 1, 2, 2, 1], [(0, 1, 7), (1, 2, 5), (2, 3, 1), (3, 4, 2), (4, 0, 9), (4, 5, 3)]),
        ],
        cases=[
            ([0, 1], [(0, 1, 5)]),
            ([2, 2, 2], [(0, 1, 3), (1, 2, 4)]),
            ([0, 1, 2], [(0, 1, 1), (1, 2, 2), (2, 0, 4)]),
            ([1, 1, 0, 0], [(0, 1, 9), (1, 2, 2), (2, 3, 7), (3, 0, 6)]),
            ([0, 2, 0, 2], [(0, 2, 5), (1, 3, 8), (0, 3, 11)]),
            ([1, 0, 1, 2, 1], [(0, 1, 2), (0, 2, 3), (0, 3, 5), (0, 4, 7)]),
            ([2, 1, 2, 1], [(0, 1, 10), (2, 3, 10)]),
            ([0, 0, 1, 1, 2], [(4, 0, 6), (3, 2, 1), (1, 0, 8), (4, 3, 12), (1, 2, 3)]),
        ],
        known=[5, 0, 7],
        tags="Undirected Graph, Filtering, Basic Arithmetic, Connectivity",
        problem="Compute a number from a weighted graph whose nodes are coloured.",
        facts="""Nodes are white, blue or gold, and each edge carries its weight in a box. Edges between
            nodes of different colours are thick and orange; the others are thin and grey.""",
        patterns="""The result is the sum of the weights of the edges whose two ends differ in colour,
            or 0 if there are none.""",
    ),
    Task(
        qid="s8",
        reference=outline_length,
        draw=draw_outline_length,
        panel=(341, 370),
        examples=[[2, 2], [1, 4, 2, 3], [3, 0, 1, 2, 0]],
        cases=[
            [1],
            [3, 1, 3],
            [2, 0, 2],
            [1, 2, 3, 4],
            [5, 5, 5],
            [0, 4, 0],
            [2, 7, 1, 8, 2, 8],
            [6, 3, 0, 0, 1],
        ],
        known=[3, 13, 11],
        tags="Sequence, Path, Grid, Counting, Absolute Value, Boundary",
        problem="Find the length of a route over a row of columns.",
        facts="""Columns of unit squares stand side by side. Orange arrows, one unit each, run from the
            ground at the left over all the columns and back to the ground at the right.""",
        patterns="""The result is the number of arrows: one across each column, including those of height
            0, plus the climb to the first column, every rise or drop between neighbouring columns, and
            the descent from the last column. The undersides of the columns do not count.""",
    ),
]
