"""Picks the runs that can be read together, task by task."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from benchlib.core import BenchlibError, counted, first_few, unknown
from benchlib.runs import frames
from benchlib.scoring import labels, stats
from benchlib.scoring.boards import Board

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
