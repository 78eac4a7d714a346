"""Makes a multiple-choice task of each row: its choices, its key, and the question that it is a copy of.

A row is first a draft, since only the whole table shows how its answers are written.
"""

import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from benchlib.benchmarks import datafiles
from benchlib.benchmarks.mcq.columns import HIDDEN, Columns, missing, unpacked
from benchlib.benchmarks.mcq.pictures import Pictures
from benchlib.choices.questions import LETTERED, LETTERS, choices_in, index_of, label, prompt_for
from benchlib.core import BenchlibError, Task, unknown
from benchlib.files import readers
from benchlib.files.readers import Record, fold

OPEN_TYPES = ("open", "open_ended", "free_form", "short_answer")
FORMS = ("letter", "text", "from 0", "from 1")
COPY_STEP = 1_000_000  # VLMEvalKit adds a multiple of this to the index of a rotated copy
WHOLE_NUMBER = re.compile(r"-?\d{1,9}(\.0)?")
SEVERAL_LETTERS = re.compile(r"\W*[A-Z](?:(?:\W*| and )[A-Z])+\W*")  # "AC", "A, C" or "['A', 'C']"
SMALL_LETTER = re.compile(r"(?<!\w)\([a-z]\)|^[a-z][.)] ", re.MULTILINE)
TWICE = 'the id {id!r} is used twice. To number the rows instead, give columns={{"id": null}}'


@dataclass
class Questions:
    """A table's multiple-choice questions, without their images, and what became of its other rows."""

    tasks: list[Task]
    rows: datafiles.Rows
    not_multiple_choice: list[str]  # ids
    answers: str  # the form of the key

    def source(self) -> dict[str, Any]:
        """What a run's `source` says of them."""
        others = len(self.not_multiple_choice)
        return {"not_multiple_choice": others, "faulty_rows": self.rows.faults, "answers": self.answers}


def of_records(records: Iterable[Record], answers: str | None = None) -> Questions:
    """The questions in rows with the usual columns, such as another tool's results. Images are passed over."""
    rows = drafted(records, Columns())
    return keyed(rows, rows.tasks, answers)


def drafted(records: Iterable[Record], columns: Columns, pictures: Pictures | None = None) -> datafiles.Rows:
    """A draft of each row, whose `hidden` also holds its choices and images as the row gives them."""
    numbers = itertools.count(1)

    def draft(record: Record) -> Task:
        task = columns.draft(record, next(numbers))
        names = columns.names(record, "choices")
        texts, images = [task.fields["question"], *_choices(record, names)], list[Any]()
        if pictures:
            texts, images = pictures.in_row(record, texts)
        question, choices = (texts[0], texts[1:]) if names else listed_in(texts[0])
        if choices and not names and (letter := _unmarked(texts[0], choices)):
            raise record.error(
                f"{choices[-1][:40]!r} may hold the choice {letter}. Give each a line of its own"
            )
        hidden = {
            "choices": choices,
            "images": images,
            "is_open": fold(record.get("question_type")) in OPEN_TYPES,
            "copy_of": columns.text(record, "copy_of").removesuffix(".0"),
            "is_vlmevalkit": columns.is_vlmevalkit(record),
        }
        category = task.category or (pictures and pictures.set.category(record)) or "all"
        fields = {**task.fields, "question": question}
        return replace(task, category=category, fields=fields, hidden={**task.hidden, **hidden})

    return datafiles.Rows(records, draft, twice=TWICE)


def keyed(
    rows: datafiles.Rows, drafts: Sequence[Task], answers: str | None, to_ask: bool = False
) -> Questions:
    """The tasks of the drafts that are multiple choice. `answers` is the form of the key, if the user states it."""
    asked = [draft for draft in drafts if _is_multiple_choice(draft)]
    others = [draft.id for draft in drafts if not _is_multiple_choice(draft)]
    form = answers or _form([draft for draft in asked if not _is_hidden(draft)], rows)
    if form not in FORMS:
        raise unknown("form of answers", form, FORMS)
    tasks = rows.finished(asked, lambda draft: _task(draft, form, to_ask))
    return Questions(_with_copies(tasks, rows.tasks), rows, others, form)


def _is_multiple_choice(draft: Task) -> bool:
    answer, choices = draft.hidden["answer"], draft.hidden["choices"]
    letters = re.findall("[A-Z]", answer)
    are_choices = len(set(letters) & set(LETTERS[: len(choices)])) == len(letters)
    has_several = SEVERAL_LETTERS.fullmatch(answer) and are_choices and answer not in choices
    return any(choices) and not draft.hidden["is_open"] and not has_several


