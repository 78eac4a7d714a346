"""The families that are drawn as bars, rings and trees."""

import itertools
import math

from .canvas import BLUE, GOLD, GREY, RED, SKY, WHITE, Canvas, Numbers, spaced
from .family import Arguments, DigitList, Family, Rule

Intervals = list[tuple[int, int]]  # their starts and ends
END = 18  # of their number line

# fmt: off


def depths(intervals: Intervals) -> Numbers:
    """How many intervals cover each unit of the number line."""
    return [sum(start <= unit < end for start, end in intervals) for unit in range(END)]


class Water(Family):
    """How high does the water stand over each column?"""

    category = "Computation"
    aspects = ("Geometric Objects", "Mathematical Operations", "Topological Relations")
    problem = "Water stands on top of some columns of unit squares. Count the squares of water."
    picture = "Each example shows grey columns with their heights, blue squares of water, and the number of those."
    example_sizes = (7, 9, 10)
    test_sizes = (3, 4, 5, 6, 7, 8, 9, 10, 12, 15)
    panel = (340, 320)

    def solution(self, rule: Rule, heights: Numbers) -> int:
        """Compute the number that the diagram shows.

        Args:
            heights: The heights of some columns, from left to right. They are positive integers.

        Returns:
            An integer.
        """
        return sum(rule(heights, place) - height for place, height in enumerate(heights))

    def left_wall(self, heights: Numbers, place: int) -> int:
        """Over each column, the water reaches the height of the tallest among it and the columns to its left."""
        return max(heights[: place + 1])

    def right_wall(self, heights: Numbers, place: int) -> int:
        """Over each column, the water reaches the height of the tallest among it and the columns to its right."""
        return max(heights[place:])

    def both_walls(self, heights: Numbers, place: int) -> int:
        """Over each column, the water reaches the lower of two heights: that of the tallest among it and the
        columns to its left, and that of the tallest among it and the columns to its right.
        """
        return min(max(heights[: place + 1]), max(heights[place:]))

    def invent(self, length: int) -> Arguments:
        """Columns of up to seven squares."""
        return (self.digits(length, highest=7),)

    def is_telling(self, heights: Numbers) -> bool:
        """Whether there is one tallest column, with a hollow on each side of it."""
        peak = heights.index(max(heights))
        slopes = (heights[:peak], heights[:peak:-1])  # each from its foot
        return heights.count(heights[peak]) == 1 and all(slope != sorted(slope) for slope in slopes)

    def draw(self, canvas: Canvas, rule: Rule, heights: Numbers) -> None:
        """Grey columns, with blue squares of water on them."""
        for place, x in enumerate(spaced(170, heights, 30)):
            for level in range(rule(heights, place)):
                canvas.box(x, 220 - 30 * level, "", GREY if level < heights[place] else SKY, side=30)
            canvas.text((x, 255), heights[place])


class Overlaps(Family):
    """How many intervals must cover a stretch for it to count?"""

    category = "Computation"
    aspects = ("Geometric Objects", "Mathematical Operations", "Topological Relations")
    problem = "Some intervals lie on a number line. Find the total length of the shaded stretches of the line."
    picture = "Each example shows intervals as bars over a number line, shaded stretches, and their total length."
    example_sizes = (4, 4, 5)
    test_sizes = (1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 9)
    panel = (1020, 230)

    def solution(self, rule: Rule, intervals: Intervals) -> int:
        """Compute the number that the diagram shows.

        Args:
            intervals: A non-empty list of (start, end) pairs of integers, with 0 <= start < end.

        Returns:
            An integer.
        """
        units = range(max(end for _, end in intervals))
        return sum(rule(sum(start <= unit < end for start, end in intervals)) for unit in units)

    def once(self, depth: int) -> bool:
        """A stretch is shaded where exactly one interval covers it."""
        return depth == 1

    def shared(self, depth: int) -> bool:
        """A stretch is shaded where two or more intervals cover it."""
        return depth >= 2

    def covered(self, depth: int) -> bool:
        """A stretch is shaded where at least one interval covers it."""
        return depth >= 1

    def invent(self, count: int) -> Arguments:
        """Intervals of 2 to 6 units."""
        intervals = []
        for length in [self.random.randint(2, 6) for _ in range(count)]:
            start = self.random.randint(0, END - length)
            intervals.append((start, start + length))
        return (intervals,)

    def is_telling(self, intervals: Intervals) -> bool:
        """Whether it has a gap between intervals, and stretches that are covered once, twice and three times."""
        starts, ends = zip(*intervals, strict=True)
        return {0, 1, 2, 3} <= set(depths(intervals)[min(starts) : max(ends)])

    def draw(self, canvas: Canvas, rule: Rule, intervals: Intervals) -> None:
        """The intervals over a number line, on gold where a stretch counts."""
        xs, bottom = range(60, 1000, 50), 40 + 24 * len(intervals)
        for unit, depth in enumerate(depths(intervals)):
            if rule(depth):
                canvas.bar(xs[unit], 16, xs[unit + 1], bottom, GOLD, edge=None)
        for unit, x in enumerate(xs):
            canvas.line((x, 16), (x, bottom), colour=GREY, width=1)
            canvas.text((x, bottom + 16), unit, 20)
        for index, (start, end) in enumerate(intervals):
            canvas.bar(xs[start], 34 + 24 * index, xs[end], 46 + 24 * index, BLUE)


