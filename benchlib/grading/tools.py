"""Answers a program's tool calls: questions go to a vision model, the rest to a detector and a depth model.

Those two come from the Hub or a folder, and their results are cached by content.
"""

import functools
import re
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from benchlib import cache, files, weights
from benchlib.core import Ask, Model, NotMeasured
from benchlib.files import images, readers

MAX_ITEMS, MAX_TEXT = 50, 20_000  # patches or options in one call, and characters in all its texts
NONE, ONE, TWO, SEVERAL = range(1), range(1, 2), range(2, 3), range(1, MAX_ITEMS + 1)
# How many boxes and how many texts each tool takes.
SHAPES = {
    "find": (ONE, ONE),
    "exists": (ONE, ONE),
    "simple_query": (ONE, ONE),
    "compute_depth": (ONE, NONE),
    "OCR": (ONE, NONE),
    "verify_property": (ONE, TWO),
    "best_text_match": (ONE, SEVERAL),
    "best_image_match": (SEVERAL, ONE),
    "llm_query": (NONE, TWO),
}
Area = tuple[int, int, int, int]  # left, top, right and bottom, as PIL counts them
DEFAULTS = {"temperature": 0, "max_tokens": 2048}
READ = "Write out all the text in this picture, line by line from the top, and nothing else."
CONFIDENCE = {"object-detection": 0.7, "zero-shot-object-detection": 0.2}
METRIC = ("zoedepth", "glpn", "depth_pro")  # other models give inverse depth, unless their config says not
ANYTHING = ("object", "objects", "thing", "things", "item", "items")
# Everyday words for the classes of COCO, on which most closed detectors are trained.
ALIASES = {
    "person": "people man men woman women boy girl child children kid adult human player pedestrian student",
    "airplane": "plane aeroplane aircraft jet",
    "bicycle": "bike",
    "motorcycle": "motorbike",
    "couch": "sofa",
    "tv": "television monitor",
    "cell phone": "phone smartphone",
    "dining table": "table",
    "sports ball": "ball",
    "potted plant": "plant",
    "refrigerator": "fridge",
    "cup": "mug",
    "cat": "kitten",
    "dog": "puppy",
}
_one_at_a_time = threading.Lock()  # a model takes every core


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
        """The result of one tool call. Raises BadCall if it is ill-formed, and NotMeasured if the tool fails."""
        self._check(tool, boxes, texts)
        height = self.picture.height
        areas = [(left, height - upper, right, height - lower) for left, lower, right, upper in boxes]
        match tool:
            case "find":
                return self._find(areas[0], texts[0])
            case "exists":
                return self._exists(areas[0], texts[0])
            case "compute_depth":
                return median_depth(self.depth, self.image, areas[0])
            case "OCR":
                return self._read(areas[0])
            case "simple_query":
                return self._say(
                    f"{texts[0]}\nAnswer in as few words as you can.", self.picture.crop(areas[0])
                )
            case "llm_query":
                question, length = texts
                if length == "short":
                    question += "\nAnswer in one or two words."
                return self._say(question)
            case "verify_property":
                return self._yes(
                    f"Is the {texts[0]} in this picture {texts[1]}?", self.picture.crop(areas[0])
                )
            case "best_text_match":
                return self._best_text(areas[0], texts)
            case "best_image_match":
                return self._best_area(areas, texts[0])

    def _check(self, tool: str, boxes: Sequence[Any], texts: Sequence[Any]) -> None:
        if tool not in SHAPES:
            raise BadCall(f"There is no tool {tool[:40]!r}.")
        box_counts, text_counts = SHAPES[tool]
        if len(boxes) not in box_counts or len(texts) not in text_counts:
            raise BadCall(f"{tool} got the wrong number of arguments. The most in a list is {MAX_ITEMS}.")
        if not all(isinstance(text, str) for text in texts) or sum(map(len, texts)) > MAX_TEXT:
            raise BadCall(f"{tool} takes at most {MAX_TEXT:,} characters of text.")
        if re.search("[\ud800-\udfff]", "".join(texts)):
            raise BadCall(f"{tool} got text that is not valid Unicode.")
        if not all(self._is_inside(box) for box in boxes):
            raise BadCall(f"{tool} got a patch that is not inside the picture.")

    def _is_inside(self, box: object) -> bool:
        """Whether `box` is four whole numbers that enclose a part of the picture."""
        if not isinstance(box, list) or len(box) != 4 or any(type(edge) is not int for edge in box):
            return False
        left, lower, right, upper = box
        return 0 <= left < right <= self.picture.width and 0 <= lower < upper <= self.picture.height

    def _find(self, area: Area, name: str) -> list[list[int]]:
        """Boxes that count from the area's bottom left corner."""
        if not knows(self.detector, name):
            self.remarks.append(f"{self.detector} has no class for {name[:60]!r}, so it found none.")
            return []
        crop = self.picture.crop(area)
        found = detect(self.detector, crop, name)
        return [[left, crop.height - bottom, right, crop.height - top] for left, top, right, bottom in found]

    def _exists(self, area: Area, name: str) -> bool:
        if self.vision and not knows(self.detector, name):
            return self._yes(f"Does this picture show any {name}?", self.picture.crop(area))
        return bool(self._find(area, name))

    def _read(self, area: Area) -> str:
        if self.text and area == (0, 0, *self.picture.size):
            return self.text  # the program was written against this very text
        return self._say(READ, self.picture.crop(area))

    def _best_text(self, area: Area, texts: Sequence[str]) -> int:
        if len(texts) == 1:
            return 0
        listed = "".join(f"\n{number}. {text}" for number, text in enumerate(texts, 1))
        return self._pick(f"Which of these fits the picture best?{listed}", texts, self.picture.crop(area))

    def _best_area(self, areas: Sequence[Area], content: str) -> int:
        if len(areas) == 1:
            return 0
        question = f"The pictures count from 1 to {len(areas)}. Which shows this best: {content}?"
        names = [f"picture {number}" for number in range(1, len(areas) + 1)]
        crops = [self._small_crop(area) for area in areas]
        return self._pick(question, names, *crops)

    def _small_crop(self, area: Area) -> Image.Image:
        crop = self.picture.crop(area)
        crop.thumbnail((768, 768))  # so that one call cannot ask for gigabytes
        return crop

    def _say(self, prompt: str, *crops: Image.Image) -> str:
        """The vision model's answer."""
        if self.vision is None or self.ask is None:
            raise NotMeasured("The program asks a vision model, and there is none: set `vision` or `judge`.")
        pictures = [self.image if crop.size == self.picture.size else crop for crop in crops]
        reply = self.ask(prompt, *pictures, model=self.vision, defaults=DEFAULTS)
        said = reply.text.strip()
        may_be_empty = prompt == READ and reply.finish not in ("length", "refusal")  # there may be no text
        if not said and not may_be_empty:
            raise NotMeasured(f"The vision model gave a tool no answer ({reply.failure}).")
        return said

    def _yes(self, question: str, crop: Image.Image) -> bool:
        """Whether the vision model answers yes."""
        said = self._say(f"{question} Answer yes or no.", crop)
        found = re.search(r"(?i)\b(yes|no)\b", said)
        if not found:
            raise NotMeasured(f"The vision model answered a tool with neither yes nor no: {said[:100]!r}")
        return found[1].lower() == "yes"

    def _pick(self, question: str, options: Sequence[str], *crops: Image.Image) -> int:
        """The index of the one option that the vision model names, by its number or else by its text."""
        said = self._say(f"{question}\nAnswer with its number alone.", *crops)
        numbers = {int(number) for number in re.findall(r"\b\d{1,2}\b", said)}
        by_number = [index for index in range(len(options)) if index + 1 in numbers]
        if len(by_number) == 1:
            return by_number[0]
        by_text = [index for index, option in enumerate(options) if _mentions(said, option)]
        if len(by_text) == 1:
            return by_text[0]
        raise NotMeasured(f"The vision model chose none of a tool's options: {said[:100]!r}")


