"""Small programs that each do one kind of BLINK question, as `baseline:edges`, `baseline:depth` and so on.

A specialist measures what the question asks about. A shortcut measures something easier that often goes with it.
Both see the images as they were sent. A question of another kind is not measured.
"""

import math
import os
import re
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from benchlib.asking.weights import pipeline
from benchlib.benchmarks.blink.categories import CATEGORIES
from benchlib.benchmarks.blink.wording import MATCHING
from benchlib.core import BenchlibError, NotMeasured, Reply, Task, unknown
from benchlib.files import images
from benchlib.files.readers import fold

RADIUS = 10  # a patch reaches beyond BLINK's ring, and stops short of its label
GAMMA = 2.2  # a pixel's value to this power is proportional to its light
ABOUT_THE_SAME = 1.25  # two pixels look alike if neither has this many times the other's light
MIN_DECIMALS, MAX_DECIMALS = 2, 8
LISTED_CHOICE = re.compile(r"^(\([A-Z]\)) (.+)$", re.MULTILINE)
Pictures = Sequence[Image.Image]
_one_at_a_time = threading.Lock()  # one forward pass takes every core


@dataclass(frozen=True)
class Network:
    """A pretrained model, which the environment `variable` can replace."""

    purpose: str
    variable: str
    default: str

    @property
    def name(self) -> str:
        return os.environ.get(self.variable) or self.default

    def load(self) -> Any:
        return pipeline(self.purpose, self.name)


FEATURES = Network("image-feature-extraction", "BENCHLIB_FEATURE_MODEL", "facebook/dinov2-small")
DEPTH = Network("depth-estimation", "BENCHLIB_DEPTH_MODEL", "depth-anything/Depth-Anything-V2-Small-hf")


# Methods: each gives a number for each choice


def seam_mismatch(task: Task, pictures: Pictures) -> list[float]:
    """How much each piece's top row and left column differ from the pixels around the hole."""
    puzzle, *pieces = (np.asarray(picture, dtype=float) for picture in pictures)
    mismatches = []
    for piece in pieces:
        top, left = np.subtract(puzzle.shape[:2], piece.shape[:2])  # the hole is at the lower right
        if min(top, left) < 1:
            raise NotMeasured("A piece is as large as the puzzle.")
        seams = [puzzle[top - 1, left:] - piece[0], puzzle[top:, left - 1] - piece[:, 0]]
        mismatches.append(float(abs(np.vstack(seams)).mean()))
    return mismatches


def likeness(task: Task, pictures: Pictures) -> list[float]:
    """The cosine between the first image's class token and each other's."""
    embed = FEATURES.load()
    with _one_at_a_time:
        tokens = np.array([embed(picture, return_tensors=True)[0, 0].tolist() for picture in pictures])
    tokens /= np.linalg.norm(tokens, axis=1, keepdims=True)
    return (tokens[1:] @ tokens[0]).tolist()


def nearness(task: Task, pictures: Pictures) -> list[float]:
    """A depth model's map at the two points. Relative models give inverse depth, and the others metres."""
    estimate = DEPTH.load()
    points, [picture] = located(task, pictures)
    with _one_at_a_time:
        depth_map = np.squeeze(estimate(picture)["predicted_depth"].cpu().numpy())  # at the picture's size
    config = estimate.model.config
    is_relative = getattr(config, "depth_estimation_type", "relative") == "relative"
    sign = 1 if is_relative and config.model_type in ("dpt", "depth_anything") else -1
    return [sign * float(depth_map[y, x]) for x, y in points]


def patch_mismatch(task: Task, pictures: Pictures, radius: int = RADIUS) -> list[float]:
    """How much each candidate's patch differs from the reference's, pixel by pixel, in CIELAB colour."""
    from skimage.color import rgb2lab  # it loads SciPy, which loading BLINK does not need

    def patch(picture: Image.Image, x: int, y: int) -> np.ndarray:
        steps = np.arange(-radius, radius + 1)
        return rgb2lab(np.asarray(picture).take(y + steps, 0, mode="clip").take(x + steps, 1, mode="clip"))

    (reference, *candidates), (first, second) = located(task, pictures)
    return [float(abs(patch(second, *at) - patch(first, *reference)).mean()) for at in candidates]


def lowness(task: Task, pictures: Pictures) -> list[float]:
    """The lower marker is closer. Of two in the same row, it takes B."""
    [(_, row_a), (_, row_b)], _ = located(task, pictures)
    return [row_a, row_b + 0.5]


def darkness(task: Task, pictures: Pictures) -> list[float]:
    """The darker pixel is the darker paint, if it is darker by more than a threshold."""
    points, [picture] = located(task, pictures)
    pixels = np.maximum(np.asarray(picture), 1)  # black must not be divided by
    a, b = (float(((pixels[y, x] / 255) ** GAMMA).sum()) for x, y in points)
    return [b / a, a / b, ABOUT_THE_SAME]


def movement(task: Task, pictures: Pictures) -> list[float]:
    """How far each candidate lies from where the reference was."""
    (reference, *candidates), _ = located(task, pictures)
    return [math.dist(reference, at) for at in candidates]


