"""Rules that answer a question about points without understanding the scene."""

import math
from collections.abc import Sequence

import numpy as np
from PIL import Image

from benchlib.core import Task
from benchlib.overlay.drawing import Point
from benchlib.specialists import points

GAMMA = 2.2  # a pixel's value to this power is proportional to its light
ABOUT_THE_SAME = 1.25  # two pixels look alike if neither has this many times the other's light


def lowness(task: Task, pictures: Sequence[Image.Image]) -> tuple[list[float], str]:
    """The lower marker is closer. Of two in the same row, it takes B."""
    at, _ = points.located(task, pictures)
    return [at["A"]["y"], at["B"]["y"] + 0.5], "marker positions"


def darkness(task: Task, pictures: Sequence[Image.Image]) -> tuple[list[float], str]:
    """The darker pixel is the darker paint, if it is darker by more than a threshold."""
    at, [picture] = points.located(task, pictures)
    a, b = (_light(picture, at[label]) for label in "AB")
    return [b / a, a / b, ABOUT_THE_SAME], "pixels at the markers"


def _light(picture: Image.Image, at: Point) -> float:
    pixel = np.maximum(np.asarray(picture)[at["y"], at["x"]], 1)  # black must not be divided by
    return float(((pixel / 255) ** GAMMA).sum())


def stillness(task: Task, pictures: Sequence[Image.Image]) -> tuple[list[float], str]:
    """The match is the point that has moved least between the two images."""
    marked, _ = points.located(task, pictures)
    reference, candidates = points.reference_and_candidates(marked)
    moves = [math.hypot(at["x"] - reference["x"], at["y"] - reference["y"]) for at in candidates]
    return [-move for move in moves], "marker positions"
