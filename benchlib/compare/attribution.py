"""Seeing or coding? Follows each model through a benchmark's stages, on the same tasks.

A stage is an experiment that takes away part of the work: a model solves the task from its picture, from its own
description of the picture, or from the reference description. A coder is a second model, which solves the task
from the first one's description. `benchmarks.about(name).stages` says which experiments these are.

A task's `cause` here only names its pattern of passes, which luck makes too. `causes` estimates the losses.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from benchlib import benchmarks, stats
from benchlib.benchmarks.about import Stages
from benchlib.compare.board import Board

SOLVED = "solved"
PERCEPTION = "lost to perception"
CODING = "lost to coding"
BOTH = "lost to both"
UNTESTED = "lost to coding, sight untested"
NEITHER = "lost only in one step"
CAUSES = [SOLVED, PERCEPTION, CODING, BOTH, UNTESTED, NEITHER]
RULE = pd.DataFrame(
    [
        (PERCEPTION, "solves it", "no coder solves it, or there is no such run"),
        (CODING, "fails", "some coder solves it"),
        (BOTH, "fails", "even the strong coder fails"),
        (UNTESTED, "fails", "no strong coder was run, or it fails from the reference description too"),
        (NEITHER, "solves it", "some coder solves it"),
    ],
    columns=["cause", "from the reference description, the model", "from the model's own description"],
)
ENOUGH = 0.5  # a stage solves a task if this share of its samples pass


@dataclass(frozen=True)
class Ladder:
    """One model's stages, on the tasks that all of them have measured."""

    name: str
    scores: pd.DataFrame  # a row for each stage, with the entry behind it
    tasks: pd.DataFrame  # a row for each task: its score at each stage, and its `cause`; empty if stages lack
    notes: list[str]


@dataclass(frozen=True)
class _Evidence:
    """What a board knows of a benchmark's stages."""

    stages: Stages
    entries: pd.DataFrame  # a row for each entry that is a stage, in the order of the stages
    scores: pd.DataFrame  # a row for each entry and measured task
    by_entry: pd.DataFrame  # the same scores, with a row for each task and a column for each entry


def cause(direct: bool, coded: bool, described: bool, sight_tested: bool) -> str:
    """Why a task was lost.

    Args:
        direct: The model solved it from the picture.
        coded: The model solved it from the reference description.
        described: The model or a coder solved it from the model's own description.
        sight_tested: A coder that can solve it was given the model's description.
    """
    if direct:
        return SOLVED
    if coded:
        return NEITHER if described else PERCEPTION
    if described:
        return CODING
    return BOTH if sight_tested else UNTESTED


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
    by_entry = scores.pivot(index="task_id", columns="entry", values="score")
    evidence = _Evidence(stages, _staged(entries, board, stages), scores, by_entry)
    for model, own in evidence.entries.groupby("model"):
        is_first = own.stage == own.stage.iloc[0]
        firsts, laters = own[is_first], own[~is_first]
        if laters.empty:
            continue
        for _, first in firsts.iterrows():
            name = str(model)
            if len(firsts) > 1:
                name = " · ".join(part for part in first.entry.split(" · ") if part != first.experiment)
            nearest = [_nearest(rivals, first) for _, rivals in laters.groupby("stage", sort=False)]
            yield _ladder(name, pd.DataFrame([first, *nearest]), evidence)


def _staged(entries: pd.DataFrame, board: Board, stages: Stages) -> pd.DataFrame:
    """The entries with their `stage`, `coder`, `samples` and `options`, in the order of the stages."""
    coders = entries.get("coder", pd.Series(None, entries.index, object))
    coders = coders.where(coders != entries.model)  # a model is no second coder for itself
    titles = [
        stages.coded_by(coder) if isinstance(coder, str) else stages.titles[experiment]
        for experiment, coder in zip(entries.experiment, coders, strict=True)
    ]
    entries = entries.assign(
        stage=titles,
        coder=coders,
        has_coder=coders.notna(),
        place=entries.experiment.map(list(stages.titles).index),
        samples=[board.manifests[run]["samples"] for run in entries.run],
        options=[str(board.manifests[run]["options"]) for run in entries.run],
    )
    return entries.sort_values(["place", "has_coder"], kind="stable")


