"""Paints markers out of a picture, by filling them in from their surroundings."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from benchlib.benchmarks.blink.markers.drawing import TAG, Point

HALF_LINE = 2.2  # from the middle of a small ring's line to where its brightness is the photo's again
SMEAR = 3.2  # how much further JPEG has spread a ring's red
BLEED = 4  # how far JPEG has spread a tag's lack of colour


@dataclass(frozen=True)
class Marker:
    """A ring's centre, the box of its tag, and the radius to the middle of its line."""

    point: Point
    left: int
    top: int
    width: int = TAG
    height: int = TAG
    radius: float = 5.1


def erase(image: Image.Image, markers: Sequence[Marker]) -> Image.Image:
    """The picture with its rings and tags filled in from their surroundings.

    Within and around a ring only the colour is filled in, so the texture at the point itself is the photo's.
    """
    y, x = np.ogrid[: image.height, : image.width]
    covered = np.zeros((image.height, image.width), dtype=bool)  # by a ring's line or a tag
    tinted = np.zeros_like(covered)  # has lost the photo's colour
    nearby = np.zeros_like(covered)  # may be changed
    for marker in markers:
        across, down = x - marker.point["x"], y - marker.point["y"]
        beyond_line = np.hypot(across, down) - marker.radius
        half_line = max(HALF_LINE, 0.25 * marker.radius)
        covered |= (np.abs(beyond_line) < half_line) | _tag(marker, x, y)
        tinted |= (beyond_line < half_line + SMEAR) | _tag(marker, x, y, margin=BLEED)
        nearby |= np.maximum(np.abs(across), np.abs(down)) <= _reach(marker)
    luma, blue, red = (np.asarray(band) for band in image.convert("YCbCr").split())
    filled = Image.merge("YCbCr", [_fill(luma, covered), _fill(blue, tinted), _fill(red, tinted)])
    return Image.composite(filled.convert("RGB"), image, Image.fromarray(tinted & nearby))


def _tag(marker: Marker, x: NDArray, y: NDArray, margin: int = 0) -> NDArray:
    in_columns = (marker.left - margin <= x) & (x < marker.left + marker.width + margin)
    in_rows = (marker.top - margin <= y) & (y < marker.top + marker.height + margin)
    return in_columns & in_rows


def _reach(marker: Marker) -> int:
    """From the point to one pixel beyond the far side of its tag."""
    left, top = marker.left - marker.point["x"], marker.top - marker.point["y"]
    return max(1 - left, 1 - top, left + marker.width, top + marker.height)


def _fill(band: NDArray, hole: NDArray) -> Image.Image:
    """Each pixel of the hole becomes a mean of the known pixels, in which the nearest weigh most."""
    reach = max(24, int(ndimage.distance_transform_cdt(hole).max()))
    total = ndimage.gaussian_filter(np.where(hole, 0.0, band.astype(float)), reach / 16, radius=reach)
    weight = ndimage.gaussian_filter(np.where(hole, 0.0, 1.0), reach / 16, radius=reach)
    mean = total / np.maximum(weight, 1e-300)
    return Image.fromarray(np.where(hole, mean, band).round().astype(np.uint8))
