"""Runs a job's notebook through papermill, in a kernel of this environment.

papermill and jupyter_client are slow to load, so the functions that need them import them.
"""

import contextlib
import logging
import os
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchlib import files, progress
from benchlib.core import ERROR_NAMES, BenchlibError, DifferentRun
from benchlib.machine import without_keys
from benchlib.notebook.jobs import Job
from benchlib.notebook.reading import read

FAILED = "failed.ipynb"  # the notebook up to the cell that raised, in the job's folder
LONGEST_TMPDIR = 70  # bytes; the path of a socket below it must stay within about 100
# By default, Python looks for garbage so often that importing seaborn and reading results take longer.
FEWER_COLLECTIONS = "--IPKernelApp.code_to_run=__import__('gc').set_threshold(20_000)"


def _to_terminal(text: str) -> None:
    print(text, end="", file=sys.stderr, flush=True)


@dataclass(frozen=True)
class Kernel:
    """How the kernel is started, and where its progress and notices go."""

    launcher: Sequence[str] = ("-m", "ipykernel_launcher")  # Python's arguments
    variables: Mapping[str, str] = field(default_factory=dict)
    cwd: Path | None = None
    echo: Callable[[str], object] = _to_terminal


class NotebookCrashed(BenchlibError):
    """The notebook's code or its kernel failed, which is not a mistake in its parameters."""

    def __init__(self, cause: str, see: Path | None = None) -> None:
        super().__init__(f"{cause} (see {see})" if see else cause)
        self.cause = cause


def play(job: Job, kernel: Kernel | None = None, meanwhile: Callable[[], object] = lambda: None) -> Any:
    """Run the notebook, and return it with its outputs. `meanwhile` is called while the kernel starts."""
    import papermill

    kernel = kernel or Kernel()
    # papermill warns wrongly of parameters such as `int | None`, and it logs the errors that it raises.
    logging.getLogger("papermill").setLevel(logging.CRITICAL)
    with (
        tempfile.TemporaryDirectory() as scratch,
        socket_folder() as sockets,
        _relay(Path(scratch, "relay"), kernel.echo) as relay,
    ):
        executed = Path(scratch, "notebook.ipynb")
        log = Path(scratch, "stderr")
        log.touch()
        try:
            papermill.execute_notebook(
                _literal(job.path),
                _literal(executed),
                dict(job.values),
                kernel_name="python3",
                language="python",
                kernel_manager_class=_kernel_manager(kernel, sockets, relay, log, meanwhile),
                progress_bar=False,
                request_save_on_cell_execute=False,
                start_timeout=300,
            )
        except papermill.PapermillExecutionError as error:
            raise _cell_failure(error, executed, job.out) from None
        except RuntimeError as error:
            raise _kernel_failure(error, log) from None
        notebook = read(executed)
    if any(cell.metadata.papermill.status != "completed" for cell in notebook.cells):
        raise KeyboardInterrupt  # after Ctrl-C, papermill returns as if all were well
    return notebook


def socket_folder() -> tempfile.TemporaryDirectory[str]:
    """A folder that only this user can enter, with a path short enough for sockets."""
    fits = len(os.fsencode(tempfile.gettempdir())) <= LONGEST_TMPDIR
    return tempfile.TemporaryDirectory(dir=None if fits else "/tmp", ignore_cleanup_errors=True)


def _literal(path: Path) -> str:
    """papermill reads a path as a format string."""
    return str(path.absolute()).replace("{", "{{").replace("}", "}}")


def _kernel_manager(
    kernel: Kernel, sockets: str, relay: str, log: Path, meanwhile: Callable[[], object]
) -> type:
    """The class with which papermill starts the kernel."""
    from jupyter_client.kernelspec import KernelSpecManager
    from jupyter_client.manager import AsyncKernelManager

    class OwnKernel(AsyncKernelManager):
        """This Python, whichever kernels are installed, on sockets that only this user can reach."""

        def __init__(self, **settings: Any) -> None:
            super().__init__(**settings, kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
            self.transport = "ipc"
            self.ip = f"{sockets}/kernel"
            self.connection_file = f"{sockets}/kernel.json"

        def format_kernel_cmd(self, extra_arguments: list[str] | None = None) -> list[str]:
            arguments = ["-f", self.connection_file, FEWER_COLLECTIONS, *(extra_arguments or [])]
            return [sys.executable, *kernel.launcher, *arguments]

        async def start_kernel(self, **settings: Any) -> None:  # type: ignore[override]
            variables = {**os.environ, **kernel.variables, progress.RELAY: relay}
            variables.pop("MPLBACKEND", None)  # only the kernel's own backend puts charts in the notebook
            with log.open("ab") as errors:  # what a cell prints is in the notebook already
                settings.update(env=variables, cwd=kernel.cwd, stderr=errors)
                await super().start_kernel(**settings)
            try:
                meanwhile()
            except BaseException:  # such as Ctrl-C; papermill ends only a kernel that it has been handed
                await self.shutdown_kernel(now=True)
                raise

    return OwnKernel


def _cell_failure(error: Any, executed: Path, out: Path) -> BaseException:
    """The exception to raise for a cell's. After a crash, the notebook is kept in `out` to be looked at."""
    if error.ename == DifferentRun.__name__:
        return DifferentRun(error.evalue)
    if error.ename in ERROR_NAMES:
        return BenchlibError(error.evalue)
    if error.ename == "KeyboardInterrupt":
        return KeyboardInterrupt()
    files.write(out / FAILED, without_keys(executed.read_text("utf-8")).encode())
    cause = f"Cell {error.exec_count} raised {error.ename}: {without_keys(error.evalue)}"
    return NotebookCrashed(cause, see=out / FAILED)


def _kernel_failure(error: RuntimeError, log: Path) -> NotebookCrashed:
    cause = str(error)
    lines = log.read_text("utf-8", "replace").strip().splitlines()
    if lines:
        cause += f"; its last words: {lines[-1]}"
    return NotebookCrashed(f"The notebook's kernel ended ({without_keys(cause)[:400]}). Run again to resume.")


@contextlib.contextmanager
def _relay(path: Path, echo: Callable[[str], object]) -> Iterator[str]:
    """Passes on to `echo` what the kernel writes to this file."""
    done = threading.Event()

    def copy() -> None:
        with path.open(encoding="utf-8", errors="replace", newline="") as file:
            while not done.wait(0.2):
                echo(file.read())
            echo(file.read())

    path.touch()
    thread = threading.Thread(target=copy, daemon=True)
    thread.start()
    try:
        yield str(path)
    finally:
        done.set()
        thread.join()