def _nearest(entries: pd.DataFrame, first: pd.Series) -> pd.Series:
    """The entry most like `first`: above all in its group, then in its samples, then in its options."""
    traits = ["group", "samples", "options"]
    differs = pd.DataFrame({trait: entries[trait] != first[trait] for trait in traits})
    return entries.loc[differs.sort_values(traits, kind="stable").index[0]]


def _ladder(name: str, chosen: pd.DataFrame, evidence: _Evidence) -> Ladder:
    """The ladder of the chosen entries, which has one for each stage."""
    titles = dict(zip(chosen.entry, chosen.stage, strict=True))
    tasks = evidence.by_entry[list(titles)].dropna().rename(columns=titles).rename_axis(columns=None)
    if tasks.empty:
        note = f"{name}: no task was measured in all its stages."
        return Ladder(name, pd.DataFrame(), pd.DataFrame(), [note])
    differing = [trait for trait in ("group", "samples") if chosen[trait].nunique() > 1]
    notes = [f"{name}: its stages differ in {trait}." for trait in differing]

    scores, stages = evidence.scores, evidence.stages
    shared = scores[scores.entry.isin(titles) & scores.task_id.isin(tasks.index)]
    table = stats.score(shared, by="entry").set_index("entry").loc[list(titles)].reset_index()
    table = table.assign(model=name, stage=list(titles.values()))
    table = table[["model", "stage", "score", "low", "high", "tasks", "entry"]]

    direct, reference = chosen.stage.iloc[0], stages.titles[stages.reference]
    if stages.kind(direct) != "direct" or reference not in tasks:
        notes.append(f"{name}: attributing tasks needs {stages.direct[0]} and {stages.reference} runs.")
        return Ladder(name, table, pd.DataFrame(), notes)

    solved = tasks >= ENOUGH
    described = solved[[stage for stage in solved if stages.kind(stage) == "described"]].any(axis="columns")
    sight_tested, assumptions = _sight_tested(tasks.index, chosen, evidence)
    notes += [f"{name}: {assumption}" for assumption in assumptions]
    tasks = tasks.assign(
        model=name,
        category=shared.groupby("task_id").category.first(),
        cause=list(map(cause, solved[direct], solved[reference], described, sight_tested)),
    ).reset_index()
    return Ladder(name, table, tasks[["model", "task_id", "category", "cause", *titles.values()]], notes)


def _sight_tested(ids: pd.Index, chosen: pd.DataFrame, evidence: _Evidence) -> tuple[pd.Series, list[str]]:
    """For each task, whether a coder of the ladder can solve it from the reference; and what that assumes."""
    entries, reference = evidence.entries, evidence.stages.reference
    tested = pd.Series(False, ids)
    assumptions = []
    for coder in chosen.coder.dropna():
        own_runs = entries[(entries.model == coder) & (entries.experiment == reference)]
        if own_runs.empty:
            assumptions.append(f"{coder} has no {reference} run, and is taken to be able to code every task.")
            tested[:] = True
        else:
            scores = evidence.by_entry[_nearest(own_runs, chosen.iloc[0]).entry].reindex(ids)
            tested |= (scores >= ENOUGH) | scores.isna()
    return tested, assumptions


def lost(tasks: pd.DataFrame) -> pd.DataFrame:
    """List the tasks by their pattern of passes. The counts include luck: `losses` gives estimates.

    Args:
        tasks: The `tasks` of one ladder, or of several put together.

    Returns:
        A row for each model and cause, with the number of `tasks` and their `ids`. The three main causes have
        a row even if no task was lost to them.

    Example:
        >>> from benchlib import compare, files
        >>> [board] = compare.boards(files.shipped("data", "runs", "256m"))
        >>> [ladder] = compare.ladders(board)
        >>> list(compare.lost(ladder.tasks).cause[:3])
        ['lost to perception', 'lost to coding', 'lost to both']
    """
    rows = []
    for model, own in tasks.groupby("model", sort=False):
        for name in CAUSES[1:]:
            ids = list(own.task_id[own.cause == name])
            if ids or name in (PERCEPTION, CODING, BOTH):
                rows.append({"model": model, "cause": name, "tasks": len(ids), "ids": ", ".join(ids)})
    return pd.DataFrame(rows)
