"""`baseline:patches`, the specialist for correspondence."""

from dataclasses import replace

import pytest
from PIL import Image
from skimage import data

import benchlib as bl
from benchlib.benchmarks.blink import markers, specialists
from benchlib.benchmarks.blink.markers.drawing import point
from benchlib.choices.questions import question
from benchlib.files import images

PATCHES = specialists.BASELINES["patches"]


def test_it_matches_the_scenes_and_the_stereo_photo_under_any_marker():
    bench = markers.load(categories="correspondence", count=3, seed=3)
    for marker in ({}, {"color": "blue", "radius": 15}, {"shape": "dot"}):
        replies = [PATCHES(task, task.fields["prompt"], markers.draw(task, **marker)).text for task in bench]
        assert replies == [task.reference for task in bench]


def test_it_tells_textures_apart_whose_middle_pixels_are_equal_even_in_a_corner():
    first, second = data.gravel()[:60, :60].copy(), data.gravel()[:60, :60].copy()
    second[40, 40] = first[0, 0]
    points = [point("REF", 0, 0), point("A", 40, 40, image=1), point("B", 0, 0, image=1)]
    pictures = [images.to_bytes(Image.fromarray(pixels)) for pixels in (first, second)]
    choices = ["Point A", "Point B"]
    task = question("q", "Visual_Correspondence", "Which?", choices, 1, pictures, hidden={"points": points})
    assert PATCHES(task, task.fields["prompt"], task.images).text == "(B)"
    assert "marker B: 0.00\nA smaller difference" in specialists.measurements(task)


def test_its_text_has_the_smallest_number_at_the_match():
    for task in bl.load("blink", categories="Visual_Correspondence", limit=4):
        lines = specialists.measurements(task).splitlines()[1:-1]
        best = min(lines, key=lambda line: float(line.partition(": ")[2]))
        assert best.startswith(f"Difference at marker {task.reference.strip('()')}:")
    blank = bl.images.to_bytes(Image.new("RGB", (99, 99)))
    with pytest.raises(bl.NotMeasured, match="not found for sure"):
        specialists.measurements(replace(task, hidden={}, images=(blank, blank)))
