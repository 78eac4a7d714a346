"""What a model loses to seeing and to reasoning. docs/statistics.md gives the method and its measured error rates.

Rungs are the ways to put one task to a model. Each run on the picture is paired with one on the facts as text. The
losses are estimated from that pair, and then told in sentences that claim only what the intervals support.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from benchlib import frames, naming, stats
from benchlib.compare import differences, grouping
from benchlib.core import BenchlibError, Status, counted, first_few, unknown
from benchlib.frames import Manifest

# The names of each rung's experiments. The first is for a benchmark of the user's own.
NO_PICTURE = ("no_picture", "blink_no_image", "mcq_no_image")
PICTURE = ("picture", "v2c", "v2c_cot", "blink", "direct", "blinkcode", "mcq")
FACTS = ("facts", "gt_t2c")
FOR_IMAGES = ("detail", "image_format")  # options that mean nothing without a picture
MANY = 0.1  # the share of replies without an answer from which that is worth a caution
SOLVED, SEEING, REASONING, UNDECIDED = "solved", "seeing", "reasoning", "undecided"
SMALL = 0.05  # a loss below this is not worth a search
FLOOR = 0.1  # facts that lift the score by less leave no room to show a loss to seeing
POWER = 0.8416  # the normal quantile at which a test finds a real effect four times in five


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
        return tasks.category if differences.is_macro(self.rows) else None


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
    if manifests and naming.applied(manifests[str(rows.run.iloc[0])]).get("temperature") == 0:
        tasks["n"] = tasks.n.clip(upper=1)
    return tasks


def _changed_tasks(manifests: dict[str, Manifest]) -> list[str]:
    """The ids that stand for one task in the first run, and for another in the second."""
    groups = grouping.groups(manifests) if manifests else []
    return [id for group in groups for id, item in group.items.items() if item != id]


def _differences(shown: Manifest, told: Manifest) -> list[str]:
    """A caution if the runs differ in more than what the model was given."""
    picture = {"samples": shown["samples"], **naming.applied(shown)}
    facts = {"samples": told["samples"], **naming.applied(told)}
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
    for pair in measured(frame):
        for place, tasks in _parts(pair, by):
            strata = pair.strata(tasks) if len(tasks) else None
            for cause, estimate in split(tasks, strata).items():
                row = {**pair.names, **place, "cause": cause, **estimate._asdict(), "tasks": len(tasks)}
                if solved or cause != SOLVED:
                    rows.append({**row, "cautions": " ".join(pair.cautions)})
    return pd.DataFrame(rows)


def _parts(pair: Pair, by: list[str]) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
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
    for pair in measured(frame):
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


def findings(frame: pd.DataFrame) -> list[str]:
    """Answer "seeing or reasoning?" in two or three sentences.

    Args:
        frame: Results, as for `losses`. A run without the picture is used if there is one.

    Returns:
        A paragraph for each run on the picture. If there is no run on the facts, it says so.

    Example:
        >>> import pandas as pd
        >>> from benchlib import compare
        >>> frame = pd.DataFrame({"experiment": ["v2c"] * 50 + ["gt_t2c"] * 50, "task_id": [*range(50)] * 2})
        >>> print(*compare.findings(frame.assign(model="m", score=[0] * 55 + [1] * 45)))
        Of 100 points on 50 tasks, m solves 0 (0 to 7) from the picture, and loses 90 (...) to seeing and
        10 (4 to 21) to reasoning. It mainly fails to see.
    """
    found = pairs(frame)
    paragraphs = []
    for pair in found:
        name = _name(pair, found)
        blind = _blind_scores(frame, pair)
        sentences = _unsplit(name, pair, blind) if pair.tasks.empty else _split_in_words(name, pair, blind)
        paragraphs.append(" ".join(sentences))
    return paragraphs


def _name(pair: Pair, every: list[Pair]) -> str:
    """The model, and whatever tells this run from its others."""
    model = pair.names["model"]
    own = [other.names for other in every if other.names["model"] == model]
    telling = [str(value) for key, value in pair.names.items() if len({names[key] for names in own}) > 1]
    return f"{model} ({', '.join(filter(None, telling))})" if any(telling) else str(model)


def _blind_scores(frame: pd.DataFrame, pair: Pair) -> pd.DataFrame:
    """The model's measured results without the picture, on the tasks that the finding is about."""
    tasks = pair.rows.task_id if pair.tasks.empty else pair.tasks.index
    rows = frame[frame.experiment.isin(NO_PICTURE) & frame.task_id.isin(tasks)]
    for name in ("benchmark", "model", "data"):
        if name in rows:
            rows = rows[rows[name].isin(pair.rows[name])]
    return rows.dropna(subset="score")


def points(estimate: Estimate) -> str:
    """`25 (10 to 41)`. An end that is not zero is never written as zero, since its sign is the finding."""
    share, low, high = (100 * value for value in estimate)
    decimals = 1 if any(0.05 <= abs(end) <= 0.5 for end in (low, high)) else 0
    return f"{share:z.{decimals}f} ({low:z.{decimals}f} to {high:z.{decimals}f})".replace("-", "−")


