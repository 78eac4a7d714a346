"""One generator for each kind of question. It is given the answer, and draws scenes until one has that answer.

Where a shortcut exists (lower is nearer, a darker pixel is darker paint, the match has moved least),
`tricky` asks for a question on which it fails.

The order in which random numbers are drawn decides the pictures, and so must stay as it is.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from benchlib.benchmarks.blink import wording
from benchlib.benchmarks.blink.markers import drawing
from benchlib.benchmarks.blink.markers.drawing import Point, point
from benchlib.benchmarks.blink.markers.scenes.world import HEIGHT, WIDTH, Camera, Scene, arrange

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
A_DARKER, B_DARKER, ABOUT_THE_SAME = range(3)  # the answers to a question on reflectance
Box = tuple[int, int, int, int]  # left, top, right and bottom, all included


@dataclass(frozen=True)
class Draft:
    """A question whose points are not yet marked, with the facts that decide it."""

    text: str
    choices: Sequence[str]
    images: Sequence[Image.Image]
    points: Sequence[Point] = ()
    facts: str = ""
    prompt: str = ""  # in place of the usual way to list the choices


def spread(x: NDArray, y: NDArray) -> bool:
    """Whether the points are clear of the edges and of each other."""
    inside = (np.minimum(x, WIDTH - x) >= MARGIN) & (np.minimum(y, HEIGHT - y) >= MARGIN)
    pairs = itertools.combinations(zip(x, y, strict=True), 2)
    return bool(inside.all()) and all(math.dist(one, other) >= APART for one, other in pairs)


def labelled(x: NDArray, y: NDArray, image: int = 0) -> list[Point]:
    """The points, called A, B and so on."""
    return [point(label, across, down, image) for label, across, down in zip("ABCD", x, y, strict=False)]


def _pale(rng: Generator, tall: float) -> Scene:
    """Six solids in pale colours, so that no usual marker colour vanishes on one."""
    things = [(rng.choice(KINDS), name, 0.3 + 0.65 * np.array(paint)) for name, paint in PAINTS.items()]
    return arrange(rng, things, 0.7, tall)


def _spots(rng: Generator, scene: Scene, camera: Camera, count: int) -> Iterator[tuple[NDArray, ...]]:
    """Some ways to pick `count` pixels, well inside different solids: their x, y, solid and place in space."""
    x = rng.integers(MARGIN, WIDTH - MARGIN, 300)
    y = rng.integers(MARGIN, HEIGHT - MARGIN, 300)
    steps = itertools.product((-7, 0, 7), repeat=2)
    seen_around = np.array([scene.trace(camera, x + across, y + down)[0] for across, down in steps])
    on_one_solid = (seen_around == seen_around[0]).all(0) & (seen_around[0] >= 0)
    x, y = x[on_one_solid], y[on_one_solid]
    seen, position = scene.trace(camera, x, y)
    for group in rng.integers(len(x), size=(40, count)) if len(x) else []:
        if len(set(seen[group])) == count and spread(x[group], y[group]):
            yield x[group], y[group], seen[group], position[:, group]


def depth(rng: Generator, answer: int, tricky: bool) -> Draft:
    """Which point is closer? It is so both along the view and in a straight line."""
    near, far = answer, 1 - answer
    while True:
        scene = _pale(rng, tall=2.6)
        camera = Camera(rng.uniform(-0.6, 0.6), rng.uniform(2, 3))
        for x, y, _, position in _spots(rng, scene, camera, 2):
            along_view = camera.project(position)[2]
            straight = np.linalg.norm(position - camera.origin, axis=0)
            clear = along_view[far] > NEARER * along_view[near] and straight[far] > NEARER * straight[near]
            if clear and (y[near] < y[far]) == tricky:
                return Draft(*wording.DEPTH, [scene.render(camera)], labelled(x, y), depth_facts(straight))


def reflectance(rng: Generator, answer: int, tricky: bool) -> Draft:
    """Which paint is darker? All have one hue, at levels that are equal or differ by a factor of two or more."""
    levels = np.array([0.22, 0.45, 0.95] * 2)
    while True:
        hue = rng.uniform(0.55, 1, 3)
        scene = arrange(rng, [(rng.choice(KINDS), "", hue * level) for level in levels], 0.75, 1.6)
        camera = Camera(rng.uniform(-0.6, 0.6), 4)
        for x, y, seen, position in _spots(rng, scene, camera, 2):
            by_pixels = _darker(*scene.shade(seen, position).sum(0))
            if _darker(*levels[seen]) == answer and (by_pixels != answer) == tricky:
                fact = "The paint under point {} reflects {:.0%} of the light that falls on it."
                facts = "\n".join(
                    map(fact.format, "AB", [scene.solids[solid].paint.mean() for solid in seen])
                )
                return Draft(*wording.REFLECTANCE, [scene.render(camera)], labelled(x, y), facts)


def _darker(at_a: float, at_b: float) -> int:
    if 1 / 1.25 < at_a / at_b < 1.25:
        return ABOUT_THE_SAME
    return B_DARKER if at_a > at_b else A_DARKER


def correspondence(rng: Generator, answer: int, tricky: bool) -> Draft:
    """Which of four points in a second view is the place in space that is marked in the first?"""
    while True:
        scene = _pale(rng, tall=2)
        angle = rng.uniform(-0.6, 0.6)
        first = Camera(angle, rng.uniform(3, 5))
        second = Camera(angle + rng.choice([-1, 1]) * rng.uniform(0.4, 0.9), rng.uniform(3, 5))
        for x, y, _, position in _spots(rng, scene, second, 4):
            match = position[:, [answer]]
            ref_x, ref_y, _ = first.project(match).round()
            is_in_both_views = np.linalg.norm(scene.trace(first, ref_x, ref_y)[1] - match) < 0.02
            moved_least = np.hypot(x - ref_x, y - ref_y).argmin()
            if is_in_both_views and spread(ref_x, ref_y) and (moved_least != answer) == tricky:
                points = [point("REF", *ref_x, *ref_y), *labelled(x, y, image=1)]
                views = [scene.render(first), scene.render(second)]
                return Draft(*wording.CORRESPONDENCE, views, points, position_facts(position.T, answer))


def _outlines(scene: Scene, camera: Camera, step: int = 4) -> list[Box] | None:
    """Each solid's bounding box, to `step` pixels; None unless all are in the picture and nearly unhidden."""
    y, x = (grid.ravel() for grid in np.mgrid[:HEIGHT:step, :WIDTH:step])
    rays = camera.rays(x, y)
    distances = np.array([solid.distance(camera.origin, rays) for solid in scene.solids])
    nearest = distances.min(0)
    boxes = []
    for distance in distances:
        hit = np.isfinite(distance)
        in_front = distance[hit] == nearest[hit]
        if not hit.any() or in_front.mean() < 0.85:
            return None
        left, top, right, bottom = int(x[hit].min()), int(y[hit].min()), int(x[hit].max()), int(y[hit].max())
        if min(left, top) < 20 or right >= WIDTH - 20 or bottom >= HEIGHT - 20:
            return None
        boxes.append((left, top, right, bottom))
    return boxes


