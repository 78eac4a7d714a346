"""How much of a notebook a rehearsal must run, and whether the notebook's report is up to date."""

import ast
import re
from pathlib import Path
from typing import Any

from benchlib import frames
from benchlib.notebook import jobs, reading, report

STARTS_RUN = re.compile(r"(.*\.)?run|((bl|benchlib)\.)?grade")  # the functions that can make a request


def cells_to_rehearse(notebook: Any) -> list[Any]:
    """The cells up to the last that can make a request, so without the charts. If in doubt, all of them."""
    end = len(notebook.cells)
    for number, cell in enumerate(notebook.cells, 1):
        if cell.cell_type != "code":
            continue
        try:
            tree = ast.parse(cell.source)
        except SyntaxError:
            return notebook.cells
        functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.Lambda)]
        if any(_starts_run(function) for function in functions):
            return notebook.cells  # any later cell may call it
        if _starts_run(tree):
            end = number
    return notebook.cells[:end]


def _starts_run(tree: ast.AST) -> bool:
    called = [ast.unparse(node.func) for node in ast.walk(tree) if isinstance(node, ast.Call)]
    return any(STARTS_RUN.fullmatch(name) for name in called)


def is_reported(notebook: Any, out: Path) -> bool:
    """Whether the folder's report comes from this notebook, and from the grades as they are."""
    page, executed = out / report.FILE, out / jobs.EXECUTED
    if not page.exists() or not executed.exists():
        return False
    stored = [
        cell for cell in reading.read(executed).cells if not reading.has_tag(cell, "injected-parameters")
    ]
    if [cell.source for cell in stored] != [cell.source for cell in notebook.cells]:
        return False
    reported_at = page.stat().st_mtime_ns
    return all(frames.graded_at(run) <= reported_at for run in frames.graded_runs(out))
