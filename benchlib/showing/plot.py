"""A theme and intervals for your own seaborn charts, and ready charts that take a table and return the Axes."""

from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from IPython import get_ipython
from matplotlib.axes import Axes

from benchlib.asking import progress
from benchlib.scoring import ranking
from benchlib.showing import sentences
from benchlib.showing.intervals import intervals, legend, literal, wrapped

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
