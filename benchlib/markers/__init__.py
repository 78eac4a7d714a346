"""Questions about marked points, with the markers kept apart from the images so that they can be varied."""

from benchlib.markers import drawing, recovery, wording
from benchlib.markers.changes import styles
from benchlib.markers.photos import redraw, released
from benchlib.markers.sources import load
from benchlib.overlay.drawing import check, draw
from benchlib.overlay.finding import find

__all__ = ["check", "draw", "drawing", "find", "load", "recovery", "redraw", "released", "styles", "wording"]
