"""Stored replies, whatever their source: one table of rows, which `match` pairs with a benchmark's tasks."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from benchlib.asking import progress
from benchlib.core import BenchlibError, Benchmark, Reply, Task, first_few
from benchlib.files.readers import Record

FAILED = "request failed"  # the `finish` of what another tool stored in place of a reply
# How those texts begin. Between words there may be a space or an underscore.
FAILURES = [
    r"failed.to.(obtain|get|generate).(an? )?(answer|response)",  # VLMEvalKit
    r"failed: (query \w+ )?error",  # BLINK's authors
    r"(api.)?request.(failed|timed out)",  # lmms-eval, and OpenAI's client
    r"error code: \d{3}|(\w+\.)*(api\w*|ratelimit|connection|timeout)error: ",  # OpenAI's client
    r"(error: )?(connection (error|reset|refused|timed out)|rate limit (exceeded|reached)|cuda out of memory)",
    r"(429|50\d) (too many|internal server|bad gateway|service unavailable|gateway time)",  # HTTP
    r"((api.)?error|failed|timeout|nan|<na>)\W*$",  # a bare word, or pandas' text for an empty cell
]
FAILURE = re.compile(rf"[\s\[]*({'|'.join(FAILURES)})", re.IGNORECASE)
ANSWER = re.compile(r"```|\([A-H]\)|(?i:\banswer( is|:))")
INDEX = re.compile(r"\s*\(?\d(\.0)?\)?\s*")


class Stored(NamedTuple):
    """One row of the table."""

    task_id: str
    reply: Reply | None  # None where no request was answered; `cause` says why
    sample: int = 0
    round: int = 0
    setting: Mapping[str, Any] = {}
    labels: Mapping[str, Any] = {}  # further columns of the results, such as another tool's verdict
    key: str | None = None  # the file's own answer, as `(B)`
    record: Record = Record({}, "")  # all that the file says
    calls: Sequence[str] = ()  # the keys of its requests
    cause: str = "No reply was stored."


@dataclass
class Replies:
    """One model's stored replies in one experiment, and the tasks to grade them against."""

    origin: Path
    model: str
    rows: Sequence[Stored]
    title: str = ""  # of the set, as far as the file tells
    experiment: str = ""  # by default the benchmark's name
    theirs: Mapping[str, Any] = field(default_factory=dict)  # `tool`, `averaged_over` and what it `reported`
    notes: Sequence[str] = ()
    manifest: dict[str, Any] = field(default_factory=dict)  # what a run knows of how they were made
    tasks: Sequence[Task] = ()
    source: Mapping[str, Any] = field(default_factory=dict)
    total: int = 0  # the benchmark's size, if it has more than these tasks
    left_out: Collection[str] = ()  # ids without a task, which a note counts already


def reports_failure(text: str) -> bool:
    """Whether this is a tool's word, such as "Failed to obtain answer via API", and not a model's."""
    return bool(FAILURE.match(text)) and not ANSWER.search(text)


def marked(reply: Reply, task: Task) -> Reply:
    """An imported reply, whose `finish` is FAILED if it reports a failure, and is no choice or answer of the task."""
    if reports_failure(reply.raw):
        choices = task.hidden.get("choices") or task.hidden.get("answers", ())
        if reply.raw.casefold().strip(" .\n") not in [choice.casefold().strip(" .") for choice in choices]:
            return replace(reply, finish=FAILED)
    return replace(reply, finish=None) if reply.finish == FAILED and reply.raw else reply


