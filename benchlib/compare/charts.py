"""Charts of comparisons. As in `plot`, each takes a table and an optional `ax`, and returns the Axes."""

from collections.abc import Iterator
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import ScaledTranslation

from benchlib import plot
from benchlib.compare.attribution import CAUSES
from benchlib.compare.differences import LEVEL

INK = "#222222"
TIE: dict[str, Any] = {"color": plot.COLORS[3], "linewidth": 1.2, "marker": "o", "markersize": 2.5}


def _margin(ax: Axes, place: Any, text: str) -> None:
    """Text to the right of the axes, in a row."""
    ax.annotate(
        text,
        (1, place),
        (6, 0),
        xycoords=("axes fraction", "data"),
        textcoords="offset points",
        va="center",
        fontsize=9,
        annotation_clip=False,
    )


def plot_differences(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """A table from `paired`, sorted, with intervals. A point is filled if its adjusted p is below 0.05."""
    *keys, between = table.columns[: table.columns.get_loc("baseline")]
    named = [name for name in [between, *keys] if table[name].nunique(dropna=False) > 1]
    named = named or [name for name in keys if name in ("entry", "category")] or [between]
    table = table.sort_values("difference", ascending=False, kind="stable")
    labels = [
        " · ".join(
            f"round {row[name]}" if name == "round" else str(row[name]) for name in named if row[name] != ""
        )
        for row in table.to_dict("records")
    ]
    ax = plot.rows(labels, ax, height=0.34 if len(table) < 15 else 0.25)
    value, low, high = (100 * table[name].to_numpy(float) for name in ("difference", "low", "high"))
    places, color = np.arange(len(table)), plot.COLORS[0]
    ax.axvline(0, color=INK, linewidth=0.8)
    ax.hlines(places, low, high, color=color, linewidth=1.5)
    faces = [color if p < LEVEL else "white" for p in table.p_adjusted]
    ax.scatter(value, places, s=36, facecolors=faces, edgecolors=[color], linewidths=1.5, zorder=3)
    for place, number, p, tasks in zip(places, value, table.p_adjusted, table.tasks, strict=True):
        chance = "p < 0.001" if p < 0.001 else f"p = {p:.3f}"
        count = f", {tasks:,} task{'s' * (tasks != 1)}" * (table.tasks.nunique() > 1)
        text = f"{number:+.1f} ({chance}{count})".replace("-", "−")
        _margin(ax, place, text if tasks else "no shared task")
    ax.set_xlabel("Difference (points), with 95% interval; filled: Holm-adjusted p < 0.05")
    if table.baseline.nunique() == 1:
        subject = f"Each {between}" if table[between].nunique() > 1 else table[between].iloc[0]
        shared = f" (shared tasks: {table.tasks.iloc[0]:,})" * (table.tasks.nunique() == 1)
        ax.set_title(
            plot.literal(f"{subject} minus {table.baseline.iloc[0]}{shared}"), loc="left", fontsize=11
        )
    return ax


def plot_leaderboard(
    table: pd.DataFrame, title: str = "", metric: str = "Score", ax: Axes | None = None
) -> Axes:
    """A table from `leaderboard`. A line in the margin joins entries of which no two can be told apart."""
    theirs = (table.source == "published").to_numpy()
    labels = [
        f"{entry} (published)" if published else entry + (f" ({missing:,} not measured)" if missing else "")
        for entry, published, missing in zip(table.entry, theirs, table.not_measured, strict=True)
    ]
    ax = plot.rows(labels, ax, height=0.3 if len(table) < 15 else 0.23)
    value, low, high, figure = (100 * table[n].to_numpy(float) for n in ("score", "low", "high", "published"))
    places = np.arange(len(table))
    for rows, color, name in (
        (~theirs, plot.COLORS[0], "measured"),
        (theirs, plot.GRAY, "as published, on all tasks"),
    ):
        if rows.any():
            ax.barh(places[rows], np.nan_to_num(value[rows]), height=0.68, color=color, label=name)
    ax.errorbar(
        value, places, xerr=[value - low, high - value], fmt="none", ecolor=INK, elinewidth=1, capsize=2
    )
    if np.isfinite(figure).any():
        ax.plot(
            figure,
            places,
            "D",
            color="white",
            markeredgecolor=INK,
            markersize=4,
            label="published for this model",
        )
    for place, number in zip(places, value, strict=True):
        _margin(ax, place, "n/a" if np.isnan(number) else f"{number:.1f}")
    ends: list[int] = []  # the last row of each lane of lines
    for rows in _ties(table):
        lane = next((lane for lane, end in enumerate(ends) if end < rows[0]), len(ends))
        ends[lane : lane + 1] = [rows[-1]]
        shift = ScaledTranslation((42 + 6 * lane) / 72, 0, ax.figure.dpi_scale_trans)
        ax.plot([1] * len(rows), rows, transform=ax.get_yaxis_transform() + shift, clip_on=False, **TIE)
    if ends:
        ax.plot([], [], label="cannot be told apart (paired, Holm)", **TIE)
    most = table.tasks.max()
    tasks = f"{'up to ' * (table.tasks.nunique() > 1)}{most:,} task{'s' * int(most != 1)}"
    ax.set(xlim=(0, 100), xlabel=f"{metric} (%) on {tasks}, with 95% interval")
    ax.set_title(plot.literal(title), loc="left", fontsize=11)
    if len(ax.get_legend_handles_labels()[1]) > 1:
        _legend(ax, 2)
    return ax


def _ties(table: pd.DataFrame) -> Iterator[list[int]]:
    """The rows of each longest stretch of ranks in which every pair is tied."""
    rows = np.flatnonzero(table["rank"].notna()).tolist()
    tied, reached = [set(table.tied_with.iloc[row]) for row in rows], 0
    for start in range(len(rows)):
        end = start + 1
        while end < len(rows) and tied[end] >= set(range(start + 1, end + 1)):
            end += 1
        if end > max(reached, start + 1):
            yield rows[start:end]
        reached = end


def _legend(ax: Axes, columns: int) -> None:
    below = ax.transAxes + ScaledTranslation(0, -0.5, ax.figure.dpi_scale_trans)
    ax.legend(
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=below,
        ncols=columns,
        frameon=False,
        fontsize=9,
    )


def plot_categories(table: pd.DataFrame, title: str = "", ax: Axes | None = None) -> Axes:
    """A heat map of `score(..., by=["entry", "category"])`, with the easiest category on the left."""
    grid = 100 * table.pivot(index="entry", columns="category", values="score").loc[table.entry.unique()]
    grid = grid[grid.mean().sort_values(ascending=False).index]
    ax = ax or plt.subplots(figsize=(1.5 + 0.45 * grid.shape[1], 0.6 + 0.26 * len(grid)))[1]
    names = {"yticklabels": list(map(plot.literal, grid.index))}
    names["xticklabels"] = [plot.literal(name.replace("_", " ")) for name in grid.columns]
    look = {"cmap": "Blues", "linewidths": 0.5, "annot_kws": {"size": 8}, "cbar": False}
    sns.heatmap(grid, vmin=0, vmax=100, annot=True, fmt=".0f", ax=ax, **names, **look)
    for row, column in np.argwhere(grid.isna().to_numpy()):
        ax.text(column + 0.5, row + 0.5, "n/a", ha="center", va="center", fontsize=8)
    plt.setp(ax.get_xticklabels(), rotation=40, ha="right", rotation_mode="anchor")
    plt.setp(ax.get_yticklabels(), rotation=0)
    ax.tick_params(length=0)
    ax.set(xlabel="", ylabel="")
    ax.set_title(plot.literal(f"{title}: score (%) by category".lstrip(": ")), loc="left", fontsize=11)
    return ax


def plot_stages(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """The ladders' `scores`: for each model, its stages in their order."""
    first = (table.model != table.model.shift()).to_numpy()
    places = np.arange(len(table)) + np.cumsum(first)
    labels = dict(zip(places, table.stage, strict=True))
    ax = plot.rows([labels.get(place, "") for place in range(places[-1] + 1)], ax, height=0.25)
    value, low, high = (100 * table[name].to_numpy(float) for name in ("score", "low", "high"))
    colors = [plot.COLORS[0 if s.startswith("V2C") else 9 if s.startswith("V2T") else 2] for s in table.stage]
    ax.barh(places, value, height=0.72, color=colors)
    ax.errorbar(
        value, places, xerr=[value - low, high - value], fmt="none", ecolor=INK, elinewidth=1, capsize=2
    )
    for place, number in zip(places, value, strict=True):
        _margin(ax, place, f"{number:.1f}")
    for place, model, tasks in zip(places[first], table.model[first], table.tasks[first], strict=True):
        ax.text(
            0, place - 1, plot.literal(f"{model} ({tasks:,} tasks)"), va="center", fontsize=10, weight="bold"
        )
    ax.set(xlim=(0, 100), xlabel="pass@1 (%) on the same tasks, with 95% interval")
    return ax


def plot_causes(tasks: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """The ladders' `tasks`: for each model, how many were solved and how many were lost to what."""
    counts = pd.crosstab(tasks.model, tasks.cause).reindex(columns=CAUSES, fill_value=0)
    counts = counts.sort_values(CAUSES[0], ascending=False, kind="stable")
    ax = plot.rows(list(counts.index), ax, height=0.45)
    colors = [plot.COLORS[place] for place in (9, 1, 2, 4, 8)] + [plot.GRAY]
    starts, widest = counts.cumsum(axis="columns") - counts, counts.sum(axis="columns").max()
    for name, color in zip(CAUSES, colors, strict=True):
        if counts[name].any():
            bars = ax.barh(
                range(len(counts)), counts[name], 0.68, starts[name], color=color, ec="white", label=name
            )
            ax.bar_label(
                bars, [n if n > widest / 40 else "" for n in counts[name]], label_type="center", fontsize=9
            )
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlim=(0, widest), xlabel="Tasks")
    _legend(ax, 3)
    return ax
