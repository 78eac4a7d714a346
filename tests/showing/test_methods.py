"""The methods paragraph says what happened."""

import json
from pathlib import Path

from compared import model, rename
from loopback import completion
from tiny import go, right, tiny

import benchlib as bl
from benchlib import compare


def methods(folder="runs"):
    return compare.methods(*compare.boards(folder))


def change(run, **fields):
    path = Path(run, "manifest.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


def test_nobody_is_credited_with_the_prompts(server):
    bl.run(lambda task, ask: ask("Be clever."), bl.load("humaneval-v", limit=1), "openai:m", out="runs")
    assert "the prompts are those stored with the run" in methods()
    assert "templates" not in methods()


def test_a_model_that_never_answered_is_not_counted():
    model("a", range(5))
    model("silent", range(5))
    Path("runs/silent/grades.jsonl").write_text("")
    rename("silent", "silent", complete=False)
    assert "We evaluated 1 model (a) on BLINK (own data) with" in methods()
    assert "arXiv" not in methods()
    assert "no model that replied" in methods("runs/silent")


def test_system_prompts_keep_runs_apart_and_are_stated(server):
    for out, system in {"a": None, "b": "Be\nbrief.", "c": "Be kind."}.items():
        go(system=system, out=f"runs/{out}")
    assert len(bl.score(bl.results("runs"))) == 3
    assert methods().count("the system prompt was") == 2
    assert "For openai:m · system +“Be brief.”, the system prompt was “Be brief.”." in methods()


def test_a_grown_cap_is_stated_and_both_of_its_requests_are_priced_once(server):
    def answer(body):
        said = completion(None, "length") if body["max_tokens"] == 100 else completion(right(body))
        output = min(body["max_tokens"], 700)
        said.body["usage"] |= {"completion_tokens": output}
        said.body["usage"]["completion_tokens_details"] = {"reasoning_tokens": output - 10}
        return said

    server.answer = answer
    for out in ("runs/a", "runs/b"):
        go(bench=tiny(2, defaults={"max_tokens": 100}), concurrency=1, out=out)
    table = compare.cost("runs", prices={"openai:m": {"input": 1e6, "output": 1e6}})
    counts = table[["replies", "output_tokens", "reasoning_tokens", "cost"]]
    assert counts.values.tolist() == [[3, 1500, 1470, 1533]]
    assert "the default cap of 100 tokens was raised" in methods()


def test_a_change_of_the_served_model_is_one_caution(server):
    def answer(body):
        said = completion(right(body))
        said.body["model"] = f"m-{right(body)}"
        return said

    server.answer = answer
    go(count=2, out="runs/changed")
    assert bl.show.cautions(bl.results("runs")).markup.count("served model changed") == 1


def test_a_temperature_that_had_no_effect_is_not_claimed(server):
    go(temperature=0, out="runs")
    assert "temperature=0" in methods()
    change("runs", unapplied=["temperature"])
    assert "setting temperature had no effect" in methods()
    assert "temperature=0" not in methods()
