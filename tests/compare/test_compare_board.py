"""Runs that differ are kept apart."""

import pytest
from compared import REFLECTANCE, model, questions

from benchlib import compare


@pytest.mark.parametrize(
    ("change", "named", "shared"),
    [
        ({"tasks": questions(8)}, "task subset (8 tasks against 20", 8),
        ({"tasks": questions(3, answer=1) + questions()[3:]}, "answer key (for 3 of", 17),
        ({"tasks": questions(color="blue")}, "data (the text or images of 20", 0),
        ({"prompts": {"any": "other"}}, "prompts", 20),
        ({"protocol": "upstream"}, "grading rules (protocol=upstream against protocol=kit)", 20),
    ],
)
def test_runs_that_differ_are_never_merged_silently(change, named, shared):
    model("a", range(10))
    model("b", range(10), **change)
    [board] = compare.boards("runs")
    assert f"Group B differs from group A in {named}" in board.cautions()[0]
    assert named in compare.methods(board)
    first, second, *common = board.views()
    assert (set(first.frame.model), set(second.frame.model)) == ({"a"}, {"b"})
    expected = [[shared, shared]] if shared else []
    assert [list(compare.leaderboard(view).tasks) for view in common] == expected
    assert all("mixes groups" in view.notes[-1] for view in common)
    assert compare.paired(board.scores, "entry", "a · group A").tasks.item() == shared


def test_two_reflectance_keys_give_the_score_without_that_task():
    for name, changed in {"old": 0, "new": 2}.items():
        tasks = questions(4) + questions(changed, REFLECTANCE, 1) + questions(4, REFLECTANCE)[changed:]
        model(name, range(3), tasks=tasks, source={"reflectance_key": name})
    [board] = compare.boards("runs")
    tables = {view.title.partition(", ")[2]: compare.leaderboard(view) for view in board.views()}
    assert {name: list(table.score) for name, table in tables.items()} == {
        "group A": [0.5],
        "group B": [0.75],
        f"without {REFLECTANCE}": [0.75, 0.75],
    }
