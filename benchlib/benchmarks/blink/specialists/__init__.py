"""Small programs that each do one kind of BLINK question, as `baseline:edges`, `baseline:depth` and so on.

A specialist measures what the question asks about. A shortcut measures something easier that often goes with it.
Both see the images as they were sent. A question of another kind is not measured.
"""

import hashlib
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from benchlib import files
from benchlib.benchmarks.blink import wording
from benchlib.core import BenchlibError, NotMeasured, Reply, Task, unknown
from benchlib.files import images
from benchlib.files.readers import fold
from benchlib.weights import pipeline

MODELS = {  # for each method that has one: the variable that overrides its model, and the default
    "likeness": ("BENCHLIB_FEATURE_MODEL", "facebook/dinov2-small"),
    "nearness": ("BENCHLIB_DEPTH_MODEL", "depth-anything/Depth-Anything-V2-Small-hf"),
}
PIPELINES = {"likeness": "image-feature-extraction", "nearness": "depth-estimation"}


def weights(method: str) -> str:
    """The Hub name or the folder of the model behind a method."""
    variable, default = MODELS[method]
    return os.environ.get(variable) or default


def network(method: str) -> Any:
    """The transformers pipeline behind a method. Raises a BenchlibError if it cannot be loaded."""
    return pipeline(PIPELINES[method], weights(method))


MIN_DECIMALS, MAX_DECIMALS = 2, 8


@dataclass(frozen=True)
class Report:
    """What a specialist measures, and how to read it. It uses neither a choice's words nor its letter in brackets."""

    method: str
    subjects: Sequence[str]  # what each number belongs to
    direction: str
    sign: int = 1  # -1 turns a fit, where higher is better, back into the mismatch that was measured

    def text(self, values: Sequence[float]) -> str:
        """The method, a line for each number, and which way the numbers run."""
        numbers = rounded([self.sign * value for value in values])
        lines = [f"{subject}: {number}" for subject, number in zip(self.subjects, numbers, strict=False)]
        return "\n".join([self.method, *lines, self.direction])


def rounded(values: Sequence[float]) -> list[str]:
    """The numbers with just enough decimals that different ones stay different."""
    for decimals in range(MIN_DECIMALS, MAX_DECIMALS + 1):
        short = [round(value, decimals) + 0.0 for value in values]  # adding zero turns -0.0 into 0.0
        if len(set(short)) == len(set(values)):
            break
    return [f"{value:.{decimals}f}" for value in short]


SEAMS = Report(
    "A program put each piece into the hole of image 1, and measured the mean difference in colour "
    "between the pixels on the two sides of the seam, on a scale from 0 to 255.",
    ["Difference with image 2", "Difference with image 3"],
    "A smaller difference means that the picture continues more smoothly across the seam.",
    sign=-1,
)
LIKENESS = Report(
    "A vision network measured how much each of the other images resembles image 1, the reference, "
    "on a scale from -1 to 1.",
    ["Resemblance of image 2", "Resemblance of image 3"],
    "A larger number means that the two look more alike.",
)
NEARNESS = Report(
    "A depth network estimated the nearness of the surface at each marker.",
    ["Nearness at marker A", "Nearness at marker B"],
    "A larger number means a shorter distance from the camera.",
)
PATCHES = Report(
    "A program compared the patch of pixels around marker REF in image 1 with the patch around each marker "
    "in image 2, and measured their mean difference in colour. Equal patches give 0.",
    [f"Difference at marker {label}" for label in "ABCD"],
    "A smaller difference means that the two patches look more alike.",
    sign=-1,
)


Measures = tuple[Sequence[float], str]  # a number for each choice, and what measured it
LISTED_CHOICE = re.compile(r"^(\([A-Z]\)) (.+)$", re.MULTILINE)
_measured: dict[str, Measures] = {}  # all that this process has measured, by the hash of what it depends on


