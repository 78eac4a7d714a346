"""Runs a job's notebook through papermill, in a kernel of this environment, and keeps it with its report."""

import ast
import contextlib
import json
import logging
import os
import re
import signal
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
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
from benchlib.runs.command import VARIABLE, Command
from benchlib.showing import report

FAILED = "failed.ipynb"  # the notebook up to the cell that raised, in the job's folder
MAX_TMPDIR = 70  # bytes; the path of a socket below it must stay within about 100
OUR_ERRORS = ("BenchlibError", "DifferentRun", "NotMeasured", "NoReply")
STARTS_RUN = re.compile(r"(.*\.)?run|((bl|benchlib)\.)?grade")  # the functions that can make a request
PAPERMILL = {"kernel_name": "python3", "language": "python", "start_timeout": 300}
PAPERMILL |= {"progress_bar": False, "request_save_on_cell_execute": False}

stop = threading.Event()  # the user has interrupted the command


@dataclass(frozen=True)
class Order:
    """All that a job needs, also on another machine. It holds no key."""

    job: Job
    terms: Mapping[str, Any] = field(default_factory=dict)  # further fields of its Command, such as `budget`
    dry_run: bool = False
    cwd: Path = Path()
    variables: Mapping[str, str] = field(default_factory=dict)


@dataclass
class Outcome:
    """How a job has ended, with what its kernel has relayed."""

    home: Path  # the folder that it has taken
    error: str = ""
    stopped: str = ""  # why the budget left samples out
    interrupted: bool = False
    notes: list[str] = field(default_factory=list)
    # What a dry run finds.
    estimates: list[dict[str, Any]] = field(default_factory=list)
    stored: dict[str, float] = field(default_factory=dict)
    uncounted: str = ""  # why there may be more requests

    @property
    def failed(self) -> bool:
        """What its budget has left may be too little for a notebook's analysis, which is no failure."""
        return bool(self.error and not self.stopped)

    def add(self, event: Mapping[str, Any]) -> None:
        self.home = Path(event.get("home", self.home))
        self.stopped = event.get("stopped", self.stopped)
        self.uncounted = event.get("uncounted", self.uncounted)
        self.interrupted |= "interrupted" in event
        self.notes += [event["note"]] if "note" in event else []
        self.estimates += event.get("estimates", [])
        self.stored |= event.get("stored", {})


Hear = Callable[[Mapping[str, Any]], None]  # is given each event that a kernel relays


def execute(order: Order, hear: Hear | None = None, should_stop: Callable[[], bool] = stop.is_set) -> Outcome:
    """Never raises: whatever goes wrong is this job's alone. A notebook that fails replaces no earlier one."""
    job, outcome = order.job, Outcome(order.job.out)
    parent = None if len(os.fsencode(tempfile.gettempdir())) <= MAX_TMPDIR else "/tmp"
    try:
        with tempfile.TemporaryDirectory(dir=parent, ignore_cleanup_errors=True) as scratch:
            notebook = Kernel(order, outcome, Path(scratch), hear, should_stop).play()
        if not order.dry_run:
            home = order.cwd / outcome.home
            notebook.metadata["benchlib"] = {"notebook": job.path.stem}
            files.write(home / jobs.EXECUTED, files.encode(notebook, indent=1))
            (home / FAILED).unlink(missing_ok=True)
            report.of_notebook(notebook, home, job.path.stem, job.settings.get("runs"))
    except Exception as error:
        told = without_keys(error if isinstance(error, BenchlibError) else f"{type(error).__name__}: {error}")
        if order.dry_run and outcome.estimates:  # the stand-ins may explain it
            outcome.uncounted = outcome.uncounted or told
        else:
            outcome.error = told
    return outcome


