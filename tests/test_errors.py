"""How errors look in a notebook."""

import nbclient
import nbformat


def test_a_benchlib_error_is_one_line_and_a_bug_keeps_its_traceback():
    sources = [
        "import benchlib as bl\nbl.load('blnik')",
        "raise bl.NotMeasured('The judge is down.') from OSError()",
        "try:\n    bl.load('blnik')\nexcept bl.BenchlibError:\n    1 / 0",
    ]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source) for source in sources])
    nbclient.execute(notebook, kernel_name="python3", allow_errors=True)
    mistake, of_a_subclass, bug = (cell.outputs[-1] for cell in notebook.cells)
    assert (mistake.ename, mistake.traceback) == ("BenchlibError", [f"BenchlibError: {mistake.evalue}"])
    assert "Did you mean 'blink'?" in mistake.evalue
    assert of_a_subclass.traceback == ["NotMeasured: The judge is down."]
    assert bug.ename == "ZeroDivisionError" and "Traceback" in "".join(bug.traceback)
