"""A user's own benchmark, with no source, rules or images, in `compare` and `explore`."""

from dataclasses import replace
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
import pytest
from commands import benchlib, flags

import benchlib as bl
from benchlib import compare
from benchlib.core import Grade, Status

WORDS = ["cat", "dog", "owl", "hen", "oak", "elm", "fir", "yew"]
TASKS = [
    bl.Task(word, "animals" if place < 4 else "trees", {"question": f"Reverse {word}"}, reference=word[::-1])
    for place, word in enumerate(WORDS)
]
MODELS = {
    "careful": lambda prompt, images: prompt.split()[-1][::-1],
    "lazy": lambda prompt, images: prompt.split()[-1],  # only its middle letter is right
}


def letters_right(task, reply, ask):
    score = sum(ours == theirs for ours, theirs in zip(reply.text, task.reference, strict=False)) / 3
    return Grade(Status.CORRECT if score == 1 else Status.WRONG, reply.text, score=score)


def direct(task, ask):
    return ask(task.fields["question"])


def run(name, experiment=direct, tasks=TASKS, source=None, **options):
    bench = bl.Benchmark("reversal", tasks, letters_right, source=source or {})
    bl.run(experiment, bench, bl.Model(name, function=MODELS[name]), out=f"runs/{name}", **options)


@pytest.fixture
def board():
    for name in MODELS:
        run(name, samples=2)
    [board] = compare.boards("runs")
    yield board
    plt.close("all")


def test_ranking(board):
    assert (board.title, len(board.runs())) == ("reversal (own data)", 2)
    [caution] = board.cautions()
    assert "samples of each task are identical" in caution
    [view] = board.views()
    table = compare.leaderboard(view)
    assert list(table.score) == pytest.approx([1, 1 / 3])
    assert list(compare.printed(table)["tied ranks"]) == ["1", "2"]
    assert list(compare.leaderboard(view, 2).entry) == ["careful"]  # partial scores have no pass@2
    assert compare.order(board) == ["careful", "lazy"]
    assert compare.pick([board], "lazy") == {board.title: "lazy"}
    assert len(compare.plot_leaderboard(table).patches) == 2


def test_pairing(board):
    table = compare.paired(bl.results("runs"), "model", "lazy", by="category")
    assert list(table.difference) == pytest.approx([2 / 3, 2 / 3])
    assert compare.plot_differences(table).get_title("left") == "careful minus lazy (shared tasks: 4)"


def test_methods_cost_and_what_does_not_apply(board):
    paragraph = compare.methods(board)
    assert "2 models (careful and lazy) on reversal (own data) with benchlib" in paragraph
    assert "8 tasks in 2 categories" in paragraph
    assert "graded by custom rules." in paragraph
    spent = compare.cost("runs", prices={"lazy": {"input": 1, "output": 1}})
    assert list(spent.replies) == [16, 16]
    assert compare.total(spent).startswith("The cost is unknown")
    assert list(compare.ladders(board)) == []
    assert compare.gains(board).empty
    again = compare.regrade(board)
    assert (len(again.scores), again.notes) == (0, [])


def test_rounds():
    def second_thoughts(task, ask):
        yield task.id
        yield task.reference

    run("lazy", second_thoughts, rounds=2)
    [board] = compare.boards("runs")
    assert compare.gains(board).difference.item() == pytest.approx(2 / 3)


def test_a_task_whose_text_differs_is_not_paired():
    run("careful")
    run("lazy", tasks=[replace(TASKS[0], fields={"question": "Spell cat"}), *TASKS[1:]])
    [board] = compare.boards("runs")
    assert "the text or images of 1 of the shared tasks" in board.cautions()[0]
    assert compare.paired(board.scores, "entry", "lazy · group B").tasks.item() == 7


def test_data_that_calls_itself_official_has_no_published_figures():
    run("careful", source={"official": True, "split": "val"})
    [board] = compare.boards("runs")
    assert list(compare.leaderboard(board).source) == ["measured"]


def test_the_explorer(board):
    frame = bl.results("runs")
    explorer = bl.explore.Explorer(frame)
    explorer.disagree.value = True
    explorer.category.value = "trees"
    assert explorer.tasks == WORDS[4:]
    assert all(text in explorer.view.value for text in ("Reverse oak", "kao", "score 0.333"))


@pytest.mark.slow
def test_the_notebooks(board):
    benchlib("run", "compare", *flags(runs="runs"), "--out", "compared")
    table = pd.read_csv("compared/tables/reversal-own-data-leaderboard.csv")
    assert table[["entry", "score (%)"]].values.tolist() == [["careful", 100], ["lazy", 33.3]]
    assert "We evaluated 2 models" in Path("compared/report.html").read_text()
    benchlib("run", "explore", *flags(runs="runs"), "--out", "explored")
    assert Path("explored/report.html").read_text().count('<details class="task') == 8
