"""Runs a job, and keeps its notebook and report in its folder.

What needs pandas is imported late, so that it loads on another core while the kernel starts.
"""

import itertools
import re
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchlib import files, store
from benchlib.core import DifferentRun
from benchlib.notebook import recorder
from benchlib.notebook.jobs import EXECUTED, MODELS, UNSEEN, Job, plan
from benchlib.notebook.playing import FAILED, Kernel, NotebookCrashed, play
from benchlib.notebook.reading import declared, find, read

__all__ = [
    "MODELS",
    "UNSEEN",
    "Job",
    "Kernel",
    "NotebookCrashed",
    "declared",
    "execute",
    "find",
    "plan",
    "play",
    "read",
]

# An error leaves a kernel as text. These are no reason to move, since the user may rather go on with the old run.
OTHER_SERVER = re.compile(r"it differs in (?![^)]*\bmodel\b)[^)]*\bendpoint\b")
OTHER_RECIPE = re.compile(r"it differs in recipe\b")


def execute(job: Job, kernel: Kernel | None = None) -> Path:
    """Run the notebook, and return its report. A notebook that fails replaces no earlier one.

    If no folder was named and the default one holds a different run, as after an edit, the job gets another.
    """
    kernel = kernel or Kernel()
    try:
        return _into_its_folder(job, kernel)
    except DifferentRun as refusal:
        if not _may_move(job, refusal):
            raise
    kernel.echo(f"{job.out} holds a different run, so this one has a folder of its own.\n")
    if not _holds_bare_function(job.out):
        try:
            return _where_the_notebook_chooses(job, kernel)
        except DifferentRun:
            pass  # a later run of the notebook lies inside its first one's folder
    return _into_numbered_folder(job, kernel)


def _may_move(job: Job, refusal: DifferentRun) -> bool:
    can_go_on = OTHER_SERVER.search(str(refusal)) or OTHER_RECIPE.search(str(refusal))
    return job.movable and str(job.out) in str(refusal) and not can_go_on


def _holds_bare_function(folder: Path) -> bool:
    """Left to choose, such a run takes a new folder each time, so it could not be resumed."""
    from benchlib import frames

    runs = frames.find(folder, required=False)
    return any(frames.manifest(run)["model"].startswith("python:") for run in runs)


def _into_its_folder(job: Job, kernel: Kernel) -> Path:
    with store.locked(job.out, "notebook"):
        return _keep(_play(job, kernel), job, job.out)


def _where_the_notebook_chooses(job: Job, kernel: Kernel) -> Path:
    """Leave `out` unset, as in JupyterLab. The report goes beside the first run that is kept."""
    values = {name: value for name, value in job.values.items() if name != "out"}
    with tempfile.TemporaryDirectory() as scratch, store.locked(job.out, "notebook"):
        journal = Path(scratch, "folders")
        recording = replace(kernel, launcher=["-P", "-m", recorder.__name__, str(journal)])
        notebook = _play(replace(job, values=values), recording)
        folders = [_from_here(Path(line["folder"])) for _, line in files.journal(journal)]
    kept = [folder for folder in folders if store.read_manifest(folder)]
    if not kept:
        raise DifferentRun("Without `out`, the notebook keeps no run.")
    for folder in kept:
        if not folder.is_relative_to(kept[0]):
            kernel.echo(f"A further run is in {folder}.\n")
    (job.out / FAILED).unlink(missing_ok=True)
    return _keep(notebook, job, kept[0])


def _from_here(folder: Path) -> Path:
    return folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder


def _into_numbered_folder(job: Job, kernel: Kernel) -> Path:
    """The first of FOLDER-2, FOLDER-3, ... that holds this run, or is new."""
    numbers = itertools.count(2)
    while True:
        folder = Path(f"{job.out}-{next(numbers)}")
        numbered = replace(job, values={**job.values, "out": str(folder)}, out=folder)
        is_new = not folder.exists()
        try:
            return _into_its_folder(numbered, kernel)
        except DifferentRun as refusal:
            if is_new or not _may_move(numbered, refusal):
                raise


def _play(job: Job, kernel: Kernel) -> Any:
    def prepare_report() -> None:
        from benchlib.notebook import report

        report.prepare(job)

    return play(job, kernel, meanwhile=prepare_report)


def _keep(notebook: Any, job: Job, folder: Path) -> Path:
    """Write the executed notebook and its report, and return the report."""
    from benchlib.notebook import report

    notebook.metadata["benchlib"] = {"notebook": job.path.stem}
    for name in ("input_path", "output_path"):
        notebook.metadata.papermill.pop(name, None)
    files.write(folder / EXECUTED, files.encode(notebook, indent=1))
    (folder / FAILED).unlink(missing_ok=True)
    return report.of_notebook(notebook, folder, job.path.stem)
