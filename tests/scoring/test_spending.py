"""Tokens and cost."""

import math

import pytest
from compared import questions
from loopback import Response, completion, prompt_of

import benchlib as bl
from benchlib import compare
from benchlib.benchmarks import blink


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
    table = compare.cost("runs", prices=prices).sort_values("model")
    assert table[["replies", "failed"]].values.tolist() == [[2, 0], [2, 0], [2, 2]]
    assert list(table.cost) == pytest.approx([math.nan, math.nan, 2 * (11 + 2 * 7)], nan_ok=True)
    assert list(table.unknown) == [
        "no price for openai:coder",
        "openai:judge told no usage for 2 of its requests",
        "",
    ]
    by_run = compare.cost("runs", prices=prices, by=["run", "setting"])
    assert by_run[["run", "replies", "cost_at_least"]].values.tolist() == [
        ["runs/a", 6, 50],
        ["runs/b", 6, 50],
    ]
    for price in (3, {"input": 1}, {"input": -1, "output": 1}, {"input": "1,5", "output": 1}):
        with pytest.raises(bl.BenchlibError, match=r"price|input must be a number"):
            compare.cost("runs", prices={"openai:m": price})
