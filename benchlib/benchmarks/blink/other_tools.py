"""Finds BLINK's questions in the results of other tools, which `benchlib.outside` reads."""

import collections
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from benchlib import outside, sheets
from benchlib.benchmarks import datafiles
from benchlib.benchmarks.blink.questions import CATEGORIES, SPELLING, split_of
from benchlib.benchmarks.blink.replyfiles import KEY_FILE, is_record, official_id
from benchlib.choices.questions import prompt_for
from benchlib.core import BenchlibError, Task
from benchlib.outside import listings, lmms_eval, reading, tables
from benchlib.outside.results import Entry, Results
from benchlib.readers import fold, read_json
from benchlib.replies import Source

# As in val_Art_Style_2_1.jpg, the first image of val_Art_Style_2.
IMAGE_NAME = re.compile(rf"((?:val|test)_(?:{'|'.join(CATEGORIES)})_\d+)_\d\.\w+")


def sort(sources: Sequence[Source]) -> tuple[list[Results], list[Path]]:
    """Each model's results from other tools, and the files that are left for the reader of the authors' files."""
    named: list[Results] = []
    in_folders: list[Results] = []
    rest = []
    for source in sources:
        if isinstance(source, Path) and source.is_dir():
            for file in reading.tables_in(source):
                if fold(file.stem) not in SPELLING and reading.is_a_tools(file):
                    in_folders += filter(_is_blink, outside.read(file))
                elif datafiles.is_json(file) and file.name.lower() != KEY_FILE:
                    rest.append(file)
        elif isinstance(source, Path) and _is_authors(source):
            rest.append(source)
        else:
            named += outside.read(source)
    found = [_with_official_ids(results) for results in [*named, *reading.without_repeats(in_folders)]]
    return list(_logs_joined(found)), list(dict.fromkeys(rest))


def _is_authors(file: Path) -> bool:
    """Whether a file is JSON in one of the authors' forms, which have no verdicts."""
    if not datafiles.is_json(file):
        return file.suffix.lower() not in (*sheets.SUFFIXES, *reading.PICKLES)
    if reading.is_a_tools(file):
        return False
    _, first = read_json(file)[0]
    row = first[0] if isinstance(first, list) and first else first
    if not isinstance(row, dict):
        return True
    names = {fold(name) for name in row}
    is_a_table = not names.isdisjoint(tables.IDS) and not names.isdisjoint(tables.REPLIES)
    return not is_a_table or (is_record(row) and names.isdisjoint(["their_score", "hit"]))


def _id(entry: Entry) -> str:
    """The official id, from the entry's own or from the names of its images. Failing those, its own."""
    own = official_id(entry.id)
    image = IMAGE_NAME.search(str(entry.question.get("image_path")))
    return image[1] if image and not split_of(own) else own


def _category(entry: Entry) -> str | None:
    return SPELLING.get(fold(entry.question.get("category")))


def _is_blink(results: Results) -> bool:
    """Other sets have a category called Counting too, so one name of a task is not enough."""
    if any(split_of(_id(entry)) for entry in results.entries):
        return True
    categories = set(map(_category, results.entries))
    return None not in categories and (len(categories) > 1 or "blink" in fold(results.title))


def _with_official_ids(results: Results) -> Results:
    ids = [_id(entry) for entry in results.entries]
    if len(set(ids)) < len(ids):
        [(repeated, count)] = collections.Counter(ids).most_common(1)
        raise BenchlibError(
            f"{results.origin}: asks {repeated} {count} times. For rotated copies, use `benchlib grade mcq`."
        )
    return replace(
        results, entries=[replace(entry, id=idx) for entry, idx in zip(results.entries, ids, strict=True)]
    )


def _logs_joined(found: Sequence[Results]) -> Iterator[Results]:
    """lmms-eval writes a log for each task. Those of a folder are one run, unless they repeat a question."""
    folders: dict[Path, list[Results]] = {}
    for results in found:
        if results.tool == lmms_eval.TOOL:
            folders.setdefault(results.origin.parent, []).append(results)
        else:
            yield results
    for folder, logs in folders.items():
        ids = [entry.id for log in logs for entry in log.entries]
        by_date: dict[str, list[Results]] = {}
        for log in logs:
            date = log.origin.stem.partition("_samples_")[0] if len(set(ids)) < len(ids) else ""
            by_date.setdefault(date, []).append(log)
        for run in by_date.values():
            origin = run[0].origin if len(run) == 1 or len(by_date) > 1 else folder
            yield replace(run[0], origin=origin, entries=[entry for log in run for entry in log.entries])


def unnamed_questions(results: Results) -> list[Task]:
    """The questions of a file that has BLINK's tasks as its categories, but not BLINK's ids."""
    if not _is_blink(results):
        raise BenchlibError(
            f"{results.origin}: its questions ({results.entries[0].id}, ...) are not BLINK's. "
            "For another set use `benchlib grade mcq`, or give the questions as --data."
        )
    tasks = []
    for entry in results.entries:
        category = _category(entry)
        if category:
            _, choices = CATEGORIES[category]
            tasks.append(Task(entry.id, category, {}, reference=entry.key, hidden={"choices": choices}))
    return tasks


def with_texts(tasks: Sequence[Task], results: Results) -> list[Task]:
    """The tasks with their question and choices, where the file has those."""
    records = {entry.id: entry.question for entry in results.entries}
    completed = []
    for task in tasks:
        record = records[task.id]
        question = record.text("question", "prompt", default="")
        in_columns = listings.choices_in_columns(record)
        choices = in_columns or listings.choices_in(record.text("prompt", "question", default=""))
        if len(choices) > 1:
            prompt = prompt_for(question, choices) if in_columns else record.text("prompt", "question")
            task = replace(task, fields={"question": question, "prompt": prompt}, hidden={"choices": choices})
        completed.append(task)
    return completed
