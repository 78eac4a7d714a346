"""Token caps that a server refuses, or reports as an error."""

from dataclasses import replace

import pytest
from loopback import Response, completion, error
from tiny import go, right, tiny

import benchlib as bl

PROMPT = 700  # tokens
# Errors of servers whose context is too small, with whether their numbers give the exact room.
CONTEXT = {
    "sum": (
        "The maximum context length is {window} tokens. However, you requested {total} tokens "
        "({prompt} in the messages, {cap} in the completion).",
        True,
    ),
    "difference": (
        "'max_tokens' or 'max_completion_tokens' is too large: {cap}. The maximum context length is {window} "
        "tokens and your request has {prompt} input tokens ({cap} > {window} - {prompt}).",
        True,
    ),
    "passed": (
        "You passed {prompt} input tokens and requested {cap} output tokens. The context length is only "
        "{window} tokens.",
        True,
    ),
    "plus": ("input length and `max_tokens` exceed context limit: {prompt} + {cap} > {window}", True),
    "tgi": (
        "Input validation error: `inputs` tokens + `max_new_tokens` must be <= {window}. "
        "Given: {prompt} `inputs` tokens and {cap} `max_new_tokens`",
        True,
    ),
    "total": (
        "Too many for the maximum context length of {window:,} tokens. You requested a total of {total:,} "
        "tokens: {prompt} tokens from the input messages and {cap:,} tokens for the completion.",
        True,
    ),
    "minute": ("Request too large on tokens per min (TPM): Limit {window}, Requested {total}.", True),
    "at least": (
        "The maximum context length is {window} tokens. However, you requested {cap} output tokens and your "
        "prompt contains at least {least} input tokens.",
        False,
    ),
    "window only": ("max_tokens={cap} does not fit in max_model_len={window}.", False),
    "no numbers": ("The request exceeds the available context size.", False),
}
LIMITS = {
    "at most": "max_tokens is too large: {cap}. This model supports at most 8192 completion tokens.",
    "greater": "Error code: 400 - max_tokens: {cap} > 8192, the most output tokens for model-3-5-20241022",
    "range": "Invalid max_tokens value, the valid range is [1, 8192]",
    "exclusive": "maxOutputTokens is {cap} but the supported range is from 1 (inclusive) to 8193 (exclusive)",
    "pydantic": "max_tokens: Input should be less than or equal to 8192",
}
RAN_OUT = "Could not finish the message because max_tokens or model output limit was reached."


def bench(count=3):
    """Its prompts are about as long as the server says."""
    short = tiny(count, defaults={"max_tokens": 2048})
    tasks = [replace(task, fields={"question": task.fields["question"] + " so" * PROMPT}) for task in short]
    return replace(short, tasks=tasks)


def caps_sent(server):
    return [body["max_tokens"] for body in server.requests]


def needing(tokens, body):
    if body["max_tokens"] < tokens:
        return completion(None, "length", reasoning_content="Hm.")
    return right(body)


def with_context(kind, window, needs=1, prompt=PROMPT):
    def answer(body):
        cap = body["max_tokens"]
        if prompt + cap <= window:
            return needing(needs, body)
        sizes = {"cap": cap, "prompt": prompt, "total": prompt + cap, "least": max(1, window - cap + 1)}
        return error(429 if kind == "minute" else 400, CONTEXT[kind][0].format(window=window, **sizes))

    return answer


