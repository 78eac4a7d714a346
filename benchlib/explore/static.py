"""The gallery: tasks for a page that has no kernel and runs no script."""

from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from benchlib import files, frames, markup, show
from benchlib.explore.columns import ALL, TOLERANCE, Column, column, final, named

TASK = ["task_set", "task_id"]  # the columns that identify a task


@dataclass(frozen=True)
class Menu:
    """A filter, for the template `explore/gallery.html`."""

    label: str
    options: dict[str, str]  # for each value, the CSS class of whatever has it
    target: str  # a selector of what it hides, where that lacks the chosen class


@dataclass(frozen=True)
class FoldedTask:
    """One task, for the template `explore/gallery.html`."""

    title: str
    css_classes: list[str]
    images: list[bytes]
    columns: list[Column]


def gallery(frame: pd.DataFrame, cards: int = 240) -> show.Html:
    """Show tasks that fold open, filtered by run, category, status or disagreement with CSS alone.

    Args:
        frame: Results, as from `bl.results`.
        cards: About how many samples to show. Their tasks are spread over the categories and outcomes.

    Returns:
        HTML that a notebook displays. Its text is `.markup`.

    Example:
        >>> from benchlib import explore, lessons
        >>> page = explore.gallery(lessons.recorded("256m"), cards=4)
        >>> page.markup.count('<details class="task')
        2
    """
    frame = named(frame)
    light = frames.without_texts(frame)
    outcomes = _outcomes(light)
    most = 6 if frame.run.nunique() <= 2 else 3  # cards of one run on one task
    chosen = _spread(outcomes, _cards_by_task(light, most), cards)
    rows = frame[pd.MultiIndex.from_frame(frame[TASK]).isin(chosen)]
    tasks = [_folded(own, outcomes.disagree[key], most) for key, own in rows.groupby(TASK, sort=False)]
    values = {"menus": _menus(rows), "pairs": _pairs(rows), "tasks": tasks, "total": len(outcomes)}
    return show.Html(markup.render("explore/gallery.html", everything=ALL, **values))


def _outcomes(frame: pd.DataFrame) -> pd.DataFrame:
    """For each task: its `category`, the `status` of its first sample, and whether the runs `disagree`."""
    last_round = final(frame)
    by_run = last_round.groupby([*TASK, "name"], sort=False).score.mean()
    by_task = by_run.groupby(level=TASK, sort=False)
    outcomes = last_round.groupby(TASK, sort=False)[["category", "status"]].first()
    return outcomes.assign(disagree=by_task.max() - by_task.min() > TOLERANCE)


def _cards_by_task(frame: pd.DataFrame, most: int) -> pd.Series:
    """How many cards each task would take."""
    by_run = frame[~frame.carried].groupby([*TASK, "name"]).size()
    return by_run.clip(upper=most).groupby(level=TASK).sum()


def _spread(outcomes: pd.DataFrame, cards_by_task: pd.Series, cards: int) -> pd.Index:
    """The tasks that fit into `cards`, but at least one. Each kind of outcome gets its turn."""
    turns = outcomes.groupby(["category", "status", "disagree"]).cumcount()
    in_turn = turns.sort_values(kind="stable").index
    fitting = int((cards_by_task[in_turn].cumsum() <= cards).sum())
    return in_turn[: max(1, fitting)]


def _css_class(label: str, *values: str) -> str:
    """The class of whatever has this value of a menu. It holds none of the value's own text."""
    return "c" + files.digest([label, *values])[:8]


def _menu(label: str, values: Iterable[str], target: str = ".task") -> Menu:
    """A menu with an option for each value."""
    return Menu(label, {value: _css_class(label, value) for value in values}, target)


def _menus(rows: pd.DataFrame) -> list[Menu]:
    """The filters that make sense for these rows."""
    menus = [_menu("Category", sorted(rows.category.unique())), _menu("Status", sorted(rows.status.unique()))]
    if rows.run.nunique() > 1:
        menus += [_menu("Run", rows.name.unique(), target=":is(.task, .run)"), _menu("Runs", ["disagree"])]
    return menus


def _pairs(rows: pd.DataFrame) -> list[tuple[str, str, str]]:
    """For each run and status: their two classes, and the class of a task on which that run has that status."""
    return [
        (_css_class("Run", name), _css_class("Status", status), _css_class("Both", name, status))
        for name in rows.name.unique()
        for status in rows.status.unique()
    ]


def _folded(rows: pd.DataFrame, disagree: bool, most: int) -> FoldedTask:
    """One task, from its rows in all runs."""
    first = rows.iloc[0]
    css_classes = [_css_class("Category", first.category)]
    css_classes += [_css_class("Status", status) for status in rows.status.unique()]
    css_classes += [_css_class("Run", name) for name in rows.name.unique()]
    pairs = rows[["name", "status"]].drop_duplicates().itertuples(index=False)
    css_classes += [_css_class("Both", name, status) for name, status in pairs]
    if disagree:
        css_classes.append(_css_class("Runs", "disagree"))
    statuses = final(rows).status.value_counts()
    outcome = ", ".join(f"{count} {status}" for status, count in statuses.items())
    stored = frames.stored_task(first.run, first.task_id)
    image_names = stored["images"] if stored else []
    return FoldedTask(
        title=f"{first.task_id} · {first.category} · {outcome}",
        css_classes=css_classes,
        images=[frames.image(first.run, name) for name in image_names],
        columns=[
            column(own, most, shown=set(image_names), css_class=_css_class("Run", str(name)))
            for name, own in rows.groupby("name", sort=False)
        ],
    )
