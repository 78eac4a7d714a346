"""What the lessons need: exercises that check themselves, and the student version. See docs/lessons.md."""

import ast
import inspect
import math
import numbers
import re
import textwrap
import traceback
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from benchlib import files, frames, show
from benchlib.core import BenchlibError, unknown

SOLUTION = re.compile(r"^( *)# BEGIN SOLUTION\n(.*?)^ *# END SOLUTION$", re.M | re.S)


class NotYet(AssertionError):
    """An exercise is unsolved, or solved wrongly."""

    def _render_traceback_(self) -> list[str]:
        """Jupyter shows the advice alone, without the checker's own frames."""
        return f"✗ {self}".split("\n")


def recorded(*names: str) -> pd.DataFrame:
    """The results of the recorded runs in these folders of `data/runs`, with model names that fit a chart."""
    frame = frames.results(*(files.shipped("data", "runs", name) for name in names))
    return frame.assign(model=frame.model.str.replace(r".*/|(-Video)?-Instruct$", "", regex=True))


def rivals(board: pd.DataFrame, *chosen: str | None) -> list[str]:
    """The chosen models of a table from `score`, with the best of the others in place of each None."""
    ranked = list(board.sort_values("score", ascending=False, kind="stable").model)
    for name in chosen:
        if name and name not in ranked:
            raise unknown("model", name, ranked)
    others = (name for name in ranked if name not in chosen)
    names = [name or next(others, "") for name in chosen]
    if "" in names or len(set(names)) < len(names):
        raise BenchlibError(
            f"This needs {len(names)} different models. There are replies of: {', '.join(ranked)}."
        )
    return names


def grid(frame: pd.DataFrame, rows: str, columns: str, text: str = "status") -> show.Html:
    """A cell for each result, with its value of `text`: blue and ticked if it passed, gray if not measured."""
    if frame.duplicated([rows, columns]).any():
        raise BenchlibError(
            f"Several results share a {rows} and a {columns}: keep one run, sample or setting."
        )
    box = "padding:5px 10px;border:2px solid white;text-align:center;white-space:nowrap"
    cells = {}
    for row in frame.to_dict("records"):
        passed = row["score"] == 1
        colors = (
            "#0173b2;color:white" if passed else f"{'#fbe3b8' if row['score'] < 1 else '#ddd'};color:#222"
        )
        cells[row[rows], row[columns]] = (
            f'<td style="{box};background:{colors}">{"✓ " * passed}{show.text(row[text])}</td>'
        )
    across = frame[columns].unique()
    lines = [
        "".join(f'<th style="{box}">{show.text(name)}</th>' for name in [f"{rows} ↓ {columns} →", *across])
    ]
    lines += [
        f'<th style="{box}">{show.text(name)}</th>'
        + "".join(cells.get((name, other), "<td></td>") for other in across)
        for name in frame[rows].unique()
    ]
    return show.Html(f"<table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>")


def check(
    function: Callable[..., Any],
    *arguments: Any,
    gives: Any,
    hint: str,
    mistakes: Sequence[tuple[Any, str]] = (),
) -> None:
    """Print a tick if `function(*arguments)` gives `gives`, and otherwise raise NotYet with the hint.

    `mistakes` pairs the results of common errors with advice, which takes the place of the hint.
    """
    call = f"{function.__name__}({', '.join(map(_brief, arguments))})"
    try:
        # Copies, so that a wrong attempt cannot spoil the lesson's tables.
        got = function(*(a.copy() if isinstance(a, pd.DataFrame | pd.Series) else a for a in arguments))
    except Exception as error:
        fault = f"{call} raised {type(error).__name__}: {error}{_last_line(error, [*arguments, function])}"
    else:
        if _same(got, gives):
            print(f"✓ {call} gives {_brief(got)}")
            return
        fault = f"{call} gives {_brief(got)}, but should give {_brief(gives)}."
        usual = "Is a `return` missing?" if got is None else hint
        hint = next((advice for wrong, advice in mistakes if _same(got, wrong)), usual)
    if any(map(_is_blank, [function, *arguments])):
        fault = "Not solved yet: put your code in place of the ... above, and run both cells."
    raise NotYet(f"{fault}\nHint: {hint}")


