"""`benchlib grade`, `export`, `doctor` and `init`, and the checks that `run` makes first."""

import csv
import json
import subprocess
import sys
from pathlib import Path

import pytest
from commands import benchlib_here, flags

import benchlib as bl
from benchlib import files
from benchlib.cli import jobs

REPOSITORY = Path(__file__).parents[2]


def predictions(path, *entries):
    Path(path).write_text(json.dumps([{"qid": qid, "predictions": texts} for qid, texts in entries]))
    return path


def right(qid):
    return f"```python\n{bl.load('humaneval-v')[qid].reference}\n```"


@pytest.mark.parametrize("protocol", ["kit", pytest.param("upstream", marks=pytest.mark.slow)])
@pytest.mark.slow
def test_real_replies_get_the_authors_verdicts(protocol, shared):
    folder = shared / "humaneval_v"
    arguments = ["--data", folder / "hub", "--protocol", protocol, "--out", "graded", "--json"]
    [summary] = json.loads(
        benchlib_here("grade", "humaneval-v", folder / "mimo-v2.5_V2C_sample_1.json", *arguments).stdout
    )
    frame = bl.results("graded")
    verdicts = json.loads((folder / "mimo-v2.5_upstream_verdicts.json").read_text())
    assert dict(zip(frame.task_id, frame.score == 1, strict=True)) == verdicts
    assert (summary["model"], summary["score"]) == ("mimo-v2.5", 0.6)
    assert summary.get("parse_success_rate") == (100 if protocol == "upstream" else None)
    assert "q38" in Path("graded/report.html").read_text()


def test_a_partial_file_says_what_is_missing():
    path = predictions(
        "m_V2C-CoT_sample_3.json",
        ("w1", [right("w1"), "no"]),
        ("w2", [""] * 3),
        ("w1", "no"),
        ("zz", ["x"]),
    )
    text = benchlib_here("grade", "humaneval-v", path, "--data", "starter").stdout
    assert "28 of 30 tasks are missing" in text
    assert "1 tasks are not in the data and were not graded (zz)" in text
    table = bl.score(bl.grade("humaneval-v", path, data="starter"), k=[1, 3])
    assert list(table.score) == pytest.approx([1 / 6, 1 / 2])
    assert set(table.experiment) == {"v2c_cot"}


@pytest.mark.slow
def test_export_and_grade_agree_with_the_run(caplog):
    bench = bl.load("humaneval-v", ids=["w1", "w2", "w3"])

    def v2t2c(task, ask):
        spec = ask(f"Describe {task.id}", *task.images)
        return ask(f"{spec.text}|{task.id}")

    def model(prompt, images):
        if prompt.endswith("w3"):
            raise ConnectionError
        return "words" if images else right("w1") if prompt.endswith("w1") else "=cmd()"

    bl.run(v2t2c, bench, bl.Model("mine", function=model), samples=3, out="run")
    benchlib_here("export", "run", "--format", "upstream", "--out", "up")
    assert "3 samples were not measured" in caplog.text

    def exported(name):
        return json.loads(Path("up", f"mine_{name}.json").read_text())

    assert exported("V2T_sample_3")[0] == {"qid": "w1", "prompt": "Describe w1", "predictions": ["words"] * 3}
    assert exported("V2T2C_T2C_sample_3_summary") == {"scores": {"pass@3": 50.0}, "parse_success_rate": 50.0}
    assert exported("V2T2C_T2C_sample_3_executed")[0]["results"][2] == {
        "qid": "w1",
        "task_id": 2,
        "passed": True,
        "result": "passed",
    }
    again = bl.grade("humaneval-v", "up")
    assert (len(again), again.score.mean(), set(again.experiment)) == (6, 0.5, {"v2t2c"})

    regraded = bl.grade("humaneval-v", "run", protocol="upstream", out="regraded")
    assert list(regraded.score.fillna(-1)) == [1] * 3 + [0] * 3 + [-1] * 3
    assert list(bl.calls("regraded").key) == list(bl.calls("run").key)
    with pytest.raises(bl.BenchlibError, match="different run"):
        bl.grade("humaneval-v", "run", out="run")

    benchlib_here("export", "run", "--format", "csv", "--out", "rows.csv")
    with open("rows.csv", newline="") as file:
        assert [row["reply"] for row in csv.DictReader(file)][3] == "'=cmd()"
    benchlib_here("export", "run", "--format", "latex", "--out", "scores.tex")
    assert "& 9.5 to 90.5 &" in Path("scores.tex").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "v2x"], "Did you mean 'v2c'"),
        (["run", "v2c", *flags(model="openai:m", limt=3)], "Did you mean 'limit'"),
        (["run", "v2c", *flags(model="openai:m", limit="few")], "limit must be a whole number"),
        (["run", "v2c", *flags(model="openai:m", cot="maybe")], "cot must be true or false"),
        (["run", "v2c", *flags(model="gpt")], "KIND:NAME"),
        (["run", "v2t2c", *flags(model="openai:m", coder="anthropic:c")], "ANTHROPIC_API_KEY"),
        (["run", "v2t2c", *flags(model="openai:m", coder="opnai:c")], "Did you mean 'openai'"),
        (["run", "v2c", *flags(limit=1), *flags(limit=2)], "given twice"),
        (["run", "broken.json"], "not a notebook"),
        (["grade", "humaneval", "broken.json"], "Did you mean 'humaneval-v'"),
        (["grade", "humaneval-v", "absent.json"], "does not exist"),
        (["grade", "humaneval-v", "broken.json"], "broken.json, line 1: not valid JSON"),
        (["export", ".", "--format", "csv", "--out", "x"], "No run"),
        (["export", ".", "--format", "pdf", "--out", "x"], "'pdf' is not one of"),
    ],
)
def test_a_mistake_is_one_line_and_costs_nothing(arguments, message, server):
    Path("broken.json").write_text('[{"qid": "w1",\n')
    [line] = benchlib_here(*arguments, fails=True).stderr.splitlines()
    assert message in line
    assert not server.requests
    assert not Path("runs").exists()


