"""HumanEval-V: write a function from a diagram. Zhang et al., arXiv 2410.12381."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from benchlib import coding, files
from benchlib.benchmarks import PROTOCOLS, STARTER_NOTE, selection
from benchlib.benchmarks import prompts as templates
from benchlib.benchmarks.humaneval_v import upstream
from benchlib.benchmarks.humaneval_v.exchange import EXPORTS, read_replies
from benchlib.benchmarks.humaneval_v.tasks import DESCRIPTION, SIGNATURE, SIZE, read_tasks
from benchlib.core import Ask, BenchlibError, Benchmark, Grade, Reply, Task, unknown

__all__ = ["EXPORTS", "RULES", "build", "load", "published", "read_replies"]
RULES = ("protocol", "timeout")


def load(
    data: files.PathLike = "starter",
    categories: selection.Names = None,
    ids: selection.Names = None,
    limit: int | None = None,
    protocol: str = "kit",
    prompts: files.PathLike = "kit",
    timeout: float = 2,
) -> Benchmark:
    texts = templates.kit("humaneval_v")
    if prompts != "kit":
        texts = templates.override(texts, upstream.read_prompts(prompts), prompts)
    tasks, source = read_tasks(data)
    source |= {"categories": categories, "limit": limit, "prompts": str(prompts)}
    return build(selection.select(tasks, categories, ids, limit), source, texts, protocol, timeout)


def build(
    tasks: Sequence[Task],
    source: Mapping[str, Any],
    prompts: Mapping[str, str] = {},
    protocol: str = "kit",
    timeout: float = 2,
) -> Benchmark:
    if protocol not in PROTOCOLS:
        raise unknown("protocol", protocol, PROTOCOLS)
    if not 0 < timeout <= 3600:
        raise BenchlibError(f"timeout must be above 0 and at most 3,600 seconds, not {timeout}.")

    def prepare() -> dict[str, str]:
        return (coding.LINTER.check() if protocol == "upstream" else {}) | coding.RUNNER.check()

    def reference(task: Task, prompt: str, images: Sequence[bytes]) -> str:
        """The stored description where one is asked for, and else the stored solution."""
        if task.reference is None:
            raise BenchlibError(f"baseline:reference needs a ground_truth_solution, and {task.id} has none.")
        describing = "describe" in prompts and prompt == prompts["describe"].format(**task.fields)
        return (describing and task.fields[DESCRIPTION]) or f"```python\n{task.reference}\n```"

    notes = [STARTER_NOTE] if source["data"] == "starter" else []
    if source["official"] and len(tasks) != SIZE:
        notes.append(f"This is {len(tasks)} tasks, and published scores are over all {SIZE}.")
    return Benchmark(
        "humaneval-v",
        tasks,
        functools.partial(upstream.grade if protocol == "upstream" else grade, seconds=timeout),
        prompts,
        source=source,
        rules={"protocol": protocol, "timeout": float(timeout)},
        notes=notes,
        defaults=sampling,
        images_first=True,
        baselines={"reference": reference},
        prepare=prepare,
    )


def grade(task: Task, reply: Reply, ask: Ask | None, seconds: float) -> Grade:
    return coding.grade(reply, "solution", task.hidden["tests"], seconds, task.fields[SIGNATURE])


def sampling(samples: int) -> dict[str, Any]:
    """The paper's settings: greedy for one sample."""
    options = {"temperature": 0} if samples == 1 else {"temperature": 0.8, "top_p": 0.95, "top_k": 20}
    return {**options, "max_tokens": 2048}


def published() -> pd.DataFrame:
    table = pd.read_csv(files.shipped("data", "humaneval_v", "published.csv"))
    table = table.melt(["model", "k"], var_name="experiment", value_name="score").dropna()
    return table.assign(score=table.score / 100).reset_index(drop=True)
