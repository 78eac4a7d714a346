"""Where does the loading stop?"""

from random import Random

from benchlib.benchmarks.humaneval_v.diagrams.canvas import GOLD, RED, Canvas
from benchlib.benchmarks.humaneval_v.diagrams.family import Arguments, Rule

UNIT = 22  # pixels for a length of 1
LEFT = 60
LONGEST = 42  # the total length that fits into a panel


def solution(rule: Rule, lengths: list[int], limit: int) -> list[int]:
    """Process a list as the diagram shows.

    Args:
        lengths: A list of positive even integers.
        limit: An odd integer that is greater than each of them, and less than their sum.

    Returns:
        A list of integers.
    """
    return [lengths[place] for place in rule(lengths, limit)]


def stop_before(lengths: list[int], limit: int) -> list[int]:
    """The first block that would pass the limit is not taken, and nor is any block after it."""
    return [place for place in range(len(lengths)) if sum(lengths[: place + 1]) < limit]


def stop_after(lengths: list[int], limit: int) -> list[int]:
    """The first block that passes the limit is still taken, and no block after it is."""
    return [place for place in range(len(lengths)) if sum(lengths[:place]) < limit]


def skip_over(lengths: list[int], limit: int) -> list[int]:
    """A block that would pass the limit is skipped, and each later block is still taken if it fits."""
    taken, room = [], limit
    for place, length in enumerate(lengths):
        if length < room:
            taken.append(place)
            room -= length
    return taken


def invent(random: Random, size: tuple[int, int]) -> Arguments:
    """This many blocks of 2 to 12, and a limit that this many of them stay below."""
    count, fitting = size
    while True:
        lengths = [2 * random.randint(1, 6) for _ in range(count)]
        limit = sum(lengths[:fitting]) + random.randrange(1, lengths[fitting], 2)
        if limit > max(lengths):
            return lengths, limit


def is_telling(lengths: list[int], limit: int) -> bool:
    """Whether two blocks fit after one that does not, which is not simply the longest, and all can be drawn."""
    *fitting, passing = [lengths[place] for place in stop_after(lengths, limit)]
    later_ones_fit = len(skip_over(lengths, limit)) >= len(fitting) + 2
    return later_ones_fit and passing <= max(fitting) and sum(fitting) + passing <= LONGEST


def draw(canvas: Canvas, rule: Rule, lengths: list[int], limit: int) -> None:
    """The list with the blocks that are taken in gold, and those laid end to end against the limit."""
    taken = rule(lengths, limit)
    canvas.text((LEFT + 40, 38), "lengths")
    canvas.row(38, lengths, dict.fromkeys(taken, GOLD), gap=8)
    x = LEFT
    for place in taken:
        width = UNIT * lengths[place]
        canvas.rectangle((x, 116), (x + width, 150), GOLD)
        canvas.text((x + width / 2, 168), lengths[place])
        x += width
    canvas.dashes((LEFT + UNIT * limit, 100), (LEFT + UNIT * limit, 156))
    canvas.text((LEFT + UNIT * limit, 84), f"limit = {limit}", colour=RED)
    canvas.output(solution(rule, lengths, limit))


CATEGORY = "Iteration"
ASPECTS = ["Common Sense", "Dynamic Patterns", "Mathematical Operations"]
RULES = [stop_before, stop_after, skip_over]
PROBLEM = """Go through a list of blocks from the left, and lay those that are taken end to end. A block passes the
    limit if it brings their total length above the limit. Return the lengths that are taken, in order."""
PICTURE = """Each example shades the lengths that are taken. Below, they lie end to end as blocks, and a dashed
    line marks the limit."""
EXAMPLE_SIZES = [(6, 2), (8, 4), (7, 3)]
TEST_SIZES = [
    (2, 1),
    (4, 1),
    (4, 3),
    (5, 2),
    (6, 2),
    (6, 5),
    (7, 3),
    (8, 2),
    (9, 4),
    (10, 3),
    (12, 6),
    (14, 5),
]
PANEL = (1020, 230)
