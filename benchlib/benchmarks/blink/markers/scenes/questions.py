"""One generator for each kind of question. It is given the answer, and draws scenes until one has that answer.

Where a shortcut exists (lower is nearer, a darker pixel is darker paint, the match has moved least),
`tricky` asks for a question on which it fails.

The order in which random numbers are drawn decides the pictures, and so must stay as it is.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from benchlib.benchmarks.blink import wording
from benchlib.benchmarks.blink.markers import drawing
from benchlib.benchmarks.blink.markers.drawing import Box, Point, point
from benchlib.benchmarks.blink.markers.scenes.world import HEIGHT, WIDTH, Array, Camera, Scene, Solid, arrange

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
    if not inside.all():
        return False
    pairs = itertools.combinations(zip(x, y, strict=True), 2)
    return all(math.dist(one, other) >= APART for one, other in pairs)


def labelled(x: NDArray, y: NDArray, image: int = 0) -> list[Point]:
    """The points, called A, B and so on."""
    return [point(label, across, down, image) for label, across, down in zip("ABCD", x, y, strict=False)]


def _random_camera(rng: Generator, height: float) -> Camera:
    return Camera(rng.uniform(-0.6, 0.6), height)


def _random_kind(rng: Generator) -> str:
    return str(rng.choice(KINDS))


def _colorful(rng: Generator, count: int, size: float, tall: float = 1) -> Scene:
    """Solids that each have a colour of their own."""
    colors = rng.permutation(list(PAINTS))[:count]
    things = [(_random_kind(rng), str(color), PAINTS[color]) for color in colors]
    return arrange(rng, things, size, tall)


def _pale(rng: Generator, tall: float) -> Scene:
    """Six solids in pale colours, so that no usual marker colour vanishes on one."""
    things = [(_random_kind(rng), name, 0.3 + 0.65 * np.array(paint)) for name, paint in PAINTS.items()]
    return arrange(rng, things, 0.7, tall)


def _spots(rng: Generator, scene: Scene, camera: Camera) -> tuple[NDArray, NDArray]:
    """Random pixels that lie well inside a solid's outline."""
    x = rng.integers(MARGIN, WIDTH - MARGIN, 300)
    y = rng.integers(MARGIN, HEIGHT - MARGIN, 300)
    steps = itertools.product((-7, 0, 7), repeat=2)
    seen_around = np.array([scene.trace(camera, x + across, y + down)[0] for across, down in steps])
    on_one_solid = (seen_around == seen_around[0]).all(0) & (seen_around[0] >= 0)
    return x[on_one_solid], y[on_one_solid]


def _groups(rng: Generator, seen: NDArray, size: int) -> list[NDArray]:
    """Some ways to pick `size` spots that lie on different solids."""
    if len(seen) == 0:
        return []
    groups = rng.integers(len(seen), size=(40, size))
    return [group for group in groups if len(set(seen[group])) == size]


def depth(rng: Generator, answer: int, tricky: bool) -> Draft:
    """Which point is closer? It is so both along the view and in a straight line."""
    while True:
        scene = _pale(rng, tall=2.6)
        camera = Camera(rng.uniform(-0.6, 0.6), rng.uniform(2, 3))
        x, y = _spots(rng, scene, camera)
        seen, position = scene.trace(camera, x, y)
        along_view = camera.project(position)[2]
        straight = np.linalg.norm(position - camera.origin, axis=0)
        for pair in _groups(rng, seen, 2):
            near, far = pair[answer], pair[1 - answer]
            clear = along_view[far] > NEARER * along_view[near] and straight[far] > NEARER * straight[near]
            shortcut_fails = y[near] < y[far]
            if clear and shortcut_fails == tricky and spread(x[pair], y[pair]):
                points = labelled(x[pair], y[pair])
                return Draft(*wording.DEPTH, [scene.render(camera)], points, depth_facts(straight[pair]))


