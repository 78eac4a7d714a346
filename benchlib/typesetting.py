"""Sets text and tables in LaTeX. TeX itself measures a table, and scales down one that is wider than the line."""

import functools
import re
import textwrap
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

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


def paragraph(text: str) -> str:
    """Running text, in which a line may end inside a long name."""
    words = [re.findall(".{1,12}", word) if len(word) > 24 else [word] for word in text.split()]
    body = " ".join(r"\allowbreak{}".join(map(latex_text, pieces)) for pieces in words)
    return f"{{\\sloppy {body}\\par}}"


def table(columns: Sequence[Column]) -> str:
    """A `tabular`, or a `longtable` if it is longer than a page. A long one that is wide or wrapped is in pieces."""
    if not columns:
        return "% This table has no columns.\n"
    wrap = min(MAX_WRAP, max(MIN_WRAP, 150 // len(columns)))
    wrapped = [_wrapped(column, wrap) for column in columns]
    head, *rows = [
        _row(columns, texts, number) for number, texts in enumerate(zip(*wrapped, strict=True), -1)
    ]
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
    if any(
        len(_printable(text)) > MAX_VALUE for column in columns for text in [column.header, *column.values]
    ):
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
