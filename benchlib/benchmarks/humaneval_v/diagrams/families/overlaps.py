"""How many intervals must cover a stretch for it to count?"""

from random import Random

from benchlib.benchmarks.humaneval_v.diagrams.canvas import BLUE, GOLD, GREY, Canvas
from benchlib.benchmarks.humaneval_v.diagrams.family import Arguments, Rule

END = 18  # of the number line


def solution(rule: Rule, intervals: list[tuple[int, int]]) -> int:
    """Compute the number that the diagram shows.

    Args:
        intervals: A non-empty list of (start, end) pairs of integers, with 0 <= start < end.

    Returns:
        An integer.
    """
    units = range(max(end for _, end in intervals))
    return sum(rule(sum(start <= unit < end for start, end in intervals)) for unit in units)


def once(depth: int) -> bool:
    """A stretch is shaded where exactly one interval covers it."""
    return depth == 1


def shared(depth: int) -> bool:
    """A stretch is shaded where two or more intervals cover it."""
    return depth >= 2


def covered(depth: int) -> bool:
    """A stretch is shaded where at least one interval covers it."""
    return depth >= 1


def invent(random: Random, count: int) -> Arguments:
    """Intervals of 2 to 6 units."""
    lengths = [random.randint(2, 6) for _ in range(count)]
    starts = [random.randint(0, END - length) for length in lengths]
    return ([(start, start + length) for start, length in zip(starts, lengths, strict=True)],)


def depths(intervals: list[tuple[int, int]]) -> list[int]:
    """How many intervals cover each unit of the line."""
    return [sum(start <= unit < end for start, end in intervals) for unit in range(END)]


def is_telling(intervals: list[tuple[int, int]]) -> bool:
    """Whether it has a gap between intervals, and stretches that are covered once, twice and three times."""
    first, last = min(start for start, _ in intervals), max(end for _, end in intervals)
    return {0, 1, 2, 3} <= set(depths(intervals)[first:last])


def draw(canvas: Canvas, rule: Rule, intervals: list[tuple[int, int]]) -> None:
    """The intervals over a number line, on gold where a stretch counts."""
    xs = [60 + 50 * unit for unit in range(END + 1)]
    top, bottom = 16, 40 + 24 * len(intervals)
    for unit, depth in enumerate(depths(intervals)):
        if rule(depth):
            canvas.rectangle((xs[unit], top), (xs[unit + 1], bottom), GOLD, outline=None)
    for unit, x in enumerate(xs):
        canvas.line([(x, top), (x, bottom)], GREY, 1)
        canvas.text((x, bottom + 16), unit, 20)
    for index, (start, end) in enumerate(intervals):
        y = 34 + 24 * index
        canvas.rectangle((xs[start], y), (xs[end], y + 12), BLUE)
    canvas.output(solution(rule, intervals))


CATEGORY = "Computation"
ASPECTS = ["Geometric Objects", "Mathematical Operations", "Topological Relations"]
RULES = [once, shared, covered]
PROBLEM = "Some intervals lie on a number line. Find the total length of the shaded stretches of the line."
PICTURE = "Each example shows intervals as bars over a number line, shaded stretches, and their total length."
EXAMPLE_SIZES = [4, 4, 5]
TEST_SIZES = [1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 9]
PANEL = (1020, 230)
