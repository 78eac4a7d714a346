"""The families, one to a file. Their order takes the task types in turn, and decides what a `count` gives."""

from benchlib.diagrams.families import shaded_sum, water

FAMILIES = [shaded_sum.FAMILY, water.FAMILY]
