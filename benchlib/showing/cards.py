"""One table of tasks and replies, and one card for each task. Reports, the explorer and `show` share both."""

import collections
import contextlib
import functools
import json
import re
import string
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pandas as pd

from benchlib import benchmarks, marks
from benchlib.core import BenchlibError
from benchlib.files import machine, markup
from benchlib.runs import frames
from benchlib.scoring import labels, stats

PLACE = ["run", "task_id", "category", "setting", "sample", "round", "status", "score", "carried", "calls"]
TEXTS = ["reply", "reasoning", "extracted", "detail", "rendering", "misread_as"]
OF_TASK = ["question", "further", "key", "images"]
OF_QUESTION = ["task_id", "question", "further"]  # the columns that a search reads; cards mark them data-text
OF_REPLY = ["reply", "reasoning", "detail"]
MAX_REPLY = 100_000  # characters; only a reply that has run away is longer
TOLERANCE = 1e-9  # runs disagree on a task if their mean scores differ by more
PICTURE = re.compile(r'<img data-picture="([^"]*)"')  # only in markup: in a text, `<` is escaped
Rows = Sequence[Any]  # of the table, as named tuples
part = functools.partial(markup.part, template="card.html")


def table(frame: pd.DataFrame) -> pd.DataFrame:
    """The results with their tasks, and with each text as it is shown and searched. A missing text is empty.

    `name` tells runs and settings apart. Within a `task_set`, an id names one task.
    """
    frame = stats.scorable(frame).reset_index(drop=True)
    texts = frame.reindex(columns=TEXTS).astype("str").fillna("")
    rows = frame[PLACE].join(texts).join(_runs(frame), on="run")
    rows = rows.merge(_tasks(frame.run.unique()), how="left").fillna(dict.fromkeys(OF_TASK, ""))
    detail = rows.detail.mask(rows.detail == "The answer is " + rows.key + ".", "")  # the card has the key
    return rows.astype({"question": "category", "further": "category"}).assign(  # so each is searched once
        name=(rows.run_name + " · " + rows.setting).str.removesuffix(" · "),
        reply=list(map(_said, rows.reply, rows.reasoning != "")),
        detail=detail.mask(rows.misread_as != "", "Misread as " + rows.misread_as + ".\n" + detail),
        is_last=~rows.sort_values("round").duplicated(["run", "task_id", "setting", "sample"], keep="last"),
    )


def _runs(frame: pd.DataFrame) -> pd.DataFrame:
    """Each run's name and set of tasks. Results that were graded without `out` have no folder."""
    runs = frame[["run", *stats.NAMES]].drop_duplicates("run").set_index("run")
    stored, sets = list(filter(frames.is_run, runs.index)), runs.benchmark.copy()
    for run in stored:
        sets[run] = benchmarks.title(sets[run], frames.manifest(run)["source"])
    names = runs.model + " · " + runs.experiment
    if sets.nunique() > runs.benchmark.nunique():
        names = sets + " · " + names
    names.update(labels.told_apart(names[stored]))
    return pd.DataFrame({"run_name": names, "task_set": sets})


def _tasks(runs: Iterable[str]) -> pd.DataFrame:
    records = [(run, task["id"], *_asked(task)) for run in runs for task in frames.stored_tasks(run)]
    return pd.DataFrame(records, columns=["run", "task_id", *OF_TASK], dtype=object)


def _asked(task: frames.StoredTask) -> tuple[Any, ...]:
    """The question with its choices, the other fields, the key, and the names of the images."""
    fields = {name: str(text).strip() for name, text in task["fields"].items() if text}
    question = fields.get("prompt") or fields.get("question") or next(iter(fields.values()), "")
    further = "\n\n".join(f"{name}: {text}" for name, text in fields.items() if text not in question)
    choices = task["hidden"].get("choices")
    if isinstance(choices, list) and not all(str(choice) in question for choice in choices):
        question += "".join(map("\n({}) {}".format, string.ascii_uppercase, choices))
    key = "" if task["reference"] is None else str(task["reference"])
    return question, further, key, tuple(task["images"])


