"""A similarity of two pictures that needs no model: do edges run the same way in the same places, in the same colours?

Pixel measures such as SSIM reward empty space, so that a blank page resembles most figures. This one
looks only at what is drawn.
"""

import numpy as np
from PIL import Image

from benchlib.files import images

SIDE = 256  # both pictures are stretched to this square
GRIDS = (4, 8, 16)  # squares a side; coarse grids forgive a shift, and fine ones reward precision
DIRECTIONS = 4
LEVELS = 6  # of each colour channel
FAINT = 8  # a smaller difference from the background, of 255, is not ink
Features = tuple[list[np.ndarray], np.ndarray] | None  # edges and palette; None for a blank picture


def compare(first: Features, second: Features) -> float:
    """The similarity of the edges, of which up to half is lost where the colours differ."""
    if first is None or second is None:
        return 0.0
    (first_edges, first_palette), (second_edges, second_palette) = first, second
    structure = np.mean([correlation(*pair) for pair in zip(first_edges, second_edges, strict=True)])
    colour = np.sqrt(first_palette * second_palette).sum()
    return round(float(structure * (1 + colour) / 2), 6)


def features(data: bytes) -> Features:
    """The edges and palette of a picture without its plain margins, stretched to a square."""
    picture = images.to_pil(data)
    picture.thumbnail((2048, 2048))
    pixels = np.asarray(picture)
    border = np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])
    background = tuple(int(level) for level in np.median(border, axis=0))
    ink = [255 if abs(level - base) > FAINT else 0 for base in background for level in range(256)]
    box = picture.point(ink).getbbox()
    if not box:
        return None
    picture = picture.crop(box)
    # A thin margin goes back on, or a filled shape would lose its outline.
    square = Image.new("RGB", (SIDE, SIDE), background)
    square.paste(picture.resize((SIDE - 8, SIDE - 8), Image.Resampling.BILINEAR), (4, 4))
    pixels = np.asarray(square) / 255
    return edges(pixels), palette(pixels)


def edges(pixels: np.ndarray) -> list[np.ndarray]:
    """For each grid, how much edge of each direction lies in each of its squares."""
    strength = _edge_strength(pixels)
    maps = []
    for grid in GRIDS:
        share = _shares(grid)
        squares = np.sqrt(share @ strength @ share.T)
        maps.append(squares - squares.mean())
    return maps


def _edge_strength(pixels: np.ndarray) -> np.ndarray:
    """For each direction, how strong an edge of about that direction is at each pixel."""
    down, across = np.gradient(pixels, axis=(0, 1))
    strongest = np.hypot(down, across).argmax(axis=2)[..., None]  # of the three colour channels
    down = np.take_along_axis(down, strongest, axis=2)
    across = np.take_along_axis(across, strongest, axis=2)
    turn = np.arctan2(down, across) / np.pi * DIRECTIONS - np.arange(DIRECTIONS)
    distance = np.abs((turn + DIRECTIONS / 2) % DIRECTIONS - DIRECTIONS / 2)
    return np.moveaxis(np.hypot(down, across) * np.clip(1 - distance, 0, 1), 2, 0).copy()


def _shares(grid: int) -> np.ndarray:
    """Each pixel's weight in each row of a grid. Rows overlap, so that an edge does not jump to the next."""
    position = (np.arange(SIDE) + 0.5) / (SIDE // grid) - 0.5  # of each pixel, counted in rows
    share = np.clip(1 - np.abs(position - np.arange(grid)[:, None]), 0, 1)
    return share / share.sum(axis=1, keepdims=True)


def correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Pearson's r of two centred arrays, or 0 where it is negative or undefined."""
    scale = np.linalg.norm(first) * np.linalg.norm(second)
    return max(0.0, float((first * second).sum() / scale)) if scale else 0.0


def palette(pixels: np.ndarray) -> np.ndarray:
    """The share of each colour. A pixel counts by its distance from white, and is shared by the nearest bins."""
    colours = pixels[::2, ::2].reshape(-1, 3)
    near = np.clip(1 - np.abs(colours[..., None] * (LEVELS - 1) - np.arange(LEVELS)), 0, 1)
    weight = 1 - colours.min(axis=1)
    counts = np.einsum("p,pr,pg,pb->rgb", weight, near[:, 0], near[:, 1], near[:, 2], optimize=True)
    return counts / (counts.sum() or 1)
