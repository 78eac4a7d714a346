"""Trouble is told when it shows."""

import threading
from pathlib import Path

import pytest
from loopback import Response, completion
from tiny import go, right, tiny

import benchlib as bl
from benchlib.runs import frames


def broken(body):
    return Response({"error": {"message": f"Shard 7f3a{right(body)} is on fire"}}, 500)


def test_a_series_of_identical_failures_stops_the_run(server, monkeypatch):
    monkeypatch.setenv("BENCHLIB_RETRIES", "1")
    server.answer = broken
    with pytest.raises(bl.BenchlibError, match=r"5 requests in a row .* is on fire"):
        go(count=100, concurrency=2, out="run")
    assert len(server.requests) <= 2 * 7 and bl.results("run").score.isna().all()
    server.answer = right
    assert go(count=100, out="run").score.eq(1).all()


def test_failures_between_successes_do_not(server, monkeypatch, caplog):
    monkeypatch.setenv("BENCHLIB_RETRIES", "0")
    server.answer = lambda body: right(body) if int(right(body)) % 2 else broken(body)
    for _ in range(2):  # the second time, only those that failed are asked, and all in a row
        frame = go(count=20, concurrency=1, out="run")
        assert frame.score.count() == 10 and frames.manifest("run")["complete"]
    assert caplog.text.count("A request failed") == 2


def test_a_function_that_always_raises_stops_the_run():
    asked = []
    with pytest.raises(bl.BenchlibError, match=r"in a row.*ZeroDivisionError"):
        go(lambda prompt, images: asked.append(prompt) or 1 / 0, count=50, concurrency=1)
    assert len(asked) == 5


def test_a_judge_that_always_fails_is_given_up_and_the_replies_are_kept(server, monkeypatch):
    def judged(task, reply, ask):
        return bl.Grade(bl.Status.JUDGED, ask(f"Judge {reply.text}", model="openai:judge").text)

    monkeypatch.setenv("BENCHLIB_RETRIES", "0")
    server.answer = broken
    frame = go(lambda prompt, images: prompt, bench=tiny(30, grader=judged), concurrency=1)
    assert frame.reply.notna().all() and frame.score.isna().all()
    assert 5 <= len(server.requests) < 30


def test_a_served_model_that_changes_is_noted(server):
    def answer(body):
        response = completion(right(body))
        response.body["model"] = "new" if right(body) == "2" else "old"
        return response

    server.answer = answer
    for out in ("asked", "cached"):
        go(count=4, out=out)
        [note] = frames.manifest(out)["notes"]
        assert "served model changed" in note and "new and old" in note


def test_a_cache_that_cannot_be_written_is_found_before_any_request(server):
    Path("cache").mkdir()
    Path("cache/v1").write_text("A file is in the way, which stops root too.")
    with pytest.raises(bl.BenchlibError, match="BENCHLIB_CACHE"):
        go(count=3)
    assert not server.requests


def test_first_samples_that_all_fail_alike_are_told_of_before_the_end(server, caplog):
    told_in_time = threading.Event()

    def answer(body):
        if "first 5 samples all ended as 'truncated'. Raise max_tokens" in caplog.text:
            told_in_time.set()
        return completion("", "length")

    server.answer = answer
    go(count=30, max_tokens=5, concurrency=1)
    assert told_in_time.is_set() and caplog.text.count("The first 5") == 1


def test_wrong_answers_are_no_trouble(server, caplog):
    go(count=10)
    assert not caplog.text
