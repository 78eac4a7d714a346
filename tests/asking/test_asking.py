"""Conversations, and the names of options."""

import pytest
from loopback import completion
from tiny import direct, go, picture, right, tiny

import benchlib as bl
from benchlib.runs import frames


def doubting(task, ask):
    first = ask(task.fields["question"], *task.images)
    return ask("Are you sure?", after=first)


def turns(body):
    return [
        (turn["role"], turn["content"] if isinstance(turn["content"], str) else "...")
        for turn in body["messages"]
    ]


def test_a_follow_up_carries_the_conversation_without_its_reasoning(server):
    server.answer = lambda body: "<think>Hm.</think>0"
    for out in ("run", "run", "new"):
        frame = bl.run(doubting, tiny(1, [picture()]), "openai:m", system="Be <brief>.", out=out)
    assert [turns(body) for body in server.requests] == [
        [("system", "Be <brief>."), ("user", "...")],
        [("system", "Be <brief>."), ("user", "..."), ("assistant", "0"), ("user", "Are you sure?")],
    ]
    assert all(set(body) == {"model", "messages"} for body in server.requests)
    last = bl.calls("new").iloc[-1]
    assert last.prompt == "Are you sure?"
    assert [(turn["role"], turn["text"], len(turn["images"])) for turn in last.history] == [
        ("system", "Be <brief>.", 0),
        ("user", "Say 0", 1),
        ("assistant", "0", 0),
    ]
    card = bl.show.samples(frame).markup
    assert "[assistant]" in card and "Be &lt;brief&gt;." in card
    assert frames.manifest("new")["system"] == "Be <brief>."
    assert bl.grade(tiny(1, [picture()]), "new").attrs["manifests"]["new"]["system"] == "Be <brief>."


def test_examples_are_earlier_turns(server):
    examples = [("Say 7", "7"), (["Say 8", picture()], bl.Reply("8"))]
    bl.run(lambda task, ask: ask("Say 9", examples=examples, system="Obey."), tiny(1), "openai:m")
    assert turns(server.requests[0]) == [
        ("system", "Obey."),
        ("user", "Say 7"),
        ("assistant", "7"),
        ("user", "..."),
        ("assistant", "8"),
        ("user", "Say 9"),
    ]


def test_the_nearest_system_prompt_wins_and_a_judge_gets_none(server):
    def experiment(task, ask):
        ask("a", system="")
        ask("b", model=bl.Model("openai:other", system="Of the model."))
        own = ask("c", system="Of the method.")
        ask("d", after=own)
        return ask("e", after=own, system="Another.")

    def judged(task, reply, ask):
        return bl.Grade(bl.Status.JUDGED, ask("f", model="openai:judge").text)

    bl.run(experiment, tiny(1, grader=judged), "openai:m", system="Of the run.")
    prompts = [[text for role, text in turns(body) if role == "system"] for body in server.requests]
    assert prompts == [[], ["Of the model."], ["Of the method."], ["Of the method."], ["Another."], []]


def test_each_part_of_a_conversation_is_in_the_cache_key(server):
    def paid(**arguments):
        before = len(server.requests)
        bl.run(lambda task, ask: ask("Hi", **arguments), tiny(1), "openai:m")
        return len(server.requests) - before

    assert [paid(), paid(system=None, examples=[]), paid(system="")] == [1, 0, 0]
    assert [paid(system="a"), paid(system="b"), paid(system="a")] == [1, 1, 0]
    examples = [("q", "a"), ("q", "b"), (picture(), "a"), (picture(color="blue"), "a"), ("q", "a")]
    assert [paid(examples=[example]) for example in examples] == [1, 1, 1, 1, 0]


def test_another_system_prompt_is_another_run(server):
    go(system="a", out="run")
    for system in ("b", None):
        with pytest.raises(bl.BenchlibError, match="holds a different run"):
            go(system=system, out="run")


def test_functions_get_the_conversation():
    seen = []

    def old(prompt, images):
        seen.append((prompt, len(images)))
        return "0"

    def new(messages):
        seen.append(
            [(turn["role"], [getattr(part, "size", part) for part in turn["content"]]) for turn in messages]
        )
        return "0"

    frame = bl.run(doubting, tiny(1, [picture()]), old, system="Be brief.")
    assert seen[-1] == ("System: Be brief.\n\nUser: Say 0\n[image]\n\nAssistant: 0\n\nUser: Are you sure?", 1)
    assert "transcript" in frames.manifest(frame.run[0])["notes"][0]
    bl.run(doubting, tiny(1, [picture()]), new)
    assert seen[-1] == [("user", ["Say 0", (16, 8)]), ("assistant", ["0"]), ("user", ["Are you sure?"])]
    assert go(lambda messages, images: messages[-1]).score[0] == 1  # two arguments: a prompt and images


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ({"after": "4"}, "must be a reply that `ask` returned"),
        ({"after": bl.Reply("4")}, "must be a reply that `ask` returned"),
        ({"examples": ["ab"]}, "must be a pair"),
        ({"examples": [("2 + 2", 4)]}, "must be a pair"),
        ({"system": ["a"]}, "system must be text"),
        ({"example": []}, "Did you mean 'examples'"),
    ],
)
def test_mistakes_in_a_request_cost_nothing(arguments, told, server):
    with pytest.raises(bl.BenchlibError, match=told):
        bl.run(lambda task, ask: ask("Hi", **arguments), tiny(), "openai:m")
    assert not server.requests


@pytest.mark.parametrize(
    ("name", "told"),
    [
        ("sampels", "Did you mean 'samples'"),
        ("round", "Did you mean 'rounds'"),
        ("concurency", "Did you mean 'concurrency'"),
        ("Temperature", "Did you mean 'temperature'"),
        ("max_token", "Did you mean 'max_tokens'"),
        ("limit", "bl.load"),
        ("system_prompt", "See the help of bl.run"),
        ("api_key", "environment variables"),
    ],
)
def test_a_near_miss_of_a_parameter_is_refused(name, told, server):
    with pytest.raises(bl.BenchlibError, match=told):
        bl.run(direct, tiny(), "openai:m", **{name: 3})
    assert not server.requests


def test_servers_own_fields_are_sent(server):
    server.answer = lambda body: completion(right(body))
    names = [
        "top_k",
        "min_p",
        "stop",
        "user",
        "store",
        "reasoning",
        "models",
        "verbosity",
        "repetition_penalty",
    ]
    go(bl.Model("openai:m", sampels=1), **dict.fromkeys(names, 1))
    assert set(server.requests[0]) == {"model", "messages", "sampels", *names}