@dataclass
class Kernel:
    order: Order
    outcome: Outcome
    scratch: Path  # only this user can enter it
    hear: Hear | None
    should_stop: Callable[[], bool]
    pid: int | None = None

    def play(self) -> Any:
        """The notebook with its outputs."""
        job, source, executed = self.order.job, self.scratch / "given.ipynb", self.scratch / "executed.ipynb"
        notebook, out, dry = jobs.read(self.order.cwd / job.path), job.out, ""
        if self.order.dry_run:
            notebook.cells, dry = _up_to_last_run(notebook.cells), str(self.scratch / "dry")
            out = Path(dry, *Path(os.path.abspath(self.order.cwd / out)).parts[1:])
        files.write(source, files.encode(notebook))
        values = {**job.values, "out": str(out)} if "out" in job.settings else dict(job.values)
        models = [model.address for model in job.models]
        manager = self._manager(Command(str(job.out), job.movable, models, **self.order.terms, scratch=dry))
        # papermill warns wrongly of parameters such as `int | None`, and it logs the errors that it raises.
        logging.getLogger("papermill").setLevel(logging.CRITICAL)
        try:
            with self._followed():
                papermill.execute_notebook(
                    source, executed, values, kernel_manager_class=manager, **PAPERMILL
                )
        except papermill.PapermillExecutionError as error:
            if error.ename in OUR_ERRORS or self.should_stop():
                raise BenchlibError(error.evalue.replace(dry, "") or "Interrupted.") from None
            cause = f"Cell {error.exec_count} raised {error.ename}: {error.evalue}"
            if not (self.order.dry_run or self.outcome.stopped):
                kept = self.outcome.home / FAILED
                files.write(self.order.cwd / kept, without_keys(json.dumps(self._cleaned(executed))).encode())
                cause += f" (see {kept})"
            raise BenchlibError(cause) from None
        except RuntimeError as error:
            last_words = (self.scratch / "stderr").read_text("utf-8", "replace").strip().splitlines()[-1:]
            cause = without_keys("; its last words: ".join([str(error), *last_words]))
            raise BenchlibError(
                f"The notebook's kernel ended ({cause[:400]}). Run again to resume."
            ) from None
        return self._cleaned(executed)

    def _cleaned(self, executed: Path) -> Any:
        """The notebook without the paths of this machine, so that its folder can be handed on."""
        notebook = jobs.read(executed)
        for name in ("input_path", "output_path"):
            notebook.metadata.papermill.pop(name, None)
        given = [
            self.order.job.out,
            self.outcome.home,
            tempfile.gettempdir(),
            *self.order.job.settings.values(),
        ]
        return nbformat.from_dict(files.without_paths(notebook, given))

    def _manager(self, command: Command) -> type:
        """The class with which papermill starts the kernel."""
        owner, scratch = self, self.scratch
        variables = {**os.environ, **self.order.variables, progress.RELAY: str(scratch / "relay")}
        variables[VARIABLE] = json.dumps(asdict(command))
        variables.pop("MPLBACKEND", None)  # only the kernel's own backend puts charts in the notebook

        class OwnKernel(AsyncKernelManager):
            """This Python, whichever kernels are installed, on sockets that only this user can reach."""

            def __init__(self, **settings: Any) -> None:
                super().__init__(**settings, kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
                self.transport, self.ip = "ipc", f"{scratch}/kernel"
                self.connection_file = f"{scratch}/kernel.json"

            async def start_kernel(self, **settings: Any) -> None:  # type: ignore[override]
                with (scratch / "stderr").open("ab") as errors:  # what a cell prints is in the notebook
                    settings |= {"env": variables, "cwd": owner.order.cwd, "stderr": errors}
                    await super().start_kernel(**settings)
                owner.pid = getattr(self.provisioner, "pid", None)

        return OwnKernel

    @contextlib.contextmanager
    def _followed(self) -> Iterator[None]:
        ended = threading.Event()
        follower = threading.Thread(target=self._follow, args=(ended,), daemon=True)
        follower.start()
        try:
            yield
        finally:
            ended.set()
            follower.join()

    def _follow(self, ended: threading.Event) -> None:
        """Pass on what the kernel relays. Between two cells it ignores an interrupt, so that is repeated."""
        read, signalled, is_last = -1, 0.0, False
        while not is_last:
            is_last = ended.wait(0.1)
            for read, event in files.journal(self.scratch / "relay", read + 1):  # noqa: B007, B020
                self.outcome.add(event)
                if self.hear:
                    self.hear(event)
            is_due = self.should_stop() and not self.outcome.interrupted and time.monotonic() > signalled + 2
            if is_due and self.pid and not is_last:
                signalled = time.monotonic()
                with contextlib.suppress(ProcessLookupError):
                    os.kill(self.pid, signal.SIGINT)


def _up_to_last_run(cells: list[Any]) -> list[Any]:
    """The cells up to the last that can make a request, so without the charts. If in doubt, all of them."""
    end = len(cells)
    for number, cell in enumerate(cells, 1):
        try:
            tree = ast.parse(cell.source if cell.cell_type == "code" else "")
        except SyntaxError:
            return cells
        functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.Lambda)]
        if any(map(_starts_run, functions)):
            return cells  # any later cell may call it
        if _starts_run(tree):
            end = number
    return cells[:end]


def _starts_run(tree: ast.AST) -> bool:
    calls = (node for node in ast.walk(tree) if isinstance(node, ast.Call))
    return any(STARTS_RUN.fullmatch(ast.unparse(call.func)) for call in calls)
