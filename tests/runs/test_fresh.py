"""Stored replies are reused openly, never for a model that may have changed, and not at all with `fresh`."""

import datetime
import functools
import shutil
import threading
from collections import Counter
from pathlib import Path

import pytest
from loopback import Response
from tiny import contents, direct, go, match, right, tiny

import benchlib as bl


def test_a_run_says_what_it_reuses_before_it_asks(server, caplog):
    go(count=2)
    assert "Reusing" not in caplog.text
    told = []
    server.answer = lambda body: told.append(caplog.text) or right(body)
    go(count=3)
    assert f"Reusing 2 stored replies, from {datetime.datetime.now(datetime.UTC).date()}." in told[0]


@pytest.mark.parametrize("out", ["runs/mine", None])
def test_fresh_asks_again_and_keeps_the_earlier_run(out, server):
    first = go(count=3, out=out)
    before = {path.name: data for path, data in contents(Path(first.run[0])).items()}
    server.answer = right
    second = go(count=3, out=out, fresh=True)
    assert second.score.tolist() == [1, 1, 1] and second.run[0] == first.run[0] and len(server.requests) == 6
    [earlier] = Path("runs/.earlier").iterdir()
    assert {path.name: data for path, data in contents(earlier).items()} == before
    assert bl.results("runs").score.tolist() == [1, 1, 1] and bl.results(earlier).score.tolist() == [0, 0, 0]
    go(count=3, out=out, fresh=True)
    assert len(list(Path("runs/.earlier").iterdir())) == 2 and len(server.requests) == 9


def test_a_fresh_run_that_is_resumed_still_takes_no_older_reply(server):
    go(count=3, out="run")
    server.answer = lambda body: Response({}, 400) if right(body) == "2" else right(body)
    assert go(count=3, out="run", fresh=True).score.count() == 2
    server.answer = right
    assert go(count=3, out="run").score.tolist() == [1, 1, 1] and len(server.requests) == 7


class Network:
    """Stands for a module whose weights change in place."""

    def __init__(self):
        self.weights, self.calls = "0", 0

    def __call__(self, prompt, images):
        self.calls += 1
        return self.weights


@pytest.mark.parametrize("wrap", [lambda net: net, lambda net: net.__call__, functools.partial])
def test_a_bare_functions_finished_folder_is_refused(wrap):
    network = Network()
    assert go(wrap(network), out="run").score[0] == 1
    network.weights, before = "9", contents(Path("run"))
    with pytest.raises(bl.BenchlibError, match="fresh=True") as refusal:
        go(wrap(network), out="run")
    assert "\n" not in str(refusal.value) and contents(Path("run")) == before
    assert go(wrap(network), out="run", fresh=True).score[0] == 0
    assert go(wrap(network)).run[0] != go(wrap(network)).run[0] and network.calls == 4


def test_so_is_one_whose_second_model_is_a_bare_function(server):
    coder = Network()

    def two_stages(task, ask):
        return ask(direct(task, ask).text, model=coder)

    bl.run(two_stages, tiny(1), "openai:m", out="run")
    with pytest.raises(bl.BenchlibError, match="fresh=True"):
        bl.run(two_stages, tiny(1), "openai:m", out="run")


def test_a_bare_functions_unfinished_folder_resumes():
    asked = []

    def model(prompt, images):
        asked.append(prompt)
        if len(asked) == 3:
            raise KeyboardInterrupt
        return prompt[-1]

    with pytest.raises(KeyboardInterrupt):
        go(model, count=4, concurrency=1, out="run")
    assert go(model, count=4, out="run").score.sum() == 4 and len(asked) == 5


def test_a_method_that_asks_less_is_another_run(server):
    def experiment(task, ask):
        reply = direct(task, ask)
        return ask(f"Check {reply.text}") if checks else reply

    checks = True
    bl.run(experiment, tiny(), "openai:m", out="run")
    checks = False
    with pytest.raises(bl.BenchlibError, match="what its method asks"):
        bl.run(experiment, tiny(), "openai:m", out="run")


def test_a_comment_in_the_method_makes_no_other_run(server):
    def commented(task, ask):
        return ask(task.fields["question"])  # the same request

    first = go()
    again = bl.run(commented, tiny(1), "openai:m", name="direct")
    assert again.run[0] == first.run[0] and len(server.requests) == 1
    assert "the same request" in bl.frames.manifest(first.run[0])["method_source"]


def test_tasks_are_asked_from_each_category_in_turn(server):
    tasks = [bl.Task(f"t{n}", "abc"[n // 30], {"question": f"Say {n}"}, reference=str(n)) for n in range(90)]
    go(bench=bl.Benchmark("sorted", tasks, match), concurrency=1)
    assert Counter(int(right(body)) // 30 for body in server.requests[:30]) == {0: 10, 1: 10, 2: 10}


def test_one_request_at_a_time_stays_in_the_callers_thread():
    threads = set()
    go(lambda prompt, images: threads.add(threading.current_thread()) or "0", count=3, concurrency=1)
    assert threads == {threading.current_thread()}


@pytest.mark.parametrize("extent", [{"samples": 10**9}, {"rounds": 10**9}, {"budget": -1}, {"budget": "5"}])
def test_an_absurd_run_is_refused_at_once(extent, server):
    with pytest.raises(bl.BenchlibError, match=r"limit|budget"):
        go(**extent)
    assert not server.requests and not Path("runs").exists()


@pytest.mark.parametrize("keeps_address", [True, False])
def test_a_copied_folder_is_graded_from_its_own_verdicts(keeps_address, server, monkeypatch):
    monkeypatch.setenv("JUDGE_KEY", "made-up-key")
    judge = f"openai:judge@{server.url}#JUDGE_KEY" if keeps_address else "openai:judge"
    program = "```python\ndef execute_command(image):\n    return 'eleven thirty'\n```"
    server.answer = lambda body: "True\nFalse" if body["model"] == "judge" else program
    bench = bl.load("blinkcode", ids=["VP_s1"], judge=judge)
    first = bl.run(lambda task, ask: ask("Solve it."), bench, "openai:m", out="run")
    paid = len(server.requests)
    assert server.requests[-1]["model"] == "judge" and first.score[0] == 1
    shutil.copytree("run", "copy")
    shutil.rmtree("cache")
    monkeypatch.delenv("JUDGE_KEY")
    monkeypatch.delenv("OPENAI_BASE_URL")
    assert bl.grade("blinkcode", "copy", ask_judge=keeps_address).score.tolist() == [1]
    assert len(server.requests) == paid
