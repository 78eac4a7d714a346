"""What a model loses to seeing, to reasoning and to the token cap. docs/statistics.md has the method.

Rungs are the ways to put one task to a model. Each run on the picture is paired with one on the facts as text.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from benchlib.core import BenchlibError, Status, first_few, unknown
from benchlib.runs import frames
from benchlib.scoring import labels, pairs, stats

# The names of each rung's experiments. The first is for a benchmark of the user's own.
NO_PICTURE = ("no_picture", "blink_no_image", "mcq_no_image")
PICTURE = ("picture", "v2c", "v2c_cot", "blink", "direct", "blinkcode", "mcq")
FACTS = ("facts", "gt_t2c")
OF_THE_RUNG = ["prompt", "method", "detail", "image_format"]  # these are meant to differ
Estimate = tuple[float, float, float]  # a share of all points, and the ends of its 95% interval


@dataclass(frozen=True)
class Split:
    """A model's run on the picture, beside its other rungs.

    `tasks` has a row for each task that was measured from the picture and from the facts. For each of the two, it
    has the mean score (`picture`), the share that failed by the cap (`picture_cut`) and the samples (`picture_n`).
    """

    names: dict[str, Any]  # the columns that tell the picture's run from the others
    rows: pd.DataFrame  # its results
    blind: pd.DataFrame  # the model's results on these tasks with no picture
    tasks: pd.DataFrame
    differing: list[str]  # the options and rules in which the two runs differ


def splits(frame: pd.DataFrame) -> list[Split]:
    """A Split for each run on the picture, with the run on the facts that shares most tasks and differs least."""
    for name in ("experiment", "model"):
        if name not in frame:
            raise unknown("column", name, frame.columns)
    frame = frames.without_texts(frame)
    if "round" in frame:
        frame = frame[frame["round"] == 0]  # later rounds have had feedback, which the facts have not
    found = []
    for names, shown in _entries(frame, PICTURE):
        own = frame.merge(shown.filter(["benchmark", "model"]).head(1))
        blind = own[own.experiment.isin(NO_PICTURE) & own.task_id.isin(shown.task_id)]
        candidates = [_pair(shown, told) for _, told in _entries(own, FACTS)]
        best = min(candidates, key=lambda pair: (-len(pair[0]), len(pair[1])), default=(pd.DataFrame(), []))
        found.append(Split(names, shown, blind, *best))
    return found


def _entries(frame: pd.DataFrame, rung: tuple[str, ...]) -> list[tuple[dict[str, Any], pd.DataFrame]]:
    rows = frame[frame.experiment.isin(rung)]
    return list(stats.grouped(rows, stats.keys(rows)))


def _pair(shown: pd.DataFrame, told: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    runs = [
        str(rows.run.iloc[0]) for rows in (shown, told) if "run" in rows and frames.is_run(rows.run.iloc[0])
    ]
    tasks = stats.per_task(stats.tidy(shown))[["cluster", "category", "stratum"]]
    tasks = tasks.join([_rung(shown, "picture"), _rung(told, "facts")]).dropna(subset=["picture", "facts"])
    if len(runs) < 2:
        return tasks, []
    items = labels.items(runs)
    changed = items.task_id[items["item"] != items.task_id]
    known = labels.facts(runs).drop(columns=OF_THE_RUNG, errors="ignore")
    return tasks.drop(changed, errors="ignore"), [str(name) for name in known if known[name].nunique() > 1]


def _rung(rows: pd.DataFrame, name: str) -> pd.DataFrame:
    tasks = stats.per_task(stats.tidy(rows))
    status = rows.get("status", pd.Series("", rows.index))
    # A reply that gave a wrong answer before the cap ended it would have been wrong without the cap.
    was_cut = (status == Status.TRUNCATED) | ((status != Status.WRONG) & rows.get("cut_short", False))
    lost = (1 - rows.score).where(was_cut, 0).where(rows.score.notna())
    run = str(rows.run.iloc[0]) if "run" in rows else ""
    is_greedy = frames.is_run(run) and labels.applied(frames.manifest(run)).get("temperature") == 0
    samples = tasks.samples.clip(upper=1) if is_greedy else tasks.samples  # greedy samples repeat one another
    return pd.DataFrame(
        {name: tasks.score, f"{name}_cut": lost.groupby(rows.task_id).mean(), f"{name}_n": samples}
    )


def parts(tasks: pd.DataFrame) -> pd.DataFrame:
    """Each task's points, in four parts that add up to 1. Where no reply is cut, `seeing` is facts minus picture."""
    picture, facts = tasks.picture, tasks.facts
    picture_cut, facts_cut = tasks.get("picture_cut", 0), tasks.get("facts_cut", 0)
    wrong_with_picture, wrong_with_facts = 1 - picture - picture_cut, 1 - facts - facts_cut
    seeing = wrong_with_picture * facts - picture * wrong_with_facts
    cut_off = picture_cut * facts + facts_cut * (1 - picture)
    return pd.DataFrame(
        {"solved": picture, "seeing": seeing, "reasoning": wrong_with_facts, "cut off": cut_off}
    )


def shares(tasks: pd.DataFrame) -> dict[str, Estimate]:
    """The mean of each of the tasks' `parts`, with its interval. `cut off` is there only if something was."""
    if tasks.empty:
        return dict.fromkeys(["solved", "seeing", "reasoning"], (np.nan, np.nan, np.nan))
    points, units = parts(tasks).round(12), (tasks.cluster, tasks.get("stratum"))
    found = {name: stats.interval(points[name].clip(0), *units) for name in points}
    found["seeing"] = pairs.interval(points.seeing, *units, cautious=True)
    return {name: share for name, share in found.items() if name != "cut off" or share[0] > 0}


