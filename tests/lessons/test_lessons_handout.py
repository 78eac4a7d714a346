"""The student version of a notebook, and the folder that `init` fills."""

import re
from pathlib import Path

import nbformat
import pytest
from commands import benchlib_here
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

import benchlib as bl
from benchlib import files, lessons
from benchlib.lessons import handout

REPOSITORY = Path(__file__).parents[2]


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


@pytest.mark.parametrize("place", ["lessons/solutions", "lessons", "old/.ipynb_checkpoints"])
def test_a_folder_with_solutions_is_refused_for_students(place):
    solved = Path("class", place, "1_start_here.ipynb")
    files.write(solved, files.shipped("notebooks", "lessons", solved.name).read_bytes())
    with pytest.raises(bl.BenchlibError, match=f"{solved} holds solutions"):
        list(handout.init(Path("class"), solutions=False))
    assert list(Path("class").rglob("*.ipynb")) == [solved]


def test_a_student_can_start_one_lesson_again_and_keep_the_rest():
    list(handout.init(Path("class"), solutions=False))
    Path("class/lessons/1_start_here.ipynb").write_text("my work")
    Path("class/lessons/2_pass_at_k.ipynb").unlink()
    copied = [line for line in handout.init(Path("class"), solutions=False) if not line.startswith("kept")]
    assert copied == ["copied class/lessons/2_pass_at_k.ipynb"]
    assert Path("class/sweeps/humaneval_v.yaml").exists()


def test_make_lab_opens_the_students_versions():
    recipe = (REPOSITORY / "Makefile").read_text().partition("\nlab:")[2]
    arguments, opened = re.search(r"benchlib (init .*)\n.*jupyter lab (\S+)", recipe).groups()
    benchlib_here(*arguments.split())
    texts = [path.read_text() for path in Path(opened, "lessons").glob("*.ipynb")]
    assert len(texts) == 6 and all("# your code" in text and "SOLUTION" not in text for text in texts)
