"""The quiz: its page in a real browser at a phone's width, its answer files, and the notebook `people`."""

import json
import re
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from commands import benchlib_here, run_notebook
from tiny import picture

import benchlib as bl
from benchlib import quiz

HOSTILE = "</p><script>window.hacked = 1</script><img src=x onerror='window.hacked = 1'>\"" + "W" * 80


def on_phone(visit, path, name):
    tab = visit(path, has_touch=True, is_mobile=True)
    tab.set_viewport_size({"width": 360, "height": 740})
    tab.get_by_label("Your name").fill(name)
    tab.get_by_role("button", name="Start").tap()
    return tab


def go_on(tab):
    assert tab.evaluate("document.documentElement.scrollWidth") <= 360
    tab.get_by_role("button", name="Next").tap()


def hand_in(tab):
    with tab.expect_download() as download:
        tab.get_by_role("button", name="Save my answers").tap()
    download.value.save_as(Path("answers", download.value.suggested_filename))


def test_the_page_is_the_same_whatever_the_keys():
    bench = bl.load("blink", limit=6)
    other = replace(bench, tasks=[replace(task, reference="(A)") for task in reversed(bench.tasks)])
    page = quiz.write(bench, "one.html", "Quiz").read_text()
    assert page == quiz.write(other, "other.html", "Quiz").read_text()
    assert not any(task.id in page for task in bench)


def test_files_that_are_repeated_partial_or_foreign_are_named():
    bench = bl.load("mcq", limit=3)
    [identity] = re.findall(r'data-quiz="(\w+)"', quiz.write(bench, "quiz.html", "Quiz").read_text())
    answer = {"reply": "(A)", "seconds": 2}
    whole = {"quiz": identity, "name": "One", "started": "2", "answers": [answer] * 3}
    sheets = {
        "one.json": whole,
        "one (1).txt": whole | {"name": " ONE", "started": "3"},
        "begun.json": whole | {"started": "1", "answers": [answer, None, None]},
        "two.json": whole | {"name": "Two", "answers": [None, answer, None]},
        "foreign.json": whole | {"name": "Three", "quiz": "other"},
        "edited.json": whole | {"name": "Four", "answers": [answer | {"seconds": -1}] * 3},
        "list.json": [1],
        ".DS_Store": None,
    }
    Path("in").mkdir()
    for name, sheet in sheets.items():
        Path("in", name).write_text(json.dumps(sheet), "utf-8-sig")
    Path("in/photo.png").write_bytes(picture())
    answers, notes = quiz.read(bench, "in")
    assert answers.person.tolist() == ["One"] * 3 + ["Two"]
    assert answers.score.tolist() == [bench[one].reference == "(A)" for one in answers.task_id]
    told = {
        "one (1).txt": "repeats one.json",
        "begun.json": "repeats",
        "two.json": "1 of 3",
        "foreign.json": "another",
    }
    told |= dict.fromkeys(["edited.json", "list.json", "photo.png"], "not an answer file")
    assert len(notes) == len(told)
    assert all(any(note.startswith(name) and words in note for note in notes) for name, words in told.items())


@pytest.mark.slow
@pytest.mark.parametrize("benchmark", ["mcq", "vqa"])
def test_hostile_text_stays_text(benchmark, visit):
    Path("p.png").write_bytes(picture(size=(900, 300)))
    choices = {"A": HOSTILE, "B": "no", "answer": "A"} if benchmark == "mcq" else {"answer": "secret"}
    pd.DataFrame([{"question": HOSTILE, "image": "p.png", **choices}]).to_csv("set.csv", index=False)
    page = quiz.write(bl.load(benchmark, "set.csv"), "quiz.html", HOSTILE)
    assert "secret" not in page.read_text()
    tab = on_phone(visit, page, "=<b>me</b>")
    assert HOSTILE in tab.locator(".question p").inner_text()
    if benchmark == "mcq":
        tab.get_by_role("button", name=HOSTILE).tap()
    else:
        tab.get_by_label("Your answer", exact=True).fill("Secret")
    go_on(tab)
    hand_in(tab)
    folder = run_notebook("people", benchmark=benchmark, data="set.csv", folder="answers")
    assert pd.read_csv(folder / "tables/answers.csv")[["person", "score"]].values.tolist() == [
        ["'=<b>me</b>", 1]
    ]
    assert "<b>me" not in (folder / "report.html").read_text()


@pytest.mark.slow
def test_real_questions_are_answered_on_a_phone_and_set_beside_real_models(visit, shared):
    data = shared / "blink/hub"
    assert "quiz.html" in benchlib_here("run", "people", "-p", "data", data, "--out", "class").stdout
    bench = bl.load("blink", data, limit=20)
    tab = on_phone(visit, Path("class/quiz.html"), "always B")
    for number in range(20):
        shown = tab.locator(".question:visible")
        assert shown.locator("img").evaluate_all("all => all.every(one => one.naturalWidth > 0)")
        if number:  # the first is skipped
            shown.get_by_role("button", name="(B)").tap()
        if number == 10:
            tab.reload()
        go_on(tab)
    hand_in(tab)

    bl.grade("blink", shared / "blink/eval/saved_outputs/GPT4o", data=data, out="models/gpt")
    bl.run(
        lambda task, ask: "(A)", replace(bench, tasks=bench.tasks[:5]), "baseline:random", out="models/few"
    )
    folder = run_notebook("people", "--out", "class", data=data, folder="answers", runs="models")
    answers = pd.read_csv(folder / "tables/answers.csv")
    assert len(answers) == 19 and answers.seconds.sum() > 0
    assert answers.score.tolist() == [bench[one].reference == "(B)" for one in answers.task_id]
    scores = pd.read_csv(folder / "tables/scores.csv").set_index("kind")
    theirs = bl.results("models/gpt").set_index("task_id").score[answers.task_id]
    assert scores["score (%)"].to_dict() == pytest.approx(
        {"people": 100 * answers.score.mean(), "models": 100 * theirs.mean()}, abs=0.06
    )
    report = (folder / "report.html").read_text()
    assert "is partial: 19 of 20" in report and "is left out: it has" in report
