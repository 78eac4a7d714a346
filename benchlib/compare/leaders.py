"""What a board shows, in a sentence or two."""

from typing import Any

import pandas as pd

from benchlib import stats
from benchlib.compare.board import Board
from benchlib.core import counted, first_few

ENOUGH = 0.9  # the share of a board's tasks that a view must keep, to stand for it


def main_view(board: Board) -> Board:
    """Choose the view that stands for a board.

    Args:
        board: A board from `boards`.

    Returns:
        The view in which all entries meet on the same tasks, if it keeps 90% of the tasks. Else group A.

    Example:
        >>> from benchlib import compare, files
        >>> compare.main_view(compare.boards(files.shipped("data", "runs", "256m"))[0])
        HumanEval-V (starter tasks): 2 entries
    """
    views = list(board.views())
    common = views[board.frame.group.nunique() :]
    if common and common[-1].frame.task_id.nunique() >= ENOUGH * board.frame.task_id.nunique():
        return common[-1]
    return views[0]


def headline(table: pd.DataFrame) -> str:
    """Say who leads a leaderboard, and whether the lead is more than luck.

    Args:
        table: A table from `leaderboard`.

    Returns:
        A sentence or two, which also name the entries that have no rank.

    Example:
        >>> from benchlib import compare, files
        >>> [board] = compare.boards(files.shipped("data", "runs", "256m"))
        >>> print(compare.headline(compare.leaderboard(board)))
        local:... has the highest of 2 scores, ...% (95% interval ...) on ... tasks, but a paired test cannot ...
    """
    ours = table.assign(lacks=stats.lacks(table))[table.source == "measured"]
    ranked = list(ours.dropna(subset="rank").itertuples())
    partial = list(ours.entry[ours["rank"].isna() & ours.score.notna()])
    unmeasured = list(ours.entry[ours.score.isna()])
    sentences = [_lead(ranked)] if ranked else []
    if ranked and ranked[0].lacks:
        sentences.append(f"That lacks {ranked[0].lacks}, so it is not comparable with a full score.")
    if partial:
        sentences.append(f"Not ranked, for lack of tasks: {first_few(partial)}.")
    if unmeasured:
        sentences.append(f"Nothing was measured for {first_few(unmeasured)}.")
    return " ".join(sentences)


def _lead(ranked: list[Any]) -> str:
    first = ranked[0]
    interval = f"95% interval {100 * first.low:.1f} to {100 * first.high:.1f}"
    score = f"{100 * first.score:.1f}% ({interval}) on {counted(first.tasks, 'task')}"
    if len(ranked) == 1:
        return f"{first.entry} scores {score}."
    level = [row.entry for row in ranked if round(row.score - first.score, 12) == 0]
    if len(level) > 1:
        return f"{first_few(level)} share the highest of {len(ranked)} scores, {100 * first.score:.1f}%."
    start = f"{first.entry} has the highest of {len(ranked)} scores, {score}"
    if first.tied_with:
        tied = [ranked[rank - 1].entry for rank in first.tied_with]
        return f"{start}, but a paired test cannot tell it from {first_few(tied)}."
    gap = f"{100 * (first.score - ranked[1].score):.1f} points ahead of {ranked[1].entry}"
    return f"{start}. It is {gap}, and a paired test tells it from every other ranked entry."
