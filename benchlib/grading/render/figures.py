"""Draws Matplotlib, SVG and TikZ figures in the sandbox. Web pages share the result, the limits and the fonts."""

import base64
import functools
import importlib.util
import io
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchlib import files
from benchlib.core import NotMeasured, Status
from benchlib.files import images
from benchlib.grading.coding import libraries
from benchlib.grading.coding.libraries import check_libraries
from benchlib.grading.sandbox import Outcome, Sandbox

SECONDS = 20  # of CPU time, for one figure
MEMORY_MB = 2048
MAX_SIDE = 2048  # pixels
MAX_ERROR = 2000  # characters
HARNESSES = Path(__file__).with_name("harnesses")
FONTS = ["/usr/share/fonts", "/usr/local/share/fonts", "/System/Library/Fonts", "/Library/Fonts"]
PLOT_SANDBOX = Sandbox(HARNESSES / "plots.py", FONTS)
# Importing one of these adds styles or colour maps, which a script then uses by name.
REGISTERING = {"cmasher", "cmocean", "colorcet", "mplcyberpunk", "scienceplots", "seaborn"}
SVG_SANDBOX = Sandbox(HARNESSES / "svg.py", FONTS)
INSTALL_TEX = (
    "brew install --cask mactex-no-gui"
    if sys.platform == "darwin"
    else "sudo apt-get install texlive-latex-extra texlive-pictures texlive-science "
    "texlive-fonts-recommended lmodern cm-super"
)
TEX_TREES = ("TEXMFDIST", "TEXMFMAIN", "TEXMFDEBIAN", "TEXMFLOCAL", "TEXMFSYSVAR", "TEXMFSYSCONFIG")
_found: dict[tuple[str, ...], str] = {}  # the answers of kpsewhich


@dataclass(frozen=True)
class Rendering:
    """A figure's picture, or why it has none."""

    image: bytes | None = field(repr=False)  # a PNG on white
    status: Status | None = None  # why there is no image
    error: str = ""  # fit to show the model; TikZ can have one beside an image


def lacks_package(kind: str, module: str, package: str) -> str | None:
    """How to install the package, unless its module is there."""
    if importlib.util.find_spec(module):
        return None
    return f"{kind} figures need {package}. Install it with: pip install {package}"


def font_files() -> list[str]:
    """The system's fonts. As a part of a cache key, they have a figure drawn again once a font is added."""
    return sorted(
        os.path.join(folder, name)
        for top in FONTS
        for folder, _, names in os.walk(top)
        for name in names
        if name.lower().endswith((".ttf", ".otf", ".ttc"))
    )


def run(sandbox: Sandbox, **arguments: Any) -> Rendering:
    """Call a harness. Its argument `installed` is there only for the cache key, and gains the fonts."""
    installed = files.digest([arguments.get("installed"), font_files()])
    outcome = sandbox.run({**arguments, "side": MAX_SIDE, "installed": installed}, SECONDS, MEMORY_MB)
    return rendering(outcome)


def rendering(outcome: Outcome) -> Rendering:
    """Read a harness's answer: `image` in base 64 or a `status`, with an `error`; or what is `missing`."""
    if outcome.failure:
        return Rendering(None, outcome.failure, outcome.detail)
    answer = outcome.value
    if "missing" in answer:
        raise NotMeasured(answer["missing"])
    error = answer.get("error", "")[:MAX_ERROR]
    if "image" not in answer:
        return Rendering(None, Status(answer["status"]), error)
    picture = images.to_pil(base64.b64decode(answer["image"]))
    picture.thumbnail((MAX_SIDE, MAX_SIDE))
    png = io.BytesIO()
    picture.save(png, "PNG")
    return Rendering(png.getvalue(), None, error)


def missing_for_plots() -> str | None:
    """What this machine lacks to draw a plot, if anything."""
    return lacks_package("Matplotlib", "matplotlib", "matplotlib")


def draw_plot(code: str) -> Rendering:
    """The script's last figure."""
    trimmed = libraries.without_unused(code, keep=lambda package: package in REGISTERING)
    drawn = run(PLOT_SANDBOX, code=trimmed, fonts=FONTS)
    if drawn.status and libraries.lacking(drawn.error):  # perhaps one of those, which it can do without
        bare = libraries.without_unused(code, keep=_registers_something)
        without = run(PLOT_SANDBOX, code=bare, fonts=FONTS)
        if without.image:
            return without
    if drawn.status:
        check_libraries(trimmed, drawn.status, drawn.error)
    return drawn


def _registers_something(package: str) -> bool:
    return package in REGISTERING and libraries.is_installed(package)


def missing_for_svg() -> str | None:
    """What this machine lacks to draw an SVG document, if anything."""
    return lacks_package("SVG", "resvg_py", "resvg-py")


def draw_svg(code: str) -> Rendering:
    """The document's picture."""
    return run(SVG_SANDBOX, code=code, fonts=FONTS)


def missing_for_tikz() -> str | None:
    """What this machine lacks to draw a TikZ figure, if anything."""
    program = shutil.which("pdflatex")
    if not program or not _kpsewhich(program, "tikz.sty"):
        return f"TikZ figures need pdflatex and TikZ. Install them with: {INSTALL_TEX}"
    return lacks_package("TikZ", "pypdfium2", "pypdfium2")


def draw_tikz(code: str) -> Rendering:
    """The first page of the document that is not empty."""
    program = os.path.abspath(shutil.which("pdflatex") or "")
    sandbox = _tex_sandbox(program)
    # TeX rewrites these lists of its files whenever a package is installed.
    lists = [Path(tree, "ls-R") for tree in sandbox.readable]
    installed = [path.stat().st_mtime_ns for path in [Path(program), *lists] if path.exists()]
    return run(sandbox, code=code, program=program, install=INSTALL_TEX, installed=installed)


def _kpsewhich(program: str, *arguments: str) -> str:
    """What TeX says of its own installation, without the user's settings. Only an answer is remembered."""
    key = (program, *arguments)
    if not _found.get(key):
        command = [str(Path(program).resolve().with_name("kpsewhich")), *arguments]
        try:
            _found[key] = subprocess.run(command, capture_output=True, text=True, env={}, cwd="/").stdout
        except OSError:
            return ""
    return _found[key].strip()


@functools.cache
def _tex_sandbox(program: str) -> Sandbox:
    """A sandbox that may start this pdflatex and read its installation."""
    trees = [_kpsewhich(program, f"-var-value={name}") for name in TEX_TREES]
    trees += _kpsewhich(program, "-all", "texmf.cnf").splitlines()
    readable = [tree for tree in trees if os.path.isabs(tree) and tree != "/"]
    return Sandbox(HARNESSES / "tikz.py", [*readable, *FONTS], program=program)
