"""Which column of a table holds which part of a question."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from benchlib import frames
from benchlib.choices.questions import LETTERS
from benchlib.core import BenchlibError, first_few, unknown
from benchlib.readers import Record, fold

Given = Mapping[str, str | Sequence[str] | None]  # the user's column, or columns, for some of the roles

# For each role, the columns that are taken for it. The first that a row has counts.
USUAL = {
    "id": ("index", "id", "idx", "question_id", "qid", "pid", "uid"),
    "question": ("question", "question_text", "prompt", "query", "problem"),
    "hint": ("hint",),
    "choices": ("choices", "options"),
    "answer": (
        "answer",
        "correct_answer",
        "answer_key",
        "answer_index",
        "ground_truth",
        "gt",
        "gold",
        "label",
    ),
    "image": (
        "decoded_image",
        "image",
        "images",
        "image_path",
        "image_paths",
        "image_file",
        "img",
        "picture",
    ),
    "category": ("category", "subject", "sub_task"),
    "split": ("split",),
    "cluster": ("cluster",),
    "copy_of": ("g_index", "copy_of"),
    "facts": ("facts",),
}
SEVERAL = ("choices", "image")  # the roles that may be spread over several columns
ALSO_RESULTS = ("category", "split")  # the roles whose columns stay in the results under their own names
CHOICE_COLUMN = re.compile(r"(?:(?:option|choice|answer|opt)_?)?\(?(?P<letter>[a-z])\)?")
NUMBERED_CHOICE = re.compile(r"(?:option|choice|opt)_?(?P<number>\d\d?)")
NUMBERED_IMAGE = re.compile(r"(?:image|img|picture)(?:_path)?_?(?P<number>\d+)")
TAKEN = {
    *frames.COLUMNS,
    "answer",
    "chance",
    "rule",
    "words",
    "rotated",
    "copy_of",
    "their_score",
    "one_sided",
}


class Columns:
    """Finds a row's cells by their role: where the user says, or else under the usual names."""

    def __init__(self, given: Given | None = None) -> None:
        if not isinstance(given, Mapping | None):
            raise BenchlibError('columns must name a column for each role, as in {"question": "query"}.')
        self.given: dict[str, list[str]] = {}
        for role, names in (given or {}).items():
            role = {"images": "image", "options": "choices"}.get(fold(role), fold(role))
            if role not in USUAL:
                raise unknown("role in columns", role, USUAL)
            listed = names if isinstance(names, list | tuple) else [] if names is None else [names]
            if len(listed) > 1 and role not in SEVERAL:
                raise BenchlibError(f"columns: {role!r} takes one column, not {len(listed)}.")
            self.given[role] = [fold(name) for name in listed]

    def header_words(self) -> list[str]:
        """Names by which the header can be told from the rows above it."""
        given = [name for names in self.given.values() for name in names]
        return [*given, *(name for names in USUAL.values() for name in names), "a", "b"]

    def check_found(self, seen: Sequence[str], data: object) -> None:
        """Refuse a column that the user named and no row has."""
        for role, names in self.given.items():
            for name in names:
                if name not in seen:
                    raise BenchlibError(
                        f"{data}: no column {name!r}, which was named for {role!r}. It has {first_few(seen, 20)}."
                    )

    def names(self, record: Record, role: str) -> list[str]:
        """The columns of this row that fill the role, in order."""
        if role in self.given:
            return self.given[role]
        claimed = {name for names in self.given.values() for name in names}
        usual = [name for name in USUAL[role] if name in record.values and name not in claimed]
        if role == "choices":
            return _choice_columns(record, claimed) or usual[:1]
        if role == "image":
            filled = [name for name in usual if record.get(name)] or usual
            return filled[:1] + list(numbered(record, NUMBERED_IMAGE).values())
        return usual[:1]

    def cell(self, record: Record, role: str) -> Any:
        return record.get(*self.names(record, role))

    def text(self, record: Record, role: str) -> str:
        """The role's text in this row, or "" if it has none."""
        names = self.names(record, role)
        return record.text(*names, default="").strip() if names else ""

    def extra(self, record: Record) -> dict[str, Any]:
        """The row's other cells, under their names in the results. One that a result has gets `file_` in front."""
        used = {name for role in USUAL if role not in ALSO_RESULTS for name in self.names(record, role)}
        used |= {"image", "images", *({"category"} & set(self.names(record, "category")))}
        cells = {}
        for name, value in record.values.items():
            if name and name not in used and value not in (None, "") and not holds_bytes(value):
                spelled = "_".join(record.names[name].lower().split())
                cells[f"file_{name}" if name in TAKEN else spelled] = _plain(value)
        return cells


def numbered(record: Record, pattern: re.Pattern[str]) -> dict[int, str]:
    """The row's columns such as `image_2`, by their numbers, in order."""
    matches = filter(None, map(pattern.fullmatch, record.values))
    return dict(sorted((int(found["number"]), found.string) for found in matches))


def _choice_columns(record: Record, claimed: set[str]) -> list[str]:
    """The columns `A`, `B`, ... or `option_1`, `option_2`, ... A column `x` far behind them is not a choice."""
    matches = [CHOICE_COLUMN.fullmatch(name) for name in record.values if name not in claimed]
    by_letter = {found["letter"].upper(): found.string for found in matches if found}
    names: list[str] = []
    for letter, following in zip(LETTERS, f"{LETTERS[1:]}.", strict=True):
        if letter not in by_letter and following not in by_letter:
            break
        names.append(by_letter.get(letter, letter))
    return names if len(names) > 1 else list(numbered(record, NUMBERED_CHOICE).values())


def holds_bytes(value: Any) -> bool:
    """Whether a cell holds a file's content, as a data set's image does."""
    if isinstance(value, dict):
        return any(map(holds_bytes, value.values()))
    if isinstance(value, list):
        return any(map(holds_bytes, value))
    return isinstance(value, bytes)


def _plain(value: Any) -> str | list[str]:
    return [str(item) for item in value] if isinstance(value, list) else str(value)
