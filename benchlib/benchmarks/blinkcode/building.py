"""Makes the BlinkCode Benchmark from tasks and rules.

`programs` is imported where it is used, so that tasks of the other types do not load the tools.
"""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from benchlib import coding
from benchlib.benchmarks import datafiles
from benchlib.benchmarks.blinkcode import basic, figures, visual, wording
from benchlib.benchmarks.blinkcode.judging import Judge
from benchlib.benchmarks.blinkcode.tasks import CODING, FIGURES, SIZE, TYPES
from benchlib.core import Ask, BenchlibError, Benchmark, Grade, Model, ModelLike, Reply, Task
from benchlib.progress import say

RULES = ("protocol", "judge", "vision", "detector", "depth", "max_tool_calls", "timeout")
DETECTOR = "facebook/detr-resnet-50"
DEPTH = "depth-anything/Depth-Anything-V2-Small-hf"
LANGUAGES = {"Webpage": "html", "SVG": "svg", "TikZ": "latex"}  # the other types are answered in Python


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
    """The Benchmark of these tasks. Grading stored replies needs no `prompts`."""
    datafiles.check_protocol(protocol)
    datafiles.check_timeout(timeout)
    if not isinstance(max_tool_calls, int) or max_tool_calls < 0:
        raise BenchlibError(f"max_tool_calls must be a whole number from 0 up, not {max_tool_calls!r}.")
    if not source["official"]:
        for task in tasks:
            if task.category in CODING:
                basic.require_sound(task)
    categories = {task.category for task in tasks}
    grader = Grader(
        kinds=[kind for kind in TYPES if kind in categories],
        prompts=prompts,
        prompt_source=source.get("prompts", "kit"),
        protocol=protocol,
        timeout=timeout,
        judge=Model.of(judge) if judge else None,
        vision=_vision_model(vision),
        detector=detector,
        depth=depth,
        max_tool_calls=max_tool_calls,
    )
    return Benchmark(
        "blinkcode",
        tasks,
        grader.grade,
        prompts,
        average="categories",
        source=source,
        rules=grader.rules(),
        notes=_notes(len(tasks), source, grader),
        defaults=sampling,
        baselines={"reference": functools.partial(_reference, prompts)},
        prepare=grader.prepare,
        judges=grader.models(),
    )


@dataclass(frozen=True)
class Grader:
    """The rules of one Benchmark. It hands each task to the grader of its family."""

    kinds: Sequence[str]  # the types of task that the Benchmark has
    prompts: Mapping[str, str]  # empty when stored replies are graded
    prompt_source: str
    protocol: str
    timeout: float
    judge: Model | None
    vision: Model | None
    detector: str
    depth: str
    max_tool_calls: int

    def grade(self, task: Task, reply: Reply, ask: Ask | None) -> Grade:
        if task.category in CODING:
            return basic.grade(task, reply, self.protocol, self.timeout)
        judge = None
        if self.judge and ask:
            reminder = wording.FORMAT_REMINDER if wording.is_the_authors(self.prompt_source) else ""
            judge = Judge(self.judge, self.judge_prompts, ask, reminder)
        if task.category in FIGURES:
            return figures.grade(task, reply, self.protocol, judge)
        from benchlib.programs import Tools

        tools = Tools(
            image=task.images[0],
            text=task.fields["ocr_result"],
            ask=ask,
            vision=self.vision or self.judge,
            detector=self.detector,
            depth=self.depth,
            limit=self.max_tool_calls,
        )
        return visual.grade(task, reply, self.protocol, self.timeout, tools, judge)

    @functools.cached_property
    def judge_prompts(self) -> Mapping[str, str]:
        """Stored replies are judged in the wording of their run, which is read only if there is a judge."""
        return self.prompts or wording.read(self.prompt_source)

    @functools.cached_property
    def missing_renderers(self) -> list[str]:
        """A message for each type of figure that this machine cannot draw."""
        messages = [figures.missing_renderer(kind) for kind in self.kinds]
        return [message for message in messages if message]

    def models(self) -> list[Model]:
        """The models to check before the first request."""
        models = [self.judge] if self.judge else []
        if self.vision and "VP" in self.kinds and self.prompts:  # stored replies may never need it
            models.append(self.vision)
        return models

    def prepare(self) -> dict[str, str]:
        """Say what cannot be drawn, and raise if the judge's prompts or a sandbox cannot be had."""
        for message in self.missing_renderers:
            say(message)
        if self.judge:
            _ = self.judge_prompts
        if "VP" in self.kinds:
            from benchlib import programs

            programs.SANDBOX.check()
        return coding.RUNNER.check()

    def rules(self) -> dict[str, Any]:
        """The rules as a run stores them. The tools matter only to visual programs."""
        rules: dict[str, Any] = {
            "protocol": self.protocol,
            "timeout": float(self.timeout),
            "judge": self.judge.address if self.judge else None,
        }
        if "VP" in self.kinds:
            rules |= {
                "vision": self.vision.address if self.vision else None,
                "detector": self.detector,
                "depth": self.depth,
                "max_tool_calls": self.max_tool_calls,
            }
        return rules


def sampling(samples: int) -> dict[str, Any]:
    """The authors' settings. They drew one greedy sample; several need a temperature."""
    return {"temperature": 0 if samples == 1 else 0.8, "max_tokens": 4096, "detail": "high"}


def _vision_model(vision: ModelLike | None) -> Model | None:
    """The notebook passes the model under test, and a baseline cannot answer a program's questions."""
    if not vision or str(vision).startswith("baseline:"):
        return None
    return Model.of(vision)


def _notes(count: int, source: Mapping[str, Any], grader: Grader) -> list[str]:
    kinds = grader.kinds
    notes = []
    if source["data"] == "starter":
        notes.append(datafiles.STARTER_NOTE)
    if source["official"] and count != SIZE:
        notes.append(
            f"This is {count} tasks of {len(kinds)} types, and published scores are over all {SIZE:,} of nine."
        )
    if len(kinds) > 1:
        notes.append(
            "The overall score is the mean of the measured types. The authors do not say how they average."
        )
    if grader.judge is None and any(kind in FIGURES for kind in kinds):
        notes.append("There is no judge, so the figure types have no score: see `rendered` and `similarity`.")
    if grader.judge is None and "VP" in kinds:
        notes.append("There is no judge, so a visual program's answer must match the reference's words.")
    return notes + grader.missing_renderers


def _reference(prompts: Mapping[str, str], task: Task, prompt: str, images: Sequence[bytes]) -> str:
    """`baseline:reference`: the stored solution, which it keeps in every later round."""
    solution = task.hidden.get("solution", task.reference)
    if solution is None:
        raise BenchlibError(f"baseline:reference needs a stored solution, and {task.id} has none.")
    if not prompt.endswith(wording.fill(prompts, task, "answer")):
        return "false"
    return f"```{LANGUAGES.get(task.category, 'python')}\n{solution}\n```"
