"""What a model loses to seeing, to reasoning and to the token cap. docs/statistics.md has the method.

Rungs are the ways to put one task to a model. Each run on the picture is paired with one on the facts as text.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchlib.core import BenchlibError, Status, first_few
from benchlib.runs import frames
from benchlib.scoring import labels, pairs, stats

# The names of each rung's experiments. The first is for a benchmark of the user's own.
NO_PICTURE = ("no_picture", "blink_no_image", "mcq_no_image", "vqa_no_image")
PICTURE = ("picture", "v2c", "v2c_cot", "blink", "direct", "blinkcode", "mcq", "vqa")
FACTS = ("facts", "gt_t2c")
FOR_IMAGES = ("detail", "image_format")  # options that mean nothing without a picture
NO_TASKS = pd.DataFrame(columns=["cluster", "picture", "facts"], dtype=float)
Estimate = tuple[float, float, float]  # a share of all points, and the ends of its 95% interval


@dataclass(frozen=True)
class Split:
    """A model's run on the picture, beside its other rungs.

    `tasks` has a row for each task that was measured from the picture and from the facts. For each of the two, it
    has the mean score (`picture`), the share that failed by the cap (`picture_cut`) and the samples (`picture_n`).
    """

    names: dict[str, Any]  # the columns that tell the picture's run from the others
    rows: pd.DataFrame  # its results
    blind: pd.DataFrame  # the model's results with no picture
    tasks: pd.DataFrame
    differing: list[str]  # the options and rules in which the two runs differ
    margin: float  # how far the samples that were not measured could move a share


def splits(frame: pd.DataFrame) -> list[Split]:
    """A Split for each run on the picture, with the run on the facts that shares most tasks and differs least."""
    frame = frames.without_texts(frame)
    if "round" in frame:
        frame = frame[frame["round"] == 0]  # later rounds have had feedback, which the facts have not
    found, pictured = [], frame[frame.experiment.isin(PICTURE)]
    for names, shown in stats.grouped(pictured, stats.keys(pictured)):
        own = frame.merge(shown.filter(["benchmark", "model"]).head(1))
        blind = own[own.experiment.isin(NO_PICTURE)].merge(shown.filter(["model", "data"]).head(1))
        facts = own[own.experiment.isin(FACTS)]
        alone = Split(names, shown, blind, NO_TASKS, [], shown.score.isna().mean())
        paired = [_pair(alone, told) for _, told in stats.grouped(facts, stats.keys(facts))]
        found.append(min([alone, *paired], key=lambda split: (-len(split.tasks), len(split.differing))))
    return found


def _pair(split: Split, told: pd.DataFrame) -> Split:
    tasks = _rung(split.rows, "picture").join(_rung(told, "facts").filter(like="facts"), how="inner")
    ours, theirs, differing = _conditions(split.rows), _conditions(told), []
    if ours and theirs:  # the runs are stored, and one id may stand for two tasks
        items = labels.items({*split.rows.run, *told.run})
        tasks = tasks.drop(items.task_id[items["item"] != items.task_id], errors="ignore")
        differing = [name for name in ours | theirs if ours.get(name) != theirs.get(name)]
    margin = stats.weights(len(tasks), tasks.stratum) @ (tasks.picture_open + tasks.facts_open)
    return replace(split, tasks=tasks.dropna(subset=["picture", "facts"]), differing=differing, margin=margin)


def _conditions(rows: pd.DataFrame) -> dict[str, Any]:
    """What two rungs should have in common. Nothing is known of results that are only a table."""
    about = frames.read_manifest(Path(str(rows.run.iloc[0]))) if "run" in rows else None
    if not about:
        return {}
    return labels.conditions(about) | dict.fromkeys(FOR_IMAGES) | {"prompts": about["source"].get("prompts")}


def _rung(rows: pd.DataFrame, name: str) -> pd.DataFrame:
    tasks, ends = stats.per_task(rows), rows.reindex(columns=["status", "cut_short"])
    # A reply that gave a wrong answer before the cap ended it would have been wrong without the cap.
    may_have_passed = (ends.status != Status.WRONG) & ends.cut_short.isin([True])
    was_cut = (ends.status == Status.TRUNCATED) | may_have_passed
    is_greedy = _conditions(rows).get("temperature") == 0  # such samples repeat one another
    samples = tasks.samples.clip(upper=1) if is_greedy else tasks.samples
    lost = ((1 - rows.score) * was_cut).groupby(rows.task_id).mean()
    columns = {"": tasks.score, "_cut": lost, "_n": samples, "_open": tasks.at_most - tasks.at_least}
    return tasks.join(pd.DataFrame(columns).add_prefix(name))


def parts(tasks: pd.DataFrame) -> pd.DataFrame:
    """Each task's points, in four parts that add up to 1. Where no reply is cut, `seeing` is facts minus picture."""
    picture, facts = tasks.picture, tasks.facts
    picture_cut, facts_cut = tasks.get("picture_cut", 0), tasks.get("facts_cut", 0)
    wrong_with_picture, wrong_with_facts = 1 - picture - picture_cut, 1 - facts - facts_cut
    seeing = wrong_with_picture * facts - picture * wrong_with_facts
    cut = picture_cut * facts + facts_cut * (1 - picture)
    return pd.DataFrame({"solved": picture, "seeing": seeing, "reasoning": wrong_with_facts, "cut off": cut})


