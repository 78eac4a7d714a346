"""Finishes a seaborn chart of scores: its intervals, its unit, and what its numbers lack.

`Chart` first reads the chart back, to learn which row of the table each bar or point stands for.
"""

import textwrap
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.category import UnitData
from matplotlib.container import BarContainer
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator, PercentFormatter
from matplotlib.transforms import offset_copy

from benchlib.core import BenchlibError, first_few

INK = "#222222"
IN_POINTS = ["difference", "share"]
TITLED = ["experiment", "model"]
LONGEST_LINE = 44  # characters of a label or a title
LEGEND_WIDTH = 60  # characters
# The text above the groups' names.
HEADING: dict[str, Any] = {"ha": "right", "va": "bottom", "size": 9, "style": "italic"}
GROUP_WIDTH = 0.8  # of the bars that share a tick, in seaborn
VALUES = ["score", "difference", "share"]
ESTIMATES = [*VALUES, "low", "high", "tasks", "samples", "not_measured", "left_out"]


@dataclass(frozen=True)
class Mark:
    """A bar or a point. A row with no value has a mark too, where its bar would be."""

    place: float  # along the axis of the groups
    value: float
    color: Any
    bar: Rectangle | None = None


class Chart:
    """A chart that seaborn has just drawn from a table. Its labels and its legend name the columns."""

    def __init__(self, ax: Axes, table: pd.DataFrame) -> None:
        self.ax = ax
        self.horizontal = has_names(ax.yaxis)
        self.group_axis: Axis = ax.yaxis if self.horizontal else ax.xaxis
        self.value_axis: Axis = ax.xaxis if self.horizontal else ax.yaxis
        self.group, self.value = self.group_axis.get_label_text(), self.value_axis.get_label_text()
        if self.group not in table or self.value not in table:
            raise BenchlibError(
                "The chart's axes do not name columns of this table. "
                "Add the intervals straight after seaborn's call, before any label is changed."
            )
        legend = ax.get_legend()
        title = legend.get_title().get_text() if legend else ""
        self.hue = title if title in table else None
        self.levels = [text.get_text() for text in legend.get_texts()] if legend and self.hue else []
        self._check(table)
        rows = table.assign(tick=self._ticks(table[self.group]))
        rows = rows.dropna(subset="tick")  # `order` may omit some
        if self.hue:
            rows = rows[rows[self.hue].astype(str).isin(self.levels)]
        self.rows = rows.reset_index(drop=True)

    def xy(self, place: Any, value: Any) -> tuple[Any, Any]:
        return (value, place) if self.horizontal else (place, value)

    def _check(self, table: pd.DataFrame) -> None:
        if self.group in VALUES and self.value not in VALUES:
            raise BenchlibError(f"seaborn took {self.group} for the groups. Give it orient='y'.")
        keys = list(dict.fromkeys([self.group, self.hue or self.group]))
        for name in keys:
            if table[name].isna().any():
                raise BenchlibError(
                    f"seaborn left out the rows that have no {name}. Fill or drop them first."
                )
        if self.hue and table[self.hue].astype(str).str.match("_|$").any():
            raise BenchlibError(
                f"A legend omits a {self.hue} that is empty or starts with _. Rename it first."
            )
        if table.duplicated(keys).any():
            apart = [
                str(name)
                for name in table.columns.difference([*keys, *ESTIMATES, self.value, "lacks"], sort=False)
                if table[name].astype(str).groupby([table[key] for key in keys]).nunique().max() > 1
            ]
            raise BenchlibError(
                f"Several rows have the same {' and '.join(keys)}, and seaborn would average them. "
                f"Select rows, or show {first_few(apart) or 'what differs'} as the hue, with its legend."
            )

    def _ticks(self, groups: pd.Series) -> pd.Series:
        if not has_names(self.group_axis):
            return groups.astype(float)
        names = [label.get_text() for label in self.group_axis.get_ticklabels()]
        return groups.astype(str).map(dict(zip(names, self.group_axis.get_ticklocs(), strict=True)))

    def marks(self) -> list[Mark]:
        """The mark of each of `rows`. Every drawn value is checked against its row's."""
        measured = self.rows.dropna(subset=self.value)
        series = [marks for marks in self._series() if marks]
        if self.hue:
            parts = [measured[measured[self.hue].astype(str) == level] for level in self.levels]
            parts = [part for part in parts if len(part)]
        else:
            parts, series = [measured], [[mark for marks in series for mark in marks]]
        if [len(part) for part in parts] != [len(marks) for marks in series]:
            raise _mismatch()
        found: dict[Hashable, Mark] = {}
        for part, marks in zip(parts, series, strict=True):
            part, marks = part.sort_values("tick"), sorted(marks, key=lambda mark: mark.place)
            if not np.allclose(part[self.value].to_numpy(float), [mark.value for mark in marks]):
                raise _mismatch()
            found.update(zip(part.index, marks, strict=True))
        return [found.get(number) or self._gap(row) for number, row in self.rows.iterrows()]

    def _series(self) -> Iterator[list[Mark]]:
        """seaborn draws a set of bars or a line for each level of the hue, in the legend's order."""
        for bars in self.ax.containers:
            if isinstance(bars, BarContainer):
                yield [self._bar_mark(bar) for bar in bars]
        for line in self.ax.lines:
            points = [self.xy(*point) for point in np.asarray(line.get_xydata())]
            yield [Mark(place, value, line.get_color()) for place, value in points if np.isfinite(value)]

    def _bar_mark(self, bar: Rectangle) -> Mark:
        place, _ = self.xy(*bar.get_center())
        _, value = self.xy(bar.get_width(), bar.get_height())
        return Mark(place, value, bar.get_facecolor(), bar)

    def side_by_side(self) -> int:
        """How many marks have room at each tick."""
        return len(self.levels) if self.rows.tick.duplicated().any() else 1

    def _gap(self, row: pd.Series) -> Mark:
        if self.side_by_side() == 1:
            return Mark(row["tick"], np.nan, None)
        level = self.levels.index(str(row[self.hue]))
        shift = GROUP_WIDTH * ((level + 0.5) / len(self.levels) - 0.5) if has_names(self.group_axis) else 0
        return Mark(row["tick"] + shift, np.nan, None)


