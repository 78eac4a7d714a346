"""Shares out work that only computes among forks of this process, since threads take turns on one core."""

import contextlib
import gc
import multiprocessing
import signal
import sys
from collections.abc import Callable, Generator
from multiprocessing.connection import Connection, wait
from typing import Any, TypeVar

from benchlib.errors import BenchlibError

Result = TypeVar("Result")
AVAILABLE = sys.platform == "linux"  # on macOS, the system's libraries can crash in a fork


def results(
    work: Callable[[int], Result], count: int, processes: int
) -> Generator[tuple[int, Result], None, None]:
    """Each number below `count` with `work(number)`, in the order in which they are finished.

    The first error is raised here. That, or closing the generator, kills the forks, so `work` must survive a kill.
    """
    numbers = iter(range(count))
    forks = []
    busy: dict[Any, int] = {}  # the number that the fork behind each pipe is working on

    def hand_out(pipe: Connection) -> None:
        number = next(numbers, None)
        if number is not None:
            pipe.send(number)
            busy[pipe] = number

    try:
        for _ in range(min(processes, count)):
            ours, theirs = multiprocessing.Pipe()
            fork = multiprocessing.get_context("fork").Process(target=_serve, args=(work, theirs, ours))
            fork.start()
            forks.append((fork, ours))
            theirs.close()
            hand_out(ours)
        while busy:
            pipe: Any = wait(busy)[0]
            finished = busy.pop(pipe), _receive(pipe)
            hand_out(pipe)
            yield finished
    finally:
        for fork, ours in forks:
            fork.kill()
            fork.join()
            ours.close()


def _receive(pipe: Connection) -> Any:
    try:
        result, error = pipe.recv()
    except (EOFError, OSError):
        raise BenchlibError(
            "A process was killed, perhaps for lack of memory. Run it again to resume."
        ) from None
    if error is not None:
        raise error
    return result


def _serve(work: Callable[[int], Any], pipe: Connection, parents_end: Connection) -> None:
    """In the fork: answer each number, until the parent is gone."""
    parents_end.close()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent tells the user, once
    gc.freeze()  # a collection would copy every page
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            number = pipe.recv()
            try:
                answer = work(number), None
            except Exception as error:
                pipe.send((None, error))
            else:
                pipe.send(answer)
