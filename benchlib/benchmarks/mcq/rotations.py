"""Asks a question with its choices under other letters, and counts it only if every form is answered right."""

import collections
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import pandas as pd

from benchlib.choices.controls import named_groups
from benchlib.choices.questions import index_of, label, prompt_for
from benchlib.core import Task
from benchlib.scoring import stats


def turned(task: Task, steps: int) -> Task:
    """The question with every choice `steps` letters further on."""
    choices = task.hidden["choices"]
    moved = [*choices[-steps:], *choices[:-steps]]
    key = index_of(task.reference)
    return replace(
        task,
        fields={**task.fields, "prompt": prompt_for(task.fields["question"], moved)},
        reference=None if key is None else label((key + steps) % len(choices)),
        hidden={**task.hidden, "choices": moved, "rotated": True},
    )


def once(task: Task) -> Task:
    """Every choice under the next letter. A task that was rotated stays as it is."""
    return task if task.hidden.get("rotated") else turned(task, 1)


def original(task: Task) -> str:
    """The id of the question that a task is a form of."""
    return task.labels.get("copy_of", task.id)


def as_copy(task: Task, first: str) -> Task:
    """The task as a form of the question with that id. The forms share a cluster."""
    return replace(task, cluster=task.cluster or first, labels={**task.labels, "copy_of": first})


def every(tasks: Sequence[Task]) -> Iterator[Task]:
    """Each question in all its rotations. One that has copies already keeps those."""
    copies = collections.Counter(map(original, tasks))
    for task in tasks:
        yield (first := as_copy(task, original(task)))
        if copies[original(task)] == 1:
            for steps in range(1, len(task.hidden["choices"])):
                yield replace(turned(first, steps), id=f"{task.id}+{steps}")


def all_right(frame: pd.DataFrame) -> pd.DataFrame:
    """Count a question only if every one of its rotations is answered right, as MMBench does.

    Args:
        frame: Results with the column `copy_of`: of a set with rotated copies, or run with `rotate="all"`.

    Returns:
        Results with one row for each question and sample, to give to `bl.score`. It is the row of the worst
        copy. `chance` is that of guessing all of them. A question with a copy that was not measured has no
        score, whatever the others say, since keeping only its failures would lower the mean.

    Example:
        >>> import benchlib as bl
        >>> from benchlib.benchmarks import mcq
        >>> bench = bl.load("mcq", limit=2, rotate="all")
        >>> frame = bl.run(lambda task, ask: ask(task.fields["prompt"]), bench, lambda prompt, images: "A")
        >>> mcq.all_right(frame).score.tolist()
        [0.0, 0.0]
    """
    question = frame.get("copy_of", frame.task_id).fillna(frame.task_id)
    rows = frame.assign(task_id=question, chance=frame.get("chance", math.nan)).reset_index(drop=True)
    sample = [*stats.keys(rows), "task_id", "sample"]
    rows["chance"] = rows.groupby(sample, dropna=False).chance.transform("prod", min_count=1)
    worst = rows.sort_values("score", na_position="first", kind="stable").drop_duplicates(sample)
    return worst.sort_index().reset_index(drop=True)


def remarks(frame: pd.DataFrame) -> Iterator[str]:
    """For results with rotated copies, how their score is counted, and the other way of counting."""
    for name, rows in named_groups(frame.dropna(subset=["copy_of", "score"])) if "copy_of" in frame else []:
        yield (
            f"A question counts only with all its rotations right, as MMBench does. For {name}, the mean over the "
            f"copies is {100 * rows.score.mean():.1f}."
        )
