"""BlinkCode: code from pictures, with feedback rounds. Luo, Huang et al., GitHub YJQuantumLeap/BlinkCode."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from benchlib import coding, files, models
from benchlib.benchmarks import PROTOCOLS, STARTER_NOTE, selection
from benchlib.benchmarks.blinkcode import basic, figures, visual, wording
from benchlib.benchmarks.blinkcode.exchange import EXPORTS, read_replies
from benchlib.benchmarks.blinkcode.extract import says_keep
from benchlib.benchmarks.blinkcode.figures import require_renderer
from benchlib.benchmarks.blinkcode.judging import Judge
from benchlib.benchmarks.blinkcode.tasks import CODING, FIGURES, SIZE, TYPES, read_tasks
from benchlib.benchmarks.blinkcode.wording import fill
from benchlib.core import Ask, BenchlibError, Benchmark, Grade, Model, Reply, Task, unknown
from benchlib.models import ModelLike
from benchlib.progress import say

__all__ = [
    "EXPORTS",
    "RULES",
    "build",
    "feedback",
    "fill",
    "load",
    "published",
    "read_replies",
    "require_renderer",
    "says_keep",
]
DETECTOR, DEPTH = "facebook/detr-resnet-50", "depth-anything/Depth-Anything-V2-Small-hf"
RULES = ("protocol", "judge", "vision", "detector", "depth", "max_tool_calls", "timeout")


class Feedback(NamedTuple):
    """All that a model may learn of its last answer."""

    code: str | None
    error: str  # empty if the code ran, whether or not it was right
    rendering: bytes | None


def feedback(grade: Grade) -> Feedback:
    return Feedback(grade.extracted, grade.extra.get("feedback", ""), grade.extra.get("rendering"))


def load(
    data: files.PathLike = "starter",
    categories: selection.Names = None,
    ids: selection.Names = None,
    limit: int | None = None,
    protocol: str = "kit",
    prompts: files.PathLike = "kit",
    judge: ModelLike | None = None,
    vision: ModelLike | None = None,
    detector: str = DETECTOR,
    depth: str = DEPTH,
    max_tool_calls: int = 100,
    timeout: float = 10,
) -> Benchmark:
    texts = wording.read(prompts)
    tasks, source = read_tasks(data, lambda tasks: selection.select(tasks, categories, ids, limit))
    source |= {"categories": categories, "limit": limit, "prompts": str(prompts)}
    return build(tasks, source, texts, protocol, judge, vision, detector, depth, max_tool_calls, timeout)


def build(
    tasks: Sequence[Task],
    source: Mapping[str, Any],
    prompts: Mapping[str, str] = {},
    protocol: str = "kit",
    judge: ModelLike | None = None,
    vision: ModelLike | None = None,
    detector: str = DETECTOR,
    depth: str = DEPTH,
    max_tool_calls: int = 100,
    timeout: float = 10,
) -> Benchmark:
    if protocol not in PROTOCOLS:
        raise unknown("protocol", protocol, PROTOCOLS)
    if not 0 < timeout <= 3600:
        raise BenchlibError(f"timeout must be above 0 and at most 3,600 seconds, not {timeout}.")
    if not isinstance(max_tool_calls, int) or max_tool_calls < 0:
        raise BenchlibError(f"max_tool_calls must be a whole number from 0 up, not {max_tool_calls!r}.")
    kinds = [kind for kind in TYPES if any(task.category == kind for task in tasks)]
    judging = models.as_model(judge) if judge else None
    seeing = models.as_model(vision) if vision and not str(vision).startswith("baseline:") else None
    missing = list(filter(None, map(figures.missing_renderer, kinds)))
    # Stored replies are judged in the wording of their run.
    texts = functools.cache(lambda: prompts or wording.read(source.get("prompts", "kit")))

    def prepare() -> dict[str, str]:
        for message in missing:
            say(message)
        if judging:
            models.connect(judging, {})
            texts()
        if seeing and "VP" in kinds and prompts:  # stored replies may never need it
            models.connect(seeing, {})
        if "VP" in kinds:
            from benchlib import programs

            programs.SANDBOX.check()
        return coding.RUNNER.check()

    def grade(task: Task, reply: Reply, ask: Ask | None) -> Grade:
        if task.category in CODING:
            return basic.grade(task, reply, protocol, timeout)
        referee = Judge(judging, texts(), ask) if judging and ask else None
        if task.category in FIGURES:
            return figures.grade(task, reply, protocol, referee)
        from benchlib.programs import Tools

        text = task.fields["ocr_result"]
        tools = Tools(task.images[0], text, ask, seeing or judging, detector, depth, max_tool_calls)
        return visual.grade(task, reply, protocol, timeout, tools, referee)

    def reference(task: Task, prompt: str, images: Sequence[bytes]) -> str:
        """The stored solution, which it keeps in every later round."""
        solution = task.hidden.get("solution", task.reference)
        if solution is None:
            raise BenchlibError(f"baseline:reference needs a stored solution, and {task.id} has none.")
        language = {"Webpage": "html", "SVG": "svg", "TikZ": "latex"}.get(task.category, "python")
        return f"```{language}\n{solution}\n```" if prompt == fill(prompts, task, "answer") else "false"

    rules = {"protocol": protocol, "timeout": float(timeout), "judge": _name(judging)}
    if "VP" in kinds:
        rules |= {
            "vision": _name(seeing),
            "detector": detector,
            "depth": depth,
            "max_tool_calls": max_tool_calls,
        }
    return Benchmark(
        "blinkcode",
        tasks,
        grade,
        prompts,
        average="categories",
        source=source,
        rules=rules,
        notes=[*_notes(len(tasks), kinds, source, bool(judging)), *missing],
        defaults=sampling,
        baselines={"reference": reference},
        prepare=prepare,
    )


def _name(model: Model | None) -> str | None:
    """A model as the text that names it again, with its server."""
    if model is None or not model.base_url:
        return model.name if model else None
    return f"{model.name}@{model.base_url}" + (f"#{model.key_env}" if model.key_env else "")


def _notes(count: int, kinds: Sequence[str], source: Mapping[str, Any], judged: bool) -> list[str]:
    notes = {
        STARTER_NOTE: source["data"] == "starter",
        f"This is {count} tasks of {len(kinds)} types, and published scores are over all {SIZE:,} of nine.": (
            source["official"] and count != SIZE
        ),
        "The overall score is the mean of the measured types. The authors do not say how they average.": (
            len(kinds) > 1
        ),
        "There is no judge, so the figure types have no score: see `rendered` and `similarity`.": (
            not judged and any(kind in FIGURES for kind in kinds)
        ),
        "There is no judge, so a visual program's answer must match the reference's words.": (
            not judged and "VP" in kinds
        ),
    }
    return [note for note, applies in notes.items() if applies]


def sampling(samples: int) -> dict[str, Any]:
    """The authors' settings. They drew one greedy sample; several need a temperature."""
    return {"temperature": 0 if samples == 1 else 0.8, "max_tokens": 4096, "detail": "high"}


def published() -> pd.DataFrame:
    table = pd.read_csv(files.shipped("data", "blinkcode", "published.csv"))
    return table.assign(score=table.score / 100)
