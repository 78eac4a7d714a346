"""Images stay the bytes they came as. What a server cannot take is converted, and the change is named."""

import base64
import functools
import io
import math
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import cast
from urllib.parse import unquote, urlsplit

from PIL import ExifTags, Image, ImageOps, JpegImagePlugin, PngImagePlugin

from benchlib import files
from benchlib.errors import BenchlibError
from benchlib.files import readers

Source = bytes | Path  # an image's content, or its file
MAX_PIXELS = 80_000_000
# What stands before base64: a data URL's head, or nothing if the text is long and has no file name's dot.
BASE64 = re.compile(r"\s*data:[\w/+.-]*;base64,|(?=[A-Za-z0-9+/=\s]{65}[^.]*+$)")
KINDS = {"PNG": "png", "JPEG": "jpeg", "MPO": "jpeg", "WEBP": "webp", "GIF": "gif"}  # what servers take
MODES = ("1", "L", "LA", "P", "RGB", "RGBA")
OPAQUE = (255, 255)  # the lowest and highest alpha of an image that hides nothing
ICON = 128 * 128  # pixels; up to this, a PNG is small whatever it shows
QUALITIES = (95, 90, 85, 80, 70, 60)  # of a JPEG, in the order in which they are tried
GROWTH = 1.25  # how much larger than its file a photo may be sent
DARK = 64  # of 255: the white of 14-bit data in a 16-bit file
TOO_DARK = (
    "Some images reach the model nearly black: they have 16 or 32 bits a channel and use only the lowest values, "
    "as 10-bit data in a 16-bit PNG does. Scale them to the full range, or save them with 8 bits."
)
# Pillow refuses a PNG with more text than this. Here it is read, and the text is kept from servers that use Pillow.
MAX_METADATA = 1024 * 1024
COMPRESSED_CHUNKS = (b"zTXt", b"iTXt", b"iCCP")
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY


class OutsideFolder(BenchlibError):
    """A table names a picture that lies neither in its own folder nor in the user's `images`."""


@dataclass(frozen=True)
class Picture:
    """An image as it is sent."""

    data: bytes = field(repr=False)
    kind: str
    name: str  # its file name in a run folder
    original: str  # the hash of the bytes that it was made from
    changes: tuple[str, ...]
    notes: tuple[str, ...] = ()  # what the user must be told about it
    source: bytes = field(default=b"", repr=False)  # the bytes that it was made from

    @property
    def size(self) -> tuple[int, int]:
        return _open(self.data).size

    def pixels(self) -> Image.Image:
        """The picture for a model in this process, which need not bear a second compression."""
        return to_pil(self.source or self.data)


def _open(
    data: bytes, place: object = "An image", *, decode: bool = False, at_least: int | None = None
) -> Image.Image:
    try:
        image = Image.open(io.BytesIO(data))
        if image.width * image.height > MAX_PIXELS:
            raise ValueError(f"more than the limit of {MAX_PIXELS:,} pixels")
        if at_least:
            image.draft(None, (at_least, at_least))
        if decode:
            image.load()
        return image
    except Image.UnidentifiedImageError as error:
        raise BenchlibError(f"{place}: not a picture in a known format.") from error
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise BenchlibError(f"{place}: a damaged or oversized picture ({error}).") from error


def read(source: Source, place: object = "An image") -> bytes:
    """The bytes of an image, after checking that they decode."""
    if isinstance(source, Path):
        with readers.opened(source) as file:
            return read(file.read(), source)
    _open(source, place, decode=True)
    return source


def in_cell(value: object, folder: Path, images: files.PathLike | None = None) -> bytes:
    """The picture that a cell gives. Only a file is decoded here, to check it."""
    source = find(value, folder, images)
    return read(source) if isinstance(source, Path) else source


