"""Sets text and tables in LaTeX, so that they fit the page of `article` with no package but booktabs.

A table that is too wide gets smaller type, then wrapped values, and at last goes on in a further `tabular`
below, as does one that is too long. Widths are in em, and are upper bounds for Computer Modern.
"""

import functools
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}"}
LATEX |= {character: "\\" + character for character in "&%$#_{}"}
LATEX |= {"·": r"\textperiodcentered{}", "–": r"\textendash{}", "—": r"\textemdash{}", "…": r"\dots{}"}
LATEX |= {"−": "$-$", "×": r"$\times$", "±": r"$\pm$", "→": r"$\to$", "ß": r"\ss{}", "ø": r"\o{}"}
LATEX |= {"`": r"\textasciigrave{}", '"': r"\texttt{\char34}", "‘": "{`}", "’": "'", "“": "{``}", "”": "''"}
ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))
WIDTHS = {0.28: "il.,:;!'", 0.34: " fj-", 0.4: "rst()[]I", 0.45: "cez", 0.5: "0123456789ag/*$"}
WIDTHS |= {0.56: "bdhknopquvxyJS_", 0.79: "wABCDEFGHKLNOPQRTUVXYZ+=<>&−±×", 0.84: "m%#", 1.34: "…"}
WIDTH_OF = {character: width for width, characters in WIDTHS.items() for character in characters}
WIDE = 1.03  # any other character
BOLD = 1.17  # how much wider bold type is
LONGEST = 200  # characters of a value: a row must fit on a page
WRAPS = (36, 28, 22, 18, 14, 12, 10)  # the widths at which values are wrapped, tried in turn
WRAP_OF_PARTS = 14  # where even the last is too wide


@dataclass(frozen=True)
class Size:
    """The room that `article` has for a size of type, at 10, 11 and 12 points."""

    line: float
    gap: float  # between two columns
    lines: int  # on a page, with room for a caption


NORMAL = Size(line=32.5, gap=1.2, lines=34)
SMALL_TYPE = r"\footnotesize\setlength{\tabcolsep}{0.35em}\renewcommand{\arraystretch}{0.92}"
SMALL = Size(line=38.5, gap=0.7, lines=44)
FLOAT_LINES = 58  # of small type in a `table`, at 10 points
BELOW = "\\par\\medskip\n"
# A float cannot break across pages, and LaTeX would let its rows run off the paper. So it is ended and another begun.
NEXT_PAGE = r"""\par\medskip
% Directly inside a table environment, what follows goes into a further one.
\def\benchlibfloat{table}\expandafter\ifx\csname @currenvir\endcsname\benchlibfloat
\ifnum\currentgrouptype=4 \end{table}\clearpage\begin{table}[p]\centering\fi\fi
"""


@dataclass(frozen=True)
class Column:
    """A column of plain text. `side` is "l" or "r", and `bold` holds the numbers of rows, from 0."""

    header: str
    values: Sequence[str]
    side: str = "l"
    bold: frozenset[int] = frozenset()


@dataclass(frozen=True)
class Wrapped:
    """A column whose header and values are broken into lines."""

    column: Column
    header: list[str]
    values: list[list[str]]
    width: float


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


def table(columns: Sequence[Column]) -> str:
    """The columns as one `tabular` or, if they need more room, as several."""
    if not columns:
        return "% This table has no columns.\n"
    columns, notes = _shortened(columns)
    as_it_is = [_wrapped(column, NORMAL.line, wraps_header=False) for column in columns]
    if _fits(as_it_is, NORMAL) and not notes and len(list(_pages(as_it_is, NORMAL))) == 1:
        return f"% Needs booktabs.\n\\noindent{_tabular(as_it_is, range(len(columns[0].values)))}\n"

    parts = _parts(columns)
    if len(parts) > 1 and _height(parts) > FLOAT_LINES:
        abbreviated, key = _abbreviated(columns)
        shorter = _parts(abbreviated)
        if _height(shorter) + len(_lines(key, SMALL.line)) <= FLOAT_LINES:
            parts, notes = shorter, [*notes, key]
    blocks = [_tabular(part, rows) for part in parts for rows in _pages(part, SMALL)]
    blocks[-1] += "".join(
        f"{BELOW}\\noindent {_stacked(_lines(note, SMALL.line), 't', 'l')}" for note in notes
    )
    between = BELOW if _height(parts) <= FLOAT_LINES else NEXT_PAGE
    body = between.join(f"\\noindent{{{SMALL_TYPE}%\n{block}}}" for block in blocks)
    return f"% Needs booktabs.\n{body}\n"