def shares(tasks: pd.DataFrame) -> dict[str, Estimate]:
    """The mean of each of the tasks' `parts`, with its interval. `cut off` is there only if something was."""
    points, units = parts(tasks).round(12), (tasks.cluster, tasks.get("stratum"))
    found = {name: stats.interval(points[name].clip(0), *units) for name in points}
    found["seeing"] = pairs.interval(points.seeing, *units, cautious=True)
    return {name: share for name, share in found.items() if name != "cut off" or share[0] > 0}


def larger(split: Split) -> str | None:
    """The larger loss, if a paired interval shows it, and no cut or unmeasured samples could turn it."""
    points, units = parts(split.tasks), (split.tasks.cluster, split.tasks.stratum)
    # The gap is halved to lie between -1 and 1.
    gap, low, high = pairs.interval((points.seeing - points.reasoning) / 2, *units, cautious=True)
    if low <= 0 <= high or abs(gap) <= split.margin + stats.interval(points["cut off"], *units)[0] / 2:
        return None
    return "seeing" if gap > 0 else "reasoning"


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
        cautions = " ".join(_cautions(split))
        for place, own in stats.grouped(stats.per_task(split.rows, by), by):
            tasks = split.tasks.filter(own.index, axis="index")
            for cause, (share, low, high) in shares(tasks).items():
                estimate = {"cause": cause, "share": share, "low": low, "high": high, "tasks": len(tasks)}
                if solved or cause != "solved":
                    found.append(split.names | place | estimate | {"cautions": cautions})
    return pd.DataFrame(found)


def _measured(frame: pd.DataFrame) -> list[Split]:
    found = splits(frame)
    if all(split.tasks.empty for split in found):
        raise BenchlibError(
            "No model has a task that was measured both from the picture (such as v2c or picture) and from the "
            f"facts as text (gt_t2c or facts). The experiments here are {first_few(frame.experiment.unique())}."
        )
    return found


def _cautions(split: Split) -> Iterator[str]:
    if split.differing:
        yield f"The rungs differ in {', '.join(split.differing)}, so their gap is not all from seeing."
    if len(split.tasks) < (asked := split.rows.task_id.nunique()):
        yield f"Only the {len(split.tasks):,} of {asked:,} tasks that both rungs have measured count."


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
    found = [split for split in _measured(frame) if len(split.tasks)]
    table = pd.concat(split.tasks.assign(**split.names, verdict=verdicts(split.tasks)) for split in found)
    return table.reset_index()[[*found[0].names, "task_id", "category", "picture", "facts", "verdict"]]


def verdicts(tasks: pd.DataFrame) -> np.ndarray:
    """What `blame` says of each task. A sample that the cap cut off gets the benefit of the doubt."""
    from scipy.stats import binom, false_discovery_control, hypergeom  # slow to import

    picture_passes = ((tasks.picture + tasks.get("picture_cut", 0)) * tasks.picture_n).round()
    facts_passes = (tasks.facts * tasks.facts_n).round()
    # Fisher's exact test: were the passes dealt out at random, how often would the facts get this many?
    samples, passes = tasks.picture_n + tasks.facts_n, picture_passes + facts_passes
    p_seeing = hypergeom.sf(facts_passes - 1, samples, passes, tasks.facts_n).clip(0, 1)
    # How often would a task that passes half of the time pass this seldom?
    facts_cut = (tasks.get("facts_cut", 0) * tasks.facts_n).round()
    p_reasoning = binom.cdf(facts_passes + facts_cut, tasks.facts_n, 0.5)
    conditions = {
        "solved": tasks.picture == 1,
        "seeing": false_discovery_control(p_seeing) <= pairs.LEVEL,
        "reasoning": (false_discovery_control(p_reasoning) <= pairs.LEVEL) & (tasks.picture < 0.5),
    }
    return np.select(list(conditions.values()), list(conditions), "undecided")
