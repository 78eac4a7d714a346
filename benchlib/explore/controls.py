"""The explorer's controls: what they offer, and where they stand. `widget` says what they do."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import pandas as pd

from benchlib import markup
from benchlib.explore.columns import ALL
from benchlib.explore.search import SCOPES
from benchlib.explore.selection import ORDERS, VERDICTS, Filters

NO_RUN = ""  # B's value for showing A alone


class Controls:
    """The controls for a named frame, whose `sides` can be chosen as A and B."""

    def __init__(self, frame: pd.DataFrame, sides: Sequence[str]) -> None:
        import ipywidgets as ui  # slow to import, and a report has no need of it

        from benchlib.explore.grid import Grid

        def menu(description: str, options: Sequence[Any], **more: Any) -> Any:
            return ui.Dropdown(description=description, options=options, layout={"width": "auto"}, **more)

        def box(description: str, placeholder: str) -> Any:
            return ui.Text(description=description, placeholder=placeholder, continuous_update=False)

        def button(description: str) -> Any:
            return ui.Button(description=description, layout={"width": "auto"})

        def line(*children: Any) -> Any:
            return ui.Box(children).add_class("bl-line")

        runs = frame.name.unique()
        second = runs[1] if len(runs) > 1 else NO_RUN
        verdicts = [("anything", ALL), *((verdict, verdict) for verdict in VERDICTS)]
        self.left = menu("A", sides)
        self.right = menu("B", [("nothing", NO_RUN), *((side, side) for side in sides)], value=second)
        self.verdict_a, self.verdict_b = menu("A is", verdicts), menu("B is", verdicts)
        self.disagree = ui.Checkbox(description="Disagree", indent=False, layout={"width": "auto"})
        self.category = menu("Category", [ALL, *sorted(frame.category.unique())])
        self.status = menu("Status of A", [ALL, *sorted(frame.status.unique())])
        self.order = menu("Order", ORDERS)
        self.text, self.scope = box("Search", "plain text, then Enter"), menu("in", list(SCOPES))
        self.jump = box("Go to", "a task's id, then Enter")
        self.position = ui.BoundedIntText(1, min=1, max=1, description="Task", layout={"width": "110px"})
        self.count, self.page = ui.Label(), ui.Label()  # for numbers alone, since a label typesets dollars
        self.message, self.view = ui.HTML(), ui.HTML()
        self.grid = Grid()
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
                self.grid.widget,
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
