"""Generated questions: their answers are checked against the pictures, by other means than made them."""

import collections
import re

import numpy as np
import pytest
from scipy import ndimage

import benchlib as bl
from benchlib.benchmarks.blink import markers
from benchlib.benchmarks.blink.markers import scenes
from benchlib.benchmarks.blink.markers.scenes import photos, questions, world
from benchlib.files import images

KINDS = {(kind.category, kind.origin): kind for kind in scenes.MARKED + scenes.UNMARKED}


def pixels(task, number=0):
    return np.asarray(images.to_pil(task.images[number]), dtype=float)


def answer(task):
    return "ABCD".index(task.reference[1])


@pytest.fixture
def rendered(monkeypatch):
    """The scene and the camera behind each picture that is drawn."""
    drawn, render = [], world.Scene.render
    monkeypatch.setattr(world.Scene, "render", lambda *shot: drawn.append(shot) or render(*shot))
    return drawn


@pytest.mark.slow
def test_the_starter_set_is_balanced_and_marked():
    bench = bl.load("blink")
    letters = collections.defaultdict(collections.Counter)
    for task in bench:
        letters[task.category, len(task.hidden["choices"])][task.reference] += 1
        for at in task.hidden["points"]:
            assert pixels(task, at["image"])[at["y"], at["x"] + 5].tolist() == [255, 0, 0]
    assert len(letters) == 7
    for (_, choices), counts in letters.items():
        assert len(counts) == choices
        assert len(set(counts.values())) == 1


def test_a_question_depends_only_on_its_number_and_the_seed():
    few, more = markers.load(count=1, limit=1), markers.load(categories="depth", count=500, limit=2)
    assert few[0] == more[0]
    assert [task.reference for task in more] == ["(A)", "(B)"]
    assert markers.load(seed=1, limit=1)[0].images != few[0].images


def test_the_tracer_agrees_with_geometry():
    ball = world.Solid("ball", "red", world.column(1, 0, 0), world.column(0, 0.7, 0), world.column(1, 1, 1))
    camera, scene = world.Camera(0, 0.7), world.Scene([ball], world.column(0, 1, 0))
    seen, position = scene.trace(camera, np.array([(256, 192), (256, 0), (256, 383)]))
    assert seen.tolist() == [0, world.SKY, world.FLOOR]
    assert position[:, 0] == pytest.approx([0, 0.7, -1], abs=1e-3)
    assert camera.project(position)[:, 0] == pytest.approx([256, 192, 9], abs=1e-2)


def test_depth_answers_hold_and_height_is_no_shortcut(rendered):
    lower = 0
    for number in range(4):
        task = KINDS["Relative_Depth", "scene"].task(number)
        scene, camera = rendered[-1]
        x, y = ([at[axis] for at in task.hidden["points"]] for axis in "xy")
        away = np.linalg.norm(scene.trace(camera, np.transpose([x, y]))[1] - camera.origin, axis=0)
        assert away[1 - answer(task)] > 1.25 * away[answer(task)]
        lower += np.argmax(y) == answer(task)
    assert lower == 2


def test_reflectance_answers_follow_the_paint_not_the_light(rendered):
    misled = 0
    for number in range(6):
        task = KINDS["Relative_Reflectance", "scene"].task(number)
        scene, camera = rendered[-1]
        x, y = ([at[axis] for at in task.hidden["points"]] for axis in "xy")
        a, b = (scene.solids[seen].paint.sum() for seen in scene.trace(camera, np.transpose([x, y]))[0])
        assert [b > 2 * a, a > 2 * b, a == b][answer(task)]
        misled += answer(task) < 2 and pixels(task)[y, x].sum(1).argmin() != answer(task)
    assert misled


def test_corresponding_points_are_one_place_in_space(rendered):
    for number in (1, 6):
        task = KINDS["Visual_Correspondence", "scene"].task(number)
        reference, *others = (
            scene.trace(camera, np.array([(at["x"], at["y"])]))[1]
            for at in task.hidden["points"]
            for scene, camera in [rendered[at["image"] - 2]]
        )
        near = [np.linalg.norm(other - reference) < 0.05 for other in others]
        assert near == [place == answer(task) for place in range(4)]


@pytest.mark.slow
def test_stereo_matches_look_alike_and_depth_follows_disparity():
    for number in range(4):
        task = KINDS["Visual_Correspondence", "photo"].task(number)
        views = [pixels(task, 0), pixels(task, 1)]
        reference, *others = (
            views[at["image"]][at["y"] - 4 : at["y"] + 5, at["x"] - 4 : at["x"] + 5]
            for at in task.hidden["points"]
        )
        assert np.argmin([np.abs(other - reference).mean() for other in others]) == answer(task)
    left, _, disparity, _ = photos.stereo()
    for number in range(4):
        task = KINDS["Relative_Depth", "photo"].task(number)
        rows = np.lib.stride_tricks.sliding_window_view(np.asarray(left)[..., 0], 16, axis=1)
        [[top, side]] = np.argwhere((rows == pixels(task)[0, :16, 0]).all(2))
        found = [disparity[side + at["x"], top + at["y"]] for at in task.hidden["points"]]
        assert np.isfinite(found).all()
        assert np.argmax(found) == answer(task)


def test_counts_are_those_of_the_scene(rendered):
    for number in (0, 3):
        task = KINDS["Counting", "scene"].task(number)
        count = sum(f"{solid.kind}s" in task.fields["question"] for solid in rendered[-1][0].solids)
        assert task.hidden["choices"][answer(task)] == str(count)


def test_sides_are_those_in_the_picture(rendered):
    for number in range(4):
        task = KINDS["Spatial_Relation", "scene"].task(number)
        scene, camera = rendered[-1]
        x = {solid.name: camera.project(solid.centre)[0, 0] for solid in scene.solids}
        first, side, second = re.search(
            r"is the (.+) to the (\w+) of the (.+)\?", task.fields["question"]
        ).groups()
        assert ((x[first] < x[second]) == (side == "left")) == (task.reference == "(A)")


def test_the_right_label_touches_the_true_box(rendered):
    for number in (0, 3):
        task = KINDS["Object_Localization", "scene"].task(number)
        scene, camera = rendered[-1]
        assert scene.solids[0].name in task.fields["question"]
        left, top, right, bottom = questions._outlines(scene, camera, step=1)[0]
        picture = pixels(task)
        assert picture[top, (left + right) // 2].tolist() == picture[bottom, right].tolist() == [255, 165, 0]
        tags = [picture[y : y + 15, left : left + 15].max(2) for y in (top - 15, bottom + 1)]
        tag = min(tags, key=np.median)
        loops = ndimage.label(tag < 128)[1] - 1  # A has one, and B has two
        assert loops == 1 + answer(task)
