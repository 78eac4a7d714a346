"""Reads the authors' files of replies, and downloads those of their 19 models."""

import json
import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from benchlib import benchmarks, files, grading, readers
from benchlib.benchmarks.blink.grader import STORED
from benchlib.benchmarks.blink.questions import CATEGORIES, OFFICIAL_ID, SIZES, index_of, label
from benchlib.benchmarks.blink.tasks import SPELLING, describe, read_tasks
from benchlib.core import BenchlibError, Reply, Task
from benchlib.grading import Replies
from benchlib.progress import say
from benchlib.readers import Record, fold

COMMIT = "2d6a779be4aa1ad0d38d7aa539bcb43b6dd81592"
ARCHIVE_URL = f"https://github.com/zeyofu/BLINK_Benchmark/archive/{COMMIT}.zip"
KEY_URL = f"https://raw.githubusercontent.com/zeyofu/BLINK_Benchmark/{COMMIT}/eval/val_answers.json"
KEY_FILE = "val_answers.json"


class Entry(NamedTuple):
    reply: str
    prediction: str | None  # None where the file stores no predictions at all
    answer: str | None


def download_replies() -> Path:
    """The folder with the `val` replies of the authors' 19 models, for `bl.grade`. Fetched once."""
    folder = files.cache_folder() / "downloads" / "blink" / f"replies-{COMMIT[:8]}"
    if (folder / ".complete").exists():
        return folder
    archive = files.download(ARCHIVE_URL, None, f"blink/{COMMIT}.zip")
    # The two partial folders have a `*` in their names, and do not match.
    wanted = re.compile(r"[^/]+/eval/saved_outputs/(\w[\w.-]*)/([\w -]+)\.json")
    try:
        with zipfile.ZipFile(archive) as opened:
            found = [name for name in map(wanted.fullmatch, opened.namelist()) if name]
            if not found:
                raise ValueError("no replies in it")
            for name in found:
                rows = json.loads(opened.read(name[0]))["val"]
                files.write(folder / name[1] / f"{name[2]}.json", files.encode({"val": rows}))
    except (zipfile.BadZipFile, ValueError, KeyError) as error:
        archive.unlink()
        raise BenchlibError(f"{ARCHIVE_URL} did not give the authors' archive ({error}).") from error
    files.write(folder / ".complete", b"")
    return folder


def read_replies(paths: Sequence[Path], data: files.PathLike | None, **rules: Any) -> Iterator[Replies]:
    """Each model's replies. Without `data`, the key is the files' own, or else the authors' key file."""
    sources = _sources(paths)
    ids = {idx for entries in sources.values() for idx in entries}
    if data is None and not any(map(OFFICIAL_ID.fullmatch, ids)):
        data = "starter"
    key_file = Path(data).expanduser() if data and Path(data).name.lower() == KEY_FILE else None
    given = None if data is None or key_file else _given(data, ids, with_images=len(sources) == 1)
    for origin, entries in sources.items():
        tasks, source = given or _described(origin, entries, key_file)
        present = [
            _with_prediction(task, entries[task.id].prediction)
            for task in grading.match(origin, tasks, entries, source["data"])
        ]
        splits = {task.id.partition("_")[0] for task in present} & set(SIZES)
        total = (
            sum(_split(task.id) in {*splits, None} for task in tasks)
            if given
            else sum(map(SIZES.__getitem__, splits))
        )
        bench = benchmarks.module("blink").build(present, source, **rules)
        if changed := sum(entries[task.id].answer not in (None, task.reference) for task in present):
            note = f"{changed} answers in the files differ from the key in {source['data']}, which is the one used."
            bench = replace(bench, notes=[*bench.notes, note])
        yield Replies(
            bench,
            model=origin.resolve().name if origin.is_dir() else origin.stem,
            experiment="blink",
            origin=origin,
            cells=[(task, {}, 0, [Reply(entries[task.id].reply)]) for task in present],
            missing=max(0, total - len(present)),
            unknown=sorted(set(entries) - {task.id for task in present}),
        )


def _split(idx: str) -> str | None:
    found = OFFICIAL_ID.fullmatch(idx)
    return found[1] if found else None


def _with_prediction(task: Task, prediction: str | None) -> Task:
    return task if prediction is None else replace(task, labels={**task.labels, STORED: prediction})


def _given(data: files.PathLike, ids: set[str], with_images: bool) -> tuple[list[Task], dict[str, Any]]:
    """The questions of `data`: of its val split, unless all the replies are to the test split."""
    split = "test" if all(_split(idx) == "test" for idx in ids) else "val"
    needed = sorted({found[2] for found in map(OFFICIAL_ID.fullmatch, ids) if found})
    tasks, source = read_tasks(data, split, needed if data == "hub" else None)
    return tasks if with_images else [replace(task, images=()) for task in tasks], source


