"""The notebook `diagnose`, through papermill, against a loopback server with planted abilities."""

import re
from pathlib import Path

import pandas as pd
import pytest
from commands import benchlib_here, flags
from loopback import completion, images_of, prompt_of

import benchlib as bl
from benchlib import files

pytestmark = pytest.mark.slow
HOSTILE = "<script>alert(1)</script>"


def diagnose(fails=False, **parameters):
    return benchlib_here("run", "diagnose", *flags(model="openai:m", out="run", **parameters), fails=fails)


def shares():
    return bl.compare.losses(bl.results("run")).set_index("cause").share.to_dict()


def opening():
    """The report's text up to its first picture."""
    body = Path("run/report.html").read_text().partition("<body>")[2]
    return re.sub(r"<details>.*?</details>|<[^>]+>", "", body.partition("<img")[0], flags=re.S)


def test_a_model_that_cannot_see_twins(server):
    bench = bl.load("humaneval-v", "twins", count=8)

    def answer(body):
        """It codes any reference description, and else takes each diagram for its family's first."""
        prompt = prompt_of(body)
        told = [task for task in bench if task.fields["ground_truth_diagram_description"] in prompt]
        guessed = [task for task in bench if task.fields["function_signature"] in prompt]
        return HOSTILE if "three headings" in prompt else f"```python\n{(told or guessed)[0].reference}\n```"

    server.answer = answer
    done = diagnose(data="twins", count=8, coder="openai:strong")
    assert shares() == pytest.approx({"seeing": 1 - 8 / len(bench), "reasoning": 0})
    assert "It mainly fails to see." in done.stdout
    assert "It mainly fails to see." in opening() and len(opening()) < 800
    report = Path("run/report.html").read_text()
    assert "Misread as" in report
    assert "not comparable with published" in report
    assert "&lt;script&gt;" in report and report.count("<script") == 1
    assert list(pd.read_csv("run/tables/rungs.csv").rung) == [
        *("no picture", "the picture", "its own words", "its own words, a strong reader", "the facts as text")
    ]
    assert not any(images_of(body) for body in server.requests if body["model"] == "strong")

    asked = len(server.requests)
    for notebook, more in {"v2c": {}, "v2t2c": {"coder": "openai:strong"}, "gt_t2c": {}}.items():
        benchlib_here("run", notebook, *flags(model="openai:m", data="twins", count=8, **more))
    assert len(server.requests) == asked


def test_scenes_share_requests_with_the_single_notebooks(server):
    def answer(body):
        """It compares two distances if it is told them, and else says A."""
        metres = [float(number) for number in re.findall(r"([\d.]+) metres", prompt_of(body))]
        return "(B)" if metres and metres[1] < metres[0] else "(A)"

    server.answer = answer
    which = {"categories": "Relative_Depth", "reader": "openai:strong"}
    benchlib_here("run", "caption_baseline", *flags(model="openai:m", **which))
    benchlib_here("run", "blink", *flags(model="openai:m", categories="Relative_Depth", no_image="true"))
    server.requests.clear()
    diagnose(benchmark="BLINK", **which)
    calls = bl.calls("run/picture", "run/no_picture", "run/caption_strong")
    assert calls.cached.all() and server.requests
    assert shares() == {"seeing": 0.5, "reasoning": 0}
    assert "cannot tell which loss is larger" in opening()
    assert len(pd.read_csv("run/tables/rungs.csv")) == 7


def test_basic_coding_shares_requests_with_blinkcode(server):
    solution = bl.load("blinkcode", ids="MBPP-V_s1")[0].reference
    server.answer = lambda body: (
        f"```python\n{solution}\n```" if "each box holds" in prompt_of(body) else "No."
    )
    benchlib_here("run", "blinkcode", *flags(model="openai:m", categories="MBPP-V", rounds=1))
    diagnose(benchmark="blinkcode", skip="own_words")
    assert shares() == {"seeing": 1 / 8, "reasoning": 7 / 8}
    assert bl.calls("run/picture").cached.sum() == 2
    assert not Path("run/own_words").exists()


def test_a_rung_that_the_data_cannot_give_is_named(server, shared):
    diagnose(data=shared / "humaneval_v/hub", limit=3, skip="own_words")
    assert "cannot be split" in opening()
    assert "The facts as text are missing for 3 tasks" in Path("run/report.html").read_text()
    assert not Path("run/charts/losses.png").exists()


def test_one_line_regroups_the_chart_in_which_the_cap_has_a_part(server):
    source = files.shipped("notebooks", "diagnose.ipynb").read_text()
    old, new = "group = None", r"group = \"category\""
    assert source.count(old) == 1
    Path("diagnose.ipynb").write_text(source.replace(old, new))
    server.answer = lambda body: completion("Let me think", "length")
    diagnose(benchmark="blink", categories="Counting,Jigsaw", count=2, skip="no_picture,caption,own_words")
    assert "The token cap costs it most" in opening()
    table = pd.read_csv("run/tables/losses.csv").query("cause == 'cut off'")
    assert dict(zip(table.category, table["share (points)"], strict=True)) == {"Counting": 100, "Jigsaw": 100}
    chart = Path("run/charts/losses.svg").read_text()
    assert all(label in chart for label in ("Counting", "Jigsaw", "cut off"))


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ({"skip": "facts"}, "rung to skip"),
        ({"coder": "openai:a", "reader": "openai:b"}, "give one of them"),
    ],
)
def test_mistakes_are_refused_before_any_request(server, parameters, words):
    assert words in diagnose(fails=True, **parameters).stderr
    assert not server.requests


def test_a_sweep_can_rehearse_it(server):
    Path("sweep.yaml").write_text("parameters: {limit: 2}\ngrid: {notebook: [diagnose], model: [openai:m]}")
    printed = benchlib_here("sweep", "sweep.yaml", "--dry-run").stdout
    assert "8 requests are still to be made" in printed
    assert "About 2 more" in printed  # those that need a description first
    assert not server.requests
