"""Which number of one list is multiplied by which of the other?"""

from random import Random

from benchlib.benchmarks.humaneval_v.diagrams.canvas import BLUE, Canvas, above, below
from benchlib.benchmarks.humaneval_v.diagrams.family import Arguments, Rule


def solution(rule: Rule, top: list[int], bottom: list[int]) -> int:
    """Compute the number that the diagram shows.

    Args:
        top: The upper row, a non-empty list of positive integers.
        bottom: The lower row, which is just as long.

    Returns:
        An integer.
    """
    return sum(value * bottom[rule(place, len(top))] for place, value in enumerate(top))


def mirrored(place: int, length: int) -> int:
    """The first upper number is joined to the last lower one, the second to the second last, and so on."""
    return length - 1 - place


def one_right(place: int, length: int) -> int:
    """Each upper number is joined to the lower one a place further right, and the last to the first."""
    return (place + 1) % length


def one_left(place: int, length: int) -> int:
    """Each upper number is joined to the lower one a place further left, and the first to the last."""
    return (place - 1) % length


def invent(random: Random, length: int) -> Arguments:
    """Two rows, with no number twice in either."""
    return random.sample(range(1, 10), length), random.sample(range(1, 10), length)


def draw(canvas: Canvas, rule: Rule, top: list[int], bottom: list[int]) -> None:
    """The rows, the lines that pair their numbers, and the sum written out."""
    upper, lower = canvas.row(45, top, gap=20), canvas.row(205, bottom, gap=20)
    terms = []
    for place, value in enumerate(top):
        partner = rule(place, len(top))
        canvas.line([below(upper[place]), above(lower[partner])], BLUE, 3)
        terms.append(f"{value}x{bottom[partner]}")
    canvas.text((canvas.middle, 260), " + ".join(terms), 20)
    canvas.output(solution(rule, top, bottom))


CATEGORY = "Computation"
ASPECTS = ["Data Structures", "Mathematical Operations", "Spatial Transformations"]
RULES = [mirrored, one_right, one_left]
PROBLEM = "Multiply each number of the upper row by the one that it is joined to, and add up the products."
PICTURE = "Each example has two rows of numbers, lines that join them in pairs, and the sum written out."
EXAMPLE_SIZES = [3, 4, 5]
TEST_SIZES = [1, 2, 3, 3, 4, 5, 6, 7, 8, 9]
PANEL = (340, 325)