def counting(rng: Generator, answer: int, tricky: bool) -> Draft:
    """How many of one kind are there? There are always eight solids, so the total gives nothing away."""
    least = int(rng.integers(1, 4))
    choices = [str(least + step) for step in range(4)]
    asked, other = rng.permutation(KINDS)
    kinds = [asked] * (least + answer) + [other] * (8 - least - answer)
    while True:
        colors = rng.choice(list(PAINTS), 8)
        things = [(kind, color, PAINTS[color]) for kind, color in zip(kinds, colors, strict=True)]
        scene = arrange(rng, things, 0.42)
        camera = Camera(rng.uniform(-0.4, 0.4), 7)
        if boxes := _outlines(scene, camera):
            text = f"How many {asked}s are in the picture?"
            return Draft(text, choices, [scene.render(camera)], facts=_solid_facts(scene, boxes))


def _four_solids(rng: Generator, size: float, tall: float = 1) -> tuple[Scene, Camera, list[Box]]:
    """Solids that each have a colour of their own, a camera that sees them all, and their outlines."""
    while True:
        things = [(rng.choice(KINDS), color, PAINTS[color]) for color in rng.permutation(list(PAINTS))[:4]]
        scene = arrange(rng, things, size, tall)
        camera = Camera(rng.uniform(-0.6, 0.6), 5)
        if boxes := _outlines(scene, camera):
            return scene, camera, boxes


def spatial(rng: Generator, answer: int, tricky: bool) -> Draft:
    """Is one solid to the left, or to the right, of another?"""
    side = ["left", "right"][rng.integers(2)]
    while True:
        scene, camera, boxes = _four_solids(rng, 0.65)
        if boxes[0][2] + 10 < boxes[1][0]:  # the first solid ends well before the second begins
            left, right = scene.solids[:2]
            first, second = (left, right) if (side == "left") == (answer == 0) else (right, left)
            text = f"In the picture, is the {first.name} to the {side} of the {second.name}?"
            return Draft(text, ["yes", "no"], [scene.render(camera)], facts=_solid_facts(scene, boxes))


def localization(rng: Generator, answer: int, tricky: bool) -> Draft:
    """Which box fits a solid? The wrong one is the true one moved and scaled; `tricky` makes it the smaller."""
    while True:
        scene, camera, _ = _four_solids(rng, 0.85, tall=1.5)
        outlines = _outlines(scene, camera, step=1)
        if not outlines:
            continue
        corners = np.reshape(outlines[0], (2, 2))
        size = corners[1] - corners[0]
        middle = corners.mean(0) + size * rng.choice([-1, 1], 2) * rng.uniform(0.22, 0.32, 2)
        half = size / 2 * (0.8 if tricky else 1.25)
        left, top, right, bottom = map(round, [*(middle - half), *(middle + half)])
        if size.min() >= 50 and min(left, top) >= drawing.TAG and right < WIDTH and bottom < HEIGHT:
            boxes = [(left, top, right, bottom)]
            boxes.insert(answer, outlines[0])
            text = f"Two boxes are drawn, labelled A and B. Which one fits the {scene.solids[0].name} better?"
            facts = [_solid_facts(scene, outlines), *map(covers, ["Box A", "Box B"], boxes)]
            return Draft(
                text, ["Box A", "Box B"], [_boxed(scene.render(camera), boxes)], facts="\n".join(facts)
            )


