"""Runs a notebook through papermill, in a kernel of this environment, into a run folder."""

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

from benchlib import files, models, progress, readers, store
from benchlib.asking import without_keys
from benchlib.core import ERROR_NAMES, BenchlibError, Model, unknown
from benchlib.notebook import parameters, report

MODELS = ("model", "coder", "judge", "reader", "vision")  # the parameters that name one
UNSEEN = ("out", "concurrency")  # the parameters that leave the results as they are


@dataclass(frozen=True)
class Job:
    """A notebook with parameters that have been checked."""

    path: Path
    values: Mapping[str, Any]
    out: Path
    models: tuple[str, ...] = ()

    def check_keys(self) -> None:
        for model in map(Model, self.models):
            if models.parse(model)[0] in models.SERVERS:
                models.connect(model, {})


@dataclass(frozen=True)
class Kernel:
    """How the kernel is started, and where its progress and notices go."""

    launcher: Sequence[str] = ("-m", "ipykernel_launcher")  # Python's arguments
    variables: Mapping[str, str] = field(default_factory=dict)
    cwd: Path | None = None
    echo: Callable[[str], object] = lambda text: print(text, end="", file=sys.stderr, flush=True)


class NotebookCrashed(BenchlibError):
    """The notebook's code or its kernel failed, which is not a mistake in its parameters."""


def find(name: str) -> Path:
    """A notebook by its path, or a shipped one by its name."""
    if (path := Path(name).expanduser()).is_file():
        return path
    top = files.shipped("notebooks")
    names = {
        path.relative_to(top).with_suffix("").as_posix(): path
        for path in sorted(top.glob("**/[!.]*.ipynb"))
        if ".ipynb_checkpoints" not in path.parts
    }
    if name not in names:
        raise unknown("notebook", name, names)
    return names[name]


def read(path: Path) -> Any:
    import nbformat

    try:
        return nbformat.reads(readers.read_text(path), as_version=4)
    except (ValueError, AttributeError, nbformat.ValidationError) as error:
        raise BenchlibError(f"{path} is not a notebook.") from error


def declared(path: Path, required: bool = True) -> dict[str, parameters.Parameter]:
    cells = [cell.source for cell in read(path).cells if "parameters" in cell.metadata.get("tags", ())]
    if required and not cells:
        raise BenchlibError(f"{path} has no cell tagged 'parameters'.")
    try:
        return parameters.declared(cells[0] if cells else "")
    except SyntaxError as error:
        raise BenchlibError(f"{path}, line {error.lineno} of the parameters cell: {error.msg}.") from error


def plan(
    notebook: str, given: Mapping[str, Any], out: files.PathLike | None = None, keys: bool = True
) -> Job:
    """Check names, types, models and keys. Nothing is paid for or written."""
    path = find(notebook)
    known = declared(path, required=bool(given))
    values = parameters.convert(known, given)
    settings = {name: parameter.default for name, parameter in known.items()} | values
    named = tuple(settings[name] for name in MODELS if isinstance(settings.get(name), str))
    for model in named:
        models.parse(Model(model))
    if out and values.get("out") and Path(out) != Path(values["out"]):
        raise BenchlibError("--out and the parameter out name different folders.")
    if not (out := out or settings.get("out")):
        tag = files.digest({name: value for name, value in settings.items() if name not in UNSEEN})[:8]
        model_name = [files.slug(Model(settings["model"]).name)] if settings.get("model") else []
        out = Path("runs", "-".join([path.stem, *model_name, tag]))
    folder = Path(out).expanduser()
    if (earlier := folder / "notebook.ipynb").exists():
        made_by = read(earlier).metadata.get("benchlib", {}).get("notebook")
        if made_by != path.stem:
            raise BenchlibError(
                f"{folder} holds a different run, of {made_by or 'a notebook'}. Choose another `out`."
            )
    elif folder.exists() and not folder.is_dir():
        raise BenchlibError(f"{folder} is a file, and `out` must be a folder.")
    job = Job(path, values | ({"out": str(folder)} if "out" in known else {}), folder, named)
    if keys:
        job.check_keys()
    return job


