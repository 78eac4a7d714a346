"""Questions about marked points, with the markers kept apart from the images so that they can be varied."""

from benchlib.markers.changes import styles
from benchlib.markers.photos import redraw, released
from benchlib.markers.sources import load
from benchlib.overlay import wording
from benchlib.overlay.drawing import check, draw
from benchlib.overlay.finding import find

__all__ = ["check", "draw", "find", "load", "redraw", "released", "styles", "wording"]
