"""A similarity of two pictures that needs no model: do edges run the same way in the same places, in the same colours?

Pixel measures such as SSIM reward empty space, so that a blank page resembles most figures. This one
looks only at what is drawn.
"""

import numpy as np
from PIL import Image, ImageOps

from benchlib.files import images

SIDE = 256  # both pictures are stretched to this square
GRIDS = (4, 8, 16)  # squares a side; coarse grids forgive a shift, and fine ones reward precision
DIRECTIONS = 4
LEVELS = 6  # of each colour channel
FAINT = 8  # a smaller difference from the background, of 255, is not ink
Features = tuple[list[np.ndarray], np.ndarray] | None  # edges and palette; None for a blank picture


def compare(first: Features, second: Features) -> float:
    """The correlation of the edges, of which up to half is lost where the colours differ."""
    if first is None or second is None:
        return 0.0
    (first_edges, first_palette), (second_edges, second_palette) = first, second
    correlations = [np.corrcoef(pair)[0, 1] for pair in zip(first_edges, second_edges, strict=True)]
    structure = np.clip(correlations, 0, 1).mean()
    colour = np.sqrt(first_palette * second_palette).sum()
    return round(float(structure * (1 + colour) / 2), 6)


def features(data: bytes) -> Features:
    """The edges and palette of a picture without its plain margins, stretched to a square."""
    picture = images.to_pil(data)
    picture.thumbnail((2048, 2048))
    pixels = np.asarray(picture)
    border = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    background = tuple(map(int, np.median(border, axis=0)))
    ink = picture.point([abs(level - base) > FAINT for base in background for level in range(256)]).getbbox()
    stretched = picture.crop(ink).resize((SIDE - 8, SIDE - 8), Image.Resampling.BILINEAR)
    square = ImageOps.expand(stretched, 4, background)  # or a filled shape would lose its outline
    if not ink or square.getcolors(1):
        return None
    pixels = np.asarray(square) / 255
    return edges(pixels), palette(pixels)


def edges(pixels: np.ndarray) -> list[np.ndarray]:
    """For each grid, how much edge of each direction lies in each of its squares."""
    down, across = np.gradient(pixels, axis=(0, 1))
    strength = np.hypot(down, across)
    strongest = strength.argmax(axis=2, keepdims=True)  # of the three colour channels
    angle = np.take_along_axis(np.arctan2(down, across), strongest, axis=2)[..., 0]
    turns = [(angle / np.pi - direction / DIRECTIONS + 0.5) % 1 - 0.5 for direction in range(DIRECTIONS)]
    by_direction = strength.max(axis=2) * _nearness(np.array(turns) * DIRECTIONS)
    maps = []
    for grid in GRIDS:
        rows = _nearness((np.arange(SIDE) + 0.5) / SIDE * grid - 0.5 - np.arange(grid)[:, None])
        rows /= rows.sum(axis=1, keepdims=True)
        maps.append(np.sqrt(rows @ by_direction @ rows.T).ravel())
    return maps


def palette(pixels: np.ndarray) -> np.ndarray:
    """The share of each colour. A pixel counts by its distance from white."""
    colours = pixels[::2, ::2].reshape(-1, 3)
    channels = _nearness(colours.T[..., None] * (LEVELS - 1) - np.arange(LEVELS))
    counts = np.einsum("p,pr,pg,pb->rgb", 1 - colours.min(axis=1), *channels, optimize=True)
    return counts / (counts.sum() or 1)


def _nearness(distances: np.ndarray) -> np.ndarray:
    """The weight of a value in a bin this far away. The two nearest bins share it, so that nothing jumps."""
    return np.clip(1 - np.abs(distances), 0, 1)
