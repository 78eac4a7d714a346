"""Browsing samples: `Explorer` in Jupyter, and `gallery` for a page that has no kernel and runs no script."""

from benchlib.explore.columns import ALL
from benchlib.explore.static import gallery
from benchlib.explore.widget import MOST_CARDS, Explorer

__all__ = ["ALL", "MOST_CARDS", "Explorer", "gallery"]
