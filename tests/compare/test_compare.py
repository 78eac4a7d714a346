"""Boards, leaderboards, attribution, regrading and cost on real run folders, and the notebook over them."""

import json
import math
import shutil
import subprocess
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
import pytest
from commands import benchlib, flags
from loopback import Response, completion, prompt_of
from tiny import picture

import benchlib as bl
from benchlib import compare
from benchlib.benchmarks import blink

HOSTILE = "=cmd() <script>alert(1)</script> \\input{absent} $\\bad{$"
DEPTH, REFLECTANCE = "Relative_Depth", "Relative_Reflectance"


def questions(count=20, category=DEPTH, answer=0, color="red"):
    image = [picture(color=color)]
    return [
        blink.question(
            f"val_{category}_{n + 1}", category, f"{category} {n}?", ["near", "far"], answer, image
        )
        for n in range(count)
    ]


def answer(name, right, tasks=None, out=None, source=None, words=("(A)", "(B)"), rounds=1, **rules):
    """A BLINK run of a model that says A for the questions whose numbers are in `right`."""
    source = {"data": "own", "official": False, **(source or {})}
    bench = blink.build(tasks or questions(), source, {"any": "text"} | rules.pop("prompts", {}), **rules)

    def direct(task, ask):
        for number in range(rounds):
            yield words[int(task.id.rpartition("_")[2]) - 1 - 5 * number not in right]

    return bl.run(direct, bench, "baseline:random", out=f"runs/{out or name}", rounds=rounds, name=name)


