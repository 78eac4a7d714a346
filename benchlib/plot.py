"""Charts. Each takes a frame and an optional `ax`, returns the Axes, and neither shows, saves nor sets a theme."""

import itertools

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from benchlib import stats
from benchlib.core import Status

COLORS = sns.color_palette("colorblind")
GRAY = "#b5b5b5"


def literal(text: object) -> str:
    """A label that Matplotlib will not read as mathematics."""
    return str(text).replace("$", r"\$")


def rows(labels: list[str], ax: Axes | None, height: float = 0.34) -> Axes:
    """Axes with a labelled row for each bar, the first on top."""
    ax = ax or plt.subplots(figsize=(6.5, 0.9 + height * len(labels)))[1]
    ax.set_yticks(range(len(labels)), [literal(label) for label in labels])
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.grid(axis="x", color="#e6e6e6")
    ax.set_axisbelow(True)
    sns.despine(ax=ax, left=True)
    return ax


def scores(table: pd.DataFrame, published: pd.DataFrame | None = None, ax: Axes | None = None) -> Axes:
    """Sorted bars with intervals for a table from `score`, among `published` (model, score) figures in gray."""
    groups = list(table.columns[: table.columns.get_loc("k")])
    varying = [name for name in groups if table[name].nunique(dropna=False) > 1]
    named = varying if published is None else ["model", *(name for name in varying if name != "model")]
    labels = [
        " · ".join(str(row[name]) for name in named or ["model"] if row[name] != "")
        for _, row in table.iterrows()
    ]
    several = table.k.nunique() > 1
    labels = [f"{label}, pass@{k}" if several else label for label, k in zip(labels, table.k, strict=True)]
    counts = [
        f"{n} task{'s' * (n != 1)}" + f", {lost} not measured" * bool(lost)
        for n, lost in zip(table.tasks, table.not_measured, strict=True)
    ]
    bars = table.assign(
        label=[f"{label} ({count})" for label, count in zip(labels, counts, strict=True)], ours=True
    )
    if published is not None:
        bars = pd.concat([bars, published.assign(label=published.model, ours=False)], ignore_index=True)
    bars = bars.sort_values("score", ascending=False, kind="stable")
    value, low, high = (100 * bars[name].to_numpy(float) for name in ("score", "low", "high"))

    ax = rows(list(bars.label), ax, height=0.34 if len(bars) < 15 else 0.25)
    places = np.arange(len(bars))
    ax.barh(
        places, np.nan_to_num(value), height=0.68, color=[COLORS[0] if ours else GRAY for ours in bars.ours]
    )
    ax.errorbar(
        value,
        places,
        xerr=[value - low, high - value],
        fmt="none",
        ecolor="#222222",
        elinewidth=1,
        capsize=2.5,
    )
    for place, number in zip(places, value, strict=True):
        text = "n/a" if np.isnan(number) else f"{number:.1f}"
        ax.annotate(
            text, (1.09, place), xycoords=("axes fraction", "data"), ha="right", va="center", fontsize=9
        )
    metric = f"pass@{table.k.iloc[0]}" if not several and table.k.iloc[0] > 1 else "Score"
    ax.set(
        xlim=(0, 100),
        xlabel=f"{metric} (%), with 95% interval" + "; gray: as published" * (published is not None),
    )
    ax.set_title(
        _title(table, [name for name in stats.NAMES[1:] if name not in varying]), loc="left", fontsize=11
    )
    return ax


def statuses(frame: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """How many samples ended in each way."""
    counts = frame.status.value_counts()
    ax = rows(list(counts.index), ax)
    colors: dict[str, object] = {
        Status.CORRECT: COLORS[0],
        Status.JUDGED: COLORS[0],
        Status.NOT_MEASURED: GRAY,
    }
    bars = ax.barh(
        range(len(counts)), counts, height=0.68, color=[colors.get(name, COLORS[1]) for name in counts.index]
    )
    ax.bar_label(bars, [f"{count:,} ({count / len(frame):.0%})" for count in counts], padding=4, fontsize=9)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="Samples", xlim=(0, counts.max() * 1.2))
    ax.set_title(_title(frame, stats.NAMES[1:]), loc="left", fontsize=11)
    return ax


def counts(frame: pd.DataFrame, by: str, hue: str, ax: Axes | None = None) -> Axes:
    """A bar for each value of `by`, as long as its number of rows, and split by `hue`."""
    table = pd.crosstab(frame[by], frame[hue])
    ax = rows(list(table.index) or ["none"], ax)
    for name, color, start in zip(
        table, itertools.cycle(COLORS), (table.cumsum(axis=1) - table).T.to_numpy()
    ):
        ax.barh(range(len(table)), table[name], left=start, height=0.68, color=color, label=literal(name))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="Samples", xlim=(0, 1.05 * max(table.sum(axis=1), default=1)))
    if len(table):
        ax.legend(title=literal(hue), frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def curve(table: pd.DataFrame, x: str, hue: str | None = None, ax: Axes | None = None) -> Axes:
    """Scores from `score` against a number, such as "k" or "round", with their intervals as bands."""
    ax = ax or plt.subplots(figsize=(6, 3.6))[1]
    lines = table.groupby(hue, sort=False) if hue else [("", table)]
    for (name, line), color, marker in zip(lines, itertools.cycle(COLORS), itertools.cycle("osD^v<>PX")):
        line = line.sort_values(x)
        places = line[x].to_numpy(float)
        ax.fill_between(places, 100 * line.low, 100 * line.high, color=color, alpha=0.15, linewidth=0)
        ax.plot(
            places,
            100 * line.score,
            color=color,
            marker=marker,
            markersize=4,
            label=literal(name),
            clip_on=False,
        )
    if table[x].min() > 0 and table[x].max() >= 20 * table[x].min():
        ax.set_xscale("log")
        ax.minorticks_off()
    ticks = sorted(table[x].unique())
    ax.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    ax.set(ylim=(0, 100), xlabel=x, ylabel=f"{'pass@k' if x == 'k' else 'Score'} (%), with 95% interval")
    ax.set_title(_title(table, stats.NAMES[1:]), loc="left", fontsize=11)
    ax.grid(axis="y", color="#e6e6e6")
    if hue:
        ax.legend(frameon=False)
    sns.despine(ax=ax)
    return ax


def _title(table: pd.DataFrame, names: list[str]) -> str:
    return literal(
        " · ".join(table[name].iloc[0] for name in names if name in table and table[name].nunique() == 1)
    )
