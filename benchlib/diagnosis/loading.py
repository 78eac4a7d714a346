"""Makes each benchmark's ladder. A prompt that another notebook has is taken from it, so the two share replies."""

from dataclasses import replace
from typing import Any

from benchlib import benchmarks, files, readers
from benchlib.benchmarks import blinkcode, selection
from benchlib.benchmarks.blinkcode.tasks import CODING, TaskFile
from benchlib.core import BenchlibError, Benchmark, counted
from benchlib.diagnosis import facts
from benchlib.diagnosis.ladder import Ladder


def load(benchmark: str, data: files.PathLike = "starter", **options: Any) -> Ladder:
    """Load a benchmark's tasks, and find the facts behind their pictures. No model is asked.

    Args:
        benchmark: "humaneval-v", "blink", "blinkcode" or "mcq". Of BlinkCode, only basic coding is taken.
        data: As for `bl.load`.
        **options: For `bl.load`. One that is None keeps its default.

    Returns:
        The Ladder.

    Example:
        >>> from benchlib import diagnosis
        >>> ladder = diagnosis.load("blinkcode", ids="MBPP-V_s1")
        >>> print(ladder.facts["MBPP-V_s1"])
        Write a function that returns how many boxes are ...
    """
    [name] = selection.names([benchmark], list(LADDERS), "benchmark")
    given = {option: value for option, value in options.items() if value is not None}
    if name == "blinkcode":
        given["categories"] = _basic_coding(data, given.get("categories"))
    return LADDERS[name](benchmarks.load(name, data, **given))


def _basic_coding(data: files.PathLike, categories: selection.Names) -> list[str]:
    """The types that were asked for, or else those types of basic coding that the data has."""
    present = {task.category for task in TaskFile(data).tasks}
    kinds = [kind for kind in CODING if kind in present]
    if not kinds:
        raise BenchlibError(f"{data}: holds no task of basic coding ({', '.join(CODING)}).")
    return selection.names(categories, kinds, "type of basic coding")


def _templates(bench: Benchmark) -> dict[str, str]:
    return readers.read_mapping(files.shipped("data", "diagnose", "prompts.toml"))[bench.name]


def _humaneval_v(bench: Benchmark) -> Ladder:
    from_text = bench.prompts["code_from_text"]
    shared = {"describe": bench.prompts["describe"], "from_words": from_text, "from_facts": from_text}
    found = facts.descriptions(bench)
    return Ladder(
        bench,
        direct=lambda task: bench.prompts["code"].format(**task.fields),
        templates=_templates(bench) | shared,
        facts=found.texts,
        notes=found.notes,
        experiments={"picture": "v2c", "own_words": "v2t2c", "facts": "gt_t2c"},
    )


def _check_has_answers(bench: Benchmark) -> None:
    if all(task.reference is None for task in bench):
        raise BenchlibError("These questions' answers are hidden, so no rung could be scored.")


def _mcq(bench: Benchmark) -> Ladder:
    _check_has_answers(bench)
    pictured = replace(bench, tasks=[task for task in bench if task.images])
    if not pictured.tasks:
        raise BenchlibError("None of these questions has an image, so there is no seeing to diagnose.")
    found = facts.in_column(pictured)
    if len(pictured) < len(bench):
        found.notes.append(f"Left out: {counted(len(bench) - len(pictured), 'question')} without an image.")
    return Ladder(
        pictured,
        direct=lambda task: bench.prompts["question"].format(**task.fields),
        templates=_templates(bench),
        facts=found.texts,
        notes=found.notes,
        experiments={"in_place": "mcq", "no_picture": "mcq_no_image"},
    )


def _blink(bench: Benchmark) -> Ladder:
    _check_has_answers(bench)
    found = facts.of_scenes(bench) if bench.source["data"] == "starter" else facts.measured(bench)
    return Ladder(
        bench,
        direct=lambda task: bench.prompts["question"].format(**task.fields),
        templates=_templates(bench),
        facts=found.texts,
        notes=found.notes,
        experiments={"picture": "blink", "no_picture": "blink_no_image"},
        specialists=found.specialists,
    )


def _blinkcode(bench: Benchmark) -> Ladder:
    templates = _templates(bench)
    found = facts.problems(bench)
    return Ladder(
        bench,
        direct=lambda task: blinkcode.fill(bench.prompts, task, "answer"),
        templates=templates | {"from_facts": templates["from_words"]},
        facts=found.texts,
        notes=found.notes,
        experiments={"picture": "blinkcode"},
    )


LADDERS = {"humaneval-v": _humaneval_v, "blink": _blink, "blinkcode": _blinkcode, "mcq": _mcq}