def _task(draft: Task, form: str, to_ask: bool) -> Task:
    answer, given = draft.hidden["answer"], draft.hidden["choices"]
    choices, key = _offered(draft), None
    if not _is_hidden(draft):
        tries = {"letter": ["letter", "text"], "text": ["text", "letter"]}.get(form, [form])
        places = [place for each in tries if (place := _place(answer, given, each)) is not None]
        is_unclear = form == "letter" and WHOLE_NUMBER.fullmatch(answer)  # a text, or a choice's number
        if not places or is_unclear:
            raise BenchlibError(
                f"the answer {answer[:40]!r} is none of its {len(choices)} choices. "
                "Give the letter of one, or ? if it is hidden."
            )
        key = places[0]
        if to_ask and not given[key]:  # a stored reply to it can still be graded
            raise BenchlibError(f"the answer is {LETTERS[key]}, but that choice is empty.")
        choices = given[: max(len(choices), key + 1)]
    if not 2 <= len(choices) <= len(LETTERS):
        raise BenchlibError(f"a question needs 2 to {len(LETTERS)} choices, not {len(choices)}.")
    fields = {"prompt": prompt_for(draft.fields["question"], choices), **draft.fields}
    reference = None if key is None else label(key)
    return replace(draft, fields=fields, reference=reference, hidden={"choices": choices})


def _with_copies(tasks: list[Task], drafts: Sequence[Task]) -> list[Task]:
    """Rotated copies of a question share a cluster, and the label `copy_of` names that question."""
    by_id = {draft.id: draft for draft in drafts}

    def original(draft: Task) -> str:
        if draft.hidden["is_vlmevalkit"] and re.fullmatch("[0-9]{7,18}", draft.id):
            first = by_id.get(str(int(draft.id) % COPY_STEP), draft)
            if first.fields == draft.fields or set(first.hidden["choices"]) == set(draft.hidden["choices"]):
                return first.id
        return draft.id

    originals = [by_id[task.id].hidden["copy_of"] or original(by_id[task.id]) for task in tasks]
    if len(set(originals)) == len(tasks):
        return tasks
    return [
        replace(task, cluster=task.cluster or first, labels={**task.labels, "copy_of": first})
        for task, first in zip(tasks, originals, strict=True)
    ]


# The choices: in columns, in one cell, in the question, or only in the picture


def _choices(record: Record, names: Sequence[str]) -> list[Any]:
    """The choices in these columns, with "" for an empty one. A choice that is an image stays as it is."""
    choices: list[Any] = []
    for value in _in_one_cell(record, names[0]) if len(names) == 1 else map(record.get, names):
        if isinstance(value, bytes) or (isinstance(value, dict) and "bytes" in value):
            choices.append(value)
        elif isinstance(value, list | dict):
            raise record.error(f"a choice must be text, not {str(value)[:40]!r}")
        else:
            choices.append("" if readers.is_null(value) else str(value).strip())
    # `(A) cat` and `(B) dog` lose their letters. Unless all carry their own, letters are their text.
    bare = [_after(letter, str(choice)) for letter, choice in zip(LETTERS, choices, strict=False)]
    return bare if list(map(bool, bare)) == list(map(bool, choices)) else choices


def _after(letter: str, text: str) -> str:
    """`dog` for `(B) dog` or `b. dog`, if B is the letter. Else nothing."""
    found = LETTERED.fullmatch(text)
    return found["text"].strip() if found and (found["bracketed"] or found["bare"]).upper() == letter else ""


def _in_one_cell(record: Record, name: str) -> list[Any]:
    given = unpacked(record, name) or []
    if isinstance(given, str):
        before, listed = listed_in(given)
        parts = given.strip().split("\n" if "\n" in given.strip() else "|")
        return listed if listed and not before and len(listed) > len(parts) else parts
    if isinstance(given, dict) and None not in map(index_of, given):  # {"A": "cat", "B": "dog"}
        by_place = {index_of(letter) or 0: text for letter, text in given.items()}
        given = [by_place.get(place) for place in range(max(by_place) + 1)]
    if not isinstance(given, list):
        raise record.error(f'{name!r} must be a list such as ["one", "two"], not {str(given)[:60]!r}')
    return given


