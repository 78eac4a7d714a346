"""Typical sets of choices, and small benchmarks made of them, for the tests."""

from tiny import picture

from benchlib.benchmarks import blink
from benchlib.benchmarks.blink.categories import CATEGORIES

POINTS = CATEGORIES["Visual_Correspondence"][1]
PIECES = CATEGORIES["Jigsaw"][1]
BOXES = CATEGORIES["Object_Localization"][1]
DEPTH = CATEGORIES["Relative_Depth"][1]
YES = CATEGORIES["Spatial_Relation"][1]
SIDES = CATEGORIES["Multi-view_Reasoning"][1]
COUNTS = ["1", "3", "0", "13"]


def bench_of(choices=POINTS, count=1, **rules):
    tasks = [blink.question(f"q{n}", "Own", f"Which {n}?", choices, 1, [picture()]) for n in range(count)]
    return blink.build(tasks, {"data": "own", "official": False}, **rules)


def graded(reply, choices=POINTS, **rules):
    bench = bench_of(choices, **rules)
    return bench.grade(bench[0], reply)
