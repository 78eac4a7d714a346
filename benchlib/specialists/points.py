"""Where a question's markers are."""

from collections.abc import Sequence

from PIL import Image

from benchlib import images
from benchlib.core import NotMeasured, Task
from benchlib.overlay import finding
from benchlib.overlay.drawing import Point
from benchlib.overlay.erasing import erase

CANDIDATES = "ABCD"


def located(task: Task, pictures: Sequence[Image.Image]) -> tuple[dict[str, Point], list[Image.Image]]:
    """The points by label, and the pictures to measure. Markers that had to be found are painted out."""
    given = task.hidden.get("points")
    if given:
        if [picture.size for picture in pictures] != [images.to_pil(data).size for data in task.images]:
            raise NotMeasured("The images were resized, so the points are no longer where the task has them.")
        return {point["label"]: point for point in given}, list(pictures)
    found = finding.of_question(task, pictures)
    if found is None:
        raise NotMeasured("The markers were not found for sure.")
    clean = [erase(picture, markers) for picture, markers in zip(pictures, found, strict=True)]
    return {marker.point["label"]: marker.point for markers in found for marker in markers}, clean


def reference_and_candidates(points: dict[str, Point]) -> tuple[Point, list[Point]]:
    """The point in the first image, and the two to four in the second that might match it."""
    return points["REF"], [points[label] for label in CANDIDATES if label in points]
