"""A release's notebooks still run, and what it stored is never paid for again. See README.md."""

import ast
import json
import linecache
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
import recording
from commands import benchlib, flags
from loopback import Loopback
from tiny import contents

from benchlib.core import DifferentRun
from benchlib.notebook import execute

STORED = Path(__file__).parents[1] / "stored"
DRAWING = ("marker_color", "marker_size")  # their requests hold pictures that Pillow makes during the run
OF_THE_METHOD = {
    "sampling": {"cot": "false"},
    "blink": {"join": "true"},
    "caption_baseline": {"join": "true"},
    "marker_size": {"shape": "dot"},
    "blinkcode": {"show_rendering": "false"},
}


@dataclass(frozen=True)
class Recorded:
    """One `benchlib run NAME` of a release."""

    release: Path
    name: str
    parameters: dict
    folder: str
    pillow: str

    @property
    def notebook(self):
        return self.release / "notebooks" / f"{self.name}.ipynb"

    @property
    def stored(self):
        return self.release / "folders" / self.folder

    def restore(self):
        """Put the run back where the release left it."""
        return shutil.copytree(self.stored, Path("runs", self.folder))

    def sends_the_same_bytes(self):
        return self.name not in DRAWING or recording.pillow_hash(self.release / "inputs") == self.pillow


def read_recordings():
    found = []
    for path in sorted(STORED.glob("*/recorded.json")):
        about = json.loads(path.read_bytes())
        for name, command in about["commands"].items():
            found.append(Recorded(path.parent, name, pillow=about["pillow"], **command))
    return found


RECORDINGS = read_recordings()
RELEASES = sorted({recorded.release for recorded in RECORDINGS})


def each_recording(*names):
    chosen = [recorded for recorded in RECORDINGS if not names or recorded.name in names]
    return pytest.mark.parametrize("recorded", chosen, ids=lambda one: f"{one.release.name}-{one.name}")


@pytest.fixture
def requests(monkeypatch):
    """The requests that reach the recorded runs' models."""
    with Loopback(recording.scripted_reply) as server:
        for name, value in recording.variables(server).items():
            monkeypatch.setenv(name, value)
        yield server.requests


@pytest.fixture
def play(monkeypatch):
    """Runs a job's code cells in this process, which spares a kernel's start and imports."""
    import matplotlib
    from matplotlib import pyplot

    def play(job, analysis=True):
        sources = code_cells(job)
        while not analysis and "bl.run(" not in sources[-1]:
            sources.pop()
        namespace = {"__name__": "__main__", "In": [], "display": shown}
        for number, source in enumerate(sources):
            name = f"{job.path.stem}, cell {number}"
            # A run's identity hashes its method's source, which `inspect` finds here, as in a kernel.
            lines = [line + "\n" for line in source.splitlines()]
            monkeypatch.setitem(linecache.cache, name, (len(source), None, lines, name))
            namespace["In"].append(source)
            run_cell(source, name, namespace)
            pyplot.close("all")
        return namespace

    with matplotlib.rc_context():
        yield play


def code_cells(job):
    """The notebook's code, with the job's values after the parameters cell, as papermill puts them."""
    sources = []
    for cell in json.loads(job.path.read_bytes())["cells"]:
        if cell["cell_type"] == "code":
            sources.append("".join(cell["source"]))
        if "parameters" in cell["metadata"].get("tags", ()):
            sources.append("\n".join(["# Parameters", *(f"{k} = {v!r}" for k, v in job.values.items())]))
    return sources


def run_cell(source, name, namespace):
    module = ast.parse(source)
    last = None
    if module.body and isinstance(module.body[-1], ast.Expr):
        last = ast.Expression(module.body.pop().value)
    exec(compile(module, name, "exec"), namespace)
    if last:
        shown(eval(compile(last, name, "eval"), namespace))


def shown(value):
    return value._repr_html_() if hasattr(value, "_repr_html_") else repr(value)


def journals(folder, name):
    """The records of every run at or below the folder."""
    return {
        str(path.parent.relative_to(folder)): [json.loads(line) for line in path.read_bytes().splitlines()]
        for path in folder.rglob(name)
    }


def check_rows_and_requests(recorded, folder, requests):
    """The folder has the release's rows, perhaps with more fields, and no model was asked for them."""
    same_bytes = recorded.sends_the_same_bytes()
    old, new = journals(recorded.stored, "grades.jsonl"), journals(folder, "grades.jsonl")
    assert old and old.keys() == new.keys()
    for run in old:
        for old_row, new_row in zip(old[run], new[run], strict=True):
            if not same_bytes:
                del old_row["calls"]
            assert {field: new_row[field] for field in old_row} == old_row
    if not same_bytes:
        pytest.skip("the rows agree, but this Pillow draws other bytes, so the requests cannot be checked")
    assert requests == []


