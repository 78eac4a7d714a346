"""The `refine` and `sampling` notebooks."""

from pathlib import Path

import pandas as pd
import pytest
from commands import benchlib, flags
from loopback import images_of, prompt_of

import benchlib as bl


def fence(code):
    return f"```python\n{code}\n```"


def task_of(body, tasks):
    return next(task for task in tasks if task.fields["function_signature"] in prompt_of(body))


@pytest.mark.slow
def test_refine_stops_when_solved_and_flags_pasted_cases(server):
    bench = bl.load("humaneval-v", ids=["s1", "w1", "w2"])
    wrong = "def solution(*args):\n    return None"
    revealed = dict(line.split(": ") for line in bench.grade(bench["w1"], wrong).detail.splitlines()[1:])
    condition = revealed["Input"].replace("=", "==")
    cheat = f"def solution(x):\n    if {condition}:\n        return {revealed['Expected output']}"

    def answer(body):
        task, told = task_of(body, bench), "Expected output" in prompt_of(body)
        if task.id == "s1" or (task.id == "w2" and told):
            return fence(task.reference)
        return fence(cheat if told else wrong)

    server.answer = answer
    benchlib("run", "refine", *flags(model="openai:m", ids="s1,w1,w2", rounds=3, out="run"))
    frame = bl.results("run")
    scores = frame.groupby(["experiment", "task_id"]).score.agg(list)
    assert scores["refine"].to_dict() == {"s1": [1, 1, 1], "w1": [0, 0, 0], "w2": [0, 1, 1]}
    assert scores["resample"].to_dict() == {"s1": [1, 1, 1], "w1": [0, 0, 0], "w2": [0, 0, 0]}
    assert len(server.requests) == 3 + 3 + 4  # the shared first round, refinements, and fresh samples
    assert all(map(images_of, server.requests))
    assert pd.read_csv("run/tables/pasted.csv")[["task_id", "round"]].values.tolist() == [
        ["w1", 1],
        ["w1", 2],
    ]
    assert pd.read_csv("run/tables/fixed.csv")["was wrong"].tolist() == [0, 1, 0, 0, 0, 0]
    assert "reveals the tests" in Path("run/report.html").read_text()


@pytest.mark.slow
def test_refine_with_a_coder_revises_the_description(server):
    task = bl.load("humaneval-v")["w1"]

    def answer(body):
        if body["model"] == "m":
            return "second reading" if "first reading" in prompt_of(body) else "first reading"
        return fence(
            task.reference if "second reading" in prompt_of(body) else "def solution(x):\n    return x"
        )

    server.answer = answer
    benchlib("run", "refine", *flags(model="openai:m", coder="openai:c", ids="w1", rounds=2, out="run"))
    assert list(bl.results("run").query("experiment == 'refine'").score) == [0, 1]
    to_coder = [body for body in server.requests if body["model"] == "c"]
    assert not any(images_of(body) or "Expected output" in prompt_of(body) for body in to_coder)


@pytest.mark.slow
def test_more_samples_reuse_those_paid_for(server):
    bench = bl.load("humaneval-v", ids=["s1", "s2"])
    server.answer = lambda body: fence(bench["s1"].reference) if task_of(body, bench).id == "s1" else "No."
    for samples in (1, 100):
        benchlib("run", "sampling", *flags(model="openai:m", ids="s1,s2", samples=samples, out="run"))
        assert len(server.requests) == 2 * samples
    curve = pd.read_csv("run/tables/pass_at_k.csv")
    assert (list(curve.k), set(curve["score (%)"])) == ([1, 2, 3, 5, 10, 20, 50, 100], {50})
    assert list(pd.read_csv("run/tables/never_solved.csv").task_id) == ["s2"]
