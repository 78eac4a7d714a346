"""Compares ways to match a point across two views, on the generated correspondence questions.

Usage: python benchmarks/matchers.py SEED COUNT. DINOv2 needs the `local` extra, and most of the time.
It gets the images without their markers, which is its best case. The others get them marked.
"""

import sys
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from benchlib.benchmarks.blink import markers
from benchlib.benchmarks.blink.markers import scenes
from benchlib.benchmarks.blink.markers.drawing import Point
from benchlib.benchmarks.blink.specialists import FEATURES, RADIUS, patch_mismatch
from benchlib.choices.questions import label
from benchlib.core import Task
from benchlib.files import images
from benchlib.scoring import stats

STEP = 16  # pixels of the picture for each of DINOv2's patches


def blocks(task: Task, radius: int = RADIUS) -> Sequence[float]:
    """`baseline:patches`."""
    pictures = [images.to_pil(data) for data in markers.draw(task)]
    return [-mismatch for mismatch in patch_mismatch(task, pictures, radius)]


def one_pixel(task: Task) -> Sequence[float]:
    """The colour in the middle of each ring, and nothing else."""
    return blocks(task, radius=0)


def dinov2(task: Task) -> Sequence[float]:
    """The cosine between the patch tokens at the points."""
    first, second = (_tokens(images.to_pil(data)) for data in task.images)
    points = {at["label"]: at for at in task.hidden["points"]}
    reference, candidates = points["REF"], [points[letter] for letter in "ABCD" if letter in points]
    return [float(_token_at(first, reference) @ _token_at(second, at)) for at in candidates]


def _tokens(picture: Image.Image) -> NDArray:
    """The last layer's tokens, by row and column."""
    pipeline = FEATURES.load()
    rows, columns = picture.height // STEP, picture.width // STEP
    side = pipeline.model.config.patch_size
    resized = picture.resize((columns * side, rows * side))
    inputs = pipeline.image_processor(resized, do_resize=False, do_center_crop=False, return_tensors="pt")
    with torch.no_grad():
        tokens = pipeline.model(**inputs.to(pipeline.device)).last_hidden_state
    return tokens[0, 1:].reshape(rows, columns, -1).cpu().numpy()


def _token_at(tokens: NDArray, at: Point) -> NDArray:
    """The four nearest tokens, blended by their distance from the point, at length 1."""
    row, down = divmod(at["y"] / STEP - 0.5, 1)
    column, across = divmod(at["x"] / STEP - 0.5, 1)
    four = tokens[int(row) : int(row) + 2, int(column) : int(column) + 2]
    shares = np.outer([1 - down, down], [1 - across, across])
    token = np.tensordot(shares, four, axes=2)
    return token / np.linalg.norm(token)


def main(seed: int, count: int) -> None:
    for kind in scenes.MARKED:
        if kind.category != "Visual_Correspondence":
            continue
        tasks = [kind.task(number, seed) for number in range(count)]
        for matcher in (blocks, one_pixel, dinov2):
            right = [label(int(np.argmax(matcher(task)))) == task.reference for task in tasks]
            _, low, high = stats.interval(right, range(count))
            print(f"{kind.origin}, {matcher.__name__}: {sum(right)} of {count} ({low:.1%} to {high:.1%})")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(seed=int(sys.argv[1]), count=int(sys.argv[2]))
