"""Paired differences on shared tasks, and how scores and rankings move under changes that should not matter.

docs/statistics.md gives the methods and their measured error rates.
"""

import itertools
import math
import re
import warnings
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import bdtr, ndtri, stdtrit

from benchlib import frames, stats
from benchlib.compare import grouping
from benchlib.core import BenchlibError, unknown

MCNEMAR = "exact McNemar"
BOOTSTRAP = "clustered paired bootstrap"
DRAWS = 19_999
LEVEL = 0.05
COLUMNS = ["difference", "low", "high", "p", "p_adjusted", "only", "only_baseline", "tasks", "test"]
# Where the baseline has only one value of these columns, every other side is measured against that one.
_ONE_FOR_ALL = ("setting", "round", "run")
SHUFFLES = 2000


def holm(p: Any) -> np.ndarray:
    """Correct p-values for the number of tests, by Holm's method.

    Args:
        p: The p-values. NaN is no test.

    Returns:
        The adjusted p-values, in the same order. NaN stays NaN.

    Example:
        >>> from benchlib import compare
        >>> compare.holm([0.04, 0.01, 0.03]).tolist()
        [0.06, 0.03, 0.06]
    """
    p = np.asarray(p, dtype=float)
    tests = np.isfinite(p).sum()
    smallest_first = np.argsort(p)[:tests]
    scaled = p[smallest_first] * np.arange(tests, 0, -1)
    adjusted = np.full(len(p), np.nan)
    adjusted[smallest_first] = np.minimum(1, np.maximum.accumulate(scaled))
    return adjusted


def difference(gaps: Any, clusters: Any, strata: Any = None, draws: int = DRAWS) -> dict[str, Any]:
    """The mean of the tasks' score differences (with `strata`, of their means), its interval and its test."""
    gaps = np.asarray(gaps, dtype=float).round(12)
    wins, losses = int((gaps > 0).sum()), int((gaps < 0).sum())
    row: dict[str, Any] = {"only": wins, "only_baseline": losses, "tasks": len(gaps)}
    if not len(gaps):
        return row | dict.fromkeys(("difference", "low", "high", "p"), math.nan) | {"test": "no shared task"}

    mean, low, high = interval(gaps, clusters, strata)

    cluster = pd.factorize(np.asarray(clusters))[0]
    weight = weights(len(gaps), strata)
    parts = np.bincount(cluster, weight * gaps).round(15)
    differing = cluster[gaps != 0]
    independent = len(set(differing)) == len(differing)
    pass_or_fail = np.isin(gaps, (-1, 0, 1)).all()
    similar_weights = weight.max() <= 2.000001 * weight.min()
    if independent and pass_or_fail and similar_weights:
        p, test = _mcnemar(wins, losses), MCNEMAR
    else:
        p, test = _wild_bootstrap(np.sort(parts[parts != 0]), draws), BOOTSTRAP
    return row | {"difference": mean, "low": low, "high": high, "p": p, "test": test}


def weights(tasks: int, strata: Any) -> np.ndarray:
    """Each task's weight in the mean. With `strata`, each stratum has the same."""
    stratum = np.zeros(tasks, dtype=int) if strata is None else pd.factorize(np.asarray(strata))[0]
    sizes = np.bincount(stratum)
    return 1 / (len(sizes) * sizes[stratum])


