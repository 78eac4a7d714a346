"""One result as a card: its verdict, its task's pictures, question and key, and every request that led to it."""

import string
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from benchlib import marks
from benchlib.markup import SHORTEST_CODE, render, shorten
from benchlib.runs import frames
from benchlib.runs.folder import Call, StoredTask

LONGEST_REPLY = 100_000  # characters; only a reply that has run away is longer


class Question(NamedTuple):
    """What a task asks, for a reader. A text that the run did not store is empty."""

    text: str
    with_choices: str
    key: str
    further: dict[str, str]  # the task's other fields

    @property
    def key_as_detail(self) -> str:
        """The `detail` of a wrong choice, which adds nothing beside the key."""
        return f"The answer is {self.key}."


def question(task: StoredTask) -> Question:
    """The question is the field `prompt`, else `question`, else the first one."""
    fields = {name: str(text) for name, text in task["fields"].items() if text}
    text = fields.get("prompt") or fields.get("question") or next(iter(fields.values()), "")
    choices = task["hidden"].get("choices")
    choices = [str(choice) for choice in choices] if isinstance(choices, list) else []
    lines = [text.strip()]
    if not all(choice in text for choice in choices):
        lines += [
            f"({letter}) {choice}" for letter, choice in zip(string.ascii_uppercase, choices, strict=False)
        ]
    key = "" if task["reference"] is None else str(task["reference"])
    further = {name: other for name, other in fields.items() if other not in text}
    return Question(text, "\n".join(lines).strip(), key, further)


def said(reply: str, reasoning: str) -> str:
    """A reply without the reasoning that was found in it, unless that is all of it."""
    if reasoning:
        reply = marks.split(reply)[0].strip() or reply
    return reply if len(reply) <= LONGEST_REPLY else shorten(reply)


def card(row: Mapping[str, Any], shown: set[str]) -> str:
    """One row of the results, as markup.

    `shown` names the images and questions that stand nearby. They are not repeated, and its own are added there.
    """
    task = frames.stored_task(row["run"], row["task_id"])
    stored = [frames.stored_call(row["run"], key) for key in row["calls"]]
    calls = [call for call in stored if call]
    captions = _captions(row, calls, task["images"] if task else [])
    pictures = [(frames.image(row["run"], name), captions[name]) for name in captions if name not in shown]
    asked = question(task) if task else Question("", "", "", {})
    is_new = asked.with_choices not in shown
    shown.update([*captions, asked.with_choices])
    answer, reasoning = _text(row, "extracted"), _text(row, "reasoning")
    is_code = len(answer) >= SHORTEST_CODE
    return render(
        "card.html",
        row=row,
        place=_place(row),
        reply=said(_text(row, "reply"), reasoning),
        reasoning=reasoning,
        pictures=pictures,
        code=answer if is_code else None,
        choice=None if is_code else answer,
        calls=calls,
        question=asked,
        is_new=is_new,
    )


def _text(row: Mapping[str, Any], column: str) -> str:
    value = row.get(column)
    return value if isinstance(value, str) else ""


def _captions(row: Mapping[str, Any], calls: Sequence[Call], of_task: Sequence[str]) -> dict[str, str]:
    """The images to show, each with its caption: those that were sent, or else the task's own."""
    parts: list[dict[str, Any]] = []
    for call in calls:
        if call["role"] == "answer":
            parts += [part for turn in call.get("history", ()) for part in turn["content"]]
            parts += call["content"]
    captions = {part["image"]: "as sent" for part in parts if "image" in part}
    if not captions:
        captions = {
            name: "not sent" if calls else f"image {number}" for number, name in enumerate(of_task, 1)
        }
    if isinstance(row.get("rendering"), str):
        captions[row["rendering"]] = "its rendering"
    return captions


def _place(row: Mapping[str, Any]) -> str:
    words = [row["task_id"], row["category"], row["setting"], f"sample {row['sample']}"]
    if row["round"] > 0:
        words.append(f"round {row['round']}")
    if 0 < row["score"] < 1:
        words.append(f"score {row['score']:g}")
    words.append(row.get("model", ""))
    return " · ".join(str(word) for word in words if word != "")
