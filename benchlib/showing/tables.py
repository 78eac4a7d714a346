"""Tables for a reader: in percent, and as text, HTML or LaTeX."""

import functools
import itertools
import re
import textwrap
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchlib.files.markup import Html, render

PERCENT = ["score", "published", "kit", "upstream", "picture", "facts", "chance"]
PERCENT += ["lowest", "highest", "worst_case"]
POINTS = ["difference", "share", "range", "noise", "noise_high", "most", "least"]
UNITS = dict.fromkeys(PERCENT, "%") | dict.fromkeys(POINTS, "points")
RANGES = {"low": "high", "difference_low": "difference_high", "at_least": "at_most"}
HEADERS = {name: f"{name.replace('_', ' ')} ({unit})" for name, unit in UNITS.items()} | {
    "low": "95% interval",
    "difference_low": "95% interval of the difference",
    "at_least": "open range (%)",
    "not_measured": "not measured",
    "left_out": "tasks left out",
    "only_baseline": "only baseline",
    "tied_with": "tied with",
    "p_adjusted": "p (Holm)",
}


class Cell(NamedTuple):
    text: str  # one line
    side: str  # "right" in a column of numbers, and else "left"
    is_bold: bool


def scores(table: pd.DataFrame) -> pd.DataFrame:
    """A table as a paper prints it: in percent or points, with each interval in one column.

    Args:
        table: A table from `score`, `paired`, `effects`, `losses`, `leaderboard` or `study`.

    Returns:
        A rounded copy, with units in its headers. A score with unmeasured samples has the range that they leave open.

    Example:
        >>> table = pd.DataFrame({"difference": [0.1234], "low": 0.05, "high": 0.2, "p_adjusted": 0.00002})
        >>> scores(table)
           difference (points) 95% interval p (Holm)
        0                 12.3  5.0 to 20.0  <0.0001
    """
    shown = table.copy()
    for name, values in table.filter(UNITS).infer_objects().select_dtypes("number").items():
        shown[name] = (100 * values).round(1) + 0.0  # adding 0.0 turns -0.0 into 0.0
    for low, high in RANGES.items():
        if low in table and high in table:
            shown[low] = list(map(span, table[low], shown.pop(high)))
    for name, values in table.filter(["p", "p_adjusted"]).items():
        shown[name] = values.map("{:.4f}".format, na_action="ignore").mask(values < 0.0001, "<0.0001")
    optional = shown.filter(["left_out", "at_least", "lacks", "cautions"])
    return shown.drop(columns=[name for name in optional if not shown[name].any()]).rename(columns=HEADERS)


def span(low: float, high: float) -> str:
    """`−2.5 to 40.0` for two fractions. An end that is not zero is never written as zero: its sign is a finding."""
    if pd.isna(low) or np.isclose(low, high):
        return ""
    ends = round(100 * low, 4), round(100 * high, 4)
    text = " to ".join(format(end, ".1g" if 0 < abs(end) < 0.05 else "z.1f") for end in ends)
    return text.replace("-", "−")


def table(rows: pd.DataFrame, bold: pd.DataFrame | None = None, limit: int | None = None) -> Html:
    """A table as HTML. Its index is shown only if it has a name, and a missing value as n/a.

    Args:
        rows: Any DataFrame.
        bold: A frame like it, which is True where a value is to be bold.
        limit: The most rows to show. By default all.

    Example:
        >>> table(pd.DataFrame({"model": ["<b>"], "score": [None]})).markup
        '...>&lt;b&gt;</td><td ...>n/a</td>...'
    """
    header, *body = cells(rows.iloc[:limit], bold, missing="n/a")
    return Html(render("table.html", header=header, body=body, total=len(rows)))


def flat(table: pd.DataFrame) -> pd.DataFrame:
    """The table with a named index as columns, and one row of headers."""
    table = table.reset_index(allow_duplicates=True) if any(table.index.names) else table
    headers = [" ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name) for name in table]
    return table.set_axis(headers, axis="columns")


def cells(table: pd.DataFrame, bold: pd.DataFrame | None = None, missing: str = "") -> list[list[Cell]]:
    """The header and the rows of `flat(table)`. `bold` may lack rows and columns."""
    shown, columns = flat(table).infer_objects(), []
    marks = np.zeros(shown.shape, bool)
    if bold is not None:
        marks[:, -table.shape[1] :] = bold.reindex_like(table).isin([True]) & table.notna()
    for (name, values), own in zip(shown.items(), marks.T, strict=True):
        side = "right" if pd.api.types.is_numeric_dtype(values) else "left"
        marked = zip([str(name), *_texts(values, missing)], [False, *own], strict=True)
        columns.append([Cell(" ".join(text.split()), side, is_bold) for text, is_bold in marked])
    return list(map(list, zip(*columns, strict=True))) or [[]]


def _texts(column: pd.Series, missing: str) -> list[str]:
    """Floats get the fewest decimals that show them all, from one to four."""
    if column.dtype.kind != "f" or column.empty:
        return list(column.astype("str").fillna(missing))
    with pd.option_context("display.precision", 4):
        return column.astype(float).to_string(index=False, na_rep=missing).split("\n")


# LaTeX, as plain ASCII for pdflatex. No value becomes a command.

SIGNS = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
SIGNS |= {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}"}
SIGNS |= {character: "\\" + character for character in "&%$#_{}"}
SIGNS |= {"·": r"\textperiodcentered{}", "–": r"\textendash{}", "—": r"\textemdash{}", "…": "..."}
SIGNS |= {"−": "$-$", "×": r"$\times$", "±": r"$\pm$", "→": r"$\to$", "ß": r"\ss{}", "ø": r"\o{}"}
SIGNS |= {"`": r"\textasciigrave{}", '"': r"\texttt{\char34}", "‘": "{`}", "’": "'", "“": "{``}", "”": "''"}
ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))
MAX_VALUE, MAX_LINE, MAX_TITLE = 200, 30, 12  # characters of a value, of one of its lines, and of a header's
MAX_LINES = 30  # of a table that fits a page with its caption
MAX_COLUMNS = 12  # with more, the headers are turned upright
MIN_POINTS, LINE = 6, 345  # the smallest type of a longtable, and the width for which it is set
WIDE = re.compile("[A-Zmw%@&#—…→×±<>=+]")
LONG = "%% Needs booktabs and longtable.\n{\\fontsize{%d}{%d}\\selectfont\\tabcolsep=0.4em\n%s}\n"
# TeX scales down what is wider than the line. Without graphicx, the table still compiles.
FITTED = r"""\noindent{\providecommand{\resizebox}[3]{#3}\providecommand{\rotatebox}[2]{#2}\tabcolsep=4pt\sbox0{%%
%s}%%
\ifdim\wd0>\linewidth\resizebox{\linewidth}{!}{\usebox0}\else\usebox0\fi}"""
Lines = list[str]  # of one cell


