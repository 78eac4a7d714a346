"""What the lessons need: recorded results, exercises that check themselves, and the student version."""

from benchlib.lessons.checking import NotYet, check
from benchlib.lessons.handout import student
from benchlib.lessons.results import grid, recorded
from benchlib.lessons.rules import Rule, faults, source, standalone

__all__ = ["NotYet", "Rule", "check", "faults", "grid", "recorded", "source", "standalone", "student"]
