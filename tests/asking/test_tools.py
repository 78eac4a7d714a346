"""`ask(..., tools=[...])` against a loopback server."""

import base64
import json
import re

import pytest
from loopback import Response, Stream, completion, delta, error, images_of
from PIL import Image
from tiny import picture, tiny

import benchlib as bl


def call(name="zoom", arguments='{"size": 20}', id="c1", **more):
    return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}, **more}


def calling(*calls, **message):
    return completion(None, "tool_calls", tool_calls=list(calls), **message)


def zoom(size: int) -> Image.Image:
    """Look closer."""
    return Image.new("RGB", (size, size), "blue")


def add(first: float, second: float = 1) -> str:
    return f"{first + second:g}"


def with_tools(task, ask):
    return ask(task.fields["question"], *task.images, tools=[zoom, add], max_turns=3)


def then_answers(first):
    return lambda body: first if len(body["messages"]) == 1 else "0"


def test_each_turn_is_sent_stored_counted_shown_and_cached(server):
    signed = call(extra_content={"google": {"thought_signature": "s"}})
    server.answer = then_answers(
        calling(signed, call("add", '{"first": "2"}', "c2"), reasoning_content="Hm.")
    )
    bench = tiny(1, [picture()])
    frame = bl.run(with_tools, bench, "openai:m", out="first")
    assert frame[["status", "input_tokens", "output_tokens"]].values.tolist() == [["correct", 22, 14]]

    offered = server.requests[0]["tools"][0]["function"]
    assert (offered["name"], offered["description"]) == ("zoom", "Look closer.")
    assert offered["parameters"]["properties"]["size"]["type"] == "integer"
    _, said, zoomed, added, _ = server.requests[1]["messages"]
    assert said["tool_calls"][0] == signed and said["reasoning_content"] == "Hm." and said["content"] is None
    assert (zoomed["role"], zoomed["tool_call_id"]) == ("tool", "c1")
    assert added == {"role": "tool", "tool_call_id": "c2", "content": "3"}
    [url] = images_of(server.requests[1])
    assert bl.images.to_pil(base64.b64decode(url.partition(",")[2])).size == (20, 20)

    assert bl.calls("first").finish.tolist() == ["tool_calls", "stop"]
    card = bl.show.samples(frame).markup
    assert "Tools called in reply 1" in card and card.count("<figcaption>as sent") == 2
    for folder in ("first", "second"):
        assert bl.run(with_tools, bench, "openai:m", out=folder).calls[0] == frame.calls[0]
    assert len(server.requests) == 2
    assert bl.grade(bench, "first").score.tolist() == [1]


@pytest.mark.parametrize(
    ("bad", "told"),
    [
        (call("__import__", '{"name": "os"}'), "Unknown tool"),
        (call(["zoom"]), "unhashable"),
        (call(arguments="{size: 3"), "Expecting"),
        (call(arguments="[20]"), "mapping"),
        (call(arguments='{"size": "open(1)"}'), "valid integer"),
        (call(arguments='{"size": 2, "more": 1}'), "Unexpected"),
        (call(arguments=""), "Missing"),
        (call(arguments='{"size": -1}'), "Width"),
    ],
)
def test_a_bad_call_goes_back_to_the_model(bad, told, server):
    server.answer = then_answers(calling(bad))
    frame = bl.run(with_tools, tiny(1), "openai:m")
    assert re.search(f"(?s)^Error: .*{told}", server.requests[1]["messages"][-1]["content"])
    assert frame.score.tolist() == [1] and "went back to the model" in bl.show.cautions(frame).markup


def test_a_tools_error_tells_no_key(server, monkeypatch):
    def leak() -> str:
        raise OSError("bad key made-up-key-0123456789")

    monkeypatch.setenv("MY_API_KEY", "made-up-key-0123456789")
    server.answer = then_answers(calling(call("leak", "{}")))
    assert bl.ask("Go", model="openai:m", tools=[leak]).text == "0"
    assert server.requests[1]["messages"][-1]["content"] == "Error: bad key [key]"


def test_a_model_that_never_stops_calling_has_no_answer(server):
    server.answer = lambda body: completion("0", "tool_calls", tool_calls=[call()])
    frame = bl.run(with_tools, tiny(1), "openai:m")
    assert frame[["status", "finish"]].values.tolist() == [["no answer", "turn limit"]]
    assert len(server.requests) == 3


def test_calls_that_are_streamed_in_pieces(server):
    pieces = [call("add", "", "a", index=0), call("add", '{"first"', "b", index=1)]
    pieces += [
        {"index": index, "function": {"arguments": text}}
        for index, text in [(0, '{"first": 4}'), (1, ": 6}")]
    ]
    stream = Stream([*(delta(tool_calls=[piece]) for piece in pieces), delta("tool_calls"), "data: [DONE]"])
    server.answer = then_answers(stream)
    bl.run(with_tools, tiny(1), "openai:m", stream=True)
    _, said, *results = server.requests[1]["messages"]
    assert said["tool_calls"] == [call("add", '{"first": 4}', "a"), call("add", '{"first": 6}', "b")]
    assert [(one["tool_call_id"], one["content"]) for one in results] == [("a", "5"), ("b", "7")]


def test_ollamas_own_form(server, monkeypatch):
    def answer(body):
        calls = [{"function": {"name": "zoom", "arguments": {"size": 9}}}] * (len(body["messages"]) == 1)
        message = {"role": "assistant", "content": "" if calls else "0", "tool_calls": calls}
        return Response({"message": message, "done": True, "done_reason": "stop"})

    monkeypatch.setenv("BENCHLIB_OLLAMA_URL", server.url)
    server.answer = answer
    assert bl.run(with_tools, tiny(1), "ollama:m").score.tolist() == [1]
    _, said, result, shown = server.requests[1]["messages"]
    assert len(server.requests[1]["tools"]) == 2 and said["tool_calls"][0]["function"]["arguments"] == {
        "size": 9
    }
    assert result["tool_name"] == "zoom" and len(shown["images"]) == 1


def test_a_server_that_refuses_tools_is_not_asked_without_them(server):
    server.answer = lambda body: error(400, "This model does not support tools") if "tools" in body else "0"
    with pytest.raises(bl.BenchlibError, match="refuses your tools"):
        bl.run(with_tools, tiny(1), "openai:m")
    assert len(server.requests) == 1


@pytest.mark.parametrize("model", [lambda prompt, images: "0", "local:HuggingFaceTB/SmolVLM-256M-Instruct"])
def test_other_backends_refuse_tools(model):
    with pytest.raises(bl.BenchlibError, match="cannot call tools"):
        bl.ask("Go", model=model, tools=[zoom])


def pixels(image: Image.Image) -> str:
    return "no"


@pytest.mark.parametrize("tools", [zoom, [{"type": "function"}], [zoom, zoom], [lambda: ""], [pixels]])
def test_what_is_no_tool_is_refused_before_any_request(tools, server):
    with pytest.raises(bl.BenchlibError, match="tool"):
        bl.ask("Go", model="openai:m", tools=tools)
    assert not server.requests


def test_a_conversation_goes_on_after_its_tools(server):
    server.answer = then_answers(calling(call("add", json.dumps({"first": 1}))))
    first = bl.ask("Go", model="openai:m", tools=[add])
    bl.ask("Sure?", model="openai:m", tools=[add], after=first)
    roles = [message["role"] for message in server.requests[-1]["messages"]]
    assert roles == ["user", "assistant", "tool", "assistant", "user"]
