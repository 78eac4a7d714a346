"""A report's files: `report.html` and, if its tasks are too large for one file, further pages beside it."""

import base64
import collections
import functools
import hashlib
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from benchlib import files
from benchlib.files import markup
from benchlib.files.markup import Html
from benchlib.showing import cards

FILE, FURTHER = "report.html", "report-tasks-{}.html"
MAX_PAGE = 20_000_000  # bytes of tasks, with their pictures
HEADING = re.compile(r"<h2>(.*?)</h2>", re.DOTALL)  # only in markup: in a text, `<` is escaped
part = functools.partial(markup.part, template="report/body.html")


class Task(NamedTuple):
    """A task in a report's list."""

    rows: cards.Rows
    card: Html
    outcome: str
    disagree: bool


def write(folder: Path, title: str, body: str, frame: pd.DataFrame | None = None) -> Path:
    """Write a report: the body, and then every task of the results. Returns its path."""
    for path in folder.glob(FURTHER.format("[0-9]*")):
        path.unlink()
    if frame is None:
        return _write(folder / FILE, title, _with_contents(body), {})

    table = cards.table(frame)
    menus = {name: list(table[name].unique()) for name in ("name", "category", "status", "task_set")}
    tasks = list(_tasks(table))
    urls = cards.thumbnails(cards.PICTURE.findall("".join(task.card.markup for task in tasks)), table)
    pages = _pages(tasks, urls)
    for name, page in pages.items() if len(pages) > 1 else ():
        _write(folder / name, title, part("further", title, FILE) + part("tasks", {name: page}, menus), urls)
    body = _with_contents(body + part("heading", "Find a task")) + part("tasks", pages, menus)
    return _write(folder / FILE, title, body, urls)


def _tasks(table: pd.DataFrame) -> Iterator[Task]:
    means = table[table.is_last].groupby(["task_set", "task_id", "name"]).score.mean().groupby(level=[0, 1])
    disagree = (means.max() - means.min() > cards.TOLERANCE).to_dict()
    for rows in cards.by_task(table):
        statuses = collections.Counter({(row.name, row.sample): row.status for row in rows}.values())
        outcome = ", ".join(f"{count} {status}" for status, count in statuses.most_common())
        yield Task(rows, cards.card(rows), outcome, disagree[rows[0].task_set, rows[0].task_id])


def _pages(tasks: Sequence[Task], urls: Mapping[str, str]) -> dict[str, list[Task]]:
    """The tasks, by the file that they get if one is too few."""
    pages, size, uncounted = collections.defaultdict(list), 0, dict(urls)
    for task in tasks:
        pages[FURTHER.format(1 + size // MAX_PAGE)].append(task)
        size += len(task.card.markup)
        size += sum(len(uncounted.pop(name, "")) for name in cards.PICTURE.findall(task.card.markup))
    return pages


def _with_contents(body: str) -> str:
    """The body with links to its sections: below its first screen, or else in front of the first of them."""
    headings, numbers = map(Html, HEADING.findall(body)), itertools.count(1)
    body = HEADING.sub(lambda found: f'<h2 id="section-{next(numbers)}">{found[1]}</h2>', body)
    place = "<!-- contents -->" if "<!-- contents -->" in body else '<h2 id="section-1">'
    return body.replace(place, part("contents", headings) + place, 1)


def _write(path: Path, title: str, body: str, urls: Mapping[str, str]) -> Path:
    """A page stores each picture once: one that it repeats comes from its style sheet."""
    uses = collections.Counter(cards.PICTURE.findall(body))
    repeated = {name: urls[name] for name, count in uses.items() if count > 1}
    tags = {name: f'<img src="{urls[name]}"' for name in uses.keys() - repeated}
    body = cards.PICTURE.sub(lambda found: tags.get(found[1], found[0]), body)
    script = markup.render("report/report.js")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    page = part("page", title, Html(body), repeated, Html(script), digest)
    files.write(path, page.encode(errors="replace"))
    return path
