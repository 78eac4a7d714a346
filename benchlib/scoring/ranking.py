"""Leaderboards, and the tables that set entries against a baseline."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from benchlib.core import unknown
from benchlib.scoring import labels, pairs, stats
from benchlib.scoring.boards import Board

COLUMNS = ["contest", "rank", "entry", "score", "low", "high", "tasks", "tied_with"]
PAIRED = ["benchmark", "entry", "baseline", "difference", "low", "high"]


def ranked(table: pd.DataFrame) -> pd.DataFrame:
    """A table from `score`, the best first, with a `rank`.

    A score with unmeasured samples stands at the least that it could be. It has a rank only where those samples
    cannot change its place; the widest ranges lose theirs first.
    """
    least, most = table.get("at_least", table.score).round(12), table.get("at_most", table.score).round(12)
    overlaps = np.less_equal.outer(least.to_numpy(), most.to_numpy())
    overlaps = overlaps & overlaps.T & ~np.eye(len(table), dtype=bool)
    width, stays = (most - least).round(12), table.score.notna()
    for widest in sorted(set(width[width > 0]), reverse=True):
        stays &= ~((width == widest) & overlaps[:, stays].any(axis=1))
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
    tables = []
    for contest, rows in scores.groupby("contest", sort=False):
        table = ranked(stats.score(rows, by="entry", k=k))
        ties = pairs.every_pair(rows, "entry", k=k).query("p_adjusted >= @pairs.LEVEL")
        tied = {*zip(ties.entry, ties.baseline, strict=True), *zip(ties.baseline, ties.entry, strict=True)}
        tied_with = [[other for other in table.entry if (entry, other) in tied] for entry in table.entry]
        tables.append(table.assign(contest=contest, tied_with=tied_with))
    table = pd.concat([*tables, pd.DataFrame(columns=[] if tables else COLUMNS)], ignore_index=True)
    return table[[*COLUMNS, *table.columns.difference(COLUMNS, sort=False)]].fillna({"lacks": ""})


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
    parts = [leaderboard(board).join(board.entries.drop(columns="contest"), on="entry") for board in boards]
    table = pd.concat(parts, keys=[board.title for board in boards], names=["benchmark"]).reset_index(level=0)
    table = table.reset_index(drop=True).fillna({"lacks": ""})
    baseline = baseline or largest(table).model.iloc[0]
    _called(table, "baseline", baseline)
    gaps = _differences([(board, *pair) for board in boards for pair in _partners(board.entries, baseline)])
    gaps = gaps.rename(columns={"low": "difference_low", "high": "difference_high", "tasks": "shared"})
    return table.merge(gaps.drop(columns=["fixed", "broken"]), on=["benchmark", "entry"], how="left")


def largest(table: pd.DataFrame) -> pd.DataFrame:
    """The rows of a `study` for the contest with the most scores."""
    return max(
        (rows for _, rows in table.groupby(["benchmark", "contest"])), key=lambda rows: rows.score.count()
    )


def _called(table: pd.DataFrame, what: str, name: str) -> pd.Series:
    """The entries of a `study` that a user means by this name."""
    names = table[["model", "name", "entry"]]
    if not (names == name).any(axis=None):
        raise unknown(what, name, dict.fromkeys([*table.model, *table.entry]))
    return table.entry[(names == name).any(axis="columns")]


def _partners(entries: pd.DataFrame, baseline: str) -> Iterator[tuple[str, str]]:
    """Each entry that has a baseline, with that: the oldest run, in the same setting if there are other models."""
    own = entries[(entries.model == baseline) | (entries.name == baseline)]
    for entry, row in entries.iterrows():
        rivals, candidates = entries[entries.contest == row.contest], own[own.contest == row.contest]
        if rivals.model.nunique() > 1 and (candidates.setting == row.setting).any():
            candidates = candidates[candidates.setting == row.setting]
        for partner in candidates.index[:1] if len(own) else entries.index.intersection([baseline]):
            if partner != entry:
                yield str(entry), partner


def head_to_head(boards: Sequence[Board], table: pd.DataFrame, versus: str | None = None) -> pd.DataFrame:
    """As `effects`, by category: on each board of a `study`, one entry against its baseline.

    That is the best entry that `versus` names, or else the best of all.
    """
    rows = table.dropna(subset="difference")
    if versus:
        meant = _called(table, "versus", versus)
        rows = pd.concat([rows[rows.entry.isin(meant)], rows[rows.baseline.isin(meant)]])
    by_title, parts = {board.title: board.scores for board in boards}, []
    for row in rows.drop_duplicates("benchmark").itertuples():
        scores = by_title[str(row.benchmark)].assign(benchmark=row.benchmark)
        pair = scores[scores.entry.isin([row.entry, row.baseline])]
        parts.append(pairs.effects(pair, "entry", row.baseline, by="category"))
    return pd.concat(parts or [pd.DataFrame()], ignore_index=True)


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
                    found.append((board, str(entry), first))
                    diffs.append(changes)
    return _differences(found).assign(diff=diffs).query("tasks > 0")


def _differences(found: Sequence[tuple[Board, str, str]]) -> pd.DataFrame:
    """For each board, entry and baseline: the paired difference, with intervals that all hold at once."""
    tasks = {
        (title, entry): stats.per_task(rows)
        for title, board in {board.title: board for board, _, _ in found}.items()
        for entry, rows in stats.tidy(board.scores, ["entry"]).groupby("entry")
    }
    rows = []
    for board, entry, baseline in found:
        ours, theirs = tasks[board.title, entry], tasks[board.title, baseline]
        gaps = ours.score - theirs.score.reindex(ours.index)
        flipped = {"fixed": gaps.index[gaps > 0].tolist(), "broken": gaps.index[gaps < 0].tolist()}
        names = {"benchmark": board.title, "entry": entry, "baseline": baseline}
        rows.append(names | pairs.contrast(ours, theirs, len(found)) | flipped)
    table = pd.DataFrame(rows, columns=[*PAIRED, "only", "only_baseline", "tasks", "fixed", "broken"])
    return pairs.with_verdicts(table.astype(dict.fromkeys(["difference", "low", "high"], float)))