def _described(
    origin: Path, entries: Mapping[str, Entry], key_file: Path | None
) -> tuple[list[Task], dict[str, Any]]:
    """Questions without their text or images, as far as their ids and answers tell."""
    key = {idx: entry.answer for idx, entry in entries.items() if entry.answer}
    lacking = [idx for idx in entries if _split(idx) == "val" and idx not in key]
    if key_file:
        key = _key(key_file)
    elif lacking:
        nearby = [path for folder in origin.resolve().parents[:2] if (path := folder / KEY_FILE).is_file()]
        try:
            key_file = nearby[0] if nearby else files.download(KEY_URL, None, f"blink/{KEY_FILE}")
        except BenchlibError as error:
            raise BenchlibError(f"{origin}: {lacking[0]} has no answer, so give --data. {error}") from error
        key = _key(key_file) | key
    tasks = [
        Task(idx, found[2], {}, reference=key.get(idx), hidden={"choices": CATEGORIES[found[2]][1]})
        for idx in entries
        if (found := OFFICIAL_ID.fullmatch(idx)) and (idx in key or found[1] == "test")
    ]
    return tasks, describe(tasks, key_file or "the files' own answers")


def _key(path: Path) -> dict[str, str]:
    value = readers.read_json(path)[0][1]
    if not isinstance(value, dict):
        raise BenchlibError(f"{path}: expected an object of ids and answers.")
    answers = {_id(idx): _answer(answer, f"{path}, {idx}") for idx, answer in value.items()}
    return {idx: answer for idx, answer in answers.items() if answer}


def _sources(paths: Sequence[Path]) -> dict[Path, dict[str, Entry]]:
    """The entries of each model: a folder of files named after tasks, or one file with another name."""
    sources: dict[Path, dict[str, Entry]] = {}
    for file, named in {file: file in paths for path in paths for file in _files(path)}.items():
        of_task = fold(file.stem) in SPELLING
        rows = _rows(file)
        if rows is None and not (named or of_task):
            say(f"{file} holds no BLINK replies, and is passed over.")
            continue
        if not rows:
            raise BenchlibError(
                f'{file}: holds no replies. Expected {{"val": [{{"idx": ...}}]}} or {{ID: "(A)"}}.'
            )
        entries = sources.setdefault(file.parent if of_task else file, {})
        predicts = any("prediction" in row.values for row in rows)
        for row in rows:
            if (idx := _id(row.text("idx", "id"))) in entries:
                raise row.error(f"a second reply to {idx}")
            if not {"prediction", "full_prediction"} & set(row.values):
                raise row.error("neither 'full_prediction' nor 'prediction' is there")
            prediction = row.text("prediction", default="")
            reply = row.text("full_prediction", default="") if "full_prediction" in row.values else prediction
            answer = _answer(row.get("answer"), row.place)
            entries[idx] = Entry(reply, prediction if predicts else None, answer)
    if not sources:
        raise BenchlibError(f"{', '.join(map(str, paths))}: holds no run and no file of BLINK replies.")
    return sources


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    return [
        file
        for file in sorted(path.rglob("*"))
        if file.suffix.lower() in (".json", ".jsonl")
        and file.name.lower() != KEY_FILE
        and not any(part.startswith(".") for part in file.relative_to(path).parts)
    ]


def _rows(file: Path) -> list[Record] | None:
    """The rows of a file in any of its forms, or None if it is about something else."""
    values = readers.read_json(file)
    value = values[0][1] if len(values) == 1 else [value for _, value in values]
    if isinstance(value, dict):
        if splits := {name: rows for name, rows in value.items() if fold(name) in SIZES}:
            return [
                Record(row, f"{file}, {name} entry {number}")
                for name, rows in splits.items()
                for number, row in enumerate(rows if isinstance(rows, list) else [rows], 1)
            ]
        if any(OFFICIAL_ID.fullmatch(_id(idx)) for idx in value):
            return [Record({"idx": idx, "prediction": said}, f"{file}, {idx}") for idx, said in value.items()]
        value = [value]
    if isinstance(value, list) and any(isinstance(row, dict) and "idx" in map(fold, row) for row in value):
        return [Record(row, f"{file}, entry {number}") for number, row in enumerate(value, 1)]
    return None


def _id(text: str) -> str:
    """An official id in its own spelling; any other as it is."""
    if OFFICIAL_ID.fullmatch(text):
        return text
    found = re.fullmatch(r"(val|test)_(.+)_(\d+)", fold(text))
    return f"{found[1]}_{SPELLING[found[2]]}_{found[3]}" if found and found[2] in SPELLING else text.strip()


def _answer(value: object, place: str) -> str | None:
    if value is None or fold(value) in ("hidden", ""):
        return None
    if (index := index_of(value)) is None:
        raise BenchlibError(f"{place}: the answer must be a letter such as (B), not {str(value)[:40]!r}.")
    return label(index)
