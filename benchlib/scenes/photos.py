"""Questions on the photos that come with scikit-image.

The stereo pair is Motorcycle, from the Middlebury 2014 data set (Scharstein et al., GCPR 2014).
"""

import functools

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage
from skimage import data

from benchlib.overlay import wording
from benchlib.overlay.drawing import point
from benchlib.scenes.questions import NEARER, Draft, labelled, spread
from benchlib.scenes.world import HEIGHT, WIDTH

OFFSET = 31.086  # between the two principal points: depth is proportional to 1 / (disparity + OFFSET)
PHOTOS = ["astronaut", "coffee", "chelsea", "rocket"]  # all public domain or CC0


@functools.cache
def stereo() -> tuple[NDArray, NDArray, NDArray, NDArray]:
    """Both views; the disparity d, by which `left[y, x]` is `right[y, x - d]`; and the (x, y) fit to ask about.

    Those are away from edges in depth and from missing values (inf), and are seen in both views.
    """
    left, right, disparity = data.stereo_motorcycle()
    known = np.where(np.isfinite(disparity), disparity, -99)
    smooth = ndimage.maximum_filter(known, 9) - ndimage.minimum_filter(known, 9) < 2
    lands = np.arange(known.shape[1]) - known
    # A pixel is hidden in the right view if one further to its right lands on it or to its left.
    leftmost = np.minimum.accumulate(lands[:, ::-1], axis=1)[:, ::-1]
    usable = smooth & (known > 0) & (lands >= 0) & (lands <= leftmost)
    return left, right, disparity, np.argwhere(usable)[:, ::-1]


def _window(rng: Generator, view: NDArray) -> tuple[int, int]:
    return int(rng.integers(view.shape[1] - WIDTH + 1)), int(rng.integers(view.shape[0] - HEIGHT + 1))


def _crop(view: NDArray, left: int, top: int) -> Image.Image:
    return Image.fromarray(view[top : top + HEIGHT, left : left + WIDTH])


def depth(rng: Generator, answer: int, tricky: bool) -> Draft:
    view, _, disparity, usable = stereo()
    while True:
        (left, top), (x, y) = _window(rng, view), usable[rng.integers(len(usable), size=2)].T
        nearness = disparity[y, x] + OFFSET
        clear = nearness[answer] > NEARER * nearness[1 - answer] and spread(x - left, y - top)
        if clear and (y[answer] < y[1 - answer]) == tricky:
            return Draft(*wording.DEPTH, [_crop(view, left, top)], labelled(x - left, y - top))


def correspondence(rng: Generator, answer: int, tricky: bool) -> Draft:
    """The views are cropped at different places, or the match would be the point in the same row."""
    first, second, disparity, usable = stereo()
    while True:
        (left, top), (left_2, top_2) = _window(rng, first), _window(rng, second)
        x, y = usable[rng.integers(len(usable), size=4)].T
        ref_x, ref_y = x[[answer]] - left, y[[answer]] - top
        x_2, y_2 = (x - disparity[y, x]).round() - left_2, y - top_2
        nearest = np.hypot(x_2 - ref_x, y_2 - ref_y).argmin()
        if spread(ref_x, ref_y) and spread(x_2, y_2) and (nearest != answer) == tricky:
            views = [_crop(first, left, top), _crop(second, left_2, top_2)]
            points = [point("REF", *ref_x, *ref_y), *labelled(x_2, y_2, 1)]
            return Draft(*wording.CORRESPONDENCE, views, points)


def jigsaw(rng: Generator, answer: int, tricky: bool) -> Draft:
    """Four tiles of a grid of nine, the last blacked out. The wrong piece is one of the other five."""
    photo = getattr(data, rng.choice(PHOTOS))()
    high, wide = (np.array(photo.shape[:2]) * rng.uniform(0.27, 0.33)).astype(int)
    photo = photo[rng.integers(len(photo) - 3 * high + 1) :, rng.integers(photo.shape[1] - 3 * wide + 1) :]
    other = [(0, 2), (1, 2), (2, 0), (2, 1), (2, 2)][rng.integers(5)]
    places = [other, (1, 1)] if answer else [(1, 1), other]
    pieces = [photo[row * high :, column * wide :][:high, :wide] for row, column in places]
    puzzle = photo[: 2 * high, : 2 * wide].copy()
    puzzle[high:, wide:] = 0
    text = (
        "The lower right part of the first image is blacked out. Which of the other two images belongs there?"
    )
    pictures = [Image.fromarray(pixels) for pixels in (puzzle, *pieces)]
    return Draft(text, ["the second image", "the third image"], pictures)
