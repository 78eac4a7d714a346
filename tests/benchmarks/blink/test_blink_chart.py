"""A mean that lacks tasks says so, in BLINK's charts and tables."""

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
    published = bl.published("blink").query("split == 'val'")
    assert blink.averages(frame)["mean"][0] == "macro: mean over tasks (only 13 of 14 tasks)"
    assert blink.shortcuts(frame).model[0].endswith("(only 13 of 14 tasks)")
    assert blink.remarks(frame)[0].endswith("not comparable with a mean of all tasks. Not measured: Jigsaw.")
    assert chart.by_task(frame, published).get_yticklabels()[-1].get_text() == "Jigsaw (not measured)"

    full = frame.assign(score=1.0)
    assert blink.averages(full)["mean"][0] == "macro: mean over tasks"