def _boxed(image: Image.Image, boxes: Sequence[Box]) -> Image.Image:
    """The image with boxes A and B, each with its tag on the side that is away from the other."""
    for box in boxes:
        ImageDraw.Draw(image).rectangle(box, outline="orange", width=2)
    highest = min(top for _, top, _, _ in boxes)
    for label, (left, top, _, bottom) in zip("AB", boxes, strict=True):
        image.paste(drawing.tag(label), (left, top - drawing.TAG if top == highest else bottom + 1))
    return image


# The probe asks only what is marked. Whoever finds the marker can answer, so a failure is one of sight.

SIDE = 384  # of the picture, in pixels
REACH = 56  # from the middle of a thing to its edge
JITTER = 12  # how far a thing may stand from the middle of its quarter
INK, FILL = "#1f2933", "#cfe3f5"


def _heart(angle: float) -> tuple[float, float]:
    height = 13 * np.cos(angle) - 5 * np.cos(2 * angle) - 2 * np.cos(3 * angle) - np.cos(4 * angle)
    return np.sin(angle) ** 3, -height / 16


OUTLINES = {  # corners around (0, 0), from -1 to 1
    "triangle": np.array([(0, -1), (0.95, 0.7), (-0.95, 0.7)]),
    "diamond": np.array([(0, -1), (0.7, 0), (0, 1), (-0.7, 0)]),
    "arrow": np.array([(-1, -0.3), (0.2, -0.3), (0.2, -0.75), (1, 0), (0.2, 0.75), (0.2, 0.3), (-1, 0.3)]),
    "star": np.array([(np.sin(t), -np.cos(t)) for t in np.arange(10) * np.pi / 5]) * ([[1], [0.45]] * 5),
    "heart": 0.9 * np.array([_heart(angle) for angle in np.linspace(0, 2 * np.pi, 60, endpoint=False)]),
}


def probe(noun: str, rng: Generator, answer: int, tricky: bool) -> Draft:
    """Which "digit" or "shape" is marked? Their four places have nothing to do with the order of the choices."""
    choices = rng.permutation(list("23456789" if noun == "digit" else OUTLINES))[:4].tolist()
    shown = rng.permutation(choices).tolist()
    quarters = SIDE / 4 * np.array([(1, 1), (3, 1), (1, 3), (3, 3)])
    middles = quarters + rng.integers(-JITTER, JITTER + 1, (4, 2))
    image = Image.new("RGB", (SIDE, SIDE), "white")
    pen = ImageDraw.Draw(image)
    for name, middle in zip(shown, middles, strict=True):
        if noun == "digit":
            pen.text(tuple(middle), name, INK, ImageFont.load_default(2.2 * REACH), anchor="mm")
        else:
            pen.polygon((middle + REACH * OUTLINES[name]).ravel().tolist(), FILL, INK, width=4)
    question = f"Which {noun} is marked?"
    facts = f"The picture shows the {noun}s {', '.join(shown)}. The marked {noun} is the {choices[answer]}."
    # The choices are written `A. star`, since very small models cannot pick from BLINK's `(A) star`.
    listed = "\n".join(f"{letter}. {choice}" for letter, choice in zip("ABCD", choices, strict=True))
    prompt = f"Question: {question}\nChoices:\n{listed}\nAnswer with the letter."
    return Draft(
        question, choices, [image], [point("", *middles[shown.index(choices[answer])])], facts, prompt
    )


# Facts: what a perfect eye would report of a question. They leave the last step to the reader.


def depth_facts(metres: NDArray) -> str:
    """How far away A and B are."""
    return "\n".join(map("Point {} is {:.1f} metres from the camera.".format, "AB", metres))


def position_facts(places: NDArray, answer: int) -> str:
    """Where in space REF and the points A to D are."""
    lines = ["Positions are (x, y, z) in metres, on the same axes for both pictures."]
    for label, (x, y, z) in zip(["REF", *"ABCD"], [places[answer], *places], strict=True):
        lines.append(f"Point {label} is at ({x:z.2f}, {y:z.2f}, {z:z.2f}).")
    return "\n".join(lines)


def _solid_facts(scene: Scene, outlines: Sequence[Box]) -> str:
    """Every solid with its outline. They are in the order of their names, which tells nothing of the question."""
    lines = map(covers, [f"A {solid.name}" for solid in scene.solids], outlines)
    return "\n".join(["In pixels, x runs to the right and y runs down.", *sorted(lines)])


def covers(thing: str, box: Box) -> str:
    """Where a thing is."""
    left, top, right, bottom = box
    return f"{thing} covers x {left} to {right} and y {top} to {bottom}."
