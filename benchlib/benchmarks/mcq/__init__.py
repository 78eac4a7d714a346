"""Any multiple-choice set: readers in front of the code in `benchlib.choices`. docs/mcq.md is the manual.

`sources` finds the tables, `reading` reads a row with `columns`, `cells` and `pictures`, `questions` makes the tasks
with `keys`, and `building` the Benchmark.
"""

from collections.abc import Callable
from pathlib import Path

import pandas as pd

from benchlib.benchmarks.about import About
from benchlib.benchmarks.mcq import rotations
from benchlib.benchmarks.mcq.building import RULES, build
from benchlib.benchmarks.mcq.exchange import READS_TABLES, read_replies
from benchlib.benchmarks.mcq.loading import load
from benchlib.benchmarks.mcq.placing import interleave
from benchlib.benchmarks.mcq.rotations import all_right
from benchlib.choices.controls import consistency, one_letter_remarks, shortcuts
from benchlib.choices.questions import side_by_side

__all__ = [
    "ABOUT",
    "EXPORTS",
    "READS_TABLES",
    "RULES",
    "RUNS_NO_CODE",
    "all_right",
    "build",
    "consistency",
    "interleave",
    "load",
    "published",
    "read_replies",
    "remarks",
    "shortcuts",
    "side_by_side",
]

EXPORTS: dict[str, Callable[[Path, Path], list[Path]]] = {}


def published() -> pd.DataFrame:
    """No rows: benchlib holds no figures for a user's set."""
    return pd.DataFrame(columns=["model", "score"])


def remarks(frame: pd.DataFrame) -> list[str]:
    """The scores with every rotation right, and a warning for each model that nearly always gives one letter."""
    return [*rotations.remarks(frame), *one_letter_remarks(frame)]


RUNS_NO_CODE = True
ABOUT = About(title="mcq", remarks=remarks, any_set=True)
