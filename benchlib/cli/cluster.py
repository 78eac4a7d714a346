"""Jobs on a Dask cluster, which gives a dead worker's job to another. The one module that imports `distributed`."""

import contextlib
import logging
import os
import time
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path

import psutil

from benchlib import __version__, files
from benchlib.asking import prices, progress
from benchlib.cli import kernel
from benchlib.cli.kernel import Order
from benchlib.core import BenchlibError
from benchlib.files import machine

try:
    import distributed
except ImportError:
    raise BenchlibError('--scheduler needs Dask: pip install ".[cluster]" in the checkout.') from None

THREADS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


@contextlib.contextmanager
def connect(address: str) -> Iterator[Callable[..., Order]]:
    """Gives a function that does as `kernel.execute`, on some worker."""
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = distributed.Client(address, timeout=20, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise BenchlibError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
    if not client.nthreads():
        progress.say("The cluster has no worker. Waiting for one.")
    # While this file is there, the jobs go on. So it also shows a worker that it shares the cache.
    flag = files.cache_folder().absolute() / f".sweep-{uuid.uuid4().hex}"
    variables = {"BENCHLIB_CACHE": str(flag.parent), prices.VARIABLE: os.environ[prices.VARIABLE]}

    def execute(order: Order, hear: kernel.Hear) -> Order:
        order.cwd, order.variables = Path.cwd(), variables
        try:
            future = client.submit(_work, order, flag, __version__, pure=False)
            while not future.done() and not (kernel.stop.is_set() and not client.nthreads()):
                if kernel.stop.is_set():
                    flag.unlink(missing_ok=True)
                time.sleep(0.1)
            order = future.result(timeout=20)
        except Exception as error:
            order.error = f"Dask could not run the job ({type(error).__name__}: {error})."
        for note in order.told["note"]:
            hear("note", note)
        return order

    with client:
        files.write(flag, b"")
        try:
            yield execute
        finally:
            flag.unlink(missing_ok=True)


def _work(order: Order, flag: Path, version: str) -> Order:
    worker = distributed.get_worker()
    if version != __version__:
        raise BenchlibError(f"the worker {worker.address} has benchlib {__version__}, not {version}")
    for path in [
        flag,
        order.cwd / order.job.path,
        order.cwd / ("" if order.dry_run else order.job.out.parent),
    ]:
        if not path.exists():
            raise BenchlibError(f"the worker {worker.address} does not share the folder {path.parent}")
    task = worker.state.tasks[worker.get_current_task()]  # the scheduler cancels it if the sweep is killed
    order.variables = order.variables | (_thread_counts() if worker.nanny else {})
    return kernel.execute(order, should_stop=lambda: task.state == "cancelled" or not flag.exists())


def _thread_counts() -> dict[str, str]:
    """Values in place of the 1 that Dask's nanny gives to each of THREADS that the user has not set."""
    started_with = psutil.Process(os.getppid()).environ()  # the nanny's, before it changed them
    from_dask = [name for name in THREADS if os.environ.get(name) == "1" and name not in started_with]
    of_user = [os.environ[name] for name in THREADS if name in os.environ and name not in from_dask]
    return dict.fromkeys(from_dask, of_user[0] if of_user else str(machine.CORES))