def rename(run, model, **more):
    path = Path("runs", run, "manifest.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"model": model, "notes": [], **more}))


def model(name, right, out=None, **options):
    answer("blink", right, out=out or name, **options)
    rename(out or name, name)


def test_leaderboard_ties_and_published_rows():
    official = {"official": True, "split": "val"}
    for name, count in {"best": 20, "GPT4o": 18, "worst": 2}.items():
        model(name, range(count), source=official)
    rename("GPT4o", "GPT4o", graded_from="files")
    [board] = compare.boards("runs")
    table = compare.leaderboard(board).set_index("entry")
    ours = table[table.source == "measured"]
    assert ours[["rank", "tied_with"]].values.tolist() == [[1, [2]], [2, [1]], [3, []]]
    assert list(ours.p_next[:2]) == pytest.approx([0.5, 2 * 2 * 0.5**16])
    assert table.published["GPT4o"] == pytest.approx(0.7419)  # of this category alone
    assert "GPT-4o" not in table.index
    assert table.loc["Human", ["rank", "low"]].isna().all()
    ax = compare.plot_leaderboard(table.reset_index())
    assert [label.get_text() for label in ax.get_yticklabels()[:2]] == ["best", "Human (published)"]
    assert [list(line.get_ydata()) for line in ax.lines if line.get_marker() == "o"] == [[0, 2], []]
    plt.close(ax.figure)
    assert compare.leaderboard(board, 3).empty


@pytest.mark.parametrize(
    ("change", "named", "shared"),
    [
        ({"tasks": questions(8)}, "task subset (8 tasks against 20", 8),
        ({"tasks": questions(3, answer=1) + questions()[3:]}, "answer key (for 3 of", 17),
        ({"tasks": questions(color="blue")}, "data (the text or images of 20", 0),
        ({"prompts": {"any": "other"}}, "prompts", 20),
        ({"protocol": "upstream"}, "grading rules (protocol=upstream against protocol=kit)", 20),
    ],
)
def test_runs_that_differ_are_never_merged_silently(change, named, shared):
    model("a", range(10))
    model("b", range(10), **change)
    [board] = compare.boards("runs")
    assert f"Group B differs from group A in {named}" in board.cautions()[0]
    assert named in compare.methods(board)
    first, second, *common = board.views()
    assert (set(first.frame.model), set(second.frame.model)) == ({"a"}, {"b"})
    assert [list(compare.leaderboard(view).tasks) for view in common] == [[shared] * 2] * bool(shared)
    assert all("mixes groups" in view.notes[-1] for view in common)
    assert compare.paired(board.scores, "entry", "a · group A").tasks.item() == shared


def test_two_reflectance_keys_give_the_score_without_that_task():
    for name, changed in {"old": 0, "new": 2}.items():
        tasks = questions(4) + questions(changed, REFLECTANCE, 1) + questions(4, REFLECTANCE)[changed:]
        model(name, range(3), tasks=tasks, source={"reflectance_key": name})
    [board] = compare.boards("runs")
    tables = {view.title.partition(", ")[2]: compare.leaderboard(view) for view in board.views()}
    assert {name: list(table.score) for name, table in tables.items()} == {
        "group A": [0.5],
        "group B": [0.75],
        f"without {REFLECTANCE}": [0.75, 0.75],
    }


def test_twins_stay_apart_and_rounds_are_paired():
    model("m", range(10), out="one", rounds=2)
    model("m", range(-5, 10), out="two", rounds=2)
    [board] = compare.boards("runs")
    assert compare.leaderboard(board)[["entry", "score"]].values.tolist() == [
        ["m · two", 0.75],
        ["m · one", 0.5],
    ]
    assert compare.gains(board)[["only", "only_baseline"]].values.tolist() == [[5, 5], [5, 0]]
    with pytest.raises(bl.BenchlibError, match="several entries"):
        compare.pick([board], "m")


def test_regrading_asks_no_judge_unless_told_to(server, monkeypatch):
    server.answer = lambda body: "(B)"
    model("m", range(2), tasks=questions(4), words=("The answer is A.", "(B)"), judge="openai:judge")
    [board] = compare.boards("runs")
    assert not server.requests
    again = compare.regrade(board)
    assert not server.requests
    assert (again.scores.left_out.item(), len(again.flips)) == (2, 0)
    assert "judge was not asked" in again.notes[0]
    again = compare.regrade(board, ask_judge=True)
    assert len(server.requests) == 2
    assert list(again.flips.task_id) == [f"val_{DEPTH}_1", f"val_{DEPTH}_2"]
    assert again.scores[["kit", "upstream", "only_kit"]].values.tolist() == [[0.5, 0, 2]]
    assert len(compare.regrade(board).flips) == 2  # from the cache
    monkeypatch.delenv("OPENAI_BASE_URL")  # now the judge has no key
    assert compare.regrade(board).scores.replies.item() == 4


def test_cost_counts_each_reply_once_and_names_what_is_unknown(server):
    def reply(body):
        said = completion("Hard to say." if body["model"] == "coder" else "(A)")
        if body["model"] == "judge":
            del said.body["usage"]
        return Response("down", 500) if "Depth 2" in prompt_of(body) else said

    def staged(task, ask):
        ask(task.fields["prompt"])
        return ask(task.id, model="openai:coder")

    server.answer = reply
    bench = blink.build(questions(3), {"data": "own", "official": False}, judge="openai:judge")
    for out in ("runs/a", "runs/b"):
        bl.run(staged, bench, "openai:m", out=out)
    prices = {"openai:m": {"input": 1e6, "output": 2e6}, "openai:judge": {"input": 1, "output": 1}}
    table = compare.cost("runs", prices=prices)
    assert table[["replies", "as_judge", "failed"]].values.tolist() == [[2, 0, 0], [2, 2, 0], [2, 0, 2]]
    assert list(table.cost) == pytest.approx([math.nan, math.nan, 2 * (11 + 2 * 7)], nan_ok=True)
    assert "at least 50.00 (openai:coder: no price; openai:judge: no token count for 2)" in compare.total(
        table
    )
    for price in (3, {"input": 1}, {"input": -1, "output": 1}, {"input": "1", "output": 1}):
        with pytest.raises(bl.BenchlibError, match="The price of m"):
            compare.cost("runs", prices={"m": price})


def stage(bench, name, experiment, solved, coder=None, **options):
    def method(task, ask, coder=None):
        return f"```python\n{task.reference}\n```" if bench.tasks.index(task) in solved else HOSTILE

    out = f"{name}-{experiment}-{bool(coder)}"
    vary = {"coder": [coder]} if coder else None
    bl.run(method, bench, "baseline:reference", name=experiment, vary=vary, out=f"runs/{out}", **options)
    rename(out, name)


def test_the_notebook_on_a_mix_of_runs(server):
    bench = bl.load("humaneval-v", limit=6)
    stage(bench, "m", "v2c", {0}, samples=3)
    stage(bench, "m", "v2t2c", {0, 4})
    stage(bench, "m", "v2t2c", {0, 2, 4}, coder="strong")
    stage(bench, "m", "gt_t2c", {0, 1, 4})
    stage(bench, "strong", "gt_t2c", {0, 1, 2, 3, 4})
    model(HOSTILE, range(2), out="hostile", tasks=questions(4), words=(f"(B) {HOSTILE}\nAnswer: A", "(B)"))
    model("unfinished", range(4), tasks=questions(4), rounds=2)
    model("empty", range(4), tasks=questions(4))
    for name, lines in {"unfinished": 5, "empty": 0}.items():
        grades = Path("runs", name, "grades.jsonl")
        grades.write_text("".join(grades.read_text().splitlines(keepends=True)[:lines]))
        rename(name, name, complete=False)
    figures = bl.load("blinkcode", categories=["MBPP-V", "SVG"], limit=2)
    bl.run(lambda task, ask: ask(task.id), figures, "openai:paid", out="runs/code", name="blinkcode")
    asked, prices = len(server.requests), json.dumps({"openai:paid": {"input": 1e5, "output": 1e5}})

    benchlib("run", "compare", *flags(runs="runs", prices=prices), "--out", "runs/compare")
    out = Path("runs/compare")
    report = (out / "report.html").read_text()
    assert len(server.requests) == asked
    assert "the total cost is 3.60" in report
    assert "The run is unfinished" in report
    assert "&lt;script&gt;alert(1)" in report
    assert "<script>alert" not in report

    causes = (
        pd.read_csv(out / "tables/humaneval-v-starter-tasks-tasks-by-stage.csv").set_index("task_id").cause
    )
    assert [causes[task.id] for task in bench] == [
        *("solved", "lost to perception", "lost to coding", "lost to both"),
        *("lost only in one step", "lost to coding, sight untested"),
    ]
    flips = pd.read_csv(out / "tables/blink-own-data-flips.csv")
    assert flips[["extracted_kit", "extracted_upstream"]].values.tolist() == [["(A)", "(B)"]] * 2
    assert flips.entry[0].startswith("'=cmd()")
    assert len(pd.read_csv(out / "tables/humaneval-v-starter-tasks-leaderboard-pass-at-3.csv")) == 1
    for suffix in ("png", "svg", "pdf"):
        assert (out / f"charts/humaneval-v-starter-tasks-stages.{suffix}").stat().st_size
    assert not any("<script" in path.read_text().replace("\\<", "") for path in out.rglob("*.md"))
    assert not any("<script" in path.read_text() for path in out.rglob("*.svg"))

    if shutil.which("pdflatex"):
        body = "\n\n".join(path.read_text() for path in out.rglob("*.tex"))
        start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
        Path("all.tex").write_text(start + body + r"\end{document}")
        done = subprocess.run(
            ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "all"], capture_output=True
        )
        assert done.returncode == 0, done.stdout[-800:]


def test_published_blink_replies_match_their_published_rows(shared):
    folders = [shared / "blink/eval/saved_outputs" / name for name in ("GPT4o", "OPUS")]
    bl.grade("blink", *folders, protocol="upstream", out="runs")
    [board] = compare.boards("runs")
    ours = compare.leaderboard(board).query("source == 'measured'")
    assert list(ours.score) == pytest.approx(list(ours.published), abs=1e-4)
    assert list(ours.tied_with) == [[], []]


def test_a_lone_run_with_hidden_answers_has_no_rank():
    model("m", range(2), tasks=questions(3, answer=None), source={"official": True, "split": "test"})
    [board] = compare.boards("runs")
    [view] = board.views()
    table = compare.leaderboard(view)
    assert table["rank"].isna().all()
    assert compare.printed(table)["not measured"].sum() == 3
    plt.close(compare.plot_leaderboard(table).figure)
    assert compare.order(board) == []
    assert compare.regrade(board).scores.empty
    assert "3 could not be measured" in compare.methods(board)
