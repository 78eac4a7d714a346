"""Seeing or coding? Follows each model through a benchmark's stages, on the same tasks.

A stage is an experiment that takes away part of the work: a model solves the task from its picture, from its own
description of the picture, or from the reference description. A coder is a second model, which solves the task
from the first one's description. `benchmarks.about(name).stages` says which experiments these are.

`causes` estimates what is lost between the stages.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from benchlib import benchmarks, naming, stats
from benchlib.benchmarks import Stages
from benchlib.compare.board import Board


@dataclass(frozen=True)
class Ladder:
    """One model's stages, on the tasks that all of them have measured."""

    name: str
    scores: pd.DataFrame  # a row for each stage, with the entry behind it
    tasks: pd.DataFrame  # a row for each task: its score at each stage
    notes: list[str]


def ladders(board: Board) -> Iterator[Ladder]:
    """Follow each model that has runs of two stages or more.

    Args:
        board: A board from `boards`. If its benchmark has no stages, there are no ladders.

    Returns:
        A ladder for each run of a model's first stage. Each later stage is the run that is most like that one.

    Example:
        >>> from benchlib import compare, files
        >>> [board] = compare.boards(files.shipped("data", "runs", "256m"))
        >>> [ladder] = compare.ladders(board)
        >>> list(ladder.scores.stage)
        ['V2C', 'GT-T2C']
    """
    stages = benchmarks.about(board.benchmark).stages
    if stages is None:
        return
    scores = board.at(1).dropna(subset="score")
    entries = board.frame.drop_duplicates("entry")
    entries = entries[entries.experiment.isin(stages.titles) & entries.entry.isin(scores.entry)]
    if entries.empty:
        return
    for model, own in _staged(entries, board, stages).groupby("model"):
        is_first = own.stage == own.stage.iloc[0]
        firsts, laters = own[is_first], own[~is_first]
        if laters.empty:
            continue
        for _, first in firsts.iterrows():
            name = str(model)
            if len(firsts) > 1:
                name = " · ".join(part for part in first.entry.split(" · ") if part != first.experiment)
            nearest = [_nearest(rivals, first) for _, rivals in laters.groupby("stage", sort=False)]
            yield _ladder(name, pd.DataFrame([first, *nearest]), scores)


def _staged(entries: pd.DataFrame, board: Board, stages: Stages) -> pd.DataFrame:
    """The entries with their `stage`, `samples` and `options`, in the order of the stages."""
    coders = entries.get("coder", pd.Series(None, entries.index, object))
    coders = coders.where(coders != entries.model)  # a model is no second coder for itself
    titles = [
        stages.coded_by(coder) if isinstance(coder, str) else stages.titles[experiment]
        for experiment, coder in zip(entries.experiment, coders, strict=True)
    ]
    entries = entries.assign(
        stage=titles,
        has_coder=coders.notna(),
        place=entries.experiment.map(list(stages.titles).index),
        samples=[board.manifests[run]["samples"] for run in entries.run],
        options=[str(naming.applied(board.manifests[run])) for run in entries.run],
    )
    return entries.sort_values(["place", "has_coder"], kind="stable")


def _nearest(entries: pd.DataFrame, first: pd.Series) -> pd.Series:
    """The entry most like `first`: above all in its group, then in its samples, then in its options."""
    traits = ["group", "samples", "options"]
    differs = pd.DataFrame({trait: entries[trait] != first[trait] for trait in traits})
    return entries.loc[differs.sort_values(traits, kind="stable").index[0]]


def _ladder(name: str, chosen: pd.DataFrame, scores: pd.DataFrame) -> Ladder:
    """The ladder of the chosen entries, one for each stage. `scores` has a row for each entry and task."""
    titles = dict(zip(chosen.entry, chosen.stage, strict=True))
    by_entry = scores.pivot(index="task_id", columns="entry", values="score")
    tasks = by_entry[list(titles)].dropna().rename(columns=titles).rename_axis(columns=None)
    if tasks.empty:
        note = f"{name}: no task was measured in all its stages."
        return Ladder(name, pd.DataFrame(), pd.DataFrame(), [note])
    differing = [trait for trait in ("group", "samples") if chosen[trait].nunique() > 1]
    notes = [f"{name}: its stages differ in {trait}." for trait in differing]

    shared = scores[scores.entry.isin(titles) & scores.task_id.isin(tasks.index)]
    table = stats.score(shared, by="entry").set_index("entry").loc[list(titles)].reset_index()
    table = table.assign(model=name, stage=list(titles.values()))
    table = table[["model", "stage", "score", "low", "high", "tasks", "entry"]]

    tasks = tasks.assign(model=name, category=shared.groupby("task_id").category.first()).reset_index()
    return Ladder(name, table, tasks[["model", "task_id", "category", *titles.values()]], notes)
