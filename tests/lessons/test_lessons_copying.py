"""A learner's function leaves its notebook with everything that it uses."""

import functools
import itertools
from math import inf
from operator import add as plus

import numpy as np
import pandas as pd
import pytest

from benchlib import lessons

STEP = np.int64(2)
TABLE = pd.DataFrame({"a": [1]})
halved = lambda value: value // 2  # noqa: E731


@functools.cache
def factorial(n):
    return n * factorial(n - 1) if n else 1


def with_everything(values):
    sums = itertools.accumulate(values, plus)
    return [min(inf, halved(factorial(total)) * STEP) for total in pd.Series(sums).tolist()]


def test_imports_constants_and_helpers_come_along():
    names = {}
    exec(lessons.source(with_everything), names)
    assert names["with_everything"]([1, 2, 1]) == [0, 6, 24]


def test_a_frozen_function_changes_no_input_and_gives_plain_numbers():
    def last(values):
        return [np.int64(values.pop())]

    given = [1, 2]
    assert repr(lessons.standalone(last)(given)) == "[2]" and given == [1, 2]


def test_what_cannot_be_copied_is_named():
    def looks_up(value):
        return TABLE.a[value]

    with pytest.raises(lessons.NotYet, match="uses TABLE, which cannot be copied"):
        lessons.source(looks_up)