def paragraph(text: str) -> str:
    """Running text, in which a line may end inside a long name."""
    words = [re.findall(".{1,12}", word) if len(word) > 24 else [word] for word in text.split()]
    body = " ".join(r"\allowbreak{}".join(map(latex_text, pieces)) for pieces in words)
    return f"{{\\sloppy {body}\\par}}"


def _shortened(columns: Sequence[Column]) -> tuple[list[Column], list[str]]:
    """The columns in characters that pdflatex has, with very long values cut, and a note if any were."""
    shortened, was_cut = [], False
    for column in columns:
        texts = [_printable(text) for text in [column.header, *column.values]]
        was_cut = was_cut or any(len(text) > LONGEST for text in texts)
        header, *values = [text if len(text) <= LONGEST else f"{text[:LONGEST]} [...]" for text in texts]
        shortened.append(replace(column, header=header, values=values))
    return shortened, [f"[...]: cut at {LONGEST} characters. The CSV has the whole text."] if was_cut else []


def _printable(text: str) -> str:
    """The text with a code, such as (U+4E2D), for each character that pdflatex cannot set."""
    if text.isascii() and text.isprintable():
        return text
    forms = [(character, _latex_character(character)) for character in unicodedata.normalize("NFC", text)]
    return "".join(form if form.startswith("(U+") else character for character, form in forms)


def _abbreviated(columns: Sequence[Column]) -> tuple[list[Column], str]:
    """The columns with `Rela. Depth` over numbers in place of `Relative Depth`, and a note with the full names."""
    headers = [column.header for column in columns]
    short = [re.sub(r"([A-Za-z]{4})[a-z]{2,}", r"\1.", header.replace("_", " ")) for header in headers]
    renamed, key = [], []
    for column, header in zip(columns, short, strict=True):
        if column.side == "r" and header != column.header and short.count(header) == 1:
            key.append(column.header)
            renamed.append(replace(column, header=header))
        else:
            renamed.append(column)
    return renamed, f"In full: {'; '.join(key)}."


def _parts(columns: Sequence[Column]) -> list[list[Wrapped]]:
    """The columns in as many parts as they need to fit the line. Each part starts with the rows' names."""
    if _fits([_wrapped(column, WRAPS[-1]) for column in columns], SMALL):
        tries = ([_wrapped(column, width) for column in columns] for width in WRAPS)
        return [next(wrapped for wrapped in tries if _fits(wrapped, SMALL))]
    wrapped = [_wrapped(column, WRAP_OF_PARTS) for column in columns]
    names = _row_names(wrapped)
    if not names and len(columns[0].values) > 1:
        numbers = [str(number + 1) for number in range(len(columns[0].values))]
        names = [_wrapped(Column("row", numbers, "r"), WRAP_OF_PARTS)]
        wrapped = [*names, *wrapped]
    parts: list[list[Wrapped]] = [[]]
    for column in wrapped:
        if not _fits([*parts[-1], column], SMALL):
            parts.append(list(names))
        parts[-1].append(column)
    return parts


def _row_names(columns: Sequence[Wrapped]) -> list[Wrapped]:
    """The first columns that vary, as many as tell the rows apart. Empty if they leave too little room."""
    names: list[Wrapped] = []
    for place, column in enumerate(columns):
        if len(set(column.column.values)) > 1:
            names.append(column)
        too_wide = sum(name.width + SMALL.gap for name in names) > SMALL.line * 2 / 3
        if too_wide or not all(_fits([*names, other], SMALL) for other in columns[place + 1 :]):
            break
        rows = list(zip(*(name.column.values for name in names), strict=True))
        if len(set(rows)) == len(rows) and any(name.column.side == "l" for name in names):
            return names
    return []


