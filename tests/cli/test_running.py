"""`benchlib run`: what it prints, and which folder it takes after an edit."""

import json
import tempfile
from pathlib import Path

import papermill
import pytest
from commands import benchlib_here, flags, run_notebook
from loopback import error, prompt_of
from sweeps import TWO_STAGES, notebook
from tiny import contents, right

import benchlib as bl
from benchlib import files
from benchlib.errors import DifferentRun

VALUES = {"limit": 4, "model": "openai:m", "coder": None, "samples": 1, "concurrency": 1, "out": "run"}
EDITED = TWO_STAGES.replace('"Code "', '"Write "')
TWO_RUNS = f"""{TWO_STAGES}
save = bl.saver(frame)
save("first", frame[["reply"]])
control = bl.run(lambda task, ask: ask("Guess 7"), tiny(1), model, out=f"{{frame.run[0]}}/control")
save("control", control[["reply"]])"""


@pytest.fixture
def starts(monkeypatch):
    """A list that grows with each start of papermill."""
    found, execute = [], papermill.execute_notebook

    def counted(*arguments, **settings):
        found.append(arguments)
        return execute(*arguments, **settings)

    monkeypatch.setattr(papermill, "execute_notebook", counted)
    return found


def shown(folder):
    """What a reader finds in a job's folder. Requests that the cache answered may have been added."""
    return {path: data for path, data in contents(folder).items() if path.name != "calls.jsonl"}


@pytest.mark.slow
def test_it_prints_the_file_the_finding_the_scores_and_the_report_and_each_note_once(server):
    server.answer = lambda body: error(400) if prompt_of(body) == "Code 3" else right(body)
    notebook("v2c.ipynb")
    done = benchlib_here("run", "v2c", "--out", "run", *flags(concurrency=1))
    assert done.stderr.startswith("Running v2c.ipynb\n")
    finding, _, header, scores, *_, report = done.stdout.splitlines()
    assert "openai:m scores from 75.0 to 100.0%" in finding
    assert "score (%)" in header and "100.0" in scores
    assert report == "Report: run/report.html"
    assert bl.frames.manifest("run")["notes"] == []  # the rows tell of the failure
    assert (done.stdout + done.stderr).count("do not count as wrong") == 1
    assert done.stdout.count("75.0 to 100.0") == 1


@pytest.mark.slow
def test_an_edited_method_takes_the_next_folder_and_resumes_there(server, tmp_path, monkeypatch, starts):
    long = tmp_path / ("{temporary}" * 10)  # papermill and sockets find such paths hard
    long.mkdir()
    monkeypatch.setenv("TMPDIR", str(long))
    monkeypatch.setattr(tempfile, "tempdir", None)
    server.answer = right
    Path("{mine}").mkdir()
    path = "{mine}/{my}.ipynb"
    notebook(path)
    first = run_notebook(path)
    before = shown(first)

    notebook(path, EDITED)
    assert run_notebook(path) == run_notebook(path) == Path(f"{first}-2")
    assert len(starts) == 3
    assert shown(first) == before
    words = [prompt_of(body).split()[0] for body in server.requests]
    assert sorted(words) == sorted(["Say", "Code", "Write"] * 4)


