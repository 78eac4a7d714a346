"""The Python examples of release 89ded64's user docs run unchanged, and the import paths that they show stay.

Each test gives a page what its text assumes, and only through public names.
"""

import ast
import importlib
import json
import os
import re
import urllib.parse
import zipfile
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
import pytest
import requests
from hub_server import hub_server
from loopback import Loopback, error, images_of, prompt_of
from tiny import picture

import benchlib as bl
from benchlib.benchmarks import blink

EXAMPLES = Path(__file__).parents[1] / "stored" / "89ded64" / "examples"
PAGES = {path.stem: json.loads(path.read_bytes()) for path in EXAMPLES.glob("*.json")}
PRICES = '{"openai:small": {input: 1, output: 2}, "openai:large": {input: 10, output: 20}}'
SOLVES = {"small": 4, "large": 16, "early": 5, "late": 15, "a": 14, "b": 6}  # the tasks below this number
KEPT = {
    "benchlib": "Benchmark Grade Model NotMeasured Reply Status Task calls grade load results run saver score",
    "benchlib.core": "Reply",
    "benchlib.benchmarks.blink": "averages baseline_scores download_replies published_specialists remarks shortcuts",
    "benchlib.benchmarks.mcq": "all_right interleave shortcuts",
    "benchlib.benchmarks.humaneval_v": "twins.families twins.misreadings",
    "benchlib.choices.extract": "extract",
    "benchlib.lessons": "check source standalone student",
}
OFFERED = {  # by `from benchlib import`, wherever they live
    "coding": "grade",
    "compare": "blame boards cost effects findings leaderboard losses paired plot_differences "
    "plot_leaderboard plot_losses ranges swaps",
    "explore": "Explorer",
    "frames": "tasks",
    "images": "to_bytes",
    "markers": "draw find load",
    "outside": "section walk",
    "plot": "intervals legend literal scores theme",
    "render": "draw missing similarity",
    "scenes": "facts_of",
    "show": "cautions failures finding samples scores table",
    "specialists": "available for_task measurements",
}


def play(page, *blocks, **names):
    """Runs these blocks of a page, or all. Gives its variables, with the last line's value as `_`."""
    for number in blocks or range(len(PAGES[page])):
        tree = ast.parse(PAGES[page][number])
        last = tree.body.pop() if isinstance(tree.body[-1], ast.Expr) else None
        exec(compile(tree, f"{page}.md", "exec"), names)
        names["_"] = last and eval(compile(ast.Expression(last.value), f"{page}.md", "eval"), names)
    return names


def answer(body):
    """Right answers are long. A hot model is always wrong, and the small one fails on task 10."""
    number = int(re.search(r"\d+", prompt_of(body))[0])
    if body["model"] == "small" and number == 10:
        return error(400, "The image is too large.", code="image_too_large")
    if number < SOLVES[body["model"]] and not body["temperature"]:
        return "=After much thought, the answer is (A)"
    return "(B)"


def direct(task, ask):
    return ask(task.fields["prompt"], *task.images)


def questions(count=20):
    """The even tasks are Depth and have one picture, and the odd ones Jigsaw with two. The answer is A."""
    tasks = [
        blink.question(f"q{n}", ["Depth", "Jigsaw"][n % 2], f"{n}?", ["a", "b"], 0, [picture()] * (1 + n % 2))
        for n in range(count)
    ]
    return blink.build(tasks, {"data": "own", "official": False})


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    top, bench = tmp_path_factory.mktemp("examples"), questions()
    with Loopback(answer) as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPENAI_BASE_URL", server.url)
        patch.setenv("OPENAI_API_KEY", "none")
        patch.setenv("BENCHLIB_CACHE", str(top / "cache"))
        patch.setenv("BENCHLIB_PRICES", PRICES)
        for name in ("a", "b"):
            bl.run(direct, bench, f"openai:{name}", out=top / "pair" / name)
        for name in ("small", "large"):
            bl.run(direct, bench, f"openai:{name}", out=top / "cookbook/models" / name)
        for name, step in {"early": 900, "late": 4000}.items():
            bl.run(
                direct, bench, f"openai:{name}", out=top / f"cookbook/training/{step}", tags={"step": step}
            )
        for heat in (0, 1):
            bl.run(direct, bench, "openai:large", out=top / f"cookbook/temperatures/{heat}", temperature=heat)
    return top


@pytest.fixture
def pair(stored):
    """`runs` holds openai:a, which solves 14 of 20 tasks, and openai:b, which solves 6 of those."""
    Path("runs").symlink_to(stored / "pair")


@pytest.fixture
def cook(stored, monkeypatch):
    """Runs the cookbook's prelude and one recipe."""
    monkeypatch.setenv("BENCHLIB_PRICES", PRICES)
    Path("runs").symlink_to(stored / "cookbook")
    return lambda number: play("cookbook", 0, number)


@pytest.fixture(autouse=True)
def own_charts():
    with plt.rc_context():
        yield
    plt.close("all")


