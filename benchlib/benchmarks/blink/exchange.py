"""Pairs stored replies with their questions, and downloads those of the authors' 19 models."""

import functools
import json
import re
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchlib import files, outside
from benchlib.benchmarks.blink import other_tools
from benchlib.benchmarks.blink.building import build, prediction_notes
from benchlib.benchmarks.blink.grader import STORED
from benchlib.benchmarks.blink.questions import CATEGORIES, SIZES, category_of, split_of
from benchlib.benchmarks.blink.replyfiles import KEY_FILE, Entry, read_entries, read_key
from benchlib.benchmarks.blink.tasks import describe, read_ids, read_tasks
from benchlib.core import BenchlibError, Task
from benchlib.outside.results import Results
from benchlib.replies import Replies, Source, imported, index_notes, match

READS_TABLES = True  # `read_replies` takes them, and needs no data for those that hold their answers
COMMIT = "2d6a779be4aa1ad0d38d7aa539bcb43b6dd81592"
ARCHIVE_URL = f"https://github.com/zeyofu/BLINK_Benchmark/archive/{COMMIT}.zip"
KEY_URL = f"https://raw.githubusercontent.com/zeyofu/BLINK_Benchmark/{COMMIT}/eval/val_answers.json"
# A file of replies in the archive. Its two partial folders have a `*` in their names, and do not match.
ARCHIVED_REPLIES = re.compile(r"[^/]+/eval/saved_outputs/(?P<model>\w[\w.-]*)/(?P<task>[\w -]+)\.json")


def download_replies() -> Path:
    """Fetch the `val` replies of the authors' 19 models, unless they are in the cache.

    Returns:
        A folder with a folder for each model, to give to `bl.grade`.

    Example:
        >>> import benchlib as bl
        >>> from benchlib.benchmarks import blink
        >>> frame = bl.grade("blink", blink.download_replies())  # doctest: +SKIP
    """
    folder = files.cache_folder() / "downloads" / "blink" / f"replies-{COMMIT[:8]}"
    if (folder / ".complete").exists():
        return folder
    archive = files.download(ARCHIVE_URL, None, f"blink/{COMMIT}.zip")
    try:
        _unpack(archive, folder)
    except (zipfile.BadZipFile, ValueError, KeyError) as error:
        archive.unlink()
        raise BenchlibError(f"{ARCHIVE_URL} did not give the authors' archive ({error}).") from error
    files.write(folder / ".complete", b"")
    return folder


def _unpack(archive: Path, folder: Path) -> None:
    """Write the archive's `val` replies as `MODEL/CATEGORY.json`."""
    with zipfile.ZipFile(archive) as opened:
        matches = [ARCHIVED_REPLIES.fullmatch(name) for name in opened.namelist()]
        wanted = [found for found in matches if found]
        if not wanted:
            raise ValueError("no replies in it")
        for found in wanted:
            rows = json.loads(opened.read(found.string))["val"]
            files.write(folder / found["model"] / f"{found['task']}.json", files.encode({"val": rows}))


def read_replies(paths: Sequence[Source], data: files.PathLike | None, **rules: Any) -> Iterator[Replies]:
    """Each model's replies. `data` gives the questions, or only the key if it is a `val_answers.json`.

    Without `data`, the key is the files' own, or else the authors' key file.
    """
    of_tools, of_authors = other_tools.sort(paths)
    named = [path for path in paths if isinstance(path, Path)]
    models = read_entries(of_authors, named, _id_test(data))
    if not models and not of_tools:
        listed = ", ".join(str(path) for path in paths)
        raise BenchlibError(f"{listed}: holds no run and no file of BLINK replies.")
    if models:
        yield from _of_authors(models, data, rules)
    for results in of_tools:
        yield _of_tool(results, data, rules)


def _of_tool(results: Results, data: files.PathLike | None, rules: Mapping[str, Any]) -> Replies:
    """The replies in another tool's file. Questions that it holds serve where `data` has none."""
    ids = {entry.id for entry in results.entries}
    key_file = Path(data).expanduser() if data and Path(data).name.lower() == KEY_FILE else None
    if data is None and all(idx.startswith("starter_") for idx in ids):
        data = "starter"
    if data is None or key_file:
        tasks, source = _questions_in_file(results, key_file)
        total = sum(SIZES[split] for split in SIZES if split in map(split_of, ids))
    else:
        tasks, source = _questions_from_data(data, ids)
        total = len(tasks)
    replies = outside.join(results, tasks, source["data"], lambda tasks: build(tasks, source, **rules))
    return _with_missing(replies, total)


def _questions_in_file(results: Results, key_file: Path | None) -> tuple[list[Task], dict[str, Any]]:
    """The questions with as much of their text as the file has."""
    entries = {entry.id: Entry(None, None, entry.key) for entry in results.entries}
    tasks, source = _questions_from_ids(results.origin, entries, key_file)
    if not tasks and key_file is None:
        tasks = other_tools.unnamed_questions(results)
        source = describe(tasks, source["data"])
    return other_tools.with_texts(tasks, results), source


