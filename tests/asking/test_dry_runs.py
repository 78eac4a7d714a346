"""What a dry run says that a run will cost."""

import json
import re
from pathlib import Path

import pytest
from commands import benchlib, flags
from loopback import completion, images_of, prompt_of

import benchlib as bl
from benchlib.sweep import tokens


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
