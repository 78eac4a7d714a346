"""The notebook `checkpoints`, on runs whose truth is known."""

import itertools
import json
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from analysed import HOSTILE, finding, play, questions, solving, store
from commands import benchlib_here, flags

import benchlib as bl
from benchlib import compare, files


def checkpoint(step, solved, model=None, tags=None, **more):
    letter = solved if callable(solved) else solving(solved)
    store(model or f"at{step}", letter, tags={"step": step, **(tags or {})}, **more)


def lines(**parameters):
    return play("checkpoints", "method", **parameters).curve.groupby("line").step.agg(list).to_dict()


def test_steps_are_sorted_as_numbers_paired_and_corrected():
    for step, solved in {"1000": range(2, 14), 200: range(4), 30: range(2)}.items():
        checkpoint(step, solved)
    store("untagged", solving(range(20)))
    played = play("checkpoints")
    assert played.curve[["step", "score"]].values.tolist() == [[30, 0.1], [200, 0.2], [1000, 0.6]]
    pairs = played.pairs.set_index(["baseline", "step"])
    assert pairs.p[200, 1000] == pytest.approx(158 / 4096)  # 10 gained and 2 lost
    assert pairs.differs.to_dict() == {(30, 200): False, (30, 1000): True, (200, 1000): False}
    assert played.churn[["gained", "lost"]].values.tolist() == [[0.1, 0], [0.5, 0.1]]
    assert "from 10.0% to 60.0%" in finding("checkpoints")
    assert "from 30 to 1000 (+50.0 points): 1 of 3 pairs." in finding("checkpoints")
    assert played.churn.noise.isna().all()
    assert played.found.notes == ["Left out for lack of the tag step: python:untagged."]
    assert played.changed.index.get_level_values("task_id")[:2].tolist() == ["q0", "q1"]


def test_a_step_that_collapses_is_named():
    for step, count in enumerate([28, 28, 8, 28], 1):
        checkpoint(step, range(count), bench=questions(40))
    play("checkpoints", until="finding")
    assert "lowest at step 3 (20.0%)" in finding("checkpoints")
    assert "1 to 3 (-50.0 points), 2 to 3 (-50.0 points), 3 to 4 (+50.0 points): 3 of 6" in finding(
        "checkpoints"
    )


def test_one_line_regroups_the_main_chart():
    bench, experiments = questions(categories=("Depth", "Jigsaw")), ["blink", "other"]
    for name in experiments:
        checkpoint(1, [0], bench=bench, name=name, out=f"{name}1")
        checkpoint(2, [0, 1, 2, 4], bench=bench, name=name, out=f"{name}2")
    ax = play("checkpoints", "curve", edit=('group = "line"', 'group = "category"')).ax
    names = [text.get_text() for text in ax.get_legend().get_texts()]
    assert names == [f"{name} · {category}" for name in experiments for category in ("Depth", "Jigsaw")]
    drawn = [list(line.get_ydata()) for line in ax.lines[: len(names)]]
    assert drawn == [[0.1, 0.3], [0, 0.1]] * len(experiments)


def test_what_was_not_measured_is_not_lost():
    checkpoint(1, range(10))
    checkpoint(2, lambda n: None if n == 0 else solving(range(10))(n))
    checkpoint(3, lambda n: None if n % 4 == 1 else "A")
    played = play("checkpoints", until="churn")
    assert played.curve.score.tolist() == [9 / 19] * 2
    assert played.churn.lost.tolist() == [0]
    assert played.notes[-1] == "Left out 1 task that some step has not measured."
    assert "under 90% (`coverage`) of the 20 usual tasks: python:at3" in played.found.notes[0]


def test_unmeasured_samples_leave_a_range_open():
    checkpoint(1, range(20), samples=2)
    answers = itertools.cycle(["A", None])
    checkpoint(2, lambda n: next(answers), samples=2)
    played = play("checkpoints", until="churn", coverage=0.5)
    assert "at step 2 open from 50.0% to 100.0%" in finding("checkpoints")
    assert played.churn.lost.item() == 0


def test_runs_with_other_seeds_measure_the_noise():
    for step in (1, 2):
        checkpoint(step, range(10), out=f"{step}a", seed=0)
        checkpoint(step, range(2, 12), out=f"{step}b", seed=100)
    played = play("checkpoints", until="churn")
    assert played.churn[["churn", "noise"]].values.tolist() == [[0.1, 0.2]]
    assert played.churn.difference.item() == -0.1


def test_copies_from_the_cache_are_neither_repeats_nor_steps(server):
    server.answer = lambda body: "A"
    for folder, step in {"a": 1, "b": 1, "c": 2, "d": 2}.items():
        bl.run(
            lambda task, ask: ask(task.id),
            questions(5),
            "openai:m",
            out=f"runs/{folder}",
            tags={"step": step},
        )
    played = play("checkpoints", until="churn")
    assert len(server.requests) == 10  # a server of one's own is asked again for each step
    assert played.churn.noise.isna().all()
    assert played.curve.samples.tolist() == [5, 5]
    assert "gave the same replies at several steps" in played.notes[-1]


