"""Finds labelled red rings: BLINK's depth markers by their known stamp, and others by reading their labels."""

import functools
import itertools
import math
import string
from collections.abc import Sequence
from importlib import resources

import numpy as np
import scipy
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from benchlib.benchmarks.blink.markers.drawing import TAG, Box, Marker, Point, erase, offsets, point
from benchlib.benchmarks.blink.wording import LABELS
from benchlib.core import NotMeasured, Task
from benchlib.files import images

VIVID, SMEARED = 240, 175  # the red chroma of a ring as it was drawn, and after JPEG
CORNERS = np.ones((3, 3))  # pixels that touch at a corner belong to one patch


def find(image_bytes: bytes) -> dict[str, tuple[int, int]]:
    """Find the red rings that are labelled A to E or REF, in white on black.

    Args:
        image_bytes: The contents of an image file.

    Returns:
        For each label, the pixel (x, y) at the middle of its ring. A marker that is in doubt is left out.

    Example:
        >>> from benchlib import markers
        >>> list(markers.find(*markers.draw(markers.load(limit=1)[0], radius=8)))
        ['A', 'B']
    """
    image = images.to_pil(image_bytes)
    found = {marker.label: (marker.x, marker.y) for marker in [*of_any_size(image), *stamps(image)]}
    return dict(sorted(found.items()))


def of_question(task: Task, pictures: Sequence[Image.Image]) -> list[list[Marker]]:
    """The markers in each of a question's pictures: all that it speaks of, and no other. Or else NotMeasured."""
    wanted = [names[: len(task.hidden.get("choices", names))] for names in LABELS.get(task.category, [])]
    is_depth = task.category == "Relative_Depth"
    found = [(is_depth and stamps(picture)) or of_any_size(picture) for picture in pictures]
    if [[marker.label for marker in markers] for markers in found] != wanted:
        raise NotMeasured("The markers were not found for sure.")
    return found


def unmarked(task: Task, pictures: Sequence[Image.Image]) -> tuple[list[Point], list[Image.Image]]:
    """A question's points, and its pictures with the markers painted out."""
    found = of_question(task, pictures)
    points = [point(at.label, at.x, at.y, number) for number, markers in enumerate(found) for at in markers]
    return points, list(map(erase, pictures, found))


def _bands(image: Image.Image) -> NDArray:
    """Its brightness, blue chroma and red chroma."""
    return np.array(image.convert("YCbCr").split(), dtype=np.float32)


def _unlike_red(image: Image.Image, full: int) -> NDArray:
    """For each pixel, from 0 to 1, how unlike pure red it is. From the chroma `full` up, it is red enough."""
    # JPEG keeps brightness sharp and smears colour, so brightness places the ring. Pure red has 76.
    luma, _, red = _bands(image)
    return np.maximum(abs(luma - 76) / 50, (full - red) / 40).clip(0, 1)


# BLINK's depth photos all have one stamp. Ring, tag and letter must fit, as far as they lie inside the picture.

MAX_MISFIT = 0.3  # the share of a ring, tag or letter that may look otherwise
ABOVE, BELOW, NEAR_TOP = -31, 16, 24  # from a ring to its tag's top, which is below only near the top edge
SAME_PLACE = 3  # tags that are at most this many pixels apart are one tag
RING = abs(np.hypot(*offsets(6)) - 4.95) < 1.25  # which pixels of a square the ring covers


def _letter(width: int, *strokes: list[int]) -> NDArray:
    """Which pixels of a tag these thin strokes cover."""
    image = Image.new("1", (width, TAG))
    for stroke in strokes:
        ImageDraw.Draw(image).line(stroke, fill=1)
    return np.array(image)


LETTERS = {
    "A": _letter(14, [2, 13, 6, 3, 10, 13], [3, 10, 9, 10], [3, 11, 9, 11]),
    "B": _letter(15, [3, 3, 3, 13, 8, 13, 10, 11, 9, 8, 4, 8], [4, 13, 4, 3, 8, 3, 10, 5, 9, 8]),
}


