"""Seeing or coding? Follows each model through HumanEval-V's experiments on the same tasks."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import pandas as pd

from benchlib import stats
from benchlib.compare.board import Board

STAGES = {"v2c": "V2C", "v2c_cot": "V2C with CoT", "v2t2c": "V2T2C", "gt_t2c": "GT-T2C"}
SOLVED, PERCEPTION, CODING, BOTH = "solved", "lost to perception", "lost to coding", "lost to both"
UNTESTED, NEITHER = "lost to coding, sight untested", "lost only in one step"
CAUSES = [SOLVED, PERCEPTION, CODING, BOTH, UNTESTED, NEITHER]
CODED = "V2T2C, coded by "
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


@dataclass(frozen=True)
class Ladder:
    """One model's stages, on the tasks that all of them have measured."""

    name: str
    scores: pd.DataFrame  # a row for each stage, with the entry behind it
    tasks: pd.DataFrame  # a row for each task: its score at each stage, and its `cause`; empty if stages lack
    notes: list[str]


def cause(direct: bool, coded: bool, described: bool, sight_tested: bool) -> str:
    """Why a task was lost, from whether it was solved from the diagram (`direct`), from the reference description
    (`coded`) and, by any coder, from the model's own description (`described`)."""
    if direct:
        return SOLVED
    if coded:
        return NEITHER if described else PERCEPTION
    return CODING if described else BOTH if sight_tested else UNTESTED


def ladders(board: Board) -> Iterator[Ladder]:
    """A ladder for each run of a model's first stage. Each later stage is the run that is most like it."""
    entries = board.frame[board.frame.experiment.isin(STAGES)].drop_duplicates("entry")
    scores = board.at(1).dropna(subset="score")
    entries = entries[entries.entry.isin(scores.entry)]
    if board.benchmark != "humaneval-v" or entries.empty:
        return
    coders = entries.get("coder", pd.Series(None, entries.index, object))
    coders = coders.where(coders != entries.model)  # a model is no second coder for itself
    entries = entries.assign(
        coder=coders,
        stage=[
            CODED + c if isinstance(c, str) else STAGES[e]
            for e, c in zip(entries.experiment, coders, strict=True)
        ],
        place=entries.experiment.map(list(STAGES).index) + coders.notna() / 2,
        samples=[board.manifests[run]["samples"] for run in entries.run],
        options=[str(board.manifests[run]["options"]) for run in entries.run],
    ).sort_values("place", kind="stable")
    wide = scores.pivot(index="task_id", columns="entry", values="score")
    for model, own in entries.groupby("model"):
        firsts = own[own.stage == own.stage.iloc[0]]
        for _, first in firsts.iterrows() if own.stage.nunique() > 1 else ():
            chosen = pd.DataFrame(
                [
                    first,
                    *(
                        _nearest(rows, first)
                        for _, rows in own[own.stage != first.stage].groupby("stage", sort=False)
                    ),
                ]
            )
            ceilings = {
                row.stage: wide[_nearest(rows, first).entry]
                for row in chosen.dropna(subset="coder").itertuples()
                if len(rows := entries[(entries.model == row.coder) & (entries.experiment == "gt_t2c")])
            }
            detail = [part for part in first.entry.split(" · ") if part != first.experiment]
            yield _ladder(
                " · ".join(detail) if len(firsts) > 1 else str(model), chosen, scores, wide, ceilings
            )


def _nearest(rows: pd.DataFrame, first: pd.Series) -> pd.Series:
    unlike = sum(
        weight * (rows[name] != first[name])
        for name, weight in (("group", 4), ("samples", 2), ("options", 1))
    )
    return rows.loc[pd.Series(unlike).idxmin()]


def _ladder(
    name: str,
    chosen: pd.DataFrame,
    scores: pd.DataFrame,
    wide: pd.DataFrame,
    ceilings: Mapping[str, pd.Series],
) -> Ladder:
    stages = dict(zip(chosen.entry, chosen.stage, strict=True))
    tasks = wide[list(stages)].dropna().rename(columns=stages).rename_axis(columns=None)
    if tasks.empty:
        return Ladder(
            name, pd.DataFrame(), pd.DataFrame(), [f"{name}: no task was measured in all its stages."]
        )
    notes = [
        f"{name}: its stages differ in {what}." for what in ("group", "samples") if chosen[what].nunique() > 1
    ]
    shared = scores[scores.entry.isin(stages) & scores.task_id.isin(tasks.index)]
    table = stats.score(shared, by="entry").set_index("entry").loc[list(stages)].reset_index()
    table = table.assign(model=name, stage=list(stages.values()))
    table = table[["model", "stage", "score", "low", "high", "tasks", "entry"]]
    direct = chosen.stage.iloc[0]
    if not direct.startswith("V2C") or "GT-T2C" not in tasks:
        return Ladder(
            name, table, pd.DataFrame(), [*notes, f"{name}: attributing tasks needs v2c and gt_t2c runs."]
        )
    solved = tasks >= 0.5
    described = solved[[stage for stage in solved if stage.startswith("V2T2C")]].any(axis="columns")
    tested = pd.Series(False, tasks.index)
    for stage in (stage for stage in tasks if stage.startswith(CODED)):
        if stage not in ceilings:
            notes.append(
                f"{name}: {stage.removeprefix(CODED)} has no gt_t2c run, and is taken to be able to code every task."
            )
        tested |= ~(ceilings[stage].reindex(tasks.index) < 0.5) if stage in ceilings else True
    causes = list(map(cause, solved[direct], solved["GT-T2C"], described, tested))
    categories = shared.groupby("task_id").category.first()
    tasks = tasks.assign(model=name, category=categories, cause=causes).reset_index()
    return Ladder(name, table, tasks[["model", "task_id", "category", "cause", *stages.values()]], notes)


def lost(tasks: pd.DataFrame) -> pd.DataFrame:
    """The ids of the lost tasks, for each model and cause."""
    rows = [
        {"model": model, "cause": name, "tasks": len(ids), "ids": ", ".join(ids)}
        for model, own in tasks.groupby("model", sort=False)
        for name in CAUSES[1:]
        if (ids := list(own.task_id[own.cause == name])) or name in (PERCEPTION, CODING, BOTH)
    ]
    return pd.DataFrame(rows)
