"""Loading BLINK's questions."""

import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from blink_files import BLUE, RED, ask_plainly, hub_copy, write
from hub_server import hub_server

import benchlib as bl
from benchlib import benchmarks
from benchlib.benchmarks import blink
from benchlib.benchmarks.blink.categories import REFLECTANCE


def test_a_partial_copy_loads_by_split_and_category():
    data = hub_copy(hub_copy("data", {"Jigsaw": 3, "Multi-view_Reasoning": 2}), {"Jigsaw": 1}, "test")
    bench = bl.load("blink", data)
    task = bench["val_Jigsaw_1"]
    assert (task.category, task.reference, list(task.images)) == ("Jigsaw", "(B)", [RED, BLUE])
    assert "5 tasks in 2 of the 14 categories" in bench.notes[0]
    assert len(bl.load("blink", data, categories="multi view reasoning")) == 2
    assert len(bl.load("blink", data / "Jigsaw")) == 3
    assert [task.reference for task in bl.load("blink", data, split="test", categories="Jigsaw")] == [None]
    for options, message in [
        ({"categories": "Counting"}, "Choose from: Jigsaw, Multi-view"),
        ({"split": "test"}, "Multi-view_Reasoning: holds no test question"),
        ({"split": "train"}, "Unknown split"),
    ]:
        with pytest.raises(bl.BenchlibError, match=message):
            bl.load("blink", data, **options)


def test_only_the_tasks_asked_for_are_downloaded(monkeypatch, tmp_path):
    data = hub_copy(hub_copy("data", {"Jigsaw": 3, "Counting": 2}), {"Jigsaw": 1}, "test")
    with hub_server(monkeypatch, blink.REPOSITORY, blink.REVISION, data):
        bl.load("blink", "hub", categories="jigsaw")
    assert [p.parts[-2:] for p in (tmp_path / "hf").rglob("*.parquet")] == [
        ("Jigsaw", "val-00000-of-00001.parquet")
    ]
    bench = bl.load("blink", "hub", categories="Jigsaw")  # the server is gone
    assert (len(bench), bench.source["revision"]) == (3, blink.REVISION)


def test_own_questions():
    Path("a.png").write_bytes(RED)
    own = {"IDX": "q1", "question": "Red?", "choices": ["yes", "no"], "answer": "a", "image_1": "a.png"}
    bench = bl.load("blink", write("tasks.jsonl", own, "utf-16").parent)
    assert (bench[0].reference, bench.source["official"]) == ("(A)", False)
    assert "(B) no" in bench[0].fields["prompt"]
    for change, message in [({"answer": "C"}, "'answer' must be"), ({"image_1": "b.png"}, "b.png")]:
        with pytest.raises(bl.BenchlibError, match=f"line 1: .*{message}"):
            bl.load("blink", write("tasks.jsonl", own | change))


def own_question(**change):
    Path("a.png").write_bytes(RED)
    Path("b.png").write_bytes(BLUE)
    return {"idx": "q1", "question": "Which?", "choices": ["cat", "dog"], "image": "a.png"} | change


@pytest.mark.parametrize("absolute", [False, True])
def test_a_picture_outside_the_folder_needs_images(absolute):
    path = str(Path("a.png").resolve()) if absolute else "../a.png"
    file = write("set/tasks.jsonl", own_question(image=path, answer="A"))
    with pytest.raises(bl.images.OutsideFolder):
        bl.load("blink", file)
    assert bl.load("blink", file, images=".")[0].images == [RED]


def test_own_ids_name_no_split():
    ids = ["test_tube_1", "val_1", "test_1", "test_Jigsaw_piece"]
    file = write("tasks.json", [own_question(idx=idx, answer="A") for idx in ids])
    for split in ("val", "test"):
        assert [task.id for task in bl.load("blink", file, split=split)] == ids


