"""The student version of a notebook."""

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

import benchlib as bl
from benchlib import lessons


def test_the_student_version_keeps_no_solution_answer_or_output():
    source = (
        "def f(x):\n    y = 1\n    # BEGIN SOLUTION\n    z = 42\n\n    return (\n    z)\n    # END SOLUTION\n"
    )
    cells = [
        new_code_cell(
            source + "# BEGIN SOLUTION\na, b = 42, 42\n# END SOLUTION",
            outputs=[new_output("stream", text="42")],
        ),
        new_markdown_cell("42", metadata={"tags": ["answer"]}),
    ]
    (cell,) = nbformat.reads(
        lessons.student(nbformat.writes(new_notebook(cells=cells)).encode()).decode(), 4
    ).cells
    assert cell.source == "def f(x):\n    y = 1\n    return ...  # your code\n(a, b) = ...  # your code"
    assert not cell.outputs


@pytest.mark.parametrize("source", ["# BEGIN SOLUTION\nx = 1", "# BEGIN SOLUTION\nprint(1)\n# END SOLUTION"])
def test_a_solution_that_cannot_be_blanked_is_refused(source):
    notebook = new_notebook(cells=[new_code_cell(source, id="mine")])
    with pytest.raises(bl.BenchlibError, match="Cell mine: a solution is"):
        lessons.student(nbformat.writes(notebook).encode())