def interval(
    gaps: Any, clusters: Any, strata: Any = None, cautious: bool = False, tests: int = 1
) -> tuple[float, float, float]:
    """The mean of the tasks' score differences, and the ends of its 95% interval.

    It is Bonett and Price's: two more clusters, one differing in each direction by the usual amount. If
    `cautious`, the two differ by at least half the scale, and the quantile is Student's. That allows for a
    difference that sits in a few whole clusters, of which a small sample may hold none. With more `tests`, the
    interval is widened by Bonferroni's rule, so that so many intervals hold at once.
    """
    gaps = np.asarray(gaps, dtype=float).round(12)
    cluster = pd.factorize(np.asarray(clusters))[0]
    weight = weights(len(gaps), strata)
    shares = np.bincount(cluster, weight)  # each cluster's weight
    parts = np.bincount(cluster, weight * gaps).round(15)  # what each cluster adds to the mean
    mean = round(float(parts.sum()), 12) + 0.0  # adding 0.0 turns -0.0 into 0.0

    size = 1 / np.sum(shares**2)
    usual = np.mean((parts / shares)[parts != 0] ** 2) if parts.any() else 1.0
    level = 1 - LEVEL / 2 / tests
    quantile = stats.Z if tests == 1 else ndtri(level)
    if cautious:
        usual = max(usual, 0.5**2)
        quantile = stdtrit(max(size - 1, 1), level)
    centre = mean * size / (size + 2)
    squares = size**2 * np.sum((parts - shares * mean) ** 2) + (size * mean**2 - (size + 2) * centre**2)
    half = quantile * math.sqrt(squares + 2 * usual) / (size + 2)
    return mean, max(-1.0, centre - half), min(1.0, centre + half)


def _mcnemar(wins: int, losses: int) -> float:
    """How often a fair coin splits the differing tasks at least this unevenly."""
    one_tail = bdtr(min(wins, losses), wins + losses, 0.5)
    return min(1.0, float(2 * one_tail))


def _wild_bootstrap(parts: np.ndarray, draws: int) -> float:
    """How often a difference is this large when each cluster's two sides are swapped at random."""
    seen = abs(parts.sum()) - 1e-12
    if seen <= 0:
        return 1.0
    # Hoeffding's bound reaches the small values that the draws cannot, which a correction over many tests needs.
    bound = 2 * math.exp(-(seen**2) / (2 * np.sum(parts**2)))
    if bound < 1 / (draws + 1):
        return bound
    random = np.random.default_rng(0)
    drawn = extreme = 0
    while drawn < draws and extreme < 2000:  # by then, p is known to about 2% of itself
        swapped = _coin_flips(random, min(1000, draws - drawn), len(parts))
        means = parts.sum() - 2 * (swapped @ parts)
        extreme += int((np.abs(means) >= seen).sum())
        drawn += len(swapped)
    return (extreme + 1) / (drawn + 1)


def _coin_flips(random: np.random.Generator, rows: int, columns: int) -> np.ndarray:
    """The same draws as `random.integers(2, size=(rows, columns), dtype=bool)`, five times as fast."""
    packed = np.frombuffer(random.bytes(math.ceil(rows * columns / 8)), np.uint8)
    return np.unpackbits(packed, count=rows * columns, bitorder="little").reshape(rows, columns)


def contrast(other: pd.DataFrame, baseline: pd.DataFrame, column: str = "score") -> dict[str, Any]:
    """`difference` for two sets of results, on the tasks that both have measured."""
    ours, theirs = stats.per_task(other, column), stats.per_task(baseline, column)
    gaps = (ours.total / ours.n - theirs.total / theirs.n).reindex(ours.index).dropna()
    shared = ours.loc[gaps.index]
    return difference(gaps, shared.cluster, shared.category if is_macro(other) else None)


def is_macro(rows: pd.DataFrame) -> bool:
    """Whether the benchmark's score is the mean of its categories' means."""
    return "average" in rows and bool((rows["average"] == "categories").any())


