"""Every task of some results, with each run's samples, as plain objects for a page to list.

It reads each run's records once and the frame column by column, since there can be very many samples.
"""

import collections
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from benchlib import cards, frames, markup
from benchlib.explore.columns import TOLERANCE, named
from benchlib.records import Call, Part, StoredTask


class Request(NamedTuple):
    """One request of a sample, as text."""

    model: str
    role: str  # "answer", or "grade" for a judge's request
    prompt: str
    images: list[str]
    reply: str
    reasoning: str


class Sample(NamedTuple):
    """One row of the results. A missing text is empty."""

    name: str  # its run's
    setting: str
    sample: int
    round: int
    status: str
    score: float
    carried: bool
    reply: str
    reasoning: str
    extracted: str
    detail: str
    rendering: str  # the name of the image that its code drew
    requests: Sequence[Request]


@dataclass
class Version:
    """A task as some runs had it. Another run may have had other pictures, or its choices in another order."""

    task: StoredTask
    samples: list[Sample] = field(default_factory=list)

    @property
    def question(self) -> cards.Question:
        return cards.question(self.task)


@dataclass
class Entry:
    """A task id within one set of tasks."""

    id: str
    category: str
    task_set: str
    versions: list[Version] = field(default_factory=list)
    files: dict[str, Path] = field(default_factory=dict)  # of all its images, by their names

    @property
    def samples(self) -> list[Sample]:
        return [sample for version in self.versions for sample in version.samples]

    def endings(self) -> list[tuple[str, str, bool]]:
        """Each run's name with each status that its samples have, and whether that is a failure."""
        return list(dict.fromkeys((sample.name, sample.status, sample.score < 1) for sample in self.samples))

    def outcome(self) -> tuple[str, bool]:
        """How the samples of each run's last round ended, in words, and whether the runs disagree."""
        samples = self.samples
        last_round = {
            sample.name: sample.round for sample in sorted(samples, key=lambda sample: sample.round)
        }
        final = [sample for sample in samples if sample.round == last_round[sample.name]]
        scores = collections.defaultdict(list)
        for sample in final:
            if sample.status != "not measured":
                scores[sample.name].append(sample.score)
        means = [statistics.fmean(own) for own in scores.values()]
        statuses = collections.Counter(sample.status for sample in final)
        words = ", ".join(f"{count} {status}" for status, count in statuses.most_common())
        return words, bool(means) and max(means) - min(means) > TOLERANCE


def entries(frame: pd.DataFrame) -> list[Entry]:
    """The tasks, in the order in which the results first name them."""
    found: dict[tuple[str, str], Entry] = {}
    for run, rows in named(frame).groupby("run", sort=False):
        tasks = {task["id"]: task for task in frames.stored_tasks(run)}
        task_set = rows.task_set.iloc[0]
        for task_id, sample in zip(rows.task_id.tolist(), _samples(rows, run), strict=True):
            task = tasks[task_id]
            if (task_set, task_id) not in found:
                found[task_set, task_id] = Entry(str(task_id), task["category"], task_set)
            _add(found[task_set, task_id], task, sample, run)
    return list(found.values())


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
    plain = ("name", "setting", "sample", "round", "status", "score", "carried")
    columns: list[Any] = [rows[name].tolist() for name in plain]
    columns.append(map(cards.said, _texts(rows, "reply"), _texts(rows, "reasoning")))
    columns.append(map(markup.shorten, _texts(rows, "reasoning")))
    columns += [_texts(rows, name) for name in ("extracted", "detail", "rendering")]
    columns.append([requests[key] for key in keys if key in requests] for keys in rows.calls.tolist())
    return map(Sample, *columns)


def _texts(rows: pd.DataFrame, column: str) -> Iterator[str]:
    """A column's texts, a thousand at a time, since reasoning can run to gigabytes."""
    values = rows[column] if column in rows else pd.Series("", rows.index)
    for start in range(0, len(values), 1000):
        for value in values.iloc[start : start + 1000].tolist():
            yield value if isinstance(value, str) else ""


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


def _text(content: Sequence[Part]) -> str:
    return "\n".join(part["text"] for part in content if "text" in part)
