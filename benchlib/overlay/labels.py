"""Reads the labels in a picture: white capitals on black, of any size.

A bright patch with black all round it is scaled to a square, and compared with letters from a few fonts.
"""

import functools
import itertools
import string
from dataclasses import dataclass
from importlib import resources

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

LABELS = ("A", "B", "C", "D", "E", "REF")
WORDS = (*string.ascii_uppercase, *string.digits, "REF")  # the others are known so as to be turned down
INK, BLACK = 100, 60  # a letter is brighter than the first, and a tag darker than the second
SHORTEST, TALLEST = 6, 64  # a letter's height in pixels
ENCLOSED = 0.7  # the least share of black in the frame round a word
ALIKE = 0.7  # the least correlation with a font's letter
SQUARE = 20  # the side to which words are scaled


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


def read(image: Image.Image) -> list[tuple[str, Word]]:
    """Every label in the picture, with its place. Text in the photo itself can be among them."""
    brightness = np.asarray(image.convert("L"))
    words = _joined(_letters(brightness))
    readings = [(_reading(word.of(brightness)), word) for word in words]
    return [(text, word) for text, word in readings if text in LABELS]


def tag(word: Word, brightness: NDArray) -> Word:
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
        has_the_size = SHORTEST <= box.height <= TALLEST and 0.35 < box.width / box.height < 3.5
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
            letter = Word(
                before.left, min(before.top, letter.top), letter.right, max(before.bottom, letter.bottom)
            )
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
        fonts += [
            ImageFont.truetype(str(folder / f"{name}.ttf"), size)
            for name in ("DejaVuSans", "DejaVuSans-Bold")
        ]
    return fonts
