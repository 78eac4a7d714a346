"""The two marker notebooks."""

import base64
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import benchlib_here, flags
from loopback import images_of, prompt_of
from PIL import Image
from released_photos import depth_copy

import benchlib as bl
from benchlib.files import images

pytestmark = pytest.mark.slow


def pixels(png):
    return np.asarray(images.to_pil(png))


def sent(body):
    return [pixels(base64.b64decode(url.partition(",")[2])) for url in images_of(body)]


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
    assert len(server.requests) == 4 * 20
    for body in server.requests:
        assert body["messages"][0]["content"][-1]["image_url"]["detail"] == "low"
        assert not {"red", "gray"} & set(prompt_of(body).split())
    for chart in ("sent", "accuracy", "differences", "published"):
        assert Path(f"run/charts/{chart}.png").stat().st_size


def test_marker_size_on_released_photos_with_its_control_and_the_probe(server):
    depth_copy()
    server.answer = lambda body: "(A)" if "image/jpeg" in json.dumps(body) else "(B)"
    settings = flags(model="openai:m", data="copy", categories="depth,probe", count=1, control="true")
    benchlib_here("run", "marker_size", *settings, *flags(radii="12,4", width=1, side=150, out="run"))
    assert len(server.requests) == 2 * 4 + 2 * 2  # each question at two radii, and each photo in two forms
    assert pd.read_csv("run/tables/control.csv")[["difference", "tasks"]].values.tolist() == [[-1, 2]]
    report = Path("run/report.html").read_text()
    assert "the control moves the score more than the radius does (4)" in report
    assert "This is an approximation" in report
    assert "Marker_Probe" in Path("run/tables/accuracy.csv").read_text()
    assert Path("run/charts/differences_by_category.png").stat().st_size
    # The photos are halved before anything is drawn, so A lies at (40, 45) in the first.
    rows = [picture[45, :60] for [picture] in map(sent, server.requests) if picture.shape == (100, 150, 3)]
    reaches = [np.flatnonzero((row == (255, 0, 0)).all(1)).tolist() for row in rows]
    assert [28, 52] in reaches and [36, 44] in reaches
