"""Makes a Task of each row of a table, and counts the rows that are left out."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from benchlib.benchmarks.mcq import pictures
from benchlib.benchmarks.mcq.columns import Columns, read_choices
from benchlib.choices.questions import LETTERED, LETTERS, choices_in, index_of, label, prompt_for
from benchlib.core import BenchlibError, Task, unknown
from benchlib.files.readers import Record, fold

MMMU_ID = re.compile(r"(?:dev|validation|test)_(?P<subject>.+)_\d+")
LIST_HEADING = r"(?:(?:Options|Choices):\s*)?"
OPEN_TYPES = ("open", "open_ended", "free_form", "short_answer")
NO_CATEGORY = "all"
COPY_STEP = 1_000_000  # VLMEvalKit adds a multiple of this to the index of a rotated copy
FORMS = ("letter", "text", "from 0", "from 1")
HIDDEN = ("", "?", "hidden")
WHOLE_NUMBER = re.compile(r"-?\d{1,9}(\.0)?")
SEVERAL_LETTERS = re.compile(r"\W*[A-Z](?:(?:\W*| and )[A-Z])+\W*")  # "AC", "A, C" or "['A', 'C']"

Key = tuple[str, Sequence[str]]  # an answer as it is written, and its question's choices


@dataclass
class Row:
    """A question, before the whole table has shown how its answers are written."""

    id: str
    place: str
    table: Path | None  # its file; None where images are not wanted
    question: str
    choices: list[str]
    answer: str
    category: str
    split: str
    images: list[pictures.Source]
    cluster: str
    copy_of: str
    facts: str
    labels: dict[str, Any]
    is_open: bool
    is_toolkits: bool  # whether it is laid out as VLMEvalKit's are


def read_row(record: Record, number: int, columns: Columns, table: Path | None = None) -> Row:
    """`number` is the id where there is no column of ids. Without `table`, images are passed over."""
    id_names = columns.names(record, "id")
    task_id = record.text(*id_names).strip() if id_names else str(number)
    texts = [_question(record, columns), *read_choices(record, columns.names(record, "choices"))]
    images: list[pictures.Source] = []
    if table:
        texts, images = _with_images(record, columns, table, texts)
    subject = MMMU_ID.fullmatch(task_id)
    key = columns.cell(record, "answer")
    answers = key if isinstance(key, list) else [key]
    return Row(
        task_id,
        record.place,
        table,
        question=texts[0],
        choices=texts[1:],
        answer=", ".join(str(answer).strip() for answer in answers if answer is not None),
        category=columns.text(record, "category") or (subject["subject"] if subject else ""),
        split=columns.text(record, "split"),
        images=images,
        cluster=columns.text(record, "cluster"),
        copy_of=columns.text(record, "copy_of").removesuffix(".0"),
        facts=columns.text(record, "facts"),
        labels=columns.extra(record),
        is_open=fold(record.get("question_type")) in OPEN_TYPES,
        is_toolkits=id_names == ["index"] and record.has("A"),
    )


def with_listed_choices(row: Row) -> Row:
    """The row with the choices that its question lists. They leave the text, so that they can be rotated."""
    choices = choices_in(row.question)
    if not choices:
        return row
    lettered = (rf"\(?{letter}\W\s*{re.escape(text)}" for letter, text in zip(LETTERS, choices, strict=False))
    listing = LIST_HEADING + r"[\s,;]*".join(lettered)
    around = (part.strip() for part in re.split(listing, row.question))
    return replace(row, question="\n".join(filter(None, around)), choices=choices)


def _question(record: Record, columns: Columns) -> str:
    """The question, below its hint. It may be empty only if the user says that no column holds it."""
    text = f"{columns.text(record, 'hint')}\n{columns.text(record, 'question')}".strip()
    if text or columns.given.get("question") == []:
        return text
    names = columns.names(record, "question")
    if names and record.has(*names):
        raise record.error(f"{names[0]!r} is empty")
    raise columns.missing(record, "question")


def _with_images(
    record: Record, columns: Columns, table: Path, texts: list[Any]
) -> tuple[list[str], list[pictures.Source]]:
    """The question and its choices, with the names of their images in one spelling, and those images."""
    by_number = pictures.in_row(record, columns.names(record, "image"))
    for place, choice in enumerate(texts[1:], 1):
        if pictures.is_file(choice, table):
            number = max(by_number, default=0) + 1
            by_number[number] = pictures.source(record, choice)
            texts[place] = pictures.image_name(number)
    # MMMU keeps the pictures of a worked solution among the question's.
    of_question = set(pictures.named("\n".join(texts)))
    of_solution = set(pictures.named(str(record.get("explanation")))) - of_question
    numbers = sorted(by_number.keys() - of_solution if of_question else by_number)
    positions = {number: position for position, number in enumerate(numbers, 1)}
    return pictures.respelled(texts, positions), [by_number[number] for number in numbers]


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
        keyed = [row for row in asked if not is_hidden(row.answer, row.choices)]
        first_place = keyed[0].place if keyed else ""
        self.answers = form_of([(row.answer, _offered(row)) for row in keyed], answers, first_place)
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
    return any(row.choices) and not row.is_open and not names_several(row.answer, row.choices)


def _offered(row: Row) -> list[str]:
    """The choices, without the empty cells that pad the row."""
    last = max(place for place, choice in enumerate(row.choices) if choice)
    return row.choices[: last + 1]


def _task(row: Row, form: str) -> Task:
    choices, key = _offered(row), None
    fault = LostChoice if row.is_toolkits else BenchlibError
    if not is_hidden(row.answer, choices):
        key = place_of(row.answer, row.choices, form)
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
    originals = [_original(rows[task.id], rows) for task in tasks]
    if len(set(originals)) == len(tasks):
        return tasks
    return [
        replace(task, cluster=task.cluster or original, labels={**task.labels, "copy_of": original})
        for task, original in zip(tasks, originals, strict=True)
    ]


def _original(row: Row, rows: dict[str, Row]) -> str:
    if row.copy_of:
        return row.copy_of
    is_index = row.is_toolkits and re.fullmatch("[0-9]{7,18}", row.id)
    first = rows.get(str(int(row.id) % COPY_STEP)) if is_index else None
    is_copy = first is not None and set(first.choices) == set(row.choices)
    return first.id if first and is_copy else row.id


# The answer key: letters, the choices' texts, or their numbers


def is_hidden(answer: str, choices: Sequence[str]) -> bool:
    is_a_choice = bool(answer) and answer in choices
    return answer.lower() in (*HIDDEN, "-1") and not is_a_choice


def names_several(answer: str, choices: Sequence[str]) -> bool:
    """Whether the answer is the letters of more than one choice."""
    places = [index_of(letter) for letter in re.findall("[A-Z]", answer)]
    are_choices = all(place in range(len(choices)) for place in places) and len(set(places)) == len(places)
    return bool(SEVERAL_LETTERS.fullmatch(answer)) and are_choices and answer not in choices


def form_of(keys: Sequence[Key], stated: str | None, place: str) -> str:
    """The form in which a set writes its answers. Numbers are taken only if just one form fits them all."""
    if stated is not None:
        if stated not in FORMS:
            raise unknown("form of answers", stated, FORMS)
        return stated
    if not keys or not all(WHOLE_NUMBER.fullmatch(answer) for answer, _ in keys):
        letters = sum(place_of(*key, "letter") is not None and index_of(key[0]) is not None for key in keys)
        return "letter" if letters >= len(keys) / 2 else "text"
    readings = {form: [place_of(*key, form) for key in keys] for form in FORMS[1:]}
    fitting = [form for form, places in readings.items() if None not in places]
    if not fitting:  # the row that fits least will be named
        return min(readings, key=lambda form: readings[form].count(None))
    if any(readings[form] != readings[fitting[0]] for form in fitting):
        ways = " or ".join(f"answers={form!r}" for form in fitting)
        raise BenchlibError(
            f"{place}: the answers are numbers, such as {keys[0][0]}, that could mean different choices. "
            f"Write letters, or say how they count: {ways}."
        )
    return fitting[0]


def place_of(answer: str, choices: Sequence[str], form: str) -> int | None:
    """Which choice the answer names, counted from 0. None if it names none."""
    if form == "letter":
        places = [_by_letter(answer, choices), _by_text(answer, choices)]
        if WHOLE_NUMBER.fullmatch(answer):  # among letters, it could be a text or a choice's number
            return None
    elif form == "text":
        places = [_by_text(answer, choices), _by_letter(answer, choices)]
    elif WHOLE_NUMBER.fullmatch(answer):
        places = [int(float(answer)) - int(form[-1])]
    else:
        return None
    return next((place for place in places if place in range(len(choices))), None)


def _by_letter(answer: str, choices: Sequence[str]) -> int | None:
    """For "B", "(b)", "B." or "(B) dog"."""
    found = LETTERED.fullmatch(answer)
    if not found:
        return index_of(answer)
    place = index_of(found["bracketed"] or found["bare"])
    text = found["text"].strip()
    return place if not text or _by_text(text, choices) == place else None


def _by_text(answer: str, choices: Sequence[str]) -> int | None:
    for spelling in (str, str.casefold):
        places = [place for place, choice in enumerate(choices) if spelling(choice) == spelling(answer)]
        if len(places) == 1:
            return places[0]
    return None