def _mentions(text: str, words: str) -> bool:
    return bool(re.search(rf"(?i)(?<!\w){re.escape(words)}(?!\w)", text))


@functools.cache
def _about(name: str) -> tuple[str, dict[str, Any]]:
    """A model's version and configuration."""
    from huggingface_hub import hf_hub_download  # slow to import

    folder = Path(name).expanduser()
    try:
        version = weights.revision(name)
        path = folder / "config.json" if folder.is_dir() else Path(hf_hub_download(name, "config.json"))
        return version, readers.read_mapping(path)
    except Exception as error:
        raise NotMeasured(f"A tool's model is missing: {error}") from error


def _cached(name: str, question: list[Any], compute: Callable[[], Any]) -> Any:
    """What the model `name` answers to `question`: from the cache, or else from `compute`."""
    version, _ = _about(name)
    key = files.digest([version, name, question])
    with _one_at_a_time:
        entry = cache.get("tools", key)
        if not entry:
            try:
                entry = {"value": compute()}
            except Exception as error:
                reason = " ".join(str(error).split())[:300]
                raise NotMeasured(f"The tool model {name} failed: {reason}") from error
            cache.put("tools", key, entry)
    return entry["value"]


def _is_open(detector: str) -> bool:
    """Whether a detector takes any name. A closed one has a fixed list of classes."""
    _, config = _about(detector)
    return "text_config" in config


