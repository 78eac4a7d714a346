"""Validation tasks: decide whether a figure obeys a rule."""

from draw import BLUE, GOLD, GREY, INK, PALE, RED, SKY, WHITE, Canvas, Point, polar
from spec import Task

# The places of a die's pips, on a 3 by 3 grid numbered row by row.
PIPS = {1: [4], 2: [2, 6], 3: [2, 4, 6], 4: [0, 2, 6, 8], 5: [0, 2, 4, 6, 8], 6: [0, 2, 3, 5, 6, 8]}


def verdict(c: Canvas, at: Point, good: bool) -> None:
    c.text(at, "✓" if good else "✗", 30, BLUE if good else RED, True)


def domino_chain(tiles: list[tuple[int, int]]) -> bool:
    """Check a row of tiles against the rule that the diagram shows.

    Args:
        tiles: At least two tiles from left to right, each as (left half, right half), from 1 to 6.

    Returns:
        True or False, as in the diagram.
    """
    return all(tiles[i][1] + tiles[i + 1][0] == 7 for i in range(len(tiles) - 1))


def draw_domino_chain(c: Canvas, out: bool, tiles: list[tuple[int, int]]) -> None:
    for i, tile in enumerate(tiles):
        left = 35 + 190 * i
        for side, pips in enumerate(tile):
            x = left + 76 * side
            c.box(x, 22, 76, 76, WHITE if (i, side) in ((0, 0), (len(tiles) - 1, 1)) else GOLD)
            for pip in PIPS[pips]:
                c.disc((x + 17 + 21 * (pip % 3), 39 + 21 * (pip // 3)), 7, INK)
        if i:
            c.line([(left - 76, 104), (left - 76, 118), (left + 38, 118), (left + 38, 104)])
            c.text((left - 36, 144), tiles[i - 1][1] + tile[0], 26)
            verdict(c, (left, 144), domino_chain([tiles[i - 1], tile]))
    c.result((900, 60), out)


def chords_apart(n: int, pairs: list[tuple[int, int]]) -> bool:
    """Check a figure against the rule that the diagram shows.

    Args:
        n: The number of points, numbered from 0.
        pairs: A non-empty list of pairs of points. No point is used twice.

    Returns:
        True or False, as in the diagram.
    """
    spans = [sorted(pair) for pair in pairs]
    return not any(a < c < b < d for a, b in spans for c, d in spans)


def draw_chords_apart(c: Canvas, out: bool, n: int, pairs: list[tuple[int, int]]) -> None:
    at = [polar((170, 170), 130, i / n) for i in range(n)]
    c.disc((170, 170), 130)
    for pair in pairs:
        clear = all(chords_apart(n, [pair, other]) for other in pairs)
        c.line([at[pair[0]], at[pair[1]]], BLUE if clear else RED, 3 if clear else 7)
    for i in range(n):
        c.disc(at[i], 18, SKY if any(i in pair for pair in pairs) else WHITE, i)
    c.result((170, 350), out)


def tower_stands(blocks: list[tuple[int, int]]) -> bool:
    """Check a figure against the rule that the diagram shows.

    Args:
        blocks: At least two blocks, the bottom one first, each as (left x, right x) with left < right.

    Returns:
        True or False, as in the diagram.
    """
    return all(blocks[i - 1][0] < sum(blocks[i]) / 2 < blocks[i - 1][1] for i in range(1, len(blocks)))


def draw_tower_stands(c: Canvas, out: bool, blocks: list[tuple[int, int]]) -> None:
    for x in range(9):
        c.line([(25 + 33 * x, 20), (25 + 33 * x, 250)], PALE)
        c.text((25 + 33 * x, 270), x, 18)
    c.line([(15, 251), (299, 251)], GREY, 4)
    for i, (left, right) in enumerate(blocks):
        good = i == 0 or tower_stands(blocks[i - 1 : i + 1])
        c.box(25 + 33 * left, 195 - 55 * i, 33 * (right - left), 55, SKY if good else GOLD)
        if i:
            x, y = 25 + 16.5 * (left + right), 222 - 55 * i
            c.arrow((x, y), (x, y + 50), BLUE if good else RED, 4)
            c.disc((x, y), 6, INK)
            verdict(c, (314, y), good)
    c.result((170, 315), out)


def fresh_edges(moves: str) -> bool:
    """Check a walk against the rule that the diagram shows.

    Args:
        moves: A non-empty string of unit moves: U (up), D (down), L (left) and R (right).

    Returns:
        True or False, as in the diagram.
    """
    steps = {"U": 1j, "D": -1j, "L": -1, "R": 1}
    position, edges = 0j, set()
    for move in moves:
        edges.add(frozenset((position, position + steps[move])))
        position += steps[move]
    return len(edges) == len(moves)


def draw_fresh_edges(c: Canvas, out: bool, moves: str) -> None:
    c.text((170, 30), f'"{moves}"')
    for i in range(4):
        c.line([(58 + 75 * i, 65), (58 + 75 * i, 290)], PALE)
    for j in range(4):
        c.line([(58, 65 + 75 * j), (283, 65 + 75 * j)], PALE)
    path = [(58, 215)]
    for move in moves:
        dx, dy = {"U": (0, -75), "D": (0, 75), "L": (-75, 0), "R": (75, 0)}[move]
        path.append((path[-1][0] + dx, path[-1][1] + dy))
    edges = [{path[i], path[i + 1]} for i in range(len(moves))]
    for i, edge in enumerate(edges):
        bend = 0
        if edges.count(edge) > 1:
            first = edges.index(edge)
            bend = -13 if i != first and path[i] == path[first] else 13
        c.arrow(path[i], path[i + 1], RED if bend else BLUE, 4, bend, trim=7)
    c.disc(path[0], 8, INK)
    c.result((170, 325), out)


TASKS = [
    Task(
        qid="s21",
        reference=domino_chain,
        draw=draw_domino_chain,
        panel=(1024, 175),
        examples=[
            [(3, 2), (5, 6), (1, 4), (3, 1)],
            [(1, 4), (4, 5), (2, 6)],
            [(5, 1), (6, 2), (3, 3), (4, 2)],
        ],
        cases=[
            [(1, 2), (5, 3)],
            [(1, 2), (2, 3)],
            [(6, 6), (1, 1), (6, 4)],
            [(2, 3), (4, 5), (2, 1), (5, 5)],
            [(4, 3), (3, 4)],
            [(2, 5), (2, 5), (2, 5), (2, 2)],
            [(1, 6), (2, 4), (3, 1)],
            [(5, 4), (3, 3), (4, 1), (6, 2), (5, 6)],
            [(3, 1), (6, 2), (1, 4), (3, 5)],
        ],
        known=[True, False, True],
        tags="Dominoes, Sequence, Counting, Basic Arithmetic, Adjacency",
        problem="Decide whether a row of dominoes is valid.",
        facts="""A bracket joins the facing halves of each two neighbouring dominoes and gives their total
            number of pips. Totals of 7 have a tick; the totals 8 and 5 have a cross.""",
        patterns="""The row is valid when the right half of every tile and the left half of the next add up
            to exactly 7. Tiles are not turned around, and the two outer ends do not matter.""",
    ),
    Task(
        qid="s22",
        reference=chords_apart,
        draw=draw_chords_apart,
        panel=(341, 385),
        examples=[
            (10, [(9, 1), (2, 8), (3, 6)]),
            (8, [(0, 4), (2, 5), (6, 7)]),
            (10, [(1, 4), (3, 8), (5, 7), (9, 2)]),
        ],
        cases=[
            (4, [(0, 1), (2, 3)]),
            (4, [(0, 2), (1, 3)]),
            (6, [(5, 0), (4, 1), (3, 2)]),
            (5, [(1, 3)]),
            (6, [(4, 1), (5, 2)]),
            (12, [(0, 5), (6, 7), (8, 9), (4, 11)]),
            (12, [(11, 2), (0, 1), (3, 9), (7, 4)]),
            (9, [(2, 7), (0, 1), (8, 3)]),
            (20, [(1, 18), (3, 6), (8, 15), (10, 12)]),
        ],
        known=[True, False, True],
        tags="Circle, Line, Point, Intersection",
        problem="Decide whether a set of chords of a circle is valid.",
        facts="""The points are numbered clockwise around a circle, and each pair is a straight chord.
            Chords that cross another are thick and orange; the rest are thin and blue.""",
        patterns="""The figure is valid when no two chords cross. Two chords cross when exactly one end of
            one lies between the ends of the other. The order within a pair does not matter, and points may
            be left unused.""",
    ),
    Task(
        qid="s23",
        reference=tower_stands,
        draw=draw_tower_stands,
        panel=(341, 350),
        examples=[
            [(1, 3), (0, 5), (2, 7), (4, 8)],
            [(0, 8), (1, 4), (3, 8), (4, 6)],
            [(4, 8), (2, 6), (2, 4)],
        ],
        cases=[
            [(0, 4), (1, 3)],
            [(0, 4), (3, 9)],
            [(0, 4), (2, 6)],
            [(3, 5), (0, 8)],
            [(0, 3), (1, 4), (2, 5), (3, 6)],
            [(0, 10), (1, 3), (2, 8)],
            [(5, 9), (3, 7), (4, 6)],
            [(4, 8), (3, 6), (2, 5)],
            [(2, 9), (3, 8), (4, 7), (1, 5)],
            [(10, 20), (15, 24), (21, 23)],
        ],
        known=[True, False, False],
        tags="Balance, Interval, Rectangle, Stacking, Value Comparison, Boundary",
        problem="Decide whether a tower of blocks is valid.",
        facts="""An arrow points down from the centre of each block but the lowest. The block has a tick if
            its arrow enters the block below, and a cross if it misses that block or runs along its edge.""",
        patterns="""The tower is valid when the midpoint of every block but the lowest lies strictly between
            the left and right ends of the block directly below. A midpoint, which may be a half-integer,
            exactly above an end is invalid. The weight of higher blocks plays no part.""",
    ),
    Task(
        qid="s24",
        reference=fresh_edges,
        draw=draw_fresh_edges,
        panel=(341, 360),
        examples=["RRULDDR", "URRDUR", "RULDRRU"],
        cases=["RRU", "RL", "URDL", "URDLU", "RRUULDDD", "UUURRLD", "D", "RULDLDRU", "RRULDRD", "LLDDRRUL"],
        known=[True, False, True, False],
        tags="Path, String, Grid, Arrow, Overlap, Intersection",
        problem="Decide whether a walk on a square lattice is valid.",
        facts="""Each walk is a chain of unit arrows from a black dot. Where two arrows run along the same
            segment, both are orange. The valid walk crosses itself at a point.""",
        patterns="""A walk is valid when it uses no unit segment twice, whether in the same or the opposite
            direction. It may visit a lattice point more than once.""",
    ),
]