def has_names(axis: Axis) -> bool:
    """Whether the axis has a tick for each group, and is no scale of numbers."""
    return isinstance(axis.get_units(), UnitData)


def _mismatch() -> BenchlibError:
    return BenchlibError(
        "The chart does not show this table's rows. Draw one seaborn chart of it on empty axes, "
        "with legend='full' if its hue is a number, and add the intervals next."
    )


def intervals(ax: Axes, table: pd.DataFrame) -> Axes:
    """Add the intervals from `low` to `high` to a `barplot`, `pointplot` or `lineplot` that seaborn has drawn.

    The grouping, the order and the hue are read from the chart. Its fractions are labelled in percent, and a
    group's name is followed by its number of tasks. A score that lacks tasks is hollow, and one that was not
    measured reads n/a. Rows that seaborn has averaged into one bar are an error.

    Args:
        ax: What seaborn returned. Change its labels and add further layers afterwards.
        table: What seaborn drew, such as a table from `bl.score`. Rows without `low` and `high` get no interval.

    Returns:
        The Axes.

    Example:
        >>> import pandas as pd
        >>> import seaborn as sns
        >>> import benchlib as bl
        >>> frame = pd.DataFrame({"task_id": [1, 2, 3], "category": ["a", "a", "b"], "score": [0, 1, None]})
        >>> table = bl.score(frame, by="category")
        >>> ax = bl.plot.intervals(sns.barplot(table, x="score", y="category"), table)
        >>> [text.get_text() for text in ax.texts]
        ['50.0', 'n/a', 'category (tasks)']
    """
    if table.empty:
        raise BenchlibError("The table has no rows to draw.")
    try:
        chart = Chart(ax, table)
        marks = chart.marks()
    except BenchlibError:
        plt.close(ax.figure.figure)  # or a notebook would still show the misleading chart
        raise
    rows = chart.rows.assign(
        lacks=chart.rows.get("lacks", pd.Series("", chart.rows.index)).fillna("").str.partition(" (")[0]
    )
    for row, mark in zip(rows.to_dict("records"), marks, strict=True):
        _draw_interval(chart, row, mark)
        if row["lacks"]:
            _hollow(chart, mark)
        _write_value(chart, row, mark)
    _label_values(chart, any_hollow=any(rows.lacks))
    _label_groups(chart)
    _place_legend(chart)
    set_title(ax, table)
    if chart.horizontal:
        _fit_height(chart)
    return ax


