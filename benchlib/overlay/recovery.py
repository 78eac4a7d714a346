"""Finds the markers in BLINK's released depth images, and paints them out.

Every marker there is the same stamp: a red ring, and a white letter on a black tag. The tag is above the ring,
or below it near the top edge, and is pushed inwards at the sides. A place is a marker if ring, tag and letter
all fit, as far as they lie inside the picture.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from scipy import ndimage

from benchlib.overlay.drawing import Point, point

MISFIT = 0.3  # the largest share of a ring, tag or letter that may look otherwise
ABOVE, BELOW = -31, 16  # from the centre of a ring to the top of its tag
TOP = 24  # only a ring this near the top edge may have its tag below
HALO = 10.5  # how far from its centre JPEG has spread a ring's red
PAD = 32


def _tag(width: int, *strokes: list[tuple[int, int]]) -> NDArray[np.bool_]:
    """A letter of thin strokes on a tag that is 15 pixels high."""
    image = Image.new("1", (width, 15))
    for stroke in strokes:
        ImageDraw.Draw(image).line(stroke, fill=1)
    return np.array(image)


TAGS = {
    "A": _tag(14, [(2, 13), (6, 3), (10, 13)], [(3, 10), (9, 10)], [(3, 11), (9, 11)]),
    "B": _tag(
        15, [(3, 3), (3, 13), (8, 13), (10, 11), (9, 8), (4, 8)], [(4, 13), (4, 3), (8, 3), (10, 5), (9, 8)]
    ),
}
RING = np.abs(np.hypot(*np.mgrid[-6:7, -6:7]) - 4.95) < 1.25


@dataclass(frozen=True)
class Marker:
    point: Point
    left: int  # of its tag
    top: int


def find(image: Image.Image) -> list[Marker] | None:
    """The markers A and B, or None unless each is there exactly once."""
    luma, _, chroma = np.moveaxis(np.asarray(image.convert("YCbCr"), dtype=np.float32), 2, 0)
    # JPEG keeps brightness sharp and smears colour, so brightness places the ring. Pure red has 76.
    unlike = np.maximum(np.abs(luma - 76) / 50, (175 - chroma) / 40).clip(0, 1)
    # A centre can lie one pixel beyond the right or the lower edge.
    total, count = (
        ndimage.correlate(np.pad(values, (0, 1)), RING, mode="constant")
        for values in (unlike, np.ones_like(unlike))
    )
    y, x = np.nonzero(total < MISFIT * count)
    high = y < TOP
    x, y, top = np.r_[x, x[high]], np.r_[y, y[high]], np.r_[y + ABOVE, y[high] + BELOW]
    left, ring = np.clip(x - 6, -1, image.width - 12), total[y, x] / count[y, x]
    padded, found = np.pad(luma, PAD, constant_values=np.nan), []
    for label, letter in TAGS.items():
        black = _misfit(padded, ~letter, 0, left, top)
        white = _misfit(padded, letter, 255, left, top)
        fits = np.flatnonzero((black < MISFIT) & (white < MISFIT))
        if not len(fits) or max(np.ptp(left[fits]), np.ptp(top[fits]), np.ptp(y[fits])) > 3:
            return None
        best = fits[(ring + black + white)[fits].argmin()]
        centre = point(label, min(x[best], image.width - 1), min(y[best], image.height - 1))
        found.append(Marker(centre, int(left[best]), int(top[best])))
    a, b = found
    return found if max(abs(a.left - b.left), abs(a.top - b.top)) > 3 else None


def _misfit(padded: NDArray, pixels: NDArray, level: int, left: NDArray, top: NDArray) -> NDArray:
    """For a tag at each corner, the share of these pixels that lack this brightness; 1 if too few can be seen."""
    wrong, seen = np.zeros(len(left)), np.zeros(len(left))
    for down, across in np.argwhere(pixels):
        off = np.abs(padded[top + PAD + down, left + PAD + across] - level)
        wrong, seen = wrong + np.nan_to_num(off / 100).clip(0, 1), seen + np.isfinite(off)
    return np.where(seen >= 6, wrong / np.maximum(seen, 1), 1)


def erase(image: Image.Image, markers: Sequence[Marker]) -> Image.Image:
    """The picture with its rings and tags filled in from their surroundings.

    Within and around a ring only the colour is filled in, so the texture at the point itself is the photo's.
    """
    y, x = np.ogrid[: image.height, : image.width]
    line, halo = np.zeros((2, image.height, image.width), dtype=bool)
    for marker in markers:
        distance = np.hypot(x - marker.point["x"], y - marker.point["y"])
        line |= (distance > 2.9) & (distance < 7.3)
        halo |= distance < HALO
        high, wide = TAGS[marker.point["label"]].shape
        line[max(0, marker.top) : marker.top + high, max(0, marker.left) : marker.left + wide] = True
    halo |= line
    luma, blue, red = (np.asarray(band) for band in image.convert("YCbCr").split())
    filled = Image.merge("YCbCr", [_fill(luma, line), _fill(blue, halo), _fill(red, halo)])
    return Image.composite(filled.convert("RGB"), image, Image.fromarray(halo))


def _fill(band: NDArray, hole: NDArray) -> Image.Image:
    """Each pixel of the hole becomes a mean of the known pixels, in which the nearest weigh most."""
    total, weight = (ndimage.gaussian_filter(values * ~hole, 1.5, radius=24) for values in (band / 1, 1.0))
    return Image.fromarray(np.where(hole, total / np.maximum(weight, 1e-300), band).round().astype(np.uint8))
