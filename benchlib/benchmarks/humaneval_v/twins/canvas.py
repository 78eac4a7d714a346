"""A small drawing surface. Points are pixels from the top left, and shapes are placed by their centre."""

import functools
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

from PIL import Image, ImageDraw, ImageFont, ImageOps

Point = tuple[float, float]
Cell = tuple[int, int]  # a row and a column
Numbers = list[int]
Grid = list[Numbers]

# The hues stay distinct with colour-vision deficiency.
INK, GREY, WHITE = "#1a1a1a", "#8c8c8c", "#ffffff"
BLUE, RED, GREEN, SKY, GOLD = "#0072b2", "#d55e00", "#009e73", "#a6d8f5", "#f7cd70"
SCALE = 2  # everything is drawn this much larger and then reduced, which smooths the edges
SIDE = 42  # of a cell
HEAD = 13  # the length of an arrow's head
font = functools.cache(ImageFont.load_default)  # Pillow's own, so no diagram depends on what is installed


def between(start: Point, end: Point, share: float) -> Point:
    """The point that lies this share of the way from `start` to `end`."""
    return start[0] + (end[0] - start[0]) * share, start[1] + (end[1] - start[1]) * share


def towards(start: Point, end: Point, distance: float) -> Point:
    """The point that lies this many pixels from `start`, in the direction of `end`."""
    return between(start, end, distance / math.dist(start, end))


def _scaled(*coordinates: float) -> Any:
    return [round(value * SCALE) for value in coordinates]


class Canvas:
    """A white panel in a grey frame, to draw one example on. `middle` is the x of its centre."""

    def __init__(self, width: int, height: int) -> None:
        self.middle = width / 2
        self.image = ImageOps.expand(Image.new("RGB", _scaled(width - 1, height - 1), WHITE), SCALE, GREY)
        self._pen = ImageDraw.Draw(self.image)

    def text(self, centre: Point, value: object, size: int = 22, colour: str = INK) -> None:
        """A value, written on one line."""
        self._pen.text(_scaled(*centre), str(value), colour, font(size * SCALE), anchor="mm")

    def line(self, *points: Point, colour: str = INK, width: int = 2) -> None:
        """A line through the points."""
        self._pen.line(_scaled(*itertools.chain(*points)), colour, width * SCALE, joint="curve")

    def dashes(self, start: Point, end: Point, colour: str = RED) -> None:
        """A thick dashed line."""
        steps = 2 * round(math.dist(start, end) / 18) + 1
        for step in range(0, steps, 2):
            first, last = between(start, end, step / steps), between(start, end, (step + 1) / steps)
            self.line(first, last, colour=colour, width=4)

    def arrow(self, *points: Point, colour: str = BLUE) -> None:
        """An arrow through the points."""
        *shaft, tip = points
        x, y = towards(tip, shaft[-1], HEAD)
        across, down = (tip[0] - x) / 2, (tip[1] - y) / 2
        self.line(*shaft, (x, y), colour=colour, width=3)
        self._pen.polygon(_scaled(*tip, x + down, y - across, x - down, y + across), colour)

    def hop(self, start: Point, end: Point) -> None:
        """An arrow from one box or disc to another, which keeps clear of both."""
        self.arrow(towards(start, end, 23), towards(end, start, 23))

    def cross(self, x: float, y: float) -> None:
        """The mark of a fault."""
        for down in (9, -9):
            self.line((x - 9, y - down), (x + 9, y + down), colour=RED, width=4)

    def bar(self, left: float, top: float, right: float, bottom: float, fill: str, edge: Any = INK) -> None:
        """A rectangle. Its edge, unless that is None, is centred on its sides, so that neighbours share theirs."""
        self._pen.rectangle(_scaled(left - 1, top - 1, right + 1, bottom + 1), fill, edge, 2 * SCALE)

    def box(self, x: float, y: float, label: object, fill: str, side: int = SIDE) -> None:
        """A square with a label in it."""
        half = side / 2
        self.bar(x - half, y - half, x + half, y + half, fill)
        self.text((x, y), label)

    def disc(self, centre: Point, label: object, fill: str, radius: int = 21) -> None:
        """A circle with a label in it."""
        self._pen.circle(_scaled(*centre), radius * SCALE, fill, INK, 2 * SCALE)
        self.text(centre, label)

    def grid(
        self, centre: Point, rows: Grid, fills: Mapping, side: int = SIDE, gap: int = 0, numbered: bool = True
    ) -> dict[Cell, Point]:
        """Rows of boxes, `gap` pixels apart. Returns the centre of each. A 0 is never written.

        `fills` holds the colour of the box in a cell, or of every box with a number.
        """
        centres = {}
        for row, y in enumerate(spaced(centre[1], rows, side + gap)):
            for column, x in enumerate(spaced(centre[0], rows[0], side + gap)):
                number = rows[row][column]
                fill = fills.get((row, column)) or fills.get(number, WHITE)
                self.box(x, y, number if numbered and number else "", fill, side)
                centres[row, column] = (x, y)
        return centres

    def row(self, y: float, numbers: Numbers, gap: int, fills: Mapping = {}) -> list[float]:
        """A grid of one row, in the middle of the panel. Returns the x of each box."""
        return [x for x, _ in self.grid((self.middle, y), [numbers], fills, gap=gap).values()]


def spaced(middle: float, things: Sequence, step: int) -> list[float]:
    """A coordinate for each of the things, `step` apart and centred on `middle`."""
    return [middle + (place - (len(things) - 1) / 2) * step for place in range(len(things))]
