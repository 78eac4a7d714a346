"""The families that are drawn as bars, rings and trees."""

import itertools
import math
from random import Random

from .canvas import BLUE, GOLD, GREY, RED, SKY, WHITE, Canvas, Point
from .family import Arguments, Family, Rule, distinct

# fmt: off


class Water(Family):
    """How high does the water stand over each column?"""

    category = "Computation"
    aspects = ("Geometric Objects", "Mathematical Operations", "Topological Relations")
    rule_names = ("left_wall", "right_wall", "both_walls")
    problem = "Water stands on top of some columns of unit squares. Count the squares of water."
    picture = """Each example shows grey columns with their heights, blue squares of water, and the number of
        those."""
    example_sizes = (7, 9, 10)
    test_sizes = (3, 4, 5, 6, 7, 8, 9, 10, 12, 15)
    panel = (340, 320)
    UNIT = 30  # pixels
    GROUND = 235

    def solution(self, rule: Rule, heights: list[int]) -> int:
        """Compute the number that the diagram shows.

        Args:
            heights: The heights of some columns, from left to right. They are positive integers.

        Returns:
            An integer.
        """
        return sum(rule(heights, place) - height for place, height in enumerate(heights))

    def left_wall(self, heights: list[int], place: int) -> int:
        """Over each column, the water reaches the height of the tallest among it and the columns to its left."""
        return max(heights[: place + 1])

    def right_wall(self, heights: list[int], place: int) -> int:
        """Over each column, the water reaches the height of the tallest among it and the columns to its right."""
        return max(heights[place:])

    def both_walls(self, heights: list[int], place: int) -> int:
        """Over each column, the water reaches the lower of two heights: that of the tallest among it and the
        columns to its left, and that of the tallest among it and the columns to its right.
        """
        return min(max(heights[: place + 1]), max(heights[place:]))

    def invent(self, random: Random, length: int) -> Arguments:
        """Columns of up to seven squares."""
        return ([random.randint(1, 7) for _ in range(length)],)

    def is_telling(self, heights: list[int]) -> bool:
        """Whether there is one tallest column, with a hollow on each side of it."""
        peak = heights.index(max(heights))
        hollows = [place for place, height in enumerate(heights) if self.both_walls(heights, place) > height]
        return heights.count(max(heights)) == 1 and bool(hollows) and hollows[0] < peak < hollows[-1]

    def draw(self, canvas: Canvas, rule: Rule, heights: list[int]) -> None:
        """Grey columns, with blue squares of water on them."""
        for place, height in enumerate(heights):
            x = canvas.middle + (place - (len(heights) - 1) / 2) * self.UNIT
            for level in range(rule(heights, place)):
                y = self.GROUND - (level + 0.5) * self.UNIT
                canvas.box((x, y), fill=GREY if level < height else SKY, side=self.UNIT)
            canvas.text((x, self.GROUND + 20), height)


class Overlaps(Family):
    """How many intervals must cover a stretch for it to count?"""

    category = "Computation"
    aspects = ("Geometric Objects", "Mathematical Operations", "Topological Relations")
    rule_names = ("once", "shared", "covered")
    problem = """Some intervals lie on a number line. Find the total length of the shaded stretches of the
        line."""
    picture = """Each example shows intervals as bars over a number line, shaded stretches, and their total
        length."""
    example_sizes = (4, 4, 5)
    test_sizes = (1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 9)
    panel = (1020, 230)
    END = 18  # of the number line

    def solution(self, rule: Rule, intervals: list[tuple[int, int]]) -> int:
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

    def invent(self, random: Random, count: int) -> Arguments:
        """Intervals of 2 to 6 units."""
        lengths = [random.randint(2, 6) for _ in range(count)]
        starts = [random.randint(0, self.END - length) for length in lengths]
        return ([(start, start + length) for start, length in zip(starts, lengths, strict=True)],)

    def depths(self, intervals: list[tuple[int, int]]) -> list[int]:
        """How many intervals cover each unit of the line."""
        return [sum(start <= unit < end for start, end in intervals) for unit in range(self.END)]

    def is_telling(self, intervals: list[tuple[int, int]]) -> bool:
        """Whether it has a gap between intervals, and stretches that are covered once, twice and three times."""
        first, last = min(start for start, _ in intervals), max(end for _, end in intervals)
        return {0, 1, 2, 3} <= set(self.depths(intervals)[first:last])

    def draw(self, canvas: Canvas, rule: Rule, intervals: list[tuple[int, int]]) -> None:
        """The intervals over a number line, on gold where a stretch counts."""
        xs = [60 + 50 * unit for unit in range(self.END + 1)]
        top, bottom = 16, 40 + 24 * len(intervals)
        for unit, depth in enumerate(self.depths(intervals)):
            if rule(depth):
                canvas.rectangle((xs[unit], top), (xs[unit + 1], bottom), GOLD, outline=None)
        for unit, x in enumerate(xs):
            canvas.line([(x, top), (x, bottom)], GREY, 1)
            canvas.text((x, bottom + 16), unit, 20)
        for index, (start, end) in enumerate(intervals):
            y = 34 + 24 * index
            canvas.rectangle((xs[start], y), (xs[end], y + 12), BLUE)