def paired(
    frame: pd.DataFrame,
    between: str,
    baseline: Any,
    by: str | Sequence[str] | None = None,
    column: str = "score",
) -> pd.DataFrame:
    """Measure each value of a column against one of them, on the tasks that both have measured.

    Args:
        frame: Results, as from `bl.results`.
        between: The column whose values are compared, such as "model".
        baseline: The value that is subtracted from each other one.
        by: Columns to split by, such as "category".
        column: The column that holds the scores.

    Returns:
        A row for each other value of `between` and each value of `by`, and for whatever else `score` keeps
        apart. It has the `difference`, with its 95% interval from `low` to `high`, and the `p` of its `test`.
        `p_adjusted` is Holm's correction over all rows. `only` and `only_baseline` count the tasks on which
        that side scored higher. A warning says if runs with different seeds share request seeds.
        Runs on different `data` are paired if the tasks that they stored are the same, as for two copies.

    Example:
        >>> import pandas as pd
        >>> from benchlib import compare
        >>> frame = pd.DataFrame(
        ...     {"model": list("aaaabbbb"), "task_id": [1, 2, 3, 4] * 2, "score": [1, 0, 0, 0, 1, 1, 1, 0]}
        ... )
        >>> compare.paired(frame, "model", baseline="a")[["model", "difference", "p", "only"]]
          model  difference    p  only
        0     b         0.5  0.5     2
    """
    by = [by] if isinstance(by, str) else list(by or [])
    _check(frame, between, baseline, by, column)
    frame = stats.explode(stats.scorable(frame[frame[between].notna()]), by)
    if "run" in frame:
        stored = [run for run in frame.run.unique() if frames.is_run(str(run))]
        for caution in grouping.seed_overlaps(stored):
            warnings.warn(caution, stacklevel=2)
        if "data" in frame and "data" not in [between, *by] and frame["data"].nunique() > 1:
            data_by_run = frame[frame.run.isin(stored)].groupby("run", sort=False)["data"].first().dropna()
            frame = frame.assign(data=frame["data"].replace(grouping.same_data(data_by_run.to_dict())))
    if "setting" in frame and between != "setting":
        frame = frame.assign(setting=_without_argument(frame.setting, between))
    keys = _keys(frame, between, by)
    rows = []
    for place, other, base in _pairs(frame, between, baseline, keys, by):
        grouping.check_recipes(other, base)
        rows.append({**place, "baseline": baseline, **contrast(other, base, column)})
    table = pd.DataFrame(rows, columns=[*keys, between, "baseline", *COLUMNS])
    return table.assign(p_adjusted=holm(table.p))


def _check(frame: pd.DataFrame, between: str, baseline: Any, by: list[str], column: str) -> None:
    """Raises if the arguments of `paired` do not fit the frame."""
    for name in [between, *by, column]:
        if name not in frame:
            raise unknown("column", name, frame.columns)
    if between in by:
        raise BenchlibError(f"Cannot compare between values of {between!r} and also split by it.")
    if not (frame[between] == baseline).any():
        raise unknown(between, baseline, map(repr, frame[between].dropna().unique().tolist()))


def _without_argument(settings: pd.Series, name: str) -> pd.Series:
    """The settings without one argument: `color=red, radius=5` without `color` is `radius=5`."""
    argument = rf"(^|, ){re.escape(name)}=.*?(?=, \w+=|$)"
    return settings.str.replace(argument, "", regex=True).str.strip(", ")


def _keys(frame: pd.DataFrame, between: str, by: list[str]) -> list[str]:
    """The columns that keep the comparisons apart. `run` is one only if a side would mix runs."""
    keys = [name for name in dict.fromkeys([*stats.keys(frame), *by]) if name not in (between, "run")]
    if "run" in frame and between != "run":
        runs_of_a_side = frame.groupby([*keys, between], dropna=False, sort=False).run.nunique()
        if runs_of_a_side.max() > 1:
            keys.append("run")
    return keys


