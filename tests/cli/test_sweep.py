"""`benchlib sweep` with real kernels, a loopback server and a real Dask cluster."""

import itertools
import json
import os
import threading
from collections import Counter
from pathlib import Path

import pytest
from commands import benchlib_here
from loopback import Response, completion, prompt_of
from sweeps import TWO_STAGES, cluster, has_ended, kernel_waiting_for, notebook, start, until
from tiny import contents, direct, right, tiny

import benchlib as bl
from benchlib.files import machine

KEY = "sk-secret-0123456789"


def write(*lines, report="none"):
    notebook()
    Path("s.yaml").write_text(
        "\n".join([f"out: out\nreport: {report}\ngrid:\n  notebook: tiny.ipynb", *lines])
    )


def asked(server):
    return Counter((body["model"], prompt_of(body)) for body in server.requests)


@pytest.mark.slow
def test_dry_run_budget_and_resume_pay_for_each_request_once(server):
    server.answer = right
    write("  coder: [null, openai:c]", "budget: {requests: 5}", "prices: {openai:m: {input: 1, output: 2.5}}")
    dry = benchlib_here("sweep", "s.yaml", "--dry-run").stdout
    assert "4 requests are still to be made" in dry  # the descriptions, which both jobs share
    assert "About 8 more come later" in dry
    assert "Spent so far: 0 of 5 requests" in dry
    assert "cap grows to 32,768 tokens" in dry
    assert "No price is given for openai:c" in dry
    assert not server.requests
    assert not Path("out").exists()
    assert not contents(Path("cache"))

    stopped = benchlib_here("sweep", "s.yaml", fails=True)
    assert (stopped.returncode, len(server.requests)) == (3, 5)
    assert "budget of 5 requests is spent" in stopped.stdout
    assert set(bl.results("out").status) <= {"correct", "not measured"}

    parameters = "runs: list[str] = []\nprices: dict | None = None\nout: str = ''"
    notebook(
        "mine.ipynb",
        "import json\nprint(json.dumps([runs, prices]), file=open('got', 'w'))",
        parameters=parameters,
    )
    text = Path("s.yaml").read_text()
    Path("s.yaml").write_text(text.replace("requests: 5", "requests: 12").replace("none", "mine.ipynb"))
    assert "12 of 12 requests and 216 tokens" in benchlib_here("sweep", "s.yaml").stdout
    assert list(asked(server).values()) == [1] * 12
    assert list(bl.results("out").score) == [1] * 8
    assert json.loads(Path("got").read_text()) == [["out"], {"openai:m": {"input": 1, "output": 2.5}}]
    assert Path("out/compare/report.html").exists()


@pytest.mark.slow
def test_a_failed_job_stops_no_other_and_only_the_missing_is_done_again(server):
    def faulty(body):
        if body["model"] == "gone":
            return Response({"error": "no such model"}, 404)
        return Response({}, 400) if (body["model"], prompt_of(body)) == ("flaky", "Code 1") else right(body)

    server.answer = faulty
    write("  model: [openai:gone, openai:flaky]")
    first = benchlib_here("sweep", "s.yaml", fails=True)
    assert "1 of 2 jobs failed. tiny model=openai:gone" in first.stderr
    assert "tiny model=openai:flaky (1 of 4 results not measured)" in first.stdout

    server.answer, server.requests = right, []
    write("  model: [openai:flaky]")
    assert "done     tiny\n" in benchlib_here("sweep", "s.yaml").stdout
    assert asked(server) == {("flaky", "Code 1"): 1}


@pytest.mark.parametrize(
    ("lines", "told"),
    [
        (["  coder: [null, anthropic:c]"], "ANTHROPIC_API_KEY"),
        (["  coder: [null, opnai:c]"], "Did you mean 'openai'"),
        (["budget: {usd: 1}"], "No price is known for openai:m"),
    ],
)
def test_a_mistake_in_the_last_job_costs_nothing(lines, told, server):
    write(*lines)
    assert told in benchlib_here("sweep", "s.yaml", fails=True).stderr
    assert not server.requests
    assert not Path("out").exists()


@pytest.mark.slow
def test_jobs_share_a_budget_and_pass_it_only_by_the_requests_in_flight(server):
    """A request takes 18 tokens, so the budget is that of five."""
    server.answer = right
    write("  model: [openai:a, openai:b]\n  concurrency: 1", "budget: {tokens: 90}")
    stopped = benchlib_here("sweep", "s.yaml", fails=True)
    assert stopped.returncode == 3
    assert 5 <= len(server.requests) <= 6
    assert f"has spent {len(server.requests)} requests and {18 * len(server.requests)} " in stopped.stdout


