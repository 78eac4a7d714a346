"""The similarity of two pictures."""

import numpy as np
from PIL import Image, ImageDraw

from benchlib.files import images
from benchlib.grading import render


def bars(heights, colour="navy", scale=1, margin=0):
    chart = Image.new("RGBA", (300 * scale + 2 * margin, 200 * scale + 2 * margin))
    for place, height in enumerate(heights):
        box = [20 + 70 * place, 190 - height, 70 + 70 * place, 190]
        ImageDraw.Draw(chart).rectangle([edge * scale + margin for edge in box], colour)
    return images.to_bytes(chart)


def test_similarity_follows_shape_and_colour_but_not_size():
    rising = [40, 80, 120, 160]
    copies = [
        bars(rising),
        bars(rising, scale=3, margin=200),
        bars(rising, "orange"),
        bars(rising[::-1], "orange"),
    ]
    same, enlarged, recoloured, different = (render.similarity(bars(rising), copy) for copy in copies)
    assert same == 1 and enlarged > 0.95 and enlarged > recoloured > different
    assert render.similarity(copies[3], copies[0]) == different


def test_blank_pages_and_noise_resemble_nothing():
    original = bars([40, 80, 120, 160])
    for colour in ("white", "navy"):
        for size in ((1, 1), (300, 200)):
            assert render.similarity(original, images.to_bytes(Image.new("RGB", size, colour))) == 0
    noise = np.random.default_rng(0).integers(0, 256, (200, 300, 3), dtype=np.uint8)
    assert render.similarity(original, images.to_bytes(Image.fromarray(noise))) < 0.2
