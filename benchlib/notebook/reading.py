"""Finds a notebook, and reads its cells and parameters."""

from pathlib import Path
from typing import Any

from benchlib import files, readers
from benchlib.core import BenchlibError, unknown
from benchlib.notebook import parameters


def find(name: str) -> Path:
    """A notebook by its path, or a shipped one by its name. Inside a course, a lesson is the student's own."""
    path = Path(name).expanduser()
    if path.is_file():
        return path
    own_lesson = Path(f"{name}.ipynb")
    if "lessons" in path.parts and own_lesson.is_file():
        return own_lesson
    shipped = _shipped()
    if name not in shipped:
        raise unknown("notebook", name, shipped)
    return shipped[name]


def _shipped() -> dict[str, Path]:
    top = files.shipped("notebooks")
    return {
        path.relative_to(top).with_suffix("").as_posix(): path
        for path in sorted(top.glob("**/[!.]*.ipynb"))
        if ".ipynb_checkpoints" not in path.parts
    }


def read(path: Path) -> Any:
    """The notebook, as nbformat holds it."""
    import nbformat  # slow to load

    try:
        return nbformat.reads(readers.read_text(path), as_version=4)
    except (ValueError, AttributeError, nbformat.ValidationError) as error:
        raise BenchlibError(f"{path} is not a notebook.") from error


def has_tag(cell: Any, tag: str) -> bool:
    return tag in cell.metadata.get("tags", ())


def declared(path: Path, required: bool = True) -> dict[str, parameters.Parameter]:
    """The parameters in the notebook's first cell that is tagged "parameters"."""
    sources = [cell.source for cell in read(path).cells if has_tag(cell, "parameters")]
    if not sources:
        if required:
            raise BenchlibError(f"{path} has no cell tagged 'parameters'.")
        return {}
    try:
        return parameters.declared(sources[0])
    except SyntaxError as error:
        raise BenchlibError(f"{path}, line {error.lineno} of the parameters cell: {error.msg}.") from error
