"""The chart of a model's score in each task, among chance, humans and the published models."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.axes import Axes

from benchlib import plot, stats
from benchlib.choices.controls import unmeasured_categories
from benchlib.core import BenchlibError


def by_task(frame: pd.DataFrame, published: pd.DataFrame | None = None, ax: Axes | None = None) -> Axes:
    """Draw one run's score in each task, with its interval and the level of chance.

    Args:
        frame: The results of one run and setting. A task with no measured question is listed last.
        published: The rows of `bl.published("blink")` for the same split, to mark humans and other models.
        ax: Where to draw. By default, in a new figure.

    Returns:
        The Axes, with the best task at the top.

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
    _draw_references(ax, heights, frame, published)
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
    ax: Axes, heights: Mapping[str, int], frame: pd.DataFrame, published: pd.DataFrame | None
) -> None:
    """Mark chance, and any published scores, at the height of each task."""

    def mark(rows: pd.DataFrame, label: str, marker: str, color: str, size: int, shift: float = 0.0) -> None:
        if not rows.empty:
            height = rows.category.map(heights) + shift
            ax.scatter(100 * rows.score, height, size, color=color, marker=marker, label=label, clip_on=False)

    chance = frame.groupby("category").chance.mean().rename("score").reset_index()
    mark(chance, "Chance", marker="|", color="#222222", size=170)
    if published is None:
        return
    published = published[published.category.isin(list(heights))]
    humans = published[published.model == "Human"]
    mark(humans, "Humans", marker="D", color=plot.COLORS[1], size=26)
    models = published[~published.model.isin(["Human", "Chance"])]
    mark(
        models, f"{models.model.nunique()} published models", marker="o", color=plot.GRAY, size=12, shift=0.22
    )