def widths(ax):
    return [bar.get_width() for bar in ax.patches if bar.get_height()]


def test_every_page_has_a_test_but_that_of_slurm():
    tested = {name.removeprefix("test_") for name in globals()}
    assert {page for page in PAGES if page.replace("-", "_") not in tested} == {"sweeps"}
    assert ["SLURMCluster" in block for block in PAGES["sweeps"]] == [True]


@pytest.mark.parametrize("path", [*KEPT, *OFFERED])
def test_the_names_that_the_docs_show(path):
    if path in KEPT:
        found, names = importlib.import_module(path), KEPT[path]
    else:
        exec(f"from benchlib import {path} as found", scope := {})
        found, names = scope["found"], OFFERED[path]
    for name in names.split():
        assert callable(eval(f"found.{name}", {"found": found})), name


def test_blink(monkeypatch):
    """The authors' archive comes from loopback, with two models in place of 19."""
    Path("site").mkdir()
    with zipfile.ZipFile("site/replies.zip", "w") as archive:
        for model, letters in {"GPT4V": "AAAB", "llava_v1.5_7b": "ABBB"}.items():
            rows = [
                {
                    "idx": f"val_Jigsaw_{n}",
                    "answer": "(A)",
                    "full_prediction": said,
                    "prediction": f"({said})",
                }
                for n, said in enumerate(letters, 1)
            ]
            archive.writestr(f"top/eval/saved_outputs/{model}/Jigsaw.json", json.dumps({"val": rows}))
    send, wanted = requests.Session.request, []

    def from_loopback(session, method, url, **options):
        wanted.append(urllib.parse.urlsplit(url).hostname)
        return send(
            session, method, f"{os.environ['HF_ENDPOINT']}/datasets/a/b/resolve/c/replies.zip", **options
        )

    monkeypatch.setattr(requests.Session, "request", from_loopback)
    with hub_server(monkeypatch, "a/b", "c", Path("site")):
        page = play("blink")
    assert wanted == ["github.com"]
    assert page["frame"].groupby("model").score.mean().to_dict() == {"GPT4V": 0.75, "llava_v1.5_7b": 0.25}
    assert len(widths(page["_"])) == 2


def test_compare(pair):
    page = play("compare")
    assert page["table"].set_index("category").difference.to_dict() == pytest.approx(
        {"Depth": -0.4, "Jigsaw": -0.4}
    )
    first, second = widths(page["_"])
    assert first / second == pytest.approx(14 / 6)


def test_cookbook(cook):
    """The tests below take its other recipes."""
    assert len(PAGES["cookbook"]) == 11
    assert cook(1)["ax"].lines[0].get_xydata().tolist() == [[900, 0.25], [4000, 0.75]]
    plt.figure()
    assert cook(2)["table"].set_index("temperature").score.to_dict() == {0: 0.8, 1: 0}


def test_cookbook_cost(cook):
    cost = cook(3)["table"].set_index("model").cost
    assert cost.to_dict() == pytest.approx({"openai:small": 0.025, "openai:large": 0.25})  # 11 in, 7 out


def test_cookbook_reply_length(cook):
    table = cook(4)["table"].query("model == 'openai:small'").set_index("length")
    assert table[["score", "tasks"]].T.to_dict("list") == {"long": [1, 4], "short": [0, 15]}


def test_cookbook_only_one_is_right(cook):
    page = cook(5)
    assert set(page["only_large"].index.get_level_values("task_id")) == {
        f"q{n}" for n in range(4, 16) if n != 10
    }
    assert "After much thought" in page["_"]._repr_html_()


def test_cookbook_paired(cook):
    page = cook(6)
    assert page["overall"][["only", "only_baseline", "tasks", "p"]].values.tolist() == [[11, 0, 19, 2**-10]]
    assert widths(page["ax"]) == pytest.approx([5 / 9, 6 / 10])


def test_cookbook_calls(cook):
    page = cook(7)
    assert len(page["joined"]) == 39
    assert page["slowest"].reply.tolist() == ["(B)"] * 5
    assert all(row.prompt.startswith(f"{row.task_id[1:]}?") for row in page["slowest"].itertuples())


def test_cookbook_own_grouping(cook):
    page = cook(8)
    table = page["table"].query("model == 'openai:small'")
    assert table.set_index("pictures").score.to_dict() == pytest.approx({1: 2 / 9, 2: 2 / 10})
    assert sorted(page["_"]["score (%)"]) == [20, 22.2, 80, 80]


def test_cookbook_figure(cook):
    assert {text.get_text() for text in cook(9)["ax"].get_legend().get_texts()} == {"Small", "Large (ours)"}
    assert Path("paper/charts/by-category.pdf").read_bytes().startswith(b"%PDF")


def test_cookbook_tables(cook):
    cook(10)
    lines = Path("paper/tables/by-category.md").read_text().splitlines()
    assert lines[2:] == ["| Depth | 80.0 |  |", "| Jigsaw | **80.0** | 20.0 |"]
    samples = pd.read_csv("paper/tables/samples.csv")
    assert (len(samples), samples.score.isna().sum()) == (40, 1)


