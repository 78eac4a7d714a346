"""A blue figure of each kind, and ways to look at a rendering."""

import io
import os

import numpy as np
import pytest
from PIL import Image

from benchlib.grading import render

RED, BLUE = (255, 0, 0), (0, 0, 255)
PLOT = "import matplotlib.pyplot as plt\nplt.bar([0], [1], color='#0000ff')\n"
SVG = '<svg viewBox="0 0 100 50"><rect width="40" height="40" fill="hsl(240,100%%,50%%)"/>%s</svg>'
PAGE = '<!DOCTYPE html><div style="width:400px;height:300px;background:blue"></div>'
TEX = "\\documentclass{article}\n\\usepackage{tikz}%s\n\\begin{document}\n\\tikz\\fill[blue] (0,0) circle (1);\n%s\n\\end{document}"  # noqa: E501
BLUE_FIGURES = {"Matplotlib": PLOT, "SVG": SVG % "", "Webpage": PAGE, "TikZ": TEX % ("", "")}


def require(lacking):
    """Skip the test if something is lacking. In CI, fail it."""
    if not lacking:
        return
    if os.environ.get("CI", "").lower() == "true":
        pytest.fail(lacking)
    pytest.skip(lacking)


def draw(kind, code):
    require(render.missing(kind))
    return render.draw(kind, code)


def picture(drawn):
    assert drawn.status is None, drawn
    return Image.open(io.BytesIO(drawn.image))


def share(drawn, colour):
    return (np.asarray(picture(drawn)) == colour).all(axis=2).mean()
