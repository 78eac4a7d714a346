"""One generator for each kind of question. It is given the answer, and draws scenes until one has that answer.

Where a shortcut exists (lower is nearer, a darker pixel is darker paint, the match has moved least),
`tricky` asks for a question on which it fails.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from benchlib.overlay import drawing, wording
from benchlib.overlay.drawing import Box, Point, point
from benchlib.scenes.world import HEIGHT, WIDTH, Camera, Scene, arrange

PAINTS = {
    "red": (0.8, 0.05, 0.04),
    "green": (0.05, 0.5, 0.08),
    "blue": (0.04, 0.14, 0.85),
    "yellow": (0.95, 0.8, 0.04),
    "purple": (0.38, 0.06, 0.6),
    "white": (0.95, 0.95, 0.95),
}
KINDS = ["ball", "block"]
MARGIN, APART = 36, 56  # pixels from a point to the edge, and to the next point
NEARER = 1.25  # the least ratio of two depths that are asked about


@dataclass(frozen=True)
class Draft:
    """A question whose points are not yet marked."""

    text: str
    choices: Sequence[str]
    images: Sequence[Image.Image]
    points: Sequence[Point] = ()


def spread(x: NDArray, y: NDArray) -> bool:
    """Whether the points are clear of the edges and of each other."""
    inside = (np.minimum(x, WIDTH - x) >= MARGIN) & (np.minimum(y, HEIGHT - y) >= MARGIN)
    pairs = itertools.combinations(zip(x, y, strict=True), 2)
    return bool(inside.all()) and all(np.hypot(*np.subtract(a, b)) >= APART for a, b in pairs)


def labelled(x: NDArray, y: NDArray, image: int = 0) -> list[Point]:
    return [point(label, across, down, image) for label, across, down in zip("ABCD", x, y, strict=False)]


def _colorful(rng: Generator, count: int, size: float, tall: float = 1) -> Scene:
    colors = rng.permutation(list(PAINTS))[:count]
    return arrange(rng, [(str(rng.choice(KINDS)), str(c), PAINTS[c]) for c in colors], size, tall)


def _pale(rng: Generator, tall: float) -> Scene:
    """Six solids in pale colours, so that no usual marker colour vanishes on one."""
    things = [(str(rng.choice(KINDS)), name, 0.3 + 0.65 * np.array(paint)) for name, paint in PAINTS.items()]
    return arrange(rng, things, 0.7, tall)


def _spots(rng: Generator, scene: Scene, camera: Camera) -> tuple[NDArray, NDArray]:
    """Random pixels that lie well inside a solid's outline."""
    x, y = rng.integers(MARGIN, WIDTH - MARGIN, 300), rng.integers(MARGIN, HEIGHT - MARGIN, 300)
    around = np.array([scene.trace(camera, x + dx, y + dy)[0] for dx in (-7, 0, 7) for dy in (-7, 0, 7)])
    clear = (around == around[0]).all(0) & (around[0] >= 0)
    return x[clear], y[clear]


def _groups(rng: Generator, seen: NDArray, size: int) -> list[NDArray]:
    """Some ways to pick spots that lie on different solids."""
    groups = rng.integers(max(1, len(seen)), size=(40 if len(seen) else 0, size))
    return [group for group in groups if len(set(seen[group])) == size]


def depth(rng: Generator, answer: int, tricky: bool) -> Draft:
    while True:
        scene, camera = _pale(rng, tall=2.6), Camera(rng.uniform(-0.6, 0.6), rng.uniform(2, 3))
        x, y = _spots(rng, scene, camera)
        seen, position = scene.trace(camera, x, y)
        depths = np.array([camera.project(position)[2], np.linalg.norm(position - camera.origin, axis=0)])
        for pair in _groups(rng, seen, 2):
            near, far = pair[answer], pair[1 - answer]
            clear = (
                depths[:, far] > NEARER * depths[:, near]
            ).all()  # along the view, and in a straight line
            if clear and (y[near] < y[far]) == tricky and spread(x[pair], y[pair]):
                return Draft(*wording.DEPTH, [scene.render(camera)], labelled(x[pair], y[pair]))


def reflectance(rng: Generator, answer: int, tricky: bool) -> Draft:
    """All solids have one hue, at levels that are equal or differ by a factor of two or more."""
    while True:
        hue, levels = rng.uniform(0.55, 1, 3), np.array([0.22, 0.45, 0.95] * 2)
        scene = arrange(rng, [(str(rng.choice(KINDS)), "", hue * level) for level in levels], 0.75, 1.6)
        camera = Camera(rng.uniform(-0.6, 0.6), 4)
        x, y = _spots(rng, scene, camera)
        seen, position = scene.trace(camera, x, y)
        bright = scene.shade(seen, position).sum(0)
        for pair in _groups(rng, seen, 2):
            (a, b), ratio = levels[seen[pair]], bright[pair[0]] / bright[pair[1]]
            truth = 2 if a == b else int(b < a)
            by_pixels = 2 if 1 / 1.25 < ratio < 1.25 else int(ratio > 1)
            if truth == answer and (by_pixels != truth) == tricky and spread(x[pair], y[pair]):
                return Draft(*wording.REFLECTANCE, [scene.render(camera)], labelled(x[pair], y[pair]))


