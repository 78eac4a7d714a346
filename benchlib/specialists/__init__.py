"""Small programs that each do one kind of BLINK question, as `baseline:edges`, `baseline:dinov2` and `baseline:depth`.

They see the images as they were sent. A question of another kind is not measured.
"""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module

from benchlib import images
from benchlib.core import Baseline, NotMeasured, Reply, Task
from benchlib.readers import fold

PIECES = ("the second image", "the third image")
MODELS = {  # for each method that has one: the variable that overrides its model, and the default
    "likeness": ("BENCHLIB_FEATURE_MODEL", "facebook/dinov2-small"),
    "nearness": ("BENCHLIB_DEPTH_MODEL", "depth-anything/Depth-Anything-V2-Small-hf"),
}


def weights(method: str) -> str:
    variable, default = MODELS[method]
    return os.environ.get(variable) or default


@dataclass(frozen=True)
class Specialist:
    function: str  # in `methods`; it gives a number for each choice, and the highest wins
    categories: Sequence[str]
    pictures: int
    choices: Sequence[str]

    @property
    def weights(self) -> str | None:
        """The model behind it, which makes a run a different run."""
        return weights(self.function) if self.function in MODELS else None

    def __call__(self, task: Task, prompt: str, sent: Sequence[bytes]) -> Reply:
        if task.category not in self.categories:
            raise NotMeasured(f"This specialist does only {' and '.join(self.categories)}.")
        if len(sent) != self.pictures:
            raise NotMeasured(
                f"This specialist needs {self.pictures} separate image(s), and got {len(sent)}."
            )
        # The prompt decides the letters, since an experiment may have reordered the choices.
        letters = {fold(text): letter for letter, text in re.findall(r"^(\([A-Z]\)) (.+)$", prompt, re.M)}
        if not all(fold(choice) in letters for choice in self.choices):
            raise NotMeasured(f"This specialist needs the choices {' and '.join(map(repr, self.choices))}.")
        method = getattr(import_module("benchlib.specialists.methods"), self.function)
        (first, second), served = method(task, [images.to_pil(data) for data in sent])
        if not (first > second or second > first):
            return Reply("Cannot tell: the two measure the same.", served=served)
        return Reply(letters[fold(self.choices[int(second > first)])], served=served)


BASELINES: dict[str, Baseline] = {
    "edges": Specialist("seam_fit", ["Jigsaw"], 3, PIECES),
    "dinov2": Specialist("likeness", ["Visual_Similarity", "Art_Style"], 3, PIECES),
    "depth": Specialist("nearness", ["Relative_Depth"], 1, ["A is closer", "B is closer"]),
}
