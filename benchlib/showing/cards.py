"""One table of tasks and replies, and one card for each task. Reports, the explorer and `show` share both."""

import collections
import contextlib
import functools
import re
import string
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pandas as pd
from markupsafe import Markup

from benchlib import benchmarks, marks
from benchlib.core import BenchlibError
from benchlib.files import machine, markup
from benchlib.runs import frames
from benchlib.scoring import labels, stats

OF_QUESTION = ["task_id", "question", "further"]  # the columns that a search reads; cards mark them data-text
OF_REPLY = ["reply", "reasoning", "detail"]
MAX_REPLY = 100_000  # characters; only a reply that has run away is longer
MAX_CHOICE = 12  # characters; a longer answer is code
TOLERANCE = 1e-9  # runs disagree on a task if their mean scores differ by more
PICTURE = re.compile(r'<img data-picture="([^"]*)"')  # only in markup: in a text, `<` is escaped
Rows = Sequence[Any]  # of the table, as named tuples


def table(frame: pd.DataFrame) -> pd.DataFrame:
    """The results with their tasks, and with each text as it is shown and searched. A missing text is empty.

    `name` and `number` tell runs and settings apart. Within a `task_set`, an id names one task.
    """
    frame = stats.scorable(frame).reset_index(drop=True)
    texts = frame.reindex(columns=["extracted", "detail", "rendering", "misread_as"]).astype("str").fillna("")
    places = frame[["run", "task_id", "category", "setting", "sample", "round", "status", "score", "carried"]]
    rows = places.join([texts, frame.calls]).join(_runs(frame), on="run")
    rows = rows.join(_tasks(frame.run.unique()), on=["run", "task_id"]).fillna({"key": ""})
    for column in ("question", "images"):  # imported replies may lack these, and borrow them from another run
        known = rows.groupby(["task_set", "task_id", "key"])[column].transform("first")
        rows[column] = rows[column].fillna(known).fillna("")
    detail = rows.detail.mask(rows.detail == "The answer is " + rows.key + ".", "")  # the card has the key
    reasoning = frame.reasoning.astype("str").fillna("")
    name = rows.run_name.mask(rows.setting != "", rows.run_name + " · " + rows.setting)
    return rows.assign(
        name=name,
        number=pd.factorize(name)[0],
        further=rows.further.fillna(""),
        choice=rows.extracted.where(rows.extracted.str.len() <= MAX_CHOICE, ""),
        reply=list(map(_said, frame.reply, reasoning != "")),
        reasoning=reasoning,
        detail=detail.mask(rows.misread_as != "", "Misread as " + rows.misread_as + ".\n" + detail),
        is_last=~rows.sort_values("round").duplicated(["run", "task_id", "setting", "sample"], keep="last"),
    )


def _runs(frame: pd.DataFrame) -> pd.DataFrame:
    """Each run's name and set of tasks. Results that were graded without `out` have no folder."""
    runs = frame[["run", *stats.NAMES]].drop_duplicates("run").set_index("run")
    stored, sets = list(filter(frames.is_run, runs.index)), runs.benchmark.copy()
    for run in stored:
        sets[run] = benchmarks.title(runs.benchmark[run], frames.manifest(run)["source"])
    names = runs.model + " · " + runs.experiment
    if sets.nunique() > runs.benchmark.nunique():
        names = sets + " · " + names
    names.update(labels.told_apart(names[stored]))
    return pd.DataFrame({"run_name": names, "task_set": sets})


def _tasks(runs: Iterable[str]) -> pd.DataFrame:
    records = [(run, task["id"], *_asked(task)) for run in runs for task in frames.stored_tasks(run)]
    columns = ["run", "task_id", "question", "further", "key", "images"]
    return pd.DataFrame(records, columns=columns, dtype=object).set_index(["run", "task_id"])


def _asked(task: frames.StoredTask) -> tuple[Any, ...]:
    """The question with its choices, the other fields, the key, and the names of the images."""
    fields = {name: str(text).strip() for name, text in task["fields"].items() if text}
    question = fields.get("prompt") or fields.get("question") or next(iter(fields.values()), "")
    further = "\n\n".join(f"{name}: {text}" for name, text in fields.items() if text not in question)
    choices = task["hidden"].get("choices")
    if isinstance(choices, list) and not all(str(choice) in question for choice in choices):
        question += "".join(map("\n({}) {}".format, string.ascii_uppercase, choices))
    key = "" if task["reference"] is None else str(task["reference"])
    return question or None, further, key, tuple(task["images"]) or None


