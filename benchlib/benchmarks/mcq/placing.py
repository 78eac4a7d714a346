"""Puts a question's images where its text names them, as in `Which animal is <image 1>?`."""

import itertools
import re
from collections.abc import Mapping, Sequence

NAME = re.compile(r"<image (\d{1,6})>")
ANY_SPELLING = re.compile(r"<(?:image|img)[\s_-]?(\d{1,6})?>|<ImageHere>", re.IGNORECASE)


def name(number: int) -> str:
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
            return name(turn) if turn <= len(positions) else found[0]
        number = int(found[1])
        if number in positions:
            return name(positions[number])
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
