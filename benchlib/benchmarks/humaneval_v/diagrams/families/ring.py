"""Which way, and how far, does each hop round a ring go?"""

import itertools
import math
from random import Random

from benchlib.benchmarks.humaneval_v.diagrams import inputs
from benchlib.benchmarks.humaneval_v.diagrams.canvas import GOLD, SKY, WHITE, Canvas, Point
from benchlib.benchmarks.humaneval_v.diagrams.family import Arguments, Rule

RADIUS = 135


def solution(rule: Rule, ring: list[int], hops: int) -> list[int]:
    """Process a ring of numbers as the diagram shows.

    Args:
        ring: At least five integers, clockwise from the top.
        hops: A positive integer.

    Returns:
        A list of integers.
    """
    place, visited = 0, [ring[0]]
    for hop in range(1, hops + 1):
        place = (place + rule(hop)) % len(ring)
        visited.append(ring[place])
    return visited


def clockwise(hop: int) -> int:
    """Every hop goes two places clockwise."""
    return 2


def anticlockwise(hop: int) -> int:
    """Every hop goes two places anticlockwise."""
    return -2


def growing(hop: int) -> int:
    """All hops go clockwise. The first goes one place, and each further hop goes one place more than the last."""
    return hop


def invent(random: Random, size: tuple[int, int]) -> Arguments:
    """A ring of this length, and this number of hops."""
    length, hops = size
    return inputs.distinct(random, length), hops


def position(canvas: Canvas, share: float) -> Point:
    """The point that lies this share of the ring clockwise from the top."""
    return canvas.middle + RADIUS * math.sin(share * math.tau), 205 - RADIUS * math.cos(share * math.tau)


def draw(canvas: Canvas, rule: Rule, ring: list[int], hops: int) -> None:
    """The ring, with the start in gold and an arrow for each hop."""
    visited = solution(rule, ring, hops)
    points = {value: position(canvas, place / len(ring)) for place, value in enumerate(ring)}
    fills = dict.fromkeys(visited, SKY) | {ring[0]: GOLD}
    for value, point in points.items():
        canvas.disc(point, value, fills.get(value, WHITE))
    for start, end in itertools.pairwise(visited):
        canvas.arrow(points[start], points[end], gap=23)
    canvas.text((canvas.middle, 24), f"hops = {hops}")
    canvas.output(visited)


CATEGORY = "Iteration"
ASPECTS = ["Dynamic Patterns", "Geometric Objects"]
RULES = [clockwise, anticlockwise, growing]
PROBLEM = """Start at the top of a ring of numbers, and hop round it the given number of times. Return the number at
    the start and each number landed on, in order. A number may be landed on more than once."""
PICTURE = (
    "Each example shows a ring with its top number in gold, an arrow for each hop, and the numbers visited."
)
EXAMPLE_SIZES = [(7, 2), (8, 4), (9, 4)]
TEST_SIZES = [(5, 1), (5, 4), (6, 2), (6, 7), (7, 5), (8, 3), (9, 9), (10, 6), (12, 8), (13, 12)]
PANEL = (340, 415)
