"""A baseline that measures each choice of a question, and answers with the one that measures highest."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from benchlib import files, images
from benchlib.core import NotMeasured, Reply, Task
from benchlib.readers import fold
from benchlib.specialists.checkpoints import MODELS, weights
from benchlib.specialists.reports import Report

if TYPE_CHECKING:
    from benchlib.specialists.methods import Measures

LISTED_CHOICE = re.compile(r"^(\([A-Z]\)) (.+)$", re.MULTILINE)
_measured: dict[str, "Measures"] = {}  # all that this process has measured, by the hash of what it depends on


@dataclass(frozen=True)
class Specialist:
    """A baseline that measures each choice, and answers with the one that measures highest."""

    function: str  # the name of its method in `methods.METHODS`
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

    def measure(self, task: Task, sent: Sequence[bytes]) -> "Measures":
        """A number for each choice. The same images and points are measured only once."""
        from benchlib.specialists.methods import METHODS  # it loads SciPy, which loading BLINK does not need

        if task.category not in self.categories:
            raise NotMeasured(f"This baseline does only {' and '.join(self.categories)}.")
        if len(sent) != self.pictures:
            raise NotMeasured(f"This baseline needs {self.pictures} separate image(s), and got {len(sent)}.")
        hashes = [hashlib.sha256(data).hexdigest() for data in sent]
        key = files.digest([self.function, self.weights, hashes, task.hidden.get("points")])
        if key not in _measured:
            _measured[key] = METHODS[self.function](task, [images.to_pil(data) for data in sent])
        return _measured[key]


def _letters(prompt: str, choices: Sequence[str]) -> list[str]:
    """Each choice's letter, read from the prompt, since an experiment may have reordered the choices."""
    letters = {fold(text): letter for letter, text in LISTED_CHOICE.findall(prompt)}
    if not all(fold(choice) in letters for choice in choices):
        raise NotMeasured(f"This baseline needs the choices {' and '.join(map(repr, choices))}.")
    return [letters[fold(choice)] for choice in choices]
