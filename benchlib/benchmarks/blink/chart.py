"""Charts of a model's score in each category: among humans and the published models, and beside the baselines."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from benchlib import plot, stats
from benchlib.benchmarks.blink.baselines import MODEL, SHORTCUT, SPECIALIST
from benchlib.choices.controls import unmeasured_categories
from benchlib.core import BenchlibError

PUBLISHED = "specialist, as published for BLINK's val questions"
KIND_COLORS = {
    MODEL: plot.COLORS[0],
    SHORTCUT: plot.COLORS[1],
    SPECIALIST: plot.COLORS[2],
    PUBLISHED: plot.GRAY,
}


def by_task(
    frame: pd.DataFrame,
    published: pd.DataFrame | None = None,
    ax: Axes | None = None,
    specialists: pd.DataFrame | None = None,
) -> Axes:
    """Draw one run's score in each category, with its interval and the level of chance.

    Args:
        frame: The results of one run and setting. A category with no measured question is listed last.
        published: The rows of `bl.published("blink")` for the same split, to mark humans and other models.
        ax: Where to draw. By default, in a new figure.
        specialists: The rows of `blink.published_specialists()`, to mark those too.

    Returns:
        The Axes, with the best category at the top.

    Example:
        >>> import benchlib as bl
        >>> from benchlib.benchmarks import blink
        >>> from benchlib.benchmarks.blink import chart
        >>> tasks = [blink.question(f"q{n}", "Jigsaw", "Which?", ["left", "right"], 0, []) for n in range(4)]
        >>> bench = blink.build(tasks, {"data": "own", "official": False})
        >>> frame = bl.run(lambda task, ask: ask(task.fields["prompt"]), bench, "baseline:random")
        >>> ax = chart.by_task(frame, bl.published("blink").query("split == 'val'"))
        >>> ax.get_yticklabels()[0].get_text()
        'Jigsaw (4)'
    """
    lacking = unmeasured_categories(frame)
    frame = frame.dropna(subset="score")
    table = stats.score(frame, by="category").sort_values("score", ascending=False, kind="stable")
    if table.category.duplicated().any():
        raise BenchlibError("This chart shows one run and setting: select its rows first.")
    heights = {category: height for height, category in enumerate(table.category)}
    labels = [
        f"{category.replace('_', ' ')} ({count})"
        for category, count in zip(table.category, table.tasks, strict=True)
    ]
    labels += [f"{category.replace('_', ' ')} (not measured)" for category in lacking]
    ax = plot.rows(labels, ax)
    _draw_scores(ax, table)
    _draw_references(ax, heights, frame, published, specialists)
    ax.set(xlim=(0, 100), xlabel="Accuracy (%), with 95% interval; in brackets, the number of questions")
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False, fontsize=9)
    return ax


def _draw_scores(ax: Axes, table: pd.DataFrame) -> None:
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


def _draw_references(
    ax: Axes,
    heights: Mapping[str, int],
    frame: pd.DataFrame,
    published: pd.DataFrame | None,
    specialists: pd.DataFrame | None,
) -> None:
    """Mark chance, and any published scores, at the height of each category."""

    def mark(rows: pd.DataFrame, label: str, marker: str, color: str, size: int, shift: float = 0.0) -> None:
        if not rows.empty:
            height = rows.category.map(heights) + shift
            ax.scatter(100 * rows.score, height, size, color=color, marker=marker, label=label, clip_on=False)

    chance = frame.groupby("category").chance.mean().rename("score").reset_index()
    mark(chance, "Chance", marker="|", color="#222222", size=170)
    if specialists is not None:
        in_chart = specialists[specialists.category.isin(list(heights))]
        mark(in_chart, "Specialist, as published", marker="^", color=plot.COLORS[2], size=30, shift=-0.22)
    if published is None:
        return
    published = published[published.category.isin(list(heights))]
    humans = published[published.model == "Human"]
    mark(humans, "Humans", marker="D", color=plot.COLORS[1], size=26)
    models = published[~published.model.isin(["Human", "Chance"])]
    mark(
        models, f"{models.model.nunique()} published models", marker="o", color=plot.GRAY, size=12, shift=0.22
    )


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
    ax.errorbar(
        score, bars.index, xerr=[score - low, high - score], fmt="none", ecolor="#222222", capsize=2.5
    )
    for height, number in zip(bars.index, score, strict=True):
        place = (1.17, height)
        ax.annotate(
            f"{number:.1f}", place, xycoords=("axes fraction", "data"), ha="right", va="center", size=9
        )
