"""The explorer: a Jupyter widget that finds tasks, and shows each with two runs, A and B, side by side."""

import functools
import re
from typing import Any

import ipywidgets as ui
import numpy as np
import pandas as pd

from benchlib.core import BenchlibError, counted, first_few
from benchlib.files import markup
from benchlib.showing import cards

ALL, NO_RUN = "all", ""
VERDICTS = ["not measured", "right", "wrong", "partly right"]
ORDERS = ["as run", "A ahead first", "B ahead first"]
SCOPES = {  # the columns that are searched, of A and of B
    "questions and replies": (cards.OF_REPLY + cards.OF_QUESTION, cards.OF_REPLY),
    "questions": (cards.OF_QUESTION, []),
    "replies": (cards.OF_REPLY, cards.OF_REPLY),
    "A's replies": (cards.OF_REPLY, []),
    "B's replies": ([], cards.OF_REPLY),
}
PAGE = 12  # tasks in the grid; they fill rows of 2, 3, 4 or 6
MAX_SAMPLES = 12  # of one run on a card
part = functools.partial(markup.part, template="explorer.html")


class Explorer:
    """Finds tasks, and shows each with the runs A and B side by side. docs/reports.md explains the filters.

    Args:
        frame: Results, as from `bl.results`.

    Attributes:
        tasks: The ids of A's tasks that pass the filters.
        outcomes: A row for each of those, with the verdicts and scores of A and B, and A's `lead`.
        left, right: The menus that choose A and B.
        verdict_a, verdict_b, disagree, category, status, text, scope, order: The filters. Set their `value`.

    Example:
        >>> from benchlib import explore, lessons
        >>> explorer = explore.Explorer(lessons.recorded("256m"))
        >>> explorer.text.value = "W2"
        >>> explorer.selection.task_id.unique().tolist()
        ['w2']
    """

    def __init__(self, frame: pd.DataFrame) -> None:
        if frame.empty:
            raise BenchlibError("There are no rows to show.")
        self._given, self._table = frame.copy(deep=False), cards.table(frame)
        brief = self._table.drop(columns=cards.OF_REPLY)
        runs, settings = brief.groupby("run_name", sort=False), brief.groupby("name", sort=False)
        self._sides = dict([*runs, *settings])
        self.tasks: list[str] = []
        self._make_filters()
        self._make_view()
        self._filter()

    @property
    def selection(self) -> pd.DataFrame:
        """All rows of A and B on the listed tasks, as they stand in the frame that was given."""
        a, b = (rows.index[rows.task_id.isin(self.tasks)] for rows in self._a_and_b())
        return self._given.iloc[a.union(b)]

    def step(self, by: int) -> None:
        """Go forward by this many tasks, or back if it is negative."""
        self.position.value += by

    def open(self, task_id: str) -> None:
        """Go to the task with this id, or with this part of an id. Filters that hide it are cleared."""
        ids = list(self._sides[self.left.value].task_id.unique())
        holders = [one for one in ids if task_id.strip().lower() in one.lower()]
        found = [task_id] if task_id in ids else holders
        if len(found) != 1:
            many = f"{len(found):,} ids hold {task_id!r}: {first_few(found)}"
            raise BenchlibError(many if found else f"A has no task {task_id!r}.")
        if found[0] not in self.tasks:
            self.clear()
        self.position.value = self.tasks.index(found[0]) + 1

    def clear(self) -> None:
        """List all of A's tasks again."""
        for control, value in self._defaults.items():
            control.value = value

    def _repr_mimebundle_(self, **options: Any) -> Any:
        return self.widget._repr_mimebundle_(**options)

    def _make_filters(self) -> None:
        sides = [("nothing", NO_RUN), *((side, side) for side in self._sides)]
        self.left, self.right = _menu("A", list(self._sides)), _menu("B", sides)
        self.right.index = 2 if self._table.run_name.nunique() > 1 else 0
        self.verdict_a, self.verdict_b = _menu("A is", [ALL, *VERDICTS]), _menu("B is", [ALL, *VERDICTS])
        self.disagree = ui.Checkbox(description="Disagree", indent=False, layout={"width": "auto"})
        self.category = _menu("Category", [ALL, *sorted(self._table.category.unique())])
        self.status = _menu("Status of A", [ALL, *sorted(self._table.status.unique())])
        self.text = ui.Text(description="Search", placeholder="a phrase, then Enter", continuous_update=False)
        self.scope, self.order = _menu("in", list(SCOPES)), _menu("Order", ORDERS)
        filters = [self.verdict_a, self.verdict_b, self.disagree, self.category, self.status]
        self._defaults = {control: control.value for control in [*filters, self.text, self.scope, self.order]}
        for control in (self.left, self.right, *self._defaults):
            control.observe(self._filter, "value")

    def _make_view(self) -> None:
        self.jump = ui.Text(description="Go to", placeholder="an id, then Enter", continuous_update=False)
        self.jump.observe(self._jump, "value")
        self.position = ui.BoundedIntText(1, min=1, max=1, description="Task", layout={"width": "110px"})
        self.position.observe(self._draw, "value")
        self.count, self.message, self.view = ui.Label(), ui.HTML(), ui.HTML()
        # A tile is HTML below a clear button, so that a click or a key reaches the kernel with no script of ours.
        buttons = [_button("Open", self._open_tile, place) for place in range(PAGE)]
        self._tiles = [ui.Box([ui.HTML(), button]).add_class("bl-tile") for button in buttons]
        self._grid = ui.Box().add_class("bl-grid")
        steps = {"Previous page": -PAGE, "Previous": -1, "Next": 1, "Next page": PAGE}
        moves = [_button(text, self.step, by) for text, by in steps.items()]
        lines = [
            [self.left, self.right],
            [*self._defaults, _button("Clear filters", self.clear)],
            [*moves, self.position, self.count, self.jump],
        ]
        controls = [ui.Box(line).add_class("bl-line") for line in lines]
        style = ui.HTML(part("style"), layout={"display": "none"})
        self.widget = ui.VBox([style, *controls, self.message, self._grid, self.view])
        self.widget.add_class("bl-explorer")

    def _open_tile(self, place: int) -> None:
        self.step(place - (self.position.value - 1) % PAGE)

    def _jump(self, change: Any) -> None:
        try:
            if self.jump.value.strip():
                self.open(self.jump.value)
            self.jump.value = self.message.value = ""  # so that the same id can be entered again
        except BenchlibError as error:
            self.message.value = _html("message", error)

    def _a_and_b(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The rows of both. B has none if it is nothing, or a run on other tasks, whose ids mean other things."""
        a = self._sides[self.left.value]
        b = self._sides.get(self.right.value, a.head(0))
        return a, b[b.task_set == a.task_set.iloc[0]]

    def _filter(self, change: Any = None) -> None:
        """List the tasks that pass the filters. With another A or B, the open task stays open."""
        a, b = self._a_and_b()
        tasks = _outcomes(a).add_suffix("_a").join(_outcomes(b).add_suffix("_b"))
        tasks["lead"] = tasks.score_a - tasks.score_b
        tasks = _only(tasks, verdict_a=self.verdict_a, verdict_b=self.verdict_b)
        a = _only(a, category=self.category, status=self.status)
        self._hits = self._search(a, b)  # so a phrase must be in a reply of that status
        tasks = tasks[tasks.index.isin(a.task_id.unique())]
        if self.text.value.strip():
            tasks = tasks[tasks.index.isin(self._table.task_id[self._hits.index].unique())]
        if self.disagree.value:
            tasks = tasks[tasks.lead.abs() > cards.TOLERANCE]
        if self.order.index:
            tasks = tasks.sort_values("lead", ascending=self.order.value == "B ahead first", kind="stable")

        stays = self.tasks and change and change.owner in (self.left, self.right)
        current = self.tasks[self.position.value - 1] if stays else None
        self.tasks, self.outcomes = list(tasks.index), tasks.reset_index()
        self.count.value, self.position.max = f"of {counted(len(tasks), 'task')}", max(1, len(tasks))
        self.position.value = self.tasks.index(current) + 1 if current in self.tasks else 1
        self._draw()

    def _search(self, *sides: pd.DataFrame) -> pd.Series:
        """The texts of A and B that hold the phrase, by their rows."""
        hits = [pd.Series()]
        for rows, columns in zip(sides, SCOPES[self.scope.value], strict=True):
            for column in columns if self.text.value.strip() else ():
                texts = self._table[column][rows.index]
                hits.append(texts[texts.str.contains(cards.pattern(self.text.value))].astype(object))
        return pd.concat(hits)

    def _draw(self, change: Any = None) -> None:
        """Show the task at the current position, and the page of the grid that holds it."""
        place, with_b = self.position.value - 1, self.right.value != NO_RUN
        asked = self._sides[self.left.value].drop_duplicates("task_id").set_index("task_id")
        page = self.outcomes.iloc[place - place % PAGE :].head(PAGE).join(asked, on="task_id")
        urls = cards.thumbnails([names[0] for names in page.images if names], asked)
        for tile, task in zip(self._tiles, page.itertuples(), strict=False):
            face, button = tile.children
            face.value, button.tooltip = _html("tile", task, urls, with_b, task.Index == place), task.task_id
        self._grid.children = self._tiles[: len(page)]
        self.view.value = self._task(page.loc[place], with_b) if self.tasks else part("nothing", with_b)

    def _task(self, task: pd.Series, with_b: bool) -> str:
        """The verdicts, what the search has found, and the card."""
        a, b = (rows[rows.task_id == task.task_id] for rows in self._a_and_b())
        hits = self._hits[self._hits.index.isin(a.index.union(b.index))]
        found = len(hits) and re.search(cards.pattern(self.text.value), hits.iloc[0])
        picked = {"A: ": self._table.loc[_picked(a, hits)], "B: ": self._table.loc[_picked(b, hits)]}
        rows = pd.concat(own.assign(name=side + own.name) for side, own in picked.items())
        return _html("task", task, with_b, found, cards.shown(rows), len(a) + len(b) - len(rows))


def _only(rows: pd.DataFrame, **menus: Any) -> pd.DataFrame:
    """The rows that have, in each of these columns, what its menu asks for."""
    for column, menu in menus.items():
        rows = rows if menu.value == ALL else rows[rows[column] == menu.value]
    return rows


def _outcomes(rows: pd.DataFrame) -> pd.DataFrame:
    """Each task's `verdict`, mean `score` and number of `unmeasured` samples, after each sample's last round."""
    scores = rows[rows.is_last].groupby("task_id", sort=False).score
    unmeasured = scores.size() - scores.count()
    verdict = np.select([unmeasured > 0, scores.min() == 1, scores.max() == 0], VERDICTS[:3], VERDICTS[3])
    return pd.DataFrame({"verdict": verdict, "score": scores.mean(), "unmeasured": unmeasured})


def _picked(rows: pd.DataFrame, hits: pd.Series) -> pd.Index:
    """The samples to show: those that hold the text first, and each status in turn, so that a rare pass shows."""
    rows = rows.join(-hits.index.value_counts()).assign(turn=rows.groupby("status").cumcount())
    return rows.sort_values(["carried", "count", "turn"]).index[:MAX_SAMPLES].sort_values()


def _menu(description: str, options: list[Any]) -> Any:
    return ui.Dropdown(description=description, options=options, layout={"width": "auto"})


def _button(description: str, action: Any, *arguments: Any) -> Any:
    button = ui.Button(description=description)
    button.on_click(lambda _: action(*arguments))
    return button


def _html(macro: str, *arguments: Any) -> str:
    return markup.Html(part(macro, *arguments))._repr_html_()