def _said(reply: str, has_reasoning: bool) -> str:
    """A reply without the reasoning that was found in it, unless that is all of it."""
    return markup.shorten((has_reasoning and marks.split(reply)[0].strip()) or reply, MAX_REPLY)


def pattern(phrase: str) -> str:
    """The rule of search, which report.js repeats: these words in any case, with any white space between."""
    return "(?i)" + "[\t\n\r \xa0]+".join(map(re.escape, phrase.split()))


def by_task(rows: pd.DataFrame) -> list[Rows]:
    """The rows of each task, without the rounds that only repeat the one before. `number` stands for a `name`."""
    rows = rows.assign(number=pd.factorize(rows.name)[0], reasoning=list(map(markup.shorten, rows.reasoning)))
    rows = rows[~(rows.carried & rows.duplicated(["name", "task_set", "task_id", "sample"]))]
    tasks = collections.defaultdict(list)
    for row in rows.astype(object).itertuples():
        tasks[row.task_set, row.task_id].append(row)
    return list(tasks.values())


def card(rows: Rows) -> markup.Html:
    """A task's samples, each below the version of the task that it was asked. Pictures are only named."""
    versions, seen = collections.defaultdict(list), set[tuple[str, str]]()
    for row in rows:
        versions[row.question, row.key, row.images].append((row, *_requests(row, seen)))
    has_samples, has_rounds = any(row.sample for row in rows), any(row.round for row in rows)
    return markup.Html(part("card", versions.values(), has_samples, has_rounds))


def _requests(row: Any, seen: set[tuple[str, str]]) -> tuple[dict[str, str], tuple[str, ...] | None]:
    """The prompts and other replies that led to a result, by title, and the images that were sent, if known.

    A prompt stands once for each run, so it is added to `seen`.
    """
    calls = [call for key in row.calls if (call := frames.stored_call(row.run, key))]
    texts, sent = {}, []
    for number, call in enumerate(calls, 1):
        parts = call["content"]
        if "history" in call:
            turns = [*call["history"], {"role": "tool" if "result_of" in call else "user", "content": parts}]
            parts = [one for turn in turns for one in [{"text": f"[{turn['role']}]"}, *turn["content"]]]
        prompt = "\n".join(one["text"] for one in parts if "text" in one).strip()
        reply = call.get("reply", {})
        if call["role"] == "answer":
            sent += [one["image"] for one in parts if "image" in one]
        if prompt != row.question and (row.name, prompt) not in seen:
            texts[f"Prompt {number}, to {call['model']}"] = prompt
            seen.add((row.name, prompt))
        if reply.get("text", "").strip() != row.reply.strip():
            texts[f"Reasoning {number}"], texts[f"Reply {number}"] = reply.get("reasoning"), reply.get("text")
        if called := [one["function"] for one in call.get("called", {}).get("tool_calls", ())]:
            texts[f"Tools called in reply {number}"] = "\n".join(map(json.dumps, called))
    return texts, tuple(dict.fromkeys(sent)) if any(call["role"] == "answer" for call in calls) else None


def thumbnails(names: Iterable[str], rows: pd.DataFrame) -> dict[str, str]:
    """A data URL for the images of these rows' runs that have these names. It is empty if the image is lost."""

    def url(name: str) -> str:
        for run in runs:
            with contextlib.suppress(BenchlibError):
                return markup.thumbnail_url(frames.image(run, name))
        return ""

    names, runs = set(names), rows.run.unique()
    with ThreadPoolExecutor(machine.CORES) as pool:  # Pillow lets other threads run while it codes
        return dict(zip(names, pool.map(url, names), strict=True))


def shown(rows: pd.DataFrame) -> markup.Html:
    """The cards of some rows of the table, for a notebook."""
    text = part("cards", [(own[0], card(own)) for own in by_task(rows)])
    urls = thumbnails(PICTURE.findall(text), rows)
    return markup.Html(PICTURE.sub(lambda found: f'<img src="{urls[found[1]]}"', text))
