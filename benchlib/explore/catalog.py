"""Every task of some results, with each run's samples, as plain objects for a page to list.

It reads each run's records once and the frame column by column, since there can be very many samples.
"""

import collections
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from benchlib import cards, markup
from benchlib.explore.columns import TOLERANCE, named
from benchlib.runs import frames
from benchlib.runs.folder import Call, StoredTask


class Request(NamedTuple):
    """One request of a sample, as text."""

    model: str
    role: str  # "answer", or "grade" for a judge's request
    prompt: str
    images: list[str]
    reply: str
    reasoning: str


class Verdict(NamedTuple):
    """Where a sample stands in its run, and how it ended. Many tasks have samples with the same verdict."""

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
    def verdicts(self) -> list[Verdict]:
        return [sample.verdict for version in self.versions for sample in version.samples]

    def endings(self) -> list[tuple[str, str, bool]]:
        """Each run's name with each status that its samples have, and whether that is a failure."""
        return list(
            dict.fromkeys((verdict.name, verdict.status, verdict.failed) for verdict in self.verdicts)
        )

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
        replies.append(cards.said(reply, reasoning))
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
    values = rows[column] if column in rows else pd.Series("", rows.index)
    for value in values:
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


def _text(content: Sequence[dict[str, Any]]) -> str:
    return "\n".join(part["text"] for part in content if "text" in part)
