"""What the charts of comparisons have in common."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.transforms import ScaledTranslation

from benchlib import plot

INK = "#222222"
WIDTH = 3.0  # inches of a figure without its labels, with which it is still readable in one column


def percent(column: pd.Series) -> np.ndarray:
    """Fractions as percent."""
    return 100 * column.to_numpy(float)


def set_title(ax: Axes, title: str) -> None:
    """A title on the left, in which no character is read as mathematics."""
    ax.set_title(plot.literal(textwrap.fill(title, 40)), loc="left", fontsize=10)


def whiskers(ax: Axes, places: np.ndarray, table: pd.DataFrame) -> None:
    """Each row's interval, from `low` to `high` around its `score`."""
    score, low, high = percent(table.score), percent(table.low), percent(table.high)
    spans = [score - low, high - score]
    ax.errorbar(score, places, xerr=spans, fmt="none", ecolor=INK, elinewidth=1, capsize=2)


def margin_text(ax: Axes, place: Any, text: str) -> None:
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


def legend_below(ax: Axes, columns: int) -> None:
    """The legend, half an inch below the axes."""
    below = ax.transAxes + ScaledTranslation(0, -0.5, ax.figure.dpi_scale_trans)
    ax.legend(
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=below,
        ncols=columns,
        frameon=False,
        fontsize=9,
    )
