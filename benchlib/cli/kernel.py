"""Runs a job's notebook through papermill, in a kernel of this environment, and keeps it with its report."""

import contextlib
import json
import logging
import os
import re
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

import nbformat
import papermill
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager

from benchlib import files
from benchlib.asking import progress
from benchlib.cli import jobs
from benchlib.cli.jobs import Job
from benchlib.core import BenchlibError
from benchlib.files.machine import without_keys
from benchlib.runs import command
from benchlib.showing import report

FAILED = "failed.ipynb"  # the notebook up to the cell that raised, in the job's folder
MAX_TMPDIR = 70  # bytes; the path of a socket below it must stay within about 100
ASKS = re.compile(r"\b(run|bl\.grade|bl\.ask)\(")  # the functions that can make a request
PAPERMILL = {"kernel_name": "python3", "language": "python", "start_timeout": 300}
PAPERMILL |= {"progress_bar": False, "request_save_on_cell_execute": False}
# Results are many small dicts, which Python would otherwise search for cycles again and again.
PAPERMILL["extra_arguments"] = ["--IPKernelApp.exec_lines=import gc; gc.set_threshold(50_000)"]
Hear = Callable[[str, Any], None]  # is given each thing that a kernel relays, with its name

stop = threading.Event()  # the user has interrupted the command
# papermill warns wrongly of parameters such as `int | None`, and it logs the errors that it raises.
logging.getLogger("papermill").setLevel(logging.CRITICAL)


def execute(
    job: Job,
    hear: Hear = lambda *_: None,
    should_stop: Callable[[], bool] = stop.is_set,
    variables: Mapping[str, str] = {},
) -> None:
    """Never raises: whatever goes wrong is this job's alone. A notebook that fails replaces no earlier one."""
    job.told.clear()
    job.error = ""
    parent = None if len(os.fsencode(tempfile.gettempdir())) <= MAX_TMPDIR else "/tmp"
    try:
        with tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True) as scratch:
            with ThreadPoolExecutor(1) as pool:
                kernel = _kernel(job, scratch, variables)
                run = pool.submit(_play, job, scratch, kernel)
                _follow(job, run, kernel, hear, should_stop)
            _keep(job, scratch, run.exception())
    except Exception as error:
        cause = without_keys(error if isinstance(error, BenchlibError) else repr(error))
        if job.told["estimates"]:  # a dry run's stand-ins may explain it
            job.told["uncounted"].append(cause)
        else:
            job.error = cause


def _play(job: Job, scratch: str, kernel: type) -> None:
    notebook, out = jobs.read(job.cwd / job.path), str(job.out)
    if job.dry_run:
        notebook.cells, out = _up_to_last_request(notebook.cells), scratch + os.path.abspath(job.cwd / out)
    values = job.values | ({"out": out} if "out" in job.settings else {})
    executed = Path(scratch, jobs.EXECUTED)
    papermill.execute_notebook(notebook, executed, values, kernel_manager_class=kernel, **PAPERMILL)


def _follow(job: Job, run: Future[None], kernel: Any, hear: Hear, should_stop: Callable[[], bool]) -> None:
    """Pass on what the kernel relays. Between two cells it ignores an interrupt, so that is repeated."""
    read, signalled, has_ended = -1, 0.0, False
    while not has_ended:
        has_ended = bool(wait([run], 0.1).done)
        for read, event in files.journal(kernel.relay, read + 1):  # noqa: B007, B020
            job.out = Path(event.get("home", job.out))
            for name, value in event.items():
                hear(name, value)
                job.told[name].append(value)
        if should_stop() and kernel.pid and not job.told["interrupted"] and time.monotonic() > signalled + 2:
            signalled = time.monotonic()
            with contextlib.suppress(ProcessLookupError):
                os.kill(kernel.pid, signal.SIGINT)


def _keep(job: Job, scratch: str, error: Any) -> None:
    """Store the notebook and its report without the paths of this machine, so that they can be handed on."""
    if error and not isinstance(error, papermill.PapermillExecutionError):
        raise BenchlibError(f"The notebook's kernel ended ({error}). Run again to resume.")
    # Every kind of BenchlibError shows one line in place of its traceback.
    if error and (
        error.traceback == [f"{error.ename}: {error.evalue}"] or error.ename == "KeyboardInterrupt"
    ):
        raise BenchlibError(error.evalue.replace(scratch, "") or "Interrupted.")
    cause, home = error and f"Cell {error.exec_count} raised {error.ename}: {error.evalue}", job.cwd / job.out
    if not job.dry_run:
        notebook = jobs.read(Path(scratch, jobs.EXECUTED))
        notebook.metadata.papermill.update(input_path=None, output_path=None)
        notebook.metadata["benchlib"] = {"notebook": job.path.stem}
        notebook = files.without_paths(notebook, [job.out, tempfile.gettempdir(), *job.settings.values()])
        (home / FAILED).unlink(missing_ok=True)
        if not error:
            files.write(home / jobs.EXECUTED, files.encode(notebook, indent=1))
            report.of_notebook(nbformat.from_dict(notebook), home, job.path.stem, job.settings.get("runs"))
        elif not job.told["stopped"]:
            files.write(home / FAILED, without_keys(json.dumps(notebook)).encode())
            cause += f" (see {job.out / FAILED})"
    if cause:
        raise BenchlibError(cause)


def _kernel(job: Job, scratch: str, variables: Mapping[str, str]) -> type:
    """The class with which papermill starts the kernel. Only this user can enter `scratch`."""
    terms = job.terms | {
        "out": str(job.out),
        "homes": [str(job.out)] if job.movable else [],
        "models": [model.address for model in job.models],
        "scratch": scratch if job.dry_run else "",
    }
    environment = {
        **os.environ,
        **variables,
        progress.RELAY: f"{scratch}/relay",
        command.VARIABLE: json.dumps(terms),
    }
    environment.pop("MPLBACKEND", None)  # only the kernel's own backend puts charts in the notebook

    class OwnKernel(AsyncKernelManager):
        """This Python, whichever kernels are installed, on sockets in `scratch`."""

        pid, relay = None, Path(scratch, "relay")

        def __init__(self, **settings: Any) -> None:
            super().__init__(**settings, kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
            self.transport, self.ip = "ipc", f"{scratch}/kernel"
            self.connection_file = f"{scratch}/kernel.json"

        async def start_kernel(self, **settings: Any) -> None:  # type: ignore[override]
            settings.update(env=environment, cwd=job.cwd, stderr=subprocess.DEVNULL)  # the notebook has it
            await super().start_kernel(**settings)
            OwnKernel.pid = getattr(self.provisioner, "pid", None)

    return OwnKernel


def _up_to_last_request(cells: list[Any]) -> list[Any]:
    """The cells without the charts at the end. All of them, if any later cell might call a function that asks."""
    asking = [cell for cell in cells if cell.cell_type == "code" and ASKS.search(cell.source)]
    statements = [one for cell in asking for one in re.split(r"\n(?=\S)", cell.source) if ASKS.search(one)]
    if not asking or any(one.startswith(("def ", "class ")) or "= lambda" in one for one in statements):
        return cells
    return cells[: cells.index(asking[-1]) + 1]