def stamps(image: Image.Image) -> list[Marker]:
    """The markers A and B, or none unless each is there exactly once."""
    x, y, top, of_ring = _stamped_rings(image)
    left = np.clip(x - 6, -1, image.width - 12)  # at the sides, a tag is pushed inwards
    luma, _, _ = _bands(image)
    found = []
    for label, letter in LETTERS.items():
        of_tag, of_letter = _misfit(luma, left, top, ~letter), _misfit(255 - luma, left, top, letter)
        fits = np.flatnonzero((of_tag < MAX_MISFIT) & (of_letter < MAX_MISFIT))
        if len(fits) == 0 or np.ptp([left[fits], top[fits], y[fits]], axis=1).max() > SAME_PLACE:
            return []
        best = fits[(of_ring + of_tag + of_letter)[fits].argmin()]
        box = Box(left[best], top[best], left[best] + letter.shape[1], top[best] + TAG)
        centre = min(int(x[best]), image.width - 1), min(int(y[best]), image.height - 1)
        found.append(Marker(label, *centre, radius=5.1, box=box))
    is_one_tag = np.ptp([marker.box[:2] for marker in found], axis=0).max() <= SAME_PLACE
    return [] if is_one_tag else found


def _stamped_rings(image: Image.Image) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    """The x, y, tag's top and misfit of every ring that fits. One near the top edge is listed twice."""
    unlike_red = _unlike_red(image, SMEARED)
    # A centre can lie one pixel beyond the right or the lower edge.
    wrong = ndimage.correlate(np.pad(unlike_red, (0, 1)), RING, mode="constant")
    seen = ndimage.correlate(np.pad(np.ones_like(unlike_red), (0, 1)), RING, mode="constant")
    y, x = np.nonzero(wrong < MAX_MISFIT * seen)
    high = y < NEAR_TOP
    x, y, top = np.r_[x, x[high]], np.r_[y, y[high]], np.r_[y + ABOVE, y[high] + BELOW]
    return x, y, top, wrong[y, x] / seen[y, x]


def _misfit(brightness: NDArray, left: NDArray, top: NDArray, pixels: NDArray) -> NDArray:
    """For a tag at each corner, the share of these pixels that are not black; 1 if too few can be seen."""
    down, across = np.argwhere(pixels).T
    padded = np.pad(brightness, -ABOVE, constant_values=np.nan)
    errors = (padded[top[:, None] + down - ABOVE, left[:, None] + across - ABOVE] / 100).clip(0, 1)
    seen = np.isfinite(errors).sum(axis=1)
    return np.where(seen >= 6, np.nansum(errors, axis=1, dtype=float) / np.maximum(seen, 1), 1)


# Markers of any size: each label that can be read gets the ring that is surely its own.

MIN_RADIUS, MAX_RADIUS = 0.3, 2.2  # of a ring; these lengths are in heights of the label's letters
MAX_GAP, MAX_ASIDE = 2.5, 0.5  # from a ring's line to its label, and from its centre to the label's axis
SAME_OFFSET = 0.2
MIN_RED = 0.65  # the share of a ring's line that is red
MIN_CONTRAST = 0.35  # by so much the line is redder than what lies inside it, and than what lies round it
STEP = 1.08  # from one radius that is tried to the next


def of_any_size(image: Image.Image) -> list[Marker]:
    """The markers that are sure, in the order of their labels."""
    brightness = np.asarray(image.convert("L"))
    # A ring on a red background stands out only by being vivid, which one in a JPEG file is not.
    vivid, smeared = 1 - _unlike_red(image, VIVID), 1 - _unlike_red(image, SMEARED)
    claims = []
    for word in _words(brightness):
        label = _reading(word.of(brightness))
        if label in ("A", "B", "C", "D", "E", "REF"):
            near, more = _rings_near(label, word, smeared), _rings_near(label, word, vivid)
            claims += near + [ring for ring in more if not any(_same_ring(ring, seen) for seen in near)]
    sure = _without_rivals(_with_usual_offset(claims))
    while more := _without_rivals([one for one in claims if not any(_rivals(one, other) for other in sure)]):
        sure += more
    return [marker._replace(box=_tag_under(marker.box, brightness)) for marker in sorted(sure)]