def printable(text: str) -> str:
    """The text with a code, such as (U+4E2D), for each character that pdflatex cannot set."""
    characters = unicodedata.normalize("NFC", text)
    return "".join(one if _command(one) else f"(U+{ord(one):04X})" for one in characters)


def escaped(text: str) -> str:
    """`printable` text as LaTeX."""
    return re.sub("-(?=-)", "-{}", "".join(map(_command, text)))  # two hyphens would become a dash


@functools.cache
def _command(character: str) -> str:
    letter, *accents = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and letter.isalpha() and (accent := ACCENTS.get("".join(accents))):
        return f"\\{accent}{{{letter}}}"
    return SIGNS.get(character, character if " " <= character <= "~" else "")


def paragraph(text: str) -> str:
    """Running text, in which a line may end inside a long name."""
    body = re.sub("(?<=[/_])", r"\\allowbreak{}", escaped(printable(text.replace("\n", " "))))
    return f"{{\\sloppy {body}\\par}}\n"


def latex(table: pd.DataFrame, bold: pd.DataFrame | None = None) -> str:
    """A booktabs table that fits the line. A long one is a `longtable` or, if too wide for that, comes in pieces."""
    header, *body = cells(table, bold)
    if not header:
        return "% This table has no columns.\n"
    titles = [textwrap.wrap(_cut(cell.text), MAX_TITLE, break_long_words=False) for cell in header]
    values = [[textwrap.wrap(_cut(cell.text), MAX_LINE) for cell in row] for row in body]
    head, *rows = map(_row, [header, *body], [titles, *values])
    heights = [max(1, *map(len, row)) for row in values]
    points = min(10, int(LINE / sum(map(_ems, zip(titles, *values, strict=True)))))
    is_long = sum(heights) > MAX_LINES

    if is_long and points >= MIN_POINTS:
        return LONG % (points, points + 2, _environment("longtable", header, head, rows))
    if len(header) > MAX_COLUMNS:
        head = [rf"\rotatebox{{90}}{{{title}}}" for title in head]
    step = MAX_LINES // max(heights) if is_long else MAX_LINES
    pages = [rows[first : first + step] for first in range(0, len(rows) or 1, step)]
    pieces = [FITTED % _environment("tabular", header, head, page) for page in pages]
    return "% Needs booktabs and graphicx.\n" + "\\par\\medskip\n".join(pieces) + "\n"


def _cut(text: str) -> str:
    text = printable(re.sub(r"^-(?=[\d.]+$)", "−", text[: MAX_VALUE + 1]))
    return text if len(text) <= MAX_VALUE else f"{text[:MAX_VALUE]} [cut]"


def _ems(column: Sequence[Lines]) -> float:
    """A generous guess of a column's width."""
    widths = [0.55 * len(line) + 0.5 * len(WIDE.findall(line)) for line in itertools.chain(*column)]
    return 0.8 + max(widths, default=0)


def _row(cells: list[Cell], wrapped: list[Lines]) -> list[str]:
    texts = []
    for cell, lines in zip(cells, wrapped, strict=True):
        text = r"\\".join(map(escaped, lines))
        if len(lines) > 1:
            text = rf"\begin{{tabular}}[t]{{@{{}}{cell.side[0]}@{{}}}}{text}\end{{tabular}}"
        texts.append(rf"\textbf{{{text}}}" if cell.is_bold else text)
    return texts


def _environment(name: str, header: list[Cell], head: list[str], rows: Sequence[list[str]]) -> str:
    sides = "".join(cell.side[0] for cell in header)
    first, *rest = [" & ".join(row) + r" \\" for row in [head, *rows]]
    rule = r"\midrule\endhead" if name == "longtable" else r"\midrule"
    begin, end = rf"\begin{{{name}}}{{{sides}}}\toprule", rf"\bottomrule\end{{{name}}}"
    return "\n".join([begin, first, rule, *rest, end])
