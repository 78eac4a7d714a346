"""Cells that hold several values: a question's choices, or its images."""

import ast
import contextlib
import json
import re
import warnings
from typing import Any

from benchlib import readers
from benchlib.choices.questions import LETTERED, LETTERS, index_of
from benchlib.readers import Record

QUOTED = re.compile(r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+\"""")
NUMPY_LIST = re.compile(rf"\[(?:\s*(?:{QUOTED.pattern}))+\s*\]")  # it has no commas


def unpacked(record: Record, name: str) -> Any:
    """A cell's value. A list or an object that is written out, as JSON or as Python prints it, is read."""
    value = record.get(name)
    if not isinstance(value, str) or not value.lstrip().startswith(("[", "{")):
        return value
    text = value.strip()
    with contextlib.suppress(ValueError, RecursionError):
        return readers.shallow(json.loads(text, parse_float=str))
    if NUMPY_LIST.fullmatch(text):
        text = f"[{', '.join(QUOTED.findall(text))}]"
    try:
        with warnings.catch_warnings(action="ignore"):  # about a backslash in LaTeX
            return ast.literal_eval(text)
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError) as error:
        raise record.error(f'{name!r} must be a list such as ["one", "two"], not {text[:60]!r}') from error


def choices(record: Record, names: list[str]) -> list[Any]:
    """The choices in these columns, with "" for an empty one. A choice that is an image stays as it is."""
    given = _listed_choices(record, names[0]) if len(names) == 1 else [record.get(name) for name in names]
    return _without_own_letters([_choice(record, value) for value in given])


def _listed_choices(record: Record, name: str) -> list[Any]:
    given = unpacked(record, name)
    if given is None or not str(given).strip():
        return []
    if isinstance(given, str):
        given = given.strip().split("\n" if "\n" in given.strip() else "|")
    elif isinstance(given, dict) and "text" in given:  # {"label": ["A", "B"], "text": ["cat", "dog"]}
        given = given["text"]
    elif isinstance(given, dict) and None not in map(index_of, given):  # {"A": "cat", "B": "dog"}
        by_place = {index_of(letter) or 0: text for letter, text in given.items()}
        given = [by_place.get(place) for place in range(max(by_place, default=-1) + 1)]
    if not isinstance(given, list):
        raise record.error(f'{name!r} must be a list such as ["one", "two"], not {str(given)[:60]!r}')
    return given


def _choice(record: Record, value: Any) -> Any:
    if isinstance(value, bytes) or (isinstance(value, dict) and "bytes" in value):
        return value
    if isinstance(value, list | dict):
        raise record.error(f"a choice must be text, not {str(value)[:40]!r}")
    return "" if readers.is_null(value) else str(value).strip()


def _without_own_letters(given: list[Any]) -> list[Any]:
    """`cat` and `dog` for `(A) cat` and `(B) dog`. Unless all carry their own letter, letters are their text."""
    texts = []
    for letter, choice in zip(LETTERS, given, strict=False):
        found = LETTERED.fullmatch(choice) if isinstance(choice, str) else None
        if found and (found["bracketed"] or found["bare"]).upper() == letter and found["text"].strip():
            texts.append(found["text"].strip())
        elif choice == "":
            texts.append("")
        else:
            return given
    return texts + given[len(LETTERS) :]
