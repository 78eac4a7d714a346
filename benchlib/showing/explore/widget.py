"""The explorer: a Jupyter widget that finds tasks, and shows each with two runs side by side."""

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import pandas as pd

from benchlib.core import BenchlibError, counted, first_few
from benchlib.files import markup
from benchlib.runs import frames
from benchlib.showing import show, thumbnails
from benchlib.showing.explore import selection
from benchlib.showing.explore.selection import (
    ALL,
    ORDERS,
    PAGE,
    QUESTION,
    SCOPES,
    VERDICTS,
    Filters,
    Search,
    named,
)

SIDE = 240  # pixels
NO_RUN = ""  # B's value for showing A alone
MOST_CARDS = 12  # of one run on one task


class Column(NamedTuple):
    """The cards of one run on one task, for the template `explorer/task.html`."""

    name: str | None  # the run's; None if it does not have the task
    cards: list[show.Html]
    left_out: int  # the number of its rows that have no card


class Explorer:
    """Finds tasks, and shows each with the runs A and B side by side. docs/explorer.md explains the filters.

    Only the tasks on view are read from disk.

    Args:
        frame: Results, as from `bl.results`.

    Attributes:
        tasks: The ids of A's tasks that pass the filters.
        left, right: The menus that choose A and B.
        verdict_a, verdict_b, category, status, disagree, text, scope, order: The filters. Code may set
            their `value`.

    Example:
        >>> from benchlib import explore, lessons
        >>> explorer = explore.Explorer(lessons.recorded("256m"))
        >>> explorer.step(1)
        >>> explorer.tasks[explorer.position.value - 1]
        'w2'
        >>> explorer.text.value = "W2"
        >>> explorer.selection.task_id.unique().tolist()
        ['w2']
    """

    def __init__(self, frame: pd.DataFrame) -> None:
        self._given = frame.copy(deep=False)
        self._frame = named(frame)
        self._sides = selection.sides(self._frame)
        self._search = Search(self._frame)
        self._paused = False
        self.tasks: list[str] = []
        self._make_controls(list(self._sides))
        self._connect()
        self._filter()

    @property
    def selection(self) -> pd.DataFrame:
        """All rows of A and B on the listed tasks, as they stand in the frame that was given."""
        a, b = self._a_and_b()
        listed = a.index[a.task_id.isin(self.tasks)].union(b.index[b.task_id.isin(self.tasks)])
        return self._given.iloc[listed]

    @property
    def outcomes(self) -> pd.DataFrame:
        """A row for each listed task, with the verdicts and scores of A and B."""
        return self._selected.tasks.reset_index()

    def step(self, by: int) -> None:
        """Go forward by this many tasks, or back if it is negative."""
        self.position.value += by

    def open(self, task_id: str) -> None:
        """Go to the task with this id, or with this part of an id. Filters that hide it are cleared."""
        found = selection.matching_ids(self._sides[self.left.value].task_id, task_id)
        if not found:
            others = self._frame.name[self._frame.task_id == task_id.strip()]
            hint = f" Choose {others.iloc[0]} as A." if len(others) else ""
            raise BenchlibError(f"A has no task {task_id!r}.{hint}")
        if len(found) > 1:
            raise BenchlibError(f"{len(found):,} ids hold {task_id!r}: {first_few(found)}")
        is_hidden = found[0] not in self.tasks
        if is_hidden:
            self.clear()
        self._say()
        self.position.value = self.tasks.index(found[0]) + 1
        if is_hidden:
            self._say(f"The filters hid {found[0]}, so they were cleared.")

    def clear(self) -> None:
        """List all of A's tasks again."""
        with self._pause():
            for name, control in self._filter_controls().items():
                control.value = getattr(Filters(), name)
        self._filter()

    def _make_controls(self, sides: Sequence[str]) -> None:
        import ipywidgets as ui  # slow to import, and a report has no need of it

        def menu(description: str, options: Sequence[Any], **more: Any) -> Any:
            return ui.Dropdown(description=description, options=options, layout={"width": "auto"}, **more)

        def box(description: str, placeholder: str) -> Any:
            return ui.Text(description=description, placeholder=placeholder, continuous_update=False)

        def button(description: str) -> Any:
            return ui.Button(description=description, layout={"width": "auto"})

        def line(*children: Any) -> Any:
            return ui.Box(children).add_class("bl-line")

        runs = self._frame.name.unique()
        second = runs[1] if len(runs) > 1 else NO_RUN
        verdicts = [("anything", ALL), *((verdict, verdict) for verdict in VERDICTS)]
        self.left = menu("A", sides)
        self.right = menu("B", [("nothing", NO_RUN), *((side, side) for side in sides)], value=second)
        self.verdict_a, self.verdict_b = menu("A is", verdicts), menu("B is", verdicts)
        self.disagree = ui.Checkbox(description="Disagree", indent=False, layout={"width": "auto"})
        self.category = menu("Category", [ALL, *sorted(self._frame.category.unique())])
        self.status = menu("Status of A", [ALL, *sorted(self._frame.status.unique())])
        self.order = menu("Order", ORDERS)
        self.text, self.scope = box("Search", "plain text, then Enter"), menu("in", list(SCOPES))
        self.jump = box("Go to", "a task's id, then Enter")
        self.position = ui.BoundedIntText(1, min=1, max=1, description="Task", layout={"width": "110px"})
        self.count, self.page = ui.Label(), ui.Label()  # for numbers alone, since a label typesets dollars
        self.message, self.view = ui.HTML(), ui.HTML()
        # A tile is HTML below a clear button, so that a click or a key reaches the kernel with no script of ours.
        self._faces, self._buttons = [ui.HTML() for _ in range(PAGE)], [ui.Button() for _ in range(PAGE)]
        pairs = zip(self._faces, self._buttons, strict=True)
        self._tiles = [ui.Box(pair).add_class("bl-tile") for pair in pairs]
        self._grid = ui.Box().add_class("bl-grid")
        self._clear = button("Clear filters")
        self._page_back, self._page_on = button("Previous page"), button("Next page")
        self._back, self._on = button("Previous"), button("Next")

        self.widget = ui.VBox(
            [
                ui.HTML(markup.render("explorer/style.html"), layout={"display": "none"}),
                line(self.left, self.right),
                line(self.verdict_a, self.verdict_b, self.disagree, self.category, self.status),
                line(line(self.text, self.scope), self.order, self._clear),
                line(line(self._page_back, self._page_on), self.page).add_class("bl-ruled"),
                self._grid,
                line(line(self._back, self._on), line(self.position, self.count), self.jump),
                self.message,
                self.view,
            ]
        ).add_class("bl-explorer")

    def _filter_controls(self) -> dict[str, Any]:
        """The control for each field of `Filters`."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(Filters)}

    def _repr_mimebundle_(self, **options: Any) -> Any:
        return self.widget._repr_mimebundle_(**options)

    def _connect(self) -> None:
        for control in (self.left, self.right, *self._filter_controls().values()):
            control.observe(self._filter, "value")
        self.position.observe(self._draw, "value")
        self.jump.observe(self._jump, "value")
        self._clear.on_click(lambda _: self.clear())
        self._back.on_click(lambda _: self.step(-1))
        self._on.on_click(lambda _: self.step(1))
        self._page_back.on_click(lambda _: self._go_on_page(-PAGE))
        self._page_on.on_click(lambda _: self._go_on_page(PAGE))
        for tile in self._buttons:
            tile.on_click(lambda tile: self._go_on_page(self._buttons.index(tile)))

    def _a_and_b(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The rows of both. B has none if it is nothing, or a run on other tasks, whose ids mean other things."""
        a = self._sides[self.left.value]
        b = self._sides.get(self.right.value, a.head(0))
        return a, b[b.task_set == a.task_set.iloc[0]]

    def _page_start(self) -> int:
        """The place in `tasks` of the first task on the open task's page."""
        return (self.position.value - 1) // PAGE * PAGE

    def _go_on_page(self, place: int) -> None:
        self.position.value = self._page_start() + place + 1

    def _jump(self, change: Any) -> None:
        if not self.jump.value.strip():
            return
        try:
            self.open(self.jump.value)
        except BenchlibError as error:
            self._say(str(error))
        else:
            self.jump.value = ""  # so that the same id can be entered again

    def _say(self, *lines: str) -> None:
        self.message.value = show.notes(lines)._repr_html_() if lines else ""

    def _filter(self, change: Any = None) -> None:
        """Finds the tasks that pass the filters, and shows the first."""
        if self._paused:
            return
        filters = Filters(**{name: control.value for name, control in self._filter_controls().items()})
        self._selected = selection.select(*self._a_and_b(), filters, self._search)
        self.tasks = self._selected.tasks.index.tolist()
        self.count.value = f"of {len(self.tasks):,}"
        with self._pause():
            self.position.value = 1
            self.position.max = max(1, len(self.tasks))
        self._draw()
        if self.right.value == NO_RUN and filters.needs_b:
            self._say("Choose a run as B to compare A with.")

    def _draw(self, change: Any = None) -> None:
        """Shows the task at the current position, and the page of the grid that holds it."""
        if self._paused:
            return
        self._say()
        place, start, total = self.position.value - 1, self._page_start(), len(self.tasks)
        self._back.disabled, self._on.disabled = place == 0, place + 1 >= total
        self._page_back.disabled, self._page_on.disabled = start == 0, start + PAGE >= total
        page = self._selected.tasks.iloc[start : start + PAGE]
        self.page.value = counted(total, "task")
        if total > PAGE:
            self.page.value = f"{start + 1:,} to {start + len(page):,} of {total:,} tasks"
        try:
            run = self._sides[self.left.value].run.iloc[0]
            self._draw_grid(page, run, with_b=self.right.value != NO_RUN, current=place - start)
            self.view.value = self._task(place) if total else markup.part("paragraph", "No task matches.")
        except BenchlibError as error:  # Jupyter would hide it, and the old task would stay on view
            self.view.value = ""
            self._say(str(error))

    def _draw_grid(self, tasks: pd.DataFrame, run: str, with_b: bool, current: int) -> None:
        """Shows these rows of `selection.compared` with the run's pictures, and marks the one at `current`."""
        stored = [frames.stored_task(run, task_id) for task_id in tasks.index]
        images = [task["images"] if task else [] for task in stored]
        paths = {names[0]: frames.image_path(run, names[0]) for names in images if names}
        urls = thumbnails.urls(paths, side=SIDE)
        for place, (task_id, task) in enumerate(tasks.iterrows()):
            names, record = images[place], stored[place]
            face = markup.render(
                "explorer/tile.html",
                task=task,
                url=urls.get(names[0]) if names else None,
                further=len(names) - 1,
                question=next(iter(record["fields"].values()), "") if record else "",
                with_b=with_b,
            )
            self._faces[place].value = markup.Html(face)._repr_html_()
            self._buttons[place].description = f"Open {task_id}"
            self._buttons[place].tooltip = f"{task_id} · {task.category}"
            if place == current:
                self._tiles[place].add_class("bl-current")
            else:
                self._tiles[place].remove_class("bl-current")
        self._grid.children = self._tiles[: len(tasks)]

    def _task(self, place: int) -> str:
        """The markup of one of the listed tasks."""
        task_id = self.tasks[place]
        hits = self._selected.hits[self._selected.hits.task_id == task_id]
        sides = self._a_and_b() if self.right.value != NO_RUN else self._a_and_b()[:1]
        page = markup.render(
            "explorer/task.html",
            task=self._selected.tasks.iloc[place],
            excerpts=self._search.excerpts(hits, self.text.value),
            columns=[self._column(rows[rows.task_id == task_id], hits) for rows in sides],
        )
        return show.Html(page)._repr_html_()

    def _column(self, rows: pd.DataFrame, hits: pd.DataFrame) -> Column:
        """One run's cards. Replies that hold the text come first, so that they are not among those left out."""
        rows = self._frame.loc[rows.index].assign(name=rows.name)
        is_hit = rows.index.isin(hits.index[hits.place != QUESTION])
        rows = pd.concat([rows[is_hit], rows[~is_hit]], ignore_index=True)
        rows = rows[~rows.carried]
        # One of each status first, so that a rare pass is not among those left out.
        turns = rows.groupby("status").cumcount().sort_values(kind="stable")
        picked = rows.loc[turns.index[:MOST_CARDS].sort_values()]
        shown: set[str] = set()  # so that the cards repeat no image
        cards = [show.Html(show.card(row, shown)) for row in picked.to_dict("records")]
        return Column(rows.name.iloc[0] if len(rows) else None, cards, left_out=len(rows) - len(picked))

    @contextlib.contextmanager
    def _pause(self) -> Iterator[None]:
        """Controls that are set in here cause no filtering and no drawing."""
        self._paused = True
        try:
            yield
        finally:
            self._paused = False
