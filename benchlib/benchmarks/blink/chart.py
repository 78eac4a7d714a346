"""The chart of a model's score in each task, among chance, humans and the published models."""

import pandas as pd
from matplotlib.axes import Axes

from benchlib import plot, stats
from benchlib.core import BenchlibError


def by_task(frame: pd.DataFrame, published: pd.DataFrame | None = None, ax: Axes | None = None) -> Axes:
    """One run's measured rows, with the figures of `published` for the same split if it is given."""
    frame = frame.dropna(subset="score")
    table = stats.score(frame, by="category").sort_values("score", ascending=False, kind="stable")
    if table.category.duplicated().any():
        raise BenchlibError("This chart shows one run and setting: select its rows first.")
    place = {name: number for number, name in enumerate(table.category)}
    labels = [f"{name.replace('_', ' ')} ({n})" for name, n in zip(table.category, table.tasks, strict=True)]
    ax = plot.rows(labels, ax)
    ax.errorbar(
        100 * table.score,
        range(len(table)),
        xerr=[100 * (table.score - table.low), 100 * (table.high - table.score)],
        fmt="o",
        color=plot.COLORS[0],
        capsize=2.5,
        label=plot.literal(table.model.iloc[0]),
        zorder=4,
        clip_on=False,
    )
    chance = frame.groupby("category").chance.mean().rename("score").reset_index()
    marks = [("Chance", chance, "|", "#222222", 170)]
    if published is not None:
        published = published[published.category.isin(list(place))]
        others = published[~published.model.isin(["Human", "Chance"])]
        marks += [
            ("Humans", published[published.model == "Human"], "D", plot.COLORS[1], 26),
            (f"{others.model.nunique()} published models", others, "o", plot.GRAY, 12),
        ]
    for name, rows, marker, color, size in marks:
        if len(rows):
            places = rows.category.map(place) + 0.22 * (color == plot.GRAY)
            ax.scatter(100 * rows.score, places, size, color=color, marker=marker, label=name, clip_on=False)
    ax.set(xlim=(0, 100), xlabel="Accuracy (%), with 95% interval; in brackets, the number of questions")
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False, fontsize=9)
    return ax
