"""Tables, charts and the gallery of a BlinkCode run."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from benchlib import frames, markup, plot, show, stats
from benchlib.benchmarks.blinkcode import FIGURES, TYPES

OVERALL = "Overall"
SAMPLE_COLUMNS = ["run", "task_id", "setting", "sample"]  # together they name a sample


def by_round(frame: pd.DataFrame) -> pd.DataFrame:
    """The score of each type in each round, and the mean of the measured types.

    Args:
        frame: The results of a BlinkCode run.

    Returns:
        A table like `bl.score`'s, in the benchmark's order of types. The mean is the category "Overall".

    Example:
        >>> import benchlib as bl
        >>> from benchlib.benchmarks.blinkcode import report
        >>> def second_try(task, ask):
        ...     yield "No idea."
        ...     yield task.reference
        >>> frame = bl.run(second_try, bl.load("blinkcode", ids="MBPP-V_s1"), "baseline:reference", rounds=2)
        >>> report.by_round(frame)[["category", "round", "score"]].values.tolist()
        [['MBPP-V', 0, 0.0], ['MBPP-V', 1, 1.0], ['Overall', 0, 0.0], ['Overall', 1, 1.0]]
    """
    overall = stats.score(frame, by="round").assign(category=OVERALL)
    table = pd.concat([stats.score(frame, by=["category", "round"]), overall], ignore_index=True)
    table["order"] = table.category.map([*TYPES, OVERALL].index)
    return table.sort_values(["order", "round"]).drop(columns="order").reset_index(drop=True)


def wide(table: pd.DataFrame) -> pd.DataFrame:
    """Scores as a paper prints them.

    Args:
        table: A table from `by_round`.

    Returns:
        A row for each type and a column for each round. The entries are text, in percent.

    Example:
        >>> import pandas as pd
        >>> from benchlib.benchmarks.blinkcode import report
        >>> report.wide(pd.DataFrame({"category": "SVG", "round": [0, 1], "score": [0.25, 0.5], "not_measured": 0}))
          type round 0 round 1
        0  SVG    25.0    50.0
    """
    percents = table.score.map(lambda score: "n/a" if pd.isna(score) else f"{100 * score:.1f}")
    entries = percents + table.not_measured.map(lambda count: f" ({count} not measured)" if count else "")
    spread = table.assign(entry=entries).pivot(index="category", columns="round", values="entry")
    spread = spread.loc[table.category.unique()].add_prefix("round ")
    return spread.rename_axis(index="type", columns=None).reset_index()


def changes(frame: pd.DataFrame) -> pd.DataFrame:
    """Count how the samples went from the first round to the last. A figure is fixed if it scores more.

    Args:
        frame: The results of a BlinkCode run.

    Returns:
        For each type, the number of samples that were fixed, broken, unchanged and not measured.

    Example:
        >>> import benchlib as bl
        >>> from benchlib.benchmarks.blinkcode import report
        >>> def second_try(task, ask):
        ...     yield "No idea."
        ...     yield task.reference
        >>> frame = bl.run(second_try, bl.load("blinkcode", ids="MBPP-V_s1"), "baseline:reference", rounds=2)
        >>> report.changes(frame)
             type  fixed  broken  unchanged  not measured
        0  MBPP-V      1       0          0             0
    """
    rounds = stats.scorable(frame).pivot(index=["category", *SAMPLE_COLUMNS], columns="round", values="score")
    gain = rounds.iloc[:, -1] - rounds.iloc[:, 0]
    outcomes = {"fixed": gain > 0, "broken": gain < 0, "unchanged": gain == 0, "not measured": gain.isna()}
    table = pd.DataFrame(outcomes).groupby("category").sum()
    return table.loc[[kind for kind in TYPES if kind in table.index]].rename_axis("type").reset_index()


def plot_changes(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Chart the fixed samples as bars to the right, and the broken ones to the left.

    Args:
        table: A table from `changes`.
        ax: Where to draw. By default, in a new figure.

    Returns:
        The Axes.

    Example:
        >>> import pandas as pd
        >>> from benchlib.benchmarks.blinkcode import report
        >>> table = pd.DataFrame({"type": ["SVG"], "fixed": 3, "broken": 1, "unchanged": 6})
        >>> report.plot_changes(table).get_xlabel()
        'Samples, from the first round to the last'
    """
    table = table.iloc[(table.broken - table.fixed).argsort(kind="stable")]
    measured = table.fixed + table.broken + table.unchanged
    labels = [
        f"{kind} (of {count})" if count else f"{kind} (not measured)"
        for kind, count in zip(table.type, measured, strict=True)
    ]
    ax = plot.rows(labels, ax, height=0.26, width=plot.COLUMN)
    for name, sign, color in (("broken", -1, plot.COLORS[1]), ("fixed", 1, plot.COLORS[0])):
        bars = ax.barh(range(len(table)), sign * table[name], height=0.68, color=color, label=name)
        ax.bar_label(bars, [str(count or "") for count in table[name]], padding=3, fontsize=9)
    reach = 1.2 * max(1, table.fixed.max(), table.broken.max())
    ax.axvline(0, color="#222222", lw=1)
    ax.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    ax.xaxis.set_major_formatter(lambda value, _: f"{abs(value):g}")
    ax.set(xlim=(-reach, reach), xlabel="Samples, from the first round to the last")
    return plot.legend(ax)


