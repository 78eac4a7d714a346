"""The generator of twin tasks. Only its own reference solutions run outside the sandbox."""

import ast
import copy
import io
import itertools
import os
import re
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from random import Random

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from PIL import Image, ImageChops

from benchlib import files
from benchlib.benchmarks.humaneval_v.twins import FAMILIES, count_and_seed, drawing, grids
from benchlib.benchmarks.humaneval_v.twins.canvas import WHITE

each_family = pytest.mark.parametrize("number", range(len(FAMILIES)), ids=[one.name for one in FAMILIES])
GRID = [[1, 2, 3], [4, 5, 6], [7, 8, 9]]
# For each family: some arguments, and each rule's result as it follows from the rule's words.
KNOWN = {
    "shaded_sum": (([[1, 2, 3], [4, 5, 6], [7, 9, 9]],), [41, 25, 26]),
    "water": (([3, 1, 5, 2, 4, 1],), [10, 8, 4]),
    "doubling": (
        ([[1, 2], [3, 4]],),
        [[[1, 2, 2, 1], [3, 4, 4, 3]], [[1, 2, 3, 4], [3, 4, 1, 2]], [[1, 2, 4, 3], [3, 4, 2, 1]]],
    ),
    "loading": (([4, 6, 8, 2, 6, 2], 15), [[4, 6], [4, 6, 8], [4, 6, 2, 2]]),
    "reading": (
        (GRID,),
        [[1, 2, 3, 6, 5, 4, 7, 8, 9], [1, 4, 7, 8, 5, 2, 3, 6, 9], [1, 2, 3, 6, 9, 8, 7, 4, 5]],
    ),
    "symmetry": (([[1, 0, 1], [0, 0, 0], [0, 1, 0]],), [True, False, False]),
    "groups": (([1, 2, 3, 4, 5, 6, 7],), [[6, 15, 7], [1, 9, 18], [1, 5, 15, 7]]),
    "overlaps": (([(0, 4), (2, 6), (3, 4), (8, 9)],), [5, 2, 7]),
    "spreading": (([[0, 1], [0, 0]],), [[[1, 1], [0, 1]], [[0, 1], [1, 0]], [[0, 1], [1, 1]]]),
    "merging": (([1, 2, 4, 8],), [[[3, 12], [15]], [[9, 6], [15]], [[5, 10], [15]]]),
    "tilting": (
        ([[0, 1], [2, 0]],),
        [[[1, 0], [2, 0]], [[0, 1], [0, 2]], [[2, 1], [0, 0]], [[0, 0], [2, 1]]],
    ),
    "ordering": (([5, 1, 6, 2],), [False, True, False]),
    "tree_sum": (([1, 2, 4, 8, 16],), [28, 10, 21]),
    "products": (([1, 10, 100], [1, 2, 3]), [123, 132, 213]),
    "padding": (([1, 2, 3], 2), [[2, 3, 1, 2, 3, 1, 2], [2, 1, 1, 2, 3, 3, 2], [3, 2, 1, 2, 3, 2, 1]]),
    "ring": (([10, 11, 12, 13, 14], 3), [[10, 12, 14, 11], [10, 13, 11, 14], [10, 11, 13, 11]]),
    "shuffling": (([1, 2, 3, 4, 5, 6],), [[1, 4, 2, 5, 3, 6], [1, 3, 5, 2, 4, 6], [1, 6, 2, 5, 3, 4]]),
    "reach": ((5, (1, 1), [(3, 2), (1, 4)]), [False, True, False]),
}


def signature(twin):
    return twin.task([]).fields["function_signature"]


def description_of(twin):
    return twin.task([]).fields["ground_truth_diagram_description"]


def solution_of(twin):
    names = {}
    exec(twin.task([]).reference, names)
    return names["solution"]


def passes(solution, twin):
    try:
        exec(twin.tests(), {"solution": solution})
    except AssertionError:
        return False
    return True


def results(twin, inputs):
    solution = solution_of(twin)
    return [solution(*copy.deepcopy(arguments)) for arguments in inputs]


def test_each_task_type_has_three_families_of_three_rules_or_more():
    types = ["Aggregation", "Computation", "Expansion", "Iteration", "Rearrangement", "Validation"]
    assert [family.category for family in FAMILIES] == types * 3
    assert min(len(family.rules) for family in FAMILIES) >= 3


