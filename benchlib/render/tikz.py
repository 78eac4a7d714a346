"""TikZ: pdflatex runs in the sandbox without shell escape, and pypdfium2 draws the PDF there too."""

import functools
import os
import shutil
import subprocess
import sys
from pathlib import Path

from benchlib.render import common
from benchlib.sandbox import Sandbox

INSTALL = (
    "brew install --cask mactex-no-gui"
    if sys.platform == "darwin"
    else "sudo apt-get install texlive-latex-extra texlive-pictures texlive-science "
    "texlive-fonts-recommended lmodern cm-super"
)
TREES = ("TEXMFDIST", "TEXMFMAIN", "TEXMFDEBIAN", "TEXMFLOCAL", "TEXMFSYSVAR", "TEXMFSYSCONFIG")
_found: dict[tuple[str, ...], str] = {}  # the answers of kpsewhich


def missing() -> str | None:
    """What this machine lacks to draw a TikZ figure, if anything."""
    program = shutil.which("pdflatex")
    if not program or not _kpsewhich(program, "tikz.sty"):
        return f"TikZ figures need pdflatex and TikZ. Install them with: {INSTALL}"
    return common.lacks_package("TikZ", "pypdfium2", "pypdfium2")


def draw(code: str) -> common.Rendering:
    """The first page of the document that is not empty."""
    program = os.path.abspath(shutil.which("pdflatex") or "")
    sandbox = _sandbox(program)
    # TeX rewrites these lists of its files whenever a package is installed.
    lists = [Path(tree, "ls-R") for tree in sandbox.readable]
    installed = [path.stat().st_mtime_ns for path in [Path(program), *lists] if path.exists()]
    return common.run(sandbox, code=code, program=program, install=INSTALL, installed=installed)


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
def _sandbox(program: str) -> Sandbox:
    """A sandbox that may start this pdflatex and read its installation."""
    trees = [_kpsewhich(program, f"-var-value={name}") for name in TREES]
    trees += _kpsewhich(program, "-all", "texmf.cnf").splitlines()
    readable = [tree for tree in trees if os.path.isabs(tree) and tree != "/"]
    return Sandbox(common.HARNESSES / "tikz.py", [*readable, *common.FONTS], program=program)
