"""Chooses the level of isolation. The rules themselves are in `linux` and `macos`, and need no root."""

import functools
import os
import subprocess
import sys

from benchlib.core import BenchlibError, unknown
from benchlib.grading.sandbox import linux, macos
from benchlib.progress import say

SETTINGS = ["auto", "strict", "process"]
# The levels that fall short: what each lacks, and what model code can then do.
LACKS = {"seccomp": "kernel isolation of files", "process": "kernel isolation"}
RISKS = {
    "seccomp": "can read and change your files, but opens no socket or process",
    "process": "can reach your files and the network",
}
KERNEL = macos if sys.platform == "darwin" else linux  # the module with this system's rules


def isolation() -> str:
    """The level of isolation in force, given the variable BENCHLIB_SANDBOX.

    Returns:
        "landlock+seccomp" on Linux, or "seccomp" where it lacks Landlock; "sandbox-exec" on macOS; or "process"
        without kernel isolation.

    Example:
        >>> from benchlib import sandbox
        >>> sandbox.isolation() in ("landlock+seccomp", "seccomp", "sandbox-exec", "process")
        True
    """
    setting = os.environ.get("BENCHLIB_SANDBOX", "").strip().lower()
    return _level_for(setting or "auto")


@functools.cache  # so that the warning is given once
def _level_for(setting: str) -> str:
    if setting not in SETTINGS:
        raise unknown("BENCHLIB_SANDBOX", setting, SETTINGS)
    if not hasattr(os, "fork"):
        raise BenchlibError("The sandbox cannot start: this system has no fork(). On Windows, use WSL 2.")
    if setting == "process":
        level, why = "process", "BENCHLIB_SANDBOX is 'process'"
    else:
        level, why = available()
    if level in LACKS:
        lacking, risk = LACKS[level], RISKS[level]
        if setting == "strict":
            raise BenchlibError(f"No {lacking} ({why}), and BENCHLIB_SANDBOX is 'strict'.")
        say(f"Warning: no {lacking} ({why}). Model code {risk}.")
    return level


def available() -> tuple[str, str]:
    """The best level of isolation here and, where that falls short, the reason."""
    try:
        return KERNEL.available()
    except (ImportError, OSError, subprocess.CalledProcessError) as error:
        return "process", str(error)
