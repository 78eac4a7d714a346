"""Scores, intervals, and the charts and tables made of them."""

import itertools
import math
import runpy
import shutil
import subprocess
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

import benchlib as bl
from benchlib.scoring import stats
from benchlib.showing import saver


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


SIMULATION = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "coverage.py"))
DESIGNS = [
    "HumanEval-V, 1 sample",
    "HumanEval-V, 6 samples",
    "BLINK, mean of 14 categories",
    "BLINK, limit 28",
    "BlinkCode, mean of 9 types",
]


@pytest.mark.slow
@pytest.mark.parametrize("name", DESIGNS)
def test_intervals_cover_the_truth_and_tests_keep_their_level(name):
    design = SIMULATION["DESIGNS"][name]
    assert 0.93 <= SIMULATION["coverage"](design, 200).mean() <= 0.97
    false_alarms, covered = SIMULATION["paired"](design, 40)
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


def test_bars_are_sorted_and_as_long_as_the_scores():
    table = bl.score(frame({"a": [0, 1], "b": [1, 1]}, category=["$\\x", "$\\x", "y$", "y$"]), by="category")
    ax = bl.plot.scores(table, published=pd.DataFrame({"model": ["theirs"], "score": [0.75]}))
    ax.figure.canvas.draw()
    assert [bar.get_width() for bar in ax.patches] == [100, 75, 50]
    assert ax.get_yticklabels()[1].get_text() == "theirs"
    plt.close(ax.figure)


def test_text_stays_text_in_tables():
    table = pd.DataFrame({"=a": ["=cmd()", "<b>|\\input{x}_50%"], "n": [-1.5, 2]})
    assert saver.csv(table).splitlines()[:2] == ["'=a,n", "'=cmd(),-1.5"]
    assert r"\<b\>\|\\input" in saver.markdown(table)
    assert r"\textbackslash{}input\{x\}\_50\%" in saver.latex(table)


def test_a_column_has_one_number_of_decimals():
    table = pd.DataFrame({"score": [60.0, 54.6, math.nan], "cost": [12345.67, 1, 2]})
    assert saver.as_text(table, str)[1:] == [["60.0", "12345.67"], ["54.6", "1.00"], ["", "2.00"]]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
@pytest.mark.slow
def test_latex_tables_compile_whatever_they_hold():
    texts = [
        r"\input{absent}\undefined",
        "[1pt]",
        "*^^5c %#&$~",
        "é ñ 中 🙂 \x00\x1b þ · − “x”",
        "x" * 50_000,
    ]
    table = pd.DataFrame({"a_b": [*texts, "".join(map(chr, range(32, 127)))]})
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    Path("t.tex").write_text(start + saver.latex(table) + r"\end{document}", encoding="ascii")
    done = subprocess.run(
        ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "t"], capture_output=True
    )
    assert done.returncode == 0, done.stdout[-800:]
    assert r"\'{e} \~{n} (U+4E2D)" in saver.latex(table)