@pytest.mark.slow
def test_an_edit_to_a_later_run_takes_the_earlier_run_and_its_tables_along(server):
    server.answer = right
    notebook("tiny.ipynb", TWO_RUNS)
    first = run_notebook("tiny")
    before = shown(first)

    notebook("tiny.ipynb", TWO_RUNS.replace("Guess 7", "Guess 8"))
    second = run_notebook("tiny")
    assert second == Path(f"{first}-2") == run_notebook("tiny")
    assert shown(first) == before
    assert bl.results(second).reply.tolist() == ["0", "1", "2", "3", "8"]
    assert (second / "tables/first.csv").read_bytes() == before[first / "tables/first.csv"]
    assert (second / "tables/control.csv").read_text().split() == ["reply", "8"]
    assert len(server.requests) == 10


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "old", "new", "parameters"),
    [
        ("caption_baseline", "(**task.fields), *task.images)", "(**task.fields) + '!', *task.images)", {}),
        ("refine", "seed += 1000", "seed += 2000", {"rounds": 2}),
        ("diagnose", "message(ladder.direct(task),", "message(ladder.direct(task) + '!',", {}),
    ],
    ids=["caption_baseline", "refine", "diagnose"],
)
def test_a_shipped_notebook_with_several_runs_moves_whole(name, old, new, parameters, server, starts):
    """Each edit is to a run that is not the notebook's first."""
    parameters = {"model": "openai:m", "limit": 2, **parameters}
    first = run_notebook(name, **parameters)
    before = shown(first)
    source = files.shipped("notebooks", f"{name}.ipynb").read_text()
    assert source.count(old) == 1
    Path(f"{name}.ipynb").write_text(source.replace(old, new))

    second = run_notebook(name, **parameters)
    assert (second, len(starts)) == (Path(f"{first}-2"), 2)
    assert shown(first) == before
    assert {path.relative_to(second) for path in shown(second) if path.name != "spent.jsonl"} == {
        path.relative_to(first) for path in before if path.name != "spent.jsonl"
    }
    assert len({json.dumps(body) for body in server.requests}) == len(server.requests)


@pytest.mark.slow
def test_an_edited_prompt_file_or_data_takes_the_next_folder(server, starts):
    source = TWO_STAGES.replace("tiny(limit)", "tiny(int(open('data').read()), prompts=prompts)")
    notebook("tiny.ipynb", "prompts = {'code': open('prompt').read()}", source)
    folders = []
    for prompt, data in [("Code", "2"), ("Write", "2"), ("Write", "3")]:
        Path("prompt").write_text(prompt)
        Path("data").write_text(data)
        folders.append(run_notebook("tiny"))
    assert folders[1:] == [Path(f"{folders[0]}-2"), Path(f"{folders[0]}-3")]
    assert [len(bl.results(folder)) for folder in folders] == [2, 2, 3]
    assert len(starts) == 3


@pytest.mark.slow
def test_fresh_asks_again_and_keeps_the_earlier_run_with_its_report(server):
    notebook("tiny.ipynb", TWO_RUNS)
    folder = run_notebook("tiny")
    before = {path.relative_to(folder): data for path, data in contents(folder).items()}
    server.answer, server.requests = right, []
    assert run_notebook("tiny", "--fresh") == folder
    assert len(server.requests) == 9
    assert bl.results("runs").score.tolist() == [1, 1, 1, 1, 0]
    aside = Path("runs/.earlier", folder.name)
    assert {path.relative_to(aside): data for path, data in contents(aside).items()} == before


@pytest.mark.slow
def test_a_mistyped_second_model_is_found_before_the_first_is_paid_for(server):
    server.models = [{"id": "m"}, {"id": "coder"}]
    server.answer = lambda body: error(404, "No such model.", code="model_not_found")
    notebook()
    done = benchlib_here("run", "tiny", *flags(coder="openai:codr"), fails=True)
    assert "openai:codr" in done.stderr.splitlines()[-1]
    assert [body["model"] for body in server.requests] == ["codr"]


@pytest.mark.slow
def test_a_billion_samples_are_refused(server):
    notebook()
    done = benchlib_here("run", "tiny", *flags(samples=10**9), fails=True)
    assert "limit is 2,000,000" in done.stderr.splitlines()[-1]
    assert not Path("runs").exists() or not contents(Path("runs"))


def test_a_server_at_another_address_is_no_reason_to_pay_again(server, monkeypatch):
    exec(TWO_STAGES, dict(VALUES))
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/moved")
    with pytest.raises(bl.BenchlibError, match="BENCHLIB_MOVED") as refusal:
        exec(TWO_STAGES, dict(VALUES))
    assert not isinstance(refusal.value, DifferentRun)  # which would take the next folder
