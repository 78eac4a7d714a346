"""Parses the authors' files: a model's replies in any of their forms, and the answer key."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from benchlib import readers
from benchlib.benchmarks.blink.questions import OFFICIAL_ID, SIZES, SPELLING
from benchlib.choices.questions import index_of, label
from benchlib.core import BenchlibError
from benchlib.progress import say
from benchlib.readers import Record, fold

KEY_FILE = "val_answers.json"
FOLDED_ID = re.compile(r"(?P<split>val|test)_(?P<category>.+)_(?P<number>\d+)")  # val_art_style_4
REPLY_FIELDS = ("full_prediction", "response", "reply")


class Entry(NamedTuple):
    """What a file stores about one question."""

    reply: str | None  # None where the file holds null
    prediction: str | None  # None where the file stores no predictions at all
    answer: str | None


def read_entries(
    found: Sequence[Path], named: Sequence[Path], is_id: Callable[[str], bool]
) -> dict[Path, dict[str, Entry]]:
    """Each model's entries, by id. A model is a folder of files named after categories, or a file with another name.

    `is_id` knows the questions' ids, which tell a flat file of replies from whatever else lies in a folder.
    The files that the user has `named` must hold replies.
    """
    models: dict[Path, dict[str, Entry]] = {}
    for file in _without_twins(found):
        named_after_task = fold(file.stem) in SPELLING
        must_hold_replies = named_after_task or file in named
        records = _records(file, lambda idx: True) if must_hold_replies else _records(file, is_id)
        if records is None and not must_hold_replies:
            say(f"{file} holds no BLINK replies, and is passed over.")
            continue
        if not records:
            raise BenchlibError(
                f'{file}: holds no replies. Expected {{"val": [{{"idx": ...}}]}} or {{ID: "(A)"}}.'
            )
        origin = file.parent if named_after_task else file
        _add_entries(models.setdefault(origin, {}), records)
    return models


def read_key(path: Path) -> dict[str, str]:
    """The answers of a key file by id, without the hidden ones."""
    _, content = readers.read_json(path)[0]
    if not isinstance(content, dict):
        raise BenchlibError(f"{path}: expected an object of ids and answers.")
    answers = {official_id(idx): _answer(answer, f"{path}, {idx}") for idx, answer in content.items()}
    return {idx: answer for idx, answer in answers.items() if answer}


def _without_twins(found: Sequence[Path]) -> list[Path]:
    """An export writes the same replies as `Art_Style.json` and `Art Style.json`."""
    firsts: dict[tuple[Path, str], Path] = {}
    kept = []
    for file in found:
        first = firsts.setdefault((file.parent, fold(file.name)), file)
        if first == file or readers.read_bytes(first) != readers.read_bytes(file):
            kept.append(file)
    return kept


def _records(file: Path, is_id: Callable[[str], bool]) -> list[Record] | None:
    """The records of a file in any of its forms, or None if it is about something else."""
    values = [value for _, value in readers.read_json(file)]
    content = values[0] if len(values) == 1 else values
    if isinstance(content, dict):
        splits = [rows for name, rows in content.items() if fold(name) in SIZES]
        if any(isinstance(rows, list | dict) for rows in splits):  # {"val": [{"idx": ...}], "test": [...]}
            return _records_of_splits(file, content)
        if not is_record(content) and any(
            is_id(official_id(idx)) for idx in content
        ):  # {"val_Jigsaw_1": "(A)"}
            return [
                Record({"idx": idx, "prediction": said}, f"{file}, {idx}") for idx, said in content.items()
            ]
        content = [content]
    if isinstance(content, list) and any(is_record(row) for row in content):  # [{"idx": ...}]
        return [Record(row, f"{file}, entry {number}") for number, row in enumerate(content, 1)]
    return None


def _records_of_splits(file: Path, content: dict[str, Any]) -> list[Record]:
    records = []
    for split, rows in content.items():
        if fold(split) not in SIZES:
            continue
        if not isinstance(rows, list):
            rows = [rows]
        records += [Record(row, f"{file}, {split} entry {number}") for number, row in enumerate(rows, 1)]
    return records


def is_record(row: object) -> bool:
    if not isinstance(row, dict):
        return False
    names = {fold(name) for name in row}
    return "idx" in names or ("id" in names and not names.isdisjoint(["prediction", *REPLY_FIELDS]))


def _add_entries(entries: dict[str, Entry], records: Sequence[Record]) -> None:
    """Add one file's records to the entries of its model."""
    has_predictions = any(record.has("prediction") for record in records)
    for record in records:
        idx = official_id(record.text("idx", "id"))
        if idx in entries:
            raise record.error(f"a second reply to {idx}")
        names = REPLY_FIELDS if record.has(*REPLY_FIELDS) else ("prediction",)
        if not record.has(*names):
            raise record.error("neither 'full_prediction' nor 'prediction' is there")
        entries[idx] = Entry(
            reply=None if record.get(*names) is None else record.text(*names, default=""),
            prediction=record.text("prediction", default="") if has_predictions else None,
            answer=_answer(record.get("answer"), record.place),
        )


def official_id(text: str) -> str:
    """An official id in its own spelling; any other as it is."""
    if OFFICIAL_ID.fullmatch(text):
        return text
    found = FOLDED_ID.fullmatch(fold(text))
    if found and found["category"] in SPELLING:
        return f"{found['split']}_{SPELLING[found['category']]}_{found['number']}"
    return text.strip()


def _answer(value: object, place: str) -> str | None:
    """An answer as `(B)`, or None if it is hidden or not given."""
    if readers.is_null(value) or fold(value) in ("hidden", ""):
        return None
    index = index_of(value)
    if index is None:
        raise BenchlibError(f"{place}: the answer must be a letter such as (B), not {str(value)[:40]!r}.")
    return label(index)
