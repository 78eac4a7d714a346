"""The rungs of `diagnose`. The facts of generated questions are exact, and those of photos are measured."""

import functools
from typing import Any

from benchlib import benchmarks, files
from benchlib.benchmarks.blink import specialists
from benchlib.benchmarks.blink.markers import scenes
from benchlib.benchmarks.diagnosis import Fact, Ladder
from benchlib.core import NotMeasured, Task


def load(data: files.PathLike, **options: Any) -> Ladder:
    bench = benchmarks.load("blink", data, **options)
    is_available = functools.cache(specialists.available)

    def find(task: Task) -> Fact:
        if data == "starter":
            return scenes.facts_of(task.id), "exact, since the scenes were generated from them."
        name = specialists.for_task(task)
        if name is None:
            return "", "no specialist measures them."
        specialist = specialists.SPECIALISTS[name]
        if not is_available(name):
            return "", f"baseline:{name} needs the model {specialist.weights}, which cannot be loaded."
        try:
            values = specialist.measure(task, task.images)
            is_right = specialist.choose(task, values, task.fields["prompt"]).text == task.reference
        except NotMeasured:
            return "", f"baseline:{name} cannot measure them."
        verdict = (
            "points to the key" if is_right else "misses the key: following it counts as lost to reasoning"
        )
        return specialists.in_words(name, values), f"measured by baseline:{name}, which here {verdict}."

    experiments = {"picture": "blink", "no_picture": "blink_no_image"}
    return Ladder(bench, lambda task: bench.prompts["question"].format(**task.fields), find, experiments)
