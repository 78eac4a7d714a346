"""The rungs of `diagnose`: V2C, V2T2C and GT-T2C."""

from typing import Any

from benchlib import benchmarks, files
from benchlib.benchmarks.diagnosis import Fact, Ladder
from benchlib.benchmarks.humaneval_v import DESCRIPTION
from benchlib.core import Task


def load(data: files.PathLike, **options: Any) -> Ladder:
    bench = benchmarks.load("humaneval-v", data, **options)
    return Ladder(
        bench,
        lambda task: bench.prompts["code"].format(**task.fields),
        _description,
        {"picture": "v2c", "own_words": "v2t2c", "facts": "gt_t2c"},
        templates={"describe": bench.prompts["describe"], "from_words": bench.prompts["code_from_text"]},
    )


def _description(task: Task) -> Fact:
    if not task.fields[DESCRIPTION].strip():
        return "", f"the data has no {DESCRIPTION} for them."
    return task.fields[DESCRIPTION], "descriptions that state the rule, so working it out counts as seeing."
