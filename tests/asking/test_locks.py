"""Processes that need the same requests share them through the cache's locks."""

import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from forked import running
from sweeps import until
from tiny import go, right

import benchlib as bl

pytestmark = pytest.mark.slow


def test_two_processes_pay_for_each_request_once(server):
    def answer(body):
        until(lambda: Path("a/tasks.jsonl").exists() and Path("b/tasks.jsonl").exists())
        return right(body)

    server.answer = answer
    with running(count=20, out="a", concurrency=4) as one, running(count=20, out="b", concurrency=4) as other:
        one.join(120)
        other.join(120)
    assert bl.results("a", "b").score.tolist() == [1] * 40 and len(server.requests) == 20


def test_a_killed_holder_frees_its_lock(server):
    killed = threading.Event()
    server.answer = lambda body: killed.wait(120) and right(body)
    with ThreadPoolExecutor() as pool:
        with running(out="a"):
            until(lambda: server.requests)
            waiting = pool.submit(go, out="b")
            until(Path("b/tasks.jsonl").exists)
            requests_before = len(server.requests)
        killed.set()
        assert waiting.result(120).score[0] == 1 and (requests_before, len(server.requests)) == (1, 2)
