"""A report's files: `report.html` and, if its tasks are too large for one file, further pages beside it."""

import base64
import contextlib
import hashlib
import itertools
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from benchlib import files
from benchlib.files import markup
from benchlib.showing.explore import listing

FILE = "report.html"
FURTHER = "report-tasks-{}.html"
PAGE = "notebook/report.html"  # the template of each
BODY = "report/body.html"
GENERATOR = b'<meta name="generator" content="benchlib'
HEADING = re.compile(r"<h2>(.*?)</h2>", re.DOTALL)  # only in markup: in a text, `<` is escaped
CONTENTS = "<!-- contents -->"
TAG = re.compile(r"<[^>]*>")


class Tasks(NamedTuple):
    """A report's last section."""

    section: markup.Html
    pictures: Mapping[str, str]  # the data URL for each name
    further: list[str]  # the files that it links


def _is_ours(path: Path) -> bool:
    with contextlib.suppress(OSError), path.open("rb") as file:
        return GENERATOR in file.read(500)
    return False


def write(folder: Path, title: str, body: str, tasks: Tasks | None, cost: str) -> Path:
    """Write the body, with its contents, and then the cost and the tasks."""
    pictures, further = (tasks.pictures, tasks.further) if tasks else ({}, [])
    if tasks:
        body = _with_contents(body + markup.part("ending", cost, template=BODY)) + tasks.section.markup
    else:
        body = _with_contents(body)
    page = _page(title, body, pictures, has_tasks=tasks is not None)
    files.write(folder / FILE, page)
    for path in folder.glob(FURTHER.format("*")):
        is_ours = path.stem.rpartition("-")[2].isdigit() and _is_ours(path)
        if is_ours and path.name not in further:
            path.unlink()
    return folder / FILE


def lay_out(tasks: listing.Listing, folder: Path, title: str) -> Tasks:
    """The tasks for the report itself. If they are too large, this writes them to further pages."""
    if len(tasks.first_pages) == 1:
        [page] = tasks.first_pages
        return Tasks(tasks.section(page.tasks), page.pictures, [])

    lines, links = [], {}
    names = map(FURTHER.format, itertools.count(1))
    unused = (name for name in names if not (folder / name).exists() or _is_ours(folder / name))
    for number, page in enumerate(itertools.chain(tasks.first_pages, tasks.later_pages), 1):
        name, heading = next(unused), f"{title}: page {number}"
        body = markup.part("further_page", heading, FILE, tasks.section(page.tasks), template=BODY)
        files.write(folder / name, _page(heading, body, page.pictures, has_tasks=True))
        lines += tasks.lines(page, name)
        links[name] = f"Page {number}"
    return Tasks(tasks.section(lines, list(links.items())), {}, list(links))


def _with_contents(body: str) -> str:
    """The body with links to its sections: below its first screen, or else in front of the first of them."""
    headings = [markup.Html(TAG.sub("", heading)) for heading in HEADING.findall(body)]
    numbers = itertools.count(1)
    body = HEADING.sub(lambda found: f'<h2 id="section-{next(numbers)}">{found[1]}</h2>', body)
    place = CONTENTS if CONTENTS in body else '<h2 id="section-1">'
    return body.replace(place, markup.part("contents", headings, template=BODY) + place, 1)


def _page(title: str, body: str, pictures: Mapping[str, str], has_tasks: bool) -> bytes:
    body, repeated = listing.fill_in(body, pictures)
    script = markup.render("report/report.js")
    page = markup.render(
        PAGE,
        title=title,
        body=markup.Html(body),
        repeated=repeated,
        has_tasks=has_tasks,
        script=markup.Html(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return page.encode(errors="replace")
