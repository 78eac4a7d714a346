"""What belongs beside a BLINK score: its other averages, and the answer key that it rests on."""

import pandas as pd

from benchlib import files, stats
from benchlib.benchmarks.blink.questions import PUBLISHED_REFLECTANCE_KEY, REFLECTANCE, REFLECTANCE_SIZE
from benchlib.choices.controls import (
    coverage,
    macro_mean,
    named_groups,
    one_letter_remarks,
    unmeasured_categories,
)


def averages(frame: pd.DataFrame) -> pd.DataFrame:
    """Score the same results under each way of averaging.

    Args:
        frame: BLINK results, from `bl.run` or `bl.results`.

    Returns:
        A table like `bl.score`'s, whose column `mean` names the average: macro, micro, and, if
        Relative_Reflectance is one of several categories, macro without it. The name of a mean that lacks some,
        since they were not measured, says so.

    Example:
        >>> import benchlib as bl
        >>> from benchlib.benchmarks import blink
        >>> kinds = [("Counting", 0), ("Counting", 0), ("Counting", 0), ("Jigsaw", 1)]
        >>> tasks = [blink.question(f"q{n}", kind, "?", ["1", "2"], key, []) for n, (kind, key) in enumerate(kinds)]
        >>> bench = blink.build(tasks, {"data": "own", "official": False})
        >>> frame = bl.run(lambda task, ask: ask(task.fields["prompt"]), bench, lambda prompt, images: "A")
        >>> blink.averages(frame)[["mean", "score"]]
                                  mean  score
        0  macro: mean over categories   0.50
        1       micro: mean over tasks   0.75
    """

    def score(rows: pd.DataFrame, name: str, average: str) -> pd.DataFrame:
        named = pd.concat([group.assign(mean=name + coverage(group)) for _, group in named_groups(rows)])
        return stats.score(named, by=[*stats.keys(frame), "mean"], average=average)

    tables = [
        score(frame, "macro: mean over categories", "categories"),
        score(frame, "micro: mean over tasks", "tasks"),
    ]
    rest = frame[frame.category != REFLECTANCE]
    if 0 < len(rest) < len(frame):
        tables.append(score(rest, f"macro without {REFLECTANCE}", "categories"))
    return pd.concat(tables, ignore_index=True)


def remarks(frame: pd.DataFrame) -> list[str]:
    """Say what a reader of these results should know, beyond each run's own notes.

    Args:
        frame: BLINK results, from `bl.run` or `bl.results`.

    Returns:
        Lines that name the categories that a score lacks, give the micro scores, name models that nearly always
        give one letter, and warn if the Relative_Reflectance key is not that of the published scores.
        Each is there only if it applies.

    Example:
        >>> import benchlib as bl
        >>> from benchlib.benchmarks import blink
        >>> tasks = [blink.question(f"q{n}", "Own", f"Is {n} even?", ["yes", "no"], n % 2, []) for n in range(10)]
        >>> bench = blink.build(tasks, {"data": "own", "official": False})
        >>> frame = bl.run(lambda task, ask: ask(task.fields["prompt"]), bench, lambda prompt, images: "A")
        >>> blink.remarks(frame)
        ['... gives (A) in 100% of its answers: its score says more about that letter than about the images.']
    """
    return [
        *_lacking_remarks(frame),
        *_micro_remarks(frame),
        *one_letter_remarks(frame),
        *_key_remarks(frame),
    ]


def _lacking_remarks(frame: pd.DataFrame) -> list[str]:
    return [
        f"The score of {name}{coverage(rows)} is not comparable with a mean of all categories. "
        f"Not measured: {', '.join(unmeasured_categories(rows))}."
        for name, rows in named_groups(frame)
        if coverage(rows)
    ]


def _micro_remarks(frame: pd.DataFrame) -> list[str]:
    scores = []
    for name, rows in named_groups(frame):
        if rows.score.notna().any() and rows.category.nunique() > 1:
            micro = rows.groupby("task_id").score.mean().mean()
            scores.append(f"{name} {100 * micro:.1f}{coverage(rows)}")
    if not scores:
        return []
    return [f"Scores are means over categories (macro). Over tasks (micro): {', '.join(scores)}."]


def _key_remarks(frame: pd.DataFrame) -> list[str]:
    """The warning about the Relative_Reflectance key, with each score without that category."""
    warning = _key_warning(frame)
    if warning is None:
        return []
    scores = []
    for name, rows in named_groups(frame):
        rest = rows[rows.category != REFLECTANCE]
        measured = rest.dropna(subset="score")
        if not measured.empty:
            scores.append(f"{name} {100 * macro_mean(measured, measured.score):.1f}{coverage(rest)}")
    if scores:
        warning += f" Without that category: {', '.join(scores)}."
    return [warning]


def _key_warning(frame: pd.DataFrame) -> str | None:
    if "answer" not in frame:
        return None
    rows = frame[frame.task_id.str.startswith(f"val_{REFLECTANCE}_")].dropna(subset="answer")
    if "rotated" in rows:
        rows = rows[rows.rotated.isna()]  # a rotated question's key moved with its choices
    if rows.empty:
        return None
    differing = (rows.groupby("task_id").answer.nunique() > 1).sum()
    if differing:
        return f"These scores rest on different {REFLECTANCE} keys: {differing} answers differ."
    key = dict(zip(rows.task_id, rows.answer, strict=True))
    if files.digest(key) == PUBLISHED_REFLECTANCE_KEY:
        return None
    differs = "differs" if len(key) == REFLECTANCE_SIZE else "may differ"  # a part of a key has no known hash
    return f"This {REFLECTANCE} key {differs} from the one behind the published scores."
