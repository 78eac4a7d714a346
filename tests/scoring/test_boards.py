"""Runs that differ are kept apart, and named by what differs."""

import json
import shutil
from pathlib import Path

import pytest
from compared import model, questions

import benchlib as bl
from benchlib import compare


def look(task, ask):
    return ask(task.fields["prompt"])


def look_closely(task, ask):
    return ask("Look closely.", task.fields["prompt"])


def entries():
    [board] = compare.boards("runs")
    return sorted(board.entries.index)


@pytest.mark.parametrize(
    ("change", "contests", "tasks", "shared"),
    [
        ({"tasks": questions(8)}, ["blink"], [20, 8], 8),
        ({"tasks": questions(3, answer=1) + questions()[3:]}, ["blink"], [17, 17], 17),
        ({"tasks": questions(color="blue")}, ["blink", "blink · task set 2"], [20, 20], 0),
        ({"protocol": "upstream"}, ["blink · protocol=kit", "blink · protocol=upstream"], [20, 20], 20),
    ],
    ids=["subset", "answer key", "images", "rules"],
)
def test_runs_that_differ_are_never_merged_silently(change, contests, tasks, shared):
    model("a", range(10))
    model("b", range(10), **change)
    [board] = compare.boards("runs")
    table = compare.study([board], "a").sort_values("model")
    assert (list(table.contest.unique()), list(table.tasks)) == (contests, tasks)
    assert compare.paired(board.scores, "entry", table.entry.iloc[0]).tasks.item() == shared
    assert ["answer key of 3 tasks" in note for note in compare.disputes(board)] == [True] * (shared == 17)


def test_short_trial_runs_do_not_cut_a_full_one_down():
    model("full", range(10))
    for name in ("trial", "another"):
        model(name, range(2), tasks=questions(2))
    table = compare.study(compare.boards("runs")).set_index("entry")
    assert table.loc["full", ["score", "tasks"]].tolist() == [0.5, 20]
    assert table["rank"][["trial", "another"]].isna().all()


def test_a_control_on_other_pictures_is_no_dispute():
    for name, color in {"marker_color": "red", "redrawing": "blue"}.items():
        bench = bl.benchmarks.blink.build(questions(4, color=color), {"data": "own", "official": False})
        bl.run(look, bench, "baseline:random", name=name)
    [board] = compare.boards("runs")
    assert compare.disputes(board) == []
    assert list(compare.study([board]).tasks) == [4, 4]


def test_runs_are_named_by_an_option_or_a_tag(server):
    bench = bl.load("blink", limit=2)
    for temperature in (0, 0.7):
        bl.run(look, bench, "openai:m", temperature=temperature)
    assert entries() == ["openai:m · temperature=0", "openai:m · temperature=0.7"]
    shutil.rmtree("runs")
    for step in (1000, 2000):
        bl.run(look, bench, "openai:m", tags={"step": step})
    assert entries() == ["openai:m · step=1000", "openai:m · step=2000"]


@pytest.mark.parametrize("has_source", [True, False], ids=["today", "only a hash"])
def test_an_edit_is_named_and_shown_with_the_tasks_that_flipped(has_source, server):
    server.answer = lambda body: "(A)" if "closely" in json.dumps(body) else "(B)"
    tasks = questions(3) + questions(4, answer=1)[3:]
    bench = bl.benchmarks.blink.build(tasks, {"data": "own", "official": False})
    for out, method in {"a": look, "b": look_closely}.items():
        bl.run(method, bench, "openai:m", name="look", out=f"runs/{out}")
        path = Path("runs", out, "manifest.json")
        old = {"method_source": None, "method": {"source": f"70ee2299{out}"}}
        path.write_text(json.dumps(json.loads(path.read_text()) | ({} if has_source else old)))
    assert entries() == ["openai:m", "openai:m · prompt +“Look closely.”"]
    [edit] = compare.edits(compare.boards("runs")).itertuples()
    assert (edit.difference, edit.fixed, edit.broken) == (0.5, [task.id for task in tasks[:3]], [tasks[3].id])
    assert edit.diff.startswith("prompt:\n+Look closely.\n")
    assert ("+def look_closely" in edit.diff) == has_source
    assert "70ee" not in edit.diff


def test_the_same_data_pairs_at_any_path_and_other_data_does_not():
    model("a", range(10), source={"data": "/here"})
    model("b", range(15), source={"data": "/there"})
    model("c", range(15), source={"data": "/other"}, tasks=questions(color="blue"))
    table = compare.paired(bl.results("runs"), "model", "a").set_index("model")
    assert table.tasks.to_dict() == {"b": 20, "c": 0}
    assert table.difference["b"] == 0.25
