"""The Batch API, against a loopback server that follows its documentation."""

import json
import signal
import threading
from pathlib import Path

import pytest
from batch_server import BatchServer
from forked import running, two_stages
from loopback import Loopback, completion, error, prompt_of
from tiny import direct, go, right, tiny

import benchlib as bl
from benchlib import files
from benchlib.asking import batches as batch_api
from benchlib.files import cache


@pytest.fixture
def batches(monkeypatch):
    with BatchServer(right) as running:
        monkeypatch.setenv("OPENAI_BASE_URL", running.url)
        yield running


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
        with pytest.raises(bl.BenchlibError, match=r"is failed.*The file is not valid"):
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


@pytest.mark.parametrize("concurrency", [1, 8])
def test_only_a_small_first_batch_of_a_reasoning_model_is_cut_and_bought_again(batches, concurrency):
    batches.answer = lambda body: completion("", "length") if body["max_tokens"] == 10 else right(body)
    frame = go(bench=tiny(20, defaults={"max_tokens": 10}), batch=True, concurrency=concurrency)
    assert frame.score.eq(1).all() and batches.sizes[0] == 5 and len(batches.sizes) <= 3
    cut = sum(body["max_tokens"] == 10 for body in batches.batched)
    assert cut == 5 if concurrency == 1 else cut <= 10  # a thread may queue its own before a reply is read


def test_a_cap_of_the_users_needs_no_small_first_batch(batches):
    go(count=12, batch=True, max_tokens=10)
    assert batches.sizes == [12]


def test_a_queue_that_is_too_short_gets_smaller_batches_one_after_another(batches):
    batches.queue = 6
    assert go(count=20, batch=True).score.eq(1).all()
    assert batches.sizes == [20, 10, 5, 5, 5, 5] and len(batches.batched) == 20


def test_a_queue_that_takes_no_request_ends_the_run(batches):
    batches.queue = 0
    with pytest.raises(bl.BenchlibError, match="Enqueued token limit"):
        go(count=4, batch=True)
    assert not batches.batched


@pytest.mark.parametrize(
    "junk",
    [
        '{"custom_id": "',
        "\x00\xff",
        '{"custom_id": [], "response": 3}',
        '{"custom_id": "KEY", "response": 3}',
    ],
)
def test_an_unreadable_line_costs_only_its_own_request_and_is_counted(batches, junk):
    def garble(text):
        first, rest = text.split("\n", 1)
        return f"{junk.replace('KEY', json.loads(first)['custom_id'])}\n{rest}"

    batches.garble = garble
    assert go("openai:gpt-4o", count=4, batch=True, out="run", concurrency=1).score.notna().sum() == 3
    batches.garble = lambda text: text
    assert go("openai:gpt-4o", count=4, batch=True, out="run").score.eq(1).all() and batches.sizes == [4, 1]
    assert bl.compare.cost("run").cost.item() == pytest.approx(5 * (11 * 2.5 + 7 * 10) / 2e6)


def test_a_response_that_is_no_reply_is_billed_once_and_asked_again_by_the_next_run(batches):
    full = completion("Well", "length")
    full.body["usage"] = {"prompt_tokens": 4000, "completion_tokens": 96}
    batches.answer = lambda body: full if prompt_of(body) == "Say 1" else right(body)
    options = {"count": 2, "batch": True, "out": "run", "max_tokens": 1000}
    assert go("openai:gpt-4o", **options).status.tolist() == ["correct", "not measured"]
    batches.answer = right
    assert go("openai:gpt-4o", **options).score.eq(1).all() and batches.sizes == [2, 1]
    assert bl.compare.cost("run").cost.item() == pytest.approx((4022 * 2.5 + 110 * 10) / 2e6)


@pytest.mark.parametrize(("status", "batch"), [(404, False), (400, True), (500, False), (500, True)])
def test_a_batch_that_was_not_made_holds_neither_requests_nor_money(batches, status, batch):
    batches.refusals["create"] = error(status, "Not now.")
    options = {"count": 3, "out": "run", "budget": 0.1}
    with pytest.raises(bl.BenchlibError, match="did not take the batch"):
        go("openai:gpt-4o", batch=True, **options)
    batches.refusals = {"list": error(404)} if status == 404 else {}
    assert go("openai:gpt-4o", batch=batch, **options).score.eq(1).all()
    assert len(batches.requests) + len(batches.batched) == 3


@pytest.mark.parametrize(("limit", "value"), [("MAX_REQUESTS", 2), ("MAX_BYTES", 300)])
def test_files_are_split_at_the_limits(batches, monkeypatch, limit, value):
    monkeypatch.setattr(batch_api, limit, value)
    assert go(count=5, batch=True).score.eq(1).all()
    assert batches.sizes == [2, 2, 1]


def test_a_server_without_batches_is_named(batches):
    batches.refusals["upload"] = error(404, "Not Found")
    with pytest.raises(bl.BenchlibError, match=r"without --batch if the server has no Batch API"):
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


def test_a_ticket_that_a_kill_has_left_beside_its_reply_is_void(batches, monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr(cache, "remove", lambda kind, key: None)
        go(batch=True, out="run")
    go(batch=True, out="run", fresh=True)
    assert batches.sizes == [1, 1]


@pytest.mark.slow
def test_a_run_that_is_killed_at_each_step_gives_the_direct_results(batches, monkeypatch):
    directly = bl.run(two_stages, tiny(2), "openai:m", out="direct").drop(columns="run")
    monkeypatch.setenv("BENCHLIB_CACHE", "other")
    for step in ["upload", "create", "list", "poll", "download", "upload", "create"]:
        with batches.held_at(step) as reached, running(method=two_stages, count=2, batch=True, out="run"):
            assert reached.wait(120)
    assert bl.run(two_stages, tiny(2), "openai:m", batch=True, out="run").drop(columns="run").equals(directly)
    assert sorted(map(json.dumps, batches.batched)) == sorted(map(json.dumps, batches.requests))
    assert sum(batches.sizes) == len(batches.requests)


def test_a_batch_is_collected_after_ctrl_c_and_through_a_servers_absence(batches):
    main, failures = threading.get_ident(), iter([error(503)] * 3)
    batches.on_step = lambda name: name == "poll" and signal.pthread_kill(main, signal.SIGINT)
    with pytest.raises(KeyboardInterrupt):
        go(count=2, batch=True, out="run")
    batches.on_step = lambda name: batches.refusals.update(poll=next(failures, None))
    batches.refusals["poll"] = error(503)
    assert go(count=2, batch=True, out="run").score.eq(1).all() and batches.sizes == [2]
