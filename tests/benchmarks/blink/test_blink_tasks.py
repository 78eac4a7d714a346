"""Loading BLINK's questions."""

import subprocess
import sys
from pathlib import Path

import pytest
from blink_files import BLUE, RED, ask_plainly, hub_copy, write
from hub_server import hub_server

import benchlib as bl
from benchlib.benchmarks import blink
from benchlib.benchmarks.blink import tasks
from benchlib.benchmarks.blink.questions import REFLECTANCE


def test_a_partial_copy_loads_by_split_and_category():
    data = hub_copy(hub_copy("data", {"Jigsaw": 3, "Multi-view_Reasoning": 2}), {"Jigsaw": 1}, "test")
    bench = bl.load("blink", data)
    task = bench["val_Jigsaw_1"]
    assert (task.category, task.reference, list(task.images)) == ("Jigsaw", "(B)", [RED, BLUE])
    assert "5 questions in 2 of the 14 tasks" in bench.notes[0]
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
    with hub_server(monkeypatch, tasks.REPOSITORY, tasks.REVISION, data):
        bl.load("blink", "hub", categories="jigsaw")
    assert [p.parts[-2:] for p in (tmp_path / "cache").rglob("*.parquet")] == [
        ("Jigsaw", "val-00000-of-00001.parquet")
    ]
    bench = bl.load("blink", "hub", categories="Jigsaw")  # the server is gone
    assert (len(bench), bench.source["revision"]) == (3, tasks.REVISION)


def test_own_questions():
    Path("a.png").write_bytes(RED)
    own = {"IDX": "q1", "question": "Red?", "choices": ["yes", "no"], "answer": "a", "image_1": "a.png"}
    bench = bl.load("blink", write("tasks.jsonl", own, "utf-16").parent)
    assert (bench[0].reference, bench.source["official"]) == ("(A)", False)
    assert "(B) no" in bench[0].fields["prompt"]
    for change, message in [({"answer": "C"}, "'answer' must be"), ({"image_1": "b.png"}, "b.png")]:
        with pytest.raises(bl.BenchlibError, match=f"line 1: .*{message}"):
            bl.load("blink", write("tasks.jsonl", own | change))


def test_a_rotated_run_keeps_its_score_when_graded_again():
    data = hub_copy("data", {REFLECTANCE: 1})
    bench = bl.load("blink", data, rotate=True)
    assert bench[0].fields["prompt"].endswith("(A) About the same\n(B) A is darker\n(C) B is darker\n")
    assert bl.run(ask_plainly, bench, lambda prompt, images: "C", out="run").score.item() == 1
    assert bl.grade("blink", "run").score.item() == bl.grade("blink", "run", data=data).score.item() == 1
    bl.run(ask_plainly, bl.load("blink", data), "baseline:random", out="plain")
    assert not any("different" in line for line in blink.remarks(bl.results("run", "plain")))
    with pytest.raises(bl.BenchlibError, match="rotated"):
        blink.EXPORTS["upstream"](Path("run"), Path("out"))


def test_loading_a_folder_imports_no_sandbox_runner_markers_or_scenes():
    hub_copy("data", {"Jigsaw": 2})
    script = "import sys, benchlib as bl; bl.load('blink', 'data', limit=1); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    imported = set(done.stdout.split())
    assert "benchlib.benchmarks.blink" in imported
    assert not imported & {"benchlib.sandbox", "benchlib.runner", "benchlib.markers", "benchlib.scenes"}
