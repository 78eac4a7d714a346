"""The folder that a notebook's job is given."""

from pathlib import Path

import pytest
from sweeps import notebook

from benchlib.cli import jobs


@pytest.mark.parametrize(
    ("given", "name"),
    [
        ({"model": "baseline:reference"}, "v2c-baseline-reference-4045117f"),
        ({"model": "baseline:reference", "concurrency": "2"}, "v2c-baseline-reference-4045117f"),
        ({"model": "ollama:a/b@http://127.0.0.1:1/v1", "limit": "3"}, "v2c-ollama-a-b-limit-3-e186ba20"),
    ],
)
def test_the_default_folder_has_the_name_that_stored_runs_have(given, name):
    assert jobs.plan(jobs.find("v2c"), given).out == Path("runs", name)


def folder_of(parameters, **given):
    notebook("mine.ipynb", parameters=f"model = 'baseline:random'\nout = None\n{parameters}")
    return jobs.plan(Path("mine.ipynb"), given).out


@pytest.mark.parametrize("first", ["cot = False", "cot = False\nsystem = None"], ids=["plain", "own system"])
def test_a_parameter_that_is_added_and_left_alone_keeps_the_folder(first):
    later = f"side = 512\n{first}\nsystem = None\ntags: dict | None = None\nshape = 'ring'"
    assert folder_of(first) == folder_of(later) == folder_of(later, side="512")
    others = [
        folder_of(later, side="256"),
        folder_of(later, system="Be brief."),
        folder_of(later, cot="true"),
    ]
    assert len({folder_of(first), *others}) == 4


@pytest.mark.parametrize("options", [{}, {"seed": 1}], ids=["alone", "with a seed"])
def test_streaming_keeps_the_folder(options):
    plain = jobs.plan(jobs.find("v2c"), {"options": options or None}).out
    assert jobs.plan(jobs.find("v2c"), {"options": {**options, "stream": True}}).out == plain