def _fits(columns: Sequence[Wrapped], size: Size) -> bool:
    return sum(column.width + size.gap for column in columns) <= size.line


@functools.lru_cache(maxsize=10_000)
def _width(text: str) -> float:
    return sum(WIDTH_OF.get(character, WIDE) for character in text)


def _wrapped(column: Column, width: float, wraps_header: bool = True) -> Wrapped:
    """The column, no wider than `width`. Its header is wrapped to about the width of its values."""
    weights = [BOLD if row in column.bold else 1 for row in range(len(column.values))]
    values = [_lines(value, width / weight) for value, weight in zip(column.values, weights, strict=True)]
    widths = [weight * max(map(_width, lines)) for lines, weight in zip(values, weights, strict=True)]
    if wraps_header:
        a_third = _width(column.header) / 3
        width = min(width, max([a_third, *widths, *map(_width, _words(column.header))]))
    header = _lines(column.header, width)
    return Wrapped(column, header, values, max([*widths, *map(_width, header)]))


def _words(text: str) -> list[str]:
    """The text in pieces, after each of which a line may end."""
    return re.split(r"(?<=[ _/])|(?<=\w[-:,])(?=[A-Za-z])", text)


@functools.lru_cache(maxsize=10_000)
def _lines(text: str, width: float) -> list[str]:
    """The text in lines of at most this width. A word that is wider is broken anywhere."""
    if _width(text) <= width:
        return [text]
    lines = [""]
    for word in _words(text):
        for piece in [word] if _width(word.rstrip()) <= width else word:
            if _width((lines[-1] + piece).rstrip()) > width:
                lines.append("")
            lines[-1] += piece
    return [line.strip() for line in lines]


def _row_heights(columns: Sequence[Wrapped]) -> list[int]:
    return [max(map(len, row)) for row in zip(*(column.values for column in columns), strict=True)]


def _head_height(columns: Sequence[Wrapped]) -> int:
    return max(len(column.header) for column in columns) + 2  # the rules and the space around them


def _height(parts: Sequence[Sequence[Wrapped]]) -> int:
    return sum(_head_height(part) + sum(_row_heights(part)) for part in parts)


def _pages(columns: Sequence[Wrapped], size: Size) -> Iterator[range]:
    """The rows of each `tabular`, so that none is higher than a page."""
    heights, room = _row_heights(columns), size.lines - _head_height(columns)
    first = used = 0
    for row, height in enumerate(heights):
        if used and used + height > room:
            yield range(first, row)
            first, used = row, 0
        used += height
    yield range(first, len(heights))


def _tabular(columns: Sequence[Wrapped], rows: range) -> str:
    header = [_stacked(one.header, "b", one.column.side) for one in columns]
    body = [[_value(one, row) for one in columns] for row in rows]
    head, *rest = [" & ".join(row) + r" \\" for row in [header, *body]]
    sides = "".join(one.column.side for one in columns)
    lines = [rf"\begin{{tabular}}{{{sides}}}", r"\toprule", head, r"\midrule", *rest, r"\bottomrule"]
    return "\n".join([*lines, r"\end{tabular}"])


def _value(wrapped: Wrapped, row: int) -> str:
    text = _stacked(wrapped.values[row], "t", wrapped.column.side)
    return rf"\textbf{{{text}}}" if row in wrapped.column.bold else text


def _stacked(lines: Sequence[str], anchor: str, side: str) -> str:
    """Lines one above the other, of which the top or the bottom one is level with the row."""
    if len(lines) == 1:
        return latex_text(lines[0])
    text = r"\\".join(map(latex_text, lines))
    return rf"\begin{{tabular}}[{anchor}]{{@{{}}{side}@{{}}}}{text}\end{{tabular}}"