class Loading(Family):
    """Where does the loading stop?"""

    category = "Iteration"
    aspects = ("Common Sense", "Dynamic Patterns", "Mathematical Operations")
    rule_names = ("stop_before", "stop_after", "skip_over")
    problem = """Go through a list of blocks from the left, and lay those that are taken end to end. A block
        passes the limit if it brings their total length above the limit. Return the lengths that are taken,
        in order."""
    picture = """Each example shades the lengths that are taken. Below, they lie end to end as blocks, and a
        dashed line marks the limit."""
    example_sizes = ((6, 2), (8, 4), (7, 3))
    test_sizes = ((2, 1), (4, 1), (4, 3), (5, 2), (6, 2), (6, 5), (7, 3), (8, 2), (9, 4), (10, 3), (12, 6), (14, 5))
    panel = (1020, 230)
    UNIT = 22  # pixels for a length of 1
    LEFT = 60
    MAX_LENGTH = 42  # the total length that fits into a panel

    def solution(self, rule: Rule, lengths: list[int], limit: int) -> list[int]:
        """Process a list as the diagram shows.

        Args:
            lengths: A list of positive even integers.
            limit: An odd integer that is greater than each of them, and less than their sum.

        Returns:
            A list of integers.
        """
        return [lengths[place] for place in rule(lengths, limit)]

    def stop_before(self, lengths: list[int], limit: int) -> list[int]:
        """The first block that would pass the limit is not taken, and nor is any block after it."""
        return [place for place in range(len(lengths)) if sum(lengths[: place + 1]) < limit]

    def stop_after(self, lengths: list[int], limit: int) -> list[int]:
        """The first block that passes the limit is still taken, and no block after it is."""
        return [place for place in range(len(lengths)) if sum(lengths[:place]) < limit]

    def skip_over(self, lengths: list[int], limit: int) -> list[int]:
        """A block that would pass the limit is skipped, and each later block is still taken if it fits."""
        taken, room = [], limit
        for place, length in enumerate(lengths):
            if length < room:
                taken.append(place)
                room -= length
        return taken

    def invent(self, random: Random, size: tuple[int, int]) -> Arguments:
        """This many blocks of 2 to 12, and a limit that this many of them stay below."""
        count, fitting = size
        while True:
            lengths = [2 * random.randint(1, 6) for _ in range(count)]
            limit = sum(lengths[:fitting]) + random.randrange(1, lengths[fitting], 2)
            if limit > max(lengths):
                return lengths, limit

    def is_telling(self, lengths: list[int], limit: int) -> bool:
        """Whether two blocks fit after one that does not, which is not simply the longest, and all can be drawn."""
        *fitting, passing = [lengths[place] for place in self.stop_after(lengths, limit)]
        later_ones_fit = len(self.skip_over(lengths, limit)) >= len(fitting) + 2
        return later_ones_fit and passing <= max(fitting) and sum(fitting) + passing <= self.MAX_LENGTH

    def draw(self, canvas: Canvas, rule: Rule, lengths: list[int], limit: int) -> None:
        """The list with the blocks that are taken in gold, and those laid end to end against the limit."""
        taken = rule(lengths, limit)
        canvas.text((self.LEFT + 40, 38), "lengths")
        canvas.row(38, lengths, dict.fromkeys(taken, GOLD), gap=8)
        x = self.LEFT
        for place in taken:
            width = self.UNIT * lengths[place]
            canvas.rectangle((x, 116), (x + width, 150), GOLD)
            canvas.text((x + width / 2, 168), lengths[place])
            x += width
        canvas.dashes((self.LEFT + self.UNIT * limit, 100), (self.LEFT + self.UNIT * limit, 156))
        canvas.text((self.LEFT + self.UNIT * limit, 84), f"limit = {limit}", colour=RED)


