"""Tables and charts as files. Text stays text: no value becomes a formula, a tag or a command."""

import contextlib
import io
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from benchlib import files, typesetting
from benchlib.typesetting import latex_text as latex_text

DPI = 200
MARGIN = 0.05  # inches around a chart
# TrueType, since publishers refuse Type 3 fonts. With a fixed salt, the same chart gives the same SVG.
CHART_SETTINGS: dict[Any, Any] = {"pdf.fonttype": 42, "svg.hashsalt": "benchlib", "savefig.bbox": None}
CHART_SETTINGS |= {"figure.autolayout": False, "figure.constrained_layout.use": False}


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


cells = as_text


def _number_format(column: pd.Series) -> str:
    """The fewest decimals that show every number exactly, or else four significant digits."""
    numbers = [value for value in column.dropna() if isinstance(value, float)]
    for decimals in range(5):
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
    """The table for the booktabs package, fitted to the page of `article`."""
    marked, table = bold_rows(table, bold), flat(table)
    texts = zip(*as_text(table, str), strict=True)
    sides = ["r" if pd.api.types.is_numeric_dtype(kind) else "l" for kind in table.dtypes]
    columns = [
        typesetting.Column(header, values, side, rows)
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
            _save_chart(thing.figure, folder / "charts", name)
            return None
        forms = {"csv": csv(thing), "md": markdown(thing, bold), "tex": latex(thing, bold)}
        for suffix, text in forms.items():
            path, content = folder / "tables" / f"{name}.{suffix}", text.encode(errors="replace")
            if not _holds(path, content):
                files.write(path, content)
        return thing

    return save


def _holds(path: Path, content: bytes) -> bool:
    try:
        return path.read_bytes() == content
    except OSError:
        return False


def _save_chart(figure: Any, folder: Path, name: str) -> None:
    """The SVG shows whether the chart has changed. So it is there only while the other two are up to date."""
    svg, png, pdf = (folder / f"{name}.{suffix}" for suffix in ("svg", "png", "pdf"))
    with _laid_out(figure) as box:
        drawing = _drawn(figure, "svg", box, Date=None)
        if _holds(svg, drawing) and png.exists() and pdf.exists():
            return
        with contextlib.suppress(OSError):  # the write that follows says what is wrong
            svg.unlink()
        files.write(png, _drawn(figure, "png", box))
        files.write(pdf, _drawn(figure, "pdf", box, CreationDate=None))
        files.write(svg, drawing)


@contextlib.contextmanager
def _laid_out(figure: Any) -> Iterator[Any]:
    """Lays the figure out once for all formats, and gives the box around all that it shows."""
    import matplotlib  # slow to load, and tables have no need of it

    engine = figure.get_layout_engine()
    if engine:
        engine.execute(figure)
    with matplotlib.rc_context(CHART_SETTINGS):
        figure.set_layout_engine(None)
        try:
            yield figure.get_tightbbox().padded(MARGIN)
        finally:
            figure.set_layout_engine(engine)


def _drawn(figure: Any, form: str, box: Any, **metadata: None) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=form, dpi=DPI, bbox_inches=box, metadata=metadata)
    return buffer.getvalue()
