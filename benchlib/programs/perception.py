"""The detector and the depth model, from the Hub or a folder. Their results are cached by content."""

import functools
import re
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from benchlib import cache, files, images, readers
from benchlib.core import NotMeasured
from benchlib.models import local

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
_turn = threading.Lock()  # a model takes every core


@functools.cache
def _about(name: str) -> tuple[str, dict[str, Any]]:
    """A model's version and configuration."""
    from huggingface_hub import hf_hub_download

    folder = Path(name).expanduser()
    try:
        version = local.revision(name)
        path = folder / "config.json" if folder.is_dir() else Path(hf_hub_download(name, "config.json"))
        return version, readers.read_mapping(path)
    except Exception as error:
        raise NotMeasured(f"A tool's model is missing: {error}") from error


def _cached(name: str, question: list[Any], compute: Callable[[], Any]) -> Any:
    key = files.digest([_about(name)[0], name, question])
    with _turn:
        if not (entry := cache.get("tools", key)):
            try:
                entry = {"value": compute()}
            except Exception as error:
                raise NotMeasured(
                    f"The tool model {name} failed: {' '.join(str(error).split())[:300]}"
                ) from error
            cache.put("tools", key, entry)
    return entry["value"]


def _is_open(detector: str) -> bool:
    return "text_config" in _about(detector)[1]


def _classes(detector: str, name: str) -> set[str]:
    """The classes of a closed detector that a name means: `red cars on the left` means `car`."""
    labels = {str(label) for label in _about(detector)[1].get("id2label", {}).values()} - {"N/A"}
    plain = " ".join(re.findall(r"\w+", name.lower().replace("_", " ")))
    head = re.split(r" (?:in|on|at|with|near|under|behind|wearing|holding|that) ", plain)[0]
    if head in ANYTHING:
        return labels
    fits = [
        (len(word), label)
        for label in labels
        for word in [label.lower().replace("_", " "), *ALIASES.get(label, "").split()]
        if re.search(rf"\b{re.escape(word)}(e?s)?$", head)
    ]
    return {max(fits)[1]} if fits else set()


def knows(detector: str, name: str) -> bool:
    return _is_open(detector) or bool(_classes(detector, name))


def detect(detector: str, picture: Image.Image, name: str) -> list[list[int]]:
    """The boxes of the things with this name (left, top, right, bottom), the surest first."""
    task = "zero-shot-object-detection" if _is_open(detector) else "object-detection"
    options: dict[str, Any] = {"threshold": CONFIDENCE[task]}
    options |= {"candidate_labels": [name]} if _is_open(detector) else {}
    if min(picture.size) < 4:  # image processors take such a side for the channels
        return []
    question = [files.digest(picture.tobytes()), picture.size, options]
    found = _cached(detector, question, lambda: local.pipeline(task, detector)(picture, **options))
    wanted = None if _is_open(detector) else _classes(detector, name)
    boxes: list[list[int]] = []
    for thing in sorted(found, key=lambda thing: -thing["score"]):
        edges = [thing["box"][edge] for edge in ("xmin", "ymin", "xmax", "ymax")]
        box = [min(max(int(edge), 0), most) for edge, most in zip(edges, 2 * picture.size, strict=True)]
        new = _area(box) and all(_overlap(box, other) < 0.7 for other in boxes)
        if new and (wanted is None or thing["label"] in wanted):
            boxes.append(box)
    return boxes


def _area(box: list[int]) -> int:
    return max(0, box[2] - box[0]) * max(0, box[3] - box[1])


def _overlap(one: list[int], other: list[int]) -> float:
    common = _area([*map(max, one[:2], other[:2]), *map(min, one[2:], other[2:])])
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
    picture = images.to_pil(image)
    predicted = local.pipeline("depth-estimation", model)(picture)["predicted_depth"]
    return np.asarray(Image.fromarray(predicted.squeeze().float().cpu().numpy()).resize(picture.size))
