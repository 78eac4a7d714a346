"""Finds a question's choices: in the columns A, B and so on, or inside its text."""

import itertools
import re

from benchlib.choices.questions import LETTERS
from benchlib.readers import Record

# How a list marks its letters. The more distinctive ways come first.
STYLES = (r"^\({}\)", r"^{}[.):：]", r"(?<!\w)\({}\)", r"(?<![\w(]){}: ", r"(?<![\w(]){}[.)] ")


def choices_in_columns(record: Record) -> list[str]:
    """The choices up to the last that is filled in."""
    choices = [record.text(letter, default="").strip() for letter in itertools.takewhile(record.has, LETTERS)]
    while choices and not choices[-1]:
        choices.pop()
    return choices


def choices_in(text: str) -> list[str]:
    """The choices of the last list in a text that runs from A on. None are found in a text without one.

    Example:
        >>> choices_in("Which animal? Options: A: a cat, B: a dog\\nAnswer with a letter.")
        ['a cat', 'a dog']
    """
    for style in STYLES:
        starts = list(re.finditer(style.format("A"), text, re.MULTILINE))
        for first in reversed(starts[-20:]):
            marks = _following(text, first, style)
            if len(marks) > 1:
                return _texts(text, marks)
    return []


def _following(text: str, first: re.Match[str], style: str) -> list[re.Match[str]]:
    marks = [first]
    for letter in LETTERS[1:]:
        mark = re.compile(style.format(letter), re.MULTILINE).search(text, marks[-1].end())
        if mark is None:
            break
        marks.append(mark)
    return marks


def _texts(text: str, marks: list[re.Match[str]]) -> list[str]:
    """Each choice ends at the next mark, and the last one with its line, where instructions may follow."""
    last_line = text[marks[-1].end() :].partition("\n")[0]
    ends = [*(mark.start() for mark in marks[1:]), marks[-1].end() + len(last_line)]
    return [text[mark.end() : end].strip().rstrip(",;") for mark, end in zip(marks, ends, strict=True)]
