"""Makes a Task of each row of a table, and counts the rows that are left out."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from benchlib.benchmarks.mcq import keys
from benchlib.benchmarks.mcq.reading import Row
from benchlib.choices.questions import LETTERS, label, prompt_for
from benchlib.core import BenchlibError, Task

NO_CATEGORY = "all"
COPY_STEP = 1_000_000  # VLMEvalKit adds a multiple of this to the index of a rotated copy


class LostChoice(BenchlibError):
    """A fault that VLMEvalKit's own files have: a choice such as `None` was saved as an empty cell."""


@dataclass
class Questions:
    """A table's multiple-choice questions, and what became of its other rows."""

    is_published: bool = False  # a user cannot mend such a set, so it loses only its faulty rows
    tasks: list[Task] = field(default_factory=list)  # without their images
    rows: dict[str, Row] = field(default_factory=dict)  # all of them, by id
    not_multiple_choice: list[str] = field(default_factory=list)  # ids
    faults: list[str] = field(default_factory=list)  # why further rows were left out
    answers: str = "letter"  # the form of the key

    def add(self, row: Row) -> None:
        if row.id in self.rows:
            raise BenchlibError(
                f"{row.place}: the id {row.id!r} is used twice, first in {self.rows[row.id].place}. "
                'To number the rows instead, give columns={"id": null}.'
            )
        self.rows[row.id] = row

    def make_tasks(self, rows: Sequence[Row], answers: str | None = None) -> None:
        """`answers` is the form of the key, if the user states it."""
        self.not_multiple_choice = [row.id for row in rows if not _is_multiple_choice(row)]
        asked = [row for row in rows if _is_multiple_choice(row)]
        keyed = [row for row in asked if not keys.is_hidden(row.answer, row.choices)]
        first_place = keyed[0].place if keyed else ""
        self.answers = keys.form_of([(row.answer, _offered(row)) for row in keyed], answers, first_place)
        tasks = []
        for row in asked:
            with self.leaving_out_faults():
                tasks.append(_task(row, self.answers))
        self.tasks = _with_copies(tasks, self.rows)

    @contextlib.contextmanager
    def leaving_out_faults(self) -> Iterator[None]:
        """Around the work on one row: notes a fault that the user cannot mend, and raises any other."""
        try:
            yield
        except BenchlibError as fault:
            if not self.is_published and not isinstance(fault, LostChoice):
                raise
            self.faults.append(str(fault))

    def source(self) -> dict[str, Any]:
        """What a run's `source` says of the rows that were left out."""
        return {
            "not_multiple_choice": len(self.not_multiple_choice),
            "faulty_rows": self.faults,
            "answers": self.answers,
        }


def _is_multiple_choice(row: Row) -> bool:
    return any(row.choices) and not row.is_open and not keys.names_several(row.answer, row.choices)


def _offered(row: Row) -> list[str]:
    """The choices, without the empty cells that pad the row."""
    last = max(place for place, choice in enumerate(row.choices) if choice)
    return row.choices[: last + 1]


def _task(row: Row, form: str) -> Task:
    choices, key = _offered(row), None
    fault = LostChoice if row.is_toolkits else BenchlibError
    if not keys.is_hidden(row.answer, choices):
        key = keys.place_of(row.answer, row.choices, form)
        if key is None:
            raise BenchlibError(
                f"{row.place}: the answer {row.answer[:40]!r} is none of its {len(choices)} choices. "
                "Give the letter of one, or ? if it is hidden."
            )
        if row.table and not row.choices[key]:  # a stored reply can still be graded, but this cannot be asked
            raise fault(f"{row.place}: the answer is {LETTERS[key]}, but that choice is empty.")
        choices = row.choices[: max(len(choices), key + 1)]
    if not 2 <= len(choices) <= len(LETTERS):
        raise fault(f"{row.place}: a question needs 2 to {len(LETTERS)} choices, not {len(choices)}.")
    fields = {"prompt": prompt_for(row.question, choices), "question": row.question}
    if row.facts:
        fields["facts"] = row.facts
    return Task(
        row.id,
        row.category or NO_CATEGORY,
        fields,
        reference=None if key is None else label(key),
        cluster=row.cluster or None,
        labels=row.labels,
        hidden={"choices": choices},
    )


def _with_copies(tasks: list[Task], rows: dict[str, Row]) -> list[Task]:
    """Rotated copies of a question share a cluster, and the label `copy_of` names that question."""
    originals = {task.id: _original(rows[task.id], rows) for task in tasks}
    if len(set(originals.values())) == len(tasks):
        return tasks
    return [
        replace(
            task,
            cluster=task.cluster or originals[task.id],
            labels={**task.labels, "copy_of": originals[task.id]},
        )
        for task in tasks
    ]


def _original(row: Row, rows: dict[str, Row]) -> str:
    if row.copy_of:
        return row.copy_of
    is_index = row.is_toolkits and re.fullmatch("[0-9]{7,18}", row.id)
    first = rows.get(str(int(row.id) % COPY_STEP)) if is_index else None
    is_copy = first is not None and set(first.choices) == set(row.choices)
    return first.id if first and is_copy else row.id
