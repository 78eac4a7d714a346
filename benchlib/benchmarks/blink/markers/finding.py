"""Finds labelled markers of any size: it reads the labels, and gives each the red ring that is surely its own."""

import functools
import itertools
import math
import string
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib import resources

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage, signal

from benchlib.benchmarks.blink.markers import recovery
from benchlib.benchmarks.blink.markers.drawing import Point, point
from benchlib.benchmarks.blink.markers.erasing import Marker, erase
from benchlib.benchmarks.blink.wording import LABELS
from benchlib.core import Task
from benchlib.files import images

# These four lengths are in heights of the label's letters.
MIN_RADIUS, MAX_RADIUS = 0.3, 2.2  # a ring's radius
MAX_GAP = 2.5  # from a ring's line to its label
ASIDE = 0.5  # how far a ring's centre may lie beside its label's column or row
SAME_OFFSET = 0.2
LABEL_TEXTS = ("A", "B", "C", "D", "E", "REF")
WORDS = (*string.ascii_uppercase, *string.digits, "REF")  # the others are known so as to be turned down
INK, BLACK = 100, 60  # a letter is brighter than the first, and a tag darker than the second
MIN_HEIGHT, MAX_HEIGHT = 6, 64  # a letter's height in pixels
ENCLOSED = 0.7  # the least share of black in the frame round a word
ALIKE = 0.7  # the least correlation with a font's letter
SQUARE = 20  # the side to which words are scaled
RED_LINE = 0.65  # the least share of a ring's line that is red
CONTRAST = 0.35  # by so much the line is redder than what lies inside it, and than what lies round it
VIVID, SMEARED = 240, 175  # the red chroma of a ring as it was drawn, and after JPEG
STEP = 1.08  # from one radius that is tried to the next


@dataclass(frozen=True)
class Word:
    """The box round some letters. `right` and `bottom` lie just outside it."""

    left: int
    top: int
    right: int
    bottom: int

    @property
    def width(self) -> int:
        return self.right - self.left

    @property
    def height(self) -> int:
        return self.bottom - self.top

    def of(self, pixels: NDArray, margin: int = 0) -> NDArray:
        """The pixels in the box and a margin round it, as far as the picture goes."""
        rows = slice(max(0, self.top - margin), self.bottom + margin)
        columns = slice(max(0, self.left - margin), self.right + margin)
        return pixels[rows, columns]


@dataclass(frozen=True)
class Ring:
    """A centre, and the radius to the middle of the line."""

    x: int
    y: int
    radius: float


@dataclass(frozen=True)
class Pair:
    """A label, and a ring that could be its own."""

    label: str
    word: Word
    ring: Ring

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


def unmarked(task: Task, pictures: Sequence[Image.Image]) -> tuple[list[Point], list[Image.Image]] | None:
    """A question's points, and its pictures with the markers painted out; None unless those are sure."""
    found = of_question(task, pictures)
    if found is None:
        return None
    clean = [erase(picture, markers) for picture, markers in zip(pictures, found, strict=True)]
    return [marker.point for markers in found for marker in markers], clean


def of_any_size(image: Image.Image) -> list[Marker]:
    """The markers that are sure, in the order of their labels."""
    # A ring on a red background stands out only by being vivid, which one in a JPEG file is not.
    vivid, smeared = _redness(image, VIVID), _redness(image, SMEARED)
    pairs = []
    for label, word in _read_labels(image):
        near = _rings_beside(word, smeared)
        vivid_rings = _rings_beside(word, vivid)
        near += [ring for ring in vivid_rings if not any(_same_ring(ring, seen) for seen in near)]
        pairs += [Pair(label, word, ring) for ring in near]
    sure = _without_rivals(_with_usual_offset(pairs))
    while more := _without_rivals([one for one in pairs if not any(_rivals(one, other) for other in sure)]):
        sure += more
    brightness = np.asarray(image.convert("L"))
    return [_marker(pair, brightness) for pair in sorted(sure, key=lambda pair: pair.label)]


def _marker(pair: Pair, brightness: NDArray) -> Marker:
    tag = _tag_of(pair.word, brightness)
    at = point(pair.label, pair.ring.x, pair.ring.y)
    return Marker(at, tag.left, tag.top, tag.width, tag.height, pair.ring.radius)


def _rings_beside(word: Word, red: NDArray) -> list[Ring]:
    reach = math.ceil((MAX_GAP + 2.5 * MAX_RADIUS) * word.height)
    middle = (word.left + word.right) // 2
    box = (middle - reach, word.top - reach, middle + reach, word.bottom + reach)
    near = _rings_within(red, box, max(2.5, MIN_RADIUS * word.height), MAX_RADIUS * word.height)
    return [ring for ring in near if _is_beside(word, ring)]


