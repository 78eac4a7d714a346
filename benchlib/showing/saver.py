"""Tables and charts as files for a paper. Text stays text: no value becomes a formula, a tag or a command.

TeX itself measures a table, and scales down one that is wider than the line.
"""

import functools
import io
import re
import textwrap
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from benchlib import files
from benchlib.runs import command

LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}"}
LATEX |= {character: "\\" + character for character in "&%$#_{}"}
LATEX |= {"·": r"\textperiodcentered{}", "–": r"\textendash{}", "—": r"\textemdash{}", "…": r"\dots{}"}
LATEX |= {"−": "$-$", "×": r"$\times$", "±": r"$\pm$", "→": r"$\to$", "ß": r"\ss{}", "ø": r"\o{}"}
LATEX |= {"`": r"\textasciigrave{}", '"': r"\texttt{\char34}", "‘": "{`}", "’": "'", "“": "{``}", "”": "''"}
ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))
MAX_VALUE = 200  # characters
MAX_LINES = 36  # of a `tabular`, which must fit on a page
MAX_LONGTABLE = 55  # characters across a `longtable`, which cannot be scaled
MIN_WRAP, MAX_WRAP = 14, 36  # characters after which a value is wrapped: the more columns, the sooner
# Without graphicx, the table still compiles, at its natural width.
FITTED = r"""\noindent{\providecommand{\resizebox}[3]{#3}\sbox0{%%
%s}%%
\ifdim\wd0>\linewidth\resizebox{\linewidth}{!}{\usebox0}\else\usebox0\fi}"""
DPI = 200
# TrueType, since publishers refuse Type 3 fonts. With a fixed salt, the same chart gives the same SVG.
SETTINGS: dict[Any, Any] = {"pdf.fonttype": 42, "svg.hashsalt": "benchlib"}
SETTINGS |= {"savefig.bbox": "tight", "savefig.pad_inches": 0.05}
METADATA = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}


def flat(table: pd.DataFrame) -> pd.DataFrame:
    """The table with a named index as columns, and one row of headers."""
    table = table.reset_index() if any(table.index.names) else table
    headers = [" ".join(map(str, name)).strip() if isinstance(name, tuple) else name for name in table]
    return table.set_axis(list(map(str, headers)), axis="columns")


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
        Column(header, [re.sub(r"^-(?=[\d.]+$)", "−", value) for value in values], side, rows)
        for (header, *values), side, rows in zip(texts, sides, marked, strict=True)
    ]
    return _typeset(columns)


