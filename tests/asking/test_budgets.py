"""Budgets in dollars, and what a run says of its cost."""

import json
from pathlib import Path

import pytest
import sweeps
from commands import benchlib_here, flags
from loopback import Response, completion
from tiny import go, tiny

import benchlib as bl
from benchlib import compare
from benchlib.asking import prices as pricing
from benchlib.asking.budget import Account
from benchlib.showing import costs

MODEL = "openai:gpt-4o"


def for_a_cent(body):
    reply = completion(f"(A), for {hash(json.dumps(body))}")
    reply.body["usage"] = {"prompt_tokens": 2000, "completion_tokens": 500}
    return reply


@pytest.mark.slow
def test_a_budget_stops_a_command_with_a_report_and_a_larger_one_finishes_it(server):
    server.answer = for_a_cent
    sweeps.notebook()
    command = ["run", "tiny.ipynb", *flags(model=MODEL, limit=5, concurrency=1), "--out", "run", "--budget"]
    stopped = benchlib_here(*command, "$0.04", fails=True)
    assert stopped.returncode == 3 and "The budget of $0.040 is spent" in stopped.stdout
    assert len(server.requests) == 4 and bl.results("run").score.count() == 2
    assert "$0.040]" in stopped.stderr  # the progress bar
    assert "Cost: $0.040 for 4 requests" in Path("run/report.html").read_text()
    assert "Cost: $0.10 for 10 requests, at the prices of genai-prices" in benchlib_here(*command, 1).stdout
    assert len(server.requests) == 10 and bl.results("run").score.notna().all()


def test_a_budget_needs_a_price_and_usage(server, monkeypatch, caplog):
    sweeps.notebook()
    refused = benchlib_here("run", "tiny.ipynb", "--budget", 5, fails=True)
    assert "No price is known for openai:m" in refused.stderr and not server.requests
    monkeypatch.setenv(pricing.VARIABLE, "{openai:m: {input: 1, output: 2}}")
    server.answer = lambda body: Response(completion("1").body | {"usage": None})
    go(count=9, budget=5, concurrency=1, out="run")
    assert "openai:m reports no usage" in caplog.text and len(server.requests) == 1
    assert "for at least $0.00" in Account(Path("run")).summary()


@pytest.mark.parametrize(
    "flag", [("--budget", "-1"), ("--budget", "nan"), ("--budget", "x"), ("--prices", "{a}")]
)
def test_a_wrong_amount_is_refused_at_once(flag, monkeypatch):
    monkeypatch.setenv(pricing.VARIABLE, "")  # so that the command's value is undone
    assert "Error" in benchlib_here("run", "blink", *flag, fails=True).stderr
    assert not Path("runs").exists()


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
    bench = tiny(2)
    for out in ("a", "b"):
        bl.run(staged, bench, MODEL, out=out)
    assert costs.sentence([Path("a")]).startswith(
        "Cost: at least $0.020 (no price for openai:own) for 4 requests"
    )
    assert "Earlier runs paid $0.020 of it" in costs.sentence([Path("b")])
    assert compare.cost("a", "b").cost_at_least.sum() == pytest.approx(0.02)