def _is_blank(value: Any) -> bool:
    """Whether this is `...`, or a function that still has one."""
    return value is ... or (inspect.isfunction(value) and ... in value.__code__.co_consts)


def _last_line(error: Exception, candidates: Sequence[Any]) -> str:
    """Where the learner's own cell failed, however deep in a library the error arose."""
    cells = {value.__code__.co_filename for value in candidates if inspect.isfunction(value)}
    own = [frame.line for frame in traceback.extract_tb(error.__traceback__) if frame.filename in cells]
    return f"\nAt: {own[-1]}" if own and own[-1] else ""


def _same(got: Any, wanted: Any) -> bool:
    """Equal up to rounding, whichever container or kind of number the learner chose."""
    if isinstance(wanted, Mapping):
        got = got.to_dict() if isinstance(got, pd.Series) else got
        same_keys = isinstance(got, Mapping) and got.keys() == wanted.keys()
        return same_keys and all(_same(got[key], wanted[key]) for key in wanted)
    if isinstance(wanted, list | tuple | set):
        if (
            not isinstance(got, list | tuple | set | pd.Series | pd.Index | np.ndarray)
            or getattr(got, "ndim", 1) != 1
        ):
            return False
        ours, theirs = (
            sorted(side, key=str) if isinstance(wanted, set) else list(side) for side in (got, wanted)
        )
        return len(ours) == len(theirs) and all(map(_same, ours, theirs))
    if isinstance(wanted, numbers.Real):
        if not isinstance(got, numbers.Real | np.bool_):
            return False
        return (
            math.isnan(got) if math.isnan(wanted) else math.isclose(got, wanted, rel_tol=1e-3, abs_tol=1e-9)
        )
    return isinstance(got, type(wanted)) and bool(got == wanted)


def _brief(value: Any) -> str:
    if isinstance(value, pd.DataFrame):
        return f"<table of {len(value)} rows>"
    if isinstance(value, pd.Series) and not isinstance(value.index, pd.RangeIndex):
        value = value.to_dict()
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, float):
        return f"{value:.4g}"
    if isinstance(value, Mapping):
        text = "{" + ", ".join(f"{key!r}: {_brief(item)}" for key, item in value.items()) + "}"
    elif isinstance(value, list | tuple | set):
        items = ", ".join(sorted(map(_brief, value)) if isinstance(value, set) else map(_brief, value))
        text = f"({items})" if isinstance(value, tuple) else f"[{items}]"
    else:
        text = getattr(value, "__name__", repr(value))
    return text if len(text) <= 160 else f"{text[:150]} ..."


def student(notebook: bytes) -> bytes:
    """The notebook with its solutions blanked, and without outputs or cells tagged "answer"."""
    import nbformat

    try:
        lesson = nbformat.reads(notebook.decode("utf-8-sig"), as_version=4)
    except (ValueError, AttributeError, nbformat.ValidationError) as error:
        raise BenchlibError("The lesson is not a notebook.") from error
    lesson.cells = [cell for cell in lesson.cells if "answer" not in cell.metadata.get("tags", ())]
    for number, cell in enumerate(lesson.cells, 1):
        if cell.cell_type == "code":
            try:
                source = SOLUTION.sub(_blank, cell.source)
                if re.search(r"#\s*(BEGIN|END) SOLUTION", source, re.I):
                    raise SyntaxError
            except (SyntaxError, IndexError) as error:
                raise BenchlibError(
                    f"Cell {cell.get('id', number)}: a solution is whole statements between the lines "
                    "`# BEGIN SOLUTION` and `# END SOLUTION`, and ends with a return or an assignment."
                ) from error
            cell.update(source=source, outputs=[], execution_count=None)
    return f"{nbformat.writes(lesson)}\n".encode()


def _blank(found: re.Match[str]) -> str:
    """The solution's last statement, with `...` for its value."""
    last = ast.parse(textwrap.dedent(found[2])).body[-1]
    if not isinstance(last, ast.Return | ast.Assign):
        raise SyntaxError
    start = "return" if isinstance(last, ast.Return) else f"{ast.unparse(last.targets[0])} ="
    return f"{found[1]}{start} ...  # your code"
