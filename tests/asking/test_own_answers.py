"""A reply is the model's own answer to its request, or it is not measured."""

import base64
import itertools
import json
from pathlib import Path

import pytest
from loopback import Response, Stream, completion, delta, error, prompt_of
from tiny import go, picture, right, tiny

import benchlib as bl
from benchlib.runs import frames


def counting():
    numbers = itertools.count()
    return lambda *_: str(next(numbers))


def voting(task, ask):
    return " ".join(ask("Pick one").text for _ in range(5))


def cached():
    return list(Path("cache").glob("v1/replies/*/*.json"))


def cut_at(tokens, text="It is", **message):
    body = completion(text, "length", **message).body
    return Response({**body, "usage": {"prompt_tokens": 4000, "completion_tokens": tokens}})


def for_first_task(response):
    return lambda body: response if right(body) == "0" else right(body)


@pytest.mark.parametrize("options", [{"temperature": 1}, {}], ids=["sampled", "the server's default"])
def test_five_asks_are_five_draws_and_the_first_keeps_its_key(options, server):
    server.answer = counting()
    bl.run(lambda task, ask: ask("Pick one"), tiny(1), "openai:m", **options)
    for out in ("run", "run", "new"):
        row = bl.run(voting, tiny(1), "openai:m", out=out, **options).iloc[0]
        assert (row.reply, row.output_tokens, len(server.requests)) == ("0 1 2 3 4", 35, 5)


def test_draws_of_a_function_and_across_rounds():
    def again(task, ask):
        while True:
            yield ask("Pick one")

    model = bl.Model("mine", function=counting())
    assert bl.run(again, tiny(1), model, rounds=3).reply.tolist() == ["0", "1", "2"]
    assert bl.run(voting, tiny(1), model).reply[0] == "0 1 2 3 4"


def test_a_greedy_repeat_is_one_request_counted_once(server):
    server.answer = counting()
    row = bl.run(voting, tiny(1), "openai:m", temperature=0, out="run").iloc[0]
    assert (row.reply, row.output_tokens, len(server.requests)) == ("0 0 0 0 0", 7, 1)
    assert len(bl.calls("run")) == 1


def test_no_two_draws_are_sent_the_same_seed(server):
    for seed in (1, 2):
        bl.run(voting, tiny(1), "openai:m", samples=4, seed=seed, temperature=1)
    seeds = [body["seed"] for body in server.requests]
    assert len(seeds) == len(set(seeds)) == 40 and {1, 2} < set(seeds)


@pytest.mark.parametrize("kind", ["function", "server"])
def test_a_new_tag_gets_new_replies_and_tagging_afterwards_is_free(kind, server):
    asked = []

    def answer(prompt, images=()):
        asked.append(prompt)
        return prompt[-1] if len(asked) > 2 else "Untrained."

    server.answer = lambda body: answer(prompt_of(body))
    model = bl.Model("mine", function=answer) if kind == "function" else "openai:m"
    assert go(model, count=2, tags={"step": 1000}).score.eq(0).all()
    assert go(model, count=4, tags={"step": 4000}, out="late").score.eq(1).all() and len(asked) == 6
    assert go(model, count=4, tags={"step": 4000, "best": 1}, out="late").best.eq(1).all() and len(asked) == 6
    with pytest.raises(bl.BenchlibError, match="differs in tags"):
        go(model, count=4, tags={"step": 5000}, out="late")


