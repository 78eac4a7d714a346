"""The families that are drawn as rows of boxes."""

import math

from .canvas import BLUE, GOLD, GREEN, HEAD, INK, RED, SKY, Canvas, Grid, Numbers
from .family import Arguments, DigitList, Family, Rule

Pair = tuple[int, int]  # of places in a list

# fmt: off


class Groups(DigitList):
    """Where is a list cut into groups?"""

    category = "Aggregation"
    aspects = ("Data Structures", "Mathematical Operations", "Spatial Transformations")
    problem = "Cut a list into groups of neighbours, and return the sum of each group, from left to right."
    picture = "Brackets and alternating colours mark the groups. An arrow leads from each bracket to its sum."
    example_sizes = (8, 13, 15)
    test_sizes = (1, 2, 4, 5, 6, 7, 9, 10, 11, 14, 17, 23)
    panel = (1020, 200)

    def solution(self, rule: Rule, values: Numbers) -> Numbers:
        """Process a list as the diagram shows.

        Args:
            values: A non-empty list of positive integers.

        Returns:
            A list of integers.
        """
        return [sum(values[start:end]) for start, end in rule(len(values))]

    def from_left(self, length: int) -> list[Pair]:
        """Groups of three are counted off from the left. Any values left over form a shorter last group."""
        return [(start, min(start + 3, length)) for start in range(0, length, 3)]

    def from_right(self, length: int) -> list[Pair]:
        """Groups of three are counted off from the right. Any values left over form a shorter first group."""
        return sorted((max(end - 3, 0), end) for end in range(length, 0, -3))

    def growing(self, length: int) -> list[Pair]:
        """From the left, the first group has one value, and each further group has one more than the one before.
        Any values left over form a shorter last group.
        """
        starts = [size * (size + 1) // 2 for size in range(length + 1)]
        return [
            (starts[index], min(starts[index + 1], length)) for index in range(length) if starts[index] < length
        ]

    def draw(self, canvas: Canvas, rule: Rule, values: Numbers) -> None:
        """The list, with a bracket from each group to its sum."""
        xs = canvas.row(40, values, gap=14)
        for index, (start, end) in enumerate(rule(len(values))):
            fill = GOLD if index % 2 else SKY
            for place in range(start, end):
                canvas.box(xs[place], 40, values[place], fill)
            left, right = xs[start] - 21, xs[end - 1] + 21
            middle = (left + right) / 2
            canvas.line((left, 67), (left, 76), (right, 76), (right, 67))
            canvas.arrow((middle, 76), (middle, 106))
            canvas.box(middle, 128, sum(values[start:end]), fill)


class Merging(DigitList):
    """Which two numbers merge at each step?"""

    category = "Iteration"
    aspects = ("Data Structures", "Dynamic Patterns", "Mathematical Operations")
    problem = """Add a row's numbers in pairs, which gives a new row of half the length. Repeat this until a
        row has one number. Return all the new rows, in order."""
    picture = "Each example shows the rows from top to bottom. Two lines of one colour join each pair to its sum."
    example_sizes = (4, 8)
    test_sizes = (2, 4, 4, 4, 8, 8, 8, 16, 16, 32)
    panel = (510, 530)

    def solution(self, rule: Rule, values: Numbers) -> Grid:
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

    def neighbours(self, place: int, length: int) -> Pair:
        """The new row starts with the sum of the first and second number, then that of the third and
        fourth, and so on.
        """
        return 2 * place, 2 * place + 1

    def folded(self, place: int, length: int) -> Pair:
        """The new row starts with the sum of the first and the last number, then that of the second and the second
        last, and so on.
        """
        return place, length - 1 - place

    def halves(self, place: int, length: int) -> Pair:
        """The row is cut into two halves. The new row starts with the sum of their first numbers, then that of their
        second numbers, and so on.
        """
        return place, length // 2 + place

    def draw(self, canvas: Canvas, rule: Rule, values: Numbers) -> None:
        """Each row, with lines of one colour from two numbers to their sum."""
        y, upper = 40, canvas.row(40, values, gap=18)
        for row in self.solution(rule, values):
            lower = canvas.row(y + 135, row, gap=18)
            for place, x in enumerate(lower):
                for source in rule(place, len(upper)):
                    canvas.line((upper[source], y + 21), (x, y + 114), colour=(BLUE, RED, GREEN, INK)[place], width=3)
            y, upper = y + 135, lower


class Padding(Family):
    """Where do the new values at the ends of a list come from?"""

    category = "Expansion"
    aspects = ("Data Structures", "Spatial Transformations")
    problem = "Lengthen a list at each end by as many values as the width says. They are copies of its own values."
    picture = "Each example shows a list above its result. An arrow leads to each new value from the one it copies."
    example_sizes = ((4, 1), (7, 2), (6, 3))
    test_sizes = ((2, 1), (3, 1), (3, 2), (4, 3), (5, 2), (6, 4), (7, 1), (9, 5), (10, 3))
    panel = (1020, 240)
    draws_result = True

    def solution(self, rule: Rule, values: Numbers, width: int) -> Numbers:
        """Build the list that the diagram shows.

        Args:
            values: A list of at least two integers.
            width: A positive integer that is less than the length of the list.

        Returns:
            A longer list of integers.
        """
        length = len(values)
        before = [values[rule(place, length)] for place in range(-width, 0)]
        after = [values[rule(place, length)] for place in range(length, length + width)]
        return before + values + after

    def wrapped(self, place: int, length: int) -> int:
        """The list wraps round: its last values stand before it and its first values after it, in their own order."""
        return place % length

    def mirrored(self, place: int, length: int) -> int:
        """Each end is mirrored, the end value included. Going outwards, the new values on the left are the first
        value, the second, and so on. Those on the right are the last, the second last, and so on.
        """
        return -place - 1 if place < 0 else 2 * length - 1 - place

    def pivoted(self, place: int, length: int) -> int:
        """Each end is mirrored about the end value, which is not repeated. Going outwards, the new values on the left
        are the second value, the third, and so on. Those on the right are the second last, the third last, and so on.
        """
        return -place if place < 0 else 2 * length - 2 - place

    def draw(self, canvas: Canvas, rule: Rule, values: Numbers, width: int) -> None:
        """The list above the result, with an arrow to each new value from its source."""
        length = len(values)
        new_places = [*range(-width, 0), *range(length, length + width)]
        fills = {(0, width + place): SKY if place < 0 else GOLD for place in new_places}
        upper = canvas.row(40, values, gap=14)
        lower = canvas.row(200, self.solution(rule, values, width), gap=14, fills=fills)
        for place in new_places:
            colour = BLUE if place < 0 else RED
            canvas.arrow((upper[rule(place, length)], 61), (lower[width + place], 176), colour=colour)
        canvas.text((70, 40), "values")
        canvas.text((920, 40), f"width = {width}")
        canvas.text((70, 200), "Output")


class Shuffling(Family):
    """Where does each value of a list go?"""

    category = "Rearrangement"
    aspects = ("Data Structures", "Dynamic Patterns", "Spatial Transformations")
    problem = "Put the values of a list in another order, which depends only on their places."
    picture = "Each example shows a list above its result, with an arrow from each value to its new place."
    example_sizes = (6, 8, 10)
    test_sizes = (2, 4, 6, 8, 10, 12, 14, 18)
    panel = (1020, 240)
    draws_result = True

    def solution(self, rule: Rule, values: Numbers) -> Numbers:
        """Process a list as the diagram shows.

        Args:
            values: A non-empty list of integers, whose length is even.

        Returns:
            A list of integers.
        """
        return [values[source] for source in rule(len(values))]

    def riffled(self, length: int) -> Numbers:
        """The result takes values from the left half and the right half by turns, starting with the left.
        Both halves are read forwards.
        """
        return [source for step in range(length // 2) for source in (step, length // 2 + step)]

    def dealt(self, length: int) -> Numbers:
        """The result has the first, third, fifth value and so on, and then the second, fourth, sixth and so on."""
        return [*range(0, length, 2), *range(1, length, 2)]

    def outside_in(self, length: int) -> Numbers:
        """The result has the first value, the last, the second, the second last, and so on towards the middle."""
        return [source for step in range(length // 2) for source in (step, length - 1 - step)]

    def draw(self, canvas: Canvas, rule: Rule, values: Numbers) -> None:
        """The list above the result, with an arrow for each value. Each half of the list has a colour."""
        half = len(values) // 2
        fills = dict.fromkeys(values, GOLD) | dict.fromkeys(values[:half], SKY)
        xs = canvas.row(40, values, gap=30, fills=fills)
        canvas.row(200, self.solution(rule, values), gap=30, fills=fills)
        for place, source in enumerate(rule(len(values))):
            canvas.arrow((xs[source], 61), (xs[place], 176), colour=BLUE if source < half else RED)
        canvas.text((70, 40), "values")
        canvas.text((70, 200), "Output")


class Ordering(Family):
    """Which numbers of a list must be smaller than which?"""

    category = "Validation"
    aspects = ("Data Structures", "Mathematical Operations")
    problem = "Arrows join some numbers of a list. Say whether every arrow leads from a smaller number to a larger."
    picture = "Each example shows a list, its arrows and the answer. An arrow to a smaller number is red and crossed."
    example_sizes = (5, 6, 7, 5, 6, 7)
    test_sizes = (4, 5, 6, 7, 8, 9) * 6
    panel = (510, 205)

    def solution(self, rule: Rule, values: Numbers) -> bool:
        """Check a list as the diagram shows.

        Args:
            values: A list of at least four integers, all different.

        Returns:
            True or False.
        """
        return all(values[tail] < values[head] for tail, head in rule(len(values)))

    def zigzag(self, length: int) -> list[Pair]:
        """Arrows lead from the first, third, fifth number and so on to each of their direct neighbours."""
        return [(place + 1, place) if place % 2 else (place, place + 1) for place in range(length - 1)]

    def two_on(self, length: int) -> list[Pair]:
        """An arrow leads from each number to the one two places to its right, where there is one."""
        return [(place, place + 2) for place in range(length - 2)]

    def mirrored(self, length: int) -> list[Pair]:
        """Arrows lead from the first number to the last, from the second to the second last, and so on through the
        left half. A number in the very middle has no arrow.
        """
        return [(place, length - 1 - place) for place in range(length // 2)]

    def invent(self, length: int) -> Arguments:
        """A list that passes under one of the rules, and now and then has one of that rule's pairs swapped."""
        rule = self.random.choice([*self.rules.values()])
        values = self.distinct(length)
        while not self.solution(rule, values):
            for tail, head in rule(length):
                values[tail], values[head] = sorted([values[tail], values[head]])
        if self.random.random() < 0.3:
            tail, head = self.random.choice(rule(length))
            values[tail], values[head] = values[head], values[tail]
        return (values,)

    def draw(self, canvas: Canvas, rule: Rule, values: Numbers) -> None:
        """The list with an arched arrow for each comparison. One that fails is red, and has a cross."""
        xs = canvas.row(130, values, gap=26)
        shares = [step / 40 for step in range(41)]
        for tail, head in rule(len(values)):
            inset = 9 if tail < head else -9  # so that two arrows at one cell stay apart
            start, end, rise = xs[tail] + inset, xs[head] - inset, 14 + 13 * abs(head - tail)
            arch = [(start + (end - start) * share, 107 - 4 * rise * share * (1 - share)) for share in shares]
            shaft = [point for point in arch if math.dist(point, arch[-1]) > HEAD]
            fails = values[tail] > values[head]
            canvas.arrow(*shaft, arch[-1], colour=RED if fails else BLUE)
            if fails:
                canvas.cross(*arch[20])


class Products(Family):
    """Which number of one list is multiplied by which of the other?"""

    category = "Computation"
    aspects = ("Data Structures", "Mathematical Operations", "Spatial Transformations")
    problem = "Multiply each number of the upper row by the one that it is joined to, and add up the products."
    picture = "Each example has two rows of numbers, lines that join them in pairs, and the sum written out."
    example_sizes = (3, 4, 5)
    test_sizes = (1, 2, 3, 3, 4, 5, 6, 7, 8, 9)
    panel = (340, 325)

    def solution(self, rule: Rule, top: Numbers, bottom: Numbers) -> int:
        """Compute the number that the diagram shows.

        Args:
            top: The upper row, a non-empty list of positive integers.
            bottom: The lower row, which is just as long.

        Returns:
            An integer.
        """
        return sum(value * bottom[rule(place, len(top))] for place, value in enumerate(top))

    def mirrored(self, place: int, length: int) -> int:
        """The first upper number is joined to the last lower one, the second to the second last, and so on."""
        return length - 1 - place

    def one_right(self, place: int, length: int) -> int:
        """Each upper number is joined to the lower one a place further right, and the last to the first."""
        return (place + 1) % length

    def one_left(self, place: int, length: int) -> int:
        """Each upper number is joined to the lower one a place further left, and the first to the last."""
        return (place - 1) % length

    def invent(self, length: int) -> Arguments:
        """Two rows, with no number twice in either."""
        return self.random.sample(range(1, 10), length), self.random.sample(range(1, 10), length)

    def draw(self, canvas: Canvas, rule: Rule, top: Numbers, bottom: Numbers) -> None:
        """The rows, the lines that pair their numbers, and the sum written out."""
        xs = canvas.row(45, top, gap=20)
        canvas.row(205, bottom, gap=20)
        terms = []
        for place, value in enumerate(top):
            partner = rule(place, len(top))
            canvas.line((xs[place], 66), (xs[partner], 184), colour=BLUE, width=3)
            terms.append(f"{value}x{bottom[partner]}")
        canvas.text((170, 260), " + ".join(terms), 20)
