"""The notebook `robustness`, on models whose weaknesses are known."""

import base64
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from analysed import play
from commands import benchlib_here, flags
from loopback import images_of, prompt_of
from PIL import Image

import benchlib as bl
from benchlib.benchmarks.blink import markers


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ({"qualities": [0]}, "quality must be from 1 to 100"),
        ({"scales": [9]}, "scale must be from 0.01 to 4"),
        ({"labels": ["top"]}, "'top'"),
    ],
)
def test_a_change_that_cannot_be_made_is_refused(more, words):
    with pytest.raises(bl.BenchlibError, match=words):
        markers.styles(["red"], [5], **more)


@pytest.mark.slow
def test_the_notebook_finds_the_one_change_that_matters_and_shares_the_ablations_cache(server):
    bench = markers.load(categories="probe", count=8)
    small = {
        task.id: np.asarray(bl.images.to_pil(task.images[0]).resize((24, 24)), dtype=int) for task in bench
    }

    def answer(body):
        """The model `fussy` needs a red marker, and `first` always says A."""
        image = Image.open(io.BytesIO(base64.b64decode(images_of(body)[0].partition(",")[2])))
        task = min(bench, key=lambda task: np.abs(np.asarray(image.resize((24, 24))) - small[task.id]).sum())
        red, green, _ = np.asarray(image, dtype=int).T
        if body["model"] == "first":
            return "A"
        if (red - green).max() < 60:
            return "I see no marker."
        right = task.hidden["choices"]["ABCD".index(task.reference[1])]
        return prompt_of(body).partition(f". {right}\n")[0][-1]

    server.answer = answer
    play("marker_color", "run", model="openai:fussy", categories=["probe"], count=8)
    paid = len(server.requests)
    given = flags(model="openai:fussy", categories="probe", count=8, rivals="openai:first", out="run")
    done = benchlib_here("run", "robustness", *given)
    # The probe has no label, so moving that is no new request.
    assert len(server.requests) == 2 * 16 * 7 and paid == 2 * 16

    effects = pd.read_csv("run/tables/effects.csv").set_index(["model", "change"])
    assert list(effects.index[effects.real]) == [("openai:fussy", "color gray")]
    said = " ".join(done.stdout.split())
    assert "openai:fussy under color gray −100" in said
    assert "In the base style, openai:fussy leads openai:first by 75 (" in said
    assert "The lead turns under color gray, to openai:first by 25 (" in said
    assert Path("run/charts/effects.png").exists()


@pytest.mark.slow
def test_a_control_that_moves_the_score_is_in_the_finding(shared, server):
    data = shared / "blink" / "hub"
    released = markers.released(markers.load(data, "depth", limit=6))
    key = {bl.images.to_pil(task.images[0]).tobytes(): task.reference for task in released}

    def answer(body):
        """Right on the released photos alone."""
        image = bl.images.to_pil(base64.b64decode(images_of(body)[0].partition(",")[2]))
        return key.get(image.tobytes(), "I cannot see.")

    server.answer = answer
    few = {
        "radii": [5],
        "shapes": ["ring"],
        "labels": ["above"],
        "qualities": [],
        "scales": [],
        "rotate": False,
    }
    which = {"data": str(data), "categories": ["depth"], "limit": 6}
    play("robustness", "finding", model="openai:m", control=True, out="run", **few, **which)
    assert "openai:m under the control (redrawing alone) −100" in Path("run/finding.txt").read_text()
