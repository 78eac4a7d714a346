"""Draws a model's figure code with real renderers, each isolated and bounded. See docs/rendering.md."""

from benchlib.core import NotMeasured, unknown
from benchlib.grading.render import figures, web
from benchlib.grading.render.figures import Rendering

__all__ = ["KINDS", "Rendering", "draw", "missing", "similarity"]

# For each kind: what this machine lacks for it, and how it is drawn. The libraries load only in confined processes.
_RENDERERS = {
    "Matplotlib": (figures.missing_for_plots, figures.draw_plot),
    "SVG": (figures.missing_for_svg, figures.draw_svg),
    "Webpage": (web.missing, web.draw),
    "TikZ": (figures.missing_for_tikz, figures.draw_tikz),
}
KINDS = tuple(_RENDERERS)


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
    find_missing, _ = _RENDERERS[kind]
    return find_missing()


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
    lacking = missing(kind)
    if lacking:
        raise NotMeasured(lacking)
    _, drawing = _RENDERERS[kind]
    return drawing(code.encode(errors="replace").decode())  # JSON can hold half a character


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
    from benchlib.grading.render import likeness  # it loads NumPy

    return likeness.compare(likeness.features(original), likeness.features(rendering))
