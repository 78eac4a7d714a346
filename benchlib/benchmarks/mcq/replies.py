"""Pairs other tools' results, or a table of replies, with their questions: the file's own, or those of `data`."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchlib import benchmarks, files
from benchlib.benchmarks import outside
from benchlib.benchmarks.mcq import build, questions, sets
from benchlib.benchmarks.mcq.columns import MMMU_ID, Columns
from benchlib.benchmarks.outside.plain import Entry, Results, with_columns
from benchlib.choices.questions import LETTERS, choices_in, index_of
from benchlib.core import BenchlibError, Benchmark, Task, counted, first_few
from benchlib.files.readers import Record
from benchlib.progress import say
from benchlib.runs.replies import Replies, Source

EXPORTS: dict[str, Callable[[Path, Path], list[Path]]] = {}
READS_TABLES = True  # `read_replies` takes them, and needs no data for those that hold their questions
COLUMNS = Columns()
NO_TEXT = "(The file lacks the question.)"


class NotMultipleChoice(BenchlibError):
    """A file of results on a set of another kind."""


def read_replies(paths: Sequence[Source], data: files.PathLike | None, **rules: Any) -> Iterator[Replies]:
    """The replies of each model to each set. Of a folder, those of VLMEvalKit's and lmms-eval's files."""
    for source in paths:
        if isinstance(source, Path) and source.is_dir():
            yield from _in_folder(source, data, rules)
        else:
            yield from (_replies(results, data, rules) for results in outside.read(source))


def _in_folder(folder: Path, data: files.PathLike | None, rules: Mapping[str, Any]) -> list[Replies]:
    of_tools = filter(outside.is_a_tools, outside.tables_in(folder))
    found = []
    for results in outside.without_repeats([results for file in of_tools for results in outside.read(file)]):
        try:
            found.append(_replies(results, data, rules))
        except NotMultipleChoice as error:
            say(f"Passed over: {error}")
    if not found:
        raise BenchlibError(
            f"{folder}: holds no run, and no multiple-choice results of VLMEvalKit or lmms-eval. "
            "To grade a table of your own, name its file."
        )
    return found


def _replies(results: Results, data: files.PathLike | None, rules: Mapping[str, Any]) -> Replies:
    if data is None:
        return _to_own_questions(results, rules)
    if Path(data).expanduser().is_file():
        given = _load(data)
    else:
        # VLMEvalKit numbers MMMU's questions, and keeps the ids of the authors' files in a column.
        ids = [entry.question.text("id", default="") for entry in results.entries]
        if all(map(MMMU_ID.fullmatch, ids)):
            results = results.with_ids(ids)
        given = _splits_named(results, data)
    _check_same_questions(results, given)
    source = given.source
    return outside.join(results, given.tasks, source["data"], lambda tasks: build(tasks, source, **rules))


def _load(data: files.PathLike, split: str | None = None) -> Benchmark:
    """Stored replies are graded without the images, if those cannot be read."""
    try:
        return benchmarks.load("mcq", data, split=split)
    except BenchlibError:
        return benchmarks.load("mcq", data, split=split, columns={"image": None})


def _splits_named(results: Results, data: files.PathLike) -> Benchmark:
    """Of a folder or a data set, the splits that the ids name, as MMMU's do. Else its usual split."""
    splits = {_split_in(entry.id) for entry in results.entries}
    if len(splits) == 1:
        return _load(data, splits.pop())
    whole = _load(data, sets.ALL)
    return replace(whole, tasks=[task for task in whole if _split_in(task.id) in splits])


def _split_in(task_id: str) -> str | None:
    return task_id.partition("_")[0] if MMMU_ID.fullmatch(task_id) else None


