"""The notebook `diagnose`, against a loopback server with planted abilities."""

import re
from pathlib import Path

import pandas as pd
import pytest
from analysed import play
from commands import benchlib_here, flags
from loopback import completion, images_of, prompt_of

import benchlib as bl

pytestmark = pytest.mark.slow
HOSTILE = "<script>alert(1)</script>"


def diagnose(until=None, **parameters):
    return play("diagnose", until, model="openai:m", out="run", **parameters)


def finding():
    return Path("run/finding.txt").read_text()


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
    given = flags(model="openai:m", out="run", data="twins", count=8, coder="openai:strong")
    done = benchlib_here("run", "diagnose", *given)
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
        play(notebook, "run", model="openai:m", data="twins", count=8, limit=2, **more)
    assert len(server.requests) == asked


def test_scenes_share_requests_with_the_single_notebooks(server):
    def answer(body):
        """It compares two distances if it is told them, and else says A."""
        metres = [float(number) for number in re.findall(r"([\d.]+) metres", prompt_of(body))]
        return "(B)" if metres and metres[1] < metres[0] else "(A)"

    server.answer = answer
    which = {"categories": ["Relative_Depth"], "limit": 4}
    play("caption_baseline", "run", model="openai:m", reader="openai:strong", **which)
    play("blink", "controls", model="openai:m", no_image=True, **which)
    server.requests.clear()
    diagnose("rungs", benchmark="BLINK", reader="openai:strong", **which)
    calls = bl.calls("run/picture", "run/no_picture", "run/caption_strong")
    assert calls.cached.all() and server.requests
    assert shares() == {"seeing": 0.5, "reasoning": 0}
    assert "cannot tell which loss is larger" in finding()
    assert len(pd.read_csv("run/tables/rungs.csv")) == 7


def test_basic_coding_shares_requests_with_blinkcode(server):
    solution = bl.load("blinkcode", ids="MBPP-V_s1")[0].reference
    server.answer = lambda body: (
        f"```python\n{solution}\n```" if "each box holds" in prompt_of(body) else "No."
    )
    play("blinkcode", "run", model="openai:m", categories=["MBPP-V"], rounds=1)
    diagnose("climb", benchmark="blinkcode", skip=["own_words"])
    assert shares() == {"seeing": 1 / 8, "reasoning": 7 / 8}
    assert bl.calls("run/picture").cached.sum() == 2
    assert not Path("run/own_words").exists()


def test_a_rung_that_the_data_cannot_give_is_named(server, shared):
    played = diagnose(data=str(shared / "humaneval_v/hub"), limit=3, skip=["own_words"])
    assert "cannot be split" in finding()
    assert re.search("The facts of 3 tasks .* are missing", played.ladder.notes[0])
    assert "losses" not in vars(played)


def test_one_line_regroups_the_chart_in_which_the_cap_has_a_part(server):
    server.answer = lambda body: completion("Let me think", "length")
    which = {"categories": ["Counting", "Jigsaw"], "count": 2, "skip": ["no_picture", "caption", "own_words"]}
    played = diagnose("chart", edit=("group = None", "group = 'category'"), benchmark="blink", **which)
    assert "The token cap costs it most" in finding()
    cut = played.losses.query("cause == 'cut off'").set_index("category").share
    assert cut.to_dict() == {"Counting": 1, "Jigsaw": 1}
    assert [label.get_text() for label in played.ax.get_yticklabels()] == ["Counting", "Jigsaw"]
    assert "cut off" in [text.get_text() for text in played.ax.get_legend().get_texts()]


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ({"skip": ["facts"]}, "rung to skip"),
        ({"coder": "openai:a", "reader": "openai:b"}, "give one of them"),
    ],
)
def test_mistakes_are_refused_before_any_request(server, parameters, words):
    with pytest.raises(bl.BenchlibError, match=words):
        diagnose(**parameters)
    assert not server.requests


def test_a_sweep_can_rehearse_it(server):
    Path("sweep.yaml").write_text("parameters: {limit: 2}\ngrid: {notebook: [diagnose], model: [openai:m]}")
    printed = benchlib_here("sweep", "sweep.yaml", "--dry-run").stdout
    assert "8 requests are still to be made" in printed
    assert "About 2 more" in printed  # those that need a description first
    assert not server.requests
