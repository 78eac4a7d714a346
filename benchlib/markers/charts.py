"""What the marker notebooks show: the images as sent, and accuracy by setting beside the authors' figures."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes

from benchlib import files, frames, images, plot

AXES = {"color": "Marker colour", "radius": "Marker radius (px)"}


def published(between: str) -> pd.DataFrame:
    """The authors' accuracies by "color" or by "radius", with `score` from 0 to 1."""
    table = pd.read_csv(files.shipped("data", "markers", "published.csv"), dtype={"value": str})
    table = table[table.varied == between].rename(columns={"value": between})
    return table.assign(score=table.accuracy / 100)[["category", between, "score"]].reset_index(drop=True)


def strip(frame: pd.DataFrame, between: str) -> Axes:
    """One question of each category under every setting, read back from the run folder, with one marker enlarged.

    Returns the first of its Axes.
    """
    run = frame.run.iloc[0]
    values = [setting[between] for setting in frames.manifest(run)["settings"].values()]
    sent = frames.calls(run).query("role == 'answer'").drop_duplicates("key").set_index("key").images
    shown = {task.category: task for task in reversed(frames.tasks(run))}
    reach = 34 + (max(0, max(values) - 15) if between == "radius" else 0)
    size = (3.6 * len(values), 2.15 * len(shown) + 0.3)
    figure = plt.figure(figsize=size, layout="constrained")
    grid = figure.subplots(len(shown), 2 * len(values), squeeze=False, width_ratios=[3, 1] * len(values))
    for row, (category, task) in zip(grid, sorted(shown.items()), strict=True):
        at = task.hidden["points"][-1]
        for whole, near, value in zip(row[::2], row[1::2], values, strict=True):
            keys = frame[(frame.task_id == task.id) & (frame[between] == value)].calls.explode()
            for key in keys[keys.isin(sent.index)].iloc[:1]:
                image = images.to_pil(frames.image(run, sent[key][-1]))
                whole.imshow(image)
                near.imshow(image.crop((at["x"] - reach, at["y"] - reach, at["x"] + reach, at["y"] + reach)))
        row[0].set_ylabel(_name(category), fontsize=9)
    for ax in grid.flat:
        ax.set(xticks=[], yticks=[], frame_on=False, anchor="N")
    for ax, value in zip(grid[0, ::2], values, strict=True):
        ax.set_title(f"{between} = {_name(value)}", fontsize=10)
    return grid[0, 0]


def accuracy(table: pd.DataFrame, between: str, ax: Axes | None = None) -> Axes:
    """A group of bars for each category, from `score(by=[between, "category"])` or, in gray, from `published`.

    The settings stand in the order of the table's rows.
    """
    groups, order, ours = table.groupby("category"), list(table[between].unique()), "low" in table
    each = 0.25 + 0.07 * max(4, *(len(_name(value)) for value in order))
    ax = ax or plt.subplots(figsize=(0.8 + len(groups) * max(2, each * (len(order) + 1)), 3))[1]
    ticks: list[int] = []
    for number, (category, rows) in enumerate(groups):
        rows = rows.set_index(between).reindex(order)
        places, value = number * (len(order) + 1) + np.arange(len(order)), 100 * rows.score.to_numpy(float)
        ax.bar(places, np.nan_to_num(value), 0.75, color=plot.COLORS[0] if ours else plot.GRAY)
        heading = _name(category)
        if ours:
            spans = [value - 100 * rows.low, 100 * rows.high - value]
            ax.errorbar(places, value, spans, fmt="none", ecolor="#222222", elinewidth=1, capsize=2.5)
            lost, asked = int(rows.not_measured.sum()), int(rows.tasks.max())
            heading += f"\n{asked} question{'s' * (asked != 1)}" + f"\n{lost} not measured" * bool(lost)
        for place, height in zip(places.tolist(), value, strict=True):
            ax.text(
                place,
                102,
                "n/a" if np.isnan(height) else f"{height:.1f}" if ours else f"{height:.0f}",
                ha="center",
                fontsize=9,
            )
        ax.text(places.mean(), 111, heading, ha="center", fontsize=9)
        ticks += list(places)
    ax.set_xticks(ticks, [_name(value) for value in order] * len(groups), fontsize=9)
    source = plot.literal(table.model.iloc[0]) if ours else "as published by BLINK's authors"
    ax.set(xlim=(-1, ticks[-1] + 1), ylim=(0, 100), xlabel=f"{AXES.get(between, between)} · {source}")
    ax.set_ylabel("Accuracy (%)" + ", with 95% interval" * ours)
    ax.grid(axis="y", color="#e6e6e6")
    ax.set_axisbelow(True)
    sns.despine(ax=ax)
    return ax


def _name(value: object) -> str:
    return plot.literal(f"{value:g}" if isinstance(value, float) else str(value).replace("_", " "))
