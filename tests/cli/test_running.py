"""`benchlib run`: what it prints, and which folder it takes after an edit."""

import json
import sys
import tempfile
import types
from pathlib import Path

import pytest
from commands import benchlib_here, run_notebook
from loopback import error, prompt_of
from sweeps import TWO_STAGES, notebook
from tiny import contents, right

import benchlib as bl
from benchlib import files
from benchlib.asking import progress
from benchlib.cli import jobs
from benchlib.errors import DifferentRun
from benchlib.runs import command

VALUES = {"limit": 4, "model": "openai:m", "coder": None, "samples": 1, "concurrency": 1, "out": "run"}
EDITED = TWO_STAGES.replace('"Code "', '"Write "')
TWO_RUNS = f"""{TWO_STAGES}
save = bl.saver(frame)
save("first", frame[["reply"]])
control = bl.run(lambda task, ask: ask("Guess 7"), tiny(1), model, out=f"{{frame.run[0]}}/control")
save("control", control[["reply"]])
bl.run(lambda task, ask: ask("Guess 0"), tiny(1), model, out=f"{{out}}/last")"""


@pytest.fixture
def job(monkeypatch):
    """Runs a cell in this process as the kernel of `benchlib run` does, and gives the folder that it has taken."""

    def job(source, **terms):
        main = types.ModuleType("__main__")
        vars(main).update(VALUES)
        monkeypatch.setenv(command.VARIABLE, json.dumps({"out": "run", "homes": ["run"], **terms}))
        command._read.cache_clear()
        monkeypatch.setitem(sys.modules, "__main__", main)
        exec(source, vars(main))
        return Path(main.out)

    return job


def shown(folder):
    """What a reader finds in a job's folder. Requests that the cache answered may have been added."""
    return {path: data for path, data in contents(folder).items() if path.name != "calls.jsonl"}


@pytest.mark.slow
def test_it_prints_what_it_found_and_moves_on_after_an_edit_or_with_fresh(server, tmp_path, monkeypatch):
    long = tmp_path / ("{temporary}" * 10)  # papermill and sockets find such paths hard
    long.mkdir()
    monkeypatch.setenv("TMPDIR", str(long))
    monkeypatch.setattr(tempfile, "tempdir", None)
    server.answer = lambda body: error(400) if prompt_of(body) == "Code 3" else right(body)
    notebook("{my}.ipynb")
    done = benchlib_here("run", "{my}")
    [first] = Path("runs").iterdir()
    assert done.stderr.startswith("Running {my}.ipynb\n")
    finding, _, header, scores, *_, report = done.stdout.splitlines()
    assert "openai:m scores from 75.0 to 100.0%" in finding
    assert "score (%)" in header and "100.0" in scores
    assert report == f"Report: {first}/report.html"
    assert bl.frames.manifest(first)["notes"] == []  # the rows tell of the failure
    assert (done.stdout + done.stderr).count("do not count as wrong") == 1
    assert done.stdout.count("75.0 to 100.0") == 1

    before, server.requests = shown(first), []
    notebook("{my}.ipynb", EDITED)
    assert run_notebook("{my}") == Path(f"{first}-2")
    assert shown(first) == before
    assert [prompt_of(body).split()[0] for body in server.requests] == ["Write"] * 4

    before, aside = contents(first), Path("runs/.earlier", first.name)
    assert run_notebook("{my}", "--fresh") == first and len(server.requests) == 4 + 8
    assert {first / path.relative_to(aside): data for path, data in contents(aside).items()} == before


def test_an_edit_to_a_later_run_takes_the_earlier_run_and_its_tables_along(server, job):
    server.answer = right
    first = job(TWO_RUNS)
    before, edited = shown(first), TWO_RUNS.replace("Guess 7", "Guess 8")
    second = job(edited)
    assert second == Path("run-2") == job(edited)
    assert shown(first) == before
    assert bl.results(second).reply.tolist() == ["0", "1", "2", "3", "8", "0"]
    assert (second / "tables/first.csv").read_bytes() == before[first / "tables/first.csv"]
    assert (second / "tables/control.csv").read_text().split() == ["reply", "8"]
    assert len(server.requests) == 11


def test_an_edited_prompt_file_or_data_takes_the_next_folder_and_resumes_there(server, job):
    server.answer = right
    versions = ["tiny(2)", "tiny(2, prompts={'code': 'Write'})", "tiny(3)"] * 2
    folders = [job(TWO_STAGES.replace("tiny(limit)", version)) for version in versions]
    assert list(map(str, folders)) == ["run", "run-2", "run-3"] * 2
    assert len(server.requests) == 6


def test_a_dry_run_after_an_edit_counts_only_the_new_requests(server, job, tmp_path, monkeypatch):
    server.answer = right
    job(TWO_STAGES)
    before = contents(Path("run"))
    monkeypatch.setenv(progress.RELAY, "relay")
    job(EDITED, scratch=str(tmp_path / "dry"))
    [estimates] = [event["estimates"] for _, event in files.journal(Path("relay")) if "estimates" in event]
    assert len(estimates) == 4
    assert contents(Path("run")) == before and not Path("run-2").exists() and len(server.requests) == 8


def test_a_mistyped_second_model_is_found_before_the_first_is_paid_for(server, job):
    server.models = [{"id": "m"}, {"id": "coder"}]
    server.answer = lambda body: error(404, "No such model.", code="model_not_found")
    notebook()
    models = [model.address for model in jobs.plan(Path("tiny.ipynb"), {"coder": "openai:codr"}).models]
    with pytest.raises(bl.BenchlibError, match="openai:codr"):
        job(TWO_STAGES, models=models)
    assert [body["model"] for body in server.requests] == ["codr"]


def test_a_server_at_another_address_is_no_reason_to_pay_again(server, monkeypatch):
    exec(TWO_STAGES, dict(VALUES))
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/moved")
    with pytest.raises(bl.BenchlibError, match="BENCHLIB_MOVED") as refusal:
        exec(TWO_STAGES, dict(VALUES))
    assert not isinstance(refusal.value, DifferentRun)  # which would take the next folder


@pytest.mark.slow
def test_any_kind_of_users_mistake_in_a_cell_is_one_line():
    Path("set").mkdir()
    Path("set/q.csv").write_text("question,image,A,B,answer\nWhich?,../private.png,x,y,A\n")
    values = ["-p", "model", "baseline:random", "-p", "data", "set/q.csv", "--out", "run"]
    told = benchlib_here("run", "mcq", *values, fails=True).stderr.splitlines()[-1]
    assert told.startswith("Error: set/q.csv, row 2: the image") and "images=" in told
    assert not Path("run/failed.ipynb").exists()
