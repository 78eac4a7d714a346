import contextlib
import errno
import multiprocessing
import os
import random
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from pathlib import Path

import pytest
from jupyter_client.manager import start_new_kernel
from loopback import RESET, Response, completion
from tiny import contents, go, go_in, right

import benchlib as bl
from benchlib import files
from benchlib.runs import frames

TESTS = Path(__file__).parents[1]
SLOTS = 4  # the concurrency of tiny.py


@pytest.fixture
def start():
    """Starts a run in a process of its own."""
    started = []

    def start(count, out="run", before=""):
        code = f"{before}\nimport runpy; runpy.run_module('tiny', run_name='__main__')"
        code = f"import sys, signal; sys.path.insert(0, {str(TESTS)!r})\n{code}"
        command = [sys.executable, "-B", "-c", code, str(count), out]
        started.append(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()
        process.stderr.close()


def until(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.001)


def hold(server):
    """The server answers only once the returned event is set."""
    release = threading.Event()
    server.answer = lambda body: release.wait(90) and right(body)
    return release


def stored(out="run"):
    return {call["reply"]["text"] for _, call in files.journal(Path(out, "calls.jsonl")) if "reply" in call}


def finish(count, out="run"):
    frame = go(count=count, out=out)
    assert frame.task_id.tolist() == [f"t{n}" for n in range(count)] and frame.score.eq(1).all()
    assert len(Path(out, "grades.jsonl").read_bytes().splitlines()) == len(stored(out)) == count


@pytest.mark.slow
def test_kill_at_random_moments(server):
    warm = multiprocessing.get_context("forkserver")  # saves importing everything each time
    warm.set_forkserver_preload(["benchlib.runs.run", "openai"])
    chance, count = random.Random(0), 200
    server.answer = lambda body: time.sleep(0.004) or right(body)
    for kill in range(8):
        safe, before = stored(), len(server.requests)
        manifest, goal = Path("run/manifest.json"), before + chance.randint(1, 20)
        old = manifest.exists() and manifest.stat().st_mtime_ns
        options = {"count": count, "out": "run", "concurrency": SLOTS}
        process = warm.Process(target=go_in, args=(dict(os.environ),), kwargs=options, daemon=True)
        process.start()
        if kill % 4:
            until(lambda goal=goal: len(server.requests) >= goal)
        else:  # while it opens the folder and replays what is there
            until(lambda old=old, path=manifest: path.exists() and path.stat().st_mtime_ns != old)
        time.sleep(chance.uniform(0, 0.02))
        process.kill()
        process.join()
        assert process.exitcode == -signal.SIGKILL
        assert safe <= stored() and not safe & set(map(right, server.requests[before:]))
        cached = len(list(Path("cache").glob("v1/replies/*/*.json")))
        assert len(server.requests) - cached <= SLOTS * (kill + 1)
        assert set(bl.results("run").status) <= {"correct", "not measured"}
    finish(count)
    assert len(server.requests) <= count + 8 * SLOTS


@pytest.mark.slow
def test_an_interrupt_keeps_the_replies_in_flight_and_cancels_the_rest(server):
    release, shown = hold(server), []
    manager, kernel = start_new_kernel(kernel_name="python3")
    cell = f"import sys; sys.path.insert(0, {str(TESTS)!r}); import tiny; "
    cell += f"tiny.go(count=40, out='run', concurrency={SLOTS})"
    try:
        kernel.execute(cell)
        until(lambda: len(server.requests) == SLOTS)
        manager.interrupt_kernel()
        while "Interrupted" not in kernel.get_iopub_msg(timeout=60)["content"].get("text", ""):
            pass
        release.set()
        while (answer := kernel.get_shell_msg(timeout=60))["msg_type"] != "execute_reply":
            pass
        assert answer["content"]["ename"] == "KeyboardInterrupt"
        assert len(stored()) == len(server.requests) == SLOTS
        assert Counter(bl.results("run").status) == {"correct": SLOTS, "not measured": 40 - SLOTS}
        until(lambda: kernel.execute_interactive(cell, output_hook=shown.append)["content"]["status"] == "ok")
    finally:
        kernel.stop_channels()
        manager.shutdown_kernel(now=True)
    assert any("40/40" in str(m["content"]) for m in shown if m["msg_type"] == "update_display_data")
    finish(40)
    assert len(server.requests) == 40


@pytest.mark.slow
def test_a_full_disk_under_the_run_folder(server, start):
    server.answer = right
    process = start(60, before="import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (15000, 15000))")
    assert "BenchlibError: Cannot write run/calls.jsonl" in process.communicate(timeout=90)[1]
    assert len(server.requests) <= len(stored()) + SLOTS < 60
    assert set(bl.results("run").status) == {"correct", "not measured"}
    finish(60)
    assert len(server.requests) == 60


@pytest.mark.parametrize("full", ["replies", "replies calls.jsonl"])
def test_a_full_disk_under_the_cache(full, server, monkeypatch):
    server.answer, real = right, Path.open

    def open_(path, mode="r", *args, **options):
        if mode[0] in "wa" and set(full.split()) & set(path.parts):
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(path, mode, *args, **options)

    with monkeypatch.context() as patch, pytest.raises(bl.BenchlibError, match="No space left"):
        patch.setattr(Path, "open", open_)
        go(count=30, out="run", concurrency=SLOTS)
    assert len(server.requests) <= SLOTS
    finish(30)
    assert len(server.requests) <= 30 + SLOTS * ("calls" in full)


@pytest.mark.parametrize("cut", [1, 2, 100])
def test_a_torn_last_line(cut, server, monkeypatch):
    server.answer = right
    finish(5)
    for journal in (Path("run/calls.jsonl"), Path("run/grades.jsonl")):
        journal.write_bytes(journal.read_bytes()[:-cut])
    assert len(bl.results("run")) == 5
    for cache in ("empty", "another"):
        monkeypatch.setenv("BENCHLIB_CACHE", cache)
        finish(5)
        assert len(server.requests) == 5 + (cut > 1)


@pytest.mark.slow
def test_two_processes_on_one_cache(server, start):
    release = hold(server)
    processes = [start(20, out) for out in "ab"]
    until(lambda: len(server.requests) >= SLOTS and all(Path(out, "manifest.json").exists() for out in "ab"))
    release.set()
    assert [process.wait(90) for process in processes] == [0, 0]
    for out in "abc":
        finish(20, out)
    assert len(server.requests) == 20


@pytest.mark.slow
def test_two_processes_on_one_run_folder(server, start):
    release = hold(server)
    process = start(20)
    until(lambda: len(server.requests) == SLOTS)
    before = contents(Path("run"))
    with pytest.raises(bl.BenchlibError, match="Another process"):
        go(count=20, out=Path("run").resolve())
    assert contents(Path("run")) == before and not frames.manifest("run")["complete"]
    release.set()
    assert process.wait(90) == 0
    finish(20)
    assert len(server.requests) == 20


@pytest.mark.slow
@pytest.mark.parametrize("retries", [0, 20])
def test_three_replies_in_ten_are_faults(retries, server, monkeypatch):
    monkeypatch.setenv("BENCHLIB_TIMEOUT", "1")
    monkeypatch.setenv("BENCHLIB_RETRIES", str(retries))
    over, attempts = threading.Event(), Counter()
    faults = [
        *(Response({}, 429, {"Retry-After": "0"}), Response("Oops", 500), RESET, "hang", Response("<html>")),
        *(Response({"error": {"message": "Busy"}, "choices": None}), completion("1", "error")),
    ]

    def answer(body):
        task = right(body)
        attempts[task] += 1
        chance = random.Random(f"{task} {attempts[task]}")
        if over.is_set() or chance.random() >= 0.3:
            return task
        fault = chance.choice(faults)
        if fault == "hang":
            over.wait(90)
            return RESET
        return fault

    server.answer = answer
    with contextlib.ExitStack() as stack:
        stack.callback(over.set)
        frame = go(count=50, out="run", concurrency=12)
    assert set(frame.status) == ({"correct"} if retries else {"correct", "not measured"})
    assert frame.score.mean() == 1 and len(frame) == 50
    safe, before = stored(), len(server.requests)
    monkeypatch.delenv("BENCHLIB_TIMEOUT")
    finish(50)
    assert not safe & set(map(right, server.requests[before:]))
