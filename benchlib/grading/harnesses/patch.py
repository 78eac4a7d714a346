"""Inside the sandbox: the `ImagePatch` interface (after ViperGPT), and the harness that runs a program on it.

A tool call is looked up among the answers so far. At the first that has none, the program is paused for
good and the call goes to the parent, which answers it and runs the program again from its start.
"""

import base64
import io
import json
import math
import queue
import re
import threading
import typing
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from PIL import Image

from .errors import CODE, failure

Image.preinit()  # once in the worker, not in every fork

ENTRY = "execute_command"
NOT_A_PATCH = "ImagePatch takes `image` or a patch's `cropped_image`. Cut parts out with crop()."
_answers: dict[str, Any] = {}  # to the tool calls so far
_ended: queue.Queue[dict[str, Any]] = queue.Queue()  # the program's thread puts here why it stopped


def _call(tool: str, patches: Iterable["ImagePatch"], *texts: object) -> Any:
    """The answer to a tool call. If there is none yet, report the call and never return."""
    boxes = [patch.cropped_image.box for patch in patches]
    call = {"tool": tool, "boxes": boxes, "texts": list(map(str, texts))}
    key = json.dumps(call, sort_keys=True)
    if key not in _answers:
        _ended.put({"call": call})
        threading.Event().wait()  # an exception could be caught by the program
    return _answers[key]


class Pixels(np.ndarray):
    """Channels, rows from the top, and columns, from 0 to 255. It knows where in the picture it lies."""

    box: tuple[int, ...] | None = None  # left, lower, right and upper


def _span(start: float | None, end: float | None, size: int) -> tuple[int, int]:
    """Two edges in whole pixels, inside a side of this size."""
    return max(0, int(start or 0)), size if end is None else min(size, int(end))


class ImagePatch:
    """A part of the picture. Its edges count from the bottom left corner of the whole picture."""

    def __init__(
        self,
        image: "Pixels | ImagePatch",
        left: float | None = None,
        lower: float | None = None,
        right: float | None = None,
        upper: float | None = None,
    ) -> None:
        whole = getattr(image, "cropped_image", image)
        if not isinstance(whole, Pixels) or whole.box is None:
            raise TypeError(NOT_A_PATCH)
        _, height, width = whole.shape
        x_start, x_end = _span(left, right, width)
        y_start, y_end = _span(lower, upper, height)
        self.width, self.height = x_end - x_start, y_end - y_start
        if min(self.width, self.height) <= 0:
            raise ValueError(f"The crop has no area inside its patch of {width} by {height} pixels.")
        x, y, _, _ = whole.box
        self.left, self.lower, self.right, self.upper = box = x + x_start, y + y_start, x + x_end, y + y_end
        self.horizontal_center = (self.left + self.right) / 2
        self.vertical_center = (self.lower + self.upper) / 2
        # An array's rows count from the top.
        self.cropped_image: Pixels = whole[:, height - y_end : height - y_start, x_start:x_end].view(Pixels)
        self.cropped_image.box = box

    def __repr__(self) -> str:
        return f"ImagePatch{self.cropped_image.box}"

    def crop(self, left: float, lower: float, right: float, upper: float) -> "ImagePatch":
        """These edges count from this patch's own bottom left corner."""
        return ImagePatch(self, left, lower, right, upper)

    def overlaps_with(self, left: float, lower: float, right: float, upper: float) -> bool:
        return self.left <= right and left <= self.right and self.lower <= upper and lower <= self.upper

    def find(self, object_name: str) -> list["ImagePatch"]:
        return [self.crop(*box) for box in _call("find", [self], object_name)]

    def exists(self, object_name: str) -> bool:
        return _call("exists", [self], object_name)

    def verify_property(self, object_name: str, visual_property: str) -> bool:
        return _call("verify_property", [self], object_name, visual_property)

    def best_text_match(self, option_list: Iterable[str], prefix: str | None = None) -> str:
        options = [option_list] if isinstance(option_list, str) else list(option_list)
        if not options:
            raise ValueError("best_text_match needs at least one option.")
        texts = [f"{prefix or ''} {option}".strip() for option in options]
        return options[_call("best_text_match", [self], *texts)]

    def simple_query(self, question: str | None = None) -> str:
        return _call("simple_query", [self], question or "What is this?")

    def compute_depth(self) -> float:
        return _call("compute_depth", [self])

    def OCR(self) -> str:
        return _call("OCR", [self])

    def llm_query(self, question: str, long_answer: bool = True) -> str:
        return llm_query(question, long_answer)


def llm_query(question: str, long_answer: bool = True) -> str:
    return _call("llm_query", [], question, "long" if long_answer else "short")


def best_image_match(
    list_patches: Sequence[ImagePatch], content: str | Iterable[str], return_index: bool = False
) -> ImagePatch | int | None:
    if not list_patches:
        return None
    wanted = content if isinstance(content, str) else ", ".join(map(str, content))
    index = _call("best_image_match", list_patches, wanted)
    return index if return_index else list_patches[index]


def distance(patch_a: ImagePatch, patch_b: ImagePatch) -> float:
    """The gap between their edges, or minus their intersection over union."""
    across = max(patch_a.left, patch_b.left) - min(patch_a.right, patch_b.right)
    up = max(patch_a.lower, patch_b.lower) - min(patch_a.upper, patch_b.upper)
    if across >= 0 or up >= 0:
        return math.hypot(max(across, 0), max(up, 0))
    intersection = across * up
    union = patch_a.width * patch_a.height + patch_b.width * patch_b.height - intersection
    return -intersection / union


def bool_to_yesno(bool_answer: object) -> str:
    return "yes" if bool_answer else "no"


def coerce_to_numeric(string: object) -> float:
    """The first number in a text. Of a range such as 10-15, that is its start."""
    text = re.sub(r"(?<=\d),(?=\d{3}(?!\d))|[$€£]", "", str(string))
    found = re.search(r"(?:(?<!\w)-)?(?:\d+(?:\.\d+)?|(?<!\w)\.\d+)", text)
    if not found:
        raise ValueError(f"No number in {string!r}.")
    return float(found[0])


def _as_answer(value: object) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value))
    return "" if value is None else str(value)


def _play(code: str, image: Pixels) -> None:
    """Run the program with the names that it need not import, and report its answer or its failure."""
    interface = (ImagePatch, llm_query, best_image_match, distance, bool_to_yesno, coerce_to_numeric)
    names: dict[str, Any] = {thing.__name__: thing for thing in (*interface, math)} | {"__name__": "reply"}
    names |= {name: getattr(typing, name) for name in ("Any", "Dict", "List", "Optional", "Tuple", "Union")}
    try:
        exec(compile(code, CODE, "exec"), names)
        if not callable(names.get(ENTRY)):
            raise NameError(f"the code defines no function {ENTRY!r}")
        _ended.put({"answer": _as_answer(names[ENTRY](image))})
    except MemoryError:
        _ended.put({"status": "out of memory", "detail": "The program ran out of memory."})
    except BaseException as error:
        _ended.put(failure(error, code))


def main(code: str, picture: str, answers: dict[str, Any]) -> dict[str, Any]:
    """The program's `answer`, its `status` and `detail`, or the `call` that it is waiting for."""
    _answers.update(answers)
    np.random.seed(0)  # every replay must take the same path
    decoded = Image.open(io.BytesIO(base64.b64decode(picture))).convert("RGB")
    image = np.array(decoded).transpose(2, 0, 1).view(Pixels)
    image.box = (0, 0, *decoded.size)
    threading.Thread(target=_play, args=(code, image), daemon=True).start()
    return _ended.get()
