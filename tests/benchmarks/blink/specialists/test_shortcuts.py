"""The shortcuts, as `baseline:` models."""

from dataclasses import replace

import pytest
from PIL import Image

import benchlib as bl
from benchlib.benchmarks.blink import markers, wording
from benchlib.benchmarks.blink.markers import scenes
from benchlib.benchmarks.blink.markers.drawing import point
from benchlib.benchmarks.blink.specialists import SHORTCUTS
from benchlib.choices.questions import question, rotated
from benchlib.files import images

BY_CATEGORY = {shortcut.categories[0]: shortcut for shortcut in SHORTCUTS.values()}


def answer(task):
    return BY_CATEGORY[task.category](task, task.fields["prompt"], task.images).text


def marked(category, points, pictures, choices=None):
    text, usual = wording.BY_CATEGORY[category]
    pictures = [images.to_bytes(picture) for picture in pictures]
    return question("q", category, text, choices or usual, 0, pictures, hidden={"points": points})


@pytest.mark.parametrize("kind", scenes.MARKED, ids=lambda kind: f"{kind.category}-{kind.origin}")
def test_a_shortcut_fails_exactly_on_the_questions_that_are_made_to_defeat_it(kind):
    for number, is_tricky in [(0, False), (kind.choices + 1, True)]:
        task = kind.task(number)
        task = replace(task, images=markers.draw(task))
        for form in (task, rotated(task)):
            assert (answer(form) != form.reference) == is_tricky


@pytest.mark.parametrize(("a_y", "expected"), [(6, "(A)"), (5, "(B)"), (4, "(B)")])
def test_lower_takes_b_when_the_markers_share_a_row(a_y, expected):
    points = [point("A", 1, a_y), point("B", 8, 5)]
    assert answer(marked("Relative_Depth", points, [Image.new("RGB", (10, 10))])) == expected


@pytest.mark.parametrize(
    ("a", "b", "expected"), [(0, 200, "(A)"), (200, 150, "(B)"), (200, 195, "(C)"), (0, 0, "(C)")]
)
def test_darker_compares_two_pixels(a, b, expected):
    picture = Image.frombytes("L", (2, 1), bytes([a, b]))
    assert answer(marked("Relative_Reflectance", [point("A", 0, 0), point("B", 1, 0)], [picture])) == expected


def test_unmoved_takes_two_candidates_and_needs_their_positions():
    points = [point("REF", 2, 2), point("A", 9, 9, image=1), point("B", 3, 2, image=1)]
    task = marked("Visual_Correspondence", points, [Image.new("RGB", (10, 10))] * 2, ["Point A", "Point B"])
    assert answer(task) == "(B)"
    with pytest.raises(bl.NotMeasured, match="not found for sure"):
        answer(replace(task, hidden={}))
