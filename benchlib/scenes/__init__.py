"""Questions in the manner of BLINK, made from a seed, with exact answers.

A question depends only on its kind, its number and the seed, so a larger count adds to a smaller.
The answers take the letters in turn. In every second round of the letters, the questions are tricky:
the kind's usual shortcut, such as "lower is nearer", gives the wrong answer.
"""

import functools
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from benchlib import images
from benchlib.choices.questions import question
from benchlib.core import Task
from benchlib.overlay.drawing import draw
from benchlib.scenes import photos, questions

CREDIT = (
    "The stereo photos are from the Middlebury 2014 data set (Scharstein et al.), by way of scikit-image."
)


@dataclass(frozen=True)
class Kind:
    """One way to make questions of a category."""

    category: str
    origin: str  # "scene" or "photo"
    make: Callable[[np.random.Generator, int, bool], questions.Draft]  # given the answer, and whether tricky
    choices: int  # how many a question has
    starter: int  # how many of it the starter set has

    def id(self, number: int, seed: int = 0) -> str:
        """The question's id, which also seeds its random numbers."""
        seed_part = f"_seed{seed}" if seed else ""
        return f"starter_{self.category}_{self.origin}{seed_part}_{number + 1}"

    def task(self, number: int, seed: int = 0) -> Task:
        """The question, with its points in `hidden["points"]` and not yet drawn."""
        task_id = self.id(number, seed)
        rng = np.random.default_rng(zlib.crc32(task_id.encode()))
        round_of_letters, answer = divmod(number, self.choices)
        tricky = round_of_letters % 2 == 1
        draft = self.make(rng, answer, tricky)
        pictures = [images.to_bytes(image) for image in draft.images]
        task = question(task_id, self.category, draft.text, draft.choices, answer, pictures)
        return replace(task, hidden={**task.hidden, "points": draft.points})


MARKED = [
    Kind("Relative_Depth", "scene", questions.depth, 2, 4),
    Kind("Relative_Depth", "photo", photos.depth, 2, 2),
    Kind("Relative_Reflectance", "scene", questions.reflectance, 3, 6),
    Kind("Visual_Correspondence", "scene", questions.correspondence, 4, 4),
    Kind("Visual_Correspondence", "photo", photos.correspondence, 4, 4),
]
UNMARKED = [
    Kind("Counting", "scene", questions.counting, 4, 4),
    Kind("Jigsaw", "photo", photos.jigsaw, 2, 4),
    Kind("Spatial_Relation", "scene", questions.spatial, 2, 4),
    Kind("Object_Localization", "scene", questions.localization, 2, 4),
]


def starter_tasks() -> list[Task]:
    """The starter set of `blink`, with its markers drawn in as BLINK's are."""
    return list(_starter())


@functools.cache
def _starter() -> Sequence[Task]:
    tasks = [kind.task(number) for kind in MARKED + UNMARKED for number in range(kind.starter)]
    return [replace(task, images=draw(task)) if task.hidden["points"] else task for task in tasks]