def match(replies: Replies, build: Callable[[list[Task]], Benchmark]) -> Benchmark:
    """The benchmark of the tasks that have a reply. The rows keep to those, and the manifest counts the rest."""
    firsts = {row.task_id: row for row in reversed(replies.rows)}
    answered = [task for task in replies.tasks if task.id in firsts]
    _check_ids(replies, firsts, answered)
    bench = build([replace(task, labels={**firsts[task.id].labels, **task.labels}) for task in answered])
    tasks = {task.id: task for task in bench}
    places = {task_id: place for place, task_id in enumerate(tasks)}
    rows = sorted((row for row in replies.rows if row.task_id in tasks), key=lambda row: places[row.task_id])
    if replies.manifest.get("endpoint") is None:  # what benchlib received itself is always the model's word
        rows = [row._replace(reply=row.reply and marked(row.reply, tasks[row.task_id])) for row in rows]

    others = {task_id: firsts[task_id].labels for task_id in sorted(firsts.keys() - tasks)}
    unknown = [task_id for task_id in others if task_id not in replies.left_out]
    missing = max(replies.total, len(replies.tasks)) - len(answered)
    if caution := _indices(rows, tasks):
        progress.say(f"{replies.model}: {caution}")
    notes = [*bench.notes, *replies.notes, caution, *_notes(rows, tasks, missing, unknown)]
    manifest = {**replies.manifest, "missing_tasks": missing, "unknown_tasks": unknown}
    manifest["notes"] = list(dict.fromkeys(filter(None, notes)))
    if replies.theirs:  # the tool's score includes the questions that get no row of results
        ungraded = [{"task_id": idx, **labels} for idx, labels in others.items() if "their_score" in labels]
        manifest["theirs"] = {**replies.theirs, "ungraded": ungraded}
    replies.rows, replies.manifest = rows, manifest
    return bench


def _check_ids(replies: Replies, ids: Collection[str], answered: Sequence[Task]) -> None:
    """Ids that count from 0, for tasks that count from 1, would give each reply its neighbour's key."""
    data = replies.source.get("data", "given")
    if not answered:
        raise BenchlibError(
            f"{replies.origin}: none of its tasks ({replies.rows[0].task_id}, ...) is in the data '{data}'. "
            "Give the tasks that it answers as --data."
        )
    known = {task.id for task in replies.tasks}
    if ("0" in ids) != ("0" in known) and all(re.fullmatch("[0-9]{1,18}", task_id) for task_id in ids):
        step, theirs, ours = (1, 0, 1) if "0" in ids else (-1, 1, 0)
        if sum(str(int(task_id) + step) in known for task_id in ids) > len(answered):
            raise BenchlibError(
                f"{replies.origin}: its ids count from {theirs}, and those of '{data}' from {ours}. "
                "Give both files the same ids."
            )


def _indices(rows: Sequence[Stored], tasks: Mapping[str, Task]) -> str:
    """The caution for replies that are mostly numbers, to questions whose choices are words."""
    choices = {task.id: task.hidden.get("choices", [""]) for task in tasks.values()}
    worded = {idx for idx, texts in choices.items() if all(texts) and not re.search(r"\d", "".join(texts))}
    said = [row.reply.raw for row in rows if row.reply and row.task_id in worded]
    numbers = list(filter(INDEX.fullmatch, said))
    if len(numbers) <= len(said) / 4:
        return ""
    return (
        f"{len(numbers)} of {len(said)} answers are numbers, such as {numbers[0]}, and look like the indices of "
        "choices. An index could count from 0 or from 1, so this score means nothing: store letters such as (A)."
    )


def _notes(rows: list[Stored], tasks: dict[str, Task], missing: int, unknown: list[str]) -> Iterator[str]:
    keyed = [row for row in rows if row.key and "choices" in tasks[row.task_id].hidden]
    if differing := [row.task_id for row in keyed if tasks[row.task_id].reference not in (None, row.key)]:
        yield f"{len(differing):,} answers in the file differ from the key that is used ({first_few(differing)})."
    if failed := sum(row.reply.finish == FAILED for row in rows if row.reply):
        yield (
            f"{failed:,} of {len(rows):,} stored replies are null, or report a failed request. "
            "They are not measured under protocol=kit, and count as wrong under upstream."
        )
    if missing:
        yield f"{missing} of {len(tasks) + missing} tasks are missing; the score is over the rest."
    if unknown:
        yield f"{len(unknown)} tasks are not in the data and were not graded ({first_few(unknown, 5)})."
