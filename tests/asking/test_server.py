import socket
import threading
import time

import pytest
from loopback import RESET, Response, completion, error, prompt_of
from tiny import contents, direct, go, picture, right, tiny

import benchlib as bl
from benchlib.asking.address import SERVERS
from benchlib.runs import frames

KEY = "sk-not/a-real-key-0123456789"
DEFAULTS = {"temperature": 0.8, "top_p": 0.95, "top_k": 20, "max_tokens": 100}


def first(*answers):
    """These answers, then correct ones."""
    script = iter(answers)
    return lambda body: next(script, None) or right(body)


def refusing(*names):
    def answer(body):
        refused = [name for name in names if name in body]
        return error(400, f"Unsupported parameter: '{refused[0]}'.") if refused else right(body)

    return answer


def options_of(body):
    return {name: value for name, value in body.items() if name not in ("model", "messages")}


@pytest.mark.parametrize("kind", SERVERS)
def test_each_kind_of_server_gets_its_own_key(kind, server, monkeypatch):
    variable, _, key = SERVERS[kind]
    monkeypatch.setenv(variable, server.url + "/")
    monkeypatch.setenv("OPENAI_ORG_ID", "org")
    for _, _, name in SERVERS.values():
        monkeypatch.setenv(name or "UNUSED", f"secret-{name}")
    server.answer = right
    row = go(f"{kind}:maker/name:7b").iloc[0]
    assert (row.score, row.model, row.served) == (1, f"{kind}:maker/name:7b", "served-model")
    assert (row.input_tokens, row.output_tokens) == (11, 7)
    plain = [{"model": "maker/name:7b", "messages": [{"role": "user", "content": "Say 0"}]}]
    assert server.requests == plain or kind == "ollama"
    assert server.headers[0]["Authorization"] == (f"Bearer secret-{key}" if key else "Bearer none")
    assert ("OpenAI-Organization" in server.headers[0]) == (kind == "openai")


