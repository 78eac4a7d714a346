"""Which column of a table holds which part of a question."""

import ast
import contextlib
import json
import re
import warnings
from collections.abc import Mapping, Sequence
from string import ascii_lowercase
from typing import Any

from benchlib.core import BenchlibError, Task, first_few, unknown
from benchlib.files.readers import Record, fold
from benchlib.runs import frames
from benchlib.scoring import stats

Given = Mapping[str, str | Sequence[str] | None]  # the user's column, or columns, for some of the roles

ANSWERS = ["answer", "correct_answer", "answer_key", "answer_index"]
IMAGES = ["decoded_image", "image", "images", "image_base64"]
# For each role, the columns that are taken for it. The first that a row has counts.
USUAL = {
    "id": ["index", "id", "idx", "question_id", "qid", "pid", "uid"],
    "question": ["question", "question_text", "prompt", "query", "problem"],
    "hint": ["hint"],
    "choices": ["choices", "options"],
    "answer": [*ANSWERS, "ground_truth", "gt", "gold", "label"],
    "image": [*IMAGES, "image_path", "image_paths", "image_file", "img", "picture"],
    "category": ["category", "subject", "sub_task", "field"],
    "split": ["split"],
    "cluster": ["cluster"],
    "copy_of": ["g_index", "copy_of"],
    "facts": ["facts"],
}
LETTERED_CHOICE = re.compile(r"(?:(?:option|choice|answer|opt)_?)?\(?([a-z])\)?")
NUMBERED_CHOICE = re.compile(r"(?:option|choice|opt)_?(\d\d?)")
NUMBERED_IMAGE = re.compile(r"(?:image|img|picture)(?:_path)?_?(\d+)")
FILE_NAME = re.compile(r"\.(png|jpe?g|webp|gif|bmp|tiff?|avif)$", re.IGNORECASE)
ANSWER_LIKE = re.compile(r"answer|correct|truth|^(solution|target|key|ans)$")
HIDDEN = ("", "?", "hidden", "-1")  # as an answer
MMMU_ID = re.compile(r"(?:dev|validation|test)_(?P<subject>.+)_\d+")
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
            listed = names if isinstance(names, list | tuple) else [] if names is None else [names]
            if fold(role) not in USUAL:
                raise unknown("role in columns", role, USUAL)
            if len(listed) > 1 and fold(role) not in ("choices", "image"):
                raise BenchlibError(f"columns: {role!r} takes one column, not {len(listed)}.")
            self.given[fold(role)] = [fold(name) for name in listed]
        self.claimed = {name for names in self.given.values() for name in names}

    def header_words(self) -> list[str]:
        """Names by which the header can be told from the rows above it."""
        return [*self.claimed, *(name for names in USUAL.values() for name in names), "a", "b"]

    def names(self, record: Record, role: str) -> list[str]:
        """The columns of this row that fill the role, in order."""
        if role in self.given:
            return self.given[role]
        usual = [name for name in USUAL[role] if name in record.values and name not in self.claimed]
        if role == "choices":
            return self._lettered(record) or _numbered(record, NUMBERED_CHOICE) or usual[:1]
        if role == "image":
            filled = [name for name in usual if record.get(name)] or usual
            return filled[:1] + _numbered(record, NUMBERED_IMAGE)
        return usual[:1]

    def _lettered(self, record: Record) -> list[str]:
        """The columns `A`, `B` and so on. One may be absent, but an `x` far behind them is not a choice."""
        matches = [LETTERED_CHOICE.fullmatch(name) for name in record.values if name not in self.claimed]
        by_letter = {found[1]: found.string for found in matches if found}
        names = []
        for place, letter in enumerate(ascii_lowercase):
            if by_letter.keys().isdisjoint(ascii_lowercase[place : place + 2]):
                break
            names.append(by_letter.get(letter, letter))
        return names if len(names) > 1 else []

    def text(self, record: Record, role: str) -> str:
        """The role's text in this row, or "" if it has none."""
        names = self.names(record, role)
        return record.text(*names, default="").strip() if names else ""

    def answer(self, record: Record) -> str:
        """The row's key as text. A list has commas between its parts."""
        key = record.get(*self.names(record, "answer"))
        parts = key if isinstance(key, list) else [key]
        return ", ".join(str(part).strip() for part in parts if part is not None)

    def is_vlmevalkit(self, record: Record) -> bool:
        return self.names(record, "id") == ["index"] and record.has("A")

    def draft(self, record: Record, number: int) -> Task:
        """A row as a task that still lacks its prompt, key and images. `number` is the id if no column has one."""
        ids = self.names(record, "id")
        task_id = record.text(*ids).strip() if ids else str(number)
        question = f"{self.text(record, 'hint')}\n{self.text(record, 'question')}".strip()
        if not question and self.given.get("question") != []:
            raise record.error("'question' is empty")
        subject = MMMU_ID.fullmatch(task_id)
        facts = self.text(record, "facts")
        return Task(
            task_id,
            self.text(record, "category") or (subject["subject"] if subject else ""),
            fields={"question": question} | ({"facts": facts} if facts else {}),
            cluster=self.text(record, "cluster") or None,
            labels=self._labels(record),
            hidden={"split": self.text(record, "split"), "answer": self.answer(record)},
        )

    def _labels(self, record: Record) -> dict[str, Any]:
        """The row's other cells, under their names in the results. One that a result has gets `file_` in front."""
        roles = [role for role in USUAL if role not in ("category", "split")]
        used = {"image", "images", *(name for role in roles for name in self.names(record, role))}
        used |= {"category"}.intersection(self.names(record, "category"))
        cells = {}
        for name, value in record.values.items():
            if name and name not in used and value not in (None, "") and not holds_bytes(value):
                spelled = f"file_{name}" if name in TAKEN else "_".join(record.names[name].lower().split())
                cells[spelled] = [str(item) for item in value] if isinstance(value, list) else str(value)
        return cells

    def check(self, sample: Record) -> None:
        """Refuse a table that lacks a column, or has its answers under a name that would be passed over."""
        for role, names in self.given.items():
            if not all(map(sample.has, names)):
                raise missing(sample, role)
        if "question" not in self.given and not self.names(sample, "question") + self.names(sample, "hint"):
            raise missing(sample, "question")
        likely = [name for name in self._labels(sample) if ANSWER_LIKE.search(name.removeprefix("file_"))]
        if likely and "answer" not in self.given and not self.names(sample, "answer"):
            raise missing(sample, "answer", likely[0].removeprefix("file_"))


def missing(sample: Record, role: str, guess: str = "COLUMN") -> BenchlibError:
    """The error for a role that no column fills."""
    return sample.error(
        f'no column holds the {role}. Name it, as in columns={{"{role}": "{guess}"}}, or give null there if '
        f"the table has none. Its columns are {first_few(list(sample.names.values()), 20)}"
    )


def _numbered(record: Record, pattern: re.Pattern[str]) -> list[str]:
    """The row's columns such as `image_2`, in the order of their numbers."""
    matches = filter(None, map(pattern.fullmatch, record.values))
    return [found.string for found in sorted(matches, key=lambda found: int(found[1]))]


def holds_bytes(value: Any) -> bool:
    """Whether a cell holds a file's content, as a data set's image does."""
    if isinstance(value, dict | list):
        return any(map(holds_bytes, value.values() if isinstance(value, dict) else value))
    return isinstance(value, bytes)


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
