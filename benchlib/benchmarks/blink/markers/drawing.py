"""Draws markers and their labels, and paints them out. Pixels away from them stay exactly as they were."""

import math
import re
from collections.abc import Sequence
from numbers import Real
from typing import Any, NamedTuple, TypedDict

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor, ImageDraw, ImageFont
from scipy import ndimage

from benchlib.core import BenchlibError, Task, unknown
from benchlib.files import images
from benchlib.files.readers import fold

SHAPES = ["ring", "dot", "square", "cross"]
SIDES = ["above", "below", "right", "left"]  # where a label can stand
TAG = 15  # the height of a label's tag
GAP = 17  # from a point to its tag, as in BLINK; a larger marker pushes the tag further out
RANGES = {
    "radius": (1, 100),
    "line width": (1, 100),
    "opacity": (0, 1),
    "quality": (1, 100),
    "scale": (0.01, 4),
}
HALF_LINE = 2.2  # from the middle of a small ring's line to where its brightness is the photo's again
SMEAR, BLEED = 3.2, 4  # how much further JPEG has spread a ring's red, and a tag's lack of colour


class Point(TypedDict):
    """A pixel of one of a task's images, counted from 0 at the top left."""

    label: str
    image: int
    x: int
    y: int


class Box(NamedTuple):
    """A rectangle of pixels. `right` and `bottom` lie just outside it."""

    left: int
    top: int
    right: int
    bottom: int

    @property
    def height(self) -> int:
        return self.bottom - self.top

    def grown(self, margin: int) -> "Box":
        """The box with a margin round it, as far as the picture's top and left."""
        return Box(*np.add(self, [-margin, -margin, margin, margin]).clip(0))

    def of(self, pixels: NDArray, margin: int = 0) -> NDArray:
        """A view of the pixels in the box and a margin round it, as far as the picture goes."""
        left, top, right, bottom = self.grown(margin)
        return pixels[top:bottom, left:right]


class Marker(NamedTuple):
    """A ring in a picture, with the radius to the middle of its line, and the box of its label."""

    label: str
    x: int
    y: int
    radius: float
    box: Box


def point(label: str, x: float, y: float, image: int = 0) -> Point:
    """The point at the nearest whole pixel."""
    return {"label": label, "image": image, "x": round(x), "y": round(y)}


def rgb(color: str) -> tuple[int, ...]:
    """The red, green and blue of a CSS colour name, or of hex digits with or without the #."""
    name = re.sub(r"[\s_-]", "", str(color)).lower()
    if re.fullmatch(r"#?[0-9a-f]{6}|#[0-9a-f]{3}", name):
        return ImageColor.getrgb("#" + name.lstrip("#"))
    if name not in ImageColor.colormap:
        raise unknown("colour", color, ["hex digits such as ff8800", *ImageColor.colormap])
    return ImageColor.getrgb(name)


def check_ranges(settings: dict[str, Any]) -> None:
    """Refuse a setting that lies outside its range, if it has one."""
    for name, (least, most) in RANGES.items():
        value = settings.get(name, least)
        if not isinstance(value, Real) or not least <= float(value) <= most:
            raise BenchlibError(f"The {name} must be from {least} to {most}, not {value!r}.")


def draw(
    task: Task,
    color: str = "red",
    radius: float = 5,
    shape: str = "ring",
    width: float = 3,
    label: str = "above",
    opacity: float = 1,
) -> list[bytes]:
    """Draw a marker and a label at each of a task's points. The defaults are BLINK's markers.

    Args:
        task: A question from `markers.load`, which has its points in `hidden["points"]`.
        color: A CSS name or hex digits.
        radius: Pixels from the point to the middle of the line.
        shape: "ring", "dot", "square" or "cross".
        width: The line's width in pixels.
        label: Where a label stands if it has room: "above", "below", "right" or "left".
        opacity: From 0 to 1. It scales the marker's contrast with what lies under it, but not the label's.

    Returns:
        The task's images, marked, as PNG.

    Example:
        >>> from benchlib import markers
        >>> [png] = markers.draw(markers.load(limit=1)[0], "blue", radius=12, opacity=0.5)
    """
    check_ranges({"radius": radius, "line width": width, "opacity": opacity})
    reach = math.ceil(radius + width / 2)  # from a point to the outer edge of its marker
    covered = np.clip(width / 2 + 0.5 - _distance_from_line(fold(shape), radius, reach), 0, 1)
    mask = Image.fromarray((255 * opacity * covered).round().astype(np.uint8))
    drawn = []
    for number, image in enumerate(map(images.to_pil, task.images)):
        points = [at for at in task.hidden["points"] if at["image"] == number]
        for at in points:
            image.paste(rgb(color), (at["x"] - reach, at["y"] - reach), mask)
        _add_labels(image, points, max(GAP, reach), fold(label))
        drawn.append(images.to_bytes(image))
    return drawn


