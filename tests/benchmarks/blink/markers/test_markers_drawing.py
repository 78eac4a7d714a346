"""Drawing markers and their labels."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from skimage import data

import benchlib as bl
from benchlib.benchmarks.blink import markers
from benchlib.benchmarks.blink.markers import drawing
from benchlib.benchmarks.blink.markers.drawing import point
from benchlib.files import images


def pixels(png):
    return np.asarray(images.to_pil(png))


def photo_task(*points):
    return bl.Task("t", "c", {}, [images.to_bytes(Image.fromarray(data.coffee()))], hidden={"points": points})


@pytest.mark.parametrize("shape", drawing.SHAPES)
def test_only_the_markers_differ_between_settings(shape):
    task = photo_task(point("A", 100, 200), point("B", 599, 0))
    y, x = np.mgrid[:400, :600]
    away = np.minimum(np.maximum(abs(x - 100), abs(y - 200)), np.maximum(abs(x - 599), abs(y)))
    small, large = (pixels(markers.draw(task, *s, shape)[0]) for s in [("red", 5), ("#0F0", 15)])
    assert small[200, 105].tolist() == [255, 0, 0]
    assert large[200, 115].tolist() == large[15, 599].tolist() == [0, 255, 0]
    assert (small == large)[away > 16].all()  # the labels too
    assert (small == data.coffee())[away > 31].all()
    assert (large[200, 100] == data.coffee()[200, 100]).all() == (shape in ("ring", "square"))


def test_opacity_scales_a_marker_s_contrast_with_what_lies_under_it():
    task = photo_task(point("", 100, 200))
    under = data.coffee()[200, 100].astype(int)
    for opacity in np.linspace(0, 1, 5):
        drawn = pixels(markers.draw(task, "blue", np.int64(4), "dot", opacity=opacity)[0])
        assert drawn[200, 100] - under == pytest.approx(opacity * ((0, 0, 255) - under), abs=1)


def test_labels_stay_in_the_picture_and_off_the_markers():
    task = photo_task(point("A", 3, 3), point("B", 300, 200), point("C", 300, 225), point("REF", 599, 399))
    white = replace(task, images=[images.to_bytes(Image.new("RGB", (600, 400), "white"))])
    for radius in (5, 30):
        drawn = pixels(markers.draw(white, "blue", radius)[0])
        tags = sum((np.asarray(drawing.tag(at["label"])) == 0).all(2).sum() for at in task.hidden["points"])
        assert (drawn == 0).all(2).sum() == tags
        assert drawn[200, 300].tolist() == [255, 255, 255]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"colors": ["red", "gren"]}, "Did you mean 'green'"),
        ({"colors": ["red", "FF0000"]}, "different colours"),
        ({"colors": ["#ff000080"]}, "Unknown colour"),
        ({"colors": []}, "at least one colour"),
        ({"radii": [5, "9"]}, "radius must be from 1"),
        ({"radii": [5, 0]}, "radius must be from 1"),
        ({"width": -1}, "line width"),
        ({"shapes": ["star"]}, "Unknown shape"),
        ({"detail": "hihg"}, "Did you mean 'high'"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(bl.BenchlibError, match=message):
        markers.styles(**{"colors": ["Light Blue"], "radii": [5], **settings})
