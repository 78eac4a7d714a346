"""A learner's own rule becomes a task that is graded fairly, or its own exercise says why not."""

import itertools
import random
from typing import List  # noqa: UP035

import numpy as np
import pytest

import benchlib as bl
from benchlib import coding, lessons

SIZES = itertools.count()


def annotated(values: List[int], times: np.int64 = 2) -> List[int]:  # noqa: UP006
    return np.array(values) * times


def shares(values):
    return {"mean": sum(values) / len(values), "tenths": [(0.1 * value, value) for value in values]}


def power(n):
    return 3**n


def passes(rule, inputs, code):
    signature = f"def solution{rule.signature}:\n"
    reply = bl.Reply(f"```python\n{code}\n```")
    return coding.grade(reply, "solution", rule.tests(inputs), 2, signature).score == 1


def test_annotations_arrays_and_defaults_make_a_task():
    rule = lessons.Rule(annotated, [[1], ([1], 3)])
    assert str(rule.signature) == "(values, times=2)"
    assert rule.case([1]) == [("values", [1]), ("times", 2), ("output", [2])]
    assert passes(rule, [[4, 5], ([4], 5)], f"{rule.code}\nsolution = annotated")


def test_floats_may_be_rounded_otherwise_and_whole_numbers_may_not():
    other = "def solution(v):\n    return {'mean': sum(x / len(v) for x in v), 'tenths': [(x / 10, x) for x in v]}"
    assert passes(lessons.Rule(shares, []), [[3, 7, 1], [6]], other)
    assert not passes(lessons.Rule(shares, []), [[3, 7, 1], [6]], other.replace("/ 10", "/ 10.0001"))
    assert not passes(lessons.Rule(power, []), [40], "def solution(n):\n    return 3**n + 1")


def test_tests_that_a_copied_answer_passes_are_not_ticked():
    def solution(values, step=1):
        return [value for value in values if value > step]

    rule = lessons.Rule(solution, [[0, 1, 2], [5, 1]])
    wrong = {"none": lambda values, step=1: [], "doubles": lambda values, step=1: 2 * values}
    assert rule.weaknesses(wrong, [[3, 0], [1, 4], [7]]) == []
    assert rule.weaknesses(wrong, [[2, 0], [1, 2], [2]]) == [
        "all inputs have the same result, so one copied answer passes"
    ]
    assert rule.weaknesses(wrong, [[3], [4], [7]]) == ["the rule 'copies its input' passes the tests"]
    assert rule.weaknesses(wrong, [([5, 1], 1), [1, 4], [7]]) == ["the diagram shows the input ([5, 1], 1)"]


def test_the_first_exercise_names_a_rule_that_cannot_be_graded():
    def solution(n):
        return n + random.random()

    assert "the grader says of your solution: wrong" in lessons.faults(solution, "Adds noise.", [1, 2])[0]
    assert "finite numbers" in lessons.faults(power, "Raises three.", [1, float("inf")])[0]


def test_a_value_that_cannot_be_copied_is_named_by_the_check():
    def solution(n):
        return n + next(SIZES)

    with pytest.raises(lessons.NotYet, match="uses SIZES"):
        lessons.check(lessons.faults, solution, "Counts.", [1, 2], gives=[], hint="")
