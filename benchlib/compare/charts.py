"""Charts of comparisons. As in `plot`, each takes a table and an optional `ax`, and returns the Axes."""

import textwrap
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.transforms import ScaledTranslation, offset_copy

from benchlib import benchmarks, frames, naming, plot, stats
from benchlib.compare.causes import REASONING, SEEING, SOLVED, Estimate, points
from benchlib.compare.differences import LEVEL
from benchlib.compare.ranking import published_label
from benchlib.core import counted
from benchlib.errorbars import INK, percent, whiskers

TIE: dict[str, Any] = {"color": plot.COLORS[3], "linewidth": 1.2, "marker": "o", "markersize": 2.5}
STAGE_COLORS = {"direct": plot.COLORS[0], "described": plot.COLORS[9], "reference": plot.COLORS[2]}
LOSS_LABELS = {SOLVED: "solved from the picture", SEEING: "lost to seeing", REASONING: "lost to reasoning"}
LOSS_COLORS = {SOLVED: plot.COLORS[9], SEEING: plot.COLORS[1], REASONING: plot.COLORS[2]}

WIDTH = 3.0  # inches of a figure without its labels, with which it is still readable in one column


def plot_differences(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Draw paired differences, sorted, with intervals. A point is filled if its adjusted p is below 0.05.

    Args:
        table: A table from `paired` or `gains`.
        ax: Where to draw; by default a new figure.

    Returns:
        The Axes.

    Example:
        >>> from benchlib import compare, lessons
        >>> table = compare.paired(lessons.recorded("256m"), "experiment", baseline="v2c")
        >>> compare.plot_differences(table).get_title("left")
        'gt_t2c minus v2c (shared tasks: ...)'
    """
    *keys, between = table.columns[: table.columns.get_loc("baseline")]
    table = table.sort_values("difference", ascending=False, kind="stable")
    labels = _row_labels(table, keys, between)
    ax = plot.rows(labels, ax, height=0.26 if len(table) < 10 else 0.22, width=0.8 * WIDTH)
    places, color = np.arange(len(table)), plot.COLORS[0]
    ax.tick_params(axis="y", labelsize=9)
    ax.axvline(0, color=INK, linewidth=0.8)
    ax.hlines(places, percent(table.low), percent(table.high), color=color, linewidth=1.5)
    faces = [color if p < LEVEL else "white" for p in table.p_adjusted]
    points = percent(table.difference)
    ax.scatter(points, places, s=36, facecolors=faces, edgecolors=[color], linewidths=1.5, zorder=3)

    same_tasks = table.tasks.nunique() == 1
    for place, number, p, tasks in zip(places, points, table.p_adjusted, table.tasks, strict=True):
        facts = "p < 0.001" if p < 0.001 else f"p = {p:.3f}"
        if not same_tasks:
            facts += f", {counted(tasks, 'task')}"
        text = f"{number:+.1f} ({facts})".replace("-", "−")
        _margin_text(ax, place, text if tasks else "no shared task")
    ax.set_xlabel("Difference (points), with 95% interval\nfilled: Holm-adjusted p < 0.05")
    if table.baseline.nunique() == 1:
        subject = f"Each {between}" if table[between].nunique() > 1 else table[between].iloc[0]
        shared = f" (shared tasks: {table.tasks.iloc[0]:,})" if same_tasks else ""
        _set_title(ax, f"{subject} minus {table.baseline.iloc[0]}{shared}")
    return ax


def _row_labels(table: pd.DataFrame, keys: list[str], between: str) -> list[str]:
    """Names each row of a table from `paired` by the columns in which the rows differ."""
    varying = [name for name in [between, *keys] if table[name].nunique(dropna=False) > 1]
    telling = [name for name in keys if name in ("entry", "category")]
    columns = varying or telling or [between]
    if "run" in columns and all(frames.is_run(str(run)) for run in table.run):
        names = naming.told_apart(pd.Series("", table.run.unique())).str.removeprefix(" · ")
        table = table.assign(run=table.run.map(names))
    labels = []
    for row in table.to_dict("records"):
        given = [name for name in columns if row[name] != ""]
        words = [f"round {row[name]}" if name == "round" else str(row[name]) for name in given]
        labels.append(" · ".join(words))
    return labels


def plot_leaderboard(
    table: pd.DataFrame, title: str = "", metric: str = "Score", ax: Axes | None = None
) -> Axes:
    """Draw a leaderboard. A line in the margin joins entries of which no two can be told apart.

    Args:
        table: A table from `leaderboard`.
        title: The chart's title.
        metric: What the axis calls the score, such as "pass@3".
        ax: Where to draw; by default a new figure.

    Returns:
        The Axes.

    Example:
        >>> from benchlib import compare, files
        >>> [board] = compare.boards(files.shipped("data", "runs", "256m"))
        >>> compare.plot_leaderboard(compare.leaderboard(board), board.title).get_xlabel()
        'Score (%) on ... tasks, with 95% interval'
    """
    table = table.assign(lacks=stats.lacks(table))
    labels = [_entry_label(row) for row in table.itertuples()]
    ax = plot.rows(labels, ax, height=0.3 if len(table) < 15 else 0.23, width=WIDTH)
    places, scores = np.arange(len(table)), percent(table.score)
    published = (table.source == "published").to_numpy()
    unranked = ((table.lacks != "") & table["rank"].isna()).to_numpy()
    kinds: list[tuple[np.ndarray, dict[str, Any], str]] = [
        (~published & ~unranked, {"color": plot.COLORS[0]}, "measured"),
        (published, {"color": plot.GRAY}, published_label(table)),
        (unranked, plot.PARTIAL, "lacks tasks, so not ranked"),
    ]
    for rows, style, label in kinds:
        if rows.any():
            ax.barh(places[rows], np.nan_to_num(scores[rows]), height=0.68, label=label, **style)
    whiskers(ax, places, table)
    if table.published.notna().any():
        diamond: dict[str, Any] = {"color": "white", "markeredgecolor": INK, "markersize": 4}
        ax.plot(percent(table.published), places, "D", label="published for this model", **diamond)
    for place, score in zip(places, scores, strict=True):
        _margin_text(ax, place, "n/a" if np.isnan(score) else f"{score:.1f}")
    mark_ties(ax, table)

    tasks = counted(table.tasks.max(), "task")
    if table.tasks.nunique() > 1:
        tasks = f"up to {tasks}"
    ax.set(xlim=(0, 100), xlabel=f"{metric} (%) on {tasks}, with 95% interval")
    _set_title(ax, title)
    _, legend_labels = ax.get_legend_handles_labels()
    return plot.legend(ax) if len(legend_labels) > 1 else ax


def _entry_label(row: Any) -> str:
    """The label of a leaderboard's row."""
    if row.source == "published":
        return f"{row.entry} (published)"
    if row.lacks:
        return f"{row.entry} (lacks {row.lacks})"
    if row.not_measured:
        return f"{row.entry} ({row.not_measured:,} not measured)"
    return str(row.entry)


def _ties(table: pd.DataFrame) -> Iterator[list[int]]:
    """The rows of each longest stretch of ranks in which every pair is tied."""
    rows = np.flatnonzero(table["rank"].notna()).tolist()  # the row of rank 1, of rank 2, ...
    tied_with = {rank: set(table.tied_with.iloc[row]) for rank, row in enumerate(rows, 1)}
    covered = 0  # the last rank of the stretch before
    for first in tied_with:
        stretch = [first]
        for rank in range(first + 1, len(rows) + 1):
            if not tied_with[rank].issuperset(stretch):
                break
            stretch.append(rank)
        if len(stretch) > 1 and stretch[-1] > covered:
            yield [rows[rank - 1] for rank in stretch]
        covered = stretch[-1]


def mark_ties(ax: Axes, table: pd.DataFrame) -> Axes:
    """Join the entries of which no two can be told apart, by lines in the margin of a horizontal chart.

    Args:
        ax: A chart with a row for each row of the table, in the same order.
        table: A table from `leaderboard`.

    Returns:
        The Axes. The lines have a label, for a legend.

    Example:
        >>> import seaborn as sns
        >>> from benchlib import compare, files
        >>> table = compare.leaderboard(compare.boards(files.shipped("data", "runs", "256m"))[0])
        >>> compare.mark_ties(sns.barplot(table, x="score", y="entry"), table).lines[-1].get_label()
        'cannot be told apart (paired, Holm)'
    """
    ties = list(_ties(table))
    tied = {row for rows in ties for row in rows}
    beside = [text for text in ax.texts if text.get_position()[1] in tied and text.get_position()[0] > 1]
    start = 14 + max([28, *(5.2 * len(text.get_text()) for text in beside)])  # points, past the numbers
    last_rows: dict[int, int] = {}  # by lane
    for rows in ties:
        lane = 0
        while lane in last_rows and last_rows[lane] >= rows[0]:
            lane += 1
        last_rows[lane] = rows[-1]
        shift = ScaledTranslation((start + 6 * lane) / 72, 0, ax.figure.dpi_scale_trans)
        ax.plot([1] * len(rows), rows, transform=ax.get_yaxis_transform() + shift, clip_on=False, **TIE)
    if ties:
        ax.plot([], [], label="cannot be told apart (paired, Holm)", **TIE)
    return ax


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
        _margin_text(ax, place, f"{score:.1f}")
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
        _margin_text(ax, place, points(Estimate(row.share, row.low, row.high)))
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
    for first in np.flatnonzero(starts_a_group):
        name = plot.literal(f"{groups.iloc[first]} ({counted(tasks.iloc[first], 'task')})")
        ax.text(0, places[first] - 1, name, va="center", fontsize=10, weight="bold")
    return places, ax


def _set_title(ax: Axes, title: str) -> None:
    """A title on the left, in which no character is read as mathematics."""
    ax.set_title(plot.literal(textwrap.fill(title, 40)), loc="left", fontsize=10)


def _margin_text(ax: Axes, place: Any, text: str) -> None:
    """Text to the right of the axes, in a row."""
    beside = offset_copy(ax.get_yaxis_transform(), ax.figure.figure, x=6, units="points")
    ax.text(1, place, text, transform=beside, va="center", fontsize=9)
