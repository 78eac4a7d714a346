"""Every recipe of the cookbook, taken from the page and run on runs whose answers are known."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
import pytest
from loopback import Loopback, error, prompt_of
from tiny import picture

import benchlib as bl
from benchlib.benchmarks import blink

PAGE = (Path(__file__).parents[2] / "docs" / "cookbook.md").read_text("utf-8")
PRELUDE, *CODE = re.findall(r"```python\n(.*?)```", PAGE, re.S)
RECIPES = dict(zip(re.findall(r"^## (.*)", PAGE, re.M), CODE, strict=True))
PRICES = '{"openai:small": {input: 1, output: 2}, "openai:large": {input: 10, output: 20}}'
SOLVES = {"small": 4, "large": 16, "early": 5, "late": 15}  # each model solves the tasks below its number


def answer(body):
    """Right answers are long. A hot model is always wrong, and the small one fails on task 10."""
    number = int(re.search(r"\d+", prompt_of(body))[0])
    if body["model"] == "small" and number == 10:
        return error(400)
    if number < SOLVES[body["model"]] and not body["temperature"]:
        return "=After much thought, the answer is (A)"
    return "(B)"


def direct(task, ask):
    return ask(task.fields["prompt"], *task.images)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Twenty tasks: the even ones are Depth and have one picture, and the odd ones Jigsaw with two."""
    top = tmp_path_factory.mktemp("cookbook")
    tasks = [
        blink.question(f"q{n}", ["Depth", "Jigsaw"][n % 2], f"{n}?", ["a", "b"], 0, [picture()] * (1 + n % 2))
        for n in range(20)
    ]
    bench = blink.build(tasks, {"data": "own", "official": False})
    with Loopback(answer) as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPENAI_BASE_URL", server.url)
        patch.setenv("OPENAI_API_KEY", "none")
        patch.setenv("BENCHLIB_CACHE", str(top / "cache"))
        patch.setenv("BENCHLIB_PRICES", PRICES)
        for name in ("small", "large"):
            bl.run(direct, bench, f"openai:{name}", out=top / "models" / name)
        for name, step in {"early": 900, "late": 4000}.items():
            bl.run(direct, bench, f"openai:{name}", out=top / "training" / str(step), tags={"step": step})
        for heat in (0, 1):
            bl.run(direct, bench, "openai:large", out=top / "temperatures" / str(heat), temperature=heat)
    return top


@pytest.fixture
def cook(runs, monkeypatch):
    """Runs the recipe under a heading, and gives its variables."""
    monkeypatch.setenv("BENCHLIB_PRICES", PRICES)
    Path("runs").symlink_to(runs)

    def run(heading):
        names = {}
        exec(PRELUDE + RECIPES[heading], names)
        return names

    with plt.rc_context():
        yield run
    plt.close("all")


def test_there_are_ten_recipes_and_each_has_a_test():
    own_source = Path(__file__).read_text("utf-8")
    assert len(RECIPES) == 10
    assert [heading for heading in RECIPES if f'cook("{heading}")' not in own_source] == []


def test_by_a_tag(cook):
    assert cook("Score by a tag")["ax"].lines[0].get_xydata().tolist() == [[900, 0.25], [4000, 0.75]]


def test_by_an_option(cook):
    assert cook("Score by an option")["table"].set_index("temperature").score.to_dict() == {0: 0.8, 1: 0}


def test_cost(cook):
    cost = cook("Score against cost")["table"].set_index("model").cost
    assert cost.to_dict() == pytest.approx({"openai:small": 0.025, "openai:large": 0.25})  # 11 in, 7 out


def test_reply_length(cook):
    table = cook("Are long replies more often right?")["table"].query("model == 'openai:small'")
    assert table.set_index("length")[["score", "tasks"]].T.to_dict("list") == {
        "long": [1, 4],
        "short": [0, 15],
    }


def test_a_right_and_b_wrong_leaves_out_what_was_not_measured(cook):
    found = cook("Tasks that A gets right and B wrong")["only_large"].index.get_level_values("task_id")
    assert set(found) == {f"q{n}" for n in range(4, 16) if n != 10}


def test_paired(cook):
    names = cook("Is A really better than B?")
    assert names["overall"][["only", "only_baseline", "tasks", "p"]].values.tolist() == [[11, 0, 19, 2**-10]]
    assert [bar.get_width() for bar in names["ax"].patches] == pytest.approx([5 / 9, 6 / 10])


def test_calls(cook):
    names = cook("What was sent, and how long did it take?")
    assert len(names["joined"]) == 39
    assert names["slowest"].reply.tolist() == ["(B)"] * 5
    assert all(row.prompt.startswith(f"{row.task_id[1:]}?") for row in names["slowest"].itertuples())


def test_own_grouping(cook):
    table = cook("Your own grouping")["table"].query("model == 'openai:small'")
    assert table.set_index("pictures").score.to_dict() == pytest.approx({1: 2 / 9, 2: 2 / 10})


def test_figure(cook):
    legend = cook("A figure for a paper")["ax"].get_legend()
    assert {text.get_text() for text in legend.get_texts()} == {"Small", "Large (ours)"}
    pdf = Path("paper/charts/by-category.pdf").read_bytes()
    assert b"/FontFile2" in pdf and b"/Type3" not in pdf


def test_export(cook):
    cook("A table for a paper, and the rows for another tool")
    lines = Path("paper/tables/by-category.md").read_text().splitlines()
    assert lines[2:] == ["| Depth | 80.0 |  |", "| Jigsaw | **80.0** | 20.0 |"]
    samples = pd.read_csv("paper/tables/samples.csv")
    assert (len(samples), samples.score.isna().sum()) == (40, 1)
    assert not samples.reply.str.startswith("=").any()
