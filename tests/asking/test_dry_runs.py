"""What a dry run says that a run will cost."""

import json
import re
from pathlib import Path

import pytest
import sweeps
from batch_server import BatchServer
from commands import benchlib_here, flags
from loopback import completion, error
from tiny import go, tiny

import benchlib as bl
from benchlib.asking import dry_run, tokens

ONE_STAGE = sweeps.TWO_STAGES.rpartition("def ")[0]
ONE_STAGE += """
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


def dry_run_of(source, *arguments):
    sweeps.notebook("tiny.ipynb", source)
    return benchlib_here("run", "tiny.ipynb", *arguments, "--dry-run").stdout


@pytest.mark.slow
def test_the_top_holds_for_any_reasoning_model_and_a_pilot_leaves_out_its_cut_replies(server, monkeypatch):
    monkeypatch.setenv("BENCHLIB_PRICES", "{openai:m: {input: 1, output: 10}}")
    server.answer = reasoner
    _, top = dollars(dry_run_of(ONE_STAGE, *flags(limit=30)), "Cost still to pay")
    assert top >= 30 * (0.2003 + 0.0013) and not server.requests
    go(bench=tiny(6, defaults={"max_tokens": 100}))
    low, high = dollars(dry_run_of(ONE_STAGE, *flags(limit=30)), "Cost still to pay")
    assert low <= 24 * 0.2003 <= high <= 1.3 * low


@pytest.mark.slow
def test_replies_under_other_options_are_a_pilot_and_an_open_batch_is_not_still_to_pay(monkeypatch):
    with BatchServer() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        go("openai:gpt-4o", count=7, temperature=0)
        server.refusals["poll"] = error(400, "Not now.")
        with pytest.raises(bl.BenchlibError, match="cannot collect"):
            go("openai:gpt-4o", bench=tiny(7, defaults={"max_tokens": 100}), batch=True)
        output = dry_run_of(ONE_STAGE, *flags(model="openai:gpt-4o", limit=7), "--batch")
    assert "2 requests are still to be made" in output and "5 more are in open batches" in output
    low, high = dollars(output, "Cost still to pay")
    assert low <= 2 * (11 * 2.5 + 7 * 10) / 2e6 <= high <= 1.3 * low and server.sizes == [5]


@pytest.mark.slow
def test_a_dry_run_needs_no_key_writes_nothing_and_names_an_unknown_price():
    output = dry_run_of(sweeps.TWO_STAGES, *flags(model="openai:gpt-4o", coder="openai:own", limit=3))
    assert "3 requests are still to be made" in output and "About 3 more" in output
    assert re.search(r"genai-prices \d", output)
    assert "No price is given for openai:own" in output
    low, high = dollars(output, "Cost still to pay")
    assert 0 < low < high and not Path("runs").exists()


def test_a_pilot_narrows_the_range_round_the_length_of_real_replies(shared):
    paths = sorted((shared / "blink" / "eval" / "saved_outputs" / "GPT4o").glob("*.json"))
    rows = [(path.stem, row) for path in paths for row in json.loads(path.read_text())["val"]]
    replies = [dry_run.Seen(500, len(row["full_prediction"]) // 4 + 1, 400, name) for name, row in rows]
    wanted = [{"guess": one.guess, "category": one.category} for one in replies]
    estimates = list(dry_run.narrowed(wanted, replies[:: len(replies) // 20]))
    for side in ("input", "output"):
        low, high = tokens.total(one[side] for one in estimates)
        assert low <= sum(getattr(one, side) for one in replies) <= high <= 4 * low
