"""Matplotlib: the script runs in the sandbox, in a fork that has the library loaded."""

from benchlib.coding import libraries
from benchlib.coding.running import check_libraries
from benchlib.render import common
from benchlib.sandbox import Sandbox

SANDBOX = Sandbox(common.HARNESSES / "plots.py", common.FONTS)
# Importing one of these adds styles or colour maps, which a script then uses by name.
REGISTERING = {"cmasher", "cmocean", "colorcet", "mplcyberpunk", "scienceplots", "seaborn"}


def missing() -> str | None:
    """What this machine lacks to draw a plot, if anything."""
    return common.lacks_package("Matplotlib", "matplotlib", "matplotlib")


def draw(code: str) -> common.Rendering:
    """The script's last figure."""
    trimmed = libraries.without_unused(code, keep=lambda package: package in REGISTERING)
    drawn = common.run(SANDBOX, code=trimmed, fonts=common.FONTS)
    if drawn.status and libraries.lacking(drawn.error):  # perhaps one of those, which it can do without
        bare = libraries.without_unused(code, keep=_registers_something)
        without = common.run(SANDBOX, code=bare, fonts=common.FONTS)
        if without.image:
            return without
    if drawn.status:
        check_libraries(trimmed, drawn.status, drawn.error)
    return drawn


def _registers_something(package: str) -> bool:
    return package in REGISTERING and libraries.is_installed(package)
