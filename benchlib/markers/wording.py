"""The code lives in `benchlib.overlay.wording`."""

from benchlib.overlay.wording import *  # noqa: F403
