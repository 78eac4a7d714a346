"""A report's list of tasks, with each run's samples: as plain objects, as markup, and cut into pages.

It reads each run's records once and the frame column by column, since there can be very many samples.
"""

import collections
import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from benchlib.files import markup
from benchlib.runs import frames
from benchlib.runs.frames import Call, StoredTask
from benchlib.showing import show, thumbnails
from benchlib.showing.explore.selection import TOLERANCE, named

TEMPLATE = "report/tasks.html"
LARGEST_PAGE = 20_000_000  # bytes of tasks, with their pictures
BATCH = 200  # tasks whose thumbnails are made together
PICTURE = re.compile(r'<img data-picture="(?P<name>[^"]*)"(?: src="(?P<url>[^"]*)")?')


class Request(NamedTuple):
    """One request of a sample, as text."""

    model: str
    role: str  # "answer", or "grade" for a judge's request
    prompt: str
    images: list[str]
    reply: str
    reasoning: str


class Verdict(NamedTuple):
    """Where a sample stands in its run, and how it ended."""

    name: str  # its run's
    setting: str
    sample: int
    round: int
    status: str
    score: float | None
    carried: bool
    choice: str  # what it was read as, if that is short

    @property
    def failed(self) -> bool:
        return self.score is not None and self.score < 1


class Sample(NamedTuple):
    """One row of the results. A missing text is empty."""

    verdict: Verdict
    reply: str
    reasoning: str
    code: str  # what it was read as, if that is long
    detail: str
    rendering: str  # the name of the image that its code drew
    requests: Sequence[Request]


@dataclass
class Version:
    """A task as some runs had it. Another run may have had other pictures, or its choices in another order."""

    task: StoredTask
    samples: list[Sample] = field(default_factory=list)

    @property
    def question(self) -> show.Question:
        return show.question(self.task)


@dataclass
class Entry:
    """A task id within one set of tasks."""

    id: str
    category: str
    task_set: str
    versions: list[Version] = field(default_factory=list)
    files: dict[str, Path] = field(default_factory=dict)  # of all its images, by their names

    @property
    def verdicts(self) -> list[Verdict]:
        return [sample.verdict for version in self.versions for sample in version.samples]

    def endings(self) -> list[tuple[str, str, bool]]:
        """Each run's name with each status that its samples have, and whether that is a failure."""
        endings = [(verdict.name, verdict.status, verdict.failed) for verdict in self.verdicts]
        return list(dict.fromkeys(endings))

    def outcome(self) -> tuple[str, bool]:
        """How the samples of each run's last round ended, in words, and whether the runs disagree."""
        verdicts = sorted(self.verdicts, key=lambda verdict: verdict.round)
        last_round = {verdict.name: verdict.round for verdict in verdicts}
        final = [verdict for verdict in verdicts if verdict.round == last_round[verdict.name]]
        scores = collections.defaultdict(list)
        for verdict in final:
            if verdict.score is not None:
                scores[verdict.name].append(verdict.score)
        means = [sum(own) / len(own) for own in scores.values()]
        statuses = collections.Counter(verdict.status for verdict in final)
        words = ", ".join(f"{count} {status}" for status, count in statuses.most_common())
        return words, bool(means) and max(means) - min(means) > TOLERANCE


def entries(frame: pd.DataFrame) -> list[Entry]:
    """The tasks, in the order in which the results first name them."""
    found: dict[tuple[str, str], Entry] = {}
    for run, rows in _with_short_texts(named(frame)).groupby("run", sort=False):
        tasks = {task["id"]: task for task in frames.stored_tasks(run)}
        task_set = rows.task_set.iloc[0]
        for task_id, sample in zip(rows.task_id.tolist(), _samples(rows, run), strict=True):
            task = tasks[task_id]
            if (task_set, task_id) not in found:
                found[task_set, task_id] = Entry(str(task_id), task["category"], task_set)
            _add(found[task_set, task_id], task, sample, run)
    return list(found.values())


def _with_short_texts(frame: pd.DataFrame) -> pd.DataFrame:
    """The results with their replies and reasoning as a page shows them. Grouping would copy the whole ones."""
    replies, thoughts = [], []
    for reply, reasoning in zip(_texts(frame, "reply"), _texts(frame, "reasoning"), strict=True):
        replies.append(show.said(reply, reasoning))
        thoughts.append(reasoning and markup.shorten(reasoning))
    return frame.assign(
        reply=pd.Series(replies, frame.index, dtype=object),
        reasoning=pd.Series(thoughts, frame.index, dtype=object),
    )


