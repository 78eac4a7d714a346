"""Puts the figures that a benchmark's authors published into a leaderboard.

The columns of `benchmarks.published(name)` say what its figures depend on: `k`, `split`, `experiment` or
`category`.
"""

import re

import pandas as pd

from benchlib import benchmarks
from benchlib.compare.board import Board

PUBLISHED_ROWS = 24  # shared among the experiments on a board
HUMAN = "Human"  # as the published tables call them
OVERALL = "overall score"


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
            is_macro = (board.frame.average == "categories").any()
            overall = by_category.mean() if is_macro else tasks.chance.mean()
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
