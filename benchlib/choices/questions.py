"""A multiple-choice question as a Task, and the other forms in which it can be asked.

The task's `reference` is the right letter, such as `(B)`, and `hidden["choices"]` holds the choices' texts.
"""

import itertools
import re
import string
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from PIL import Image

from benchlib.core import BenchlibError, Task
from benchlib.files.images import to_bytes, to_pil
from benchlib.files.readers import is_null

LETTERS = string.ascii_uppercase
# A choice that carries a letter of its own: "(B) dog", "[b] dog", "B. dog", "B) dog" or "B: dog". Not "B.C. 50".
LETTERED = re.compile(
    r"\s*(?:[(\[（](?P<bracketed>[A-Z])[)\]）][.:]?|(?P<bare>[A-Z])[.):：、](?![A-Z]\b))(?P<text>.*)",
    re.I | re.S,
)
# How a list marks its letters. The more distinctive ways come first.
STYLES = (r"^\({}\)", r"^{}[.):：]", r"(?<!\w)\({}\)", r"(?<![\w(]){}: ", r"(?<![\w(]){}[.)] ")


def label(index: int) -> str:
    """`(B)` for 1."""
    return f"({LETTERS[index]})"


def index_of(text: object) -> int | None:
    """1 for `(B)`, `B` or `b`; None for anything that is not just a choice's letter."""
    found = re.fullmatch(r"\(?([A-Z])\)?", str(text).strip().upper())
    return LETTERS.index(found[1]) if found else None


def listing(choices: Sequence[str]) -> str:
    """The choices as a prompt lists them, with a line such as `(B) no` for each."""
    return "\n".join(f"{label(index)} {choice}".strip() for index, choice in enumerate(choices))


def prompt_for(question: str, choices: Sequence[str]) -> str:
    """The question, its lettered choices, and how to answer."""
    return f"{question}\n{listing(choices)}\nAnswer with the letter of one choice."


def sampling(samples: int) -> dict[str, Any]:
    """The default options of a request: greedy for one sample."""
    return {"temperature": 0 if samples == 1 else 1, "max_tokens": 1024}


def plain_choices(choices: Iterable[Any]) -> list[str]:
    """The choices' texts: without the empty ones that pad a table's row, and without letters of their own."""
    given = list(choices)
    if any(choice != "" for choice in given):  # all are empty where the choices are in the picture
        while given and (is_null(given[-1]) or not str(given[-1]).strip()):
            given.pop()
    for number, choice in enumerate(given, 1):
        if is_null(choice) or isinstance(choice, list | dict):
            raise BenchlibError(f"choice {number} must be text, not {choice!r:.40}.")
    return _without_letters(list(map(str, given)))


def _without_letters(choices: list[str]) -> list[str]:
    """Unless every choice has one, only a letter in brackets counts: "A. Lincoln" may be a name.

    A letter out of its place stays, as in "(A) and (B)", which speaks of other choices.
    """
    lettered = {index: found for index, choice in enumerate(choices) if (found := LETTERED.fullmatch(choice))}
    if len(lettered) < len(choices):
        lettered = {index: found for index, found in lettered.items() if found["bracketed"]}
    places = [index_of(found["bracketed"] or found["bare"]) for found in lettered.values()]
    if places == list(lettered):
        for index, found in lettered.items():
            choices[index] = found["text"].strip() or LETTERS[index]
    elif len(set(places) & set(range(len(choices) + 2))) == len(choices):  # early letters, not "S. aureus"
        raise BenchlibError("the choices carry letters, which must run from A in order.")
    return choices


