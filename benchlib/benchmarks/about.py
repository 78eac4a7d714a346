"""What a benchmark says about itself in reports: its title, its paper and its caveats."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # pandas is slow to import
    import pandas as pd


def no_remarks(frame: "pd.DataFrame") -> list[str]:
    """The remarks of a benchmark that has none."""
    return []


@dataclass(frozen=True)
class Stages:
    """The experiments that tell seeing from coding. Each takes away part of the work.

    Attributes:
        titles: The title of each experiment, in the order in which they are shown.
        direct: The experiments in which a model solves a task from its picture.
        described: The one in which the model, or a coder, solves it from the model's own description.
        reference: The one in which it solves it from the reference description.
        published_with_coder: What the published figures call `described` when there is a coder.
        published_coder: The coder behind those figures.
    """

    titles: Mapping[str, str]
    direct: tuple[str, ...]
    described: str
    reference: str
    published_with_coder: str
    published_coder: str

    def coded_by(self, coder: str) -> str:
        """The title of the stage in which this coder is given the model's description."""
        return f"{self.titles[self.described]}, coded by {coder}"

    def kind(self, title: str) -> str | None:
        """Whether the stage with this title is "direct", "described" or "reference". None for another title."""
        if title in [self.titles[experiment] for experiment in self.direct]:
            return "direct"
        if title.startswith(self.titles[self.described]):
            return "described"
        return "reference" if title == self.titles[self.reference] else None


@dataclass(frozen=True)
class About:
    """A benchmark's description of itself. Each benchmark's package has one, as `ABOUT`.

    Attributes:
        title: Its name as its authors write it.
        paper: How to cite it, in a few words.
        remarks: Given a frame of its results, the lines that a reader of those scores should see.
        prompt_note: What a methods paragraph adds straight after "The prompt templates were benchlib's own".
            It brings its own leading comma, and has no full stop.
        versioned_keys: For each category whose answer key exists in several versions, the field of a run's
            `source` that holds the hash of that key.
        published_names: For a model that has one name in the authors' files of replies and another in their
            published table, the second name by the first.
        stages: Its experiments that tell seeing from coding, if it has them.
        any_set: Whether it stands for any set that a user brings. Each then has its title in its runs' `source`,
            and has no paper, no published figures and no authors' rules.
    """

    title: str
    paper: str | None = None
    remarks: Callable[["pd.DataFrame"], list[str]] = no_remarks
    prompt_note: str = ""
    versioned_keys: Mapping[str, str] = field(default_factory=dict)
    published_names: Mapping[str, str] = field(default_factory=dict)
    stages: Stages | None = None
    any_set: bool = False
