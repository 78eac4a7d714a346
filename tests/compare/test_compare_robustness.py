"""Effects, ranges and swaps over settings, and the notebook that reports them."""

import base64
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import benchlib_here, flags
from loopback import images_of, prompt_of
from PIL import Image

import benchlib as bl
from benchlib import compare
from benchlib.benchmarks.blink import markers


def results(scores, model="m"):
    """From a row for each task, with a column for each setting."""
    wide = pd.DataFrame(np.asarray(scores, dtype=float)).reset_index(names="task_id")
    return wide.melt("task_id", var_name="change", value_name="score").assign(model=model)


def test_noise_is_seldom_an_effect_and_a_planted_one_mostly_is():
    random = np.random.default_rng(0)
    alarms = beyond = found = 0
    for _ in range(60):
        frame = results(random.random((300, 8)) < 0.6)
        alarms += compare.effects(frame, "change", 0).real.any()
        spread = compare.ranges(frame, "change").iloc[0]
        beyond += spread.range > spread.noise_high
        planted = results(random.random((300, 8)) < [0.6, 0.45, *[0.6] * 6])
        found += compare.effects(planted, "change", 0).real[0]
    assert alarms <= 6 and beyond <= 6 and found >= 40


def test_a_model_that_never_changes_its_answer_has_no_range_and_no_noise():
    [row] = compare.ranges(results([[1, 1, 1], [0, 0, 0]] * 10), "change").itertuples()
    assert (row.range, row.noise, row.noise_high, row.worst_case) == (0, 0, 0, 0.5)


def test_a_lost_request_is_left_out_of_ranges_and_effects():
    frame = results([[1, 1, np.nan], [1, 0, np.nan], [1, np.nan, np.nan]])
    effects = compare.effects(frame, "change", 0)
    assert list(effects.tasks) == [2, 0] and effects.difference[0] == -0.5 and not effects.real.any()
    [row] = compare.ranges(frame, "change").itertuples()
    assert row.tasks == 0 and np.isnan(row.range)


def test_copies_of_one_question_are_no_more_evidence_than_it_is():
    frame = results([[1, 0]] * 40)
    assert compare.effects(frame, "change", 0).real.item()
    frame["cluster"] = frame.task_id % 2
    assert not compare.effects(frame, "change", 0).real.item()
    assert compare.ranges(frame, "change").noise_high.item() == 1


@pytest.mark.parametrize(("differing", "really"), [(2, False), (30, True)])
def test_a_swap_is_real_only_if_each_model_leads_beyond_doubt(differing, really):
    same = [[1, 1]] * 50
    frame = pd.concat([results([[1, 0]] * differing + same, "a"), results([[0, 1]] * differing + same, "b")])
    [row] = compare.swaps(frame, "change").itertuples()
    assert (row.most_under, row.least_under, row.in_scores, row.really) == (0, 1, True, really)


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
    bench = markers.load(categories="probe", count=12)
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
    settings = flags(model="openai:fussy", categories="probe", count=12)
    benchlib_here("run", "marker_color", *settings)
    paid = len(server.requests)
    done = benchlib_here("run", "robustness", *settings, *flags(rivals="openai:first", out="run"))
    # The probe has no label, so moving that is no new request.
    assert len(server.requests) == 2 * 24 * 7 and paid == 2 * 24

    effects = pd.read_csv("run/tables/effects.csv").set_index(["model", "change"])
    assert list(effects.index[effects.real]) == [("openai:fussy", "color gray")]
    assert list(effects.answers_changed[:, "choices rotated"]) == [0, 100]
    assert "Real effects: color gray (-100" in done.stdout
    assert Path("run/charts/effects.png").exists()
