"""Picks the runs that can be read together, task by task, and sorts tagged ones into lines of steps.

docs/analysis.md gives the rules.
"""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from benchlib import files
from benchlib.compare import grouping
from benchlib.compare.board import Board, boards
from benchlib.errors import BenchlibError, counted, first_few, unknown
from benchlib.runs import frames
from benchlib.runs.frames import Manifest
from benchlib.scoring import labels

REPEATS = ["seed", "repeat"]  # runs of one step that differ only in these are further samples of it
GROUP = "tasks, prompts or rules"
EXPECTED = ["model", "endpoint", GROUP]  # a checkpoint has its own name, and `pool` tells of groups
COLUMNS = ["line", "step", "task_id", "cluster", "category", "average", "score"]


@dataclass(frozen=True, repr=False)
class Pool:
    """Runs of one benchmark on the same tasks. `pool` makes one."""

    title: str
    frame: pd.DataFrame  # each run's last round; the column `entry` names a run and setting
    manifests: Mapping[str, Manifest]  # by the value of the column `run`
    notes: list[str]  # what was left out, and how the rest differs


def pool(
    *folders: files.PathLike,
    board: str | None = None,
    tag: str | None = None,
    leave_out: Sequence[str] = (),
    coverage: float = 0.9,
) -> Pool:
    """Read runs, and keep those that can be set side by side on each task.

    Args:
        *folders: Folders with runs at or below them.
        board: The title of a board, such as "BLINK val". By default the one with the most entries.
        tag: Keep only the runs that have this tag.
        leave_out: Experiments, settings and models to do without. "baseline:" stands for every baseline.
        coverage: The share of the tasks that an entry must have measured, with the same question and key.

    Returns:
        The results on the tasks that most entries were asked, and notes on all that is not among them.

    Example:
        >>> from benchlib import files
        >>> from benchlib.compare.pooling import pool
        >>> found = pool(files.shipped("data", "runs", "256m"), leave_out=["gt_t2c"])
        >>> found.title, list(found.frame.experiment.unique())
        ('HumanEval-V (starter tasks)', ['v2c'])
    """
    if not 0 < coverage <= 1:
        raise BenchlibError(f"coverage is a share of the tasks, above 0 and at most 1, not {coverage}.")
    found = boards(*folders)
    chosen = _choose(found, board, tag)
    others = [other.title for other in found if other is not chosen]
    notes = [f"Only {chosen.title} is read. Set `board` for {first_few(others)}."] if others else []

    rows = chosen.final
    if tag:
        is_tagged = rows.run.isin(_tagged(chosen, tag))
        notes += _left_out(rows[~is_tagged], f"for lack of the tag {tag}")
        rows = rows[is_tagged]
    kind = rows.model.str.partition(":")[0] + ":"
    is_unwanted = rows[["experiment", "setting", "model"]].assign(kind=kind).isin(leave_out).any(axis=1)
    if is_unwanted.all():
        raise BenchlibError(f"`leave_out` ({', '.join(leave_out)}) leaves no run of {chosen.title}.")
    notes += _left_out(rows[is_unwanted], "by `leave_out`")

    rows, lacking = _on_usual_tasks(rows[~is_unwanted], coverage)
    notes += [*lacking, *_differences(chosen, rows), *grouping.seed_overlaps(rows.run.unique())]
    return Pool(chosen.title, frames.without_texts(rows).reset_index(drop=True), chosen.manifests, notes)


def _tagged(board: Board, tag: str | None) -> list[str]:
    """The board's runs that have the tag. Without a tag, all."""
    manifests = board.manifests
    return [run for run in manifests if not tag or manifests[run].get("tags", {}).get(tag) is not None]


def _choose(found: list[Board], title: str | None, tag: str | None) -> Board:
    if title:
        titles = [board.title for board in found]
        found = [board for board in found if board.title.lower() == title.lower()]
        if not found:
            raise unknown("board", title, titles)
    entries = [board.frame.entry[board.frame.run.isin(_tagged(board, tag))].nunique() for board in found]
    chosen = found[entries.index(max(entries))]
    if not _tagged(chosen, tag):
        known = {name for board in found for run in board.manifests.values() for name in run.get("tags", {})}
        if known - {tag}:
            raise unknown("tag", tag, sorted(known - {tag}))
        raise BenchlibError(f"No run has the tag {tag}. Give each its own: -p tags '{{\"{tag}\": 1000}}'.")
    return chosen


def _on_usual_tasks(rows: pd.DataFrame, coverage: float) -> tuple[pd.DataFrame, list[str]]:
    """The entries that have measured enough of the usual tasks, on those tasks, and notes on the rest."""
    measured = rows.dropna(subset="score").drop_duplicates(["entry", "item"])
    if measured.empty:
        raise BenchlibError("No sample of these runs has a score, so there is nothing to analyse.")
    usual = _usual_items(rows[rows.entry.isin(measured.entry)])
    entries_by_item = measured["item"][measured["item"].isin(usual)].value_counts()
    if entries_by_item.empty:
        raise BenchlibError("The tasks that most runs were asked have no score.")
    items = entries_by_item.index[entries_by_item >= entries_by_item.max() / 2]

    share = measured["item"].isin(items).groupby(measured.entry).sum() / len(items)
    has_enough = rows.entry.map(share) >= coverage
    reason = f"for measuring under {100 * coverage:g}% of these {counted(len(items), 'task')} with this key"
    if not has_enough.any():
        raise BenchlibError(f"Every run is left out {reason}. Lower `coverage`.")
    notes = _left_out(rows[~has_enough], reason)
    rows = rows[has_enough]
    is_usual = rows["item"].isin(items)
    if not is_usual.all():
        rest = rows[~is_usual]
        notes.append(
            f"Left out: {counted(rest.task_id.nunique(), 'task')} of {first_few(list(rest.entry.unique()))} "
            "that most entries have not measured, or have with another question or key."
        )
    return rows[is_usual], notes


