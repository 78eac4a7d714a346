"""Boards: the runs of one benchmark on one kind of data, and the tasks on which they can be set side by side."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import pandas as pd

from benchlib.core import BenchlibError, counted, first_few, unknown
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


# The runs that can be read together, task by task

NAMES = ["model", "experiment", "setting"]
HARMLESS = ["seed", "repeat", "samples", "endpoint"]  # runs that differ in these need no note


class Pool(NamedTuple):
    """Runs of one benchmark on the same tasks."""

    title: str
    frame: pd.DataFrame  # each run's last round
    facts: pd.DataFrame  # all that may tell the entries apart, as text
    notes: list[str]  # what was left out, and how the rest differs


def pool(
    boards: Sequence[Board], title: str | None, leave_out: Sequence[str], coverage: float, tag: str = ""
) -> Pool:
    """The entries of one board that can be set side by side, on the tasks that most have measured.

    Args:
        boards: Boards from `boards`.
        title: Which board, such as "BLINK val". None takes the one with the most entries.
        leave_out: Experiments, settings and models to do without. "baseline:" stands for every baseline.
        coverage: The share of the tasks that an entry must have measured.
        tag: Keep only the runs that have this tag.
    """
    if not 0 < coverage <= 1:
        raise BenchlibError(f"coverage is a share of the tasks, above 0 and at most 1, not {coverage}.")
    named = [board for board in boards if not title or board.title.lower() == title.lower()]
    if not named:
        raise unknown("board", title, [board.title for board in boards])
    board = max(named, key=lambda board: _is_tagged(board, tag).sum())
    notes = [f"Set `board` to read {other.title} instead." for other in boards if other is not board]

    def keep(entries: pd.DataFrame, stays: pd.Series, reason: str) -> pd.DataFrame:
        if not stays.any():
            raise BenchlibError(f"Every run of {board.title} is left out {reason}.")
        if not stays.all():
            notes.append(f"Left out {reason}: {first_few(list(entries.index[~stays]))}.")
        return entries[stays]

    entries = keep(board.entries, _is_tagged(board, tag), f"for lack of the tag {tag}")
    kinds = entries[NAMES].assign(kind=entries.model.str.partition(":")[0] + ":")
    entries = keep(entries, ~kinds.isin(leave_out).any(axis="columns"), "by `leave_out`")
    measured = board.scores.pivot_table("score", "task_id", "entry").filter(entries.index).notna()
    usual = measured[measured.mean(axis="columns") > 0.5]
    reason = f"for measuring under {coverage:.0%} (`coverage`) of the {counted(len(usual), 'usual task')}"
    entries = keep(entries, usual.mean().reindex(entries.index) >= coverage, reason)

    rows = stats.last_round(frames.without_texts(board.frame[board.frame.entry.isin(entries.index)]))
    is_usual = rows["item"].isin(usual.index)
    if rest := rows.task_id[~is_usual].nunique():
        notes.append(f"Left out {counted(rest, 'task')} that most runs lack, or whose content or key varies.")
    facts = labels.facts(list(entries.run)).loc[entries.run].set_axis(entries.index)
    if differing := [name for name in facts if name not in (tag, *HARMLESS) and facts[name].nunique() > 1]:
        notes.append(f"The runs also differ in {', '.join(differing)}.")
    return Pool(board.title, rows[is_usual], facts.assign(**entries[NAMES]), notes)


def _is_tagged(board: Board, tag: str) -> pd.Series:
    return board.entries.run.map(lambda run: not tag or tag in board.manifests[run].get("tags", {}))
