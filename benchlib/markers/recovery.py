"""The code lives in `benchlib.overlay.recovery`."""

from benchlib.overlay.recovery import *  # noqa: F403
