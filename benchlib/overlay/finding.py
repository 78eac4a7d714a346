"""Finds labelled markers of any size: it reads the labels, and gives each the red ring that is surely its own."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from benchlib import images
from benchlib.core import Task
from benchlib.overlay import labels, recovery, rings
from benchlib.overlay.drawing import point
from benchlib.overlay.erasing import Marker
from benchlib.overlay.wording import LABELS

# All lengths are in heights of the label's letters.
SMALLEST, LARGEST = 0.3, 2.2  # a ring's radius
FARTHEST = 2.5  # from a ring's line to its label
ASIDE = 0.5  # how far a ring's centre may lie beside its label's column or row
SAME_OFFSET = 0.2


@dataclass(frozen=True)
class Pair:
    """A label, and a ring that could be its own."""

    label: str
    word: labels.Word
    ring: rings.Ring

    @property
    def offset(self) -> tuple[int, int]:
        return self.ring.x - self.word.left, self.ring.y - self.word.bottom


def find(image_bytes: bytes) -> dict[str, tuple[int, int]]:
    """Find the red rings that are labelled A to E or REF, in white on black.

    Args:
        image_bytes: The contents of an image file.

    Returns:
        For each label, the pixel (x, y) at the middle of its ring. A marker that is in doubt is left out.

    Example:
        >>> from benchlib import markers
        >>> task = markers.load(limit=1)[0]
        >>> [marked] = markers.draw(task, radius=8)
        >>> markers.find(marked) == {at["label"]: (at["x"], at["y"]) for at in task.hidden["points"]}
        True
    """
    image = images.to_pil(image_bytes)
    found = [*of_any_size(image), *(recovery.find(image) or [])]  # BLINK's own stamp has the last word
    places = {marker.point["label"]: (marker.point["x"], marker.point["y"]) for marker in found}
    return dict(sorted(places.items()))


def of_question(task: Task, pictures: Sequence[Image.Image]) -> list[list[Marker]] | None:
    """The markers in each of a question's pictures; None unless all that it speaks of are sure, and no other."""
    wanted = LABELS.get(task.category, [])
    if len(wanted) != len(pictures):
        return None
    found = []
    for number, (picture, names) in enumerate(zip(pictures, wanted, strict=True)):
        stamps = recovery.find(picture) if task.category == "Relative_Depth" else None
        markers = stamps or of_any_size(picture)
        choices = task.hidden.get("choices", names)
        if [marker.point["label"] for marker in markers] != names[: len(choices)]:
            return None
        found.append([replace(marker, point={**marker.point, "image": number}) for marker in markers])
    return found


def of_any_size(image: Image.Image) -> list[Marker]:
    """The markers that are sure, in the order of their labels."""
    # A ring on a red background stands out only by being vivid, which one in a JPEG file is not.
    vivid, smeared = rings.redness(image, rings.VIVID), rings.redness(image, rings.SMEARED)
    pairs = []
    for label, word in labels.read(image):
        near = _rings_beside(word, smeared)
        near += [
            ring for ring in _rings_beside(word, vivid) if not any(_same_ring(ring, seen) for seen in near)
        ]
        pairs += [Pair(label, word, ring) for ring in near]
    sure = _without_rivals(_with_usual_offset(pairs))
    while more := _without_rivals(
        [pair for pair in pairs if not any(_rivals(pair, other) for other in sure)]
    ):
        sure += more
    brightness = np.asarray(image.convert("L"))
    return [_marker(pair, brightness) for pair in sorted(sure, key=lambda pair: pair.label)]


def _marker(pair: Pair, brightness: NDArray) -> Marker:
    tag = labels.tag(pair.word, brightness)
    at = point(pair.label, pair.ring.x, pair.ring.y)
    return Marker(at, tag.left, tag.top, tag.width, tag.height, pair.ring.radius)


def _rings_beside(word: labels.Word, red: NDArray) -> list[rings.Ring]:
    reach = math.ceil((FARTHEST + 2.5 * LARGEST) * word.height)
    middle = (word.left + word.right) // 2
    box = (middle - reach, word.top - reach, middle + reach, word.bottom + reach)
    near = rings.within(red, box, max(2.5, SMALLEST * word.height), LARGEST * word.height)
    return [ring for ring in near if _is_beside(word, ring)]


def _is_beside(word: labels.Word, ring: rings.Ring) -> bool:
    """Whether the ring is straight above, below, left or right of the word, and near it."""
    across = max(word.left - ring.x, ring.x - word.right, 0)
    down = max(word.top - ring.y, ring.y - word.bottom, 0)
    is_straight = min(across, down) <= ASIDE * word.height
    return is_straight and 0 <= max(across, down) - ring.radius <= FARTHEST * word.height


def _with_usual_offset(pairs: list[Pair]) -> list[Pair]:
    """One program drew all the markers of a picture, so most labels have the same offset from their rings."""
    groups = Counter(frozenset(other for other in pairs if _same_offset(pair, other)) for pair in pairs)
    largest = max(map(len, groups), default=0)
    if largest < 2:
        return []
    return list({pair for group in groups if len(group) == largest for pair in group})


def _same_offset(one: Pair, other: Pair) -> bool:
    return math.dist(one.offset, other.offset) <= SAME_OFFSET * one.word.height


def _without_rivals(pairs: list[Pair]) -> list[Pair]:
    return [pair for pair in pairs if not any(_rivals(pair, other) for other in pairs if other != pair)]


def _rivals(one: Pair, other: Pair) -> bool:
    """Whether two pairs claim the same label or the same ring."""
    return one.label == other.label or _same_ring(one.ring, other.ring)


def _same_ring(one: rings.Ring, other: rings.Ring) -> bool:
    return math.hypot(one.x - other.x, one.y - other.y) <= one.radius / 2
