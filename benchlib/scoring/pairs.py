"""Paired differences on shared tasks, and how scores and rankings move under changes that should not matter."""

import itertools
import math
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import scipy  # which loads `special` only when that is used

from benchlib.core import BenchlibError, unknown
from benchlib.scoring import labels, stats
from benchlib.scoring.stats import Columns

DRAWS = 19_999
SHUFFLES = 2000
LEVEL = 0.05
COLUMNS = ["difference", "low", "high", "p", "p_adjusted", "only", "only_baseline", "tasks", "test"]
# Where the baseline has only one value of these columns, every other side is measured against that one.
ONE_FOR_ALL = ["setting", "round", "run"]
Row = dict[str, Any]


def holm(p: Any) -> np.ndarray:
    """Correct p-values for the number of tests, by Holm's method. NaN is no test, and stays NaN.

    Example:
        >>> holm([0.04, 0.01, 0.03]).tolist()
        [0.06, 0.03, 0.06]
    """
    smallest_first = pd.Series(np.asarray(p, dtype=float)).sort_values()
    scaled = smallest_first * (smallest_first.count() - np.arange(len(p)))
    return scaled.cummax().clip(upper=1).sort_index().to_numpy()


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
    if not len(gaps):
        return math.nan, math.nan, math.nan
    cluster, weight = stats.codes(clusters), stats.weights(len(gaps), strata)
    shares = np.bincount(cluster, weight)  # each cluster's weight
    parts = np.bincount(cluster, weight * gaps).round(15)  # what each cluster adds to the mean
    mean = round(float(parts.sum()), 12) + 0.0  # adding 0.0 turns -0.0 into 0.0

    size = 1 / np.sum(shares**2)
    usual = np.mean((parts / shares)[parts != 0] ** 2) if parts.any() else 1.0
    level = 1 - LEVEL / 2 / tests
    quantile = scipy.special.ndtri(level)
    if cautious:
        usual = max(usual, 0.5**2)
        quantile = scipy.special.stdtrit(max(size - 1, 1), level)
    centre = mean * size / (size + 2)
    squares = size**2 * np.sum((parts - shares * mean) ** 2) + (size * mean**2 - (size + 2) * centre**2)
    half = quantile * math.sqrt(squares + 2 * usual) / (size + 2)
    return mean, max(-1.0, centre - half), min(1.0, centre + half)


def difference(gaps: Any, clusters: Any, strata: Any = None, tests: int = 1, draws: int = DRAWS) -> Row:
    """The `interval` of the tasks' score differences, with its test."""
    gaps = np.asarray(gaps, dtype=float).round(12)
    wins, losses = np.sum(gaps > 0), np.sum(gaps < 0)
    cluster, stratum = stats.codes(clusters), stats.codes(strata, len(gaps))
    weight = stats.weights(len(gaps), stratum)
    mean, low, high = interval(gaps, cluster, stratum, tests=tests)
    independent = len(set(cluster[gaps != 0])) == wins + losses
    pass_or_fail = np.isin(gaps, (-1, 0, 1)).all()
    if not len(gaps):
        test, p = "no shared task", math.nan
    elif independent and pass_or_fail and weight.max() <= 2.000001 * weight.min():
        # How often a fair coin splits them this unevenly.
        one_tail = scipy.special.bdtr(min(wins, losses), wins + losses, 0.5)
        test, p = "exact McNemar", min(1.0, 2 * one_tail)
    else:
        parts = np.bincount(cluster, weight * gaps).round(15)
        test, p = "clustered paired bootstrap", _wild_bootstrap(np.sort(parts[parts != 0]), draws)
    counts = {"only": wins, "only_baseline": losses, "tasks": len(gaps)}
    return {"difference": mean, "low": low, "high": high, "p": p, "test": test, **counts}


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
        swapped = random.integers(2, size=(min(1000, draws - drawn), len(parts)), dtype=bool)
        means = parts.sum() - 2 * (swapped @ parts)
        extreme += np.sum(abs(means) >= seen)
        drawn += len(swapped)
    return (extreme + 1) / (drawn + 1)


def contrast(tasks: pd.DataFrame, baseline: pd.DataFrame, tests: int = 1) -> Row:
    """The `difference` of two tables from `stats.per_task`, on the tasks that both have measured."""
    gaps = (tasks.score - baseline.score.reindex(tasks.index)).to_numpy()
    shared = ~np.isnan(gaps)
    return difference(gaps[shared], tasks.cluster.to_numpy()[shared], tasks.stratum.to_numpy()[shared], tests)


