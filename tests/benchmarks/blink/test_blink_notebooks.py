"""BLINK's notebooks, run from the command line."""

import base64
import json
from pathlib import Path

import matplotlib.pyplot as plt
import nbformat
import pandas as pd
import pytest
from blink_files import BLUE, hub_copy
from commands import benchlib_here, flags
from loopback import images_of, prompt_of
from PIL import Image

import benchlib as bl
from benchlib import files
from benchlib.benchmarks import blink


@pytest.mark.slow
def test_the_blink_notebook_with_its_controls(server):
    server.answer = lambda body: "(A) <script>"
    data = hub_copy("data", {"Jigsaw": 6, "Counting": 4})
    [file] = data.glob("Jigsaw/*.parquet")
    pictures = [BLUE, *(bl.images.to_bytes(Image.new("RGB", (2, 2), color)) for color in ("red", "blue"))]
    cells = {f"image_{number}": [{"bytes": picture}] * 6 for number, picture in enumerate(pictures, 1)}
    pd.read_parquet(file).assign(**cells).to_parquet(file)
    parameters = flags(model="openai:m", data=data, no_image="true", rotate="true")
    assert "gives (A) in 100%" in benchlib_here("run", "blink", *parameters, "--out", "run").stdout
    assert len(server.requests) == 30
    first = next(body for body in server.requests if prompt_of(body).startswith("Jigsaw 1?"))
    assert prompt_of(first) == "Jigsaw 1? {x}\n(A) the second image\n(B) the third image\n"
    assert first["messages"][0]["content"][0]["type"] == "text"
    assert [base64.b64decode(url.partition(",")[2]) for url in images_of(first)] == pictures
    assert sum(not images_of(body) for body in server.requests) == 10
    table = bl.score(bl.results("run"))
    assert dict(zip(table.experiment, table.score, strict=True)) == {
        "blink": 0.5,
        "blink_no_image": 0.5,
        "blink_rotated": 0.25,
    }
    assert pd.read_csv("run/tables/rotation.csv").values.tolist() == [[10, 0, 10]]
    assert list(pd.read_csv("run/tables/shortcuts.csv").model) == ["openai:m", "baseline:random"]
    assert list(pd.read_csv("run/tables/baselines.csv").model) == ["openai:m", "baseline:edges"]
    assert "baseline:edges" in Path("run/charts/baselines.svg").read_text()
    assert not any("published" in chart.read_text() for chart in Path("run/charts").glob("*.svg"))
    assert "GPT-4o" in Path("run/report.html").read_text()
    assert "micro: mean over tasks" in Path("run/report.html").read_text()


@pytest.mark.slow
def test_the_test_split_becomes_a_submission(server, caplog):
    server.answer = lambda body: "B" if "Jigsaw 1?" in prompt_of(body) else "Hm."
    parameters = flags(
        model="openai:m", data=hub_copy("data", {"Jigsaw": 2}, "test"), split="test", join="true"
    )
    assert "hidden" in benchlib_here("run", "blink", *parameters, "--out", "run").stdout
    assert [len(images_of(body)) for body in server.requests] == [1, 1]
    benchlib_here("export", "run", "--format", "evalai", "--out", "s.json")
    assert "1,904 of the 1,906 test questions are missing" in caplog.text
    assert json.loads(Path("s.json").read_text()) == {"test_Jigsaw_1": "(B)", "test_Jigsaw_2": "(Z)"}


@pytest.mark.slow
def test_captions_are_question_blind_and_the_reader_sees_no_image(server):
    def answer(body):
        return "A" if body["model"] == "text" else "B" if "Jigsaw" in prompt_of(body) else "A {flat} colour."

    server.answer = answer
    data = hub_copy("data", {"Jigsaw": 3}, answers=["(B)"])
    benchlib_here(
        "run", "caption_baseline", *flags(model="openai:m", reader="openai:text", data=data), "--out", "run"
    )
    asked = [(body["model"], "Jigsaw" in prompt_of(body), len(images_of(body))) for body in server.requests]
    assert sorted(asked) == [("m", False, 1)] * 2 + [("m", True, 2)] * 3 + [("text", True, 0)] * 3
    assert all("Image 2: A {flat} colour." in prompt_of(b) for b in server.requests if b["model"] == "text")
    assert pd.read_csv("run/tables/difference.csv")[["difference", "tasks"]].values.tolist() == [[-1, 3]]


@pytest.mark.parametrize(
    ("protocol", "count", "key", "humans"),
    [
        ("upstream", 1901, blink.PUBLISHED_REFLECTANCE_KEY, [95.67]),
        ("upstream", 1901, "another", []),
        ("upstream", 1900, blink.PUBLISHED_REFLECTANCE_KEY, []),
        ("kit", 1901, blink.PUBLISHED_REFLECTANCE_KEY, []),
    ],
)
def test_published_scores_share_a_chart_only_on_the_same_questions_and_rules(protocol, count, key, humans):
    """The notebook's own cell, on as many questions as `val` has."""
    categories = [name for name, (size, *_) in blink.CATEGORIES.items() for _ in range(size)][:count]
    frame = pd.DataFrame(
        {"model": "m", "run": "r", "task_id": range(count), "category": categories, "score": 1.0}
    )
    source = {"official": True, "split": "val", "reflectance_key": key}
    frame.attrs["manifests"] = {
        "r": {"benchmark": "blink", "source": source, "rules": {"protocol": protocol}}
    }
    charts = {}
    names = {"bl": bl, "frame": frame, "save": charts.setdefault}
    cells = nbformat.read(files.shipped("notebooks", "blink.ipynb"), 4).cells
    exec(next(cell.source for cell in cells if cell.id == "published"), names)

    bars = [bar for ax in charts.values() for bar in ax.patches]
    ticks = [label.get_text() for ax in charts.values() for label in ax.get_yticklabels()]
    drawn = [
        100 * bar.get_width() for bar in bars if ticks[round(bar.get_center()[1])] == "Human (published)"
    ]
    plt.close("all")
    assert drawn == pytest.approx(humans, abs=0.01)
