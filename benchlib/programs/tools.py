"""Answers a program's tool calls: questions go to a vision model, the rest to a detector and a depth model."""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from PIL import Image

from benchlib import images
from benchlib.core import Ask, Model, NotMeasured
from benchlib.programs import perception

MAX_ITEMS, MAX_TEXT = 50, 20_000  # patches or options in one call, and characters in all its texts
ONE, SEVERAL = range(1, 2), range(1, MAX_ITEMS + 1)
# How many boxes and texts each tool takes.
SHAPES = {
    **dict.fromkeys(["find", "exists", "simple_query"], (ONE, ONE)),
    **dict.fromkeys(["compute_depth", "OCR"], (ONE, range(1))),
    "verify_property": (ONE, range(2, 3)),
    "best_text_match": (ONE, SEVERAL),
    "best_image_match": (SEVERAL, ONE),
    "llm_query": (range(1), range(2, 3)),
}
DEFAULTS = {"temperature": 0, "max_tokens": 2048}
READ = "Write out all the text in this picture, line by line from the top, and nothing else."


class BadCall(Exception):
    """A tool call that is the program's own fault."""


@dataclass
class Tools:
    """The tools for one picture. Model calls go through `ask`, which caches and records them."""

    image: bytes
    text: str  # what the prompt gave as the whole picture's text, if anything
    ask: Ask | None
    vision: Model | None
    detector: str
    depth: str
    limit: int = 100  # different calls in one program
    remarks: list[str] = field(default_factory=list)  # limits of the tools that the program ran into

    @functools.cached_property
    def picture(self) -> Image.Image:
        return images.to_pil(self.image)

    def answer(self, tool: str, boxes: Sequence[Any], texts: Sequence[Any]) -> Any:
        self._check(tool, boxes, texts)
        height = self.picture.height
        areas = [(left, height - upper, right, height - lower) for left, lower, right, upper in boxes]
        crops = (self.picture.crop(area) for area in areas)
        match tool:
            case "find":
                return self._find(next(crops), texts[0])
            case "exists" if self.vision and not perception.knows(self.detector, texts[0]):
                return self._yes(f"Does this picture show any {texts[0]}?", next(crops))
            case "exists":
                return bool(self._find(next(crops), texts[0]))
            case "compute_depth":
                return perception.depth(self.depth, self.image, areas[0])
            case "OCR" if self.text and areas[0] == (0, 0, *self.picture.size):
                return self.text  # the program was written against this very text
            case "OCR":
                return self._say(READ, *crops)
            case "simple_query":
                return self._say(f"{texts[0]}\nAnswer in as few words as you can.", *crops)
            case "llm_query":
                return self._say(texts[0] + "\nAnswer in one or two words." * (texts[1] == "short"))
            case "verify_property":
                return self._yes(f"Is the {texts[0]} in this picture {texts[1]}?", next(crops))
            case "best_text_match":
                listed = "".join(f"\n{number}. {text}" for number, text in enumerate(texts, 1))
                return self._pick(f"Which of these fits the picture best?{listed}", texts, *crops)
            case _:
                question = f"The pictures count from 1 to {len(areas)}. Which shows this best: {texts[0]}?"
                if len(areas) > 1:  # so that one call cannot ask for gigabytes
                    crops = (_small(crop) for crop in crops)
                return self._pick(question, [f"picture {n + 1}" for n in range(len(areas))], *crops)

    def _check(self, tool: str, boxes: Sequence[Any], texts: Sequence[Any]) -> None:
        if tool not in SHAPES:
            raise BadCall(f"There is no tool {tool[:40]!r}.")
        if len(boxes) not in SHAPES[tool][0] or len(texts) not in SHAPES[tool][1]:
            raise BadCall(f"{tool} got the wrong number of arguments. The most in a list is {MAX_ITEMS}.")
        if not all(isinstance(text, str) for text in texts) or sum(map(len, texts)) > MAX_TEXT:
            raise BadCall(f"{tool} takes at most {MAX_TEXT:,} characters of text.")
        if re.search("[\ud800-\udfff]", "".join(texts)):
            raise BadCall(f"{tool} got text that is not valid Unicode.")
        width, height = self.picture.size
        for box in boxes:
            whole = isinstance(box, list) and len(box) == 4 and all(type(edge) is int for edge in box)
            if not (whole and 0 <= box[0] < box[2] <= width and 0 <= box[1] < box[3] <= height):
                raise BadCall(f"{tool} got a patch that is not inside the picture.")

    def _find(self, crop: Image.Image, name: str) -> list[list[int]]:
        """Boxes that count from the crop's bottom left corner."""
        if not perception.knows(self.detector, name):
            self.remarks.append(f"{self.detector} has no class for {name[:60]!r}, so it found none.")
            return []
        found = perception.detect(self.detector, crop, name)
        return [[left, crop.height - bottom, right, crop.height - top] for left, top, right, bottom in found]

    def _say(self, prompt: str, *crops: Image.Image) -> str:
        if self.vision is None or self.ask is None:
            raise NotMeasured("The program asks a vision model, and there is none: set `vision` or `judge`.")
        options = {name: value for name, value in DEFAULTS.items() if name not in self.vision.options}
        pictures = [self.image if crop.size == self.picture.size else crop for crop in crops]
        reply = self.ask(prompt, *pictures, model=self.vision, **options)
        if not reply.text.strip() and (reply.finish in ("length", "refusal") or prompt != READ):
            raise NotMeasured(f"The vision model gave a tool no answer ({reply.failure}).")
        return reply.text.strip()

    def _yes(self, question: str, crop: Image.Image) -> bool:
        said = self._say(f"{question} Answer yes or no.", crop)
        if not (found := re.search(r"(?i)\b(yes|no)\b", said)):
            raise NotMeasured(f"The vision model answered a tool with neither yes nor no: {said[:100]!r}")
        return found[1].lower() == "yes"

    def _pick(self, question: str, options: Sequence[str], *crops: Image.Image) -> int:
        if len(options) == 1:
            return 0
        said = self._say(f"{question}\nAnswer with its number alone.", *crops)
        numbers = {int(n) - 1 for n in re.findall(r"\b\d{1,2}\b", said)} & set(range(len(options)))
        named = {
            n for n, text in enumerate(options) if re.search(rf"(?i)(?<!\w){re.escape(text)}(?!\w)", said)
        }
        for choices in (numbers, named):
            if len(choices) == 1:
                return choices.pop()
        raise NotMeasured(f"The vision model chose none of a tool's options: {said[:100]!r}")


def _small(crop: Image.Image) -> Image.Image:
    crop.thumbnail((768, 768))
    return crop
