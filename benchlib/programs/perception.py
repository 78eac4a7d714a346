"""The detector and the depth model, from the Hub or a folder. Their results are cached by content."""

import functools
import re
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from benchlib import cache, files, images, readers, weights
from benchlib.core import NotMeasured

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


def depth(model: str, image: bytes, area: tuple[int, int, int, int]) -> float:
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
