"""Sorts tagged runs into lines of steps. docs/analysis.md gives the rules."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from benchlib import files
from benchlib.compare.pooling import Pool
from benchlib.errors import BenchlibError, counted, first_few, unknown

REPEATS = ["seed", "repeat"]  # runs of one step that differ only in these are further samples of it
GROUP = "tasks, prompts or rules"
EXPECTED = ["model", "endpoint", GROUP]  # a checkpoint has its own name, and `pool` tells of groups
COLUMNS = ["line", "step", "task_id", "cluster", "category", "average", "score"]


def steps(
    found: Pool, tag: str, series: Sequence[str] | None = None, order: Sequence[str] | None = None
) -> tuple[pd.DataFrame, list[str]]:
    """Give each sample its `line`, such as a training run, and its `step` on that line.

    Args:
        found: Runs that have the tag, from `pool`.
        tag: The tag that holds the step.
        series: What tells lines apart, besides the experiment and the setting: tags, options or "model".
            By default the model, if several models have several steps each.
        order: The steps, first to last. Tags that are not numbers need it.

    Returns:
        The measured samples in the order of their steps, on the tasks that every step has measured, and
        notes for the reader.

    Example:
        >>> import benchlib as bl
        >>> from benchlib.compare.pooling import pool
        >>> from benchlib.compare.steps import steps
        >>> bench, ask_once = bl.load("blink", limit=2), lambda task, ask: ask(task.id)
        >>> for step in (1000, 200):
        ...     _ = bl.run(ask_once, bench, "baseline:random", out=f"training/{step}", tags={"step": step})
        >>> rows, notes = steps(pool("training", tag="step"), "step")
        >>> rows.step.tolist()
        [200, 200, 1000, 1000]
    """
    facts = _facts(found)
    values = facts.pop(tag)
    places = _places(values, tag, order)
    notes = []
    if places.isna().any():
        notes.append(f"Left out, since `order` lacks them: {first_few(sorted(set(values[places.isna()])))}.")
    entries = pd.DataFrame({"step": values if order else places, "place": places}).dropna()
    facts = facts.loc[entries.index]
    entries["line"] = _lines(facts, entries.step, series)
    _check(entries, facts, tag)
    notes += _changes_along(entries, facts, tag)

    measured = found.frame.dropna(subset="score").drop(columns=list(entries), errors="ignore")
    rows = measured.join(entries, on="entry", how="inner").sort_values(["place", "line"], kind="stable")
    rows, copies = _without_copies(rows, tag)
    rows, lacking = _on_shared_tasks(rows)
    return rows[COLUMNS].reset_index(drop=True), [*copies, *notes, *lacking]


def _facts(found: Pool) -> pd.DataFrame:
    """For each entry, as text, all that may tell it from another."""
    facts = {}
    for row in found.frame.drop_duplicates("entry").to_dict("records"):
        about = found.manifests[row["run"]]
        known: dict[str, Any] = {
            "experiment": row["experiment"],
            "setting": row["setting"],
            **{name: value for name, value in about["options"].items() if name != "stream"},
            **{name: about.get(name) for name in ("model", "endpoint", "system", "rounds")},
            "method": about.get("method_source"),
            GROUP: row["group"],
            **about.get("tags", {}),
        }
        facts[row["entry"]] = {name: str(value) for name, value in known.items() if value is not None}
    return pd.DataFrame.from_dict(facts, orient="index").fillna("")


def _places(values: pd.Series, tag: str, order: Sequence[str] | None) -> pd.Series:
    """A number for each entry, by which its step is sorted. NaN if `order` lacks it."""
    if order:
        if len(set(order)) < len(order):
            raise BenchlibError(f"`order` names the same {tag} twice.")
        for step in order:
            if step not in set(values):
                raise unknown(tag, step, sorted(set(values)))
        return values.map({step: place for place, step in enumerate(order)})
    numbers = pd.to_numeric(values, errors="coerce")
    if not numbers.map(math.isfinite).all():
        named = first_few(sorted(set(values)), 30)
        raise BenchlibError(f"Not every {tag} is a number. List them in `order`, first to last: {named}.")
    return numbers


def _lines(facts: pd.DataFrame, step: pd.Series, series: Sequence[str] | None) -> pd.Series:
    """The name of each entry's line."""
    if series is None:
        models_with_steps = (step.groupby(facts["model"]).nunique() > 1).sum()
        series = ["model"] if models_with_steps > 1 else []
    for name in series:
        if name not in facts:
            raise unknown("series", name, facts.columns)
    telling = [
        name for name in dict.fromkeys([*series, "experiment", "setting"]) if facts[name].nunique() > 1
    ]
    words = facts[telling or ["experiment"]].copy()
    for name in set(telling) - {"model", "experiment", "setting"}:
        words[name] = f"{name}=" + words[name]
    return words.apply(lambda parts: " · ".join(filter(None, parts)) or "no setting", axis="columns")


