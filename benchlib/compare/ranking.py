"""Leaderboards: a board's entries in order, with the ties among them."""

import itertools
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd

from benchlib import stats
from benchlib.compare.board import Board
from benchlib.compare.differences import LEVEL, difference, holm, paired
from benchlib.compare.published import with_published
from benchlib.core import BenchlibError, unknown


def leaderboard(board: Board, k: int = 1) -> pd.DataFrame:
    """Rank a board's entries by pass@k. Every pair is tested, with Holm's correction over all pairs.

    Args:
        board: A board from `boards`, or one of its `views`.
        k: The k of pass@k. For 1, the score is the mean.

    Returns:
        The entries, best first, among the published figures, which have no rank or interval. `tied_with`
        lists the ranks from which an entry cannot be told apart, and `p_next` is the adjusted p against the
        next rank. `published` is the authors' figure for an entry that was imported under their name for a
        model. An entry that has not measured a task which another has comes last, with no rank, and `lacks`
        says what it lacks. If every score lacks tasks, no published figure is listed. Where the published
        figures are means over some categories, `published_as` says so.
        The table is empty if no entry has a pass@k.

    Example:
        >>> from benchlib import compare, files
        >>> [board] = compare.boards(files.shipped("data", "runs", "256m"))
        >>> compare.leaderboard(board)[["rank", "tied_with"]]
           rank tied_with
        0     1       [2]
        1     2       [1]
    """
    if k < 1:
        raise BenchlibError("k must be 1 or more.")
    tasks = board.at(k)
    if tasks.empty:
        return pd.DataFrame()
    table = board.totals() if k == 1 else stats.score(tasks, by="entry")
    has_full_score = (table.score.notna() & (stats.lacks(table) == "")).any()
    shows_published = board.published and (has_full_score or table.score.isna().all())
    table["not_measured"] = table.entry.map(tasks.groupby("entry").not_measured.sum())
    behind = _behind(tasks)
    table = _best_first(table, behind)
    p = _all_pairs(tasks, list(table.entry[table.score.notna() & ~table.entry.isin(behind)]))
    table = table.assign(
        rank=pd.Series(range(1, len(p) + 1), dtype="Int64"),
        tied_with=pd.Series([_tied_ranks(p, place) for place in range(len(p))]),
        p_next=pd.Series(np.diagonal(p, 1)),
        source="measured",
        published=np.nan,
    )
    if shows_published:
        table = _best_first(with_published(table, board, k), behind)
        table["published"] = table.published.mask(stats.lacks(table) != "")
    columns = ["rank", "entry", "source", "score", "low", "high", "published", "tied_with", "p_next"]
    columns += [name for name in ("tasks", "not_measured", "lacks", "published_as") if name in table]
    table = table[columns].fillna({"lacks": "", "published_as": ""})
    return table.astype({"tasks": "Int64", "not_measured": "Int64"})


def _behind(tasks: pd.DataFrame) -> set[str]:
    """The entries that have no score for one of their tasks, although another entry has."""
    measured_by_any = tasks.groupby("task_id").score.transform("count") > 0
    return set(tasks.entry[tasks.score.isna() & measured_by_any])


def _best_first(table: pd.DataFrame, last: set[str]) -> pd.DataFrame:
    """The table by falling score, with the entries in `last` after the others. Equal scores keep their order."""
    table = table.sort_values("score", ascending=False, kind="stable")
    return table.sort_values(
        "entry", key=lambda entries: entries.isin(last), kind="stable", ignore_index=True
    )