def _pairs(
    frame: pd.DataFrame, between: str, baseline: Any, keys: list[str], by: list[str]
) -> Iterator[tuple[dict[str, Any], pd.DataFrame, pd.DataFrame]]:
    """Each side's values of the keys, its rows, and the baseline's rows that it is measured against."""
    # A model or experiment that just goes with the value of `between` need not be the baseline's too.
    unsplit = [name for name in ("experiment", "model") if name in keys and name not in by]
    loose = [name for name in unsplit if frame.groupby(between)[name].nunique().max() == 1]
    matched = [name for name in keys if name not in loose and name not in _ONE_FOR_ALL]
    matched += [name for name in keys if name in _ONE_FOR_ALL]
    baselines, others = frame[frame[between] == baseline], frame[frame[between] != baseline]
    for values, other in others.groupby([*keys, between], dropna=False, sort=False):
        place = dict(zip([*keys, between], values, strict=True))
        base = baselines
        for name in matched:
            if name in _ONE_FOR_ALL and name not in by and base[name].nunique() == 1:
                continue
            same = base[name].isna() if pd.isna(place[name]) else base[name] == place[name]
            if name == "run" and len(base) and not same.any():
                raise BenchlibError(f"Several runs have {between} {baseline!r}: keep one as the baseline.")
            base = base[same]
        yield place, other, base


class _Scores:
    """One model's mean score on each task (rows) under each setting (columns); NaN where not measured."""

    def __init__(self, rows: pd.DataFrame, between: str) -> None:
        table = rows.pivot_table("score", "task_id", between, dropna=False)
        self.table = table.reindex(columns=rows[between].unique())
        tasks = rows.drop_duplicates("task_id").set_index("task_id")
        ids = tasks.index.to_series()
        self.clusters = tasks.cluster.fillna(ids) if "cluster" in tasks else ids
        self.strata = tasks.category if is_macro(rows) else pd.Series("all", tasks.index)

    def gap(self, gaps: pd.Series, tests: int) -> dict[str, Any]:
        """The mean of the tasks' differences, with an interval that allows for so many tests."""
        gaps = gaps.dropna()
        mean, low, high = np.nan, np.nan, np.nan
        if len(gaps):
            clusters, strata = self.clusters[gaps.index], self.strata[gaps.index]
            mean, low, high = interval(gaps, clusters, strata, tests=tests)
        return {"difference": mean, "low": low, "high": high, "tasks": len(gaps)}


def _by_model(frame: pd.DataFrame, between: str) -> dict[Any, _Scores]:
    for name in ("model", between):
        if name not in frame:
            raise unknown("column", name, frame.columns)
    grouping.check_recipes(frame)
    return {model: _Scores(rows, between) for model, rows in frame.groupby("model", sort=False)}


def effects(frame: pd.DataFrame, between: str, baseline: Any) -> pd.DataFrame:
    """Measure each model under each setting against itself under one of them, with corrected intervals.

    Args:
        frame: Results of one experiment, for one or several models.
        between: The column of the setting.
        baseline: The setting that is subtracted from each other one.

    Returns:
        A row for each model and other setting, with the paired `difference` on the `tasks` that both have
        measured. With 95% confidence, all rows' intervals from `low` to `high` hold at once. `real` says
        that an interval excludes zero.

    Example:
        >>> import pandas as pd
        >>> from benchlib import compare
        >>> frame = pd.DataFrame({"color": ["red"] * 20 + ["gray"] * 20, "task_id": [*range(20)] * 2})
        >>> frame = frame.assign(model="m", score=[1] * 30 + [0] * 10)
        >>> compare.effects(frame, "color", "red")[["color", "difference", "real"]]
          color  difference  real
        0  gray        -0.5  True
    """
    models = _by_model(frame, between)
    if not (frame[between] == baseline).any():
        raise unknown(between, baseline, map(repr, frame[between].unique().tolist()))
    pairs = [(model, value) for model in models for value in models[model].table if value != baseline]
    rows = []
    for model, value in pairs:
        scores = models[model]
        gaps = scores.table[value] - scores.table.get(baseline, np.nan)
        rows.append({"model": model, between: value, **scores.gap(gaps, len(pairs))})
    table = pd.DataFrame(rows, columns=["model", between, "difference", "low", "high", "tasks"])
    return table.assign(real=(table.low > 0) | (table.high < 0))


