"""Tables and paragraphs as plain ASCII for pdflatex. No value becomes a command."""

import functools
import re
import textwrap
import unicodedata

import pandas as pd

from benchlib.showing import tables

SIGNS = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
SIGNS |= {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}"}
SIGNS |= {character: "\\" + character for character in "&%$#_{}"}
SIGNS |= {"·": r"\textperiodcentered{}", "–": r"\textendash{}", "—": r"\textemdash{}", "…": "..."}
SIGNS |= {"−": "$-$", "×": r"$\times$", "±": r"$\pm$", "→": r"$\to$", "ß": r"\ss{}", "ø": r"\o{}"}
SIGNS |= {"`": r"\textasciigrave{}", '"': r"\texttt{\char34}", "‘": "{`}", "’": "'", "“": "{``}", "”": "''"}
ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))
MAX_VALUE, MAX_LINE = 200, 30  # characters of a value, and of one of its lines
MAX_LINES = 30  # of a table that fits a page with its caption
MAX_COLUMNS = 12  # with more, the headers are turned upright
MIN_POINTS, LINE = 6, 345  # the smallest type of a longtable, and the width for which it is set
LONG = "%% Needs booktabs and longtable.\n{\\fontsize{%d}{%d}\\selectfont\\tabcolsep=0.4em\n%s}\n"
# TeX scales down what is wider than the line. Without graphicx, the table still compiles.
FITTED = r"""\noindent{\providecommand{\resizebox}[3]{#3}\providecommand{\rotatebox}[2]{#2}\tabcolsep=4pt\sbox0{%%
%s}%%
\ifdim\wd0>\linewidth\resizebox{\linewidth}{!}{\usebox0}\else\usebox0\fi}"""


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
    words = [textwrap.wrap(word, 12) if len(word) > 24 else [word] for word in map(printable, text.split())]
    body = " ".join(r"\allowbreak{}".join(map(escaped, pieces)) for pieces in words)
    return f"{{\\sloppy {body}\\par}}\n"


def latex(table: pd.DataFrame, bold: pd.DataFrame | None = None) -> str:
    """A booktabs table that fits the line. A long one is a `longtable` or, if too wide for that, comes in pieces."""
    header, *body = tables.as_text(table)
    if not header:
        return "% This table has no columns.\n"
    sides = "".join("r" if number else "l" for number in tables.is_number(table))
    titles = [re.findall(r"\S.{0,11}(?!\S)|\S+", printable(text[:MAX_VALUE])) or [""] for text in header]
    head = list(map(_cell, titles, sides, "b" * len(sides)))
    cells = [list(map(_lines, row)) for row in body]
    marked = zip(cells, tables.is_bold(table, bold), strict=True)
    rows = [list(map(_cell, row, sides, "t" * len(sides), marks)) for row, marks in marked]
    heights = [max(map(len, row)) for row in cells]
    widths = [
        max(_ems(line) for cell in column for line in cell) for column in zip(titles, *cells, strict=True)
    ]
    points = min(10, int(LINE / (sum(widths) + 0.8 * len(widths))))

    if sum(heights) > MAX_LINES and points >= MIN_POINTS:
        return LONG % (points, points + 2, _environment("longtable", sides, head, rows))
    if len(header) > MAX_COLUMNS:
        head = [rf"\rotatebox{{90}}{{{_cell(lines, 'l', 'c')}}}" for lines in titles]
    step = MAX_LINES // max(heights) if sum(heights) > MAX_LINES else MAX_LINES
    pages = [rows[first : first + step] for first in range(0, len(rows) or 1, step)]
    pieces = [FITTED % _environment("tabular", sides, head, page) for page in pages]
    return "% Needs booktabs and graphicx.\n" + "\\par\\medskip\n".join(pieces) + "\n"


def _ems(line: str) -> float:
    """A generous guess of a line's width."""
    return 0.55 * len(line) + 0.5 * len(re.findall("[A-Zmw%@&#—…→×±<>=+]", line))


def _lines(text: str) -> list[str]:
    text = printable(re.sub(r"^-(?=[\d.]+$)", "−", text[: MAX_VALUE + 1]))
    lines = textwrap.wrap(text[:MAX_VALUE], MAX_LINE) or [""]
    return lines if len(text) <= MAX_VALUE else [*lines, f"[cut at {MAX_VALUE} characters]"]


def _cell(lines: list[str], side: str, anchor: str, is_bold: bool = False) -> str:
    text = r"\\".join(map(escaped, lines))
    if len(lines) > 1:
        text = rf"\begin{{tabular}}[{anchor}]{{@{{}}{side}@{{}}}}{text}\end{{tabular}}"
    return rf"\textbf{{{text}}}" if is_bold else text


def _environment(name: str, sides: str, head: list[str], rows: list[list[str]]) -> str:
    first, *rest = [" & ".join(row) + r" \\" for row in [head, *rows]]
    rule = r"\midrule\endhead" if name == "longtable" else r"\midrule"
    return "\n".join(
        [rf"\begin{{{name}}}{{{sides}}}\toprule", first, rule, *rest, rf"\bottomrule\end{{{name}}}"]
    )
