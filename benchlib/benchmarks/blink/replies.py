"""Pairs stored replies with BLINK's questions: those in the authors' files, and other tools' results."""

import collections
import functools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchlib import files
from benchlib.benchmarks import datafiles, outside
from benchlib.benchmarks.blink import build, describe, prediction_notes, read_ids, read_tasks, upstream
from benchlib.benchmarks.blink.categories import CATEGORIES, SIZES, SPELLING, category_of, split_of
from benchlib.benchmarks.blink.upstream import KEY_FILE, STORED, Stored, official_id
from benchlib.benchmarks.outside import lmms_eval, plain
from benchlib.benchmarks.outside.plain import Entry, Results
from benchlib.choices.questions import choices_in, choices_in_columns, prompt_for
from benchlib.core import BenchlibError, Task
from benchlib.files import tables
from benchlib.files.readers import fold, read_json
from benchlib.runs.replies import Replies, Source, imported, index_notes, match

EXPORTS = {"upstream": upstream.export, "evalai": upstream.export_evalai}
READS_TABLES = True  # `read_replies` takes them, and needs no data for those that hold their answers
# As in val_Art_Style_2_1.jpg, the first image of val_Art_Style_2.
IMAGE_NAME = re.compile(rf"((?:val|test)_(?:{'|'.join(CATEGORIES)})_\d+)_\d\.\w+")


def read_replies(paths: Sequence[Source], data: files.PathLike | None, **rules: Any) -> Iterator[Replies]:
    """Each model's replies. `data` gives the questions, or only the key if it is a `val_answers.json`.

    Without `data`, the key is the files' own, or else the authors' key file.
    """
    of_tools, of_authors = _sort(paths)
    named = [path for path in paths if isinstance(path, Path)]
    models = upstream.read_entries(of_authors, named, _id_test(data))
    if not models and not of_tools:
        listed = ", ".join(str(path) for path in paths)
        raise BenchlibError(f"{listed}: holds no run and no file of BLINK replies.")
    if models:
        yield from _of_authors(models, data, rules)
    for results in of_tools:
        yield _of_tool(results, data, rules)


def _of_tool(results: Results, data: files.PathLike | None, rules: Mapping[str, Any]) -> Replies:
    """The replies in another tool's file. Questions that it holds serve where `data` has none."""
    entries = {entry.id: Stored(None, None, entry.key) for entry in results.entries}
    if data is None and all(idx.startswith("starter_") for idx in entries):
        data = "starter"
    if data is None or _is_key_file(data):
        tasks, source = _questions_from_ids(results.origin, entries, data)
        if not tasks and data is None:
            tasks = _unnamed_questions(results)
            source = describe(tasks, source["data"])
        tasks, total = _with_texts(tasks, results), _size_of_splits(entries)
    else:
        tasks, source = _questions_from_data(data, set(entries))
        total = len(tasks)
    replies = outside.join(results, tasks, source["data"], lambda tasks: build(tasks, source, **rules))
    return replace(replies, missing=max(0, total - len(replies.bench)))


def _of_authors(
    models: Mapping[Path, Mapping[str, Stored]], data: files.PathLike | None, rules: Mapping[str, Any]
) -> Iterator[Replies]:
    ids = {idx for entries in models.values() for idx in entries}
    if data is None and not any(split_of(idx) for idx in ids):
        data = "starter"
    given = None if data is None or _is_key_file(data) else _questions_from_data(data, ids)
    for origin, entries in models.items():
        tasks, source = given or _questions_from_ids(origin, entries, data)
        replies = _replies(origin, entries, tasks, source, rules)
        answered = [task.id for task in replies.bench]
        splits = {*map(split_of, answered), None}  # None stands for the ids that are not official
        total = sum(split_of(task.id) in splits for task in tasks) if given else _size_of_splits(answered)
        yield replace(replies, missing=max(0, total - len(answered)))


def _is_key_file(data: files.PathLike) -> bool:
    return Path(data).name.lower() == KEY_FILE


def _size_of_splits(ids: Iterable[str]) -> int:
    """How many questions BLINK has in the splits that these ids name."""
    return sum(SIZES[split] for split in set(map(split_of, ids)) if split)


def _id_test(data: files.PathLike | None) -> Callable[[str], bool]:
    """Whether a text is the id of a question. A user's own questions are read only if that is in doubt."""

    @functools.cache
    def own_ids() -> set[str]:
        if data in (None, "starter", "hub") or _is_key_file(str(data)):
            return set()
        return read_ids(str(data))

    return lambda idx: bool(split_of(idx)) or idx.startswith("starter_") or idx in own_ids()


