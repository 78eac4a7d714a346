"""From a choice to a grade: cut-off replies, the two protocols, and the judge."""

import dataclasses
import functools

import pytest
from choice_benches import bench_of, graded
from loopback import Response, prompt_of

import benchlib as bl
from benchlib.choices import verdicts


def test_a_reply_that_was_cut_off_counts_only_if_it_had_answered():
    for text in ("<think>maybe (A)", "Let me see. Point B is more to the left, and"):
        assert graded(bl.Reply(text, finish="length")).status == "truncated"
    assert graded(bl.Reply("(B), because the", finish="length")).status == "correct"
    assert graded(bl.Reply("I will not.", finish="refusal")).status == "refused"


@pytest.mark.parametrize(
    ("choices", "scores"),
    [
        (["4 m", "4  m ", "5 m"], [1, 1, 0]),
        (["5", "4", "4"], [0, 1, 1]),
        (["4", "5", "4"], [0, 1, 0]),
        (["BB", "Bb", "bb"], [0, 1, 0]),
        (["", "", "none"], [0, 1, 0]),
        (["<image>"] * 3, [0, 1, 0]),
    ],
)
def test_every_choice_with_the_text_of_the_key_counts(choices, scores):
    assert [graded(letter, choices).score for letter in "ABC"] == scores
    assert [graded(letter, choices, protocol="upstream").score for letter in "ABC"] == [0, 1, 0]


def test_the_authors_rule_comes_first_under_their_protocol():
    reply = "I choose (B).\n\nNot (A) though"
    assert graded(reply).extracted == "(B)"
    assert graded(reply, protocol="upstream").extracted == "(A)"
    assert graded("Answer: B", protocol="upstream").extra["rule"] == "stated"
    assert "With no judge" in bench_of(protocol="upstream").notes[0]


def run_judged(server, replies, verdict, **rules):
    server.answer = lambda body: verdict if body["model"] == "judge" else replies[int(prompt_of(body)[6])]
    bench = bench_of(count=len(replies), judge="openai:judge", **rules)
    frame = bl.run(lambda task, ask: ask(task.fields["prompt"]), bench, "openai:m", out="run")
    return frame, [prompt_of(body) for body in server.requests if body["model"] == "judge"]


def test_the_judge_takes_only_what_the_rules_leave(server):
    frame, asked = run_judged(server, ["Answer: A", "The one on the {door}.", ""], "(B)")
    assert frame[["status", "rule"]].values.tolist() == [
        ["wrong", "stated"],
        ["correct", "judge"],
        ["no answer", "none"],
    ]
    [prompt] = asked
    assert "The one on the {door}." in prompt
    assert "(D) Point D" in prompt
    assert list(bl.grade("blink", "run").status) == list(frame.status)


def test_a_judge_is_recorded_with_its_server(server):
    judge = bl.Model("openai:judge", base_url=server.url, key_env="MY_KEY")
    assert bl.Model(bench_of(judge=judge).rules["judge"]) == judge


def test_under_the_authors_protocol_the_judge_takes_all_that_their_rule_leaves(server):
    frame, _ = run_judged(server, ["(A)", "Answer: A"], "B", protocol="upstream")
    assert list(frame.rule) == ["upstream", "judge"]


@pytest.mark.parametrize(
    ("verdict", "status"),
    [
        ("(Z)", "no answer"),
        ("(A) or (B)", "not measured"),
        ("(G)", "not measured"),
        ("", "not measured"),
        (Response({"error": {"message": "bad key"}}, 401), "not measured"),
    ],
)
def test_a_judge_that_fails_costs_no_score(server, verdict, status):
    frame, _ = run_judged(server, ["B", "The one on the door."], verdict)
    assert list(frame.status) == ["correct", status]
    assert frame.reply[1] == "The one on the door."


JUDGES = {
    "reasoning": ("<thinking>Is it (A)? Or (C)?</thinking>(B)", "stop", "correct"),
    "tokens": ("<|begin_of_box|>B<|end_of_box|><|im_end|>", "stop", "correct"),
    "tag": ("Not (A). <answer>B</answer>", "stop", "correct"),
    "json": ('{"reason": "It rejects (A).", "answer": "B"}', "stop", "correct"),
    "stated": ("It rejects (A), so the answer is (B).", "stop", "correct"),
    "none": ("It weighs (A) and (B). The answer is (Z).", "stop", "no answer"),
    "none-tag": ("<answer>Z</answer>", "stop", "no answer"),
    "draft": ("The reply may mean (A). Wait, the", "length", "not measured"),
    "cut": ("[THINK]It is (B)", "length", "not measured"),
}


@pytest.mark.parametrize(("text", "finish", "status"), JUDGES.values(), ids=JUDGES)
def test_a_judge_is_read_as_any_reply_is(text, finish, status):
    judge = bl.Model("judge", function=lambda prompt, images: bl.Reply(text, finish=finish))
    bench = bench_of()
    bench = dataclasses.replace(bench, grader=functools.partial(verdicts.grade, judge=judge))
    frame = bl.run(lambda task, ask: "The one on the door.", bench, "baseline:random", out="run")
    assert list(frame.status) == [status]


def test_the_judge_does_not_see_the_draft(server):
    _, [prompt] = run_judged(server, ["◁think▷The answer is A.◁/think▷The one on the door."], "(B)")
    assert "<reply>\nThe one on the door.\n</reply>" in prompt


def test_the_authors_rule_reads_the_reply_as_it_came():
    reply = "<thinking>Maybe (A) fits.</thinking>B"
    assert graded(reply).extracted == "(B)"
    assert graded(reply, protocol="upstream").extracted == "(A)"
