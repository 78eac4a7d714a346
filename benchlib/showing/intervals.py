"""Finishes a seaborn chart of scores: it reads which row each bar or point stands for, and adds its interval."""

import re
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.category import UnitData
from matplotlib.ticker import MaxNLocator, PercentFormatter
from matplotlib.transforms import offset_copy

from benchlib.core import BenchlibError
from benchlib.showing import tables

VALUES = ["score", "difference", "share"]
MAX_WIDTH = 4.6  # inches of a chart with its labels: a paper's column
MAX_LINE = 34  # characters of a line of a name or a title
MAX_OPEN = 0.01  # a score that unmeasured samples could move by more is drawn hollow


def intervals(ax: Axes, table: pd.DataFrame) -> Axes:
    """Add the intervals from `low` to `high` to a `barplot`, `pointplot` or `lineplot` that seaborn has drawn.

    Fractions are labelled in percent. A score with unmeasured samples has a *. If they could move it by over a
    point, it is hollow, on a band over the range that they leave open. One that was not measured reads n/a.

    Args:
        ax: What seaborn returned. Change its labels and add further layers afterwards.
        table: What seaborn drew: the `score`, `difference` or `share` of a table such as `bl.score` gives.

    Example:
        >>> import seaborn as sns
        >>> table = pd.DataFrame({"model": ["a", "b"], "score": [0.5, None], "low": 0.4, "high": 0.6})
        >>> [text.get_text() for text in intervals(sns.barplot(table, x="score", y="model"), table).texts]
        ['50.0', 'n/a']
    """
    lying = isinstance(ax.yaxis.get_units(), UnitData)
    groups, values = (ax.yaxis, ax.xaxis) if lying else (ax.xaxis, ax.yaxis)
    value, drawn = values.get_label_text(), ax.get_legend()
    hue = title if drawn and (title := drawn.get_title().get_text()) in table else None
    try:
        rows = _marked(ax, _placed(ax, table, groups, value, hue), value, lying)
    except BenchlibError:
        plt.close(ax.figure.figure)  # or a notebook would still show the misleading chart
        raise
    notes = [_draw(ax, row, value, lying) for row in rows.to_dict("records")]
    _label(ax, values, rows, value, notes)
    if isinstance(groups.get_units(), UnitData):
        _name(ax, groups, rows, lying)
    shared = table.filter(["experiment", "model"]).drop(columns=groups.get_label_text(), errors="ignore")
    names = [str(column.iloc[0]) for _, column in shared.items() if column.nunique(dropna=False) == 1]
    ax.set_title(wrapped(" · ".join(names)), loc="left", size=9)
    is_number = pd.api.types.is_numeric_dtype(table[groups.get_label_text()])
    groups.set_label_text(literal(groups.get_label_text()) if is_number or not lying else "")
    if drawn and hue == "model" and rows.level.max() == 0:
        drawn.remove()  # the title has that name
    elif hue:
        legend(ax, hue)
    return ax


def _placed(ax: Axes, table: pd.DataFrame, groups: Axis, value: str, hue: str | None) -> pd.DataFrame:
    """The rows that the chart shows, each with its `tick`, its `level` in the legend, and so its `place`."""
    group = groups.get_label_text()
    if group not in table or value not in VALUES or value not in table or (table[value].abs() > 1).any():
        raise BenchlibError(
            f"Intervals are for a table's score, difference or share, in fractions, and the chart shows {value!r}. "
            "Add them straight after seaborn's call, which needs orient='y' where the groups are numbers."
        )
    keys = list(dict.fromkeys([group, hue or group]))
    if table[keys].isna().any(axis=None) or (hue and table[hue].astype(str).str.match("_|$").any()):
        raise BenchlibError(
            f"seaborn omits a {' or '.join(keys)} that is missing, and its legend a name like '' or '_a'. Rename it."
        )
    if table.duplicated(keys).any():
        apart = next(
            name for name in [*table, value] if name == value or not table.duplicated([*keys, name]).any()
        )
        raise BenchlibError(
            f"Several rows have the same {' and '.join(keys)}, and seaborn would average them. "
            f"Select rows, or show {'what differs' if apart == value else apart} as the hue, with legend='full'."
        )
    ticks, width = table[group], 0.0
    if isinstance(groups.get_units(), UnitData):
        places = {label.get_text(): tick for tick, label in enumerate(groups.get_ticklabels())}
        ticks, width = ticks.astype(str).map(places), 0.8 * table[group].duplicated().any()
    levels = (
        {text.get_text(): n for n, text in enumerate(ax.legend_.texts)} if hue and ax.legend_ else {"": 0}
    )
    rows = table.assign(tick=ticks.astype(float), level=table[hue].astype(str).map(levels) if hue else 0)
    rows = rows.dropna(subset=["tick", "level"]).reset_index(drop=True)  # `order` may omit some
    return rows.assign(place=rows.tick + width * ((rows.level + 0.5) / len(levels) - 0.5))