def find(value: object, folder: Path, images: files.PathLike | None, starts: Iterable[Path] = ()) -> Source:
    """The content or the file that a cell gives, as bytes, base64, a data URL, a path, or the Hub's pair of both.

    A path begins at one of the `starts`, at the table's `folder`, or at the user's folder of `images`. A table
    may come from anyone, and its pictures go to a server. So a path that leads out of both folders is refused.
    """
    if isinstance(value, dict):
        value = value.get("bytes") or value.get("path")
    if isinstance(value, bytes):
        return value
    if not isinstance(value, str):
        raise BenchlibError("an image is missing, or is not given by its path or as base64.")
    name = value.strip().replace("\\", "/")
    try:
        if encoded := BASE64.match(name):
            return base64.b64decode(name[encoded.end() :] + "==")  # some files leave out the padding
        if name.lower().startswith(("http://", "https://")):
            raise BenchlibError(f"{name[:80]} is an address. Download the image, and give its path.")
        if name.lower().startswith("file:"):
            name = unquote(urlsplit(name).path)
        folders = [folder, Path(images).expanduser()] if images else [folder]
        paths = [start / os.path.expanduser(name) for start in [*starts, *folders]]
        for path in list(filter(os.path.isfile, paths)) or [folder / name]:
            if any(_is_inside(path, top) for top in folders):
                return path
    except ValueError as error:
        raise BenchlibError(f"an image is neither a path nor valid base64 ({error}).") from error
    raise OutsideFolder(
        f"the image {name!r} leads out of {folder.absolute()}. "
        "If the model may see it, set images= to a folder that holds it."
    )


def _is_inside(path: Path, folder: Path) -> bool:
    """With links followed. The files of a snapshot in Hugging Face's cache are links into `blobs`."""
    real, top = Path(os.path.realpath(path)), folder.resolve()
    snapshots = [above for above in top.parents if above.match("*--*/snapshots")]
    blobs = [owner / "blobs" for above in snapshots for owner in above.parents[:2]]
    return any(map(real.is_relative_to, [top, *blobs]))


def to_bytes(image: bytes | Image.Image | os.PathLike[str]) -> bytes:
    """An image as the content of a file.

    Args:
        image: A file's bytes, its path, or a PIL image.

    Returns:
        The file's bytes as they are, or the PIL image as PNG.

    Example:
        >>> to_bytes(Image.new("RGB", (8, 8), "red"))[1:4]
        b'PNG'
    """
    if isinstance(image, bytes):
        return image
    if isinstance(image, os.PathLike):
        return read(Path(image))
    if not isinstance(image, Image.Image):
        raise BenchlibError(f"Expected text, image bytes, a Path or a PIL image, not {type(image).__name__}.")
    buffer = io.BytesIO()
    ImageOps.exif_transpose(image).save(buffer, "PNG" if image.mode in MODES else "TIFF")
    return buffer.getvalue()


def to_pil(data: bytes, at_least: int | None = None) -> Image.Image:
    """The picture as a person sees it.

    Args:
        data: The content of an image file.
        at_least: Lets a large JPEG be read faster at a smaller size, with sides of at least this many pixels.

    Returns:
        A PIL image: upright, 8-bit RGB, with any transparency on white.

    Example:
        >>> import benchlib as bl
        >>> task = bl.load("humaneval-v", limit=1)[0]
        >>> bl.images.to_pil(task.images[0]).mode
        'RGB'
    """
    image = ImageOps.exif_transpose(_open(data, decode=True, at_least=at_least))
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
    whites = () if image.mode.startswith("I;16") else (1, 255)
    white = next((white for white in whites if brightest <= white), 65535)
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
    sent = _encoded(to_pil(data), data) if changes else data
    if limits and (len(sent) > limits[0] or max(image.size) > limits[1]):
        sent = _fitted(data, *limits)
        changes.append("fitted to the server's limits at {}x{}".format(*_open(sent).size))
    name = file_name(sent)
    digest, _, kind = name.partition(".")
    if changes and kind == "jpeg":
        changes.append("compressed again as JPEG")
    original = files.digest(data)[:32] if changes else digest
    is_dark = _is_deep(image, data) and not to_pil(data).point(lambda value: value > DARK).getbbox()
    return Picture(sent, kind, name, original, tuple(changes), (TOO_DARK,) if is_dark else (), data)


