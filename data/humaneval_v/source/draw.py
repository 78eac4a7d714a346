"""Drawing primitives. Coordinates are pixels from the top left of the current panel."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import matplotlib
from PIL import Image, ImageColor, ImageDraw, ImageFont

Point = tuple[float, float]

# Hues follow the Okabe-Ito palette, which stays distinct with colour-vision deficiency.
INK, GREY, PALE, WHITE = "#1a1a1a", "#8c8c8c", "#dcdcdc", "#ffffff"
BLUE, RED, SKY, GOLD = "#0072b2", "#d55e00", "#a6d8f5", "#f7cd70"
FONTS = Path(matplotlib.get_data_path()) / "fonts" / "ttf"
SCALE = 3  # Supersampling factor, for smooth edges.


def polar(centre: Point, radius: float, turns: float) -> Point:
    """The point `turns` of a full circle clockwise from twelve o'clock."""
    return centre[0] + radius * math.sin(turns * math.tau), centre[1] - radius * math.cos(turns * math.tau)


def _palette() -> Image.Image:
    """The named colours, and the blends that appear along their edges."""
    pairs = [(colour, WHITE) for colour in (INK, BLUE, RED)] + [(INK, SKY), (INK, GOLD)]
    colours = [ImageColor.getrgb(colour) for colour in (WHITE, INK, GREY, PALE, BLUE, RED, SKY, GOLD)]
    for first, second in pairs:
        channels = list(zip(ImageColor.getrgb(first), ImageColor.getrgb(second), strict=True))
        colours += [tuple(round(a + (b - a) * t) for a, b in channels) for t in (0.35, 0.7)]
    image = Image.new("P", (1, 1))
    image.putpalette([channel for colour in colours for channel in colour])
    return image


class Canvas:
    """A white image with a movable origin."""

    def __init__(self, width: int, height: int) -> None:
        self.image = Image.new("RGB", (width * SCALE, height * SCALE), WHITE)
        self.pen = ImageDraw.Draw(self.image)
        self.origin: Point = (0, 0)

    def _at(self, x: float, y: float) -> tuple[int, int]:
        return round((x + self.origin[0]) * SCALE), round((y + self.origin[1]) * SCALE)

    def save(self, path: Path) -> None:
        image = self.image.reduce(SCALE).quantize(palette=_palette(), dither=Image.Dither.NONE)
        image.save(path, optimize=True)

    def text(self, at: Point, value: object, size: int = 24, colour: str = INK, bold: bool = False) -> None:
        """Text centred on `at`."""
        font = ImageFont.truetype(
            FONTS / ("DejaVuSans-Bold.ttf" if bold else "DejaVuSans.ttf"),
            size * SCALE,
            layout_engine=ImageFont.Layout.BASIC,
        )
        self.pen.text(self._at(*at), str(value), colour, font, anchor="mm")

    def result(self, at: Point, value: object) -> None:
        self.text(at, f"Output: {value}", 24, bold=True)

    def line(self, points: Sequence[Point], colour: str = INK, width: int = 2) -> None:
        self.pen.line([self._at(*point) for point in points], colour, width * SCALE, joint="curve")

    def dashes(self, start: Point, end: Point, colour: str = GREY, width: int = 2) -> None:
        parts = 2 * max(1, round(math.dist(start, end) / 14)) + 1
        (x, y), dx, dy = start, (end[0] - start[0]) / parts, (end[1] - start[1]) / parts
        for i in range(0, parts, 2):
            self.line([(x + dx * i, y + dy * i), (x + dx * (i + 1), y + dy * (i + 1))], colour, width)

    def arrow(
        self, start: Point, end: Point, colour: str = INK, width: int = 3, bend: float = 0, trim: float = 0
    ) -> None:
        """An arrow that bulges `bend` pixels to its left and stops `trim` pixels short of both ends."""
        length = math.dist(start, end)
        ux, uy = (end[0] - start[0]) / length, (end[1] - start[1]) / length
        points = []
        for i in range(101):
            along, aside = length * i / 100, 4 * bend * (i / 100) * (1 - i / 100)
            point = (start[0] + ux * along + uy * aside, start[1] + uy * along - ux * aside)
            if min(math.dist(point, start), math.dist(point, end)) >= trim:
                points.append(point)
        tip = points[-1]
        shaft = [point for point in points if math.dist(point, tip) >= 6 + 2 * width]
        x, y = shaft[-1]
        dx, dy = (tip[0] - x) / 2, (tip[1] - y) / 2
        self.line(shaft if bend else [shaft[0], shaft[-1]], colour, width)
        self.pen.polygon([self._at(*tip), self._at(x + dy, y - dx), self._at(x - dy, y + dx)], colour)

    def box(self, x: float, y: float, w: float, h: float, fill: str = WHITE, label: object = "") -> None:
        self.pen.rectangle([self._at(x - 1, y - 1), self._at(x + w + 1, y + h + 1)], fill, INK, 2 * SCALE)
        self.text((x + w / 2, y + h / 2), label, 22)

    def disc(self, at: Point, radius: float, fill: str | None = WHITE, label: object = "") -> None:
        corners = [self._at(at[0] - radius, at[1] - radius), self._at(at[0] + radius, at[1] + radius)]
        self.pen.ellipse(corners, fill, INK, 2 * SCALE)
        self.text(at, label, min(22, round(radius * 1.1)))

    def row(
        self, x: float, y: float, values: Sequence[object], fills: Sequence[str] = (), size: int = 50
    ) -> list[float]:
        """A row of square cells; returns the x of their centres."""
        for i, value in enumerate(values):
            self.box(x + i * size, y, size, size, fills[i] if fills else WHITE, value)
        return [x + (i + 0.5) * size for i in range(len(values))]

    def grid(
        self,
        x: float,
        y: float,
        rows: Sequence[Sequence[object]],
        fills: Sequence[Sequence[str]] = (),
        size: int = 50,
    ) -> None:
        for r, values in enumerate(rows):
            self.row(x, y + r * size, values, fills[r] if fills else (), size)

    def plane(self, x: float, y: float, w: int, h: int, unit: int) -> Mapping[tuple[int, int], Point]:
        """A numbered lattice with its origin at (x, y); returns the position of each lattice point."""
        for i in range(w + 1):
            self.line([(x + i * unit, y), (x + i * unit, y - h * unit)], PALE)
            self.text((x + i * unit, y + 26), i, 17)
        for j in range(h + 1):
            self.line([(x, y - j * unit), (x + w * unit, y - j * unit)], PALE)
            self.text((x - 26, y - j * unit), j, 17)
        return {(i, j): (x + i * unit, y - j * unit) for i in range(w + 1) for j in range(h + 1)}