def _replies(
    origin: Path,
    entries: Mapping[str, Stored],
    tasks: Sequence[Task],
    source: Mapping[str, Any],
    rules: Mapping[str, Any],
) -> Replies:
    """One model's replies to those of the tasks that it answered."""
    answered = []
    for task in match(origin, tasks, entries, source["data"]):
        prediction = entries[task.id].prediction
        labels = {} if prediction is None else {STORED: prediction}
        answered.append(replace(task, labels={**task.labels, **labels}))
    bench = build(answered, source, **rules)
    not_counts = [task for task in answered if task.category != "Counting"]
    lettered = [task for task in not_counts if not all(map(str.isdigit, task.hidden["choices"]))]
    cautions = index_notes([entries[task.id].reply or "" for task in lettered])
    if bench.rules["protocol"] == "upstream":
        cautions += prediction_notes(answered)
    differing = [task for task in answered if entries[task.id].answer not in (None, task.reference)]
    if differing:
        key = source["data"]
        note = f"{len(differing)} answers in the files differ from the key in {key}, which is the one used."
        bench = replace(bench, notes=[*bench.notes, note])
    return Replies(
        bench,
        model=origin.resolve().name if origin.is_dir() else origin.stem,
        experiment="blink",
        origin=origin,
        cells=[(task, {}, 0, [imported(entries[task.id].reply)]) for task in answered],
        unknown=sorted(set(entries) - {task.id for task in answered}),
        cautions=cautions,
    )


def _questions_from_data(data: files.PathLike, ids: set[str]) -> tuple[list[Task], dict[str, Any]]:
    """The questions of `data`: of its val split, unless all the replies are to the test split."""
    split = "test" if all(split_of(idx) == "test" for idx in ids) else "val"
    categories = None
    if data == "hub":  # download only the categories that have replies
        categories = sorted(category for category in set(map(category_of, ids)) if category)

    def with_needed_images(tasks: Sequence[Task]) -> list[Task]:
        return [task if task.id in ids else replace(task, images=()) for task in tasks]

    return read_tasks(data, split, categories, with_needed_images)


def _questions_from_ids(
    origin: Path, entries: Mapping[str, Stored], data: files.PathLike | None
) -> tuple[list[Task], dict[str, Any]]:
    """Questions without their text or images, as far as their ids and answers tell. `data` is a key file."""
    key_file = Path(data).expanduser() if data else None
    key = {idx: entry.answer for idx, entry in entries.items() if entry.answer}
    lacking = [idx for idx in entries if split_of(idx) == "val" and idx not in key]
    if key_file:
        key = upstream.read_key(key_file)
    elif lacking:
        key_file = upstream.find_key_file(origin, lacking[0])
        key = upstream.read_key(key_file) | key
    tasks = []
    for idx in entries:
        category = category_of(idx)
        if category and (idx in key or split_of(idx) == "test"):
            _, choices = CATEGORIES[category]
            tasks.append(Task(idx, category, {}, reference=key.get(idx), hidden={"choices": choices}))
    return tasks, describe(tasks, key_file or "the files' own answers")


# Other tools' results, which `benchlib.benchmarks.outside` reads


def _sort(sources: Sequence[Source]) -> tuple[list[Results], list[Path]]:
    """Each model's results from other tools, and the files that are left for the reader of the authors' files."""
    named: list[Results] = []
    in_folders: list[Results] = []
    rest = []
    for source in sources:
        if isinstance(source, Path) and source.is_dir():
            for file in outside.tables_in(source):
                if fold(file.stem) not in SPELLING and outside.is_a_tools(file):
                    in_folders += filter(_is_blink, outside.read(file))
                elif datafiles.is_json(file) and not _is_key_file(file):
                    rest.append(file)
        elif isinstance(source, Path) and _is_authors(source):
            rest.append(source)
        else:
            named += outside.read(source)
    found = [_with_official_ids(results) for results in [*named, *outside.without_repeats(in_folders)]]
    return list(_logs_joined(found)), list(dict.fromkeys(rest))


def _is_authors(file: Path) -> bool:
    """Whether a file is JSON in one of the authors' forms, which have no verdicts."""
    if not datafiles.is_json(file):
        return file.suffix.lower() not in (*tables.SUFFIXES, *outside.PICKLES)
    if outside.is_a_tools(file):
        return False
    _, first = read_json(file)[0]
    row = first[0] if isinstance(first, list) and first else first
    if not isinstance(row, dict):
        return True
    names = {fold(name) for name in row}
    is_a_table = not names.isdisjoint(plain.IDS) and not names.isdisjoint(plain.REPLIES)
    return not is_a_table or (upstream.is_record(row) and names.isdisjoint(["their_score", "hit"]))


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
    return results.with_ids(ids)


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


def _unnamed_questions(results: Results) -> list[Task]:
    """The questions of a file that has BLINK's tasks as its categories, but not BLINK's ids."""
    if not _is_blink(results):
        raise BenchlibError(
            f"{results.origin}: its questions ({results.entries[0].id}, ...) are not BLINK's. "
            "For another set use `benchlib grade mcq`, or give the questions as --data."
        )
    tasks = []
    for entry in results.entries:
        if category := _category(entry):
            _, choices = CATEGORIES[category]
            tasks.append(Task(entry.id, category, {}, reference=entry.key, hidden={"choices": choices}))
    return tasks


def _with_texts(tasks: Sequence[Task], results: Results) -> list[Task]:
    """The tasks with their question and choices, where the file has those."""
    records = {entry.id: entry.question for entry in results.entries}
    completed = []
    for task in tasks:
        record = records[task.id]
        question = record.text("question", "prompt", default="")
        in_columns = choices_in_columns(record)
        choices = in_columns or choices_in(record.text("prompt", "question", default=""))
        if len(choices) > 1:
            prompt = prompt_for(question, choices) if in_columns else record.text("prompt", "question")
            task = replace(task, fields={"question": question, "prompt": prompt}, hidden={"choices": choices})
        completed.append(task)
    return completed