@each_family
@settings(max_examples=8, derandomize=True, deadline=None, database=None)
@given(seed=st.integers(0, 2**32 - 1), turn=st.integers(0, 19))
@example(seed=0, turn=0)
def test_for_any_seed_tests_and_examples_fit_one_twin_only(number, seed, turn):
    twins = drawing(number + turn * len(FAMILIES), seed)
    assert len({(signature(twin), twin.cluster) for twin in twins}) == 1
    for twin, other in itertools.product(twins, twins):
        assert passes(solution_of(other), twin) == (other is twin)
    for twin, other in itertools.combinations(twins, 2):
        pairs = zip(results(twin, twin.examples), results(other, twin.examples), strict=True)
        assert sum(shown != rival for shown, rival in pairs) >= 2
    for twin in twins:
        assert not any(case in twin.examples for case in twin.cases)
        assert max(Counter(map(repr, results(twin, twin.cases))).values()) <= 0.75 * len(twin.cases)


@each_family
def test_the_references_do_what_their_rules_say(number):
    arguments, expected = KNOWN[FAMILIES[number].name]
    assert [solution_of(twin)(*arguments) for twin in drawing(number)] == expected


@each_family
def test_the_description_has_the_examples_and_the_rule_and_no_code(number):
    twins = drawing(number)
    assert len({twin.task([]).hidden["rule"] for twin in twins}) == len(twins)
    for twin in twins:
        description = description_of(twin)
        assert re.findall(r"the result is (.*)\.", description) == list(
            map(str, results(twin, twin.examples))
        )
        assert description.endswith(f"# Visual Patterns\n{twin.task([]).hidden['rule']}\n")
        assert not re.search(r"`|==|\bdef |\blambda\b|\w[\[(]", description)


@each_family
def test_the_signature_has_no_body_and_names_no_rule(number):
    twins = drawing(number)
    [function] = ast.parse(signature(twins[0])).body
    assert (function.name, len(function.body)) == ("solution", 1)
    words = set(re.findall(r"\w+", signature(twins[0])))
    telling = {"rule", *(twin.rule.__name__ for twin in twins)}
    if FAMILIES[number].name == "ring":
        telling.remove("clockwise")  # which is how any twin's list is laid out
    assert not words & telling


@each_family
def test_the_diagrams_differ_and_nothing_is_cut_off(number):
    twins = drawing(number, seed=3)
    pictures = [Image.open(io.BytesIO(twin.diagram())) for twin in twins]
    assert len({picture.size for picture in pictures}) == 1
    assert len({picture.tobytes() for picture in pictures}) == len(twins)
    family = FAMILIES[number]
    width, height = family.panel
    for twin, arguments in itertools.product(twins, twins[0].examples):
        sheet = Image.open(io.BytesIO(replace(twin, examples=[arguments]).diagram()))
        inside = sheet.crop((1, 1, width, height))  # without the panel's frame
        ink = ImageChops.difference(inside, Image.new("RGB", inside.size, WHITE))
        left, top, right, bottom = ink.getbbox()
        assert min(left + 1, top + 1, inside.width - right, inside.height - bottom) >= 4


def test_the_texts_of_a_seed_stay_as_they_are():
    """They are part of a run's identity, so stored runs stop resuming if they change."""
    twins = [twin for number in range(len(FAMILIES)) for twin in drawing(number)]
    texts = [[twin.id, twin.task([]).reference, description_of(twin), twin.tests()] for twin in twins]
    assert files.digest(texts)[:16] == "b9df22f0b6e4c0fe"


@pytest.mark.slow
def test_another_process_draws_the_same_bytes():
    code = (
        "from benchlib import files\n"
        "from benchlib.benchmarks.humaneval_v.twins import drawing\n"
        "twins = [drawing(number, 9)[0] for number in range(18)]\n"
        "print(files.digest(b''.join(twin.diagram() + twin.tests().encode() for twin in twins)))"
    )
    digests = {
        subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": salt})
        for salt in ("1", "2")
    }
    assert len(digests) == 1


def test_ids_lead_back_to_their_drawing():
    assert count_and_seed([drawing(40, seed=12)[1].id, drawing(3, seed=12)[0].id]) == (41, 12)
    assert count_and_seed(["ring-1-growing", "q1-2"]) is None


def test_a_family_with_two_equal_rules_is_refused(monkeypatch):
    class Doubled(grids.ShadedSum):
        rule_names = ("border", "border")

    monkeypatch.setattr("benchlib.benchmarks.humaneval_v.twins.family.MAX_TRIES", 20)
    with pytest.raises(ValueError, match="No inputs tell the rules of doubled apart"):
        Doubled().inputs(Random(0))
