"""Where a notebook runs when no folder is named, and in places that papermill and sockets find hard."""

import tempfile
from pathlib import Path

import pytest
from commands import benchlib_here
from loopback import prompt_of
from sweeps import TWO_STAGES, notebook
from tiny import contents, right

from benchlib import frames
from benchlib.core import DifferentRun
from benchlib.notebook import execute, jobs

VALUES = {"limit": 4, "model": "openai:m", "coder": None, "samples": 1, "concurrency": 1, "out": "run"}
EDITED = TWO_STAGES.replace('"Code "', '"Write "')


def folder_after(*arguments):
    printed = benchlib_here("run", *arguments).stdout
    return Path(printed.rpartition("Report: ")[2].strip()).parent


@pytest.mark.slow
def test_an_edited_method_gets_the_folder_that_jupyterlab_would_choose(server, tmp_path, monkeypatch):
    long = tmp_path / ("{temporary}" * 10)
    long.mkdir()
    monkeypatch.setenv("TMPDIR", str(long))
    monkeypatch.setattr(tempfile, "tempdir", None)
    server.answer = right
    Path("{mine}").mkdir()
    path = "{mine}/{my}.ipynb"
    notebook(path)
    first = folder_after(path)
    before = contents(first)

    notebook(path, EDITED)
    execute.play(jobs.Job(Path(path), {}, first))  # with no parameter set, as in JupyterLab
    [by_hand] = set(Path("runs").iterdir()) - {first}
    assert folder_after(path) == by_hand
    assert set(Path("runs").iterdir()) == {first, by_hand}
    assert (by_hand / "report.html").exists()
    assert contents(first) == before
    assert sorted(prompt_of(body).split()[0] for body in server.requests) == sorted(
        ["Say", "Code", "Write"] * 4
    )


@pytest.mark.slow
def test_an_edited_method_of_a_bare_function_gets_a_folder_that_resumes():
    def with_function(source):
        return source.replace("tiny(limit), model", "tiny(limit), lambda prompt, images: '1'")

    notebook("tiny.ipynb", with_function(EDITED))
    job = jobs.plan("tiny.ipynb", {}, keys=False)
    exec(with_function(TWO_STAGES), {**VALUES, "out": job.out})
    assert execute.execute(job) == Path(f"{job.out}-2/report.html")
    assert frames.manifest(f"{job.out}-2")["complete"]


def test_a_server_at_another_address_is_no_reason_to_pay_again(server, monkeypatch):
    exec(TWO_STAGES, dict(VALUES))
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/moved")
    with pytest.raises(DifferentRun, match=execute.OTHER_SERVER):
        exec(TWO_STAGES, dict(VALUES))