def reflectance(rng: Generator, answer: int, tricky: bool) -> Draft:
    """Which paint is darker? All have one hue, at levels that are equal or differ by a factor of two or more."""
    levels = np.array([0.22, 0.45, 0.95] * 2)
    while True:
        hue = rng.uniform(0.55, 1, 3)
        scene = arrange(rng, [(_random_kind(rng), "", hue * level) for level in levels], 0.75, 1.6)
        camera = _random_camera(rng, height=4)
        x, y = _spots(rng, scene, camera)
        seen, position = scene.trace(camera, x, y)
        brightness = scene.shade(seen, position).sum(0)
        for pair in _groups(rng, seen, 2):
            by_paint = _darker(*levels[seen[pair]])
            by_pixels = _darker(*brightness[pair])
            shortcut_fails = by_pixels != by_paint
            if by_paint == answer and shortcut_fails == tricky and spread(x[pair], y[pair]):
                points = labelled(x[pair], y[pair])
                told = paint_facts([scene.solids[number].paint for number in seen[pair]])
                return Draft(*wording.REFLECTANCE, [scene.render(camera)], points, told)


def _darker(at_a: float, at_b: float) -> int:
    ratio = at_a / at_b
    if 1 / 1.25 < ratio < 1.25:
        return ABOUT_THE_SAME
    return B_DARKER if ratio > 1 else A_DARKER


def correspondence(rng: Generator, answer: int, tricky: bool) -> Draft:
    """Which of four points in a second view is the place in space that is marked in the first?"""
    while True:
        scene = _pale(rng, tall=2)
        angle = rng.uniform(-0.6, 0.6)
        first = Camera(angle, rng.uniform(3, 5))
        turn = rng.choice([-1, 1]) * rng.uniform(0.4, 0.9)
        second = Camera(angle + turn, rng.uniform(3, 5))
        x, y = _spots(rng, scene, second)
        seen, position = scene.trace(second, x, y)
        first_x, first_y, _ = first.project(position).round()
        _, seen_from_first = scene.trace(first, first_x, first_y)
        in_both_views = np.linalg.norm(seen_from_first - position, axis=0) < 0.02
        for four in _groups(rng, seen, 4):
            match = four[answer]
            ref_x, ref_y = first_x[match], first_y[match]
            clear = spread(x[four], y[four]) and spread(np.array([ref_x]), np.array([ref_y]))
            moved_least = np.hypot(x[four] - ref_x, y[four] - ref_y).argmin()
            shortcut_fails = moved_least != answer
            if in_both_views[match] and clear and shortcut_fails == tricky:
                points = [point("REF", ref_x, ref_y), *labelled(x[four], y[four], image=1)]
                views = [scene.render(first), scene.render(second)]
                told = position_facts(position[:, match], position[:, four].T)
                return Draft(*wording.CORRESPONDENCE, views, points, told)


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
    asked, other = (str(kind) for kind in rng.permutation(KINDS))
    count = least + answer
    kinds = [asked] * count + [other] * (8 - count)
    while True:
        colors = rng.choice(list(PAINTS), 8)
        things = [(kind, str(color), PAINTS[color]) for kind, color in zip(kinds, colors, strict=True)]
        scene = arrange(rng, things, 0.42)
        camera = Camera(rng.uniform(-0.4, 0.4), 7)
        boxes = _outlines(scene, camera)
        if boxes:
            text = f"How many {asked}s are in the picture?"
            return Draft(text, choices, [scene.render(camera)], facts=solid_facts(scene.solids, boxes))


def spatial(rng: Generator, answer: int, tricky: bool) -> Draft:
    """Is one solid to the left, or to the right, of another?"""
    choices = ["yes", "no"]
    side = ["left", "right"][rng.integers(2)]
    while True:
        scene = _colorful(rng, 4, 0.65)
        camera = _random_camera(rng, height=5)
        boxes = _outlines(scene, camera)
        if boxes and boxes[0][2] + 10 < boxes[1][0]:  # the first solid ends well before the second begins
            break
    left, right = scene.solids[:2]
    first, second = (left, right) if side == "left" else (right, left)
    if choices[answer] == "no":
        first, second = second, first
    text = f"In the picture, is the {first.name} to the {side} of the {second.name}?"
    return Draft(text, choices, [scene.render(camera)], facts=solid_facts(scene.solids, boxes))


