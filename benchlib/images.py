"""Images stay the bytes they came as. What a server cannot take is converted, and the change is named."""

import functools
import io
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import cast

from PIL import ExifTags, Image, ImageOps

from benchlib import files, readers
from benchlib.core import BenchlibError

MAX_PIXELS = 80_000_000
KINDS = {"PNG": "png", "JPEG": "jpeg", "MPO": "jpeg", "WEBP": "webp", "GIF": "gif"}  # what servers take
MODES = ("1", "L", "LA", "P", "RGB", "RGBA")


@dataclass(frozen=True)
class Picture:
    """An image as it is sent."""

    data: bytes = field(repr=False)
    kind: str
    name: str  # its file name in a run folder
    original: str  # the hash of the bytes that it was made from
    changes: tuple[str, ...]


def _open(data: bytes, place: object = "An image") -> Image.Image:
    too_large = BenchlibError(f"{place}: more than the limit of {MAX_PIXELS:,} pixels.")
    try:
        image = Image.open(io.BytesIO(data))
    except Image.DecompressionBombError as error:
        raise too_large from error
    except (OSError, ValueError) as error:
        raise BenchlibError(f"{place}: not a picture in a known format.") from error
    if image.width * image.height > MAX_PIXELS:
        raise too_large
    return image


def _decode(data: bytes, place: object = "An image") -> Image.Image:
    image = _open(data, place)
    try:
        image.load()
    except (OSError, SyntaxError, ValueError) as error:
        raise BenchlibError(f"{place}: a damaged picture ({error}).") from error
    return image


def read(path: Path) -> bytes:
    """The bytes of an image file, after checking that it decodes."""
    data = readers.read_bytes(path)
    _decode(data, path)
    return data


def from_record(record: readers.Record, value: object, folder: Path) -> bytes:
    """An image that a record gives as bytes, as a path from `folder`, or as the Hub's pair of the two."""
    if isinstance(value, Mapping):
        value = value.get("bytes") or value.get("path")
    if isinstance(value, bytes):
        return value
    if not isinstance(value, str):
        raise record.error("each diagram or image must be given by its path")
    try:
        return read(folder / value.strip().replace("\\", "/"))
    except BenchlibError as error:
        raise record.error(str(error).rstrip(".")) from error


def to_bytes(image: bytes | Image.Image | os.PathLike[str]) -> bytes:
    """File bytes as they are, the content of a path, or a PIL image as PNG."""
    if isinstance(image, bytes):
        return image
    if isinstance(image, os.PathLike):
        return read(Path(image))
    if not isinstance(image, Image.Image):
        raise BenchlibError(f"Expected text, image bytes, a Path or a PIL image, not {type(image).__name__}.")
    buffer = io.BytesIO()
    ImageOps.exif_transpose(image).save(buffer, "PNG" if image.mode in MODES else "TIFF")
    return buffer.getvalue()


def to_pil(data: bytes) -> Image.Image:
    """The picture as a person sees it: upright, 8-bit RGB, on white."""
    image = ImageOps.exif_transpose(_decode(data))
    if image.mode.startswith(("I", "F")):
        deep = image.mode.startswith("I;16")
        image = image.convert("F")
        top = cast(float, image.getextrema()[1])  # 32-bit files do not say which value is white
        white = 65535 if deep or top > 255 else 255 if top > 1 else 1
        image = image.point(lambda value: value * (255 / white) + 0.5).convert("L")
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    plain = image.convert("RGB")
    if image.mode not in ("P", "RGB", "RGBA"):
        plain.info.pop("icc_profile", None)  # it describes other channels
    return plain


def file_name(data: bytes) -> str:
    """A name made from the content, so that equal images are stored once."""
    form = _open(data).format or "image"
    return f"{files.digest(data)[:32]}.{KINDS.get(form, form.lower())}"


@functools.lru_cache(maxsize=256)
def prepare(data: bytes, limits: tuple[int, int] | None = None) -> Picture:
    """The image as a server can take it. `limits` are the most bytes and the longest side."""
    image = _open(data)
    needs = {
        f"{image.format} to PNG": image.format not in KINDS,
        f"{image.mode} to 8-bit RGB": image.mode not in MODES,
        "first frame only": image.format != "MPO" and getattr(image, "is_animated", False),
        # Asking a PNG for its EXIF would decode all of it.
        "turned upright": (image.format != "PNG" or b"eXIf" in data)
        and image.getexif().get(ExifTags.Base.Orientation, 1) in range(2, 9),
        "transparency on white": image.has_transparency_data
        and _decode(data).convert("RGBA").getchannel("A").getextrema() != (255, 255),
    }
    changes = [change for change, needed in needs.items() if needed]
    sent = to_bytes(to_pil(data)) if changes else data
    if limits and (len(sent) > limits[0] or max(image.size) > limits[1]):
        small, side = to_pil(data), min(limits[1], max(image.size))
        small.thumbnail((side, side))
        while len(sent := to_bytes(small)) > limits[0]:
            side = int(side * min(0.95, (limits[0] / len(sent)) ** 0.5))
            small.thumbnail((side, side))
        changes.append(f"fitted to the server's limits at {small.width}x{small.height}")
    name = file_name(sent)
    original = files.digest(data)[:32] if changes else name[:32]
    return Picture(sent, name.partition(".")[2], name, original, tuple(changes))