def seeing_minus_reasoning(tasks: pd.DataFrame) -> Estimate:
    """Which loss is larger, by a paired interval of its own. The gap is halved to lie between -1 and 1."""
    points = parts(tasks)
    return pairs.interval((points.seeing - points.reasoning) / 2, tasks.cluster, tasks.stratum, cautious=True)


def _measured(frame: pd.DataFrame) -> list[Split]:
    found = splits(frame)
    if all(split.tasks.empty for split in found):
        raise BenchlibError(
            f"No model has a task that was measured both from the picture ({', '.join(PICTURE)}) and from the "
            f"facts as text ({', '.join(FACTS)}). The experiments here are {first_few(frame.experiment.unique())}."
        )
    return found


def can_split(frame: pd.DataFrame) -> bool:
    """Whether some model has a task that was measured both from the picture and from the facts as text."""
    return any(len(split.tasks) for split in splits(frame))


def losses(frame: pd.DataFrame, by: stats.Columns = (), solved: bool = False) -> pd.DataFrame:
    """Estimate how much each model loses to seeing, and how much to reasoning.

    Seeing is what it gains, task by task, when the facts as text replace the picture. That is negative if the
    picture does better. Reasoning is what it still gets wrong with the facts. What the token cap cost is neither.

    Args:
        frame: The results of `diagnose`, or of `v2c` and `gt_t2c`. With a benchmark of your own, call the two
            experiments `picture` and `facts`.
        by: Columns to split by, such as "category".
        solved: Add a row for the score from the picture, so that the shares add up to 1.

    Returns:
        A row for each run on the picture and each `cause`: "seeing", "reasoning" and, if any reply was, "cut off".
        The `share` is a fraction, with its 95% interval from `low` to `high`, on the `tasks` that both runs have
        measured. It is NaN if there are none. `cautions` says what else may lie between the two runs.

    Example:
        >>> frame = pd.DataFrame({"experiment": ["v2c"] * 4 + ["gt_t2c"] * 4, "task_id": [1, 2, 3, 4] * 2})
        >>> losses(frame.assign(model="m", score=[1, 0, 0, 0, 1, 1, 1, 0]))[["model", "cause", "share"]]
          model      cause  share
        0     m     seeing   0.50
        1     m  reasoning   0.25
    """
    by, found = stats.listed(by), []
    for split in _measured(frame):
        for place, rows in stats.grouped(stats.tidy(split.rows, by), by):
            tasks = split.tasks[split.tasks.index.isin(rows.task_id)]
            for cause, (share, low, high) in shares(tasks).items():
                estimate = {"cause": cause, "share": share, "low": low, "high": high, "tasks": len(tasks)}
                found.append(split.names | place | estimate | {"cautions": _cautions(split)})
    table = pd.DataFrame(found)
    return table if solved else table[table.cause != "solved"].reset_index(drop=True)


def _cautions(split: Split) -> str:
    lines, asked = [], split.rows.task_id.nunique()
    if split.differing:
        lines.append(
            f"The two rungs differ in {', '.join(split.differing)}, so their gap is not all from seeing."
        )
    if len(split.tasks) < asked:
        lines.append(f"Only the {len(split.tasks):,} of {asked:,} tasks that both rungs have measured count.")
    return " ".join(lines)


def blame(frame: pd.DataFrame) -> pd.DataFrame:
    """Say of each task what it was lost to, where its samples show that. One sample never does.

    Returns:
        A row for each run on the picture and each task, with its mean score from the `picture` and from the
        `facts`, and a `verdict`. That is "seeing" if the facts do better than luck explains, "reasoning" if
        it fails more often than not with the facts and with the picture, "solved" if every sample from the
        picture passed, and else "undecided". Each kind of blame is held to a false discovery rate of 5%.

    Example:
        >>> once = pd.DataFrame({"experiment": ["v2c", "gt_t2c"], "score": [0, 1], "model": "m", "task_id": 1})
        >>> blame(once).verdict.item(), blame(pd.concat([once] * 6)).verdict.item()
        ('undecided', 'seeing')
    """
    tables = []
    for split in _measured(frame):
        if len(split.tasks):
            table = split.tasks.assign(**split.names, verdict=verdicts(split.tasks)).reset_index()
            tables.append(table[[*split.names, "task_id", "category", "picture", "facts", "verdict"]])
    return pd.concat(tables, ignore_index=True)


def verdicts(tasks: pd.DataFrame) -> np.ndarray:
    """What `blame` says of each task. A sample that the cap cut off gets the benefit of the doubt."""
    from scipy.stats import binom, false_discovery_control, hypergeom  # slow to import

    picture_passes = ((tasks.picture + tasks.get("picture_cut", 0)) * tasks.picture_n).round()
    facts_passes = (tasks.facts * tasks.facts_n).round()
    # Fisher's exact test: were the passes dealt out at random, how often would the facts get this many?
    samples, passes = tasks.picture_n + tasks.facts_n, picture_passes + facts_passes
    p_seeing = hypergeom.sf(facts_passes - 1, samples, passes, tasks.facts_n).clip(0, 1)
    # How often would a task that passes half of the time pass this seldom?
    p_reasoning = binom.cdf(
        facts_passes + (tasks.get("facts_cut", 0) * tasks.facts_n).round(), tasks.facts_n, 0.5
    )
    conditions = {
        "solved": tasks.picture == 1,
        "seeing": false_discovery_control(p_seeing) <= pairs.LEVEL,
        "reasoning": (false_discovery_control(p_reasoning) <= pairs.LEVEL) & (tasks.picture < 0.5),
    }
    return np.select(list(conditions.values()), list(conditions), "undecided")