def _draw_interval(chart: Chart, row: dict[Any, Any], mark: Mark) -> None:
    if pd.notna(row.get("low")) and pd.notna(mark.value):
        draw = chart.ax.hlines if chart.horizontal else chart.ax.vlines
        draw(mark.place, row["low"], row["high"], color=INK if mark.bar else mark.color, linewidth=1)


def _hollow(chart: Chart, mark: Mark) -> None:
    if mark.bar:
        mark.bar.set(facecolor="white", edgecolor=mark.color, linewidth=1)
    elif pd.notna(mark.value):
        x, y = chart.xy(mark.place, mark.value)
        chart.ax.scatter(x, y, s=60, facecolor="white", edgecolor=mark.color, zorder=3, clip_on=False)


def _write_value(chart: Chart, row: dict[Any, Any], mark: Mark) -> None:
    """Beside a horizontal chart, every number and what it lacks. In an upright one, only n/a."""
    text = "n/a" if np.isnan(mark.value) else f"{100 * mark.value:z.1f}".replace("-", "−")
    if row["lacks"]:
        text += f", lacks {row['lacks'].partition(' and ')[0]}"
    elif pd.notna(mark.value) and row.get("not_measured", 0) > 0:
        text += f", {row['not_measured']:.0f} not measured"
    if chart.horizontal:
        where = chart.ax.get_yaxis_transform()
        chart.ax.text(1.06, mark.place, text, transform=where, va="center", size=9)
    elif np.isnan(mark.value):
        height = 0.02
        if chart.side_by_side() > 1 and not has_names(chart.group_axis):  # the lines share this place
            text = f"{literal(row[chart.hue])}: n/a"
            height += 0.08 * chart.levels.index(str(row[chart.hue]))
        chart.ax.text(mark.place, height, text, transform=chart.ax.get_xaxis_transform(), ha="center", size=9)


def _label_values(chart: Chart, any_hollow: bool) -> None:
    name = chart.value.replace("_", " ").capitalize()
    sizes = set(chart.rows.k.dropna()) if "k" in chart.rows else set()
    if chart.value == "score" and sizes - {1}:
        name = f"pass@{sizes.pop():.0f}" if len(sizes) == 1 else "pass@k"
    label = f"{name} ({'points' if chart.value in IN_POINTS else '%'})"
    if "low" in chart.rows:
        label += ", with 95% interval"
    if any_hollow:
        label += "\nhollow: lacks tasks"
    chart.value_axis.set_label_text(literal(label))
    chart.value_axis.set_major_formatter(PercentFormatter(xmax=1, symbol=""))
    chart.value_axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    chart.value_axis.grid(True)
    if chart.value in IN_POINTS:
        draw = chart.ax.axvline if chart.horizontal else chart.ax.axhline
        draw(0, color=INK, linewidth=0.8)
    elif chart.value == "score":
        limit = chart.ax.set_xlim if chart.horizontal else chart.ax.set_ylim
        limit(0, 1)
        for line in chart.ax.lines:
            line.set_clip_on(False)  # a point at 0 or 100 stays whole


def _label_groups(chart: Chart) -> None:
    axis = chart.group_axis
    axis.set_label_text(literal(chart.group))
    names = [label.get_text() for label in axis.get_ticklabels()]
    if not has_names(axis):
        chart.ax.update_datalim([(tick, 0) for tick in chart.rows.tick], updatey=False)
        chart.ax.autoscale(axis="x")  # so that an n/a at either end is in view
    elif chart.horizontal:
        counted = [_wrap(name) + _tasks(chart, tick) for tick, name in enumerate(names)]
        axis.set_ticks(range(len(names)), counted)
        axis.set_tick_params(length=0)
        chart.ax.set(ylim=(len(names) - 0.5, -0.5), ylabel="")
        heading = f"{chart.group} (tasks)" if "tasks" in chart.rows else chart.group
        chart.ax.text(-0.02, 1, literal(heading), transform=chart.ax.transAxes, **HEADING)
    else:
        axis.set_ticks(range(len(names)), [_wrap(name) for name in names])
        chart.ax.set_xlim(-0.5, len(names) - 0.5)


