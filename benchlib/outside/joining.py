"""Pairs another tool's results with a benchmark's tasks, for `grading` to play."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any

from benchlib import files
from benchlib.core import Benchmark, Task, first_few
from benchlib.outside import reading
from benchlib.outside.results import Entry, Results
from benchlib.replies import Replies, Source, index_notes, match

Build = Callable[[list[Task]], Benchmark]


def join(
    results: Results,
    tasks: Sequence[Task],
    data: files.PathLike,
    build: Build,
    left_out: Collection[str] = (),
) -> Replies:
    """The replies to those of the tasks that have one. The tool's verdicts become columns of the results.

    Args:
        results: What the file holds.
        tasks: The questions to grade against.
        data: Where those came from, for messages.
        build: Makes the Benchmark of the tasks that have replies.
        left_out: The ids of questions that are known not to be multiple choice.
    """
    entries = {entry.id: entry for entry in results.entries}
    answered = match(results.origin, tasks, entries, data)
    bench = build([_with_labels(task, entries[task.id], results) for task in answered])
    graded = [(task, entries[task.id]) for task in bench if task.id in entries]
    ids = {task.id for task in answered}
    ungraded = [entry for entry in results.entries if entry.id not in ids]
    return Replies(
        replace(bench, notes=[*bench.notes, *results.notes, *_notes(results, graded, data)]),
        model=results.model,
        experiment=bench.name,
        origin=results.origin,
        cells=[
            (task, {}, number, [reply])
            for task, entry in graded
            for number, reply in enumerate(entry.replies)
        ],
        missing=len(tasks) - len(answered),
        unknown=[entry.id for entry in ungraded if entry.id not in left_out],
        manifest={"theirs": _about(results, ungraded)},
        cautions=index_notes([entry.replies[0].raw for task, entry in graded if _has_words_as_choices(task)]),
    )


def replies_to(bench: Benchmark, tables: Sequence[Source]) -> list[Replies]:
    """The replies in these tables, to be graded against the tasks of any benchmark."""
    data = bench.source.get("data", bench.name)
    found = [results for table in tables for results in reading.read(table)]
    return [join(results, bench.tasks, data, lambda tasks: replace(bench, tasks=tasks)) for results in found]


def _their_columns(entry: Entry, results: Results) -> dict[str, Any]:
    """The verdict, and what is needed to average it as the tool does."""
    columns: dict[str, Any] = {"split": entry.question.text("split", default="") or None}
    if results.averaged_over:
        columns["their_group"] = entry.question.text(results.averaged_over, default="")
    if results.has_verdicts:
        columns |= {"their_score": entry.score, "their_answer": entry.key, **entry.labels}
    return {name: value for name, value in columns.items() if value is not None}


def _with_labels(task: Task, entry: Entry, results: Results) -> Task:
    return replace(task, labels={**task.labels, **_their_columns(entry, results)})


def _about(results: Results, ungraded: Sequence[Entry]) -> dict[str, Any]:
    """What the manifest keeps of the tool. Its score includes the questions that get no row of results."""
    judged = [entry for entry in ungraded if results.has_verdicts and entry.score is not None]
    return {
        "tool": results.tool,
        "averaged_over": results.averaged_over,
        "reported": dict(results.reported),
        "ungraded": [{"task_id": entry.id, **_their_columns(entry, results)} for entry in judged],
    }


def _notes(results: Results, graded: Sequence[tuple[Task, Entry]], data: files.PathLike) -> list[str]:
    notes = []
    differing = [task.id for task, entry in graded if _has_another_key(task, entry)]
    if differing:
        notes.append(
            f"{len(differing):,} answers in the file differ from the key in {data}, which is the one used "
            f"({first_few(differing)})."
        )
    if not results.has_verdicts and any(entry.score is not None for entry in results.entries):
        notes.append("The file's verdicts are left out, since it has several replies to a question.")
    return notes


def _has_another_key(task: Task, entry: Entry) -> bool:
    return "choices" in task.hidden and bool(entry.key and task.reference) and entry.key != task.reference


def _has_words_as_choices(task: Task) -> bool:
    choices = task.hidden.get("choices")
    return bool(choices) and all(choice and not re.search(r"\d", choice) for choice in choices or ())
