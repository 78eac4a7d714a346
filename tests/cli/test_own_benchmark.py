"""The commands on a benchmark that a user has written."""

import csv
from pathlib import Path

import pytest
from commands import benchlib_here, flags
from sweeps import notebook

from benchlib.showing import printing

OWN = """\
import benchlib as bl

def grader(task, reply, ask):
    return bl.Grade(bl.Status.CORRECT if reply.text == task.reference else bl.Status.WRONG, reply.text)

def direct(task, ask):
    return ask(task.fields["question"])

def always_two(prompt, images):
    return "2"

tasks = [bl.Task(f"t{n}", "sums", {"question": f"{n} + 1?"}, reference=str(n + 1)) for n in range(limit)]
frame = bl.run(direct, bl.Benchmark("sums <mine>", tasks, grader), always_two, out=out)"""


@pytest.fixture
def own_run():
    exec(OWN, {"limit": 4, "out": "run"})
    return Path("run")


def test_its_scores_are_printed(own_run, capsys):
    printing.job(own_run)
    text = capsys.readouterr().out
    assert "25.0" in text
    assert "None" not in text


def test_it_is_exported_as_tables_but_has_no_authors_format(own_run):
    benchlib_here("export", own_run, "--format", "csv", "--out", "rows.csv")
    with open("rows.csv", newline="") as file:
        assert [row["status"] for row in csv.DictReader(file)] == ["wrong", "correct", "wrong", "wrong"]
    benchlib_here("export", own_run, "--format", "latex", "--out", "scores.tex")
    assert "25" in Path("scores.tex").read_text()

    refused = benchlib_here("export", own_run, "--format", "upstream", "--out", "up", fails=True)
    [line] = refused.stderr.splitlines()
    assert "sums <mine> has no upstream format" in line
    assert not Path("up").exists()


@pytest.mark.slow
def test_its_notebook_runs_and_is_reported():
    parameters = "limit: int = 2\nout: str | None = None"
    notebook(
        "own.ipynb",
        OWN,
        "bl.show.table(bl.show.scores(bl.score(frame)))",
        "print('<b>plain')",
        parameters=parameters,
    )
    assert "25.0" in benchlib_here("run", "own.ipynb", *flags(limit=4)).stdout
    [report] = Path("runs").glob("own-*/report.html")
    page = report.read_text()
    assert ">25.0</td>" in page
    assert ">Find a task</h2>" in page
    assert "3 + 1?" in page
    assert "&lt;b&gt;plain" in page
    assert "<mine>" not in page
