"""Shows a task with a column of cards for each run."""

from dataclasses import dataclass

import pandas as pd

from benchlib import benchmarks, show
from benchlib.cards import card
from benchlib.core import BenchlibError
from benchlib.naming import told_apart
from benchlib.runs import frames

ALL = "all"  # a menu's option that filters nothing
TOLERANCE = 1e-9  # runs disagree on a task if their mean scores differ by more


@dataclass(frozen=True)
class Column:
    """The cards of one run on one task, for the template `explore/columns.html`."""

    name: str | None  # the run's; None if it does not have the task
    cards: list[show.Html]
    left_out: int  # the number of its rows that have no card


def named(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with a column `name` that tells its runs apart, and `task_set`, within which ids name one task."""
    if frame.empty:
        raise BenchlibError("There are no rows to show.")
    runs = frame.drop_duplicates("run").set_index("run", drop=False)
    sets = runs.run.map(_title)
    names = runs.model + " · " + runs.experiment
    if sets.nunique() > runs.benchmark.nunique():
        names = sets + " · " + names
    names = told_apart(names)
    return frame.assign(name=frame.run.map(names), task_set=frame.run.map(sets)).reset_index(drop=True)


def _title(run: str) -> str:
    manifest = frames.manifest(run)
    return benchmarks.title(manifest["benchmark"], manifest["source"])


def column(rows: pd.DataFrame, most: int) -> Column:
    """At most `most` cards for one run's rows of one task. They repeat no image."""
    rows = rows[~rows.carried]
    # One of each status first, so that a rare pass is not among those left out.
    turns = rows.groupby("status").cumcount().sort_values(kind="stable")
    picked = rows.loc[turns.index[:most].sort_values()]
    shown: set[str] = set()
    return Column(
        name=rows.name.iloc[0] if len(rows) else None,
        cards=[show.Html(card(row, shown)) for row in picked.to_dict("records")],
        left_out=len(rows) - len(picked),
    )
