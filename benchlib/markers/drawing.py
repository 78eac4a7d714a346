"""The code lives in `benchlib.overlay.drawing`."""

from benchlib.overlay.drawing import *  # noqa: F403
from benchlib.overlay.drawing import _tag as _tag
