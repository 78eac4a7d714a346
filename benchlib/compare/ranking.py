"""Leaderboards: a board's entries in order, with their ties, the published figures and a headline.

The columns of `benchmarks.published(name)` say what its figures depend on: `k`, `split`, `experiment` or
`category`.
"""

import itertools
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from benchlib import benchmarks, stats
from benchlib.compare.board import Board
from benchlib.compare.differences import LEVEL, difference, holm, is_macro, paired
from benchlib.core import BenchlibError, counted, first_few, unknown

ENOUGH = 0.9  # the share of a board's tasks that a view must keep, to stand for it
PUBLISHED_ROWS = 24  # shared among the experiments on a board
HUMAN = "Human"  # as the published tables call them
OVERALL = "overall score"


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
    is_last = table.entry.isin(last)
    return pd.concat([table[~is_last], table[is_last]], ignore_index=True)


def _all_pairs(tasks: pd.DataFrame, entries: Sequence[str]) -> np.ndarray:
    """The adjusted p of each entry against each other one, as a square. NaN where there is no test."""
    scores = tasks.pivot(index="task_id", columns="entry", values="score")
    each_task = tasks.drop_duplicates("task_id").set_index("task_id").loc[scores.index]
    clusters = pd.factorize(each_task.cluster)[0]
    categories = pd.factorize(each_task.category)[0]
    values = scores[list(entries)].to_numpy()
    by_category = is_macro(tasks)
    pairs = list(itertools.combinations(range(len(entries)), 2))
    unadjusted = []
    for one, other in pairs:
        gaps = values[:, one] - values[:, other]
        shared = np.isfinite(gaps)
        strata = categories[shared] if by_category else None
        unadjusted.append(difference(gaps[shared], clusters[shared], strata)["p"])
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


def with_published(table: pd.DataFrame, board: Board, k: int) -> pd.DataFrame:
    """The table with a row for each of the best published figures. An imported entry gets its own beside it."""
    entries = board.frame.filter(["entry", "run", "model", "experiment", "coder"]).drop_duplicates("entry")
    entries = entries[entries.entry.isin(table.entry)]
    figures = all_figures = _figures(board, entries, k)
    if "experiment" not in figures:
        models = figures.model.map(_plain)
        imported = _imported_models(board, entries)
        by_model = dict(zip(models, figures.score, strict=True))
        table = table.assign(published=table.entry.map(imported).map(by_model).astype(float))
        figures = figures[~models.isin(imported.values())].assign(experiment="")
    if len(figures):
        table = pd.concat([table, _best_rows(figures, board)], ignore_index=True)
    if "published_as" in all_figures and len(all_figures):
        has_figure = table.published.notna() | (table.source == "published")
        table["published_as"] = has_figure.map({True: all_figures.published_as.iloc[0], False: ""})
    return table


