"""Browsing samples in Jupyter."""

from benchlib.showing.explore.widget import Explorer

__all__ = ["Explorer"]
