"""Leaderboards, and the tables that set entries against a baseline."""

from collections.abc import Hashable, Iterator, Sequence

import numpy as np
import pandas as pd

from benchlib.core import unknown
from benchlib.scoring import labels, pairs, stats
from benchlib.scoring.boards import Board

COLUMNS = ["contest", "rank", "entry", "score", "low", "high", "tasks", "tied_with"]
PAIRED = ["benchmark", "entry", "baseline", "difference", "low", "high", "only", "only_baseline", "tasks"]
Pair = tuple[Board, Hashable, Hashable]  # an entry of the board, and its baseline


def ranked(table: pd.DataFrame) -> pd.DataFrame:
    """A table from `score`, the best first, with a `rank`.

    A score with unmeasured samples stands at the least that it could be. It has a rank only where those samples
    cannot change its place; the widest ranges lose theirs first.
    """
    least, most = (table.get(end, table.score).round(12) for end in ("at_least", "at_most"))
    reaches = np.less_equal.outer(least.to_numpy(), most.to_numpy())
    overlaps = reaches & reaches.T
    width, stays = (most - least).round(12), table.score.notna()
    for widest in sorted(set(width[width > 0]), reverse=True):
        stays &= (width != widest) | (overlaps[:, stays].sum(axis=1) == 1)  # with itself alone
    if stays.sum() == 1 < table.score.count():
        stays[:] = False  # there is nobody to be ahead of
    rank = most[stays].map(lambda own: 1 + (least > own).sum()).astype("Int64")
    order = least.where(table.score.notna()).sort_values(ascending=False, kind="stable").index
    return table.assign(rank=rank).loc[order].reset_index(drop=True)


def leaderboard(board: Board, k: int = 1) -> pd.DataFrame:
    """Rank the entries of each of a board's contests by pass@k, on the tasks that most of them were asked.

    Args:
        board: A board from `boards`.
        k: The k of pass@k. Above 1, entries with fewer samples or with graded scores are left out.

    Returns:
        A table as from `score`, in the order and with the `rank` of `ranked`. `tied_with` lists the entries
        that a paired test cannot tell from this one, after Holm's correction over all pairs of the contest.
    """
    scores = board.usual
    if k != 1:
        most_samples = scores.groupby(["entry", "task_id"]).score.count().groupby("entry").max()
        graded = scores.entry[scores.score % 1 > 0]
        scores = scores[(scores.entry.map(most_samples) >= k) & ~scores.entry.isin(graded)]
    if scores.empty:
        return pd.DataFrame(columns=COLUMNS)
    tables = []
    for contest, rows in scores.groupby("contest", sort=False):
        table = ranked(stats.score(rows, by="entry", k=k))
        ties = pairs.every_pair(rows, "entry", k=k).query("p_adjusted >= @pairs.LEVEL")
        tied = set(map(frozenset, ties[["entry", "baseline"]].to_numpy()))
        tied_with = [[other for other in table.entry if {entry, other} in tied] for entry in table.entry]
        tables.append(table.assign(contest=contest, tied_with=tied_with))
    table = pd.concat(tables, ignore_index=True).fillna({"lacks": ""})
    return table.filter([*COLUMNS, *table])


def study(boards: Sequence[Board], baseline: str | None = None) -> pd.DataFrame:
    """Every entry of every board, with its paired difference from a baseline.

    Args:
        boards: Boards from `boards`.
        baseline: A model or `name`, whose run is subtracted from the others of its contest; or one entry, which is
            subtracted from all of its board. By default the model that leads the largest contest.

    Returns:
        The boards' leaderboards, with the `benchmark` and each entry's `model`, `name`, `run` and `setting`. Where
        it has a `baseline`, there is its `difference` on the `shared` tasks, from `difference_low` to
        `difference_high`. These intervals all hold at once, and `real` says that one excludes zero.
    """
    parts = {one.title: leaderboard(one).join(one.entries.drop(columns="contest"), "entry") for one in boards}
    table = pd.concat(parts, names=["benchmark"]).reset_index("benchmark").fillna({"lacks": ""})
    baseline = baseline or largest(table).model.iloc[0]
    _called(table, "baseline", baseline)
    gaps = _differences([pair for board in boards for pair in _partners(board, baseline)])
    gaps = gaps.rename(columns={"low": "difference_low", "high": "difference_high", "tasks": "shared"})
    return table.merge(gaps.drop(columns=["fixed", "broken"]), on=["benchmark", "entry"], how="left")


