"""Reports, of a notebook or of results alone: the finding first, then prose and outputs, and then every task.

A report is `report.html` and, if its tasks are too large for one file, further pages beside it.
"""

import collections
import functools
import itertools
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import mistune
import pandas as pd

from benchlib import benchmarks, files
from benchlib.benchmarks import outside
from benchlib.benchmarks.mcq import rotations
from benchlib.core import first_few
from benchlib.files import markup
from benchlib.files.markup import Html
from benchlib.runs import command, frames
from benchlib.scoring import labels, stats
from benchlib.showing import cards, costs, saver, sentences, show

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


def write_pages(folder: Path, title: str, body: str, frame: pd.DataFrame | None = None) -> Path:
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
    page = part("page", title, Html(body), repeated, *markup.script("report/report.js"))
    files.write(path, page.encode(errors="replace"))
    return path


# What the results say by themselves


def as_counted(frame: pd.DataFrame) -> pd.DataFrame:
    """The rows that a headline counts. A question with rotated copies has one, which needs all of them right."""
    frame = frames.without_texts(frame)
    return rotations.all_right(frame) if "copy_of" in frame else frame


def headline(frame: pd.DataFrame) -> pd.DataFrame:
    """The mean score and, for each run that has three samples and no partial credit, pass@3."""
    frame = as_counted(frame)
    by = [*stats.keys(frame), *(["setting"] if frame.setting.any() else [])]  # a coder shares the credit
    partial_credit = frame.run[frame.score % 1 > 0]
    suited = frame[frame.run.isin(frame.run[frame["sample"] >= 2]) & ~frame.run.isin(partial_credit)]
    tables = [stats.score(rows, by=by, k=k) for k, rows in {1: frame, 3: suited}.items() if len(rows)]
    return pd.concat(tables, ignore_index=True).fillna({"lacks": ""})


def notes(frame: pd.DataFrame) -> list[str]:
    """All that a reader must know of the scores: from the rows, the runs, their benchmarks and other tools."""
    remarks = [*benchmarks.remarks(frames.without_texts(frame)), *outside.remarks(frame)]
    return list(dict.fromkeys([*sentences.notes(as_counted(frame)), *remarks]))


def facts(frame: pd.DataFrame, paid: Sequence[Path] = ()) -> list[str]:
    """How the scores came about, in a line for all runs that are alike, and then the cost of those `paid`."""
    models = collections.defaultdict(list)
    for run, rows in frame.filter(["run", "parsed"]).groupby("run"):
        about = sentences.manifest(frame, run)
        found = {"data": files.portable(about["source"].get("data") or "") or None, **labels.applied(about)}
        found |= {"protocol": about["rules"].get("protocol"), "isolation": about.get("isolation")}
        if "parsed" in rows and rows.parsed.count():
            found["parse_success_rate"] = f"{rows.parsed.astype(float).mean():.1%}"
        line = " · ".join(f"{name}: {value}" for name, value in found.items() if value is not None)
        models[line].append(f"{about['model']} in {about['experiment']}")
    lines = [line if len(models) == 1 else f"{first_few(own)}: {line}" for line, own in models.items()]
    return [*lines, costs.sentence(paid)] if paid else lines


def first_screen(frame: pd.DataFrame, known_notes: Sequence[str] = ()) -> str:
    """The finding, the cautions and a chart. That is HTML, which is quick and follows the reader's theme."""
    final = stats.last_round(as_counted(frame))
    table = stats.score(final)
    bars = table.assign(label=sentences.names(table)).sort_values(["benchmark", "score"], ascending=False)
    cautions = known_notes or notes(frame)
    return part("overview", sentences.of_scores(final), cautions, bars.to_dict("records"))


