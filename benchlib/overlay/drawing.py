"""Draws markers and their labels. Pixels that neither covers stay exactly as they were."""

import functools
import math
import re
from collections.abc import Iterable, Sequence
from typing import TypedDict

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from benchlib import images
from benchlib.core import BenchlibError, Task, unknown
from benchlib.readers import fold

SHAPES = ["ring", "dot", "square", "cross"]
DETAILS = ["low", "high", "auto"]  # how finely a server looks at an image
TAG = 15  # the height of a label's tag
GAP = 17  # from a point to its tag, as in BLINK; a larger marker pushes the tag further out
LARGEST = 100  # radius or line width

Box = tuple[int, int, int, int]  # left, top, right and bottom, all included


class Point(TypedDict):
    """A pixel of one of a task's images, counted from 0 at the top left."""

    label: str
    image: int
    x: int
    y: int


def point(label: str, x: float, y: float, image: int = 0) -> Point:
    return {"label": label, "image": image, "x": round(float(x)), "y": round(float(y))}


def rgb(color: str) -> tuple[int, ...]:
    """A CSS colour name, or hex digits with or without the #."""
    name = re.sub(r"[\s_-]", "", str(color)).lower()
    if re.fullmatch(r"#?[0-9a-f]{6}|#[0-9a-f]{3}", name):
        name = "#" + name.lstrip("#")
    elif name not in ImageColor.colormap:
        hint = str(unknown("colour", color, ImageColor.colormap)).partition(" Choose")[0]
        raise BenchlibError(f"{hint} Give a CSS name such as red, or hex digits such as '#ff8800'.")
    return ImageColor.getrgb(name)


def check(
    colors: Sequence[str], radii: Sequence[float], shape: str = "ring", width: float = 3, detail: str = "low"
) -> None:
    """Refuse settings that cannot be drawn, or that would draw the same picture twice."""
    if detail not in DETAILS:
        raise unknown("detail", detail, DETAILS)
    if fold(shape) not in SHAPES:
        raise unknown("shape", shape, SHAPES)
    if isinstance(colors, str) or not isinstance(radii, Sequence):
        raise BenchlibError('Give the colours and the radii as lists, such as ["red", "gray"] and [5, 10].')
    for what, size in [("line width", width), *(("radius", radius) for radius in radii)]:
        if not isinstance(size, int | float) or not 1 <= size <= LARGEST:
            raise BenchlibError(f"A marker's {what} must be from 1 to {LARGEST} pixels, not {size!r}.")
    for what, given, drawn in [("colours", colors, map(rgb, colors)), ("radii", radii, radii)]:
        if not given or len(set(drawn)) < len(given):
            raise BenchlibError(f"Give a list of different {what}, not {given!r}.")


def draw(
    task: Task, color: str = "red", radius: float = 5, shape: str = "ring", width: float = 3
) -> list[bytes]:
    """The task's images as PNG, with a marker and a label at each point. The defaults are BLINK's markers.

    `radius` runs from the point to the middle of the line, which is `width` pixels wide.
    """
    check([color], [radius], shape, width)
    drawn = []
    for number, data in enumerate(task.images):
        image = images.to_pil(data)
        points = [point for point in task.hidden["points"] if point["image"] == number]
        stamp = _stamp(fold(shape), radius, width)
        for point in points:
            corner = (point["x"] - stamp.width // 2, point["y"] - stamp.height // 2)
            image.paste(rgb(color), corner, stamp)
        _label(image, points, math.ceil(radius + width / 2))
        drawn.append(images.to_bytes(image))
    return drawn


def tag(image: Image.Image, text: str, left: int, top: int) -> None:
    """White text on a black tag."""
    image.paste(_tag(text), (left, top))


@functools.lru_cache(maxsize=64)
def _tag(text: str) -> Image.Image:
    font = ImageFont.load_default(TAG - 1)
    image = Image.new("RGB", (max(TAG, int(font.getlength(text)) + 5), TAG))
    ImageDraw.Draw(image).text((image.width / 2, TAG - 2), text, "white", font, "ms", stroke_width=0.25)
    return image


def _stamp(shape: str, radius: float, width: float) -> Image.Image:
    """How much of each pixel the marker covers."""
    reach = math.ceil(radius + width / 2)
    y, x = np.abs(np.mgrid[-reach : reach + 1, -reach : reach + 1])
    from_line = {
        "ring": np.abs(np.hypot(x, y) - radius),
        "dot": np.hypot(x, y) - radius,
        "square": np.abs(np.maximum(x, y) - radius),
        "cross": np.maximum(np.minimum(x, y), np.maximum(x, y) - radius),
    }[shape]
    return Image.fromarray((255 * np.clip(width / 2 + 0.5 - from_line, 0, 1)).round().astype(np.uint8))


def _label(image: Image.Image, points: Sequence[Point], reach: int) -> None:
    """Each tag goes above its marker, or else where it is in the picture and covers the least."""
    gap = max(GAP, reach)
    near = gap - 1
    taken = [(p["x"] - near, p["y"] - near, p["x"] + near, p["y"] + near) for p in points]
    for point in points:
        x, y, (wide, high) = point["x"], point["y"], _tag(point["label"]).size
        corners = [
            (x - wide // 2 + 1, y - gap - high + 1),
            (x - wide // 2 + 1, y + gap),
            (x + gap, y - high // 2),
            (x - gap - wide + 1, y - high // 2),
        ]
        inside = [
            (max(0, min(left, image.width - wide)), max(0, min(top, image.height - high)))
            for left, top in corners
        ]
        boxes = [(left, top, left + wide - 1, top + high - 1) for left, top in inside]
        box = min(boxes, key=lambda box: overlap(box, taken))
        taken.append(box)
        tag(image, point["label"], *box[:2])


def overlap(box: Box, others: Iterable[Box]) -> int:
    """The number of pixels that a box shares with others."""
    return sum(
        max(0, min(box[2], right) - max(box[0], left) + 1)
        * max(0, min(box[3], bottom) - max(box[1], top) + 1)
        for left, top, right, bottom in others
    )
