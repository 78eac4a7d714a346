"""Draws a model's figure code with real renderers, each isolated and bounded. See docs/rendering.md."""

import base64
import contextlib
import functools
import importlib.util
import io
import os
import shutil
import subprocess
import sys
import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from benchlib.core import NotMeasured, Status, unknown
from benchlib.files import images
from benchlib.grading import browser
from benchlib.grading.coding import libraries
from benchlib.grading.sandbox import HARNESSES, Sandbox, Worker

# The module that each kind needs. It loads only in a confined process.
MODULES = {"Matplotlib": "matplotlib", "SVG": "resvg_py", "Webpage": "playwright", "TikZ": "pypdfium2"}
KINDS = tuple(MODULES)
SECONDS = 20  # of CPU time, for one figure
MEMORY_MB = 2048
MAX_SIDE = 2048  # pixels
MAX_ERROR = 2000  # characters
FONTS = ["/usr/share/fonts", "/usr/local/share/fonts", "/System/Library/Fonts", "/Library/Fonts"]
# Importing one of these adds styles or colour maps, which a script then uses by name.
REGISTERING = {"cmasher", "cmocean", "colorcet", "mplcyberpunk", "scienceplots", "seaborn"}
INSTALL_TEX = (
    "brew install --cask mactex-no-gui"
    if sys.platform == "darwin"
    else "sudo apt-get install texlive-latex-extra texlive-pictures texlive-science "
    "texlive-fonts-recommended lmodern cm-super"
)
TEX_TREES = ("TEXMFDIST", "TEXMFMAIN", "TEXMFDEBIAN", "TEXMFLOCAL", "TEXMFSYSVAR", "TEXMFSYSCONFIG")
_one_page_at_a_time = threading.Lock()  # so that one browser is enough


@dataclass(frozen=True)
class Rendering:
    """A figure's picture, or why it has none."""

    image: bytes | None = field(repr=False)  # a PNG on white
    status: Status | None = None  # why there is no image
    error: str = ""  # fit to show the model; TikZ can have one beside an image


def missing(kind: str) -> str | None:
    """Say what this machine lacks to draw a kind of figure. Starts no renderer.

    Args:
        kind: "Matplotlib", "SVG", "Webpage" or "TikZ".

    Returns:
        A message with the command that installs what is lacking, or None if nothing is.

    Example:
        >>> from benchlib import render
        >>> print(render.missing("Matplotlib"))
        None
    """
    if kind not in KINDS:
        raise unknown("kind of figure", kind, KINDS)
    if kind == "Webpage" and not browser.chromium():
        return f"Webpage figures need a browser. {browser.ADVICE}"
    if kind == "TikZ" and not ((pdflatex := shutil.which("pdflatex")) and _kpsewhich(pdflatex, "tikz.sty")):
        _kpsewhich.cache_clear()  # the user may now install it
        return f"TikZ figures need pdflatex and TikZ. Install them with: {INSTALL_TEX}"
    if not importlib.util.find_spec(MODULES[kind]):
        package = MODULES[kind].replace("_", "-")
        return f"{kind} figures need {package}. Install it with: pip install {package}"
    return None


def draw(kind: str, code: str) -> Rendering:
    """Render a figure's code, or take its rendering from the cache. Safe to call from many threads.

    Args:
        kind: "Matplotlib", "SVG", "Webpage" or "TikZ".
        code: The whole script or document.

    Returns:
        A PNG in `image`, or else the `status` and `error` that say why there is none.

    Raises:
        NotMeasured: The machine is at fault, and not the code.

    Example:
        >>> from benchlib import render
        >>> drawn = render.draw("SVG", '<svg viewBox="0 0 2 2"><circle cx="1" cy="1" r="1"/></svg>')
        >>> drawn.image[1:4], drawn.error
        (b'PNG', '')
    """
    if lacking := missing(kind):
        raise NotMeasured(lacking)
    code = code.encode(errors="replace").decode()  # JSON can hold half a character
    if kind == "Matplotlib":
        code = libraries.without_unused(code, keep=lambda package: package in REGISTERING)
        return _run(sandbox_of("plots"), code=code, fonts=FONTS, side=MAX_SIDE)
    if kind == "SVG":
        return _run(sandbox_of("svg"), code=code, fonts=FONTS)
    if kind == "TikZ":
        program = os.path.abspath(shutil.which("pdflatex") or "")
        return _run(sandbox_of("tikz", program), code=code, program=program)
    with _one_page_at_a_time:
        return _run(sandbox_of("web", browser.chromium()), code=code, side=MAX_SIDE)


def similarity(original: bytes, rendering: bytes) -> float:
    """Measure how alike two pictures look, by a fixed formula.

    Args:
        original: The bytes of an image file.
        rendering: The bytes of another.

    Returns:
        A number from 0 to 1. A blank picture scores 0.

    Example:
        >>> from benchlib import files, render
        >>> picture = files.shipped("data", "humaneval_v", "starter", "images", "s1.png").read_bytes()
        >>> render.similarity(picture, picture)
        1.0
    """
    from benchlib.grading import likeness  # it loads NumPy

    return likeness.compare(likeness.features(original), likeness.features(rendering))


@functools.cache
def sandbox_of(harness: str, program: str | None = None) -> Sandbox:
    """A renderer's sandbox. It may read the fonts and, for TeX, its installation."""
    readable = list(FONTS)
    if harness == "tikz":
        trees = [_kpsewhich(program, f"-var-value={name}") for name in TEX_TREES]
        trees += _kpsewhich(program, "-all", "texmf.cnf").splitlines()
        readable += [tree for tree in trees if os.path.isabs(tree) and tree != "/"]
    kind = browser.Browser if harness == "web" else Worker
    return Sandbox(HARNESSES / f"{harness}.py", readable, program, kind)


@functools.cache
def _kpsewhich(pdflatex: str, *arguments: str) -> str:
    """What this TeX says of its own installation, without the user's settings."""
    command = [str(Path(pdflatex).resolve().with_name("kpsewhich")), *arguments]
    with contextlib.suppress(OSError):
        return subprocess.run(command, capture_output=True, text=True, env={}, cwd="/").stdout.strip()
    return ""


def _run(sandbox: Sandbox, **arguments: Any) -> Rendering:
    """Call a harness. It answers with an `image` in base 64 or a `status`, and perhaps a `detail`."""
    outcome = sandbox.run(arguments, SECONDS, MEMORY_MB, needs=_installed(sandbox))
    status, error = outcome.verdict()
    if status == Status.NOT_MEASURED:  # which only TeX's harness says
        raise NotMeasured(f"{error} Install it with: {INSTALL_TEX} (or texlive-full)")
    if status:
        if sandbox.harness.stem == "plots":
            libraries.check(arguments["code"], outcome)
        return Rendering(None, status, error[:MAX_ERROR])
    picture = images.to_pil(base64.b64decode(outcome.value["image"]))
    picture.thumbnail((MAX_SIDE, MAX_SIDE))
    picture.save(png := io.BytesIO(), "PNG")
    return Rendering(png.getvalue(), None, error[:MAX_ERROR])


def _installed(sandbox: Sandbox) -> list[Any]:
    """Changes with the fonts, the renderer's program, and TeX's lists of its files."""
    fonts = [path for top in FONTS for path in Path(top).rglob("*.[tToO][tT][fFcC]")]
    dated = [Path(tree, "ls-R") for tree in sandbox.readable]
    if sandbox.program:
        dated.append(Path(sandbox.program))
    return [sorted(fonts), [(path, path.stat().st_mtime_ns) for path in dated if path.exists()]]
