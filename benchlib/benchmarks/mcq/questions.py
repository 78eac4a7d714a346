"""Makes a multiple-choice task of each row: its choices, its key, and the question that it is a copy of.

A row is first a draft, since only the whole table shows how its answers are written.
"""

import collections
import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from benchlib.benchmarks import datafiles
from benchlib.benchmarks.mcq import rotations
from benchlib.benchmarks.mcq.columns import FILE_NAME, HIDDEN, Row
from benchlib.benchmarks.mcq.pictures import Pictures
from benchlib.choices.questions import LETTERED, LETTERS, choices_in, index_of, label, prompt_for
from benchlib.core import BenchlibError, Task, unknown
from benchlib.files import readers

OPEN_TYPES = ("open", "open_ended", "free_form", "short_answer")
FORMS = ("letter", "text", "from 0", "from 1")
COPY_STEP = 1_000_000  # VLMEvalKit adds a multiple of this to the index of a rotated copy
WHOLE_NUMBER = re.compile(r"-?\d{1,9}(\.0)?")
SEVERAL_LETTERS = re.compile(r"\W*[A-Z](?:(?:\W*| and )[A-Z])+\W*")  # "AC", "A, C" or "['A', 'C']"
SMALL_LETTER = re.compile(r"(?<!\w)\([a-z]\)|^[a-z][.)] ", re.MULTILINE)


def drafted(rows: Iterable[Row], pictures: Pictures | None = None) -> datafiles.Rows:
    """A draft of each row, whose `hidden` holds its choices and answer. Without `pictures`, it has no images."""
    numbers = itertools.count(1)

    def draft(row: Row) -> Task:
        number, answer, texts = next(numbers), row.answer(), [row.question(), *choices_of(row)]
        (question, *choices), images = pictures.in_row(row, texts) if pictures else (texts, [])
        if not any(choices) and (not row.roles.get("choices") or index_of(answer) is not None):
            question, listed = _in_question(row, question)
            choices = listed or choices
        key = None if answer in choices else index_of(answer)
        while any(choices) and not choices[-1] and key != len(choices) - 1:
            choices.pop()  # empty cells pad the row
        return row.draft(
            number,
            question,
            images,
            choices=choices,
            answer="" if answer.lower() in HIDDEN and answer not in choices else answer,
            is_open=readers.fold(row.get("question_type")) in OPEN_TYPES,
            copy_of=row.cell("copy_of").removesuffix(".0"),
            is_vlmevalkit=row.roles.get("id") == ["index"] and row.has("A"),
        )

    return datafiles.Rows(rows, draft)


def keyed(
    rows: datafiles.Rows, drafts: Sequence[Task], answers: str | None = None, to_ask: bool = False
) -> tuple[list[Task], dict[str, Any]]:
    """The tasks of the drafts that are multiple choice, and what a run's `source` says of them.

    `answers` is the form of the key, if the user states it.
    """
    asked = list(filter(_is_multiple_choice, drafts))
    form = answers or _form(asked, rows)
    if form not in FORMS:
        raise unknown("form of answers", form, FORMS)
    tasks = rows.finished(_with_copies(asked), lambda draft: _task(draft, form, to_ask))
    others = len(drafts) - len(asked)
    return tasks, {"not_multiple_choice": others, "faulty_rows": rows.faults, "answers": form}


def _is_multiple_choice(draft: Task) -> bool:
    answer, choices = draft.hidden["answer"], draft.hidden["choices"]
    letters = re.findall("[A-Z]", answer)
    are_choices = len(set(letters).intersection(LETTERS[: len(choices)])) == len(letters)
    has_several = SEVERAL_LETTERS.fullmatch(answer) and are_choices and answer not in choices
    return any(choices) and not draft.hidden["is_open"] and not has_several


def _task(draft: Task, form: str, to_ask: bool) -> Task:
    answer, choices, places = draft.hidden["answer"], draft.hidden["choices"], _places(draft)
    key = places.get(form)
    if key is None and not WHOLE_NUMBER.fullmatch(answer):  # a set may mix letters and texts
        key = places.get("letter", places.get("text"))
    if not 2 <= len(choices) <= len(LETTERS):
        raise BenchlibError(f"a question needs 2 to {len(LETTERS)} choices, not {len(choices)}.")
    if key is None and answer:
        raise BenchlibError(
            f"the answer {answer[:40]!r} is none of its {len(choices)} choices. "
            "Give the letter of one, or ? if it is hidden."
        )
    if key is not None and to_ask and not choices[key]:  # a stored reply to it can still be graded
        raise BenchlibError(f"the answer is {answer}, but that choice is empty.")
    fields = {"prompt": prompt_for(draft.fields["question"], choices), **draft.fields}
    reference = None if key is None else label(key)
    return replace(draft, fields=fields, reference=reference, hidden={"choices": choices})


def _with_copies(drafts: list[Task]) -> list[Task]:
    """Rotated copies of a question share a cluster, and the label `copy_of` names that question."""
    by_id = {draft.id: draft for draft in drafts}

    def original(draft: Task) -> str:
        if draft.hidden["is_vlmevalkit"] and re.fullmatch("[0-9]{7,18}", draft.id):
            first = by_id.get(str(int(draft.id) % COPY_STEP), draft)
            if first.fields == draft.fields or set(first.hidden["choices"]) == set(draft.hidden["choices"]):
                return first.id
        return draft.id

    originals = [draft.hidden["copy_of"] or original(draft) for draft in drafts]
    return drafts if len(set(originals)) == len(drafts) else list(map(rotations.as_copy, drafts, originals))


