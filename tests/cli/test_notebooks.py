"""The HumanEval-V notebooks, through papermill, against a loopback server."""

import json
import os
import subprocess
import sys
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from commands import benchlib_here, flags
from loopback import Response, images_of, prompt_of

import benchlib as bl
from benchlib import files

HOSTILE = "<script>alert(1)</script> $\\bad{$"


def solver(*solved):
    """A scripted model that codes these starter tasks from their diagram or description, and no other."""
    tasks = bl.load("humaneval-v", ids=solved).tasks

    def answer(body):
        prompt = prompt_of(body)
        if "three headings" in prompt:
            return "It is the rule in the picture."
        known = [task for task in tasks if task.fields["function_signature"] in prompt]
        return f"```python\n{known[0].reference}\n```" if known else HOSTILE

    return answer


@pytest.mark.slow
def test_v2c_writes_a_whole_run_and_refuses_another_method(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret-0123456789")
    server.answer = solver("s1", "s2")
    arguments = [
        "run",
        "v2c",
        *flags(model="openai:m", ids="s1,s2,s3,s4", samples=3, cot="false"),
        "--out",
        "é run",
    ]
    done = benchlib_here(*arguments)
    assert "12/12" in done.stderr  # the progress bar
    assert "50.0" in done.stdout
    assert "é run/report.html" in done.stdout
    assert all("step by step" not in prompt_of(body) for body in server.requests)
    assert server.requests[0]["messages"][0]["content"][0]["type"] == "image_url"

    report = Path("é run/report.html").read_text()
    assert "not comparable with published scores" in report
    assert "&lt;script&gt;alert(1)" in report
    assert report.count("<script") == 1, "the report's own"
    assert 'src="http' not in report
    for name in (
        "notebook.ipynb",
        "tables/scores.csv",
        "charts/by_type.png",
        "charts/by_aspect.svg",
        "charts/statuses.pdf",
    ):
        assert Path("é run", name).stat().st_size
    assert not Path("é run/charts/leaderboard.png").exists()
    assert not Path("é run/tables/families.csv").exists()
    assert not any(b"sk-secret" in path.read_bytes() for path in Path().rglob("*") if path.is_file())

    kept = {path: path.read_bytes() for path in Path("é run").rglob("*") if path.is_file()}
    refused = benchlib_here("run", "v2c", *flags(model="openai:m", cot="true"), "--out", "é run", fails=True)
    assert "different run" in refused.stderr
    assert kept == {path: path.read_bytes() for path in Path("é run").rglob("*") if path.is_file()}


@pytest.mark.slow
def test_v2t2c_gives_the_description_to_its_coder(server):
    server.answer = solver("s1")
    benchlib_here("run", "v2t2c", *flags(model="openai:m", ids="s1,s2", coder="openai:strong"))
    asked = sorted((body["model"], len(images_of(body))) for body in server.requests)
    assert asked == [("m", 1)] * 2 + [("strong", 0)] * 2
    assert "It is the rule in the picture." in prompt_of(server.requests[-1])
    table = bl.score(bl.results("runs"), by="setting")
    assert dict(zip(table.setting, table.score, strict=True)) == {"coder=openai:strong": 0.5}
    titles = [path.read_text() for path in Path("runs").glob("*/charts/by_type.svg")]
    assert ["openai:m + openai:strong" in title for title in titles] == [True]


@pytest.mark.slow
def test_gt_t2c_sends_no_image_and_counts_failures_apart(server):
    solve, unlucky = solver("s1"), bl.load("humaneval-v")["s3"].fields["function_signature"]
    server.answer = lambda body: Response("down", 500) if unlucky in prompt_of(body) else solve(body)
    benchlib_here("run", "gt_t2c", *flags(model="openai:m", ids="s1,s2,s3", protocol="upstream", out="run"))
    assert not any(map(images_of, server.requests))
    assert bl.score(bl.results("run"))[["score", "not_measured"]].values.tolist() == [[0.5, 1]]
    assert "parse_success_rate: 50.0%" in Path("run/report.html").read_text()


@pytest.mark.slow
def test_gt_t2c_refuses_tasks_without_a_description(server, tmp_path):
    starter = files.shipped("data", "humaneval_v", "starter")
    row = json.loads((starter / "tasks.jsonl").read_text().splitlines()[0])
    row |= {"ground_truth_diagram_description": "", "diagram": str(starter / row["diagram"])}
    (tmp_path / "tasks.jsonl").write_text(json.dumps(row))
    done = benchlib_here("run", "gt_t2c", *flags(model="openai:m", data=tmp_path, images=starter), fails=True)
    running, line = done.stderr.splitlines()
    assert running == f"Running {files.shipped('notebooks', 'gt_t2c.ipynb')}"
    assert "1 of 1 tasks have no ground_truth_diagram_description" in line
    assert not server.requests


@pytest.mark.parametrize(
    ("tasks", "protocol", "drawn"), [(253, "upstream", 1), (252, "upstream", 0), (253, "kit", 0)]
)
def test_a_run_like_the_authors_is_drawn_beside_their_leaderboard(tasks, protocol, drawn):
    cells = nbformat.read(files.shipped("notebooks", "v2t2c.ipynb"), 4).cells
    frame = pd.DataFrame({"model": "m", "run": "r", "coder": "c", "task_id": range(tasks), "score": 1.0})
    manifest = {"benchmark": "humaneval-v", "endpoint": "e", "rules": {"protocol": protocol}}
    frame.attrs["manifests"] = {"r": manifest | {"source": {"official": True, "prompts": "upstream"}}}
    charts = {}
    names = {"bl": bl, "frame": frame, "save": charts.__setitem__, "samples": 1}
    exec(next(cell.source for cell in cells if cell.id == "published"), names)
    assert len(charts) == drawn
    for ax in charts.values():
        labels = [" ".join(label.get_text().split()) for label in ax.get_yticklabels()]
        assert labels[0] == "m" and "Pixtral 12B + GPT-4o as coder (published)" in labels


@pytest.mark.slow
def test_plain_papermill_is_checked_too(server):
    def papermill(**parameters):
        command = [sys.executable, "-m", "papermill", files.shipped("notebooks", "v2c.ipynb"), "done.ipynb"]
        path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
        return subprocess.run(
            [*command, *flags(**parameters)], capture_output=True, text=True, env=os.environ | path
        )

    assert "Did you mean 'limit'" in papermill(model="openai:m", limt=2).stderr
    assert not server.requests
    assert papermill(model="openai:m", limit=2, cot="false", out="run").returncode == 0
    assert set(bl.results("run").experiment) == {"v2c"}
    [bar] = next(cell for cell in nbformat.read("done.ipynb", 4).cells if cell.id == "run").outputs
    assert "2/2" in bar.data["text/plain"]


@pytest.mark.parametrize(
    "path", sorted(files.shipped("notebooks").glob("**/*.ipynb")), ids=lambda path: path.stem
)
def test_notebooks_are_committed_clean(path):
    notebook = nbformat.read(path, 4)
    nbformat.validate(notebook)
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in notebook.cells)
