"""Scores with intervals. Knows only the column names of the results frame."""

import math
import warnings
from collections.abc import Sequence
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from benchlib.core import BenchlibError, unknown

Z = NormalDist().inv_cdf(0.975)
NAMES = ["benchmark", "experiment", "model"]


def pass_at_k(samples: int, correct: int, k: int) -> float:
    """The unbiased estimate that one of k samples passes (Chen et al., arXiv 2107.03374); NaN if k > samples."""
    if k < 1 or not 0 <= correct <= samples:
        raise BenchlibError(f"pass@{k} makes no sense for {correct} correct samples of {samples}.")
    if k > samples:
        warnings.warn(f"pass@{k} is undefined with {samples} samples.", stacklevel=2)
        return math.nan
    return 1 - math.comb(samples - correct, k) / math.comb(samples, k)


def interval(values: Any, clusters: Any, strata: Any = None) -> tuple[float, float, float]:
    """The mean of task scores and its 95% interval: Wilson's, at the sample size that the clusters are worth.

    With `strata`, it is the mean of their means. Independent pass/fail tasks get exactly Wilson's interval.
    """
    values = np.asarray(values, dtype=float)
    cluster = pd.factorize(np.asarray(clusters))[0]
    stratum = np.zeros(len(values), dtype=int) if strata is None else pd.factorize(np.asarray(strata))[0]
    sizes = np.bincount(stratum)
    weights = 1 / (len(sizes) * sizes[stratum])
    mean = min(1.0, float(np.mean(means := np.bincount(stratum, values) / sizes)))
    residuals = values - means[stratum]
    if (
        len(sizes) > 1
    ):  # each stratum's mean uses up one of its tasks, and a lone task has only the overall mean
        count = sizes[stratum]
        residuals = np.where(count > 1, residuals * np.sqrt(count / np.maximum(count - 1, 1)), values - mean)
    variance = np.sum(np.bincount(cluster, weights * residuals) ** 2)
    # The size if each cluster passed or failed as a whole. Few clusters say little about their variance,
    # so the estimate is drawn towards that cautious case, and rests on it alone at 0 and 100%.
    size = 1 / np.sum(np.bincount(cluster, weights) ** 2)
    if (spread := mean * (1 - mean)) > 1e-12:
        caution = Z**2 / (size + Z**2)
        size = spread / ((1 - caution) * variance + caution * spread / size)
    centre = (mean + Z**2 / (2 * size)) / (1 + Z**2 / size)
    half = Z * math.sqrt(spread / size + Z**2 / (4 * size**2)) / (1 + Z**2 / size)
    return mean, max(0.0, min(mean, centre - half)), min(1.0, max(mean, centre + half))


def keys(frame: pd.DataFrame) -> list[str]:
    """The columns that keep different things apart, so that no score mixes them."""
    found = [name for name in NAMES if name in frame]
    found += [
        name
        for name in ("setting", "round", "protocol", "data")
        if name in frame and frame[name].nunique() > 1
    ]
    if "run" in frame and len(frame[[*found, "run"]].drop_duplicates()) > len(frame[found].drop_duplicates()):
        found.append("run")
    return found


def score(
    frame: pd.DataFrame,
    by: str | Sequence[str] = (),
    k: int | Sequence[int] = 1,
    average: str | None = None,
    column: str = "score",
) -> pd.DataFrame:
    """pass@k (for k = 1, the mean score) from 0 to 1, with its 95% interval from `low` to `high`.

    There is a row for each run, setting, round, value of `by` and k. A column of lists, such as `aspect`,
    counts a task under each of its values. Samples that were not measured are counted apart, never as wrong;
    `left_out` is the number of tasks with fewer than k measured samples. `average` overrides the benchmark's
    own: "tasks" (micro) or "categories" (macro).
    """
    by, ks = [by] if isinstance(by, str) else list(by), [k] if isinstance(k, int | np.integer) else list(k)
    for name in [*by, column]:
        if name not in frame:
            raise unknown("column", name, frame.columns)
    if average not in (None, "tasks", "categories"):
        raise unknown("average", average, ["tasks", "categories"])
    if frame.empty or min(ks) < 1:
        raise BenchlibError("There are no rows to score." if frame.empty else "k must be 1 or more.")
    frame, groups = scorable(frame), list(dict.fromkeys([*keys(frame), *by]))
    frame = frame[
        [
            name
            for name in dict.fromkeys([*groups, "task_id", "cluster", "category", "average", column])
            if name in frame
        ]
    ]
    frame = explode(frame, by)
    rows = []
    for values, group in frame.groupby(groups, dropna=False, sort=False) if groups else [((), frame)]:
        macro = (average or group.get("average", pd.Series(["tasks"])).iloc[0]) == "categories"
        tasks = per_task(group, column)
        counts = {"samples": int(tasks.n.sum()), "not_measured": int(group[column].isna().sum())}
        rows += [
            dict(zip(groups, values, strict=True)) | _estimate(tasks, size, macro) | counts for size in ks
        ]
    names = [*groups, "k", "score", "low", "high", "tasks", "samples", "not_measured", "left_out"]
    return pd.DataFrame(rows, columns=names)


def scorable(frame: pd.DataFrame) -> pd.DataFrame:
    """Takes the score from `one_sided` rows: where only failures can be scored, their mean says nothing."""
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
    frame = frame.assign(cluster=frame.get("cluster", frame.task_id), category=frame.get("category", ""))
    return frame.groupby("task_id", sort=False).agg(
        n=(column, "count"),
        total=(column, "sum"),
        cluster=("cluster", "first"),
        category=("category", "first"),
    )


def _estimate(tasks: pd.DataFrame, k: int, macro: bool) -> dict[str, Any]:
    enough = tasks[tasks.n >= k]
    row = {"k": k, "tasks": len(enough), "left_out": len(tasks) - len(enough)}
    if enough.empty:
        if tasks.n.any():
            warnings.warn(f"pass@{k} is undefined with {tasks.n.max()} samples a task.", stacklevel=3)
        return row | dict.fromkeys(("score", "low", "high"), math.nan)
    if k > 1 and (enough.total % 1).any():
        raise BenchlibError(f"pass@{k} needs scores of 0 or 1, and these are graded.")
    pairs = zip(enough.n, enough.total, strict=True)
    values = enough.total / enough.n if k == 1 else [pass_at_k(n, int(total), k) for n, total in pairs]
    estimate = interval(values, enough.cluster, enough.category if macro else None)
    return row | dict(zip(("score", "low", "high"), estimate, strict=True))