def localization(rng: Generator, answer: int, tricky: bool) -> Draft:
    """Which box fits a solid? The wrong one is the true one moved and scaled; `tricky` makes it the smaller."""
    while True:
        scene = _colorful(rng, 4, 0.85, tall=1.5)
        camera = _random_camera(rng, height=5)
        if not _outlines(scene, camera):  # a coarse look first, which is 16 times cheaper
            continue
        outlines = _outlines(scene, camera, step=1)
        if not outlines:
            continue
        true_box = outlines[0]
        wrong_box = _moved(rng, true_box, scale=0.8 if tricky else 1.25)
        is_large = min(true_box[2] - true_box[0], true_box[3] - true_box[1]) >= 50
        left, top, right, bottom = wrong_box
        has_room_for_a_tag = min(left, top) >= drawing.TAG and right < WIDTH and bottom < HEIGHT
        if not is_large or not has_room_for_a_tag:
            continue
        image = scene.render(camera)
        drawn = [true_box, wrong_box] if answer == 0 else [wrong_box, true_box]
        _draw_boxes(image, drawn)
        text = f"Two boxes are drawn, labelled A and B. Which one fits the {scene.solids[0].name} better?"
        told = f"{solid_facts(scene.solids, outlines)}\n{box_facts(drawn)}"
        return Draft(text, ["Box A", "Box B"], [image], facts=told)


def _moved(rng: Generator, box: Box, scale: float) -> Box:
    """The box, moved diagonally by about a quarter of its size, and scaled."""
    corners = np.reshape(box, (2, 2))
    size = corners[1] - corners[0]
    middle = corners.mean(0) + size * rng.choice([-1, 1], 2) * rng.uniform(0.22, 0.32, 2)
    left, top = middle - size / 2 * scale
    right, bottom = middle + size / 2 * scale
    return round(left), round(top), round(right), round(bottom)


def _draw_boxes(image: Image.Image, boxes: Sequence[Box]) -> None:
    """Draw boxes A and B, each with its tag on the side that is away from the other."""
    for box in boxes:
        ImageDraw.Draw(image).rectangle(box, outline="orange", width=2)
    highest = min(top for _, top, _, _ in boxes)
    for label, (left, top, _, bottom) in zip("AB", boxes, strict=True):
        tag_top = top - drawing.TAG if top == highest else bottom + 1
        drawing.tag(image, label, left, tag_top)


# The probe asks only what is marked. Whoever finds the marker can answer, so a failure is one of sight.

SIDE = 384  # of the picture, in pixels
REACH = 56  # from the middle of a thing to its edge
JITTER = 12  # how far a thing may stand from the middle of its quarter
INK, FILL = "#1f2933", "#cfe3f5"
DIGITS = "23456789"


def _star() -> np.ndarray:
    angles = np.arange(10) * np.pi / 5
    radii = np.tile([1, 0.45], 5)
    return np.column_stack([radii * np.sin(angles), -radii * np.cos(angles)])


def _heart() -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, 60, endpoint=False)
    height = 13 * np.cos(angles) - 5 * np.cos(2 * angles) - 2 * np.cos(3 * angles) - np.cos(4 * angles)
    return np.column_stack([np.sin(angles) ** 3, -height / 16]) * 0.9


OUTLINES = {  # corners around (0, 0), from -1 to 1
    "triangle": np.array([(0, -1), (0.95, 0.7), (-0.95, 0.7)]),
    "diamond": np.array([(0, -1), (0.7, 0), (0, 1), (-0.7, 0)]),
    "arrow": np.array([(-1, -0.3), (0.2, -0.3), (0.2, -0.75), (1, 0), (0.2, 0.75), (0.2, 0.3), (-1, 0.3)]),
    "star": _star(),
    "heart": _heart(),
}


def digits(rng: Generator, answer: int, tricky: bool) -> Draft:
    """Which of four large digits is marked?"""
    return _probe(rng, answer, "digit", list(DIGITS), _draw_digit)


def shapes(rng: Generator, answer: int, tricky: bool) -> Draft:
    """Which of four shapes is marked?"""
    return _probe(rng, answer, "shape", list(OUTLINES), _draw_shape)