def located(task: Task, pictures: Pictures) -> tuple[list[tuple[int, int]], Pictures]:
    """The x and y of REF, if any, and of A, B and so on; and the pictures, without markers that had to be found."""
    from benchlib.benchmarks.blink.markers import finding  # it loads SciPy too

    points = task.hidden.get("points")
    if not points:
        points, pictures = finding.unmarked(task, pictures)
    elif [picture.size for picture in pictures] != [images.to_pil(data).size for data in task.images]:
        raise NotMeasured("The images were resized, so the points are no longer where the task has them.")
    return [(point["x"], point["y"]) for point in points], pictures


@dataclass(frozen=True)
class Specialist:
    """A baseline that measures each choice, and answers with the one that measures `best`."""

    method: Callable[[Task, Pictures], list[float]]
    best: Callable[[list[float]], float]
    categories: Sequence[str]
    pictures: int  # how many images a question has
    source: str | Network  # what it measures with

    @property
    def weights(self) -> str | None:
        """The name of its pretrained model, if it has one. A run folder refuses to mix two."""
        return self.source.name if isinstance(self.source, Network) else None

    def __call__(self, task: Task, prompt: str, sent: Sequence[bytes]) -> Reply:
        return self.choose(task, self.measure(task, sent), prompt)

    def choose(self, task: Task, values: list[float], prompt: str) -> Reply:
        """The letter under which the prompt lists the best choice. They may be rotated."""
        letters = {fold(text): letter for letter, text in LISTED_CHOICE.findall(prompt)}
        _, choices = CATEGORIES[task.category]
        measured = {letters.get(fold(text), ""): value for text, value in zip(choices, values, strict=False)}
        if "" in measured:
            raise NotMeasured(f"This baseline needs the choices {choices}.")
        best = [letter for letter in measured if measured[letter] == self.best(values)]
        text = best[0] if len(best) == 1 else "Cannot tell: two choices measure the same."
        return Reply(text, served=self.weights or str(self.source))

    def measure(self, task: Task, sent: Sequence[bytes]) -> list[float]:
        """A number for each choice."""
        if task.category not in self.categories or len(sent) != self.pictures:
            kinds = " and ".join(self.categories)
            raise NotMeasured(f"This baseline does only {kinds}, with {self.pictures} separate image(s).")
        return self.method(task, list(map(images.to_pil, sent)))


SPECIALISTS = {
    "edges": Specialist(seam_mismatch, min, ["Jigsaw"], 3, "seam pixels"),
    "dinov2": Specialist(likeness, max, ["Visual_Similarity", "Art_Style"], 3, FEATURES),
    "depth": Specialist(nearness, max, ["Relative_Depth"], 1, DEPTH),
    "patches": Specialist(patch_mismatch, min, MATCHING, 2, "patch pixels"),
}
SHORTCUTS = {
    "lower": Specialist(lowness, max, ["Relative_Depth"], 1, "marker positions"),
    "darker": Specialist(darkness, max, ["Relative_Reflectance"], 1, "pixels at the markers"),
    "unmoved": Specialist(movement, min, MATCHING, 2, "marker positions"),
}
BASELINES = SPECIALISTS | SHORTCUTS

# For each specialist: its method, what each number belongs to, and which way the numbers run. None names a choice.
REPORTS = {
    "edges": (
        "A program put each piece into the hole of image 1, and measured the mean difference in colour "
        "between the pixels on the two sides of the seam, on a scale from 0 to 255.",
        ["Difference with image 2", "Difference with image 3"],
        "A smaller difference means that the picture continues more smoothly across the seam.",
    ),
    "dinov2": (
        "A vision network measured how much each of the other images resembles image 1, the reference, "
        "on a scale from -1 to 1.",
        ["Resemblance of image 2", "Resemblance of image 3"],
        "A larger number means that the two look more alike.",
    ),
    "depth": (
        "A depth network estimated the nearness of the surface at each marker.",
        ["Nearness at marker A", "Nearness at marker B"],
        "A larger number means a shorter distance from the camera.",
    ),
    "patches": (
        "A program compared the patch of pixels around marker REF in image 1 with the patch around each marker "
        "in image 2, and measured their mean difference in colour. Equal patches give 0.",
        [f"Difference at marker {label}" for label in "ABCD"],
        "A smaller difference means that the two patches look more alike.",
    ),
}


def named(name: str) -> Specialist:
    """The specialist or shortcut that follows `baseline:`."""
    if name not in BASELINES:
        raise unknown("baseline", name, BASELINES)
    return BASELINES[name]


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
    source = named(name).source
    if isinstance(source, Network):
        try:
            source.load()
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
    name = for_task(task)
    if name is None:
        raise NotMeasured(f"No specialist measures {task.category}.")
    return in_words(name, SPECIALISTS[name].measure(task, task.images))


def in_words(name: str, values: Sequence[float]) -> str:
    method, subjects, direction = REPORTS[name]
    lines = [f"{subject}: {number}" for subject, number in zip(subjects, rounded(values), strict=False)]
    return "\n".join([method, *lines, direction])


def rounded(values: Sequence[float]) -> list[str]:
    """The numbers with just enough decimals that different ones stay different."""
    for decimals in range(MIN_DECIMALS, MAX_DECIMALS + 1):
        short = [round(value, decimals) + 0.0 for value in values]  # adding zero turns -0.0 into 0.0
        if len(set(short)) == len(set(values)):
            break
    return [f"{value:.{decimals}f}" for value in short]
