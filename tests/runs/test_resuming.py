"""A stored row counts only for the very requests that made it, and no reply is paid for twice."""

import json
import signal
import threading
import time
from pathlib import Path

import pytest
from loopback import Response, prompt_of
from tiny import contents, go, right, tiny

import benchlib as bl
from benchlib.runs import playing


def methods(words):
    """Experiments that read `words` from outside."""

    def wording(task):
        return f"{words['first']} {task.reference}"

    def one_stage(task, ask):
        return ask(wording(task))

    def two_stages(task, ask):
        return ask(f"{words['second']} {ask(task.fields['question']).text}")

    def two_rounds(task, ask):
        yield ask(task.fields["question"])
        yield ask(f"{words['second']} {task.reference}")

    return {"one stage": (one_stage, 1), "two stages": (two_stages, 1), "two rounds": (two_rounds, 2)}


@pytest.mark.parametrize("kind", ["one stage", "two stages", "two rounds"])
def test_a_method_that_asks_something_else_is_refused_before_any_request(kind, server):
    server.answer = right
    words = {"first": "Say", "second": "Repeat"}
    experiment, rounds = methods(words)[kind]
    bl.run(experiment, tiny(), "openai:m", rounds=rounds, out="run")
    before, paid = contents(Path("run")), len(server.requests)
    words.update(first="Write", second="Copy")
    with pytest.raises(bl.BenchlibError, match=r"holds a different run .* what its method asks"):
        bl.run(experiment, tiny(), "openai:m", rounds=rounds, samples=2, out="run")
    assert contents(Path("run")) == before and len(server.requests) == paid


def test_without_out_each_version_of_the_method_keeps_its_own_folder(server):
    words, folders = {}, []
    experiment, _ = methods(words)["one stage"]
    for words["first"] in ("Say", "Write", "Say", "Write"):
        folders.append(bl.run(experiment, tiny(), "openai:m").run[0])
    assert folders == [folders[0], f"{folders[0]}-2"] * 2 and len(server.requests) == 6


def test_a_list_that_only_logs_does_not_make_a_different_run(server):
    log = []

    def experiment(task, ask):
        log.append(task.id)
        return ask(task.fields["question"])

    for _ in range(2):
        bl.run(experiment, tiny(), "openai:m", out="run")
    assert len(log) == 6 and len(server.requests) == 3


def test_a_method_that_goes_on_after_a_failure_resumes(server):
    def experiment(task, ask):
        try:
            return ask("Long 0")
        except bl.NotMeasured:
            return ask("Short 0")

    server.answer = lambda body: Response({}, 413) if "Long" in prompt_of(body) else "0"
    for _ in range(2):
        assert bl.run(experiment, tiny(1), "openai:m", out="run").score[0] == 1


def test_an_old_row_does_not_stand_in_for_a_request_that_fails(server):
    def experiment(task, ask):
        grade = yield ask(task.fields["question"])
        yield ask(f"{grade.detail} 0")

    def telling(detail):
        return tiny(1, grader=lambda task, reply, ask: bl.Grade(bl.Status.CORRECT, detail=detail))

    bl.run(experiment, telling("Good."), "openai:m", rounds=2, out="run")
    server.answer = lambda body: Response({}, 400)
    frame = bl.run(experiment, telling("Fine."), "openai:m", rounds=2, out="run")
    assert frame.status.tolist() == ["correct", "not measured"]


@pytest.mark.parametrize("kind", ["server", "function"])
def test_a_run_takes_over_the_requests_that_an_interrupt_left_open(kind, server, monkeypatch):
    monkeypatch.setattr(playing, "GRACE", 0)
    asked, release = [], threading.Event()

    def slow(prompt, images=()):
        asked.append(prompt)
        if len(asked) == 2:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        if len(asked) <= 2:
            release.wait(60)
        elif len(asked) == 4:  # the second run has got past the open requests
            release.set()
        return prompt[-1]

    server.answer = lambda body: slow(prompt_of(body))
    model = "openai:m" if kind == "server" else slow
    with pytest.raises(KeyboardInterrupt):
        go(model, count=6, concurrency=2, out="run")
    time.sleep(0.3)  # the threads that were only waiting give up
    assert go(model, count=6, concurrency=4, out="run").score.eq(1).all()
    assert sorted(asked) == [f"Say {number}" for number in range(6)]


def test_the_refusal_says_what_a_new_folder_costs(server):
    sampled = bl.Benchmark(
        "tiny", tiny().tasks, tiny().grader, defaults=lambda samples: {"top_p": 1 / samples}
    )
    go(bench=sampled, out="greedy")
    with pytest.raises(bl.BenchlibError, match="differs in options"):
        go(bench=sampled, samples=6, out="greedy")
    with pytest.raises(bl.BenchlibError, match="BENCHLIB_MOVED"):
        go(f"openai:m@{server.url}/other", bench=sampled, out="greedy")

    def model(prompt, images):
        return "0"

    go(model, count=1, out="bare")
    with pytest.raises(bl.BenchlibError, match="unless the model is a bare function"):
        go(model, count=2, out="bare")


def test_a_linked_run_folder_is_read_once(server):
    go(out="elsewhere/run")
    go(out="unrelated")
    Path("runs").mkdir()
    for name, target in {"a": "elsewhere/run", "b": "elsewhere", "loop": "runs", "up": "."}.items():
        Path("runs", name).symlink_to(Path(target).resolve())
    assert bl.results("runs").run.tolist() == ["runs/a"]


def test_a_verdict_of_an_older_version_gives_way_to_not_measured(server):
    unable = tiny(1, grader=lambda task, reply, ask: bl.Grade(bl.Status.NOT_MEASURED))
    go(out="run")
    assert go(bench=unable, out="run").score[0] == 0
    manifest = Path("run/manifest.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"versions": {"benchlib": "0.1.0"}}))
    assert go(bench=unable, out="run").status[0] == "not measured"
