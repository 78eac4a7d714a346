"""Rungs are the ways to put one task to a model. This pairs each run on the picture with one on the facts as text."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from benchlib import stats
from benchlib.compare import grouping
from benchlib.core import BenchlibError, Status, counted, first_few, unknown
from benchlib.runs import frames
from benchlib.runs.folder import Manifest

# The names of each rung's experiments. The first is for a benchmark of the user's own.
NO_PICTURE = ("no_picture", "blink_no_image", "mcq_no_image")
PICTURE = ("picture", "v2c", "v2c_cot", "blink", "direct", "blinkcode", "mcq")
FACTS = ("facts", "gt_t2c")
FOR_IMAGES = ("detail", "image_format")  # options that mean nothing without a picture
MANY = 0.1  # the share of replies without an answer from which that is worth a caution


@dataclass(frozen=True)
class Pair:
    """A model's run on the picture, and its run on the facts.

    `tasks` has a row for each task that both have measured: its `cluster` and `category`, its mean score from
    the `picture` and from the `facts`, and the independent samples behind each, `picture_n` and `facts_n`.
    """

    names: dict[str, Any]  # the columns that tell the picture's run from the others
    rows: pd.DataFrame  # the results of the picture's run
    tasks: pd.DataFrame
    cautions: list[str]
    cut_off: tuple[str, ...] = ()  # "picture" and "facts", where most failures hit the token cap

    def strata(self, tasks: pd.DataFrame) -> pd.Series | None:
        """The categories of these tasks, if the benchmark's score is a mean of categories."""
        by_category = "average" in self.rows and (self.rows["average"] == "categories").any()
        return tasks.category if by_category else None


def pairs(frame: pd.DataFrame) -> list[Pair]:
    """A pair for each run on the picture. Its `tasks` are empty if the model has no run on their facts."""
    for name in ("experiment", "model", "task_id", "score"):
        if name not in frame:
            raise unknown("column", name, frame.columns)
    frame = stats.scorable(frames.without_texts(frame))
    if "round" in frame:
        frame = frame[frame["round"] == 0]  # later rounds have had feedback, which the facts have not
    told = [rows for _, rows in _entries(frame, FACTS)]
    found = []
    for names, shown in _entries(frame, PICTURE):
        candidates = [_pair(names, shown, rows) for rows in told if _same_model(shown, rows)]
        lacking = Pair(names, shown, pd.DataFrame(), ["It has no run on the facts as text."])
        found.append(min(candidates, key=_unlikeness, default=lacking))
    return found


def can_split(frame: pd.DataFrame) -> bool:
    """Tell whether `losses` has anything to work on.

    Args:
        frame: Results.

    Returns:
        True if some model has a task that was measured both from the picture and from the facts as text.

    Example:
        >>> import benchlib as bl
        >>> from benchlib import files
        >>> bl.compare.can_split(bl.results(files.shipped("data", "runs", "256m", "v2c")))
        False
    """
    return any(len(pair.tasks) for pair in pairs(frame))


def measured(frame: pd.DataFrame) -> list[Pair]:
    """`pairs`, of which at least one must have a task."""
    found = pairs(frame)
    if all(pair.tasks.empty for pair in found):
        raise BenchlibError(
            f"No model has a task that was measured both from the picture ({', '.join(PICTURE)}) and from the "
            f"facts as text ({', '.join(FACTS)}). The experiments here are {first_few(frame.experiment.unique())}."
        )
    return found


def _entries(frame: pd.DataFrame, rung: tuple[str, ...]) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    """The names and the rows of each run and setting on this rung."""
    rows = frame[frame.experiment.isin(rung)]
    keys = stats.keys(rows)
    for values, entry in rows.groupby(keys, dropna=False, sort=False):
        yield dict(zip(keys, values, strict=True)), entry


def _same_model(one: pd.DataFrame, other: pd.DataFrame) -> bool:
    return all(one[name].iloc[0] == other[name].iloc[0] for name in ("benchmark", "model") if name in one)


def _unlikeness(pair: Pair) -> tuple[int, int]:
    """The best partner shares the most tasks, and then differs in the fewest ways."""
    return -len(pair.tasks), sum(map(len, pair.cautions))


