"""A small drawing surface. Points are pixels from the top left, and shapes are placed by their centre."""

import functools
import math
from collections.abc import Mapping, Sequence

from PIL import Image, ImageDraw, ImageFont

Point = tuple[float, float]
Cell = tuple[int, int]  # a row and a column

# The hues stay distinct with colour-vision deficiency.
INK, GREY, WHITE = "#1a1a1a", "#8c8c8c", "#ffffff"
BLUE, RED, GREEN, SKY, GOLD = "#0072b2", "#d55e00", "#009e73", "#a6d8f5", "#f7cd70"
SCALE = 2  # everything is drawn this much larger and then reduced, which smooths the edges
SIDE = 42  # of a cell
HEAD = 13  # the length of an arrow's head


def between(start: Point, end: Point, share: float) -> Point:
    """The point that lies this share of the way from `start` to `end`."""
    return start[0] + (end[0] - start[0]) * share, start[1] + (end[1] - start[1]) * share


def towards(start: Point, end: Point, distance: float) -> Point:
    """The point that lies this many pixels from `start`, in the direction of `end`."""
    return between(start, end, distance / math.dist(start, end))


def below(point: Point, distance: float = SIDE / 2) -> Point:
    """By default, the middle of the lower edge of the cell at this point."""
    return point[0], point[1] + distance


def above(point: Point, distance: float = SIDE / 2) -> Point:
    """By default, the middle of the upper edge of the cell at this point."""
    return point[0], point[1] - distance


@functools.cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """The font that comes with Pillow, so that no diagram depends on what is installed."""
    return ImageFont.load_default(size * SCALE)


def _scaled(points: Sequence[Point]) -> list[tuple[int, int]]:
    return [(round(x * SCALE), round(y * SCALE)) for x, y in points]


class Canvas:
    """A white panel to draw one example on. `middle` is the x of its centre."""

    def __init__(self, width: int, height: int) -> None:
        self.middle = width / 2
        self._image = Image.new("RGB", (width * SCALE, height * SCALE), WHITE)
        self._pen = ImageDraw.Draw(self._image)

    def image(self) -> Image.Image:
        """What has been drawn, at its true size."""
        return self._image.reduce(SCALE)

    def text(self, centre: Point, value: object, size: int = 22, colour: str = INK) -> None:
        """A value, written on one line."""
        self._pen.text(_scaled([centre])[0], str(value), colour, _font(size), anchor="mm")

    def line(self, points: Sequence[Point], colour: str = INK, width: int = 2) -> None:
        """A line through the points."""
        self._pen.line(_scaled(points), colour, width * SCALE, joint="curve")

    def dashes(self, start: Point, end: Point, colour: str = RED) -> None:
        """A thick dashed line."""
        steps = 2 * round(math.dist(start, end) / 18) + 1
        for step in range(0, steps, 2):
            self.line([between(start, end, step / steps), between(start, end, (step + 1) / steps)], colour, 4)

    def arrow(self, start: Point, end: Point, colour: str = BLUE, gap: float = 0) -> None:
        """A straight arrow, which keeps `gap` pixels clear of both points."""
        self._headed([towards(start, end, gap)], towards(end, start, gap), colour)

    def arch(self, start: Point, end: Point, rise: float, colour: str = BLUE) -> None:
        """An arrow that rises this many pixels on its way."""
        shares = [step / 40 for step in range(40)]
        curve = [above(between(start, end, share), 4 * rise * share * (1 - share)) for share in shares]
        self._headed([point for point in curve if math.dist(point, end) > HEAD], end, colour)

    def _headed(self, shaft: Sequence[Point], tip: Point, colour: str) -> None:
        x, y = towards(tip, shaft[-1], HEAD)
        across, down = (tip[0] - x) / 2, (tip[1] - y) / 2
        self.line([*shaft, (x, y)], colour, 3)
        self._pen.polygon(_scaled([tip, (x + down, y - across), (x - down, y + across)]), colour)

    def cross(self, centre: Point) -> None:
        """The mark of a fault."""
        x, y = centre
        self.line([(x - 9, y - 9), (x + 9, y + 9)], RED, 4)
        self.line([(x - 9, y + 9), (x + 9, y - 9)], RED, 4)

    def rectangle(self, top_left: Point, bottom_right: Point, fill: str, outline: str | None = INK) -> None:
        """A rectangle whose outline is centred on its edges, so that neighbours share theirs."""
        (left, top), (right, bottom) = top_left, bottom_right
        corners = _scaled([(left - 1, top - 1), (right + 1, bottom + 1)])
        self._pen.rectangle(corners, fill, outline, 2 * SCALE)

    def box(self, centre: Point, label: object = "", fill: str = WHITE, side: float = SIDE) -> None:
        """A square with a label in it."""
        x, y = centre
        self.rectangle((x - side / 2, y - side / 2), (x + side / 2, y + side / 2), fill)
        self.text(centre, label)

    def disc(self, centre: Point, label: object = "", fill: str = WHITE, radius: float = SIDE / 2) -> None:
        """A circle with a label in it."""
        x, y = centre
        self._pen.ellipse(_scaled([(x - radius, y - radius), (x + radius, y + radius)]), fill, INK, 2 * SCALE)
        self.text(centre, label)

    def grid(
        self,
        centre: Point,
        rows: Sequence[Sequence[object]],
        fills: Mapping[Cell, str] = {},
        side: float = SIDE,
        gap: float = 0,
    ) -> dict[Cell, Point]:
        """Rows of boxes, `gap` pixels apart. Returns the centre of each."""
        centres = {}
        for row, labels in enumerate(rows):
            for column, label in enumerate(labels):
                x = centre[0] + (column - (len(labels) - 1) / 2) * (side + gap)
                y = centre[1] + (row - (len(rows) - 1) / 2) * (side + gap)
                self.box((x, y), label, fills.get((row, column), WHITE), side)
                centres[row, column] = (x, y)
        return centres

    def row(
        self, y: float, labels: Sequence[object], fills: Mapping[int, str] = {}, gap: float = 0
    ) -> list[Point]:
        """One row of boxes in the middle of the panel. Returns the centre of each."""
        by_cell = {(0, column): fill for column, fill in fills.items()}
        return list(self.grid((self.middle, y), [labels], by_cell, gap=gap).values())
