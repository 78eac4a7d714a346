"""The BlinkCode notebook and its rounds, with real renderers and a loopback server."""

import base64
import json
import os
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from commands import benchlib_here, run_notebook
from loopback import Response, images_of, prompt_of

import benchlib as bl
from benchlib import files
from benchlib.benchmarks import blinkcode
from benchlib.files import images
from benchlib.grading import render

DRAFT = '<svg xmlns="http://www.w3.org/2000/svg" width="40" height="30"><circle r="20" fill="red"/></svg>'


def needs(*kinds):
    if os.environ.get("CI"):
        return
    for kind in kinds:
        if render.missing(kind):
            pytest.skip(render.missing(kind))


def run(bench, model, rounds=3, out="run", show_rendering=True):
    """The notebook's own method cell, without a kernel."""
    cells = nbformat.read(files.shipped("notebooks", "blinkcode.ipynb"), 4).cells
    names = {"blinkcode": blinkcode, "bench": bench, "protocol": "kit", "show_rendering": show_rendering}
    exec(next(cell.source for cell in cells if "method" in cell.metadata.get("tags", ())), names)
    return bl.run(names["with_feedback"], bench, model, rounds=rounds, out=out)


def by_task(frame, column="score"):
    return frame.groupby("task_id")[column].agg(list).to_dict()


@pytest.mark.slow
def test_the_notebook_runs_its_rounds_and_they_survive_grading_and_export(server):
    needs("SVG")
    bench = bl.load("blinkcode")

    def answer(body):
        prompt = prompt_of(body)
        if body["model"] == "judge":
            if "program's answer" in prompt:
                return "False\nFalse\nVERDICT"
            drawn = images.to_pil(base64.b64decode(images_of(body)[1].partition(",")[2]))
            if "attempt 2" not in prompt:
                return "Let me think."
            return "3 3 3" if drawn.getpixel((0, 0))[0] > 200 else "1 1 0\nVERDICT"
        later = "your last" in prompt.lower()
        if "SVG" in prompt:
            if "tomato" in prompt:
                return "**False**"
            return f"true\n{bench['SVG_s1'].reference}" if later else DRAFT.replace("red", "navy")
        if "boxes_needed" in prompt:
            if "NameError" in prompt:
                return f"```python\n{bench['MBPP-V_s1'].reference}\n```"
            if "runs" in prompt:
                return "false"
            return "def boxes_needed(a, b):\n    return c" if later else "<script>"
        if "execute_command" in prompt:
            if later:
                return "false"
            return "def execute_command(image):\n    return ImagePatch(image).simple_query()"
        if "word problem" in prompt:
            return f"true\n```python\ndef get_answer():\n    return {1 if later else '29 * 30'}\n```"
        return "a menu"

    server.answer = answer
    ids = "SVG_s1,MBPP-V_s1,GSM8K-V_s1,VP_s1"
    run_notebook("blinkcode", model="openai:m", judge="openai:judge", ids=ids, out="run")
    frame = bl.results("run")
    scores = {"GSM8K-V_s1": [1, 0, 0], "MBPP-V_s1": [0, 0, 1], "SVG_s1": [0.25, 1, 1], "VP_s1": [0, 0, 0]}
    assert by_task(frame) == scores
    assert by_task(frame, "carried")["VP_s1"] == [False, True, True]
    assert by_task(frame, "answer")["VP_s1"] == ["a menu"] * 3
    assert bl.score(frame).score.tolist() == [0.3125, 0.25, 0.5]
    assert pd.read_csv("run/tables/changes.csv")[["fixed", "broken"]].sum().tolist() == [2, 1]

    asked = [body for body in server.requests if body["model"] == "m"]
    for hidden in ("870", "11.3", "VERDICT", "1 1 0", "assert", "wrong"):
        assert not any(hidden in prompt_of(body) for body in asked)
    right, wrong = (
        prompt_of(body) for body in asked if "word problem" in prompt_of(body) and "runs" in prompt_of(body)
    )
    assert right.replace("29 * 30", "1") == wrong
    assert [len(images_of(body)) for body in asked if "SVG" in prompt_of(body)] == [1, 2, 2]

    assert pd.read_csv("run/tables/figures.csv").drew.tolist() == [1, 1, 1]
    [gallery] = [cell for cell in nbformat.read("run/notebook.ipynb", 4).cells if cell.id == "gallery"]
    assert [output.data["text/plain"].endswith("4 Axes>") for output in gallery.outputs] == [True]
    for name in ("charts/by_type.png", "charts/by_round.pdf", "tables/by_type.csv", "tables/figures.tex"):
        assert Path("run", name).stat().st_size

    paid = len(server.requests)
    benchlib_here("export", "run", "--format", "upstream", "--out", "theirs")
    results = [json.loads(line) for line in Path("theirs/output_0_results.jsonl").read_text().splitlines()]
    assert [line.get("passed", line.get("score")) for line in results] == [False, True, 1, False]
    for again in (
        bl.grade("blinkcode", "run"),
        bl.grade("blinkcode", "theirs", judge="openai:judge", vision="openai:m"),
    ):
        assert by_task(again) == scores
        assert by_task(again, "carried")["SVG_s1"] == [False, False, True]
    assert len(server.requests) == paid


