"""Leaderboards: measured entries with the ties among them, and the authors' figures."""

import itertools
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from benchlib import benchmarks, stats
from benchlib.compare.board import Board
from benchlib.compare.differences import LEVEL, difference, holm, paired
from benchlib.core import BenchlibError, unknown

PUBLISHED_ROWS = 24  # shared among the experiments on a board
# BLINK's folders of replies whose names are not those of its published table.
FOLDERS = {"OPUS": "Claude 3 OPUS", "GeminiProVision": "Gemini Pro 1.0"}


def leaderboard(board: Board, k: int = 1) -> pd.DataFrame:
    """The entries by pass@k, best first, among the published figures, which have no rank or interval.

    Every pair of entries is tested, with Holm's correction over all pairs. `tied_with` lists the ranks from
    which an entry cannot be told apart, and `p_next` is the adjusted p against the next rank. `published` is
    the authors' figure for an entry that was imported under their name for a model.
    """
    if k < 1:
        raise BenchlibError("k must be 1 or more.")
    tasks = board.at(k)
    if tasks.empty:
        return pd.DataFrame()
    table = stats.score(tasks, by="entry")[["entry", "score", "low", "high", "tasks"]]
    table["not_measured"] = table.entry.map(tasks.groupby("entry").not_measured.sum())
    table = table.sort_values("score", ascending=False, kind="stable", ignore_index=True)
    p = _all_pairs(tasks, list(table.entry[table.score.notna()]))
    ranked = range(len(p))
    table = table.assign(
        rank=pd.Series([place + 1 for place in ranked], dtype="Int64"),
        tied_with=pd.Series([[j + 1 for j in ranked if j != i and not p[i, j] < LEVEL] for i in ranked]),
        p_next=pd.Series(np.diagonal(p, 1)),
        source="measured",
        published=np.nan,
    )
    if board.published:
        table = _with_published(table, board, k)
    table = table.sort_values("score", ascending=False, kind="stable", ignore_index=True)
    columns = ["rank", "entry", "source", "score", "low", "high", "published", "tied_with", "p_next"]
    return table[[*columns, "tasks", "not_measured"]].astype({"tasks": "Int64", "not_measured": "Int64"})


def _all_pairs(tasks: pd.DataFrame, entries: Sequence[str]) -> np.ndarray:
    scores = tasks.pivot(index="task_id", columns="entry", values="score")
    about = tasks.drop_duplicates("task_id").set_index("task_id").loc[scores.index]
    clusters, categories = (pd.factorize(about[name])[0] for name in ("cluster", "category"))
    macro, values = (tasks.average == "categories").any(), scores[list(entries)].to_numpy()
    pairs, raw = list(itertools.combinations(range(len(entries)), 2)), []
    for i, j in pairs:
        both = np.isfinite(gaps := values[:, i] - values[:, j])
        raw.append(difference(gaps[both], clusters[both], categories[both] if macro else None)["p"])
    p = np.full((len(entries), len(entries)), np.nan)
    for (i, j), value in zip(pairs, holm(raw), strict=True):
        p[i, j] = p[j, i] = value
    return p


def _with_published(table: pd.DataFrame, board: Board, k: int) -> pd.DataFrame:
    entries = board.frame[board.frame.entry.isin(table.entry)].drop_duplicates("entry")
    figures = _figures(board, entries, k)
    imported = entries[[bool(board.manifests[run].get("graded_from")) for run in entries.run]]
    if "experiment" not in figures:
        by_name = dict(zip(figures.model.map(_plain), figures.score, strict=True))
        names = {e: _plain(FOLDERS.get(m, m)) for e, m in zip(imported.entry, imported.model, strict=True)}
        table = table.assign(published=table.entry.map(names).map(by_name).astype(float))
        figures = figures[~figures.model.map(_plain).isin(names.values())].assign(experiment="")
    each = max(3, PUBLISHED_ROWS // max(1, figures.experiment.nunique()))
    figures = figures.sort_values("score", ascending=False, kind="stable").groupby("experiment").head(each)
    labels = [" · ".join(filter(None, pair)) for pair in zip(figures.model, figures.experiment, strict=True)]
    rows = pd.DataFrame({"entry": labels, "score": figures.score.to_numpy(), "source": "published"})
    return pd.concat([table, rows], ignore_index=True) if labels else table


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _figures(board: Board, entries: pd.DataFrame, k: int) -> pd.DataFrame:
    """The published figures of the same k, split, experiments and categories."""
    figures = benchmarks.published(board.benchmark)
    figures = figures[figures.get("k", pd.Series(1, figures.index)) == k]
    if "split" in figures:
        figures = figures[figures.split == board.manifests[entries.run.iloc[0]]["source"].get("split")]
    if "experiment" in figures:
        coded = entries.get("coder", pd.Series(None, entries.index)).notna()
        figures = figures[figures.experiment.isin(entries.experiment.mask(coded, "v2t2c_gpt4o"))]
    if "category" in figures:
        ours, parts = set(board.frame.category), figures[figures.category != "overall"]
        if ours >= set(parts.category):
            return figures[figures.category == "overall"]
        means = parts[parts.category.isin(ours)].groupby("model").score.agg(["mean", "size"])
        return means["mean"][means["size"] == len(ours)].rename("score").reset_index()
    return figures


def pick(boards: Sequence[Board], name: str | None) -> dict[str, str]:
    """For each board that has it, the entry of this name, or the only one of this model, by the board's title."""
    if name is None:
        return {}
    found = {}
    for board in boards:
        frame = board.frame
        entries = frame.entry[frame.entry == name].unique().tolist()
        entries = entries or frame.entry[frame.model == name].unique().tolist()
        if len(entries) > 1:
            raise BenchlibError(f"{name!r} has several entries. Name one of: {'; '.join(entries)}.")
        if entries:
            found[board.title] = entries[0]
    if not found:
        raise unknown("entry", name, dict.fromkeys(e for board in boards for e in board.frame.entry.unique()))
    return found


def order(board: Board) -> list[str]:
    """The entries that have a score, by group, and in each the best first."""
    table = stats.score(board.scores, by="entry").dropna(subset="score")
    table["group"] = table.entry.map(board.frame.groupby("entry").group.first())
    return list(table.sort_values(["group", "score"], ascending=[True, False], kind="stable").entry)


def gains(board: Board) -> pd.DataFrame:
    """For each entry with several rounds, its last round minus its first."""
    last = board.frame.groupby("run")["round"].transform("max")
    ends = board.frame[(last > 0) & ((board.frame["round"] == 0) | (board.frame["round"] == last))]
    if ends.empty:
        return pd.DataFrame()
    ends = ends.assign(stage=np.where(ends["round"] == 0, "first round", "last round"))
    columns = ["entry", "stage", "task_id", "cluster", "category", "average", "score"]
    return paired(ends[columns], "stage", "first round", by="entry")
