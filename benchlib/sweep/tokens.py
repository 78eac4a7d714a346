"""Guesses a request's input tokens from its text and its images. docs/money.md gives the rules' sources."""

import functools
import math
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

Size = tuple[int, int]  # width and height
Rule = Callable[[Size, str | None], float]  # the tokens of an image, from its size and the option `detail`
CHARACTERS = (4.5, 2.5)  # a token, in plain English and in dense code
FRAME = 12  # tokens, at most, that a chat format puts round a message


class Range(NamedTuple):
    low: float
    high: float

    @property
    def middle(self) -> float:
        return (self.low + self.high) / 2


def total(ranges: Sequence[Range]) -> Range:
    return Range(sum(one.low for one in ranges), sum(one.high for one in ranges))


def tiles(base: int, each: int, size: Size, detail: str | None) -> float:
    """The image shrinks to 2,048 pixels on its long side and 768 on its short one, and is cut into squares."""
    if detail == "low":
        return base
    scale = min(1, 2048 / max(size), 768 / min(size))
    across, down = (math.ceil(round(side * scale) / 512) for side in size)
    return base + each * across * down


def patches(factor: float, size: Size, detail: str | None) -> float:
    across, down = (math.ceil(side / 32) for side in size)
    return factor * min(across * down, 1536)


def area(size: Size, detail: str | None) -> float:
    scale = min(1, 1568 / max(size))
    return min(size[0] * size[1] * scale**2 / 750, 1600)


def crops(size: Size, detail: str | None) -> float:
    if max(size) <= 384:
        return 258
    side = min(max(min(size) / 1.5, 256), 768)
    return 258 * math.ceil(size[0] / side) * math.ceil(size[1] / side)


def flat(tokens: int, size: Size, detail: str | None) -> float:
    return tokens


# The first pattern that fits the start of a model's name gives its rule.
RULES: dict[str, Rule] = {
    r"gpt-4o-mini": functools.partial(tiles, 2833, 5667),
    r"gpt-4\.1-mini": functools.partial(patches, 1.62),
    r"gpt-4\.1-nano": functools.partial(patches, 2.46),
    r"(chat)?gpt-4": functools.partial(tiles, 85, 170),
    r"gpt-5-nano": functools.partial(patches, 1.5),
    r"gpt-5-mini|gpt-5\.[2-9]": functools.partial(patches, 1.2),
    r"gpt-5": functools.partial(tiles, 70, 140),
    r"o4-mini": functools.partial(patches, 1.72),
    r"o[13]": functools.partial(tiles, 75, 150),
    r"claude": area,
    r"gemini-[12]": crops,
    r"gemini-3": functools.partial(flat, 1120),
}
USUAL = (RULES[r"(chat)?gpt-4"], RULES[r"gpt-4\.1-mini"], area, crops)  # they bound a model without a rule


def rule_of(model: str) -> Rule | None:
    name = model.partition(":")[2].rpartition("/")[2].lower()
    return next((rule for pattern, rule in RULES.items() if re.match(pattern, name)), None)


def of_image(model: str, size: Size, detail: str | None) -> Range:
    own = rule_of(model)
    counts = [rule(size, detail) for rule in ([own] if own else USUAL)]
    return Range(min(counts), max(counts))


def of_text(text: str) -> Range:
    """Counted in bytes, since a character outside ASCII takes more of a token."""
    length = len(text.encode(errors="replace"))
    return Range(length / CHARACTERS[0], length / CHARACTERS[1] + FRAME)


def of_request(model: str, texts: Sequence[str], sizes: Sequence[Size], detail: str | None) -> Range:
    return total([*map(of_text, texts), *(of_image(model, size, detail) for size in sizes)])