def ranges(frame: pd.DataFrame, between: str) -> pd.DataFrame:
    """Set the range of each model's scores over the settings beside the range that noise alone would give.

    Noise is what is left if each task's scores are dealt out to the settings at random: as many answers
    change, but no setting is better than another.

    Args:
        frame: Results of one experiment, for one or several models.
        between: The column of the setting.

    Returns:
        A row for each model, on the `tasks` that every setting has measured: its `lowest` and `highest` score,
        their `range`, the range that `noise` gives on average, the one that it exceeds once in twenty times
        (`noise_high`), and the `worst_case`, in which each task counts with its lowest score.

    Example:
        >>> import pandas as pd
        >>> from benchlib import compare
        >>> frame = pd.DataFrame({"color": ["red"] * 4 + ["gray"] * 4, "task_id": [1, 2, 3, 4] * 2})
        >>> frame = frame.assign(model="m", score=[1, 1, 1, 0, 1, 0, 0, 0])
        >>> compare.ranges(frame, "color")[["range", "noise_high", "worst_case"]]
           range  noise_high  worst_case
        0    0.5         0.5        0.25
    """
    rows = [{"model": model, **_range(scores)} for model, scores in _by_model(frame, between).items()]
    columns = ["model", "lowest", "highest", "range", "noise", "noise_high", "worst_case", "tasks"]
    return pd.DataFrame(rows, columns=columns)


def _range(scores: _Scores) -> dict[str, float]:
    table = scores.table.dropna()
    if table.empty:
        return {"tasks": 0}
    weighted = table.mul(weights(len(table), scores.strata[table.index]), axis="index")
    means = weighted.sum()
    parts = weighted.groupby(scores.clusters[table.index]).sum().to_numpy()  # a cluster is dealt out whole
    random = np.random.default_rng(0)
    by_chance = [np.ptp(random.permuted(parts, axis=1).sum(axis=0)) for _ in range(SHUFFLES)]
    found = {
        "lowest": means.min(),
        "highest": means.max(),
        "range": means.max() - means.min(),
        "noise": np.mean(by_chance),
        "noise_high": np.quantile(by_chance, 0.95, method="higher"),
        "worst_case": weighted.min(axis="columns").sum(),
    }
    return {name: round(float(value), 12) for name, value in found.items()} | {"tasks": len(table)}


def swaps(frame: pd.DataFrame, between: str) -> pd.DataFrame:
    """Find out whether any two models swap places from one setting to another.

    Args:
        frame: Results of one experiment, for several models.
        between: The column of the setting.

    Returns:
        A row for each pair, with the `first` model's largest and smallest lead over the `second` (`most`, `least`)
        and the settings that give them. The pair swaps `in_scores` if these differ in sign, and `really` if each
        model leads somewhere by more than an interval that allows for all pairs and settings.

    Example:
        >>> import pandas as pd
        >>> from benchlib import compare
        >>> frame = pd.DataFrame({"model": list("aabb"), "color": ["red", "gray"] * 2, "score": [1, 0, 0, 1]})
        >>> compare.swaps(frame.assign(task_id=1), "color")[["most_under", "in_scores", "really"]]
          most_under  in_scores  really
        0        red       True   False
    """
    models = _by_model(frame, between)
    pairs = list(itertools.combinations(models, 2))
    tests = len(pairs) * frame[between].nunique()
    rows = []
    for first, second in pairs:
        gaps = models[first].table - models[second].table
        by_setting = [models[first].gap(gaps[value], tests) for value in gaps]
        leads = pd.DataFrame(by_setting, index=gaps.columns).dropna()
        if len(leads):
            rows.append({"first": first, "second": second, **_swap(leads)})
    columns = ["first", "second", "most", "most_under", "least", "least_under", "in_scores", "really"]
    return pd.DataFrame(rows, columns=columns)


def _swap(leads: pd.DataFrame) -> dict[str, Any]:
    most, least = leads.difference.max(), leads.difference.min()
    return {
        "most": most,
        "most_under": leads.difference.idxmax(),
        "least": least,
        "least_under": leads.difference.idxmin(),
        "in_scores": least < 0 < most,
        "really": leads.high.min() < 0 < leads.low.max(),
    }