def _with_usual_offset(claims: list[Marker]) -> list[Marker]:
    """One program drew all the markers of a picture, so most labels have the same offset from their rings."""
    offset = {claim: (claim.x - claim.box.left, claim.y - claim.box.bottom) for claim in claims}
    groups = [
        {other for other in claims if math.dist(offset[one], offset[other]) <= SAME_OFFSET * one.box.height}
        for one in claims
    ]
    largest = max([2, *map(len, groups)])
    return list({claim for group in groups if len(group) == largest for claim in group})


def _without_rivals(claims: list[Marker]) -> list[Marker]:
    return [one for one in claims if sum(_rivals(one, other) for other in claims) == 1]


def _rivals(one: Marker, other: Marker) -> bool:
    return one.label == other.label or _same_ring(one, other)


def _same_ring(one: Marker, other: Marker) -> bool:
    return math.hypot(one.x - other.x, one.y - other.y) <= one.radius / 2


def _rings_near(label: str, word: Box, red: NDArray) -> list[Marker]:
    """The rings that could be this word's, in a picture of how red each pixel is."""
    middle = (word.left + word.right) // 2
    reach = math.ceil((MAX_GAP + 2.5 * MAX_RADIUS) * word.height)
    near = Box(middle, word.top, middle, word.bottom).grown(reach)
    spots = np.argwhere(near.of(red) >= MIN_RED)[:, ::-1] + near[:2]
    if len(spots) == 0:
        return []
    # Only the part that has any red is searched, with room for what lies round a ring.
    smallest = max(2.5, MIN_RADIUS * word.height)
    largest = min(MAX_RADIUS * word.height, max(*np.ptp(spots, axis=0), 2 * smallest))
    part = Box(*spots.min(0), *spots.max(0)).grown(math.ceil(0.4 * largest) + 3)
    radii = smallest * STEP ** np.arange(math.log(largest / smallest, STEP))
    fits = np.array([_fit(part.of(red), radius) for radius in radii])
    best_fit, best_radius = fits.max(axis=0), radii[fits.argmax(axis=0)]
    patches, count = ndimage.label(best_fit, CORNERS)
    peaks = ndimage.maximum_position(best_fit, patches, range(1, count + 1))
    rings = [Marker(label, int(part.left + x), int(part.top + y), best_radius[y, x], word) for y, x in peaks]
    return list(filter(_is_beside_its_label, rings))


def _is_beside_its_label(ring: Marker) -> bool:
    """Whether the ring is straight above, below, left or right of it, and near it."""
    word = ring.box
    across = max(word.left - ring.x, ring.x - word.right, 0)
    down = max(word.top - ring.y, ring.y - word.bottom, 0)
    is_straight = min(across, down) <= MAX_ASIDE * word.height
    return is_straight and 0 <= max(across, down) - ring.radius <= MAX_GAP * word.height


def _fit(red: NDArray, radius: float) -> NDArray:
    """How well a ring of this radius fits at each centre; 0 where there is none."""
    line = _mean_between(red, radius - 0.6, radius + 0.6)
    inside = _mean_between(red, 0, 0.45 * radius)
    around = _mean_between(red, 1.4 * radius + 1, 1.4 * radius + 2.5)
    is_ring = (line >= MIN_RED) & (line - np.maximum(inside, around) >= MIN_CONTRAST)
    # A thick line holds many thin circles. A broad band is reddest on the one in its middle.
    return np.where(is_ring, line + _mean_between(red, 0.65 * radius, 1.35 * radius), 0)


def _mean_between(values: NDArray, inner: float, outer: float) -> NDArray:
    """For each pixel, the mean of those that are between two distances from it."""
    reach = math.ceil(outer)
    distance = np.hypot(*offsets(reach))
    band = ((inner <= distance) & (distance <= outer)).astype(np.float32)
    return scipy.signal.fftconvolve(np.pad(values, reach, mode="symmetric"), band / band.sum(), mode="valid")


# Labels: a bright patch with black all round it is scaled to a square, and compared with a few fonts' letters.

