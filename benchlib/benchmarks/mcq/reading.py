"""What one row of a table says of its question."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from benchlib.benchmarks.mcq import cells, pictures, placing
from benchlib.benchmarks.mcq.columns import Columns
from benchlib.choices.questions import LETTERS
from benchlib.outside import listings
from benchlib.readers import Record, fold

MMMU_ID = re.compile(r"(?:dev|validation|test)_(?P<subject>.+)_\d+")
LIST_HEADING = r"(?:(?:Options|Choices):\s*)?"
OPEN_TYPES = ("open", "open_ended", "free_form", "short_answer")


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
    texts = [_question(record, columns), *cells.choices(record, columns.names(record, "choices"))]
    images: list[pictures.Source] = []
    if table:
        texts, images = _with_images(record, columns, table, texts)
    subject = MMMU_ID.fullmatch(task_id)
    return Row(
        task_id,
        record.place,
        table,
        question=texts[0],
        choices=texts[1:],
        answer=_answer(columns.cell(record, "answer")),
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
    choices = listings.choices_in(row.question)
    if not choices:
        return row
    lettered = (rf"\(?{letter}\W\s*{re.escape(text)}" for letter, text in zip(LETTERS, choices, strict=False))
    listing = LIST_HEADING + r"[\s,;]*".join(lettered)
    around = (part.strip() for part in re.split(listing, row.question))
    return replace(row, question="\n".join(filter(None, around)), choices=choices)


def _answer(cell: Any) -> str:
    listed = cell if isinstance(cell, list) else [cell]
    return ", ".join(str(answer).strip() for answer in listed if answer is not None)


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
            texts[place] = placing.name(number)
    # MMMU keeps the pictures of a worked solution among the question's.
    of_question = set(placing.named("\n".join(texts)))
    of_solution = set(placing.named(str(record.get("explanation")))) - of_question
    numbers = sorted(by_number.keys() - of_solution if of_question else by_number)
    positions = {number: position for position, number in enumerate(numbers, 1)}
    return placing.respelled(texts, positions), [by_number[number] for number in numbers]