@pytest.mark.parametrize("edit", ["source", "flag", "text", "first release"])
def test_runs_of_one_step_whose_methods_differ_are_never_pooled(edit, server):
    def run(out, step, careful=False, opening="Look."):
        def plain(task, ask):
            reply = ask(opening, task.id)
            return ask("Sure?", after=reply) if careful else reply

        def edited(task, ask):
            return ask(opening, task.id)

        method = edited if out == "b" and edit in ("source", "first release") else plain
        bl.run(method, questions(5), "openai:m", name="quiz", out=f"runs/{out}", tags={"step": step})

    run("a", 1)
    run("later", 2)
    run("b", 1, **{"flag": {"careful": True}, "text": {"opening": "See."}}.get(edit, {}))
    if edit == "first release":  # it stored only a hash of the source
        for path in Path("runs").glob("*/manifest.json"):
            manifest = json.loads(path.read_text())
            manifest["method"]["source"] = files.digest(manifest.pop("method_source"))[:16]
            path.write_text(json.dumps(manifest))
    assert compare.boards("runs")[0].frame.entry.nunique() == 3
    with pytest.raises(bl.BenchlibError, match=r"Runs at one step differ in (method|prompt|careful)"):
        play("checkpoints", until="lines")


def test_models_with_several_steps_each_get_a_line():
    for model, steps in {"a": (1, 3), "b": (2, 4)}.items():
        for step in steps:
            checkpoint(step, range(step), model, out=f"{model}{step}")
    assert lines() == {"blink · model=python:a": [1, 3], "blink · model=python:b": [2, 4]}


def test_different_runs_at_one_step_need_a_series():
    for recipe in "ab":
        for step in (1, 2):
            checkpoint(step, range(step), f"{recipe}{step}", {"recipe": recipe})
    with pytest.raises(bl.BenchlibError, match=r"Runs at one step differ in recipe, model\. Set `series`"):
        play("checkpoints")
    with pytest.raises(bl.BenchlibError, match="Unknown series 'recipes'"):
        play("checkpoints", series=["recipes"])
    assert lines(series=["recipe"]) == {"blink · recipe=a": [1, 2], "blink · recipe=b": [1, 2]}


def test_a_control_has_its_own_line_and_a_changed_option_is_told():
    for step in (1, 2):
        checkpoint(step, range(9), temperature=step / 2)
        checkpoint(step, range(3), out=f"blind{step}", name="blink_no_image")
    assert list(lines()) == ["blink", "blink_no_image"]
    assert play("checkpoints", "load").found.notes == ["The runs also differ in temperature."]


def test_tags_that_are_no_numbers_need_an_order():
    for step in ("sft", "base", 500):
        checkpoint(step, range(3))
    for order in (None, ["sft", "base"], ["sft", "base", "500", "sft"]):
        with pytest.raises(bl.BenchlibError, match="once in `order`: 500, base, sft"):
            play("checkpoints", order=order)
    assert lines(order=["base", "sft", "500"]) == {"blink": ["base", "sft", "500"]}


def test_a_missing_tag_and_a_single_run_are_told():
    store("plain", solving(range(3)))
    with pytest.raises(bl.BenchlibError, match=r"Every run of .* is left out for lack of the tag step"):
        play("checkpoints")
    checkpoint(1, range(3))
    with pytest.raises(bl.BenchlibError, match="needs runs at two values of step"):
        play("checkpoints")


@pytest.mark.slow
def test_churn_beyond_noise_is_unbiased_and_seldom_called_real_by_luck():
    churn_tests = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "analysis.py"))["churn_tests"]
    random = np.random.default_rng(7)
    same, changed = (churn_tests(random, 250, 4, redrawn, trials=20) for redrawn in (0, 0.3))
    assert same["churn"] > 25
    assert same["estimate"] == pytest.approx(0, abs=0.8)
    assert same["called real"] <= 10
    assert changed["estimate"] == pytest.approx(changed["truth"], abs=1.2)
    assert changed["called real"] >= 85


@pytest.mark.slow
def test_the_command_writes_a_report_that_opens_with_its_finding():
    bench = questions(categories=("Depth", HOSTILE))
    for recipe in ("plain", HOSTILE):
        for step, solved in {"base": range(2), HOSTILE: range(18)}.items():
            checkpoint(step, solved, f"{len(recipe)}{step}", {"recipe": recipe}, bench=bench, samples=2)
    given = flags(runs="runs", series="recipe", order=f"base,{HOSTILE}")
    done = benchlib_here("run", "checkpoints", *given, "--out", "followed")
    assert "from 10.0% to 90.0%" in done.stdout
    report = Path("followed/report.html").read_text()
    assert report.index("(+80.0 points)") < report.index("<h2")
    assert "<script>alert" not in report
    assert pd.read_csv("followed/tables/churn.csv")["beyond noise (points)"].tolist() == [80, 80]
