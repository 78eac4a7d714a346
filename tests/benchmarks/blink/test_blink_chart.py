"""BLINK's charts, and what they and its tables say of a mean that lacks tasks."""

import pytest
from blink_files import ask_plainly, hub_copy

import benchlib as bl
from benchlib.benchmarks import blink
from benchlib.benchmarks.blink import chart


def one_image_only(prompt, images):
    if len(images) > 1:
        raise bl.NotMeasured("One image at most.")
    return "B"


def test_a_task_that_was_not_measured_is_named_everywhere():
    bench = bl.load("blink", hub_copy("data", dict.fromkeys(blink.CATEGORIES, 1)))
    frame = bl.run(ask_plainly, bench, one_image_only)
    assert blink.averages(frame)["mean"][0] == "macro: mean over categories (only 13 of 14 categories)"
    assert blink.shortcuts(frame).model[0].endswith("(only 13 of 14 categories)")
    assert blink.remarks(frame)[0].endswith(
        "not comparable with a mean of all categories. Not measured: Jigsaw."
    )

    full = frame.assign(score=1.0)
    assert blink.averages(full)["mean"][0] == "macro: mean over categories"


def test_baselines_and_published_specialists_are_grouped_by_task_and_told_apart():
    bench = bl.load("blink", categories="Relative_Depth,Jigsaw")
    frame = bl.run(ask_plainly, bench, lambda prompt, images: "A").assign(model="m")
    table = blink.baseline_scores(frame, bench, ["lower", "edges"])
    ax = chart.baselines(table, blink.published_specialists().head(1))
    labels = [label.get_text() for label in ax.get_yticklabels()]
    drawn = sorted(
        (round(bar.get_center()[1]), bars.get_label(), round(bar.get_width(), 1))
        for bars in ax.containers
        if bars.get_label() in chart.KIND_COLORS
        for bar in bars
    )
    assert (labels[0], labels[3]) == ("Jigsaw", "Relative Depth")
    assert [(labels[height], kind, width) for height, kind, width in drawn] == [
        ("baseline:edges (4)", "specialist, not a model", 100),
        ("m (4)", "model", 50),
        ("DepthAnything on BLINK (published)", chart.PUBLISHED, 97.6),
        ("baseline:lower (6)", "shortcut, not a model", 66.7),
        ("m (6)", "model", 50),
    ]
    with pytest.raises(bl.BenchlibError, match="nothing to draw"):
        chart.baselines(table.head(0))
