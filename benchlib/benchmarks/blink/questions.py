"""What a BLINK question is: the 14 tasks, their choices, and the forms in which one can be asked."""

import re
import string
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from PIL import Image

from benchlib import images as pictures
from benchlib.core import BenchlibError, Task

LETTERS = string.ascii_uppercase[:8]
REFLECTANCE = "Relative_Reflectance"
_IMAGES = [f"the {place} image" for place in ("first", "second", "third", "fourth")]
_POINTS = [f"Point {letter}" for letter in "ABCD"]
# Each task's number of `val` questions, and its choices. Counting's differ by row.
CATEGORIES: dict[str, tuple[int, list[str]]] = {
    "Art_Style": (117, _IMAGES[1:3]),
    "Counting": (120, [""] * 4),
    "Forensic_Detection": (132, _IMAGES),
    "Functional_Correspondence": (130, _POINTS),
    "IQ_Test": (150, [f"picture {letter}" for letter in "ABCD"]),
    "Jigsaw": (150, _IMAGES[1:3]),
    "Multi-view_Reasoning": (133, ["left", "right"]),
    "Object_Localization": (122, ["Box A", "Box B"]),
    "Relative_Depth": (124, ["A is closer", "B is closer"]),
    REFLECTANCE: (134, ["A is darker", "B is darker", "About the same"]),
    "Semantic_Correspondence": (139, _POINTS),
    "Spatial_Relation": (143, ["yes", "no"]),
    "Visual_Correspondence": (172, _POINTS),
    "Visual_Similarity": (135, _IMAGES[1:3]),
}
SIZES = {"val": 1901, "test": 1906}
TEST_SIZES = {
    "Object_Localization": 125,
    "Semantic_Correspondence": 140,
    "Visual_Similarity": 136,
}  # else as val
# The hash of that task's answers as the published scores have them, before the correction of 2025-09-03.
PUBLISHED_REFLECTANCE_KEY = "fff44e0563eab7a9b2ddfec8158f30cc0dbcd20c8fabdf05a2defa5cdbf091bb"
OFFICIAL_ID = re.compile(rf"(val|test)_({'|'.join(CATEGORIES)})_([1-9]\d*)")


def label(index: int) -> str:
    """`(B)` for 1."""
    return f"({LETTERS[index]})"


def index_of(text: object) -> int | None:
    """1 for `(B)`, `B` or `b`; None for anything that is not just a choice's letter."""
    found = re.fullmatch(rf"\(?([{LETTERS}])\)?", str(text).strip().upper())
    return LETTERS.index(found[1]) if found else None


def listing(choices: Sequence[str]) -> str:
    return "\n".join(f"{label(index)} {choice}".strip() for index, choice in enumerate(choices))


def question(
    id: str,
    category: str,
    question: str,
    choices: Sequence[str],
    answer_index: int | None,
    images: Sequence[bytes],
    **task_fields: Any,
) -> Task:
    """A multiple-choice task. `task_fields` are Task's other fields; `fields` and `hidden` add to the usual."""
    if not 2 <= len(choices) <= len(LETTERS):
        raise BenchlibError(f"{id}: a question needs 2 to {len(LETTERS)} choices, not {len(choices)}.")
    if answer_index is not None and not 0 <= answer_index < len(choices):
        raise BenchlibError(f"{id}: the answer is not one of its {len(choices)} choices.")
    prompt = f"{question}\n{listing(choices)}\nAnswer with the letter of one choice."
    return Task(
        id,
        category,
        fields={"prompt": prompt, "question": question, **task_fields.pop("fields", {})},
        images=list(images),
        reference=None if answer_index is None else label(answer_index),
        hidden={"choices": [str(choice) for choice in choices], **task_fields.pop("hidden", {})},
        **task_fields,
    )


def rotated(task: Task) -> Task:
    """The same question with every choice under the next letter. A rotated task stays as it is."""
    if task.hidden.get("rotated"):
        return task
    choices, prompt = task.hidden["choices"], task.fields["prompt"]
    moved = [choices[-1], *choices[:-1]]
    for index in reversed(range(len(choices))):
        pattern = rf"(?is)(.*{re.escape(label(index))}\s*){re.escape(choices[index])}"
        if not (found := re.match(pattern, prompt)):
            raise BenchlibError(f"{task.id}: cannot rotate choices that its prompt does not list.")
        prompt = found[1] + moved[index] + prompt[found.end() :]
    answer = index_of(task.reference)
    return replace(
        task,
        fields={**task.fields, "prompt": prompt},
        reference=None if answer is None else label((answer + 1) % len(choices)),
        hidden={**task.hidden, "choices": moved, "rotated": True},
    )


def side_by_side(images: Sequence[bytes], gap: int = 10) -> list[bytes]:
    """The images as one, from left to right and centred on black, as the authors join them."""
    if len(images) < 2:
        return list(images)
    parts = [pictures.to_pil(image) for image in images]
    width = sum(part.width + gap for part in parts) - gap
    sheet, left = Image.new("RGB", (width, max(part.height for part in parts))), 0
    for part in parts:
        sheet.paste(part, (left, (sheet.height - part.height) // 2))
        left += part.width + gap
    return [pictures.to_bytes(sheet)]
