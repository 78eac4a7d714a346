"""The results that lessons work on: recorded runs, a choice of models, and a table of passes and failures."""

import pandas as pd

from benchlib import files
from benchlib.core import BenchlibError, unknown
from benchlib.files import markup
from benchlib.runs import frames


def recorded(*names: str) -> pd.DataFrame:
    """Read runs that come with benchlib.

    Args:
        *names: Folders of `data/runs`, such as "500m", "500m/v2c", "samples" or "probe".

    Returns:
        Their results, with model names that are short enough for a chart.

    Example:
        >>> from benchlib import lessons
        >>> frame = lessons.recorded("256m/gt_t2c")
        >>> frame.model[0], len(frame), int(frame.score.sum())
        ('SmolVLM-256M', 6, 2)
    """
    frame = frames.results(*(files.shipped("data", "runs", name) for name in names))
    return frame.assign(model=frame.model.str.replace(r".*/|(-Video)?-Instruct$", "", regex=True))


def rivals(board: pd.DataFrame, *chosen: str | None) -> list[str]:
    """Choose different models to compare.

    Args:
        board: A table from `bl.score`, with a row for each model.
        *chosen: A model's name, or None for the best model that is not chosen yet.

    Returns:
        A name for each of `chosen`.

    Example:
        >>> import pandas as pd
        >>> from benchlib import lessons
        >>> board = pd.DataFrame({"model": ["small", "large", "medium"], "score": [0.1, 0.3, 0.2]})
        >>> lessons.rivals(board, "small", None)
        ['small', 'large']
    """
    ranked = list(board.sort_values("score", ascending=False, kind="stable").model)
    others = [name for name in ranked if name not in chosen]
    names = []
    for name in chosen:
        if name and name not in ranked:
            raise unknown("model", name, ranked)
        if name:
            names.append(name)
        elif others:
            names.append(others.pop(0))
    if len(set(names)) < len(chosen):
        raise BenchlibError(
            f"This needs {len(chosen)} different models. There are replies of: {', '.join(ranked)}."
        )
    return names


def grid(frame: pd.DataFrame, rows: str, columns: str, text: str = "status") -> markup.Html:
    """Show results as a table: blue and ticked where one passed, and gray where it was not measured.

    Args:
        frame: Results, of which no two share both `rows` and `columns`.
        rows: The column whose values go down the table.
        columns: The column whose values go across it.
        text: The column to write in each entry.

    Returns:
        HTML that a notebook shows.

    Example:
        >>> from benchlib import lessons
        >>> table = lessons.grid(lessons.recorded("256m"), "task_id", "experiment")
        >>> table.markup.count("✓")
        2
    """
    if frame.duplicated([rows, columns]).any():
        raise BenchlibError(
            f"Several results share a {rows} and a {columns}: keep one run, sample or setting."
        )
    entries = {
        (result[rows], result[columns]): {"outcome": _outcome(result["score"]), "text": result[text]}
        for result in frame.to_dict("records")
    }
    table = markup.render(
        "lessons/grid.html",
        corner=f"{rows} ↓ {columns} →",
        rows=list(frame[rows].unique()),
        columns=list(frame[columns].unique()),
        entries=entries,
    )
    return markup.Html(table)


def _outcome(score: float) -> str:
    if score == 1:
        return "passed"
    if score < 1:
        return "failed"
    return "not measured"
