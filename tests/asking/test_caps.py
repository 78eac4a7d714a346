"""A default cap grows when it cuts off reasoning, and only then."""

import json
from pathlib import Path

import pytest
from loopback import completion
from tiny import go, right, tiny

import benchlib as bl
from benchlib.runs import frames

DEFAULTS = {"max_tokens": 2048}
THOUGHTS = "One step follows another. " * 200
MUSING = "".join(f"Wait, {n * 7919} is not {n**3 % 977}. " for n in range(100))


def needing(tokens, cut=None):
    """A model that reasons for so many tokens before it answers."""

    def respond(body):
        if body["max_tokens"] < tokens:
            return cut or completion(None, "length", reasoning_content=THOUGHTS)
        return completion(right(body), reasoning_content=THOUGHTS)

    return respond


def caps_sent(server):
    return [body["max_tokens"] for body in server.requests]


@pytest.mark.parametrize(
    "cut",
    [
        completion(None, "length"),
        completion("", "length", reasoning=THOUGHTS),
        completion(f"<think>{THOUGHTS}", "length"),
        completion(f"{THOUGHTS}</think>The answer", "length"),
        completion(MUSING, "length"),
    ],
)
def test_it_grows_once_is_told_once_and_a_repeat_asks_nothing(cut, server, caplog):
    server.answer = needing(7000, cut=cut)
    frame = go(bench=tiny(3, defaults=DEFAULTS), concurrency=1, out="run")
    assert frame.score.eq(1).all() and caps_sent(server) == [2048] + [32_768] * 3
    assert caplog.text.count("cap grows") == 1
    assert bl.calls("run").grown_from.dropna().tolist() == [2048] * 3
    for out in ("run", "new"):
        assert go(bench=tiny(3, defaults=DEFAULTS), out=out).score.eq(1).all()
        assert sum("cap grows" in note for note in frames.manifest(out)["notes"]) == 1
    assert len(server.requests) == 4


def test_upstream_says_that_it_has_left_the_papers_cap(server):
    server.answer = needing(7000)
    go(bench=tiny(defaults=DEFAULTS, rules={"protocol": "upstream"}), out="run")
    assert "leaves the paper's" in frames.manifest("run")["notes"][0]


@pytest.mark.parametrize("whose", ["run", "model", "method"])
def test_a_users_cap_never_moves(whose, server):
    server.answer = needing(7000)
    go(bench=tiny(defaults=DEFAULTS))  # the cache now holds grown replies to the same questions
    caps = {name: DEFAULTS if name == whose else {} for name in ("run", "model", "method")}

    def experiment(task, ask):
        return ask(task.fields["question"], **caps["method"])

    frame = bl.run(experiment, tiny(defaults=DEFAULTS), bl.Model("openai:m", **caps["model"]), **caps["run"])
    assert frame.status.eq("truncated").all() and frame.score.eq(0).all()


@pytest.mark.parametrize(
    "text",
    [
        "and so on " * 900,
        "Let me think. " * 900,
        " ".join(map(str, range(900))),
        "<think>Hm.</think>" + "la " * 900,
    ],
    ids=["loop", "thoughtful loop", "counting", "after reasoning"],
)
def test_a_model_that_only_rambles_gets_no_more(text, server):
    server.answer = lambda body: completion(text, "length")
    assert go(bench=tiny(defaults=DEFAULTS)).finish.eq("length").all()
    assert caps_sent(server) == [2048] * 3


def test_a_reply_that_the_largest_cap_cuts_counts_against_the_model(server):
    server.answer = needing(10**6)
    for _ in range(2):
        frame = go(bench=tiny(defaults=DEFAULTS), concurrency=1)
        assert frame.status.eq("truncated").all() and frame.score.eq(0).all()
    assert len(server.requests) == 4


def test_replies_that_fitted_are_not_asked_for_again(server):
    server.answer = lambda body: needing(7000 if right(body) == "2" else 10)(body)
    for out in ("run", "new"):
        assert go(bench=tiny(4, defaults=DEFAULTS), concurrency=1, out=out).score.eq(1).all()
    assert len(server.requests) == 5


def test_a_stored_run_whose_reasoning_was_cut_is_mended(server):
    server.answer = needing(7000)
    go(bench=tiny(defaults=DEFAULTS), max_tokens=2048, out="run")
    manifest = Path("run/manifest.json")  # as a release stored it, whose default cap could not grow
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"user_options": []}))
    assert go(bench=tiny(defaults=DEFAULTS), out="run").score.eq(1).all()
    assert caps_sent(server) == [2048] * 3 + [32_768] * 3


def test_a_judges_default_cap_grows_too(server):
    def judged(task, reply, ask):
        verdict = ask("Judge 1", model="openai:judge", defaults=DEFAULTS)
        return bl.Grade(bl.Status.JUDGED, score=float(verdict.text))

    server.answer = needing(7000)
    assert go(lambda prompt, images: "x", bench=tiny(1, grader=judged)).score[0] == 1
