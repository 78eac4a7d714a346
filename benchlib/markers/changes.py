"""A base style for a marked image, and the styles that differ from it in one thing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from benchlib.benchmarks import selection
from benchlib.core import BenchlibError
from benchlib.overlay.drawing import SHAPES, SIDES, check

LARGEST_SCALE = 4


@dataclass(frozen=True)
class Style:
    """How a question's images are marked and sent."""

    color: str
    radius: float
    shape: str
    label: str
    quality: int | None = None  # of JPEG; None is PNG
    scale: float = 1


def styles(
    colors: Sequence[str],
    radii: Sequence[float],
    shapes: Sequence[str] = ("ring",),
    labels: Sequence[str] = ("above",),
    qualities: Sequence[int] = (),
    scales: Sequence[float] = (),
    width: float = 3,
    detail: str = "low",
) -> dict[str, Style]:
    """Check the settings of a robustness study, and list its changes.

    Args:
        colors: As in `markers.draw`. The first is the base, here and in the next three.
        radii: In pixels.
        shapes: Any of "ring", "dot", "square" and "cross".
        labels: Where a label stands: any of "above", "below", "right" and "left".
        qualities: Of JPEG, from 1 to 100. The base is PNG.
        scales: Factors for the marked image's sides, up to 4. The base is 1.
        width: The line's width in pixels.
        detail: As in `markers.check`.

    Returns:
        Each style by the name of its change. The base is "none".

    Example:
        >>> from benchlib import markers
        >>> list(markers.styles(["red", "gray"], [5], qualities=[30]))
        ['none', 'color gray', 'quality 30']
    """
    check(colors, radii, width=width, detail=detail)
    if not shapes or not labels:
        raise BenchlibError("Give at least one shape and one place for the label: the first is the base.")
    shapes = selection.names(shapes, SHAPES, "shape")
    labels = selection.names(labels, SIDES, "place for the label")
    if not all(isinstance(quality, int) and 1 <= quality <= 100 for quality in qualities):
        raise BenchlibError(f"A JPEG quality is a whole number from 1 to 100, not {list(qualities)}.")
    if not all(isinstance(scale, int | float) and 0 < scale <= LARGEST_SCALE for scale in scales):
        raise BenchlibError(f"A scale is above 0 and at most {LARGEST_SCALE}, not {list(scales)}.")

    base = Style(colors[0], radii[0], shapes[0], labels[0])
    varied: dict[str, Sequence[Any]] = {
        "color": colors,
        "radius": radii,
        "shape": shapes,
        "label": labels,
        "quality": qualities,
        "scale": scales,
    }
    found = {"none": base}
    for name, values in varied.items():
        for value in values:
            if value != getattr(base, name):
                found[f"{name} {value}"] = replace(base, **{name: value})
    return found
