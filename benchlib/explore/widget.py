"""The explorer: a Jupyter widget that finds tasks, and shows each with two runs side by side."""

import contextlib
from collections.abc import Iterator
from typing import Any

import pandas as pd

from benchlib import markup, show
from benchlib.core import BenchlibError, counted, first_few
from benchlib.explore import selection
from benchlib.explore.columns import Column, column, named
from benchlib.explore.controls import NO_RUN, Controls
from benchlib.explore.search import QUESTION, Search
from benchlib.explore.selection import PAGE, Filters

MOST_CARDS = 12  # of one run on one task


class Explorer(Controls):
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
        super().__init__(self._frame, list(self._sides))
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

    @property
    def runs(self) -> dict[str, pd.DataFrame]:
        """Each run's rows, by its name."""
        return {str(name): rows for name, rows in self._frame.groupby("name", sort=False)}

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
        for tile in self.grid.buttons:
            tile.on_click(lambda tile: self._go_on_page(self.grid.buttons.index(tile)))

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
            self.grid.draw(page, run, with_b=self.right.value != NO_RUN, current=place - start)
            self.view.value = self._task(place) if total else markup.part("paragraph", "No task matches.")
        except (
            BenchlibError
        ) as error:  # Jupyter hides what a control raises, and the old task would stay on view
            self.view.value = ""
            self._say(str(error))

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
        return column(pd.concat([rows[is_hit], rows[~is_hit]], ignore_index=True), MOST_CARDS)

    @contextlib.contextmanager
    def _pause(self) -> Iterator[None]:
        """Controls that are set in here cause no filtering and no drawing."""
        self._paused = True
        try:
            yield
        finally:
            self._paused = False
