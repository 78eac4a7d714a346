"""Stored replies to BLINK: the authors' files, other tools' results and tables, each with its questions."""

import collections
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchlib import files
from benchlib.benchmarks.blink import describe, read_tasks, upstream
from benchlib.benchmarks.blink.categories import (
    CATEGORIES,
    SIZES,
    SPELLING,
    category_of,
    official_id,
    split_of,
)
from benchlib.benchmarks.blink.upstream import KEY_FILE, STORED
from benchlib.benchmarks.outside import plain, presets
from benchlib.choices.questions import choices_in, prompt_for
from benchlib.core import BenchlibError, Task
from benchlib.files import tables
from benchlib.files.readers import fold
from benchlib.runs.replies import Replies, Stored

EXPORTS = {"upstream": upstream.export, "evalai": upstream.export_evalai}
# As in val_Art_Style_2_1.jpg, the first image of val_Art_Style_2.
IMAGE_NAME = re.compile(rf"((?:val|test)_(?:{'|'.join(CATEGORIES)})_\d+)_\d\.\w+")


def read(sources: Sequence[plain.Source], data: files.PathLike | None, protocol: str) -> Iterator[Replies]:
    """Each model's replies. `data` gives the questions, or only the key if it is a `val_answers.json`."""
    named, inside = list[Replies](), list[Replies]()
    for given in sources:
        if folder := plain.as_folder(given):
            inside += map(_official, plain.in_folder(folder, must_read=_is_of_category))
        else:
            named += map(_official, plain.read(given))
    tasks, source = _questions(data, {row.task_id for one in named + inside for row in one.rows})
    known = {task.id for task in tasks}
    found = named + [one for one in inside if one.rows[0].task_id in known or _is_blink(one)]
    runs = _joined([one for one in found if one.origin.name != KEY_FILE])
    if not runs:
        raise BenchlibError(f"{sources[0]}: holds no run and no file of BLINK replies.")
    for replies in runs:
        yield replace(replies, tasks=tasks, source=source) if tasks else _with_own_questions(replies, data)


def _is_of_category(file: Path) -> bool:
    return fold(file.stem) in SPELLING


def _official(replies: Replies) -> Replies:
    """With BLINK's own ids, where the ids or the images' names give those, and with the authors' `prediction`."""
    is_authors = not replies.theirs and replies.origin.suffix.lower() in tables.JSON_SUFFIXES
    rows = []
    for row in replies.rows:
        idx, record = official_id(row.task_id), row.record
        if not split_of(idx) and (image := IMAGE_NAME.search(str(record.get("image_path")))):
            idx = image[1]
        labels = dict(row.labels)
        if is_authors and record.has("prediction"):
            labels[STORED] = record.text("prediction", default="")
        rows.append(row._replace(task_id=idx, labels=labels))
    return replace(replies, rows=rows)


def _category(row: Stored) -> str | None:
    return category_of(row.task_id) or SPELLING.get(fold(row.record.get("category")))


def _is_blink(replies: Replies) -> bool:
    """Other sets have a category called Counting too, so one name of a category is not enough."""
    if any(split_of(row.task_id) for row in replies.rows):
        return True
    categories = set(map(_category, replies.rows))
    return None not in categories and (len(categories) > 1 or "blink" in fold(replies.title))


def _joined(found: Sequence[Replies]) -> list[Replies]:
    """The authors and lmms-eval write a file for each category. A folder's are one run."""
    runs: dict[Path | int, list[Replies]] = collections.defaultdict(list)
    for number, one in enumerate(found):
        if _is_of_category(one.origin) or one.theirs.get("tool") == presets.LMMS_EVAL:
            folder = one.origin.parent
            runs[folder].append(replace(one, origin=folder, model=folder.absolute().name))
        else:
            runs[number].append(one)
    return [replace(parts[0], rows=_each_once(parts)) for parts in runs.values()]


def _each_once(parts: Sequence[Replies]) -> list[Stored]:
    """An export has each file under two names, so a row may come again unchanged."""
    rows: dict[tuple[str, int], Stored] = {}
    for part in parts:
        for row in part.rows:
            if rows.setdefault((row.task_id, row.sample), row).record.values != row.record.values:
                raise row.record.error(
                    f"a second reply to {row.task_id}. Name the files of one run, or grade rotated copies as mcq"
                )
    return list(rows.values())


def _questions(data: files.PathLike | None, ids: set[str]) -> tuple[list[Task], dict[str, Any]]:
    """Of the val split, unless all the replies are to the test split. Only their categories are downloaded."""
    splits = set(map(split_of, ids))
    if not data and not any(splits) and any(idx.startswith("starter_") for idx in ids):
        data = "starter"
    if not data or Path(data).name.lower() == KEY_FILE:
        return [], {}
    categories = sorted(filter(None, set(map(category_of, ids)))) if data == "hub" else None
    return read_tasks(data, "test" if splits == {"test"} else "val", categories)


def _with_own_questions(replies: Replies, key_path: files.PathLike | None) -> Replies:
    """Questions without their images, as far as the rows tell. The key is the rows' own, or else the authors'."""
    if not _is_blink(replies):
        raise BenchlibError(
            f"{replies.origin}: its questions ({replies.rows[0].task_id}, ...) are not BLINK's. "
            "For another set use `benchlib grade mcq`, or give the questions as --data."
        )
    rows = {row.task_id: row for row in replies.rows}
    key = {idx: row.key for idx, row in rows.items() if row.key}
    if key_path:
        key_path = Path(key_path).expanduser()
        key = upstream.read_key(key_path)
    elif lacking := [idx for idx in rows if split_of(idx) == "val" and idx not in key]:
        key_path = upstream.find_key_file(replies.origin, lacking[0])
        key = upstream.read_key(key_path) | key
    tasks = []
    for idx, row in rows.items():
        if (category := _category(row)) and (idx in key or split_of(idx) == "test"):
            usual = {"choices": CATEGORIES[category][1]}
            task = Task(idx, category, {}, reference=key.get(idx), hidden=usual)
            tasks.append(_with_text(task, row) if row.record.has("question", "prompt") else task)
    source = describe(tasks, key_path or "the files' own answers")
    total = sum(SIZES[split] for split in set(map(split_of, rows)) if split)
    return replace(replies, tasks=tasks, source=source, total=total)


def _with_text(task: Task, row: Stored) -> Task:
    """The task with the question and the choices that its row holds."""
    question = row.record.text("question", "prompt", default="")
    prompt = row.record.text("prompt", default=question)
    in_columns = [text for letter in "ABCD" if (text := row.record.text(letter, default="").strip())]
    choices = in_columns or choices_in(prompt)
    fields = {"question": question, "prompt": prompt_for(question, choices) if in_columns else prompt}
    return replace(task, fields=fields, hidden={"choices": choices}) if len(choices) > 1 else task
