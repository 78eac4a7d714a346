"""An upgrade of benchlib does not turn a user's method into a different one."""

import json
from importlib import import_module
from pathlib import Path

import benchlib as bl
from benchlib.benchmarks.blink import side_by_side
from benchlib.core import counted
from benchlib.fingerprint import fingerprint


def calling(helper):
    return lambda task, ask: helper(task)


def test_a_method_that_calls_benchlib_by_a_bare_name_keeps_the_releases_fingerprint():
    assert fingerprint(calling(side_by_side))["values"] == {"helper": "6af8c575a1a55ad1"}


def test_every_released_function_still_gives_its_hash():
    released = json.loads(Path(bl.__file__).with_name("fingerprints.json").read_bytes())
    found = {}
    for path in released:
        module, _, name = path.partition(":")
        found[path] = fingerprint(calling(getattr(import_module(module), name, None)))["values"].get("helper")
    assert found == released


def test_a_newer_function_counts_by_its_name():
    assert fingerprint(calling(counted))["values"] == {"helper": "counted"}