def largest(table: pd.DataFrame) -> pd.DataFrame:
    """The rows of a `study` for the contest with the most scores."""
    contests = [rows for _, rows in table.groupby(["benchmark", "contest"])]
    return max(contests, key=lambda rows: rows.score.count())


def _called(table: pd.DataFrame, what: str, name: str) -> pd.Series:
    """The entries of a `study` that a user means by this name."""
    is_meant = table[["model", "name", "entry"]].eq(name).any(axis="columns")
    if not is_meant.any():
        raise unknown(what, name, dict.fromkeys([*table.model, *table.entry]))
    return table.entry[is_meant]


def _partners(board: Board, baseline: str) -> Iterator[Pair]:
    """Each entry that has a baseline, with that: the oldest run, in the same setting if there are other models."""
    entries = board.entries
    is_named = (entries.model == baseline) | (entries.name == baseline)
    for entry, row in entries.iterrows():
        rivals = entries[entries.contest == row.contest]
        own = rivals.loc[is_named] if is_named.any() else entries.filter([baseline], axis="index")
        alike = own[own.setting == row.setting]
        for partner in (alike if len(alike) and rivals.model.nunique() > 1 else own).index[:1]:
            if partner != entry:
                yield board, entry, partner


def head_to_head(boards: Sequence[Board], table: pd.DataFrame, versus: str | None = None) -> pd.DataFrame:
    """As `effects`, by category: on each board of a `study`, one entry against its baseline.

    That is the best entry that `versus` names, or else the best of all.
    """
    rows, parts = table.dropna(subset="difference"), [pd.DataFrame()]
    if versus:
        meant = _called(table, "versus", versus)
        rows = pd.concat([rows[rows.entry.isin(meant)], rows[rows.baseline.isin(meant)]])
    for board in boards:
        for best in rows[rows.benchmark == board.title].head(1).itertuples():
            both = board.scores[board.scores.entry.isin([best.entry, best.baseline])]
            parts.append(
                pairs.effects(both.assign(benchmark=board.title), "entry", best.baseline, "category")
            )
    return pd.concat(parts, ignore_index=True)


def edits(boards: Sequence[Board]) -> pd.DataFrame:
    """What each change of a prompt, an option or the method did to a model's score.

    Returns:
        A row for each later run of a model, as from `effects`. Its `baseline` is the model's oldest run of that
        experiment, or else of any. `diff` shows the change, and `fixed` and `broken` list the tasks that flipped.
    """
    found, diffs = [], []
    for board in boards:
        for _, own in board.entries.groupby(["model", "setting"], sort=False):
            for entry, row in own.iloc[1:].iterrows():
                first = own.index[own.experiment == row.experiment][0]
                first = own.index[0] if first == entry else first
                if changes := labels.diff(own.run[first], row.run):
                    found.append((board, entry, first))
                    diffs.append(changes)
    return _differences(found).assign(diff=diffs).query("tasks > 0")


def _differences(found: Sequence[Pair]) -> pd.DataFrame:
    """Each pair's difference, with intervals that all hold at once, and the tasks that flipped."""
    rows = []
    for board, entry, baseline in found:
        ours, theirs = board.tasks[entry], board.tasks[baseline]
        gaps = ours.score - theirs.score.reindex(ours.index)
        flipped = {"fixed": gaps.index[gaps > 0].tolist(), "broken": gaps.index[gaps < 0].tolist()}
        names = {"benchmark": board.title, "entry": entry, "baseline": baseline}
        rows.append(names | pairs.contrast(ours, theirs, len(found)) | flipped)
    table = pd.DataFrame(rows, columns=[*PAIRED, "fixed", "broken"])
    return pairs.with_verdicts(table.astype({"difference": float, "low": float, "high": float}))
