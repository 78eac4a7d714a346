"""How each specialist and each shortcut measures the choices."""

import math
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from skimage.color import rgb2lab

from benchlib.benchmarks.blink.markers import finding
from benchlib.benchmarks.blink.markers.drawing import Point
from benchlib.benchmarks.blink.specialists import Measures, network, weights
from benchlib.core import NotMeasured, Task
from benchlib.files import images

_one_at_a_time = threading.Lock()  # one forward pass takes every core
RADIUS = 10  # a patch reaches beyond BLINK's ring, and stops short of its label
GAMMA = 2.2  # a pixel's value to this power is proportional to its light
ABOUT_THE_SAME = 1.25  # two pixels look alike if neither has this many times the other's light
CANDIDATES = "ABCD"


def seam_fit(task: Task, pictures: Sequence[Image.Image]) -> Measures:
    """How well each piece's top row and left column continue the pixels around the hole."""
    puzzle, *pieces = (np.asarray(picture, dtype=float) for picture in pictures)
    fits = []
    for piece in pieces:
        top, left = np.subtract(puzzle.shape[:2], piece.shape[:2])  # the hole is at the lower right
        if min(top, left) < 1:
            raise NotMeasured("A piece is as large as the puzzle.")
        top_seam = puzzle[top - 1, left:] - piece[0]
        left_seam = puzzle[top:, left - 1] - piece[:, 0]
        mismatch = np.abs(np.concatenate([top_seam, left_seam])).mean()
        fits.append(-float(mismatch))
    return fits, "seam pixels"


def likeness(task: Task, pictures: Sequence[Image.Image]) -> Measures:
    """The cosine between the first image's class token and each other's."""
    name = weights("likeness")
    embed = network("likeness")
    with _one_at_a_time:
        tokens = np.array([embed(picture, return_tensors=True)[0, 0].tolist() for picture in pictures])
    tokens /= np.linalg.norm(tokens, axis=1, keepdims=True)
    return (tokens[1:] @ tokens[0]).tolist(), name


def nearness(task: Task, pictures: Sequence[Image.Image]) -> Measures:
    """A depth model's map at the two points. Markers that had to be found are painted out first."""
    name = weights("nearness")
    estimate = network("nearness")
    marked, [picture] = located(task, pictures)
    with _one_at_a_time:
        depth_map = np.squeeze(estimate(picture)["predicted_depth"].cpu().numpy())  # at the picture's size
    sign = 1 if _gives_inverse_depth(estimate.model.config) else -1
    return [sign * float(depth_map[marked[label]["y"], marked[label]["x"]]) for label in "AB"], name


def _gives_inverse_depth(config: Any) -> bool:
    """Relative models (Depth Anything, DPT) give inverse depth; the others give metres."""
    is_relative = getattr(config, "depth_estimation_type", "relative") == "relative"
    return config.model_type in ("dpt", "depth_anything") and is_relative


def patch_fit(task: Task, pictures: Sequence[Image.Image], radius: int = RADIUS) -> Measures:
    """How well each candidate's patch agrees with the reference's, pixel by pixel, in CIELAB colour.

    A marker that is not painted out is the same in every patch, so it adds nothing to a difference.
    """
    marked, (first, second) = located(task, pictures)
    reference, candidates = reference_and_candidates(marked)
    wanted = _patch(first, reference, radius)
    mismatches = [np.abs(_patch(second, at, radius) - wanted).mean() for at in candidates]
    return [-float(mismatch) for mismatch in mismatches], "patch pixels"


def _patch(picture: Image.Image, at: Point, radius: int) -> NDArray:
    """The square around a point. Beyond the picture's edge, the last row or column is repeated."""
    steps = np.arange(-radius, radius + 1)
    rows = np.clip(at["y"] + steps, 0, picture.height - 1)
    columns = np.clip(at["x"] + steps, 0, picture.width - 1)
    return rgb2lab(np.asarray(picture)[np.ix_(rows, columns)])


# Shortcuts: rules that answer a question about points without understanding the scene


def lowness(task: Task, pictures: Sequence[Image.Image]) -> Measures:
    """The lower marker is closer. Of two in the same row, it takes B."""
    at, _ = located(task, pictures)
    return [at["A"]["y"], at["B"]["y"] + 0.5], "marker positions"


def darkness(task: Task, pictures: Sequence[Image.Image]) -> Measures:
    """The darker pixel is the darker paint, if it is darker by more than a threshold."""
    at, [picture] = located(task, pictures)
    a, b = (_light(picture, at[label]) for label in "AB")
    return [b / a, a / b, ABOUT_THE_SAME], "pixels at the markers"


def _light(picture: Image.Image, at: Point) -> float:
    pixel = np.maximum(np.asarray(picture)[at["y"], at["x"]], 1)  # black must not be divided by
    return float(((pixel / 255) ** GAMMA).sum())


def stillness(task: Task, pictures: Sequence[Image.Image]) -> Measures:
    """The match is the point that has moved least between the two images."""
    marked, _ = located(task, pictures)
    reference, candidates = reference_and_candidates(marked)
    moves = [math.hypot(at["x"] - reference["x"], at["y"] - reference["y"]) for at in candidates]
    return [-move for move in moves], "marker positions"


def located(task: Task, pictures: Sequence[Image.Image]) -> tuple[dict[str, Point], list[Image.Image]]:
    """The points by label, and the pictures to measure. Markers that had to be found are painted out."""
    given = task.hidden.get("points")
    if given:
        if [picture.size for picture in pictures] != [images.to_pil(data).size for data in task.images]:
            raise NotMeasured("The images were resized, so the points are no longer where the task has them.")
        return {point["label"]: point for point in given}, list(pictures)
    found = finding.unmarked(task, pictures)
    if found is None:
        raise NotMeasured("The markers were not found for sure.")
    points, clean = found
    return {point["label"]: point for point in points}, clean


def reference_and_candidates(points: dict[str, Point]) -> tuple[Point, list[Point]]:
    """The point in the first image, and the two to four in the second that might match it."""
    return points["REF"], [points[label] for label in CANDIDATES if label in points]
