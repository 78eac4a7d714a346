"""Visual programs: the program runs in the sandbox, and the models behind its tools run out here.

Questions go to a vision model, and the rest to a detector and a depth model, whose results are cached by content.
"""

import base64
import functools
import json
import re
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from benchlib import files
from benchlib.asking import weights
from benchlib.core import Ask, Model, NotMeasured, Status
from benchlib.files import cache, images, readers
from benchlib.grading.coding import libraries
from benchlib.grading.sandbox import HARNESSES, Sandbox

MAX_ITEMS, MAX_TEXT = 50, 20_000  # patches or options in one call, and characters in all its texts
Area = tuple[int, int, int, int]  # left, top, right and bottom, as PIL counts them
DEFAULTS = {"temperature": 0, "max_tokens": 2048}
READ = "Write out all the text in this picture, line by line from the top, and nothing else."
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
        is_text = all(isinstance(text, str) and not re.search("[\ud800-\udfff]", text) for text in texts)
        if not is_text or sum(map(len, texts)) > MAX_TEXT or max(len(boxes), len(texts)) > MAX_ITEMS:
            raise BadCall(f"A tool takes at most {MAX_TEXT:,} characters of text, and lists of {MAX_ITEMS}.")
        match tool, list(map(self._area, boxes)), texts:
            case "exists", [area], [name] if self.vision and not _classes(self.detector, name):
                return self._yes(f"Does this picture show any {name}?", area)
            case "exists", [area], [name]:
                return bool(self._find(area, name))
            case "find", [area], [name]:
                return self._find(area, name)
            case "compute_depth", [area], []:
                return median_depth(self.depth, self.image, area)
            case "OCR", [area], [] if self.text and area == (0, 0, *self.picture.size):
                return self.text  # the program was written against this very text
            case "OCR", [area], []:
                return self._say(READ, area)
            case "simple_query", [area], [question]:
                return self._say(f"{question}\nAnswer in as few words as you can.", area)
            case "llm_query", [], [question, "short"]:
                return self._say(f"{question}\nAnswer in one or two words.")
            case "llm_query", [], [question, "long"]:
                return self._say(question)
            case "verify_property", [area], [name, quality]:
                return self._yes(f"Is the {name} in this picture {quality}?", area)
            case "best_text_match", [area], [_, *_]:
                listed = "".join(f"\n{number}. {text}" for number, text in enumerate(texts, 1))
                return self._pick(f"Which of these fits the picture best?{listed}", texts, area)
            case "best_image_match", [_, *_] as areas, [content]:
                question = f"The pictures count from 1 to {len(areas)}. Which shows this best: {content}?"
                return self._pick(question, [f"picture {index + 1}" for index in range(len(areas))], *areas)
        raise BadCall(f"There is no tool {tool[:40]!r} that takes these arguments.")

    def _area(self, box: object) -> Area:
        """The area of a box, whose edges count from the bottom left corner."""
        width, height = self.picture.size
        match box:
            case [int(left), int(lower), int(right), int(upper)]:
                if 0 <= left < right <= width and 0 <= lower < upper <= height:
                    return left, height - upper, right, height - lower
        raise BadCall("A tool got a patch that is not inside the picture.")

    def _find(self, area: Area, name: str) -> list[list[int]]:
        """Boxes that count from the area's bottom left corner."""
        if not _classes(self.detector, name):
            self.remarks.append(f"{self.detector} has no class for {name[:60]!r}, so it found none.")
            return []
        crop = self.picture.crop(area)
        found = detect(self.detector, crop, name)
        return [[left, crop.height - bottom, right, crop.height - top] for left, top, right, bottom in found]

    def _say(self, prompt: str, *areas: Area) -> str:
        """The vision model's answer."""
        if self.vision is None or self.ask is None:
            raise NotMeasured("The program asks a vision model, and there is none: set `vision` or `judge`.")
        pictures = []
        for crop in map(self.picture.crop, areas):
            if len(areas) > 1:
                crop.thumbnail((768, 768))  # so that one call cannot ask for gigabytes
            pictures.append(self.image if crop.size == self.picture.size else crop)
        reply = self.ask(prompt, *pictures, model=self.vision, defaults=DEFAULTS)
        said = reply.text.strip()
        may_be_empty = prompt == READ and reply.finish not in ("length", "refusal")  # there may be no text
        if not said and not may_be_empty:
            raise NotMeasured(f"The vision model gave a tool no answer ({reply.failure}).")
        return said

    def _yes(self, question: str, area: Area) -> bool:
        """Whether the vision model answers yes."""
        said = self._say(f"{question} Answer yes or no.", area)
        found = re.search(r"(?i)\b(yes|no)\b", said)
        if not found:
            raise NotMeasured(f"The vision model answered a tool with neither yes nor no: {said[:100]!r}")
        return found[1].lower() == "yes"

    def _pick(self, question: str, options: Sequence[str], *areas: Area) -> int:
        """The index of the one option that the vision model names, by its number or else by its text."""
        if len(options) == 1:
            return 0
        said = self._say(f"{question}\nAnswer with its number alone.", *areas)
        numbers = [str(index + 1) for index in range(len(options))]
        for names in (numbers, options):
            named = [bool(re.search(rf"(?i)(?<!\w){re.escape(name)}(?!\w)", said)) for name in names]
            if sum(named) == 1:
                return named.index(True)
        raise NotMeasured(f"The vision model chose none of a tool's options: {said[:100]!r}")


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


