"""The compare notebook, from the command line."""

import json
import shutil
import subprocess
from pathlib import Path

import matplotlib.pyplot as plt
import nbformat
import pandas as pd
import pytest
from commands import benchlib_here, flags
from compared import HOSTILE, model, questions, rename, stage
from tiny import tiny

import benchlib as bl
from benchlib import files


@pytest.mark.slow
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
    bl.run(lambda task, ask: ask(task.id), tiny(2), "openai:paid", out="runs/own")
    asked, prices = len(server.requests), json.dumps({"openai:paid": {"input": 1e5, "output": 1e5}})

    benchlib_here("run", "compare", *flags(runs="runs", prices=prices), "--out", "runs/compare")
    out = Path("runs/compare")
    report = (out / "report.html").read_text()
    assert len(server.requests) == asked
    study = pd.read_csv(out / "tables/study.csv").set_index(["model", "experiment"]).sort_index()
    assert study["cost ($)"]["openai:paid"].item() == 3.6
    assert study["score (%)"]["m"].to_dict() == {"gt_t2c": 50, "v2c": 16.7, "v2t2c": 33.3}
    assert "The run is incomplete" in report
    assert report.index("Against ") < report.index("Leaderboards")
    assert report.count('<details class="task') == 6 + 4 + 2
    assert "&lt;script&gt;alert(1)" in report
    assert "<script>alert" not in report

    losses = pd.read_csv(out / "tables/humaneval-v-starter-tasks-losses.csv").set_index("cause")
    assert losses["share (points)"].to_dict() == {"solved": 16.7, "seeing": 33.3, "reasoning": 50}
    flips = pd.read_csv(out / "tables/flips.csv")
    assert flips[["extracted_kit", "extracted_upstream"]].values.tolist() == [["(A)", "(B)"]] * 2
    assert flips.entry[0].startswith("'=cmd()")
    assert len(pd.read_csv(out / "tables/leaderboard-pass-at-3.csv")) == 1
    for suffix in ("png", "svg", "pdf"):
        assert (out / f"charts/study.{suffix}").stat().st_size
    assert not any("<script" in path.read_text().replace("\\<", "") for path in out.rglob("*.md"))
    assert not any("<script" in path.read_text() for path in out.rglob("*.svg"))

    if shutil.which("pdflatex"):
        body = "\n\n".join(path.read_text() for path in out.rglob("*.tex"))
        start = r"\documentclass{article}\usepackage{booktabs,graphicx,longtable}\begin{document}"
        Path("all.tex").write_text(start + body + r"\end{document}")
        done = subprocess.run(
            ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "all"], capture_output=True
        )
        assert done.returncode == 0, done.stdout[-800:]
        assert b"Overfull" not in done.stdout


@pytest.mark.slow
def test_the_best_is_marked_and_an_earlier_comparison_is_cleared_away():
    tasks = [task for category in ("Counting", "Jigsaw", "IQ_Test") for task in questions(4, category)]
    for name, right in {"a": 3, "b": 3, "c": 1, "partial": 4}.items():
        model(name, range(right), tasks=tasks, source={"official": True, "split": "val"})
    grades = Path("runs/partial/grades.jsonl")
    lines = grades.read_text().splitlines(keepends=True)
    grades.write_text("".join(line for line in lines if "Jigsaw" in line or "Counting_1" in line))
    rename("partial", "partial", complete=False)
    bl.saver("out", owner="compare")("earlier", "Old.")

    play("compare", out="out")
    lines = Path("out/tables/blink-val-by-category.md").read_text().splitlines()
    header, _, *rows = [line.strip("| ").split(" | ") for line in lines]
    table = pd.DataFrame(rows, columns=header).set_index("BLINK val").loc[["a", "b", "c", "partial"]]
    assert table.Counting.tolist() == ["**75.0**", "**75.0**", "25.0", "100.0"]  # from 1 task of 4
    assert table.Jigsaw.str.startswith("**").tolist() == [False, False, False, True]
    assert table["not measured"].tolist() == ["0", "0", "0", "7"]
    assert "share the highest of 3 ranked scores" in Path("out/finding.txt").read_text()
    assert pd.read_csv("out/tables/leaderboard-pass-at-1.csv")["tied ranks"][0] == "1 to 4"
    assert not Path("out/earlier.txt").exists()

    play("radar", out="radar")
    radar = Path("radar/charts/radar.svg").read_text()
    assert "Jigsaw" in radar
    assert "Human" not in radar  # people answered other questions
    assert "*: has gaps" in Path("radar/charts/blink-val-by-category.svg").read_text()


def play(name, **parameters):
    """Run a notebook's cells in this process."""
    names = {"display": lambda shown: None}
    with plt.rc_context():
        for cell in nbformat.read(files.shipped("notebooks", f"{name}.ipynb"), as_version=4).cells:
            if cell.cell_type == "code":
                exec(cell.source, names)
            if "parameters" in cell.metadata.get("tags", ()):
                names |= parameters
