"""BLINK: multiple-choice questions in 14 perception tasks. Fu et al., ECCV 2024, arXiv 2404.12390."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from benchlib import files, models
from benchlib.benchmarks import PROTOCOLS, STARTER_NOTE, selection
from benchlib.benchmarks import prompts as templates
from benchlib.benchmarks.about import About
from benchlib.benchmarks.blink import grader
from benchlib.benchmarks.blink.checks import averages, consistency, remarks, shortcuts
from benchlib.benchmarks.blink.exchange import download_replies, read_replies
from benchlib.benchmarks.blink.exports import EXPORTS
from benchlib.benchmarks.blink.questions import (
    CATEGORIES,
    PUBLISHED_REFLECTANCE_KEY,
    REFLECTANCE,
    SIZES,
    label,
    question,
    rotated,
    side_by_side,
)
from benchlib.benchmarks.blink.tasks import read_tasks
from benchlib.core import Baseline, Benchmark, Task, unknown
from benchlib.models import ModelLike

__all__ = [
    "EXPORTS",
    "averages",
    "build",
    "consistency",
    "download_replies",
    "load",
    "published",
    "question",
    "read_replies",
    "remarks",
    "shortcuts",
    "side_by_side",
]

ABOUT = About(
    title="BLINK",
    paper="Fu et al., arXiv 2404.12390",
    remarks=remarks,
    prompt_note=", around each question's own prompt from the data",
    versioned_keys={REFLECTANCE: "reflectance_key"},
    published_names={"OPUS": "Claude 3 OPUS", "GeminiProVision": "Gemini Pro 1.0"},
)
RULES = ("protocol", "judge", "rotate")


def load(
    data: files.PathLike = "starter",
    categories: selection.Names = None,
    ids: selection.Names = None,
    limit: int | None = None,
    split: str = "val",
    protocol: str = "kit",
    prompts: files.PathLike = "kit",
    judge: ModelLike | None = None,
    rotate: bool = False,
) -> Benchmark:
    texts = templates.kit("blink")
    if prompts not in ("kit", "upstream"):  # the authors' prompts are in their data, and always used
        texts = templates.override(texts, templates.read(prompts), prompts)
    tasks, source = read_tasks(data, split.lower(), categories)
    source |= {"categories": categories, "limit": limit, "prompts": str(prompts)}
    return build(selection.select(tasks, categories, ids, limit), source, texts, protocol, judge, rotate)


def build(
    tasks: Sequence[Task],
    source: Mapping[str, Any],
    prompts: Mapping[str, str] = {},
    protocol: str = "kit",
    judge: ModelLike | None = None,
    rotate: bool = False,
) -> Benchmark:
    """`judge` reads the replies that the rules leave. `rotate` moves every choice to the next letter."""
    if protocol not in PROTOCOLS:
        raise unknown("protocol", protocol, PROTOCOLS)

    def prepare() -> dict[str, Any]:
        if judge:
            models.connect(models.as_model(judge), {})
        return {}

    return Benchmark(
        "blink",
        [rotated(task) for task in tasks] if rotate else tasks,
        functools.partial(grader.grade, protocol=protocol, judge=judge, rotate=rotate),
        prompts,
        average="categories",
        source=source,
        rules={"protocol": protocol, "judge": _address(judge) if judge else None, "rotate": rotate},
        notes=_notes(tasks, source, protocol == "upstream" and not judge),
        defaults=lambda samples: {"temperature": 0 if samples == 1 else 1, "max_tokens": 1024},
        baselines={"random": guess, **_specialists()},
        prepare=prepare,
    )


def _address(judge: ModelLike) -> str:
    """The judge's name with its server, so that grading a run again asks the same one."""
    model = models.as_model(judge)
    key = f"#{model.key_env}" if model.key_env else ""
    return f"{model.name}@{model.base_url}{key}" if model.base_url else model.name


def _notes(tasks: Sequence[Task], source: Mapping[str, Any], stand_in: bool) -> list[str]:
    notes = [STARTER_NOTE] if source["data"] == "starter" else []
    size, kinds = SIZES.get(source.get("split") or "val"), len({task.category for task in tasks})
    if source["official"] and size and len(tasks) != size:
        notes.append(
            f"This is {len(tasks):,} questions in {kinds} of the {len(CATEGORIES)} tasks, "
            f"and published overall scores are over all {size:,}."
        )
    if any(task.reference is None for task in tasks):
        notes.append(
            "Test answers are hidden. For their score, submit `benchlib export RUN --format evalai`."
        )
    if (key := source.get("reflectance_key")) and any(task.category == REFLECTANCE for task in tasks):
        notes.append(
            f"The {REFLECTANCE} key is that of the published scores, which the authors corrected on 2025-09-03."
            if key == PUBLISHED_REFLECTANCE_KEY
            else f"The {REFLECTANCE} key is not that of the published scores: compare them without that task."
        )
    if stand_in and any(grader.STORED not in task.labels for task in tasks):
        notes.append(
            "The authors gave GPT-3.5 what their rule leaves. With no judge, the kit's rules read it."
        )
    return notes


def guess(task: Task, prompt: str, images: Sequence[bytes]) -> str:
    """A letter drawn from the hash of the question, so that a run repeats."""
    return label(int(files.digest(["random", task.id, prompt]), 16) % len(task.hidden["choices"]))


def _specialists() -> Mapping[str, Baseline]:
    from benchlib.specialists import BASELINES

    return BASELINES


def published() -> pd.DataFrame:
    """A row for each model, split and category. The category "overall" is the mean of the 14."""
    table = pd.read_csv(files.shipped("data", "blink", "published.csv"))
    table = table.melt(["model", "split"], var_name="category", value_name="score").dropna()
    return table.assign(score=table.score / 100).reset_index(drop=True)