def test_diagnose(server):
    """The model solves 4 of 10 tasks from the picture, and all from the facts."""

    def facts(task, ask):
        return ask(task.fields["prompt"])

    server.answer = lambda body: answer({**body, "model": "small" if images_of(body) else "large"})
    bench = questions(10)
    bl.run(direct, bench, "openai:m", name="picture", out="runs/picture")
    bl.run(facts, bench, "openai:m", out="runs/facts")
    page = play("diagnose")
    losses = bl.compare.losses(page["frame"], solved=True)
    assert losses.set_index("cause").share.to_dict() == pytest.approx(
        {"solved": 0.4, "seeing": 0.6, "reasoning": 0}
    )
    assert {"model", "cause", "share", "low", "high", "tasks", "cautions"} <= set(losses)
    assert len(bl.compare.blame(page["frame"])) == 10
    assert "seeing" in " ".join(bl.compare.findings(page["frame"]))
    assert len(widths(page["_"])) == 3


def test_explorer(pair):
    assert set(play("explorer")["_"].task_id) == {"q7", "q9", "q11", "q13"}


def test_grading():
    assert play("grading")["_"] == "correct"


def test_lessons():
    assert play("lessons")["share"](1, 4) == 0.25
    with pytest.raises(Exception, match="The other way round"):
        play("lessons", 1, share=lambda passed, samples: samples / passed)


def test_local():
    bench = questions(2)
    page = play("local", 0, bl=bl, experiment=direct, bench=bench)
    assert page["_"][["model", "reply"]].values.tolist() == [["mine-v2", "..."]] * 2
    assert list(bl.results("runs/mine").reply) == ["..."] * 2
    assert list(bl.run(direct, bench, play("local", 1)["mine"], out="runs/turns").reply) == ["..."] * 2


def test_mcq(server):
    Path("bird.png").write_bytes(picture())
    birds = pd.DataFrame({"question": ["Which?", "And this?"], "A": "owl", "B": "tit", "answer": ["A", "B"]})
    birds.assign(image="bird.png").to_csv("birds.csv", index=False)
    birds.rename(columns={"question": "ask"}).assign(photo="bird.png").to_excel("birds.xlsx", index=False)
    bench = play("mcq", 0, bl=bl)["bench"]
    assert [(task.reference, len(task.images)) for task in bench] == [("(A)", 1), ("(B)", 1)]

    server.answer = lambda body: "owl"
    page = play("mcq", 1, bl=bl)
    assert len(page["frame"]) == len(server.requests) == 4
    assert bl.score(page["mcq"].all_right(page["frame"])).score.item() == 0.5
    assert len(page["_"]) == 1


def test_other_tools():
    page = play("other-tools")
    assert list(page["frame"].score) == [1, 1]
    steps = page["_"]
    assert {"run", "model", "split", "cause", "replies", "change", "score", "task_ids"} <= set(steps)
    assert steps.score.iloc[-1] == 2 * steps.score.iloc[0]


def test_rendering():
    pytest.importorskip("resvg_py")
    page = play("rendering")
    assert (page["drawn"].status, page["drawn"].error, page["_"]) == (None, "", 1)
    assert page["drawn"].image.startswith(b"\x89PNG")


def test_replies():
    assert play("replies")["_"].place == 1


def test_reports():
    shown = []
    page = play("reports", display=lambda *things: shown.extend(things))
    finding, cautions = (thing._repr_html_() for thing in shown)
    assert f"{100 * page['frame'].score.mean():.1f}%" in finding
    assert "baseline" in cautions


def test_runs(pair):
    joined = play("runs", bl=bl)["joined"]
    assert len(joined) == 40
    assert all(row.prompt.startswith(f"{row.task_id[1:]}?") for row in joined.itertuples())


def test_statistics(pair):
    assert sorted(widths(play("statistics")["ax"])) == pytest.approx([0.3, 0.3, 0.7, 0.7])


def test_twins():
    """The model gives each twin the first one's solution."""
    bench = bl.load("humaneval-v", "twins", count=1)
    solution = f"```python\n{bench[0].reference}\n```"
    frame = bl.run(lambda task, ask: ask(task.id), bench, lambda prompt, images: solution, out="runs/twins")
    page = play("twins", frame=frame, bench=bench)
    assert list(frame.misread_as.dropna()) == [bench[0].id] * (len(bench) - 1)
    assert page["twins"].families(frame).all_right.item() == 0
    assert bench[1].id in page["_"]._repr_html_()


def test_usage():
    page = play("usage", 0)
    assert len(page["frame"]) == 21 and set(page["table"].score) == {1}
    assert list(play("usage", 1)["frame"].reply) == ["(B)"] * 2
    page = play("usage", 2)
    assert list(page["frame"].score) == list(page["again"].score) == [0, 0, 1, 0]
