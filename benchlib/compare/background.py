"""Does work in a fork while the notebook goes on. Whatever a fork fails at, its caller must be able to redo."""

import gc
import multiprocessing
import os
import warnings
from collections.abc import Callable
from multiprocessing.process import BaseProcess

from benchlib import forks, machine

PATIENCE = 60  # seconds


def start(work: Callable[[], object]) -> BaseProcess | None:
    """The fork that does the work, or None where there can be none or it would not help."""
    if not forks.AVAILABLE or machine.CORES < 2 or multiprocessing.current_process().daemon:
        return None
    fork = multiprocessing.get_context("fork").Process(target=_quietly, args=(work,), daemon=True)
    try:
        fork.start()
    except OSError:
        return None
    return fork


def succeeded(fork: BaseProcess) -> bool:
    """Wait for the fork, and say whether it has done its work."""
    fork.join(PATIENCE)
    fork.kill()
    fork.join()
    return fork.exitcode == 0


def _quietly(work: Callable[[], object]) -> None:
    gc.freeze()  # a collection would copy every page
    os.nice(3)  # the notebook comes first
    warnings.simplefilter("ignore")
    try:
        work()
    except BaseException:
        os._exit(1)
    os._exit(0)
