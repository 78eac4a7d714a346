"""A study's folder can be handed to a reviewer: it names no folder of its author's machine."""

import shutil
import sys
from pathlib import Path

import pytest
from commands import benchlib_here, flags
from sweeps import notebook

import benchlib as bl
from benchlib import files


@pytest.fixture
def home(tmp_path, monkeypatch):
    """The home of the user `alice`, who has tasks in `data` and works in `project`."""
    home = tmp_path / "alice"
    shutil.copytree(files.shipped("data", "humaneval_v", "starter"), home / "data")
    (home / "project").mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.chdir(home / "project")
    return home


def leaks(folder, home):
    words = [str(home.parent), "alice", "~/data", sys.prefix, str(files.shipped())]
    contents = {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}
    assert contents
    return [(str(path), word) for path, data in contents.items() for word in words if word.encode() in data]


@pytest.mark.parametrize("data", ["{}/data", "~/data"])
def test_a_run_and_its_grading_hold_no_path_and_the_run_resumes(home, server, data):
    for _ in range(2):
        bench = bl.load("humaneval-v", data.format(home), limit=1)
        bl.run(lambda task, ask: ask(task.id), bench, "openai:m", out=home / "study/run")
    assert len(server.requests) == 1
    bl.saver(home / "study")("by_run", bl.score(bl.results(home / "study"), by="run"))
    benchlib_here("grade", home / "study/run", "--out", home / "study/graded")
    assert leaks(home / "study", home) == []


def test_paths_that_end_alike_stay_apart(home):
    assert files.portable(home / "a/tasks.csv") != files.portable(home / "b/tasks.csv")
    assert files.portable(home / "project/my/tasks.csv") == files.portable("my/tasks.csv") == "my/tasks.csv"


@pytest.mark.slow
def test_a_sweep_and_a_failed_notebook_hold_no_path(home, server):
    grid = "grid: {notebook: [v2c], model: ['openai:a']}"
    Path("sweep.yaml").write_text(f"out: {home}/study\nparameters: {{data: {home}/data, limit: 1}}\n{grid}")
    benchlib_here("sweep", "sweep.yaml")
    assert (home / "study/compare/report.html").exists()

    notebook("broken.ipynb", "from benchlib import files\nfiles.size(runs)", parameters="runs: str = ''")
    benchlib_here("run", "broken", *flags(runs=home / "study"), "--out", home / "study/broken", fails=True)
    assert (home / "study/broken/failed.ipynb").exists()
    assert leaks(home / "study", home) == []
