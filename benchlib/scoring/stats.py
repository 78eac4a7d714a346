"""Scores with intervals. Knows only the column names of the results frame."""

import math
import warnings
from collections.abc import Iterator, Sequence
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from benchlib.core import BenchlibError, first_few, unknown

Z = NormalDist().inv_cdf(0.975)
NAMES = ["benchmark", "experiment", "model"]
SCORE_COLUMNS = ["k", "score", "low", "high", "tasks", "samples", "not_measured", "left_out"]
AMOUNTS = ["cost", "reply_length", "input_tokens", "output_tokens", "reasoning_tokens"]
Columns = str | Sequence[str] | None


def score(
    frame: pd.DataFrame,
    by: Columns = (),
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
        column: The column to score, which runs from 0 to 1.

    Returns:
        A row for each run, setting, round, value of `by` and k. `score`, `low` and `high` are from 0 to 1.
        Samples that were `not_measured` never count as wrong. If there are any, `at_least` and `at_most` give
        the range that they leave open. `left_out` counts the tasks with fewer than k measured samples; if there
        are any, `lacks` names them.

    Example:
        >>> import benchlib as bl
        >>> frame = pd.DataFrame({"task_id": ["a", "b", "c", "d"], "score": [1, 1, 0, None]})
        >>> bl.score(frame)[["score", "low", "high", "at_least", "at_most"]].round(2).values.tolist()
        [[0.67, 0.21, 0.94, 0.5, 0.75]]
    """
    if average not in (None, "tasks", "categories"):
        raise unknown("average", average, ["tasks", "categories"])
    if frame.empty:
        raise BenchlibError("There are no rows to score.")
    if average:
        frame = frame.assign(average=average)
    groups, tables = keys(frame, by), []
    for size in np.atleast_1d(k).tolist():
        parts = grouped(per_task(frame, groups, size, column), groups)
        tables.append(pd.DataFrame(names | _estimate(tasks, size) for names, tasks in parts))
    table = pd.concat(tables).sort_index(kind="stable", ignore_index=True)
    if table.empty:  # a column of empty lists
        return table.reindex(columns=[*groups, *SCORE_COLUMNS])
    if not table.not_measured.any():
        table = table.drop(columns=["at_least", "at_most"])
    return table if any(table.lacks) else table.drop(columns="lacks")


def _estimate(tasks: pd.DataFrame, k: int) -> dict[str, Any]:
    measured = tasks.dropna(subset="score") if tasks.score.hasnans else tasks
    if measured.empty and tasks.samples.any():
        warnings.warn(f"pass@{k} is undefined with {tasks.samples.max()} samples a task.", stacklevel=4)
    mean, low, high = interval(measured.score, measured.cluster, measured.stratum)
    weight = weights(len(tasks), tasks.stratum)
    return {
        "k": k,
        "score": mean,
        "low": low,
        "high": high,
        "tasks": len(measured),
        "samples": tasks.samples.sum(),
        "not_measured": tasks.not_measured.sum(),
        "left_out": len(tasks) - len(measured),
        "at_least": round(weight @ tasks.at_least, 12),
        "at_most": round(weight @ tasks.at_most, 12),
        "lacks": _lacking(tasks, measured) if 0 < len(measured) < len(tasks) else "",
    }


def _lacking(tasks: pd.DataFrame, measured: pd.DataFrame) -> str:
    words = f"{len(tasks) - len(measured):,} of {len(tasks):,} tasks"
    absent = tasks.category[~tasks.category.isin(measured.category.unique())].astype(str).unique().tolist()
    if absent:
        words += f" and {len(absent)} of {tasks.category.nunique()} categories ({first_few(absent, 14)})"
    return words


def per_task(frame: pd.DataFrame, by: Sequence[str] = (), k: int = 1, column: str = "score") -> pd.DataFrame:
    """Each task's pass@k, indexed by its id, within each value of `by`. It is NaN with too few samples."""
    rows = _samples(frame, by, column)
    if k > 1 and (rows.score % 1).any():
        raise BenchlibError(f"pass@{k} needs scores of 0 or 1, and these are graded.")
    by_task = rows.groupby([*by, "task_id"], dropna=False, sort=False, observed=True)
    task = by_task.ngroup()  # tasks are numbered as they first appear
    asked, total = np.bincount(task), np.bincount(task, rows.score.fillna(0))
    missing = np.bincount(task, rows.score.isna()).astype(int)
    tasks = rows[~task.duplicated()].set_index("task_id")
    return tasks.assign(
        samples=asked - missing,
        not_measured=missing,
        score=_chance(asked - missing, total, k),
        at_least=np.nan_to_num(_chance(asked, total, k), nan=0),
        at_most=np.nan_to_num(_chance(asked, total + missing, k), nan=1),
    )


def _samples(frame: pd.DataFrame, by: Sequence[str], column: str) -> pd.DataFrame:
    """Only `by` and what a score needs, checked and with its defaults. A list becomes a row for each value."""
    for name in ["task_id", column, *by]:
        if name not in frame:
            raise unknown("column", name, frame.columns)
    given = scorable(frame)[column]
    values = pd.to_numeric(given, errors="coerce").astype(float)
    if column in AMOUNTS or (given.notna() & ~values.between(0, 1)).any():
        raise BenchlibError(f"{column} can lie outside 0 to 1, so it is no score. Take its mean with pandas.")
    rows = frame.filter(["task_id", *by]).assign(
        score=values,
        cluster=frame.get("cluster", frame.task_id).astype(object).fillna(frame.task_id),
        category=frame.get("category", ""),
        stratum="",
    )
    if "average" in frame:
        rows["stratum"] = rows.category.astype(object).where(frame.average == "categories", "")
    for name in by:
        if rows[name].dtype == object and list in map(type, rows[name]):
            rows = rows.explode(name).dropna(subset=name)
    return rows.dropna(subset="task_id", ignore_index=True)


def _chance(samples: np.ndarray, total: np.ndarray, k: int) -> np.ndarray:
    if k == 1:
        return total / np.where(samples > 0, samples, np.nan)
    counts = zip(samples, total, strict=True)
    return np.array([pass_at_k(int(n), int(correct), k) if n >= k else np.nan for n, correct in counts])


def pass_at_k(samples: int, correct: int, k: int) -> float:
    """The unbiased estimate that one of k samples passes (Chen et al., arXiv 2107.03374).

    Args:
        samples: How many were drawn for the task.
        correct: How many of them passed.
        k: How many tries are allowed.

    Returns:
        The chance, or NaN with a warning if k is more than `samples`.

    Example:
        >>> pass_at_k(samples=6, correct=1, k=3)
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

    Independent pass/fail tasks get exactly Wilson's interval. With `strata`, it is the mean of their means.
    """
    values = np.asarray(values, dtype=float)
    if not len(values):
        return math.nan, math.nan, math.nan
    stratum = codes(strata, len(values))
    sizes = np.bincount(stratum)
    means = np.bincount(stratum, values) / sizes
    mean = min(1.0, float(np.mean(means)))
    residuals = values - means[stratum]
    if len(sizes) > 1:
        # Each stratum's mean uses up one of its tasks, and a lone task has only the overall mean.
        count = sizes[stratum]
        residuals = np.where(count > 1, residuals * np.sqrt(count / np.maximum(count - 1, 1)), values - mean)
    size = _effective_size(mean, residuals, weights(len(values), stratum), codes(clusters))
    return mean, *_wilson(mean, size)


def _effective_size(mean: float, residuals: np.ndarray, weight: np.ndarray, cluster: np.ndarray) -> float:
    """The number of independent pass/fail tasks that would give the mean the same variance.

    The cautious case is that each cluster passes or fails as a whole. Few clusters say little about their
    variance, so the estimate is drawn towards that case, and rests on it alone at 0 and 100%.
    """
    cautious_size = 1 / np.sum(np.bincount(cluster, weight) ** 2)
    spread = mean * (1 - mean)
    if spread <= 1e-12:
        return cautious_size
    variance = np.sum(np.bincount(cluster, weight * residuals) ** 2)
    caution = Z**2 / (cautious_size + Z**2)
    return spread / ((1 - caution) * variance + caution * spread / cautious_size)


def _wilson(mean: float, size: float) -> tuple[float, float]:
    centre = (mean + Z**2 / (2 * size)) / (1 + Z**2 / size)
    half = Z * math.sqrt(mean * (1 - mean) / size + Z**2 / (4 * size**2)) / (1 + Z**2 / size)
    return max(0.0, min(mean, centre - half)), min(1.0, max(mean, centre + half))


def weights(tasks: int, strata: Any) -> np.ndarray:
    """Each task's weight in the mean. Each stratum has the same."""
    stratum = codes(strata, tasks)
    sizes = np.bincount(stratum)
    return 1 / (len(sizes) * sizes[stratum])


def codes(labels: Any, count: int = 0) -> np.ndarray:
    """A number from 0 for each label. Without labels, `count` zeros."""
    if labels is None:
        return np.zeros(count, int)
    return pd.factorize(np.asarray(labels), use_na_sentinel=False)[0]


def keys(frame: pd.DataFrame, by: Columns = None) -> list[str]:
    """The columns that keep different things apart, so that no score mixes them, and then `by`."""
    found = [name for name in NAMES if name in frame]
    for name in ("setting", "round", "protocol", "data"):
        if name in frame and frame[name].nunique() > 1:
            found.append(name)
    if "run" in frame and len(frame[[*found, "run"]].drop_duplicates()) > len(frame[found].drop_duplicates()):
        found.append("run")  # two runs agree in all the rest
    return list(dict.fromkeys(found + listed(by)))


def scorable(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with no score in `one_sided` rows: where only failures can be scored, a mean says nothing."""
    if "one_sided" in frame and "score" in frame:
        return frame.assign(score=frame.score.mask(frame.one_sided.isin([True])))
    return frame


def last_round(frame: pd.DataFrame) -> pd.DataFrame:
    """The rows of each run's last round."""
    if "round" not in frame:
        return frame
    runs = list(frame.filter(["run", *NAMES]))
    last = frame.groupby(runs)["round"].transform("max") if runs else frame["round"].max()
    return frame[frame["round"] == last]


def grouped(frame: pd.DataFrame, names: Sequence[str]) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    """Each combination of these columns' values, with its rows. Without columns, the whole frame."""
    if not names:
        yield {}, frame
        return
    for values, rows in frame.groupby(list(names), dropna=False, sort=False, observed=True):
        yield dict(zip(names, values, strict=True)), rows


def listed(columns: Columns) -> list[str]:
    return [columns] if isinstance(columns, str) else list(columns or ())
