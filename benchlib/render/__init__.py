"""Draws a model's figure code with real renderers, each isolated and bounded. See docs/rendering.md."""

import importlib
from types import ModuleType

from benchlib.core import NotMeasured, unknown
from benchlib.render.common import Rendering

__all__ = ["KINDS", "Rendering", "draw", "missing", "similarity"]

_MODULES = {"Matplotlib": "plots", "SVG": "svg", "Webpage": "web", "TikZ": "tikz"}
KINDS = tuple(_MODULES)


def _renderer(kind: str) -> ModuleType:
    if kind not in KINDS:
        raise unknown("kind of figure", kind, KINDS)
    return importlib.import_module(f"benchlib.render.{_MODULES[kind]}")


def missing(kind: str) -> str | None:
    """What this machine lacks to draw `kind`, with the command that installs it. Starts no renderer."""
    return _renderer(kind).missing()


def draw(kind: str, code: str) -> Rendering:
    """Render `code`, or take its rendering from the cache. Safe to call from many threads.

    Raises NotMeasured where the machine is at fault and not the code.
    """
    if lacking := missing(kind):
        raise NotMeasured(lacking)
    return _renderer(kind).draw(code.encode(errors="replace").decode())  # JSON can hold half a character


def similarity(original: bytes, rendering: bytes) -> float:
    """How alike two pictures look, from 0 to 1, by a fixed formula. A blank picture scores 0."""
    from benchlib.render import likeness

    return likeness.compare(likeness.features(original), likeness.features(rendering))
