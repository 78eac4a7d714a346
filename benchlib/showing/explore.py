"""The explorer: a Jupyter widget that finds tasks, and shows each with two runs, A and B, side by side."""

import functools
import re
from collections.abc import Sequence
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
QUESTION, REPLY_A, REPLY_B = "the question", "A's reply", "B's reply"
SCOPES = {"questions and replies": [QUESTION, REPLY_A, REPLY_B], "questions": [QUESTION]}
SCOPES |= {"replies": [REPLY_A, REPLY_B], "A's replies": [REPLY_A], "B's replies": [REPLY_B]}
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
        self._sides: dict[Any, pd.DataFrame] = {}  # each run, and each setting of a run that has several
        for name, rows in self._table.drop(columns=cards.OF_REPLY).groupby("run_name", sort=False):
            self._sides[name] = rows
            if rows.name.nunique() > 1:
                self._sides |= dict(list(rows.groupby("name", sort=False)))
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
        ids, wanted = self._sides[self.left.value].task_id.unique(), task_id.strip().lower()
        found = [one for one in ids if one == task_id] or [one for one in ids if one.lower() == wanted]
        found = found or [one for one in ids if wanted in one.lower()]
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
        runs = [*self._table.run_name.unique(), NO_RUN]
        self.left = _menu("A", list(self._sides))
        self.right = _menu("B", [("nothing", NO_RUN), *((side, side) for side in self._sides)], value=runs[1])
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
            self.message.value = _html(markup.part("notes", [str(error)]))

    def _a_and_b(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The rows of both. B has none if it is nothing, or a run on other tasks, whose ids mean other things."""
        a = self._sides[self.left.value]
        b = self._sides.get(self.right.value, a.head(0))
        return a, b[b.task_set == a.task_set.iloc[0]]

    def _filter(self, change: Any = None) -> None:
        """List the tasks that pass the filters. With another A or B, the open task stays open."""
        a, b = self._a_and_b()
        tasks = a.groupby("task_id", sort=False)[["category"]].first()
        tasks = tasks.join(_outcomes(a).add_suffix("_a")).join(_outcomes(b).add_suffix("_b"))
        tasks["lead"] = tasks.score_a - tasks.score_b
        for column in ("category", "verdict_a", "verdict_b"):
            if (wanted := getattr(self, column).value) != ALL:
                tasks = tasks[tasks[column] == wanted]
        if self.disagree.value:
            tasks = tasks[tasks.lead.abs() > cards.TOLERANCE]
        if self.status.value != ALL:
            a = a[a.status == self.status.value]  # so the text, too, must be in a reply of this status
        self._hits = self._search(a, b)
        tasks = tasks[tasks.index.isin(a.task_id.unique())]
        if self.text.value.strip():
            tasks = tasks[tasks.index.isin(self._hits.task_id.unique())]
        if self.order.value != ORDERS[0]:
            tasks = tasks.sort_values("lead", ascending=self.order.value == ORDERS[2], kind="stable")

        stays = self.tasks and change and change.owner in (self.left, self.right)
        current = self.tasks[self.position.value - 1] if stays else None
        self.tasks, self.outcomes = tasks.index.tolist(), tasks.reset_index()
        self.count.value, self.position.max = f"of {counted(len(tasks), 'task')}", max(1, len(tasks))
        self.position.value = self.tasks.index(current) + 1 if current in self.tasks else 1
        self._draw()

    def _search(self, a: pd.DataFrame, b: pd.DataFrame) -> pd.DataFrame:
        """The `task_id`, `place` and `column` of each text of A and B that holds the phrase, by its row."""
        hits, pattern = [a.head(0)[["task_id"]].assign(place="", column="")], cards.pattern(self.text.value)
        for place in SCOPES[self.scope.value] if self.text.value.strip() else ():
            rows = {QUESTION: a.drop_duplicates("task_id"), REPLY_A: a, REPLY_B: b}[place]
            for column in cards.OF_QUESTION if place == QUESTION else cards.OF_REPLY:
                holds = self._table[column].loc[rows.index].str.contains(pattern)
                hits.append(rows.loc[holds, ["task_id"]].assign(place=place, column=column))
        return pd.concat(hits)

    def _draw(self, change: Any = None) -> None:
        """Show the task at the current position, and the page of the grid that holds it."""
        place, with_b = self.position.value - 1, self.right.value != NO_RUN
        a = self._sides[self.left.value].drop_duplicates("task_id").set_index("task_id")
        page = self.outcomes.iloc[place - place % PAGE :].head(PAGE)
        page = page.join(a[["question", "images"]], on="task_id")
        urls = cards.thumbnails([names[0] for names in page.images if names], list(self._table.run.unique()))
        for tile, task in zip(self._tiles, page.itertuples(), strict=False):
            tile.children[0].value = _html(part("tile", task, urls, with_b, task.Index == place))
            tile.children[1].tooltip = f"{task.task_id} · {task.category}"
        self._grid.children = self._tiles[: len(page)]
        task = _html(self._task(page.loc[place], with_b)) if self.tasks else part("nothing", with_b)
        self.view.value, self.message.value = task, ""

    def _task(self, task: pd.Series, with_b: bool) -> str:
        """The verdicts, what the search has found, and the card."""
        hits = self._hits[self._hits.task_id == task.task_id]
        pattern, excerpts = re.compile(cards.pattern(self.text.value)), {}
        for row, _, place, column in hits.drop_duplicates("place").itertuples():
            excerpts[place] = pattern.search(self._table.at[row, column])
        sides = [rows[rows.task_id == task.task_id] for rows in self._a_and_b()]
        picked = [self._table.loc[_picked(rows, hits.index[hits.place != QUESTION])] for rows in sides]
        rows = pd.concat(own.assign(name=f"{'AB'[n]}: " + own.name, number=n) for n, own in enumerate(picked))
        left_out = sum(map(len, sides)) - len(rows)
        return part("task", task, with_b, excerpts, cards.shown(rows.reset_index(drop=True)), left_out)


def _outcomes(rows: pd.DataFrame) -> pd.DataFrame:
    """Each task's `verdict`, mean `score` and number of `unmeasured` samples, after each sample's last round."""
    scores = rows[rows.is_last].groupby("task_id").score
    unmeasured = scores.size() - scores.count()
    verdict = np.select([unmeasured > 0, scores.min() == 1, scores.max() == 0], VERDICTS[:3], VERDICTS[3])
    return pd.DataFrame({"verdict": verdict, "score": scores.mean(), "unmeasured": unmeasured})


def _picked(rows: pd.DataFrame, hits: pd.Index) -> pd.Index:
    """The samples to show: those that hold the text first, and each status in turn, so that a rare pass shows."""
    ranks = pd.DataFrame({"other": ~rows.index.isin(hits), "turn": rows.groupby("status").cumcount()})
    ranks = ranks.assign(carried=rows.carried).sort_values(["carried", "other", "turn"], kind="stable")
    return ranks.index[:MAX_SAMPLES].sort_values()


def _menu(description: str, options: Sequence[Any], **more: Any) -> Any:
    return ui.Dropdown(description=description, options=options, layout={"width": "auto"}, **more)


def _button(description: str, action: Any, *arguments: Any) -> Any:
    button = ui.Button(description=description)
    button.on_click(lambda _: action(*arguments))
    return button


def _html(text: str) -> str:
    return markup.Html(text)._repr_html_()