INK, BLACK = 100, 60  # a letter is brighter than the first, and a tag darker than the second
MIN_HEIGHT, MAX_HEIGHT = 6, 64  # of a letter, in pixels
MIN_BLACK = 0.7  # the share of black in the frame round a word
MIN_LIKENESS = 0.7  # the correlation with a font's letter


def _words(brightness: NDArray) -> list[Box]:
    """The boxes round bright letters on black. Those that stand close together on one line are one word."""
    patches, _ = ndimage.label(brightness > INK, CORNERS)
    boxes = [Box(x.start, y.start, x.stop, y.stop) for y, x in ndimage.find_objects(patches)]
    words: list[Box] = []
    for box in sorted(box for box in boxes if _is_letter(box, brightness)):
        for word in words:
            is_in_line = abs(word.top - box.top) + abs(word.bottom - box.bottom) <= 1
            if is_in_line and box.left - word.right <= 0.4 * box.height:
                words.remove(word)
                box = Box(word.left, min(word.top, box.top), box.right, max(word.bottom, box.bottom))
                break
        words.append(box)
    return words


def _is_letter(box: Box, brightness: NDArray) -> bool:
    """One that touches the picture's edge is not: it may be cut off, and half a B looks like a D."""
    height, width = brightness.shape
    has_the_size = MIN_HEIGHT <= box.height <= MAX_HEIGHT and 0.35 < (box.right - box.left) / box.height < 3.5
    if not has_the_size or min(box.left, box.top, width - box.right, height - box.bottom) == 0:
        return False
    # A larger letter has a wider gray edge, so frames at several distances are tried.
    is_black = [box.of(brightness, margin) < BLACK for margin in range(box.height // 8 + 2)]
    return any(
        (outer.sum() - inner.sum()) / max(1, outer.size - inner.size) >= MIN_BLACK
        for inner, outer in itertools.pairwise(is_black)
    )


def _tag_under(word: Box, brightness: NDArray) -> Box:
    """The black box that a word stands on. On a black background it ends a letter's height away."""
    rows = (brightness[:, word.left : word.right] < BLACK).mean(axis=1) >= MIN_BLACK
    columns = (brightness[word.top : word.bottom] < BLACK).mean(axis=0) >= MIN_BLACK
    outwards = columns[: word.left][::-1], rows[: word.top][::-1], columns[word.right :], rows[word.bottom :]
    # The first pixel on each side may be the letter's gray edge.
    left, top, right, bottom = (1 + int(np.cumprod(black[1 : word.height]).sum()) for black in outwards)
    return Box(word.left - left, word.top - top, word.right + right, word.bottom + bottom)


def _reading(pixels: NDArray) -> str:
    """The word that these pixels are most like, if they are like any. Other letters are known to be turned down."""
    height, width = pixels.shape
    texts = ["REF"] if width > 1.5 * height else string.ascii_uppercase + string.digits
    shape = _shape(Image.fromarray(pixels))
    likeness, best = max((max(_shapes_of(text) @ shape), text) for text in texts)
    return best if likeness >= MIN_LIKENESS else ""


def _shape(word: Image.Image) -> NDArray:
    """A vector of length 1, so that the product of two shapes is their correlation."""
    square = np.asarray(word.resize((20, 20), Image.Resampling.BILINEAR), dtype=float)
    blurred = ndimage.gaussian_filter(square, 1).ravel()
    centred = blurred - blurred.mean()
    return centred / max(float(np.linalg.norm(centred)), 1e-9)


@functools.cache
def _shapes_of(text: str) -> NDArray:
    """A word, small and large, in fonts that come with Pillow and Matplotlib."""
    folder = resources.files("matplotlib") / "mpl-data/fonts/ttf"
    shapes = []
    for name, size in itertools.product([None, "DejaVuSans.ttf", "DejaVuSans-Bold.ttf"], [10, 14, 40]):
        font = ImageFont.truetype(str(folder / name), size) if name else ImageFont.load_default(size)
        image = Image.new("L", (200, 100))
        ImageDraw.Draw(image).text((10, 10), text, "white", font)
        shapes.append(_shape(image.crop(Image.fromarray(np.asarray(image) > INK).getbbox())))
    return np.array(shapes)
