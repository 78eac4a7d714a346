"""SVG: resvg runs in the sandbox, with the system's fonts and those that Matplotlib ships."""

from benchlib.render import common
from benchlib.sandbox import Sandbox

SANDBOX = Sandbox(common.HARNESSES / "svg.py", common.FONTS)


def missing() -> str | None:
    """What this machine lacks to draw an SVG document, if anything."""
    return common.lacks_package("SVG", "resvg_py", "resvg-py")


def draw(code: str) -> common.Rendering:
    """The document's picture."""
    return common.run(SANDBOX, code=code, fonts=common.FONTS)
