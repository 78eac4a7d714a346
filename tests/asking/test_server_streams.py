import json
import time
from pathlib import Path

import pytest
from loopback import RESET, Response, Stream, completion, delta, error, streamed
from tiny import go, right

import benchlib as bl
from benchlib.asking import wire

DONE = "data: [DONE]"


def refusing(name):
    refusal = Response({"error": {"message": f"Unsupported parameter: '{name}'."}}, 400)
    return lambda body: refusal if name in body else right(body)


def test_a_stream_gives_the_plain_reply_under_the_same_key(server):
    server.answer = lambda body: completion("0", reasoning_content="Let me see.")
    row = go(stream=True, out="a").iloc[0]
    assert (row.score, row.reasoning, row.served) == (1, "Let me see.", "served-model")
    assert (row.input_tokens, row.output_tokens) == (11, 7)
    call = json.loads(Path("a/calls.jsonl").read_text())
    assert call["options"] == {"stream": True, "stream_options": {"include_usage": True}}
    assert call["received"]["choices"][0]["message"]["reasoning"] == "Let me see."
    assert go(out="b").score[0] == go(stream=False, out="c").score[0] == len(server.requests) == 1


def test_a_server_that_ignores_stream(server):
    server.answer, server.streams = right, False
    assert go(stream=True, out="run").score[0] == 1
    assert "stream" not in bl.calls("run").options[0]


def test_a_server_that_streams_unasked(server):
    server.answer = lambda body: streamed(completion("0"))
    assert go().score[0] == 1


def test_a_server_that_refuses_stream_options(server):
    server.answer = refusing("stream_options")
    assert go(count=3, stream=True, concurrency=1, out="run").score.eq(1).all()
    assert len(server.requests) == 3 + 1 and bl.calls("run").options[2] == {"stream": True}


def test_a_server_that_refuses_the_users_stream(server):
    server.answer = refusing("stream")
    with pytest.raises(bl.BenchlibError, match="refuses your stream "):
        go(stream=True)


BROKEN = {
    "reset": Stream([delta(content="0")], cut=True),
    "closed": Stream([delta(content="0")]),
    "torn": Stream([delta(content="0"), 'data: {"choi', DONE]),
    "error": Stream([delta(content="0"), {"error": {"message": "Busy", "code": 502}}, DONE]),
    "named": Stream([delta(content="0"), 'event: error\ndata: {"message": "Busy"}', DONE]),
    "field": Stream([delta(content="0"), 'error: {"message": "Busy"}', DONE]),
    "finish": Stream([delta(content="0"), delta("error"), DONE]),
    "empty": Stream([": waiting", DONE]),
    "odd": Stream([{"choices": "0"}, DONE]),
}


@pytest.mark.parametrize("kind", BROKEN)
def test_a_stream_that_breaks_off_is_no_reply(kind, server, monkeypatch):
    monkeypatch.setenv("BENCHLIB_RETRIES", "1")
    server.answer = lambda body: BROKEN[kind] if right(body) == "0" else right(body)
    assert go(count=2, stream=True).status.tolist() == ["not measured", "correct"]
    assert len(server.requests) == 2 + 1


def test_a_finished_reply_is_kept_when_only_its_usage_is_lost(server):
    server.answer = lambda body: Stream([": waiting", delta(content="0"), delta("stop")], cut=True)
    assert go(stream=True).score[0] == len(server.requests) == 1


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"], ids=["lf", "crlf", "cr"])
def test_any_text_survives_any_line_ending(newline):
    text = "一\u2028two\x85 \n😀"
    events = [delta(content=letter) for letter in text] + [delta("stop")]
    data = "".join(f"data:{json.dumps(event, ensure_ascii=False)}{newline * 2}" for event in events).encode()
    assert wire.received(data)["choices"][0]["message"]["content"] == text


def gateway(cut, seconds=0, behind=right):
    return lambda body: behind(body) if body.get("stream") else time.sleep(seconds) or cut


CUTS = {
    "504": gateway(Response("<html><h1>504 Gateway Time-out</h1></html>", 504)),
    "524": gateway(Response("error code: 524", 524)),
    "reset": gateway(RESET),
    "late 502": gateway(error(502), seconds=0.15),
    "silence": gateway(RESET, seconds=1.5),
}


@pytest.mark.parametrize("kind", CUTS)
def test_a_request_that_a_gateway_cuts_is_asked_again_as_a_stream(kind, server, monkeypatch, caplog):
    monkeypatch.setenv("BENCHLIB_TIMEOUT", "1")
    server.answer = CUTS[kind]
    assert go(count=4, concurrency=1, out="a").output_tokens.tolist() == [7] * 4
    assert caplog.text.count("as streams") == 1
    assert go(count=4, out="b").score.eq(1).all()
    assert [body.get("stream") for body in server.requests] == [None, True, True, True, True]


def test_stream_false_forbids_it(server):
    server.answer = CUTS["504"]
    with pytest.raises(bl.BenchlibError, match="504 Gateway Time-out"):
        go(stream=False)
    assert not any("stream" in body for body in server.requests)


@pytest.mark.parametrize(
    "refusal",
    [
        error(400, "Your organization must be verified.", param="stream"),
        error(501, "No streaming."),
        error(400),
    ],
    ids=["named", "501", "unexplained"],
)
def test_a_stream_of_our_own_that_is_refused_goes_back_to_plain(refusal, server, caplog):
    def answer(body):
        if len(server.requests) == 1:
            return error(504)
        return refusal if "stream" in body else right(body)

    server.answer = answer
    assert go(count=2, concurrency=1).score.eq(1).all() and not caplog.text
    assert "stream" not in server.requests[-1]
