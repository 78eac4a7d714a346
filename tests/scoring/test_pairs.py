"""Paired differences, and effects, ranges and swaps over settings."""

import math

import numpy as np
import pandas as pd
import pytest

from benchlib import BenchlibError, compare

A, B = [1] * 10 + [0] * 2 + [1] * 8, [0] * 10 + [1] * 2 + [1] * 8


def side(scores, **columns):
    return pd.DataFrame({"task_id": range(len(scores)), "score": list(map(float, scores))}).assign(**columns)


def models(a=A, b=B, **columns):
    return pd.concat([side(a, model="a", run="ra", **columns), side(b, model="b", run="rb", **columns)])


def test_ten_against_two():
    [row] = compare.paired(models(), "model", "b").itertuples()
    assert (round(row.p, 4), row.only, row.only_baseline, row.tasks) == (0.0386, 10, 2, 20)
    assert (row.model, row.test, row.difference) == ("a", "exact McNemar", 0.4)
    half = 1.959964 * math.sqrt((14 / 22 - (8 / 22) ** 2) / 22)  # Bonett and Price
    assert (row.low, row.high) == pytest.approx((8 / 22 - half, 8 / 22 + half))


def test_copies_of_a_task_add_no_evidence():
    once = models().assign(cluster=lambda rows: rows.task_id)
    thrice = pd.concat([once.assign(task_id=once.task_id + 100 * n) for n in range(3)])
    table = compare.paired(thrice, "model", "b")
    assert table.test.item() == "clustered paired bootstrap"
    assert table.p.item() == pytest.approx(0.0386, abs=0.005)
    assert table.low.item() == pytest.approx(compare.paired(once, "model", "b").low.item())
    assert table.equals(compare.paired(thrice.sample(frac=1, random_state=0), "model", "b"))


def test_a_clear_graded_difference_survives_any_correction():
    assert compare.paired(models([0.75] * 200, [0.5] * 200), "model", "b").p.item() < 1e-20


def test_no_difference_has_an_interval_and_no_shared_task_has_no_test():
    [same] = compare.paired(models(A, A), "model", "b").itertuples()
    assert same.p == 1
    assert same.low < -0.1 < 0.1 < same.high
    [apart] = compare.paired(models([1, math.nan], [math.nan, 0]), "model", "b").itertuples()
    assert apart.tasks == 0
    assert math.isnan(apart.p_adjusted)


def test_the_benchmarks_own_average():
    rows = models([1, 0, 0, 0], [0] * 4, category=list("xyyy"))
    assert compare.paired(rows.assign(average="tasks"), "model", "b").difference.item() == 0.25
    assert compare.paired(rows.assign(average="categories"), "model", "b").difference.item() == 0.5


def test_holm():
    assert list(compare.holm([0.04, math.nan, 0.01, 0.03])) == pytest.approx(
        [0.06, math.nan, 0.03, 0.06], nan_ok=True
    )
    table = compare.paired(
        models(A + A, B + A, category=["x"] * 20 + ["y"] * 20), "model", "b", by="category"
    )
    assert list(table.p_adjusted.round(4)) == [0.0771, 1]


def test_other_settings_and_models_stay_apart():
    rows = pd.concat(
        side(scores, model=model, color=color, setting=f"color={color}, radius={radius}")
        for model in "mn"
        for radius, red, gray in ((5, B, A), (9, A, A))
        for color, scores in (("red", red), ("gray", gray))
    )
    table = compare.paired(rows, "color", "red")
    assert table[["model", "setting", "difference"]].values.tolist() == [
        [model, *rest] for model in "mn" for rest in (["radius=5", 0.4], ["radius=9", 0])
    ]


def test_mistakes():
    with pytest.raises(BenchlibError, match="Unknown model 'c'"):
        compare.paired(models(), "model", "c")
    with pytest.raises(BenchlibError, match="Several runs"):
        compare.paired(pd.concat([models(), side(A, model="b", run="again")]), "model", "b")


def results(scores, model="m"):
    """From a row for each task, with a column for each setting."""
    wide = pd.DataFrame(np.asarray(scores, dtype=float)).reset_index(names="task_id")
    return wide.melt("task_id", var_name="change", value_name="score").assign(model=model)


def test_noise_is_seldom_an_effect_and_a_planted_one_mostly_is():
    random = np.random.default_rng(0)
    alarms = beyond = found = 0
    for _ in range(20):
        frame = results(random.random((300, 8)) < 0.6)
        alarms += compare.effects(frame, "change", 0).real.any()
        spread = compare.ranges(frame, "change").iloc[0]
        beyond += spread.range > spread.noise_high
        planted = results(random.random((300, 8)) < [0.6, 0.45, *[0.6] * 6])
        found += compare.effects(planted, "change", 0).real[0]
    assert alarms <= 3 and beyond <= 3 and found >= 13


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
