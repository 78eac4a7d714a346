"""One generator for each kind of question. It is given the answer, and draws scenes until one has that answer.

Where a shortcut exists (lower is nearer, a darker pixel is darker paint, the match has moved least),
`tricky` asks for a question on which it fails.

The order in which random numbers are drawn decides the pictures, and so must stay as it is.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageDraw, ImageFont
from scipy.spatial.distance import pdist

from benchlib.benchmarks.blink import wording
from benchlib.benchmarks.blink.markers.drawing import TAG, Point, point, tag
from benchlib.benchmarks.blink.markers.scenes.world import SIZE, Camera, Pixels, Scene, arrange, grid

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
Box = NDArray  # left, top, right and bottom, all included


class Draft(NamedTuple):
    """A question whose points are not yet marked."""

    text: str
    choices: Iterable[str]
    images: Sequence[Image.Image]
    facts: Iterable[str]  # what a perfect eye would report. They leave the last step to the reader.
    points: Sequence[Point] = ()
    prompt: str = ""  # in place of the usual way to list the choices


# Questions about points


def spread(pixels: Pixels) -> bool:
    """Whether the points are clear of the edges and of each other."""
    return np.minimum(pixels, SIZE - pixels).min() >= MARGIN and all(pdist(pixels) >= APART)


def _labelled(pixels: Pixels, image: int = 0) -> list[Point]:
    return [point(label, x, y, image) for label, (x, y) in zip("ABCD", pixels, strict=False)]


def is_higher(pixels: Pixels, which: int) -> bool:
    """Whether this one of two points is higher in the picture."""
    return pixels[which, 1] < pixels[1 - which, 1]


def moved_least(reference: Pixels, candidates: Pixels) -> int:
    """Which candidate lies nearest to where the reference was."""
    return np.hypot(*(candidates - reference).T).argmin()


def on_depth(view: Image.Image, pixels: Pixels, metres: NDArray) -> Draft:
    """The question about two points at these distances."""
    facts = map("Point {} is {:.1f} metres from the camera.".format, "AB", metres)
    return Draft(*wording.DEPTH, [view], facts, _labelled(pixels))


def on_correspondence(
    views: list[Image.Image], reference: Pixels, candidates: Pixels, places: NDArray, answer: int
) -> Draft:
    """The question about four candidates at these places in space."""
    points = [point("REF", *reference[0]), *_labelled(candidates, image=1)]
    facts = ["Positions are (x, y, z) in metres, on the same axes for both pictures."]
    for at, place in zip(points, places[[answer, 0, 1, 2, 3]], strict=True):
        facts.append("Point {} is at ({:z.2f}, {:z.2f}, {:z.2f}).".format(at["label"], *place))
    return Draft(*wording.CORRESPONDENCE, views, facts, points)


def _pale(rng: Generator, tall: float) -> Scene:
    """Six solids in pale colours, so that no usual marker colour vanishes on one."""
    things = [(rng.choice(KINDS), name, 0.3 + 0.65 * np.array(paint)) for name, paint in PAINTS.items()]
    return arrange(rng, things, 0.7, tall)


def _spots(rng: Generator, scene: Scene, camera: Camera, count: int) -> Iterator[tuple[NDArray, ...]]:
    """Some ways to pick `count` pixels, well inside different solids: the pixels, solids and places in space."""
    pixels = np.transpose([rng.integers(MARGIN, side - MARGIN, 300) for side in SIZE])
    around = [scene.trace(camera, pixels + step)[0] for step in itertools.product((-7, 0, 7), repeat=2)]
    pixels = pixels[(np.ptp(around, axis=0) == 0) & (around[0] >= 0)]
    seen, position = scene.trace(camera, pixels)
    for group in rng.integers(len(pixels), size=(40, count)) if len(pixels) else []:
        if len(set(seen[group])) == count and spread(pixels[group]):
            yield pixels[group], seen[group], position[:, group]


def depth(rng: Generator, answer: int, tricky: bool) -> Draft:
    """Which point is closer? It is so both along the view and in a straight line."""
    while True:
        scene = _pale(rng, tall=2.6)
        camera = Camera(rng.uniform(-0.6, 0.6), rng.uniform(2, 3))
        for pixels, _, position in _spots(rng, scene, camera, 2):
            along_view = camera.project(position)[2]
            straight = np.linalg.norm(position - camera.origin, axis=0)
            is_clear = all(metres[1 - answer] > NEARER * metres[answer] for metres in (along_view, straight))
            if is_clear and is_higher(pixels, answer) == tricky:
                return on_depth(scene.render(camera), pixels, straight)


def reflectance(rng: Generator, answer: int, tricky: bool) -> Draft:
    """Which paint is darker? All have one hue, at levels that are equal or differ by a factor of two or more."""
    levels = np.array([0.22, 0.45, 0.95] * 2)
    while True:
        hue = rng.uniform(0.55, 1, 3)
        scene = arrange(rng, [(rng.choice(KINDS), "", hue * level) for level in levels], 0.75, 1.6)
        camera = Camera(rng.uniform(-0.6, 0.6), 4)
        for pixels, seen, position in _spots(rng, scene, camera, 2):
            by_pixels = _darker(*scene.shade(seen, position).sum(0))
            if _darker(*levels[seen]) == answer and (by_pixels != answer) == tricky:
                fact = "The paint under point {} reflects {:.0%} of the light that falls on it."
                facts = map(fact.format, "AB", [scene.solids[solid].paint.mean() for solid in seen])
                return Draft(*wording.REFLECTANCE, [scene.render(camera)], facts, _labelled(pixels))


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
        for candidates, _, position in _spots(rng, scene, second, 4):
            match = position[:, [answer]]
            reference = first.project(match)[:2].round().T
            is_clear = np.linalg.norm(scene.trace(first, reference)[1] - match) < 0.02 and spread(reference)
            if is_clear and (moved_least(reference, candidates) != answer) == tricky:
                views = [scene.render(first), scene.render(second)]
                return on_correspondence(views, reference, candidates, position.T, answer)


# Questions about whole solids


def _outlines(scene: Scene, camera: Camera, step: int = 4) -> list[Box]:
    """Each solid's bounding box, to `step` pixels; none unless all are in the picture and nearly unhidden."""
    pixels = grid(step)
    rays = camera.rays(pixels)
    distances = [solid.distance(camera.origin, rays) for solid in scene.solids]
    nearest = np.min(distances, axis=0)
    boxes = []
    for distance in distances:
        hit = np.isfinite(distance)
        if not hit.any() or (distance == nearest)[hit].mean() < 0.85:
            return []
        first, last = pixels[hit].min(0), pixels[hit].max(0)
        if min(first) < 20 or any(last >= SIZE - 20):
            return []
        boxes.append(np.append(first, last))
    return boxes


