"""A theme and intervals for your own seaborn charts, and ready charts that take a table and return the Axes."""

import re
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from IPython import get_ipython
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.category import UnitData
from matplotlib.ticker import MaxNLocator, PercentFormatter
from matplotlib.transforms import offset_copy

from benchlib.asking import progress
from benchlib.core import BenchlibError
from benchlib.scoring import ranking
from benchlib.showing import sentences, tables

__all__ = ["intervals", "legend", "literal", "scores", "theme"]

# seaborn's "colorblind"
COLORS = ["#0173b2", "#de8f05", "#029e73", "#d55e00", "#cc78bc"]
COLORS += ["#ca9161", "#fbafe4", "#949494", "#ece133", "#56b4e9"]
FILE_BACKENDS = {"agg", "cairo", "pdf", "pgf", "ps", "svg"}  # matplotlib's backends that show nothing


def theme() -> None:
    """Style all later charts for a paper: colour-blind safe, readable in one column, with TrueType fonts.

    In a notebook, charts appear below their cells even where `MPLBACKEND` is `agg`, as on many servers.
    """
    if progress.in_kernel() and plt.get_backend().lower() in FILE_BACKENDS:
        get_ipython().run_line_magic("matplotlib", "inline")
    plt.rc("axes", prop_cycle=plt.cycler(color=COLORS))
    plt.rc("figure", figsize=(3.6, 2.6), dpi=130)
    plt.rc("font", size=8)
    plt.rc("axes", axisbelow=True, titlesize=9, titlelocation="left")
    plt.rc("axes.spines", top=False, right=False)
    plt.rc("grid", color="#e6e6e6")
    plt.rc("lines", linewidth=1.2, markersize=5)
    plt.rc("savefig", bbox="tight")
    plt.rc("pdf", fonttype=42)
    plt.rc("ps", fonttype=42)


def scores(table: pd.DataFrame, published: pd.DataFrame | None = None, ax: Axes | None = None) -> Axes:
    """Draw a table from `bl.score` as sorted bars, among the `published` figures (`model`, `score`) in gray."""
    names = sentences.names(table) + (table.k.map(", pass@{}".format) if table.k.nunique() > 1 else "")
    table = table.assign(entry=names, color="C0")
    if published is not None:
        theirs = published[["model", "score"]].assign(entry=published.model + " (published)", color="silver")
        table = pd.concat([table, theirs], ignore_index=True)
    table = ranking.ranked(table.fillna({"at_least": table.score, "at_most": table.score}).reset_index())
    return _bars(table, "score", ax, hue="color", palette={"C0": "C0", "silver": "silver"}, legend=False)


def plot_leaderboard(table: pd.DataFrame, title: str = "", ax: Axes | None = None) -> Axes:
    """Draw a table from `leaderboard` as bars with intervals, in a colour for each contest."""
    ax = _bars(table, "score", ax, hue="contest" if table.contest.nunique() > 1 else None)
    ax.set_title(wrapped(title), loc="left")
    return ax


