"""Paired differences on shared tasks. docs/statistics.md gives the method and its measured error rates."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import bdtr

from benchlib import stats
from benchlib.core import BenchlibError, unknown

MCNEMAR, BOOTSTRAP = "exact McNemar", "clustered paired bootstrap"
DRAWS = 19_999
LEVEL = 0.05
COLUMNS = ["difference", "low", "high", "p", "p_adjusted", "only", "only_baseline", "tasks", "test"]


def holm(p: Any) -> np.ndarray:
    """Holm's adjusted p-values. NaN is no test, and stays NaN."""
    p = np.asarray(p, dtype=float)
    order = np.argsort(p)[: np.isfinite(p).sum()]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.minimum(1, np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)))
    return adjusted


def difference(gaps: Any, clusters: Any, strata: Any = None, draws: int = DRAWS) -> dict[str, Any]:
    """The mean of the tasks' score differences (with `strata`, of their means), its interval and its test."""
    gaps = np.asarray(gaps, dtype=float).round(12)
    row: dict[str, Any] = {
        "only": int((gaps > 0).sum()),
        "only_baseline": int((gaps < 0).sum()),
        "tasks": len(gaps),
    }
    if not len(gaps):
        return row | dict.fromkeys(("difference", "low", "high", "p"), math.nan) | {"test": "no shared task"}
    cluster = pd.factorize(np.asarray(clusters))[0]
    stratum = np.zeros(len(gaps), dtype=int) if strata is None else pd.factorize(np.asarray(strata))[0]
    sizes = np.bincount(stratum)
    weights = 1 / (len(sizes) * sizes[stratum])
    parts, shares = np.bincount(cluster, weights * gaps), np.bincount(cluster, weights)
    parts = parts.round(15)
    mean = round(float(parts.sum()), 12) + 0.0

    # Bonett and Price's interval: two more clusters, one differing in each direction by the usual amount.
    size = 1 / np.sum(shares**2)
    usual = np.mean((parts / shares)[parts != 0] ** 2) if parts.any() else 1.0
    centre = mean * size / (size + 2)
    squares = size**2 * np.sum((parts - shares * mean) ** 2) + (size * mean**2 - (size + 2) * centre**2)
    half = stats.Z * math.sqrt(squares + 2 * usual) / (size + 2)
    row |= {"difference": mean, "low": max(-1.0, centre - half), "high": min(1.0, centre + half)}

    differing = cluster[gaps != 0]
    independent = len(set(differing)) == len(differing)
    if independent and np.isin(gaps, (-1, 0, 1)).all() and sizes.max() <= 2 * sizes.min():
        p = 2 * bdtr(min(row["only"], row["only_baseline"]), len(differing), 0.5)
        return row | {"p": min(1.0, float(p)), "test": MCNEMAR}
    return row | {"p": _wild(np.sort(parts[parts != 0]), draws), "test": BOOTSTRAP}


def _wild(parts: np.ndarray, draws: int) -> float:
    """How often a difference is this large when each cluster's two sides are swapped at random."""
    seen = abs(parts.sum()) - 1e-12
    if seen <= 0:
        return 1.0
    # Hoeffding's bound reaches the small values that the draws cannot, which a correction over many tests needs.
    if (bound := 2 * math.exp(-(seen**2) / (2 * np.sum(parts**2)))) < 1 / (draws + 1):
        return bound
    random, drawn, extreme = np.random.default_rng(0), 0, 0
    while drawn < draws and extreme < 2000:  # by then, p is known to about 2% of itself
        swapped = random.integers(2, size=(min(1000, draws - drawn), len(parts)), dtype=bool)
        extreme += int((np.abs(parts.sum() - 2 * (swapped @ parts)) >= seen).sum())
        drawn += len(swapped)
    return (extreme + 1) / (drawn + 1)


def contrast(other: pd.DataFrame, baseline: pd.DataFrame, column: str = "score") -> dict[str, Any]:
    """`difference` for two sets of results, on the tasks that both have measured."""
    ours, theirs = (stats.per_task(side, column).query("n > 0") for side in (other, baseline))
    ours = ours[ours.index.isin(theirs.index)]
    gaps = ours.total / ours.n - (theirs.total / theirs.n).reindex(ours.index)
    macro = "average" in other and (other["average"] == "categories").any()
    return difference(gaps, ours.cluster, ours.category if macro else None)


def paired(
    frame: pd.DataFrame,
    between: str,
    baseline: Any,
    by: str | Sequence[str] | None = None,
    column: str = "score",
) -> pd.DataFrame:
    """Each other value of the column `between` minus `baseline`, on the tasks that both have measured.

    There is a row for each such value and each value of `by`, and for whatever else `score` keeps apart.
    `only` and `only_baseline` count the tasks on which that side scored higher. `p_adjusted` is Holm's
    correction over all rows of the table.
    """
    by = [by] if isinstance(by, str) else list(by or [])
    for name in [between, *by, column]:
        if name not in frame:
            raise unknown("column", name, frame.columns)
    if between in by:
        raise BenchlibError(f"Cannot compare between values of {between!r} and also split by it.")
    if not (frame[between] == baseline).any():
        raise unknown(between, baseline, map(repr, frame[between].dropna().unique().tolist()))
    frame = stats.explode(stats.scorable(frame[frame[between].notna()]), by)
    if "setting" in frame and between != "setting":  # what remains of a setting is the other varied arguments
        argument = rf"(^|, ){re.escape(between)}=.*?(?=, \w+=|$)"
        frame = frame.assign(setting=frame.setting.str.replace(argument, "", regex=True).str.strip(", "))
    keys = [name for name in dict.fromkeys([*stats.keys(frame), *by]) if name not in (between, "run")]
    sides = frame.groupby([*keys, between], dropna=False, sort=False)
    keys += ["run"] if "run" in frame and between != "run" and sides.run.nunique().max() > 1 else []
    rows = [
        place | {"baseline": baseline} | contrast(other, base, column)
        for place, other, base in _pairs(frame, between, baseline, keys, by)
    ]
    table = pd.DataFrame(rows, columns=[*keys, between, "baseline", *COLUMNS])
    return table.assign(p_adjusted=holm(table.p))


def _pairs(
    frame: pd.DataFrame, between: str, baseline: Any, keys: list[str], by: list[str]
) -> Iterator[tuple[dict[str, Any], pd.DataFrame, pd.DataFrame]]:
    """Each side, with the baseline's rows that it is measured against."""
    reference = frame[frame[between] == baseline]
    # A model or experiment that just goes with the value of `between` need not be the baseline's too.
    loose = [
        name
        for name in ("experiment", "model")
        if name in keys and frame.groupby(between)[name].nunique().max() == 1
    ]
    others = frame[frame[between] != baseline]
    for values, other in others.groupby([*keys, between], dropna=False, sort=False):
        place, base = dict(zip([*keys, between], values, strict=True)), reference
        for name in sorted(keys, key=lambda name: name in ("setting", "round", "run")):
            shared = name in ("setting", "round", "run") and base[name].nunique() == 1  # one baseline for all
            if name not in by and (shared or name in loose):
                continue
            same = base[name].isna() if pd.isna(place[name]) else base[name] == place[name]
            if name == "run" and len(base) and not same.any():
                raise BenchlibError(f"Several runs have {between} {baseline!r}: keep one as the baseline.")
            base = base[same]
        yield place, other, base
