"""Browsing samples: `Explorer` in Jupyter, and `gallery` for a page that has no kernel and runs no script."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from benchlib import files, frames, show
from benchlib.core import BenchlibError

ALL = "all"
MOST_CARDS = 12  # of one run on one task


def _named(frame: pd.DataFrame) -> pd.DataFrame:
    """The frame with a column `name` that tells its runs apart."""
    if frame.empty:
        raise BenchlibError("There are no rows to show.")
    runs = frame.drop_duplicates("run").set_index("run", drop=False)
    names = runs.model + " · " + runs.experiment
    names = names.where(~names.duplicated(keep=False), names + " · " + runs.run)
    return frame.assign(name=frame.run.map(names)).reset_index(drop=True)


def _final(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows["round"] == rows.groupby("run")["round"].transform("max")]


def _column(rows: pd.DataFrame, most: int, shown: set[str], mark: str = "") -> str:
    """The cards of one run on one task."""
    rows = rows[~rows.carried]
    # One of each status first, so that a rare pass is not among those left out.
    picked = rows.groupby("status").cumcount().sort_values(kind="stable").index[:most].sort_values()
    cards = "".join(show.card(row, shown) for row in rows.loc[picked].to_dict("records"))
    more = f"<p>And {len(rows) - most} more.</p>" * (len(rows) > most)
    title = show.text(rows.name.iloc[0]) if len(rows) else "This run does not have the task."
    return f'<div class="run {mark}" style="flex:1 1 380px;min-width:0"><b>{title}</b>{cards}{more}</div>'


def _row(columns: Iterable[str]) -> str:
    return f'<div style="display:flex;flex-wrap:wrap;gap:12px">{"".join(columns)}</div>'


class Explorer:
    """Steps through tasks, with two runs side by side. Only the task on view is read from disk."""

    def __init__(self, frame: pd.DataFrame) -> None:
        import ipywidgets as ui

        self.runs = dict(iter(_named(frame).groupby("name", sort=False)))
        self.tasks: list[str] = []
        names, wide = list(self.runs), {"layout": {"width": "48%"}}
        self.left = ui.Dropdown(options=names, description="Left", **wide)
        others = [("nothing", ""), *((name, name) for name in names)]
        self.right = ui.Dropdown(options=others, value=[*names, ""][1], description="Right", **wide)
        self.category = ui.Dropdown(options=[ALL, *sorted(frame.category.unique())], description="Category")
        self.status = ui.Dropdown(options=[ALL, *sorted(frame.status.unique())], description="Status")
        self.disagree = ui.Checkbox(description="Disagree", indent=False)
        self.position = ui.BoundedIntText(1, min=1, max=1, description="Task", layout={"width": "180px"})
        self.count, self.view = ui.Label(), ui.HTML()
        back, on = ui.Button(description="Previous"), ui.Button(description="Next")
        back.on_click(lambda _: self.step(-1))
        on.on_click(lambda _: self.step(1))
        for control in (self.left, self.right, self.category, self.status, self.disagree):
            control.observe(self._filter, "value")
        self.position.observe(self._draw, "value")
        lines = [
            [self.left, self.right],
            [self.category, self.status, self.disagree],
            [self.position, self.count, back, on],
        ]
        self.widget = ui.VBox([*map(ui.HBox, lines), self.view])
        self._filter()

    def step(self, by: int) -> None:
        self.position.value += by

    def _filter(self, change: Any = None) -> None:
        rows = self.runs[self.left.value]
        if self.disagree.value:
            right = self.runs.get(self.right.value, rows)
            ours, theirs = (_final(side).groupby("task_id").score.mean() for side in (rows, right))
            gaps = (ours - theirs).abs()
            rows = rows[rows.task_id.isin(gaps.index[gaps > 1e-9])]
        for column, control in (("category", self.category), ("status", self.status)):
            rows = rows if control.value == ALL else rows[rows[column] == control.value]
        self.tasks = list(rows.task_id.unique())
        self.count.value = f"of {len(self.tasks):,}"
        self.position.max = max(1, len(self.tasks))
        self.position.value = 1
        self._draw()

    def _draw(self, change: Any = None) -> None:
        if not self.tasks:
            self.view.value = "<p>No task matches.</p>"
            return
        task = self.tasks[self.position.value - 1]
        sides = [self.runs[name] for name in (self.left.value, self.right.value) if name]
        markup = _row(_column(rows[rows.task_id == task], MOST_CARDS, set()) for rows in sides)
        self.view.value = show.Html(markup)._repr_html_()

    def _repr_mimebundle_(self, **options: Any) -> Any:
        return self.widget._repr_mimebundle_(**options)


def gallery(frame: pd.DataFrame, cards: int = 240) -> show.Html:
    """Tasks that fold open, filtered by run, category, status or disagreement with CSS alone.

    It holds about `cards` samples, from tasks spread over the categories and outcomes.
    """
    frame = _named(frame)
    final = _final(frame)
    scores = (
        final.groupby(["benchmark", "task_id", "name"], sort=False)
        .score.mean()
        .groupby(level=[0, 1], sort=False)
    )
    tasks = final.groupby(["benchmark", "task_id"], sort=False).agg(
        category=("category", "first"), status=("status", "first")
    )
    tasks["disagree"] = scores.max() - scores.min() > 1e-9
    most = 6 if frame.run.nunique() <= 2 else 3
    size = (
        frame[~frame.carried]
        .groupby(["benchmark", "task_id", "name"])
        .size()
        .clip(upper=most)
        .groupby(level=[0, 1])
        .sum()
    )
    turn = tasks.groupby(["category", "status", "disagree"]).cumcount().sort_values(kind="stable").index
    kept = turn[: max(1, int((size[turn].cumsum() <= cards).sum()))]
    rows = frame[pd.MultiIndex.from_frame(frame[["benchmark", "task_id"]]).isin(kept)]

    choices = {"Category": sorted(rows.category.unique()), "Status": sorted(rows.status.unique())}
    choices |= {"Run": list(rows.name.unique()), "Runs": ["disagree"]} if rows.run.nunique() > 1 else {}

    def mark(kind: str, value: str) -> str:
        """A class name that holds none of the value's own text."""
        return "c" + files.digest([kind, value])[:8]

    controls = styles = items = ""
    for kind, values in choices.items():
        options = "".join(
            f'<option value="{mark(kind, value)}">{show.text(value)}</option>' for value in values
        )
        controls += (
            f'<label>{kind} <select aria-label="{kind}"><option>{ALL}</option>{options}</select></label> '
        )
        for name in (mark(kind, value) for value in values):
            target = "run" if kind == "Run" else "task"
            styles += f".gallery:has(option[value={name}]:checked) .{target}:not(.{name}){{display:none}}"
    for key, task in rows.groupby(["benchmark", "task_id"], sort=False):
        marks = [
            mark("Category", task.category.iloc[0]),
            *(mark("Status", status) for status in task.status.unique()),
        ]
        marks += [mark("Runs", "disagree")] * bool(tasks.disagree[key])
        outcome = ", ".join(
            f"{count} {status}" for status, count in _final(task).status.value_counts().items()
        )
        title = show.text(f"{task.task_id.iloc[0]} · {task.category.iloc[0]} · {outcome}")
        # The task's own images stand once, above the runs, so that no filter hides them.
        first = task.iloc[0]
        shown = (frames.lookup(first.run, "tasks", first.task_id) or {}).get("images", ())
        own = _row(f"<div>{show.picture(frames.image(first.run, name))}</div>" for name in shown)
        columns = _row(
            _column(run, most, set(shown), mark("Run", str(name)))
            for name, run in task.groupby("name", sort=False)
        )
        items += f'<details class="task {" ".join(marks)}"><summary style="font-size:14px">{title}</summary>'
        items += f"{own}{columns}</details>"
    told = f"<p>{len(kept):,} of {len(tasks):,} tasks. The explore notebook steps through all.</p>" * (
        len(kept) < len(tasks)
    )
    return show.Html(f'<div class="gallery"><style>{styles}</style>{told}<p>{controls}</p>{items}</div>')