def _all_pairs(tasks: pd.DataFrame, entries: Sequence[str]) -> np.ndarray:
    """The adjusted p of each entry against each other one, as a square. NaN where there is no test."""
    scores = tasks.pivot(index="task_id", columns="entry", values="score")
    each_task = tasks.drop_duplicates("task_id").set_index("task_id").loc[scores.index]
    clusters = pd.factorize(each_task.cluster)[0]
    categories = pd.factorize(each_task.category)[0]
    by_category = (tasks.average == "categories").any()
    values = scores[list(entries)].to_numpy()

    def p_of(pair: tuple[int, int]) -> float:
        gaps = values[:, pair[0]] - values[:, pair[1]]
        shared = np.isfinite(gaps)
        strata = categories[shared] if by_category else None
        return difference(gaps[shared], clusters[shared], strata)["p"]

    pairs = list(itertools.combinations(range(len(entries)), 2))
    with ThreadPoolExecutor(2) as pool:  # NumPy sums a bootstrap's draws without Python's lock
        unadjusted = list(pool.map(p_of, pairs))
    p = np.full((len(entries), len(entries)), np.nan)
    for (one, other), adjusted in zip(pairs, holm(unadjusted), strict=True):
        p[one, other] = p[other, one] = adjusted
    return p


def _tied_ranks(p: np.ndarray, place: int) -> list[int]:
    """The ranks that no test tells from the entry at this place. Rank 1 is at place 0."""
    told_apart = p[place] < LEVEL
    return [other + 1 for other in range(len(p)) if other != place and not told_apart[other]]


def pick(boards: Sequence[Board], name: str | None) -> dict[str, str]:
    """Find the entry that a user named.

    Args:
        boards: Boards from `boards`.
        name: An entry's name, or that of a model with only one entry on a board. None picks nothing.

    Returns:
        The entry on each board that has it, by the board's title.

    Example:
        >>> from benchlib import compare, files
        >>> boards = compare.boards(files.shipped("data", "runs", "samples"))
        >>> compare.pick(boards, boards[0].frame.model[0])
        {'HumanEval-V (starter tasks)': 'local:...'}
    """
    if name is None:
        return {}
    found = {}
    for board in boards:
        frame = board.frame
        entries = list(frame.entry[frame.entry == name].unique())
        if not entries:
            entries = list(frame.entry[frame.model == name].unique())
        if len(entries) > 1:
            raise BenchlibError(f"{name!r} has several entries. Name one of: {'; '.join(entries)}.")
        if entries:
            found[board.title] = entries[0]
    if not found:
        known = [entry for board in boards for entry in board.frame.entry.unique()]
        raise unknown("entry", name, dict.fromkeys(known))
    return found


def order(board: Board) -> list[str]:
    """Put a board's entries in order.

    Args:
        board: A board from `boards`, or one of its `views`.

    Returns:
        The names of the entries that have a score, by group, and in each group the best first.
        Those that lack tasks which others have come last.

    Example:
        >>> from benchlib import compare, files
        >>> [board] = compare.boards(files.shipped("data", "runs", "256m"))
        >>> compare.order(board)
        ['local:... · gt_t2c', 'local:... · v2c']
    """
    table = board.totals().dropna(subset="score")
    table["group"] = table.entry.map(board.frame.groupby("entry").group.first())
    table["behind"] = table.entry.isin(_behind(board.at(1)))
    table = table.sort_values(["behind", "group", "score"], ascending=[True, True, False], kind="stable")
    return list(table.entry)


def gains(board: Board) -> pd.DataFrame:
    """Measure what further rounds gained.

    Args:
        board: A board from `boards`.

    Returns:
        A table as from `paired`: for each entry with several rounds, its last round minus its first.

    Example:
        >>> import benchlib as bl
        >>> def second_thoughts(task, ask):
        ...     yield "(B)"
        ...     yield "(A)"
        >>> _ = bl.run(second_thoughts, bl.load("blink", limit=2), "baseline:random", rounds=2, out="runs/two")
        >>> [board] = bl.compare.boards("runs/two")
        >>> bl.compare.gains(board)[["stage", "baseline", "tasks"]]
                stage     baseline  tasks
        0  last round  first round      2
    """
    rounds = board.frame["round"]
    last_round = rounds.groupby(board.frame.run).transform("max")
    ends = board.frame[(last_round > 0) & ((rounds == 0) | (rounds == last_round))]
    if ends.empty:
        return pd.DataFrame()
    ends = ends.assign(stage=np.where(ends["round"] == 0, "first round", "last round"))
    columns = ["entry", "stage", "task_id", "cluster", "category", "average", "score"]
    return paired(ends[columns], "stage", "first round", by="entry")