def test_tags_do_not_split_a_providers_replies(hosted, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up")
    for step in (1, 2):
        go(tags={"step": step})
    assert len(hosted.requests) == 1


def test_other_weights_behind_a_name_give_other_replies(server, caplog):
    server.answer = counting()
    replies = []
    for number, root in enumerate(["/step-1", "/step-2", "/step-1"]):
        server.models = [{"id": "m", "root": root}]
        replies.append(go(out=f"run-{number}").reply[0])
    assert replies == ["0", "1", "0"] and caplog.text.count("Reusing 1 stored reply, from 20") == 1
    with pytest.raises(bl.BenchlibError, match="differs in weights"):
        go(out="run-1")


def test_a_bare_functions_folder_resumes_until_it_is_finished():
    answers = {"Say 0": "0"}

    def model(prompt, images):
        return answers.pop(prompt)

    assert go(model, count=2, out="run").score.count() == 1
    answers["Say 1"] = "1"
    assert go(model, count=2, out="run").score.tolist() == [1, 1]
    answers |= {"Say 0": "no", "Say 1": "no"}
    with pytest.raises(bl.BenchlibError, match="fresh") as raised:
        go(model, count=2, out="run")
    assert "\n" not in str(raised.value) and go(model, count=2, out="run", fresh=True).score.eq(0).all()


NO_ANSWERS = {
    "full": (cut_at(96), "context is full"),
    "full while reasoning": (cut_at(96, None, reasoning="Let me see"), "context is full"),
    "full at once": (cut_at(0, ""), "context is full"),
    "overflow": (completion("!" * 1000, "length"), "repeated character"),
    "spaced": (completion("G " * 1000, "length"), "repeated character"),
    "blank": (completion("\n" * 1000, "length"), "repeated character"),
    "in reasoning": (completion(None, "length", reasoning="!" * 1000), "repeated character"),
    "after a mark": (completion("<think>\n" + "!" * 1000, "length"), "repeated character"),
}


@pytest.mark.parametrize(
    ("kind", "whose", "stream"),
    [*((kind, "ours", False) for kind in NO_ANSWERS), ("full", "yours", True), ("overflow", "yours", True)],
)
def test_what_the_server_has_made_of_a_reply_is_not_measured(kind, whose, stream, server):
    response, told = NO_ANSWERS[kind]
    server.answer = for_first_task(response)
    bench, cap = tiny(2, defaults={"max_tokens": 1000}), None if whose == "ours" else 2000
    frame = go(bench=bench, max_tokens=cap, stream=stream, out="run")
    assert frame.status.tolist() == ["not measured", "correct"] and told in frame.detail[0]
    assert len(server.requests) == 2 and len(cached()) == 1
    server.answer = right
    assert go(bench=bench, max_tokens=cap, out="run").score.eq(1).all()


@pytest.mark.parametrize("out", ["run", "new"])
@pytest.mark.parametrize("change", [{"output_tokens": 96}, {"text": "!" * 1000}], ids=["full", "overflow"])
def test_nor_is_it_reused_if_an_earlier_release_stored_it(change, out, server):
    server.answer = lambda body: completion("It is", "length")
    assert go(max_tokens=1000, out="run").score[0] == 0
    for path in [*cached(), Path("run/calls.jsonl")]:
        entry = json.loads(path.read_text())
        path.write_text(json.dumps(entry | {"reply": entry["reply"] | change}) + "\n")
    server.answer = right
    assert go(max_tokens=1000, out=out).score[0] == 1


def from_ollama(text, reason="stop", tokens=1):
    message = {"role": "assistant", "content": text, "thinking": "Hm"}
    counts = {"prompt_eval_count": 11, "eval_count": tokens}
    return Response({"model": "m", "message": message, "done": True, "done_reason": reason, **counts})


def test_ollama_gets_one_message_that_it_may_not_shorten(server):
    server.answer = lambda body: from_ollama("0")
    row = go(f"ollama:m@{server.url}", bench=tiny(1, [picture()]), num_ctx=8192, max_tokens=50).iloc[0]
    assert (row.score, row.reasoning, row.input_tokens, row.finish) == (1, "Hm", 11, "stop")
    [body] = server.requests
    image = base64.b64encode(picture()).decode()
    assert body["messages"] == [{"role": "user", "content": "Say 0\n[img]", "images": [image]}]
    assert body["truncate"] is body["shift"] is False
    assert (body["options"]["num_ctx"], body["options"]["num_predict"]) == (8192, 50)


def test_ollama_takes_the_options_of_chat_completions(server):
    server.answer = lambda body: from_ollama("0")
    go(f"ollama:m@{server.url}", stop="END", response_format={"type": "json_object"}, reasoning_effort="none")
    [body] = server.requests
    assert (body["options"]["stop"], body["format"], body["think"]) == (["END"], "json", False)


@pytest.mark.parametrize(
    "response",
    [Response({"error": "the input length exceeds the context length"}, 400), from_ollama("So", "length", 9)],
    ids=["prompt", "reply"],
)
def test_what_does_not_fit_in_ollamas_context_is_not_measured(response, server):
    server.answer = lambda body: response if right(body) == "0" else from_ollama("1")
    frame = go(f"ollama:m@{server.url}", count=2, max_tokens=1000)
    assert frame.status.tolist() == ["not measured", "correct"] and "context" in frame.detail[0]


def test_an_ollama_model_that_cannot_see_is_not_asked_blind(server):
    server.answer, server.capabilities = lambda body: from_ollama("0"), ["completion"]
    with pytest.raises(bl.BenchlibError, match="takes no images"):
        go(f"ollama:m@{server.url}", bench=tiny(1, [picture()]))
    assert not server.requests and go(f"ollama:m@{server.url}").score[0] == 1


CALLS = [{"id": "1", "type": "function", "function": {"name": "zoom", "arguments": "{}"}}]
TOOL_CALLS = {
    "plain": completion(None, "tool_calls", tool_calls=CALLS),
    "with text": completion("Let me zoom.", "stop", tool_calls=CALLS),
    "old form": completion(None, "function_call", function_call=CALLS[0]["function"]),
    "stream": Stream([delta(tool_calls=CALLS), delta("tool_calls"), "data: [DONE]"]),
    "stream that stops": Stream(
        [delta(content="So"), delta(tool_calls=CALLS), delta("stop"), "data: [DONE]"]
    ),
}


@pytest.mark.parametrize("kind", TOOL_CALLS)
def test_a_call_of_a_tool_is_not_measured(kind, server):
    server.answer = for_first_task(TOOL_CALLS[kind])
    frame = go(count=2, out="run")
    assert frame.status.tolist() == ["not measured", "correct"] and "tool" in frame.detail[0]
    assert "zoom" in Path("run/calls.jsonl").read_text()


@pytest.mark.parametrize("model", ["gemini:gemini-3.5-flash", "openrouter:google/gemini-4-pro"])
def test_a_model_that_ignores_temperature_is_not_taken_for_greedy(model, server):
    server.answer = counting()
    frame = bl.run(voting, tiny(1, defaults={"temperature": 0}), f"{model}@{server.url}", out="run")
    assert frame.reply[0] == "0 1 2 3 4" and frames.manifest("run")["unapplied"] == ["temperature"]


@pytest.mark.parametrize("stream", [False, True])
def test_a_routers_provider_is_part_of_served(stream, server):
    def answer(body):
        provider = {"provider": "AB"[int(right(body))]}
        chunks = [delta("stop", content=right(body)) | provider]
        return Stream(chunks) if stream else Response(completion(right(body)).body | provider)

    server.answer = answer
    assert go(count=2, out="run").served.tolist() == ["served-model (A)", "served-model (B)"]
    assert "served model changed" in frames.manifest("run")["notes"][0]


def test_ask_outside_a_run_is_cached(server):
    server.answer = counting()
    first = bl.ask("Look", picture(), model="openai:m", temperature=1)
    assert bl.ask("Look", picture(), model="openai:m", temperature=1) == first and len(server.requests) == 1
    assert bl.ask("Sure?", after=first, model="openai:m").text == "1"
    assert len(server.requests[1]["messages"]) == 3 and [path.name for path in Path().iterdir()] == ["cache"]
    server.answer = lambda body: error(400, "Odd.")
    with pytest.raises(bl.NotMeasured, match="Odd"):
        bl.ask("Other", model="openai:m")
    with pytest.raises(bl.BenchlibError, match="Did you mean 'temperature'"):
        bl.ask("Other", model="openai:m", temprature=1)
