"""A question's images: where its row has them, and where its text names them, as in `What is <image 1>?`.

A cell holds base64, a data set's bytes, paths, or the index of a row that holds the images.
"""

import base64
import itertools
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from benchlib.benchmarks.mcq import columns
from benchlib.benchmarks.mcq.columns import FILE_NAME, NUMBERED_IMAGE
from benchlib.core import BenchlibError
from benchlib.files import images, readers
from benchlib.files.readers import Record

Source = bytes | str  # an image's content, or else a path or an index that is not yet followed
MAX_INDEX_LENGTH = 64  # VLMEvalKit takes a longer cell for base64
DATA_URL = re.compile(r"data:[\w/+.-]*;base64,")
BASE64_START = re.compile(r"[A-Za-z0-9+/=\s]+")
AFTER_A_NAME = re.compile(r"(?i)(?:(?<=\.(?:png|jpg|gif|bmp|tif))|(?<=\.(?:jpeg|webp|tiff|avif)))\s*[;|,\n]")
NAME = re.compile(r"<image (\d{1,6})>")
ANY_SPELLING = re.compile(r"<(?:image|img)[\s_-]?(\d{1,6})?>|<ImageHere>", re.IGNORECASE)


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
    value = columns.unpacked(record, name)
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
    is_long = len(text) > MAX_INDEX_LENGTH and not FILE_NAME.search(text[-10:])
    if not prefix and not (is_long and BASE64_START.fullmatch(text[:MAX_INDEX_LENGTH])):
        return text
    try:  # some files leave out the padding
        return base64.b64decode(text[prefix.end() if prefix else 0 :] + "==")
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


def image_name(number: int) -> str:
    return f"<image {number}>"


def named(text: str) -> list[int]:
    """The numbers of the images that a text names, once for each mention."""
    return [int(number) for number in NAME.findall(text)]


def respelled(texts: Sequence[str], positions: Mapping[int, int]) -> list[str]:
    """The texts with each name as `<image N>`, where N is the position that the file's number has among the images.

    A bare `<image>` is the next image. A name that stands for no image is kept apart from those that do.
    """
    turns = itertools.count(1)

    def respell(found: re.Match[str]) -> str:
        if found[1] is None:
            turn = next(turns)
            return image_name(turn) if turn <= len(positions) else found[0]
        number = int(found[1])
        if number in positions:
            return image_name(positions[number])
        return found[0] if number > len(positions) else f"<missing image {number}>"

    return [ANY_SPELLING.sub(respell, text) for text in texts]


def interleave(text: str, images: Sequence[bytes]) -> list[str | bytes]:
    """A message with each image in the place of its name.

    Args:
        text: It names images as `<image 1>`, `<image 2>` and so on.
        images: The images, in the order of their numbers.

    Returns:
        The parts to give to `ask`. Images that the text does not name come first. Each image is sent once: one
        that is named again keeps its name, and follows the first mention.

    Example:
        >>> from benchlib.benchmarks import mcq
        >>> mcq.interleave("Is <image 2> the same animal?", [b"cat", b"dog"])
        [b'cat', 'Is ', b'dog', ' the same animal?']
    """
    mentions = named(text)
    waiting = dict(enumerate(images, 1))
    parts: list[str | bytes] = [image for number, image in waiting.items() if number not in mentions]
    start = 0
    for found in NAME.finditer(text):
        number = int(found[1])
        if number in waiting:
            keeps_its_name = mentions.count(number) > 1
            parts += [text[start : found.end() if keeps_its_name else found.start()], waiting.pop(number)]
            start = found.end()
    parts.append(text[start:])
    return [part for part in parts if part.strip()]
