"""Jobs on a Dask cluster. The one module that imports `distributed`.

Messages for the ledger pass through the scheduler's queues, so workers need no way to reach the sweep itself:
the sweep has one inbox, and each attempt at a job has an outbox for its answers.
"""

import contextlib
import json
import logging
import os
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchlib import __version__, files, machine, progress
from benchlib.core import BenchlibError
from benchlib.sweep import host
from benchlib.sweep.ledger import Ledger
from benchlib.sweep.messages import Answer, Message, Word

try:
    import distributed
    import psutil
except ImportError as missing:
    raise BenchlibError(
        '--scheduler needs Dask: pip install ".[cluster]" in the benchlib checkout.'
    ) from missing

SILENCE = 30  # seconds without an answer from the sweep, after which a job ends
TICK = "tick"  # what the sweep puts in its own inbox once a second
THREADS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


@contextlib.contextmanager
def connect(address: str, ledger: Ledger, shared: Sequence[Path]) -> Iterator[Callable[..., host.Outcome]]:
    """A function that runs an order on some worker, which must see the `shared` folders."""
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = distributed.Client(address, timeout=20, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise BenchlibError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
    cluster = _Cluster(client, ledger, shared)
    server = threading.Thread(target=cluster.serve, daemon=True)
    try:
        for probe in cluster.probes:
            files.write(probe, b"")
        server.start()
        yield cluster.run
    finally:
        cluster.done.set()
        for probe in cluster.probes:
            probe.unlink(missing_ok=True)
        with contextlib.suppress(Exception):
            server.join(5)
            client.close(timeout=5)


class _Cluster:
    """The sweep's side: it submits orders, and answers the workers' messages."""

    def __init__(self, client: Any, ledger: Ledger, shared: Sequence[Path]) -> None:
        self.client = client
        self.ledger = ledger
        self.name = f"benchlib-{uuid.uuid4().hex}"  # of the inbox
        # Empty files, by which a worker can tell that it shares these folders.
        self.probes = [_nearest_folder(path) / f".{self.name}" for path in shared]
        self.done = threading.Event()  # the sweep has ended
        self.lost = threading.Event()  # the scheduler cannot be reached
        self.had_workers = True

    def run(self, order: host.Order) -> host.Outcome:
        """Wait for the order's outcome. Dask gives a dead worker's order to another."""
        job = order.job.name
        try:
            key = f"{job}-{uuid.uuid4().hex}"
            future = self.client.submit(_work, order, self.name, self.probes, __version__, key=key)
            while not future.done() and not self.lost.is_set():
                if self.ledger.interrupted and job not in self.ledger.attempts:
                    future.cancel()  # it has not begun
                time.sleep(0.1)
            if self.lost.is_set():
                return host.Outcome("The connection to the Dask scheduler was lost.")
            return future.result()
        except Exception as error:
            return host.Outcome(f"Dask could not run the job ({type(error).__name__}: {error}).")

    def serve(self) -> None:
        try:
            self.answer_messages()
        except Exception:
            self.lost.set()

    def answer_messages(self) -> None:
        inbox = distributed.Queue(self.name, self.client)
        outboxes = {}
        threading.Thread(target=self.tick, args=(inbox,), daemon=True).start()
        while not self.done.is_set():
            text = inbox.get()
            if text == TICK:
                self.check_workers()
                continue
            message = json.loads(text)
            outbox = message["outbox"]
            if outbox not in outboxes:
                outboxes[outbox] = distributed.Queue(outbox, self.client)
            outboxes[outbox].put(self.ledger.decide(message).to_json())

    def tick(self, inbox: Any) -> None:
        """Wake the inbox's reader. A timeout on its `get` would be logged by the scheduler as an error."""
        with contextlib.suppress(Exception):
            inbox.put(TICK)
            while not self.done.wait(1):
                inbox.put(TICK)
            inbox.put(TICK)

    def check_workers(self) -> None:
        workers = self.client.nthreads()
        self.ledger.keep(workers)
        if self.had_workers and not workers:
            progress.say("The cluster has no worker. Waiting for one.")
        self.had_workers = bool(workers)


def _nearest_folder(path: Path) -> Path:
    """The folder itself if it exists, or else the nearest one above it."""
    return next(folder for folder in [path, *path.parents] if folder.is_dir())


def _work(order: host.Order, inbox_name: str, probes: Sequence[Path], version: str) -> host.Outcome:
    """The worker's side: check that it fits the sweep, and run the order."""
    worker = distributed.get_worker().address
    if version != __version__:
        return host.Outcome(f"The worker {worker} has benchlib {__version__}, and the sweep has {version}.")
    for path in [*probes, order.cwd / order.job.path]:
        if not path.exists():
            return host.Outcome(
                f"The worker {worker} does not share the folder {path.parent} with the sweep."
            )
    client = distributed.get_client()
    inbox = distributed.Queue(inbox_name, client)
    outbox = distributed.Queue(f"{inbox_name}-{uuid.uuid4().hex}", client)

    def tell(message: Message) -> Answer:
        try:
            inbox.put(json.dumps({**message, "outbox": outbox.name}))
            return Answer.from_json(outbox.get(timeout=SILENCE))
        except Exception:
            return Answer(Word.GONE)

    return host.work(replace(order, variables=_thread_counts()), tell, worker)


def _thread_counts() -> dict[str, str]:
    """Values in place of the 1 that Dask's nanny gives to each of THREADS that the user has not set."""
    if not distributed.get_worker().nanny:
        return {}
    started_with = psutil.Process(os.getppid()).environ()  # the nanny's, before it changed them
    from_dask = [name for name in THREADS if os.environ.get(name) == "1" and name not in started_with]
    of_user = [os.environ[name] for name in THREADS if name in os.environ and name not in from_dask]
    return dict.fromkeys(from_dask, of_user[0] if of_user else str(machine.CORES))
