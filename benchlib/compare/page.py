"""Shows a comparison's tables and charts in a notebook, in order, and keeps each as files."""

import itertools
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from benchlib import files, show, tables

PERCENT = ["score", "low", "high", "published", "difference", "kit", "upstream"]
HEADERS = {"score": "score (%)", "published": "published (%)", "difference": "difference (points)"}
HEADERS |= {"kit": "kit (%)", "upstream": "upstream (%)", "low": "95% low", "high": "95% high"}
HEADERS |= {"tied_with": "tied ranks", "p_next": "p against next", "p_adjusted": "p (Holm)"}
ROWS, CHARACTERS = 200, 1500  # shown of a table and of a cell; the files have all


def _spans(ranks: list[int]) -> str:
    """`2 to 4, 7` for [2, 3, 4, 7]."""
    runs = [
        [rank for _, rank in run] for _, run in itertools.groupby(enumerate(ranks), lambda p: p[1] - p[0])
    ]
    return ", ".join(f"{run[0]} to {run[-1]}" if len(run) > 2 else ", ".join(map(str, run)) for run in runs)


def printed(table: pd.DataFrame) -> pd.DataFrame:
    """A table of this package as it is printed in a paper: in percent, rounded, and without empty columns."""
    table = table.assign(**{name: (100 * table[name]).round(1) + 0.0 for name in PERCENT if name in table})
    for name in {"p", "p_adjusted", "p_next"} & set(table):
        table[name] = ["" if pd.isna(p) else "<0.0001" if p < 0.0001 else f"{p:.4f}" for p in table[name]]
    if "tied_with" in table:
        ties = zip(table["rank"], table.tied_with, strict=True)
        table["tied_with"] = [_spans(sorted([rank, *tied])) if pd.notna(rank) else "" for rank, tied in ties]
    empty = [
        name
        for name in ("published", "p_next", "unknown")
        if name in table and not table[name].dropna().astype(bool).any()
    ]
    return table.drop(columns=empty).rename(columns=lambda name: HEADERS.get(name, name.replace("_", " ")))


class Page:
    """Writes under `out`: `tables/`, `charts/` and the methods paragraphs."""

    def __init__(self, out: files.PathLike) -> None:
        self.folder, self.save = Path(out).expanduser(), tables.saver(out)

    def html(self, markup: str) -> None:
        from IPython.display import display

        if markup:
            display(show.Html(markup))

    def heading(self, text: str) -> None:
        self.html(f"<h3>{show.text(text)}</h3>")

    def say(self, text: str) -> None:
        self.html(f"<p>{show.text(text)}</p>")

    def notes(self, lines: Iterable[str]) -> None:
        self.html(show.notes(lines).markup)

    def table(self, name: str, table: pd.DataFrame, folded: str = "") -> None:
        """With `folded`, the table opens from a line with that text."""
        self.save(_file(name), table)
        header, *rows = tables.cells(tables.flat(table).head(ROWS), _shortened)
        brief = all(len(cell) < 80 for row in rows for cell in row)
        style = "white-space:nowrap" if brief else "white-space:normal"
        lines = ["".join(f"<th style='white-space:normal'>{cell}</th>" for cell in header)]
        lines += ["".join(f"<td>{cell}</td>" for cell in row) for row in rows]
        markup = f'<table style="{style}">' + "".join(f"<tr>{line}</tr>" for line in lines) + "</table>"
        if len(table) > ROWS:
            markup += f"<p>These are {ROWS} of {len(table):,} rows. All are in tables/{_file(name)}.csv.</p>"
        self.html(show.folded(folded, markup) if folded else markup)

    def chart(self, name: str, ax: Any) -> None:
        import matplotlib.pyplot as plt
        from IPython.display import display

        self.save(_file(name), ax)
        display(ax.figure)
        plt.close(ax.figure)

    def paragraph(self, name: str, text: str) -> None:
        for suffix, form in {
            "txt": text,
            "md": tables.markdown_text(text),
            "tex": tables.latex_text(text),
        }.items():
            files.write(self.folder / f"{_file(name)}.{suffix}", f"{form}\n".encode(errors="replace"))
        self.say(text)


def _file(name: str) -> str:
    return files.slug(name.lower())


def _shortened(text: str) -> str:
    return show.text(text if len(text) <= CHARACTERS else f"{text[:CHARACTERS]} [...]")
