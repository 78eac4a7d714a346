"""How each specialist measures the choices."""

import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from PIL import Image

from benchlib.core import NotMeasured, Task
from benchlib.specialists import matching, points, shortcuts
from benchlib.specialists.checkpoints import network, weights

Measures = tuple[Sequence[float], str]  # a number for each choice, and what measured it
_one_at_a_time = threading.Lock()  # one forward pass takes every core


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
    marked, [picture] = points.located(task, pictures)
    with _one_at_a_time:
        depth_map = np.squeeze(estimate(picture)["predicted_depth"].cpu().numpy())  # at the picture's size
    sign = 1 if _gives_inverse_depth(estimate.model.config) else -1
    return [sign * float(depth_map[marked[label]["y"], marked[label]["x"]]) for label in "AB"], name


def _gives_inverse_depth(config: Any) -> bool:
    """Relative models (Depth Anything, DPT) give inverse depth; the others give metres."""
    is_relative = getattr(config, "depth_estimation_type", "relative") == "relative"
    return config.model_type in ("dpt", "depth_anything") and is_relative


METHODS: dict[str, Callable[[Task, Sequence[Image.Image]], Measures]] = {
    "seam_fit": seam_fit,
    "likeness": likeness,
    "nearness": nearness,
    "patch_fit": matching.patch_fit,
    "lowness": shortcuts.lowness,
    "darkness": shortcuts.darkness,
    "stillness": shortcuts.stillness,
}
