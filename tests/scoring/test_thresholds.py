"""`compare.thresholds` on planted curves. benchmarks/thresholds.py has the long simulation."""

import math
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import benchlib as bl

SIMULATION = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "thresholds.py"))
WORLDS = SIMULATION["WORLDS"]


def planted(name="usual", seed=0):
    return SIMULATION["simulated"](WORLDS[name], np.random.default_rng(seed))


def fit(frame, **options):
    return bl.compare.thresholds(frame, "level", **{"chance": 0.25} | options).iloc[0]


@pytest.mark.parametrize("name", ["usual", "falling"])
def test_the_interval_holds_a_planted_threshold(name):
    found = SIMULATION["measured"](WORLDS[name], runs=150, seed=0)
    assert found["both"] >= 0.93 and found["median span"] < 2.5


@pytest.mark.parametrize("name", ["blind, guessing", "blind, above chance", "beyond the levels"])
def test_no_estimate_without_a_drop(name):
    assert SIMULATION["measured"](WORLDS[name], runs=40, seed=0)["estimated"] == 0


@pytest.mark.parametrize(
    ("score", "rises", "ends"),
    [(1, None, (0, 1)), (0, None, (32, math.inf)), (1, False, (32, math.inf)), (0, False, (0, 1))],
)
def test_levels_that_miss_the_drop_give_a_bound(score, rises, ends):
    found = fit(planted().assign(score=score), chance=0, rises=rises)
    assert math.isnan(found.threshold) and (found.low, found.high) == pytest.approx(ends, rel=0.6)


def test_copies_of_a_task_add_no_certainty():
    frame = planted()
    samples = pd.concat([frame] * 3)
    variants = pd.concat(frame.assign(task_id=frame.task_id + 100 * copy) for copy in range(3))
    for copies in (samples, variants):
        assert (fit(copies).low, fit(copies).high) == pytest.approx((fit(frame).low, fit(frame).high))


def test_what_was_not_measured_is_not_wrong():
    frame = planted()
    lacking = (frame.level == 32) & (frame.task_id < 40)
    found = fit(frame.assign(score=frame.score.mask(lacking)))
    assert found.not_measured == 40 and found.threshold == fit(frame[~lacking]).threshold
    assert math.isnan(fit(frame.assign(score=math.nan)).threshold)


def test_models_and_other_settings_are_kept_apart_and_runs_of_one_level_are_joined():
    frame = planted()
    sides = [frame.assign(color="red"), frame.assign(color="gray", level=frame.level * 10)]
    both = pd.concat(sides).assign(
        setting=lambda rows: "color=" + rows.color + ", level=" + rows.level.astype(str)
    )
    found = bl.compare.thresholds(pd.concat([both, both.assign(model="n")]), "level", chance=0.25)
    assert found.setting.tolist() == ["color=red", "color=gray"] * 2
    assert found.threshold[1] == pytest.approx(10 * found.threshold[0])
    assert fit(frame.assign(run=frame.level.astype(str))).threshold == fit(frame).threshold


def test_a_level_of_zero_is_one_end_of_the_curve():
    frame = planted("falling")
    found = fit(frame.assign(level=frame.level.replace(1, 0)))
    assert found.low < 6 < found.high and found.slope < 0


@pytest.mark.parametrize(("level", "chance"), [("red", 0.25), (-1, 0.25), (4, 0.25), (None, 25)])
def test_what_cannot_be_fitted_is_refused(level, chance):
    with pytest.raises(bl.BenchlibError, match=r"level must|chance is"):
        fit(planted().assign(level=level) if level else planted(), chance=chance)
