"""Reading and downloading the authors' files."""

import json
import os
import shutil
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from blink_files import RED, hub_copy, row, write
from hub_server import hub_server

import benchlib as bl
from benchlib.benchmarks import blink
from benchlib.benchmarks.blink import upstream
from benchlib.runs import frames


def served(name):
    return f"{os.environ['HF_ENDPOINT']}/datasets/a/b/resolve/c/{name}"


def test_stored_predictions_decide_only_under_the_authors_protocol():
    data = hub_copy("data", {"Art_Style": 4}, answers=["(B)"])
    rows = [
        row("val_Art_Style_1", "the third image"),
        row("val_Art_Style_2", "No idea.", "(B)"),
        row("val_Art_Style_3", "(B)", "(B) the third image"),
        row("VAL_art style_4", "(B)", None, answer="b"),
    ]
    write("models/m 1/art style.json", {"val": rows, "test": []}, "utf-16")
    write("models/config.json", {"other": 1})
    kit = bl.grade("blink", "models", out="kit")
    assert (set(kit.model), list(kit.score)) == ({"m 1"}, [1, 0, 1, 1])
    assert frames.manifest("kit")["missing_tasks"] == 1897
    for source, options in [("models", {}), ("kit", {}), ("kit", {"data": data})]:
        theirs = bl.grade("blink", source, protocol="upstream", **options)
        assert list(theirs.status) == ["wrong", "correct", "wrong", "no answer"]


@pytest.mark.parametrize("stored", ["Failed to obtain answer via API.", None, float("nan")], ids=str)
def test_a_failed_request_counts_only_under_the_authors_protocol(stored):
    rows = [
        row("val_Jigsaw_1", stored, "(Z)"),
        row("val_Jigsaw_2", "(B)", "(B)"),
        row("val_Jigsaw_3", "", "(Z)"),
    ]
    file = write("m.json", {"val": rows})
    expected = {"kit": "not measured", "upstream": "no answer"}
    for source in (file, "kit", "upstream"):
        for protocol, status in expected.items():
            frame = bl.grade("blink", source, protocol=protocol, out=protocol if source == file else None)
            assert frame.status.tolist() == [status, "correct", "no answer"]
    assert any("1 of 3 stored replies are null" in note for note in frames.manifest("kit")["notes"])


@pytest.mark.parametrize(
    ("category", "said", "protocol", "told"),
    [
        ("Jigsaw", 1, "kit", "the indices of choices"),
        ("Jigsaw", "0", "upstream", "the indices of choices"),
        ("Jigsaw", "The answer is (B).", "upstream", "not exactly a letter"),
        ("Jigsaw", "B", "upstream", "not exactly a letter"),
        ("Jigsaw", "(A)", "upstream", ""),
        ("Counting", 3, "kit", ""),
    ],
)
def test_answers_in_a_form_that_cannot_score_are_named(category, said, protocol, told, caplog):
    file = write("m.json", {f"val_{category}_{number}": said for number in (1, 2)})
    bl.grade("blink", file, data=hub_copy("data", {category: 2}), protocol=protocol, out="run")
    assert told in " ".join(frames.manifest("run")["notes"])
    assert bool(caplog.text) == ("indices" in told)


def test_flat_predictions_to_own_questions():
    Path("a.png").write_bytes(RED)
    own = {"question": "Red?", "choices": ["yes", "no"], "answer": "A", "image": "a.png"}
    data = write("own.json", [own | {"idx": idx} for idx in ("test_tube_1", "test", 7)])
    file = write("replies/m.json", {"test_tube_1": "(A)", "test": "No.", "7": None})
    write("replies/config.json", {"seed": "1"})
    for source in (file, "replies"):
        assert bl.grade("blink", source, data=data).status.tolist() == ["correct", "wrong", "not measured"]


@pytest.mark.slow
def test_flat_predictions_to_the_starter_questions():
    write("replies/m.json", {task.id: task.reference for task in bl.load("blink", limit=2)})
    assert bl.grade("blink", "replies").score.tolist() == [1, 1]


def test_counting_needs_its_choices_for_a_reply_without_a_letter():
    replies = ["There are three.", "(B) 3", "(Z)"]
    path = write(
        "m/Counting.json", {"val": [row(f"val_Counting_{n}", text) for n, text in enumerate(replies, 1)]}
    )
    assert list(bl.grade("blink", path).status) == ["not measured", "correct", "no answer"]
    assert bl.grade("blink", path, data=hub_copy("data", {"Counting": 3})).status[0] == "correct"


