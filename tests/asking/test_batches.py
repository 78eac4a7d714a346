"""The Batch API, against a loopback server that follows its documentation."""

import json
import signal
import subprocess
import sys
import zlib
from pathlib import Path

import psutil
import pytest
from batch_server import BatchServer
from commands import benchlib, flags
from loopback import Loopback, completion, error, prompt_of
from tiny import direct, go, right, tiny

import benchlib as bl
from benchlib import files
from benchlib.models.server import batch_api


@pytest.fixture
def batches(monkeypatch):
    with BatchServer(right) as running:
        monkeypatch.setenv("OPENAI_BASE_URL", running.url)
        yield running


def two_stages(task, ask):
    return ask(f"Repeat {ask(task.fields['question']).text}")


def test_each_stage_and_the_judge_get_a_batch_and_the_replies_enter_the_cache(batches):
    def judged(task, reply, ask):
        return bl.Grade(bl.Status.CORRECT, ask(f"Judge {reply.text}", model="openai:judge").text)

    bench = tiny(4, grader=judged)
    frame = bl.run(two_stages, bench, "openai:m", batch=True, out="a")
    assert frame.extracted.tolist() == ["0", "1", "2", "3"]
    assert batches.sizes == [4, 4, 4] and not batches.requests
    assert [line["id"] for _, line in files.journal(Path("a/batches.jsonl"))] == list(batches.batches)
    assert bl.run(two_stages, bench, "openai:m", out="b").extracted.equals(frame.extracted)
    assert not batches.requests and not list(Path("cache").glob("v1/tickets/*/*"))


def test_a_batch_costs_half_of_the_list_price(batches):
    go("openai:gpt-4o", batch=True, out="half")
    go("openai:gpt-4o", temperature=1, out="full")
    assert bl.calls("full").cost.item() == pytest.approx((11 * 2.5 + 7 * 10) / 1e6)
    assert bl.calls("half").cost.item() == pytest.approx(bl.calls("full").cost.item() / 2)


@pytest.mark.parametrize(("ending", "kept"), [("expired", 3), ("cancelled", 3), ("failed", 0)])
def test_a_batch_that_ends_early_loses_nothing_that_finished(batches, ending, kept):
    batches.ending, batches.share = ending, 0.5
    if kept:
        frame = go(count=6, batch=True, out="run")
        assert (
            frame.score.notna().sum() == kept and f"is {ending}" in frame[frame.score.isna()].detail.iloc[0]
        )
    else:
        with pytest.raises(bl.BenchlibError, match=r"is failed.*Too many enqueued"):
            go(count=6, batch=True, out="run")
    batches.ending, batches.share = "completed", 1
    assert go(count=6, batch=True, out="run").score.eq(1).all()
    assert batches.sizes == [6, 6 - kept] and len(batches.batched) == 6


def test_a_line_that_fails_is_mended_or_tried_again_and_at_last_not_measured(batches):
    def answer(body):
        if "temperature" in body:
            return error(400, "Unsupported value: 'temperature' does not support 0.", param="temperature")
        return error(500, "Down.") if prompt_of(body) == "Say 1" else right(body)

    batches.answer = answer
    frame = go(bench=tiny(3, defaults={"temperature": 0}), batch=True)
    assert frame.status.tolist() == ["correct", "not measured", "correct"]
    assert batches.sizes == [3, 3, 1, 1]


def test_a_default_cap_grows_in_the_next_batch(batches):
    batches.answer = lambda body: completion("", "length") if body["max_tokens"] == 10 else right(body)
    assert go(bench=tiny(3, defaults={"max_tokens": 10}), batch=True).score.eq(1).all()
    assert batches.sizes == [3, 3]


@pytest.mark.parametrize(("limit", "value"), [("MOST_REQUESTS", 2), ("MOST_BYTES", 500)])
def test_files_are_split_at_the_limits(batches, monkeypatch, limit, value):
    monkeypatch.setattr(batch_api, limit, value)
    assert go(count=5, batch=True).score.eq(1).all()
    assert batches.sizes == [2, 2, 1]


def test_a_server_without_batches_is_named(batches):
    batches.refusals["upload"] = error(404, "Not Found")
    with pytest.raises(bl.BenchlibError, match=r"has no Batch API.*without --batch"):
        go(batch=True, out="run")
    assert go(out="run").score.eq(1).all()
    with Loopback() as other, pytest.raises(bl.BenchlibError, match="cannot be asked in batches"):
        go(f"ollama:m@{other.url}", batch=True)
    assert not other.requests


def test_a_direct_run_collects_an_open_batch(batches):
    batches.refusals["poll"] = error(400, "Not now.")
    with pytest.raises(bl.BenchlibError, match="cannot collect a batch"):
        go(count=3, batch=True, out="a")
    batches.refusals.clear()
    assert go(count=4, out="b").score.eq(1).all()
    assert batches.sizes == [3] and len(batches.requests) == 1


def test_a_method_with_unseeded_prompts_is_stopped(batches):
    numbers = iter(range(1000))
    with pytest.raises(bl.BenchlibError, match="Seed what is random"):
        bl.run(lambda task, ask: ask(f"Say {next(numbers)}"), tiny(1), "openai:m", batch=True)
    assert batches.sizes == [1]


def test_equal_requests_are_submitted_once(batches):
    bl.run(lambda task, ask: direct(tiny(1).tasks[0], ask), tiny(4), "openai:m", batch=True)
    assert batches.sizes == [1]


def programmer(body):
    """Replies that depend on the prompt alone, with code that fails."""
    return f"```python\ndef solution(*arguments):\n    return {zlib.crc32(prompt_of(body).encode())}\n```"


def stopped_at(step, server, command, how):
    """Run the command, and signal it when the server has next taken this step."""
    process = subprocess.Popen(
        [sys.executable, "-m", "benchlib", *command], stderr=subprocess.PIPE, text=True
    )

    def stop(name):
        if name == step:
            server.on_step = lambda name: None
            kernels = psutil.Process(process.pid).children(recursive=True) if how == signal.SIGKILL else []
            process.send_signal(how)
            for kernel in kernels:
                kernel.kill()
            process.wait(60)

    server.on_step = stop
    errors = process.communicate(timeout=300)[1]
    assert process.returncode == (-how if how == signal.SIGKILL else 130), errors


@pytest.mark.slow
@pytest.mark.parametrize(
    ("notebook", "more"), [("v2t2c", {}), ("refine", {"rounds": 2, "coder": "openai:c"})]
)
def test_a_notebook_that_is_killed_at_each_step_gives_the_direct_results(
    batches, monkeypatch, notebook, more
):
    batches.answer = programmer
    command = ["run", notebook, *flags(model="openai:m", limit=2, **more)]
    benchlib(*command, "--out", "direct")
    monkeypatch.setenv("BENCHLIB_CACHE", "other")
    command += ["--out", "batched", "--batch"]
    for step in ["upload", "create", "list", "poll", "download", "upload", "create"]:
        stopped_at(step, batches, command, signal.SIGKILL)
    stopped_at("poll", batches, command, signal.SIGINT)
    benchlib(*command)

    assert bl.results("batched").drop(columns="run").equals(bl.results("direct").drop(columns="run"))
    assert sorted(map(json.dumps, batches.batched)) == sorted(map(json.dumps, batches.requests))
    assert sum(batches.sizes) == len(batches.requests)
