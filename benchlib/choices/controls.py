"""Controls for a multiple-choice score: what guessing gets, and whether a model just favours a letter."""

from collections.abc import Sequence

import pandas as pd

from benchlib import files, stats
from benchlib.choices.questions import label
from benchlib.core import Task

ONE_LETTER = 0.9  # a model is flagged if this share of its answers is one letter
MIN_ANSWERS = 10  # but not before it has given this many


def guess(task: Task, prompt: str, images: Sequence[bytes]) -> str:
    """`baseline:random`: a letter drawn from the hash of the question, so that a run repeats."""
    number = int(files.digest(["random", task.id, prompt]), 16)
    return label(number % len(task.hidden["choices"]))


def named_groups(frame: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    """The rows behind each score, named by their model and by whatever else sets them apart."""
    keys = stats.keys(frame)
    telling = [key for key in keys if key == "model" or frame[key].nunique() > 1]
    groups = []
    for _, rows in frame.groupby(keys, sort=False, dropna=False):
        values = [str(rows[key].iloc[0]) for key in telling]
        name = " · ".join(value for value in values if value)
        groups.append((name, rows))
    return groups


def macro_mean(rows: pd.DataFrame, values: pd.Series) -> float:
    """The mean of a value for each row, with the same weight for each category and for each task in one."""
    by_task = values.groupby([rows.category, rows.task_id]).mean()
    by_category = by_task.groupby(level=0).mean()
    return float(by_category.mean())


def own_mean(rows: pd.DataFrame, values: pd.Series) -> float:
    """The mean of a value for each row, taken as the benchmark takes that of its scores."""
    if "average" not in rows or (rows.average == "categories").any():
        return macro_mean(rows, values)
    return float(values.groupby(rows.task_id).mean().mean())


def unmeasured_categories(rows: pd.DataFrame) -> list[str]:
    """The categories that were run and have no score, so that a mean over the others lacks them."""
    return sorted(set(rows.category.unique()) - set(rows.category[rows.score.notna()].unique()))


def coverage(rows: pd.DataFrame) -> str:
    """` (only 6 of 14 categories)` to put behind a score that lacks some categories, and else nothing."""
    total = rows.category.nunique()
    measured = total - len(unmeasured_categories(rows))
    return f" (only {measured} of {total} categories)" if 0 < measured < total else ""


def shortcuts(frame: pd.DataFrame) -> pd.DataFrame:
    """Set each score beside what can be had without looking at the question.

    Args:
        frame: Results of multiple-choice questions, from `bl.run` or `bl.results`.

    Returns:
        A row for each model, in percent: its score; on the same measured questions, the score of
        chance and of always giving the best single letter; and the letter that the model gave most.

    Example:
        >>> import benchlib as bl
        >>> from benchlib.benchmarks import blink
        >>> tasks = [blink.question(f"q{n}", "Own", f"Is {n} even?", ["yes", "no"], n % 2, []) for n in range(5)]
        >>> bench = blink.build(tasks, {"data": "own", "official": False})
        >>> frame = bl.run(lambda task, ask: ask(task.fields["prompt"]), bench, lambda prompt, images: "B")
        >>> blink.shortcuts(frame)[["score (%)", "chance (%)", "majority letter", "its score (%)"]]
           score (%)  chance (%) majority letter  its score (%)
        0       40.0        50.0             (A)           60.0
    """
    table = [
        {"model": name + coverage(rows), **_score_and_shortcuts(rows), **_most_given_letter(rows)}
        for name, rows in named_groups(frame)
    ]
    return pd.DataFrame(table).round(1)


def _score_and_shortcuts(rows: pd.DataFrame) -> dict[str, object]:
    measured = rows.dropna(subset="score")
    if measured.empty:
        return {}
    letters = sorted(set(measured.answer))
    score_of = {letter: own_mean(measured, measured.answer == letter) for letter in letters}
    best = max(letters, key=lambda letter: score_of[letter])
    return {
        "score (%)": 100 * own_mean(measured, measured.score),
        "chance (%)": 100 * own_mean(measured, measured.chance),
        "majority letter": best,
        "its score (%)": 100 * score_of[best],
    }


def _most_given_letter(rows: pd.DataFrame) -> dict[str, object]:
    shares = rows.extracted.value_counts(normalize=True)
    if shares.empty:
        return {}
    return {"most given letter": shares.index[0], "its share (%)": 100 * shares.iloc[0]}


def consistency(plain: pd.DataFrame, rotated: pd.DataFrame) -> pd.DataFrame:
    """Count how often a model follows its choice when the choices move, and how often it keeps its letter.

    Args:
        plain: The results of one run.
        rotated: The results of the same questions with every choice under the next letter.

    Returns:
        One row: the samples that were answered in both runs, and how many of them gave the same choice
        and the same letter.

    Example:
        >>> import benchlib as bl
        >>> from benchlib.benchmarks import blink
        >>> tasks = [blink.question("q1", "Own", "Is 1 even?", ["yes", "no"], 1, [])]
        >>> def always_b(rotate):
        ...     bench = blink.build(tasks, {"data": "own", "official": False}, rotate=rotate)
        ...     return bl.run(lambda task, ask: ask(task.fields["prompt"]), bench, lambda prompt, images: "B")
        >>> blink.consistency(always_b(rotate=False), always_b(rotate=True))
           answered twice  same choice  same letter
        0               1            0            1
    """
    both = plain.merge(rotated, on=["task_id", "sample"], suffixes=("", "_rotated"))
    both = both.dropna(subset=["extracted", "extracted_rotated"])
    moves = []  # by how many letters each answer moved on
    for before, after, chance in zip(both.extracted, both.extracted_rotated, both.chance, strict=True):
        choices = round(1 / chance)
        moves.append((ord(after.strip("()")) - ord(before.strip("()"))) % choices)
    counts = {"answered twice": len(moves), "same choice": moves.count(1), "same letter": moves.count(0)}
    return pd.DataFrame([counts])


def one_letter_remarks(frame: pd.DataFrame) -> list[str]:
    """A warning for each model that nearly always gives the same letter."""
    lines = []
    for name, rows in named_groups(frame):
        counts = rows.extracted.value_counts()
        if counts.sum() < MIN_ANSWERS:
            continue
        share = counts.iloc[0] / counts.sum()
        if share >= ONE_LETTER:
            lines.append(
                f"{name} gives {counts.index[0]} in {share:.0%} of its answers: "
                "its score says more about that letter than about the images."
            )
    return lines