def drawings(frame: pd.DataFrame) -> pd.DataFrame:
    """How the figures came out, which needs no judge.

    Args:
        frame: The results of a BlinkCode run.

    Returns:
        For each figure type and round: the number of `answers`, how many `drew`, and their mean
        `similarity` to the original, with no picture as 0.

    Example:
        >>> import pandas as pd
        >>> from benchlib.benchmarks.blinkcode import report
        >>> columns = {"category": "SVG", "round": 0, "rendered": [True, False], "similarity": [0.9, None]}
        >>> report.drawings(pd.DataFrame(columns))
          type  round  answers  drew  similarity
        0  SVG      0        2     1        0.45
    """
    rows = frame.reindex(columns=["category", "round", "rendered", "similarity"])
    rows = rows[rows.category.isin(FIGURES) & rows.rendered.notna()]
    rows = rows.astype({"rendered": int, "similarity": float}).fillna({"similarity": 0})
    table = rows.groupby(["category", "round"]).agg(
        answers=("rendered", "size"), drew=("rendered", "sum"), similarity=("similarity", "mean")
    )
    return table.round(3).rename_axis(["type", "round"]).reset_index()


@dataclass(frozen=True)
class _Panel:
    """One box of the gallery. It shows a picture, an error, or that the answer was kept."""

    title: str
    image: bytes | None = None
    error: str = ""
    kept: bool = False


def gallery(frame: pd.DataFrame, count: int = 40) -> show.Html:
    """Show each original figure beside its rendering in each round.

    Args:
        frame: The results of a BlinkCode run.
        count: The most samples to show. They are spread over the types.

    Returns:
        HTML, which a notebook displays.

    Example:
        >>> import benchlib as bl
        >>> from benchlib.benchmarks.blinkcode import report
        >>> frame = bl.run(lambda task, ask: "No idea.", bl.load("blinkcode", ids="MBPP-V_s1"), "baseline:reference")
        >>> "There is no figure task" in report.gallery(frame).markup
        True
    """
    frame = frame[frame.category.isin(FIGURES)]
    samples = frame.drop_duplicates(SAMPLE_COLUMNS)
    chosen = _spread_over_types(samples, count)
    groups = chosen[SAMPLE_COLUMNS].merge(frame).groupby(SAMPLE_COLUMNS, sort=False)
    strips = []
    for _, group in groups:
        rows = group.sort_values("round").to_dict("records")
        strips.append([_original(rows[0]), *map(_round, rows)])
    return show.Html(markup.render("blinkcode/gallery.html", strips=strips, total=len(samples)))


def _spread_over_types(samples: pd.DataFrame, count: int) -> pd.DataFrame:
    """Take rows from the types in turn, every task's first sample before any second one. The order is kept."""
    turn_in_type = samples.groupby(["sample", "category"]).cumcount()
    priority = len(samples) * samples["sample"] + turn_in_type
    positions = priority.to_numpy().argsort(kind="stable")[:count]
    return samples.iloc[np.sort(positions)]


def _original(row: dict[Any, Any]) -> _Panel:
    title = row["task_id"]
    if row["setting"]:
        title += f" · {row['setting']}"
    if row["sample"]:
        title += f" · sample {row['sample']}"
    task = frames.stored_task(row["run"], row["task_id"])
    assert task is not None  # a run stores every task that has a row
    return _Panel(title, image=frames.image(row["run"], task["images"][0]))


def _round(row: dict[Any, Any]) -> _Panel:
    title = f"round {row['round']}"
    if row["carried"] and isinstance(row["reply"], str):
        return _Panel(title, kept=True)
    if not isinstance(row.get("rendering"), str):
        return _Panel(f"{title} · {row['status']}", error=str(row["detail"])[:300])
    if pd.notna(row["score"]):
        title += f" · score {4 * row['score']:.0f} of 4"
    title += f" · similarity {row['similarity']:.2f}"
    return _Panel(title, image=frames.image(row["run"], row["rendering"]))