class Ring(Family):
    """Which way, and how far, does each hop round a ring go?"""

    category = "Iteration"
    aspects = ("Dynamic Patterns", "Geometric Objects")
    rule_names = ("clockwise", "anticlockwise", "growing")
    problem = """Start at the top of a ring of numbers, and hop round it the given number of times. Return the
        number at the start and each number landed on, in order. A number may be landed on more than once."""
    picture = """Each example shows a ring with its top number in gold, an arrow for each hop, and the numbers
        visited."""
    example_sizes = ((7, 2), (8, 4), (9, 4))
    test_sizes = ((5, 1), (5, 4), (6, 2), (6, 7), (7, 5), (8, 3), (9, 9), (10, 6), (12, 8), (13, 12))
    panel = (340, 415)
    RADIUS = 135

    def solution(self, rule: Rule, ring: list[int], hops: int) -> list[int]:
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

    def invent(self, random: Random, size: tuple[int, int]) -> Arguments:
        """A ring of this length, and this number of hops."""
        length, hops = size
        return distinct(random, length), hops

    def position(self, canvas: Canvas, share: float) -> Point:
        """The point that lies this share of the ring clockwise from the top."""
        angle = share * math.tau
        return canvas.middle + self.RADIUS * math.sin(angle), 205 - self.RADIUS * math.cos(angle)

    def draw(self, canvas: Canvas, rule: Rule, ring: list[int], hops: int) -> None:
        """The ring, with the start in gold and an arrow for each hop."""
        visited = self.solution(rule, ring, hops)
        points = {value: self.position(canvas, place / len(ring)) for place, value in enumerate(ring)}
        fills = dict.fromkeys(visited, SKY) | {ring[0]: GOLD}
        for value, point in points.items():
            canvas.disc(point, value, fills.get(value, WHITE))
        for start, end in itertools.pairwise(visited):
            canvas.arrow(points[start], points[end], gap=23)
        canvas.text((canvas.middle, 24), f"hops = {hops}")


class TreeSum(Family):
    """Which nodes of a tree are added up?"""

    category = "Aggregation"
    aspects = ("Data Structures", "Mathematical Operations", "Topological Relations")
    rule_names = ("leaves", "left_children", "level_ends")
    problem = "Add up the shaded nodes of a binary tree, which is given level by level."
    picture = "Each example is a tree in which some nodes are shaded, with their sum below it."
    example_sizes = (6, 9, 12, 15)
    test_sizes = (3, 4, 5, 7, 8, 10, 11, 14, 16, 21)
    panel = (510, 320)

    def solution(self, rule: Rule, nodes: list[int]) -> int:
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

    def position(self, canvas: Canvas, index: int) -> Point:
        """Where a node stands: each level shares the panel's width out evenly."""
        depth = (index + 1).bit_length() - 1
        share = (index + 1.5 - 2**depth) / 2**depth
        return canvas.middle + 480 * (share - 0.5), 38 + 68 * depth

    def draw(self, canvas: Canvas, rule: Rule, nodes: list[int]) -> None:
        """The tree, with the nodes that count in gold."""
        for index in range(1, len(nodes)):
            canvas.line([self.position(canvas, index), self.position(canvas, (index - 1) // 2)])
        for index, value in enumerate(nodes):
            canvas.disc(self.position(canvas, index), value, GOLD if rule(index, len(nodes)) else WHITE)