def _marked(ax: Axes, rows: pd.DataFrame, value: str, lying: bool) -> pd.DataFrame:
    """Each row with its bar or line as its `artist`. seaborn draws them level by level, in the legend's order."""
    marks: list[tuple[Any, ...]] = []
    for series, bars in enumerate(ax.containers):
        marks += [
            (series, bar, bar.get_center()[int(lying)], size)
            for bar, size in zip(bars, vars(bars)["datavalues"], strict=True)
        ]
    for series, line in enumerate(ax.lines):
        marks += [(series, line, xy[int(lying)], xy[int(not lying)]) for xy in np.asarray(line.get_xydata())]
    found = pd.DataFrame(marks, columns=["level", "artist", "tick", "value"]).dropna()
    order = ["level", "tick"] if rows.tick.duplicated().any() else ["tick"]
    found, measured = found.sort_values(order), rows.dropna(subset=value).sort_values(order)
    if len(found) != len(measured) or not np.allclose(list(found.value), list(measured[value])):
        raise BenchlibError(
            "The chart does not show this table's rows. Draw one seaborn chart of it on empty axes."
        )
    found = found.set_axis(measured.index)
    return rows.assign(artist=found.artist, place=found.tick.reindex(rows.index).fillna(rows.place))


def _draw(ax: Axes, row: dict[Any, Any], value: str, lying: bool) -> str:
    """Draw one row's interval and number, and return the note that they need."""
    place, artist, line = row["place"], row["artist"], ax.hlines if lying else ax.vlines
    text, note = "n/a", ""
    if pd.notna(row[value]):
        is_bar = artist in ax.patches
        color = artist.get_facecolor() if is_bar else artist.get_color()
        low, high = (row.get(f"{value}_{end}", row.get(end, np.nan)) for end in ("low", "high"))
        line(place, low, high, color="#222222" if is_bar else color, linewidth=1, zorder=3)
        text = f"{100 * row[value]:z.1f}".replace("-", "−")
        if row.get("not_measured", 0) > 0 or row.get("left_out", 0) > 0:
            text, note = f"{text}*", "* some samples were not measured"
        least, most = row.get("at_least", np.nan), row.get("at_most", np.nan)
        if note and value == "score" and not most - least <= MAX_OPEN:
            text, note = tables.span(least, most) or text, "hollow: partly measured; band: range left open"
            line(place, least, most, color=color, linewidth=5, alpha=0.35, zorder=2)
            if is_bar:
                artist.set(facecolor="white", edgecolor=color, linewidth=1)
            else:
                x, y = (row[value], place) if lying else (place, row[value])
                ax.scatter(x, y, s=50, facecolor="white", edgecolor=color, zorder=4, clip_on=False)
    if lying:
        ax.text(1.05, place, text, transform=ax.get_yaxis_transform(), va="center", size=8)
    elif text == "n/a" or text.endswith("*"):
        height = 0.02 + 0.07 * row["level"]  # lines share their places
        ax.text(place, height, text, transform=ax.get_xaxis_transform(), ha="center", size=8)
        ax.update_datalim([(place, 0)], updatey=False)
    return note


