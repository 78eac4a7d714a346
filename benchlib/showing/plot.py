"""A theme and intervals for your own seaborn charts, and ready charts that take a frame and return the Axes."""

import itertools
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from IPython import get_ipython
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from benchlib.asking import progress
from benchlib.core import Status, counted
from benchlib.showing import sentences
from benchlib.showing.errorbars import intervals, legend, literal, percent, set_title, whiskers

__all__ = ["counts", "curve", "intervals", "legend", "literal", "rows", "scores", "statuses", "theme"]

COLORS = sns.color_palette("colorblind")
GRAY = "#b5b5b5"
FILE_BACKENDS = {"agg", "cairo", "pdf", "pgf", "ps", "svg"}  # matplotlib's backends that show nothing
COLUMN = 3.6  # inches of a figure that still fits one column of a paper with its labels
PARTIAL: dict[str, Any] = {"facecolor": "white", "edgecolor": COLORS[0], "linewidth": 1}  # if it lacks tasks
STATUS_COLORS = {Status.CORRECT: COLORS[0], Status.JUDGED: COLORS[0], Status.NOT_MEASURED: GRAY}


def theme() -> None:
    """Style all later charts for a paper: colour-blind safe, readable in one column, with TrueType fonts.

    In a notebook, charts appear below their cells even where `MPLBACKEND` is `agg`, as on many servers.

    Example:
        >>> import matplotlib.pyplot as plt
        >>> import benchlib as bl
        >>> with plt.rc_context():
        ...     bl.plot.theme()
        ...     plt.rcParams["pdf.fonttype"]
        42
    """
    if progress.in_kernel() and plt.get_backend().lower() in FILE_BACKENDS:
        get_ipython().run_line_magic("matplotlib", "inline")
    sns.set_palette(COLORS)
    plt.rc("figure", figsize=(COLUMN, 2.6), dpi=120)
    plt.rc("axes", axisbelow=True, titlesize=10, titlelocation="left")
    plt.rc("axes.spines", top=False, right=False)
    plt.rc("grid", color="#e6e6e6")
    plt.rc("legend", frameon=False)
    plt.rc("lines", linewidth=1.2, markersize=5)
    plt.rc("pdf", fonttype=42)
    plt.rc("ps", fonttype=42)


def scores(table: pd.DataFrame, published: pd.DataFrame | None = None, ax: Axes | None = None) -> Axes:
    """Sorted bars with intervals. A score that lacks tasks is an outline, below the full ones.

    Args:
        table: A table from `bl.score`.
        published: Figures to draw among them in gray, with the columns `model` and `score`.
        ax: Where to draw. By default a new figure.

    Returns:
        The Axes.

    Example:
        >>> import pandas as pd
        >>> import benchlib as bl
        >>> frame = pd.DataFrame({"model": ["a", "a", "b", "b"], "task_id": [1, 2, 1, 2], "score": [0, 1, 1, 1]})
        >>> [float(bar.get_width()) for bar in bl.plot.scores(bl.score(frame)).patches]
        [100.0, 50.0]
    """
    groups = table.columns[: table.columns.get_loc("k")]
    varying = [name for name in groups if table[name].nunique(dropna=False) > 1]
    named = varying
    if published is not None or not varying:
        named = ["model", *(name for name in varying if name != "model")]
    several_ks = table.k.nunique() > 1
    table = table.assign(
        lacks=table.get("lacks", pd.Series("", table.index)).fillna("").str.partition(" (")[0]
    )
    labels = [_bar_label(row, named, several_ks) for row in table.to_dict("records")]
    bars = table.assign(label=labels, ours=True, partial=table.lacks != "")
    if published is not None:
        theirs = published.assign(label=published.model, ours=False, partial=False)
        bars = pd.concat([bars, theirs], ignore_index=True)
    ax = _bars(bars.sort_values(["partial", "score"], ascending=[True, False], kind="stable"), ax)

    k = table.k.iloc[0]
    xlabel = "Score (%), with 95% interval" if several_ks or k == 1 else f"pass@{k} (%), with 95% interval"
    if published is not None:
        xlabel += "; gray: as published"
    ax.set(xlim=(0, 100), xlabel=xlabel)
    set_title(ax, table)
    return ax


def _bar_label(row: dict[str, Any], names: list[str], with_k: bool) -> str:
    label = " · ".join(str(row[name]) for name in names if row[name] != "")
    if with_k:
        label += f", pass@{row['k']}"
    count = counted(row["tasks"], "task")
    if row["not_measured"]:
        count += f", {row['not_measured']} not measured"
    if row["lacks"]:
        count += f"; lacks {row['lacks']}"
    return f"{label} ({count})"


def _bars(bars: pd.DataFrame, ax: Axes | None) -> Axes:
    """A bar, an interval and a number for each row, in percent."""
    value = percent(bars.score)
    ax = rows(list(bars.label), ax, height=0.26 if len(bars) < 15 else 0.22, width=COLUMN)
    places = np.arange(len(bars))
    colors = [COLORS[0] if ours else GRAY for ours in bars.ours]
    drawn = ax.barh(places, np.nan_to_num(value), height=0.68, color=colors)
    for bar in itertools.compress(drawn, bars.partial):
        bar.set(**PARTIAL)
    whiskers(ax, places, bars)
    for place, number in enumerate(value):
        text = "n/a" if np.isnan(number) else f"{number:.1f}"
        ax.text(1.17, place, text, transform=ax.get_yaxis_transform(), ha="right", va="center", fontsize=9)
    return ax


