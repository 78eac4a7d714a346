"""Other tools' results: reads their files, and pairs them with a benchmark's tasks for `grading` to play.

A file's columns tell whether `vlmevalkit`, `lmms_eval` or `tables` reads it. `differences` explains why the tool's
score is not benchlib's.
"""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from benchlib import files
from benchlib.benchmarks.outside import lmms_eval, plain, vlmevalkit
from benchlib.benchmarks.outside.differences import has_verdicts, lines, remarks, section, their_score, walk
from benchlib.benchmarks.outside.plain import Entry, Results, columns_of, with_columns
from benchlib.core import BenchlibError, Benchmark, Task, first_few
from benchlib.files import readers, tables
from benchlib.files.readers import Record
from benchlib.progress import say
from benchlib.runs.replies import Replies, Source, index_notes, match

__all__ = ["has_verdicts", "lines", "remarks", "section", "their_score", "walk"]
PICKLES = (".pkl", ".pickle")
FRAME = Path("DataFrame")  # the origin of replies that came from no file


def read(source: Source) -> list[Results]:
    """The results in a file or a DataFrame: one for each model."""
    origin = FRAME if isinstance(source, pd.DataFrame) else source
    records = list(tables.of_frame(source)) if isinstance(source, pd.DataFrame) else records_of(source)
    if not records:
        raise BenchlibError(f"{origin}: holds no replies.")
    if lmms_eval.wrote(records[0]):
        return [lmms_eval.read(records, origin)]
    if vlmevalkit.wrote(records[0]):
        return [vlmevalkit.read(records, origin)]
    return plain.read(records, origin, origin.stem)


def records_of(path: Path) -> list[Record]:
    """A file's rows, also where a JSON file holds them all in one object."""
    if path.suffix.lower() in PICKLES:
        raise BenchlibError(f"{path}: a pickle can run code, so it is not opened. Give the .xlsx beside it.")
    if path.name.endswith(vlmevalkit.SCORES):
        replies = path.name.removesuffix(vlmevalkit.SCORES)
        raise BenchlibError(f"{path}: holds only scores. Give the file of replies, such as {replies}.xlsx.")
    # Grading needs no image, and in a question set with replies added it is nearly all of the file.
    rows = tables.rows(path, plain.HEADER_WORDS)
    records = [Record(columns_of(row, ["image"]), row.place) if row.has("image") else row for row in rows]
    if len(records) == 1 and path.suffix.lower() == ".json":
        return _inside(records[0], path)
    return records


def _inside(whole: Record, path: Path) -> list[Record]:
    """The rows in a JSON object. It may also be a single row itself."""
    content = columns_of(whole)
    if isinstance(whole.get("logs"), list):  # lmms-eval's first versions
        return [Record(row, f"{path}, entry {number}") for number, row in enumerate(whole.get("logs"), 1)]
    if all(isinstance(value, dict) for value in content.values()):
        is_by_column = whole.has(*plain.REPLIES)  # as pandas writes it; else it is {id: row}
        rows = pd.DataFrame(content).to_dict("index") if is_by_column else content
        keyed = {str(key): tables.record(row, f"{path}, {key}") for key, row in rows.items()}
        return [row if row.has(*plain.IDS) else with_columns(row, {"id": key}) for key, row in keyed.items()]
    is_a_row = whole.has(*plain.IDS, *plain.REPLIES) or lmms_eval.wrote(whole)
    if not is_a_row and all(isinstance(value, str) or readers.is_null(value) for value in content.values()):
        return [Record({"id": key, "reply": reply}, f"{path}, {key}") for key, reply in content.items()]
    return [whole]


def holds_replies(path: Path) -> bool:
    """Whether a JSON file is a table of ids and replies, or a tool's log, as far as its first row tells."""
    first = records_of(path)[:1]
    return any(lmms_eval.wrote(row) or (row.has(*plain.IDS) and row.has(*plain.REPLIES)) for row in first)


def is_a_tools(path: Path) -> bool:
    """Whether VLMEvalKit or lmms-eval wrote this file, as far as its first row tells."""
    try:
        first = records_of(path)[:1]
    except BenchlibError as error:
        if lmms_eval.FILE_NAME.fullmatch(path.stem) or path.suffix.lower() == ".xlsx":
            say(f"Passed over: {error}")
        return False
    return any(lmms_eval.wrote(record) or vlmevalkit.wrote(record) for record in first)


