"""Tables and charts as files. Text stays text: nothing in a cell becomes a formula, a tag or a command."""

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
LONGEST = 200  # characters of a LaTeX cell: TeX cannot set a row that is metres wide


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


def cells(table: pd.DataFrame, escape: Callable[[str], str]) -> list[list[str]]:
    """The header and the rows as text. The numbers of a column get the same number of decimals."""

    def text(value: Any, form: str) -> str:
        if pd.api.types.is_scalar(value) and pd.isna(value):
            return ""
        return escape(format(value, form) if isinstance(value, float) else " ".join(str(value).split()))

    def form(column: pd.Series) -> str:
        numbers = [value for value in column if isinstance(value, float) and value == value]
        return next((f".{n}f" for n in range(5) if all(round(value, n) == value for value in numbers)), ".4g")

    forms = [form(column) for _, column in table.items()]
    return [list(map(text, row, forms)) for row in [table.columns, *table.itertuples(index=False)]]


def markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", text)


def latex_text(text: str) -> str:
    """Plain ASCII for pdflatex. A character that it has no way to set is written as its code, such as U+4E2D."""

    def character(one: str) -> str:
        letter, accent = (parts := unicodedata.normalize("NFD", one))[0], parts[1:]
        if letter.isascii() and letter.isalpha() and accent in ACCENTS:
            return f"\\{ACCENTS[accent]}{{{letter}}}"
        return LATEX.get(one, one if " " <= one <= "~" else f"(U+{ord(one):04X})")

    return re.sub("-(?=-)", "-{}", "".join(map(character, unicodedata.normalize("NFC", text))))


def markdown(table: pd.DataFrame) -> str:
    header, *rows = cells(flat(table), markdown_text)
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])


def latex(table: pd.DataFrame) -> str:
    """A `tabular` for the booktabs package."""
    table = flat(table)
    shortened = cells(table, lambda text: latex_text(text[:LONGEST] + " ..." * (len(text) > LONGEST)))
    header, *rows = [" & ".join(row) + r" \\" for row in shortened]
    sides = "".join("r" if pd.api.types.is_numeric_dtype(kind) else "l" for kind in table.dtypes)
    lines = [rf"\begin{{tabular}}{{{sides}}}", r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
    return "\n".join([*lines, r"\end{tabular}", ""])


def saver(where: pd.DataFrame | files.PathLike) -> Callable[[str, Any], Any]:
    """`save(name, table_or_axes)`, which writes into a folder (given results, their run's) for a paper.

    Tables go to `tables/` as CSV, Markdown and LaTeX, and are returned for display.
    Charts go to `charts/` as PNG, SVG and PDF.
    """
    folder = Path(where["run"].iloc[0] if isinstance(where, pd.DataFrame) else where).expanduser()

    def save(name: str, thing: Any) -> Any:
        name = files.slug(name)
        if isinstance(thing, pd.DataFrame):
            for suffix, form in {"csv": csv, "md": markdown, "tex": latex}.items():
                files.write(folder / "tables" / f"{name}.{suffix}", form(thing).encode(errors="replace"))
            return thing
        for suffix in ("png", "svg", "pdf"):
            thing.figure.savefig(buffer := io.BytesIO(), format=suffix, dpi=150, bbox_inches="tight")
            files.write(folder / "charts" / f"{name}.{suffix}", buffer.getvalue())
        return None

    return save
