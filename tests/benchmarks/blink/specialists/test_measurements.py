"""What the specialists measure, as text for a model to read."""

import re

import pytest

import benchlib as bl
from benchlib.benchmarks.blink import specialists


def numbers(text):
    return [float(number) for number in re.findall(r": (-?\d+\.\d+)$", text, re.MULTILINE)]


def test_the_smaller_difference_belongs_to_the_right_piece():
    for task in bl.load("blink", categories="Jigsaw"):
        second, third = numbers(specialists.measurements(task))
        assert min(second, third) >= 0
        assert task.reference == ("(A)" if second < third else "(B)")


@pytest.mark.parametrize("name", specialists.SPECIALISTS)
def test_no_text_holds_a_choice_or_its_letter(name):
    _, choices = specialists.CATEGORIES[specialists.SPECIALISTS[name].categories[0]]
    method, subjects, direction = specialists.REPORTS[name]
    text = "\n".join([method, *subjects, direction])
    assert len(subjects) == len(choices)
    assert not re.search(r"\([A-H]\)", text)
    assert not [choice for choice in choices if choice.lower() in text.lower()]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([12.3456, 7], ["12.35", "7.00"]),
        ([0.50012, 0.50049, 0.9], ["0.5001", "0.5005", "0.9000"]),
        ([-0.001, 1], ["0.00", "1.00"]),
        ([2, 2], ["2.00", "2.00"]),
    ],
)
def test_rounding_keeps_the_order(values, expected):
    assert specialists.rounded(values) == expected


def test_a_category_without_a_specialist_is_not_measured():
    task = bl.load("blink", categories="Counting")[0]
    assert specialists.for_task(task) is None
    with pytest.raises(bl.NotMeasured, match="No specialist measures Counting"):
        specialists.measurements(task)


@pytest.mark.slow
def test_missing_weights_are_known_beforehand(tmp_path, monkeypatch):
    monkeypatch.setenv("BENCHLIB_DEPTH_MODEL", str(tmp_path))
    assert not specialists.available("depth")
    assert specialists.available("edges")
    with pytest.raises(bl.BenchlibError, match="Did you mean"):
        specialists.available("dept")