def saver(where: pd.DataFrame | files.PathLike) -> Callable[..., Any]:
    """A function that keeps tables and charts as files for a paper.

    Args:
        where: A folder, or a run's results, which stand for its folder.

    Returns:
        `save(name, table_or_axes)`. A table goes to `tables/` as CSV, Markdown and LaTeX, and is returned
        for display. `bold=` takes a frame like it, which is True where a value is to be bold. A chart goes to
        `charts/` as PNG, SVG and PDF.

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
            write_chart(thing.figure.figure, folder / "charts", name)
            return None
        forms = {"csv": csv(thing), "md": markdown(thing, bold), "tex": latex(thing, bold)}
        for suffix, text in forms.items():
            path = command.current().follow(folder / "tables" / f"{name}.{suffix}")
            files.write(path, text.encode(errors="replace"))
        return thing

    return save


@dataclass(frozen=True)
class Column:
    """A column of plain text. `side` is "l" or "r", and `bold` holds the numbers of rows, from 0."""

    header: str
    values: Sequence[str]
    side: str = "l"
    bold: frozenset[int] = frozenset()


def latex_text(text: str) -> str:
    """Plain ASCII for pdflatex. A character that it has no way to set is written as its code, such as U+4E2D."""
    escaped = "".join(map(_latex_character, unicodedata.normalize("NFC", text)))
    return re.sub("-(?=-)", "-{}", escaped)  # two hyphens would become a dash


@functools.cache
def _latex_character(character: str) -> str:
    parts = unicodedata.normalize("NFD", character)
    letter, accent = parts[0], parts[1:]
    if letter.isascii() and letter.isalpha() and accent in ACCENTS:
        return f"\\{ACCENTS[accent]}{{{letter}}}"
    if character in LATEX:
        return LATEX[character]
    if character.isascii() and character.isprintable():
        return character
    return f"(U+{ord(character):04X})"


def latex_paragraph(text: str) -> str:
    """Running text, in which a line may end inside a long name."""
    words = [re.findall(".{1,12}", word) if len(word) > 24 else [word] for word in text.split()]
    body = " ".join(r"\allowbreak{}".join(map(latex_text, pieces)) for pieces in words)
    return f"{{\\sloppy {body}\\par}}"


def _typeset(columns: Sequence[Column]) -> str:
    """A `tabular`, or a `longtable` if it is longer than a page. A long one that is wide or wrapped is in pieces."""
    if not columns:
        return "% This table has no columns.\n"
    wrap = min(MAX_WRAP, max(MIN_WRAP, 150 // len(columns)))
    wrapped = [_wrapped(column, wrap) for column in columns]
    cells_by_row = zip(*wrapped, strict=True)
    head, *rows = [_row(columns, cells, number) for number, cells in enumerate(cells_by_row, -1)]
    sides = "".join(column.side for column in columns)
    tallest = max(len(lines) for column in wrapped for lines in column[1:] or [[""]])
    on_a_page = max(1, MAX_LINES // tallest)
    across = sum(2 + max(len(line) for lines in column for line in lines) for column in wrapped)

    if len(rows) > on_a_page and tallest == 1 and across <= MAX_LONGTABLE:
        needs, body = "longtable", _environment("longtable", sides, head, rows)
    else:
        pages = [rows[first : first + on_a_page] for first in range(0, max(1, len(rows)), on_a_page)]
        pieces = [FITTED % _environment("tabular", sides, head, page) for page in pages]
        needs, body = "graphicx", "\\par\\medskip\n".join(pieces)
    texts = [text for column in columns for text in [column.header, *column.values]]
    if any(len(_printable(text)) > MAX_VALUE for text in texts):
        body += f"\\par\\noindent [...]: cut at {MAX_VALUE} characters. The CSV has the whole text."
    return f"% Needs booktabs and {needs}.\n{body}\n"


def _wrapped(column: Column, wrap: int) -> list[list[str]]:
    """The lines of the header, and then of each value. The header is wrapped to about the width of the values."""
    texts = map(_printable, [column.header, *column.values])
    header, *values = [text if len(text) <= MAX_VALUE else f"{text[:MAX_VALUE]} [...]" for text in texts]
    narrowest = max(len(header) // 3, 1, *map(len, [*values, *header.split()]))
    lines = [textwrap.wrap(header, min(wrap, narrowest)), *(textwrap.wrap(value, wrap) for value in values)]
    return [one or [""] for one in lines]


def _printable(text: str) -> str:
    """The text with a code, such as (U+4E2D), for each character that pdflatex cannot set."""
    if text.isascii() and text.isprintable():
        return text
    forms = [(character, _latex_character(character)) for character in unicodedata.normalize("NFC", text)]
    return "".join(form if form.startswith("(U+") else character for character, form in forms)


def _row(columns: Sequence[Column], texts: Sequence[list[str]], number: int) -> str:
    """The row with this number, from the lines of each of its cells. The header is row -1."""
    cells = []
    for column, lines in zip(columns, texts, strict=True):
        cell = r"\\".join(map(latex_text, lines))
        if len(lines) > 1:
            anchor = "b" if number < 0 else "t"
            cell = rf"\begin{{tabular}}[{anchor}]{{@{{}}{column.side}@{{}}}}{cell}\end{{tabular}}"
        cells.append(rf"\textbf{{{cell}}}" if number in column.bold else cell)
    return " & ".join(cells) + r" \\"


def _environment(name: str, sides: str, head: str, rows: Sequence[str]) -> str:
    rule = r"\midrule\endhead" if name == "longtable" else r"\midrule"
    lines = [rf"\begin{{{name}}}{{{sides}}}", r"\toprule", head, rule, *rows, r"\bottomrule"]
    return "\n".join([*lines, rf"\end{{{name}}}"])


def write_chart(figure: Any, folder: Path, name: str) -> None:
    """Write a figure as PNG, SVG and PDF."""
    import matplotlib  # slow to load, and tables have no need of it

    for form, metadata in METADATA.items():
        buffer = io.BytesIO()
        with matplotlib.rc_context(SETTINGS):
            figure.savefig(buffer, format=form, dpi=DPI, metadata=metadata)
        files.write(command.current().follow(folder / f"{name}.{form}"), buffer.getvalue())
