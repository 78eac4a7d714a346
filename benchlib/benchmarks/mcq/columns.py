"""Which column of a table holds which part of a question, and the cells that hold several values."""

import ast
import contextlib
import json
import re
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from benchlib import frames, stats
from benchlib.choices.questions import LETTERED, LETTERS, index_of
from benchlib.core import BenchlibError, first_few, unknown
from benchlib.files import readers
from benchlib.files.readers import Record, fold

Given = Mapping[str, str | Sequence[str] | None]  # the user's column, or columns, for some of the roles

ANSWERS = ("answer", "correct_answer", "answer_key", "answer_index", "ground_truth", "gt", "gold", "label")
IMAGES = ("decoded_image", "image", "images", "image_path", "image_paths", "image_file", "img", "picture")
# For each role, the columns that are taken for it. The first that a row has counts.
USUAL = {
    "id": ("index", "id", "idx", "question_id", "qid", "pid", "uid"),
    "question": ("question", "question_text", "prompt", "query", "problem"),
    "hint": ("hint",),
    "choices": ("choices", "options"),
    "answer": ANSWERS,
    "image": IMAGES,
    "category": ("category", "subject", "sub_task", "field"),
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
FILE_NAME = re.compile(r"\.(png|jpe?g|webp|gif|bmp|tiff?|avif)$", re.IGNORECASE)
ANSWER_LIKE = re.compile(r"answer|correct|truth|^(solution|target|key|ans)$")
# The columns that results, and the tables made from them, have of their own.
TAKEN = {
    *frames.COLUMNS,
    *stats.SCORE_COLUMNS,
    *("answer", "chance", "rule", "words", "rotated", "copy_of", "their_score"),
    *("one_sided", "parsed", "rendering", "entry", "lacks", "coder", "reader"),
}
QUOTED = re.compile(r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+\"""")
NUMPY_LIST = re.compile(rf"\[(?:\s*(?:{QUOTED.pattern}))+\s*\]")  # it has no commas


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

    def check(self, sample: Record) -> None:
        """Refuse a table that has a part of its questions under a name that would be passed over.

        `sample` holds a value of each column. A set may lack answers or images, but only if it really does.
        """
        for role, names in self.given.items():
            if not all(map(sample.has, names)):
                raise self.missing(sample, role)
        others = [name for name in sample.values if name not in self._used(sample)]
        likely = {
            "answer": [name for name in others if ANSWER_LIKE.search(name)],
            "image": [name for name in others if _is_image(sample.get(name))],
        }
        for role, names in likely.items():
            if names and role not in self.given and not self.names(sample, role):
                raise self.missing(sample, role, sample.names[names[0]])

    def missing(self, record: Record, role: str, guess: str | None = None) -> BenchlibError:
        """The error for a role whose column is not there."""
        absent = [name for name in self.given.get(role, []) if not record.has(name)]
        advice = f'Name it, as in columns={{"{role}": "{guess or "COLUMN"}"}}'
        if guess:
            advice += ", or give null there if the set has none"
        cause = f"no column {absent[0]!r} for the {role}" if absent else f"no column for the {role}. {advice}"
        return record.error(f"{cause}. The columns are {first_few(list(record.names.values()), 20)}")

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

    def _used(self, record: Record) -> set[str]:
        return {name for role in USUAL if role not in ALSO_RESULTS for name in self.names(record, role)}

    def extra(self, record: Record) -> dict[str, Any]:
        """The row's other cells, under their names in the results. One that a result has gets `file_` in front."""
        used = {*self._used(record), "image", "images"}
        if self.names(record, "category") == ["category"]:
            used.add("category")
        cells = {}
        for name, value in record.values.items():
            if name and name not in used and value not in (None, "") and not holds_bytes(value):
                spelled = "_".join(record.names[name].lower().split())
                as_text = [str(item) for item in value] if isinstance(value, list) else str(value)
                cells[f"file_{name}" if name in TAKEN else spelled] = as_text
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


def _is_image(value: Any) -> bool:
    return holds_bytes(value) or bool(FILE_NAME.search(str(value)[-12:].rstrip("']\" ")))


def unpacked(record: Record, name: str) -> Any:
    """A cell's value. A list or an object that is written out, as JSON or as Python prints it, is read."""
    value = record.get(name)
    if not isinstance(value, str) or not value.lstrip().startswith(("[", "{")):
        return value
    text = value.strip()
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(text, parse_float=str)
    if NUMPY_LIST.fullmatch(text):
        text = f"[{', '.join(QUOTED.findall(text))}]"
    try:
        with warnings.catch_warnings(action="ignore"):  # about a backslash in LaTeX
            return ast.literal_eval(text)
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError) as error:
        raise record.error(f'{name!r} must be a list such as ["one", "two"], not {text[:60]!r}') from error


def read_choices(record: Record, names: list[str]) -> list[Any]:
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