def test_a_mistake_and_wrong_usage_have_their_own_exit_codes():
    assert benchlib_here("run", "v2x", fails=True).returncode == 1
    assert benchlib_here("run", fails=True).returncode == 2


def test_doctor_names_the_isolation_and_no_key(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-to-be-printed")
    text = benchlib_here("doctor").stdout
    assert "OPENAI_API_KEY is set" in text
    assert "set GEMINI_API_KEY" in text
    assert "sk-not" not in text
    assert "landlock+seccomp" in text or "sandbox-exec" in text


def test_init_keeps_edits():
    benchlib_here("init", "mine")
    Path("mine/v2c.ipynb").write_text("edited")
    benchlib_here("init", "mine")
    assert Path("mine/v2c.ipynb").read_text() == "edited"
    assert Path("mine/gt_t2c.ipynb").exists()


def test_the_copies_for_jupyterlab_see_the_same_runs_and_leave_the_command_alone():
    assert "benchlib init lab" in (REPOSITORY / "Makefile").read_text()
    assert "/lab/" in (REPOSITORY / ".gitignore").read_text().split()
    benchlib_here("init", "lab")
    Path("runs/one").mkdir()
    assert Path("lab/runs/one").is_dir()
    assert jobs.find("v2c") == files.shipped("notebooks", "v2c.ipynb")
    assert jobs.find("lab/v2c") == Path("lab/v2c.ipynb")
    benchlib_here("init", ".")
    assert jobs.find("v2c") == Path("v2c.ipynb")


@pytest.mark.parametrize("header", ["Authorization", "X-Portkey-Token"])
@pytest.mark.parametrize("way", ["run", "sweep -p", "sweep", "broken JSON"])
def test_a_key_in_extra_headers_is_neither_written_nor_echoed(way, header, server):
    options = json.dumps({"extra_headers": {header: "Bearer not-to-be-shown"}})
    in_file = f"  options: {options}" if way == "sweep" else ""
    Path("s.yaml").write_text(f"parameters:\n  notebook: v2c\n  model: openai:m\n{in_file}")
    arguments = {
        "run": ["run", "v2c", *flags(model="openai:m", options=options)],
        "broken JSON": ["run", "v2c", *flags(model="openai:m", options=options[:-1])],
        "sweep -p": ["sweep", "s.yaml", *flags(options=options)],
        "sweep": ["sweep", "s.yaml"],
    }
    done = benchlib_here(*arguments[way], fails=True)
    [line] = (done.stdout + done.stderr).splitlines()
    assert "not-to-be-shown" not in line
    assert not server.requests
    assert list(Path().iterdir()) == [Path("s.yaml")]


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "benchlib", "--help"], capture_output=True, text=True
    )
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"pandas", "datasets", "openai", "torch", "matplotlib", "jinja2"}