def plot_differences(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Draw a table from `paired` or `effects` as sorted bars with intervals."""
    compared = table.iloc[:, list(table).index("baseline") - 1]
    side = (f"{compared.name} " if pd.api.types.is_numeric_dtype(compared) else "") + compared.astype(str)
    table = table.assign(entry=sentences.names(table, "baseline") if len(table) > 1 else side)
    ax = _bars(table.sort_values("difference", ascending=False, kind="stable"), "difference", ax)
    first = side.iloc[0] if side.nunique() == 1 else "Each"
    ax.set_title(wrapped(f"{first} minus {', '.join(map(str, table.baseline.unique()))}"), loc="left")
    return ax


def plot_losses(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Draw a table from `losses`: for each run, a bar with its interval for each cause."""
    return _bars(table.assign(entry=sentences.names(table, "cause")), "share", ax, hue="cause")


def _bars(table: pd.DataFrame, value: str, ax: Axes | None, **options: Any) -> Axes:
    import seaborn as sns  # slow to load, and `theme` has no need of it

    ax = ax or plt.subplots()[1]
    return intervals(sns.barplot(table, x=value, y="entry", errorbar=None, ax=ax, **options), table)


# Finishing a chart: which row each bar or point stands for, and its interval

VALUES = ["score", "difference", "share"]
INK = "#222222"
MAX_WIDTH = 4.5  # inches of a chart with its labels: a paper's column
MAX_LINE = 34  # characters of a line of a name or a title
HOLLOW = "\nhollow: partly measured; band: range left open"


def intervals(ax: Axes, table: pd.DataFrame) -> Axes:
    """Add the intervals from `low` to `high` to a `barplot`, `pointplot` or `lineplot` that seaborn has drawn.

    Fractions are labelled in percent. A score with unmeasured samples is hollow, on a band over the range that they
    leave open. One that was not measured reads n/a.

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
    group, value, drawn = groups.get_label_text(), values.get_label_text(), ax.get_legend()
    hue = title if drawn and (title := drawn.get_title().get_text()) in table else ""
    levels = [text.get_text() for text in drawn.texts] if drawn and hue else [""]
    try:
        _check(table, group, value, hue)
        rows = _marked(ax, _placed(table, groups, hue, levels), value, lying)
    except BenchlibError:
        plt.close(ax.figure.figure)  # or a notebook would still show the misleading chart
        raise
    if drawn and hue:
        drawn.remove()
    rows["is_partial"] = rows.filter(["not_measured", "left_out"]).any(axis="columns") & (value == "score")
    for row in rows.to_dict("records"):
        text = _draw(ax, row, value, lying)
        if lying:
            ax.text(1.05, row["place"], text, transform=ax.get_yaxis_transform(), va="center", size=8)
        elif text == "n/a":
            height = 0.02 + 0.07 * row["level"]  # lines share their places
            ax.text(row["place"], height, text, transform=ax.get_xaxis_transform(), ha="center", size=8)
            ax.update_datalim([(row["place"], 0)], updatey=False)
    ax.autoscale()
    groups.set_label_text("" if lying and table[group].dtype.kind == "O" else literal(group))
    if groups.get_units():
        _name(ax, groups, rows)
    _label(ax, values, rows)
    return legend(ax, hue) if hue else ax


def _check(table: pd.DataFrame, group: str, value: str, hue: str) -> None:
    """Refuse a chart that shows no fractions, or in which seaborn has omitted or averaged rows."""
    if group not in table or value not in table.filter(VALUES) or any(table[value].abs() > 1):
        raise BenchlibError(
            f"Intervals are for a table's score, difference or share, in fractions, and the chart shows {value!r}. "
            "Add them straight after seaborn's call, which needs orient='y' where the groups are numbers."
        )
    keys = table.filter([group, hue])
    if keys.isna().any(axis=None):
        raise BenchlibError(f"seaborn omits a {' or '.join(keys)} that is missing. Give it a name.")
    if any(keys.duplicated()):
        differs = table.astype(str).groupby(list(keys)).nunique().max() > 1
        raise BenchlibError(
            f"Several rows have the same {' and '.join(keys)}, and seaborn would average them. "
            f"Select rows, or show {differs.idxmax()} as the hue, with legend='full'."
        )


def _placed(table: pd.DataFrame, groups: Axis, hue: str, levels: list[str]) -> pd.DataFrame:
    """The rows that the chart shows, each with its `tick`, its `level` in the legend, and so its `place`."""
    ticks, width = table[groups.get_label_text()], 0.0
    if groups.get_units():
        width = 0.8 * any(ticks.duplicated())
        ticks = _positions(ticks, [label.get_text() for label in groups.get_ticklabels()])
    rows = table.assign(tick=ticks.astype(float), level=_positions(table[hue], levels) if hue else 0)
    rows = rows.dropna(subset=["tick", "level"], ignore_index=True)  # `order` may omit some
    return rows.assign(place=rows.tick + width * ((rows.level + 0.5) / len(levels) - 0.5))


def _positions(values: pd.Series, labels: list[str]) -> pd.Series:
    return values.astype(str).map({label: number for number, label in enumerate(labels)})


def _marked(ax: Any, rows: pd.DataFrame, value: str, lying: bool) -> pd.DataFrame:
    """Each row with its bar or line as its `artist`. seaborn draws them level by level, in the legend's order."""
    marks = []
    for level, bars in enumerate(ax.containers):
        sizes = zip(bars, bars.datavalues, strict=True)
        marks += [(level, bar, bar.get_center()[int(lying)], size) for bar, size in sizes]
    for level, line in enumerate(ax.lines):
        marks += [(level, line, *(xy[::-1] if lying else xy)) for xy in line.get_xydata()]
    order = ["level", "tick"] if any(rows.tick.duplicated()) else ["tick"]
    found = pd.DataFrame(marks, columns=["level", "artist", "tick", "value"]).dropna().sort_values(order)
    measured = rows.dropna(subset=value).sort_values(order)
    if len(found) != len(measured) or not np.allclose(list(found.value), list(measured[value])):
        raise BenchlibError("The chart does not show this table's rows. Draw it once, on empty axes.")
    found.index = measured.index
    return rows.assign(artist=found.artist, place=found.tick.combine_first(rows.place))


def _draw(ax: Axes, row: dict[Any, Any], value: str, lying: bool) -> str:
    """Draw one row's interval, and return the number that stands for it."""
    if pd.isna(row[value]):
        return "n/a"
    place, artist, line = row["place"], row["artist"], ax.hlines if lying else ax.vlines
    is_bar = artist in ax.patches
    color = artist.get_facecolor() if is_bar else artist.get_color()
    ends = [row.get(f"{value}_{end}", row.get(end, np.nan)) for end in ("low", "high")]
    line(place, *ends, color=INK if is_bar else color, linewidth=1, zorder=3)
    number = f"{100 * row[value]:z.1f}".replace("-", "−")
    if not row["is_partial"]:
        return number
    ends = [row.get("at_least", np.nan), row.get("at_most", np.nan)]
    line(place, *ends, color=color, linewidth=5, alpha=0.35, zorder=2)
    if not is_bar:
        artist = ax.scatter(*((row[value], place) if lying else (place, row[value])), zorder=4, clip_on=False)
    artist.set(facecolor="white", edgecolor=color, linewidth=1)
    return tables.span(*ends) or number


def _name(ax: Any, groups: Axis, rows: pd.DataFrame) -> None:
    """Whole names, with the number of tasks where that differs. A lying chart of the default size is fitted."""
    names, figure = pd.Series(label.get_text() for label in groups.get_ticklabels()), ax.figure.figure
    if groups is ax.yaxis and "tasks" in rows and rows.tasks.min() < 0.9 * rows.tasks.max():
        names = names.add(rows.groupby("tick").tasks.max().dropna().map(" (n={:,.0f})".format), fill_value="")
    names = names.map(wrapped)
    groups.set_ticks(range(len(names)), names, size=8)
    if groups is ax.xaxis:
        ax.set_xlim(-0.5, len(names) - 0.5)
        return
    ax.set_ylim(len(names) - 0.5, -0.5)
    if figure.axes == [ax] and np.allclose(figure.get_size_inches(), plt.rcParams["figure.figsize"]):
        beside = (ax.get_tightbbox().width - ax.bbox.width) / figure.dpi
        lines = max(*rows.tick.value_counts(), *names.str.count("\n") + 1)
        width = min(3.6, (MAX_WIDTH - beside) / 0.775)  # the axes take that much of a figure
        figure.set_size_inches(width, 0.3 + len(names) * (0.08 + 0.16 * lines))


def _label(ax: Axes, values: Axis, rows: pd.DataFrame) -> None:
    """Give the axis of the values its unit and its range."""
    value, is_x = values.get_label_text(), values is ax.xaxis
    name, sizes = value.capitalize(), rows.get("k", pd.Series(1)).dropna().unique()
    if value == "score" and any(sizes != 1):
        name = f"pass@{sizes[0]:.0f}" if len(sizes) == 1 else "pass@k"
    label = f"{name} ({tables.UNITS[value]})" + ", with 95% interval" * ("low" in rows)
    values.set_label_text(label + HOLLOW * any(rows.is_partial), size=8)
    values.set_major_formatter(PercentFormatter(1, symbol=""))
    values.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    values.grid(True)
    if value == "score":
        (ax.set_xlim if is_x else ax.set_ylim)(0, 1)
        plt.setp(ax.lines, clip_on=False)  # a point at 0 or 100 stays whole
    else:
        (ax.axvline if is_x else ax.axhline)(0, color=INK, linewidth=0.8)


def legend(ax: Axes, title: str = "") -> Axes:
    """Name every labelled layer of `ax` below the chart, where the legend hides nothing and adds no width."""
    handles, names = ax.get_legend_handles_labels()
    below = offset_copy(ax.transAxes, ax.figure.figure, y=-0.4 - 0.14 * ax.get_xlabel().count("\n"))
    columns = max(1, 44 // (max(map(len, names), default=0) + 6))
    ax.legend(
        handles,
        list(map(wrapped, names)),
        title=literal(title),
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=below,
        ncols=columns,
        fontsize=8,
        frameon=False,
    )
    return ax


def wrapped(text: str) -> str:
    """A whole name as a label, in lines that end at a space or a separator where there is one."""
    lines = re.findall(rf".{{1,{MAX_LINE}}}(?:$|(?<=[ /:_-]))|.{{1,{MAX_LINE}}}", text)
    return literal("\n".join(line.rstrip() for line in lines))


def literal(text: object) -> str:
    """A label, such as a model's name, with its dollar signs escaped, so that Matplotlib sees no mathematics."""
    return str(text).replace("$", r"\$")
