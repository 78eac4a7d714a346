"""The rungs of `diagnose`. The facts are the set's own column `facts`."""

from dataclasses import replace
from typing import Any

from benchlib import benchmarks, files
from benchlib.benchmarks.diagnosis import Fact, Ladder
from benchlib.benchmarks.mcq import interleave
from benchlib.core import BenchlibError, Task, counted


def load(data: files.PathLike, name: str = "mcq", **options: Any) -> Ladder:
    bench = benchmarks.load(name, data, **options)
    pictured = [task for task in bench if task.images]
    if not pictured:
        raise BenchlibError("None of these questions has an image, so there is no seeing to diagnose.")
    others = len(bench) - len(pictured)
    return Ladder(
        replace(bench, tasks=pictured),
        lambda task: bench.prompts["question"].format(**task.fields),
        _column,
        {"picture": name, "no_picture": f"{name}_no_image"},
        folders={"picture": "in_place"},
        message=interleave,
        notes=[f"Left out: {counted(others, 'question')} without an image."] if others else [],
    )


def _column(task: Task) -> Fact:
    if "facts" not in task.fields:
        return "", 'name the column that describes their images, as columns={"facts": "COLUMN"}.'
    origin = "the set's own. What they omit counts as reasoning, and what they give away as seeing."
    return task.fields["facts"], origin
