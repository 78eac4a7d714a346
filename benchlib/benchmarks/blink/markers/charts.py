"""What the marker notebooks show: the images as sent, and the authors' accuracy by setting."""

import math
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from numpy.typing import NDArray

from benchlib import files, frames, plot
from benchlib.files import images

AXES = {"color": "Marker colour", "radius": "Marker radius (px)"}


def published(between: str) -> pd.DataFrame:
    """The accuracies that BLINK's authors report for their marker ablations.

    Args:
        between: "color" or "radius".

    Returns:
        A row for each category and setting, with `score` from 0 to 1.

    Example:
        >>> from benchlib.benchmarks.blink.markers import charts
        >>> list(charts.published("color").columns)
        ['category', 'color', 'score']
    """
    table = pd.read_csv(files.shipped("data", "markers", "published.csv"), dtype={"value": str})
    table = table[table.varied == between].rename(columns={"value": between})
    return table.assign(score=table.accuracy / 100)[["category", between, "score"]].reset_index(drop=True)


def strip(frame: pd.DataFrame, between: str) -> Axes:
    """Show one question of each category as it was sent under every setting, with one marker enlarged.

    Args:
        frame: The results of one run, whose folder holds the images.
        between: The setting that the run varied.

    Returns:
        The first of the figure's Axes.

    Example:
        >>> import benchlib as bl
        >>> from benchlib import markers
        >>> from benchlib.benchmarks.blink.markers import charts
        >>> def colored(task, ask, color):
        ...     return ask(task.fields["prompt"], *markers.draw(task, color))
        >>> bench = markers.load(limit=1)
        >>> frame = bl.run(colored, bench, "baseline:random", vary={"color": ["red", "gray"]})
        >>> charts.strip(frame, "color").get_title()
        'color = red'
    """
    run = frame.run.iloc[0]
    values = [setting[between] for setting in frames.manifest(run)["settings"].values()]
    calls = frames.calls(run).to_dict("records")
    sent = {call["key"]: call["images"] for call in calls if call["role"] == "answer" and call["images"]}
    first_of_category = {task.category: task for task in reversed(frames.tasks(run))}
    reach = 34  # pixels around the enlarged marker, which is enough for a radius of 15
    if between == "radius":
        reach += max(0, max(values) - 15)

    across = 2 if len(values) in (2, 4) else min(3, len(values))  # more settings wrap, and so stay large
    down = math.ceil(len(values) / across)
    grid = _pairs_of_axes(rows=down * len(first_of_category), pairs=across)
    blocks = grid.reshape(len(first_of_category), down * across, 2)
    for block, (category, task) in zip(blocks, sorted(first_of_category.items()), strict=True):
        for first_in_row, _ in block[::across]:
            first_in_row.set_ylabel(_name(category), fontsize=9)
        for (whole, close_up), value in zip(block, values, strict=False):
            whole.set_title(f"{between} = {_name(value)}", fontsize=10, loc="center")
            keys = frame[(frame.task_id == task.id) & (frame[between] == value)].calls.explode()
            keys = keys[keys.isin(list(sent))]
            if keys.empty:
                whole.text(0.5, 0.5, "no image was sent", ha="center", fontsize=9)
            else:
                image = images.to_pil(frames.image(run, sent[keys.iloc[0]][-1]))
                x, y = (task.hidden["points"][-1][axis] for axis in "xy")
                whole.imshow(image)
                close_up.imshow(image.crop((x - reach, y - reach, x + reach, y + reach)))
    for ax in grid.flat:
        ax.set(xticks=[], yticks=[], frame_on=False, anchor="N")
    return grid[0, 0]


def _pairs_of_axes(rows: int, pairs: int) -> NDArray[Any]:
    """A grid in which wide and narrow Axes alternate."""
    figure = plt.figure(figsize=(2.6 * pairs, 1.6 * rows))
    spacing = {"left": 0.05, "right": 1, "bottom": 0, "top": 1, "wspace": 0.08, "hspace": 0.25}
    return figure.subplots(rows, 2 * pairs, squeeze=False, width_ratios=[2, 1] * pairs, gridspec_kw=spacing)


def accuracy(table: pd.DataFrame, between: str, ax: Axes | None = None) -> Axes:
    """Draw a group of bars for each category, with a bar for each setting in the order of the table's rows.

    Args:
        table: From `published`.
        between: The column of the setting.
        ax: Where to draw. By default, a new figure.

    Returns:
        The Axes.

    Example:
        >>> from benchlib.benchmarks.blink.markers import charts
        >>> charts.accuracy(charts.published("color"), "color").get_xlabel()
        "Marker colour · as published by BLINK's authors"
    """
    groups = table.groupby("category")
    settings = list(table[between].unique())
    names = [_name(setting) for setting in settings]
    if ax is None:  # wide enough for the names under every group
        bar_width = 0.25 + 0.07 * max(4, *map(len, names))
        group_width = max(2, bar_width * (len(names) + 1))
        _, ax = plt.subplots(figsize=(0.8 + len(groups) * group_width, 3))
    ticks: list[int] = []
    for number, (category, rows) in enumerate(groups):
        places = number * (len(settings) + 1) + np.arange(len(settings))
        percents = 100 * rows.set_index(between).reindex(settings).score.to_numpy(float)
        ax.bar(places, np.nan_to_num(percents), 0.75, color=plot.GRAY)
        for place, percent in zip(places.tolist(), percents, strict=True):
            ax.text(place, 102, "n/a" if np.isnan(percent) else f"{percent:.0f}", ha="center", fontsize=9)
        ax.text(places.mean(), 111, _name(category), ha="center", fontsize=9)
        ticks += list(places)

    source = "as published by BLINK's authors"
    ax.set_xticks(ticks, names * len(groups), fontsize=9)
    ax.set(xlim=(-1, ticks[-1] + 1), ylim=(0, 100), xlabel=f"{AXES.get(between, between)} · {source}")
    ax.set_ylabel("Accuracy (%)")
    ax.grid(axis="y", color="#e6e6e6")
    ax.set_axisbelow(True)
    sns.despine(ax=ax)
    return ax


def _name(value: object) -> str:
    """A setting or a category as a chart shows it."""
    return plot.literal(f"{value:g}" if isinstance(value, float) else str(value).replace("_", " "))
