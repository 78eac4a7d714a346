"""The charts of the marker notebooks."""

import benchlib as bl
from benchlib import markers
from benchlib.markers import charts


def test_a_setting_that_sent_no_image_has_an_empty_place_in_the_strip():
    def colored(task, ask, color):
        pictures = [] if color == "none" else markers.draw(task, color)
        return ask(task.fields["prompt"], *pictures)

    frame = bl.run(colored, markers.load(limit=1), "baseline:random", vary={"color": ["red", "none"]})
    axes = charts.strip(frame, "color").figure.axes
    assert [len(ax.images) for ax in axes] == [1, 1, 0, 0]
    assert axes[2].texts[0].get_text() == "no image was sent"
