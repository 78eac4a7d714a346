"""Iteration tasks: repeat a step and report where it ends."""

from draw import BLUE, GOLD, GREY, INK, RED, SKY, WHITE, Canvas, polar
from spec import Task


def funnel(values: list[int]) -> int:
    """Carry out the process that the diagram shows.

    Args:
        values: A list of at least two integers.

    Returns:
        An integer.
    """
    sign = 1
    while len(values) > 1:
        values = [values[i] + sign * values[i + 1] for i in range(len(values) - 1)]
        sign = -sign
    return values[0]


def draw_funnel(c: Canvas, out: int, values: list[int]) -> None:
    for depth in range(len(values)):
        sign, colour = (1, BLUE) if depth % 2 == 0 else (-1, RED)
        left, y = 256 - 48 * (len(values) - 1), 45 + 95 * depth
        for i, value in enumerate(values):
            x = left + 96 * i
            if i:
                c.text((x - 48, y), "+" if sign == 1 else "−", 30, colour, True)
                for start in (x - 96, x):
                    c.arrow((start, y), (x - 48, y + 95), colour, trim=30)
            c.disc((x, y), 26, GOLD if len(values) == 1 else WHITE, value)
        values = [values[i] + sign * values[i + 1] for i in range(len(values) - 1)]
    c.result((256, 490), out)


def bounce(width: int, height: int, steps: int) -> list[int]:
    """Carry out the process that the diagram shows.

    Args:
        width: The width of the area, at least 1.
        height: The height of the area, at least 1.
        steps: The number of steps, at least 1.

    Returns:
        A position as the list [x, y].
    """
    return [side - abs(steps % (2 * side) - side) for side in (width, height)]


def draw_bounce(c: Canvas, out: list[int], width: int, height: int, steps: int) -> None:
    c.text((256, 30), f"width = {width}, height = {height}, steps = {steps}", 22)
    at = c.plane(266 - 38 * width, 320, width, height, 76)
    c.line([at[0, 0], at[width, 0], at[width, height], at[0, height], at[0, 0]], INK, 4)
    path = [at[tuple(bounce(width, height, i))] for i in range(steps + 1)]
    moves = [{path[i], path[i + 1]} for i in range(steps)]
    for i, move in enumerate(moves):
        colour = RED if move in moves[:i] else BLUE
        c.arrow(path[i], path[i + 1], colour, 4, bend=12 if moves.count(move) > 1 else 0, trim=8)
    c.disc(path[0], 9, INK)
    c.disc(path[-1], 11, GOLD)
    c.result((256, 395), out)


def merge_stack(values: list[int]) -> list[int]:
    """Carry out the process that the diagram shows.

    Args:
        values: A non-empty list of positive integers.

    Returns:
        A list of integers, the bottom one first.
    """
    stack = []
    for value in values:
        while stack and stack[-1] == value:
            value = stack.pop() + 1
        stack.append(value)
    return stack


def draw_merge_stack(c: Canvas, out: list[int], values: list[int]) -> None:
    frames, stack = [], []
    for value in values:
        stack = [*stack, value]
        frames.append((stack, True))
        while len(stack) > 1 and stack[-1] == stack[-2]:
            stack = [*stack[:-2], stack[-1] + 1]
            frames.append((stack, False))
    c.text((230, 30), f"values = {values}")
    c.result((830, 30), out)
    for i, (stack, pushed) in enumerate(frames):
        x, top = 40 + 110 * i, 340 - 42 * len(stack)
        c.line([(x - 6, 120), (x - 6, 346), (x + 62, 346), (x + 62, 120)], GREY)
        pair = len(stack) > 1 and stack[-1] == stack[-2]
        for j, value in enumerate(stack):
            c.box(x, 298 - 42 * j, 56, 42, GOLD if pair and j >= len(stack) - 2 else SKY, value)
        if pushed:
            c.text((x + 28, 72), stack[-1], 22, BLUE, True)
            c.arrow((x + 28, 88), (x + 28, top - 4), BLUE)
        if pair:
            c.arrow((x + 60, top + 42), (x + 107, top + 63), RED, 4)


def hop_ring(values: list[int], steps: int) -> list[int]:
    """Carry out the process that the diagram shows.

    Args:
        values: At least three positive integers, placed clockwise from the top.
        steps: The number of steps, at least 1.

    Returns:
        A list of integers, read clockwise from the top.
    """
    values, position = values[:], 0
    for _ in range(steps):
        distance = values[position]
        values[position] += 1
        position = (position + distance) % len(values)
    return values


def draw_hop_ring(c: Canvas, out: list[int], values: list[int], steps: int) -> None:
    c.text((290, 30), f"values = {values}, steps = {steps}")
    c.result((820, 30), out)
    n, position, previous = len(values), 0, None
    for step in range(steps + 1):
        centre, state = (106 + 203 * step, 160), hop_ring(values, step)
        at = [polar(centre, 68, i / n) for i in range(n)]
        target = (position + state[position]) % n
        c.disc(centre, 68, None)
        for i, value in enumerate(state):
            c.disc(at[i], 20, GOLD if i == position else SKY if i == previous else WHITE, value)
        if step < steps:
            bend = -14 if state[position] % n < n / 2 else 14
            c.arrow(at[position], at[target], RED, 4, bend, trim=23)
        c.text((centre[0], 270), f"step {step}" if step else "start", 20)
        previous, position = position, target


