"""A user's own benchmark, with no source, rules or images, in `compare` and `explore`."""

from dataclasses import replace

import matplotlib.pyplot as plt
import pytest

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
    assert board.title == "reversal (own data)"
    table = compare.leaderboard(board)
    assert table.set_index("entry").score.to_dict() == pytest.approx({"careful": 1, "lazy": 1 / 3})
    assert bl.show.table(bl.show.scores(table)).markup.count(">[]<") == 2  # neither has a tie
    assert list(compare.leaderboard(board, 2).entry) == ["careful"]  # partial scores have no pass@2


def test_pairing(board):
    table = compare.paired(bl.results("runs"), "model", "lazy", by="category")
    assert list(table.difference) == pytest.approx([2 / 3, 2 / 3])


def test_methods_cost_and_what_does_not_apply(board):
    paragraph = compare.methods(board)
    assert "2 models (careful and lazy) on reversal (own data) with benchlib" in paragraph
    assert "graded by custom rules." in paragraph
    spent = compare.cost("runs", prices={"lazy": {"input": 1, "output": 1}})
    assert list(spent.replies) == [16, 16]
    assert spent.cost.isna().all()
    assert compare.regrade([board])[0].empty


def test_a_task_whose_text_differs_is_not_paired():
    run("careful")
    run("lazy", tasks=[replace(TASKS[0], fields={"question": "Spell cat"}), *TASKS[1:]])
    [board] = compare.boards("runs")
    assert "content or answer key of 1 task" in compare.disputes(board)[0]
    assert compare.paired(board.scores, "entry", "lazy").tasks.item() == 7


def test_data_that_calls_itself_official_has_no_published_figures():
    run("careful", source={"official": True, "split": "val"})
    assert bl.published_beside(bl.results("runs")) is None


def test_the_explorer(board):
    frame = bl.results("runs")
    explorer = bl.explore.Explorer(frame)
    explorer.disagree.value = True
    explorer.category.value = "trees"
    assert explorer.tasks == WORDS[4:]
    assert all(text in explorer.view.value for text in ("Reverse oak", "kao", "score 0.333"))
