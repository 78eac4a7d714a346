"""Drawing, recovery from BLINK's photos, and the two notebooks."""

import base64
import io
import itertools
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import benchlib, flags
from loopback import images_of, prompt_of
from PIL import Image, ImageDraw
from skimage import data

import benchlib as bl
from benchlib import images, markers
from benchlib.overlay import drawing, recovery
from benchlib.overlay.drawing import point


def pixels(png):
    return np.asarray(images.to_pil(png))


def sent(body):
    return [pixels(base64.b64decode(url.partition(",")[2])) for url in images_of(body)]


def photo_task(*points):
    return bl.Task("t", "c", {}, [images.to_bytes(Image.fromarray(data.coffee()))], hidden={"points": points})


def released(*stamps):
    """A photo with markers at (label, x, y) as BLINK has them, saved as JPEG."""
    image = Image.fromarray(data.coffee())
    for label, x, y in stamps:
        ImageDraw.Draw(image).ellipse((x - 6, y - 6, x + 6, y + 6), outline="red", width=3)
        image.paste(Image.fromarray(recovery.TAGS[label]), (max(x - 6, -1), y - 31 if y > 20 else y + 16))
    image.save(buffer := io.BytesIO(), "JPEG", quality=85)
    return Image.open(buffer)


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


def test_labels_stay_in_the_picture_and_off_the_markers():
    task = photo_task(point("A", 3, 3), point("B", 300, 200), point("C", 300, 225), point("REF", 599, 399))
    white = replace(task, images=[images.to_bytes(Image.new("RGB", (600, 400), "white"))])
    for radius in (5, 30):
        drawn = pixels(markers.draw(white, "blue", radius)[0])
        tags = sum((np.asarray(drawing._tag(at["label"])) == 0).all(2).sum() for at in task.hidden["points"])
        assert (drawn == 0).all(2).sum() == tags
        assert drawn[200, 300].tolist() == [255, 255, 255]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"colors": ["red", "gren"]}, "Did you mean 'green'"),
        ({"colors": ["red", "FF0000"]}, "different colours"),
        ({"colors": ["#ff000080"]}, "Unknown colour"),
        ({"colors": []}, "different colours"),
        ({"colors": "red"}, "as lists"),
        ({"radii": [5, 0]}, "radius must be from 1"),
        ({"radii": [5, 5]}, "different radii"),
        ({"width": -1}, "line width"),
        ({"shape": "star"}, "Unknown shape"),
        ({"detail": "hihg"}, "Did you mean 'high'"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(bl.BenchlibError, match=message):
        markers.check(**{"colors": ["Light Blue"], "radii": [5], **settings})


def test_recovery_finds_markers_on_red_and_at_the_edges():
    for stamps in [[("A", 150, 270), ("B", 500, 100)], [("A", 300, 9), ("B", 2, 398)]]:
        image = released(*stamps)
        found = recovery.find(image)
        assert [marker.point for marker in found] == [point(*stamp) for stamp in stamps]
        before, after = (
            np.abs(np.asarray(i, dtype=int) - data.coffee()) for i in (image, recovery.erase(image, found))
        )
        for _, x, y in stamps:
            near = np.s_[max(0, y - 31) : y + 31, max(0, x - 9) : x + 9]
            assert after[near].mean() < before[near].mean() / 2


@pytest.mark.parametrize("labels", ["", "A", "AA", "ABB"])
def test_recovery_abstains_unless_each_letter_is_there_once(labels):
    assert recovery.find(released(*((label, 100 + 90 * n, 100) for n, label in enumerate(labels)))) is None


def test_unsure_images_are_left_out_and_counted():
    rows = [
        {
            "idx": f"val_Relative_Depth_{number}",
            "prompt": "Two points are circled.\n(A) A is closer\n(B) B is closer",
            "choices": ["A is closer", "B is closer"],
            "answer": "(A)",
            "image_1": {"bytes": images.to_bytes(released(*stamps))},
        }
        for number, stamps in [(1, [("A", 90, 90), ("B", 300, 200)]), (2, [("A", 90, 90)])]
    ]
    Path("copy/Relative_Depth").mkdir(parents=True)
    pd.DataFrame(rows).to_parquet("copy/Relative_Depth/val-0.parquet")
    bench = markers.load("copy", side=300, shape="cross")
    assert bench[0].hidden["points"] == [point("A", 45, 45), point("B", 150, 100)]
    assert "circle" not in bench[0].fields["prompt"]
    assert "1 of 2 images are left out" in bench.notes[0]
    assert bench.source["left_out"] == ["val_Relative_Depth_2"]
    with pytest.raises(bl.BenchlibError, match="only those of Relative_Depth"):
        markers.load("copy", "reflectance")


def test_the_real_markers_are_found(shared):
    bench = bl.load("blink", shared / "blink/hub", categories="Relative_Depth")
    assert sum(bool(recovery.find(images.to_pil(task.images[0]))) for task in bench) >= 123
    for task in bl.load("blink", shared / "blink/hub", categories="Spatial_Relation", limit=20):
        assert recovery.find(images.to_pil(task.images[0])) is None


def test_marker_color_measures_a_model_that_sees_only_red(server):
    bench = markers.load(count=2)

    def answer(body):
        picture = sent(body)[0]
        [task] = [task for task in bench if (pixels(task.images[0]) == picture).mean() > 0.98]
        return task.reference if (picture == (255, 0, 0)).all(2).any() else "I see no marker."

    server.answer = answer
    settings = flags(model="openai:m", count=2, out="run")
    [line] = benchlib(
        "run", "marker_color", *settings, "-p", "colors", "red,gren", fails=True
    ).stderr.splitlines()
    assert "Unknown colour 'gren'" in line
    assert not server.requests

    benchlib("run", "marker_color", *settings, "-p", "colors", "red,000000")
    assert len(server.requests) == 12
    for body in server.requests:
        assert body["messages"][0]["content"][-1]["image_url"]["detail"] == "low"
        assert not {"red", "black"} & set(prompt_of(body).split())
    assert bl.results("run").groupby("color").score.mean().to_dict() == {"red": 1, "000000": 0}
    difference = pd.read_csv("run/tables/differences.csv").iloc[0]
    assert (difference.difference, difference.p) == (-1, 2 / 2**6)
    for chart in ("sent", "accuracy", "differences", "differences_by_category", "published"):
        assert Path(f"run/charts/{chart}.png").stat().st_size
    assert "not comparable with published scores" in Path("run/report.html").read_text()


def test_marker_size_resizes_a_user_s_photo_before_it_draws(server):
    Image.new("RGB", (2048, 1024), "white").save("wall.jpg")
    Path("points.csv").write_text("image,a_x,a_y,b_x,b_y,answer\nwall.jpg,401,401,1601,801,B\n")
    server.answer = lambda body: "(B)"
    benchlib("run", "marker_size", *flags(model="openai:m", data=".", radii="12,4", width=1, out="run"))
    reaches = []
    for [picture] in map(sent, server.requests):
        assert picture.shape == (256, 512, 3)
        reaches.append(np.flatnonzero((picture[100] == (255, 0, 0)).all(1)).tolist())
    assert sorted(reaches) == [[88, 112], [96, 104]]
    assert bl.results("run").set_index("radius").score.to_dict() == {12: 1, 4: 1}


def test_marker_size_on_real_photos_is_labelled_an_approximation(server, shared):
    benchlib("run", "marker_size", *flags(model="openai:m", data=shared / "blink/hub", limit=1, out="run"))
    assert "This is an approximation" in Path("run/report.html").read_text()
    assert prompt_of(server.requests[0]).startswith("Two points are circled")
    for [one], [other] in itertools.combinations(map(sent, server.requests), 2):
        assert 0 < (one != other).any(2).sum() < 1500