def test_an_address_in_the_name_gets_only_the_key_that_it_names(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("MINE", "mine\n")
    go(f"openai:a@{server.url}")
    go(f"openai:b@{server.url}#MINE")
    assert [headers["Authorization"] for headers in server.headers] == ["Bearer none", "Bearer mine"]


@pytest.mark.parametrize(
    ("model", "options", "told"),
    [
        ("gpt", {}, "KIND:NAME"),
        ("opnai:m", {}, "Did you mean 'openai'"),
        ("baseline:none", {}, "Unknown baseline"),
        ("openai:m", {"n": 2}, "'n' cannot be set"),
        ("openai:m", {"max_completion_tokens": 2}, "set max_tokens"),
        ("openai:m", {"temperature": "hot"}, "temperature must be"),
        ("openai:m", {"seed": "x"}, "seed must be"),
        ("openai:m", {"samples": 0}, "samples must be"),
        ("openai:m", {"vary": {"score": [1]}}, "Cannot vary"),
        ("openai:m", {"vary": {"color": "red"}}, "list of different"),
    ],
)
def test_mistakes_cost_nothing(model, options, told, server):
    with pytest.raises(bl.BenchlibError, match=told):
        go(model, **options)
    assert not server.requests


def test_a_missing_key_is_named(hosted):
    with pytest.raises(bl.BenchlibError, match="OPENAI_API_KEY"):
        go()
    assert not hosted.requests


def test_one_request_a_sample_with_its_own_seed_and_no_nulls(server):
    go(samples=3, seed=10, temperature=None, top_k=5)
    seeds = {body["seed"] for body in server.requests}
    assert len(seeds) == 3 and 10 in seeds
    assert all(options_of(body).keys() == {"seed", "top_k"} for body in server.requests)


def test_ask_cannot_send_n(server):
    with pytest.raises(bl.BenchlibError, match="'n' cannot be set"):
        bl.run(lambda task, ask: ask("Hi", n=3), tiny(), "openai:m")


def test_greedy_requests_leave_out_the_sampling_defaults(server):
    go(bench=tiny(1, defaults=DEFAULTS), temperature=0)
    assert options_of(server.requests[0]) == {"temperature": 0, "max_tokens": 100}


def test_a_refused_default_is_dropped_told_once_and_recorded(server, caplog):
    server.answer = refusing("top_k", "temperature")
    frame = go(bench=tiny(5, defaults=DEFAULTS), concurrency=1, out="run")
    assert frame.score.eq(1).all() and len(server.requests) == 5 + 2
    assert caplog.text.count("refuses top_k") == 1
    assert sum("refuses" in note for note in frames.manifest("run")["notes"]) == 2
    call = bl.calls("run").iloc[-1]
    assert (call.dropped, call.options) == (["temperature", "top_k"], {"top_p": 0.95, "max_tokens": 100})


@pytest.mark.parametrize("cached", [False, True])
def test_a_refused_option_of_the_users_stops_the_run(cached, server):
    server.answer = refusing("temperature")
    if cached:
        go(bench=tiny(defaults=DEFAULTS))
    with pytest.raises(bl.BenchlibError, match="refuses your temperature"):
        go(bench=tiny(defaults=DEFAULTS), temperature=0.8, out="run")


def test_a_request_that_an_error_quotes_is_not_read_as_the_complaint(server):
    def answer(body):
        quoted = [{"loc": ["body", "top_k"], "msg": "Extra input", "input": [body, "content policy"]}]
        return Response({"detail": quoted}, 422) if "top_k" in body else right(body)

    server.answer = answer
    assert go(bench=tiny(1, defaults=DEFAULTS), temperature=0.5).score[0] == 1
    assert options_of(server.requests[-1]) == {"temperature": 0.5, "top_p": 0.95, "max_tokens": 100}


def test_openai_gets_max_completion_tokens(hosted, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    go(max_tokens=9)
    assert options_of(hosted.requests[0]) == {"max_completion_tokens": 9}


def test_another_server_gets_max_completion_tokens_if_it_asks(server):
    server.answer = first(error(400, "'max_tokens' is not supported. Use 'max_completion_tokens' instead."))
    go(count=2, max_tokens=9, concurrency=1)
    assert list(map(options_of, server.requests)) == [{"max_tokens": 9}, *[{"max_completion_tokens": 9}] * 2]


@pytest.mark.parametrize(
    "answer",
    [
        completion("0", reasoning="Hm"),
        completion("0", reasoning_content="Hm", refusal=None),
        completion("<think>Hm</think>0"),
        completion("Hm</think>0"),
        completion([{"type": "text", "text": "0"}], reasoning="Hm"),
    ],
)
def test_reasoning_is_not_the_answer(answer, server):
    server.answer = first(answer)
    for out in ("asked", "cached"):
        row = go(out=out).iloc[0]
        assert (row.score, row.reasoning) == (1, "Hm")


@pytest.mark.parametrize(
    ("answer", "status", "cached"),
    [
        (completion(None, "length"), "truncated", True),
        (completion("<think>So 0", "MAX_TOKENS"), "truncated", True),
        (completion(None, refusal=" "), "refused", True),
        (completion(None, "content_filter: PROHIBITED_CONTENT"), "refused", True),
        (error(400, code="content_policy_violation"), "refused", True),
        (error(403, "Your input was flagged."), "refused", True),
        (completion(None), "no answer", False),
        (completion("half \ud83d"), "wrong", True),
    ],
)
def test_replies_without_an_answer(answer, status, cached, server):
    server.answer = first(answer)
    assert go(out="a")[["status", "score"]].values.tolist() == [[status, 0]]
    assert go(out="b").status[0] == (status if cached else "correct")


@pytest.mark.parametrize(
    "answer",
    [
        RESET,
        error(500),
        error(429, "Slow down: see your plan and billing details.", code="rate_limit_exceeded"),
        Response([{"error": {"code": 429, "message": "Busy", "status": "RESOURCE_EXHAUSTED"}}], 429),
        Response({"choices": None, "error": {"message": "Upstream broke", "code": 502}}),
        Response("<html>Sign in</html>", headers={"Content-Type": "text/html"}),
        Response('{"choices": [{"mess'),
        Response(""),
        Response({"choices": []}),
        completion({"no": "text"}),
        completion("The ans", "error"),
        completion(None, None),
    ],
)
def test_a_failure_is_retried_in_one_layer_and_is_never_wrong(answer, server, monkeypatch):
    monkeypatch.setenv("BENCHLIB_RETRIES", "2")
    server.answer = lambda body: answer if right(body) == "1" else right(body)
    frame = go(count=2)
    assert frame.status.tolist() == ["correct", "not measured"] and frame.score.isna()[1]
    assert len(server.requests) == 1 + 3
    server.answer = right
    assert go(count=2).score.tolist() == [1, 1] and len(server.requests) == 5


@pytest.mark.parametrize(
    "answer",
    [error(413), error(400, "max_tokens exceeds the context length."), error(400, "Bad safety_identifier.")],
)
def test_a_request_that_cannot_work_fails_alone_and_once(answer, server):
    server.answer = first(answer)
    assert sorted(go(count=2, max_tokens=5).status) == ["correct", "not measured"]
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    ("answer", "told"),
    [
        (error(401), "does not accept the key"),
        (Response([{"error": {"code": 400, "message": "API key not valid."}}], 400), "API key not valid"),
        (error(404, "No model m."), "404: No model m"),
        (error(400, "m is not a valid model ID"), "not a valid model"),
        (error(402), "HTTP 402"),
        (error(400, "Your credit balance is too low."), "spent"),
        (error(429, type="insufficient_quota"), "spent"),
        (error(429, code="insufficient_quota"), "spent"),
        (error(200, code=402), "HTTP 402"),
        (error(429, headers={"Retry-After": "86400"}), "more than an hour"),
    ],
)
def test_a_hopeless_failure_stops_the_run_at_once(answer, told, server):
    server.answer = lambda body: answer
    with pytest.raises(bl.BenchlibError, match=told):
        go(count=30, concurrency=2)
    assert len(server.requests) <= 2


def test_a_server_that_is_not_there():
    with socket.socket() as closed, pytest.raises(bl.BenchlibError, match="Cannot reach"):
        closed.bind(("127.0.0.1", 0))
        go(f"openai:m@http://127.0.0.1:{closed.getsockname()[1]}/v1")


def test_a_run_without_any_reply_says_why(server):
    server.answer = lambda body: error(400, "Images are not supported")
    with pytest.raises(bl.BenchlibError, match=r"No request succeeded.*Images are not"):
        go()


def test_a_key_is_in_no_file_and_no_message(server, monkeypatch, tmp_path, caplog):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    escaped = Response('{"error": {"message": "Bad %s"}}' % KEY.replace("/", "\\/"), 400)  # noqa: UP031
    server.answer = first(completion(f"It is {KEY}"), escaped, error(200, KEY), Response(KEY, 500))
    told = go(count=4).to_csv()
    for status in (401, 402, 403, 404):
        server.answer = first(error(status, f"Bad: {KEY}"))
        with pytest.raises(bl.BenchlibError) as raised:
            go("openai:other")
        told += repr([raised.value, raised.value.__context__])

    def function(prompt, images, key=KEY):
        return "0" if prompt == "Say 0" else {}[key]

    told += go(function, count=2).to_csv()
    assert "real-key" not in told + caplog.text + str(contents(tmp_path))


def test_the_cache_key(server):
    def paid(model="openai:m", images=(), experiment=direct, **options):
        before = len(server.requests)
        bl.run(experiment, tiny(1, images), model, **options)
        return len(server.requests) - before

    assert [paid(), paid(out="elsewhere"), paid(samples=3)] == [1, 0, 2]
    assert [paid("openai:other"), paid(f"openai:m@{server.url}/other")] == [1, 1]
    assert [paid(temperature=1), paid(temperature=1.0), paid(temperature=0.5)] == [1, 0, 1]
    assert [paid(images=[picture(color=color)]) for color in ("red", "blue", "red")] == [1, 1, 0]
    assert paid(experiment=lambda task, ask: ask("Another prompt")) == 1


@pytest.mark.parametrize("damage", [b"", b'{"reply": {"te', b"{}", b'{"other": 1}'])
def test_a_damaged_cache_entry_is_asked_again(damage, server, tmp_path):
    server.answer = right
    go(out="a")
    next(tmp_path.glob("cache/v1/replies/*/*.json")).write_bytes(damage)
    assert go(out="b").score[0] == 1


def test_equal_requests_are_paid_for_once(server):
    assert len(bl.run(lambda task, ask: ask("The same"), tiny(12), "openai:m")) == 12
    assert len(server.requests) == 1


@pytest.mark.parametrize("concurrency", [1, 12])
def test_concurrency_is_reached_and_never_exceeded(concurrency, server):
    together, flying, counts = threading.Barrier(concurrency, timeout=30), set(), []

    def answer(body):
        flying.add(prompt_of(body))
        counts.append(len(flying))
        time.sleep(0.002 * together.wait())  # replies come back out of order
        flying.remove(prompt_of(body))
        return right(body)

    server.answer = answer
    frame = go(count=24, concurrency=concurrency)
    assert max(counts) == concurrency and len(counts) == 24
    assert frame.task_id.tolist() == [f"t{n}" for n in range(24)] and frame.score.eq(1).all()


def test_warnings_of_truncation_and_of_identical_samples(server, caplog):
    server.answer = lambda body: str(body["seed"])
    go(samples=2, seed=0)
    assert not caplog.text
    server.answer = lambda body: completion("So", "length")
    go(samples=2)
    assert "2 of 2 samples hit the token cap" in caplog.text and "are identical" in caplog.text


def test_a_bare_function_is_never_answered_from_the_cache():
    asked = []

    def model(prompt, images):
        asked.append(images[0].size)
        return bl.Reply(prompt[4:], output_tokens=1)

    for out, total in [("a", 2), ("b", 4), (None, 6), (None, 8)]:
        frame = go(model, bench=tiny(2, [picture()]), out=out)
        assert frame.score.sum() == frame.output_tokens.sum() == 2 and asked == [(16, 8)] * total
    assert frame.model[0] == "python:model"


def test_a_named_function_is_cached():
    assert go(bl.Model("mine", function=lambda prompt, images: "0"), out="a").score[0] == 1
    assert go(bl.Model("mine", function=lambda prompt, images: "1"), out="b").score[0] == 1
    assert go(bl.Model("mine-2", function=lambda prompt, images: "1"), out="c").score[0] == 0


def test_a_function_that_fails():
    frame = go(lambda prompt, images: {"Say 0": "0"}[prompt], count=2)
    assert frame.status.tolist() == ["correct", "not measured"] and "KeyError" in frame.detail[1]
    with pytest.raises(bl.BenchlibError, match="must return text"):
        go(lambda prompt, images: 0)


def test_two_functions_cannot_share_a_name():
    with pytest.raises(bl.BenchlibError, match="Two functions"):
        bl.run(lambda task, ask: ask("Hi", model=lambda *_: "1"), tiny(), lambda *_: "0")


def test_a_baseline_sees_its_task_and_is_labelled(tmp_path):
    bench = tiny(baselines={"reference": lambda task, prompt, images: task.reference})
    frame = bl.run(lambda task, ask: ask("The same"), bench, "baseline:reference", out="run")
    assert frame.score.eq(1).all() and not list(tmp_path.glob("cache/v1/replies"))
    assert "not a model" in frames.manifest("run")["notes"][0]


def test_a_long_retry_after_is_honoured(server, monkeypatch):
    waits, wait = [], threading.Event.wait

    def skip_long_waits(event, timeout=None):
        return waits.append(timeout) if (timeout or 0) > 100 else wait(event, timeout)

    monkeypatch.setattr(threading.Event, "wait", skip_long_waits)
    server.answer = first(error(429, headers={"Retry-After": "300"}))
    assert go().score[0] == 1 and [round(seconds) for seconds in waits] == [300]