def _tasks(chart: Chart, tick: int) -> str:
    """How many tasks the scores of one group rest on, in brackets."""
    rows = chart.rows[chart.rows.tick == tick]
    counts = sorted({int(count) for count in rows.get("tasks", []) if count > 0})
    if not counts:
        return ""
    return f" ({counts[0]:,})" if len(counts) == 1 else f" ({counts[0]:,} to {counts[-1]:,})"


def _place_legend(chart: Chart) -> None:
    drawn = chart.ax.get_legend()
    if drawn and chart.hue in TITLED and len(chart.levels) == 1:
        drawn.remove()  # the title has that name
    elif chart.hue:
        legend(chart.ax, chart.hue)


def legend(ax: Axes, title: str | None = None) -> Axes:
    """Name every labelled layer below the chart, where the legend hides nothing and adds no width.

    Args:
        ax: The chart, with its labels and all its layers.
        title: A heading for the legend.

    Returns:
        The Axes.

    Example:
        >>> import benchlib as bl
        >>> ax = bl.plot.rows(["Jigsaw"], None)
        >>> _ = ax.axvline(0.5, label="chance")
        >>> [text.get_text() for text in bl.plot.legend(ax).get_legend().get_texts()]
        ['chance']
    """
    handles, names = ax.get_legend_handles_labels()
    drop = 0.45 + 0.17 * ax.get_xlabel().count("\n")  # inches
    ax.legend(
        handles,
        [_wrap(name) for name in names],
        title=title and literal(title),
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=offset_copy(ax.transAxes, ax.figure.figure, y=-drop),
        ncols=max(1, LEGEND_WIDTH // (max(map(len, names), default=0) + 6)),
        columnspacing=1,
        handlelength=1.4,
        fontsize=9,
        frameon=False,
    )
    return ax


def _fit_height(chart: Chart) -> None:
    """Give every bar room, unless the figure has a size or further Axes of the user's choosing."""
    figure = chart.ax.figure.figure
    if len(figure.axes) == 1 and np.allclose(figure.get_size_inches(), plt.rcParams["figure.figsize"]):
        names = [label.get_text() for label in chart.ax.get_yticklabels()]
        lines = max(chart.side_by_side(), *(name.count("\n") + 1 for name in names))
        figure.set_figheight(0.3 + len(names) * (0.08 + 0.2 * lines))


def _wrap(text: str) -> str:
    return literal(textwrap.fill(text, LONGEST_LINE, max_lines=4, placeholder=" ..."))


def literal(text: object) -> str:
    r"""A label that Matplotlib will not read as mathematics.

    Args:
        text: Any label, such as a model's name.

    Returns:
        The text, with its dollar signs escaped.

    Example:
        >>> print(literal("$5 a run"))
        \$5 a run
    """
    return str(text).replace("$", r"\$")


def set_title(ax: Axes, table: pd.DataFrame) -> None:
    """Name the experiment and the model, where the whole chart has only one."""
    shared = [str(table[name].iloc[0]) for name in TITLED if name in table and table[name].nunique() == 1]
    title = textwrap.fill(" · ".join(shared), LONGEST_LINE, break_on_hyphens=False)
    ax.set_title(literal(title), loc="left", fontsize=10)


def percent(column: pd.Series) -> np.ndarray:
    return 100 * column.to_numpy(float)


def whiskers(ax: Axes, places: np.ndarray, table: pd.DataFrame) -> None:
    """On a chart in percent: each row's interval, from `low` to `high` around its `score`."""
    score, low, high = percent(table.score), percent(table.low), percent(table.high)
    spans = [score - low, high - score]
    ax.errorbar(score, places, xerr=spans, fmt="none", ecolor=INK, elinewidth=1, capsize=2)
