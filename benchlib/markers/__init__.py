"""Questions about marked points, with the markers kept apart from the images so that they can be varied."""

from benchlib.markers import drawing, recovery, wording
from benchlib.markers.sources import load
from benchlib.overlay.drawing import check, draw

__all__ = ["check", "draw", "drawing", "load", "recovery", "wording"]
