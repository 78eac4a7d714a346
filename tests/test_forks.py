"""Work that is shared out among forks."""

import multiprocessing
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from benchlib import forks
from benchlib.errors import BenchlibError, DifferentRun

pytestmark = [
    pytest.mark.skipif(not forks.AVAILABLE, reason="forks are used on Linux only"),
    pytest.mark.filterwarnings("ignore:This process .* is multi-threaded"),
]


def test_each_number_is_worked_on_once_in_one_of_the_forks():
    found = list(forks.results(lambda number: (number**2, os.getpid()), 7, 2))
    assert sorted((number, square) for number, (square, _) in found) == [(n, n**2) for n in range(7)]
    assert len({pid for _, (_, pid) in found} - {os.getpid()}) == 2
    assert not multiprocessing.active_children()


def test_an_error_arrives_as_itself_and_ends_the_other_forks(tmp_path):
    def work(number):
        if number == 1:
            raise DifferentRun("Another run.", tmp_path)
        time.sleep(600)

    with pytest.raises(DifferentRun, match="Another run") as raised:
        list(forks.results(work, 5, 2))
    assert raised.value.folder == tmp_path
    assert not multiprocessing.active_children()


def test_a_killed_fork_is_an_error_and_no_missing_result():
    with pytest.raises(BenchlibError, match="was killed"):
        list(forks.results(lambda number: os.kill(os.getpid(), signal.SIGKILL), 3, 2))


def test_forks_end_when_their_parent_is_killed():
    script = """
import os, time
from benchlib import forks
for number, pid in forks.results(lambda number: os.getpid(), 2, 2):
    print(flush=True)
    time.sleep(600)
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        assert len(psutil.Process(parent.pid).children()) == 2
        parent.kill()
        parent.communicate(timeout=60)  # the forks hold this pipe open for as long as they live