def test_flat_predictions_find_their_key(monkeypatch):
    flat = write("eval/saved/mine.json", {"val_Jigsaw_1": "B", "val_Jigsaw_2": "(Z)", "test_Jigsaw_1": "(A)"})
    key = write("keys/val_answers.json", {"val_Jigsaw_1": "(B)", "val_Jigsaw_2": "(A)"})
    expected = [["mine", "correct"], ["mine", "no answer"], ["mine", "not measured"]]
    assert bl.grade("blink", flat, data=key)[["model", "status"]].values.tolist() == expected
    with hub_server(monkeypatch, "a/b", "c", key.parent):
        monkeypatch.setattr(upstream, "KEY_URL", served("missing.json"))
        with pytest.raises(bl.BenchlibError, match="val_Jigsaw_1 has no answer, so give --data"):
            bl.grade("blink", flat)
        shutil.copy(key, "eval")
        assert list(bl.grade("blink", "eval").score[:2]) == [1, 0]
        Path("eval/val_answers.json").unlink()
        monkeypatch.setattr(upstream, "KEY_URL", served(key.name))
        assert list(bl.grade("blink", flat).score[:2]) == [1, 0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"val": [', "line 1: not valid JSON"),
        ({"val": []}, "holds no replies"),
        ({"val": [3]}, "val entry 1: expected an object"),
        ({"val": [{"idx": "val_Jigsaw_1"}]}, "val entry 1: needs the columns"),
        ([row("val_Jigsaw_1", "A")] * 2, "entry 2: a second reply"),
    ],
)
def test_a_faulty_file_is_named(content, message):
    with pytest.raises(bl.BenchlibError, match=f"Jigsaw.json.*{message}"):
        bl.grade("blink", write("m/Jigsaw.json", content).parent)


def test_the_published_replies_are_downloaded_once(monkeypatch):
    Path("site").mkdir()
    content = json.dumps({"val": [row("val_Art_Style_1", "B")], "test": [row("test_Art_Style_1", "B")]})
    with zipfile.ZipFile("site/a.zip", "w") as archive:
        for model in ("GPT4V", "llava_v1.5_7b", "GPT4V* concatenate images", ".."):
            archive.writestr(f"top/eval/saved_outputs/{model}/Art Style.json", content)
    write("site/page.html", "<html>")
    with hub_server(monkeypatch, "a/b", "c", Path("site")):
        monkeypatch.setattr(upstream, "ARCHIVE_URL", served("page.html"))
        with pytest.raises(bl.BenchlibError, match="did not give the authors' archive"):
            blink.download_replies()
        monkeypatch.setattr(upstream, "ARCHIVE_URL", served("a.zip"))
        blink.download_replies()
    frame = bl.grade("blink", blink.download_replies())
    assert frame[["model", "score"]].values.tolist() == [["GPT4V", 1], ["llava_v1.5_7b", 1]]


@pytest.mark.slow
def test_the_published_table_comes_out_and_the_lower_marker_beats_most_of_it(shared):
    frame = bl.grade("blink", shared / "blink/eval/saved_outputs", protocol="upstream")
    ours = pd.concat([bl.score(frame, by="category"), bl.score(frame).assign(category="overall")])
    ours = ours.pivot(index="model", columns="category", values="score")
    board = bl.published("blink").query("split == 'val' and model not in ['Human', 'Chance']")
    board = board.pivot(index="model", columns="category", values="score")
    assert ours.shape == board.shape == (19, 15)
    # The folders and the table name the models differently, but no two have the same overall score.
    assert (100 * ours.sort_values("overall")).round(2).values.tolist() == (
        (100 * board.sort_values("overall")).round(2).values.tolist()
    )
    manifests = frame.attrs["manifests"].values()
    assert len({manifest["answer_key"] for manifest in manifests}) == 1
    assert {m["source"]["reflectance_key"] for m in manifests} == {blink.PUBLISHED_REFLECTANCE_KEY}

    bench = bl.load("blink", shared / "blink/hub", categories="Relative_Depth")
    table = blink.baseline_scores(frame, bench, ["lower"]).set_index("model")
    assert set(table.tasks) == {123}  # the photos whose markers are found
    assert table.score["baseline:lower"] == pytest.approx(83 / 123)
    models = table[table.kind == "model"]
    assert (len(models), sum(models.score < table.score["baseline:lower"])) == (19, 17)