def _classes(detector: str, name: str) -> set[str]:
    """The classes of a closed detector that a name means: `red cars on the left` means `car`."""
    _, config = _about(detector)
    labels = {str(label) for label in config.get("id2label", {}).values()} - {"N/A"}
    plain = " ".join(re.findall(r"\w+", name.lower().replace("_", " ")))
    subject = re.split(r" (?:in|on|at|with|near|under|behind|wearing|holding|that) ", plain)[0]
    if subject in ANYTHING:
        return labels
    matches = []
    for label in labels:
        for word in [label.lower().replace("_", " "), *ALIASES.get(label, "").split()]:
            if re.search(rf"\b{re.escape(word)}(e?s)?$", subject):
                matches.append((len(word), label))
    if not matches:
        return set()
    _, label = max(matches)  # the longest word wins: "hot dog" over "dog"
    return {label}


def knows(detector: str, name: str) -> bool:
    """Whether the detector can look for things with this name."""
    return _is_open(detector) or bool(_classes(detector, name))


def detect(detector: str, picture: Image.Image, name: str) -> list[list[int]]:
    """The boxes of the things with this name (left, top, right, bottom), the surest first."""
    is_open = _is_open(detector)
    if min(picture.size) < 4:  # image processors take such a side for the channels
        return []
    task = "zero-shot-object-detection" if is_open else "object-detection"
    options: dict[str, Any] = {"threshold": CONFIDENCE[task]}
    if is_open:
        options["candidate_labels"] = [name]
    question = [files.digest(picture.tobytes()), picture.size, options]
    things = _cached(detector, question, lambda: weights.pipeline(task, detector)(picture, **options))
    if not is_open:
        wanted = _classes(detector, name)
        things = [thing for thing in things if thing["label"] in wanted]
    boxes: list[list[int]] = []
    for thing in sorted(things, key=lambda thing: -thing["score"]):
        box = _clipped(thing["box"], picture)
        if _area(box) > 0 and all(_overlap(box, other) < 0.7 for other in boxes):
            boxes.append(box)
    return boxes


def _clipped(edges: dict[str, float], picture: Image.Image) -> list[int]:
    """A detector's box, cut to the picture."""
    limits = {"xmin": picture.width, "ymin": picture.height, "xmax": picture.width, "ymax": picture.height}
    return [min(max(int(edges[edge]), 0), limit) for edge, limit in limits.items()]


def _area(box: list[int]) -> int:
    left, top, right, bottom = box
    return max(0, right - left) * max(0, bottom - top)


def _overlap(one: list[int], other: list[int]) -> float:
    """Intersection over union."""
    left, top = max(one[0], other[0]), max(one[1], other[1])
    right, bottom = min(one[2], other[2]), min(one[3], other[3])
    common = _area([left, top, right, bottom])
    return common / (_area(one) + _area(other) - common)


def median_depth(model: str, image: bytes, area: tuple[int, int, int, int]) -> float:
    """The median depth of an area, larger for farther. It is read off the whole picture, so areas compare."""

    def median() -> float:
        left, top, right, bottom = area
        version, config = _about(model)
        value = float(np.median(_depth_map(model, version, image)[top:bottom, left:right]))
        metric = config.get("depth_estimation_type") == "metric" or config.get("model_type") in METRIC
        return value if metric else 1 / max(value, 1e-6)

    return _cached(model, [files.digest(image), area], median)


@functools.lru_cache(maxsize=2)
def _depth_map(model: str, version: str, image: bytes) -> np.ndarray:
    """The model's value at each pixel. `version` is only there to be part of the cache's key."""
    picture = images.to_pil(image)
    predicted = weights.pipeline("depth-estimation", model)(picture)["predicted_depth"]
    return np.asarray(Image.fromarray(predicted.squeeze().float().cpu().numpy()).resize(picture.size))
