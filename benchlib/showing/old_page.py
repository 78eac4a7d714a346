"""Shows a comparison's tables and charts in a notebook, in order, and keeps each as files."""

import itertools
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
import PIL.Image
from IPython.display import Image, display

from benchlib import files
from benchlib.files.markup import part, render
from benchlib.runs import command
from benchlib.showing import saver, show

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
    words = []
    for _, pairs in itertools.groupby(enumerate(ranks), key=lambda pair: pair[1] - pair[0]):
        stretch = [str(rank) for _, rank in pairs]  # of ranks that follow one another
        words += [f"{stretch[0]} to {stretch[-1]}"] if len(stretch) > 2 else stretch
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
        self.save = saver.saver(out)
        self._journal = self.folder / f".{files.slug(owner)}-files.jsonl" if owner else None
        self._written: dict[str, str] = {}  # the hash of each file that this page has kept

    def html(self, markup: str) -> None:
        """Show HTML as it is."""
        if markup:
            display(show.Html(markup))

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
        header, *rows = saver.as_text(saver.flat(table).head(ROWS), _shortened)
        markup = render(
            "compare/table.html",
            header=header,
            rows=rows,
            bold=saver.bold_rows(table, bold),
            has_long_values=any(len(value) >= 80 for row in rows for value in row),
            total=len(table),
            file_name=_file_name(name),
            folded=folded,
        )
        self.html(markup)

    def chart(self, name: str, ax: Any) -> None:
        """Show a chart, keep it under `name`, and close its figure."""
        name = _file_name(name)
        saver.write_chart(ax.figure.figure, self.folder / "charts", name)
        self._kept(f"charts/{name}", "png", "svg", "pdf")
        plt.close(ax.figure.figure)
        png = command.current().follow(self.folder / "charts" / f"{name}.png")
        with PIL.Image.open(png) as picture:
            display(Image(png.read_bytes(), width=round(picture.width * SCREEN_DPI / saver.DPI)))

    def paragraph(self, name: str, text: str) -> None:
        """Show a paragraph, and keep it under `name` as text, Markdown and LaTeX."""
        forms = {"txt": text, "md": saver.markdown_text(text), "tex": saver.latex_paragraph(text)}
        for suffix, form in forms.items():
            path = command.current().follow(self.folder / f"{_file_name(name)}.{suffix}")
            files.write(path, f"{form}\n".encode(errors="replace"))
        self._kept(_file_name(name), *forms)
        self.html(render("compare/paragraph.html", text=text))

    def finish(self) -> None:
        """Remove the files that only earlier pages of this `owner` kept. One that was edited since stays."""
        if not self._journal:
            return
        for _, line in files.journal(self._journal):
            path = self.folder / line["path"]
            if line["path"] in self._written or not path.resolve().is_relative_to(self.folder.resolve()):
                continue
            if path.is_file() and files.digest(path.read_bytes()) == line["sha256"]:
                path.unlink()
        lines = (files.encode({"path": name, "sha256": digest}) for name, digest in self._written.items())
        files.write(self._journal, lines)

    def _kept(self, stem: str, *suffixes: str) -> None:
        """Note files that were just written. The journal grows at once, since the page may not get to its end."""
        if self._journal:
            for name in (f"{stem}.{suffix}" for suffix in suffixes):
                self._written[name] = files.digest((self.folder / name).read_bytes())
                files.append(self._journal, {"path": name, "sha256": self._written[name]})


def _file_name(name: str) -> str:
    """The name of a thing's files, without a suffix."""
    return files.distinct_slug(name.lower())


def _shortened(text: str) -> str:
    """A value of a table, cut if it is long."""
    return text if len(text) <= CHARACTERS else f"{text[:CHARACTERS]} [...]"
