"""The explorer: a Jupyter widget that steps through tasks."""

from typing import Any

import pandas as pd

from benchlib import frames, markup, show
from benchlib.explore.columns import ALL, TOLERANCE, column, final, named

MOST_CARDS = 12  # of one run on one task
NO_RUN = ""  # the right-hand menu's value for showing one run alone


class Explorer:
    """Steps through tasks, with two runs side by side. Only the task on view is read from disk.

    Args:
        frame: Results, as from `bl.results`.

    Attributes:
        tasks: The ids of the left run's tasks that pass the filters.

    Example:
        >>> from benchlib import explore, lessons
        >>> explorer = explore.Explorer(lessons.recorded("256m"))
        >>> explorer.step(1)
        >>> explorer.tasks[explorer.position.value - 1]
        'w2'
    """

    def __init__(self, frame: pd.DataFrame) -> None:
        import ipywidgets as ui  # slow to import, and the gallery has no need of it

        frame = named(frame)
        self.runs = {str(name): frame[frame.name == name] for name in frame.name.unique()}
        self.tasks: list[str] = []

        names = list(self.runs)
        others = [("nothing", NO_RUN), *((name, name) for name in names)]
        second = names[1] if len(names) > 1 else NO_RUN
        self.left = ui.Dropdown(options=names, description="Left", layout={"width": "48%"})
        self.right = ui.Dropdown(options=others, value=second, description="Right", layout={"width": "48%"})
        self.category = ui.Dropdown(options=[ALL, *sorted(frame.category.unique())], description="Category")
        self.status = ui.Dropdown(options=[ALL, *sorted(frame.status.unique())], description="Status")
        self.disagree = ui.Checkbox(description="Disagree", indent=False)
        self.position = ui.BoundedIntText(1, min=1, max=1, description="Task", layout={"width": "180px"})
        self.count = ui.Label()
        self.view = ui.HTML()
        back, forward = ui.Button(description="Previous"), ui.Button(description="Next")
        self.widget = ui.VBox(
            [
                ui.HBox([self.left, self.right]),
                ui.HBox([self.category, self.status, self.disagree]),
                ui.HBox([self.position, self.count, back, forward]),
                self.view,
            ]
        )

        back.on_click(lambda _: self.step(-1))
        forward.on_click(lambda _: self.step(1))
        for control in (self.left, self.right, self.category, self.status, self.disagree):
            control.observe(self._filter, "value")
        self.position.observe(self._draw, "value")
        self._filter()

    def step(self, by: int) -> None:
        """Go forward by this many tasks, or back if it is negative."""
        self.position.value += by

    def _filter(self, change: Any = None) -> None:
        """Finds the tasks that pass the filters, and shows the first."""
        rows = frames.without_texts(self.runs[self.left.value])
        if self.disagree.value:
            right = frames.without_texts(self.runs.get(self.right.value, rows))
            rows = rows[rows.task_id.isin(_disagreements(rows, right))]
        if self.category.value != ALL:
            rows = rows[rows.category == self.category.value]
        if self.status.value != ALL:
            rows = rows[rows.status == self.status.value]
        self.tasks = list(rows.task_id.unique())
        self.count.value = f"of {len(self.tasks):,}"
        self.position.max = max(1, len(self.tasks))
        self.position.value = 1
        self._draw()

    def _draw(self, change: Any = None) -> None:
        """Shows the task at the current position."""
        if not self.tasks:
            self.view.value = markup.render("explore/no_task.html")
            return
        task = self.tasks[self.position.value - 1]
        sides = [self.runs[name] for name in (self.left.value, self.right.value) if name != NO_RUN]
        sides = [rows[rows.task_set == sides[0].task_set.iloc[0]] for rows in sides]
        columns = [column(rows[rows.task_id == task], MOST_CARDS, shown=set()) for rows in sides]
        self.view.value = show.Html(markup.render("explore/columns.html", columns=columns))._repr_html_()

    def _repr_mimebundle_(self, **options: Any) -> Any:
        return self.widget._repr_mimebundle_(**options)


def _disagreements(left: pd.DataFrame, right: pd.DataFrame) -> pd.Index:
    """The ids of the tasks on which two runs end with different scores."""
    ours = final(left).groupby("task_id").score.mean()
    theirs = final(right[right.task_set.isin(left.task_set)]).groupby("task_id").score.mean()
    gaps = (ours - theirs).abs()
    return gaps.index[gaps > TOLERANCE]