def _add(entry: Entry, task: StoredTask, sample: Sample, run: str) -> None:
    _version(entry, task).samples.append(sample)
    sent = [name for request in sample.requests for name in request.images]
    for name in (*task["images"], *sent, sample.rendering):
        if name and name not in entry.files:
            entry.files[name] = frames.image_path(run, name)


def _version(entry: Entry, task: StoredTask) -> Version:
    """The entry's version that agrees with this task. Imported replies may lack text or images, and borrow them."""
    for version in entry.versions:
        known = version.task
        same_text = not known["fields"] or not task["fields"] or known["fields"] == task["fields"]
        same_images = not known["images"] or not task["images"] or known["images"] == task["images"]
        if same_text and same_images and known["reference"] == task["reference"]:
            if not known["fields"]:
                known["fields"], known["hidden"] = task["fields"], task["hidden"]
            known["images"] = known["images"] or task["images"]
            return version
    entry.versions.append(Version(task))
    return entry.versions[-1]


def _samples(rows: pd.DataFrame, run: str) -> Iterator[Sample]:
    requests = {call["key"]: _request(call) for call in frames.stored_calls(run)}
    answers = list(_texts(rows, "extracted"))
    verdicts = map(
        Verdict,
        *(rows[column].tolist() for column in ("name", "setting", "sample", "round", "status")),
        rows.score.astype(object).where(rows.score.notna(), None).tolist(),
        rows.carried.tolist(),
        [answer if len(answer) < markup.SHORTEST_CODE else "" for answer in answers],
    )
    return map(
        Sample,
        verdicts,
        rows.reply.tolist(),
        rows.reasoning.tolist(),
        [answer if len(answer) >= markup.SHORTEST_CODE else "" for answer in answers],
        _texts(rows, "detail"),
        _texts(rows, "rendering"),
        ([requests[key] for key in keys if key in requests] for keys in rows.calls.tolist()),
    )


def _texts(rows: pd.DataFrame, column: str) -> Iterator[str]:
    """A column's texts, one at a time, since reasoning can run to gigabytes."""
    return map(show.text_of, rows.get(column, [""] * len(rows)))


def _request(call: Call) -> Request:
    history = call.get("history", [])
    prompt = _text(call["content"])
    if history:
        earlier = [f"[{turn['role']}]\n{_text(turn['content'])}" for turn in history]
        prompt = "\n\n".join([*earlier, f"[user]\n{prompt}"])
    parts = [*(part for turn in history for part in turn["content"]), *call["content"]]
    reply = call.get("reply", {})
    return Request(
        model=call["model"],
        role=call["role"],
        prompt=markup.shorten(prompt),
        images=[part["image"] for part in parts if "image" in part and call["role"] == "answer"],
        reply=markup.shorten(reply.get("text") or call.get("error")),
        reasoning=markup.shorten(reply.get("reasoning")),
    )


def _text(content: Sequence[dict[str, Any]]) -> str:
    return "\n".join(part["text"] for part in content if "text" in part)


@dataclass
class Page:
    """Some tasks that follow one another."""

    anchors: list[str] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)
    tasks: list[markup.Html] = field(default_factory=list)  # their pictures are named, but not filled in
    pictures: dict[str, str] = field(default_factory=dict)  # the data URL for each name
    size: int = 0


class Listing:
    """The tasks of some results, and the values that its menus offer."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.entries = entries(frame)
        runs = dict.fromkeys(verdict.name for entry in self.entries for verdict in entry.verdicts)
        self.runs = {name: number for number, name in enumerate(runs)}
        self.statuses = sorted(frame.status.unique())
        self.categories = sorted({str(entry.category) for entry in self.entries})
        self.has_sets = len({entry.task_set for entry in self.entries}) > 1
        self.has_samples = bool(frame["sample"].max() > 0)
        self.has_rounds = bool(frame["round"].max() > 0)
        # Two pages tell whether one is enough. The others are made one by one, since they can fill the memory.
        self.later_pages = self._pages()
        self.first_pages = list(itertools.islice(self.later_pages, 2))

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

    def _with_pictures(self) -> Iterator[tuple[Entry, dict[str, str]]]:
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
