"""Shows a comparison's tables and charts in a notebook, in order, and keeps each as files."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
import PIL.Image

from benchlib import chartfiles, files, show, tables, typesetting
from benchlib.compare.ledger import Ledger
from benchlib.markup import part, render
from benchlib.runs import command

PERCENT = ["score", "low", "high", "published", "difference", "kit", "upstream", "share", "picture", "facts"]
HEADERS = {
    "score": "score (%)",
    "published": "published (%)",
    "difference": "difference (points)",
    "share": "share (points)",
    "kit": "kit (%)",
    "upstream": "upstream (%)",
    "picture": "picture (%)",
    "facts": "facts (%)",
    "low": "95% low",
    "high": "95% high",
    "tied_with": "tied ranks",
    "p_next": "p against next",
    "p_adjusted": "p (Holm)",
}
SCREEN_DPI = 110
ROWS = 200  # shown of a table; its files have all
CHARACTERS = 1500  # shown of one value


def printed(table: pd.DataFrame) -> pd.DataFrame:
    """Format a table for a paper.

    Args:
        table: A table of this package, such as one from `leaderboard`, `paired` or `cost`.

    Returns:
        A copy in percent, rounded, with readable headers and without empty columns.

    Example:
        >>> import pandas as pd
        >>> from benchlib import compare
        >>> compare.printed(pd.DataFrame({"difference": [0.1234], "p_adjusted": [0.00002]}))
           difference (points) p (Holm)
        0                 12.3  <0.0001
    """
    table = table.copy()
    for name in PERCENT:
        if name in table:
            table[name] = (100 * table[name]).round(1) + 0.0  # adding 0.0 turns -0.0 into 0.0
    for name in ("p", "p_adjusted", "p_next"):
        if name in table:
            table[name] = [_p_value(p) for p in table[name]]
    if "tied_with" in table:
        ties = zip(table["rank"], table.tied_with, strict=True)
        table["tied_with"] = [_spans(sorted([rank, *tied])) if pd.notna(rank) else "" for rank, tied in ties]
    for name in ("published", "p_next", "reasoning_tokens", "unknown", "cautions"):
        if name in table and not any(table[name].dropna()):
            del table[name]
    return table.rename(columns=lambda name: HEADERS.get(name, name.replace("_", " ")))


def _p_value(p: float) -> str:
    """A p-value to four decimals."""
    if pd.isna(p):
        return ""
    return "<0.0001" if p < 0.0001 else f"{p:.4f}"


def _spans(ranks: list[int]) -> str:
    """`2 to 4, 7` for [2, 3, 4, 7]."""
    stretches: list[list[int]] = []
    for rank in ranks:
        if stretches and stretches[-1][-1] == rank - 1:
            stretches[-1].append(rank)
        else:
            stretches.append([rank])
    words = []
    for stretch in stretches:
        if len(stretch) > 2:
            words.append(f"{stretch[0]} to {stretch[-1]}")
        else:
            words += [str(rank) for rank in stretch]
    return ", ".join(words)


class Page:
    """Shows things in a notebook, and keeps the tables, charts and paragraphs among them as files.

    Args:
        out: The folder for `tables/`, `charts/` and the paragraphs.
        owner: A name under which the page lists the files that it keeps, so that it can remove old ones.
            Such a page must be ended with `finish`.

    Example:
        >>> import pandas as pd
        >>> from benchlib import compare
        >>> page = compare.Page("report")
        >>> page.table("Best models", pd.DataFrame({"model": ["a"]}))
        <...Html...>
        >>> sorted(path.name for path in (page.folder / "tables").iterdir())
        ['best-models.csv', 'best-models.md', 'best-models.tex']
    """

    def __init__(self, out: files.PathLike, owner: str | None = None) -> None:
        self.folder = Path(out).expanduser()
        self.save = tables.saver(out)
        self._ledger = Ledger(self.folder, owner) if owner else None

    def html(self, markup: str) -> None:
        """Show HTML as it is."""
        if markup:
            _display(show.Html(markup))

    def heading(self, text: str) -> None:
        """Show a heading."""
        self.html(render("compare/heading.html", text=text))

    def say(self, text: str) -> None:
        """Show a paragraph."""
        self.html(part("paragraph", text))

    def notes(self, lines: Iterable[str]) -> None:
        """Show cautions, each once."""
        self.html(show.notes(lines).markup)

    def table(
        self, name: str, table: pd.DataFrame, folded: str = "", bold: pd.DataFrame | None = None
    ) -> None:
        """Show a table and keep it under `name`.

        With `folded`, it opens from a line with that text. Its values are bold where the frame `bold` is True.
        """
        self.save(_file_name(name), table, bold)
        self._kept(f"tables/{_file_name(name)}", "csv", "md", "tex")
        header, *rows = tables.as_text(tables.flat(table).head(ROWS), _shortened)
        markup = render(
            "compare/table.html",
            header=header,
            rows=rows,
            bold=tables.bold_rows(table, bold),
            has_long_values=any(len(value) >= 80 for row in rows for value in row),
            total=len(table),
            file_name=_file_name(name),
            folded=folded,
        )
        self.html(markup)

    def chart(self, name: str, ax: Any) -> None:
        """Show a chart, keep it under `name`, and close its figure."""
        name = _file_name(name)
        chart = chartfiles.ChartFiles(ax.figure.figure, self.folder / "charts", name)
        chart.update("png", "pdf")
        self._kept(f"charts/{name}", "png", "svg", "pdf")
        plt.close(chart.figure)
        _display_chart(chart.paths["png"])

    def paragraph(self, name: str, text: str) -> None:
        """Show a paragraph, and keep it under `name` as text, Markdown and LaTeX."""
        forms = {"txt": text, "md": tables.markdown_text(text), "tex": typesetting.paragraph(text)}
        for suffix, form in forms.items():
            path = command.current().follow(self.folder / f"{_file_name(name)}.{suffix}")
            files.write(path, f"{form}\n".encode(errors="replace"))
        self._kept(_file_name(name), *forms)
        self.html(render("compare/paragraph.html", text=text))

    def finish(self) -> None:
        """Remove the files that only earlier pages of this `owner` kept. One that was edited since stays."""
        if self._ledger:
            self._ledger.remove_old()

    def _kept(self, stem: str, *suffixes: str) -> None:
        if self._ledger:
            self._ledger.add(f"{stem}.{suffix}" for suffix in suffixes)


def _display_chart(path: Path) -> None:
    """Shows the saved picture, which spares drawing the figure once more."""
    from IPython.display import Image

    with PIL.Image.open(path) as picture:
        _display(Image(path.read_bytes(), width=round(picture.width * SCREEN_DPI / chartfiles.DPI)))


def _display(thing: object) -> None:
    """Puts something into the notebook's output."""
    from IPython.display import display  # slow to import, and a script has no need of it

    display(thing)


def _file_name(name: str) -> str:
    """The name of a thing's files, without a suffix."""
    return files.distinct_slug(name.lower())


def _shortened(text: str) -> str:
    """A value of a table, cut if it is long."""
    return text if len(text) <= CHARACTERS else f"{text[:CHARACTERS]} [...]"
