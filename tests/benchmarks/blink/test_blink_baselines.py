"""Baselines beside a model's score, on the same questions."""

from pathlib import Path

import pandas as pd
import pytest
from blink_files import ask_plainly, hub_copy

import benchlib as bl
from benchlib.benchmarks import blink


def always_a(prompt, images):
    return "A"


def test_each_shortcut_scores_as_its_own_run_does_and_leaves_no_folder():
    marked = "Relative_Depth,Relative_Reflectance,Visual_Correspondence"
    bench = bl.load("blink", categories=marked, rotate=True, limit=9)
    frame = bl.run(ask_plainly, bench, always_a)
    folders = set(Path("runs").iterdir())
    table = blink.baseline_scores(frame, bench)
    assert set(Path("runs").iterdir()) == folders
    assert list(table.kind) == ["model", "shortcut, not a model"] * 3
    for row in table[table.kind != "model"].itertuples():
        own = bl.score(bl.run(ask_plainly, bench, row.model), by="category").set_index("category")
        assert list(own.loc[row.category, ["score", "low", "tasks"]]) == [row.score, row.low, row.tasks]


def test_all_rows_of_a_category_rest_on_the_questions_that_all_measured():
    bench = bl.load("blink", categories="Relative_Depth,Jigsaw")
    frame = bl.run(ask_plainly, bench, always_a, name="one", samples=2)
    is_lost = (frame.task_id == "starter_Relative_Depth_scene_1") | (frame.category == "Jigsaw")
    other = frame.assign(experiment="two", score=frame.score.mask(is_lost))
    table = blink.baseline_scores(pd.concat([frame, other]), bench, ["lower", "edges"])
    assert list(table.category) == ["Jigsaw"] * 2 + ["Relative_Depth"] * 3
    assert list(table.tasks) == [4, 4, 5, 5, 5]
    assert list(table.score) == pytest.approx([0.5, 1, 0.4, 0.4, 0.6])
    assert table.kind[1] == "specialist, not a model"
    assert table.model[3].startswith("two · ")


def test_a_baseline_under_test_is_listed_once_and_not_as_a_model():
    bench = bl.load("blink", categories="Relative_Depth")
    table = blink.baseline_scores(bl.run(ask_plainly, bench, "baseline:lower"), bench)
    assert table[["model", "kind"]].values.tolist() == [["baseline:lower", "shortcut, not a model"]]


@pytest.mark.parametrize("split", ["val", "test"])
def test_the_table_is_empty_without_markers_or_answers(split):
    data = hub_copy("data", {"Relative_Depth": 2, "Visual_Correspondence": 2, "Counting": 1}, split)
    bench = bl.load("blink", data, split=split)
    assert blink.baseline_scores(bl.run(ask_plainly, bench, always_a), bench).empty


def test_an_unknown_baseline_is_named():
    bench = bl.load("blink", categories="Jigsaw")
    with pytest.raises(bl.BenchlibError, match="Did you mean 'lower'"):
        blink.baseline_scores(bl.run(ask_plainly, bench, always_a), bench, ["lowest"])


def test_each_published_specialist_s_score_is_a_count_of_its_task_s_questions():
    table = blink.published_specialists()
    assert len(table) == 6
    for row in table.itertuples():
        size = blink.CATEGORIES[row.category][0]
        assert row.score == pytest.approx(round(row.score * size) / size, abs=1e-4)
