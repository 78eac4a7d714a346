"""The notebooks `items` and `variants`, on runs whose truth is known."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from analysed import HOSTILE, finding, play, questions, solving, store
from commands import benchlib_here, flags
from scipy import stats

import benchlib as bl


@pytest.fixture
def methods():
    """The notebook's functions."""
    store("m", solving(range(5)))
    return play("items", until="correlation")


def test_a_task_that_was_not_measured_is_not_solved_by_none():
    store("a", solving(range(8)))
    store("b", lambda n: None if n in (0, 19) else solving(range(4))(n))
    store("c", solving(range(8)))
    played = play("items", until="ends")
    assert played.tasks.solved_by.value_counts().to_dict() == {
        "all": 3,
        "some": 4,
        "none": 11,
        "undecided": 2,
    }
    assert played.tasks.pass_rate[["q0", "q5", "q19"]].tolist() == [1, 2 / 3, 0]


def test_suspects_need_enough_votes_of_the_strongest_models():
    # On task 0 four strong models say C; on 1 three do and two fail; on 2 they differ; on 3 none answers.
    odd = ["CCB?", "CCC?", "CCD?", ["C", None, "B", "?"], ["A", None, "C", "?"]]
    for number, letters in enumerate(odd):
        store(f"strong{number}", lambda n, letters=letters: letters[n] if n < 4 else "A")
    store("strong0", lambda n: "C" if n < 2 else "A", out="again", name="other")
    for number in range(4):
        store(f"weak{number}", lambda n: "D")
    played = play("items", until="key")
    assert played.suspects[["task_id", "answer", "extracted"]].values.tolist() == [["q0", "(A)", "(C)"]]
    assert sorted(played.ranking.model[played.voters.index]) == [
        f"python:strong{number}" for number in range(5)
    ]


def test_other_keys_tasks_and_benchmarks_are_not_pooled():
    for name in "abc":
        store(name, solving(range(10)))
    store("corrected", solving(range(10)), questions(key={19: 1}))
    store("short", solving(range(10)), questions(5))
    bl.run(lambda task, ask: ask("?"), questions(), "baseline:random", out="runs/guess")
    bl.run(lambda task, ask: "?", bl.load("blink", limit=1), "baseline:random", out="runs/starter")
    played = play("items", until="ends")
    assert played.scores.shape == (20, 4)
    assert played.tasks.pass_rate["q19"] == 0  # B is right only by the other key
    notes = " ".join(played.found.notes)
    assert "Set `board` to read BLINK (starter tasks)" in notes
    assert "by `leave_out`: baseline:random" in notes
    assert "under 90% (`coverage`) of the 20 usual tasks: python:short" in notes
    assert "Left out 1 task that most runs lack, or whose content or key varies" in notes


def test_discrimination_leaves_out_the_task_and_its_variants(methods):
    scores = pd.DataFrame(np.random.default_rng(1).integers(2, size=(12, 9))).astype(float)
    clusters = pd.Series([0, 0, *range(2, 12)])
    found = methods.discrimination(scores, clusters)
    assert found[0] == pytest.approx(stats.pearsonr(scores.loc[0], scores.loc[2:].mean())[0])
    assert found[5] == pytest.approx(stats.pearsonr(scores.loc[5], scores.drop(5).mean())[0])
    expected = stats.pearsonr(scores.loc[5], scores.drop(5).mean()).confidence_interval()
    assert methods.fisher(found[5], 9) == pytest.approx(expected, abs=1e-4)

    noise = pd.DataFrame(np.random.default_rng(2).integers(2, size=(10, 3000))).astype(float)
    assert abs(methods.discrimination(noise, pd.Series(range(10))).mean()) < 0.03  # with the task, 0.32
    assert np.isnan(methods.fisher(1.0, 9)).all()


def test_blind_models_with_one_habit_are_read_against_luck():
    bench = questions(40, key={n: n % 4 for n in range(40)})
    store("seeing", lambda n: "ABCD"[n % 4], bench)
    for name in ("one", "two"):
        store(name, lambda n: "A", bench, name="blink_no_image")
    played = play("items", until="finding")
    assert len(played.ranking) == 1
    assert "every sample solves 10, where luck gives 10 ± 5" in finding("items")
    assert pd.read_csv("runs/items/tables/no-picture.csv")[["score (%)", "chance (%)"]].eq(25).all(axis=None)


