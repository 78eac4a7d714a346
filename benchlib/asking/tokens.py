"""Guesses a request's input tokens from its text and its images. docs/money.md gives the rules' sources."""

import math
import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

Size = tuple[int, int]  # width and height
Rule = Callable[[Size, str | None], float]  # the tokens of an image, from its size and the option `detail`
BYTES = (4.5, 2.5)  # a token, in plain English and in dense code
FRAME = 12  # tokens, at most, that a chat format puts round a message


class Range(NamedTuple):
    low: float
    high: float

    @property
    def middle(self) -> float:
        return (self.low + self.high) / 2

    def times(self, factor: float) -> "Range":
        return Range(self.low * factor, self.high * factor)


def total(ranges: Iterable[Range]) -> Range:
    return Range(*map(sum, zip((0, 0), *ranges, strict=True)))


def tiles(base: int, each: int, size: Size, detail: str | None) -> float:
    """The image shrinks to 2,048 pixels on its long side and 768 on its short one, and is cut into squares."""
    scale = min(1, 2048 / max(size), 768 / min(size))
    across, down = (math.ceil(round(side * scale) / 512) for side in size)
    return base if detail == "low" else base + each * across * down


def patches(factor: float, most: float, size: Size, detail: str | None) -> float:
    across, down = (math.ceil(side / 32) for side in size)
    return factor * min(across * down, most, 2500 if detail in ("low", "high") else math.inf)


def area(size: Size, detail: str | None) -> float:
    scale = min(1, 1568 / max(size))
    return min(size[0] * size[1] * scale**2 / 750, 1600)


def crops(size: Size, detail: str | None) -> float:
    side = min(max(min(size) / 1.5, 256), 768)
    return 258 if max(size) <= 384 else 258 * math.ceil(size[0] / side) * math.ceil(size[1] / side)


# The first pattern that fits the start of a model's name gives its rule.
RULES: dict[str, Rule] = {
    r"gpt-4o-mini": partial(tiles, 2833, 5667),
    r"gpt-4\.1-mini": partial(patches, 1.62, 1536),
    r"gpt-4\.1-nano": partial(patches, 2.46, 1536),
    r"(chat)?gpt-4": partial(tiles, 85, 170),
    r"claude": area,
    r"gemini-[12]": crops,
}
# Any other model gets the least and the most of these. OpenAI's newest ones do not shrink an image unasked.
USUAL: list[Rule] = [partial(tiles, 70, 140), partial(patches, 1.72, 1536), partial(patches, 1.2, math.inf)]
USUAL += [area, crops, lambda size, detail: 1120]


def of_image(model: str, size: Size, detail: str | None) -> Range:
    name = model.partition(":")[2].rpartition("/")[2].lower()
    own = [rule for pattern, rule in RULES.items() if re.match(pattern, name)]
    counts = [rule(size, detail) for rule in own[:1] or USUAL]
    return Range(min(counts), max(counts))


def guess(model: str, texts: Iterable[str], sizes: Iterable[Size], detail: str | None = None) -> Range:
    """Text is counted in bytes, since a character outside ASCII takes more of a token."""
    lengths = [len(text.encode(errors="replace")) for text in texts]
    of_texts = [Range(length / BYTES[0], length / BYTES[1] + FRAME) for length in lengths]
    return total([*of_texts, *(of_image(model, size, detail) for size in sizes)])
