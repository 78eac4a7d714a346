"""Reads the answer key. A set gives it as letters, as the choices' texts, or as their numbers."""

import re
from collections.abc import Sequence

from benchlib.choices.questions import LETTERED, index_of
from benchlib.core import BenchlibError, unknown

FORMS = ("letter", "text", "from 0", "from 1")
HIDDEN = ("", "?", "hidden")
WHOLE_NUMBER = re.compile(r"-?\d{1,9}(\.0)?")
SEVERAL_LETTERS = re.compile(r"\W*[A-Z](?:(?:\W*| and )[A-Z])+\W*")  # "AC", "A, C" or "['A', 'C']"

Key = tuple[str, Sequence[str]]  # an answer as it is written, and its question's choices


def is_hidden(answer: str, choices: Sequence[str]) -> bool:
    is_a_choice = bool(answer) and answer in choices
    return answer.lower() in (*HIDDEN, "-1") and not is_a_choice


def names_several(answer: str, choices: Sequence[str]) -> bool:
    """Whether the answer is the letters of more than one choice."""
    places = [index_of(letter) for letter in re.findall("[A-Z]", answer)]
    are_choices = all(place in range(len(choices)) for place in places) and len(set(places)) == len(places)
    return bool(SEVERAL_LETTERS.fullmatch(answer)) and are_choices and answer not in choices


def form_of(keys: Sequence[Key], stated: str | None, place: str) -> str:
    """The form in which a set writes its answers. Numbers are taken only if just one form fits them all."""
    if stated is not None:
        if stated not in FORMS:
            raise unknown("form of answers", stated, FORMS)
        return stated
    if not keys or not all(WHOLE_NUMBER.fullmatch(answer) for answer, _ in keys):
        letters = sum(place_of(*key, "letter") is not None and index_of(key[0]) is not None for key in keys)
        return "letter" if letters >= len(keys) / 2 else "text"
    readings = {form: [place_of(*key, form) for key in keys] for form in FORMS[1:]}
    fitting = [form for form, places in readings.items() if None not in places]
    if not fitting:  # the row that fits least will be named
        return min(readings, key=lambda form: readings[form].count(None))
    if any(readings[form] != readings[fitting[0]] for form in fitting):
        ways = " or ".join(f"answers={form!r}" for form in fitting)
        raise BenchlibError(
            f"{place}: the answers are numbers, such as {keys[0][0]}, that could mean different choices. "
            f"Write letters, or say how they count: {ways}."
        )
    return fitting[0]


def place_of(answer: str, choices: Sequence[str], form: str) -> int | None:
    """Which choice the answer names, counted from 0. None if it names none."""
    if form == "letter":
        places = [_by_letter(answer, choices), _by_text(answer, choices)]
        if WHOLE_NUMBER.fullmatch(answer):  # among letters, it could be a text or a choice's number
            return None
    elif form == "text":
        places = [_by_text(answer, choices), _by_letter(answer, choices)]
    elif WHOLE_NUMBER.fullmatch(answer):
        places = [int(float(answer)) - int(form[-1])]
    else:
        return None
    return next((place for place in places if place in range(len(choices))), None)


def _by_letter(answer: str, choices: Sequence[str]) -> int | None:
    """For "B", "(b)", "B." or "(B) dog"."""
    found = LETTERED.fullmatch(answer)
    if not found:
        return index_of(answer)
    place = index_of(found["bracketed"] or found["bare"])
    text = found["text"].strip()
    return place if not text or _by_text(text, choices) == place else None


def _by_text(answer: str, choices: Sequence[str]) -> int | None:
    for spelling in (str, str.casefold):
        places = [place for place, choice in enumerate(choices) if spelling(choice) == spelling(answer)]
        if len(places) == 1:
            return places[0]
    return None
