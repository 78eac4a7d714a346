"""The demo's sentences are what the run measured, whatever the model does."""

import base64
import functools
import io
import re
from pathlib import Path

import numpy as np
import pytest
from analysed import finding, play
from commands import benchlib_here
from loopback import error, images_of, prompt_of
from PIL import Image

import benchlib as bl
from benchlib.benchmarks.blink import markers

pytestmark = pytest.mark.slow


def needs_red(probe, body):
    """Right from the facts and from a red marker. Otherwise it gives the next letter."""
    prompt = prompt_of(body)
    if "is marked?" not in prompt:
        return "No code."
    task = next(task for task in probe if task.fields["prompt"] in prompt)
    place = "ABCD".index(task.reference[1])
    for url in images_of(body):
        red, green, _ = np.asarray(
            Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))), dtype=int
        ).T
        place += (red - green).max() < 60
    return "ABCDA"[place]


def test_the_demo_opens_with_both_losses_links_its_reports_and_leaves_an_earlier_one_alone(server):
    server.answer = functools.partial(needs_red, markers.load(categories="probe", count=9, seed=1))
    tasks = bl.load("humaneval-v", ids=["w1"])
    bl.run(lambda task, ask: ask("Hello"), tasks, "baseline:reference", out="runs/demo/v2c")
    done = benchlib_here("demo", "--model", "openai:m", "--seed", 1)
    seeing, style = done.stdout.strip().split("\n")[:2]
    assert "openai:m loses 100 of 100 points to seeing (95% interval" in seeing
    assert style.startswith("The marker's style costs it 100 points (95% interval")
    assert "interval -" not in seeing + style
    assert done.stdout.count("not comparable with published") == 1 and "token cap" not in done.stdout
    assert set(bl.results("runs/demo-2").experiment) == {"v2c", "v2t2c", "gt_t2c", "picture", "facts"}
    links = re.findall(r'href="(\w+/report.html)"', Path("runs/demo-2/report.html").read_text())
    assert len(links) == 5 and all(Path("runs/demo-2", link).is_file() for link in links)
    assert len(bl.results("runs/demo")) == 1
    # The caps that suit a CPU would cut a hosted model off.
    assert all(
        body.get("max_tokens", body.get("max_completion_tokens", 100)) >= 100 for body in server.requests
    )


def test_a_model_without_an_effect_gets_none_and_lost_requests_are_no_loss(server):
    def answer(body):
        is_lost = images_of(body) and "Which digit" in prompt_of(body)
        return error(400, "Invalid image.") if is_lost else "A"

    server.answer = answer
    play("demo", "finding", model="openai:m", count=3, ids=["w1"])
    said = finding("demo")
    assert "loses 0 of 100 points to seeing" in said and "costs it 0 points" in said
    assert said.count("(95% interval -") == said.count("on 3 questions") == 2
