"""A question's images: where its row has them, and where its text names them, as in `What is <image 1>?`."""

import itertools
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from benchlib import files
from benchlib.benchmarks import datafiles
from benchlib.benchmarks.mcq.columns import FILE_NAME, NUMBERED_IMAGE, Columns, holds_bytes, missing, unpacked
from benchlib.benchmarks.mcq.sets import Set
from benchlib.core import BenchlibError, Task
from benchlib.files import images, readers
from benchlib.files.readers import Record

Source = bytes | str  # an image's content, its path from the set's folder, or the index of a row that has it
AFTER_A_NAME = re.compile(r"(?i)(?:(?<=\.(?:png|jpg|gif|bmp|tif))|(?<=\.(?:jpeg|webp|tiff|avif)))\s*[;|,\n]")
NAME = re.compile(r"<image (\d{1,6})>")
ANY_SPELLING = re.compile(r"<(?:image|img)[\s_-]?(\d{1,6})?>|<ImageHere>", re.IGNORECASE)
PICTURE_COLUMN = re.compile(r"(image|img|photo|pic|picture|figure|screenshot)s?_?(\d*|id|url|path|file|name)")
PICTURE_CELL = re.compile(
    r"(?i:\.(png|jpe?g|webp|gif|bmp|tiff?|avif)([?'\"]|\s*$))|data:image/|iVBORw0KGgo|/9j/"
)


class Pictures:
    """The images of a set. `folder` is the user's own, beside that of the set."""

    def __init__(self, found: Set, columns: Columns, folder: files.PathLike | None) -> None:
        self.set, self.columns, self.folder = found, columns, folder

    def in_row(self, record: Record, texts: Sequence[Any]) -> tuple[list[str], list[Source]]:
        """A question and its choices, with their images' names in one spelling, and those images in order."""
        by_number = self._in_columns(record)
        texts = list(texts)
        for place, choice in enumerate(texts[1:], 1):
            if self._is_picture(record, choice):
                number = max(by_number, default=0) + 1
                by_number[number] = self._source(record, choice)
                texts[place] = f"<image {number}>"
        # MMMU keeps the pictures of a worked solution among the question's.
        of_question = set(named("\n".join(texts)))
        of_solution = set(named(str(record.get("explanation")))) - of_question
        numbers = sorted(by_number.keys() - of_solution if of_question else by_number)
        positions = {number: position for position, number in enumerate(numbers, 1)}
        return _respelled(texts, positions), [by_number[number] for number in numbers]

    def _in_columns(self, record: Record) -> dict[int, Source]:
        """The row's images, by the numbers that its text calls them."""
        found: dict[int, Source] = {}
        for name in self.columns.names(record, "image"):
            column = NUMBERED_IMAGE.fullmatch(name)
            value = unpacked(record, name)
            if isinstance(value, str) and FILE_NAME.search(value[-10:].strip()):
                value = AFTER_A_NAME.split(value)
            for item in value if isinstance(value, list) else [value]:
                if image := self._source(record, item):
                    number = int(column[1]) if column else max(found, default=0) + 1
                    if found.get(number, image) != image:  # `image` is the first, and `image_1` another
                        number = max(found) + 1
                    found[number] = image
        return found

    def _source(self, record: Record, value: Any) -> Source:
        """Base64 is decoded at once, since its bytes take less memory. Files are read only if they are asked."""
        if isinstance(value, dict):
            value = value.get("bytes") or value.get("path")
        if readers.is_null(value):
            return ""
        if isinstance(value, bytes) or images.BASE64.match(str(value)):
            return images.from_record(record, value, self.set.folder)
        # Beside the table, or in its folder `images`, or where VLMEvalKit keeps that table's images.
        name, table = str(value).strip().replace("\\", "/"), self.set.table_at[record.place]
        beside = table.parent.relative_to(self.set.folder)
        paths = [beside / name, beside / "images" / name, beside / "images" / table.stem / name]
        return next((str(path) for path in paths if os.path.isfile(self.set.folder / path)), name)

    def _is_picture(self, record: Record, choice: Any) -> bool:
        if not isinstance(choice, str) or choice.startswith("data:image/"):
            return True
        if not FILE_NAME.search(choice):
            return False
        try:
            path = images.locate(str(self._source(record, choice)), self.set.folder, self.folder)
        except BenchlibError as error:
            raise type(error)(f"{record.place}: {error}") from error
        return os.path.isfile(path)

    def check(self, drafts: Sequence[Task]) -> None:
        """Refuse a set without any image if a column looks like pictures: it would be asked blind."""
        sample = self.set.sample
        if self.columns.given.get("image") != [] and not any(draft.hidden["images"] for draft in drafts):
            for name, value in sample.values.items():
                is_named = PICTURE_COLUMN.fullmatch(name) or name in self.columns.names(sample, "image")
                if is_named or holds_bytes(value) or PICTURE_CELL.search(str(value)[:300]):
                    raise missing(sample, "image", sample.names[name] if value else "COLUMN")

    def attached(self, tasks: Sequence[Task], rows: datafiles.Rows) -> list[Task]:
        """The tasks with their images, each of which has been decoded once."""
        by_id = {draft.id.removesuffix(".0"): draft.hidden["images"] for draft in rows.tasks}
        sound: dict[Source, bytes] = {}

        def attach(task: Task) -> Task:
            record = Record({}, rows.places[task.id])
            sources: list[Source] = []
            for source in by_id[task.id.removesuffix(".0")]:  # VLMEvalKit names another row by its index
                sources += (isinstance(source, str) and by_id.get(source.removesuffix(".0"))) or [source]
            for source in sources:
                if source not in sound:
                    data = images.from_record(record, source, self.set.folder, self.folder)
                    images.to_pil(data)
                    sound[source] = data
            return replace(task, images=[sound[source] for source in sources])

        return rows.finished(tasks, attach)


def named(text: str) -> list[int]:
    """The numbers of the images that a text names, once for each mention."""
    return [int(number) for number in NAME.findall(text)]


def lacks_one(task: Task) -> bool:
    """Whether its prompt names an image that it does not have."""
    prompt = task.fields["prompt"]
    return max(named(prompt), default=0) > len(task.images) or "<missing image" in prompt


def _respelled(texts: Sequence[str], positions: Mapping[int, int]) -> list[str]:
    """The texts with each name as `<image N>`, where N is the position that the file's number has among the images.

    A bare `<image>` is the next image. A name that stands for no image is kept apart from those that do.
    """
    turns = itertools.count(1)

    def respell(found: re.Match[str]) -> str:
        if found[1] is None:
            turn = next(turns)
            return f"<image {turn}>" if turn <= len(positions) else found[0]
        number = int(found[1])
        if number in positions:
            return f"<image {positions[number]}>"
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
