"""Names, legends and the methods paragraph say what happened."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from benchlib.compare import methods_paragraph
from compared import DEPTH, model, questions, rename, stage

import benchlib as bl
from benchlib import compare, files
from benchlib.benchmarks import blink

OFFICIAL = {"official": True, "split": "val"}
RELEASED_RUNS = Path(__file__).parents[1] / "stored" / "e5f098d" / "folders"


def look(task, ask):
    return ask(task.fields["prompt"])


def entries():
    [board] = compare.boards("runs")
    return sorted(board.frame.entry.unique())


def methods(folder="runs"):
    [board] = compare.boards(folder)
    return compare.methods(board)


def test_runs_are_named_by_an_option_or_a_tag(server):
    bench = bl.load("blink", limit=2)
    for temperature in (0, 0.7):
        bl.run(look, bench, "openai:m", temperature=temperature)
    assert entries() == ["openai:m · temperature=0", "openai:m · temperature=0.7"]
    shutil.rmtree("runs")
    for step in (1000, 2000):
        bl.run(look, bench, "openai:m", tags={"step": step})
    assert entries() == ["openai:m · step=1000", "openai:m · step=2000"]


def test_runs_are_named_by_an_edit(server):
    def edited(task, ask):
        return ask("Look closely.", task.fields["prompt"])

    for method in (look, edited):
        bl.run(method, bl.load("blink", limit=2), "openai:m", name="look")
    assert entries() == ["openai:m · version 1", "openai:m · version 2"]
    assert "Every run used one of 2 methods that we wrote or edited" in methods()
    assert "templates were benchlib's own" not in methods()


def test_shipped_methods_are_known_and_edited_templates_are_named():
    released = [bl.frames.manifest(run) for run in bl.frames.find(RELEASED_RUNS)]
    assert [
        one["experiment"]
        for one in released
        if methods_paragraph.is_custom(one) or methods_paragraph.edited_templates(one)
    ] == []
    shutil.copytree(next(RELEASED_RUNS.glob("v2c*")), "runs")
    assert "The prompt templates were benchlib's own." in methods()
    for path in Path("runs").rglob("manifest.json"):
        manifest = json.loads(path.read_text())
        manifest["prompts"]["code"] = files.digest(b"Be clever.")
        path.write_text(json.dumps(manifest))
    assert "The prompt templates were edited (code)." in methods()


def test_a_model_that_never_answered_is_not_counted():
    model("a", range(5))
    model("silent", range(5))
    Path("runs/silent/grades.jsonl").write_text("")
    rename("silent", "silent", complete=False)
    assert "We evaluated 1 model (a) on our own data in the format of BLINK with" in methods()
    assert "runs of silent, for which no reply was recorded" in methods()
    assert "arXiv" not in methods()
    assert "We evaluated" not in methods("runs/silent")


def test_a_coder_is_named_in_our_rows_and_in_the_published_ones():
    bench = bl.load("humaneval-v", limit=1)
    stage(replace(bench, source={**bench.source, "official": True}), "m", "v2t2c", set(), coder="strong")
    [board] = compare.boards("runs")
    table = compare.leaderboard(board)
    assert list(table.entry[table.source == "measured"]) == ["m · coder=strong"]
    assert table.entry[table.source == "published"].str.endswith(" · v2t2c · coder=GPT-4o").all()
    assert "In v2t2c, strong wrote the code from the descriptions of m." in methods()


@pytest.mark.parametrize(
    ("categories", "people", "legend"),
    [
        (list(blink.CATEGORIES), 0.9567, "as published, on all tasks"),
        ([DEPTH, "Jigsaw"], (0.9919 + 0.99) / 2, "published: mean of 2 of 14 categories"),
    ],
)
def test_the_legend_says_what_was_published(categories, people, legend):
    model("m", range(1), tasks=[questions(1, name)[0] for name in categories], source=OFFICIAL)
    [board] = compare.boards("runs")
    table = compare.leaderboard(board)
    assert table.set_index("entry").score["Human"] == pytest.approx(people)
    assert compare.references(board)["overall score"].tolist() == pytest.approx([people, 0.5])
    ax = compare.plot_leaderboard(table)
    assert legend in [text.get_text() for text in ax.get_legend().get_texts()]
    plt.close(ax.figure)


def test_the_same_data_pairs_at_any_path_and_other_data_does_not():
    model("a", range(10), source={"data": "/here"})
    model("b", range(15), source={"data": "/there"})
    model("c", range(15), source={"data": "/other"}, tasks=questions(color="blue"))
    table = compare.paired(bl.results("runs"), "model", "a").set_index("model")
    assert table.tasks.to_dict() == {"b": 20, "c": 0}
    assert table.difference["b"] == 0.25


def test_the_headline():
    def headline():
        [board] = compare.boards("runs")
        return compare.headline(compare.leaderboard(compare.main_view(board)))

    model("good", range(18))
    assert headline() == "good scores 90.0% (95% interval 69.9 to 97.2) on 20 tasks."
    model("poor", range(2))
    assert "80.0 points ahead of poor, and a paired test tells it from every other" in headline()
    model("near", range(17))
    assert "but a paired test cannot tell it from near" in headline()
    model("begun", range(20))
    grades = Path("runs/begun/grades.jsonl")
    grades.write_text(grades.read_text().splitlines(keepends=True)[0])
    rename("begun", "begun", complete=False)
    assert headline().startswith("good has the highest of 3 scores")
    assert headline().endswith("Not ranked, for lack of tasks: begun.")
