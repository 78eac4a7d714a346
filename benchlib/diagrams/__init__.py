"""Twin tasks in the manner of HumanEval-V, made from a seed.

A **family** is a signature with several rules. A **drawing** of a family gives it example inputs and test
inputs, and has one **twin** for each rule. Drawings are numbered from 0, and take the families in turn.
Each depends only on its number and the seed, so a larger count adds to a smaller.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from benchlib.core import unknown
from benchlib.diagrams import cases, sheet, texts
from benchlib.diagrams.families import FAMILIES
from benchlib.diagrams.family import Arguments, Family, Rule

__all__ = ["FAMILIES", "Twin", "drawing", "find", "origin"]

TWIN_ID = re.compile(r"(?P<family>\w+)-(?P<turn>[1-9]\d{0,5})(-seed(?P<seed>\d{1,10}))?-\w+")


@dataclass(frozen=True)
class Twin:
    """One rule of a drawn family. The twins of a drawing have the same `cluster`, `examples` and `cases`."""

    family: Family
    rule: Rule
    cluster: str
    examples: Sequence[Arguments]
    cases: Sequence[Arguments]

    @property
    def id(self) -> str:
        """Such as `shaded_sum-1-border`."""
        return f"{self.cluster}-{self.rule.__name__}"

    def signature(self) -> str:
        """The head and docstring of the function to write."""
        return texts.signature(self.family)

    def reference(self) -> str:
        """Code that passes the tests."""
        return texts.reference(self.family, self.rule)

    def rule_in_words(self) -> str:
        """What sets it apart from its twins."""
        return texts.in_words(self.rule)

    def description(self) -> str:
        """The diagram in words."""
        return texts.description(self.family, self.rule, self.examples)

    def tests(self) -> str:
        """A script that the solution of every other twin fails."""
        return texts.script(self.family, self.rule, self.cases)

    def diagram(self) -> bytes:
        """The content of a PNG file."""
        return sheet.diagram(self.family, self.rule, self.examples)


def drawing(number: int, seed: int = 0) -> list[Twin]:
    """The twins of one drawn family.

    Example:
        >>> from benchlib import diagrams
        >>> [twin.id for twin in diagrams.drawing(0, seed=7)][:2]
        ['shaded_sum-1-seed7-border', 'shaded_sum-1-seed7-diagonals']
    """
    turn, place = divmod(number, len(FAMILIES))
    family = FAMILIES[place]
    cluster = f"{family.name}-{turn + 1}"
    if seed:
        cluster += f"-seed{seed}"
    random = Random(cluster)
    examples = cases.examples(family, random)
    tests = cases.tests(family, random, examples)
    return [Twin(family, rule, cluster, examples, tests) for rule in family.rules]


def origin(twin_id: str) -> tuple[int, int] | None:
    """The number and the seed of the drawing that has a twin with this id. None for any other id."""
    names = [family.name for family in FAMILIES]
    found = TWIN_ID.fullmatch(twin_id)
    if not found or found["family"] not in names:
        return None
    number = (int(found["turn"]) - 1) * len(names) + names.index(found["family"])
    return number, int(found["seed"] or 0)


def find(twin_id: str) -> Twin:
    """The twin with this id."""
    number_and_seed = origin(twin_id)
    candidates = drawing(*number_and_seed) if number_and_seed else []
    for twin in candidates:
        if twin.id == twin_id:
            return twin
    raise unknown("twin", twin_id, [twin.id for twin in candidates])