def _is_beside(word: Word, ring: Ring) -> bool:
    """Whether the ring is straight above, below, left or right of the word, and near it."""
    across = max(word.left - ring.x, ring.x - word.right, 0)
    down = max(word.top - ring.y, ring.y - word.bottom, 0)
    is_straight = min(across, down) <= ASIDE * word.height
    return is_straight and 0 <= max(across, down) - ring.radius <= MAX_GAP * word.height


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


def _same_ring(one: Ring, other: Ring) -> bool:
    return math.hypot(one.x - other.x, one.y - other.y) <= one.radius / 2


# Labels: a bright patch with black all round it is scaled to a square, and compared with a few fonts' letters


def _read_labels(image: Image.Image) -> list[tuple[str, Word]]:
    """Every label in the picture, with its place. Text in the photo itself can be among them."""
    brightness = np.asarray(image.convert("L"))
    words = _joined(_letters(brightness))
    readings = [(_reading(word.of(brightness)), word) for word in words]
    return [(text, word) for text, word in readings if text in LABEL_TEXTS]


def _tag_of(word: Word, brightness: NDArray) -> Word:
    """The black box that a word stands on. On a black background it ends a letter's height away."""
    is_black = brightness < BLACK
    rows = is_black[:, word.left : word.right].mean(axis=1) >= ENCLOSED
    columns = is_black[word.top : word.bottom].mean(axis=0) >= ENCLOSED

    def run(black: NDArray) -> int:
        """The first pixel may be the letter's gray edge."""
        return 1 + len(list(itertools.takewhile(bool, black[1 : word.height])))

    return Word(
        word.left - run(columns[: word.left][::-1]),
        word.top - run(rows[: word.top][::-1]),
        word.right + run(columns[word.right :]),
        word.bottom + run(rows[word.bottom :]),
    )


def _letters(brightness: NDArray) -> list[Word]:
    """The bright patches of a letter's size that are framed in black."""
    patches, _ = ndimage.label(brightness > INK, structure=np.ones((3, 3)))
    letters = []
    for rows, columns in ndimage.find_objects(patches):
        box = Word(columns.start, rows.start, columns.stop, rows.stop)
        has_the_size = MIN_HEIGHT <= box.height <= MAX_HEIGHT and 0.35 < box.width / box.height < 3.5
        if has_the_size and _is_on_black(box, brightness):
            letters.append(box)
    return letters


