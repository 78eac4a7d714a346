"""Jobs on a Dask cluster, which gives a dead worker's job to another. The one module that imports `distributed`."""

import contextlib
import logging
import os
import time
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import psutil

from benchlib import __version__, files
from benchlib.asking import prices, progress
from benchlib.cli import kernel
from benchlib.cli.jobs import Job
from benchlib.core import BenchlibError
from benchlib.files import machine

try:
    import distributed
except ImportError:
    raise BenchlibError('--scheduler needs Dask: pip install ".[cluster]" in the checkout.') from None

THREADS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


@contextlib.contextmanager
def connect(address: str) -> Iterator[Callable[..., None]]:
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

    def execute(job: Job, hear: kernel.Hear = lambda *_: None) -> None:
        job.cwd = Path.cwd()
        try:
            future = client.submit(_work, job, flag, __version__, os.environ[prices.VARIABLE], pure=False)
            while not future.done() and not (kernel.stop.is_set() and not client.nthreads()):
                if kernel.stop.is_set():
                    flag.unlink(missing_ok=True)
                time.sleep(0.1)
            job.told, job.error = future.result(timeout=20)
        except Exception as error:
            job.error = f"Dask could not run the job ({type(error).__name__}: {error})."
        for note in job.told["note"]:
            hear("note", note)

    with client:
        files.write(flag, b"")
        try:
            yield execute
        finally:
            flag.unlink(missing_ok=True)


def _work(job: Job, flag: Path, version: str, known_prices: str) -> tuple[dict[str, Any], str]:
    worker = distributed.get_worker()
    if version != __version__:
        raise BenchlibError(f"the worker {worker.address} has benchlib {__version__}, not {version}")
    for path in [flag, job.cwd / job.path, job.cwd / ("" if job.dry_run else job.out.parent)]:
        if not path.exists():
            raise BenchlibError(f"the worker {worker.address} does not share the folder {path.parent}")
    variables = {"BENCHLIB_CACHE": str(flag.parent), prices.VARIABLE: known_prices}
    if worker.nanny:  # it has given 1 to each of THREADS that the user has not set
        of_user = psutil.Process(os.getppid()).environ()
        count = next(filter(None, map(of_user.get, THREADS)), str(machine.CORES))
        variables |= {name: of_user.get(name, count) for name in THREADS if os.environ.get(name) == "1"}
    task = worker.state.tasks[worker.get_current_task()]  # the scheduler cancels it if the sweep is killed
    kernel.execute(job, lambda *_: None, lambda: task.state == "cancelled" or not flag.exists(), variables)
    return job.told, job.error
