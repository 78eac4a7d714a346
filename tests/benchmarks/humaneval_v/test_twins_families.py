"""The generator of twin tasks. Only its own reference solutions run outside the sandbox."""

import ast
import copy
import functools
import io
import itertools
import re
from collections import Counter

import pytest
from PIL import Image, ImageChops

from benchlib import files
from benchlib.benchmarks.humaneval_v.twins import FAMILIES, NAMES, count_and_seed, drawing, grids
from benchlib.benchmarks.humaneval_v.twins.canvas import SCALE, Canvas

each_family = pytest.mark.parametrize("name", NAMES)
DESCRIPTION = "ground_truth_diagram_description"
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


@functools.cache
def tasks_of(drawn):
    return [drawn.task(twin) for twin in drawn.rules]


def solution_of(task):
    names = {}
    exec(task.reference, names)
    return names["solution"]


def passes(solution, task):
    try:
        exec(task.hidden["tests"], {"solution": solution})
    except AssertionError:
        return False
    return True


def results(task, inputs):
    solution = solution_of(task)
    return [solution(*copy.deepcopy(arguments)) for arguments in inputs]


def test_each_task_type_has_three_families_of_three_rules_or_more():
    types = ["Aggregation", "Computation", "Expansion", "Iteration", "Rearrangement", "Validation"]
    assert [family.category for family in FAMILIES] == types * 3
    assert min(len(drawing(f"{name}-1").rules) for name in NAMES) >= 3


@each_family
def test_tests_and_examples_fit_one_twin_only(name):
    drawn = drawing(f"{name}-1")
    tasks = tasks_of(drawn)
    assert len({(task.fields["function_signature"], task.cluster) for task in tasks}) == 1
    for task, other in itertools.product(tasks, tasks):
        assert passes(solution_of(other), task) == (other is task)
    for drawn in map(drawing, [f"{name}-1", f"{name}-2-seed1", f"{name}-20-seed4294967295"]):
        for inputs, apart in [(drawn.examples, 2), (drawn.cases, 4)]:
            answers = [results(task, inputs) for task in tasks]
            for own, rivals in itertools.combinations(answers, 2):
                assert sum(one != rival for one, rival in zip(own, rivals, strict=True)) >= apart
            assert all(max(Counter(map(repr, own)).values()) <= 0.75 * len(inputs) for own in answers)
        assert not any(case in drawn.examples for case in drawn.cases)


@each_family
def test_the_references_do_what_their_rules_say(name):
    arguments, expected = KNOWN[name]
    assert [solution_of(task)(*arguments) for task in tasks_of(drawing(f"{name}-1"))] == expected


@each_family
def test_the_description_has_the_examples_and_the_rule_and_no_code(name):
    drawn = drawing(f"{name}-1")
    tasks = tasks_of(drawn)
    assert len({task.hidden["rule"] for task in tasks}) == len(tasks)
    for task in tasks:
        description, shown = task.fields[DESCRIPTION], results(task, drawn.examples)
        assert re.findall(r"the result is (.*)\.", description) == list(map(str, shown))
        assert description.endswith(f"# Visual Patterns\n{task.hidden['rule']}\n")
        assert not re.search(r"`|==|\bdef |\blambda\b|\w[\[(]", description)


@each_family
def test_the_signature_has_no_body_and_names_no_rule(name):
    drawn = drawing(f"{name}-1")
    signature = tasks_of(drawn)[0].fields["function_signature"]
    [function] = ast.parse(signature).body
    assert (function.name, len(function.body)) == ("solution", 1)
    telling = {"rule", *(rule.__name__ for rule in drawn.rules.values())}
    if name == "ring":
        telling.remove("clockwise")  # which is how any twin's list is laid out
    assert telling.isdisjoint(re.findall(r"\w+", signature))


@each_family
def test_the_diagrams_differ_and_nothing_is_cut_off(name):
    drawn = drawing(f"{name}-1")
    width, height = drawn.panel
    diagrams = [task.images[0] for task in tasks_of(drawn)]
    assert len(set(diagrams)) == len(diagrams)
    blank = Canvas(width, height).image.reduce(SCALE)
    sheets = [Image.open(io.BytesIO(diagram)) for diagram in diagrams]
    for sheet, place in itertools.product(sheets, range(len(drawn.examples))):
        row, column = divmod(place, sheet.width // width)
        panel = sheet.crop((column * width, row * height, (column + 1) * width + 1, (row + 1) * height + 1))
        left, top, right, bottom = ImageChops.difference(panel, blank).getbbox()
        assert min(left, top, width - right, height - bottom) >= 4


def test_the_texts_of_a_seed_stay_as_they_are():
    """They are part of a run's identity, so stored runs stop resuming if they change."""
    tasks = [task for name in NAMES for task in tasks_of(drawing(f"{name}-1"))]
    texts = [[task.id, task.reference, task.fields[DESCRIPTION], task.hidden["tests"]] for task in tasks]
    assert files.digest(texts)[:16] == "b9df22f0b6e4c0fe"


def test_ids_lead_back_to_their_drawing():
    assert count_and_seed(["reading-3-seed12-spiral", "loading-1-seed12-skip_over"]) == (41, 12)
    assert count_and_seed(["ring-1-growing", "q1-2"]) is None


def test_a_family_with_two_equal_rules_is_refused(monkeypatch):
    class Doubled(grids.ShadedSum):
        one = other = grids.ShadedSum.border

    monkeypatch.setattr("benchlib.benchmarks.humaneval_v.twins.family.MAX_TRIES", 20)
    with pytest.raises(ValueError, match="No inputs tell the rules of doubled-1 apart"):
        Doubled("doubled-1")