def _is_on_black(box: Word, brightness: NDArray) -> bool:
    """A letter that touches the picture's edge is not: it may be cut off, and half a B looks like a D."""
    height, width = brightness.shape
    if min(box.left, box.top, width - box.right, height - box.bottom) == 0:
        return False
    gaps = range(box.height // 8 + 1)  # a larger letter has a wider gray edge
    return any(_black_share(box, brightness, gap) >= ENCLOSED for gap in gaps)


def _black_share(box: Word, brightness: NDArray, gap: int) -> float:
    """How much is black of a frame that stands this far from the box."""
    inside, with_frame = box.of(brightness, gap), box.of(brightness, gap + 1)
    black = np.sum(with_frame < BLACK) - np.sum(inside < BLACK)
    return float(black / max(1, with_frame.size - inside.size))


def _joined(letters: list[Word]) -> list[Word]:
    """Letters that stand close together on one line become one word."""
    words: list[Word] = []
    for letter in sorted(letters, key=lambda box: box.left):
        before = next((word for word in words if _continues(word, letter)), None)
        if before:
            words.remove(before)
            top, bottom = min(before.top, letter.top), max(before.bottom, letter.bottom)
            letter = Word(before.left, top, letter.right, bottom)
        words.append(letter)
    return words


def _continues(word: Word, letter: Word) -> bool:
    out_of_line = abs(word.top - letter.top) + abs(word.bottom - letter.bottom)
    return out_of_line <= 1 and letter.left - word.right <= 0.4 * letter.height


def _reading(pixels: NDArray) -> str | None:
    """The word that these pixels are most like, if they are like any."""
    height, width = pixels.shape
    texts, shapes = _known_shapes(is_long=width > 1.5 * height)
    likeness = shapes @ _shape(Image.fromarray(pixels))
    return texts[likeness.argmax()] if likeness.max() >= ALIKE else None


def _shape(word: Image.Image) -> NDArray:
    """A vector of length 1, so that the product of two shapes is their correlation."""
    square = np.asarray(word.resize((SQUARE, SQUARE), Image.Resampling.BILINEAR), dtype=float)
    blurred = ndimage.gaussian_filter(square, 1).ravel()
    centred = blurred - blurred.mean()
    return centred / max(float(np.linalg.norm(centred)), 1e-9)


@functools.cache
def _known_shapes(is_long: bool) -> tuple[list[str], NDArray]:
    """Each word in each font, small and large."""
    words = [word for word in WORDS if (len(word) > 1) == is_long]
    texts, shapes = [], []
    for font, text in itertools.product(_fonts(), words):
        image = Image.new("L", (200, 100))
        ImageDraw.Draw(image).text((10, 10), text, "white", font)
        ink = Image.fromarray(np.asarray(image) > INK)
        texts.append(text)
        shapes.append(_shape(image.crop(ink.getbbox())))
    return texts, np.array(shapes)


def _fonts() -> list[ImageFont.FreeTypeFont | ImageFont.ImageFont]:
    """Those that come with Pillow and Matplotlib."""
    folder = resources.files("matplotlib") / "mpl-data/fonts/ttf"
    fonts = []
    for size in (10, 14, 40):
        fonts.append(ImageFont.load_default(size))
        for name in ("DejaVuSans.ttf", "DejaVuSans-Bold.ttf"):
            fonts.append(ImageFont.truetype(str(folder / name), size))
    return fonts


# Red rings


def _redness(image: Image.Image, full: int) -> NDArray:
    """For each pixel, from 0 to 1, how like pure red it is. From the chroma `full` up, it is red enough."""
    # JPEG keeps brightness sharp and smears colour, so brightness places the ring. Pure red has 76.
    luma, _, red = np.moveaxis(np.asarray(image.convert("YCbCr"), dtype=np.float32), 2, 0)
    return 1 - np.maximum(np.abs(luma - 76) / 50, (full - red) / 40).clip(0, 1)


def _rings_within(
    red: NDArray, box: tuple[int, int, int, int], smallest: float, largest: float
) -> list[Ring]:
    """The rings of a range of radii in a box (left, top, right, bottom) of a picture's `redness`."""
    left, top = max(0, box[0]), max(0, box[1])
    rows, columns = np.nonzero(red[top : box[3], left : box[2]] >= RED_LINE)
    if len(rows) == 0:
        return []
    # Only the part that has any red is searched, with room for what lies round a ring.
    extent = float(max(np.ptp(rows), np.ptp(columns)))
    largest = min(largest, max(extent, 2 * smallest))
    room = math.ceil(0.4 * largest) + 3
    bottom, right = top + rows.max() + room, left + columns.max() + room
    top, left = max(0, top + int(rows.min()) - room), max(0, left + int(columns.min()) - room)
    part = red[top:bottom, left:right]
    radii = smallest * STEP ** np.arange(math.log(largest / smallest, STEP))
    fits = np.array([_fit(part, radius) for radius in radii])
    best_fit, best_radius = fits.max(axis=0), radii[fits.argmax(axis=0)]
    rings = []
    while best_fit.max() > 0:
        y, x = np.unravel_index(best_fit.argmax(), best_fit.shape)
        radius = float(best_radius[y, x])
        rings.append(Ring(int(left + x), int(top + y), radius))
        down, across = np.indices(part.shape)
        best_fit[np.hypot(across - x, down - y) <= 0.7 * radius] = 0
    return rings


def _fit(red: NDArray, radius: float) -> NDArray:
    """How well a ring of this radius fits at each centre; 0 where there is none."""
    line = _mean_between(red, radius - 0.6, radius + 0.6)
    inside = _mean_between(red, 0, 0.45 * radius)
    around = _mean_between(red, 1.4 * radius + 1, 1.4 * radius + 2.5)
    is_ring = (line >= RED_LINE) & (line - np.maximum(inside, around) >= CONTRAST)
    # A thick line holds many thin circles. A broad band is reddest on the one in its middle.
    band = _mean_between(red, 0.65 * radius, 1.35 * radius)
    return np.where(is_ring, line + band, 0)


def _mean_between(values: NDArray, inner: float, outer: float) -> NDArray:
    """For each pixel, the mean of those that are between two distances from it."""
    reach = math.ceil(outer)
    distance = np.hypot(*np.mgrid[-reach : reach + 1, -reach : reach + 1])
    band = ((inner <= distance) & (distance <= outer)).astype(np.float32)
    mirrored = np.pad(values, reach, mode="symmetric")
    return signal.fftconvolve(mirrored, band / band.sum(), mode="valid")