@pytest.mark.parametrize(
    "change",
    [
        {"label": "B"},
        {"answer": None, "Correct answer": "(b)"},
        {"answer": "dog", "label": "animals"},
        {"answer": "B. dog", "choices": ["A. cat", "B. dog"]},
        {"answer": "(B) dog", "choices": ["(A) cat", "(B) dog", None, float("nan"), ""]},
        {"answer": "B", "choices": ["a) cat", "b) dog"]},
        {"answer": "B", "choices": ["A.cat", "B、dog"]},
        {"answer": "B", "choices": ["(A) cat", "dog"]},
        {"answer": "B", "choices": None, "options": {"B": "dog", "A": "cat", "C": None}},
    ],
)
def test_own_choices_and_answers_in_their_usual_forms(change):
    [task] = bl.load("blink", write("tasks.jsonl", own_question(image_2="b.png", **change)))
    assert task.fields["prompt"] == "Which?\n(A) cat\n(B) dog\nAnswer with the letter of one choice."
    assert (task.reference, task.images) == ("(B)", [RED, BLUE])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"label": 1}, "count from 0 or from 1"),
        ({"label": 0}, "count from 0 or from 1"),
        ({"right": "B"}, "'answer' must be .* or 'hidden'"),
        ({"answer_index": 1}, "'answer' must be .* or 'hidden'"),
        ({"choices": ["C", "A", "B"], "answer": "A"}, "names two choices"),
        ({"choices": ["cat", None, "dog"]}, "choice 2 must be text"),
        ({"choices": ["(B) cat", "(A) dog"]}, "from A in order"),
        ({"choices": ["cat", "dog", None], "answer": "C"}, "one of its choices"),
    ],
)
def test_an_unclear_question_is_refused(change, message):
    with pytest.raises(bl.BenchlibError, match=f"line 1: .*{message}"):
        bl.load("blink", write("tasks.jsonl", own_question(**change)))


def test_choices_that_only_look_lettered_or_empty_stay():
    for choices in (
        ["A. Lincoln", "Adams"],
        ["A.D. 5", "B.C. 5"],
        ["None", "NA"],
        ["x", "y", "(A) and (B)"],
        ["", ""],
        ["A", "B"],
    ):
        bench = bl.load("blink", write("tasks.jsonl", own_question(choices=choices, answer="hidden")))
        assert bench[0].hidden["choices"] == choices
    assert bench.notes[0].startswith("1 of 1 answers are hidden, and get no score.")


def test_odd_rows_are_left_out_while_they_are_few():
    [file] = hub_copy("data", {"Jigsaw": 201}).rglob("*.parquet")
    table = pd.read_parquet(file)
    table.at[1, "answer"] = "(E)"
    table.at[3, "image_2"] = {"bytes": b"junk", "path": None}
    table.to_parquet(file)
    bench = bl.load("blink", "data")
    assert [task.id[-1] for task in bench][:3] == ["1", "3", "5"]
    assert len(bench.source["faulty_rows"]) == 2
    assert "2 faulty rows" in bench.notes[0]
    assert "row 4: image 2 of val_Jigsaw_4: not a picture" in bench.notes[0]
    for broken in (table[:5].assign(idx=list("abcde"), answer="(E)"), table[1:4].assign(choices=None)):
        broken.to_parquet(file)
        with pytest.raises(bl.BenchlibError, match=r"row \d: '(answer|choices)' must be"):
            bl.load("blink", "data")


def test_a_rotated_run_keeps_its_score_when_graded_again():
    data = hub_copy("data", {REFLECTANCE: 1})
    bench = bl.load("blink", data, rotate=True)
    assert bench[0].fields["prompt"].endswith("(A) About the same\n(B) A is darker\n(C) B is darker\n")
    assert bl.run(ask_plainly, bench, lambda prompt, images: "C", out="run").score.item() == 1
    assert bl.grade("blink", "run").score.item() == bl.grade("blink", "run", data=data).score.item() == 1
    bl.run(ask_plainly, bl.load("blink", data), "baseline:random", out="plain")
    assert not any("different" in line for line in blink.remarks(bl.results("run", "plain")))
    with pytest.raises(bl.BenchlibError, match="rotated"):
        benchmarks.replies("blink").EXPORTS["upstream"](Path("run"), Path("out"))


def test_loading_a_folder_imports_nothing_heavy():
    hub_copy("data", {"Jigsaw": 2})
    script = "import sys, benchlib as bl; bl.load('blink', 'data', limit=1); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    imported = set(done.stdout.split())
    assert "benchlib.benchmarks.blink" in imported
    assert not imported & {
        "benchlib.grading.sandbox",
        "benchlib.benchmarks.blink.markers",
        "torch",
        "skimage",
    }
