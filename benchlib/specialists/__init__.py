"""Small programs that each do one kind of BLINK question, as `baseline:edges`, `baseline:dinov2` and `baseline:depth`.

They see the images as they were sent. A question of another kind is not measured.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from benchlib import images
from benchlib.core import Baseline, NotMeasured, Reply, Task
from benchlib.readers import fold
from benchlib.specialists.checkpoints import MODELS, weights

__all__ = ["BASELINES", "MODELS", "PIECES", "Specialist", "weights"]

PIECES = ("the second image", "the third image")
LISTED_CHOICE = re.compile(r"^(\([A-Z]\)) (.+)$", re.MULTILINE)


@dataclass(frozen=True)
class Specialist:
    """A baseline that measures each of two choices, and answers with the one that measures higher."""

    function: str  # the name of its method in `methods.METHODS`
    categories: Sequence[str]
    pictures: int  # how many images a question has
    choices: Sequence[str]

    @property
    def weights(self) -> str | None:
        """The name of its pretrained model, if it has one. A run folder refuses to mix two."""
        return weights(self.function) if self.function in MODELS else None

    def __call__(self, task: Task, prompt: str, sent: Sequence[bytes]) -> Reply:
        from benchlib.specialists.methods import METHODS  # it loads SciPy, which loading BLINK does not need

        if task.category not in self.categories:
            raise NotMeasured(f"This specialist does only {' and '.join(self.categories)}.")
        if len(sent) != self.pictures:
            raise NotMeasured(
                f"This specialist needs {self.pictures} separate image(s), and got {len(sent)}."
            )
        letters = self._letters(prompt)
        measure = METHODS[self.function]
        (first, second), served = measure(task, [images.to_pil(data) for data in sent])
        if first > second:
            return Reply(letters[0], served=served)
        if second > first:
            return Reply(letters[1], served=served)
        return Reply("Cannot tell: the two measure the same.", served=served)

    def _letters(self, prompt: str) -> list[str]:
        """Each choice's letter, read from the prompt, since an experiment may have reordered the choices."""
        letters = {fold(text): letter for letter, text in LISTED_CHOICE.findall(prompt)}
        if not all(fold(choice) in letters for choice in self.choices):
            raise NotMeasured(f"This specialist needs the choices {' and '.join(map(repr, self.choices))}.")
        return [letters[fold(choice)] for choice in self.choices]


BASELINES: dict[str, Baseline] = {
    "edges": Specialist("seam_fit", ["Jigsaw"], 3, PIECES),
    "dinov2": Specialist("likeness", ["Visual_Similarity", "Art_Style"], 3, PIECES),
    "depth": Specialist("nearness", ["Relative_Depth"], 1, ["A is closer", "B is closer"]),
}
