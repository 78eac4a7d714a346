"""Questions that ask only what is marked. Whoever finds the marker can answer, so a failure is one of sight."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont

from benchlib.overlay.drawing import point
from benchlib.scenes.questions import Draft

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
    return Draft(question, choices, [image], [point("", x, y)], facts, _prompt(question, choices))


def _prompt(question: str, choices: Sequence[str]) -> str:
    """The choices are written `A. star`, since very small models cannot pick from BLINK's `(A) star`."""
    listed = "\n".join(f"{letter}. {choice}" for letter, choice in zip("ABCD", choices, strict=True))
    return f"Question: {question}\nChoices:\n{listed}\nAnswer with the letter."
