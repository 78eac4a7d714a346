"""The families, one to a file. Their order takes the task types in turn, and decides what a `count` gives."""

from importlib import import_module

from benchlib.benchmarks.humaneval_v.diagrams.family import Family

ROUNDS = [  # each has one family of every task type
    ["shaded_sum", "water", "doubling", "loading", "reading", "symmetry"],
    ["groups", "overlaps", "spreading", "merging", "tilting", "ordering"],
    ["tree_sum", "products", "padding", "ring", "shuffling", "reach"],
]
FAMILIES = [Family.in_file(import_module(f"{__name__}.{name}")) for names in ROUNDS for name in names]
