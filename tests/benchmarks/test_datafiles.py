"""Finding and checking a benchmark's data files."""

from pathlib import Path

import pytest

import benchlib as bl
from benchlib.benchmarks import datafiles
from benchlib.readers import Record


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
    assert datafiles.reply_files(folder) == [folder / "a/c.jsonl", folder / "b.JSON"]


def test_a_repeated_id_is_reported_at_its_second_record():
    read = [(Record({}, f"line {number}"), bl.Task("q", "Own", {})) for number in (1, 2)]
    with pytest.raises(bl.BenchlibError, match="line 2: 'q' is used twice"):
        datafiles.unique_tasks(read, "{id!r} is used twice")