class Loading(Family):
    """Where does the loading stop?"""

    category = "Iteration"
    aspects = ("Common Sense", "Dynamic Patterns", "Mathematical Operations")
    problem = """Go through a list of blocks from the left, and lay those that are taken end to end. A block
        passes the limit if it brings their total length above the limit. Return the lengths that are taken,
        in order."""
    picture = """Each example shades the lengths that are taken. Below, they lie end to end as blocks, and a
        dashed line marks the limit."""
    example_sizes = ((6, 2), (8, 4), (7, 3))
    test_sizes = ((2, 1), (4, 1), (4, 3), (5, 2), (6, 2), (6, 5), (7, 3), (8, 2), (9, 4), (10, 3), (12, 6), (14, 5))
    panel = (1020, 230)

    def solution(self, rule: Rule, lengths: Numbers, limit: int) -> Numbers:
        """Process a list as the diagram shows.

        Args:
            lengths: A list of positive even integers.
            limit: An odd integer that is greater than each of them, and less than their sum.

        Returns:
            A list of integers.
        """
        return [lengths[place] for place in rule(lengths, limit)]

    def stop_before(self, lengths: Numbers, limit: int) -> Numbers:
        """The first block that would pass the limit is not taken, and nor is any block after it."""
        return [place for place in range(len(lengths)) if sum(lengths[: place + 1]) < limit]

    def stop_after(self, lengths: Numbers, limit: int) -> Numbers:
        """The first block that passes the limit is still taken, and no block after it is."""
        return [place for place in range(len(lengths)) if sum(lengths[:place]) < limit]

    def skip_over(self, lengths: Numbers, limit: int) -> Numbers:
        """A block that would pass the limit is skipped, and each later block is still taken if it fits."""
        taken, room = [], limit
        for place, length in enumerate(lengths):
            if length < room:
                taken.append(place)
                room -= length
        return taken

    def invent(self, count: int, fitting: int) -> Arguments:
        """This many blocks of 2 to 12, and a limit that this many of them stay below."""
        while True:
            lengths = [2 * half for half in self.digits(count, highest=6)]
            limit = sum(lengths[:fitting]) + self.random.randrange(1, lengths[fitting], 2)
            if limit > max(lengths):
                return lengths, limit

    def is_telling(self, lengths: Numbers, limit: int) -> bool:
        """Whether two blocks fit after one that does not, which is not simply the longest, and all can be drawn."""
        *fitting, passing = self.solution(self.stop_after, lengths, limit)
        later_ones_fit = len(self.skip_over(lengths, limit)) >= len(fitting) + 2
        return later_ones_fit and passing <= max(fitting) and sum(fitting) + passing <= 42  # the panel holds no more

    def draw(self, canvas: Canvas, rule: Rule, lengths: Numbers, limit: int) -> None:
        """The list with the blocks that are taken in gold, and those laid end to end against the limit."""
        canvas.text((100, 38), "lengths")
        canvas.row(38, lengths, gap=8, fills={(0, place): GOLD for place in rule(lengths, limit)})
        x, unit = 60, 22
        x_of_limit = x + unit * limit
        for length in self.solution(rule, lengths, limit):
            canvas.bar(x, 116, x + unit * length, 150, GOLD)
            canvas.text((x + unit * length / 2, 168), length)
            x += unit * length
        canvas.dashes((x_of_limit, 100), (x_of_limit, 156))
        canvas.text((x_of_limit, 84), f"limit = {limit}", colour=RED)


