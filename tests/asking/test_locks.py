"""Processes that need the same requests share them through the cache's locks."""

import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import tiny
from tiny import go, right

import benchlib as bl

pytestmark = pytest.mark.slow


@pytest.fixture
def start():
    """Starts the tiny benchmark in a process of its own."""
    processes = []

    def started(count, out):
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        processes.append(subprocess.Popen([sys.executable, tiny.__file__, str(count), out], env=environment))
        return processes[-1]

    yield started
    for process in processes:
        process.kill()
        process.wait()


def wait_for(path):
    deadline = time.monotonic() + 60
    while not path.exists() and time.monotonic() < deadline:
        time.sleep(0.02)


def test_two_processes_pay_for_each_request_once(server, start, tmp_path):
    def answer(body):
        for out in "ab":  # no reply comes until both are under way
            wait_for(tmp_path / out / "tasks.jsonl")
        time.sleep(0.05)
        return right(body)

    server.answer = answer
    assert [process.wait(120) for process in [start(40, "a"), start(40, "b")]] == [0, 0]
    assert bl.results("a", "b").score.tolist() == [1] * 80 and len(server.requests) == 40


def test_a_killed_holder_frees_its_lock(server, start, tmp_path):
    asked, killed = threading.Event(), threading.Event()

    def answer(body):
        asked.set()
        killed.wait(60)
        return right(body)

    server.answer = answer
    holder = start(1, "a")
    assert asked.wait(60)
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(go, out="b")
        wait_for(tmp_path / "b/tasks.jsonl")
        time.sleep(0.5)
        requests_before = len(server.requests)
        holder.kill()
        killed.set()
        assert waiting.result(60).score[0] == 1 and (requests_before, len(server.requests)) == (1, 2)
