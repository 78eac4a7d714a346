"""Which numbers of a list must be smaller than which?"""

from random import Random

from benchlib.benchmarks.humaneval_v.diagrams import inputs
from benchlib.benchmarks.humaneval_v.diagrams.canvas import BLUE, RED, Canvas, above, between
from benchlib.benchmarks.humaneval_v.diagrams.family import Arguments, Rule


def solution(rule: Rule, values: list[int]) -> bool:
    """Check a list as the diagram shows.

    Args:
        values: A list of at least four integers, all different.

    Returns:
        True or False.
    """
    return all(values[tail] < values[head] for tail, head in rule(len(values)))


def zigzag(length: int) -> list[tuple[int, int]]:
    """Arrows lead from the first, third, fifth number and so on to each of their direct neighbours."""
    return [(place + 1, place) if place % 2 else (place, place + 1) for place in range(length - 1)]


def two_on(length: int) -> list[tuple[int, int]]:
    """An arrow leads from each number to the one two places to its right, where there is one."""
    return [(place, place + 2) for place in range(length - 2)]


def mirrored(length: int) -> list[tuple[int, int]]:
    """Arrows lead from the first number to the last, from the second to the second last, and so on through the
    left half. A number in the very middle has no arrow.
    """
    return [(place, length - 1 - place) for place in range(length // 2)]


RULES = [zigzag, two_on, mirrored]


def invent(random: Random, length: int) -> Arguments:
    """A list that passes under one of the rules, and now and then has one of that rule's pairs swapped."""
    rule = random.choice(RULES)
    values = inputs.distinct(random, length)
    while not solution(rule, values):
        for tail, head in rule(length):
            values[tail], values[head] = sorted([values[tail], values[head]])
    if random.random() < 0.3:
        tail, head = random.choice(rule(length))
        values[tail], values[head] = values[head], values[tail]
    return (values,)


def draw(canvas: Canvas, rule: Rule, values: list[int]) -> None:
    """The list with an arrow for each comparison. One that fails is red, and has a cross."""
    cells = canvas.row(130, values, gap=26)
    for tail, head in rule(len(values)):
        inset = 9 if tail < head else -9  # so that two arrows at one cell stay apart
        start, end = above((cells[tail][0] + inset, 130), 23), above((cells[head][0] - inset, 130), 23)
        rise = 14 + 13 * abs(head - tail)
        holds = values[tail] < values[head]
        canvas.arch(start, end, rise, BLUE if holds else RED)
        if not holds:
            canvas.cross(above(between(start, end, 0.5), rise))
    canvas.output(solution(rule, values))


CATEGORY = "Validation"
ASPECTS = ["Data Structures", "Mathematical Operations"]
PROBLEM = (
    "Arrows join some numbers of a list. Say whether every arrow leads from a smaller number to a larger."
)
PICTURE = (
    "Each example shows a list, its arrows and the answer. An arrow to a smaller number is red and crossed."
)
EXAMPLE_SIZES = [5, 6, 7, 5, 6, 7]
TEST_SIZES = [4, 5, 6, 7, 8, 9] * 6
PANEL = (510, 205)
