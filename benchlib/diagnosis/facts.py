"""Finds the facts behind each task's picture as text, and says where there are none."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field

from benchlib import specialists
from benchlib.benchmarks.blinkcode import problems as blinkcode_problems
from benchlib.benchmarks.humaneval_v.tasks import DESCRIPTION
from benchlib.core import BenchlibError, Benchmark, NotMeasured, Task, counted, first_few


@dataclass
class Facts:
    """The `texts` by task id, `notes` for the reader, and the `specialists` that measured them."""

    texts: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    specialists: list[str] = field(default_factory=list)

    def note_missing(self, tasks: Sequence[Task], reason: str) -> None:
        """Say why, if any of these tasks has no text."""
        lacking = [task for task in tasks if task.id not in self.texts]
        if lacking:
            categories = first_few(list(dict.fromkeys(task.category for task in lacking)), 14)
            which = f"{counted(len(lacking), 'task')} ({categories})"
            self.notes.append(f"The facts as text are missing for {which}: {reason}")


def descriptions(bench: Benchmark) -> Facts:
    """HumanEval-V's reference descriptions."""
    found = Facts({task.id: task.fields[DESCRIPTION] for task in bench if task.fields[DESCRIPTION].strip()})
    if found.texts:
        found.notes.append(
            "The facts are the reference descriptions. They state the rule, so working it out from the "
            "diagram counts as seeing."
        )
    found.note_missing(bench.tasks, f"the data has no {DESCRIPTION} for them.")
    return found


def in_column(bench: Benchmark) -> Facts:
    """What a multiple-choice set's own column `facts` says."""
    found = Facts({task.id: task.fields["facts"] for task in bench if "facts" in task.fields})
    if found.texts:
        found.notes.append(
            "The facts are the set's own. Where they leave out something that the question needs, that counts as "
            "lost to reasoning; where they give the answer away, the reasoning counts as seeing."
        )
    found.note_missing(
        bench.tasks, 'name the column that describes their images, as columns={"facts": "COLUMN"}.'
    )
    return found


def of_scenes(bench: Benchmark) -> Facts:
    """What is known exactly of generated questions."""
    from benchlib import scenes  # heavy, and only these questions need it

    found = Facts({task.id: scenes.facts_of(task.id) for task in bench})
    if any(task.category == scenes.PROBE for task in bench):
        found.notes.append(
            f"The facts of {scenes.PROBE} say what is marked, so all that is left is to find its letter."
        )
    return found


def measured(bench: Benchmark) -> Facts:
    """Specialists' measurements of real photos. These can be wrong, so a note gives each one's own accuracy."""
    found = Facts()
    by_specialist: dict[str | None, list[Task]] = {}
    for task in bench:
        by_specialist.setdefault(specialists.for_task(task), []).append(task)
    for name, tasks in by_specialist.items():
        if name is None:
            found.note_missing(tasks, "no specialist measures them.")
        elif not specialists.available(name):
            weights = specialists.BASELINES[name].weights
            found.note_missing(tasks, f"baseline:{name} needs the model {weights}, which cannot be loaded.")
        else:
            _measure(name, tasks, found)
    return found


def _measure(name: str, tasks: Sequence[Task], found: Facts) -> None:
    right = []
    for task in tasks:
        with contextlib.suppress(NotMeasured):
            answer = specialists.BASELINES[name](task, task.fields["prompt"], task.images)
            found.texts[task.id] = specialists.measurements(task)
            if task.reference is not None:
                right.append(answer.text == task.reference)
    if right:
        found.specialists.append(name)
        categories = ", ".join(dict.fromkeys(task.category for task in tasks))
        found.notes.append(
            f"The facts of {categories} are the measurements of baseline:{name}, which itself gets {sum(right)} "
            f"of these {len(right)} right ({sum(right) / len(right):.0%}). Where it errs, a model that follows "
            "it is charged with a loss to reasoning."
        )
    found.note_missing(tasks, f"baseline:{name} cannot measure them.")


def problems(bench: Benchmark) -> Facts:
    """The problems that BlinkCode's pictures show: from the data's own file, or else from OpenAI's HumanEval."""
    given = blinkcode_problems.given(bench.source["data"])
    found = Facts({task.id: given[task.id] for task in bench if task.id in given})
    pictured = [task for task in bench if task.category == "HumanEval-V" and task.id not in given]
    if pictured:
        try:
            matched = blinkcode_problems.from_humaneval(pictured)
        except BenchlibError as error:
            found.note_missing(pictured, str(error))
        else:
            found.texts |= matched
            found.note_missing(pictured, "no problem of OpenAI's HumanEval has their name and tests.")
            if matched:
                found.notes.append(
                    f"The facts of {counted(len(matched), 'task')} are the text of OpenAI's HumanEval. A model "
                    "may have learnt that text by heart, which would raise its loss to seeing."
                )
    others = [task for task in bench if task.category != "HumanEval-V"]
    found.note_missing(others, "the data has no field `problem` with their text.")
    return found
