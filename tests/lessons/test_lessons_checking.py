"""What a check accepts, and what it tells a learner."""

import re
from math import nan
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchlib import lessons


def message(function, *arguments, gives):
    with pytest.raises(lessons.NotYet) as caught:
        lessons.check(function, *arguments, gives=gives, hint="Look again.")
    return str(caught.value)


def test_a_check_takes_any_container_or_kind_of_number(capsys):
    for got, wanted in [
        (np.float32(2 / 3), 2 / 3),
        (np.True_, True),
        (nan, nan),
        (np.array([1, 2]), (1, 2)),
        (pd.Series(["b", "a"]), {"a", "b"}),
        (pd.Series(["b", "a", "b"]).unique(), {"a", "b"}),
        (pd.Series({"a": 0.1 + 0.2}), {"a": 0.3}),
    ]:
        lessons.check(lambda value: value, got, gives=wanted, hint="")
    assert capsys.readouterr().out.count("✓") == 7


@pytest.mark.parametrize(
    ("got", "wanted"),
    [
        *(
            (value, 0.5)
            for value in (0.51, nan, "0.5", [0.5], np.array([0.5, 0.5]), pd.DataFrame({"a": [0.5]}))
        ),
        *((value, [1, 2]) for value in ([2, 1], [1], "12", 1, np.eye(2), np.array(1))),
        (["a", "a"], {"a"}),
        ({"a": 1, "b": 2}, {"a": 1}),
        (pd.Series(["solved"]), "solved"),
    ],
)
def test_a_check_refuses_other_values(got, wanted):
    assert "but should give" in message(lambda: got, gives=wanted)


def test_a_check_explains_slips_and_shields_the_table():
    def forgetful(rows):
        rows.drop(columns="score", inplace=True)

    def misspelt(rows):
        return rows["scroe"].mean()

    table = pd.DataFrame({"score": [1]})
    assert "Is a `return` missing?" in message(forgetful, table, gives=1)
    assert "score" in table
    assert message(misspelt, table, gives=1).split("\n") == [
        "misspelt(<table of 1 rows>) raised KeyError: 'scroe'",
        'At: return rows["scroe"].mean()',
        "Hint: Look again.",
    ]


def test_the_manuals_exercise(capsys):
    page = (Path(__file__).parents[2] / "docs" / "teaching.md").read_text()
    [example] = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    exec(example, {})
    assert f"This prints `{capsys.readouterr().out.strip()}`" in page
