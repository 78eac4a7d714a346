"""How each specialist measures the two choices."""

import threading
from collections.abc import Sequence

import numpy as np
from PIL import Image

from benchlib.core import NotMeasured, Task
from benchlib.markers import recovery
from benchlib.models import local
from benchlib.specialists import weights

Measures = tuple[Sequence[float], str]  # a number for each choice, and what measured it
_turn = threading.Lock()  # one forward pass takes every core


def seam_fit(task: Task, pictures: Sequence[Image.Image]) -> Measures:
    """How well each piece's top row and left column continue the pixels around the hole."""
    puzzle, *pieces = (np.asarray(picture, dtype=float) for picture in pictures)
    fits = []
    for piece in pieces:
        top, left = np.subtract(puzzle.shape[:2], piece.shape[:2])
        if min(top, left) < 1:
            raise NotMeasured("A piece is as large as the puzzle.")
        seams = np.concatenate([puzzle[top - 1, left:] - piece[0], puzzle[top:, left - 1] - piece[:, 0]])
        fits.append(-float(np.abs(seams).mean()))
    return fits, "seam pixels"


def likeness(task: Task, pictures: Sequence[Image.Image]) -> Measures:
    """The cosine between the first image's class token and each other's."""
    name = weights("likeness")
    embed = local.pipeline("image-feature-extraction", name)
    with _turn:
        tokens = np.array([embed(picture, return_tensors=True)[0, 0].tolist() for picture in pictures])
    tokens /= np.linalg.norm(tokens, axis=1, keepdims=True)
    return (tokens[1:] @ tokens[0]).tolist(), name


def nearness(task: Task, pictures: Sequence[Image.Image]) -> Measures:
    """A depth model's map at the two points. The markers are painted out first where they had to be found."""
    [picture], name = pictures, weights("nearness")
    estimate = local.pipeline("depth-estimation", name)
    points = task.hidden.get("points")
    if not points:
        if not (found := recovery.find(picture)):
            raise NotMeasured("The two markers were not found for sure.")
        picture, points = recovery.erase(picture, found), [marker.point for marker in found]
    with _turn:
        values = np.squeeze(estimate(picture)["predicted_depth"].cpu().numpy())  # at the picture's size
    # Relative models (Depth Anything, DPT) give inverse depth; the others give metres.
    config = estimate.model.config
    inverse = config.model_type in ("dpt", "depth_anything")
    sign = 1 if inverse and getattr(config, "depth_estimation_type", "relative") == "relative" else -1
    at = {point["label"]: sign * float(values[point["y"], point["x"]]) for point in points}
    return [at["A"], at["B"]], name
