"""Ctrl-C, SIGTERM and kill -9, sent to a real command or sweep."""

import signal
import threading
from pathlib import Path

import psutil
import pytest
from commands import benchlib_here, flags
from loopback import prompt_of
from sweeps import has_ended, notebook, start, until
from tiny import right

import benchlib as bl

pytestmark = pytest.mark.slow
RUN = ["run", "tiny", "--out", "out"]
SWEEP = ["sweep", "s.yaml", "--out", "out"]


@pytest.fixture(autouse=True)
def sources():
    notebook()
    Path("s.yaml").write_text(
        "report: none\nparallel: 1\ngrid: {notebook: tiny, model: [openai:a, openai:b]}"
    )


@pytest.mark.parametrize(
    ("command", "concurrency", "number"),
    [(RUN, 1, signal.SIGTERM), (SWEEP, 2, signal.SIGINT)],
    ids=["SIGTERM, one at a time", "sweep"],
)
def test_an_interrupt_keeps_the_replies_in_flight_and_leaves_no_kernel(command, concurrency, number, server):
    release = threading.Event()
    server.answer = lambda body: release.wait(300) and right(body)
    with start(*command, *flags(concurrency=concurrency)) as process:
        try:
            until(lambda: len(server.requests) == concurrency)
            kernels = psutil.Process(process.pid).children()
            process.send_signal(number)
            assert any("Waiting" in line for line in (process.stdout if command == SWEEP else process.stderr))
        finally:
            release.set()
        errors = process.stderr.read()
    assert process.returncode == 130
    assert "Traceback" not in errors and errors.endswith("run the same command to resume.\n")
    assert kernels and all(map(has_ended, kernels))
    assert len(bl.calls("out").reply.dropna()) == len(server.requests) == concurrency
    assert not list(Path("out").rglob("failed.ipynb"))


def test_an_interrupt_while_the_kernel_starts_costs_nothing(server):
    with start(*RUN) as process:
        until(psutil.Process(process.pid).children)
        kernels = psutil.Process(process.pid).children()
        process.send_signal(signal.SIGINT)
        errors = process.stderr.read()
    assert process.returncode == 130
    assert len([line for line in errors.splitlines() if line]) == 2, errors
    assert all(map(has_ended, kernels))
    assert not server.requests


def test_a_kill_ends_the_kernel_and_costs_only_the_request_in_flight(server):
    command = [*SWEEP, *flags(model="openai:a")]
    release = threading.Event()
    server.answer = lambda body: (prompt_of(body) != "Say 2" or release.wait(300)) and right(body)
    with start(*command, *flags(concurrency=1)) as process:
        try:
            until(lambda: len(server.requests) == 5)
            kernels = psutil.Process(process.pid).children()
            assert "Another process" in benchlib_here(*command, fails=True).stderr
            process.kill()
            process.wait()
            until(lambda: all(map(has_ended, kernels)), 60)
        finally:
            release.set()
    benchlib_here(*command)
    assert bl.results("out").score.tolist() == [1] * 4
    assert len(server.requests) == 8 + 1
