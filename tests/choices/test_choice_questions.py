"""The forms in which a multiple-choice question is asked."""

from PIL import Image

import benchlib as bl
from benchlib.choices.questions import side_by_side

RED = bl.images.to_bytes(Image.new("RGB", (8, 4), "red"))
BLUE = bl.images.to_bytes(Image.new("RGB", (6, 8), "blue"))


def test_images_are_joined_centred_on_black():
    [joined] = map(bl.images.to_pil, side_by_side([RED, BLUE]))
    assert joined.size == (24, 8)
    points = [(0, 1), (0, 2), (17, 4), (18, 0)]
    assert list(map(joined.getpixel, points)) == [(0, 0, 0), (255, 0, 0), (0, 0, 0), (0, 0, 255)]