@pytest.mark.slow
def test_the_reference_solves_every_starter_task():
    needs(*render.KINDS)
    frame = run(bl.load("blinkcode"), "baseline:reference", rounds=2)
    assert frame.groupby("category").task_id.nunique().tolist() == [2] * 9
    assert frame.carried.tolist() == [False, True] * 18
    drawn = frame.category.isin(render.KINDS)
    assert (frame[~drawn].status == "correct").all()
    assert frame[drawn].rendered.all() and frame[drawn].score.isna().all()
    assert frame[drawn].similarity.min() > 0.7  # fonts differ between machines


def test_without_a_judge_failures_alone_make_no_score_and_a_judge_can_come_later(server):
    needs("SVG")
    replies = iter([DRAFT, "<svg><g></svg>"])
    frame = run(bl.load("blinkcode", categories="SVG"), lambda prompt, pictures: next(replies), rounds=1)
    assert sorted(frame.rendered) == [False, True]
    assert frame.score.dropna().tolist() == [0]
    assert bl.score(frame).score.isna().all()
    server.answer = lambda body: "2 2 2"
    assert bl.score(bl.grade("blinkcode", "run", judge="openai:judge")).score.item() == 0.375


@pytest.mark.parametrize("verdict, tries", [("Quite alike.", 3), (Response("down", 500), None)])
def test_a_failing_judge_costs_the_score_and_not_the_rounds(server, verdict, tries):
    needs("SVG")
    server.answer, seen = lambda body: verdict, []

    def model(prompt, pictures):
        seen.append(len(pictures))
        return DRAFT

    frame = run(
        bl.load("blinkcode", ids="SVG_s1", judge="openai:judge"), model, rounds=2, show_rendering=False
    )
    assert frame.status.tolist() == ["not measured"] * 2
    assert frame.rendered.all() and frame.similarity.notna().all()
    assert seen == [1, 1]
    assert (
        tries is None or len({prompt_of(body) for body in server.requests}) == len(server.requests) == tries
    )


@pytest.mark.slow
def test_a_browser_that_cannot_start_costs_no_request(server, monkeypatch):
    monkeypatch.setenv("BENCHLIB_CHROMIUM", "false")  # a program, but no browser
    with pytest.raises(bl.BenchlibError, match=r"cannot start|playwright"):
        run(bl.load("blinkcode", ids="Webpage_s1"), "openai:m")
    assert not server.requests


def test_what_is_missing_is_told_before_any_request(server, monkeypatch, caplog):
    with pytest.raises(bl.BenchlibError, match="GEMINI_API_KEY"):
        run(bl.load("blinkcode", ids="GSM8K-V_s1", judge="gemini:judge"), "openai:m")
    assert not server.requests
    monkeypatch.setenv("BENCHLIB_CHROMIUM", "no-such-browser")
    told = []
    server.answer = lambda body: told.append(caplog.text) or "No."
    frame = run(bl.load("blinkcode", ids="Webpage_s1,GSM8K-V_s1"), "openai:m", rounds=2)
    assert "Webpage tasks are not measured" in told[0]
    assert by_task(frame, "status") == {"GSM8K-V_s1": ["no answer"] * 2, "Webpage_s1": ["not measured"] * 2}
    assert len(server.requests) == 2
    assert "need a browser" in frame.set_index("task_id").detail["Webpage_s1"].iloc[0]
