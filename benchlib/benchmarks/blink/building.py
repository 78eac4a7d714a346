"""Makes the Benchmark from questions and rules, with the notes that its scores need."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

from benchlib.benchmarks import datafiles, rows
from benchlib.benchmarks.blink import grader
from benchlib.benchmarks.blink.questions import (
    CATEGORIES,
    PUBLISHED_REFLECTANCE_KEY,
    REFLECTANCE,
    SIZES,
    split_of,
)
from benchlib.choices.controls import guess
from benchlib.choices.questions import LETTERS, label, rotated, sampling
from benchlib.core import Benchmark, Model, ModelLike, Task, first_few
from benchlib.overlay.wording import PROBE
from benchlib.replies import reports_failure
from benchlib.specialists import BASELINES

RULES = ("protocol", "judge", "rotate")


def build(
    tasks: Sequence[Task],
    source: Mapping[str, Any],
    prompts: Mapping[str, str] = {},
    protocol: str = "kit",
    judge: ModelLike | None = None,
    rotate: bool = False,
) -> Benchmark:
    """Make a benchmark of multiple-choice tasks that is graded as BLINK is.

    Args:
        tasks: The questions, as `blink.question` makes them.
        source: Where they came from. It needs `data`, a name or path, and `official`, whether they are BLINK's.
        prompts: Templates for the experiment to use.
        protocol: Read replies by benchlib's rules ("kit") or by the authors' ("upstream").
        judge: A model that reads the replies that the rules leave.
        rotate: Move every choice to the next letter.

    Returns:
        The Benchmark, to give to `bl.run`.

    Example:
        >>> from benchlib.benchmarks import blink
        >>> task = blink.question("q1", "Colour", "Is it red?", ["yes", "no"], 1, images=[])
        >>> bench = blink.build([task], {"data": "own", "official": False})
        >>> bench.grade(task, "No, it is blue.").score
        1.0
    """
    datafiles.check_protocol(protocol)
    judging = Model.of(judge) if judge else None
    notes = _data_notes(tasks, source)
    has_replies_to_read = any(grader.STORED not in task.labels for task in tasks)
    if protocol == "upstream" and judging is None and has_replies_to_read:
        notes.append(
            "The authors gave GPT-3.5 what their rule leaves. With no judge, the kit's rules read it."
        )
    if protocol == "upstream":
        notes += prediction_notes(tasks)
    return Benchmark(
        "blink",
        [rotated(task) for task in tasks] if rotate else tasks,
        functools.partial(grader.grade, protocol=protocol, judge=judging, rotate=rotate),
        prompts,
        average="categories",
        source=source,
        rules={"protocol": protocol, "judge": judging.address if judging else None, "rotate": rotate},
        notes=notes,
        defaults=sampling,
        baselines={"random": guess, **BASELINES},
        judges=[judging] if judging else [],
        images_first_in=[PROBE],  # given the picture last, small models forget how they were to answer
    )


def _data_notes(tasks: Sequence[Task], source: Mapping[str, Any]) -> list[str]:
    """How these questions differ from those behind the published scores."""
    notes = rows.notes(source)
    categories = {task.category for task in tasks}
    if source["data"] == "starter":
        notes.append(datafiles.STARTER_NOTE)
    full_size = SIZES.get(source.get("split") or "val")  # None for a mix of both splits
    if source["official"] and full_size and len(tasks) != full_size:
        notes.append(
            f"This is {len(tasks):,} tasks in {len(categories)} of the {len(CATEGORIES)} categories, "
            f"and published overall scores are over all {full_size:,}."
        )
    keyless = [task.id for task in tasks if task.reference is None]
    unexplained = [idx for idx in keyless if split_of(idx) != "test"]
    if unexplained:
        notes.append(
            f"{len(unexplained)} of {len(tasks)} tasks have no 'answer', or a hidden one, "
            f"and get no score ({first_few(unexplained)})."
        )
    if len(unexplained) < len(keyless):
        notes.append(
            "Test answers are hidden. For their score, submit `benchlib export RUN --format evalai`."
        )
    key = source.get("reflectance_key")
    if key and REFLECTANCE in categories:
        notes.append(_key_note(key))
    return notes


def prediction_notes(tasks: Sequence[Task]) -> list[str]:
    """The note for stored predictions that the authors' scoring cannot count, since they are not just `(B)`."""
    stored = [task.labels[grader.STORED] for task in tasks if task.labels.get(grader.STORED)]
    exact = {grader.NO_CHOICE, *map(label, range(len(LETTERS)))}
    loose = [text for text in stored if text not in exact and not reports_failure(text)]
    if len(loose) <= len(stored) / 4:
        return []
    return [
        f"{len(loose)} of {len(stored)} stored predictions, such as {loose[0][:40]!r}, are not exactly a letter "
        "in brackets, so the authors' rule counts them as wrong. protocol=kit reads bare letters and prose."
    ]


def _key_note(key: str) -> str:
    if key == PUBLISHED_REFLECTANCE_KEY:
        return f"The {REFLECTANCE} key is that of the published scores, which the authors corrected on 2025-09-03."
    return f"The {REFLECTANCE} key is not that of the published scores: compare them without that category."
