"""Tables and paragraphs as plain ASCII for pdflatex. No value becomes a command."""

import functools
import itertools
import re
import textwrap
import unicodedata
from collections.abc import Sequence

import pandas as pd

from benchlib.showing import tables
from benchlib.showing.tables import Cell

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
    header, *body = tables.cells(table, bold)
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
