"""Finds red rings of any size in a part of a picture."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import signal

RED_LINE = 0.65  # the least share of a ring's line that is red
CONTRAST = 0.35  # by so much the line is redder than what lies inside it, and than what lies round it
VIVID, SMEARED = 240, 175  # the red chroma of a ring as it was drawn, and after JPEG
STEP = 1.08  # from one radius that is tried to the next


@dataclass(frozen=True)
class Ring:
    """A centre, and the radius to the middle of the line."""

    x: int
    y: int
    radius: float


def redness(image: Image.Image, full: int) -> NDArray:
    """For each pixel, from 0 to 1, how like pure red it is. From the chroma `full` up, it is red enough."""
    # JPEG keeps brightness sharp and smears colour, so brightness places the ring. Pure red has 76.
    luma, _, red = np.moveaxis(np.asarray(image.convert("YCbCr"), dtype=np.float32), 2, 0)
    return 1 - np.maximum(np.abs(luma - 76) / 50, (full - red) / 40).clip(0, 1)


def within(red: NDArray, box: tuple[int, int, int, int], smallest: float, largest: float) -> list[Ring]:
    """The rings of a range of radii in a box (left, top, right, bottom) of a picture's `redness`."""
    left, top = max(0, box[0]), max(0, box[1])
    rows, columns = np.nonzero(red[top : box[3], left : box[2]] >= RED_LINE)
    if len(rows) == 0:
        return []
    # Only the part that has any red is searched, with room for what lies round a ring.
    extent = float(max(np.ptp(rows), np.ptp(columns)))
    largest = min(largest, max(extent, 2 * smallest))
    room = math.ceil(0.4 * largest) + 3
    bottom, right = top + rows.max() + room, left + columns.max() + room
    top, left = max(0, top + int(rows.min()) - room), max(0, left + int(columns.min()) - room)
    part = red[top:bottom, left:right]
    radii = smallest * STEP ** np.arange(math.log(largest / smallest, STEP))
    fits = np.array([_fit(part, radius) for radius in radii])
    best_fit, best_radius = fits.max(axis=0), radii[fits.argmax(axis=0)]
    rings = []
    while best_fit.max() > 0:
        y, x = np.unravel_index(best_fit.argmax(), best_fit.shape)
        radius = float(best_radius[y, x])
        rings.append(Ring(int(left + x), int(top + y), radius))
        down, across = np.indices(part.shape)
        best_fit[np.hypot(across - x, down - y) <= 0.7 * radius] = 0
    return rings


def _fit(red: NDArray, radius: float) -> NDArray:
    """How well a ring of this radius fits at each centre; 0 where there is none."""
    line = _mean_between(red, radius - 0.6, radius + 0.6)
    inside = _mean_between(red, 0, 0.45 * radius)
    around = _mean_between(red, 1.4 * radius + 1, 1.4 * radius + 2.5)
    is_ring = (line >= RED_LINE) & (line - np.maximum(inside, around) >= CONTRAST)
    # A thick line holds many thin circles. A broad band is reddest on the one in its middle.
    band = _mean_between(red, 0.65 * radius, 1.35 * radius)
    return np.where(is_ring, line + band, 0)


def _mean_between(values: NDArray, inner: float, outer: float) -> NDArray:
    """For each pixel, the mean of those that are between two distances from it."""
    reach = math.ceil(outer)
    distance = np.hypot(*np.mgrid[-reach : reach + 1, -reach : reach + 1])
    band = ((inner <= distance) & (distance <= outer)).astype(np.float32)
    mirrored = np.pad(values, reach, mode="symmetric")
    return signal.fftconvolve(mirrored, band / band.sum(), mode="valid")