def question(
    id: str,
    category: str,
    question: str,
    choices: Iterable[str],
    answer_index: int | None,
    images: list[bytes],
    prompt: str = "",
    hidden: Mapping[str, Any] = {},
    **task_fields: Any,
) -> Task:
    """Make a multiple-choice task.

    Args:
        id: A name that no other task of the benchmark has.
        category: The kind of question.
        question: Its text, without the choices.
        choices: The texts of 2 to 26 choices. Their own letters, and empty ones at the end, are left out.
        answer_index: The right choice, counted from 0. None if the answer is hidden.
        images: The contents of its image files.
        prompt: What is sent, in place of the usual prompt.
        hidden: What the task hides besides its choices.
        **task_fields: Task's other fields.

    Returns:
        A Task whose `fields["prompt"]` holds the question, the lettered choices and how to answer.

    Example:
        >>> from benchlib.choices.questions import question
        >>> task = question("q1", "Colour", "Is it red?", ["yes", "no"], 1, images=[])
        >>> print(task.fields["prompt"])
        Is it red?
        (A) yes
        (B) no
        Answer with the letter of one choice.
        >>> task.reference
        '(B)'
    """
    choices = plain_choices(choices)
    if not 2 <= len(choices) <= len(LETTERS):
        raise BenchlibError(f"{id}: a question needs 2 to {len(LETTERS)} choices, not {len(choices)}.")
    fields = {"prompt": prompt or prompt_for(question, choices), "question": question}
    reference = None if answer_index is None else label(answer_index)
    return Task(id, category, fields, images, reference, hidden={"choices": choices, **hidden}, **task_fields)


def rotated(task: Task) -> Task:
    """The same question with every choice under the next letter. A rotated task stays as it is."""
    if task.hidden.get("rotated"):
        return task
    choices = task.hidden["choices"]
    moved = [choices[-1], *choices[:-1]]
    prompt = task.fields["prompt"]
    for letter, old, new in reversed(list(zip(LETTERS, choices, moved, strict=False))):
        # Everything up to the last place where this letter stands before this choice.
        found = re.match(rf"(?is)(.*(?:\({letter}\)|\n{letter}\.)\s*){re.escape(old)}", prompt)
        if not found:
            raise BenchlibError(f"{task.id}: cannot rotate choices that its prompt does not list.")
        prompt = found[1] + new + prompt[found.end() :]
    answer = index_of(task.reference)
    return replace(
        task,
        fields={**task.fields, "prompt": prompt},
        reference=None if answer is None else label((answer + 1) % len(choices)),
        hidden={**task.hidden, "choices": moved, "rotated": True},
    )


def side_by_side(images: Sequence[bytes], gap: int = 10) -> list[bytes]:
    """Join images from left to right, centred on black, for a model that takes only one.

    Args:
        images: The contents of image files.
        gap: The pixels between two images.

    Returns:
        A list with the one joined image. Fewer than two images are returned as they are.

    Example:
        >>> import benchlib as bl
        >>> from PIL import Image
        >>> from benchlib.choices.questions import side_by_side
        >>> square = bl.images.to_bytes(Image.new("RGB", (20, 20), "red"))
        >>> [joined] = side_by_side([square, square])
        >>> bl.images.to_pil(joined).size
        (50, 20)
    """
    if len(images) < 2:
        return list(images)
    parts = [to_pil(image) for image in images]
    *lefts, right = itertools.accumulate([part.width + gap for part in parts], initial=0)
    sheet = Image.new("RGB", (right - gap, max(part.height for part in parts)))
    for part, left in zip(parts, lefts, strict=True):
        sheet.paste(part, (left, (sheet.height - part.height) // 2))
    return [to_bytes(sheet)]


def choices_in(text: str) -> list[str]:
    """The choices of the last list in a text that runs from A on. None are found in a text without one.

    Example:
        >>> choices_in("Which animal? Options: A: a cat, B: a dog\\nAnswer with a letter.")
        ['a cat', 'a dog']
    """
    for style in STYLES:
        starts = list(re.finditer(style.format("A"), text, re.MULTILINE))
        for first in reversed(starts[-20:]):
            if choices := _listed_from(first, style):
                return choices
    return []


def _listed_from(first: re.Match[str], style: str) -> list[str]:
    """The choices from this A on, if a B follows. The last ends with its line, where instructions may follow."""
    text, marks = first.string, [first]
    for letter in LETTERS[1:]:
        mark = re.compile(style.format(letter), re.MULTILINE).search(text, marks[-1].end())
        if mark is None:
            break
        marks.append(mark)
    texts = [text[mark.end() : following.start()] for mark, following in itertools.pairwise(marks)]
    last = text[marks[-1].end() :].partition("\n")[0]
    return [choice.strip().rstrip(",;") for choice in [*texts, last]] if texts else []
