"""Replies as today's models write them, graded on the real sandbox."""

import json
from pathlib import Path

import pytest
from code_samples import HELPER, RIGHT, USER, cases, doing, fence, grade

LINES = (
    Path(__file__).with_name("code_cases.jsonl").read_text(encoding="utf-8").splitlines()
)  # model-labelled
FSUM = "def solution(xs):\n    return math.fsum(xs)"
MEMO = "def solution(xs):\n    solution.memo[0] = 0\n    return sum(xs)\n"
TABLE = "TABLE = []\ndef solution(xs):\n    return TABLE[0] + sum(xs) if xs else 0\n"


def quoted(text, mark="> "):
    return "".join(f"{mark}{line}".rstrip() + "\n" for line in text.splitlines())


@pytest.mark.parametrize("case", [json.loads(line) for line in LINES], ids=lambda case: case["kind"])
def test_stored_cases(case):
    result = grade(case["reply"], case["finish"], "assert solution(4) == 12", "def solution(x):")
    assert result.score == case["right"], result


@cases(
    space_and_closing_fence=f" import math\n{FSUM}\n```",
    space_then_prose=f" import math\n\n{FSUM}\n```\nIt adds them up.",
    space_after_prose=f"Here it is:\n import math\n{FSUM}",
    space_before_a_helper=f" {HELPER}\n{USER}\n```",
    space_before_a_constant=" ZERO = 0\ndef solution(xs):\n    return sum(xs, ZERO)\n```",
    space_in_a_fence=fence(f" import math\n{FSUM}"),
    quote=quoted(fence(f"import math\n\n{FSUM}")),
    nested_quote=quoted("Here:\n" + fence(RIGHT), "> > "),
    tight_quote=quoted(fence(RIGHT), ">"),
    list_in_a_quote="> 1. Code:\n" + quoted(fence(RIGHT), ">    "),
    quote_without_fence=quoted(RIGHT),
    attribute=fence(MEMO + "solution.memo = dict()"),
    setattr=fence(MEMO + "setattr(solution, 'memo', dict())"),
    attribute_in_steps=fence(MEMO + "memo = dict(f=solution)\nsolution.memo = memo\nprint(solution([1]))"),
    attribute_in_the_next_block=fence(MEMO) + fence("solution.memo = dict()"),
    filled_table=fence(TABLE + "for _ in range(1):\n    TABLE.append(solution([]))"),
    demo_on_a_module=doing("sys.argv") + fence("import sys\nsys.exit(solution([]))"),
    json_in_a_fence=fence(json.dumps({"why": "It adds.", "code": fence(RIGHT)}, indent=1), "json"),
    nested_json="Here: " + json.dumps({"result": {"function": RIGHT}}),
    other_key=fence(json.dumps({"implementation": RIGHT}), "json"),
    table_filled_by_a_function=fence(TABLE + "def fill():\n    TABLE.append(solution([]))\nfill()"),
    json_body=json.dumps({"code": "return sum(xs)"}),
    tag_after_a_draft=fence("def solution(xs):\n    return 0") + f"<answer>{RIGHT}</answer>",
    helper_outside_the_tag=fence(HELPER) + f"<solution>{fence(USER)}</solution>",
    prose_in_the_tag=fence(RIGHT) + "<answer>See above.</answer>",
    json_as_output=fence(RIGHT) + 'It prints\n{"answer": 6}',
    marks_in_strings=doing("assert len('<answer>' + '<|im_end|>') == 18"),
)
def test_forms_of_a_right_reply(text):
    assert grade(text).status == "correct", grade(text)
    assert grade(text.replace("sum(xs", "sum(2 * xs")).status == "wrong"


@cases(
    second_thought=f"It adds.\n{fence(RIGHT)}Wait, what of an empty",
    earlier_doubt=f"Hmm, maybe a sum.\n{fence(RIGHT)}For the first example that gives",
    opening=f"Okay, so I have a list.\n{RIGHT}\nFor the first",
)
def test_a_draft_that_the_cap_cut_is_truncated(text):
    assert grade(text, "length").status == "truncated"
    assert grade(text).status == "correct"
    assert grade(f"<think>Done.</think>{text}", "length").status == "correct"


def test_an_answer_whose_explanation_was_cut_counts():
    text = "Okay, here it is. Let's think step by step.\n" + doing("pass  # Wait, is it empty?")
    assert grade(text + "Alternatively, you could use", "length").status == "correct"


@pytest.mark.parametrize(
    "draw",
    [
        "np.random.rand()",
        "np.random.default_rng().random()",
        "np.random.seed() or np.random.RandomState().rand()",
        "random.Random().random() + random.SystemRandom().random()",
        "random.seed() or random.random()",
    ],
)
def test_random_numbers_are_the_same_each_time(draw):
    body = f"first, second = {draw}, {draw}\nassert first != second\nraise ValueError(first)"
    details = {grade(doing(body, "import random, numpy as np"), seconds=seconds).detail for seconds in (2, 3)}
    assert len(details) == 1 and details.pop().startswith("ValueError")


def test_numpy_is_loaded_only_for_code_that_uses_it():
    assert grade(doing("assert 'numpy' not in sys.modules", "import numpy as np")).status == "correct"
