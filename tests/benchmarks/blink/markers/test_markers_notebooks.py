"""The two marker notebooks."""

import base64
import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import benchlib, benchlib_here, flags
from loopback import images_of, prompt_of
from PIL import Image

import benchlib as bl
from benchlib.benchmarks.blink import markers
from benchlib.files import images

pytestmark = pytest.mark.slow


def pixels(png):
    return np.asarray(images.to_pil(png))


def sent(body):
    return [pixels(base64.b64decode(url.partition(",")[2])) for url in images_of(body)]


def test_marker_color_measures_a_model_that_sees_only_red(server):
    bench = markers.load(count=2)

    def answer(body):
        picture = sent(body)[0]
        [task] = [task for task in bench if (pixels(task.images[0]) == picture).mean() > 0.98]
        return task.reference if (picture == (255, 0, 0)).all(2).any() else "I see no marker."

    server.answer = answer
    settings = flags(model="openai:m", count=2, out="run")
    refused = benchlib("run", "marker_color", *settings, "-p", "colors", "red,gren", fails=True)
    running, line = refused.stderr.splitlines()
    assert running.endswith("marker_color.ipynb")
    assert "Unknown colour 'gren'" in line
    assert not server.requests

    benchlib("run", "marker_color", *settings, "-p", "colors", "red,000000")
    assert len(server.requests) == 12
    for body in server.requests:
        assert body["messages"][0]["content"][-1]["image_url"]["detail"] == "low"
        assert not {"red", "black"} & set(prompt_of(body).split())
    assert bl.results("run").groupby("color").score.mean().to_dict() == {"red": 1, "000000": 0}
    difference = pd.read_csv("run/tables/differences.csv").iloc[0]
    assert (difference.difference, difference.tasks, difference.real) == (-1, 6, True)
    for chart in ("sent", "accuracy", "differences", "differences_by_category", "published"):
        assert Path(f"run/charts/{chart}.png").stat().st_size
    assert "not comparable with published scores" in Path("run/report.html").read_text()


def test_the_finding_s_intervals_are_corrected_as_its_verdicts_are(server):
    """Gray loses 5 of 20 questions: alone its interval would exclude zero, and among three colours it does not."""
    rows = ["image,a_x,a_y,b_x,b_y,answer"]
    Path("photos").mkdir()
    Path("study").mkdir()
    for shade in range(20):
        Image.new("RGB", (100, 100), (shade, 9, 9)).save(f"photos/{shade}.png")
        rows.append(f"{shade}.png,20,60,70,60,A")
    Path("study/points.csv").write_text("\n".join(rows))

    def answer(body):
        [picture] = sent(body)
        color, shade = tuple(picture[60, 25]), picture[0, 0, 0]
        return "(B)" if color == (0, 0, 255) or (color == (128, 128, 128) and shade < 5) else "(A)"

    server.answer = answer
    settings = flags(model="openai:m", data="study", images="photos", colors="red,gray,blue,lime", out="run")
    benchlib_here("run", "marker_color", *settings)
    assert bl.compare.paired(bl.results("run"), "color", "red").set_index("color").high["gray"] < 0
    finding = Path("run/finding.txt").read_text()
    assert "blue markers −100 (" in finding and "gray" not in finding and "1 of 3 intervals" in finding
    gray = pd.read_csv("run/tables/differences.csv").set_index("color").loc["gray"]
    assert gray.low < 0 < gray.high and not gray.real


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