def listed_in(text: str) -> tuple[str, list[str]]:
    """A text without the choices that it lists, so that they can be rotated, and those choices."""
    mended = text
    for previous, letter in itertools.pairwise(LETTERS):  # a line `C Behind` is marked as the B above it is
        lines = rf"(?mi)^((\(?){previous}([.):]).*\n+)\(?({letter})[.):]? "
        mended = re.sub(lines, r"\1\2\4\3 ", mended)
    choices = choices_in(mended) or choices_in(SMALL_LETTER.sub(lambda mark: mark[0].upper(), mended))
    if not choices:
        return text, []
    marked = (rf"\(?{LETTERS[place]}\W\s*{re.escape(choice)}" for place, choice in enumerate(choices))
    around = re.split(r"(?i)(?:(?:Options|Choices):\s*)?" + r"[\s,;]*".join(marked), mended)
    return "\n".join(filter(None, map(str.strip, around))), choices


def _unmarked(text: str, choices: Sequence[str]) -> str:
    """The next letter, if it may start a further choice in a list on one line, as in `A. Left B. Right C Behind`."""
    letter = "".join(LETTERS[len(choices) : len(choices) + 1])
    on_one_line = any(choices[0] in line and choices[-1] in line for line in text.splitlines())
    return letter if on_one_line and re.search(rf"\s{letter}\s+[A-Z0-9]", choices[-1]) else ""


def with_pictured_choices(drafts: Sequence[Task], columns: Columns, sample: Record) -> list[Task]:
    """A question with an image and a letter as its key, but no choices, gets the set's letters as its choices."""
    lacking = [draft for draft in drafts if not any(draft.hidden["choices"])]
    keys = {draft.id: index_of(draft.hidden["answer"]) for draft in lacking if draft.hidden["images"]}
    places = {task_id: place for task_id, place in keys.items() if place is not None}
    is_stated = "choices" in columns.given or columns.names(sample, "choices")
    is_plain = len(places) > len(drafts) / 2 and not any(draft.labels for draft in drafts)
    if len(lacking) >= len(drafts) / 2 and not is_stated and not is_plain:  # a further column may hold them
        raise missing(sample, "choices")
    count = max(len(draft.hidden["choices"]) for draft in drafts) or max([1, *places.values()]) + 1
    completed = []
    for draft in drafts:
        if places.get(draft.id, count) < count:
            question, choices = listed_in(draft.fields["question"])
            hidden = {**draft.hidden, "choices": choices or list(LETTERS[:count])}
            draft = replace(draft, fields={**draft.fields, "question": question}, hidden=hidden)
        completed.append(draft)
    return completed


def _offered(draft: Task) -> list[str]:
    """The choices, without the empty cells that pad the row."""
    choices = draft.hidden["choices"]
    return choices[: max(place for place, choice in enumerate(choices) if choice) + 1]


# The key: letters, the choices' texts, or their numbers


def _is_hidden(draft: Task) -> bool:
    answer = draft.hidden["answer"]
    return answer.lower() in HIDDEN and answer not in filter(None, draft.hidden["choices"])


def _form(drafts: Sequence[Task], rows: datafiles.Rows) -> str:
    """The form that fits most of a set's answers. Two that fit equally well must name the same choices."""
    readings = {
        form: [_place(draft.hidden["answer"], _offered(draft), form) for draft in drafts] for form in FORMS
    }
    misfits = {form: places.count(None) for form, places in readings.items()}
    best = [form for form in FORMS if misfits[form] == min(misfits.values())]
    for draft, *places in zip(drafts, *(readings[form] for form in best), strict=True):
        if len(set(places) - {None}) > 1:
            raise datafiles.Ambiguous(
                f"{rows.places[draft.id]}: the answer {draft.hidden['answer']!r} could mean different choices. "
                f"Say how the answers are written: {' or '.join(f'answers={form!r}' for form in best)}."
            )
    return best[0]


def _place(answer: str, choices: Sequence[str], form: str) -> int | None:
    """Which choice the answer names in that form, counted from 0. None if it names none."""
    if form == "letter":  # "B", "(b)" or "B."
        place = index_of(answer.strip("()[]（）.:"))
    elif form == "text":  # "dog" or "B. dog". Of two choices with the same text, the grader takes either.
        texts = [_after(letter, answer) or answer for letter in LETTERS]
        pairs = zip(choices, texts, strict=False)
        alike = [answer] if answer in choices else [one for one, text in pairs if one.lower() == text.lower()]
        place = choices.index(alike[0]) if len(set(alike)) == 1 else None
    else:
        place = int(float(answer)) - int(form[-1]) if WHOLE_NUMBER.fullmatch(answer) else None
    return place if place in range(len(choices)) else None
