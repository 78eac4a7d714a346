"""What a perfect eye would report of a generated question, as text. It leaves the last step to the reader."""

from collections.abc import Iterable, Sequence

import numpy as np

from benchlib.overlay.drawing import Box
from benchlib.scenes.world import Array, Solid

LABELS = "ABCD"


def depths(metres: Iterable[float]) -> str:
    """How far away each point is."""
    return "\n".join(
        f"Point {label} is {distance:.1f} metres from the camera."
        for label, distance in zip(LABELS, metres, strict=False)
    )


def paints(under_points: Sequence[Array]) -> str:
    """How much light the paint under each point reflects."""
    return "\n".join(
        f"The paint under point {label} reflects {np.mean(paint):.0%} of the light that falls on it."
        for label, paint in zip(LABELS, under_points, strict=False)
    )


def positions(reference: Iterable[float], candidates: Iterable[Iterable[float]]) -> str:
    """Where in space REF and the other points are."""
    lines = ["Positions are (x, y, z) in metres, on the same axes for both pictures."]
    for label, place in zip(["REF", *LABELS], [reference, *candidates], strict=True):
        numbers = ", ".join(f"{value:z.2f}" for value in place)
        lines.append(f"Point {label} is at ({numbers}).")
    return "\n".join(lines)


def solids(things: Sequence[Solid], outlines: Sequence[Box]) -> str:
    """Every solid with its outline. They are in the order of their names, which tells nothing of the question."""
    lines = [f"A {solid.name} covers {_span(box)}." for solid, box in zip(things, outlines, strict=True)]
    return "\n".join(["In pixels, x runs to the right and y runs down.", *sorted(lines)])


def boxes(drawn: Sequence[Box]) -> str:
    """Where each drawn box is."""
    return "\n".join(f"Box {label} covers {_span(box)}." for label, box in zip(LABELS, drawn, strict=False))


def pieces(hole: Box, cut_from: Sequence[Box]) -> str:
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
