"""Derives the student version of a lesson from the solved one."""

import ast
import re
import textwrap

from benchlib.core import BenchlibError

SOLUTION = re.compile(r"^( *)# BEGIN SOLUTION\n(.*?)^ *# END SOLUTION$", re.MULTILINE | re.DOTALL)
SOLUTION_MARK = re.compile(r"#\s*(BEGIN|END) SOLUTION", re.IGNORECASE)


def student(notebook: bytes) -> bytes:
    r"""Blank a lesson's solutions, and drop its outputs and its cells tagged "answer".

    Args:
        notebook: The content of a solved `.ipynb` file.

    Returns:
        The content of the student's file.

    Example:
        >>> import nbformat
        >>> from benchlib import lessons
        >>> cell = nbformat.v4.new_code_cell("# BEGIN SOLUTION\nshare = 1 / 4\n# END SOLUTION")
        >>> solved = nbformat.writes(nbformat.v4.new_notebook(cells=[cell])).encode()
        >>> nbformat.reads(lessons.student(solved).decode(), 4).cells[0].source
        'share = ...  # your code'
    """
    import nbformat  # slow to load, and a running lesson does not need it

    try:
        lesson = nbformat.reads(notebook.decode("utf-8-sig"), as_version=4)
    except (ValueError, AttributeError, nbformat.ValidationError) as error:
        raise BenchlibError("The lesson is not a notebook.") from error
    lesson.cells = [cell for cell in lesson.cells if "answer" not in cell.metadata.get("tags", ())]
    for number, cell in enumerate(lesson.cells, 1):
        if cell.cell_type != "code":
            continue
        try:
            cell.update(source=_without_solutions(cell.source), outputs=[], execution_count=None)
        except SyntaxError as error:
            raise BenchlibError(
                f"Cell {cell.get('id', number)}: a solution is whole statements between the lines "
                "`# BEGIN SOLUTION` and `# END SOLUTION`, and ends with a return or an assignment."
            ) from error
    return f"{nbformat.writes(lesson)}\n".encode()


def _without_solutions(source: str) -> str:
    blanked = SOLUTION.sub(_blank, source)
    if SOLUTION_MARK.search(blanked):
        raise SyntaxError("a mark is misspelt or has no partner")
    return blanked


def _blank(found: re.Match[str]) -> str:
    """The solution's last statement, with `...` for its value."""
    indent, solution = found.groups()
    statements = ast.parse(textwrap.dedent(solution)).body
    last = statements[-1] if statements else None
    if isinstance(last, ast.Return):
        return f"{indent}return ...  # your code"
    if isinstance(last, ast.Assign):
        return f"{indent}{ast.unparse(last.targets[0])} = ...  # your code"
    raise SyntaxError("the solution ends with neither a return nor an assignment")