@pytest.mark.parametrize(
    ("kind", "window", "needs"),
    [*((kind, 8192, 6600) for kind in CONTEXT), ("sum", 2048, 1100)],
)
def test_our_cap_is_lowered_to_fit_the_context(kind, window, needs, server, caplog):
    server.answer = with_context(kind, window, min(needs, window // 2) if kind == "no numbers" else needs)
    assert go(bench=bench(), concurrency=1, out="a").score.eq(1).all()
    assert caplog.text.count("has no room") == 1
    last = bl.calls("a").options.iloc[-1]["max_tokens"]
    assert last == window - PROMPT or not CONTEXT[kind][1]
    paid = len(server.requests)
    assert go(bench=bench(), out="b").score.eq(1).all() and len(server.requests) == paid


@pytest.mark.parametrize("kind", LIMITS)
def test_a_models_output_limit_is_remembered(kind, server):
    def answer(body):
        cap = body["max_tokens"]
        return error(400, LIMITS[kind].format(cap=cap)) if cap > 8192 else needing(7000, body)

    server.answer = answer
    assert go(bench=bench(), concurrency=1).score.eq(1).all()
    assert caps_sent(server) == [2048, 32768, 8192, 8192, 8192] or kind == "exclusive"  # that one is halved


def test_a_reply_that_the_stated_room_cuts_is_truncated(server):
    server.answer = with_context("sum", 8192, needs=10_000)
    assert go(bench=bench(1)).status[0] == "truncated" and len(server.requests) == 3


def test_a_reply_that_a_guessed_cap_cuts_is_not_measured(server):
    server.answer = with_context("no numbers", 8192, needs=6600)
    with pytest.raises(bl.BenchlibError, match=r"No request succeeded.*context is full"):
        go(bench=bench(1))
    assert caps_sent(server) == [2048, 32768, 16384, 8192, 4096]


@pytest.mark.parametrize(
    "refusal",
    [
        with_context("sum", 4096, prompt=5000)({"max_tokens": 2048}),
        with_context("tgi", 4096, prompt=5000)({"max_tokens": 2048}),
        error(400, "prompt is too long: 5000 tokens > 4096 maximum"),
        error(400, "Your input exceeds the context window of this model."),
        error(400, "The input (5000 tokens) is longer than the model's context length (4096 tokens)."),
        error(400, "The request exceeds the available context size.", type="exceed_context_size_error"),
    ],
    ids=range(6),
)
def test_prompts_that_are_too_long_fail_alone_and_once(refusal, server):
    server.answer = lambda body: refusal if right(body) != "7" else "7"
    frame = go(bench=bench(8), concurrency=1)
    assert frame.status.tolist() == ["not measured"] * 7 + ["correct"] and len(server.requests) == 8
    assert "too long" in frame.detail[0]


def test_a_users_cap_never_moves(server):
    server.answer = with_context("sum", 4096)
    with pytest.raises(bl.BenchlibError, match="A smaller max_tokens may fit"):
        go(bench=bench(1), max_tokens=4000)
    with pytest.raises(bl.BenchlibError, match="refuses your max_tokens"):
        go(bench=bench(1), max_tokens=5000)
    assert caps_sent(server) == [4000, 5000]


def test_an_error_that_says_the_output_limit_was_reached(server):
    server.answer = lambda body: error(400, RAN_OUT) if body["max_tokens"] < 7000 else right(body)
    assert go(bench=bench(), concurrency=1).score.eq(1).all()
    assert caps_sent(server) == [2048, 32768, 32768, 32768]
    assert go(bench=bench(), max_tokens=100).status.eq("truncated").all()


@pytest.mark.parametrize(
    ("usage", "output", "reasoning"),
    [
        ({"total_tokens": 18}, 7, None),
        ({"total_tokens": 118}, 107, 100),
        ({"total_tokens": 18, "completion_tokens_details": {"reasoning_tokens": 5}}, 7, 5),
        ({"total_tokens": 118, "completion_tokens_details": {"reasoning_tokens": 100}}, 107, 100),
        ({"total_tokens": 118, "completion_tokens": None, "completion_tokens_details": None}, 107, 107),
    ],
    ids=["none", "gemini", "openai", "xai", "only thought"],
)
def test_reasoning_tokens_count_as_output(usage, output, reasoning, server):
    body = completion("0").body
    server.answer = lambda _: Response({**body, "usage": {**body["usage"], **usage}})
    replies = []
    bl.run(lambda task, ask: replies.append(ask("Say 0")) or replies[0], tiny(1), "openai:m")
    assert (replies[0].output_tokens, replies[0].reasoning_tokens) == (output, reasoning)
