"""Stored replies to BLINK: the authors' files, other tools' results and tables, each with its questions."""

import itertools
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
from benchlib.choices.questions import choices_in, choices_in_columns, prompt_for
from benchlib.core import BenchlibError, Task
from benchlib.files import tables
from benchlib.files.readers import fold
from benchlib.runs.replies import Replies, Stored

EXPORTS = {"upstream": upstream.export, "evalai": upstream.export_evalai}
# As in val_Art_Style_2_1.jpg, the first image of val_Art_Style_2.
IMAGE_NAME = re.compile(rf"((?:val|test)_(?:{'|'.join(CATEGORIES)})_\d+)_\d\.\w+")


def read(sources: Sequence[plain.Source], data: files.PathLike | None, protocol: str) -> Iterator[Replies]:
    """Each model's replies. `data` gives the questions, or only the key if it is a `val_answers.json`."""
    folders = [source for source in sources if isinstance(source, Path) and source.is_dir()]
    named = plain.read_all([one for one in sources if not (isinstance(one, Path) and one.is_dir())])
    inside = [one for folder in folders for one in plain.in_folder(folder, must_read=_is_of_category)]
    found = [_official(one) for one in [*named, *inside] if one.origin.name != KEY_FILE]
    ids = {row.task_id for one in found for row in one.rows}
    if not data and not any(map(split_of, ids)) and any(idx.startswith("starter_") for idx in ids):
        data = "starter"
    tasks, source = _questions(data, ids) if data and Path(data).name.lower() != KEY_FILE else ([], {})
    known, wanted = {task.id for task in tasks}, {one.origin for one in named}
    found = [one for one in found if one.origin in wanted or one.rows[0].task_id in known or _is_blink(one)]
    if not found:
        raise BenchlibError(f"{sources[0]}: holds no run and no file of BLINK replies.")
    for replies in _joined(found):
        yield replace(replies, tasks=tasks, source=source) if tasks else _with_own_questions(replies, data)


def _is_of_category(file: Path) -> bool:
    return fold(file.stem) in SPELLING


def _official(replies: Replies) -> Replies:
    """With BLINK's own ids, where the ids or the images' names give those, and with the authors' `prediction`."""
    is_authors = not replies.theirs and replies.origin.suffix.lower() in tables.JSON_SUFFIXES
    has_predictions = is_authors and any("prediction" in row.record.values for row in replies.rows)
    rows = []
    for row in replies.rows:
        idx, answer = official_id(row.task_id), row.record.values.get("answer")
        if is_authors and not row.key and fold(answer) not in ("none", "hidden", ""):
            raise row.record.error(f"the answer must be a letter such as (B), not {str(answer)[:40]!r}")
        if not split_of(idx) and (image := IMAGE_NAME.search(str(row.record.get("image_path")))):
            idx = image[1]
        stored = {STORED: row.record.text("prediction", default="")} if has_predictions else {}
        rows.append(row._replace(task_id=idx, labels={**row.labels, **stored}))
    return replace(replies, rows=rows)


def _category(row: Stored) -> str | None:
    return category_of(row.task_id) or SPELLING.get(fold(row.record.get("category")))


def _is_blink(replies: Replies) -> bool:
    """Other sets have a category called Counting too, so one name of a category is not enough."""
    if any(split_of(row.task_id) for row in replies.rows):
        return True
    categories = set(map(_category, replies.rows))
    return None not in categories and (len(categories) > 1 or "blink" in fold(replies.title))


def _joined(found: Sequence[Replies]) -> Iterator[Replies]:
    """The authors and lmms-eval write a file for each category. A folder's are one run, unless a log is repeated."""
    logs = [one.origin for one in found if one.theirs.get("tool") == presets.LMMS_EVAL]
    dates = {log: log.stem.partition("_samples_") for log in logs}
    has_repeats = len({(log.parent, dates[log][2]) for log in logs}) < len(logs)
    runs: dict[Any, list[Replies]] = {}
    for one in found:
        date = dates[one.origin][0] if one.origin in logs and has_repeats else ""
        if one.origin in logs or _is_of_category(one.origin):
            one = replace(one, origin=one.origin.parent, model=one.origin.absolute().parent.name)
        runs.setdefault((one.origin, one.model, date, one.origin == plain.FRAME and id(one)), []).append(one)
    for parts in runs.values():
        rows: dict[tuple[str, int], Stored] = {}
        for row in itertools.chain.from_iterable(part.rows for part in parts):
            first = rows.setdefault((row.task_id, row.sample), row)
            if first.record.values != row.record.values:  # an export has each file under two names
                raise row.record.error(f"a second reply to {row.task_id}. For rotated copies, use grade mcq")
        yield replace(parts[0], rows=list(rows.values()))


def _questions(data: files.PathLike, ids: set[str]) -> tuple[list[Task], dict[str, Any]]:
    """Of the val split, unless all the replies are to the test split. Only their categories are downloaded."""
    split = "test" if set(map(split_of, ids)) == {"test"} else "val"
    return read_tasks(
        data, split, sorted(filter(None, set(map(category_of, ids)))) if data == "hub" else None
    )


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
            task = Task(
                idx, category, {}, reference=key.get(idx), hidden={"choices": CATEGORIES[category][1]}
            )
            tasks.append(_with_text(task, row) if row.record.has("question", "prompt") else task)
    total = sum(SIZES[split] for split in set(map(split_of, rows)) if split)
    return replace(
        replies, tasks=tasks, source=describe(tasks, key_path or "the files' own answers"), total=total
    )


def _with_text(task: Task, row: Stored) -> Task:
    """The task with the question and the choices that its row holds."""
    question = row.record.text("question", "prompt", default="")
    prompt, in_columns = row.record.text("prompt", default=question), choices_in_columns(row.record)
    choices = in_columns or choices_in(prompt)
    fields = {"question": question, "prompt": prompt_for(question, choices) if in_columns else prompt}
    return replace(task, fields=fields, hidden={"choices": choices}) if len(choices) > 1 else task
