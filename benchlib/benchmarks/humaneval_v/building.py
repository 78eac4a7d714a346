"""Makes the HumanEval-V Benchmark from tasks and rules."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

from benchlib import coding
from benchlib.benchmarks import datafiles
from benchlib.benchmarks.humaneval_v import generated, misreading, upstream
from benchlib.benchmarks.humaneval_v.tasks import DESCRIPTION, SIGNATURE, SIZE
from benchlib.coding import scripts
from benchlib.core import Ask, BenchlibError, Benchmark, Grade, Reply, Task

RULES = ("protocol", "timeout")


def build(
    tasks: Sequence[Task],
    source: Mapping[str, Any],
    prompts: Mapping[str, str] = {},
    protocol: str = "kit",
    timeout: float = 2,
) -> Benchmark:
    """The Benchmark of these tasks. Grading stored replies needs no `prompts`."""
    datafiles.check_protocol(protocol)
    datafiles.check_timeout(timeout)
    if not source["official"]:
        for task in tasks:
            scripts.require_sound(task.id, task.hidden["tests"], "solution", task.fields[SIGNATURE])
    grader = upstream.grade if protocol == "upstream" else grade
    return Benchmark(
        "humaneval-v",
        tasks,
        functools.partial(misreading.grade, functools.partial(grader, seconds=timeout)),
        prompts,
        source=source,
        rules={"protocol": protocol, "timeout": float(timeout)},
        notes=_notes(len(tasks), source),
        defaults=sampling,
        images_first=True,
        baselines={"reference": functools.partial(_reference, prompts)},
        prepare=functools.partial(_check_sandboxes, protocol),
    )


def grade(task: Task, reply: Reply, ask: Ask | None, seconds: float) -> Grade:
    """Grade a reply under `kit` rules."""
    return coding.grade(reply, "solution", task.hidden["tests"], seconds, task.fields[SIGNATURE])


def sampling(samples: int) -> dict[str, Any]:
    """The paper's settings: greedy for one sample."""
    if samples == 1:
        return {"temperature": 0, "max_tokens": 2048}
    return {"temperature": 0.8, "top_p": 0.95, "top_k": 20, "max_tokens": 2048}


def _notes(count: int, source: Mapping[str, Any]) -> list[str]:
    notes = []
    if source["data"] == "starter":
        notes.append(datafiles.STARTER_NOTE)
    if source.get("generated"):
        notes.append(generated.NOTE.format(seed=source["seed"]))
    if source["official"] and count != SIZE:
        notes.append(f"This is {count} tasks, and published scores are over all {SIZE}.")
    return notes


def _reference(prompts: Mapping[str, str], task: Task, prompt: str, images: Sequence[bytes]) -> str:
    """`baseline:reference`: the stored description where one is asked for, and else the stored solution."""
    if task.reference is None:
        raise BenchlibError(f"baseline:reference needs a ground_truth_solution, and {task.id} has none.")
    wants_description = "describe" in prompts and prompt == prompts["describe"].format(**task.fields)
    if wants_description and task.fields[DESCRIPTION]:
        return task.fields[DESCRIPTION]
    return f"```python\n{task.reference}\n```"


def _check_sandboxes(protocol: str) -> dict[str, str]:
    if protocol == "upstream":
        coding.LINTER.check()
    return coding.RUNNER.check()
