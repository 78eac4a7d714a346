"""Finds labelled markers of any size: it reads the labels, and gives each the red ring that is surely its own."""

import math
from collections import Counter
from dataclasses import dataclass

from numpy.typing import NDArray
from PIL import Image

from benchlib.overlay import labels, rings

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


def find(image: Image.Image) -> list[Pair]:
    """The markers that are sure, in the order of their labels."""
    red = rings.redness(image)
    pairs = [Pair(label, word, ring) for label, word in labels.read(image) for ring in _rings_beside(word, red)]
    sure = _without_rivals(_with_usual_offset(pairs))
    while more := _without_rivals([pair for pair in pairs if not any(_rivals(pair, other) for other in sure)]):
        sure += more
    return sorted(sure, key=lambda pair: pair.label)


def _rings_beside(word: labels.Word, red: NDArray) -> list[rings.Ring]:
    reach = math.ceil((FARTHEST + 2.5 * LARGEST) * word.height)
    box = (word.left - reach, word.top - reach, word.right + reach, word.bottom + reach)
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
    apart = math.hypot(one.ring.x - other.ring.x, one.ring.y - other.ring.y)
    return one.label == other.label or apart <= one.ring.radius / 2
