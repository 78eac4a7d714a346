"""Makes the Benchmark from questions and rules, with the notes that its scores need."""

import functools
import re
from collections.abc import Mapping, Sequence
from typing import Any

from benchlib.benchmarks.mcq import placing, rotations
from benchlib.choices import verdicts
from benchlib.choices.controls import guess
from benchlib.choices.questions import sampling
from benchlib.core import (
    Ask,
    BenchlibError,
    Benchmark,
    Grade,
    Model,
    ModelLike,
    Reply,
    Task,
    counted,
    first_few,
)

RULES = ("protocol", "judge", "rotate")
STARTER_NOTE = "These are benchlib's starter questions: they show how the notebook works, and measure little."
NAMES_OTHER_CHOICES = re.compile(r"(?i:\bof the above\b)|\b[A-E]\)? (?:and|or|&) \(?[B-F]\b")


def build(
    tasks: Sequence[Task],
    source: Mapping[str, Any],
    prompts: Mapping[str, str] = {},
    protocol: str = "kit",
    judge: ModelLike | None = None,
    rotate: bool | str = False,
) -> Benchmark:
    """Make a benchmark of multiple-choice tasks, whose score is the mean over questions.

    Args:
        tasks: The questions, as `mcq.load` or `choices.questions.question` makes them.
        source: Where they came from. It needs `data`, a name or path, and may have a `title`.
        prompts: Templates for the experiment to use.
        protocol: Only "kit": replies are read by benchlib's rules.
        judge: A model that reads the replies that the rules leave.
        rotate: True moves every choice to the next letter. "all" asks each question in all its rotations.

    Returns:
        The Benchmark, to give to `bl.run`.

    Example:
        >>> from benchlib.benchmarks import mcq
        >>> from benchlib.choices.questions import question
        >>> task = question("q1", "Colour", "Is it red?", ["yes", "no"], 1, images=[])
        >>> [task.reference for task in mcq.build([task], {"data": "own"}, rotate="all")]
        ['(B)', '(A)']
    """
    if protocol != "kit":
        raise BenchlibError(
            f"mcq reads replies by benchlib's rules, so protocol must be 'kit', not {protocol!r}."
        )
    if rotate not in (False, True, "all"):
        raise BenchlibError(f"rotate must be true, false or 'all', not {rotate!r}.")
    if rotate == "all":
        tasks = rotations.every(tasks)
    elif rotate:
        tasks = [rotations.once(task) for task in tasks]
    judging = Model.of(judge) if judge else None
    return Benchmark(
        "mcq",
        tasks,
        functools.partial(_grade, judge=judging, rotate=rotate),
        prompts,
        source={"official": False, **source},
        rules={"protocol": protocol, "judge": judging.address if judging else None, "rotate": rotate},
        notes=[*_source_notes(source), *_question_notes(tasks, bool(rotate))],
        defaults=sampling,
        baselines={"random": guess},
        judges=[judging] if judging else [],
    )


def _grade(task: Task, reply: Reply, ask: Ask | None, judge: Model | None, rotate: bool | str) -> Grade:
    """With `rotate`, the reply is to the rotated question, whichever form of the task is given."""
    return verdicts.grade(rotations.once(task) if rotate is True else task, reply, ask, judge)


def _source_notes(source: Mapping[str, Any]) -> list[str]:
    notes = [STARTER_NOTE] if source["data"] == "starter" else []
    if source.get("not_multiple_choice"):
        notes.append(
            f"Left out: {counted(source['not_multiple_choice'], 'question')} of the set, for not being multiple "
            "choice with one answer. A published score may include them."
        )
    faults = source.get("faulty_rows")
    if faults:
        notes.append(f"Left out: {counted(len(faults), 'faulty row')}. {' '.join(faults[:3])}")
    if source.get("answers", "").startswith("from"):
        notes.append(f"The answers are read as the choices' numbers, counted {source['answers']}.")
    return notes


def _question_notes(tasks: Sequence[Task], rotated: bool) -> list[str]:
    """Each note counts the questions that it is true of, and names a few."""
    has_images = any(task.images for task in tasks)
    checks = {
        "have a hidden or empty answer, and get no score": lambda task: task.reference is None,
        "have an empty choice, which keeps its letter": lambda task: not all(task.hidden["choices"]),
        "name an image that they lack": lambda task: has_images and _lacks_an_image(task),
        "have a choice such as 'both A and B', whose meaning rotation changes": lambda task: (
            rotated and any(map(NAMES_OTHER_CHOICES.search, task.hidden["choices"]))
        ),
    }
    notes = []
    for words, applies in checks.items():
        ids = [task.id for task in tasks if applies(task)]
        if ids:
            notes.append(f"{len(ids):,} of {len(tasks):,} questions {words} ({first_few(ids)}).")
    return notes


def _lacks_an_image(task: Task) -> bool:
    prompt = task.fields["prompt"]
    return max(placing.named(prompt), default=0) > len(task.images) or "<missing image" in prompt
