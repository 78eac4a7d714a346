"""Picks the runs that can be read together, task by task, and sorts tagged ones into lines of steps."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from benchlib.core import BenchlibError, counted, first_few, unknown
from benchlib.runs import frames
from benchlib.scoring import labels, stats
from benchlib.scoring.boards import Board

NAMES = ["model", "experiment", "setting"]
REPEATS = ["seed", "repeat", "samples"]  # runs of one step that differ only in these are further samples


class Pool(NamedTuple):
    """Runs of one benchmark on the same tasks."""

    title: str
    frame: pd.DataFrame  # each run's last round
    facts: pd.DataFrame  # all that may tell the entries apart, as text
    notes: list[str]  # what was left out, and how the rest differs


def pool(
    boards: Sequence[Board], title: str | None, leave_out: Sequence[str], coverage: float, tag: str = ""
) -> Pool:
    """The entries of one board that can be set side by side, on the tasks that most have measured.

    Args:
        boards: Boards from `boards`.
        title: Which board, such as "BLINK val". None takes the one with the most entries.
        leave_out: Experiments, settings and models to do without. "baseline:" stands for every baseline.
        coverage: The share of the tasks that an entry must have measured.
        tag: Keep only the runs that have this tag.
    """
    if not 0 < coverage <= 1:
        raise BenchlibError(f"coverage is a share of the tasks, above 0 and at most 1, not {coverage}.")
    named = [board for board in boards if not title or board.title.lower() == title.lower()]
    if not named:
        raise unknown("board", title, [board.title for board in boards])
    board = max(named, key=lambda board: _is_tagged(board, tag).sum())
    notes = [f"Set `board` to read {other.title} instead." for other in boards if other is not board]

    def keep(entries: pd.DataFrame, stays: pd.Series, reason: str) -> pd.DataFrame:
        if not stays.any():
            raise BenchlibError(f"Every run of {board.title} is left out {reason}.")
        if not stays.all():
            notes.append(f"Left out {reason}: {first_few(list(entries.index[~stays]))}.")
        return entries[stays]

    entries = keep(board.entries, _is_tagged(board, tag), f"for lack of the tag {tag}")
    kinds = entries[NAMES].assign(kind=entries.model.str.partition(":")[0] + ":")
    entries = keep(entries, ~kinds.isin(leave_out).any(axis="columns"), "by `leave_out`")
    scores = board.scores.dropna(subset="score")
    entries = keep(entries, entries.index.isin(scores.entry), "for having no score")
    measured = scores.value_counts(["task_id", "entry"]).unstack()[entries.index].notna()
    measured = measured[measured.mean(axis="columns") > 0.5]
    reason = f"for measuring under {coverage:.0%} (`coverage`) of the {counted(len(measured), 'usual task')}"
    entries = keep(entries, measured.mean() >= coverage, reason)

    rows = stats.last_round(frames.without_texts(board.frame[board.frame.entry.isin(entries.index)]))
    is_usual = rows["item"].isin(measured.index)
    if rest := rows.task_id[~is_usual].nunique():
        notes.append(f"Left out {counted(rest, 'task')} that most runs lack, or whose content or key varies.")
    facts = labels.facts(list(entries.run.unique())).loc[entries.run].set_axis(entries.index)
    if differing := _differing(facts.drop(columns=[tag, "endpoint"], errors="ignore")):
        notes.append(f"The runs also differ in {differing}.")
    return Pool(board.title, rows[is_usual], facts.assign(**entries[NAMES]), notes)


def _is_tagged(board: Board, tag: str) -> pd.Series:
    return board.entries.run.map(lambda run: not tag or tag in board.manifests[run].get("tags", {}))


def _differing(facts: pd.DataFrame) -> str:
    return ", ".join(name for name in facts if name not in REPEATS and facts[name].nunique() > 1)


def steps(
    found: Pool, tag: str, series: Sequence[str] | None = None, order: Sequence[str] | None = None
) -> tuple[pd.DataFrame, list[str]]:
    """A pool's samples with their `line` and `step`, in order, on the tasks that every step has; and notes.

    `series` names what tells lines apart, besides the experiment and the setting: tags, options or "model". By
    default it is the model, if several have several steps. `order` lists steps that are not numbers.
    """
    facts, values = found.facts.drop(columns=tag), found.facts[tag]
    step = values if order else pd.to_numeric(values, errors="coerce")
    if step.hasnans or (order and sorted(order) != sorted(set(values))):
        raise BenchlibError(f"List each {tag} once in `order`: {first_few(sorted(set(values)), 30)}.")
    if series is None:
        series = ["model"] if (step.groupby(facts.model).nunique() > 1).sum() > 1 else []
    line = (facts.experiment + " " + facts.setting).str.strip()
    for name in series:
        if name not in facts:
            raise unknown("series", name, facts.columns)
        line += f" · {name}=" + facts[name]
    for (_, value), alike in facts.groupby([line, step]):
        if differing := _differing(alike):
            raise BenchlibError(f"Runs at {tag} {value} differ in {differing}. Set `series` or `runs`.")
    if step.groupby(line).nunique().max() < 2:
        raise BenchlibError(f"A line needs runs at two values of {tag}, and each has only one.")

    rows = found.frame.assign(line=found.frame.entry.map(line), step=found.frame.entry.map(step))
    rows = rows.sort_values("step", key=lambda step: step.map(order.index) if order else step, kind="stable")
    rows, notes = _without_copies(rows)
    shared = rows[rows.task_id.isin(rows.pivot_table("score", "task_id", ["line", "step"]).dropna().index)]
    if shared.empty:
        raise BenchlibError("No task was measured at every step. Raise `coverage`, or finish the runs.")
    if lacking := rows.task_id.nunique() - shared.task_id.nunique():
        notes.append(f"Left out {counted(lacking, 'task')} that some step has not measured.")
    return shared.drop(columns=["model", "run", "round", "protocol", "data"], errors="ignore"), notes


def _without_copies(rows: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Each request once for each step. A copy from the cache would pass for a sample without noise."""
    said = pd.util.hash_pandas_object(rows[["task_id", "sample", "extracted", "reply_length"]], index=False)
    replies = said.groupby(rows.entry).transform("sum").astype(str)  # the same for entries that said the same
    request = rows.calls.map(" ".join).replace("", None).fillna(replies + rows["sample"].astype(str))
    is_copy = rows.assign(request=request).duplicated(["line", "step", "task_id", "request", "score"])
    notes = [
        f"{model} gave the same replies at several steps. Serve each checkpoint under a name of its own."
        for (_, model, _), same in rows.groupby(["line", "model", replies]).step
        if same.nunique() > 1
    ]
    return rows[~is_copy], notes
