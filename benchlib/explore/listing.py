"""A report's list of tasks: as markup, and cut into pages that a browser opens quickly."""

import collections
import functools
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from benchlib import markup, thumbnails
from benchlib.explore import catalog

TEMPLATE = "report/tasks.html"
LARGEST_PAGE = 20_000_000  # bytes of tasks, with their pictures
BATCH = 200  # tasks whose thumbnails are made together
PICTURE = re.compile(r'<img data-picture="(?P<name>[^"]*)"(?: src="(?P<url>[^"]*)")?')


@dataclass
class Page:
    """Some tasks that follow one another."""

    anchors: list[str] = field(default_factory=list)
    entries: list[catalog.Entry] = field(default_factory=list)
    tasks: list[markup.Html] = field(default_factory=list)  # their pictures are named, but not filled in
    pictures: dict[str, str] = field(default_factory=dict)  # the data URL for each name
    size: int = 0


class Listing:
    """The tasks of some results, and the values that its menus offer."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.entries = catalog.entries(frame)
        runs = dict.fromkeys(verdict.name for entry in self.entries for verdict in entry.verdicts)
        self.runs = {name: number for number, name in enumerate(runs)}
        self.statuses = sorted(frame.status.unique())
        self.categories = sorted({str(entry.category) for entry in self.entries})
        self.has_sets = len({entry.task_set for entry in self.entries}) > 1
        self.has_samples = bool(frame["sample"].max() > 0)
        self.has_rounds = bool(frame["round"].max() > 0)
        self.opening = functools.cache(self._opening)
        # Two pages tell whether one is enough. The others are made one by one, since they can fill the memory.
        self.later_pages = self._pages()
        self.first_pages = list(itertools.islice(self.later_pages, 2))

    def _opening(self, verdict: catalog.Verdict) -> markup.Html:
        """A sample's markup, up to its reply. Making it once for each verdict saves much of a large report's time."""
        return markup.Html(markup.part("opening", self, verdict, template=TEMPLATE))

    def _pages(self) -> Iterator[Page]:
        """Every task once, on as few pages as hold them."""
        page = Page()
        uses: collections.Counter[str] = collections.Counter()  # two sets of tasks can share an id
        for entry, pictures in self._with_pictures():
            uses[entry.id] += 1
            anchor = entry.id if uses[entry.id] == 1 else f"{entry.id} ({uses[entry.id]})"
            task = markup.part("task", self, entry, anchor, template=TEMPLATE)
            size = len(task.encode(errors="replace"))
            if page.tasks and page.size + size + _new_bytes(pictures, page) > LARGEST_PAGE:
                yield page
                page = Page()
            page.size += size + _new_bytes(pictures, page)
            page.anchors.append(anchor)
            page.entries.append(entry)
            page.tasks.append(markup.Html(task))
            page.pictures.update(pictures)
        yield page

    def _with_pictures(self) -> Iterator[tuple[catalog.Entry, dict[str, str]]]:
        for start in range(0, len(self.entries), BATCH):
            batch = self.entries[start : start + BATCH]
            urls = thumbnails.urls({name: path for entry in batch for name, path in entry.files.items()})
            for entry in batch:
                yield entry, {name: urls[name] for name in entry.files if name in urls}

    def lines(self, page: Page, file: str) -> list[markup.Html]:
        """For each task of a page that is stored as `file`, a line that links to it."""
        return [
            markup.Html(markup.part("line", self, entry, anchor, file, template=TEMPLATE))
            for entry, anchor in zip(page.entries, page.anchors, strict=True)
        ]

    def section(self, tasks: Sequence[markup.Html], links: Sequence[tuple[str, str]] = ()) -> markup.Html:
        """Tasks or their lines, below the search and the filters. `links` are the pages' files and titles."""
        return markup.Html(markup.part("section", self, tasks, links, template=TEMPLATE))


def _new_bytes(pictures: Mapping[str, str], page: Page) -> int:
    return sum(len(url) for name, url in pictures.items() if name not in page.pictures)


def fill_in(body: str, pictures: Mapping[str, str]) -> tuple[str, list[str]]:
    """The markup with each picture stored once, and the data URLs of those that it shows several times.

    Those have the class `picture-N`, by their place in that list, for a style sheet to fill in.
    """
    urls = dict(pictures)
    uses: collections.Counter[str] = collections.Counter()
    for found in PICTURE.finditer(body):
        name = found["name"]
        uses[name] += 1
        if found["url"]:  # a card brings a copy of its own; the larger one is the sharper
            urls[name] = max(found["url"], urls.get(name, ""), key=len)
    repeated = [name for name, count in uses.items() if count > 1 and name in urls]
    numbers = {name: number for number, name in enumerate(repeated)}

    def start_of_tag(found: re.Match[str]) -> str:
        name = found["name"]
        if name in numbers:
            return f'<img class="picture-{numbers[name]}"'
        return f'<img src="{urls[name]}"' if name in urls else "<img"

    return PICTURE.sub(start_of_tag, body), [urls[name] for name in repeated]
