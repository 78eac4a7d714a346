"""A notebook as a report: the finding first, then its prose and outputs, and then every task."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import mistune

from benchlib import benchmarks
from benchlib.files import markup
from benchlib.runs import frames
from benchlib.showing import costs, pages, summary
from benchlib.showing.explore.listing import Listing
from benchlib.showing.pages import BODY


def of_notebook(notebook: Any, folder: Path, title: str, read: str | Sequence[str] | None = None) -> Path:
    """Write an executed notebook's report. It also lists the tasks of the runs that the notebook has `read`."""
    parts = list(cells(notebook, title))
    named = read if isinstance(read, list | tuple) else [read]
    further = [one for one in named if one and isinstance(one, str)]
    own_runs, runs = frames.find(folder, required=False), frames.find(folder, *further, required=False)
    tasks = None
    if runs:
        frame = frames.results(*runs)
        tasks = pages.lay_out(Listing(frame), folder, title)
        if not any(has_tag(cell, "finding") for cell in notebook.cells):
            remarks = benchmarks.remarks(frames.without_texts(frame))
            parts.insert(1, summary.first_screen(frame, remarks).markup)
    return pages.write(folder, title, "\n".join(parts), tasks, costs.sentence(own_runs) if own_runs else "")


def has_tag(cell: Any, tag: str) -> bool:
    return tag in cell.metadata.get("tags", ())


def cells(notebook: Any, title: str = "") -> Iterator[str]:
    """An executed notebook's heading, the outputs of its cells tagged "finding", and then the rest in order.

    Code is folded away, but for cells tagged "method". `title` is the heading of a notebook that has none.
    """
    found = [cell for cell in notebook.cells if has_tag(cell, "finding")]
    rest = [cell for cell in notebook.cells if not has_tag(cell, "finding")]
    heading, introduction = markup.part("title", title, template=BODY), ""
    if rest and rest[0].cell_type == "markdown" and rest[0].source.startswith("# "):
        first_line, _, following = rest.pop(0).source.partition("\n")
        heading, introduction = _prose(first_line), _prose(following)

    yield heading
    if found:
        outputs = [markup.Html(output) for cell in found for output in _shown(cell)]
        sources = [cell.source for cell in found if cell.cell_type == "code"]
        yield markup.part("first", outputs, sources, template=BODY)
    yield introduction
    for cell in rest:
        if cell.cell_type == "code":
            is_open = has_tag(cell, "method")
            yield markup.render("notebook/code.html", source=cell.source, title=_title(cell), is_open=is_open)
        yield from _shown(cell)


def _shown(cell: Any) -> list[str]:
    """A cell's prose, or its outputs."""
    if cell.cell_type == "markdown":
        return [_prose(cell.source)]
    return [_output(output) for output in cell.get("outputs", ())]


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
            width = output.get("metadata", {}).get(kind, {}).get("width")
            return markup.render("notebook/figure.html", kind=kind, encoded=forms[kind], width=width)
    if any("widget" in kind for kind in forms):
        return ""
    return markup.part("pre", forms.get("text/plain") or output.get("text"))
