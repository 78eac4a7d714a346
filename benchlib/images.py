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
from benchlib.errors import BenchlibError

MAX_PIXELS = 80_000_000
KINDS = {"PNG": "png", "JPEG": "jpeg", "MPO": "jpeg", "WEBP": "webp", "GIF": "gif"}  # what servers take
MODES = ("1", "L", "LA", "P", "RGB", "RGBA")
OPAQUE = (255, 255)  # the lowest and highest alpha of an image that hides nothing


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
    """The picture as a person sees it.

    Args:
        data: The content of an image file.

    Returns:
        A PIL image: upright, 8-bit RGB, with any transparency on white.

    Example:
        >>> import benchlib as bl
        >>> task = bl.load("humaneval-v", limit=1)[0]
        >>> bl.images.to_pil(task.images[0]).mode
        'RGB'
    """
    image = ImageOps.exif_transpose(_decode(data))
    if image.mode.startswith(("I", "F")):
        image = _to_8_bits(image)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    plain = image.convert("RGB")
    if image.mode not in ("P", "RGB", "RGBA"):
        plain.info.pop("icc_profile", None)  # it describes other channels
    return plain


def _to_8_bits(image: Image.Image) -> Image.Image:
    """A deep greyscale image. A 32-bit file does not say which value is white, so its brightest decides."""
    values = image.convert("F")
    brightest = cast(float, values.getextrema()[1])
    if image.mode.startswith("I;16") or brightest > 255:
        white = 65535
    elif brightest > 1:
        white = 255
    else:
        white = 1
    return values.point(lambda value: value * (255 / white) + 0.5).convert("L")


def file_name(data: bytes) -> str:
    """A name made from the content, so that equal images are stored once."""
    form = _open(data).format or "image"
    return f"{files.digest(data)[:32]}.{KINDS.get(form, form.lower())}"


@functools.lru_cache(maxsize=256)
def prepare(data: bytes, limits: tuple[int, int] | None = None) -> Picture:
    """The image as a server can take it. `limits` are the most bytes and the longest side."""
    image = _open(data)
    changes = _needed_changes(image, data)
    sent = to_bytes(to_pil(data)) if changes else data
    if limits:
        most_bytes, longest_side = limits
        if len(sent) > most_bytes or max(image.size) > longest_side:
            sent = _fitted(to_pil(data), most_bytes, longest_side)
            width, height = _open(sent).size
            changes.append(f"fitted to the server's limits at {width}x{height}")
    name = file_name(sent)
    digest, _, kind = name.partition(".")
    original = files.digest(data)[:32] if changes else digest
    return Picture(sent, kind, name, original, tuple(changes))


def _needed_changes(image: Image.Image, data: bytes) -> list[str]:
    changes = []
    if image.format not in KINDS:
        changes.append(f"{image.format} to PNG")
    if image.mode not in MODES:
        changes.append(f"{image.mode} to 8-bit RGB")
    if image.format != "MPO" and getattr(image, "is_animated", False):
        changes.append("first frame only")
    if _is_turned(image, data):
        changes.append("turned upright")
    if image.has_transparency_data and _decode(data).convert("RGBA").getchannel("A").getextrema() != OPAQUE:
        changes.append("transparency on white")
    return changes


def _is_turned(image: Image.Image, data: bytes) -> bool:
    if image.format == "PNG" and b"eXIf" not in data:  # asking a PNG for its EXIF would decode all of it
        return False
    return image.getexif().get(ExifTags.Base.Orientation, 1) in range(2, 9)


def _fitted(image: Image.Image, most_bytes: int, longest_side: int) -> bytes:
    """The image as a PNG, shrunk until it is within both limits."""
    side = min(longest_side, max(image.size))
    while True:
        image.thumbnail((side, side))
        data = to_bytes(image)
        if len(data) <= most_bytes:
            return data
        side = int(side * min(0.95, (most_bytes / len(data)) ** 0.5))
