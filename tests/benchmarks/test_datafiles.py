"""Finding and checking a benchmark's data files."""

from pathlib import Path

import pytest

import benchlib as bl
from benchlib.benchmarks import datafiles
from benchlib.files import images
from benchlib.files.readers import Record


def folder_with(*names):
    for name in names:
        path = Path("data", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    return Path("data")


@pytest.mark.parametrize(
    ("names", "chosen"),
    [(["other.jsonl", "tasks.json"], "tasks.json"), (["a.json", "._a.json", "a.png"], "a.json")],
)
def test_the_usual_or_only_task_file_is_taken(names, chosen):
    assert datafiles.task_file(folder_with(*names), "tasks").name == chosen


def test_one_of_several_task_files_is_not_guessed():
    with pytest.raises(bl.BenchlibError, match=r"data: expected one file\."):
        datafiles.task_file(folder_with("a.jsonl", "b.jsonl"), "one file")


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


def rows(count, odd, error=bl.BenchlibError):
    def make(record):
        if int(record.get("id")) < odd:
            raise error(f"{record.place}: odd.")
        return bl.Task(id=str(record.get("id")), category="all", images=[], fields={})

    return datafiles.Rows((Record({"id": n}, f"row {n + 1}") for n in range(count)), make)


@pytest.mark.parametrize(("count", "odd"), [(2, 1), (201, 2), (1000, 9)])
def test_a_few_odd_rows_are_left_out_and_counted(count, odd):
    read = rows(count, odd)
    assert len(read.tasks) == count - odd
    assert datafiles.notes(read.source("mine.csv", ""))[0].startswith(f"Left out: {odd} faulty row")


@pytest.mark.parametrize(("count", "odd"), [(1, 1), (200, 2), (1000, 10)])
def test_more_odd_rows_stop_the_load(count, odd):
    with pytest.raises(bl.BenchlibError, match="row 1: odd"):
        rows(count, odd)


@pytest.mark.parametrize("error", [images.OutsideFolder, datafiles.Ambiguous])
def test_a_leak_or_an_ambiguous_key_always_stops(error):
    with pytest.raises(error):
        rows(1000, 1, error)
