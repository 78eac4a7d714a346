"""Boards: the runs of one benchmark on one kind of data, and the tasks on which they can be set side by side."""

import collections
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from benchlib.runs import frames
from benchlib.runs.frames import Manifest
from benchlib.scoring import labels, stats

MAX_DISPUTED = 0.1  # of the tasks; past that, the entries with other tasks lack them


@dataclass(frozen=True, repr=False)
class Board:
    """The runs of one benchmark on one kind of data. Their results in `frame` have three more columns.

    An `entry` is one run in one setting. A `contest` is an experiment under one set of grading rules: only its
    entries are ranked together. An `item` is a task's id, made different where runs disagree on the task or its key.
    """

    title: str
    frame: pd.DataFrame
    manifests: Mapping[str, Manifest]

    def __repr__(self) -> str:
        return f"{self.title}: {self.frame.entry.nunique()} entries"

    @property
    def scores(self) -> pd.DataFrame:
        """Each run's last round, for `score` and `paired`. Only `entry` keeps things apart."""
        rows = self.frame[
            ["run", "round", "contest", "entry", "item", "cluster", "category", "average", "score"]
        ]
        return stats.last_round(rows).drop(columns=["run", "round"]).rename(columns={"item": "task_id"})

    @property
    def entries(self) -> pd.DataFrame:
        """What each entry is, the oldest first."""
        columns = ["contest", "model", "experiment", "setting", "run"]
        return self.frame[["entry", *columns]].drop_duplicates("entry").set_index("entry")


def board(title: str, manifests: Mapping[str, Manifest]) -> Board:
    """The board of these runs, which are given by folder, the oldest first."""
    frame = stats.scorable(frames.results(*manifests))
    frame = frame.drop(columns=["entry", "contest", "item"], errors="ignore")  # a tag may have such a name
    entries = frame[["run", "setting", "model", "experiment"]].drop_duplicates(["run", "setting"])
    rules = pd.DataFrame([manifests[run]["rules"] for run in entries.run], index=entries.index, dtype=object)
    rules = rules.where(rules.astype(bool) & rules.notna(), "off").astype(str)
    differing = [f"{name}=" + values for name, values in rules.items() if values.nunique() > 1]
    entries["contest"] = _joined(entries.experiment, *differing)
    telling = [entries.contest] if entries.contest.nunique() > 1 else []
    names = _joined(entries.model, *telling, entries.setting).set_axis(entries.run)
    for setting, own in names.groupby(entries.setting.to_numpy()):
        entries.loc[entries.setting == setting, "entry"] = labels.told_apart(own).to_numpy()
    return Board(title, frame.merge(entries).merge(labels.items(manifests)), manifests)


def _joined(*columns: Any) -> pd.Series:
    return pd.concat(columns, axis="columns").apply(
        lambda parts: " · ".join(filter(None, parts)), axis="columns"
    )


def on_usual_tasks(scores: pd.DataFrame) -> pd.DataFrame:
    """The `scores` of a board's entries on the tasks that most were asked. What an entry lacks is not measured.

    Among equals, the larger set of tasks is taken. A few tasks on whose key or content the entries disagree
    are left out for all.
    """
    asked = collections.Counter(
        frozenset(own.unique()) for _, own in scores.groupby("entry", sort=False).task_id
    )
    usual = max(asked, key=lambda items: (asked[items], len(items)))
    tasks = scores.drop_duplicates("task_id").drop(columns=["entry", "score"])
    is_disputed = tasks.task_id.str.replace(r" \(version \d+\)$", "", regex=True).duplicated(keep=False)
    is_usual = tasks.task_id.isin(usual)
    if is_disputed[is_usual].mean() <= MAX_DISPUTED:
        is_usual &= ~is_disputed
    every = scores[["entry"]].drop_duplicates().merge(tasks[is_usual], how="cross")
    return every.merge(scores[["entry", "task_id", "score"]], how="left")
