"""Failures that look like results."""

import json
import os
import signal
import threading
from pathlib import Path

import pytest
from loopback import RESET, Loopback, Response, completion, error, images_of
from tiny import go, picture, right, tiny

import benchlib as bl
from benchlib.asking.server_errors import Failure
from benchlib.runs import frames

PAGE = "<!DOCTYPE html><style>p {}</style><body><p>This request violates our usage policy.</p></body>"
DAILY = [{"violations": [{"quotaId": "GenerateRequestsPerDayPerProject"}]}, {"retryDelay": "8s"}]
BLOCKED = {
    "resource": error(403, "Your resource has been blocked: its behavior may violate our content policy."),
    "account": error(400, "Your account was flagged for violating the usage policy."),
    "because": error(403, "The request was denied because your organization is suspended (content policy)."),
    "active": error(403, "We have suspended this API key, since prompts broke our usage policy."),
    "code": error(400, "See our usage policies.", code="account_deactivated"),
    "accused": error(400, "This API key was used for prompts that violate our usage policy."),
    "no subject": error(403, "This may violate our content policy.", code="Forbidden"),
    "page": Response(PAGE, 403),
    "page 400": Response(PAGE, 400),
    "page 200": Response(PAGE),
    "proxy": error(403, "Request blocked by the corporate usage policy.", code=403),
}
REFUSALS = {
    "code": error(403, code="content_policy_violation"),
    "threat": error(400, "Rejected. Your account may be suspended.", code="content_policy_violation"),
    "openai": error(400, "Invalid prompt: your prompt was flagged as potentially violating our policy."),
    "anthropic": error(400, "Output blocked by content filtering policy"),
    "alibaba": error(400, "Input data may contain inappropriate content.", code="data_inspection_failed"),
    "in a 200": error(200, "The output was blocked.", code="content_filter"),
}
UNLISTED = {
    "flagged": error(400, "The user message was flagged."),
    "bare": error(400, "Content policy violation."),
    "limit": error(400, "The output token limit was reached before any text."),
}


def routed(response):
    """As OpenRouter passes an error on."""
    raw = json.dumps(response.body)
    return error(response.status, "Provider returned error", code=response.status, metadata={"raw": raw})


def script(*answers):
    answers = iter(answers)
    return lambda body: next(answers, None) or right(body)


def for_first_task(response):
    return lambda body: response if right(body) == "0" else right(body)


def cached():
    return list(Path("cache").glob("v1/replies/*/*.json"))


STOPS = {
    "terminated": (error(429, "Your access was terminated."), "access was terminated"),
    "per day": (Response([error(429, "Quota exceeded. Retry in 8s.", details=DAILY).body], 429), "spent"),
    "daily": (error(429, "Rate limit exceeded: free-models-per-day"), "spent"),
    "usage": (error(400, "You have reached your specified API usage limits."), "spent"),
    "routed": (routed(error(429, "Gone.", code="insufficient_quota")), "Gone.*spent"),
    "blind 500": (error(500, "image input is not supported - hint: provide the mmproj"), "takes no images"),
    "blind 400": (error(400, "m is not a multimodal model"), "takes no images"),
    "blind 404": (error(404, "No endpoints found that support image input"), "takes no images"),
}


@pytest.mark.parametrize("kind", STOPS)
def test_a_failure_of_the_account_or_the_server_stops_the_run_and_is_not_cached(kind, server):
    response, told = STOPS[kind]
    server.answer = lambda body: response
    with pytest.raises(bl.BenchlibError, match=told) as raised:
        go(bench=tiny(20, [picture()]), concurrency=1)
    assert len(server.requests) == 1 and not cached() and "<" not in str(raised.value)


@pytest.mark.parametrize("kind", BLOCKED)
def test_a_blocked_account_or_a_block_page_stops_the_run_and_is_no_refusal(kind, server, monkeypatch):
    monkeypatch.setenv("BENCHLIB_RETRIES", "0")
    server.answer = lambda body: BLOCKED[kind]
    with pytest.raises(bl.BenchlibError, match="polic") as raised:
        go(count=20, concurrency=1)
    assert len(server.requests) <= 5 and not cached() and "<" not in str(raised.value)


@pytest.mark.parametrize("kind", UNLISTED)
def test_a_wording_that_is_not_in_the_table_is_never_scored(kind, server):
    server.answer = for_first_task(UNLISTED[kind])
    assert go(count=2).status.tolist() == ["not measured", "correct"] and len(cached()) == 1


