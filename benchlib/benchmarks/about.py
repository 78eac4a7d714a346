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
    """

    title: str
    paper: str | None = None
    remarks: Callable[["pd.DataFrame"], list[str]] = no_remarks
    prompt_note: str = ""
    versioned_keys: Mapping[str, str] = field(default_factory=dict)