def of_results(
    frame: pd.DataFrame, folder: files.PathLike, title: str, known_notes: Sequence[str] = ()
) -> Path:
    """Write the tables and the report of some results into the folder that stores them. Returns the report."""
    folder = command.current().follow(Path(folder, FILE).expanduser()).parent
    frame = frame.copy(deep=False)
    frame.attrs = {}  # pandas would copy the manifests at each step
    save, runs = saver.saver(folder), list(map(Path, frame.run.unique()))
    by_category = show.scores(stats.score(as_counted(frame), by="category"))
    parts = [
        part("title", title),
        first_screen(frame, known_notes),
        part("scores", save("scores", show.scores(headline(frame))), facts(frame, runs)),
        outside.section(frame).markup,
        part("categories", save("by_category", by_category), len(by_category)),
    ]
    listed = frame if len(frames.find(folder)) == len(runs) else frames.results(folder)  # earlier runs, too
    return write_pages(folder, title, "\n".join(parts), listed)


# The report of a notebook

FOLDED = {"injected-parameters": "parameters of this run", "parameters": "default parameters"}  # by tag


def of_notebook(notebook: Any, folder: Path, title: str, read: str | Sequence[str] | None = None) -> Path:
    """Write an executed notebook's report. It also leads to the tasks of the runs that the notebook has `read`."""
    further = [one for one in (read if isinstance(read, list) else [read]) if one and isinstance(one, str)]
    own, runs = frames.find(folder, required=False), frames.find(folder, *further, required=False)
    found = [cell for cell in notebook.cells if "finding" in _tags(cell)]
    rest = [cell for cell in notebook.cells if "finding" not in _tags(cell)]
    parts, introduction = [part("title", title)], ""
    if rest and rest[0].cell_type == "markdown" and rest[0].source.startswith("# "):
        heading, _, introduction = rest.pop(0).source.partition("\n")
        parts = [_prose(heading)]

    listing = _listing(further, runs) if found and not own else None
    frame = frames.results(*runs) if runs and not listing else None
    if found:
        sources = [cell.source for cell in found if cell.cell_type == "code"]
        parts.append(part("first", [markup.Html(_shown(cell)) for cell in found], sources))
    elif frame is not None:
        parts.append(first_screen(frame))
    parts += [_prose(introduction), *(_code(cell) + _shown(cell) for cell in rest)]
    if frame is not None and own:
        parts.append(part("facts", facts(frame, own)))
    if listing:
        name = os.path.join(files.portable(listing.parent), listing.name)
        is_near = "…" not in name + files.portable(folder)  # or a link would tell of this machine
        parts.append(part("elsewhere", name, is_near and os.path.relpath(listing, folder)))
    return write_pages(folder, title, "\n".join(parts), frame)


def _listing(folders: list[str], runs: list[Path]) -> Path | None:
    """The report of the one folder that holds the runs, if it was written after them, and so lists their tasks."""
    report = Path(*folders, FILE).expanduser()
    if len(folders) != 1 or not report.exists():
        return None
    changes = [path.stat().st_mtime for run in runs for path in run.glob("*.json*")]
    return report if changes and max(changes) <= report.stat().st_mtime else None


def _tags(cell: Any) -> list[str]:
    return cell.metadata.get("tags", [])


def _code(cell: Any) -> str:
    """A cell's code, which is folded away unless it is the method."""
    if cell.cell_type != "code":
        return ""
    code = markup.part("code", cell.source)
    title = next((FOLDED[tag] for tag in _tags(cell) if tag in FOLDED), "code")
    return code if "method" in _tags(cell) else markup.part("folded", title, markup.Html(code))


def _shown(cell: Any) -> str:
    """A cell's prose, or its outputs."""
    if cell.cell_type == "markdown":
        return _prose(cell.source)
    return "\n".join(map(_output, cell.get("outputs", ())))


def _prose(markdown: str) -> str:
    return str(mistune.create_markdown(escape=True, plugins=["table"])(markdown))


def _output(output: Any) -> str:
    """The richest form of an output that a page without scripts can show."""
    forms = output.get("data", {})
    if "text/html" in forms:
        return forms["text/html"]
    if "text/markdown" in forms:
        return _prose(forms["text/markdown"])
    for kind in ("image/png", "image/jpeg"):
        if kind in forms:
            return part("figure", f"data:{kind};base64,{forms[kind].strip()}")
    if "image/svg+xml" in forms:
        return part("figure", markup.data_url(forms["image/svg+xml"].encode(), "svg+xml"))
    if any("widget" in kind for kind in forms):
        return ""
    return markup.part("pre", forms.get("text/plain") or output.get("text"))
