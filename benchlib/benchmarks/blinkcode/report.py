"""Tables, charts and the gallery of a BlinkCode run."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes

from benchlib import files, frames, plot, show, stats
from benchlib.benchmarks.blinkcode.tasks import FIGURES, TYPES

OVERALL = "Overall"


def by_round(frame: pd.DataFrame) -> pd.DataFrame:
    """A table like `bl.score`'s, with a row for each type and round, and for the mean of the measured types."""
    overall = stats.score(frame, by="round").assign(category=OVERALL)
    table = pd.concat([stats.score(frame, by=["category", "round"]), overall], ignore_index=True)
    order = table.category.map([*TYPES, OVERALL].index)
    return (
        table.assign(order=order).sort_values(["order", "round"]).drop(columns="order").reset_index(drop=True)
    )


def wide(table: pd.DataFrame) -> pd.DataFrame:
    """A table from `by_round` with a column for each round, in percent."""
    cells = [
        ("n/a" if pd.isna(score) else f"{100 * score:.1f}") + f" ({lost} not measured)" * bool(lost)
        for score, lost in zip(table.score, table.not_measured, strict=True)
    ]
    spread = table.assign(cell=cells).pivot(index="category", columns="round", values="cell")
    spread = spread.loc[table.category.unique()].add_prefix("round ")
    return spread.rename_axis(index="type", columns=None).reset_index()


def plot_rounds(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """A table from `by_round`: the types sorted by their last score, with a mark and an interval a round."""
    rounds = sorted(table["round"].unique())
    last = table[table["round"] == rounds[-1]].sort_values("score", ascending=False, kind="stable")
    last = last.sort_values("category", key=lambda names: names != OVERALL, kind="stable")
    labels = [
        f"{name} ({count} task{'s' * (count != 1)})" if count else f"{name} (not measured)"
        for name, count in zip(last.category, last.tasks, strict=True)
    ]
    ax = plot.rows(labels, ax, height=0.2 + 0.1 * len(rounds))
    colors = sns.color_palette("viridis_r", len(rounds) + 1)[1:]
    for place, number in enumerate(rounds):
        rows = table[table["round"] == number].set_index("category").loc[last.category]
        value, low, high = (100 * rows[name].to_numpy(float) for name in ("score", "low", "high"))
        heights = np.arange(len(rows)) + 0.7 * ((place + 0.5) / len(rounds) - 0.5)
        style: dict[str, Any] = {"fmt": "osD^v"[place % 5], "color": colors[place], "markersize": 5}
        ax.errorbar(value, heights, xerr=[value - low, high - value], lw=1, label=f"round {number}", **style)
    ax.set(xlim=(-2, 102), xlabel="Score (%), with 95% interval")
    ax.set_title(plot.literal(table.model.iloc[0]), loc="left", fontsize=11)
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return ax


def changes(frame: pd.DataFrame) -> pd.DataFrame:
    """For each type, how the samples went from the first round to the last. A figure is fixed if it scores more."""
    place = ["category", "run", "task_id", "setting", "sample"]
    rounds = stats.scorable(frame).pivot(index=place, columns="round", values="score")
    gain = rounds.iloc[:, -1] - rounds.iloc[:, 0]
    kinds = {"fixed": gain > 0, "broken": gain < 0, "unchanged": gain == 0, "not measured": gain.isna()}
    table = pd.DataFrame(kinds).groupby("category").sum()
    return table.loc[[kind for kind in TYPES if kind in table.index]].rename_axis("type").reset_index()


def plot_changes(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """A table from `changes`, as bars to either side."""
    table = table.iloc[(table.broken - table.fixed).argsort(kind="stable")]
    measured = table.fixed + table.broken + table.unchanged
    labels = [
        f"{kind} (of {n})" if n else f"{kind} (not measured)"
        for kind, n in zip(table.type, measured, strict=True)
    ]
    ax = plot.rows(labels, ax)
    for name, sign, color in (("broken", -1, plot.COLORS[1]), ("fixed", 1, plot.COLORS[0])):
        bars = ax.barh(range(len(table)), sign * table[name], height=0.68, color=color, label=name)
        ax.bar_label(bars, [str(count or "") for count in table[name]], padding=3, fontsize=9)
    reach = 1.2 * max(1, table.fixed.max(), table.broken.max())
    ax.axvline(0, color="#222222", lw=1)
    ax.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    ax.xaxis.set_major_formatter(lambda value, _: f"{abs(value):g}")
    ax.set(xlim=(-reach, reach), xlabel="Samples, from the first round to the last")
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return ax


def drawings(frame: pd.DataFrame) -> pd.DataFrame:
    """For each figure type and round: how many answers drew, and their similarity, with no picture as 0."""
    rows = frame.reindex(columns=["category", "round", "rendered", "similarity"])
    rows = rows[rows.category.isin(FIGURES) & rows.rendered.notna()].astype(
        {"rendered": int, "similarity": float}
    )
    table = rows.fillna({"similarity": 0}).groupby(["category", "round"])
    summed = table.agg(
        answers=("rendered", "size"), drew=("rendered", "sum"), similarity=("similarity", "mean")
    )
    return summed.round(3).rename_axis(["type", "round"]).reset_index()


def gallery(frame: pd.DataFrame, count: int = 40) -> show.Html:
    """Each original beside its rendering in each round, for up to `count` samples spread over the types."""
    frame = frame[frame.category.isin(FIGURES)]
    place = ["run", "task_id", "setting", "sample"]
    samples = frame.drop_duplicates(place)
    turns = samples.groupby(["sample", "category"]).cumcount() + len(samples) * samples["sample"]
    chosen = samples.iloc[np.sort(turns.to_numpy().argsort(kind="stable")[:count])]
    originals = {
        (run, task["id"]): task["images"][0]
        for run in chosen.run.unique()
        for _, task in files.journal(Path(run, "tasks.jsonl"))
    }
    strips = []
    for _, group in chosen[place].merge(frame).groupby(place, sort=False):
        rows = group.sort_values("round").to_dict("records")
        run, task = rows[0]["run"], rows[0]["task_id"]
        title = " · ".join(
            filter(None, [task, rows[0]["setting"], f"sample {rows[0]['sample']}" * bool(rows[0]["sample"])])
        )
        cells = [_cell(title, show.picture(frames.image(run, originals[run, task]), 360)), *map(_round, rows)]
        strips.append(f'<div style="display:flex;gap:12px;margin:14px 0">{"".join(cells)}</div>')
    rest = f"<p>These are {len(chosen)} of {len(samples)} samples.</p>" * (len(chosen) < len(samples))
    return show.Html("".join(strips) + rest or "<p>There is no figure task in these results.</p>")


def _round(row: dict[Any, Any]) -> str:
    title = f"round {row['round']}"
    if row["carried"] and isinstance(row["reply"], str):
        return _cell(title, "<p>kept its answer</p>")
    if not isinstance(row.get("rendering"), str):
        return _cell(f"{title} · {row['status']}", show.pre(str(row["detail"])[:300]))
    title += "" if pd.isna(row["score"]) else f" · score {4 * row['score']:.0f} of 4"
    picture = show.picture(frames.image(row["run"], row["rendering"]), 360)
    return _cell(f"{title} · similarity {row['similarity']:.2f}", picture)


def _cell(title: str, markup: str) -> str:
    return (
        '<div style="flex:1 1 0;min-width:0;max-width:360px;border:1px solid #ccc;padding:6px">'
        f"<small>{show.text(title)}</small><br>{markup}</div>"
    )