@dataclass(frozen=True)
class Specialist:
    """A baseline that measures each choice, and answers with the one that measures highest."""

    function: str  # the name of its function in `methods`
    categories: Sequence[str]
    pictures: int  # how many images a question has
    choices: Sequence[str]
    report: Report | None = None  # how to put its numbers into words

    @property
    def weights(self) -> str | None:
        """The name of its pretrained model, if it has one. A run folder refuses to mix two."""
        return weights(self.function) if self.function in MODELS else None

    def __call__(self, task: Task, prompt: str, sent: Sequence[bytes]) -> Reply:
        values, served = self.measure(task, sent)
        letters = _letters(prompt, self.choices[: len(values)])
        best = [letter for letter, value in zip(letters, values, strict=True) if value == max(values)]
        if len(best) != 1:
            return Reply("Cannot tell: two choices measure the same.", served=served)
        return Reply(best[0], served=served)

    def measure(self, task: Task, sent: Sequence[bytes]) -> Measures:
        """A number for each choice. The same images and points are measured only once."""
        from benchlib.benchmarks.blink.specialists import (
            methods,  # it loads SciPy, which loading BLINK does not need
        )

        if task.category not in self.categories:
            raise NotMeasured(f"This baseline does only {' and '.join(self.categories)}.")
        if len(sent) != self.pictures:
            raise NotMeasured(f"This baseline needs {self.pictures} separate image(s), and got {len(sent)}.")
        hashes = [hashlib.sha256(data).hexdigest() for data in sent]
        key = files.digest([self.function, self.weights, hashes, task.hidden.get("points")])
        if key not in _measured:
            _measured[key] = getattr(methods, self.function)(task, [images.to_pil(data) for data in sent])
        return _measured[key]


def _letters(prompt: str, choices: Sequence[str]) -> list[str]:
    """Each choice's letter, read from the prompt, since an experiment may have reordered the choices."""
    letters = {fold(text): letter for letter, text in LISTED_CHOICE.findall(prompt)}
    if not all(fold(choice) in letters for choice in choices):
        raise NotMeasured(f"This baseline needs the choices {' and '.join(map(repr, choices))}.")
    return [letters[fold(choice)] for choice in choices]


PIECES = ("the second image", "the third image")
_, CLOSER = wording.DEPTH
_, DARKER = wording.REFLECTANCE
_, MATCHES = wording.CORRESPONDENCE

SPECIALISTS = {
    "edges": Specialist("seam_fit", ["Jigsaw"], 3, PIECES, SEAMS),
    "dinov2": Specialist("likeness", ["Visual_Similarity", "Art_Style"], 3, PIECES, LIKENESS),
    "depth": Specialist("nearness", ["Relative_Depth"], 1, CLOSER, NEARNESS),
    "patches": Specialist("patch_fit", wording.MATCHING, 2, MATCHES, PATCHES),
}
SHORTCUTS = {
    "lower": Specialist("lowness", ["Relative_Depth"], 1, CLOSER),
    "darker": Specialist("darkness", ["Relative_Reflectance"], 1, DARKER),
    "unmoved": Specialist("stillness", wording.MATCHING, 2, MATCHES),
}
BASELINES = {**SPECIALISTS, **SHORTCUTS}


def for_task(task: Task) -> str | None:
    """Name the specialist that measures a task's category.

    Args:
        task: A question of BLINK, or one in its manner.

    Returns:
        The name that follows `baseline:`, or None if the category has no specialist.

    Example:
        >>> import benchlib as bl
        >>> from benchlib import specialists
        >>> specialists.for_task(bl.Task("q1", "Jigsaw", {}))
        'edges'
    """
    return next((name for name, one in SPECIALISTS.items() if task.category in one.categories), None)


def available(name: str) -> bool:
    """Find out whether a specialist can run here, by loading its pretrained model if it has one.

    Args:
        name: A specialist, as `for_task` names it.

    Returns:
        False if its weights cannot be had, or torch and transformers are not installed.

    Example:
        >>> from benchlib import specialists
        >>> specialists.available("edges")
        True
    """
    if name not in BASELINES:
        raise unknown("specialist", name, BASELINES)
    method = BASELINES[name].function
    if method in MODELS:
        try:
            network(method)
        except BenchlibError:
            return False
    return True


def measurements(task: Task) -> str:
    """Put into words what the category's specialist measures on a task's images, without its answer.

    Args:
        task: A question for which `for_task` names a specialist that is `available`.

    Returns:
        What was measured, a number for each marker or image, and which way the numbers run.
        Raises NotMeasured if there is no specialist, or if it cannot measure these images.

    Example:
        >>> import benchlib as bl
        >>> from benchlib import specialists
        >>> print(specialists.measurements(bl.load("blink", categories="Jigsaw")[0]))
        A program put each piece into the hole of image 1, and measured the mean difference in colour ...
        Difference with image 2: ...
        Difference with image 3: ...
        A smaller difference means that the picture continues more smoothly across the seam.
    """
    specialist = SPECIALISTS.get(for_task(task) or "")
    if specialist is None or specialist.report is None:
        raise NotMeasured(f"No specialist measures {task.category}.")
    values, _ = specialist.measure(task, task.images)
    return specialist.report.text(values)