def statuses(frame: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """How many samples ended in each way.

    Args:
        frame: The results.
        ax: Where to draw. By default a new figure.

    Returns:
        The Axes.

    Example:
        >>> import pandas as pd
        >>> import benchlib as bl
        >>> ax = bl.plot.statuses(pd.DataFrame({"status": ["wrong", "correct", "wrong"]}))
        >>> [label.get_text() for label in ax.get_yticklabels()]
        ['wrong', 'correct']
    """
    totals = frame.status.value_counts()
    ax = rows(list(totals.index), ax, height=0.26, width=COLUMN)
    colors = [STATUS_COLORS.get(status, COLORS[1]) for status in totals.index]
    bars = ax.barh(range(len(totals)), totals, height=0.68, color=colors)
    ax.bar_label(bars, [f"{count:,} ({count / len(frame):.0%})" for count in totals], padding=4, fontsize=9)
    ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    ax.set(xlabel="Samples", xlim=(0, totals.max() * 1.4))
    set_title(ax, frame)
    return ax


def counts(frame: pd.DataFrame, by: str, hue: str, ax: Axes | None = None) -> Axes:
    """Stacked bars that count rows.

    Args:
        frame: The results.
        by: The column that has a bar for each of its values.
        hue: The column that splits each bar.
        ax: Where to draw. By default a new figure.

    Returns:
        The Axes.

    Example:
        >>> import pandas as pd
        >>> import benchlib as bl
        >>> frame = pd.DataFrame({"category": ["a", "a", "a"], "status": ["wrong", "correct", "wrong"]})
        >>> [int(bar.get_width()) for bar in bl.plot.counts(frame, "category", "status").patches]
        [1, 2]
    """
    table = pd.crosstab(frame[by], frame[hue])
    starts = table.cumsum(axis=1) - table
    ax = rows(list(table.index) or ["none"], ax, width=COLUMN)
    places = range(len(table))
    for name, color in zip(table, itertools.cycle(COLORS)):
        ax.barh(places, table[name], left=starts[name], height=0.68, color=color, label=literal(name))
    ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    ax.set(xlabel="Samples", xlim=(0, 1.05 * max(table.sum(axis=1), default=1)))
    if len(table):
        ax.legend(title=literal(hue), frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def curve(table: pd.DataFrame, x: str, ax: Axes | None = None) -> Axes:
    """Scores against a number, with their intervals as a band.

    Args:
        table: A table from `bl.score`.
        x: A column of numbers, such as "k" or "round".
        ax: Where to draw. By default a new figure.

    Returns:
        The Axes.

    Example:
        >>> import pandas as pd
        >>> import benchlib as bl
        >>> frame = pd.DataFrame({"task_id": "a", "score": [1, 0]})
        >>> bl.plot.curve(bl.score(frame, k=[1, 2]), "k").lines[0].get_ydata().tolist()
        [50.0, 100.0]
    """
    ax = ax or plt.subplots(figsize=(6, 3.6))[1]
    line = table.sort_values(x)
    places = line[x].to_numpy(float)
    ax.fill_between(places, 100 * line.low, 100 * line.high, color=COLORS[0], alpha=0.15, linewidth=0)
    ax.plot(places, 100 * line.score, color=COLORS[0], marker="o", markersize=4, clip_on=False)
    if table[x].min() > 0 and table[x].max() >= 20 * table[x].min():
        ax.set_xscale("log")
        ax.minorticks_off()
    ticks = sorted(table[x].unique())
    ax.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    metric = "pass@k" if x == "k" else "Score"
    ax.set(ylim=(0, 100), xlabel=x, ylabel=f"{metric} (%), with 95% interval")
    set_title(ax, table)
    ax.grid(axis="y", color="#e6e6e6")
    sns.despine(ax=ax)
    return ax


def rows(labels: list[str], ax: Axes | None, height: float = 0.34, width: float = 6.5) -> Axes:
    """Empty axes for a horizontal chart of your own.

    Args:
        labels: One for each row. The first is on top, at y = 0.
        ax: Where to draw, or None for a new figure.
        height: Inches for each row of a new figure.
        width: Inches of a new figure, without its labels.

    Returns:
        The Axes.

    Example:
        >>> import benchlib as bl
        >>> ax = bl.plot.rows(["first", "second"], None)
        >>> ax.barh([0, 1], [70, 40])
        <BarContainer object of 2 artists>
    """
    ax = ax or plt.subplots(figsize=(width, 0.9 + height * len(labels)))[1]
    ax.set_yticks(range(len(labels)), [literal(label) for label in labels])
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.grid(axis="x", color="#e6e6e6")
    ax.set_axisbelow(True)
    sns.despine(ax=ax, left=True)
    return ax


def bars(
    table: pd.DataFrame, value: str, called: pd.Series, ax: Axes | None = None, hue: str | None = None
) -> Axes:
    table = table.assign(entry=called)
    ax = sns.barplot(table, x=value, y="entry", hue=hue, orient="y", ax=ax or plt.subplots()[1])
    return intervals(ax, table)


def plot_differences(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Draw a table from `paired` or `effects`, sorted, with intervals."""
    table = table.sort_values("difference", ascending=False, kind="stable")
    return bars(table, "difference", sentences.names(table, "baseline"), ax)


def plot_leaderboard(table: pd.DataFrame, title: str = "", ax: Axes | None = None) -> Axes:
    """Draw a table from `leaderboard`."""
    ax = bars(table, "score", table.entry, ax)
    ax.set_title(literal(title))
    return ax


def plot_losses(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Draw a table from `losses`."""
    return bars(table, "share", sentences.names(table, "cause"), ax, hue="cause")
