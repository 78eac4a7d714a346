"""Which two numbers merge at each step?"""

from benchlib.benchmarks.humaneval_v.diagrams import inputs
from benchlib.benchmarks.humaneval_v.diagrams.canvas import BLUE, GREEN, INK, RED, Canvas, above, below
from benchlib.benchmarks.humaneval_v.diagrams.family import Rule

COLOURS = [BLUE, RED, GREEN, INK]


def solution(rule: Rule, values: list[int]) -> list[list[int]]:
    """Process a list as the diagram shows.

    Args:
        values: The top row, a list of positive integers. Its length is 2, 4, 8 or a higher power of two.

    Returns:
        The rows below the top row, from the highest to the lowest.
    """
    rows, row = [], values
    while len(row) > 1:
        pairs = [rule(place, len(row)) for place in range(len(row) // 2)]
        row = [row[left] + row[right] for left, right in pairs]
        rows.append(row)
    return rows


def neighbours(place: int, length: int) -> tuple[int, int]:
    """The new row starts with the sum of the first and second number, then that of the third and fourth, and so on."""
    return 2 * place, 2 * place + 1


def folded(place: int, length: int) -> tuple[int, int]:
    """The new row starts with the sum of the first and the last number, then that of the second and the second
    last, and so on.
    """
    return place, length - 1 - place


def halves(place: int, length: int) -> tuple[int, int]:
    """The row is cut into two halves. The new row starts with the sum of their first numbers, then that of their
    second numbers, and so on.
    """
    return place, length // 2 + place


def draw(canvas: Canvas, rule: Rule, values: list[int]) -> None:
    """Each row, with lines of one colour from two numbers to their sum."""
    rows = solution(rule, values)
    upper = canvas.row(40, values, gap=18)
    for depth, row in enumerate(rows, 1):
        lower = canvas.row(40 + 135 * depth, row, gap=18)
        for place, cell in enumerate(lower):
            for source in rule(place, len(upper)):
                canvas.line([below(upper[source]), above(cell)], COLOURS[place], 3)
        upper = lower
    canvas.output(rows)


CATEGORY = "Iteration"
ASPECTS = ["Data Structures", "Dynamic Patterns", "Mathematical Operations"]
RULES = [neighbours, folded, halves]
PROBLEM = """Add a row's numbers in pairs, which gives a new row of half the length. Repeat this until a row has one
    number. Return all the new rows, in order."""
PICTURE = "Each example shows the rows from top to bottom. Two lines of one colour join each pair to its sum."
EXAMPLE_SIZES = [4, 8]
TEST_SIZES = [2, 4, 4, 4, 8, 8, 8, 16, 16, 32]
PANEL = (510, 530)
invent = inputs.one_list
