"""Which choice a reply makes."""

import runpy
from pathlib import Path

import pytest
from choice_benches import BOXES, COUNTS, DEPTH, PIECES, POINTS, SIDES, YES, graded
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from benchlib.choices.extract import extract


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


@pytest.mark.slow
@seed(3)
@settings(max_examples=60, deadline=None, database=None)
@given(
    NOISE,
    st.sampled_from([POINTS, PIECES, COUNTS, YES, [""] * 4]) | st.lists(st.text(), min_size=2, max_size=8),
)
def test_any_text_gives_a_valid_choice_and_a_final_answer_wins(noise, choices):
    assert extract(noise, choices).place in (None, *range(len(choices)))
    assert extract(f"{noise}.\nFinal answer: (B)", choices).place == 1


@pytest.mark.parametrize(
    "piece",
    [
        "answer is ",
        "(A) or (B) ",
        "if ",
        " ",
        "not ",
        "answer: (A) is not ",
        "答案是",
        "\n(",
        "A or B is correct ",
        "that eats ",
    ],
)
def test_a_reply_that_loops_is_read(piece):
    assert extract(piece * 2_000 + "\nNo more.", POINTS).place is None


@pytest.mark.slow
def test_agreement_with_the_published_letters(shared):
    script = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "blink_extractor.py"))
    figures = script["agreement"](script["compare"](shared / "blink/eval/saved_outputs"))
    assert figures["with a letter"] + figures["(Z)"] == 36_119
    assert figures["same %"] >= 98.5
    assert figures["another %"] <= 0.3
    assert figures["left unanswered %"] >= 97.2
