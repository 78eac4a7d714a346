"""Replies that were made outside benchlib.

`plain` reads a table of them, `presets` turns other tools' files into such tables, and `differences` explains
why a tool's score is not benchlib's.
"""

from benchlib.benchmarks.outside.differences import has_verdicts, lines, remarks, section, their_score, walk

__all__ = ["has_verdicts", "lines", "remarks", "section", "their_score", "walk"]
