"""The charts of the marker notebooks."""

import benchlib as bl
from benchlib.benchmarks.blink import markers
from benchlib.benchmarks.blink.markers import charts


def test_a_setting_that_sent_no_image_has_an_empty_place_in_the_strip():
    def colored(task, ask, color):
        pictures = [] if color == "none" else markers.draw(task, color)
        return ask(task.fields["prompt"], *pictures)

    frame = bl.run(colored, markers.load(limit=1), "baseline:random", vary={"color": ["red", "none"]})
    axes = charts.strip(frame, "color").figure.axes
    assert [len(ax.images) for ax in axes] == [1, 1, 0, 0]
    assert axes[2].texts[0].get_text() == "no image was sent"


def test_more_settings_wrap_and_do_not_shrink_the_strip():
    def colored(task, ask, color):
        return ask(task.fields["prompt"], *markers.draw(task, color))

    colors = ["red", "gray", "blue", "white", "black"]
    frame = bl.run(colored, markers.load(limit=1), "baseline:random", vary={"color": colors})
    figure = charts.strip(frame, "color").figure
    wholes = [ax for ax in figure.axes[::2] if ax.images]
    assert [ax.get_title() for ax in wholes] == [f"color = {color}" for color in colors]
    assert all(ax.get_position().width > 1 / 6 for ax in wholes)
    assert figure.get_figwidth() < 8
