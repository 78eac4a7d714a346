"""The folder that a notebook's job is given."""

from pathlib import Path

import pytest
from sweeps import notebook

from benchlib import files
from benchlib.notebook import jobs
from benchlib.notebook.parameters import declared


@pytest.mark.parametrize(
    ("notebook", "given", "folder"),
    [
        ("v2c", {"model": "baseline:reference"}, "runs/v2c-baseline-reference-50425ee5"),
        ("v2c", {"model": "baseline:reference", "concurrency": "2"}, "runs/v2c-baseline-reference-50425ee5"),
        (
            "v2t2c",
            {"model": "ollama:a/b@http://127.0.0.1:1/v1", "ids": "w1,w2"},
            "runs/v2t2c-ollama-a-b-f151b5bb",
        ),
    ],
)
def test_the_default_folder_has_the_name_that_stored_runs_have(notebook, given, folder):
    assert jobs.plan(notebook, given, keys=False).out.as_posix() == folder


def folder_of(parameters, **given):
    notebook("mine.ipynb", parameters=f"model = 'baseline:random'\nout = None\n{parameters}")
    return jobs.plan("mine.ipynb", given).out


@pytest.mark.parametrize("first", ["cot = False", "cot = False\nsystem = None"], ids=["plain", "own system"])
def test_a_parameter_that_is_added_and_left_alone_keeps_the_folder(first):
    settings = {"model": "baseline:random", **{name: one.default for name, one in declared(first).items()}}
    stored = Path(
        "runs", f"mine-baseline-random-{files.digest(settings)[:8]}"
    )  # as the first release named it
    stored.mkdir(parents=True)
    later = f"side = 512\n{first}\nsystem = None\ntags: dict | None = None\nshape = 'ring'"
    assert folder_of(first) == folder_of(later) == folder_of(later, side="512") == stored
    others = [
        folder_of(later, side="256"),
        folder_of(later, system="Be brief."),
        folder_of(later, cot="true"),
    ]
    assert len({stored, *others, folder_of(later.replace("False", "None"))}) == 5


@pytest.mark.parametrize("options", [{}, {"seed": 1}], ids=["alone", "with a seed"])
def test_streaming_keeps_the_folder(options):
    plain = jobs.plan("v2c", {"options": options or None}).out
    assert jobs.plan("v2c", {"options": {**options, "stream": True}}).out == plain
