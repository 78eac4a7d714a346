"""The level at which a model is halfway from chance to its own ceiling. docs/thresholds.md has the method."""

import math
from typing import Any

import numpy as np
import pandas as pd
import scipy

from benchlib.core import BenchlibError
from benchlib.scoring import pairs, stats

STEEPNESS = np.geomspace(3, 100, 14)  # of the curves that are tried, in logits over the range of the levels
MIN_RISE = 0.15  # of the way from chance to 100%. With a lower ceiling, no drop can be placed.
MIN_GAIN = 12  # in chi-square, of a curve over a flat line. Luck gives that in under 1 of 200 runs.
QUANTILE = 0.985  # above 0.975, since the weights are estimates too: benchmarks/thresholds.py checks it
FOUND = ["threshold", "low", "high", "ceiling", "slope", "tasks", "not_measured"]


def thresholds(frame: pd.DataFrame, column: str, chance: float, rises: bool | None = None) -> pd.DataFrame:
    """Fit a logistic curve over the logarithm of a level, from chance to each model's ceiling.

    Args:
        frame: Results, with `model`, `task_id`, `score` and the column.
        column: The level, such as a radius. It is a number from 0 up.
        chance: What guessing scores, from 0 to 1.
        rises: Whether a higher level is easier. By default it is, unless the scores clearly fall.

    Returns:
        A row for each model, and for whatever else `score` keeps apart. The `threshold` has a 95% interval from
        `low` to `high`. Where the levels do not span the drop it is NaN, and an open end is 0 or infinite.
        The curve is `chance + (ceiling - chance) / (1 + (level / threshold) ** -slope)`.

    Example:
        >>> frame = pd.DataFrame({"task_id": range(60)}).merge(pd.Series([2, 4, 8, 16], name="size"), "cross")
        >>> thresholds(frame.assign(model="m", score=frame["size"] > 4), "size", chance=0).threshold.round()[0]
        np.float64(6.0)
    """
    groups = stats.keys(frame, [*frame.filter(["run"]), column])
    tasks, keys = pairs.apart(stats.per_task(frame, groups).dropna(subset=column), column)
    tasks = tasks.assign(level=pd.to_numeric(tasks[column], errors="coerce"))
    if not tasks.level.between(0, math.inf, "left").all() or tasks.level[tasks.level > 0].nunique() < 2:
        raise BenchlibError(f"{column} must hold numbers from 0 up, and at least two that are above 0.")
    if not 0 <= chance < 1:
        raise BenchlibError(f"chance is a share from 0 to under 1, such as 0.25, not {chance}.")
    rows = []
    for names, own in stats.grouped(tasks, keys):
        measured = own.dropna(subset="score")
        fitted = _fit(measured, chance, rises) if measured.level[measured.level > 0].nunique() > 1 else {}
        counts = {"tasks": measured.index.nunique(), "not_measured": own.not_measured.sum()}
        rows.append(names | fitted | counts)
    return pd.DataFrame(rows, columns=[*keys, *FOUND])


def _fit(tasks: pd.DataFrame, chance: float, rises: bool | None) -> dict[str, Any]:
    """Generalised least squares on a grid. The interval holds each threshold whose best curve is not rejected."""
    levels, means, weights = _means(tasks)
    first, last = np.log(levels[levels > 0][[0, -1]])
    middles = first + (last - first) * np.linspace(-1, 2, 601)
    slopes = np.append(STEEPNESS, -STEEPNESS) / (last - first)
    with np.errstate(divide="ignore"):  # a level of 0 lies at one end of every curve
        shapes = scipy.special.expit(slopes[:, None] * (np.log(levels) - middles[:, None, None]))
    shapes, scores = shapes @ weights, (means - chance) @ weights
    heights = (shapes @ scores / ((shapes**2).sum(-1) + 1e-300)).clip(MIN_RISE * (1 - chance), 1 - chance)
    misfits = ((scores - heights[..., None] * shapes) ** 2).sum(-1)  # for each middle and slope
    flat = np.linalg.lstsq(weights.sum(0)[:, None], scores)[1].sum()
    if rises is None:
        rises = misfits[:, slopes < 0].min() > min(flat - MIN_GAIN, misfits[:, slopes > 0].min())
    misfits[:, (slopes > 0) != rises] = np.inf

    excess = misfits.min(1) - misfits.min()
    fits = excess <= scipy.special.stdtrit(max(tasks.cluster.nunique() - 3, 1), QUANTILE) ** 2
    low, high = middles[fits][[0, -1]]
    ends = {"low": math.exp(low) if low >= first else 0, "high": math.exp(high) if high <= last else math.inf}
    if low < first or high > last:
        return ends
    middle = abs(middles - np.average(middles[fits], weights=np.exp(-excess[fits] / 2))).argmin()
    slope = misfits[middle].argmin()
    if flat - misfits.min() < MIN_GAIN or heights[middle, slope] <= MIN_RISE * (1 - chance):
        return {"low": 0, "high": math.inf}
    curve = {"ceiling": chance + heights[middle, slope], "slope": slopes[slope]}
    return {"threshold": math.exp(middles[middle]), **ends, **curve}


def _means(tasks: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The levels, their mean scores, and a matrix that makes the errors of those independent and of size 1.

    A cluster's errors at all levels go together. Each level also gets a little variance of its own, as if from
    two more clusters, so that a score of 0 or 100% is not taken as exact.
    """
    tasks = tasks.reset_index(drop=True)
    strata = tasks.groupby("level").stratum
    weight = strata.transform(lambda own: stats.weights(len(own), own)).astype(float)
    means = (weight * tasks.score).groupby(tasks.level).sum()
    errors = weight * (tasks.score - tasks.level.map(means))
    by_cluster = errors.groupby([tasks.cluster, tasks.level], sort=False).sum()
    parts = by_cluster.unstack(fill_value=0)[means.index].to_numpy()
    covariance = parts.T @ parts + np.diag(2 / (tasks.groupby("level").cluster.nunique() + 2) ** 2)
    return means.index.to_numpy(float), means.to_numpy(), np.linalg.cholesky(np.linalg.inv(covariance))
