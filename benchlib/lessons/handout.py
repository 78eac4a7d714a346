"""The student version of a lesson, and the copies of the notebooks that `benchlib init` hands out."""

import ast
import os
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

from benchlib import files
from benchlib.core import BenchlibError

SOLUTION = re.compile(r"^( *)# BEGIN SOLUTION\n(.*?)^ *# END SOLUTION$", re.MULTILINE | re.DOTALL)
MARK = re.compile(r"#\s*(BEGIN|END) SOLUTION", re.IGNORECASE)


def student(notebook: bytes) -> bytes:
    """A solved `.ipynb` file with `...` for each solution, and without outputs or cells tagged "answer"."""
    import nbformat  # slow to load, and a running lesson does not need it

    lesson = nbformat.reads(notebook.decode("utf-8-sig"), as_version=4)
    lesson.cells = [cell for cell in lesson.cells if "answer" not in cell.metadata.get("tags", ())]
    for number, cell in enumerate(lesson.cells, 1):
        if cell.cell_type == "code":
            cell.update(source=SOLUTION.sub(_blank, cell.source), outputs=[], execution_count=None)
            if MARK.search(cell.source):
                raise BenchlibError(
                    f"Cell {cell.get('id', number)}: a solution is whole statements between the lines "
                    "`# BEGIN SOLUTION` and `# END SOLUTION`, and ends with a return or an assignment."
                )
    return f"{nbformat.writes(lesson)}\n".encode()


def _blank(found: re.Match[str]) -> str:
    """The solution's last statement, with `...` for its value. A faulty solution stays, with its marks."""
    indent, solution = found.groups()
    try:
        last = ast.parse(textwrap.dedent(solution)).body[-1]
    except (SyntaxError, IndexError):
        return found[0]
    if isinstance(last, ast.Assign):
        return f"{indent}{ast.unparse(last.targets[0])} = ...  # your code"
    return f"{indent}return ...  # your code" if isinstance(last, ast.Return) else found[0]


def init(folder: Path, solutions: bool = True) -> Iterator[str]:
    """Write each copy that the folder lacks, and tell of each. A folder for students holds no `solutions`."""
    for path in [] if solutions else sorted(folder.rglob("*.ipynb")):
        if "site-packages" not in path.parts and b"# BEGIN SOLUTION" in path.read_bytes():
            raise BenchlibError(f"{path} holds solutions. Give students a new folder.")
    for name, content in _copies(solutions):
        if (folder / name).exists():
            yield f"kept   {folder / name}"
        else:
            files.write(folder / name, content)
            yield f"copied {folder / name}"
    # JupyterLab runs a notebook in its own folder, and the commands run here. Both are to see the same runs.
    is_below = Path.cwd() in folder.resolve().parents and folder.resolve() != Path("runs").resolve()
    if solutions and is_below and not os.path.lexists(folder / "runs"):
        Path("runs").mkdir(exist_ok=True)
        (folder / "runs").symlink_to(os.path.relpath("runs", folder.resolve()), target_is_directory=True)
        yield f"linked {folder / 'runs'} to runs"


def _copies(solutions: bool) -> Iterator[tuple[Path, bytes]]:
    """Each file's name and content. A lesson comes for the student, and once more with its `solutions`."""
    top = files.shipped("notebooks")
    for path in sorted([*top.glob("*.ipynb"), *top.glob("sweeps/*.yaml")]):
        yield path.relative_to(top), path.read_bytes()
    for path in sorted(top.glob("lessons/*.ipynb")):
        yield Path("lessons", path.name), student(path.read_bytes())
        if solutions:
            yield Path("lessons", "solutions", path.name), path.read_bytes()
