"""Browsing samples in Jupyter."""

from benchlib.explore.widget import Explorer

__all__ = ["Explorer"]