TASKS = [
    Task(
        qid="s13",
        reference=funnel,
        draw=draw_funnel,
        panel=(512, 525),
        examples=[[7, 2, 4, 1, 3], [1, 5, 8, 2]],
        cases=[
            [3, 4],
            [5, 1, 2],
            [1, 2, 3, 4],
            [2, 9, 6],
            [9, 0, 4, 7, 1],
            [4, 4, 4, 4],
            [8, 3, 1, 6, 2, 5],
            [10, -2, 7, 0, 3, 1, 12],
        ],
        known=[7, 3, -4],
        tags="Sequence, Arrow, Alternation, Layering, Basic Arithmetic, Adjacency",
        problem="Shrink a list row by row until one number is left.",
        facts="""Rows of circles form an inverted triangle, with arrows from each two neighbours to the
            circle below them. Plus signs stand between the circles of the first and third rows, and minus
            signs between those of the second and fourth.""",
        patterns="""Each round replaces the list with one number per pair of neighbours. The first round
            adds them, the second takes the left one minus the right one, and the two operations keep
            alternating. The result is the last remaining number, which may be negative.""",
    ),
    Task(
        qid="s14",
        reference=bounce,
        draw=draw_bounce,
        panel=(512, 430),
        examples=[(5, 3, 9), (4, 2, 5)],
        cases=[
            (6, 4, 3),
            (5, 2, 7),
            (3, 3, 4),
            (4, 3, 4),
            (2, 5, 9),
            (1, 1, 6),
            (7, 4, 23),
            (6, 3, 14),
            (10, 7, 101),
        ],
        known=[[3, 3], [3, 1], [2, 2]],
        tags="Path, Coordinate System, Arrow, Diagonal, Reflection, Boundary",
        problem="Find where a point moving inside a rectangle is after a number of steps.",
        facts="""A chain of diagonal arrows, one per step, leads from a black dot at the origin to a gold
            dot. It turns at the walls, and in the second example it doubles back from a corner.""",
        patterns="""The point starts at (0, 0) and each step changes both x and y by 1, at first upwards
            and to the right. The x direction reverses on reaching x = 0 or the width, and the y direction
            on reaching y = 0 or the height; in a corner both reverse. The result is the final position.""",
    ),
    Task(
        qid="s15",
        reference=merge_stack,
        draw=draw_merge_stack,
        panel=(1024, 370),
        examples=[[7, 4, 3, 3, 2, 5, 1], [2, 6, 6, 2, 8, 8, 4]],
        cases=[
            [1, 1],
            [3, 2, 1, 1],
            [4, 5, 4],
            [9],
            [2, 2, 2],
            [5, 5, 5, 5],
            [1, 2, 2, 3, 7, 7],
            [6, 3, 3, 4, 5, 1, 10, 10],
        ],
        known=[[2], [4], [4, 5, 4]],
        tags="Stack, Stacking, Value Comparison, Propagation, Adjacency",
        problem="Drop numbers onto a stack, where some of them merge, and return the final stack.",
        facts="""Snapshots of a stack run from left to right, and blue arrows drop the values in one at a
            time. When the top two blocks are equal they are gold, and an orange arrow leads to a snapshot
            in which they are one block.""",
        patterns="""Push the values in order. Whenever the top two blocks are equal, replace them with one
            block whose value is greater by 1, and repeat this for as long as it applies before the next
            push. Equal blocks that do not touch stay apart. Return the stack from bottom to top.""",
    ),
    Task(
        qid="s16",
        reference=hop_ring,
        draw=draw_hop_ring,
        panel=(1024, 300),
        examples=[([2, 4, 3, 1, 6], 4), ([3, 5, 1, 7, 4, 2], 4)],
        cases=[
            ([1, 1, 1], 2),
            ([2, 5, 1, 3], 3),
            ([4, 2, 7], 1),
            ([1, 2, 3, 4, 5], 4),
            ([2, 1, 2, 1], 5),
            ([7, 3, 9, 2, 4, 1], 6),
            ([3, 1, 2], 4),
            ([5, 2, 8, 1, 1, 3, 6], 12),
        ],
        known=[[2, 2, 1], [3, 5, 2, 4], [5, 2, 7]],
        tags="Sequence, Circle, Arrow, Cycle, Linear Increment, Shifting",
        problem="Move a token around a ring of numbers that change as it goes, and return the numbers.",
        facts="""Snapshots show the ring at the start and after each step. The token's cell is gold, an
            arrow points to its next cell, and the cell that it has just left is blue.""",
        patterns="""The token starts on the first value, at the top. In each step it moves clockwise by as
            many cells as the value it stands on, wrapping around the ring, and then the value of the cell
            it started that step on grows by 1. Return the values after the given number of steps.""",
    ),
]
