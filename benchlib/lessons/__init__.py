"""What the lessons need: recorded results, exercises that check themselves, and the student version.

See docs/lessons.md.
"""

from benchlib.lessons.blanking import SOLUTION, student
from benchlib.lessons.checking import NotYet, check
from benchlib.lessons.copying import source, standalone
from benchlib.lessons.results import grid, recorded, rivals

__all__ = ["SOLUTION", "NotYet", "check", "grid", "recorded", "rivals", "source", "standalone", "student"]