def _of_authors(
    models: Mapping[Path, Mapping[str, Entry]], data: files.PathLike | None, rules: Mapping[str, Any]
) -> Iterator[Replies]:
    ids = {idx for entries in models.values() for idx in entries}
    if data is None and not any(split_of(idx) for idx in ids):
        data = "starter"

    if data is None or Path(data).name.lower() == KEY_FILE:
        key_file = None if data is None else Path(data).expanduser()
        for origin, entries in models.items():
            tasks, source = _questions_from_ids(origin, entries, key_file)
            replies = _replies(origin, entries, tasks, source, rules)
            yield _with_missing(replies, sum(SIZES[split] for split in _splits(replies)))
    else:
        tasks, source = _questions_from_data(data, ids)
        for origin, entries in models.items():
            replies = _replies(origin, entries, tasks, source, rules)
            relevant = {*_splits(replies), None}  # None stands for the ids that are not official
            yield _with_missing(replies, len([task for task in tasks if split_of(task.id) in relevant]))


def _id_test(data: files.PathLike | None) -> Callable[[str], bool]:
    """Whether a text is the id of a question. A user's own questions are read only if that is in doubt."""

    @functools.cache
    def own_ids() -> set[str]:
        if data in (None, "starter", "hub") or Path(str(data)).name.lower() == KEY_FILE:
            return set()
        return read_ids(str(data))

    return lambda idx: bool(split_of(idx)) or idx.startswith("starter_") or idx in own_ids()


def _replies(
    origin: Path,
    entries: Mapping[str, Entry],
    tasks: Sequence[Task],
    source: Mapping[str, Any],
    rules: Mapping[str, Any],
) -> Replies:
    """One model's replies to those of the tasks that it answered."""
    answered = [
        _with_prediction(task, entries[task.id].prediction)
        for task in match(origin, tasks, entries, source["data"])
    ]
    bench = build(answered, source, **rules)
    lettered = [task for task in answered if not _has_numbers_as_choices(task)]
    cautions = index_notes([entries[task.id].reply or "" for task in lettered])
    if bench.rules["protocol"] == "upstream":
        cautions += prediction_notes(answered)
    differing = [task for task in answered if entries[task.id].answer not in (None, task.reference)]
    if differing:
        note = (
            f"{len(differing)} answers in the files differ from the key in {source['data']}, "
            "which is the one used."
        )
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


def _has_numbers_as_choices(task: Task) -> bool:
    return task.category == "Counting" or all(choice.isdigit() for choice in task.hidden["choices"])


def _splits(replies: Replies) -> set[str]:
    """The splits in which there is a reply."""
    return {split for split in SIZES if any(split_of(task.id) == split for task in replies.bench)}


def _with_missing(replies: Replies, total: int) -> Replies:
    """The replies, with the number of the `total` questions that have none."""
    return replace(replies, missing=max(0, total - len(replies.bench)))


def _with_prediction(task: Task, prediction: str | None) -> Task:
    if prediction is None:
        return task
    return replace(task, labels={**task.labels, STORED: prediction})


def _questions_from_data(data: files.PathLike, ids: set[str]) -> tuple[list[Task], dict[str, Any]]:
    """The questions of `data`: of its val split, unless all the replies are to the test split."""
    split = "test" if all(split_of(idx) == "test" for idx in ids) else "val"
    categories = None
    if data == "hub":  # download only the categories that have replies
        named = {category_of(idx) for idx in ids}
        categories = sorted(category for category in named if category)

    def with_needed_images(tasks: Sequence[Task]) -> list[Task]:
        return [task if task.id in ids else replace(task, images=()) for task in tasks]

    return read_tasks(data, split, categories, with_needed_images)


def _questions_from_ids(
    origin: Path, entries: Mapping[str, Entry], key_file: Path | None
) -> tuple[list[Task], dict[str, Any]]:
    """Questions without their text or images, as far as their ids and answers tell."""
    key = {idx: entry.answer for idx, entry in entries.items() if entry.answer}
    lacking = [idx for idx in entries if split_of(idx) == "val" and idx not in key]
    if key_file:
        key = read_key(key_file)
    elif lacking:
        key_file = _find_key_file(origin, lacking[0])
        key = read_key(key_file) | key
    tasks = []
    for idx in entries:
        category = category_of(idx)
        if category and (idx in key or split_of(idx) == "test"):
            _, choices = CATEGORIES[category]
            tasks.append(Task(idx, category, {}, reference=key.get(idx), hidden={"choices": choices}))
    return tasks, describe(tasks, key_file or "the files' own answers")


def _find_key_file(origin: Path, lacking: str) -> Path:
    """The key file beside the replies or one folder up, or else the authors'. `lacking` is an id that needs it."""
    for folder in origin.resolve().parents[:2]:
        if (folder / KEY_FILE).is_file():
            return folder / KEY_FILE
    try:
        return files.download(KEY_URL, None, f"blink/{KEY_FILE}")
    except BenchlibError as error:
        raise BenchlibError(f"{origin}: {lacking} has no answer, so give --data. {error}") from error
