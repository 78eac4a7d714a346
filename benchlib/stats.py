"""Scores with intervals. Knows only the column names of the results frame."""

import itertools
import math
import warnings
from collections.abc import Sequence
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from benchlib.core import BenchlibError, first_few, unknown

Z = NormalDist().inv_cdf(0.975)
NAMES = ["benchmark", "experiment", "model"]
SCORE_COLUMNS = ["k", "score", "low", "high", "tasks", "samples", "not_measured", "left_out"]


def score(
    frame: pd.DataFrame,
    by: str | Sequence[str] = (),
    k: int | Sequence[int] = 1,
    average: str | None = None,
    column: str = "score",
) -> pd.DataFrame:
    """pass@k with its 95% interval. For k = 1 that is the mean score.

    Args:
        frame: The results.
        by: Columns to split by. A column of lists, such as `aspect`, counts a task under each of its values.
        k: One k or several.
        average: "tasks" (micro) or "categories" (macro). By default the benchmark's own.
        column: The column to score.

    Returns:
        A row for each run, setting, round, value of `by` and k. `score`, `low` and `high` are from 0 to 1.
        Samples that were `not_measured` are counted apart, never as wrong, and `left_out` is the number of
        tasks with fewer than k measured samples. If any score leaves tasks out, a last column, `lacks`, says
        in words what each one lacks: such a score is not comparable with a full one.

    Example:
        >>> import pandas as pd
        >>> import benchlib as bl
        >>> frame = pd.DataFrame({"task_id": ["a", "b", "c"], "score": [1, 0, None]})
        >>> bl.score(frame)[["score", "low", "high", "not_measured"]].round(2).values.tolist()
        [[0.5, 0.09, 0.91, 1.0]]
    """
    by = [by] if isinstance(by, str) else list(by)
    ks = [k] if isinstance(k, int | np.integer) else list(k)
    _check_arguments(frame, [*by, column], ks, average)
    groups = list(dict.fromkeys([*keys(frame), *by]))
    needed = dict.fromkeys([*groups, "task_id", "cluster", "category", "average", column])
    frame = explode(scorable(frame)[[name for name in needed if name in frame]], by)
    numbers = (
        frame.groupby(groups, dropna=False, sort=False).ngroup().to_numpy()
        if groups
        else np.zeros(len(frame))
    )
    arrays = _arrays(frame, column)
    averages = frame["average"].to_numpy() if "average" in frame else np.full(len(frame), "tasks")
    places_of = list(pd.Series(numbers).groupby(numbers).indices.values())
    firsts = frame[groups].iloc[[places[0] for places in places_of]]
    rows = []
    for places, *values in zip(places_of, *(firsts[name].tolist() for name in groups), strict=True):
        macro = (average or averages[places[0]]) == "categories"
        part = {name: array[places] for name, array in arrays.items()}
        tasks = _by_task(part)
        names = dict(zip(groups, values, strict=True))
        counts = {"samples": int(tasks["n"].sum()), "not_measured": int(np.isnan(part["score"]).sum())}
        for size in ks:
            rows.append({**names, **_estimate(tasks, size, macro), **counts})
    table = pd.DataFrame(rows, columns=[*groups, *SCORE_COLUMNS, "lacks"])
    return table if any(table.lacks) else table.drop(columns="lacks")


def lacking(categories: Sequence[str], measured: Sequence[bool]) -> str:
    """What a mean over the measured tasks lacks. Empty if it lacks nothing, or if there is no mean.

    Args:
        categories: Each task's category.
        measured: For each task, whether it counts in the mean.

    Returns:
        The number of tasks, and any categories that are missing as a whole.

    Example:
        >>> from benchlib import stats
        >>> stats.lacking(["sums", "sums", "maps"], [True, False, False])
        '2 of 3 tasks and 1 of 2 categories (maps)'
    """
    if all(measured) or not any(measured):
        return ""
    words = f"{len(measured) - sum(measured):,} of {len(measured):,} tasks"
    present = set(itertools.compress(categories, measured))
    absent = [str(category) for category in dict.fromkeys(categories) if category not in present]
    if absent:
        words += f" and {len(absent)} of {len(set(categories))} categories ({first_few(absent, 14)})"
    return words


