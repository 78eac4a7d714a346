"""BLINK's own photos in marker studies: the paint, the other tasks with points, the control and the probe."""

import hashlib
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from released_photos import depth_copy, stamped, write_photos

import benchlib as bl
from benchlib.benchmarks.blink import markers
from benchlib.benchmarks.blink.markers import finding, scenes
from benchlib.benchmarks.blink.markers.drawing import erase
from benchlib.files import images


def test_no_gray_patch_is_left_where_a_label_was():
    image = images.to_pil(stamped())
    clean = erase(image, finding.stamps(image))
    chroma = np.hypot(*(np.asarray(clean.convert("YCbCr"), dtype=float)[..., 1:] - 128).T).T
    assert chroma[59:74, 74:88].mean() / chroma[:20].mean() > 0.95


def test_painting_changes_nothing_beyond_32_pixels():
    image = images.to_pil(stamped())
    changed = np.asarray(erase(image, finding.stamps(image))) != np.asarray(image)
    y, x, _ = np.nonzero(changed)
    assert np.abs(y - 90).max() <= 32 and np.minimum(abs(x - 80), abs(x - 200)).max() <= 32


@pytest.mark.slow
def test_the_paint_gives_the_pixels_that_stored_runs_were_made_with(shared):
    task = bl.load("blink", shared / "blink/hub", ids="val_Relative_Depth_1")[0]
    image = images.to_pil(task.images[0])
    assert (
        hashlib.md5(erase(image, finding.stamps(image)).tobytes()).hexdigest()
        == "920ed4ee935d1d131cf77db0547be446"
    )


@pytest.mark.parametrize("stored", [{}, {"recipe": {"paint": 1}}])
def test_a_run_with_the_first_paint_is_paired_with_no_other(server, stored):
    depth_copy()

    def look(task, ask, color):
        return ask(task.fields["prompt"], *markers.draw(task, color))

    server.answer = lambda body: "(A)"
    for out in ("old", "new"):
        bl.run(look, markers.load("copy"), "openai:m", vary={"color": ["red", "gray"]}, out=out)
    manifest = json.loads(Path("old/manifest.json").read_text())
    assert manifest["source"].pop("recipe") == {"paint": 2}
    manifest["source"] |= stored
    Path("old/manifest.json").write_text(json.dumps(manifest))

    both = bl.results("old", "new")
    with pytest.raises(bl.BenchlibError, match="cannot be paired"):
        bl.compare.paired(both, "run", both.run.iloc[0])
    assert list(bl.compare.paired(both, "color", "red").tasks) == [2, 2]


@pytest.mark.parametrize(
    ("category", "like", "specialist"),
    [
        ("Relative_Reflectance", "Relative_Reflectance", "darker"),
        ("Functional_Correspondence", "Visual_Correspondence", "patches"),
    ],
)
def test_every_task_with_labelled_points_can_be_redrawn_and_measured(category, like, specialist):
    task = scenes.KINDS[like, "scene"].task(0)
    choices = task.hidden["choices"]
    write_photos(
        category,
        [(choices, task.reference, pictures) for pictures in (markers.draw(task, radius=9), task.images)],
    )

    bench = markers.load("copy", category)
    assert (
        bench.source["left_out"] == [f"val_{category}_2"] and "1 of 2 images are left out" in bench.notes[-1]
    )
    assert bench[0].hidden["points"] == task.hidden["points"]
    assert bench[0].fields["prompt"].startswith("Which of the circles matches? The points are circled.")
    for clean, original in zip(bench[0].images, task.images, strict=True):
        gaps = np.abs(np.asarray(images.to_pil(clean), dtype=int) - np.asarray(images.to_pil(original)))
        assert markers.find(clean) == {} and (gaps.max(axis=2) > 60).sum() < 300

    def look(task, ask):
        return ask(task.fields["prompt"], *task.images)

    frame = bl.run(look, bl.load("blink", "copy", categories=category), f"baseline:{specialist}")
    assert list(frame.status) == ["correct", "not measured"]


def test_the_probe_has_balanced_letters_and_can_be_rotated():
    bench = markers.load(categories="probe", count=8)
    assert pd.Series([task.reference for task in bench]).value_counts().tolist() == [4] * 4
    task, moved = bench[0], bl.load("blink", categories="Marker_Probe", count=1, rotate=True)[0]
    right = task.hidden["choices"][0]
    assert f"\nA. {right}\n" in task.fields["prompt"] and f"\nB. {right}\n" in moved.fields["prompt"]
    assert (task.reference, moved.reference) == ("(A)", "(B)")
