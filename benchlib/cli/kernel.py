"""Runs a job's notebook through papermill, in a kernel of this environment, and keeps it with its report."""

import collections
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
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nbformat
import papermill
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager

from benchlib import files
from benchlib.asking import progress
from benchlib.cli import jobs
from benchlib.core import BenchlibError
from benchlib.files.machine import without_keys
from benchlib.runs import command
from benchlib.showing import report

FAILED = "failed.ipynb"  # the notebook up to the cell that raised, in the job's folder
MAX_TMPDIR = 70  # bytes; the path of a socket below it must stay within about 100
OUR_ERRORS = ("BenchlibError", "DifferentRun", "NotMeasured", "NoReply")
ASKS = re.compile(r"\b(run|bl\.grade|bl\.ask)\(")  # the functions that can make a request
PAPERMILL = {"kernel_name": "python3", "language": "python", "start_timeout": 300}
PAPERMILL |= {"progress_bar": False, "request_save_on_cell_execute": False}
Hear = Callable[[str, Any], None]  # is given each thing that a kernel relays, with its name

stop = threading.Event()  # the user has interrupted the command
# papermill warns wrongly of parameters such as `int | None`, and it logs the errors that it raises.
logging.getLogger("papermill").setLevel(logging.CRITICAL)


@dataclass
class Order:
    """A job with all that it needs, also on another machine, and then how it has ended. It holds no key."""

    job: jobs.Job
    terms: Mapping[str, Any]  # further fields of its Command, such as `budget`
    dry_run: bool = False
    cwd: Path = Path()
    error: str = ""

    def __post_init__(self) -> None:
        self.told: dict[str, list[Any]] = collections.defaultdict(list)  # what its kernel has relayed
        self.variables: dict[str, str] = {}  # further ones for the kernel

    @property
    def home(self) -> Path:
        """The folder that the job has taken."""
        return Path([self.job.out, *self.told["home"]][-1])

    @property
    def failed(self) -> bool:
        """What its budget has left may be too little for a notebook's analysis, which is no failure."""
        return bool(self.error and not self.told["stopped"])


def execute(
    order: Order, hear: Hear = lambda *_: None, should_stop: Callable[[], bool] = stop.is_set
) -> Order:
    """Never raises: whatever goes wrong is this job's alone. A notebook that fails replaces no earlier one."""
    job, parent = order.job, None if len(os.fsencode(tempfile.gettempdir())) <= MAX_TMPDIR else "/tmp"
    try:
        with tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True) as scratch:
            notebook = _play(order, scratch, hear, should_stop)
        if not order.dry_run:
            home = order.cwd / order.home
            notebook.metadata["benchlib"] = {"notebook": job.path.stem}
            files.write(home / jobs.EXECUTED, files.encode(notebook, indent=1))
            (home / FAILED).unlink(missing_ok=True)
            report.of_notebook(notebook, home, job.path.stem, job.settings.get("runs"))
    except Exception as error:
        cause = without_keys(
            error if isinstance(error, BenchlibError) else f"{type(error).__name__}: {error}"
        )
        if order.told["estimates"]:  # a dry run's stand-ins may explain it
            order.told["uncounted"].append(cause)
        else:
            order.error = cause
    return order


def _play(order: Order, scratch: str, hear: Hear, should_stop: Callable[[], bool]) -> Any:
    """The notebook with its outputs. Only this user can enter `scratch`."""
    job, source, executed = order.job, Path(scratch, "given.ipynb"), Path(scratch, "executed.ipynb")
    notebook, out = jobs.read(order.cwd / job.path), str(job.out)
    terms = {**order.terms, "out": out, "homes": [out] if job.movable else []}
    terms["models"] = [model.address for model in job.models]
    if order.dry_run:
        notebook.cells, terms["scratch"] = _up_to_last_request(notebook.cells), scratch
        out = scratch + os.path.abspath(order.cwd / out)
    files.write(source, files.encode(notebook))
    values = {**job.values, "out": out} if "out" in job.settings else dict(job.values)
    variables = {**order.variables, progress.RELAY: f"{scratch}/relay", command.VARIABLE: json.dumps(terms)}
    manager = _manager(scratch, {**os.environ, **variables}, order.cwd)

    def cleaned() -> Any:
        """Without the paths of this machine, so that its folder can be handed on."""
        notebook, given = (
            jobs.read(executed),
            [job.out, order.home, tempfile.gettempdir(), *job.settings.values()],
        )
        notebook.metadata.papermill.update(input_path=None, output_path=None)
        return nbformat.from_dict(files.without_paths(notebook, given))

    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(
            papermill.execute_notebook, source, executed, values, kernel_manager_class=manager, **PAPERMILL
        )
        read, signalled, has_ended = -1, 0.0, False
        while not has_ended:
            has_ended = bool(wait([run], 0.1).done)
            for read, event in files.journal(Path(scratch, "relay"), read + 1):  # noqa: B007, B020
                for name, value in event.items():
                    hear(name, value)
                    order.told[name].append(value)
            # Between two cells a kernel ignores an interrupt, so that is repeated.
            if (
                should_stop()
                and manager.pid
                and not order.told["interrupted"]
                and time.time() > signalled + 2
            ):
                signalled = time.time()
                with contextlib.suppress(ProcessLookupError):
                    os.kill(manager.pid, signal.SIGINT)
    try:
        run.result()
    except papermill.PapermillExecutionError as error:
        if error.ename in OUR_ERRORS or should_stop():
            raise BenchlibError(error.evalue.replace(scratch, "") or "Interrupted.") from None
        cause = f"Cell {error.exec_count} raised {error.ename}: {error.evalue}"
        if not (order.dry_run or order.told["stopped"]):
            files.write(order.cwd / order.home / FAILED, without_keys(json.dumps(cleaned())).encode())
            cause += f" (see {order.home / FAILED})"
        raise BenchlibError(cause) from None
    except RuntimeError as error:
        raise BenchlibError(f"The notebook's kernel ended ({error}). Run again to resume.") from None
    return cleaned()


def _manager(scratch: str, variables: dict[str, str], cwd: Path) -> Any:
    """The class with which papermill starts the kernel."""
    variables.pop("MPLBACKEND", None)  # only the kernel's own backend puts charts in the notebook

    class OwnKernel(AsyncKernelManager):
        """This Python, whichever kernels are installed, on sockets that only this user can reach."""

        pid = None

        def __init__(self, **settings: Any) -> None:
            super().__init__(**settings, kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
            self.transport, self.ip, self.connection_file = (
                "ipc",
                f"{scratch}/kernel",
                f"{scratch}/kernel.json",
            )

        async def start_kernel(self, **settings: Any) -> None:  # type: ignore[override]
            settings |= {"env": variables, "cwd": cwd, "stderr": subprocess.DEVNULL}  # it is in the notebook
            await super().start_kernel(**settings)
            OwnKernel.pid = getattr(self.provisioner, "pid", None)

    return OwnKernel


def _up_to_last_request(cells: list[Any]) -> list[Any]:
    """The cells without the charts at the end. All of them, if any later cell might call a function that asks."""
    asking = [cell for cell in cells if cell.cell_type == "code" and ASKS.search(cell.source)]
    if not asking or any("def " in cell.source or "lambda" in cell.source for cell in asking):
        return cells
    return cells[: cells.index(asking[-1]) + 1]