def tag(text: str) -> Image.Image:
    """White text on black."""
    font = ImageFont.load_default(TAG - 1)
    image = Image.new("RGB", (max(TAG, int(font.getlength(text)) + 5), TAG))
    ImageDraw.Draw(image).text((image.width / 2, TAG - 2), text, "white", font, "ms", stroke_width=0.25)
    return image


def offsets(reach: int) -> NDArray:
    """How far down and across each pixel of a square lies from its middle."""
    return abs(np.mgrid[-reach : reach + 1, -reach : reach + 1])


def _distance_from_line(shape: str, radius: float, reach: int) -> NDArray:
    """For each pixel of a square round the point."""
    if shape not in SHAPES:
        raise unknown("shape", shape, SHAPES)
    y, x = offsets(reach)
    return {
        "ring": abs(np.hypot(x, y) - radius),
        "dot": np.hypot(x, y) - radius,
        "square": abs(np.maximum(x, y) - radius),
        "cross": np.maximum(np.minimum(x, y), np.maximum(x, y) - radius),
    }[shape]


def _add_labels(image: Image.Image, points: Sequence[Point], gap: int, side: str) -> None:
    """Each tag goes where it covers the least of the markers and of other tags: on this side, if it can."""
    if side not in SIDES:
        raise unknown("place for the label", side, SIDES)
    taken = np.zeros(image.size[::-1])
    for at in points:
        Box(at["x"], at["y"], at["x"] + 1, at["y"] + 1).of(taken, margin=gap - 1)[:] += 1
    for at in points:
        if at["label"]:
            label = tag(at["label"])
            steps = _steps(label.width, gap)
            corners = np.add((at["x"], at["y"]), [steps[side], *steps.values()])
            inside = np.minimum(corners, np.subtract(image.size, label.size)).clip(0)
            boxes = [Box(*corner, *(corner + label.size)) for corner in inside]
            best = min(boxes, key=lambda box: box.of(taken).sum())
            best.of(taken)[:] += 1
            image.paste(label, best)


def _steps(width: int, gap: int) -> dict[str, tuple[int, int]]:
    """From a point to the top left of its tag, on each side."""
    across, down = 1 - width // 2, -(TAG // 2)
    return {
        "above": (across, 1 - gap - TAG),
        "below": (across, gap),
        "right": (gap, down),
        "left": (1 - gap - width, down),
    }


def erase(image: Image.Image, markers: Sequence[Marker]) -> Image.Image:
    """The picture with its rings and tags filled in from their surroundings.

    Within and around a ring only the colour is filled in, so the texture at the point itself is the photo's.
    """
    rows, columns = np.ogrid[: image.height, : image.width]
    # The pixels that a line or a tag covers, that have lost the photo's colour, and that may be changed.
    covered, tinted, nearby = np.zeros((3, image.height, image.width), dtype=bool)
    for _, x, y, radius, box in markers:
        beyond_line = np.hypot(columns - x, rows - y) - radius
        half_line = max(HALF_LINE, 0.25 * radius)
        covered |= abs(beyond_line) < half_line
        box.of(covered)[:] = True
        tinted |= beyond_line < half_line + SMEAR
        box.of(tinted, margin=BLEED)[:] = True
        reach = max(x + 1 - box.left, y + 1 - box.top, box.right - x, box.bottom - y)  # just past the tag
        Box(x, y, x + 1, y + 1).of(nearby, margin=reach)[:] = True
    luma, blue, red = np.array(image.convert("YCbCr").split())
    filled = Image.merge("YCbCr", [_fill(luma, covered), _fill(blue, tinted), _fill(red, tinted)])
    return Image.composite(filled.convert("RGB"), image, Image.fromarray(tinted & nearby))


def _fill(band: NDArray, hole: NDArray) -> Image.Image:
    """Each pixel of the hole becomes a mean of the known pixels, in which the nearest weigh most."""
    reach = max(24, int(ndimage.distance_transform_cdt(hole).max()))
    known = 1.0 - hole
    total, weight = ndimage.gaussian_filter([known * band, known], reach / 16, radius=reach, axes=(1, 2))
    mean = total / np.maximum(weight, 1e-300)
    return Image.fromarray(np.where(hole, mean, band).round().astype(np.uint8))
