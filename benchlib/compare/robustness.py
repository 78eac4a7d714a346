"""How scores and rankings move under changes that should not matter. docs/statistics.md gives the method."""

import itertools
from typing import Any

import numpy as np
import pandas as pd

from benchlib.compare import asked, differences
from benchlib.core import unknown

SHUFFLES = 2000


class _Scores:
    """One model's mean score on each task (rows) under each setting (columns); NaN where not measured."""

    def __init__(self, rows: pd.DataFrame, between: str) -> None:
        table = rows.pivot_table("score", "task_id", between, dropna=False)
        self.table = table.reindex(columns=rows[between].unique())
        tasks = rows.drop_duplicates("task_id").set_index("task_id")
        self.clusters = (
            tasks.cluster.fillna(tasks.index.to_series()) if "cluster" in tasks else tasks.index.to_series()
        )
        by_category = "average" in rows and (rows["average"] == "categories").any()
        self.strata = tasks.category if by_category else pd.Series("all", tasks.index)

    def gap(self, gaps: pd.Series, tests: int) -> dict[str, Any]:
        """The mean of the tasks' differences, with an interval that allows for so many tests."""
        gaps = gaps.dropna()
        mean, low, high = np.nan, np.nan, np.nan
        if len(gaps):
            clusters, strata = self.clusters[gaps.index], self.strata[gaps.index]
            mean, low, high = differences.interval(gaps, clusters, strata, tests=tests)
        return {"difference": mean, "low": low, "high": high, "tasks": len(gaps)}


def _by_model(frame: pd.DataFrame, between: str) -> dict[Any, _Scores]:
    for name in ("model", between):
        if name not in frame:
            raise unknown("column", name, frame.columns)
    asked.check_recipes(frame)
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
    weighted = table.mul(differences.weights(len(table), scores.strata[table.index]), axis="index")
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
        leads = pd.DataFrame(
            [models[first].gap(gaps[value], tests) for value in gaps], index=gaps.columns
        ).dropna()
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