def tables_in(folder: Path) -> Iterator[Path]:
    """The tables at any depth, each once, though VLMEvalKit links to its newest files from the folder above."""
    seen = set()
    for path in sorted(folder.rglob("*")):
        hidden = any(part.startswith((".", "~$")) for part in path.relative_to(folder).parts)
        if path.suffix.lower() in tables.SUFFIXES and path.is_file() and not hidden:
            if path.resolve() not in seen:
                yield path
            seen.add(path.resolve())


def without_repeats(found: Sequence[Results]) -> list[Results]:
    """A folder has the same replies with and without verdicts. Those with verdicts are kept."""

    def same_replies(one: Results, other: Results) -> bool:
        said = [{entry.id: entry.replies for entry in results.entries} for results in (one, other)]
        return (one.model, one.title) == (other.model, other.title) and said[0] == said[1]

    judged = [results for results in found if results.has_verdicts]
    return [
        results
        for results in found
        if results.has_verdicts or not any(same_replies(results, other) for other in judged)
    ]


def join(
    results: Results,
    tasks: Sequence[Task],
    data: files.PathLike,
    build: Callable[[list[Task]], Benchmark],
    left_out: Collection[str] = (),
) -> Replies:
    """The replies to those of the tasks that have one. The tool's verdicts become columns of the results.

    Args:
        results: What the file holds.
        tasks: The questions to grade against.
        data: Where those came from, for messages.
        build: Makes the Benchmark of the tasks that have replies.
        left_out: The ids of questions that are known not to be multiple choice.
    """
    entries = {entry.id: entry for entry in results.entries}
    answered = match(results.origin, tasks, entries, data)
    theirs = {task.id: _their_columns(entries[task.id], results) for task in answered}
    bench = build([replace(task, labels={**task.labels, **theirs[task.id]}) for task in answered])
    graded = [(task, entries[task.id]) for task in bench if task.id in entries]
    ungraded = [entry for entry in results.entries if entry.id not in theirs]
    return Replies(
        replace(bench, notes=[*bench.notes, *results.notes, *_notes(results, graded, data)]),
        model=results.model,
        experiment=bench.name,
        origin=results.origin,
        cells=[
            (task, {}, number, [reply])
            for task, entry in graded
            for number, reply in enumerate(entry.replies)
        ],
        missing=len(tasks) - len(answered),
        unknown=[entry.id for entry in ungraded if entry.id not in left_out],
        manifest={"theirs": _about(results, ungraded)},
        cautions=index_notes([entry.replies[0].raw for task, entry in graded if _has_words_as_choices(task)]),
    )


def replies_to(bench: Benchmark, tables: Sequence[Source]) -> list[Replies]:
    """The replies in these tables, to be graded against the tasks of any benchmark."""
    data = bench.source.get("data", bench.name)
    found = [results for table in tables for results in read(table)]
    return [join(results, bench.tasks, data, lambda tasks: replace(bench, tasks=tasks)) for results in found]


def _their_columns(entry: Entry, results: Results) -> dict[str, Any]:
    """The verdict, and what is needed to average it as the tool does."""
    columns: dict[str, Any] = {"split": entry.question.text("split", default="") or None}
    if results.averaged_over:
        columns["their_group"] = entry.question.text(results.averaged_over, default="")
    if results.has_verdicts:
        columns |= {"their_score": entry.score, "their_answer": entry.key, **entry.labels}
    return {name: value for name, value in columns.items() if value is not None}


def _about(results: Results, ungraded: Sequence[Entry]) -> dict[str, Any]:
    """What the manifest keeps of the tool. Its score includes the questions that get no row of results."""
    judged = [entry for entry in ungraded if results.has_verdicts and entry.score is not None]
    return {
        "tool": results.tool,
        "averaged_over": results.averaged_over,
        "reported": dict(results.reported),
        "ungraded": [{"task_id": entry.id, **_their_columns(entry, results)} for entry in judged],
    }


def _notes(results: Results, graded: Sequence[tuple[Task, Entry]], data: files.PathLike) -> list[str]:
    notes = []
    keyed = [(task, entry) for task, entry in graded if "choices" in task.hidden and task.reference]
    differing = [task.id for task, entry in keyed if entry.key not in (None, task.reference)]
    if differing:
        notes.append(
            f"{len(differing):,} answers in the file differ from the key in {data}, which is the one used "
            f"({first_few(differing)})."
        )
    if not results.has_verdicts and any(entry.score is not None for entry in results.entries):
        notes.append("The file's verdicts are left out, since it has several replies to a question.")
    return notes


def _has_words_as_choices(task: Task) -> bool:
    choices = task.hidden.get("choices", ())
    return bool(choices) and all(choice and not re.search(r"\d", choice) for choice in choices)
