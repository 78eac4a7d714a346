"""Small copies of images, for pages that show hundreds of them. Each is made once, and kept in the cache."""

import contextlib
import io
import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from PIL import Image

from benchlib import files
from benchlib.errors import BenchlibError
from benchlib.files import images, markup

PHOTO = (640, 50)  # the longest side in pixels, and WebP's quality
DRAWING = (1024, 75)  # lines and small print need more of both
PLAIN_SHARE = 0.4  # a drawing has one colour over at least this much of its area
SMALL_PNG = 24_000  # bytes; up to this, a PNG is its own thumbnail


def urls(paths: Mapping[str, Path], side: int | None = None) -> dict[str, str]:
    """A thumbnail as a data URL for each image file, by its name. A file that cannot be read has none."""
    with ThreadPoolExecutor(os.cpu_count()) as pool:  # Pillow lets other threads run while it codes
        found = pool.map(lambda path: _url(path, side), paths.values())
        return {name: url for name, url in zip(paths, found, strict=True) if url}


def _url(path: Path, side: int | None) -> str | None:
    try:
        small = _cached(path.read_bytes(), side)
    except (OSError, BenchlibError):
        return None
    return markup.data_url(small, "png" if small.startswith(b"\x89PNG") else "webp")


def _cached(data: bytes, side: int | None) -> bytes:
    if side is None and data.startswith(b"\x89PNG") and len(data) <= SMALL_PNG:
        return data
    key = files.digest([files.digest(data), side, PHOTO, DRAWING])[:32]
    path = files.cache_folder() / "thumbnails" / f"{key}.webp"
    with contextlib.suppress(OSError):
        return path.read_bytes()
    small = make(data, side)
    with contextlib.suppress(BenchlibError):  # a cache that cannot be written only costs time
        files.write(path, small)
    return small


def make(data: bytes, side: int | None = None) -> bytes:
    """The image as a WebP file. By default it stays large enough to answer its question from."""
    image = images.to_pil(data, at_least=side or DRAWING[0])
    usual_side, quality = DRAWING if _is_drawing(image) else PHOTO
    image.thumbnail((side or usual_side, side or usual_side))
    buffer = io.BytesIO()
    image.save(buffer, "WEBP", quality=quality, method=2)  # the default method takes twice as long
    return buffer.getvalue()


def _is_drawing(image: Image.Image) -> bool:
    pixels = image.resize((64, 64), Image.Resampling.NEAREST).convert("L")
    return max(pixels.histogram()) >= PLAIN_SHARE * 64 * 64
