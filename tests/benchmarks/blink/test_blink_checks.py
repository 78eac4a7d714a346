"""What stands beside a BLINK score: averages, remarks and shortcuts."""

import pytest
from blink_files import ask_plainly, hub_copy, row, write

import benchlib as bl
from benchlib.benchmarks import blink
from benchlib.benchmarks.blink.categories import REFLECTANCE
from benchlib.runs import frames


def test_different_reflectance_keys_are_pointed_out():
    for model, answer in [("old", "(A)"), ("new", "(B)")]:
        rows = [row(f"val_{REFLECTANCE}_{n}", "A", answer=answer) for n in range(1, 135)]
        write(f"models/{model}/{REFLECTANCE}.json", {"val": rows})
        write(f"models/{model}/Jigsaw.json", {"val": [row("val_Jigsaw_1", "B")]})
    frame = bl.grade("blink", "models")
    new, old = frame.attrs["manifests"].values()
    assert new["answer_key"] != old["answer_key"]
    assert new["source"]["reflectance_key"] != old["source"]["reflectance_key"]
    told = "\n".join(blink.remarks(frame))
    assert "keys: 134 answers differ. Without that category: new 100.0, old 100.0." in told
    assert "old gives (A) in 99%" in told
    assert list(blink.averages(frame[frame.model == "new"]).score) == pytest.approx([0.5, 1 / 135, 1])
    other = bl.grade("blink", "models/old", data=hub_copy("data", {REFLECTANCE: 134}), out="run")
    assert other.score.mean() == 0.5
    assert any("67 answers in the file differ" in note for note in frames.manifest("run")["notes"])


def test_the_random_baseline():
    bench = bl.load("blink", hub_copy("data", {"Counting": 24, "Jigsaw": 20}))
    frame = bl.run(ask_plainly, bench, "baseline:random", out="run")
    assert frame.groupby("category").extracted.nunique().to_dict() == {"Counting": 4, "Jigsaw": 2}
    assert blink.shortcuts(frame)[["chance (%)", "its score (%)"]].values.tolist() == [[37.5, 50]]
    assert not any("gives" in line for line in blink.remarks(frame))


def one_image_only(prompt, images):
    if len(images) > 1:
        raise bl.NotMeasured("One image at most.")
    return "B"


def test_a_task_that_was_not_measured_is_named_everywhere():
    bench = bl.load("blink", hub_copy("data", dict.fromkeys(blink.CATEGORIES, 1)))
    frame = bl.run(ask_plainly, bench, one_image_only)
    assert "1 of 14 categories (Jigsaw)" in blink.averages(frame).lacks[0]
    assert blink.shortcuts(frame).model[0].endswith("(only 13 of 14 categories)")
    assert "(only 13 of 14 categories)" in blink.remarks(frame)[0]
