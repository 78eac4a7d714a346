"""Twin tasks as a data source: loading, grading in the sandbox, and the reports."""

import itertools
import math
import shutil
from pathlib import Path

import pandas as pd
import pytest

import benchlib as bl
from benchlib import benchmarks, files
from benchlib.benchmarks.humaneval_v import twins
from benchlib.scoring import stats

BORDER, DIAGONALS, CROSS = (f"shaded_sum-1-{rule}" for rule in ("border", "diagonals", "cross"))


def load(**options):
    return bl.load("humaneval-v", "twins", **options)


def fenced(code):
    return f"```python\n{code}\n```"


def run(bench, answer, **arguments):
    """The results of a model that replies with `answer(task)`."""

    def experiment(task, ask):
        return ask(task.id, *task.images)

    return bl.run(experiment, bench, lambda prompt, images: answer(bench[prompt]), **arguments)


def blind(bench):
    """Gives every twin the solution of its family's first."""
    return lambda task: fenced(next(other.reference for other in bench if other.cluster == task.cluster))


def results(scores, **columns):
    """A frame with these samples' scores for each task. A task's family of three is its first letter."""
    rows = [
        {"task_id": task, "cluster": task[0], "sample": sample, "score": score}
        for task, samples in scores.items()
        for sample, score in enumerate(samples)
    ]
    usual = {"model": "m", "experiment": "v2c", "round": 0, "family_size": 3, "misread_as": None}
    return pd.DataFrame(rows).assign(**usual | columns)


def check_misreadings(bench):
    for task, other in itertools.product(bench, bench):
        if task.cluster == other.cluster:
            grade = bench.grade(task, fenced(other.reference))
            expected = ("correct", None) if other is task else ("wrong", other.id)
            assert (grade.status, grade.extra.get("misread_as")) == expected, grade.detail
            assert other.id not in grade.detail


def test_each_reference_passes_its_own_tests_and_is_a_misreading_of_each_other_twin():
    check_misreadings(load(count=2, seed=2**32 - 1))


@pytest.mark.slow
def test_the_authors_rules_find_the_same_misreadings():
    check_misreadings(load(count=1, seed=5, protocol="upstream"))


@pytest.mark.parametrize("body", ["return 1", "return 1 / 0", "return ("])
def test_other_failures_are_no_misreadings(body):
    bench = load(count=1)
    grade = bench.grade(bench[0], fenced(f"def solution(grid):\n    {body}"))
    assert (grade.score, grade.extra) == (0, {})


def test_a_larger_count_adds_to_a_smaller_and_a_seed_gives_others():
    one, two, other = load(count=1), load(count=2, seed=0), load(count=1, seed=1)
    assert list(two)[: len(one)] == list(one)
    for task, fresh in zip(one, other, strict=True):
        assert task.id != fresh.id and task.cluster != fresh.cluster
        assert task.images != fresh.images and task.hidden["tests"] != fresh.hidden["tests"]
    again = load(count=19, ids=[BORDER, "shaded_sum-2-border"])
    assert again[0].images != again[1].images and again[0].cluster != again[1].cluster
    assert other.notes == [
        "These are generated twin tasks (seed 1): scores on them are not comparable with published scores."
    ]


