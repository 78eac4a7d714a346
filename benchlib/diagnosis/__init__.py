"""What the notebook `diagnose` needs of each benchmark, and its examples. docs/diagnose.md is the manual."""

from benchlib.diagnosis.cards import examples
from benchlib.diagnosis.ladder import Ladder
from benchlib.diagnosis.loading import load

__all__ = ["Ladder", "examples", "load"]
