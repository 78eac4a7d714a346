"""Tables and charts as files. Text stays text: no value becomes a formula, a tag or a command."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from benchlib import files, typesetting
from benchlib.chartfiles import ChartFiles, write_if_changed
from benchlib.runs import command


def flat(table: pd.DataFrame) -> pd.DataFrame:
    """The table with a named index as columns, and one row of headers."""
    table = table.reset_index() if any(table.index.names) else table
    headers = [
        " ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name) for name in table.columns
    ]
    return table.set_axis(headers, axis="columns")


def csv(table: pd.DataFrame) -> str:
    """Text that a spreadsheet would take for a formula gets an apostrophe in front."""

    def inert(value: Any) -> Any:
        return "'" + value if isinstance(value, str) and re.match(r"\s*[=+@-]|[\t\r]", value) else value

    table = flat(table)
    return table.astype(object).map(inert).rename(columns=inert).to_csv(index=False, lineterminator="\r\n")


def as_text(table: pd.DataFrame, escape: Callable[[str], str]) -> list[list[str]]:
    """The header and the rows as text. The numbers of a column get the same number of decimals."""

    def text(value: Any, number_format: str) -> str:
        if pd.api.types.is_scalar(value) and pd.isna(value):
            return ""
        if isinstance(value, float):
            return escape(format(value, number_format))
        return escape(" ".join(str(value).split()))

    formats = [_number_format(column) for _, column in table.items()]
    return [list(map(text, row, formats)) for row in [table.columns, *table.itertuples(index=False)]]


def _number_format(column: pd.Series) -> str:
    """The fewest decimals that show every number exactly, or else four significant digits. Percent has one."""
    numbers = [value for value in column.dropna() if isinstance(value, float)]
    is_percent = "%" in str(column.name) or "(points)" in str(column.name)
    for decimals in range(1 if is_percent else 0, 5):
        if all(round(number, decimals) == number for number in numbers):
            return f".{decimals}f"
    return ".4g"


def markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", text)


def bold_rows(table: pd.DataFrame, bold: pd.DataFrame | None) -> list[frozenset[int]]:
    """For each column of `flat(table)`, the rows that are True in `bold`, which may lack rows and columns."""
    marks = (pd.DataFrame() if bold is None else bold).eq(True)
    of_index = [frozenset[int]()] * (len(flat(table).columns) - len(table.columns))
    if marks.empty:
        return of_index + [frozenset()] * len(table.columns)
    marks = marks.reindex(index=table.index, columns=table.columns, fill_value=False)
    return of_index + [frozenset(column.nonzero()[0].tolist()) for column in marks.to_numpy().T]


def markdown(table: pd.DataFrame, bold: pd.DataFrame | None = None) -> str:
    header, *rows = as_text(flat(table), markdown_text)
    for column, marked in enumerate(bold_rows(table, bold)):
        for row in marked:
            if rows[row][column]:
                rows[row][column] = f"**{rows[row][column]}**"
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])


def latex(table: pd.DataFrame, bold: pd.DataFrame | None = None) -> str:
    """The table for the booktabs package, fitted to the line."""
    marked, table = bold_rows(table, bold), flat(table)
    texts = zip(*as_text(table, str), strict=True)
    sides = ["r" if pd.api.types.is_numeric_dtype(kind) else "l" for kind in table.dtypes]
    columns = [
        typesetting.Column(header, [re.sub(r"^-(?=[\d.]+$)", "−", value) for value in values], side, rows)
        for (header, *values), side, rows in zip(texts, sides, marked, strict=True)
    ]
    return typesetting.table(columns)


def saver(where: pd.DataFrame | files.PathLike) -> Callable[..., Any]:
    """A function that keeps tables and charts as files for a paper.

    Args:
        where: A folder, or a run's results, which stand for its folder.

    Returns:
        `save(name, table_or_axes)`. A table goes to `tables/` as CSV, Markdown and LaTeX, and is returned
        for display. `bold=` takes a frame like it, which is True where a value is to be bold. A chart goes to
        `charts/` as PNG, SVG and PDF. Files that would not change are left as they are.

    Example:
        >>> import os
        >>> import pandas as pd
        >>> import benchlib as bl
        >>> save = bl.saver("paper")
        >>> _ = save("scores", pd.DataFrame({"model": ["a"], "score": [50.0]}))
        >>> sorted(os.listdir("paper/tables"))
        ['scores.csv', 'scores.md', 'scores.tex']
    """
    folder = Path(where["run"].iloc[0] if isinstance(where, pd.DataFrame) else where).expanduser()

    def save(name: str, thing: Any, bold: pd.DataFrame | None = None) -> Any:
        name = files.slug(name)
        if not isinstance(thing, pd.DataFrame):
            ChartFiles(thing.figure.figure, folder / "charts", name).update("png", "pdf")
            return None
        forms = {"csv": csv(thing), "md": markdown(thing, bold), "tex": latex(thing, bold)}
        for suffix, text in forms.items():
            path = command.current().follow(folder / "tables" / f"{name}.{suffix}")
            write_if_changed(path, text.encode(errors="replace"))
        return thing

    return save