def _label(ax: Axes, values: Axis, rows: pd.DataFrame, value: str, notes: list[str]) -> None:
    sizes = rows.get("k", pd.Series()).dropna().unique()
    name = value.capitalize()
    if value == "score" and any(sizes != 1):
        name = f"pass@{sizes[0]:.0f}" if len(sizes) == 1 else "pass@k"
    label = f"{name} ({tables.UNITS[value]})" + ", with 95% interval" * ("low" in rows)
    values.set_label_text("\n".join([label, *sorted(set(notes) - {""})]), size=8)
    values.set(
        major_formatter=PercentFormatter(1, symbol=""), major_locator=MaxNLocator(5, steps=[1, 2, 5, 10])
    )
    values.grid(True)
    ax.autoscale()
    if value == "score":
        (ax.set_xlim if values is ax.xaxis else ax.set_ylim)(0, 1)
        plt.setp(ax.lines, clip_on=False)  # a point at 0 or 100 stays whole
    else:
        (ax.axvline if values is ax.xaxis else ax.axhline)(0, color="#222222", linewidth=0.8)


def _name(ax: Axes, groups: Axis, rows: pd.DataFrame, lying: bool) -> None:
    """Whole names, with the number of tasks where that differs. A lying chart of the default size is fitted."""
    tasks = rows.get("tasks", 0 * rows.tick).groupby(rows.tick).max().dropna()
    counts = tasks.map(" (n={:,.0f})".format) if lying and tasks.min() < 0.9 * tasks.max() else pd.Series()
    names = [
        wrapped(label.get_text() + counts.get(tick, "")) for tick, label in enumerate(groups.get_ticklabels())
    ]
    groups.set_ticks(range(len(names)), names, size=8)
    (ax.set_ylim if lying else ax.set_xlim)(*sorted([-0.5, len(names) - 0.5], reverse=lying))
    figure = ax.get_figure(root=True)
    if (
        lying
        and figure
        and figure.axes == [ax]
        and np.allclose(figure.get_size_inches(), plt.rcParams["figure.figsize"])
    ):
        left, right = (
            max(text.get_window_extent().width for text in texts) / figure.dpi
            for texts in (groups.get_ticklabels(), ax.texts)
        )
        lines = max(
            1 + rows.level.max() * rows.tick.duplicated().any(), *(name.count("\n") + 1 for name in names)
        )
        figure.set_size_inches(
            min(2.8, MAX_WIDTH - 0.4 - left - right) / 0.775, 0.3 + len(names) * (0.08 + 0.16 * lines)
        )


def legend(ax: Axes, title: str | None = None) -> Axes:
    """Name every labelled layer of `ax` below the chart, where the legend hides nothing and adds no width."""
    handles, names = ax.get_legend_handles_labels()
    below = offset_copy(ax.transAxes, ax.figure.figure, y=-0.4 - 0.14 * ax.get_xlabel().count("\n"))
    columns = max(1, 44 // (max(map(len, names), default=0) + 6))
    place: dict[str, Any] = {
        "loc": "upper center",
        "bbox_to_anchor": (0.5, 0),
        "bbox_transform": below,
        "ncols": columns,
    }
    ax.legend(
        handles, list(map(wrapped, names)), title=title and literal(title), fontsize=8, frameon=False, **place
    )
    return ax


def wrapped(text: str) -> str:
    """A whole name as a label, in lines that end at a space or a separator where there is one."""
    lines = re.findall(rf".{{1,{MAX_LINE}}}(?:$|(?<=[ /:_-]))|.{{1,{MAX_LINE}}}", text)
    return literal("\n".join(line.rstrip() for line in lines))


def literal(text: object) -> str:
    """A label, such as a model's name, with its dollar signs escaped, so that Matplotlib sees no mathematics."""
    return str(text).replace("$", r"\$")