def test_a_limit_splits_only_the_last_family():
    clusters = [task.cluster for task in load(count=3, limit=4)]
    assert clusters == ["shaded_sum-1"] * 3 + ["water-1"]
    chosen = load(categories="validation", limit=4)
    assert [task.cluster for task in chosen] == ["symmetry-1"] * 3 + ["ordering-1"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(({"count": bad}, "count must be a whole number from 1 to 360") for bad in (0, 361, 1.5, "3", True)),
        *(({"seed": bad}, "seed must be a whole number from 0 to 4,294,967,295") for bad in (-1, 2**32, "a")),
        ({"limit": 0}, "limit must be a whole number"),
        ({"count": 1, "ids": "shaded_sum-1-bordr"}, f"Did you mean '{BORDER}'"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(bl.BenchlibError, match=message):
        load(**options)


@pytest.mark.parametrize(("data", "options"), [("starter", {"count": 3}), ("hub", {"seed": 0})])
def test_other_data_takes_no_count_or_seed(data, options):
    with pytest.raises(
        bl.BenchlibError, match=f"count and seed are for generated twins, not the tasks in '{data}'"
    ):
        bl.load("humaneval-v", data, **options)


def test_a_folder_called_twins_is_read_first():
    shutil.copytree(files.shipped("data", "humaneval_v", "starter"), "twins")
    bench = load(ids="w1")
    assert bench.notes == []
    assert twins.families(run(bench, lambda task: task.reference)).empty
    with pytest.raises(bl.BenchlibError, match="not the tasks in 'twins'"):
        load(seed=1)


def test_a_run_called_twins_is_not_taken_for_data():
    bench = load(count=1)
    run(bench, blind(bench), out="twins")
    assert list(load(count=1)) == list(bench)


def test_the_column_is_there_when_nothing_was_misread():
    bench = load(count=1)
    frame = run(bench, lambda task: task.reference)
    assert frame.score.tolist() == [1, 1, 1]
    assert frame.misread_as.isna().all()
    assert "<img" not in twins.misreadings(frame, bench).markup


@pytest.mark.parametrize("protocol", ["kit", pytest.param("upstream", marks=pytest.mark.slow)])
def test_a_twin_that_was_left_out_is_still_found_and_shown(protocol):
    whole, bench = load(count=1), load(ids=CROSS)
    run(bench, blind(whole), out="run")
    frame = bl.grade("humaneval-v", "run", protocol=protocol)
    assert frame.misread_as.tolist() == [BORDER]
    assert twins.misreadings(frame, bench) == twins.misreadings(frame, whole)
    assert twins.families(frame)[["families", "left_out", "blind_ceiling"]].values.tolist() == [[0, 1, 1]]


@pytest.mark.slow
def test_exported_predictions_are_graded_by_their_ids_alone():
    bench = load(count=1, seed=4)
    frame = run(bench, blind(bench), out="run", name="v2c")
    benchmarks.replies("humaneval-v").EXPORTS["upstream"](Path("run"), Path("out"))
    for data in (None, "twins"):
        graded = bl.grade("humaneval-v", "out", data=data)
        assert graded.misread_as.dropna().tolist() == frame.misread_as.dropna().tolist() == [bench[0].id] * 2


def test_a_blind_model_reaches_the_ceiling_and_gets_no_family_right():
    bench = load(count=1)
    frame = run(bench, blind(bench))
    [row] = twins.families(frame).to_dict("records")
    assert row["mean"] == row["blind_ceiling"] == pytest.approx(1 / 3)
    assert (row["all_right"], row["families"], row["misread"]) == (0, 1, 2)


def test_a_family_with_an_unmeasured_twin_is_left_out_whatever_the_others_scored():
    scores = {"a1": [1], "a2": [1], "a3": [1], "b1": [1], "b2": [0], "b3": [1]}
    scores |= {"c1": [1], "c2": [1], "c3": [math.nan], "d1": [0], "d2": [math.nan], "d3": [math.nan]}
    [row] = twins.families(results(scores)).to_dict("records")
    assert (row["all_right"], row["low"], row["high"]) == stats.interval([1, 0], ["a", "b"])
    assert (row["families"], row["left_out"]) == (2, 2)
    assert (row["mean"], row["blind_ceiling"]) == pytest.approx((7 / 9, 4 / 9))


def test_nothing_measured_gives_no_figure():
    frame = results({"a1": [math.nan]})
    assert twins.families(frame)[["mean", "all_right", "blind_ceiling"]].isna().all(axis=None)


def test_samples_multiply_and_models_and_rounds_stay_apart():
    scores = {"a1": [1, 0], "a2": [0, 1], "a3": [1, math.nan]}
    frame = pd.concat([results(scores), results(scores, round=1), results({"a1": [1]}, model="other")])
    table = twins.families(frame).set_index(["model", "round"])
    assert table.loc["m"].all_right.tolist() == [0.25, 0.25]
    assert table.loc["m"].blind_ceiling.isna().tolist() == [False, True]
    assert table.loc["other"].families.tolist() == [0]


def test_every_misreading_has_a_card_and_it_is_escaped():
    bench = load(count=1)
    frame = run(bench, lambda task: blind(bench)(task)[:-3] + 'NOTE = "<script>"\n```', name="<i>text</i>")
    page = twins.misreadings(frame, bench).markup
    assert page.count("<img") == 4
    assert bench[DIAGONALS].hidden["rule"] in page and "NOTE" in page
    assert "<script" not in page and "<i>" not in page


def test_other_data_has_no_column_table_or_cards():
    bench = bl.load("humaneval-v", limit=1)
    frame = run(bench, lambda task: "No idea.")
    assert "misread_as" not in frame
    assert twins.families(frame).empty
    assert twins.misreadings(frame, bench).markup == ""