# The choices: in columns, in one cell, in the question, or only in the picture


def choices_of(row: Row) -> list[Any]:
    """The choices in the row's columns, with "" for an empty one. A choice that is an image stays as it is."""
    names, choices = row.roles.get("choices", []), list[Any]()
    for value in _in_one_cell(row, names[0]) if len(names) == 1 else map(row.get, names):
        match value:
            case bytes() | {"bytes": _}:
                choices.append(value)
            case list() | dict():
                raise row.error(f"a choice must be text, not {value!r:.40}")
            case _:
                choices.append("" if readers.is_null(value) else str(value).strip())
    # `(A) cat` and `(B) dog` lose their letters. Unless all carry their own, letters are their text.
    bare = list(map(_after, LETTERS, map(str, choices)))
    return bare if list(map(bool, bare)) == list(map(bool, choices)) else choices


def _after(letter: str, text: str) -> str:
    """`dog` for `(B) dog` or `b. dog`, if B is the letter. Else nothing, as for the file `b.png`."""
    found = None if FILE_NAME.match(text, 1) else LETTERED.fullmatch(text)
    return found["text"].strip() if found and (found["bracketed"] or found["bare"]).upper() == letter else ""


def _in_one_cell(row: Row, name: str) -> list[Any]:
    match row.unpacked(name) or []:
        case list(choices):
            return choices
        case str(text):
            before, listed = listed_in(text)
            parts = text.strip().split("\n" if "\n" in text.strip() else "|")
            return listed if not before and len(listed) > len(parts) else parts
        case dict(lettered) if None not in map(index_of, lettered):  # {"A": "cat", "B": "dog"}
            by_place = {index_of(letter) or 0: text for letter, text in lettered.items()}
            return [by_place.get(place) for place in range(max(by_place) + 1)]
    raise row.error(f'{name!r} must be a list such as ["one", "two"]')


def _in_question(row: Row, text: str) -> tuple[str, list[str]]:
    """As `listed_in`, but a list on one line may not end as `A. Left B. Right C Behind` does."""
    question, choices = listed_in(text)
    if choices and any(choices[0] in line and choices[-1] in line for line in text.splitlines()):
        letter = chr(ord("A") + len(choices))
        if re.search(rf"\s{re.escape(letter)}\s+[A-Z0-9]", choices[-1]):
            raise row.error(f"{choices[-1][:40]!r} may hold the choice {letter}. Give each a line of its own")
    return question, choices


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


def add_pictured_choices(drafts: Sequence[Task], sample: Row) -> None:
    """A question with an image and a letter as its key, but no choices, gets the set's letters as its choices."""
    lacking = [draft for draft in drafts if not any(draft.hidden["choices"])]
    keys = [(draft, index_of(draft.hidden["answer"])) for draft in lacking if draft.images]
    pictured = [(draft, key) for draft, key in keys if key is not None]
    is_plain = len(pictured) > len(drafts) / 2 and not any(draft.labels for draft in drafts)
    if len(lacking) >= len(drafts) / 2 and "choices" not in sample.roles and not is_plain:
        raise sample.missing("choices")  # a further column may hold them
    widest = max(len(draft.hidden["choices"]) for draft in drafts)
    count = widest or 1 + max([1, *(key for _, key in pictured)])
    for draft, key in pictured:
        if key < count:
            draft.hidden["choices"][:] = LETTERS[:count]


# The key: letters, the choices' texts, or their numbers


def _form(drafts: Sequence[Task], rows: datafiles.Rows) -> str:
    """The form that fits most of a set's answers. Two that fit equally well must name the same choices."""
    fits = collections.Counter(form for draft in drafts for form in _places(draft))
    best = [form for form in FORMS if fits[form] == max(fits.values(), default=0)]
    for draft in drafts:
        if len({place for form, place in _places(draft).items() if form in best}) > 1:
            raise datafiles.Ambiguous(
                f"{rows.places[draft.id]}: the answer {draft.hidden['answer']!r} could mean different choices. "
                f"Say how the answers are written: {' or '.join(f'answers={form!r}' for form in best)}."
            )
    return best[0]


def _places(draft: Task) -> dict[str, Any]:
    """For each form that fits its answer, the choice that it names, counted from 0."""
    answer, choices = draft.hidden["answer"], draft.hidden["choices"]
    number = int(float(answer)) if WHOLE_NUMBER.fullmatch(answer) else -1
    pairs = zip(LETTERS, choices, strict=False)
    alike = {text for letter, text in pairs if text.lower() == (_after(letter, answer) or answer).lower()}
    texts = list(alike & {answer} or alike)
    places = {
        "letter": index_of(answer.strip("()[]（）.:")),  # "B", "(b)" or "B."
        "text": choices.index(texts[0]) if len(texts) == 1 else None,  # "dog" or "B. dog"
        "from 0": number,
        "from 1": number - 1,
    }
    return {form: place for form, place in places.items() if answer and place in range(len(choices))}
