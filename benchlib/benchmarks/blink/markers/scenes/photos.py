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

from benchlib.benchmarks.blink import wording
from benchlib.benchmarks.blink.markers.drawing import point
from benchlib.benchmarks.blink.markers.scenes import questions
from benchlib.benchmarks.blink.markers.scenes.questions import NEARER, Draft, labelled, spread
from benchlib.benchmarks.blink.markers.scenes.world import HEIGHT, WIDTH

OFFSET = 31.086  # between the two principal points: depth is proportional to 1 / (disparity + OFFSET)
FOCAL, CENTRE, BASELINE = 994.978, (311.193, 254.877), 0.193001  # the left camera's, in pixels and metres
PHOTOS = ["astronaut", "coffee", "chelsea", "rocket"]  # all public domain or CC0
HOLE = (1, 1)  # the row and column of a jigsaw's missing tile, in a grid of three by three
OUTSIDE = [(0, 2), (1, 2), (2, 0), (2, 1), (2, 2)]  # the tiles that the puzzle does not show


@functools.cache
def stereo() -> tuple[NDArray, NDArray, NDArray, NDArray]:
    """The left view, the right view, the disparity, and the (x, y) of the left view's usable pixels.

    What is at `left[y, x]` is at `right[y, x - disparity[y, x]]`. A usable pixel is seen in both views,
    and is away from edges in depth and from missing values (inf).
    """
    left, right, disparity = data.stereo_motorcycle()
    known = np.where(np.isfinite(disparity), disparity, -99)
    smooth = ndimage.maximum_filter(known, 9) - ndimage.minimum_filter(known, 9) < 2
    right_x = np.arange(known.shape[1]) - known
    # A pixel is hidden in the right view if one further to its right lands on it or to its left.
    leftmost = np.minimum.accumulate(right_x[:, ::-1], axis=1)[:, ::-1]
    usable = smooth & (known > 0) & (right_x >= 0) & (right_x <= leftmost)
    return left, right, disparity, np.argwhere(usable)[:, ::-1]


def _in_space(x: NDArray, y: NDArray) -> NDArray:
    """A row for each of these pixels of the left view: its metres to the right of, below and before the camera."""
    disparity = stereo()[2]
    depth = FOCAL * BASELINE / (disparity[y, x] + OFFSET)
    return np.column_stack([(x - CENTRE[0]) * depth / FOCAL, (y - CENTRE[1]) * depth / FOCAL, depth])


def _window(rng: Generator, view: NDArray) -> tuple[int, int]:
    """The left and top of a random crop."""
    height, width = view.shape[:2]
    return int(rng.integers(width - WIDTH + 1)), int(rng.integers(height - HEIGHT + 1))


def _crop(view: NDArray, left: int, top: int) -> Image.Image:
    return Image.fromarray(view[top : top + HEIGHT, left : left + WIDTH])


def depth(rng: Generator, answer: int, tricky: bool) -> Draft:
    """Which point is closer?"""
    view, _, disparity, usable = stereo()
    near, far = answer, 1 - answer
    while True:
        left, top = _window(rng, view)
        x, y = usable[rng.integers(len(usable), size=2)].T
        nearness = disparity[y, x] + OFFSET
        clear = nearness[near] > NEARER * nearness[far] and spread(x - left, y - top)
        if clear and (y[near] < y[far]) == tricky:
            told = questions.depth_facts(_in_space(x, y)[:, 2])
            return Draft(*wording.DEPTH, [_crop(view, left, top)], labelled(x - left, y - top), told)


def correspondence(rng: Generator, answer: int, tricky: bool) -> Draft:
    """Which point matches? The views are cropped at different places, or it would be the one in the same row."""
    first, second, disparity, usable = stereo()
    while True:
        first_left, first_top = _window(rng, first)
        second_left, second_top = _window(rng, second)
        x, y = usable[rng.integers(len(usable), size=4)].T
        ref_x, ref_y = x[answer] - first_left, y[answer] - first_top
        second_x, second_y = (x - disparity[y, x]).round() - second_left, y - second_top
        clear = spread(np.array([ref_x]), np.array([ref_y])) and spread(second_x, second_y)
        moved_least = np.hypot(second_x - ref_x, second_y - ref_y).argmin()
        if clear and (moved_least != answer) == tricky:
            views = [_crop(first, first_left, first_top), _crop(second, second_left, second_top)]
            points = [point("REF", ref_x, ref_y), *labelled(second_x, second_y, image=1)]
            told = questions.position_facts(_in_space(x, y), answer)
            return Draft(*wording.CORRESPONDENCE, views, points, told)


def jigsaw(rng: Generator, answer: int, tricky: bool) -> Draft:
    """Four tiles of a grid of nine, the last blacked out. The wrong piece is one of the other five."""
    photo = getattr(data, rng.choice(PHOTOS))()
    height, width = (np.array(photo.shape[:2]) * rng.uniform(0.27, 0.33)).astype(int)  # of a tile
    top = rng.integers(photo.shape[0] - 3 * height + 1)
    left = rng.integers(photo.shape[1] - 3 * width + 1)
    puzzle = photo[top : top + 2 * height, left : left + 2 * width].copy()
    puzzle[height:, width:] = 0
    places = [OUTSIDE[rng.integers(len(OUTSIDE))]]
    places.insert(answer, HOLE)
    corners = [(left + column * width, top + row * height) for row, column in [HOLE, *places]]
    pieces = [photo[y : y + height, x : x + width] for x, y in corners[1:]]
    facts = ["All three images were cut from one photo, in whose pixels they are measured."]
    for name, (x, y) in zip(["blacked-out part", "second image", "third image"], corners, strict=True):
        facts.append(questions.covers(f"The {name}", (x, y, x + width - 1, y + height - 1)))
    text = "The lower right part of the first image is blacked out. "
    text += "Which of the other two images belongs there?"
    pictures = [Image.fromarray(pixels) for pixels in (puzzle, *pieces)]
    return Draft(text, ["the second image", "the third image"], pictures, facts="\n".join(facts))