def _best_rows(figures: pd.DataFrame, board: Board) -> pd.DataFrame:
    """The best figures of each experiment, as rows of a leaderboard."""
    rows_each = max(3, PUBLISHED_ROWS // figures.experiment.nunique())
    best = figures.sort_values("score", ascending=False, kind="stable").groupby("experiment").head(rows_each)
    experiments, stages = best.experiment, benchmarks.about(board.benchmark).stages
    if stages:
        both_named = f"{stages.described} · coder={stages.published_coder}"
        experiments = experiments.replace(stages.published_with_coder, both_named)
    labels = [" · ".join(filter(None, pair)) for pair in zip(best.model, experiments, strict=True)]
    return pd.DataFrame({"entry": labels, "score": best.score.to_numpy(), "source": "published"})


def published_label(table: pd.DataFrame) -> str:
    """Say what a leaderboard's published figures are, for a legend.

    Args:
        table: A table from `leaderboard`.

    Returns:
        That they are on all tasks, or of which categories they are the mean.

    Example:
        >>> import pandas as pd
        >>> from benchlib import compare
        >>> compare.published_label(pd.DataFrame({"published_as": ["", "mean of 3 of 14 categories"]}))
        'published: mean of 3 of 14 categories'
    """
    averaged = next(filter(None, table.get("published_as", ())), None)
    return f"published: {averaged}" if averaged else "as published, on all tasks"


def references(board: Board) -> pd.DataFrame:
    """What people and guessing score, overall and in each category.

    Args:
        board: A board from `boards`, or one of its `views`.

    Returns:
        A row `Human (published)` if the authors give that by category for these tasks, and a row `Chance`
        if they are multiple choice. The columns are `overall score` and the categories, from 0 to 1. On all
        categories, the people's overall score is the published total.

    Example:
        >>> import benchlib as bl
        >>> _ = bl.run(lambda task, ask: "A", bl.load("blink", categories="Jigsaw"), "baseline:random")
        >>> [board] = bl.compare.boards("runs")
        >>> bl.compare.references(board)
                overall score  Jigsaw
        Chance            0.5     0.5
    """
    categories = list(board.frame.category.unique())
    rows = {}
    figures = _of_split(benchmarks.published(board.benchmark), board) if board.published else pd.DataFrame()
    if "category" in figures:
        people = figures[figures.model == HUMAN]
        total = _over_categories(people, set(categories)).score
        by_category = people.set_index("category").score.reindex(categories)
        if by_category.notna().all() and len(total):
            rows[f"{HUMAN} (published)"] = {OVERALL: total.item(), **by_category.to_dict()}
    if "chance" in board.frame and pd.api.types.is_float_dtype(board.frame.chance):
        tasks = board.frame[["item", "category", "chance"]].dropna().drop_duplicates("item")
        if len(tasks) == board.frame["item"].nunique():
            by_category = tasks.groupby("category").chance.mean()
            overall = by_category.mean() if is_macro(board.frame) else tasks.chance.mean()
            rows["Chance"] = {OVERALL: overall, **by_category.to_dict()}
    return pd.DataFrame(list(rows.values()), list(rows), [OVERALL, *categories], dtype=float)


def _plain(name: str) -> str:
    """A model's name with only its letters and digits, so that `GPT4o` matches `GPT-4o`."""
    return re.sub(r"[\W_]", "", name.lower())


def _imported_models(board: Board, entries: pd.DataFrame) -> dict[str, str]:
    """For each entry whose replies were imported, the plain name that its model has in the published table."""
    published_names = benchmarks.about(board.benchmark).published_names
    return {
        row.entry: _plain(published_names.get(row.model, row.model))
        for row in entries.itertuples()
        if board.manifests[row.run].get("graded_from")
    }


def _figures(board: Board, entries: pd.DataFrame, k: int) -> pd.DataFrame:
    """The published figures of the same k, split, experiments and categories."""
    figures = benchmarks.published(board.benchmark)
    if "k" not in figures:
        figures = figures.assign(k=1)
    figures = _of_split(figures[figures.k == k], board)
    if "experiment" in figures:
        figures = figures[figures.experiment.isin(_published_experiments(board, entries))]
    if "category" in figures:
        figures = _over_categories(figures, set(board.frame.category))
    return figures


def _of_split(figures: pd.DataFrame, board: Board) -> pd.DataFrame:
    if "split" not in figures:
        return figures
    return figures[figures.split == board.manifests[board.frame.run.iloc[0]]["source"].get("split")]


def _published_experiments(board: Board, entries: pd.DataFrame) -> pd.Series:
    """Each entry's experiment, by its name in the published table."""
    stages = benchmarks.about(board.benchmark).stages
    if stages is None or "coder" not in entries:
        return entries.experiment
    return entries.experiment.mask(entries.coder.notna(), stages.published_with_coder)


def _over_categories(figures: pd.DataFrame, categories: set[str]) -> pd.DataFrame:
    """Each model's overall figure or, for some of the categories, its mean over those if it has them all."""
    parts = figures[figures.category != "overall"]
    every_category = set(parts.category)
    if categories >= every_category:
        return figures[figures.category == "overall"]
    by_model = parts[parts.category.isin(categories)].groupby("model").score
    means = by_model.mean()[by_model.size() == len(categories)].reset_index()
    if len(categories) == 1:
        return means.assign(published_as=f"{min(categories)} only")
    return means.assign(published_as=f"mean of {len(categories)} of {len(every_category)} categories")
