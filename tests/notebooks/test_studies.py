"""`thresholds` and `remedies`, through papermill, against loopback models with planted abilities."""

import base64
import json
import random
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import benchlib_here, flags, run_notebook
from loopback import completion, images_of, prompt_of
from PIL import Image

import benchlib as bl
from benchlib import markers

pytestmark = pytest.mark.slow


def pixels_of(url):
    return np.asarray(bl.images.to_pil(base64.b64decode(url.partition(",")[2]))).astype(int)


def write_set(count):
    """Stripes, with questions that carry their own key, so that a scripted model can choose to be right."""
    Image.fromarray(np.tile(np.uint8([0] * 8 + [255] * 8), (48, 4))).save("stripes.png")
    rows = [{"question": f"Number {n}, key {'AB'[n % 2]}?", "answer": "AB"[n % 2]} for n in range(count)]
    pd.DataFrame(rows).assign(image="stripes.png", A="one", B="two").to_csv("set.csv", index=False)
    return {"benchmark": "mcq", "data": "set.csv"}


def key_of(body):
    return re.search(r"key (\w)", json.dumps(body["messages"][0]))[1]


def table(folder, name):
    return pd.read_csv(folder / "tables" / f"{name}.csv")


def test_a_markers_contrast_has_a_threshold_for_a_model_that_looks(server):
    keys = {task.fields["prompt"]: task.reference for task in markers.load(categories="probe", count=12)}

    def answer(body):
        pixels = pixels_of(*images_of(body))
        sees = body["model"] == "looks" and (pixels[..., 0] - pixels[..., 1]).max() > 0.14 * 255
        return keys[prompt_of(body)] if sees else "(A)"

    server.answer = answer
    folder = run_notebook("thresholds", model="openai:looks", rivals="openai:blind", count=12)
    looks, blind = table(folder, "thresholds").itertuples()
    assert 0.05 < looks.low < 0.14 < looks.high < 0.3 and np.isnan(blind.threshold)
    assert "openai:looks is halfway" in (folder / "finding.txt").read_text()
    assert (folder / "charts/thresholds.png").exists()


@pytest.mark.parametrize(
    ("axis", "between"), [("blur", (2, 4)), ("resolution", (4, 16)), ("noise", (60, 400))]
)
def test_a_pictures_axes_change_nothing_but_its_information(axis, between, server):
    settings = write_set(20) | ({"levels": "2,4,16,32,100"} if axis == "resolution" else {})
    clean, shapes = np.asarray(Image.open("stripes.png")), set()

    def answer(body):
        pixels = pixels_of(*images_of(body))
        shapes.add(pixels.shape)
        return key_of(body) if abs(pixels[..., 0] - clean).mean() < 70 else "A"

    server.answer = answer
    [found] = table(
        run_notebook("thresholds", model="openai:m", axis=axis, **settings), "thresholds"
    ).itertuples()
    assert between[0] < found.threshold < between[1] and shapes == {(48, 64, 3)}


@pytest.mark.parametrize(
    ("settings", "told"), [({"benchmark": "vqa"}, "no markers"), ({"levels": "0.5,1,2"}, "opacity")]
)
def test_a_study_that_cannot_work_asks_nothing(settings, told, server):
    done = benchlib_here("run", "thresholds", *flags(model="openai:m", count=1, **settings), fails=True)
    assert told in done.stderr and not server.requests


def test_remedies_finds_that_only_the_zoom_helps(server):
    def answer(body):
        if "tools" not in body:
            return "A"
        if len(body["messages"]) > 3:
            return key_of(body)
        edges = {"left": 0, "top": 0, "right": 0.5, "bottom": 50 if len(body["messages"]) == 1 else 0.5}
        call = {
            "id": "c",
            "type": "function",
            "function": {"name": "zoom_in", "arguments": json.dumps(edges)},
        }
        return completion(None, "tool_calls", tool_calls=[call])

    server.answer = answer
    settings = write_set(30) | {"model": "openai:m"}
    assert (
        "Not counted to the end" in benchlib_here("run", "remedies", *flags(**settings), "--dry-run").stdout
    )
    folder = run_notebook("remedies", "--prices", "{openai:m: {input: 1, output: 2}}", **settings)
    gains = table(folder, "gains").set_index("experiment")
    assert gains["difference (points)"].to_dict() == {"steps": 0, "larger": 0, "vote": 0, "zoom": 50}
    assert gains.real.tolist() == [False, False, False, True]
    prices = table(folder, "prices").set_index("experiment")
    assert prices["tokens a question"].tolist() == [18, 18, 18, 90, 54]
    assert prices.tokens.sum() == 18 * len(server.requests)
    assert prices.cost.sum() == pytest.approx(25e-6 * len(server.requests))
    assert "from the zoom on 30 of 30" in (folder / "report.html").read_text()
    assert {pixels_of(*images_of(body)).shape[1] for body in server.requests} == {64, 128, 768}


def test_remedies_finds_what_a_vote_gives_a_model_that_is_right_seven_times_in_ten(server):
    luck = random.Random(0)
    server.answer = lambda body: key_of(body) if luck.random() < 0.7 else "AB".replace(key_of(body), "")
    folder = run_notebook("remedies", model="openai:m", remedies="vote", concurrency=1, **write_set(400))
    [gain] = bl.compare.paired(bl.results(folder), "experiment", "plain").itertuples()
    assert 0 < gain.low < 0.837 - 0.7 < gain.high  # 83.7% is the chance of three or more in five
    assert table(folder, "prices").tokens.sum() == 18 * len(server.requests) == 18 * 400 * 6
    assert "vote 5.0" in Path(folder, "finding.txt").read_text()
