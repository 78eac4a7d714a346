"""Where a question's markers are."""

from PIL import Image

from benchlib.core import NotMeasured, Task
from benchlib.overlay import recovery
from benchlib.overlay.drawing import Point

CANDIDATES = "ABCD"


def known(task: Task) -> dict[str, Point]:
    """The points that come with a generated question or a user's own, by label."""
    points = task.hidden.get("points")
    if not points:
        raise NotMeasured("The markers' positions are not known, and are searched for only in depth photos.")
    return {point["label"]: point for point in points}


def found(picture: Image.Image) -> list[recovery.Marker]:
    """The markers A and B that are drawn into one of BLINK's depth photos."""
    markers = recovery.find(picture)
    if not markers:
        raise NotMeasured("The two markers were not found for sure.")
    return markers


def reference_and_candidates(task: Task) -> tuple[Point, list[Point]]:
    """The point in the first image, and the two to four in the second that might match it."""
    points = known(task)
    return points["REF"], [points[label] for label in CANDIDATES if label in points]