def _needed_changes(image: Image.Image, data: bytes) -> list[str]:
    has_exif = image.format != "PNG" or b"eXIf" in data  # asking a PNG for its EXIF would decode all of it
    alpha = _open(data, decode=True).convert("RGBA").getchannel("A") if image.has_transparency_data else None
    needed = {
        f"{image.format} to {'JPEG' if _is_photo(image, data) else 'PNG'}": image.format not in KINDS,
        f"{image.mode} to 8-bit RGB": image.mode not in MODES,
        "first frame only": image.format != "MPO" and getattr(image, "is_animated", False),
        "turned upright": has_exif and image.getexif().get(ExifTags.Base.Orientation) in range(2, 9),
        "transparency on white": alpha and alpha.getextrema() != OPAQUE,
        "long metadata left out": _has_long_metadata(image, data),
    }
    return [change for change, is_needed in needed.items() if is_needed]


def _has_long_metadata(image: Image.Image, data: bytes) -> bool:
    if image.format != "PNG" or not any(chunk in data for chunk in COMPRESSED_CHUNKS):
        return False
    metadata = _open(data, decode=True).info.values()  # some may stand after the pixels
    encoded = [value.encode() if isinstance(value, str) else value for value in metadata]
    return any(isinstance(value, bytes) and len(value) > MAX_METADATA for value in encoded)


def _is_deep(image: Image.Image, data: bytes) -> bool:
    """Whether the file has over 8 bits a channel. Pillow's mode says so only of grey images."""
    if image.format == "PNG":
        return data[24] == 16  # the bit depth in its header
    if image.format == "TIFF" and image.mode in ("RGB", "RGBA"):
        return 16 in image.getexif().get(ExifTags.Base.BitsPerSample, ())
    return image.mode.startswith(("I", "F"))


def _is_photo(image: Image.Image, data: bytes) -> bool:
    """Whether the file is compressed with loss, and larger than an icon."""
    if image.width * image.height <= ICON:
        return False
    if image.format == "WEBP":
        return b"VP8L" not in data  # the chunk of a lossless one
    return image.format in ("JPEG", "MPO", "AVIF", "HEIF") or image.info.get("compression") == "jpeg"


def _encoded(pixels: Image.Image, data: bytes, max_bytes: float = math.inf) -> bytes:
    """The pixels of the file `data`, as a PNG. A photo becomes a JPEG, since a PNG is many times its size."""
    source = _open(data)
    if len(pixels.info.get("icc_profile") or b"") > MAX_METADATA:
        del pixels.info["icc_profile"]
    if not _is_photo(source, data):
        return to_bytes(pixels)
    is_jpeg = isinstance(source, JpegImagePlugin.JpegImageFile)
    has_full_colour = is_jpeg and (source.mode == "CMYK" or JpegImagePlugin.get_sampling(source) == 0)
    subsampling, profile = "4:4:4" if has_full_colour else "4:2:0", pixels.info.get("icc_profile")
    for quality in QUALITIES:
        buffer = io.BytesIO()
        pixels.save(buffer, "JPEG", quality=quality, subsampling=subsampling, icc_profile=profile)
        if buffer.tell() <= min(GROWTH * len(data), max_bytes):
            break
    return buffer.getvalue()


def _fitted(data: bytes, max_bytes: int, max_side: int) -> bytes:
    """The image, shrunk until it is within both limits."""
    image = to_pil(data)
    side = min(max_side, max(image.size))
    while True:
        image.thumbnail((side, side))
        sent = _encoded(image, data, max_bytes)
        if len(sent) <= max_bytes:
            return sent
        side = int(side * min(0.95, (max_bytes / len(sent)) ** 0.5))