def paired(
    frame: pd.DataFrame,
    between: str,
    baseline: Any,
    by: Columns = None,
    column: str = "score",
    together: bool = False,
) -> pd.DataFrame:
    """Measure each value of a column against one of them, on the tasks that both have measured.

    Args:
        frame: Results, as from `bl.results`.
        between: The column whose values are compared, such as "model".
        baseline: The value that is subtracted from each other one.
        by: Columns to split by, such as "category".
        column: The column that holds the scores.
        together: Widen the intervals, so that those of all rows hold at once.

    Returns:
        A row for each other value of `between` and each value of `by`, and for whatever else `score` keeps
        apart. It has the `difference`, with its 95% interval from `low` to `high`, and the `p` of its `test`.
        `p_adjusted` is Holm's correction over all rows. `only` and `only_baseline` count the tasks on which
        that side scored higher. Runs on different `data` are paired if the tasks that they stored are the same.

    Example:
        >>> frame = pd.DataFrame({"model": list("aaaabbbb"), "task_id": [1, 2, 3, 4] * 2})
        >>> frame["score"] = [1, 0, 0, 0, 1, 1, 1, 0]
        >>> paired(frame, "model", baseline="a")[["model", "difference", "p", "only"]]
          model  difference    p  only
        0     b         0.5  0.5     2
    """
    by = stats.listed(by)
    groups = stats.keys(frame, [*frame.filter(["run"]), between, *by])
    tasks = stats.per_task(frame, groups, column=column).dropna(subset=between)
    if not (tasks[between] == baseline).any():
        raise unknown(between, baseline, map(repr, tasks[between].unique().tolist()))
    if "run" in tasks and "data" in tasks and "data" not in [between, *by]:
        tasks["data"] = tasks["data"].replace(labels.same_data(tasks))
    tasks, keys = apart(tasks, between, by)
    sides = list(_sides(tasks, between, baseline, keys, by))
    tests = len(sides) if together else 1
    found = [place | {"baseline": baseline} | contrast(ours, theirs, tests) for place, ours, theirs in sides]
    return _corrected(found, [*keys, between])


def apart(tasks: pd.DataFrame, between: str, by: Columns = None) -> tuple[pd.DataFrame, list[str]]:
    """The tasks, and the columns that keep them apart when the values of `between` are taken together."""
    if "setting" in tasks and between != "setting":  # `color=red, radius=5` without `color` is `radius=5`
        argument = rf"(^|, ){re.escape(between)}=.*?(?=, \w+=|$)"
        tasks = tasks.assign(setting=tasks.setting.str.replace(argument, "", regex=True).str.strip(", "))
    keys = [name for name in stats.keys(tasks, by) if name not in (between, "run")]
    can_mix = "run" in tasks and between != "run"
    if can_mix and tasks.groupby([*keys, between], dropna=False).run.nunique(dropna=False).max() > 1:
        keys.append("run")  # a side would mix runs
    return tasks, keys


def _sides(
    tasks: pd.DataFrame, between: str, baseline: Any, keys: list[str], by: list[str]
) -> Iterator[tuple[Row, pd.DataFrame, pd.DataFrame]]:
    """Each side's values of the keys, its tasks, and those of the baseline that it is measured against."""
    # A model or experiment that just goes with the value of `between` need not be the baseline's too.
    unsplit = {"experiment", "model"}.intersection(keys).difference(by)
    loose = {name for name in unsplit if tasks.groupby(between)[name].nunique().max() == 1}
    matched = sorted((name for name in keys if name not in loose), key=lambda name: name in ONE_FOR_ALL)
    baselines = tasks[tasks[between] == baseline]
    for place, ours in stats.grouped(tasks[tasks[between] != baseline], [*keys, between]):
        theirs = baselines
        for name in matched:
            if name in ONE_FOR_ALL and name not in by and theirs[name].nunique() == 1:
                continue
            if name == "run" and len(theirs) and place[name] not in set(theirs.run):
                raise BenchlibError(f"Several runs have {between} {baseline!r}: keep one as the baseline.")
            theirs = theirs[theirs[name].isin([place[name]])]
        labels.check_recipes(ours, theirs)
        yield place, ours, theirs


def _corrected(found: list[Row], names: list[str]) -> pd.DataFrame:
    table = pd.DataFrame(found, columns=[*names, "baseline", *COLUMNS])
    return table.assign(p_adjusted=holm(table.p))


