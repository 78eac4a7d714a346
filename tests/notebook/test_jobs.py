"""The folder that a notebook's job is given."""

import pytest

from benchlib.notebook import jobs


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