def covers(thing: str, box: Box) -> str:
    """Where a thing is."""
    return "{0} covers x {1} to {3} and y {2} to {4}.".format(thing, *box)


def _solid_facts(scene: Scene, outlines: list[Box]) -> list[str]:
    """Every solid with its outline. They are in the order of their names, which tells nothing of the question."""
    lines = map(covers, [f"A {solid.name}" for solid in scene.solids], outlines)
    return ["In pixels, x runs to the right and y runs down.", *sorted(lines)]


def counting(rng: Generator, answer: int, tricky: bool) -> Draft:
    """How many of one kind are there? There are always eight solids, so the total gives nothing away."""
    counts = rng.integers(1, 4) + np.arange(4)
    asked, other = rng.permutation(KINDS)
    while True:
        colors = enumerate(rng.choice(list(PAINTS), 8))
        things = [
            (asked if number < counts[answer] else other, color, PAINTS[color]) for number, color in colors
        ]
        scene = arrange(rng, things, 0.42)
        camera = Camera(rng.uniform(-0.4, 0.4), 7)
        if boxes := _outlines(scene, camera):
            text = f"How many {asked}s are in the picture?"
            return Draft(text, counts.astype(str), [scene.render(camera)], _solid_facts(scene, boxes))


def _four_solids(rng: Generator, size: float, tall: float = 1) -> tuple[Scene, Camera]:
    """Solids that each have a colour of their own, and a camera."""
    things = [(rng.choice(KINDS), color, PAINTS[color]) for color in rng.permutation(list(PAINTS))[:4]]
    return arrange(rng, things, size, tall), Camera(rng.uniform(-0.6, 0.6), 5)


def spatial(rng: Generator, answer: int, tricky: bool) -> Draft:
    """Is one solid to the left, or to the right, of another?"""
    side = rng.choice(["left", "right"])
    while True:
        scene, camera = _four_solids(rng, 0.65)
        boxes = _outlines(scene, camera)
        if boxes and boxes[0][2] + 10 < boxes[1][0]:  # the first solid ends well before the second begins
            first, second = scene.solids[:2] if (side == "left") == (answer == 0) else scene.solids[1::-1]
            text = f"In the picture, is the {first.name} to the {side} of the {second.name}?"
            return Draft(text, ["yes", "no"], [scene.render(camera)], _solid_facts(scene, boxes))


