"""Works through a list on threads, with a progress bar, in a way that Ctrl-C can end."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from tqdm import tqdm

from benchlib import pricing, progress
from benchlib.machine import without_keys
from benchlib.models import Deferred, Stopped
from benchlib.session import Session

Item = TypeVar("Item")
GRACE = 10  # seconds that the replies in flight get after an interrupt


def work_through(
    work: Callable[[Item], None], stages: Sequence[Sequence[Item]], count: int, session: Session, bar: tqdm
) -> list[Item]:
    """Call `work` on each item, on `count` threads, one stage after the other. Returns the deferred items.

    The first error stops them all, and is raised here.
    """
    done: list[Item] = []
    deferred: list[Item] = []

    def loop(pending: Iterator[Item], ended: threading.Event) -> None:
        try:
            for item in pending:
                if session.stop.is_set():
                    break
                try:
                    work(item)
                    done.append(item)
                except Deferred:
                    deferred.append(item)
        except Stopped:
            pass
        except BaseException as error:
            session.fail(error)
        finally:
            ended.set()

    def show_progress() -> None:
        bar.set_postfix_str(_dollars(list(session.store.paid)), refresh=False)
        bar.update(start + len(done) - bar.n)

    # Daemon threads, since a pool's would hold up Ctrl-C until the slowest request had ended.
    # Events, since an interrupted `Thread.join` marks a running thread as ended before Python 3.13.
    ends: list[threading.Event] = []
    has_told = False
    start = bar.n
    try:
        for items in stages:
            pending = iter(items)
            for _ in range(min(count, len(items))):
                ends.append(threading.Event())
                threading.Thread(target=loop, args=(pending, ends[-1]), daemon=True).start()
            for ended in ends:
                while not ended.wait(0.2):
                    show_progress()
                    if session.errors and not has_told and not ended.wait(1):  # it may take minutes
                        progress.say(f"Stopping. {without_keys(session.errors[0])}")
                        has_told = True
        show_progress()
    except BaseException:
        session.stop.set()
        _wait_for_replies(ends)
        raise
    if session.errors:
        raise session.errors[0]
    return deferred


def _dollars(paid: Sequence[float | None]) -> str:
    known = [amount for amount in paid if amount is not None]
    if not known:
        return ""
    total = pricing.text(sum(known))
    return total if len(known) == len(paid) else f"at least {total}"


def _wait_for_replies(ends: Sequence[threading.Event]) -> None:
    progress.say(f"Interrupted. Waiting up to {GRACE} s for the replies in flight; run again to resume.")
    deadline = time.monotonic() + GRACE
    for ended in ends:
        ended.wait(max(0, deadline - time.monotonic()))
