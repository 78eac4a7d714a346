"""The chart of a model's score in each category, beside the baselines."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from benchlib import plot
from benchlib.benchmarks.blink.analysis import MODEL, SHORTCUT, SPECIALIST
from benchlib.core import BenchlibError

PUBLISHED = "specialist, as published for BLINK's val questions"
KIND_COLORS = {
    MODEL: plot.COLORS[0],
    SHORTCUT: plot.COLORS[1],
    SPECIALIST: plot.COLORS[2],
    PUBLISHED: plot.GRAY,
}


def baselines(table: pd.DataFrame, published: pd.DataFrame | None = None, ax: Axes | None = None) -> Axes:
    """Draw a group of bars for each category: models, shortcuts and specialists, each kind in its own colour.

    Args:
        table: A table from `blink.baseline_scores`.
        published: Rows of `blink.published_specialists()`. They are drawn in gray, with no interval.
        ax: Where to draw. By default, in a new figure.

    Returns:
        The Axes, with the best score at the top of each group.

    Example:
        >>> import benchlib as bl
        >>> from benchlib.benchmarks import blink
        >>> from benchlib.benchmarks.blink import chart
        >>> bench = bl.load("blink", categories="Relative_Depth")
        >>> frame = bl.run(lambda task, ask: ask(task.fields["prompt"], *task.images), bench, "baseline:lower")
        >>> ax = chart.baselines(blink.baseline_scores(frame, bench), blink.published_specialists().head(1))
        >>> [label.get_text() for label in ax.get_yticklabels()]
        ['Relative Depth', 'DepthAnything on BLINK (published)', 'baseline:lower (6)']
    """
    bars = [{**row, "label": f"{row['model']} ({row['tasks']})"} for row in table.to_dict("records")]
    if published is not None:
        for row in published.to_dict("records"):
            bars.append({**row, "label": f"{row['model']} on BLINK (published)", "kind": PUBLISHED})
    if not bars:
        raise BenchlibError("No baseline applies to these questions, so there is nothing to draw.")
    lines = _under_headings(pd.DataFrame(bars, columns=["category", "label", "kind", "score", "low", "high"]))
    ax = plot.rows(list(lines.label), ax, height=0.22, width=plot.COLUMN)
    for label, is_heading in zip(ax.get_yticklabels(), lines.kind.isna(), strict=True):
        label.set_fontweight("bold" if is_heading else "normal")
    for kind, color in KIND_COLORS.items():
        _draw_bars(ax, lines[lines.kind == kind], kind, color)
    ax.set(xlim=(0, 100), xlabel="Accuracy (%), with 95% interval\nin brackets, the number of questions")
    return plot.legend(ax)


def _under_headings(bars: pd.DataFrame) -> pd.DataFrame:
    """The chart's lines, numbered from the top: each category's name, and then its bars from the best down."""
    lines = []
    for category, group in bars.groupby("category"):
        lines.append({"label": str(category).replace("_", " ")})
        lines += group.sort_values("score", ascending=False, kind="stable").to_dict("records")
    return pd.DataFrame(lines)


def _draw_bars(ax: Axes, bars: pd.DataFrame, label: str, color: Any) -> None:
    """A bar, an interval and a number at the height of each row's index."""
    if bars.empty:
        return
    score, low, high = (100 * bars[name] for name in ("score", "low", "high"))
    ax.barh(bars.index, score, height=0.68, color=color, label=label)
    errors = [score - low, high - score]
    ax.errorbar(score, bars.index, xerr=errors, fmt="none", ecolor="#222222", capsize=2.5)
    margin = ("axes fraction", "data")
    for height, number in zip(bars.index, score, strict=True):
        ax.annotate(f"{number:.1f}", (1.17, height), xycoords=margin, ha="right", va="center", size=9)
