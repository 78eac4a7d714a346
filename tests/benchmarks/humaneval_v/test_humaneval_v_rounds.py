"""The `refine`, `twins` and `sampling` notebooks."""

import base64
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from commands import run_notebook
from loopback import images_of, prompt_of

import benchlib as bl
from benchlib import files


def fence(code):
    return f"```python\n{code}\n```"


def results_of(notebook, **parameters):
    """The notebook's `frame`, from its cells up to the run, without a kernel."""
    names = {}
    for cell in nbformat.read(files.shipped("notebooks", f"{notebook}.ipynb"), 4).cells:
        if cell.cell_type == "code":
            exec(cell.source, names)
        if cell.id == "parameters":
            names |= parameters
        if cell.id == "run":
            return names["frame"]


@pytest.mark.slow
def test_refine_stops_when_solved_and_flags_pasted_cases_and_twins_shows_what_it_misread(server):
    bench = bl.load("humaneval-v", "twins", count=1, seed=7)
    solved, pasted, fixed = bench
    revealed = dict(
        line.split(": ") for line in bench.grade(pasted, solved.reference).detail.splitlines()[1:]
    )
    condition = revealed["Input"].replace("=", "==")
    cheat = f"def solution(grid):\n    if {condition}:\n        return {revealed['Expected output']}"

    def answer(body):
        if "Expected output" not in prompt_of(body):
            return fence(solved.reference)
        diagram = base64.b64decode(images_of(body)[0].partition(",")[2])
        return fence(fixed.reference if diagram == fixed.images[0] else cheat)

    server.answer = answer
    run_notebook("refine", model="openai:m", data="twins", count=1, seed=7, rounds=3, out="run")
    scores = bl.results("run").groupby(["experiment", "task_id"]).score.agg(list)
    assert [scores["refine", task.id] for task in bench] == [[1, 1, 1], [0, 0, 0], [0, 1, 1]]
    assert [scores["resample", task.id] for task in bench] == [[1, 1, 1], [0, 0, 0], [0, 0, 0]]
    assert len(server.requests) == 3 + 3 + 4  # the shared first round, refinements, and fresh samples
    for body in server.requests:
        assert images_of(body) and body.get("seed") != 7 and solved.cluster not in prompt_of(body)
    flagged = pd.read_csv("run/tables/pasted.csv")
    assert (list(flagged.task_id), list(flagged["round"])) == ([pasted.id] * 2, [1, 2])
    assert pd.read_csv("run/tables/fixed.csv")["was wrong"].tolist() == [0, 1, 0, 0, 0, 0]
    report = Path("run/report.html").read_text()
    assert "Against resample, in points: refine +33" in report
    assert "reveals the tests" in report and "generated twin tasks (seed 7)" in report
    assert sum(f"Misread as {solved.id}" in card for card in report.split('<details class="task"')[1:]) == 2

    run_notebook("twins", runs="run", out="read")
    assert "in refine solves 33% of the twins" in Path("read/report.html").read_text()
    assert "0.333,0.333,0.0" in Path("read/tables/families.csv").read_text()
    assert Path("read/report.html").read_text().count("It wrote correct code for this other picture") == 2


def test_refine_with_a_coder_revises_the_description(server):
    right, wrong = bl.load("humaneval-v")["w1"].reference, "def solution(x):\n    return x"

    def answer(body):
        if body["model"] == "m":
            return "second reading" if "first reading" in prompt_of(body) else "first reading"
        return fence(right if "second reading" in prompt_of(body) else wrong)

    server.answer = answer
    frame = results_of("refine", model="openai:m", coder="openai:c", ids=["w1"], rounds=2, out="run")
    assert list(frame.score) == [0, 1]
    to_coder = [body for body in server.requests if body["model"] == "c"]
    assert not any(images_of(body) or "Expected output" in prompt_of(body) for body in to_coder)


@pytest.mark.slow
def test_more_samples_reuse_those_paid_for(server):
    task = bl.load("humaneval-v")["s1"]
    signature = task.fields["function_signature"]
    server.answer = lambda body: fence(task.reference) if signature in prompt_of(body) else "No."
    results_of("sampling", model="openai:m", ids=["s1", "s2"], samples=1, out="run")
    assert len(server.requests) == 2
    run_notebook("sampling", model="openai:m", ids="s1,s2", samples=5, out="run")
    assert len(server.requests) == 10
    curve = pd.read_csv("run/tables/pass_at_k.csv")
    assert (list(curve.k), set(curve["score (%)"])) == ([1, 2, 3, 5], {50})
    assert list(pd.read_csv("run/tables/never_solved.csv").task_id) == ["s2"]
