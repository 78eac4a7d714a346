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

from benchlib.benchmarks.blink.markers.scenes import questions
from benchlib.benchmarks.blink.markers.scenes.questions import NEARER, Draft, spread
from benchlib.benchmarks.blink.markers.scenes.world import SIZE, Pixels

OFFSET = 31.086  # between the two principal points: depth is proportional to 1 / (disparity + OFFSET)
FOCAL, CENTRE, BASELINE = 994.978, (311.193, 254.877), 0.193001  # the left camera's, in pixels and metres
PHOTOS = ["astronaut", "coffee", "chelsea", "rocket"]  # all public domain or CC0
HOLE = (1, 1)  # the column and row of a jigsaw's missing tile, in a grid of three by three
OUTSIDE = [(2, 0), (2, 1), (0, 2), (1, 2), (2, 2)]  # the tiles that the puzzle does not show


@functools.cache
def stereo() -> tuple[Image.Image, Image.Image, NDArray, Pixels]:
    """The left view, the right view, the disparity, and the left view's usable pixels.

    What is at (x, y) on the left is at (x - disparity[x, y], y) on the right. A usable pixel is seen in both
    views, and is away from edges in depth and from missing values (inf).
    """
    left, right, disparity = data.stereo_motorcycle()
    known = np.where(np.isfinite(disparity), disparity, -99)
    smooth = ndimage.maximum_filter(known, 9) - ndimage.minimum_filter(known, 9) < 2
    right_x = np.arange(known.shape[1]) - known
    # A pixel is hidden in the right view if one further to its right lands on it or to its left.
    leftmost = np.minimum.accumulate(right_x[:, ::-1], axis=1)[:, ::-1]
    usable = smooth & (known > 0) & (right_x >= 0) & (right_x <= leftmost)
    return Image.fromarray(left), Image.fromarray(right), disparity.T, np.argwhere(usable)[:, ::-1]


def _crop(photo: Image.Image, corner: NDArray, size: NDArray = SIZE) -> Image.Image:
    return photo.crop((*corner, *(corner + size)))


def depth(rng: Generator, answer: int, tricky: bool) -> Draft:
    """Which point is closer?"""
    view, _, disparity, usable = stereo()
    while True:
        corner = rng.integers(np.subtract(view.size, SIZE) + 1)
        pixels = rng.choice(usable, 2)
        nearness = disparity[*pixels.T] + OFFSET
        is_clear = nearness[answer] > NEARER * nearness[1 - answer] and spread(pixels - corner)
        if is_clear and questions.is_higher(pixels, answer) == tricky:
            return questions.on_depth(_crop(view, corner), pixels - corner, FOCAL * BASELINE / nearness)


def correspondence(rng: Generator, answer: int, tricky: bool) -> Draft:
    """Which point matches? The views are cropped at different places, or it would be the one in the same row."""
    first, second, disparity, usable = stereo()
    while True:
        first_corner, second_corner = rng.integers(np.subtract(first.size, SIZE) + 1, size=(2, 2))
        pixels = rng.choice(usable, 4)
        shifts = disparity[*pixels.T, None]
        reference = pixels[[answer]] - first_corner
        candidates = (pixels - shifts * (1, 0)).round() - second_corner
        is_clear = spread(reference) and spread(candidates)
        if is_clear and (questions.moved_least(reference, candidates) != answer) == tricky:
            views = [_crop(first, first_corner), _crop(second, second_corner)]
            metres = FOCAL * BASELINE / (shifts + OFFSET)
            places = np.hstack([(pixels - CENTRE) * metres / FOCAL, metres])  # right, down and forward
            return questions.on_correspondence(views, reference, candidates, places, answer)


def jigsaw(rng: Generator, answer: int, tricky: bool) -> Draft:
    """Four tiles of a grid of nine, the last blacked out. The wrong piece is one of the other five."""
    photo = Image.fromarray(getattr(data, rng.choice(PHOTOS))())
    tile = np.multiply(photo.size, rng.uniform(0.27, 0.33)).astype(int)
    across, down = np.subtract(photo.size, 3 * tile) + 1
    top, left = rng.integers(down), rng.integers(across)
    origin = np.array([left, top])
    puzzle = _crop(photo, origin, 2 * tile)
    puzzle.paste("black", (*tile, *puzzle.size))
    places = [OUTSIDE[rng.integers(len(OUTSIDE))]]
    places.insert(answer, HOLE)
    corners = origin + tile * [HOLE, *places]
    pieces = [_crop(photo, corner, tile) for corner in corners[1:]]
    names = ["The blacked-out part", "The second image", "The third image"]
    facts = ["All three images were cut from one photo, in whose pixels they are measured."]
    facts += map(questions.covers, names, np.hstack([corners, corners + tile - 1]))
    text = "The lower right part of the first image is blacked out. "
    text += "Which of the other two images belongs there?"
    return Draft(text, ["the second image", "the third image"], [puzzle, *pieces], facts)