def execute(job: Job, kernel: Kernel | None = None) -> Path:
    """Run the notebook, and return its report. A notebook that fails replaces no earlier one."""
    with store.locked(job.out, "notebook"):
        notebook = play(job, kernel)
        notebook.metadata["benchlib"] = {"notebook": job.path.stem}
        for name in ("input_path", "output_path"):
            notebook.metadata.papermill.pop(name, None)
        files.write(job.out / "notebook.ipynb", files.encode(notebook, indent=1))
        (job.out / "failed.ipynb").unlink(missing_ok=True)
        return report.write(job.out, job.path.stem, report.cells(notebook))


def play(job: Job, kernel: Kernel | None = None) -> Any:
    """The executed notebook."""
    import papermill
    from jupyter_client.kernelspec import KernelSpecManager
    from jupyter_client.manager import AsyncKernelManager

    how = kernel or Kernel()
    with (
        tempfile.TemporaryDirectory() as scratch,
        _relay(Path(scratch, "relay"), how.echo) as relay,
    ):
        (log := Path(scratch, "stderr")).touch()

        class OwnKernel(AsyncKernelManager):
            """This Python, whichever kernels are installed, on sockets that only this user can reach."""

            def __init__(self, **settings: Any) -> None:
                super().__init__(**settings, kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
                self.transport, self.ip = "ipc", f"{scratch}/kernel"
                self.connection_file = f"{scratch}/kernel.json"

            def format_kernel_cmd(self, extra_arguments: list[str] | None = None) -> list[str]:
                return [sys.executable, *how.launcher, "-f", self.connection_file, *(extra_arguments or [])]

            async def start_kernel(self, **settings: Any) -> None:  # type: ignore[override]
                variables = {**os.environ, **how.variables, progress.RELAY: relay}
                with log.open("ab") as errors:  # what a cell prints is in the notebook already
                    await super().start_kernel(
                        **settings | {"env": variables, "cwd": how.cwd, "stderr": errors}
                    )

        # It misses parameters such as `int | None`, and its errors are raised as well as logged.
        logging.getLogger("papermill").setLevel(logging.CRITICAL)
        executed = Path(scratch, "notebook.ipynb")
        try:
            papermill.execute_notebook(
                str(job.path),
                str(executed),
                dict(job.values),
                kernel_name="python3",
                language="python",
                kernel_manager_class=OwnKernel,
                progress_bar=False,
                request_save_on_cell_execute=False,
                start_timeout=300,
            )
        except papermill.PapermillExecutionError as error:
            if error.ename in ERROR_NAMES:
                raise BenchlibError(error.evalue) from None
            if error.ename == "KeyboardInterrupt":
                raise KeyboardInterrupt from None
            files.write(
                failed := job.out / "failed.ipynb", without_keys(executed.read_text("utf-8")).encode()
            )
            raise NotebookCrashed(
                f"Cell {error.exec_count} raised {error.ename}: {without_keys(error.evalue)} (see {failed})"
            ) from None
        except RuntimeError as error:
            last = log.read_text("utf-8", "replace").strip().splitlines()[-1:]
            cause = without_keys("; its last words: ".join([str(error), *last]))[:400]
            raise NotebookCrashed(f"The notebook's kernel ended ({cause}). Run again to resume.") from None
        notebook = read(executed)
        if any(cell.metadata.papermill.status != "completed" for cell in notebook.cells):
            raise KeyboardInterrupt  # papermill returns as if all were well
        return notebook


@contextlib.contextmanager
def _relay(path: Path, echo: Callable[[str], object]) -> Iterator[str]:
    """Passes on what the kernel writes to this file."""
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
