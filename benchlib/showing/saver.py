"""Tables, charts and paragraphs as files for a paper. Text stays text: no value becomes a formula or a tag."""

import io
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from benchlib import files
from benchlib.files.markup import Html, part
from benchlib.runs import command
from benchlib.showing import tables
from benchlib.showing.tables import latex, paragraph

MAX_ROWS = 200  # shown of a table; its files have all
# TrueType, since publishers refuse Type 3 fonts. With a fixed salt and no date, a chart gives the same files again.
SETTINGS: dict[Any, Any] = {"pdf.fonttype": 42, "svg.hashsalt": "benchlib"}
METADATA = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}


def saver(where: pd.DataFrame | files.PathLike, owner: str | None = None) -> Callable[..., Any]:
    """A function that keeps tables, charts and paragraphs as files for a paper.

    Args:
        where: A folder, or a run's results, which stand for its folder.
        owner: A name. What an earlier saver of that name wrote there is removed, unless it was edited since.

    Returns:
        `save(name, thing, bold=None)`. A table goes to `tables/` as CSV, Markdown and LaTeX, bold where the frame
        `bold` is True. A chart goes to `charts/` as PNG, SVG and PDF, and a text to NAME.txt, .md and .tex.
        It returns a table or a text for display. The text "finding" is what the terminal prints.

    Example:
        >>> save = saver("paper")
        >>> _ = save("scores", pd.DataFrame({"model": ["a"], "score": [50.0]}))
        >>> sorted(path.name for path in Path("paper/tables").iterdir())
        ['scores.csv', 'scores.md', 'scores.tex']
    """
    folder = Path(where["run"].iloc[0] if isinstance(where, pd.DataFrame) else where).expanduser()
    journal = folder / f".{files.slug(owner or '')}-files.jsonl"
    if owner:
        _remove_listed(journal)

    def keep(stem: str, **forms: str | bytes) -> None:
        for suffix, form in forms.items():
            data = form.encode(errors="replace") if isinstance(form, str) else form
            files.write(command.current().follow(folder / f"{stem}.{suffix}"), data)
            if owner:
                files.append(journal, {"path": f"{stem}.{suffix}", "sha256": files.digest(data)})

    def save(name: str, thing: Any, bold: pd.DataFrame | None = None) -> Html | None:
        name = files.distinct_slug(name)
        if isinstance(thing, pd.DataFrame):
            if "run" in thing and pd.api.types.is_string_dtype(thing["run"]):
                thing = thing.assign(run=thing["run"].map(files.portable, na_action="ignore"))
            keep(f"tables/{name}", csv=csv(thing), md=markdown(thing, bold), tex=latex(thing, bold))
            return tables.table(thing, bold, MAX_ROWS)
        if isinstance(thing, str):
            keep(name, txt=f"{thing}\n", md=f"{_inert(thing)}\n", tex=paragraph(thing))
            return Html(part("finding" if name == "finding" else "paragraph", thing))
        keep(f"charts/{name}", **_pictures(thing.figure.figure))
        return None

    return save


def _remove_listed(journal: Path) -> None:
    for _, line in files.journal(journal):
        path = journal.parent / line["path"]
        is_inside = path.resolve().is_relative_to(journal.parent.resolve())
        if is_inside and path.is_file() and files.digest(path.read_bytes()) == line["sha256"]:
            path.unlink()
    journal.unlink(missing_ok=True)


def _pictures(figure: Any) -> dict[str, bytes]:
    import matplotlib  # slow to load, and tables have no need of it

    if figure.get_layout_engine():
        figure.draw_without_rendering()
    box, forms = figure.get_tightbbox().padded(0.1), {}  # measured once for all three
    with matplotlib.rc_context(SETTINGS):
        for form, metadata in METADATA.items():
            buffer = io.BytesIO()
            figure.savefig(buffer, format=form, dpi=200, bbox_inches=box, metadata=metadata)
            forms[form] = buffer.getvalue()
    return forms


def csv(table: pd.DataFrame) -> str:
    """The table as CSV. Text that a spreadsheet would take for a formula gets an apostrophe in front."""

    def quoted(value: Any) -> Any:
        return "'" + value if isinstance(value, str) and re.match(r"\s*[=+@-]|[\t\r]", value) else value

    table = tables.flat(table).astype(object).map(quoted).rename(columns=quoted)
    return table.to_csv(index=False, lineterminator="\r\n")


def markdown(table: pd.DataFrame, bold: pd.DataFrame | None = None) -> str:
    """The table as Markdown."""
    header, *rows = [
        [f"**{_inert(text)}**" if is_bold else _inert(text) for text, _, is_bold in row]
        for row in tables.cells(table, bold)
    ]
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])


def _inert(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", text)
