"""Block matching: finds a point in a second view by the patch of pixels around it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from skimage.color import rgb2lab

from benchlib.core import Task
from benchlib.overlay.drawing import Point
from benchlib.specialists import points

RADIUS = 10  # a patch reaches beyond BLINK's ring, and stops short of its label


def patch_fit(task: Task, pictures: Sequence[Image.Image], radius: int = RADIUS) -> tuple[list[float], str]:
    """How well each candidate's patch agrees with the reference's, pixel by pixel, in CIELAB colour.

    A marker that is not painted out is the same in every patch, so it adds nothing to a difference.
    """
    marked, (first, second) = points.located(task, pictures)
    reference, candidates = points.reference_and_candidates(marked)
    wanted = _patch(first, reference, radius)
    mismatches = [np.abs(_patch(second, at, radius) - wanted).mean() for at in candidates]
    return [-float(mismatch) for mismatch in mismatches], "patch pixels"


def _patch(picture: Image.Image, at: Point, radius: int) -> NDArray:
    """The square around a point. Beyond the picture's edge, the last row or column is repeated."""
    steps = np.arange(-radius, radius + 1)
    rows = np.clip(at["y"] + steps, 0, picture.height - 1)
    columns = np.clip(at["x"] + steps, 0, picture.width - 1)
    return rgb2lab(np.asarray(picture)[np.ix_(rows, columns)])
