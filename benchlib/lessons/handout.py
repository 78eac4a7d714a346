"""`benchlib init`: copies of the shipped notebooks, for editing."""

import os
from collections.abc import Iterator
from pathlib import Path

from benchlib import files
from benchlib.lessons.blanking import student


def init(folder: Path, solutions: bool = True) -> Iterator[str]:
    """Write each copy that the folder lacks, and tell of each."""
    for name, content in _copies(solutions):
        target = folder / name
        if target.exists():
            yield f"kept   {target}"
        else:
            files.write(target, content)
            yield f"copied {target}"
    # JupyterLab runs a notebook in its own folder, and the commands run here. Both are to see the same runs.
    is_below = Path.cwd() in folder.resolve().parents and folder.resolve() != Path("runs").resolve()
    if solutions and is_below and not os.path.lexists(folder / "runs"):
        Path("runs").mkdir(exist_ok=True)
        (folder / "runs").symlink_to(os.path.relpath("runs", folder.resolve()), target_is_directory=True)
        yield f"linked {folder / 'runs'} to runs"


def _copies(solutions: bool) -> Iterator[tuple[Path, bytes]]:
    """Each file's name and content. A lesson comes for the student, and once more with its `solutions`."""
    top = files.shipped("notebooks")
    for source in sorted(top.rglob("*.*")):
        name = source.relative_to(top)
        if any(part.startswith(".") or part == "runs" for part in name.parts):
            continue
        content = source.read_bytes()
        if name.parent.name == "lessons" and name.suffix == ".ipynb":
            yield name, student(content)
            if solutions:
                yield name.parent / "solutions" / name.name, content
        else:
            yield name, content
