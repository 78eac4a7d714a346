"""`report.html`: one file that loads nothing from elsewhere."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import mistune

from benchlib import bills, files, frames, markup
from benchlib.notebook.reading import has_tag

FILE = "report.html"
PAGE = "notebook/report.html"  # its template


def write(folder: Path, title: str, parts: Iterable[str]) -> Path:
    """The rendered parts as a page, followed by the cost and samples of the runs in the folder, if it has any."""
    from benchlib import explore  # slow to load

    fragments = [markup.Html(part) for part in parts]
    runs = frames.find(folder, required=False)
    gallery = explore.gallery(frames.results(*runs)) if runs else None
    cost = bills.sentence(runs) if runs else ""
    page = markup.render(PAGE, title=title, fragments=fragments, cost=cost, gallery=gallery)
    files.write(folder / FILE, page.encode(errors="replace"))
    return folder / FILE


def cells(notebook: Any) -> Iterator[str]:
    """An executed notebook's prose and outputs. Its code is folded away, but for cells tagged "method".

    Cells tagged "finding" move up, to stand straight below the first cell.
    """
    title, rest = notebook.cells[:1], notebook.cells[1:]
    for cell in title + sorted(rest, key=lambda cell: not has_tag(cell, "finding")):
        if cell.cell_type == "markdown":
            yield _prose(cell.source)
        elif cell.cell_type == "code":
            yield markup.render(
                "notebook/code.html", source=cell.source, title=_title(cell), is_open=has_tag(cell, "method")
            )
            for output in cell.outputs:
                yield _output(output)


def _prose(markdown: str) -> str:
    to_html = mistune.create_markdown(escape=True, plugins=["table"])
    return str(to_html(markdown))


def _title(cell: Any) -> str:
    if has_tag(cell, "injected-parameters"):
        return "parameters of this run"
    if has_tag(cell, "parameters"):
        return "default parameters"
    return "code"


def _output(output: Any) -> str:
    """The richest form of an output that a page without scripts can show."""
    forms = output.get("data", {})
    if "text/html" in forms:
        return forms["text/html"]
    if "text/markdown" in forms:
        return _prose(forms["text/markdown"])
    for kind in ("image/png", "image/jpeg"):
        if kind in forms:
            return markup.render("notebook/figure.html", kind=kind, encoded=forms[kind])
    if any("widget" in kind for kind in forms):
        return ""
    return markup.part("pre", forms.get("text/plain") or output.get("text"))