@pytest.mark.parametrize("kind", [*REFUSALS, "routed"])
def test_one_tasks_moderation_error_stays_a_refusal(kind, server):
    server.answer = for_first_task(REFUSALS.get(kind) or routed(REFUSALS["openai"]))
    for out in "ab":
        assert go(count=2, concurrency=1, out=out).status.tolist() == ["refused", "correct"]
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    "response",
    [
        error(429, "Limit: 10 requests per minute. Upgrade for a higher daily limit."),
        error(429, "Your key is blocked by the rate limiter."),
        error(429, "Usage limit hit, retry in 10ms."),
        error(429, "See your plan and billing.", details=[{"quotaId": "RequestsPerMinute"}]),
        error(500, "Could not fetch the image."),
    ],
    ids=range(5),
)
def test_a_passing_failure_does_not_stop_the_run(response, server):
    server.answer = script(response)
    assert go(bench=tiny(1, [picture()])).score[0] == 1


@pytest.mark.parametrize(
    ("fields", "seconds"),
    [
        ({"message": "Busy", "details": [{"retryDelay": "8s"}]}, 8),
        ({"message": "Please retry in 8.5s."}, 8.5),
        ({"message": "Try again in 1m30.5s. Visit 3 sites"}, 90.5),
        ({"message": "Try again in 250ms."}, 0.25),
        ({"message": "Please retry after 20 seconds."}, 20),
        ({"message": "Try again later. Request 12s3"}, None),
        ({"message": "Try again after 2026-01-01"}, None),
    ],
    ids=range(7),
)
def test_the_wait_in_a_body(fields, seconds):
    assert Failure(429, {"error": fields}).wait == seconds


@pytest.mark.parametrize(
    "response",
    [
        error(429, headers={"Retry-After": "300"}),
        error(429, headers={"retry-after-ms": "300000"}),
        routed(error(429, "Retry in 300s.")),
    ],
    ids=["seconds", "milliseconds", "body"],
)
def test_a_wait_is_honoured(response, server, monkeypatch):
    waits, wait = [], threading.Event.wait

    def skip_long_waits(event, timeout=None):
        return waits.append(timeout) if (timeout or 0) > 100 else wait(event, timeout)

    monkeypatch.setattr(threading.Event, "wait", skip_long_waits)
    server.answer = script(response)
    assert go().score[0] == 1 and [round(seconds) for seconds in waits] == [300]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("field", ["reasoning", "reasoning_content"])
def test_an_answer_filed_as_reasoning_is_not_measured_but_kept(field, stream, server, caplog):
    server.answer = for_first_task(completion(None, **{field: "It is 0."}))
    frame = go(count=2, concurrency=1, stream=stream, out="run")
    assert frame.status.tolist() == ["not measured", "correct"] and "reasoning parser" in caplog.text
    assert "It is 0." in Path("run/calls.jsonl").read_text() and len(cached()) == 1


@pytest.mark.parametrize(
    "response",
    [
        completion([{"type": "thinking", "thinking": [{"text": "Hm"}]}, {"type": "text", "text": "0"}]),
        completion("0", reasoning_details=[{"type": "reasoning.text", "text": "Hm"}, {"data": "sealed"}]),
    ],
    ids=["parts", "details"],
)
def test_reasoning_in_parts(response, server):
    server.answer = script(response)
    assert go()[["score", "reasoning"]].values.tolist() == [[1, "Hm"]]


@pytest.mark.parametrize(
    "answers",
    [(None, completion("7", None)), (completion("```python\ndef f(", None),), (completion("It is", None),)],
    ids=["later", "first code", "first prose"],
)
def test_half_a_reply_is_asked_again(answers, server):
    server.answer = script(*answers)
    assert go(count=2, concurrency=1).score.eq(1).all() and len(server.requests) == 3


def test_a_server_that_never_gives_a_finish_reason_costs_one_more_request(server):
    server.answer = lambda body: completion(right(body), None)
    for out in "aab":
        assert go(count=3, concurrency=1, out=out).score.eq(1).all() and len(server.requests) == 4
        assert "gives no finish reasons" in frames.manifest(out)["notes"][0]


def refused(response):
    return {"reply": {"text": "", "finish": "refusal"}, "received": Failure(403, response.body).fields}


def replied(text, finish="stop", dropped=(), **more):
    return {"reply": {"text": text, "finish": finish, **more}, "dropped": dropped}


WRONG_ENTRIES = {
    **{name: refused(BLOCKED[name]) for name in ("resource", "account", "code", "page")},
    "misfiled": replied("", reasoning="It is 0."),
    "half": replied("7", None),
}
RIGHT_ENTRIES = {
    **{f"refusal {name}": refused(REFUSALS[name]) for name in ("code", "openai")},
    "cut": replied("", "length", reasoning="Hm"),
    "only thought": replied("", reasoning="Hm", raw="<think>Hm</think>"),
    "uncapped": replied("7", dropped=["max_tokens"], output_tokens=5000),
}