def lacks(table: pd.DataFrame) -> pd.Series:
    """What each score of a table lacks, in short.

    Args:
        table: A table from `score`, with or without the column `lacks`.

    Returns:
        For each row, that column's words without the categories' names. They are empty for a full score.

    Example:
        >>> import pandas as pd
        >>> from benchlib import stats
        >>> stats.lacks(stats.score(pd.DataFrame({"task_id": ["a", "b"], "score": [1, None]}))).tolist()
        ['1 of 2 tasks']
    """
    words = table.get("lacks", pd.Series("", table.index)).fillna("")
    return words.map(lambda text: text.partition(" (")[0])


def _check_arguments(
    frame: pd.DataFrame, columns: Sequence[str], ks: Sequence[int], average: str | None
) -> None:
    for name in columns:
        if name not in frame:
            raise unknown("column", name, frame.columns)
    if average not in (None, "tasks", "categories"):
        raise unknown("average", average, ["tasks", "categories"])
    if frame.empty:
        raise BenchlibError("There are no rows to score.")
    if min(ks) < 1:
        raise BenchlibError("k must be 1 or more.")


def pass_at_k(samples: int, correct: int, k: int) -> float:
    """The unbiased estimate that one of k samples passes (Chen et al., arXiv 2107.03374).

    Args:
        samples: How many were drawn for the task.
        correct: How many of them passed.
        k: How many tries are allowed.

    Returns:
        The chance, or NaN with a warning if k is more than `samples`.

    Example:
        >>> import benchlib as bl
        >>> bl.pass_at_k(samples=6, correct=1, k=3)
        0.5
    """
    if k < 1 or not 0 <= correct <= samples:
        raise BenchlibError(f"pass@{k} makes no sense for {correct} correct samples of {samples}.")
    if k > samples:
        warnings.warn(f"pass@{k} is undefined with {samples} samples.", stacklevel=2)
        return math.nan
    return 1 - math.comb(samples - correct, k) / math.comb(samples, k)


def interval(values: Any, clusters: Any, strata: Any = None) -> tuple[float, float, float]:
    """The mean of task scores and its 95% interval: Wilson's, at the sample size that the clusters are worth.

    Args:
        values: Each task's score, from 0 to 1.
        clusters: Each task's cluster. Independent pass/fail tasks get exactly Wilson's interval.
        strata: Each task's category, for the mean of the categories' means.

    Returns:
        The mean, and the interval's two ends.

    Example:
        >>> from benchlib import stats
        >>> [round(float(end), 2) for end in stats.interval([1, 1, 0, 0], clusters=["a", "b", "c", "d"])]
        [0.5, 0.15, 0.85]
    """
    values = np.asarray(values, dtype=float)
    cluster = pd.factorize(np.asarray(clusters))[0]
    stratum = np.zeros(len(values), dtype=int) if strata is None else pd.factorize(np.asarray(strata))[0]
    sizes = np.bincount(stratum)
    means = np.bincount(stratum, values) / sizes
    mean = min(1.0, float(np.mean(means)))
    weights = 1 / (len(sizes) * sizes[stratum])
    residuals = values - means[stratum]
    if len(sizes) > 1:
        # Each stratum's mean uses up one of its tasks, and a lone task has only the overall mean.
        count = sizes[stratum]
        residuals = np.where(count > 1, residuals * np.sqrt(count / np.maximum(count - 1, 1)), values - mean)
    return mean, *_wilson(mean, _effective_size(mean, residuals, weights, cluster))


def _effective_size(mean: float, residuals: np.ndarray, weights: np.ndarray, cluster: np.ndarray) -> float:
    """The number of independent pass/fail tasks that would give the mean the same variance.

    The cautious case is that each cluster passes or fails as a whole. Few clusters say little about their
    variance, so the estimate is drawn towards that case, and rests on it alone at 0 and 100%.
    """
    cautious_size = 1 / np.sum(np.bincount(cluster, weights) ** 2)
    spread = mean * (1 - mean)
    if spread <= 1e-12:
        return cautious_size
    variance = np.sum(np.bincount(cluster, weights * residuals) ** 2)
    caution = Z**2 / (cautious_size + Z**2)
    return spread / ((1 - caution) * variance + caution * spread / cautious_size)