class Ring(Family):
    """Which way, and how far, does each hop round a ring go?"""

    category = "Iteration"
    aspects = ("Dynamic Patterns", "Geometric Objects")
    problem = """Start at the top of a ring of numbers, and hop round it the given number of times. Return the
        number at the start and each number landed on, in order. A number may be landed on more than once."""
    picture = "Each example shows a ring with its top number in gold, an arrow for each hop, and the numbers visited."
    example_sizes = ((7, 2), (8, 4), (9, 4))
    test_sizes = ((5, 1), (5, 4), (6, 2), (6, 7), (7, 5), (8, 3), (9, 9), (10, 6), (12, 8), (13, 12))
    panel = (340, 415)

    def solution(self, rule: Rule, ring: Numbers, hops: int) -> Numbers:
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

    def clockwise(self, hop: int) -> int:
        """Every hop goes two places clockwise."""
        return 2

    def anticlockwise(self, hop: int) -> int:
        """Every hop goes two places anticlockwise."""
        return -2

    def growing(self, hop: int) -> int:
        """All hops go clockwise. The first goes one place, and each further hop goes one place more than the last."""
        return hop

    def draw(self, canvas: Canvas, rule: Rule, ring: Numbers, hops: int) -> None:
        """The ring, with the start in gold and an arrow for each hop."""
        visited, points = self.solution(rule, ring, hops), {}
        for place, value in enumerate(ring):
            angle = place / len(ring) * math.tau
            points[value] = (170 + 135 * math.sin(angle), 205 - 135 * math.cos(angle))
            canvas.disc(points[value], value, GOLD if place == 0 else SKY if value in visited else WHITE)
        for start, end in itertools.pairwise(visited):
            canvas.hop(points[start], points[end])
        canvas.text((170, 24), f"hops = {hops}")


class TreeSum(DigitList):
    """Which nodes of a tree are added up?"""

    category = "Aggregation"
    aspects = ("Data Structures", "Mathematical Operations", "Topological Relations")
    problem = "Add up the shaded nodes of a binary tree, which is given level by level."
    picture = "Each example is a tree in which some nodes are shaded, with their sum below it."
    example_sizes = (6, 9, 12, 15)
    test_sizes = (3, 4, 5, 7, 8, 10, 11, 14, 16, 21)
    panel = (510, 320)

    def solution(self, rule: Rule, nodes: Numbers) -> int:
        """Compute the number that the diagram shows.

        Args:
            nodes: The values of a binary tree of at least three nodes, level by level and from left to right.
                The children of node i are the nodes 2 * i + 1 and 2 * i + 2, where those exist.

        Returns:
            An integer.
        """
        return sum(value for index, value in enumerate(nodes) if rule(index, len(nodes)))

    def leaves(self, index: int, count: int) -> bool:
        """The shaded nodes are those that have no child."""
        return 2 * index + 1 >= count

    def left_children(self, index: int, count: int) -> bool:
        """The shaded nodes are those that are the left child of their parent. The root is not shaded."""
        return index % 2 == 1

    def level_ends(self, index: int, count: int) -> bool:
        """The shaded nodes are the rightmost node of each level, those of the top and the bottom level included."""
        ends_a_full_level = (index + 2).bit_count() == 1
        return ends_a_full_level or index == count - 1

    def draw(self, canvas: Canvas, rule: Rule, nodes: Numbers) -> None:
        """The tree, with the nodes that count in gold. Each level shares the panel's width out evenly."""
        levels = [(2**depth, 38 + 68 * depth) for depth in range(4)]
        points = [(15 + 480 * (place + 0.5) / count, y) for count, y in levels for place in range(count)]
        for index in range(1, len(nodes)):
            canvas.line(points[index], points[(index - 1) // 2])
        for index, value in enumerate(nodes):
            canvas.disc(points[index], value, GOLD if rule(index, len(nodes)) else WHITE)
