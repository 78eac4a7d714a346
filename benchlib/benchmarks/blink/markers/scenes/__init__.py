"""Questions in the manner of BLINK, made from a seed, with exact answers.

A question depends only on its kind, its number and the seed, so a larger count adds to a smaller.
The answers take the letters in turn. In every second round of the letters, the questions are tricky:
the kind's usual shortcut, such as "lower is nearer", gives the wrong answer.
"""

import functools
import re
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from benchlib.benchmarks import selection
from benchlib.benchmarks.blink.markers.drawing import draw
from benchlib.benchmarks.blink.markers.scenes import photos, questions
from benchlib.benchmarks.blink.wording import PROBE
from benchlib.choices.questions import question
from benchlib.core import BenchlibError, Task
from benchlib.files.images import to_bytes

CREDIT = (
    "The stereo photos are from the Middlebury 2014 data set (Scharstein et al.), by way of scikit-image."
)


@dataclass(frozen=True)
class Kind:
    """One way to make questions of a category."""

    category: str
    origin: str  # "scene" or "photo", or what a probe shows
    make: Callable[[np.random.Generator, int, bool], questions.Draft]  # given the answer, and whether tricky
    choices: int  # how many a question has
    starter: int  # how many of it the starter set has

    def task(self, number: int, seed: int = 0) -> Task:
        """The question, with its points in `hidden["points"]` and not yet drawn."""
        return self.task_and_facts(number, seed)[0]

    def task_and_facts(self, number: int, seed: int) -> tuple[Task, str]:
        """The question as `task` gives it, and the facts that decide it."""
        seed_part = f"_seed{seed}" if seed else ""
        task_id = f"starter_{self.category}_{self.origin}{seed_part}_{number + 1}"
        rng = np.random.default_rng(zlib.crc32(task_id.encode()))
        round_of_letters, answer = divmod(number, self.choices)
        text, choices, pictures, facts, points, prompt = self.make(rng, answer, round_of_letters % 2 == 1)
        images = list(map(to_bytes, pictures))
        task = question(task_id, self.category, text, choices, answer, images, prompt, {"points": points})
        return task, "\n".join(facts)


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
PROBES = [Kind(PROBE, noun, functools.partial(questions.probe, noun), 4, 12) for noun in ("digit", "shape")]
KINDS = {(kind.category, kind.origin): kind for kind in MARKED + UNMARKED + PROBES}
ID = re.compile(r"starter_(?P<category>\w+?)_(?P<origin>[a-z]+)(_seed(?P<seed>\d+))?_(?P<number>\d+)")


def generate(categories: selection.Names, count: int | None, seed: int) -> list[Task]:
    """`count` questions of each kind, or the starter set, with markers. The probe is there only if it is named."""
    kinds = MARKED + UNMARKED
    if categories:
        wanted = selection.names(categories, sorted({category for category, _ in KINDS}), "category")
        kinds = [kind for kind in KINDS.values() if kind.category in wanted]
    return [_drawn(kind, number, seed)[0] for kind in kinds for number in range(count or kind.starter)]


def facts_of(task_id: str) -> str:
    """The facts that decide a generated question, as text. They are no part of the task, so no run stores them."""
    named = ID.fullmatch(task_id)
    if not named or not (kind := KINDS.get((named["category"], named["origin"]))):
        raise BenchlibError(f"{task_id} is not the id of a generated question.")
    return _drawn(kind, int(named["number"]) - 1, int(named["seed"] or 0))[1]


@functools.cache
def _drawn(kind: Kind, number: int, seed: int) -> tuple[Task, str]:
    task, facts = kind.task_and_facts(number, seed)
    return replace(task, images=draw(task)) if task.hidden["points"] else task, facts