@pytest.mark.slow
def test_a_dry_run_says_what_it_cannot_count(server):
    write()
    aside = """import tempfile, benchlib as bl
with tempfile.TemporaryDirectory() as scratch:
    bl.run(lambda task, ask: ask("?"), bl.load("humaneval-v", limit=1), "baseline:reference", out=scratch)"""
    notebook(
        "tiny.ipynb", aside, TWO_STAGES.replace('"Code " + description.text', "str(int(description.text))")
    )
    told = benchlib_here("sweep", "s.yaml", "--dry-run").stdout
    assert "4 requests are still to be made" in told
    assert "Not counted to the end: tiny: The method raised ValueError on a stand-in reply" in told


@pytest.mark.slow
def test_a_cluster_finishes_when_a_worker_is_killed(server, tmp_path):
    pytest.importorskip("distributed")
    release = threading.Event()
    server.answer = lambda body: (prompt_of(body) != "Say 3" or release.wait(300)) and right(body)
    write("  coder: [openai:b, openai:c]", f"  model: openai:m@{server.url}#WORKERS_KEY", "  concurrency: 1")
    with (
        cluster(tmp_path / "dask", WORKERS_KEY=KEY) as (address, workers),
        start("sweep", "s.yaml", "--scheduler", address) as sweep,
    ):
        try:
            until(lambda: asked(server)["m", "Say 3"] and len(list(Path("out").glob("*/manifest.json"))) == 2)
            held = kernel_waiting_for(server, workers)
            held.parent().kill()
            until(lambda: has_ended(held), 60)
        finally:
            release.set()
        _, errors = sweep.communicate(timeout=300)
    assert (sweep.returncode, errors) == (0, "")
    assert list(bl.results("out").score) == [1] * 8
    assert len(asked(server)) == 12
    assert len(server.requests) <= 13  # one was in flight
    assert f"Bearer {KEY}" in {headers["Authorization"] for headers in server.headers}
    assert not any(KEY.encode() in data for data in contents(tmp_path).values())


@pytest.mark.slow
def test_a_kernel_on_a_cluster_gets_the_workers_cores(server, tmp_path, monkeypatch):
    pytest.importorskip("distributed")
    names = ["OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"]
    for name in names:
        monkeypatch.delenv(name, raising=False)
    write()
    notebook("tiny.ipynb", f"import os\nprint(*map(os.getenv, {names}), file=open('got', 'w'))")
    with cluster(tmp_path / "dask", "--nanny", 1) as (address, _):
        benchlib_here("sweep", "s.yaml", "--dry-run", "--scheduler", address)
    assert Path("got").read_text().split() == [str(machine.CORES)] * 3


@pytest.mark.slow
def test_a_blocked_account_is_told_at_once_and_fails_only_its_own_jobs(server, tmp_path):
    release, arrivals = threading.Event(), itertools.count()

    def answer(body):
        if body["model"] == "m":
            if body["max_tokens"] == 50:
                return completion(None, "length")
            said = completion(right(body))
            said.body["usage"]["completion_tokens_details"] = {"reasoning_tokens": 5}
            return said
        if next(arrivals) == 0:  # the first stays in flight
            return release.wait(300) and right(body)
        return Response({"error": "Your account has been suspended."}, 403)

    server.answer = answer
    write(
        "  v: [{model: openai:blocked}, {limit: 1}]",
        "parallel: 1",
        "budget: {tokens: 1000}",
    )
    notebook("tiny.ipynb", TWO_STAGES.replace("tiny(limit)", "tiny(limit, defaults={'max_tokens': 50})"))
    long = tmp_path / ("temporary" * 12)
    long.mkdir()
    with start("sweep", "s.yaml", env=os.environ | {"TMPDIR": str(long)}) as sweep:
        try:
            early = next(line for line in sweep.stdout if line.startswith("note"))
        finally:
            release.set()
        later, errors = sweep.stdout.read(), sweep.stderr.read()
    assert "Stopping." in early and "suspended" in early
    assert "1 of 2 jobs failed" in errors
    assert [body["model"] for body in server.requests] == ["blocked"] * 2 + ["m"] * 3
    assert "its cap grows to 32,768" in later
    assert "5 requests and 115 of 1,000 tokens, of which 10 went on reasoning" in later


def test_a_judge_that_refuses_its_key_is_asked_once_and_measures_nothing(server):
    def judged(task, reply, ask):
        return bl.Grade(bl.Status.CORRECT, ask(reply.text, model="openai:judge").text)

    server.answer = lambda body: Response({}, 401) if body["model"] == "judge" else right(body)
    frame = bl.run(direct, tiny(grader=judged), "openai:m", concurrency=1, out="run")
    assert list(frame.status) == ["not measured"] * 3
    assert all("HTTP 401" in detail for detail in frame.detail)
    assert Counter(body["model"] for body in server.requests) == {"m": 3, "judge": 1}