def prepare(recorded):
    shutil.copytree(recorded.release / "inputs", "inputs")
    return recorded.restore()


def check_resumed(recorded, requests):
    assert [path.name for path in Path("runs").iterdir()] == [recorded.folder]
    folder = Path("runs", recorded.folder)
    # Copying kept each file's time, so a newer one shows that the run was really opened.
    for old in recorded.stored.rglob("manifest.json"):
        assert (folder / old.relative_to(recorded.stored)).stat().st_mtime > old.stat().st_mtime
    check_rows_and_requests(recorded, folder, requests)


@pytest.mark.slow
@each_recording()
def test_the_releases_notebook_runs_whole_and_resumes(recorded, requests, play):
    prepare(recorded)
    play(execute.plan(str(recorded.notebook), recorded.parameters))
    check_resumed(recorded, requests)


@pytest.mark.slow
@each_recording()
def test_todays_notebook_finds_the_releases_folder_and_resumes(recorded, requests, play):
    folder = prepare(recorded)
    job = execute.plan(recorded.name, recorded.parameters)
    assert job.out == folder
    play(job, analysis=False)
    check_resumed(recorded, requests)


@pytest.mark.slow
@each_recording("v2c")
def test_the_command_resumes_in_a_real_kernel(recorded, requests):
    folder = prepare(recorded)
    benchlib("run", recorded.name, *flags(**recorded.parameters))
    check_resumed(recorded, requests)
    assert (folder / "report.html").exists()


@pytest.mark.slow
@each_recording()
def test_the_releases_cache_answers_a_new_folder(recorded, requests, play):
    shutil.copytree(recorded.release / "inputs", "inputs")
    shutil.copytree(recorded.release / "cache", "cache")
    play(execute.plan(recorded.name, recorded.parameters, "new"), analysis=False)
    check_rows_and_requests(recorded, Path("new"), requests)


@pytest.mark.slow
@each_recording("v2c")
def test_a_request_would_be_noticed(recorded, requests, play):
    play(execute.plan(recorded.name, recorded.parameters), analysis=False)
    assert len(requests) == 2


@pytest.mark.slow
@each_recording()
def test_a_system_prompt_is_another_run_and_reaches_all_but_the_judge(recorded, requests, play):
    folder = prepare(recorded)
    job = execute.plan(recorded.name, {**recorded.parameters, "system": 'Be "brief".\n{x}'})
    assert job.out != folder
    play(job, analysis=False)
    firsts = [body["messages"][0] for body in requests if body["model"] != "judge"]
    assert {"role": "system", "content": 'Be "brief".\n{x}'} in firsts
    assert all(body["messages"][0]["role"] == "user" for body in requests if body["model"] == "judge")
    manifests = [json.loads(path.read_bytes()) for path in job.out.rglob("manifest.json")]
    assert {manifest["system"] for manifest in manifests} == {'Be "brief".\n{x}'}


@pytest.mark.slow
@each_recording("refine")
def test_the_command_refuses_another_method_in_one_line(recorded, requests):
    folder = prepare(recorded)
    (folder / "report.html").write_text("The old report.")
    before = contents(folder)
    refused = benchlib("run", "refine", *flags(**recorded.parameters, cot=False), "--out", folder, fails=True)
    [line] = [line for line in refused.stderr.splitlines() if line.strip() and "sample/s" not in line]
    assert "holds a different run" in line
    assert contents(folder) == before
    assert requests == []


@pytest.mark.slow
@each_recording(*OF_THE_METHOD)
def test_a_parameter_of_the_method_makes_a_different_run(recorded, requests, play):
    folder = prepare(recorded)
    job = execute.plan(recorded.name, recorded.parameters | OF_THE_METHOD[recorded.name], folder)
    with pytest.raises(DifferentRun):
        play(job, analysis=False)
    assert requests == []
    assert journals(folder, "calls.jsonl") == journals(recorded.stored, "calls.jsonl")


@pytest.mark.slow
@pytest.mark.parametrize("name", recording.ANALYSES)
@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_the_releases_analyses_run_on_its_runs(release, name, requests, play):
    shutil.copytree(release / "folders", "runs")
    namespace = play(execute.plan(str(release / "notebooks" / f"{name}.ipynb"), {}))
    frames = [board.frame for board in namespace["boards"]] if name == "compare" else [namespace["frame"]]
    opened = {Path(run) for frame in frames for run in frame.run}
    assert opened == {path.parent for path in Path("runs").rglob("manifest.json")}
    assert requests == []


@pytest.mark.slow
@pytest.mark.parametrize(
    "lesson",
    sorted(STORED.glob("*/notebooks/lessons/*.ipynb")),
    ids=lambda path: f"{path.parents[2].name}-{path.stem}",
)
def test_the_releases_lesson_runs(lesson, play):
    play(execute.plan(str(lesson), {}))
