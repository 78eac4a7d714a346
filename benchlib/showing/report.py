"""A notebook as a report: the finding first, then its prose and outputs, and then every task."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import mistune

from benchlib import files
from benchlib.files import markup
from benchlib.runs import frames
from benchlib.showing import pages, summary

FOLDED = {"injected-parameters": "parameters of this run", "parameters": "default parameters"}  # by tag


def of_notebook(notebook: Any, folder: Path, title: str, read: str | Sequence[str] | None = None) -> Path:
    """Write an executed notebook's report. It also leads to the tasks of the runs that the notebook has `read`."""
    further = [one for one in (read if isinstance(read, list) else [read]) if one and isinstance(one, str)]
    own, runs = frames.find(folder, required=False), frames.find(folder, *further, required=False)
    found = [cell for cell in notebook.cells if "finding" in _tags(cell)]
    rest = [cell for cell in notebook.cells if "finding" not in _tags(cell)]
    parts, introduction = [pages.part("title", title)], ""
    if rest and rest[0].cell_type == "markdown" and rest[0].source.startswith("# "):
        heading, _, introduction = rest.pop(0).source.partition("\n")
        parts = [_prose(heading)]

    listing = _listing(further, runs) if found and not own else None
    frame = frames.results(*runs) if runs and not listing else None
    if found:
        sources = [cell.source for cell in found if cell.cell_type == "code"]
        parts.append(pages.part("first", [markup.Html(_shown(cell)) for cell in found], sources))
    elif frame is not None:
        parts.append(summary.first_screen(frame))
    parts += [_prose(introduction), *(_code(cell) + _shown(cell) for cell in rest)]
    if frame is not None and own:
        parts.append(pages.part("facts", summary.facts(frame, own)))
    if listing:
        name = os.path.join(files.portable(listing.parent), listing.name)
        is_near = "…" not in name + files.portable(folder)  # or a link would tell of this machine
        parts.append(pages.part("elsewhere", name, is_near and os.path.relpath(listing, folder)))
    return pages.write(folder, title, "\n".join(parts), frame)


def _listing(folders: list[str], runs: list[Path]) -> Path | None:
    """The report of the one folder that holds the runs, if it was written after them, and so lists their tasks."""
    report = Path(*folders, pages.FILE).expanduser()
    if len(folders) != 1 or not report.exists():
        return None
    changes = [path.stat().st_mtime for run in runs for path in run.glob("*.json*")]
    return report if changes and max(changes) <= report.stat().st_mtime else None


def _tags(cell: Any) -> list[str]:
    return cell.metadata.get("tags", [])


def _code(cell: Any) -> str:
    """A cell's code, which is folded away unless it is the method."""
    if cell.cell_type != "code":
        return ""
    code = markup.part("code", cell.source)
    title = next((FOLDED[tag] for tag in _tags(cell) if tag in FOLDED), "code")
    return code if "method" in _tags(cell) else markup.part("folded", title, markup.Html(code))


def _shown(cell: Any) -> str:
    """A cell's prose, or its outputs."""
    if cell.cell_type == "markdown":
        return _prose(cell.source)
    return "\n".join(map(_output, cell.get("outputs", ())))


def _prose(markdown: str) -> str:
    return str(mistune.create_markdown(escape=True, plugins=["table"])(markdown))


def _output(output: Any) -> str:
    """The richest form of an output that a page without scripts can show."""
    forms = output.get("data", {})
    if "text/html" in forms:
        return forms["text/html"]
    if "text/markdown" in forms:
        return _prose(forms["text/markdown"])
    for kind in ("image/png", "image/jpeg"):
        if kind in forms:
            return pages.part("figure", f"data:{kind};base64,{forms[kind].strip()}")
    if "image/svg+xml" in forms:
        return pages.part("figure", markup.data_url(forms["image/svg+xml"].encode(), "svg+xml"))
    if any("widget" in kind for kind in forms):
        return ""
    return markup.part("pre", forms.get("text/plain") or output.get("text"))
