"""Charts of ladders, and of what is lost on them."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from benchlib import benchmarks, plot
from benchlib.compare.causes import Estimate
from benchlib.compare.chart_parts import INK, WIDTH, margin_text, percent, whiskers
from benchlib.compare.sentences import points
from benchlib.core import counted

STAGE_COLORS = {"direct": plot.COLORS[0], "described": plot.COLORS[9], "reference": plot.COLORS[2]}
LOSS_LABELS = {
    "solved": "solved from the picture",
    "seeing": "lost to seeing",
    "reasoning": "lost to reasoning",
}
LOSS_COLORS = {"solved": plot.COLORS[9], "seeing": plot.COLORS[1], "reasoning": plot.COLORS[2]}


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
    places, ax = _grouped_rows(table.model, table.stage, table.tasks, ax, height=0.25)
    scores = percent(table.score)
    ax.barh(places, scores, height=0.72, color=[_stage_color(stage) for stage in table.stage])
    whiskers(ax, places, table)
    for place, score in zip(places, scores, strict=True):
        margin_text(ax, place, f"{score:.1f}")
    ax.set(xlim=(0, 100), xlabel="pass@1 (%) on the same tasks,\nwith 95% interval")
    return ax


def _stage_color(title: str) -> Any:
    """The colour of a stage's kind. A ladder's table does not name its benchmark, so each is asked in turn."""
    for name in benchmarks.NAMES:
        stages = benchmarks.about(name).stages
        kind = stages.kind(title) if stages else None
        if kind:
            return STAGE_COLORS[kind]
    return STAGE_COLORS["reference"]


def plot_losses(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Draw the points that are solved, lost to seeing and lost to reasoning.

    Args:
        table: A table from `losses`. Rows that were not measured are left out.
        ax: Where to draw; by default a new figure.

    Returns:
        The Axes.

    Example:
        >>> import benchlib as bl
        >>> from benchlib import files
        >>> frame = bl.results(files.shipped("data", "runs", "256m"))
        >>> len(bl.compare.plot_losses(bl.compare.losses(frame, solved=True)).patches)
        3
    """
    table = table.dropna(subset="share")
    before_cause = table.columns[: table.columns.get_loc("cause")]
    telling = [name for name in before_cause if table[name].nunique() > 1] or ["model"]
    groups = table[telling].astype(str).agg(" · ".join, axis="columns")
    places, ax = _grouped_rows(groups, table.cause.map(LOSS_LABELS), table.tasks, ax, height=0.3)
    shares, lows, highs = percent(table.share), percent(table.low), percent(table.high)
    ax.barh(places, shares, height=0.72, color=[LOSS_COLORS[cause] for cause in table.cause])
    ax.errorbar((lows + highs) / 2, places, xerr=(highs - lows) / 2, fmt="none", ecolor=INK, lw=1, capsize=2)
    for place, row in zip(places, table.itertuples(), strict=True):
        margin_text(ax, place, points(Estimate(row.share, row.low, row.high)))
    ax.set(xlim=(min(0, lows.min() - 2), 100), xlabel="Points of 100, with 95% interval")
    return ax


def _grouped_rows(
    groups: pd.Series, labels: pd.Series, tasks: pd.Series, ax: Axes | None, height: float
) -> tuple[np.ndarray, Axes]:
    """Axes with a row for each label, below a row with its group's name. Returns the labels' places too."""
    starts_a_group = (groups != groups.shift()).to_numpy()
    places = np.arange(len(labels)) + np.cumsum(starts_a_group)
    by_place = dict(zip(places, labels, strict=True))
    ax = plot.rows([by_place.get(place, "") for place in range(places[-1] + 1)], ax, height, WIDTH)
    for place, group, count in zip(
        places[starts_a_group], groups[starts_a_group], tasks[starts_a_group], strict=True
    ):
        name = plot.literal(f"{group} ({counted(count, 'task')})")
        ax.text(0, place - 1, name, va="center", fontsize=10, weight="bold")
    return places, ax
