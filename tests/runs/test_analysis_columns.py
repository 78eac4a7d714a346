"""What the results carry for analysis: tags, options that differ, cost and reply length."""

import re
from pathlib import Path

import numpy as np
import pytest
from loopback import completion, error
from tiny import direct, go, match, right, tiny

import benchlib as bl
from benchlib.core import Benchmark, Task
from benchlib.runs import frames

PRICES = "{openai:m: {input: 1000000, output: 1000000}, openai:judge: {input: 1000000, output: 1000000}}"


def test_tags_are_columns_of_every_reading(server):
    server.answer = right
    frame = go("openai:a", 2, tags={"step": np.int64(4000), "mix": "ocr"}, out="runs/a")
    go("openai:b", 2, out="runs/b")
    assert frame[["step", "mix"]].values.tolist() == [[4000, "ocr"]] * 2
    assert bl.results().step.fillna(-1).tolist() == [4000, 4000, -1, -1]
    again = bl.grade(tiny(2), "runs/a", tags={"judge": "none"})
    assert again[["step", "judge"]].values.tolist() == [[4000, "none"]] * 2
    assert all("tags" not in body for body in server.requests)


def test_a_folder_takes_tags_without_a_request_and_keeps_them(server):
    go(out="run")
    assert go(out="run", tags={"step": 1}).step.tolist() == [1]
    assert go(out="run").step.tolist() == [1]
    assert go(out="run", tags={"step": 1, "mix": "ocr"}).mix.tolist() == ["ocr"]
    assert len(server.requests) == 1


def test_a_folder_is_not_passed_off_as_another_step(server):
    go(out="run", tags={"step": 1})
    with pytest.raises(bl.BenchlibError, match="differs in tags"):
        go(out="run", tags={"step": 2})
    assert bl.grade(tiny(1), "run", tags={"step": 2}).step.tolist() == [2]


def test_each_step_has_its_own_folder_and_replies(server):
    first, second = (go(tags={"step": step}).run[0] for step in (1, 2))
    assert go(tags={"step": 1}).run[0] == first != second
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    "tags", ["step=1", {"model": "x"}, {"low": 1}, {"cost": 1}, {1: 2}, {"step": [1]}, {"step": float("nan")}]
)
def test_a_bad_tag_is_refused_before_any_request(server, tags):
    with pytest.raises(bl.BenchlibError, match="tag"):
        go(tags=tags)
    assert not server.requests


def test_only_options_that_differ_are_columns(server):
    go(out="runs/a", temperature=0.2, top_p=0.9, stop=["x"])
    go(out="runs/b", temperature=0.8, top_p=0.9, system="Be brief.")
    for frame in (bl.results(), bl.grade(tiny(1), "runs")):
        columns = frame[["temperature", "stop", "system"]].fillna("-")
        assert columns.values.tolist() == [[0.2, '["x"]', "-"], [0.8, "-", "Be brief."]]
        assert "top_p" not in frame


def test_cost_sums_a_rows_own_requests_and_is_unknown_without_a_price(server, monkeypatch):
    def twice(task, ask):
        return ask(ask(task.fields["question"]).text + " again")

    def judged(task, reply, ask):
        ask("Is it right?", model="openai:judge")
        return match(task, reply, ask)

    server.answer = lambda body: error(400) if "Say 1" in str(body) else completion("four")
    frame = bl.run(twice, tiny(2, grader=judged), "openai:m", out="run")
    assert frame.cost.isna().all() and frame.reply_length.fillna(-1).tolist() == [4, -1]

    monkeypatch.setenv("BENCHLIB_PRICES", PRICES)  # a dollar a token
    frame = bl.results("run")
    assert frame.cost[0] == frame.input_tokens[0] + frame.output_tokens[0] > 0
    assert np.isnan(frame.cost[1])


def test_a_label_or_a_setting_called_cost_stays(server):
    bench = Benchmark("own", [Task("t", "a", {"question": "1"}, (), "1", labels={"cost": "high"})], match)
    assert bl.run(direct, bench, "openai:m").cost.tolist() == ["high"]
    assert bl.run(lambda task, ask, cost: "1", tiny(1), "openai:m", vary={"cost": [7]}).cost.tolist() == [7]


def test_the_documented_join_gives_each_request_once(server):
    def two_steps(task, ask):
        return ask(ask("Describe.").text + task.id)

    bl.run(two_steps, tiny(3), "openai:m", out="runs/a")
    bl.run(two_steps, tiny(3), "openai:m", out="runs/b")
    page = Path(__file__).parents[2].joinpath("docs", "runs.md").read_text()
    names = {"bl": bl}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    joined = names["joined"]
    assert len(joined) == 2 * 3 * 2
    assert joined.prompt.tolist()[:2] == ["Describe.", "No idea.t0"]


def test_the_method_is_stored_without_keys(server):
    def careless(task, ask):
        secrets = {"api_key": "hunter2", "other": "sk-abc", "more": "AIzaSyA1234567890abcdefghijklmnop"}
        return ask(f"Think of {len(secrets)} things.", max_tokens=100)

    source = frames.manifest(bl.run(careless, tiny(1), "openai:m").run[0])["method_source"]
    assert source.startswith("def careless") and 'things.", max_tokens=100)' in source
    assert not re.search("hunter2|sk-abc|AIza", source)