def _score(rows: pd.DataFrame) -> Estimate:
    columns = [name for name in ("task_id", "cluster", "category", "average", "score") if name in rows]
    return Estimate(*stats.score(rows[columns]).iloc[0][["score", "low", "high"]])


def _unsplit(name: str, pair: Pair, blind: pd.DataFrame) -> list[str]:
    """What can be said without the facts."""
    shown = pair.rows.dropna(subset="score")
    if shown.empty:
        return [f"{name} has no score from the picture, so nothing can be said."]
    tasks = counted(shown.task_id.nunique(), "task")
    sentences = [
        f"Of 100 points on {tasks}, {name} solves {points(_score(shown))} from the picture.",
        "The rest cannot be split into seeing and reasoning, since no task was measured with the facts as text.",
    ]
    gain = differences.contrast(shown, blind)
    if gain["tasks"]:
        gap = points(Estimate(gain["difference"], gain["low"], gain["high"]))
        helps = gain["low"] > 0
        meaning = "so it does use the picture" if helps else "which does not show that the picture helps"
        sentences.append(f"Against no picture at all it gains {gap}, {meaning}.")
    return sentences


def _split_in_words(name: str, pair: Pair, blind: pd.DataFrame) -> list[str]:
    shares = split(pair.tasks, pair.strata(pair.tasks))
    solved, seeing, reasoning = shares[SOLVED], shares[SEEING], shares[REASONING]
    opening = f"Of 100 points on {counted(len(pair.tasks), 'task')}, {name} solves {points(solved)} from the picture"
    if seeing.share < 0:
        lead = Estimate(-seeing.share, -seeing.high, -seeing.low)
        rest = f"which is {points(lead)} more than from the facts as text, where it loses {points(reasoning)}"
    else:
        rest = f"and loses {points(seeing)} to seeing and {points(reasoning)} to reasoning"
    guessed = _score(blind) if len(blind) else None
    sentences = [f"{opening}, {rest}.", _verdict(pair, shares, guessed.share if guessed else 0)]
    if guessed:
        sentences.append(f"With neither picture nor facts it scores {points(guessed)}.")
    return sentences


def _verdict(pair: Pair, shares: dict[str, Estimate], guessed: float) -> str:
    seeing, reasoning = shares[SEEING], shares[REASONING]
    for source, loss_there in (("facts", reasoning), ("picture", seeing)):
        if source in pair.cut_off and loss_there.share > SMALL:
            return (
                f"Most of its failures with the {source} hit the token cap, so the loss may be the cap's: "
                "raise max_tokens before you read the split."
            )
    if seeing.low > 0:
        return _larger_loss(pair)
    if seeing.high < 0:
        return (
            "The picture does better than the text: the text leaves something out or is harder for this model "
            "to use, so it shows no loss to seeing and overstates the loss to reasoning."
        )
    if guessed > 1 - FLOOR:
        return "It solves these tasks without being shown anything, so they cannot tell how well it sees."
    if 1 - reasoning.share < guessed + FLOOR:
        return (
            "Even the facts hardly help it, so it fails to reason from them, and these tasks cannot tell how "
            "well it sees: that takes easier ones."
        )
    if seeing.high <= SMALL:
        most = counted(math.ceil(100 * seeing.high), "point")
        return f"Seeing costs it at most {most}, so what it loses is lost to reasoning."
    loss = max(abs(seeing.share), SMALL)
    needed = tasks_needed(seeing, len(pair.tasks), loss)
    return (
        f"These tasks cannot tell whether it loses anything to seeing: about {needed:,} tasks "
        f"would show a gap of {100 * loss:.0f} points four times in five."
    )


def _larger_loss(pair: Pair) -> str:
    """Which loss is larger, by a paired interval of its own. The gap is halved to lie between -1 and 1."""
    tasks = pair.tasks
    seeing, reasoning = tasks.facts - tasks.picture, 1 - tasks.facts
    gaps = (seeing - reasoning) / 2
    _, low, high = differences.interval(gaps, tasks.cluster, pair.strata(tasks), cautious=True)
    if low > 0:
        return "It mainly fails to see."
    if high < 0:
        return "It mainly fails to reason, but the loss to seeing is real too."
    return "The loss to seeing is real, and these tasks cannot tell which of the two is larger."


def tasks_needed(seeing: Estimate, tasks: int, loss: float) -> int:
    """How many tasks like these would show such a loss four times in five, rounded up to two digits."""
    standard_error = (seeing.high - seeing.low) / (2 * stats.Z)
    needed = math.ceil(tasks * ((stats.Z + POWER) * standard_error / loss) ** 2)
    step = 10 ** max(len(str(needed)) - 2, 0)
    return math.ceil(needed / step) * step
