"""Writes a chart as PNG, SVG and PDF, with one layout for all three."""

import contextlib
import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchlib import files
from benchlib.runs import command

DPI = 200
MARGIN = 0.05  # inches around a chart
# TrueType, since publishers refuse Type 3 fonts. With a fixed salt, the same chart gives the same SVG.
SETTINGS: dict[Any, Any] = {"pdf.fonttype": 42, "svg.hashsalt": "benchlib", "savefig.bbox": None}
SETTINGS |= {"figure.autolayout": False, "figure.constrained_layout.use": False}
METADATA = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}


class ChartFiles:
    """The files of a figure. Make it once the figure is complete, since that is when it is laid out."""

    def __init__(self, figure: Any, folder: Path, name: str) -> None:
        self.figure = figure
        self.paths = {form: command.current().follow(folder / f"{name}.{form}") for form in METADATA}
        engine = figure.get_layout_engine()
        if engine:
            engine.execute(figure)
        self.box = figure.get_tightbbox().padded(MARGIN)

    def update(self, *forms: str) -> None:
        """Write the SVG and these other forms, unless the SVG shows that the chart has not changed."""
        svg, drawing = self.paths["svg"], self._drawn("svg")
        if holds(svg, drawing) and all(self.paths[form].exists() for form in forms):
            return
        with contextlib.suppress(OSError):  # an SVG is there only while the others are up to date
            svg.unlink()
        for form in forms:
            self.write(form)
        files.write(svg, drawing)

    def write(self, form: str) -> None:
        write_if_changed(self.paths[form], self._drawn(form))

    def _drawn(self, form: str) -> bytes:
        buffer = io.BytesIO()
        with _as_laid_out(self.figure):
            self.figure.savefig(buffer, format=form, dpi=DPI, bbox_inches=self.box, metadata=METADATA[form])
        return buffer.getvalue()


@contextlib.contextmanager
def _as_laid_out(figure: Any) -> Iterator[None]:
    """With a layout engine, Matplotlib would draw the figure twice for each file."""
    import matplotlib  # slow to load, and tables have no need of it

    engine = figure.get_layout_engine()
    with matplotlib.rc_context(SETTINGS):
        figure.set_layout_engine(None)
        try:
            yield
        finally:
            figure.set_layout_engine(engine)


def holds(path: Path, content: bytes) -> bool:
    try:
        return path.read_bytes() == content
    except OSError:
        return False


def write_if_changed(path: Path, content: bytes) -> None:
    if not holds(path, content):
        files.write(path, content)
