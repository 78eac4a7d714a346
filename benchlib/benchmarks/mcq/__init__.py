"""Any multiple-choice set: readers in front of the code in `benchlib.choices`."""

from benchlib.benchmarks.about import About
from benchlib.benchmarks.mcq.building import RULES, build
from benchlib.benchmarks.mcq.placing import interleave
from benchlib.benchmarks.mcq.rotations import all_right

__all__ = ["ABOUT", "RULES", "all_right", "build", "interleave"]

ABOUT = About(title="Multiple choice")