@pytest.mark.parametrize("kind", [*WRONG_ENTRIES, *RIGHT_ENTRIES])
def test_only_wrong_entries_in_the_cache_are_asked_again(kind, server):
    server.answer = right
    go(count=2, out="a")
    [path] = [path for path in cached() if "Say 0" in path.read_text()]
    path.write_text(json.dumps(json.loads(path.read_text()) | (WRONG_ENTRIES | RIGHT_ENTRIES)[kind]))
    is_wrong = kind in WRONG_ENTRIES
    assert go(count=2, concurrency=1, out="b").score[0] == int(is_wrong)
    assert len(server.requests) == (3 if is_wrong else 2)


@pytest.mark.parametrize(
    ("away", "concurrency"),
    [(error(404, "No model m."), 1), (error(503, "Loading model"), 1), (error(502), 2), (RESET, 2)],
    ids=["404", "503", "502", "reset"],
)
def test_a_server_that_reloads_is_waited_for(away, concurrency, server, monkeypatch, caplog):
    monkeypatch.setenv("BENCHLIB_BACKOFF", "0.002")
    server.answer = lambda body: away if 4 < len(server.requests) < 25 else right(body)
    assert go(count=10, concurrency=concurrency).score.eq(1).all()
    assert caplog.text.count("Waiting for it") == 1


def test_a_server_that_goes_away_is_waited_for_up_to_a_limit(monkeypatch, caplog):
    def last_answer(body):
        leaving.shutdown()
        leaving.server_close()
        return Response(completion(right(body)).body, headers={"Connection": "close"})

    monkeypatch.setenv("BENCHLIB_RETRIES", "1")
    monkeypatch.setenv("BENCHLIB_PATIENCE", "0.2")
    with Loopback(last_answer) as leaving, pytest.raises(bl.BenchlibError, match="Cannot reach"):
        go(f"openai:m@{leaving.url}", count=3, concurrency=1, out="run")
    assert "BENCHLIB_PATIENCE" in caplog.text

    monkeypatch.setenv("BENCHLIB_PATIENCE", "60")
    back = []
    with Loopback(last_answer, leaving.server_port) as leaving:
        monkeypatch.setattr(
            "benchlib.asking.progress.say",
            lambda text: "Waiting" in text and back.append(Loopback(right, leaving.server_port).__enter__()),
        )
        assert go(f"openai:m@{leaving.url}", count=3, concurrency=1, out="run").score.eq(1).all()
    back[0].__exit__()


def test_ctrl_c_ends_the_wait(server, monkeypatch):
    def interrupt(text):
        os.kill(os.getpid(), signal.SIGINT)

    monkeypatch.setenv("BENCHLIB_PATIENCE", "3600")
    monkeypatch.setattr("benchlib.asking.progress.say", interrupt)
    server.answer = lambda body: right(body) if len(server.requests) == 1 else error(404)
    with pytest.raises(KeyboardInterrupt):
        go(count=3, concurrency=1, out="run")
    assert bl.results("run").score.count() == 1


@pytest.mark.parametrize(
    ("kind", "ignored"), [("anthropic", ["reasoning_effort", "seed"]), ("ollama", []), ("openai", [])]
)
def test_options_that_a_server_ignores_are_noted(kind, ignored, server):
    for out in ("asked", "cached"):
        go(f"{kind}:m@{server.url}", reasoning_effort="low", seed=1, top_k=5, out=out)
        notes = frames.manifest(out)["notes"]
        assert sorted(note.split("ignores ")[1].split(",")[0] for note in notes) == ignored


@pytest.mark.parametrize(
    "response",
    [
        error(400, "At most 1 image(s) may be given."),
        error(500, "this model only supports one image while more than one image requested"),
    ],
    ids=["400", "500"],
)
def test_a_server_that_takes_one_image(response, server, caplog):
    def experiment(task, ask):
        return ask(task.fields["question"], *[picture()] * (1 if task.id in ("t0", "t9") else 2))

    server.answer = lambda body: response if len(images_of(body)) > 1 else right(body)
    frame = bl.run(experiment, tiny(10), "openai:m", concurrency=1)
    assert frame.score.dropna().tolist() == [1, 1] and len(server.requests) == 10
    assert "join=true" in caplog.records[0].message


@pytest.mark.parametrize(
    ("form", "response"),
    [("WebP", error(400, "Failed to load image")), ("GIF", error(500, "image: unknown format"))],
    ids=["webp", "gif"],
)
def test_a_refused_format_is_named_and_png_can_be_sent(form, response, server):
    server.answer = lambda body: right(body) if images_of(body)[0].startswith("data:image/png") else response
    bench = tiny(1, [picture(form)])
    with pytest.raises(bl.BenchlibError, match=r'WebP or GIF.*image_format="png"'):
        go(bench=bench)
    with pytest.raises(bl.BenchlibError, match="can only be"):
        go(bench=bench, image_format="bmp")
    assert go(bench=bench, image_format="png").score[0] == 1
    assert len(server.requests) == 2 and "image_format" not in server.requests[1]
