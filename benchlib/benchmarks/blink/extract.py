"""The extractor lives in `benchlib.choices.extract`."""

from benchlib.choices.extract import *  # noqa: F403
