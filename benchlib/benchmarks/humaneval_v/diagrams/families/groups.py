"""Where is a list cut into groups?"""

from benchlib.benchmarks.humaneval_v.diagrams import inputs
from benchlib.benchmarks.humaneval_v.diagrams.canvas import GOLD, SKY, Canvas, above, below, between
from benchlib.benchmarks.humaneval_v.diagrams.family import Rule


def solution(rule: Rule, values: list[int]) -> list[int]:
    """Process a list as the diagram shows.

    Args:
        values: A non-empty list of positive integers.

    Returns:
        A list of integers.
    """
    return [sum(values[start:end]) for start, end in rule(len(values))]


def from_left(length: int) -> list[tuple[int, int]]:
    """Groups of three are counted off from the left. Any values left over form a shorter last group."""
    return [(start, min(start + 3, length)) for start in range(0, length, 3)]


def from_right(length: int) -> list[tuple[int, int]]:
    """Groups of three are counted off from the right. Any values left over form a shorter first group."""
    return sorted((max(end - 3, 0), end) for end in range(length, 0, -3))


def growing(length: int) -> list[tuple[int, int]]:
    """From the left, the first group has one value, and each further group has one more than the one before.
    Any values left over form a shorter last group.
    """
    starts = [size * (size + 1) // 2 for size in range(length + 1)]
    return [
        (starts[index], min(starts[index + 1], length)) for index in range(length) if starts[index] < length
    ]


def draw(canvas: Canvas, rule: Rule, values: list[int]) -> None:
    """The list, with a bracket from each group to its sum."""
    cells = canvas.row(40, values, gap=14)
    for index, (start, end) in enumerate(rule(len(values))):
        fill = (SKY, GOLD)[index % 2]
        for place in range(start, end):
            canvas.box(cells[place], values[place], fill)
        first, last = cells[start], cells[end - 1]
        left, right = (first[0] - 21, 76), (last[0] + 21, 76)
        canvas.line([above(left, 9), left, right, above(right, 9)])
        middle = between(left, right, 0.5)
        canvas.arrow(middle, below(middle, 30))
        canvas.box(below(middle, 52), sum(values[start:end]), fill)
    canvas.output(solution(rule, values))


CATEGORY = "Aggregation"
ASPECTS = ["Data Structures", "Mathematical Operations", "Spatial Transformations"]
RULES = [from_left, from_right, growing]
PROBLEM = "Cut a list into groups of neighbours, and return the sum of each group, from left to right."
PICTURE = "Brackets and alternating colours mark the groups. An arrow leads from each bracket to its sum."
EXAMPLE_SIZES = [8, 13, 15]
TEST_SIZES = [1, 2, 4, 5, 6, 7, 9, 10, 11, 14, 17, 23]
PANEL = (1020, 200)
invent = inputs.one_list
