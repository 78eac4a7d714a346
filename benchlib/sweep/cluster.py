"""Cells on a Dask cluster. The one module that imports `distributed`.

Messages for the ledger pass through the scheduler's queues, so workers need no way to reach the sweep itself.
"""

import contextlib
import logging
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from benchlib import __version__, files, progress
from benchlib.core import BenchlibError
from benchlib.sweep import host
from benchlib.sweep.ledger import Ledger

try:
    import distributed
except ImportError as missing:
    raise BenchlibError(
        '--scheduler needs Dask: pip install ".[cluster]" in the benchlib checkout.'
    ) from missing

SILENCE = 30  # seconds without an answer from the sweep, after which a cell ends


@contextlib.contextmanager
def connect(address: str, ledger: Ledger, shared: Sequence[Path]) -> Iterator[Callable[..., host.Outcome]]:
    """A function that runs an order on some worker. Dask gives a dead worker's order to another."""
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = distributed.Client(address, timeout=20, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise BenchlibError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
    name, done, lost = f"benchlib-{uuid.uuid4().hex}", threading.Event(), threading.Event()
    probes = [next(p for p in [top, *top.parents] if p.is_dir()) / f".{name}" for top in shared]

    def serve() -> None:
        try:
            _serve(client, name, ledger, done)
        except Exception:
            lost.set()

    def run(order: host.Order) -> host.Outcome:
        cell = order.job.out.name
        try:
            future = client.submit(_work, order, name, probes, __version__, key=f"{cell}-{uuid.uuid4().hex}")
            while not future.done() and not lost.is_set():
                if ledger.interrupted and cell not in ledger.attempts:
                    future.cancel()
                time.sleep(0.1)
            if lost.is_set():
                return host.Outcome("The connection to the Dask scheduler was lost.")
            outcome: host.Outcome = future.result()
            return outcome
        except Exception as error:
            return host.Outcome(f"Dask could not run the cell ({type(error).__name__}: {error}).")

    server = threading.Thread(target=serve, daemon=True)
    try:
        for probe in probes:
            files.write(probe, b"")
        server.start()
        yield run
    finally:
        done.set()
        for probe in probes:
            probe.unlink(missing_ok=True)
        with contextlib.suppress(Exception):
            server.join(5)
            client.close(timeout=5)


def _serve(client: Any, name: str, ledger: Ledger, done: threading.Event) -> None:
    inbox, outboxes = distributed.Queue(name, client), {}
    had_workers = True

    def tick() -> None:  # in place of a timeout on `get`, which the scheduler would log as an error
        with contextlib.suppress(Exception):
            inbox.put({})
            while not done.wait(1):
                inbox.put({})
            inbox.put({})

    threading.Thread(target=tick, daemon=True).start()
    while not done.is_set():
        if not (message := inbox.get()):
            ledger.keep(workers := client.nthreads())
            if had_workers and not workers:
                progress.say("The cluster has no worker. Waiting for one.")
            had_workers = bool(workers)
            continue
        if message["outbox"] not in outboxes:
            outboxes[message["outbox"]] = distributed.Queue(message["outbox"], client)
        outboxes[message["outbox"]].put(ledger.answer(message))


def _work(order: host.Order, name: str, probes: Sequence[Path], version: str) -> host.Outcome:
    worker = distributed.get_worker().address
    if version != __version__:
        return host.Outcome(f"The worker {worker} has benchlib {__version__}, and the sweep has {version}.")
    for path in [*probes, order.cwd / order.job.path]:
        if not path.exists():
            return host.Outcome(
                f"The worker {worker} does not share the folder {path.parent} with the sweep."
            )
    client = distributed.get_client()
    inbox, outbox = distributed.Queue(name, client), distributed.Queue(f"{name}-{uuid.uuid4().hex}", client)

    def tell(message: dict[str, Any]) -> str:
        try:
            inbox.put({**message, "outbox": outbox.name})
            return str(outbox.get(timeout=SILENCE))
        except Exception:
            return "gone"

    return host.work(order, tell, worker)