def _draw_digit(pen: ImageDraw.ImageDraw, digit: str, middle: np.ndarray) -> None:
    pen.text(tuple(middle), digit, INK, ImageFont.load_default(2.2 * REACH), anchor="mm")


def _draw_shape(pen: ImageDraw.ImageDraw, name: str, middle: np.ndarray) -> None:
    corners = middle + REACH * OUTLINES[name]
    pen.polygon(corners.ravel().tolist(), FILL, INK, width=4)


def _probe(rng: Generator, answer: int, noun: str, pool: Sequence[str], draw: Callable[..., None]) -> Draft:
    """Four things, one in each quarter. Their places have nothing to do with the order of the choices."""
    choices = [str(name) for name in rng.permutation(pool)[:4]]
    shown = [str(name) for name in rng.permutation(choices)]
    quarters = SIDE / 4 * np.array([(1, 1), (3, 1), (1, 3), (3, 3)])
    middles = quarters + rng.integers(-JITTER, JITTER + 1, (4, 2))
    image = Image.new("RGB", (SIDE, SIDE), "white")
    for name, middle in zip(shown, middles, strict=True):
        draw(ImageDraw.Draw(image), name, middle)
    marked = choices[answer]
    x, y = middles[shown.index(marked)]
    question = f"Which {noun} is marked?"
    facts = f"The picture shows the {noun}s {', '.join(shown)}. The marked {noun} is the {marked}."
    # The choices are written `A. star`, since very small models cannot pick from BLINK's `(A) star`.
    listed = "\n".join(f"{letter}. {choice}" for letter, choice in zip("ABCD", choices, strict=True))
    prompt = f"Question: {question}\nChoices:\n{listed}\nAnswer with the letter."
    return Draft(question, choices, [image], [point("", x, y)], facts, prompt)


# Facts: what a perfect eye would report of a question. They leave the last step to the reader.

LABELS = "ABCD"


def depth_facts(metres: Iterable[float]) -> str:
    """How far away each point is."""
    return "\n".join(
        f"Point {label} is {distance:.1f} metres from the camera."
        for label, distance in zip(LABELS, metres, strict=False)
    )


def paint_facts(under_points: Sequence[Array]) -> str:
    """How much light the paint under each point reflects."""
    return "\n".join(
        f"The paint under point {label} reflects {np.mean(paint):.0%} of the light that falls on it."
        for label, paint in zip(LABELS, under_points, strict=False)
    )


def position_facts(reference: Iterable[float], candidates: Iterable[Iterable[float]]) -> str:
    """Where in space REF and the other points are."""
    lines = ["Positions are (x, y, z) in metres, on the same axes for both pictures."]
    for label, place in zip(["REF", *LABELS], [reference, *candidates], strict=True):
        numbers = ", ".join(f"{value:z.2f}" for value in place)
        lines.append(f"Point {label} is at ({numbers}).")
    return "\n".join(lines)


def solid_facts(things: Sequence[Solid], outlines: Sequence[Box]) -> str:
    """Every solid with its outline. They are in the order of their names, which tells nothing of the question."""
    lines = [f"A {solid.name} covers {_span(box)}." for solid, box in zip(things, outlines, strict=True)]
    return "\n".join(["In pixels, x runs to the right and y runs down.", *sorted(lines)])


def box_facts(drawn: Sequence[Box]) -> str:
    """Where each drawn box is."""
    return "\n".join(f"Box {label} covers {_span(box)}." for label, box in zip(LABELS, drawn, strict=False))


def piece_facts(hole: Box, cut_from: Sequence[Box]) -> str:
    """Where in the photo a jigsaw's hole and its two pieces lie."""
    second, third = cut_from
    return (
        "All three images were cut from one photo, in whose pixels they are measured.\n"
        f"The blacked-out part covers {_span(hole)}.\n"
        f"The second image covers {_span(second)}.\n"
        f"The third image covers {_span(third)}."
    )


def _span(box: Box) -> str:
    left, top, right, bottom = box
    return f"x {left} to {right} and y {top} to {bottom}"
