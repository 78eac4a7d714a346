"""The losses in plain sentences, which claim only what the intervals support."""

import math

import pandas as pd

from benchlib import stats
from benchlib.compare import differences, rungs
from benchlib.compare.causes import REASONING, SEEING, SOLVED, Estimate, split
from benchlib.core import counted

SMALL = 0.05  # a loss below this is not worth a search
FLOOR = 0.1  # facts that lift the score by less leave no room to show a loss to seeing
POWER = 0.8416  # the normal quantile at which a test finds a real effect four times in five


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
    found = rungs.pairs(frame)
    paragraphs = []
    for pair in found:
        name = _name(pair, found)
        blind = _blind_scores(frame, pair)
        sentences = _unsplit(name, pair, blind) if pair.tasks.empty else _split(name, pair, blind)
        paragraphs.append(" ".join(sentences))
    return paragraphs


def _name(pair: rungs.Pair, every: list[rungs.Pair]) -> str:
    """The model, and whatever tells this run from its others."""
    model = pair.names["model"]
    own = [other.names for other in every if other.names["model"] == model]
    telling = [str(value) for key, value in pair.names.items() if len({names[key] for names in own}) > 1]
    return f"{model} ({', '.join(filter(None, telling))})" if any(telling) else str(model)


def _blind_scores(frame: pd.DataFrame, pair: rungs.Pair) -> pd.DataFrame:
    """The model's measured results without the picture, on the tasks that the finding is about."""
    tasks = pair.rows.task_id if pair.tasks.empty else pair.tasks.index
    rows = frame[frame.experiment.isin(rungs.NO_PICTURE) & frame.task_id.isin(tasks)]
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


def _unsplit(name: str, pair: rungs.Pair, blind: pd.DataFrame) -> list[str]:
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
        meaning = (
            "so it does use the picture" if gain["low"] > 0 else "which does not show that the picture helps"
        )
        sentences.append(f"Against no picture at all it gains {gap}, {meaning}.")
    return sentences


def _split(name: str, pair: rungs.Pair, blind: pd.DataFrame) -> list[str]:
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


def _verdict(pair: rungs.Pair, shares: dict[str, Estimate], guessed: float) -> str:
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


def _larger_loss(pair: rungs.Pair) -> str:
    """Which loss is larger, by a paired interval of its own. The gap is halved to lie between -1 and 1."""
    tasks = pair.tasks
    seeing, reasoning = tasks.facts - tasks.picture, 1 - tasks.facts
    _, low, high = differences.interval(
        (seeing - reasoning) / 2, tasks.cluster, pair.strata(tasks), cautious=True
    )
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
