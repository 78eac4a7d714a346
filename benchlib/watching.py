"""The seam at which a run can be watched and its requests allowed, replaced or refused."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from benchlib.models import Backend, Request
from benchlib.records import Entry, Place, Slip

if TYPE_CHECKING:
    import threading

    from benchlib.store import Store


class Running(Protocol):
    """What a watcher may use of the run that it watches."""

    stop: "threading.Event"  # set when the run is ending
    store: "Store"


@dataclass(frozen=True)
class Send:
    """When it is called, it makes the request and stores its reply."""

    request: Request
    make: Callable[[], Entry]

    def __call__(self) -> Entry:
        return self.make()


class Watcher:
    """Called before and after each run, each sample and each request that has no stored reply.

    This one does nothing. Override its methods, and pass it as `watcher` to `bl.run` or `bl.grade`.

    Example:
        >>> import benchlib as bl
        >>> class Counting(bl.Watcher):
        ...     requests = []
        ...     def fetch(self, call, backend, session, send):
        ...         self.requests.append(call["task_id"])
        ...         return send()
        >>> bench, watcher = bl.load("humaneval-v", limit=2), Counting()
        >>> frame = bl.run(lambda task, ask: ask(task.id), bench, lambda prompt, images: "?", watcher=watcher)
        >>> len(watcher.requests)
        2
    """

    batch = False  # whether the runs that it watches ask in batches

    def run(self, folder: Path, asks: bool) -> contextlib.AbstractContextManager[None]:
        """Entered before the folder is opened. `asks` is false when stored replies are only graded."""
        return contextlib.nullcontext()

    def sample(self, place: Place) -> contextlib.AbstractContextManager[None]:
        """Entered around all the rounds of one sample."""
        return contextlib.nullcontext()

    def fetch(self, call: Slip, backend: Backend, session: Running, send: Send) -> Entry:
        """The reply to a new request. `send` makes the request and stores its reply."""
        return send()


_default = Watcher()


def set_default(watcher: Watcher) -> None:
    """Watch the runs that are given no watcher. This is for a notebook's kernel, whose cells pass none."""
    global _default
    _default = watcher


def default() -> Watcher:
    return _default