def _check(entries: pd.DataFrame, facts: pd.DataFrame, tag: str) -> None:
    """Raises if a step would mix different runs, or if there is nothing to follow."""
    for (_, step), alike in facts.groupby([entries.line, entries.step]):
        differing = [name for name in alike if name not in REPEATS and alike[name].nunique() > 1]
        if differing:
            raise BenchlibError(
                f"{len(alike)} runs have {tag} {step}, and differ in {', '.join(differing)}. "
                "Set `series` to what tells their lines apart, or give fewer `runs`."
            )
    if entries.groupby("line").step.nunique().max() < 2:
        named = first_few([str(step) for step in entries.step.unique()])
        raise BenchlibError(f"A line needs runs at two values of {tag}, and each has only one ({named}).")


def _changes_along(entries: pd.DataFrame, facts: pd.DataFrame, tag: str) -> Iterator[str]:
    """A note for each line along which a further tag or an option changes."""
    for line, own in facts.drop(columns=[*REPEATS, *EXPECTED], errors="ignore").groupby(entries.line):
        changing = [name for name in own if own[name].nunique() > 1]
        if changing:
            yield f"{line}: not only {tag} changes from run to run, but also {', '.join(changing)}."


def _without_copies(rows: pd.DataFrame, tag: str) -> tuple[pd.DataFrame, list[str]]:
    """Each request once for each step. A copy from the cache would pass for a sample without noise."""
    content = pd.util.hash_pandas_object(
        rows[["task_id", "sample", "extracted", "reply_length"]], index=False
    )
    replies = content.groupby(rows.entry).transform(lambda hashes: files.digest(sorted(hashes)))
    imported = replies + rows["sample"].astype(str)  # such replies have no requests
    request = rows.calls.map(" ".join).mask(rows.calls.map(len) == 0, imported)
    is_copy = rows.assign(request=request).duplicated(["line", "step", "task_id", "request"])
    notes = []
    if is_copy.any():
        notes.append(
            f"Counted once: {counted(is_copy.sum(), 'sample')} that another run of the same {tag} has."
        )
    for (_, model, _), same in rows.groupby(["line", "model", replies]).step:
        if same.nunique() > 1:
            named = first_few([str(step) for step in same.unique()])
            notes.append(
                f"{model} gave the same replies at {tag} {named}. If they came from the cache, only one of "
                "these was measured: serve each checkpoint under a name of its own."
            )
    return rows[~is_copy], notes


def _on_shared_tasks(rows: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Only the tasks that every step has measured, so that no change comes from the choice of tasks."""
    steps_by_task = rows.drop_duplicates(["line", "step", "task_id"]).task_id.value_counts()
    shared = steps_by_task.index[steps_by_task == rows.groupby(["line", "step"]).ngroups]
    if shared.empty:
        raise BenchlibError("No task was measured at every step. Raise `coverage`, or finish the runs.")
    notes = []
    if len(shared) < len(steps_by_task):
        notes.append(
            f"Only the {len(shared):,} of {len(steps_by_task):,} tasks that every step has measured count."
        )
    return rows[rows.task_id.isin(shared)], notes
