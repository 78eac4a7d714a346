"""Inside the sandbox: runs a plotting script and returns the last figure that it showed, saved or left open."""

import base64
import contextlib
import importlib
import io
import operator
import os
import sys
import types
from typing import Any

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.text import Text
from mpl_toolkits.mplot3d import Axes3D

from .errors import CODE, Report, failure

SAVE, SET_USETEX = Figure.savefig, Text.set_usetex

for _name in ("pandas", "scipy.stats", "scipy.interpolate"):
    with contextlib.suppress(ImportError):
        importlib.import_module(_name)  # once in the worker, not in every fork
Figure().add_subplot().figure.savefig(io.BytesIO())  # type: ignore[union-attr]

# Names that Matplotlib has since changed. A script must not fail by the version that happens to be installed.
vars(matplotlib.cm).setdefault("get_cmap", plt.get_cmap)
for _name in ("xaxis", "yaxis", "zaxis"):
    setattr(Axes3D, f"w_{_name}", property(operator.attrgetter(_name)))
plt.style.library.update({name.replace("-v0_8", ""): style for name, style in plt.style.library.items()})


def main(code: str, fonts: list[str], side: int) -> Report:
    """Run the script, with only the fonts that it can read."""
    readable = (*fonts, matplotlib.get_data_path())
    fontManager.ttflist = [font for font in fontManager.ttflist if font.fname.startswith(readable)]
    pictures: list[bytes] = []
    _intercept_figures(pictures, side)
    show = plt.show  # the script may replace it
    Text.set_usetex = lambda text, usetex: SET_USETEX(text, False)  # type: ignore[method-assign, assignment]
    np.random.seed(0)
    sys.argv = ["figure.py"]
    module = sys.modules["__main__"] = types.ModuleType("__main__")
    try:
        try:
            exec(compile(code, CODE, "exec"), vars(module))
        except SystemExit as ending:
            if ending.code:
                raise
        if not pictures:
            show()
    except MemoryError:
        raise
    except BaseException as error:
        return failure(error, code)
    if not pictures:
        return {"status": "runtime error", "detail": "The code ran, but drew no Matplotlib figure."}
    return {"image": base64.b64encode(pictures[0]).decode()}


def _intercept_figures(pictures: list[bytes], side: int) -> None:
    """Make showing or saving a figure put its picture in `pictures`, alone."""

    def keep(*figures: Figure) -> None:
        drawn_on = [figure for figure in figures if len(figure.get_children()) > 1]  # one is the background
        if drawn_on:
            pictures[:] = [picture(drawn_on[-1], side)]

    def show(*args: Any, **kwargs: Any) -> None:
        keep(*map(plt.figure, plt.get_fignums()))

    def save(figure: Figure, fname: Any, **options: Any) -> None:
        keep(figure)
        if not isinstance(fname, str | os.PathLike):  # a buffer, which the script may read
            SAVE(figure, fname, **options)
        elif pictures and not os.path.dirname(fname):  # a file in its scratch folder, which it may read too
            with open(fname, "wb") as file:
                file.write(pictures[0])

    plt.show = show
    Figure.savefig = save  # type: ignore[method-assign, assignment]
    Figure.show = lambda figure, warn=True: keep(figure)  # type: ignore[method-assign, assignment]


def picture(figure: Figure, side: int) -> bytes:
    """The figure with whatever hangs over its edge, such as a legend, unless that is far away."""
    inches = figure.get_size_inches()
    if inches.max() > 60:  # at a lower dpi, letters would have no pixels
        figure.set_size_inches(*inches * 60 / inches.max())
    dpi = min(100, side / max(figure.get_size_inches()))
    figure.set_dpi(dpi)  # measuring takes a canvas of the full size
    figure.draw_without_rendering()
    box = figure.get_tightbbox().padded(0.1)
    if not all(box.size < 3 * figure.get_size_inches()):
        box = figure.bbox_inches
    png = io.BytesIO()
    SAVE(figure, png, format="png", dpi=min(dpi, side / max(box.size)), bbox_inches=box)
    return png.getvalue()