def correspondence(rng: Generator, answer: int, tricky: bool) -> Draft:
    while True:
        scene, angle = _pale(rng, tall=2), rng.uniform(-0.6, 0.6)
        first = Camera(angle, rng.uniform(3, 5))
        second = Camera(angle + rng.choice([-1, 1]) * rng.uniform(0.4, 0.9), rng.uniform(3, 5))
        x, y = _spots(rng, scene, second)
        seen, position = scene.trace(second, x, y)
        ref_x, ref_y, _ = first.project(position).round()
        visible = np.linalg.norm(scene.trace(first, ref_x, ref_y)[1] - position, axis=0) < 0.02
        for four in _groups(rng, seen, 4):
            match = four[[answer]]
            nearest = np.hypot(x[four] - ref_x[match], y[four] - ref_y[match]).argmin()
            clear = visible[match].all() and spread(x[four], y[four]) and spread(ref_x[match], ref_y[match])
            if clear and (nearest != answer) == tricky:
                points = [point("REF", *ref_x[match], *ref_y[match]), *labelled(x[four], y[four], 1)]
                return Draft(*wording.CORRESPONDENCE, [scene.render(first), scene.render(second)], points)


def _outlines(scene: Scene, camera: Camera, step: int = 4) -> list[Box] | None:
    """Each solid's bounding box, to `step` pixels; None unless all are in the picture and nearly unhidden."""
    y, x = (grid.ravel() for grid in np.mgrid[:HEIGHT:step, :WIDTH:step])
    rays = camera.rays(x, y)
    distances = np.array([solid.distance(camera.origin, rays) for solid in scene.solids])
    boxes = []
    for own in distances:
        whole = np.isfinite(own)
        if not whole.any() or (own == distances.min(0))[whole].mean() < 0.85:
            return None
        boxes.append((int(x[whole].min()), int(y[whole].min()), int(x[whole].max()), int(y[whole].max())))
    edges = np.array(boxes)
    return boxes if edges.min() >= 20 and (edges[:, 2:] < (WIDTH - 20, HEIGHT - 20)).all() else None


def counting(rng: Generator, answer: int, tricky: bool) -> Draft:
    least, (kind, other) = int(rng.integers(1, 4)), rng.permutation(KINDS)
    kinds = [kind] * (least + answer) + [other] * (8 - least - answer)  # the total gives nothing away
    while True:
        things = [
            (str(k), str(c), PAINTS[c]) for k, c in zip(kinds, rng.choice(list(PAINTS), 8), strict=True)
        ]
        scene, camera = arrange(rng, things, 0.42), Camera(rng.uniform(-0.4, 0.4), 7)
        if _outlines(scene, camera):
            choices = [str(least + step) for step in range(4)]
            return Draft(f"How many {kind}s are in the picture?", choices, [scene.render(camera)])


def spatial(rng: Generator, answer: int, tricky: bool) -> Draft:
    side = int(rng.integers(2))
    while True:
        scene, camera = _colorful(rng, 4, 0.65), Camera(rng.uniform(-0.6, 0.6), 5)
        boxes = _outlines(scene, camera)
        if boxes and boxes[0][2] + 10 < boxes[1][0]:
            first, second = scene.solids[:2] if side == answer else scene.solids[1::-1]
            text = (
                f"In the picture, is the {first.name} to the {['left', 'right'][side]} of the {second.name}?"
            )
            return Draft(text, ["yes", "no"], [scene.render(camera)])


def localization(rng: Generator, answer: int, tricky: bool) -> Draft:
    """The wrong box is the right one moved and scaled; `tricky` makes it the smaller of the two."""
    while True:
        scene, camera = _colorful(rng, 4, 0.85, tall=1.5), Camera(rng.uniform(-0.6, 0.6), 5)
        if not (_outlines(scene, camera) and (boxes := _outlines(scene, camera, step=1))):
            continue
        corners = np.reshape(boxes[0], (2, 2))
        size = corners[1] - corners[0]
        middle = corners.mean(0) + size * rng.choice([-1, 1], 2) * rng.uniform(0.22, 0.32, 2)
        wrong = (middle + np.outer([-0.5, 0.5], size) * (0.8 if tricky else 1.25)).round().astype(int)
        if size.min() < 50 or wrong.min() < drawing.TAG or (wrong[1] >= (WIDTH, HEIGHT)).any():
            continue
        image, pair = scene.render(camera), [wrong, corners] if answer else [corners, wrong]
        for box in pair:
            ImageDraw.Draw(image).rectangle(box.ravel().tolist(), outline="orange", width=2)
        for label, box in zip("AB", pair, strict=True):  # on the side that is away from the other box
            upper = box[0, 1] == min(corners[0, 1], wrong[0, 1])
            drawing.tag(
                image, label, int(box[0, 0]), int(box[0, 1] - drawing.TAG if upper else box[1, 1] + 1)
            )
        text = f"Two boxes are drawn, labelled A and B. Which one fits the {scene.solids[0].name} better?"
        return Draft(text, ["Box A", "Box B"], [image])
