"""A question's images: where its row has them, and where its text names them, as in `What is <image 1>?`."""

import functools
import itertools
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from benchlib import files
from benchlib.benchmarks import datafiles
from benchlib.benchmarks.mcq.columns import FILE_NAME, NUMBERED_IMAGE, Row, holds_bytes
from benchlib.core import Task
from benchlib.files import images
from benchlib.files.images import Source

AFTER_A_NAME = re.compile(r"(?i)(?:(?<=\.(?:png|jpg|gif|bmp|tif))|(?<=\.(?:jpeg|webp|tiff|avif)))\s*[;|,\n]")
NAME = re.compile(r"<image (\d{1,6})>")
ANY_SPELLING = re.compile(r"<(?:image|img)[\s_-]?(\d{1,6})?>|<ImageHere>", re.IGNORECASE)
PICTURE_COLUMN = re.compile(r"(image|img|photo|pic|picture|figure|screenshot)s?_?(\d*|id|url|path|file|name)")
PICTURE_CELL = re.compile(
    r"(?i:\.(png|jpe?g|webp|gif|bmp|tiff?|avif)([?'\"]|\s*$))|data:image/|iVBORw0KGgo|/9j/"
)


class Pictures(NamedTuple):
    """Finds a set's images, in its own `folder` or in the user's. A draft has files as their paths."""

    folder: Path
    users_folder: files.PathLike | None

    def in_row(self, row: Row, texts: list[Any]) -> tuple[list[str], list[Source]]:
        """A question and any choices, with their images' names in one spelling, and those images in order."""
        by_number = self._in_columns(row)
        for place, choice in enumerate(texts[1:], 1):
            if not isinstance(choice, str) or choice.startswith("data:image/") or FILE_NAME.search(choice):
                source = self._find(row, choice)
                if isinstance(source, bytes) or os.path.isfile(source):
                    number = max(by_number, default=0) + 1
                    by_number[number], texts[place] = source, f"<image {number}>"
        numbers = set(by_number)
        if mentioned := named(
            "\n".join(texts)
        ):  # MMMU keeps a worked solution's pictures among the question's
            numbers -= set(named(str(row.get("explanation")))).difference(mentioned)
        return _respelled(texts, sorted(numbers)), [by_number[number] for number in sorted(numbers)]

    def _in_columns(self, row: Row) -> dict[int, Source]:
        """The row's images, by the numbers that its text calls them."""
        found: dict[int, Source] = {}
        for name in row.roles.get("image", []):
            column, value = NUMBERED_IMAGE.fullmatch(name), row.unpacked(name)
            if isinstance(value, str) and FILE_NAME.search(value[-10:].strip()):
                value = AFTER_A_NAME.split(value)
            for item in filter(datafiles.is_given, value if isinstance(value, list) else [value]):
                image = self._find(row, item)
                number = int(column[1]) if column else max(found, default=0) + 1
                if found.get(number, image) != image:  # `image` is the first, and `image_1` another
                    number = max(found) + 1
                found[number] = image
        return found

    def _find(self, row: Row, value: Any) -> Source:
        """Base64 is decoded at once, since its bytes take less memory. Files are read only if they are asked."""
        beside = row.table.parent
        starts = [beside, beside / "images", beside / "images" / row.table.stem]  # the last is VLMEvalKit's
        return images.find(value, self.folder, self.users_folder, starts)

    def attached(self, tasks: Sequence[Task], rows: datafiles.Rows) -> list[Task]:
        """The tasks with their images' bytes, each of which has been decoded once."""
        # VLMEvalKit names another row's images by its index, which has been taken for a file's name.
        by_index = {self.folder / draft.id.removesuffix(".0"): draft.images for draft in rows.tasks}
        read = functools.cache(images.read)

        def attach(task: Task) -> Task:
            given: Sequence[Any] = task.images
            return replace(task, images=[read(one) for name in given for one in by_index.get(name) or [name]])

        return rows.finished(tasks, attach)


def check(sample: Row, drafts: Sequence[Task]) -> None:
    """Refuse a set without any image if a column looks like pictures: it would be asked blind."""
    columns = sample.roles.get("image")
    if columns != [] and not any(draft.images for draft in drafts):
        for name, value in sample.values.items():
            is_named = PICTURE_COLUMN.fullmatch(name) or name in (columns or [])
            if is_named or holds_bytes(value) or PICTURE_CELL.search(str(value)[:300]):
                raise sample.missing("image", name if value else "COLUMN")


def named(text: str) -> list[int]:
    """The numbers of the images that a text names, once for each mention."""
    return [int(number) for number in NAME.findall(text)]


def lacks_one(task: Task) -> bool:
    """Whether its prompt names an image that it does not have."""
    prompt = task.fields["prompt"]
    return max(named(prompt), default=0) > len(task.images) or "<missing image" in prompt


def _respelled(texts: list[str], numbers: list[int]) -> list[str]:
    """The texts with each name as `<image N>`, where N is the place of the file's number among `numbers`.

    A bare `<image>` is the next image. A name that stands for no image is kept apart from those that do.
    """
    turns = itertools.count(1)

    def respell(found: re.Match[str]) -> str:
        if found[1] is None:
            turn = next(turns)
            return f"<image {turn}>" if turn <= len(numbers) else found[0]
        number = int(found[1])
        if number in numbers:
            return f"<image {numbers.index(number) + 1}>"
        return found[0] if number > len(numbers) else f"<missing image {number}>"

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
    return [part for part in parts if not isinstance(part, str) or part.strip()]
