"""`benchlib grade` on several models, in forks and under one bar."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from commands import benchlib_here

import benchlib as bl
from benchlib import files
from benchlib.asking import progress
from benchlib.runs import frames

pytestmark = pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
REPLIES = {
    "sure": ["(A)", "The answer is (B).", "(A)", "(A)"],
    "shy": ["I cannot tell.", "(A)", "No idea.", "Failed to obtain answer via API."],
    "terse": ["B", "B", "B", "A"],
}


def write_replies(model, texts):
    rows = [
        {"idx": f"val_Jigsaw_{number}", "answer": "(A)", "full_prediction": text}
        for number, text in enumerate(texts, 1)
    ]
    files.write(Path("replies", model, "Jigsaw.json"), files.encode({"val": rows}))


@pytest.fixture(autouse=True)
def replies():
    for model, texts in REPLIES.items():
        write_replies(model, texts)


def write_questions():
    picture = bl.load("blink", limit=1)[0].images[0]
    Path("picture.png").write_bytes(picture)
    question = {"question": "Which?", "choices": ["this", "that"], "answer": "A", "image_1": "picture.png"}
    rows = [{"idx": f"val_Jigsaw_{number}", **question} for number in range(1, 5)]
    files.write(Path("questions.jsonl"), map(files.encode, rows))
    return picture


def score_of_terse(**rules):
    frame = bl.grade("blink", "replies", out="graded", **rules)
    return frame[frame.model == "terse"].score.mean()


def test_forks_give_the_same_results_in_the_same_order():
    alone, shared = (bl.grade("blink", "replies", processes=count) for count in (1, 2))
    pd.testing.assert_frame_equal(alone, shared)
    assert alone.groupby("model").score.sum().to_dict() == {"shy": 1, "sure": 3, "terse": 1}


@pytest.mark.parametrize("processes", [1, 2])
def test_one_bar_counts_every_sample(processes, monkeypatch):
    monkeypatch.setenv(progress.RELAY, "progress")
    bl.grade("blink", "replies", processes=processes)
    bar, rest = "".join(event.get("progress", "") for _, event in files.journal(Path("progress"))).split("\n")
    assert "3 runs: 100%" in bar and "12/12" in bar and not rest


def test_unanswered_replies_are_counted_apart_from_failed_requests():
    _, _, header, shy, sure, *_ = benchlib_here("grade", "blink", "replies").stdout.splitlines()
    assert "samples  unanswered  not measured" in header
    assert shy.split()[1] == "shy" and shy.split()[8:11] == ["3", "2", "1"]
    assert sure.split()[1] == "sure" and sure.split()[8:11] == ["4", "0", "0"]


def test_tags_become_columns():
    done = benchlib_here("grade", "blink", "replies", "--tags", '{"step": 40}', "--out", "graded", "--json")
    assert [summary["tags"] for summary in json.loads(done.stdout)] == [{"step": 40}] * 3
    assert set(bl.results("graded").step) == {40}
    assert "JSON object" in benchlib_here("grade", "blink", "replies", "--tags", "step=4", fails=True).stderr


@pytest.mark.parametrize("processes", [1, 2])
def test_other_replies_are_refused_by_a_graded_folder(processes):
    bl.grade("blink", "replies", out="graded")
    write_replies("terse", ["A"] * 4)
    with pytest.raises(bl.BenchlibError, match="different run"):
        bl.grade("blink", "replies", out="graded", processes=processes)


def test_an_edited_grade_does_not_outlive_the_next_grading():
    assert score_of_terse() == 0.25
    grades = Path("graded/blink-terse/grades.jsonl")
    grades.write_text(grades.read_text().replace('"score": 0.0', '"score": 1.0'))
    assert score_of_terse() == 0.25


def test_a_users_own_grader_always_grades_again():
    write_questions()
    bl.grade("blink", "replies/terse", data="questions.jsonl", out="first")
    bench = bl.load("blink", "questions.jsonl")
    lenient = replace(bench, grader=lambda task, reply, ask: bl.Grade(bl.Status.CORRECT))
    assert [bl.grade(one, "first", out="second").score.mean() for one in (bench, lenient)] == [0.25, 1]


def test_every_model_keeps_the_pictures_and_gets_lost_ones_back():
    picture = write_questions()
    bl.grade("blink", "replies", data="questions.jsonl", out="graded", processes=2)
    shutil.rmtree("graded/blink-shy/images")
    assert score_of_terse(data="questions.jsonl") == 0.25
    assert [frames.tasks(run)[0].images for run in frames.find("graded")] == [[picture]] * 3


def test_records_with_nan_compare_as_equal():
    line = files.encode({"likeness": float("nan")})
    assert files.decode(line) == files.decode(line)


def test_a_journal_reads_all_that_the_json_module_does():
    Path("lines").write_text(
        '{"a": "\\ud800"}\n{"a": 1e400}\n{"a": 123456789012345678901234567890}\n{"a": "tor'
    )
    values = [record["a"] for _, record in files.journal(Path("lines"))]
    assert values == ["\ud800", float("inf"), 123456789012345678901234567890]


def test_a_folder_alone_is_graded_again_by_each_runs_benchmark_with_no_key_and_no_cache(server, monkeypatch):
    server.answer = lambda body: "(A)"
    bl.grade("blink", "replies/shy", judge="openai:judge", out="runs/shy")
    bl.run(lambda task, ask: ask(task.id), bl.load("mcq", limit=2), "openai:m", out="runs/own/mcq")
    before, asked = bl.score(bl.results("runs")), len(server.requests)
    shutil.rmtree(files.cache_folder())
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    again = json.loads(benchlib_here("grade", "runs", "--json").stdout)
    assert [(run["benchmark"], run["score"]) for run in again] == list(
        zip(before.benchmark, before.score, strict=True)
    )
    assert len(server.requests) == asked


def test_a_partial_score_is_stated_once():
    shown = benchlib_here("grade", "blink", "replies/shy").stdout
    assert shown.count("25.0 to 50.0") == shown.replace(",", "").count("1901") == 1
