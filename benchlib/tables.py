"""Tables and charts as files. Text stays text: no value becomes a formula, a tag or a command."""

import io
import re
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from benchlib import files

LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}"}
LATEX |= {character: "\\" + character for character in "&%$#_{}"}
LATEX |= {"·": r"\textperiodcentered{}", "–": r"\textendash{}", "—": r"\textemdash{}", "…": r"\dots{}"}
LATEX |= {"−": "$-$", "×": r"$\times$", "±": r"$\pm$", "→": r"$\to$", "ß": r"\ss{}", "ø": r"\o{}"}
LATEX |= {"`": r"\textasciigrave{}", '"': r"\texttt{\char34}", "‘": "{`}", "’": "'", "“": "{``}", "”": "''"}
ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))
LONGEST = 200  # characters of a value in LaTeX: TeX cannot set a row that is metres wide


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


def latex_text(text: str) -> str:
    """Plain ASCII for pdflatex. A character that it has no way to set is written as its code, such as U+4E2D."""
    escaped = "".join(_latex_character(character) for character in unicodedata.normalize("NFC", text))
    return re.sub("-(?=-)", "-{}", escaped)  # two hyphens would become a dash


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


def markdown(table: pd.DataFrame) -> str:
    header, *rows = as_text(flat(table), markdown_text)
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])


def latex(table: pd.DataFrame) -> str:
    """A `tabular` for the booktabs package."""
    table = flat(table)
    header, *rows = [" & ".join(row) + r" \\" for row in as_text(table, _short_latex)]
    sides = "".join("r" if pd.api.types.is_numeric_dtype(kind) else "l" for kind in table.dtypes)
    lines = [rf"\begin{{tabular}}{{{sides}}}", r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
    return "\n".join([*lines, r"\end{tabular}", ""])


def _short_latex(text: str) -> str:
    return latex_text(text if len(text) <= LONGEST else f"{text[:LONGEST]} ...")


def saver(where: pd.DataFrame | files.PathLike) -> Callable[[str, Any], Any]:
    """A function that keeps tables and charts as files for a paper.

    Args:
        where: A folder, or a run's results, which stand for its folder.

    Returns:
        `save(name, table_or_axes)`. A table goes to `tables/` as CSV, Markdown and LaTeX, and is returned
        for display. A chart goes to `charts/` as PNG, SVG and PDF.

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

    def save(name: str, thing: Any) -> Any:
        name = files.slug(name)
        if isinstance(thing, pd.DataFrame):
            for suffix, form in {"csv": csv, "md": markdown, "tex": latex}.items():
                files.write(folder / "tables" / f"{name}.{suffix}", form(thing).encode(errors="replace"))
            return thing
        for suffix in ("png", "svg", "pdf"):
            buffer = io.BytesIO()
            thing.figure.savefig(buffer, format=suffix, dpi=150, bbox_inches="tight")
            files.write(folder / "charts" / f"{name}.{suffix}", buffer.getvalue())
        return None

    return save
