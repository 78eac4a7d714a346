"""Which column of a table holds which part of a question."""

import ast
import contextlib
import json
import re
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from string import ascii_lowercase
from typing import Any

from benchlib.core import BenchlibError, Task, first_few, unknown
from benchlib.files.readers import Record, fold
from benchlib.runs import frames
from benchlib.scoring import stats

Given = Mapping[str, str | Sequence[str] | None]  # the user's column, or columns, for some of the roles
Roles = Mapping[str, list[str]]
NONE_STATED: Roles = {}

ANSWERS = ["answer", "correct_answer", "answer_key", "answer_index"]
IMAGES = ["decoded_image", "image", "images", "image_base64"]
# For each role, the columns that are taken for it. The first that a row has counts.
USUAL = {
    "id": ["index", "id", "idx", "question_id", "qid", "pid", "uid"],
    "question": ["question", "question_text", "prompt", "query", "problem"],
    "hint": ["hint"],
    "choices": ["choices", "options"],
    "answer": [*ANSWERS, "ground_truth", "gt", "gold", "label", "answers"],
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
OPEN_QUESTIONS = "For questions with short answers, use vqa"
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


def stated(given: Given) -> dict[str, list[str]]:
    """The columns that the user gives each role. Null gives it none."""
    roles = {}
    for role, names in given.items():
        if fold(role) not in USUAL:
            raise unknown("role in columns", role, USUAL)
        listed = names if isinstance(names, list | tuple) else [names]
        roles[fold(role)] = [fold(name) for name in listed if name is not None]
    return roles


class Row(Record):
    """A question as its `table` has it.

    `roles` holds the columns of each role that is stated or found under a usual name. `category` is the one to
    take if the row names none.
    """

    def __init__(
        self, record: Record, given: Roles = NONE_STATED, table: Path = Path(), category: str = "all"
    ) -> None:
        self.place, self.values, self.names = record.place, record.values, record.names
        self.table, self.category = table, category
        free = set(self.values).difference(*given.values())
        usual = {role: [name for name in names if name in free] for role, names in USUAL.items()}
        pictured = list(filter(self.get, usual["image"])) or usual["image"]
        found = {role: names[:1] for role, names in usual.items()}
        found["image"] = pictured[:1] + _numbered(free, NUMBERED_IMAGE)
        found["choices"] = _lettered(free) or _numbered(free, NUMBERED_CHOICE) or found["choices"]
        self.roles = {role: names for role, names in found.items() if names} | dict(given)

    def cell(self, role: str) -> str:
        """The role's text, or "" if it has none."""
        return "\n".join(self.text(name, default="") for name in self.roles.get(role, [])).strip()

    def question(self) -> str:
        """The question, after its hint."""
        text = f"{self.cell('hint')}\n{self.cell('question')}".strip()
        if not text and self.roles.get("question"):
            raise self.error("'question' is empty")
        return text

    def answer(self) -> str:
        """The key as text. A list has commas between its parts."""
        key = self.get(*self.roles.get("answer", [])) or ""
        return ", ".join(map(str, key)) if isinstance(key, list) else str(key).strip()

    def draft(self, number: int, question: str, images: list[Any], **hidden: Any) -> Task:
        """The row as a task that still lacks its prompt and key. `number` is the id if no column has one."""
        task_id = self.text(*self.roles["id"]).strip() if self.roles.get("id") else str(number)
        subject, facts = MMMU_ID.fullmatch(task_id), self.cell("facts")
        return Task(
            task_id,
            self.cell("category") or (subject["subject"] if subject else self.category),
            fields={"question": question} | ({"facts": facts} if facts else {}),
            images=images,
            cluster=self.cell("cluster") or None,
            labels=self.labels(),
            hidden={"split": self.cell("split"), **hidden},
        )

    def labels(self) -> dict[str, Any]:
        """The row's other cells, under their names in the results. One that a result has gets `file_` in front."""
        taken = [names for role, names in self.roles.items() if role not in ("category", "split")]
        used = {"image", "images"}.union(*taken, {"category"}.intersection(self.roles.get("category", [])))
        cells = {}
        for name, value in self.values.items():
            if name and name not in used and value not in (None, "") and not holds_bytes(value):
                spelled = f"file_{name}" if name in TAKEN else "_".join(str(self.names[name]).lower().split())
                cells[spelled] = list(map(str, value)) if isinstance(value, list) else str(value)
        return cells

    def unpacked(self, name: str) -> Any:
        """A cell's value. A list or an object that is written out, as JSON or as Python prints it, is read."""
        value = self.get(name)
        if not isinstance(value, str) or not value.lstrip().startswith(("[", "{")):
            return value
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(value, parse_float=str)
        text = value.strip()
        if NUMPY_LIST.fullmatch(text):
            text = f"[{', '.join(QUOTED.findall(text))}]"
        with (
            contextlib.suppress(Exception),
            warnings.catch_warnings(action="ignore"),
        ):  # about LaTeX's backslash
            return ast.literal_eval(text)
        raise self.error(f'{name!r} must be a list such as ["one", "two"], not {text[:60]!r}')

    def missing(self, role: str, guess: str = "COLUMN") -> BenchlibError:
        """The error for a role that no column fills."""
        return self.error(
            f'no column holds the {role}. Name it, as in columns={{"{role}": "{guess}"}}, or give null there if '
            f"the table has none. Its columns are {first_few(list(self.values), 20)}"
            + f". {OPEN_QUESTIONS}"
            * (role == "choices")
        )


def check(sample: Row, given: Roles) -> None:
    """Refuse a table that lacks a column, or has its answers under a name that would be passed over."""
    for role, names in given.items():
        if not all(map(sample.has, names)):
            raise sample.missing(role)
    if "question" not in sample.roles and "hint" not in sample.roles:
        raise sample.missing("question")
    for label in sample.labels():
        if "answer" not in sample.roles and ANSWER_LIKE.search(name := label.removeprefix("file_")):
            raise sample.missing("answer", name)


def _lettered(names: set[str]) -> list[str]:
    """The columns `A`, `B` and so on. One may be absent, but an `x` far behind them is not a choice."""
    by_letter = {found[1]: name for name in sorted(names) if (found := LETTERED_CHOICE.fullmatch(name))}
    columns = []
    for place, letter in enumerate(ascii_lowercase):
        if by_letter.keys().isdisjoint(ascii_lowercase[place : place + 2]):
            break
        columns.append(by_letter.get(letter, letter))
    return columns if len(columns) > 1 else []


def _numbered(names: set[str], pattern: re.Pattern[str]) -> list[str]:
    """The columns such as `image_2`, in the order of their numbers."""
    numbered = [(int(found[1]), name) for name in names if (found := pattern.fullmatch(name))]
    return [name for _, name in sorted(numbered)]


def holds_bytes(value: Any) -> bool:
    """Whether a cell holds a file's content, as a data set's image does."""
    if isinstance(value, dict | list):
        return any(map(holds_bytes, value.values() if isinstance(value, dict) else value))
    return isinstance(value, bytes)
