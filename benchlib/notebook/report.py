"""A notebook as a report: the finding first, then its prose and outputs, and then every task."""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import mistune
import pandas as pd

from benchlib import benchmarks, bills, files, frames, markup
from benchlib.core import BenchlibError
from benchlib.explore.listing import Listing
from benchlib.notebook import overview, pages, parameters
from benchlib.notebook.jobs import Job
from benchlib.notebook.pages import BODY
from benchlib.notebook.pages import FILE as FILE
from benchlib.notebook.pages import PAGE as PAGE
from benchlib.notebook.reading import has_tag, read

_prepared: dict[str, Future[tuple[pd.DataFrame, Listing]]] = {}  # by the stamp of the runs


def of_notebook(notebook: Any, folder: Path, title: str) -> Path:
    """Write an executed notebook's report. It also lists the tasks of the runs that its parameter `runs` names."""
    has_finding = any(has_tag(cell, "finding") for cell in notebook.cells)
    given = notebook.metadata.get("papermill", {}).get("parameters", {})
    return write(
        folder, title, cells(notebook, title), _runs_read(notebook, given), add_finding=not has_finding
    )


def write(
    folder: Path,
    title: str,
    parts: Iterable[str],
    further_runs: Sequence[files.PathLike] = (),
    add_finding: bool = False,
) -> Path:
    """The rendered parts as a page, followed by the cost and the tasks of the runs in the folder.

    `further_runs` are more folders whose tasks are listed. With `add_finding`, the runs' scores follow the first part.
    """
    parts = list(parts)
    own_runs = frames.find(folder, required=False)
    runs = frames.find(folder, *further_runs, required=False)
    cost = bills.sentence(own_runs) if own_runs else ""
    records = pages.stamp(runs)
    prepared = _prepared.pop(records, None)
    stamp = pages.stamp([], records, title, parts, cost, add_finding)
    if pages.keep_if_current(folder, stamp):
        return folder / FILE
    tasks = None
    if runs:
        frame, listing = prepared.result() if prepared else _read(runs)
        tasks = pages.lay_out(listing, folder, title, stamp)
        if add_finding:
            parts.insert(1, overview.first_screen(frame, benchmarks.remarks(frame)).markup)
    return pages.write(folder, title, "\n".join(parts), tasks, cost, stamp)


def prepare(job: Job) -> None:
    """Start to list the tasks of a job's parameter `runs`, in a thread, while its notebook plays.

    `write` uses that list if the runs are still the same by then.
    """
    try:
        folders = _runs_read(read(job.path), job.values)
        runs = frames.find(job.out, *folders, required=False) if folders else []
        records = pages.stamp(runs)
    except (BenchlibError, OSError):
        return  # the notebook will say what is wrong
    future: Future[tuple[pd.DataFrame, Listing]] = Future()

    def work() -> None:
        try:
            future.set_result(_read(runs))
        except Exception as error:
            future.set_exception(error)

    if runs:
        _prepared.clear()
        _prepared[records] = future
        threading.Thread(target=work, daemon=True).start()  # an executor's thread would hold up the exit


def _read(runs: Sequence[Path]) -> tuple[pd.DataFrame, Listing]:
    frame = frames.results(*runs)
    return frames.without_texts(frame), Listing(frame)


def _runs_read(notebook: Any, given: Mapping[str, Any]) -> list[str]:
    """The folders in the notebook's parameter `runs`, as it was given or else by default."""
    sources = [cell.source for cell in notebook.cells if has_tag(cell, "parameters")]
    declared = parameters.declared(sources[0]) if sources else {}
    value = given.get("runs", declared["runs"].default if "runs" in declared else None)
    values = value if isinstance(value, list | tuple) else [value]
    return [folder for folder in values if isinstance(folder, str) and folder]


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