def _usual_items(rows: pd.DataFrame) -> frozenset[str]:
    """The set of tasks that the most entries were asked. Among equals, the largest."""
    entries_by_set = Counter(frozenset(items) for _, items in rows.groupby("entry", sort=False)["item"])
    return max(entries_by_set, key=lambda items: (entries_by_set[items], len(items)))


def _left_out(rows: pd.DataFrame, reason: str) -> list[str]:
    entries = list(rows.entry.unique())
    return [f"Left out {reason}: {first_few(entries)}."] if entries else []


def _differences(board: Board, rows: pd.DataFrame) -> list[str]:
    """How the entries differ in their tasks, keys, prompts and rules."""
    if rows.group.nunique() == 1:
        return []
    first = board.frame.entry[board.frame.group == "A"].iloc[0]
    return [
        f"{first_few(list(entries.unique()))}: differs from {first} in {board.differences[str(group)]}."
        for group, entries in rows.groupby("group").entry
        if group != "A"
    ]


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
        >>> from benchlib.compare.pooling import pool, steps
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
    _check_steps(entries, facts, tag)
    notes += _changes_along(entries, facts, tag)

    measured = found.frame.dropna(subset="score").drop(columns=list(entries), errors="ignore")
    rows = measured.join(entries, on="entry", how="inner").sort_values(["place", "line"], kind="stable")
    rows, copies = _without_copies(rows, tag)
    rows, lacking = _on_shared_tasks(rows)
    return rows[COLUMNS].reset_index(drop=True), [*copies, *notes, *lacking]


def _facts(found: Pool) -> pd.DataFrame:
    """For each entry, as text, all that may tell it from another."""
    facts, prompts = {}, _first_prompts(found.frame)
    for row in found.frame.drop_duplicates("entry").to_dict("records"):
        about = found.manifests[row["run"]]
        known: dict[str, Any] = {
            "experiment": row["experiment"],
            "setting": row["setting"],
            **{name: value for name, value in labels.applied(about).items() if name != "stream"},
            **{name: about.get(name) for name in ("model", "endpoint", "system", "rounds")},
            "method": _method(about, prompts.get(row["entry"])),
            GROUP: row["group"],
            **about.get("tags", {}),
        }
        facts[row["entry"]] = {name: str(value) for name, value in known.items() if value is not None}
    return pd.DataFrame.from_dict(facts, orient="index").fillna("")


def _method(about: Manifest, prompt: object) -> str:
    """A hash of the method's source, of the numbers and flags that it reads, and of a prompt that it sent."""
    elsewhere = [*REPEATS, *about.get("tags", {})]
    switches = {name: value for name, value in labels.switches(about).items() if name not in elsewhere}
    return files.digest([labels.method_version(about), sorted(switches.items()), prompt])[:8]


def _first_prompts(rows: pd.DataFrame) -> dict[str, object]:
    """Each entry's first request for one task. It shows an edit of a text or a helper that the method reads."""
    asked = rows[rows.calls.map(len) > 0].drop_duplicates(["entry", "task_id"])
    same_task = asked[asked.task_id.isin(asked.task_id.mode().head(1))]
    calls = {row.entry: frames.stored_call(row.run, row.calls[0]) for row in same_task.itertuples()}
    return {entry: call["content"] for entry, call in calls.items() if call}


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
    candidates = dict.fromkeys([*series, "experiment", "setting"])
    telling = [name for name in candidates if facts[name].nunique() > 1]
    words = facts[telling or ["experiment"]].copy()
    for name in set(telling) - {"model", "experiment", "setting"}:
        words[name] = f"{name}=" + words[name]
    return words.apply(lambda parts: " · ".join(filter(None, parts)) or "no setting", axis="columns")


def _check_steps(entries: pd.DataFrame, facts: pd.DataFrame, tag: str) -> None:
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
    said = rows[["task_id", "sample", "extracted", "reply_length"]]
    content = pd.util.hash_pandas_object(said, index=False)
    replies = content.groupby(rows.entry).transform(lambda hashes: files.digest(sorted(hashes)))
    imported = replies + rows["sample"].astype(str)  # such replies have no requests
    request = rows.calls.map(" ".join).mask(rows.calls.map(len) == 0, imported)
    is_copy = rows.assign(request=request).duplicated(["line", "step", "task_id", "request"])
    notes = []
    if is_copy.any():
        copies = counted(is_copy.sum(), "sample")
        notes.append(f"Counted once: {copies} that another run of the same {tag} has.")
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
    if len(shared) == len(steps_by_task):
        return rows, []
    note = f"Only the {len(shared):,} of {len(steps_by_task):,} tasks that every step has measured count."
    return rows[rows.task_id.isin(shared)], [note]