def localization(rng: Generator, answer: int, tricky: bool) -> Draft:
    """Which box fits a solid? The wrong one is the true one moved and scaled; `tricky` makes it the smaller."""
    while True:
        scene, camera = _four_solids(rng, 0.85, tall=1.5)
        outlines = _outlines(scene, camera) and _outlines(scene, camera, step=1)
        if not outlines:
            continue
        first, last = outlines[0].reshape(2, 2)
        size = last - first
        middle = (first + last) / 2 + size * rng.choice([-1, 1], 2) * rng.uniform(0.22, 0.32, 2)
        half = size * (0.4 if tricky else 0.625)
        wrong = np.append(middle - half, middle + half).round().astype(int)
        if min(size) >= 50 and min(wrong) >= TAG and all(wrong[2:] < SIZE):
            boxes, choices = [wrong], ["Box A", "Box B"]
            boxes.insert(answer, outlines[0])
            text = f"Two boxes are drawn, labelled A and B. Which one fits the {scene.solids[0].name} better?"
            facts = [*_solid_facts(scene, outlines), *map(covers, choices, boxes)]
            return Draft(text, choices, [_boxed(scene.render(camera), boxes)], facts)


def _boxed(image: Image.Image, boxes: list[Box]) -> Image.Image:
    """The image with boxes A and B, each with its tag on the side that is away from the other."""
    for box in boxes:
        ImageDraw.Draw(image).rectangle(box.tolist(), outline="orange", width=2)
    highest = min(box[1] for box in boxes)
    for label, (left, top, _, bottom) in zip("AB", boxes, strict=True):
        image.paste(tag(label), (left, top - TAG if top == highest else bottom + 1))
    return image


# The probe asks only what is marked. Whoever finds the marker can answer, so a failure is one of sight.

SIDE = 384  # of the picture, in pixels
REACH = 56  # from the middle of a thing to its edge
JITTER = 12  # how far a thing may stand from the middle of its quarter
INK, FILL = "#1f2933", "#cfe3f5"
# The choices are written `A. star`, since very small models cannot pick from BLINK's `(A) star`.
PROMPT = "Question: {}\nChoices:\nA. {}\nB. {}\nC. {}\nD. {}\nAnswer with the letter."
TURN = np.linspace(0, 2 * np.pi, 60, endpoint=False)
HEART = 13 * np.cos(TURN) - 5 * np.cos(2 * TURN) - 2 * np.cos(3 * TURN) - np.cos(4 * TURN)  # its height
OUTLINES: dict[str, ArrayLike] = {  # the x and the y of the corners, from -1 to 1
    "triangle": ([0, 0.95, -0.95], [-1, 0.7, 0.7]),
    "diamond": ([0, 0.7, 0, -0.7], [-1, 0, 1, 0]),
    "arrow": ([-1, 0.2, 0.2, 1, 0.2, 0.2, -1], [-0.3, -0.3, -0.75, 0, 0.75, 0.3, 0.3]),
    "star": np.array([np.sin(TURN[::6]), -np.cos(TURN[::6])]) * ([1, 0.45] * 5),
    "heart": 0.9 * np.array([np.sin(TURN) ** 3, -HEART / 16]),
}


def probe(noun: str, rng: Generator, answer: int, tricky: bool) -> Draft:
    """Which "digit" or "shape" is marked? Their four places have nothing to do with the order of the choices."""
    choices = rng.permutation(list("23456789" if noun == "digit" else OUTLINES))[:4]
    quarters = SIDE / 4 * np.array([(1, 1), (3, 1), (1, 3), (3, 3)])
    shown = rng.permutation(choices)
    middles = dict(zip(shown, quarters + rng.integers(-JITTER, JITTER + 1, (4, 2)), strict=True))
    image = Image.new("RGB", (SIDE, SIDE), "white")
    pen = ImageDraw.Draw(image)
    for name, middle in middles.items():
        if noun == "digit":
            pen.text(middle, name, INK, ImageFont.load_default(2.2 * REACH), anchor="mm")
        else:
            pen.polygon((middle + REACH * np.transpose(OUTLINES[name])).ravel().tolist(), FILL, INK, width=4)
    text, marked = f"Which {noun} is marked?", choices[answer]
    fact = f"The picture shows the {noun}s {', '.join(shown)}. The marked {noun} is the {marked}."
    prompt = PROMPT.format(text, *choices)
    return Draft(text, choices, [image], [fact], [point("", *middles[marked])], prompt)
