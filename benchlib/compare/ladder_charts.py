"""Charts of the ladders in `attribution`."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from benchlib import benchmarks, plot
from benchlib.compare.attribution import CAUSES, SOLVED
from benchlib.compare.chart_parts import legend_below, margin_text, percent, whiskers

STAGE_COLORS = {"direct": plot.COLORS[0], "described": plot.COLORS[9], "reference": plot.COLORS[2]}
CAUSE_COLORS = [*(plot.COLORS[place] for place in (9, 1, 2, 4, 8)), plot.GRAY]  # in the order of CAUSES


def plot_stages(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Draw each model's stages, in their order.

    Args:
        table: The `scores` of one ladder, or of several put together.
        ax: Where to draw; by default a new figure.

    Returns:
        The Axes.

    Example:
        >>> from benchlib import compare, files
        >>> [board] = compare.boards(files.shipped("data", "runs", "256m"))
        >>> [ladder] = compare.ladders(board)
        >>> len(compare.plot_stages(ladder.scores).patches)
        2
    """
    starts_a_model = (table.model != table.model.shift()).to_numpy()
    places = np.arange(len(table)) + np.cumsum(starts_a_model)  # leaves a row above each model, for its name
    labels = dict(zip(places, table.stage, strict=True))
    ax = plot.rows([labels.get(place, "") for place in range(places[-1] + 1)], ax, height=0.25)
    scores = percent(table.score)
    ax.barh(places, scores, height=0.72, color=[_stage_color(stage) for stage in table.stage])
    whiskers(ax, places, table)
    for place, score in zip(places, scores, strict=True):
        margin_text(ax, place, f"{score:.1f}")
    for place, row in zip(places[starts_a_model], table[starts_a_model].itertuples(), strict=True):
        name = plot.literal(f"{row.model} ({row.tasks:,} tasks)")
        ax.text(0, place - 1, name, va="center", fontsize=10, weight="bold")
    ax.set(xlim=(0, 100), xlabel="pass@1 (%) on the same tasks, with 95% interval")
    return ax


def _stage_color(title: str) -> Any:
    """The colour of a stage's kind. A ladder's table does not name its benchmark, so each is asked in turn."""
    for name in benchmarks.NAMES:
        stages = benchmarks.about(name).stages
        kind = stages.kind(title) if stages else None
        if kind:
            return STAGE_COLORS[kind]
    return STAGE_COLORS["reference"]


def plot_causes(tasks: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Draw how many tasks each model solved, and how many it lost to each cause.

    Args:
        tasks: The `tasks` of one ladder, or of several put together.
        ax: Where to draw; by default a new figure.

    Returns:
        The Axes.

    Example:
        >>> from benchlib import compare, files
        >>> [board] = compare.boards(files.shipped("data", "runs", "256m"))
        >>> [ladder] = compare.ladders(board)
        >>> compare.plot_causes(ladder.tasks).get_xlabel()
        'Tasks'
    """
    counts = pd.crosstab(tasks.model, tasks.cause).reindex(columns=CAUSES, fill_value=0)
    counts = counts.sort_values(SOLVED, ascending=False, kind="stable")
    ax = plot.rows(list(counts.index), ax, height=0.45)
    places = range(len(counts))
    starts = counts.cumsum(axis="columns") - counts
    widest = counts.sum(axis="columns").max()
    for cause, color in zip(CAUSES, CAUSE_COLORS, strict=True):
        if counts[cause].any():
            bars = ax.barh(places, counts[cause], 0.68, starts[cause], color=color, ec="white", label=cause)
            labels_that_fit = [count if count > widest / 40 else "" for count in counts[cause]]
            ax.bar_label(bars, labels_that_fit, label_type="center", fontsize=9)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlim=(0, widest), xlabel="Tasks")
    legend_below(ax, columns=3)
    return ax
