"""Makes a Task of each row of a table, and counts the rows that are not multiple choice."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from benchlib.benchmarks.mcq import cells, keys, pictures, placing
from benchlib.benchmarks.mcq.columns import Columns, holds_bytes
from benchlib.choices.questions import LETTERS, label, prompt_for
from benchlib.core import BenchlibError, Task, first_few
from benchlib.readers import Record, fold

NO_CATEGORY = "all"
COPY_STEP = 1_000_000  # VLMEvalKit adds a multiple of this to the index of a rotated copy
MMMU_ID = re.compile(r"(?:dev|validation|test)_(?P<subject>.+)_\d+")
OPEN_TYPES = ("open", "open_ended", "free_form", "short_answer")
ANSWER_LIKE = re.compile(r"answer|correct|solution|target$|^key$|^ans$")


@dataclass
class Row:
    """What a row says of its question, before the whole table has shown how its answers are written."""

    id: str
    place: str
    table: Path | None  # the file, if the images are wanted
    question: str
    choices: list[str]
    answer: str
    category: str
    images: list[pictures.Source]
    cluster: str
    copy_of: str
    facts: str
    labels: dict[str, Any]
    is_open: bool
    is_toolkits: bool  # whether it is laid out as VLMEvalKit's are
    kept: dict[str, Any]


@dataclass
class Questions:
    """A table's multiple-choice questions, and what became of its other rows."""

    tasks: list[Task] = field(default_factory=list)  # without their images
    rows: dict[str, Row] = field(default_factory=dict)  # all of them, by id
    not_multiple_choice: list[str] = field(default_factory=list)  # ids
    faults: list[str] = field(default_factory=list)  # why further rows were left out
    answers: str = "letter"

    def source(self) -> dict[str, Any]:
        """What a run's `source` says of the rows that were left out."""
        return {
            "not_multiple_choice": len(self.not_multiple_choice),
            "faulty_rows": self.faults,
            "answers": self.answers,
        }


def from_records(
    records: Iterable[Record], keep: Collection[str] = (), columns: Columns | None = None
) -> Questions:
    """The questions of a file of results, which holds no images. The cells named in `keep` go to `Row.kept`."""
    columns = columns or Columns()
    rows = [read_row(record, number, columns, keep=keep) for number, record in enumerate(records, 1)]
    return from_rows(rows)


def read_row(
    record: Record, number: int, columns: Columns, table: Path | None = None, keep: Collection[str] = ()
) -> Row:
    """`number` is the id where there is no column of ids. Without `table`, images are passed over."""
    task_id = _id(record, columns) or str(number)
    choices = cells.choices(record, columns.names(record, "choices"))
    texts = [_question(record, columns), *choices]
    images: list[pictures.Source] = []
    if table:
        texts, images = _with_images(record, columns, table, texts)
    subject = MMMU_ID.fullmatch(task_id)
    answer = columns.cell(record, "answer")
    if isinstance(answer, list):
        answer = ", ".join(map(str, answer))
    kept = {fold(name) for name in keep}
    return Row(
        task_id,
        record.place,
        table,
        question=texts[0],
        choices=texts[1:],
        answer="" if answer is None else str(answer).strip(),
        category=columns.text(record, "category") or (subject["subject"] if subject else ""),
        images=images,
        cluster=columns.text(record, "cluster"),
        copy_of=columns.text(record, "copy_of").removesuffix(".0"),
        facts=columns.text(record, "facts"),
        labels={name: value for name, value in columns.extra(record).items() if _bare(name) not in kept},
        is_open=fold(record.get("question_type")) in OPEN_TYPES,
        is_toolkits=columns.names(record, "id") == ["index"] and record.has("A"),
        kept={name: record.get(name) for name in keep if record.has(name)},
    )


def _bare(label_name: str) -> str:
    return fold(label_name.removeprefix("file_"))


def _id(record: Record, columns: Columns) -> str:
    names = columns.names(record, "id")
    return record.text(*names).strip() if names else ""


def _question(record: Record, columns: Columns) -> str:
    """The question, below its hint."""
    names = columns.names(record, "question")
    if not names and "question" not in columns.given:
        raise _no_column(record, "question")
    question = columns.text(record, "question")
    hint = columns.text(record, "hint")
    if names and not question and not hint:
        raise record.error(f"{names[0]!r} is missing or empty")
    return f"{hint}\n{question}".strip()


