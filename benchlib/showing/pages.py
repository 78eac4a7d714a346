"""A report's files: `report.html` and, if its tasks are too large for one file, further pages beside it."""

import base64
import collections
import contextlib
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
GENERATOR = b'<meta name="generator" content="benchlib'
MAX_PAGE = 20_000_000  # bytes of tasks, with their pictures
HEADING = re.compile(r"<h2>(.*?)</h2>", re.DOTALL)  # only in markup: in a text, `<` is escaped
IMAGE = re.compile(r'<img (?:data-picture|src)="([^"]*)"')
part = functools.partial(markup.part, template="report/body.html")


class Task(NamedTuple):
    """A task in a report's list."""

    anchor: str
    rows: cards.Rows
    card: Html
    outcome: str
    disagree: bool


def write(folder: Path, title: str, body: str, frame: pd.DataFrame | None = None) -> Path:
    """Write a report: the body, and then every task of the results. Returns its path."""
    for path in folder.glob(FURTHER.format("*")):
        with contextlib.suppress(OSError), path.open("rb") as file:
            if path.stem.rpartition("-")[2].isdigit() and GENERATOR in file.read(500):
                path.unlink()
    if frame is None:
        return _write(folder / FILE, title, _with_contents(body), {})

    table = cards.table(frame)
    menus = {name: table[name].unique().tolist() for name in ("name", "category", "status", "task_set")}
    tasks = list(_tasks(table))
    names = (name for task in tasks for name in cards.PICTURE.findall(task.card.markup))
    urls = cards.thumbnails(names, list(table.run.unique()))
    pages, links = _pages(tasks, urls), dict[str, str]()
    if len(pages) > 1:
        unused = (name for name in map(FURTHER.format, itertools.count(1)) if not (folder / name).exists())
        for page, name in zip(pages, unused, strict=False):
            _write(folder / name, title, part("further", title, FILE) + part("tasks", page, menus, {}), urls)
            links |= {task.anchor: name for task in page}
    body = _with_contents(body + part("heading", "Find a task")) + part("tasks", tasks, menus, links)
    return _write(folder / FILE, title, body, urls)


def _tasks(table: pd.DataFrame) -> Iterator[Task]:
    means = table[table.is_last].groupby(["task_set", "task_id", "name"]).score.mean().groupby(level=[0, 1])
    disagree = (means.max() - means.min() > cards.TOLERANCE).to_dict()
    uses = collections.Counter[str]()  # two sets of tasks can share an id
    for rows in cards.by_task(table):
        task_id = rows[0].task_id
        uses[task_id] += 1
        anchor = task_id if uses[task_id] == 1 else f"{task_id} ({uses[task_id]})"
        statuses = collections.Counter(row.status for row in rows if row.is_last)
        outcome = ", ".join(f"{count} {status}" for status, count in statuses.most_common())
        yield Task(anchor, rows, Html(cards.card(rows)), outcome, disagree[rows[0].task_set, task_id])


def _pages(tasks: Sequence[Task], urls: Mapping[str, str]) -> list[list[Task]]:
    pages, size, uncounted = collections.defaultdict(list), 0, dict(urls)
    for task in tasks:
        pages[size // MAX_PAGE].append(task)
        size += len(task.card.markup)
        size += sum(len(uncounted.pop(name, "")) for name in cards.PICTURE.findall(task.card.markup))
    return list(pages.values())


def _with_contents(body: str) -> str:
    """The body with links to its sections: below its first screen, or else in front of the first of them."""
    headings = [Html(re.sub("<[^>]*>", "", heading)) for heading in HEADING.findall(body)]
    numbers = itertools.count(1)
    body = HEADING.sub(lambda found: f'<h2 id="section-{next(numbers)}">{found[1]}</h2>', body)
    place = "<!-- contents -->" if "<!-- contents -->" in body else '<h2 id="section-1">'
    return body.replace(place, part("contents", headings) + place, 1)


def _write(path: Path, title: str, body: str, urls: Mapping[str, str]) -> Path:
    """A page stores each picture once: one that it repeats comes from its style sheet."""
    uses = collections.Counter(urls.get(name, name) for name in IMAGE.findall(body))
    repeated = [url for url, count in uses.items() if count > 1 and url.startswith("data:")]
    tags = {url: f'<img src="{url}"' for url in uses}
    tags |= {url: f'<img class="picture-{number}"' for number, url in enumerate(repeated)}
    body = IMAGE.sub(lambda found: tags[urls.get(found[1], found[1])], body)
    script = markup.render("report/report.js")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    files.write(
        path, part("page", title, Html(body), repeated, Html(script), digest).encode(errors="replace")
    )
    return path