def _classes(detector: str, name: str) -> set[str]:
    """The detector's classes that a name means: `red cars on the left` means `car`. An open one takes any name."""
    _, config = _about(detector)
    if "text_config" in config:
        return {name}
    labels = set(config.get("id2label", {}).values()) - {"N/A"}
    plain = " ".join(re.findall(r"[^\W_]+", name.lower()))
    subject = re.split(r" (?:in|on|at|with|near|under|behind|wearing|holding|that) ", plain)[0]
    if subject in ANYTHING:
        return labels
    matches = []
    for label in labels:
        for word in [label.lower().replace("_", " "), *ALIASES.get(label, "").split()]:
            if re.search(rf"\b{re.escape(word)}(e?s)?$", subject):
                matches.append((len(word), label))
    return {max(matches)[1]} if matches else set()  # the longest word wins: "hot dog" over "dog"


def detect(detector: str, picture: Image.Image, name: str) -> list[list[int]]:
    """The boxes of the things with this name (left, top, right, bottom), the surest first."""
    if min(picture.size) < 4:  # image processors take such a side for the channels
        return []
    _, config = _about(detector)
    options: dict[str, Any]
    if "text_config" in config:
        task, options = "zero-shot-object-detection", {"threshold": 0.2, "candidate_labels": [name]}
    else:
        task, options = "object-detection", {"threshold": 0.7}
    question = [files.digest(picture.tobytes()), picture.size, options]
    things = _cached(detector, question, lambda: weights.pipeline(task, detector)(picture, **options))
    wanted = _classes(detector, name)
    boxes: list[np.ndarray] = []
    for thing in sorted(things, key=lambda thing: -thing["score"]):
        box = np.clip([thing["box"][edge] for edge in ("xmin", "ymin", "xmax", "ymax")], 0, picture.size * 2)
        is_wanted = thing["label"] in wanted and all(box[:2] < box[2:])
        if is_wanted and all(_overlap(box, other) < 0.7 for other in boxes):
            boxes.append(box)
    return [box.tolist() for box in boxes]


def _overlap(one: np.ndarray, other: np.ndarray) -> float:
    """Intersection over union."""
    common = (np.minimum(one, other)[2:] - np.maximum(one, other)[:2]).clip(0).prod()
    return common / ((one[2:] - one[:2]).prod() + (other[2:] - other[:2]).prod() - common)


def median_depth(model: str, image: bytes, area: Area) -> float:
    """The median depth, larger for farther. It is read off the whole picture, so that areas compare."""
    _, config = _about(model)
    is_metric = config.get("depth_estimation_type") == "metric" or config.get("model_type") in METRIC

    def median() -> float:
        value = float(np.median(np.asarray(_depth_map(model, image).crop(area))))
        return value if is_metric else 1 / max(value, 1e-6)

    return _cached(model, [files.digest(image), area], median)


@functools.lru_cache(maxsize=2)
def _depth_map(model: str, image: bytes) -> Image.Image:
    """The model's value at each pixel."""
    picture = images.to_pil(image)
    predicted = weights.pipeline("depth-estimation", model)(picture)["predicted_depth"]
    return Image.fromarray(predicted.squeeze().float().cpu().numpy()).resize(picture.size)


# Running a program

ENTRY = "execute_command"
SANDBOX = Sandbox(HARNESSES / "patch.py")
FAILURES = (Status.SYNTAX_ERROR, Status.RUNTIME_ERROR, Status.OUT_OF_MEMORY)


@dataclass(frozen=True)
class Result:
    """How a program ended: with an `answer`, or with a `failure` and its `error`."""

    calls: list[dict[str, Any]]  # each different tool call: its tool, boxes, texts and answer
    answer: str | None = None
    failure: Status | None = None
    error: str = ""


def run(code: str, tools: Tools, seconds: float = 10) -> Result:
    """Run `execute_command(image)`, once more for each new tool call.

    What comes back from the sandbox may be forged by the program, so it is checked like any other input.
    Raises NotMeasured if a tool fails, or a library that the program needs is not to be had.
    """
    code = libraries.without_unused(code)
    picture = base64.b64encode(images.prepare(tools.image).data).decode()
    answers: dict[str, Any] = {}
    calls: list[dict[str, Any]] = []
    while True:
        outcome = SANDBOX.run({"code": code, "picture": picture, "answers": answers}, seconds)
        if outcome.failure:
            libraries.check(code, outcome)
            return Result(calls, failure=outcome.failure, error=outcome.detail)
        match outcome.value:
            case {"answer": str(answer)}:
                return Result(calls, answer[:2000])
            case {"status": failure, "detail": str(error)} if failure in FAILURES:
                libraries.check(code, outcome)
                return Result(calls, failure=Status(failure), error=error[:4000])
            case {"call": {"tool": str(tool), "boxes": list(boxes), "texts": list(texts)}}:
                call = {"tool": tool, "boxes": boxes, "texts": texts}
            case _:
                return Result(calls, failure=Status.CRASH, error="The program broke its harness.")
        if len(calls) >= tools.limit:
            too_many = f"The program made more than {tools.limit} different tool calls."
            return Result(calls, failure=Status.RUNTIME_ERROR, error=too_many)
        try:
            tool_answer = tools.answer(tool, boxes, texts)
        except BadCall as refusal:
            return Result(calls, failure=Status.RUNTIME_ERROR, error=str(refusal))
        answers[json.dumps(call, sort_keys=True)] = tool_answer
        calls.append({**call, "answer": tool_answer})
