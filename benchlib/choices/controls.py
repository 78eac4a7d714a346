"""Controls for a multiple-choice score: what guessing gets, and whether a model just favours a letter."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from benchlib import files
from benchlib.choices.questions import index_of, label
from benchlib.core import Task
from benchlib.scoring import stats

ONE_LETTER = 0.9  # a model is flagged if this share of its answers is one letter
MIN_ANSWERS = 10  # but not before it has given this many


def guess(task: Task, prompt: str, images: Sequence[bytes]) -> str:
    """`baseline:random`: a letter drawn from the hash of the question, so that a run repeats."""
    number = int(files.digest(["random", task.id, prompt]), 16)
    return label(number % len(task.hidden["choices"]))


def named_groups(frame: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """The rows behind each score, named by their model, what else sets them apart, and what they lack."""
    telling = [key for key in stats.keys(frame) if key == "model" or frame[key].nunique(dropna=False) > 1]
    for values, rows in frame.groupby(telling, sort=False, dropna=False):
        name = " · ".join(filter(None, map(str, values)))
        measured, total = rows.category[rows.score.notna()].nunique(), rows.category.nunique()
        yield f"{name} (only {measured} of {total} categories)" if 0 < measured < total else name, rows


def percent(rows: pd.DataFrame, values: Any, average: str) -> Any:
    """The mean over "tasks" or "categories" of a column with a value for each row, or of several."""
    by_task = 100 * values.groupby([rows.category, rows.task_id]).mean()
    return (by_task if average == "tasks" else by_task.groupby(level=0).mean()).mean()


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
        >>> frame = bl.run(lambda task, ask: "B", bl.load("blink", categories="Jigsaw"), "baseline:random")
        >>> blink.shortcuts(frame)[["score (%)", "chance (%)", "most given letter"]].values.tolist()
        [[50.0, 50.0, '(B)']]
    """
    table = []
    for name, rows in named_groups(frame):
        row: dict[str, object] = {"model": name}
        measured = rows.dropna(subset="score")
        if len(measured):
            average = rows.average.iloc[0]
            always = percent(measured, pd.get_dummies(measured.answer), average)
            row |= {
                "score (%)": percent(measured, measured.score, average),
                "chance (%)": percent(measured, measured.chance, average),
                "majority letter": always.idxmax(),
                "its score (%)": always.max(),
            }
        shares = rows.extracted.value_counts(normalize=True)
        if len(shares):
            row |= {"most given letter": shares.idxmax(), "its share (%)": 100 * shares.max()}
        table.append(row)
    return pd.DataFrame(table).round(1)


def consistency(plain: pd.DataFrame, rotated: pd.DataFrame) -> pd.DataFrame:
    """Of the samples answered in both runs: how many kept their choice when it moved, and how many their letter."""
    both = plain.merge(rotated, on=["task_id", "sample"], suffixes=("", "_rotated"))
    both = both.dropna(subset=["extracted", "extracted_rotated"])
    moved_by = both.extracted_rotated.map(index_of) - both.extracted.map(index_of)
    moves = list(moved_by % (1 / both.chance).round())
    counts = {"answered twice": len(moves), "same choice": moves.count(1), "same letter": moves.count(0)}
    return pd.DataFrame([counts])


def one_letter_remarks(frame: pd.DataFrame) -> Iterator[str]:
    """A warning for each model that nearly always gives the same letter."""
    for name, rows in named_groups(frame):
        shares = rows.extracted.value_counts(normalize=True)
        if rows.extracted.count() >= MIN_ANSWERS and shares.max() >= ONE_LETTER:
            yield (
                f"{name} gives {shares.idxmax()} in {shares.max():.0%} of its answers: "
                "its score says more about that letter than about the images."
            )
