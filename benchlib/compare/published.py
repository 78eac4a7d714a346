"""Puts the figures that a benchmark's authors published into a leaderboard.

The columns of `benchmarks.published(name)` say what its figures depend on: `k`, `split`, `experiment` or
`category`.
"""

import re

import pandas as pd

from benchlib import benchmarks
from benchlib.compare.board import Board

PUBLISHED_ROWS = 24  # shared among the experiments on a board


def with_published(table: pd.DataFrame, board: Board, k: int) -> pd.DataFrame:
    """The table with a row for each of the best published figures. An imported entry gets its own beside it."""
    entries = board.frame[board.frame.entry.isin(table.entry)].drop_duplicates("entry")
    figures = _figures(board, entries, k)
    if "experiment" not in figures:
        models = figures.model.map(_plain)
        imported = _imported_models(board, entries)
        by_model = dict(zip(models, figures.score, strict=True))
        table = table.assign(published=table.entry.map(imported).map(by_model).astype(float))
        figures = figures[~models.isin(imported.values())].assign(experiment="")
    if figures.empty:
        return table
    rows_each = max(3, PUBLISHED_ROWS // figures.experiment.nunique())
    best = figures.sort_values("score", ascending=False, kind="stable").groupby("experiment").head(rows_each)
    labels = [" · ".join(filter(None, pair)) for pair in zip(best.model, best.experiment, strict=True)]
    rows = pd.DataFrame({"entry": labels, "score": best.score.to_numpy(), "source": "published"})
    return pd.concat([table, rows], ignore_index=True)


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
    figures = figures[figures.k == k]
    if "split" in figures:
        source = board.manifests[entries.run.iloc[0]]["source"]
        figures = figures[figures.split == source.get("split")]
    if "experiment" in figures:
        figures = figures[figures.experiment.isin(_published_experiments(board, entries))]
    if "category" in figures:
        figures = _over_categories(figures, set(board.frame.category))
    return figures


def _published_experiments(board: Board, entries: pd.DataFrame) -> pd.Series:
    """Each entry's experiment, by its name in the published table."""
    stages = benchmarks.about(board.benchmark).stages
    if stages is None or "coder" not in entries:
        return entries.experiment
    return entries.experiment.mask(entries.coder.notna(), stages.published_with_coder)


def _over_categories(figures: pd.DataFrame, categories: set[str]) -> pd.DataFrame:
    """Each model's overall figure or, for some of the categories, its mean over those if it has them all."""
    parts = figures[figures.category != "overall"]
    if categories >= set(parts.category):
        return figures[figures.category == "overall"]
    by_model = parts[parts.category.isin(categories)].groupby("model").score
    return by_model.mean()[by_model.size() == len(categories)].reset_index()