def _pair(names: dict[str, Any], shown: pd.DataFrame, told: pd.DataFrame) -> Pair:
    manifests = _manifests(shown, told)
    picture, facts = _task_means(shown, manifests), _task_means(told, manifests)
    tasks = picture[["cluster", "category"]].assign(
        picture=picture.score, picture_n=picture.n, facts=facts.score, facts_n=facts.n
    )
    tasks = tasks.dropna(subset=["picture", "facts"])
    cautions = _differences(*manifests.values()) if manifests else []
    changed = _changed_tasks(manifests)
    if changed:
        cautions.append(f"{counted(len(changed), 'task')} with the same id in both rungs differ in content.")
        tasks = tasks.drop(changed, errors="ignore")
    asked = len(picture.index.union(facts.index))
    if len(tasks) < asked:
        cautions.append(f"Only the {len(tasks):,} of {asked:,} tasks that both rungs have measured count.")
    if not manifests and len(shown) / len(picture) != len(told) / len(facts):
        cautions.append("The two rungs differ in their number of samples.")
    cut_off = []
    for source, rows in (("picture", shown), ("facts", told)):
        cautions += _troubles(rows, source)
        if _truncated(rows) > (rows.score < 1).sum() / 2:
            cut_off.append(source)
    return Pair(names, shown, tasks, cautions, tuple(cut_off))


def _manifests(shown: pd.DataFrame, told: pd.DataFrame) -> dict[str, Manifest]:
    """Those of the two runs, by folder. There are none for results that are only a table."""
    runs = [str(rows.run.iloc[0]) for rows in (shown, told) if "run" in rows]
    if len(set(runs)) < 2 or not all(map(frames.is_run, runs)):
        return {}
    return {run: frames.manifest(run) for run in runs}


def _task_means(rows: pd.DataFrame, manifests: dict[str, Manifest]) -> pd.DataFrame:
    """Each task's `score` and its number of samples `n`. Greedy samples repeat one another, and count as one."""
    tasks = stats.per_task(rows)
    tasks["score"] = tasks.total / tasks.n.where(tasks.n > 0)
    options = manifests[str(rows.run.iloc[0])]["options"] if manifests else None
    if options and options.get("temperature") == 0:
        tasks["n"] = tasks.n.clip(upper=1)
    return tasks


def _changed_tasks(manifests: dict[str, Manifest]) -> list[str]:
    """The ids that stand for one task in the first run, and for another in the second."""
    groups = grouping.groups(manifests) if manifests else []
    return [id for group in groups for id, item in group.items.items() if item != id]


def _differences(shown: Manifest, told: Manifest) -> list[str]:
    """A caution if the runs differ in more than what the model was given."""
    picture = {"samples": shown["samples"], **(shown["options"] or {})}
    facts = {"samples": told["samples"], **(told["options"] or {})}
    ways = [
        f"{name} ({picture.get(name, 'not set')} with the picture, {facts.get(name, 'not set')} with the facts)"
        for name in picture | facts
        if picture.get(name) != facts.get(name) and name not in FOR_IMAGES
    ]
    ways += grouping.method_differences(told, shown)
    if not ways:
        return []
    return [f"The two rungs differ in {'; '.join(ways)}, so their gap is not all from seeing."]


def _truncated(rows: pd.DataFrame) -> int:
    """How many failures were cut off by the token cap."""
    was_cut = (rows.get("status", "") == Status.TRUNCATED) | rows.get("cut_short", False)
    return int((was_cut & (rows.score < 1)).sum())


def _troubles(rows: pd.DataFrame, source: str) -> list[str]:
    """Cautions on the replies of one rung that say little about seeing or reasoning."""
    of_all = f"of {len(rows):,} samples from the {source}"
    status = rows.get("status", pd.Series("", rows.index))
    unmeasured = rows.score.isna().sum()
    truncated = _truncated(rows)
    unanswered = status.isin([Status.NO_ANSWER, Status.REFUSED]).sum()
    cautions = []
    if unmeasured:
        cautions.append(f"{unmeasured:,} {of_all} were not measured, and are left out.")
    if truncated:
        cautions.append(f"{truncated:,} {of_all} were cut off by the token cap, and count as lost.")
    if unanswered > MANY * len(rows):
        cautions.append(f"{unanswered:,} {of_all} hold no answer, and count as lost.")
    return cautions
