"""Picks the runs that can be read together, task by task. docs/analysis.md gives the rules."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from benchlib import files
from benchlib.compare import asked
from benchlib.compare.board import Board, boards
from benchlib.errors import BenchlibError, counted, first_few, unknown
from benchlib.runs import frames
from benchlib.runs.folder import Manifest


@dataclass(frozen=True, repr=False)
class Pool:
    """Runs of one benchmark on the same tasks. `pool` makes one."""

    title: str
    frame: pd.DataFrame  # each run's last round; the column `entry` names a run and setting
    manifests: Mapping[str, Manifest]  # by the value of the column `run`
    notes: list[str]  # what was left out, and how the rest differs


def pool(
    *folders: files.PathLike,
    board: str | None = None,
    tag: str | None = None,
    leave_out: Sequence[str] = (),
    coverage: float = 0.9,
) -> Pool:
    """Read runs, and keep those that can be set side by side on each task.

    Args:
        *folders: Folders with runs at or below them.
        board: The title of a board, such as "BLINK val". By default the one with the most entries.
        tag: Keep only the runs that have this tag.
        leave_out: Experiments, settings and models to do without. "baseline:" stands for every baseline.
        coverage: The share of the tasks that an entry must have measured, with the same question and key.

    Returns:
        The results on the tasks that most entries were asked, and notes on all that is not among them.

    Example:
        >>> from benchlib import files
        >>> from benchlib.compare.pooling import pool
        >>> found = pool(files.shipped("data", "runs", "256m"), leave_out=["gt_t2c"])
        >>> found.title, list(found.frame.experiment.unique())
        ('HumanEval-V (starter tasks)', ['v2c'])
    """
    if not 0 < coverage <= 1:
        raise BenchlibError(f"coverage is a share of the tasks, above 0 and at most 1, not {coverage}.")
    found = boards(*folders)
    chosen = _choose(found, board, tag)
    others = [other.title for other in found if other is not chosen]
    notes = [f"Only {chosen.title} is read. Set `board` for {first_few(others)}."] if others else []

    rows = chosen.final
    if tag:
        is_tagged = rows.run.isin(_tagged(chosen, tag))
        notes += _left_out(rows[~is_tagged], f"for lack of the tag {tag}")
        rows = rows[is_tagged]
    kind = rows.model.str.partition(":")[0] + ":"
    is_unwanted = rows[["experiment", "setting", "model"]].assign(kind=kind).isin(leave_out).any(axis=1)
    if is_unwanted.all():
        raise BenchlibError(f"`leave_out` ({', '.join(leave_out)}) leaves no run of {chosen.title}.")
    notes += _left_out(rows[is_unwanted], "by `leave_out`")

    rows, lacking = _on_usual_tasks(rows[~is_unwanted], coverage)
    notes += [*lacking, *_differences(chosen, rows), *asked.seed_overlaps(rows.run.unique())]
    return Pool(chosen.title, frames.without_texts(rows).reset_index(drop=True), chosen.manifests, notes)


def _tagged(board: Board, tag: str | None) -> list[str]:
    """The board's runs that have the tag. Without a tag, all."""
    manifests = board.manifests
    return [run for run in manifests if not tag or manifests[run].get("tags", {}).get(tag) is not None]


def _choose(found: list[Board], title: str | None, tag: str | None) -> Board:
    if title:
        titles = [board.title for board in found]
        found = [board for board in found if board.title.lower() == title.lower()]
        if not found:
            raise unknown("board", title, titles)
    chosen = max(
        found, key=lambda board: board.frame.entry[board.frame.run.isin(_tagged(board, tag))].nunique()
    )
    if not _tagged(chosen, tag):
        known = {name for board in found for run in board.manifests.values() for name in run.get("tags", {})}
        if known - {tag}:
            raise unknown("tag", tag, sorted(known - {tag}))
        raise BenchlibError(f"No run has the tag {tag}. Give each its own: -p tags '{{\"{tag}\": 1000}}'.")
    return chosen


def _on_usual_tasks(rows: pd.DataFrame, coverage: float) -> tuple[pd.DataFrame, list[str]]:
    """The entries that have measured enough of the usual tasks, on those tasks, and notes on the rest."""
    measured = rows.dropna(subset="score").drop_duplicates(["entry", "item"])
    if measured.empty:
        raise BenchlibError("No sample of these runs has a score, so there is nothing to analyse.")
    usual = _usual_items(rows[rows.entry.isin(measured.entry)])
    entries_by_item = measured["item"][measured["item"].isin(usual)].value_counts()
    if entries_by_item.empty:
        raise BenchlibError("The tasks that most runs were asked have no score.")
    items = entries_by_item.index[entries_by_item >= entries_by_item.max() / 2]

    share = measured["item"].isin(items).groupby(measured.entry).sum() / len(items)
    has_enough = rows.entry.map(share) >= coverage
    reason = f"for measuring under {100 * coverage:g}% of these {counted(len(items), 'task')} with this key"
    if not has_enough.any():
        raise BenchlibError(f"Every run is left out {reason}. Lower `coverage`.")
    notes = _left_out(rows[~has_enough], reason)
    rows = rows[has_enough]
    is_usual = rows["item"].isin(items)
    if not is_usual.all():
        rest = rows[~is_usual]
        notes.append(
            f"Left out: {counted(rest.task_id.nunique(), 'task')} of {first_few(list(rest.entry.unique()))} "
            "that most entries have not measured, or have with another question or key."
        )
    return rows[is_usual], notes


def _usual_items(rows: pd.DataFrame) -> frozenset[str]:
    """The set of tasks that the most entries were asked. Among equals, the largest."""
    entries_by_set = Counter(frozenset(items) for _, items in rows.groupby("entry", sort=False)["item"])
    return max(entries_by_set, key=lambda items: (entries_by_set[items], len(items)))


def _left_out(rows: pd.DataFrame, reason: str) -> list[str]:
    entries = list(rows.entry.unique())
    return [f"Left out {reason}: {first_few(entries)}."] if entries else []


def _differences(board: Board, rows: pd.DataFrame) -> list[str]:
    """How the entries differ in their tasks, keys, prompts and rules."""
    if rows.group.nunique() == 1:
        return []
    first = board.frame.entry[board.frame.group == "A"].iloc[0]
    return [
        f"{first_few(list(entries.unique()))}: differs from {first} in {board.differences[str(group)]}."
        for group, entries in rows.groupby("group").entry
        if group != "A"
    ]
