"""Stored replies to any multiple-choice set, with the questions that their file holds, or those of `data`."""

import contextlib
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchlib import files
from benchlib.asking.progress import say
from benchlib.benchmarks.mcq import load, questions, sets
from benchlib.benchmarks.mcq.columns import MMMU_ID, OPEN_QUESTIONS, Row
from benchlib.benchmarks.outside import plain, presets
from benchlib.choices.questions import LETTERS, index_of
from benchlib.core import BenchlibError, Benchmark, counted, first_few
from benchlib.files.readers import Record
from benchlib.runs.replies import Replies

EXPORTS: dict[str, Any] = {}


def read(sources: Sequence[plain.Source], data: files.PathLike | None, protocol: str) -> Iterator[Replies]:
    return paired(sources, lambda replies: with_data(replies, data, load) if data else _with_own(replies))


def paired(sources: Sequence[plain.Source], with_tasks: Callable[[Replies], Replies]) -> Iterator[Replies]:
    """The replies of each model to each set. Of a folder, those in VLMEvalKit's and lmms-eval's files."""
    for source in sources:
        folder, found = plain.as_folder(source), []
        for replies in plain.in_folder(folder) if folder else plain.read(source):
            try:
                if not folder or replies.theirs.get("tool") in presets.TOOLS:
                    found.append(with_tasks(replies))
            except plain.NoReplies as error:
                if not folder:
                    raise
                say(f"Passed over: {error}")
        if not found:
            raise BenchlibError(
                f"{source}: holds no run, and no results of this kind from VLMEvalKit or lmms-eval. "
                "To grade a table of your own, name its file."
            )
        yield from found


def with_data(replies: Replies, data: files.PathLike, load: Callable[..., Benchmark]) -> Replies:
    """The questions of `data`, with their pictures as far as those can be read."""
    rows, split = replies.rows, None
    # MMMU's ids name their splits, and VLMEvalKit keeps them as `id`.
    renamed = [row._replace(task_id=row.record.text("id", default=row.task_id)) for row in rows]
    splits = {row.task_id.partition("_")[0] for row in renamed}
    if all(MMMU_ID.fullmatch(row.task_id) for row in renamed) and not Path(data).expanduser().is_file():
        rows, split = renamed, min(splits) if len(splits) == 1 else sets.ALL
    bare, pictured = load(data, split, columns={"image": None}), {}
    with contextlib.suppress(BenchlibError):
        pictured = {task.id: task for task in load(data, split)}
    tasks = [pictured.get(task.id, task) for task in bare if not split or task.id.partition("_")[0] in splits]

    # Most sets number their questions, so equal ids do not show that two files are about the same set.
    asked = {task.id: _letters(task.fields["question"]) for task in tasks}
    texts = {row.task_id: _letters(Row(row.record).cell("question")) for row in rows if row.task_id in asked}
    others = [idx for idx, text in texts.items() if text not in asked[idx] and asked[idx] not in text]
    if len(others) > len(texts) / 2:
        raise BenchlibError(
            f"{replies.origin} answers other questions than those of {data}: the texts of "
            f"{first_few(others)} differ. Without --data, the file's own questions are used."
        )
    return replace(replies, rows=rows, tasks=tasks, source={**bare.source, "columns": {}})


def _letters(text: str) -> str:
    """A question without its images' names, its spacing and its punctuation."""
    return re.sub(r"<[^>]*image[^>]*>|\W", "", text.casefold())


def _with_own(replies: Replies) -> Replies:
    """The file's own questions. One with a letter as its key, but no choices, is taken to have the file's letters."""
    stored = {row.task_id: row for row in replies.rows}
    letters = list(LETTERS[: max(1, *(index_of(row.key) or 0 for row in replies.rows)) + 1])
    rows, unlisted = [], set()
    for idx, one in stored.items():
        row, cells = Row(one.record), plain.question_in(one)
        if not row.cell("question"):
            cells["question"] = "(The file lacks the question.)"
        if "choices" not in row.roles:
            text = row.text("prompt", "multi_choice_options", default=row.cell("question"))
            _, choices = questions.listed_in(text)
            if one.key and (index_of(one.key) or 0) >= len(choices):
                choices = letters
                unlisted.add(idx)
            is_open = not one.key and row.text("answer", default="?") not in ("?", *choices)
            cells["options"] = [] if is_open else choices
        rows.append(Row(Record(cells, row.place)))
    drafts = questions.drafted(rows)
    tasks, about = questions.keyed(drafts, drafts.tasks)
    if len(tasks) <= len(rows) / 10:  # a few answers of any set look like letters
        raise plain.NoReplies(
            f"{replies.origin}: only {len(tasks):,} of its {len(rows):,} questions are multiple choice "
            f"with their choices or answers. Give the questions that it answers as --data. {OPEN_QUESTIONS}."
        )
    blank = {"choices": [""] * len(letters)}  # a reply that names no letter is then not measured
    tasks = [replace(task, hidden=blank) if task.id in unlisted else task for task in tasks]
    notes = list(replies.notes)
    if unlisted:
        notes.append(
            f"The file lacks the choices of {counted(len(unlisted), 'question')}. They are taken to run from A to "
            f"{letters[-1]}, so their chance level is a guess, and only letters are read. Give the questions as --data."
        )
    source = {"data": replies.title, "title": replies.title, **about}
    return replace(replies, tasks=tasks, source=source, notes=notes, left_out=stored)