def _wilson(mean: float, size: float) -> tuple[float, float]:
    centre = (mean + Z**2 / (2 * size)) / (1 + Z**2 / size)
    half = Z * math.sqrt(mean * (1 - mean) / size + Z**2 / (4 * size**2)) / (1 + Z**2 / size)
    return max(0.0, min(mean, centre - half)), min(1.0, max(mean, centre + half))


def keys(frame: pd.DataFrame) -> list[str]:
    """The columns that keep different things apart, so that no score mixes them."""
    found = [name for name in NAMES if name in frame]
    for name in ("setting", "round", "protocol", "data"):
        if name in frame and frame[name].nunique() > 1:
            found.append(name)
    if "run" in frame and len(frame[[*found, "run"]].drop_duplicates()) > len(frame[found].drop_duplicates()):
        found.append("run")  # two runs agree in all the rest
    return found


def scorable(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with no score in `one_sided` rows: where only failures can be scored, a mean says nothing."""
    if "one_sided" in frame and "score" in frame:
        return frame.assign(score=frame.score.mask(frame.one_sided.isin([True])))
    return frame


def explode(frame: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """A row for each value in those of the columns that hold lists."""
    for name in names:
        if frame[name].dtype == object and any(isinstance(value, list) for value in frame[name]):
            frame = frame.explode(name).dropna(subset=name)
    return frame


def per_task(frame: pd.DataFrame, column: str = "score") -> pd.DataFrame:
    """For each task of one run, setting and round: its measured samples `n` and their `total` score."""
    tasks = _by_task(_arrays(frame, column))
    index = pd.Index(tasks.pop("task_id"), name="task_id")
    return pd.DataFrame(tasks, index=index)


def _arrays(frame: pd.DataFrame, column: str) -> dict[str, Any]:
    """What a score needs of each row. On the hundreds of small groups of a table, pandas would be the slow part."""
    return {
        "task_id": frame.task_id.to_numpy(),
        "cluster": frame.get("cluster", frame.task_id).to_numpy(),
        "category": frame.category.to_numpy() if "category" in frame else np.full(len(frame), "", object),
        "score": frame[column].to_numpy(float, na_value=np.nan),
    }


def _by_task(rows: dict[str, Any]) -> dict[str, Any]:
    codes, ids = pd.factorize(rows["task_id"])
    has_id = codes >= 0
    codes, scores = codes[has_id], rows["score"][has_id]
    first_rows = np.flatnonzero(has_id)[np.unique(codes, return_index=True)[1]]
    return {
        "task_id": ids,
        "n": np.bincount(codes, ~np.isnan(scores)).astype(int),
        "total": np.bincount(codes, np.nan_to_num(scores)),
        "cluster": rows["cluster"][first_rows],
        "category": rows["category"][first_rows],
    }


def _estimate(tasks: dict[str, Any], k: int, macro: bool) -> dict[str, Any]:
    enough = tasks["n"] >= k
    samples, totals = tasks["n"][enough], tasks["total"][enough]
    row: dict[str, Any] = {"k": k, "tasks": len(samples), "left_out": len(enough) - len(samples)}
    row["lacks"] = lacking(tasks["category"].tolist(), enough.tolist()) if row["left_out"] else ""
    if not enough.any():
        if tasks["n"].any():
            warnings.warn(f"pass@{k} is undefined with {tasks['n'].max()} samples a task.", stacklevel=3)
        return row | dict.fromkeys(("score", "low", "high"), math.nan)
    if k > 1 and (totals % 1).any():
        raise BenchlibError(f"pass@{k} needs scores of 0 or 1, and these are graded.")
    if k == 1:
        values = totals / samples
    else:
        values = [pass_at_k(int(n), int(total), k) for n, total in zip(samples, totals, strict=True)]
    estimate = interval(values, tasks["cluster"][enough], tasks["category"][enough] if macro else None)
    return row | dict(zip(("score", "low", "high"), estimate, strict=True))
