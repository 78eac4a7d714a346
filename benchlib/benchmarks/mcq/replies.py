"""Stored replies to any multiple-choice set, with the questions that their file holds, or those of `data`."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchlib import files
from benchlib.asking.progress import say
from benchlib.benchmarks.mcq import load, questions, sets
from benchlib.benchmarks.mcq.columns import MMMU_ID, Columns
from benchlib.benchmarks.outside import plain, presets
from benchlib.choices.questions import LETTERS, index_of
from benchlib.core import BenchlibError, counted, first_few
from benchlib.files.readers import Record
from benchlib.runs.replies import Replies

EXPORTS: dict[str, Any] = {}
COLUMNS = Columns()


def read(sources: Sequence[plain.Source], data: files.PathLike | None, protocol: str) -> Iterator[Replies]:
    """The replies of each model to each set. Of a folder, those in VLMEvalKit's and lmms-eval's files."""
    for source in sources:
        if not (isinstance(source, Path) and source.is_dir()):
            yield from (_with_data(one, data) if data else _with_own(one) for one in plain.read(source))
            continue
        found = []
        for replies in plain.in_folder(source):
            try:
                if replies.theirs.get("tool") in (presets.VLMEVALKIT, presets.LMMS_EVAL):
                    found.append(_with_data(replies, data) if data else _with_own(replies))
            except plain.NoReplies as error:
                say(f"Passed over: {error}")
        if not found:
            raise BenchlibError(
                f"{source}: holds no run, and no multiple-choice results of VLMEvalKit or lmms-eval. "
                "To grade a table of your own, name its file."
            )
        yield from found


def _with_data(replies: Replies, data: files.PathLike) -> Replies:
    """The questions of `data`, with their pictures as far as those can be read."""
    rows, split = replies.rows, None
    if (
        not Path(data).expanduser().is_file()
    ):  # MMMU's ids name their splits, and VLMEvalKit keeps them as `id`
        ids = [row.record.text("id", default=row.task_id) for row in rows]
        if all(map(MMMU_ID.fullmatch, ids)):
            rows = [row._replace(task_id=idx) for row, idx in zip(rows, ids, strict=True)]
            splits = {idx.partition("_")[0] for idx in ids}
            split = min(splits) if len(splits) == 1 else sets.ALL
    bare, pictured = load(data, split, columns={"image": None}), {}
    with contextlib.suppress(BenchlibError):
        pictured = {task.id: task for task in load(data, split)}
    tasks = [pictured.get(task.id, task) for task in bare if not split or task.id.partition("_")[0] in splits]

    # Most sets number their questions, so equal ids do not show that two files are about the same set.
    asked = {task.id: _letters(task.fields["question"]) for task in tasks}
    texts = {
        row.task_id: _letters(COLUMNS.text(row.record, "question")) for row in rows if row.task_id in asked
    }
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
    rows = {row.task_id: row for row in replies.rows}
    letters = list(LETTERS[: max(1, *(index_of(row.key) or 0 for row in rows.values())) + 1])
    records, unlisted = [], set()
    for idx, row in rows.items():
        cells = plain.question_in(row)
        if not COLUMNS.text(row.record, "question"):
            cells["question"] = "(The file lacks the question.)"
        if not COLUMNS.names(row.record, "choices"):
            text = row.record.text(
                "prompt", "multi_choice_options", default=COLUMNS.text(row.record, "question")
            )
            _, cells["options"] = questions.listed_in(text)
            if row.key and (index_of(row.key) or 0) >= len(cells["options"]):
                cells["options"] = letters
                unlisted.add(idx)
            elif not row.key and row.record.text("answer", default="?") not in ("?", *cells["options"]):
                cells["options"] = []  # an open question
        records.append(Record(cells, row.record.place))
    found = questions.of_records(records)
    if len(found.tasks) <= len(records) / 10:  # a few answers of any set look like letters
        raise plain.NoReplies(
            f"{replies.origin}: only {len(found.tasks):,} of its {len(records):,} questions are multiple choice "
            "with their choices or answers. Give the questions that it answers as --data."
        )
    blank = {"choices": [""] * len(letters)}  # a reply that names no letter is then not measured
    tasks = [replace(task, hidden=blank) if task.id in unlisted else task for task in found.tasks]
    notes = list(replies.notes)
    if unlisted:
        notes.append(
            f"The file lacks the choices of {counted(len(unlisted), 'question')}. They are taken to run from A to "
            f"{letters[-1]}, so their chance level is a guess, and only letters are read. Give the questions as --data."
        )
    source = {"data": replies.title, "title": replies.title, **found.source()}
    return replace(replies, tasks=tasks, source=source, notes=notes, left_out=rows)
