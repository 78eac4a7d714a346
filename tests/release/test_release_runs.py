"""What a release stored opens whole, and is never paid for again. See README.md."""

import ast
import json
import linecache
import shutil
from dataclasses import dataclass
from pathlib import Path

import programs
import pytest
import recording
from batch_server import BatchServer
from commands import benchlib_here
from loopback import Loopback

import benchlib as bl
from benchlib.cli import jobs

STORED = Path(__file__).parents[1] / "stored"
# Their requests hold pictures that Pillow makes during the run.
DRAWING = ("marker_color", "marker_size", "robustness")
OF_THE_METHOD = {"refine": {"cot": "false"}, "sampling": {"cot": "false"}, "marker_size": {"shape": "dot"}}


@dataclass(frozen=True)
class Recorded:
    """One `benchlib run NAME` of a release."""

    release: Path
    name: str
    parameters: dict
    folder: str
    pillow: str

    def job(self, out, **changes):
        """Today's notebook of that name."""
        return jobs.plan(jobs.find(self.name), self.parameters | changes, out)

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
RELEASES = [STORED / "e5f098d", STORED / "89ded64"]  # from the oldest
LATEST = RELEASES[-1]


def each_recording(*names, releases=RELEASES):
    chosen = [one for one in RECORDINGS if (not names or one.name in names) and one.release in releases]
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
        while not analysis and "run(" not in sources[-1]:
            sources.pop()
        namespace = {"__name__": "__main__", "In": [], "display": shown}
        for number, source in enumerate(sources):
            name = f"{job.path.stem}, cell {number}"
            # A run stores its method's source, which `inspect` finds here, as in a kernel.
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
            values = {**job.values, "out": str(job.out)}
            sources.append("\n".join(["# Parameters", *(f"{k} = {v!r}" for k, v in values.items())]))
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
            old_calls = old_row.pop("calls")
            assert not same_bytes or new_row["calls"] == list(dict.fromkeys(old_calls))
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
def test_todays_notebook_resumes_the_releases_folder(recorded, requests, play):
    play(recorded.job(prepare(recorded)), analysis=False)
    check_resumed(recorded, requests)


@pytest.mark.slow
@each_recording()
def test_the_releases_cache_answers_a_new_folder(recorded, requests, play):
    shutil.copytree(recorded.release / "inputs", "inputs")
    shutil.copytree(recorded.release / "cache", "cache")
    play(recorded.job("new"), analysis=False)
    check_rows_and_requests(recorded, Path("new"), requests)


@pytest.mark.slow
@each_recording(releases=[LATEST])
def test_a_system_prompt_is_another_run_and_reaches_all_but_the_judge(recorded, requests, play):
    prepare(recorded)
    job = recorded.job("new", system='Be "brief".\n{x}')
    play(job, analysis=False)
    firsts = [body["messages"][0] for body in requests if body["model"] != "judge"]
    assert {"role": "system", "content": 'Be "brief".\n{x}'} in firsts
    assert all(body["messages"][0]["role"] == "user" for body in requests if body["model"] == "judge")
    manifests = [json.loads(path.read_bytes()) for path in job.out.rglob("manifest.json")]
    assert {manifest["system"] for manifest in manifests} == {'Be "brief".\n{x}'}


@pytest.mark.slow
@each_recording(*OF_THE_METHOD, releases=[LATEST])
def test_a_parameter_of_the_method_makes_a_different_run(recorded, requests, play):
    folder = prepare(recorded)
    job = recorded.job(folder, **OF_THE_METHOD[recorded.name])
    with pytest.raises(bl.BenchlibError, match="holds a different run"):
        play(job, analysis=False)
    assert requests == []
    assert journals(folder, "calls.jsonl") == journals(recorded.stored, "calls.jsonl")


@pytest.mark.slow
@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_the_releases_runs_open_whole(release):
    for manifest in release.rglob("manifest.json"):
        run = manifest.parent
        frame, rows = bl.frames.read(run), journals(run, "grades.jsonl").get(".", [])
        assert frame.reply.dropna().tolist() == [row["reply"] for row in rows if row["reply"] is not None]
        assert frame.score.dropna().tolist() == [row["score"] for row in rows if row["score"] is not None]
        calls = bl.calls(run)
        assert sum(calls.run == str(run)) == len(journals(run, "calls.jsonl")["."]) if rows else calls.empty


@pytest.mark.slow
def test_compare_covers_the_releases_runs(requests, play):
    for release in RELEASES:
        shutil.copytree(release / "folders", Path("runs", release.name))
    namespace = play(jobs.plan(jobs.find("compare"), {}, "compared"))
    opened = {Path(run) for board in namespace["boards"] for run in board.frame.run}
    assert opened == {path.parent for path in Path("runs").rglob("manifest.json")}
    assert requests == []


@pytest.mark.parametrize("name", programs.programs(None))
@pytest.mark.parametrize("kept", ["programs", "cache"])
def test_runs_that_only_python_can_make(name, kept, requests):
    shutil.copytree(LATEST / kept, kept)
    arguments = programs.programs(lambda prompt, images: requests.append(prompt) or "(A)")[name]
    frame = bl.run(bench=programs.BENCH, out=f"programs/{name}", **arguments)
    assert frame.reply.tolist() == bl.results(LATEST / "programs" / name).reply.tolist()
    # The cache cannot tell which checkpoint gave a reply that was stored without its tags.
    assert len(requests) == (2 if (name, kept) == ("tagged", "cache") else 0)


@pytest.mark.parametrize("batch", [True, False])
def test_an_open_batch_is_collected(batch, monkeypatch):
    for kept in ("programs", "cache"):
        shutil.copytree(LATEST / kept, kept)
    [record] = [json.loads(path.read_bytes()) for path in Path("cache/v1/batches").rglob("*.json")]
    with BatchServer(recording.scripted_reply) as server:
        for name, value in recording.variables(server).items():
            monkeypatch.setenv(name, value)
        server.files[record["file"]] = json.loads((LATEST / "recorded.json").read_bytes())["batch"].encode()
        server.batches[record["id"]] = {
            "id": record["id"],
            "input_file_id": record["file"],
            "status": "validating",
        }
        frame = bl.run(programs.batched, programs.BENCH, programs.MODEL, batch=batch, out="programs/batched")
        assert frame.score.tolist() == [1, 1] and list(server.batches) == [record["id"]]


@pytest.mark.slow
def test_the_releases_sweep_resumes(requests):
    for kept in ("inputs", "swept"):
        shutil.copytree(LATEST / kept, kept)
    benchlib_here("sweep", "inputs/sweep.yaml")
    assert journals(Path("swept"), "calls.jsonl") == journals(LATEST / "swept", "calls.jsonl")
    assert len(list(Path("swept").glob("*/report.html"))) == 2 and requests == []