def _no_column(record: Record, role: str, guess: str = "COLUMN") -> BenchlibError:
    return record.error(
        f'no column for the {role}. Name it, as in columns={{"{role}": "{guess}"}}. '
        f"The columns are {first_few(list(record.names.values()), 20)}"
    )


def check_nothing_missed(record: Record, columns: Columns) -> None:
    """A set may lack answers or images. But it must not be run without those that it has under another name."""
    others = columns.extra(record)
    if not columns.names(record, "answer") and "answer" not in columns.given:
        for name in others:
            if ANSWER_LIKE.search(name):
                raise _no_column(record, "answer", name)
    if not columns.names(record, "image") and "image" not in columns.given:
        choices = columns.names(record, "choices")
        for name, value in record.values.items():
            is_image = holds_bytes(value) or pictures.FILE_NAME.search(str(value)[-12:].rstrip("']\" "))
            if is_image and name not in choices:
                raise _no_column(record, "image", record.names[name])


def _with_images(
    record: Record, columns: Columns, table: Path, texts: list[Any]
) -> tuple[list[str], list[pictures.Source]]:
    """The question and its choices, with the names of their images in one spelling, and those images."""
    by_number = pictures.in_row(record, columns.names(record, "image"))
    for place, choice in enumerate(texts[1:], 1):
        if pictures.is_file(choice, table):
            number = max(by_number, default=0) + 1
            by_number[number] = pictures.source(record, choice)
            texts[place] = placing.name(number)
    # MMMU keeps the pictures of a worked solution among the question's.
    of_solution = set(placing.named(str(record.get("explanation")))) - set(placing.named("\n".join(texts)))
    numbers = sorted(by_number)
    if placing.named("\n".join(texts)):
        numbers = [number for number in numbers if number not in of_solution]
    positions = {number: position for position, number in enumerate(numbers, 1)}
    return placing.respelled(texts, positions), [by_number[number] for number in numbers]


def from_rows(rows: Iterable[Row], answers: str | None = None) -> Questions:
    """The rows' tasks. `answers` is the form of the key, if the user states it."""
    found = Questions()
    asked = []
    for row in rows:
        if row.id in found.rows:
            raise BenchlibError(
                f"{row.place}: the id {row.id!r} is used twice, first in {found.rows[row.id].place}. "
                'To number the rows instead, give columns={"id": None}.'
            )
        found.rows[row.id] = row
        if row.is_open or not any(row.choices) or keys.names_several(row.answer, row.choices):
            found.not_multiple_choice.append(row.id)
        else:
            asked.append(row)
    keyed = [row for row in asked if not keys.is_hidden(row.answer, row.choices)]
    first_place = keyed[0].place if keyed else ""
    found.answers = keys.form_of([(row.answer, _offered(row)) for row in keyed], answers, first_place)
    for row in asked:
        try:
            found.tasks.append(_task(row, found.answers))
        except LostChoice as fault:
            found.faults.append(str(fault))
    found.tasks = _with_copies(found.tasks, found.rows)
    return found


class LostChoice(BenchlibError):
    """A fault that VLMEvalKit's own files have: a choice such as `None` was saved as an empty cell."""


def _offered(row: Row) -> list[str]:
    """The choices, without the empty cells that pad the row."""
    last = max(place for place, choice in enumerate(row.choices) if choice)
    return row.choices[: last + 1]


def _task(row: Row, form: str) -> Task:
    choices, key = _offered(row), None
    if not keys.is_hidden(row.answer, choices):
        key = keys.place_of(row.answer, row.choices, form)
        if key is None:
            raise BenchlibError(
                f"{row.place}: the answer {row.answer[:40]!r} is none of its {len(choices)} choices. "
                "Give the letter of one, or ? if it is hidden."
            )
        if row.table and not row.choices[key]:  # a stored reply can still be graded, but this cannot be asked
            fault = LostChoice if row.is_toolkits else BenchlibError
            raise fault(f"{row.place}: the answer is {LETTERS[key]}, but that choice is empty.")
        choices = row.choices[: max(len(choices), key + 1)]
    if not 2 <= len(choices) <= len(LETTERS):
        fault = LostChoice if row.is_toolkits else BenchlibError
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
