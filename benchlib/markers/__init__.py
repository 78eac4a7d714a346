"""Questions about marked points, with the markers kept apart from the images so that they can be varied."""

from benchlib.markers.drawing import check, draw
from benchlib.markers.sources import load

__all__ = ["check", "draw", "load"]