def _check_same_questions(results: Results, given: Benchmark) -> None:
    """Most sets number their questions, so equal ids alone do not show that two files are about the same set."""
    asked = {task.id: _letters(task.fields["question"]) for task in given}
    texts = {entry.id: _letters(_text(entry.question)) for entry in results.entries if entry.id in asked}
    others = [idx for idx, text in texts.items() if text not in asked[idx] and asked[idx] not in text]
    if len(others) > len(texts) / 2:
        raise BenchlibError(
            f"{results.origin} answers other questions than those of {given.source['data']}: the texts of "
            f"{first_few(others)} differ. Without --data, the file's own questions are used."
        )


def _letters(text: str) -> str:
    """A question without its images' names, its spacing and its punctuation."""
    return re.sub(r"<image[^>]*>|\W", "", text.casefold())


def _text(record: Record) -> str:
    return COLUMNS.text(record, "question")


def _to_own_questions(results: Results, rules: Mapping[str, Any]) -> Replies:
    if not any(_has_choices_or_answer(entry.question) for entry in results.entries):
        raise BenchlibError(
            f"{results.origin}: holds neither choices nor answers. Give the questions that it answers as --data."
        )
    listed = {entry.id: _listed_choices(entry) for entry in results.entries}
    unlisted = {entry.id for entry in results.entries if entry.key and listed[entry.id] == []}
    last_key = max((index_of(entry.key) or 0 for entry in results.entries), default=0)
    only_letters = list(LETTERS[: max(last_key + 1, 2)])
    records = [
        _completed(entry.question, only_letters if entry.id in unlisted else listed[entry.id])
        for entry in results.entries
    ]
    found = _questions(records, results)
    unlisted &= {task.id for task in found.tasks}
    if unlisted:
        note = (
            f"The file lacks the choices of {counted(len(unlisted), 'question')}. They are taken to run from A "
            f"to {only_letters[-1]}, its last answer, so their chance level is a guess, and only letters are "
            "read. Give the questions as --data."
        )
        results = replace(results, notes=[*results.notes, note])
    tasks = [_without_choices(task) if task.id in unlisted else task for task in found.tasks]
    source = {"data": results.title, "title": results.title, **found.source()}
    left_out = {entry.id for entry in results.entries}  # the notes of `build` count those that have no task
    return outside.join(results, tasks, results.title, lambda tasks: build(tasks, source, **rules), left_out)


def _questions(records: Sequence[Record], results: Results) -> questions.Questions:
    found = questions.of_records(records)
    if len(found.tasks) <= len(records) / 10:  # a few answers of any set look like letters
        raise NotMultipleChoice(
            f"{results.origin}: only {len(found.tasks):,} of its {len(records):,} questions are multiple choice. "
            "If the file lacks their choices, give the questions as --data."
        )
    return found


def _has_choices_or_answer(record: Record) -> bool:
    in_columns = COLUMNS.names(record, "choices") or record.get(*COLUMNS.names(record, "answer")) is not None
    return bool(in_columns or choices_in(_whole_text(record)))


def _whole_text(record: Record) -> str:
    return record.text("prompt", "multi_choice_options", default="") or _text(record)


def _listed_choices(entry: Entry) -> list[str] | None:
    """The choices inside the question's text. None if they have columns of their own."""
    if COLUMNS.names(entry.question, "choices"):
        return None
    choices = choices_in(_whole_text(entry.question))
    key = index_of(entry.key)
    is_open = key is None and entry.question.text("answer", default="?") not in ("?", *choices)
    return [] if is_open or (key or 0) >= len(choices) else choices


def _completed(record: Record, choices: Sequence[str] | None) -> Record:
    """The row with a question and with these choices."""
    columns: dict[str, Any] = {} if _text(record) else {"question": NO_TEXT}
    if choices is not None:
        columns["options"] = list(choices)
    return with_columns(record, columns)


def _without_choices(task: Task) -> Task:
    """A reply that names no letter cannot be read without the choices' texts, and is then not measured."""
    blank = [""] * len(task.hidden["choices"])
    return replace(task, fields={**task.fields, "prompt": task.fields["question"]}, hidden={"choices": blank})