def _said(reply: object, has_reasoning: bool) -> str:
    """A reply without the reasoning that was found in it, unless that is all of it."""
    text = reply if isinstance(reply, str) else ""
    return markup.shorten((has_reasoning and marks.split(text)[0].strip()) or text, MAX_REPLY)


def pattern(phrase: str) -> str:
    """The rule of search, which report.js repeats: these words in any case, with any white space between."""
    return "(?i)" + "[\t\n\r \xa0]+".join(map(re.escape, phrase.split()))


def by_task(rows: pd.DataFrame) -> list[Rows]:
    """The rows of each task, without the rounds that only repeat the one before."""
    repeats = rows.carried & rows.duplicated(["name", "task_set", "task_id", "sample"])
    rows = rows.assign(reasoning=[text and markup.shorten(text) for text in rows.reasoning], repeats=repeats)
    tasks = collections.defaultdict(list)
    for row in rows.astype(object).itertuples(index=False):
        tasks[row.task_set, row.task_id].append(row)
    return list(tasks.values())


def card(rows: Rows) -> str:
    """A task's samples, each below the version of the task that it was asked. Pictures are only named."""
    versions, seen = collections.defaultdict(list), set[tuple[str, str]]()
    has_samples, has_rounds = any(row.sample for row in rows), any(row.round for row in rows)
    for row in rows:
        if not row.repeats:
            place = row.sample if has_samples else None, row.round if has_rounds else None
            opening = _opening(row.number, row.name, row.status, row.score, *place, row.choice)
            versions[row.question, row.key, row.images].append((row, opening, *_requests(row, seen)))
    return markup.part("card", versions.values(), template="card.html")


@functools.lru_cache(maxsize=4096)
def _opening(*verdict: Any) -> Markup:
    """A sample's first line, which most samples share with many others."""
    return Markup(markup.part("opening", *verdict, template="card.html"))


def _requests(row: Any, seen: set[tuple[str, str]]) -> tuple[dict[str, str], tuple[str, ...] | None]:
    """The prompts and other replies that led to a result, by title, and the images that were sent, if known.

    A prompt stands once for each run, so it is added to `seen`.
    """
    calls = [call for key in row.calls if (call := frames.stored_call(row.run, key))]
    texts, sent = {}, []
    for number, call in enumerate(calls, 1):
        turns = [*call.get("history", ()), {"role": "user", "content": call["content"]}]
        lines = []
        for turn in turns:
            if len(turns) > 1:
                lines += [f"[{turn['role']}]", *(part.get("text", "[image]") for part in turn["content"])]
            else:
                lines += [part["text"] for part in turn["content"] if "text" in part]
            sent += [
                part["image"] for part in turn["content"] if "image" in part and call["role"] == "answer"
            ]
        prompt, reply = "\n".join(lines).strip(), call.get("reply", {})
        step = f"{number} (grading)" if call["role"] == "grade" else number
        if prompt != row.question and (row.name, prompt) not in seen:
            texts[f"Prompt {step}"] = prompt
            seen.add((row.name, prompt))
        if reply.get("text", "").strip() != row.reply.strip():
            texts[f"Reasoning {step}"] = reply.get("reasoning", "")
            texts[f"Reply {step}, by {call['model']}"] = reply.get("text", "")
    return texts, tuple(dict.fromkeys(sent)) if any(call["role"] == "answer" for call in calls) else None


def thumbnails(names: Iterable[str], runs: Sequence[str]) -> dict[str, str]:
    """A data URL for each of the runs' images with these names. It is empty if the image is lost."""

    def url(name: str) -> str:
        for run in runs:
            with contextlib.suppress(BenchlibError):
                return markup.thumbnail_url(frames.image(run, name))
        return ""

    names = list(set(names))
    with ThreadPoolExecutor(machine.CORES) as pool:  # Pillow lets other threads run while it codes
        return dict(zip(names, pool.map(url, names), strict=True))


def shown(rows: pd.DataFrame) -> markup.Html:
    """The cards of some rows of the table, for a notebook."""
    tasks = [(own[0], markup.Html(card(own))) for own in by_task(rows)]
    text = markup.part("cards", tasks, template="card.html")
    urls = thumbnails(PICTURE.findall(text), list(rows.run.unique()))
    return markup.Html(PICTURE.sub(lambda found: f'<img src="{urls[found[1]]}"', text))
