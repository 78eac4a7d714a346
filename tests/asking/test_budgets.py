"""Budgets in dollars, and what a run says of its cost."""

import json
from pathlib import Path

import pytest
import sweeps
from batch_server import BatchServer
from commands import benchlib, benchlib_here, flags
from loopback import completion

import benchlib as bl
from benchlib import compare
from benchlib.asking import prices as pricing
from benchlib.showing import costs

MODEL = "openai:gpt-4o"


def for_a_cent(body):
    reply = completion(f"(A), for {hash(json.dumps(body))}")
    reply.body["usage"] = {"prompt_tokens": 2000, "completion_tokens": 500}
    return reply


def test_a_budget_stops_a_run_with_a_report_and_a_larger_one_finishes_it(server):
    server.answer = for_a_cent
    command = ["run", "blink", *flags(model=MODEL, limit=20, concurrency=2), "--out", "run", "--budget"]
    stopped = benchlib(*command, "0.10", fails=True)
    assert stopped.returncode == 3 and "The budget of $0.10 is spent" in stopped.stdout
    made = len(server.requests)
    assert 10 <= made <= 11 and bl.results("run").score.notna().sum() == made
    assert f"${made / 100:.2f}]" in stopped.stderr  # the progress bar
    assert f"Cost: ${made / 100:.2f} for {made} requests" in Path("run/report.html").read_text()

    assert benchlib(*command, "$0.10", fails=True).returncode == 3 and len(server.requests) == made
    assert "Cost: $0.20 for 20 requests, at the prices of genai-prices" in benchlib(*command, "1").stdout
    assert len(server.requests) == 20 and bl.results("run").score.notna().all()


def test_a_budget_needs_a_price_and_usage(server):
    sweeps.notebook()
    command = ["run", "tiny.ipynb", *flags(limit=20), "--budget", "5"]
    assert "No price is known for openai:m" in benchlib(*command, fails=True).stderr
    assert not server.requests

    def without_usage(body):
        reply = completion("1")
        del reply.body["usage"]
        return reply

    server.answer = without_usage
    stopped = benchlib(*command, "--prices", "{openai:m: {input: 1, output: 2}}", fails=True)
    assert "openai:m reports no usage" in stopped.stdout and len(server.requests) <= 2
    assert "for at least $0.00" in stopped.stdout


@pytest.mark.parametrize(
    "flag", [("--budget", "-1"), ("--budget", "nan"), ("--budget", "x"), ("--prices", "{a}")]
)
def test_a_wrong_amount_is_refused_at_once(flag, monkeypatch):
    monkeypatch.setenv(pricing.VARIABLE, "")  # so that the command's value is undone
    assert "Error" in benchlib_here("run", "blink", *flag, fails=True).stderr
    assert not Path("runs").exists()


@pytest.mark.parametrize("batch", [False, True])
def test_a_sweep_keeps_one_budget_in_dollars(monkeypatch, batch):
    def write(usd):
        Path("sweep.yaml").write_text(
            f"parameters: {{notebook: tiny.ipynb, limit: 10, model: {MODEL}}}\ngrid: {{coder: [openai:a, openai:b]}}\n"
            f"budget: {{usd: {usd}}}\nbatch: {batch}\nreport: none\nprices:\n"
            + "".join(f"  {model}: {{input: 2.5, output: 10}}\n" for model in (MODEL, "openai:a", "openai:b"))
        )

    sweeps.notebook()
    with BatchServer(for_a_cent) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        answered = server.batched if batch else server.requests
        write(0.15)
        stopped = benchlib("sweep", "sweep.yaml", fails=True)
        assert stopped.returncode == 3 and "of $0.15." in stopped.stdout
        assert 15 <= len(answered) <= (16 if batch else 18)
        write(5)
        assert "for $0.30 of $5.00" in benchlib("sweep", "sweep.yaml").stdout
    assert len(answered) == len(server.requests) + sum(server.sizes) == 30
    assert bl.results("runs").score.notna().all()


def test_a_budget_of_tokens_is_refused_in_batches():
    Path("sweep.yaml").write_text("parameters: {notebook: blink}\nbatch: true\nbudget: {tokens: 9}\n")
    assert "batches cannot keep a budget of tokens" in benchlib_here("sweep", "sweep.yaml", fails=True).stderr


def test_prices_follow_the_name_and_the_users_win():
    million = pricing.Usage(1_000_000, 0)
    assert pricing.dollars(MODEL, million, {}) == 2.5
    assert pricing.dollars(MODEL, million._replace(details={"cached_tokens": 1_000_000}), {}) == 1.25
    assert pricing.dollars(MODEL, million, {MODEL: {"input": 7, "output": 0}}) == 7
    for known in ("anthropic:claude-sonnet-4-5", "gemini:gemini-2.5-flash", "openrouter:openai/gpt-4o"):
        assert pricing.dollars(known, pricing.Usage(1000, 1000), {}) > 0
    for unknown in ("openai:my-own", "ollama:gpt-4o", "python:f"):
        assert pricing.dollars(unknown, million, {}) is None
    assert [pricing.text(amount) for amount in (0, 0.00421, 0.0999, 1234.5)] == [
        "$0.00",
        "$0.0042",
        "$0.10",
        "$1,234.50",
    ]


def test_a_cost_says_what_it_lacks_and_what_earlier_runs_paid(server):
    def staged(task, ask):
        return ask(ask(task.id).text, model="openai:own")

    server.answer = for_a_cent
    bench = bl.load("blink", limit=2)
    for out in ("a", "b"):
        bl.run(staged, bench, MODEL, out=out)
    assert costs.sentence([Path("a")]).startswith(
        "Cost: at least $0.020 (no price for openai:own) for 4 requests"
    )
    assert "Earlier runs paid $0.020 of it" in costs.sentence([Path("b")])
    assert compare.cost("a", "b").cost_at_least.sum() == pytest.approx(0.02)
