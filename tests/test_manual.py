"""The manual's links lead somewhere, and the examples of its jobs do what it says."""

import re
import shlex
from pathlib import Path

import pytest
from commands import benchlib_here
from loopback import prompt_of
from PIL import Image

import benchlib as bl

TOP = Path(__file__).parents[1]
PAGES = [TOP / "README.md", TOP / "CHANGELOG.md", TOP / "data/README.md", *sorted(TOP.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (TOP / "docs" / page).read_text("utf-8"), re.DOTALL)


def played(script):
    """What each command prints, with the starter tasks in place of a download."""
    lines = script.replace("-p data hub", "-p data starter").splitlines()
    return [benchlib_here(*shlex.split(line)[1:]).stdout for line in lines]


def executed(code):
    names = {}
    exec(code, names)
    return names


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(TOP)))
def test_each_link_leads_to_a_file_and_its_heading(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


@pytest.mark.slow
def test_evaluate_a_model(server, monkeypatch):
    monkeypatch.setenv("BENCHLIB_PRICES", "{openai:NAME: {input: 1, output: 2}}")
    server.answer = lambda body: "(A)"
    doctor, pilot, estimate, full = played(*blocks("evaluate.md", "sh"))
    assert "sees one image" in doctor and "Report: " in pilot and "Report: " in full
    assert "16 requests" in estimate
    calls = bl.calls("runs")
    assert len(calls) == 20 + 36 and calls.cached.sum() == 20
    assert sorted(bl.score(bl.results("runs")).tasks) == [20, 36]


def test_write_your_own_method(server):
    server.answer = lambda body: "Some solids." if "Describe" in prompt_of(body) else "(A)"
    names = executed(blocks("method.md", "python")[0])
    right = [task.reference == "(A)" for task in names["bench"]]
    assert names["frame"].score.tolist() == right
    last = bl.calls(names["frame"].run[0]).iloc[-1]
    assert last.history[-1]["text"] == "Some solids."
    assert len(names["ax"].patches) >= len(names["table"]) > 1


def test_your_own_benchmark():
    names = executed(blocks("method.md", "python")[1])
    assert names["frame"].score.tolist() == names["again"].score.tolist() == [0, 0, 1, 0]
    assert "data:image" in bl.show.failures(names["frame"]).markup
    [board] = bl.compare.boards("runs")
    assert bl.compare.leaderboard(board).score.tolist() == [0.25]
    assert bl.explore.Explorer(names["frame"]).tasks == list(names["frame"].task_id)


@pytest.mark.slow
def test_bring_your_own_data_or_replies(server):
    server.answer = lambda body: "(A)"
    for name, text in zip(["birds.csv", "replies.csv"], blocks("own-data.md", "csv"), strict=True):
        Path(name).write_text(text)
    Path("photos").mkdir()
    for number in range(1, 5):
        Image.new("RGB", (32, 32), (50 * number, 0, 0)).save(f"photos/{number}.jpg")
    played(*blocks("own-data.md", "sh"))
    scores = bl.results("runs").groupby("model").score.agg(list).to_dict()
    assert scores == {"openai:NAME": [0, 1], "mine": [1, 0]}


def test_evaluate_while_training():
    names = executed(*blocks("training.md", "python"))
    keys = iter(task.reference for task in names["bench"])
    untrained = names["evaluate"](lambda prompts, pictures: ["No idea."] * len(prompts), step=0)
    trained = names["evaluate"](lambda prompts, pictures: [next(keys) for _ in pictures], step=100)
    failing = names["evaluate"](lambda prompts, pictures: [None, *["(A)"] * (len(prompts) - 1)], step=200)
    assert untrained["score"] == 0 < untrained["high"] < trained["low"] < trained["score"] == 1
    assert 0 < failing["score"] < 1
    table = bl.score(bl.results("runs/training"), by="step").set_index("step")
    assert table.not_measured.to_dict() == {0: 0, 100: 0, 200: 3}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("page", "found"),
    [
        ("vqa.md", "The metric is relaxed"),
        ("remedies.md", "vote 5.0"),
        ("failures.md", "Commonest by openai:LABELLER (model): format"),
        ("people.md", "class/quiz.html"),
    ],
)
def test_each_studys_example(page, found, server):
    server.answer = lambda body: "Kind: format" if body["model"] == "LABELLER" else "(A)"
    Path("answers").mkdir()
    [script] = blocks(page, "sh")
    assert found in played(re.sub(r" +#.*", "", script).replace("limit 100", "limit 4"))[-1]
