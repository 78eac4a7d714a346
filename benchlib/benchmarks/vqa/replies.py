"""Stored short answers, with the questions that their file holds, or those of `data`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from benchlib import files
from benchlib.benchmarks import vqa
from benchlib.benchmarks.mcq.columns import Row
from benchlib.benchmarks.mcq.replies import paired, with_data
from benchlib.benchmarks.outside import plain
from benchlib.core import given
from benchlib.files.readers import Record
from benchlib.runs.replies import Replies, Stored

EXPORTS: dict[str, Any] = {}


def read(sources: Sequence[plain.Source], data: files.PathLike | None, protocol: str) -> Iterator[Replies]:
    """Another tool's verdicts are left out: the walk from its score to ours knows no part marks."""
    for replies in paired(sources, lambda one: with_data(one, data, vqa.load) if data else _with_own(one)):
        rows = [row._replace(labels=given({"split": row.labels.get("split")})) for row in replies.rows]
        yield replace(replies, rows=rows, theirs={})


def _with_own(replies: Replies) -> Replies:
    stored = {row.task_id: row for row in replies.rows}
    rows = vqa.drafted(map(_question, stored.values()))
    tasks, source = vqa.short(rows, rows.tasks, {"data": replies.title, "title": replies.title})
    if not any(task.reference for task in tasks):
        raise plain.NoReplies(f"{replies.origin}: has no short answers in a column `answer`. Give --data.")
    return replace(replies, tasks=tasks, source=source, left_out=stored)


def _question(stored: Stored) -> Row:
    """Questions about one picture are a cluster."""
    row, cells = Row(stored.record), plain.question_in(stored)
    if not row.cell("question"):
        cells["question"] = "(The file lacks the question.)"
    if picture := row.get("image_path", "image_id", "docid"):
        cells = {"cluster": str(picture)} | cells
    return Row(Record(cells, row.place))