def test_one_run_claims_no_vote_and_no_correlation():
    store("m", solving(range(5)), questions(categories=("Depth", "Jigsaw")))
    played = play("items")
    assert played.means.empty and played.related.empty
    assert finding("items").endswith("20 tasks, by how many of 1 entry solve them: all 5, none 15.\n")


def test_entries_that_are_all_alike_have_no_correlation():
    for name in "abcde":
        store(name, solving(range(5)), questions(categories=("Depth", "Jigsaw")))
    played = play("items", until="categories")
    assert played.tasks.discrimination.isna().all()
    assert played.related.empty


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ({"board": "MMMU"}, "Unknown board 'MMMU'"),
        ({"leave_out": ["blink"]}, "Every run of .* is left out by `leave_out`"),
        ({"no_picture": ["blink"]}, "Only runs without the picture"),
        ({"agreement": 80}, "agreement above 0.5 and at most 1"),
        ({"coverage": 90}, "coverage is a share"),
    ],
)
def test_bad_parameters_are_told(parameters, words):
    store("m", solving(range(5)))
    with pytest.raises(bl.BenchlibError, match=words):
        play("items", **parameters)


def test_runs_without_a_score_are_refused():
    store("m", lambda n: "A", questions(3, key=dict.fromkeys(range(3))))
    with pytest.raises(bl.BenchlibError, match=r"Every run of .* is left out for measuring under 90%"):
        play("items")


def test_variants_and_complexity():
    """Seed s has s decisions. Its first variant is solved if s < 4, and its second if s < 2."""
    tasks = [
        bl.Task(f"q{2 * s + v}", "", {}, reference="if x: pass\n" * s + "pass", cluster=f"seed{s}")
        for s in range(6)
        for v in range(2)
    ]

    def grader(task, reply, ask):
        return bl.Grade(bl.Status.CORRECT if reply.text == "A" else bl.Status.WRONG)

    bench = replace(bl.load("humaneval-v", limit=1), tasks=tasks, grader=grader)
    store("m", solving([0, 1, 2, 3, 4, 6]), bench, samples=2)
    played = play("variants")
    assert played.spread.values.tolist() == [[40.8, 0, 52.2]]  # the roots of 1/6, 0 and 3/11
    assert played.test.statistic == pytest.approx(stats.pearsonr(range(6), [1, 1, 0.5, 0.5, 0, 0])[0])
    code = "def f(x):\n    if x and x[0]:\n        return [y for y in x if y]\n    return []"
    assert played.cyclomatic(code) == 5
    assert np.isnan(played.cyclomatic("def ("))
    assert "suspects" not in vars(play("items"))


@pytest.mark.slow
def test_the_command_writes_a_report_that_opens_with_its_finding():
    bench = questions(36, categories=("Depth", "Jigsaw", HOSTILE))
    for number in range(6):
        store(f"m{number}{HOSTILE}", solving(range(1, 5 * number + 6)), bench)
    store(HOSTILE, solving(range(9)), bench, name="blink_no_image")
    done = benchlib_here("run", "items", *flags(runs="runs", strong=3), "--out", "items")
    assert "36 tasks, by how many of 6 entries solve them: all 5, none 6, some 25." in done.stdout
    report = Path("items/report.html").read_text()
    assert report.index("all 5, none 6") < report.index("<h2")
    assert "<script>alert" not in report
    pairs = pd.read_csv("items/tables/category-correlations.csv")
    assert len(pairs) == 3
    assert ((pairs.r_low > 0) & (pairs.r_low < pairs.r)).all()


@pytest.mark.slow
def test_the_real_humaneval_v_tasks(shared):
    folder = shared / "humaneval_v"
    bl.grade("humaneval-v", folder / "mimo-v2.5_V2C_sample_1.json", data=folder / "hub", out="runs/real")
    play("variants")
    assert "complexity is -0.39 (95% interval -0.82 to 0.32)" in finding("variants")
