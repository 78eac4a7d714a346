"""Which choice a reply makes: the rules, and the judge for what they leave."""

import runpy
from pathlib import Path

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st
from loopback import Response, prompt_of
from tiny import picture

import benchlib as bl
from benchlib.benchmarks import blink
from benchlib.benchmarks.blink.extract import extract
from benchlib.benchmarks.blink.questions import CATEGORIES

POINTS, PIECES, BOXES, DEPTH, YES, SIDES = (
    CATEGORIES[name][1]
    for name in (
        *("Visual_Correspondence", "Jigsaw", "Object_Localization"),
        *("Relative_Depth", "Spatial_Relation", "Multi-view_Reasoning"),
    )
)
COUNTS = ["1", "3", "0", "13"]


def bench_of(choices=POINTS, count=1, **rules):
    tasks = [blink.question(f"q{n}", "Own", f"Which {n}?", choices, 1, [picture()]) for n in range(count)]
    return blink.build(tasks, {"data": "own", "official": False}, **rules)


def graded(reply, choices=POINTS, **rules):
    bench = bench_of(choices, **rules)
    return bench.grade(bench[0], reply)


@pytest.mark.parametrize(
    ("reply", "choices"),
    [
        *(
            (reply, choices)
            for choices in (POINTS, COUNTS, YES)
            for reply in [
                *("Answer: **B**", "ANSWER: $B$", r"\boxed{B}", "<s> B", "\uff08B\uff09", "b)", "b", "B."),
                "(A) is wrong, the answer is (B).",
                "The correct answer is B. Option A is too far.",
                "The answer is clearly B, given the shadow",
                "The answer is not A. It is B.",
                "The answer is B, not A.",
                "The answer is (A).\n\nWait, that is mistaken. Final answer: (B)",
                "<think>The answer is (A).</think>B",
                "A cat sits there, so I choose B.",
                "A tall tree hides it. B fits.",
                r"So the result is $\boxed{\text{(B)}}$.",
                '{"reason": "A looks flat", "answer": "B"}',
                "<answer>B</answer>",
                "### Answer\r\nB",
                "I cannot be sure, but my answer is B.",
                "Option A is incorrect. Option B is correct.",
            ]
        ),
        ("No", YES),
        ("Yes", ["no", "yes"]),
        ("No, there is a gap.", YES),
        ("the third image", PIECES),
        ("The second image does not fit. The third one matches the edges.", PIECES),
        ("Box B fits better", BOXES),
        ("Box A is too large, while Box B is tight.", BOXES),
        ("there are three", COUNTS),
        ("One of the dogs is hidden, but I count 3.", COUNTS),
        ("Point B is closer to the camera than point A.", DEPTH),
        ("Point A is farther from the camera than point B, so B is closer.", DEPTH),
        ("The camera is moving right.", SIDES),
        ("Point A appears closer.", DEPTH[::-1]),
        ("A is closer", DEPTH[::-1]),
        ("(B) A is closer", DEPTH[::-1]),
    ],
)
def test_these_all_mean_b(reply, choices):
    grade = graded(reply, choices)
    assert (grade.extracted, grade.status) == ("(B)", "correct")
    assert grade.extra["words"]


@pytest.mark.parametrize(
    ("reply", "choices"),
    [
        *(("Based on the image I cannot tell.", POINTS), ("ANSWER: Don't know", POINTS), ("", POINTS)),
        *(("A B C D", POINTS), ("A, B, C, D", POINTS), ("A\nB\nC\nD", POINTS), ("(A) (B)", POINTS)),
        ("(A) Point A\n(B) Point B\n(C) Point C\n(D) Point D", POINTS),
        ("(A) Point A (B) Point B (C) Point C (D) Point D", POINTS),
        ("The answer is (A) or (B).", POINTS),
        ("Point A is on the wheel. Point B is on the door.", POINTS),
        ("It is not (A).", POINTS),
        ("Point A is farther from the camera.", DEPTH),
        ("A dog lies on a sofa.", POINTS),
        ("The answer is a matter of taste.", POINTS),
        ("(C)", YES),
        ("There is no way to know.", YES),
        ("Yes or no?", YES),
        ("I cannot tell whether the second or the third image fits.", PIECES),
        ("There are 30.", COUNTS),
        ("I do not know the right answer.", SIDES),
    ],
)
def test_these_are_no_answer(reply, choices):
    grade = graded(reply, choices)
    assert (grade.extracted, grade.status, grade.score) == (None, "no answer", 0)


def test_a_reply_that_was_cut_off_counts_only_if_it_had_answered():
    for text in ("<think>maybe (A)", "Let me see. Point B is more to the left, and"):
        assert graded(bl.Reply(text, finish="length")).status == "truncated"
    assert graded(bl.Reply("(B), because the", finish="length")).status == "correct"
    assert graded(bl.Reply("I will not.", finish="refusal")).status == "refused"


def test_the_rule_and_its_words_are_given():
    assert extract("Hm. The answer is (B). Bye.", POINTS) == (1, "stated", "answer is (B)")
    assert extract("Hm. I cannot tell.", POINTS) == (None, "declined", "I cannot tell.")


WORDS = [
    "A",
    "(B)",
    "c)",
    "answer",
    "is",
    "not",
    "or",
    ":",
    ".",
    ",",
    "\n",
    "the third image",
    "3",
    "\\boxed{",
]
NOISE = st.lists(st.sampled_from(WORDS) | st.text(max_size=5), max_size=25).map(" ".join)


@seed(3)
@settings(max_examples=150, deadline=None, database=None)
@given(
    NOISE,
    st.sampled_from([POINTS, PIECES, COUNTS, YES, [""] * 4]) | st.lists(st.text(), min_size=2, max_size=8),
)
def test_any_text_gives_a_valid_choice_and_a_final_answer_wins(noise, choices):
    assert extract(noise, choices).place in (None, *range(len(choices)))
    assert extract(f"{noise}.\nFinal answer: (B)", choices).place == 1


@pytest.mark.parametrize(
    "piece", ["answer is ", "(A) or (B) ", "if ", " ", "not ", "answer: (A) is not ", "\n("]
)
def test_a_reply_that_loops_is_read(piece):
    assert extract(piece * 10_000 + "\nNo more.", POINTS).place is None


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


def test_agreement_with_the_published_letters(shared):
    script = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "blink_extractor.py"))
    figures = script["agreement"](script["compare"](shared / "blink/eval/saved_outputs"))
    assert figures["with a letter"] + figures["(Z)"] == 36_119
    assert figures["same %"] >= 97.5
    assert figures["another %"] <= 1
    assert figures["left unanswered %"] >= 80
