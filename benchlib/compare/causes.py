"""What a model loses to seeing and to reasoning. docs/statistics.md gives the method and its measured error rates."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from benchlib import stats
from benchlib.compare import differences, rungs
from benchlib.core import unknown

SOLVED, SEEING, REASONING, UNDECIDED = "solved", "seeing", "reasoning", "undecided"


class Estimate(NamedTuple):
    """A share of all points, with its 95% interval."""

    share: float
    low: float
    high: float


def split(tasks: pd.DataFrame, strata: Any = None) -> dict[str, Estimate]:
    """The three shares, which add up to 1, from each task's `cluster` and its scores `picture` and `facts`."""
    if tasks.empty:
        return dict.fromkeys([SOLVED, SEEING, REASONING], Estimate(math.nan, math.nan, math.nan))
    gains = tasks.facts - tasks.picture
    return {
        SOLVED: Estimate(*stats.interval(tasks.picture, tasks.cluster, strata)),
        SEEING: Estimate(*differences.interval(gains, tasks.cluster, strata, cautious=True)),
        REASONING: Estimate(*stats.interval(1 - tasks.facts, tasks.cluster, strata)),
    }


def losses(frame: pd.DataFrame, by: str | Sequence[str] = (), solved: bool = False) -> pd.DataFrame:
    """Estimate how much each model loses to seeing, and how much to reasoning.

    Seeing is what it gains, task by task, when the facts as text replace the picture. That is negative if the
    picture does better. Reasoning is what it still loses with the facts.

    Args:
        frame: The results of `diagnose`, or of `v2c` and `gt_t2c`. With a benchmark of your own, call the two
            experiments `picture` and `facts`.
        by: Columns to split by, such as "category".
        solved: Add a row for the score from the picture, so that the shares add up to 1.

    Returns:
        A row for each run on the picture and each `cause`, "seeing" or "reasoning". The `share` is a fraction,
        with its 95% interval from `low` to `high`, on the `tasks` that both runs have measured. It is NaN if
        there are none. `cautions` says what else than seeing may lie between the two runs.

    Example:
        >>> import pandas as pd
        >>> from benchlib import compare
        >>> frame = pd.DataFrame({"experiment": ["v2c"] * 4 + ["gt_t2c"] * 4, "task_id": [1, 2, 3, 4] * 2})
        >>> frame = frame.assign(model="m", score=[1, 0, 0, 0, 1, 1, 1, 0])
        >>> compare.losses(frame)[["model", "cause", "share"]]
          model      cause  share
        0     m     seeing   0.50
        1     m  reasoning   0.25
    """
    by = [by] if isinstance(by, str) else list(by)
    for name in by:
        if name not in frame:
            raise unknown("column", name, frame.columns)
    rows = []
    for pair in rungs.measured(frame):
        for place, tasks in _parts(pair, by):
            strata = pair.strata(tasks) if len(tasks) else None
            for cause, estimate in split(tasks, strata).items():
                row = {**pair.names, **place, "cause": cause, **estimate._asdict(), "tasks": len(tasks)}
                if solved or cause != SOLVED:
                    rows.append({**row, "cautions": " ".join(pair.cautions)})
    return pd.DataFrame(rows)


def _parts(pair: rungs.Pair, by: list[str]) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    """Each value of the columns `by`, with its tasks."""
    if not by:
        yield {}, pair.tasks
        return
    for values, rows in stats.explode(pair.rows, by).groupby(by, dropna=False, sort=False):
        yield dict(zip(by, values, strict=True)), pair.tasks[pair.tasks.index.isin(rows.task_id)]


def blame(frame: pd.DataFrame) -> pd.DataFrame:
    """Say of each task what it was lost to, where its samples show that. One sample never does.

    Args:
        frame: Results, as for `losses`.

    Returns:
        A row for each run on the picture and each task, with its mean score from the `picture` and from the
        `facts`, and a `verdict`. That is "seeing" if the facts do better than luck explains, "reasoning" if
        it fails more often than not with the facts and with the picture, "solved" if every sample from the
        picture passed, and else "undecided". Each kind of blame is held to a false discovery rate of 5%.

    Example:
        >>> import pandas as pd
        >>> from benchlib import compare
        >>> once = pd.DataFrame({"experiment": ["v2c", "gt_t2c"], "score": [0, 1], "model": "m", "task_id": 1})
        >>> compare.blame(once).verdict.item()
        'undecided'
        >>> compare.blame(pd.concat([once] * 6)).verdict.item()
        'seeing'
    """
    tables = []
    for pair in rungs.measured(frame):
        if len(pair.tasks):
            table = pair.tasks.assign(**pair.names, verdict=verdicts(pair.tasks)).reset_index()
            tables.append(table[[*pair.names, "task_id", "category", "picture", "facts", "verdict"]])
    return pd.concat(tables, ignore_index=True)


def verdicts(tasks: pd.DataFrame) -> np.ndarray:
    """What `blame` says of each of a pair's tasks."""
    from scipy.stats import binom, false_discovery_control, hypergeom  # slow to import

    picture_passes = (tasks.picture * tasks.picture_n).round()
    facts_passes = (tasks.facts * tasks.facts_n).round()
    # Fisher's exact test: were the passes dealt out at random, how often would the facts get this many?
    samples, passes = tasks.picture_n + tasks.facts_n, picture_passes + facts_passes
    p_seeing = hypergeom.sf(facts_passes - 1, samples, passes, tasks.facts_n).clip(0, 1)
    # How often would a task that passes half of the time pass this seldom?
    p_reasoning = binom.cdf(facts_passes, tasks.facts_n, 0.5)
    conditions = {
        SOLVED: tasks.picture == 1,
        SEEING: false_discovery_control(p_seeing) <= differences.LEVEL,
        REASONING: (false_discovery_control(p_reasoning) <= differences.LEVEL) & (tasks.picture < 0.5),
    }
    return np.select(list(conditions.values()), list(conditions), UNDECIDED)
