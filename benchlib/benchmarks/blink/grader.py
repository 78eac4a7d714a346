"""Grades a BLINK reply under either protocol. The kit's rules and the judge are in `benchlib.choices.verdicts`."""

from benchlib.choices import verdicts
from benchlib.choices.mentions import Choice
from benchlib.choices.questions import LETTERS, label, rotated
from benchlib.core import Ask, Grade, ModelLike, Reply, Status, Task

STORED = "stored_prediction"  # the label under which an imported task keeps its file's `prediction`
NO_CHOICE = "(Z)"  # the authors' prediction for a reply that settles on no choice


def grade(
    task: Task, reply: Reply, ask: Ask | None, protocol: str, judge: ModelLike | None, rotate: bool
) -> Grade:
    """With `rotate`, the reply is to the rotated question, whichever form of the task is given."""
    if rotate:
        task = rotated(task)
    if protocol == "upstream":
        return _as_the_authors(task, reply, ask, judge)
    return verdicts.grade(task, reply, ask, judge)


def _as_the_authors(task: Task, reply: Reply, ask: Ask | None, judge: ModelLike | None) -> Grade:
    """By the stored prediction, or else by their rule. The rest goes to the judge, or else to the kit's rules."""
    stored = task.labels.get(STORED)
    if stored is not None:
        return _by_prediction(task, reply, stored)
    choice = authors_rule(reply.raw, len(task.hidden["choices"]))
    if choice is not None:
        return verdicts.verdict(task, reply, choice)
    if judge:
        return verdicts.grade_unread(task, reply, Choice(None, "none"), ask, judge)
    return verdicts.grade(task, reply, ask)


def _by_prediction(task: Task, reply: Reply, stored: str) -> Grade:
    """The authors count a stored prediction only if it is exactly the key."""
    labels = [label(place) for place in range(len(task.hidden["choices"]))]
    if stored in labels:
        return verdicts.verdict(task, reply, Choice(labels.index(stored), "stored", stored))
    no_choice = Choice(None, "stored", stored)
    if stored in (NO_CHOICE, "") or task.reference is None:
        return verdicts.verdict(task, reply, no_choice)
    detail = f"The stored prediction {stored[:80]!r} is not exactly {task.reference}."
    return Grade(Status.WRONG, detail=detail, extra=verdicts.columns(task, no_choice))


def authors_rule(text: str, count: int) -> Choice | None:
    """A bare letter, or the only `(B)` that stands as a word in the last paragraph or else in the whole."""
    letters = list(LETTERS[:count])
    if text in letters:
        return Choice(letters.index(text), "upstream", text)
    last_paragraph = text.split("\n\n")[-1]
    for part in (last_paragraph, text):
        words = set(part.split())
        places = [place for place in range(count) if label(place) in words]
        if len(places) == 1:
            return Choice(places[0], "upstream", label(places[0]))
    return None
