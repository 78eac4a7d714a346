"""Scores, intervals, and the charts and tables made of them."""

import itertools
import math
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

import benchlib as bl
from benchlib.scoring import stats


def frame(tasks, **columns):
    rows = [
        {"task_id": task, "sample": n, "score": s}
        for task, scores in tasks.items()
        for n, s in enumerate(scores)
    ]
    return pd.DataFrame(rows).assign(**{"model": "m", **columns})


def test_pass_at_k():
    assert list(bl.score(frame({"a": [1, 0, 0, 0, 0, 0]}), k=[1, 3]).score) == pytest.approx([1 / 6, 0.5])
    with pytest.warns(UserWarning, match="pass@3 is undefined with 2 samples"):
        assert math.isnan(bl.score(frame({"a": [1, 0]}), k=3).score.item())
    with pytest.warns(UserWarning, match="undefined"):
        assert math.isnan(bl.pass_at_k(2, 1, 3))


@pytest.mark.parametrize("k", range(1, 8))
def test_pass_at_k_is_the_share_of_subsets_that_pass(k):
    for correct in range(8):
        subsets = list(itertools.combinations([1] * correct + [0] * (7 - correct), k))
        assert bl.pass_at_k(7, correct, k) == pytest.approx(np.mean([any(subset) for subset in subsets]))


@pytest.mark.parametrize("correct", [0, 6, 10])
def test_independent_tasks_get_wilsons_interval(correct):
    row = bl.score(frame({task: [task < correct] for task in range(10)})).iloc[0]
    assert (row.low, row.high) == pytest.approx(tuple(binomtest(correct, 10).proportion_ci(method="wilson")))


def test_copies_add_no_certainty():
    once = frame({task: [task % 3 == 0] for task in range(20)})
    resampled = frame({task: [task % 3 == 0] * 6 for task in range(20)})
    variants = pd.concat(
        [once.assign(cluster=once.task_id, task_id=once.task_id + 100 * n) for n in range(3)]
    )
    for copies in (resampled, variants):
        assert bl.score(copies).high.item() == pytest.approx(bl.score(once).high.item())


SIMULATION = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "coverage.py"))
DESIGNS = ["HumanEval-V, 6 samples", "BLINK, limit 28", "BlinkCode, mean of 9 types"]


@pytest.mark.slow
@pytest.mark.parametrize("name", DESIGNS)
def test_intervals_cover_the_truth_and_tests_keep_their_level(name):
    design = SIMULATION["DESIGNS"][name]
    assert 0.93 <= SIMULATION["coverage"](design, 100).mean() <= 0.97
    false_alarms, covered = SIMULATION["paired"](design, 25)
    assert false_alarms < 0.08
    assert covered > 0.92
    for score in (0, 1):
        _, low, high = stats.interval(np.full(len(design.clusters), score), design.clusters, design.strata)
        assert low <= score <= high
        assert high - low > 0.001


def test_rows_that_could_only_fail_have_no_score():
    rows = frame({"a": [1], "b": [0], "c": [math.nan]}, one_sided=[None, True, True])
    assert bl.score(rows)[["score", "not_measured"]].values.tolist() == [[1, 2]]


def test_what_was_not_measured_is_never_wrong():
    table = bl.score(frame({"a": [1, math.nan, 1], "b": [math.nan] * 3, "c": [0, 0, 0]}), k=[1, 3])
    assert table[["score", "tasks", "not_measured", "left_out"]].values.tolist() == [
        [0.5, 2, 4, 1],
        [0, 1, 4, 2],
    ]


def test_unmeasured_samples_leave_a_range_open():
    half = frame({task: [1, math.nan] for task in range(10)})
    assert bl.score(half)[["score", "at_least", "at_most"]].values.tolist() == [[1, 0.5, 1]]
    assert "at_least" not in bl.score(half.dropna())
    macro = frame({"a": [1], "b": [1], "c": [math.nan]}, category=list("xxy"), average="categories")
    assert bl.score(macro)[["at_least", "at_most", "lacks"]].values.tolist() == [
        [0.5, 1, "1 of 3 tasks and 1 of 2 categories (y)"]
    ]


@pytest.mark.parametrize("seed", range(4))
def test_the_open_range_holds_the_score_whatever_the_unmeasured_samples_were(seed):
    random = np.random.default_rng(seed)
    whole = frame({task: random.integers(2, size=4).astype(float) for task in range(12)})
    whole = whole.assign(category=whole.task_id % 5, average=["tasks", "categories"][seed % 2])
    part = bl.score(whole.assign(score=whole.score.mask(random.random(len(whole)) < 0.2)), k=[1, 2])
    truth = bl.score(whole, k=[1, 2]).score
    assert (part.at_least - 1e-9 <= truth).all() and (truth <= part.at_most + 1e-9).all()


@pytest.mark.parametrize("values", [[0.5, 12.0], [-1, 0], ["yes", "no"]])
def test_a_column_that_is_no_score_is_refused(values):
    with pytest.raises(bl.BenchlibError, match="outside 0 to 1"):
        bl.score(frame({"a": [1], "b": [0]}, length=values), column="length")


@pytest.mark.parametrize("column", ["cost", "output_tokens", "reply_length"])
def test_an_amount_is_no_score_even_where_it_is_small(column):
    with pytest.raises(bl.BenchlibError, match="no score"):
        bl.score(frame({"a": [1], "b": [0]}, **{column: [0.002, 1]}), column=column)


def test_a_task_without_a_cluster_is_its_own():
    rows = frame({task: [task % 2] for task in range(6)})
    clustered = rows.assign(cluster=["x", "x", None, None, math.nan, None])
    named = rows.assign(cluster=["x", "x", "c", "d", "e", "f"])
    assert bl.score(clustered).equals(bl.score(named))
    assert bl.score(rows.assign(cluster=None)).equals(bl.score(rows))


def test_averages_and_lists():
    rows = frame(
        {"a": [1], "b": [1], "c": [0]},
        category=list("xxy"),
        average="categories",
        aspect=[["p", "q"], [], ["q"]],
    )
    assert bl.score(rows).score.item() == 0.5
    assert bl.score(rows, average="tasks").score.item() == pytest.approx(2 / 3)
    assert bl.score(rows, by="aspect")[["aspect", "score"]].values.tolist() == [["p", 1], ["q", 0.5]]


def test_runs_are_never_merged():
    both = pd.concat([frame({"a": [1]}, run="first"), frame({"a": [0]}, run="second")])
    assert bl.score(both)[["run", "score"]].values.tolist() == [["first", 1], ["second", 0]]
