"""A row's images: base64, a data set's bytes, paths, or the index of a row that holds them."""

import base64
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from benchlib import images, readers
from benchlib.benchmarks.mcq import cells
from benchlib.benchmarks.mcq.columns import FILE_NAME, NUMBERED_IMAGE
from benchlib.core import BenchlibError
from benchlib.readers import Record

Source = bytes | str  # an image's content, or else a path or an index that is not yet followed
LONGEST_INDEX = 64  # VLMEvalKit takes a longer cell for base64
DATA_URL = re.compile(r"data:[\w/+.-]*;base64,")
BASE64_START = re.compile(r"[A-Za-z0-9+/=\s]+")
AFTER_A_NAME = re.compile(r"(?i)(?:(?<=\.(?:png|jpg|gif|bmp|tif))|(?<=\.(?:jpeg|webp|tiff|avif)))\s*[;|,\n]")


def in_row(record: Record, names: Sequence[str]) -> dict[int, Source]:
    """The images in these columns, by the numbers that the question's text calls them."""
    found: dict[int, Source] = {}
    for name in names:
        column = NUMBERED_IMAGE.fullmatch(name)
        for value in _values(record, name):
            image = source(record, value)
            number = int(column["number"]) if column else max(found, default=0) + 1
            if found.get(number, image) != image:  # `image` is the first, and `image_1` another
                number = max(found) + 1
            found[number] = image
    return found


def _values(record: Record, name: str) -> list[Any]:
    value = cells.unpacked(record, name)
    if isinstance(value, str) and FILE_NAME.search(value[-10:].strip()):
        value = AFTER_A_NAME.split(value)
    listed = value if isinstance(value, list) else [value]
    return [item for item in listed if not _is_empty(item)]


def _is_empty(value: Any) -> bool:
    if isinstance(value, dict):
        return not any(value.values())
    return readers.is_null(value) or (isinstance(value, str) and (not value or value.isspace()))


def source(record: Record, value: Any) -> Source:
    """Base64 is decoded at once, since its bytes take less memory than its text."""
    if isinstance(value, dict):
        value = value.get("bytes") or value.get("path")
    if isinstance(value, bytes):
        return value
    if not isinstance(value, str | int):
        raise record.error("an image must be given by its path, or as base64")
    text = str(value).strip()
    prefix = DATA_URL.match(text)
    is_long = len(text) > LONGEST_INDEX and not FILE_NAME.search(text[-10:])
    if not prefix and not (is_long and BASE64_START.fullmatch(text[:LONGEST_INDEX])):
        return text
    try:
        return base64.b64decode(
            text[prefix.end() if prefix else 0 :] + "=="
        )  # some files leave out the padding
    except ValueError as error:
        raise record.error(f"an image is not valid base64 ({error})") from error


def is_file(choice: Any, table: Path) -> bool:
    """Whether a choice is an image: a data set's, or the path of a file that is there."""
    if not isinstance(choice, str):
        return True
    return bool(FILE_NAME.search(choice)) and len(choice) < 250 and _path(choice, table).is_file()


def contents(sources: Sequence[Source], table: Path, by_id: Mapping[str, Sequence[Source]]) -> list[bytes]:
    """The images' bytes. `by_id` holds the sources of every row, for a cell that names another row."""
    found = []
    for given in sources:
        shared = by_id.get(given.removesuffix(".0")) if isinstance(given, str) else None
        found += [_content(image, table) for image in shared or [given]]
    return found


def _content(image: Source, table: Path) -> bytes:
    if isinstance(image, bytes):
        return image
    if re.match("https?://", image):
        raise BenchlibError(f"{image[:80]} is an address. Download the image, and give its path.")
    if "." not in image and not _path(image[:250], table).is_file():
        raise BenchlibError(
            f"its image {image[:80]!r} is neither a file nor the index of a row with an image."
        )
    return readers.read_bytes(_path(image, table))


def _path(name: str, table: Path) -> Path:
    """Beside the table, or in its folder `images`, or where VLMEvalKit keeps that table's images."""
    folders = [table.parent, table.parent / "images", table.parent / "images" / table.stem]
    paths = [folder / name.replace("\\", "/") for folder in folders]
    return next((path for path in paths if path.is_file()), paths[0])


def checked(found: Sequence[bytes], sound: dict[bytes, bytes]) -> list[bytes]:
    """The images, once each is known to decode. `sound` holds those that do, so that equal ones are kept once."""
    for number, data in enumerate(found, 1):
        if data not in sound:
            try:
                images.to_pil(data)
            except BenchlibError as error:
                raise BenchlibError(f"image {number}: {str(error).partition(': ')[2]}") from error
            sound[data] = data
    return [sound[data] for data in found]