def effects(frame: pd.DataFrame, between: str, baseline: Any, by: Columns = None) -> pd.DataFrame:
    """`paired`, with intervals that all hold at once. `real` says that a row's interval excludes zero.

    Example:
        >>> frame = pd.DataFrame({"color": ["red"] * 20 + ["gray"] * 20, "task_id": [*range(20)] * 2})
        >>> frame = frame.assign(model="m", score=[1] * 30 + [0] * 10)
        >>> effects(frame, "color", "red")[["color", "difference", "real"]]
          color  difference  real
        0  gray        -0.5  True
    """
    table = paired(frame, between, baseline, by, together=True)
    return with_verdicts(table.drop(columns=["p", "p_adjusted", "test"]))


def with_verdicts(table: pd.DataFrame) -> pd.DataFrame:
    """The verdict is read off the interval, so the two cannot disagree."""
    return table.assign(real=(table.low > 0) | (table.high < 0))


def every_pair(frame: pd.DataFrame, between: str, by: Columns = None, k: int = 1) -> pd.DataFrame:
    """As `paired`, for each value of `between` against each earlier one. Only `by` keeps rows apart.

    Example:
        >>> frame = pd.DataFrame({"step": [1, 2, 3], "task_id": "a", "score": [0, 1, 1]})
        >>> every_pair(frame, "step")[["step", "baseline", "difference"]].values.tolist()
        [[2.0, 1.0, 1.0], [3.0, 1.0, 1.0], [3.0, 2.0, 0.0]]
    """
    by, found = stats.listed(by), []
    for place, tasks in stats.grouped(stats.per_task(frame, [*by, between], k), by):
        for (earlier, theirs), (later, ours) in itertools.combinations(tasks.groupby(between, sort=False), 2):
            found.append(place | {between: later, "baseline": earlier} | contrast(ours, theirs))
    return _corrected(found, [*by, between])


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
    """
    labels.check_recipes(frame)
    models = stats.grouped(stats.per_task(frame, ["model", between]), ["model"])
    columns = ["model", "lowest", "highest", "range", "noise", "noise_high", "worst_case", "tasks"]
    return pd.DataFrame([model | _range(own, between) for model, own in models], columns=columns).round(12)


def _range(rows: pd.DataFrame, between: str) -> Row:
    scores = rows.pivot(columns=between, values="score")[rows[between].unique()].dropna()
    if scores.empty:
        return {"tasks": 0}
    tasks = rows.groupby("task_id").first().loc[scores.index]
    weighted = scores.mul(stats.weights(len(tasks), tasks.stratum), axis="index")
    means = weighted.sum()
    parts = weighted.groupby(tasks.cluster).sum().to_numpy()  # a cluster is dealt out whole
    random = np.random.default_rng(0)
    by_chance = [np.ptp(random.permuted(parts, axis=1).sum(axis=0)) for _ in range(SHUFFLES)]
    return {
        "lowest": means.min(),
        "highest": means.max(),
        "range": np.ptp(means),
        "noise": np.mean(by_chance),
        "noise_high": np.quantile(by_chance, 0.95, method="higher"),
        "worst_case": weighted.min(axis="columns").sum(),
        "tasks": len(scores),
    }


def swaps(frame: pd.DataFrame, between: str) -> pd.DataFrame:
    """Find out whether any two models swap places from one setting to another.

    Args:
        frame: Results of one experiment, for several models.
        between: The column of the setting.

    Returns:
        A row for each pair, with the `first` model's largest and smallest lead over the `second` (`most`, `least`)
        and the settings that give them. The pair swaps `in_scores` if these differ in sign, and `really` if each
        model leads somewhere by more than an interval that allows for all pairs and settings.
    """
    labels.check_recipes(frame)
    tasks = stats.per_task(frame, ["model", between])
    pairs = list(itertools.combinations(tasks.groupby("model", sort=False), 2))
    tests, found = len(pairs) * tasks[between].nunique(), []
    for (first, ours), (second, theirs) in pairs:
        for value, own in ours.groupby(between, sort=False):
            lead = contrast(own, theirs[theirs[between] == value], tests)
            found.append({"first": first, "second": second, "under": value, **lead})
    leads = pd.DataFrame(found, columns=["first", "second", "under", "difference", "low", "high"]).dropna()
    by_pair = leads.set_index("under").groupby(["first", "second"], sort=False)
    table = by_pair.difference.agg(most="max", most_under="idxmax", least="min", least_under="idxmin")
    table["in_scores"] = (table.least < 0) & (table.most > 0)
    table["really"] = (by_pair.high.min() < 0) & (by_pair.low.max() > 0)
    return table.reset_index()
