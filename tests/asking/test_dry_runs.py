"""What a dry run says that a run will cost."""

import json
import re
from pathlib import Path

import pytest
import sweeps
from batch_server import BatchServer
from commands import benchlib, flags
from loopback import completion, error, images_of, prompt_of

import benchlib as bl
from benchlib.asking import tokens

ONE_STAGE = """
from tiny import direct
bl.run(direct, tiny(limit, defaults={"max_tokens": 100}), model, out=out)"""


def dollars(output, start):
    [line] = [line for line in output.splitlines() if line.startswith(start)]
    return [float(amount) for amount in re.findall(r"\$([\d.]*\d)", line)]


@pytest.mark.parametrize(
    ("model", "size", "detail", "count"),
    [  # the worked examples in OpenAI's and Anthropic's guides to vision
        ("openai:gpt-4o", (1024, 1024), "high", 765),
        ("openai:gpt-4o", (2048, 4096), "high", 1105),
        ("openai:gpt-4o", (4096, 8192), "low", 85),
        ("openrouter:openai/gpt-4.1-mini", (1024, 1024), None, 1024 * 1.62),
        ("anthropic:claude-sonnet-4-5", (1000, 1000), None, 1334),
    ],
)
def test_images_count_by_size_and_detail(model, size, detail, count):
    assert tokens.of_image(model, size, detail) == pytest.approx((count, count), abs=1)


def test_a_large_photo_counts_in_full_for_a_model_that_is_not_known_to_shrink_it():
    assert tokens.of_image("openai:gpt-9", (4032, 3024), None).high == pytest.approx(14_400, rel=0.01)
    assert tokens.of_image("openai:gpt-9", (4032, 3024), "low").high < 14_400 / 2


def reasoner(body):
    """It needs 20,000 tokens, and is cut by any lower cap."""
    cap = body["max_tokens"]
    reply = completion("(A)") if cap > 20_000 else completion("", "length")
    reply.body["usage"] = {"prompt_tokens": 300, "completion_tokens": min(cap, 20_000)}
    return reply


def test_the_top_holds_for_any_reasoning_model_and_a_pilot_leaves_out_its_cut_replies(server):
    sweeps.notebook("tiny.ipynb", sweeps.TWO_STAGES.rpartition("def ")[0] + ONE_STAGE)
    server.answer = reasoner
    command = ["run", "tiny.ipynb", "--prices", "{openai:m: {input: 1, output: 10}}", "-p", "limit"]
    _, top = dollars(benchlib(*command, 30, "--dry-run").stdout, "Cost still to pay")
    benchlib(*command, 6, "--out", "pilot")
    low, high = dollars(benchlib(*command, 30, "--dry-run").stdout, "Cost still to pay")
    assert low <= 24 * 0.2003 <= high <= 1.3 * low
    assert top >= 30 * (0.2003 + 0.0013)


def test_requests_in_an_open_batch_are_not_still_to_pay(monkeypatch):
    sweeps.notebook("tiny.ipynb", sweeps.TWO_STAGES.rpartition("def ")[0] + ONE_STAGE)
    command = ["run", "tiny.ipynb", *flags(model="openai:gpt-4o", limit=7), "--batch"]
    with BatchServer() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        server.refusals["poll"] = error(400, "Not now.")
        benchlib(*command, fails=True)
        output = benchlib(*command, "--dry-run").stdout
    assert "2 requests are still to be made" in output and "5 more are in open batches" in output
    assert dollars(output, "Cost still to pay")[1] == pytest.approx(
        dollars(output, "5 more")[1] * 2 / 5, abs=0.01
    )
    assert server.sizes == [5]


def test_a_dry_run_needs_no_key_and_writes_nothing():
    output = benchlib("run", "v2t2c", *flags(model="openai:gpt-4o", limit=3), "--dry-run").stdout
    assert "3 requests are still to be made" in output and "About 3 more" in output
    assert "OPENAI_API_KEY" in output and re.search(r"genai-prices [\d.]+ \(last changed 20", output)
    low, high = dollars(output, "Cost still to pay")
    assert 0 < low < high and not Path("runs").exists()


def test_an_unknown_price_is_named_and_never_zero(server):
    output = benchlib("run", "blink", *flags(model="openai:own", limit=2), "--dry-run").stdout
    assert "No price is given for openai:own" in output and "input tokens" in output
    assert "$" not in output and not server.requests


@pytest.mark.slow
def test_a_pilot_narrows_the_range_round_the_cost_of_real_replies(server, shared):
    data = shared / "blink" / "hub"
    files = (shared / "blink" / "eval" / "saved_outputs" / "GPT4o").glob("*.json")
    real = {
        row["idx"]: row["full_prediction"] for file in files for row in json.loads(file.read_text())["val"]
    }
    bench = bl.load("blink", str(data))
    by_request = {}

    def learn(task, ask):
        asking.append(task.id)
        return ask(bench.prompts["question"].format(**task.fields), *task.images)

    def replay(body):
        text = real[by_request.setdefault(hash((prompt_of(body), *images_of(body))), asking[-1])]
        reply = completion(text)
        read = len(prompt_of(body)) // 4 + 425 * len(images_of(body))
        reply.body["usage"] = {"prompt_tokens": read, "completion_tokens": len(text) // 4 + 1}
        return reply

    server.answer, asking = replay, []
    for task in bench:  # one at a time, so that the server learns which request is whose
        bl.run(learn, bl.Benchmark("learn", [task], lambda *_: bl.Grade(bl.Status.WRONG)), "openai:other")
    command = ["run", "blink", *flags(model="openai:gpt-4o", data=data)]
    benchlib(*command, "-p", "limit", 20)
    output = benchlib(*command, "--dry-run").stdout
    resampled = benchlib(*command, "-p", "temperature", 1, "--dry-run").stdout
    assert len(server.requests) == len(bench) + 20
    benchlib(*command, "--out", "whole")

    cost = bl.calls("whole").cost.sum()
    for low, high in dollars(output, "The whole"), dollars(resampled, "Cost still to pay"):
        assert low <= cost <= high <= 3 * low
