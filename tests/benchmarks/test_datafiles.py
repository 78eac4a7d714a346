"""Finding and checking a benchmark's data files."""

from pathlib import Path

import pytest

import benchlib as bl
from benchlib.benchmarks import datafiles
from benchlib.files.readers import Record


def folder_with(*names):
    for name in names:
        path = Path("data", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    return Path("data")


@pytest.mark.parametrize(
    ("names", "chosen"),
    [
        (["other.jsonl", "Tasks.json"], "Tasks.json"),
        (["mine.jsonl", "config.json", "._mine.jsonl"], "mine.jsonl"),
        (["mine.json", "a.png"], "mine.json"),
    ],
)
def test_the_likeliest_task_file_is_taken(names, chosen):
    assert datafiles.task_file(folder_with(*names), "tasks").name == chosen


def test_several_task_files_are_named():
    with pytest.raises(bl.BenchlibError, match=r"data: expected one file, but found a\.jsonl, b\.jsonl\."):
        datafiles.task_file(folder_with("a.jsonl", "b.jsonl"), "one file")


def test_fixed_names_are_tried_in_order_and_no_others():
    folder = folder_with("a.jsonl", "inner/b.jsonl")
    assert datafiles.task_file(folder, "one file", ["c.jsonl", "inner/b.jsonl", "a.jsonl"]).name == "b.jsonl"
    with pytest.raises(bl.BenchlibError, match=r"data: expected one file\."):
        datafiles.task_file(folder, "one file", ["c.jsonl"])


def test_reply_files_are_found_at_any_depth():
    folder = folder_with("b.JSON", "a/c.jsonl", "._b.json", "notes.txt")
    assert datafiles.json_files(folder.rglob("*")) == [folder / "a/c.jsonl", folder / "b.JSON"]


@pytest.mark.parametrize(
    ("fields", "order"),
    [
        ({"image_2": "b", "image": "a"}, "ab"),
        ({"image_1": "b", "image_0": "a"}, "ab"),
        ({"image_10": "c", "Image 5": "b", "image2": "a"}, "abc"),
        ({"image": "a", "image_1": "a", "image_2": "b"}, "ab"),
        ({"image": "a", "image_2": "a"}, "aa"),
        ({"image": "a", "images": ["a", "b"], "image_3": "c"}, "abc"),
        ({"images": ["a", "a", None]}, "aa"),
        ({"image_1": "a", "image_2": float("nan"), "image_3": {"bytes": None}, "image_4": "b"}, "ab"),
        ({"image": "a", "image_id": 7, "image_2_credit": "x"}, "a"),
    ],
)
def test_every_image_is_taken_in_order(fields, order):
    assert datafiles.image_values(Record(fields, "row 1"), "image", "images") == list(order)
