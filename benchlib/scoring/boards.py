"""Boards: the runs of one benchmark on one kind of data, and the tasks on which they can be set side by side."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from benchlib.runs import frames
from benchlib.runs.frames import Manifest
from benchlib.scoring import labels, stats


@dataclass(frozen=True, repr=False)
class Board:
    """The runs of one benchmark on one kind of data. Their results in `frame` have three more columns.

    An `entry` is one run in one setting. A `contest` is an experiment on one set of tasks, under one set of rules:
    only its entries are ranked together. An `item` is a task's id, made different where runs disagree on the task.
    """

    title: str
    frame: pd.DataFrame
    manifests: Mapping[str, Manifest]
    entries: pd.DataFrame  # what each entry is, the oldest first; its `name` leaves out the contest

    def __repr__(self) -> str:
        return f"{self.title}: {len(self.entries)} entries"

    @cached_property
    def scores(self) -> pd.DataFrame:
        """Each run's last round, for `score` and `paired`. Only `entry` keeps things apart."""
        rows = stats.last_round(frames.without_texts(self.frame)).assign(task_id=self.frame["item"])
        return rows[["contest", "entry", "task_id", "cluster", "category", "average", "score"]]

    @cached_property
    def usual(self) -> pd.DataFrame:
        """The `scores` on each contest's usual tasks. What an entry lacks of those is not measured."""
        return pd.concat(_on_usual_tasks(rows) for _, rows in self.scores.groupby("contest", sort=False))

    @cached_property
    def tasks(self) -> dict[Hashable, pd.DataFrame]:
        """Each entry's score on each of its tasks."""
        return dict(list(stats.per_task(self.scores, ["entry"]).groupby("entry")))


def board(title: str, manifests: Mapping[str, Manifest]) -> Board:
    """The board of these runs, which are given by folder, the oldest first."""
    items = labels.items(manifests)
    contests = labels.contests(manifests, items)
    found = [
        (contests[run], about["model"], about["experiment"], setting, run)
        for run, about in manifests.items()
        for setting in about["settings"]
    ]
    entries = pd.DataFrame(found, columns=["contest", "model", "experiment", "setting", "run"])
    contest = " · " + entries.contest if contests.nunique() > 1 else ""
    names = (entries.model + contest + " · " + entries.setting).str.removesuffix(" · ").set_axis(entries.run)
    entries["entry"] = list(names.groupby(entries.setting.to_numpy()).transform(labels.told_apart))
    frame = stats.scorable(frames.results(*manifests))
    frame = frame.drop(columns=["entry", "contest", "item"], errors="ignore")  # a tag may have such a name
    frame = entries.merge(frame).merge(items)
    entries["name"] = [row.entry.replace(f" · {row.contest}", "", 1) for row in entries.itertuples()]
    return Board(title, frame, manifests, entries.set_index("entry"))


def _on_usual_tasks(scores: pd.DataFrame) -> pd.DataFrame:
    """The usual set of tasks is the one with the most results. A task on which entries disagree is left out."""
    asked = [set(own.tolist()) for _, own in scores.groupby("entry", sort=False).task_id]
    usual = max(asked, key=lambda items: asked.count(items) * len(items))
    tasks = scores.drop_duplicates("task_id").drop(columns=["entry", "score"])
    is_disputed = tasks.task_id.str.replace(r" \(version \d+\)$", "", regex=True).duplicated(keep=False)
    is_kept = tasks.task_id.isin(usual) & ~is_disputed
    every = scores[["entry"]].drop_duplicates().merge(tasks[is_kept], how="cross")
    return every.merge(scores[["entry", "task_id", "score"]], how="left")
