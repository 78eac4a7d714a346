"""The rungs of `diagnose`, which are those of `mcq`."""

import functools

from benchlib.benchmarks.mcq import rungs

load = functools.partial(rungs.load, name="vqa")
