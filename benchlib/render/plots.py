"""Matplotlib: the script runs in the sandbox, in a fork that has the library loaded."""

from benchlib.render import common
from benchlib.sandbox import Sandbox

SANDBOX = Sandbox(common.HARNESSES / "plots.py", common.FONTS)


def missing() -> str | None:
    """What this machine lacks to draw a plot, if anything."""
    return common.lacks_package("Matplotlib", "matplotlib", "matplotlib")


def draw(code: str) -> common.Rendering:
    """The script's last figure."""
    return common.run(SANDBOX, code=code, fonts=common.FONTS)
