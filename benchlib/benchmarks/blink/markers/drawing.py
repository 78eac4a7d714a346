"""Draws markers and their labels. Pixels that neither covers stay exactly as they were."""

import difflib
import functools
import math
import re
from collections.abc import Iterable, Sequence
from typing import TypedDict

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from benchlib.core import BenchlibError, Task, unknown
from benchlib.files import images
from benchlib.files.readers import fold

SHAPES = ["ring", "dot", "square", "cross"]
SIDES = ["above", "below", "right", "left"]  # where a label can stand
DETAILS = ["low", "high", "auto"]  # how finely a server looks at an image
TAG = 15  # the height of a label's tag
GAP = 17  # from a point to its tag, as in BLINK; a larger marker pushes the tag further out
MAX_SIZE = 100  # radius or line width

Box = tuple[int, int, int, int]  # left, top, right and bottom, all included


class Point(TypedDict):
    """A pixel of one of a task's images, counted from 0 at the top left."""

    label: str
    image: int
    x: int
    y: int


def point(label: str, x: float, y: float, image: int = 0) -> Point:
    """The point at the nearest whole pixel."""
    return {"label": label, "image": image, "x": round(float(x)), "y": round(float(y))}


def rgb(color: str) -> tuple[int, ...]:
    """The red, green and blue of a CSS colour name, or of hex digits with or without the #."""
    name = re.sub(r"[\s_-]", "", str(color)).lower()
    if re.fullmatch(r"#?[0-9a-f]{6}|#[0-9a-f]{3}", name):
        return ImageColor.getrgb("#" + name.lstrip("#"))
    if name in ImageColor.colormap:
        return ImageColor.getrgb(name)
    close = difflib.get_close_matches(str(color), ImageColor.colormap, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    raise BenchlibError(
        f"Unknown colour {color!r}.{hint} Give a CSS name such as red, or hex digits such as '#ff8800'."
    )


def check(
    colors: Sequence[str], radii: Sequence[float], shape: str = "ring", width: float = 3, detail: str = "low"
) -> None:
    """Refuse settings that cannot be drawn, or that would draw the same picture twice.

    Args:
        colors: CSS names or hex digits, all different.
        radii: In pixels, all different.
        shape: "ring", "dot", "square" or "cross".
        width: The line's width in pixels.
        detail: How finely the server is to look at an image: "low", "high" or "auto".

    Returns:
        Nothing. A bad setting raises a BenchlibError that names it.

    Example:
        >>> from benchlib import markers
        >>> markers.check(["red", "gray"], [5, 10])
        >>> markers.check(["red", "ff0000"], [5])
        Traceback (most recent call last):
        benchlib...BenchlibError: Give a list of different colours, not ['red', 'ff0000'].
    """
    if detail not in DETAILS:
        raise unknown("detail", detail, DETAILS)
    if fold(shape) not in SHAPES:
        raise unknown("shape", shape, SHAPES)
    if isinstance(colors, str) or not isinstance(radii, Sequence):
        raise BenchlibError('Give the colours and the radii as lists, such as ["red", "gray"] and [5, 10].')
    for what, size in [("line width", width), *(("radius", radius) for radius in radii)]:
        if not isinstance(size, int | float) or not 1 <= size <= MAX_SIZE:
            raise BenchlibError(f"A marker's {what} must be from 1 to {MAX_SIZE} pixels, not {size!r}.")
    different_colors = {rgb(color) for color in colors}
    if not colors or len(different_colors) < len(colors):
        raise BenchlibError(f"Give a list of different colours, not {colors!r}.")
    if not radii or len(set(radii)) < len(radii):
        raise BenchlibError(f"Give a list of different radii, not {radii!r}.")


def draw(
    task: Task,
    color: str = "red",
    radius: float = 5,
    shape: str = "ring",
    width: float = 3,
    label: str = "above",
) -> list[bytes]:
    """Draw a marker and a label at each of a task's points. The defaults are BLINK's markers.

    Args:
        task: A question from `markers.load`, which has its points in `hidden["points"]`.
        color: A CSS name or hex digits.
        radius: Pixels from the point to the middle of the line.
        shape: "ring", "dot", "square" or "cross".
        width: The line's width in pixels.
        label: Where a label stands if it has room: "above", "below", "right" or "left".

    Returns:
        The task's images, marked, as PNG.

    Example:
        >>> import benchlib as bl
        >>> from benchlib import markers
        >>> task = markers.load(limit=1)[0]
        >>> [marked] = markers.draw(task, color="blue", shape="dot")
        >>> first = task.hidden["points"][0]
        >>> bl.images.to_pil(marked).getpixel((first["x"], first["y"]))
        (0, 0, 255)
    """
    check([color], [radius], shape, width)
    if fold(label) not in SIDES:
        raise unknown("place for the label", label, SIDES)
    reach = math.ceil(radius + width / 2)  # from a point to the outer edge of its marker
    stamp = _stamp(fold(shape), radius, width, reach)
    drawn = []
    for number, data in enumerate(task.images):
        image = images.to_pil(data)
        points = [at for at in task.hidden["points"] if at["image"] == number]
        for at in points:
            image.paste(rgb(color), (at["x"] - reach, at["y"] - reach), stamp)
        _add_labels(image, points, gap=max(GAP, reach), side=SIDES.index(fold(label)))
        drawn.append(images.to_bytes(image))
    return drawn


def tag(image: Image.Image, text: str, left: int, top: int) -> None:
    """Put white text on a black tag onto the image."""
    image.paste(_tag(text), (left, top))


@functools.lru_cache(maxsize=64)
def _tag(text: str) -> Image.Image:
    font = ImageFont.load_default(TAG - 1)
    image = Image.new("RGB", (max(TAG, int(font.getlength(text)) + 5), TAG))
    ImageDraw.Draw(image).text((image.width / 2, TAG - 2), text, "white", font, "ms", stroke_width=0.25)
    return image


def _stamp(shape: str, radius: float, width: float, reach: int) -> Image.Image:
    """A mask that tells how much of each pixel the marker covers."""
    y, x = np.abs(np.mgrid[-reach : reach + 1, -reach : reach + 1])
    distance_from_line = {
        "ring": np.abs(np.hypot(x, y) - radius),
        "dot": np.hypot(x, y) - radius,
        "square": np.abs(np.maximum(x, y) - radius),
        "cross": np.maximum(np.minimum(x, y), np.maximum(x, y) - radius),
    }[shape]
    covered = np.clip(width / 2 + 0.5 - distance_from_line, 0, 1)
    return Image.fromarray((255 * covered).round().astype(np.uint8))


def _add_labels(image: Image.Image, points: Sequence[Point], gap: int, side: int) -> None:
    """Each tag goes where it covers the least of the markers and of other tags: on this side, if it can."""
    near = gap - 1
    taken = [(at["x"] - near, at["y"] - near, at["x"] + near, at["y"] + near) for at in points]
    for at in points:
        if not at["label"]:
            continue
        places = _places_for_tag(image, at, gap)
        best = min([places[side], *places], key=lambda box: overlap(box, taken))
        taken.append(best)
        tag(image, at["label"], best[0], best[1])


def _places_for_tag(image: Image.Image, at: Point, gap: int) -> list[Box]:
    """A box on each side of a point, pushed into the picture where it would stick out."""
    x, y = at["x"], at["y"]
    width, height = _tag(at["label"]).size
    above = (x - width // 2 + 1, y - gap - height + 1)
    below = (x - width // 2 + 1, y + gap)
    to_the_right = (x + gap, y - height // 2)
    to_the_left = (x - gap - width + 1, y - height // 2)
    boxes = []
    for left, top in (above, below, to_the_right, to_the_left):
        left = max(0, min(left, image.width - width))
        top = max(0, min(top, image.height - height))
        boxes.append((left, top, left + width - 1, top + height - 1))
    return boxes


def overlap(box: Box, others: Iterable[Box]) -> int:
    """The number of pixels that a box shares with others."""
    left, top, right, bottom = box
    shared = 0
    for other_left, other_top, other_right, other_bottom in others:
        width = min(right, other_right) - max(left, other_left) + 1
        height = min(bottom, other_bottom) - max(top, other_top) + 1
        if width > 0 and height > 0:
            shared += width * height
    return shared
