"""Finds the markers in BLINK's released depth images, also where the picture's edge cuts them off.

Every marker there is the same stamp: a red ring, and a white letter on a black tag. The tag is above the ring,
or below it near the top edge, and is pushed inwards at the sides. A place is a marker if ring, tag and letter
all fit, as far as they lie inside the picture.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from scipy import ndimage

from benchlib.benchmarks.blink.markers.drawing import point
from benchlib.benchmarks.blink.markers.erasing import Marker

MISFIT = 0.3  # the largest share of a ring, tag or letter that may look otherwise
ABOVE, BELOW = -31, 16  # from the centre of a ring to the top of its tag
TOP = 24  # only a ring this near the top edge may have its tag below
PAD = 32  # pixels around the picture, so that a tag can be looked for beyond its edge
SAME_PLACE = 3  # tags that are at most this many pixels apart are one tag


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
RING = np.abs(np.hypot(*np.mgrid[-6:7, -6:7]) - 4.95) < 1.25  # which pixels of a square the ring covers


@dataclass(frozen=True)
class _Candidates:
    """Places that look like a ring. Each array has one entry for each place."""

    x: NDArray
    y: NDArray
    left: NDArray  # where its tag would be
    top: NDArray
    misfit: NDArray  # the share of the ring that is not red


def find(image: Image.Image) -> list[Marker] | None:
    """The markers A and B, or None unless each is there exactly once."""
    luma, _, redness = np.moveaxis(np.asarray(image.convert("YCbCr"), dtype=np.float32), 2, 0)
    rings = _rings(luma, redness)
    padded = np.pad(luma, PAD, constant_values=np.nan)
    found = []
    for label, letter in TAGS.items():
        best = _ring_with_letter(rings, padded, letter)
        if best is None:
            return None
        x = min(rings.x[best], image.width - 1)
        y = min(rings.y[best], image.height - 1)
        height, width = letter.shape
        found.append(Marker(point(label, x, y), int(rings.left[best]), int(rings.top[best]), width, height))
    first, second = found
    if max(abs(first.left - second.left), abs(first.top - second.top)) <= SAME_PLACE:
        return None  # one tag was read as both letters
    return found


def _rings(luma: NDArray, redness: NDArray) -> _Candidates:
    """Every place where a red ring fits. One near the top edge is listed twice: with its tag above, and below."""
    # JPEG keeps brightness sharp and smears colour, so brightness places the ring. Pure red has 76.
    unlike_red = np.maximum(np.abs(luma - 76) / 50, (175 - redness) / 40).clip(0, 1)
    wrong = _sum_over_ring(unlike_red)
    seen = _sum_over_ring(np.ones_like(unlike_red))
    y, x = np.nonzero(wrong < MISFIT * seen)
    near_top = y < TOP
    top = np.concatenate([y + ABOVE, y[near_top] + BELOW])
    x = np.concatenate([x, x[near_top]])
    y = np.concatenate([y, y[near_top]])
    left = np.clip(x - 6, -1, luma.shape[1] - 12)
    return _Candidates(x, y, left, top, wrong[y, x] / seen[y, x])


def _sum_over_ring(values: NDArray) -> NDArray:
    """The sum for a ring at each centre, which can lie one pixel beyond the right or the lower edge."""
    return ndimage.correlate(np.pad(values, (0, 1)), RING, mode="constant")


def _ring_with_letter(rings: _Candidates, padded: NDArray, letter: NDArray) -> int | None:
    """The index of the candidate whose tag shows this letter best; None unless it is in exactly one place."""
    background_misfit = _misfit(rings, padded, ~letter, brightness=0)
    letter_misfit = _misfit(rings, padded, letter, brightness=255)
    fitting = np.flatnonzero((background_misfit < MISFIT) & (letter_misfit < MISFIT))
    if len(fitting) == 0:
        return None
    scatter = max(np.ptp(rings.left[fitting]), np.ptp(rings.top[fitting]), np.ptp(rings.y[fitting]))
    if scatter > SAME_PLACE:
        return None
    misfit = rings.misfit + background_misfit + letter_misfit
    return int(fitting[misfit[fitting].argmin()])


def _misfit(rings: _Candidates, padded: NDArray, pixels: NDArray, brightness: int) -> NDArray:
    """For each candidate's tag, the share of these pixels that lack this brightness; 1 if too few can be seen."""
    wrong = np.zeros(len(rings.x))
    seen = np.zeros(len(rings.x))
    for down, across in np.argwhere(pixels):
        error = np.abs(padded[rings.top + PAD + down, rings.left + PAD + across] - brightness)
        wrong += np.nan_to_num(error / 100).clip(0, 1)
        seen[np.isfinite(error)] += 1
    return np.where(seen >= 6, wrong / np.maximum(seen, 1), 1)
