"""Reads the authors' `output_N.jsonl` files. `exporting` writes them."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from benchlib import files, readers
from benchlib.benchmarks import datafiles, rows
from benchlib.benchmarks.blinkcode.building import build
from benchlib.benchmarks.blinkcode.exporting import export
from benchlib.benchmarks.blinkcode.extract import figure_code, says_keep, upstream_python
from benchlib.benchmarks.blinkcode.tasks import FIGURES, TaskFile, identify
from benchlib.core import BenchlibError, Benchmark, Reply, Task
from benchlib.readers import Record
from benchlib.replies import Answered, Replies, imported, match, unreadable_notes

EXPORTS = {"upstream": export}
NAME = re.compile(r"output_(\d+)", re.I)
STARTER_ID = re.compile(r"_s\d+$")
Rounds = dict[int, dict[tuple[str, int], Reply]]  # for each round, the reply to each task id and sample
Runs = dict[tuple[Path, str], Rounds]  # by origin and model


def read_replies(paths: Sequence[Path], data: files.PathLike | None, **rules: Any) -> Iterator[Replies]:
    """The files of one folder are the rounds of one run, for each model that they name."""
    runs: Runs = {}
    for file in _files(paths):
        _add_file(file, runs)
    wanted = {task_id for rounds in runs.values() for task_id in _task_ids(rounds)}
    if not data:
        data = "starter" if all(STARTER_ID.search(task_id) for task_id in wanted) else "hub"
    task_file = TaskFile(data)
    tasks = task_file.with_pictures([task for task in task_file.tasks if task.id in wanted])
    origins = [origin for origin, _ in runs]
    for (origin, model), rounds in runs.items():
        present = match(origin, tasks, _task_ids(rounds), data)
        bench = rows.noted(build(present, task_file.source(), **rules))
        has_other_models = origins.count(origin) > 1
        yield Replies(
            bench,
            model=model,
            experiment="blinkcode",
            origin=Path(f"{origin}#{files.distinct_slug(model)}") if has_other_models else origin,
            cells=_samples(rounds, bench),
            missing=len(task_file.tasks) - len(present),
            unknown=sorted(_task_ids(rounds) - {task.id for task in present}),
            manifest={"rounds": len(rounds), "notes": [*bench.notes, *_renumbering_notes(rounds)]},
            cautions=_unreadable_notes(rounds, bench),
        )


def _files(paths: Sequence[Path]) -> list[Path]:
    """The reply files, each once, without the results files beside them."""
    found = []
    for path in paths:
        if path.is_dir():
            inside = [file for file in datafiles.reply_files(path) if NAME.fullmatch(file.stem)]
            if not inside:
                raise BenchlibError(f"{path}: holds no run and no file named like output_0.jsonl.")
            found += inside
        elif not path.stem.lower().endswith("_results"):
            found.append(path)
    if not found:
        raise BenchlibError(f"{paths[0]}: holds verdicts. Grade the output_N.jsonl that goes with it.")
    return list({file.resolve(): file for file in found}.values())


def _add_file(file: Path, runs: Runs) -> None:
    """Add a file's replies to the runs of its folder. A file with another name is a run of one round."""
    named = NAME.fullmatch(file.stem)
    origin = file.parent if named else file
    number = int(named[1]) if named else 0
    models_here = set()
    for record in _records(file):
        task_id, _ = identify(record)
        reply = _reply(record)
        model = record.text("model", default=file.resolve().parent.name)
        rounds = runs.setdefault((origin, model), {})
        if model not in models_here and number in rounds:
            raise BenchlibError(f"{file}: another file in its folder holds round {number} of {model} too.")
        models_here.add(model)
        replies = rounds.setdefault(number, {})
        sample = _sample_number(record)
        while (task_id, sample) in replies:  # a repeated task is its next sample
            sample += 1
        replies[task_id, sample] = reply
    if not models_here:
        raise BenchlibError(f"{file}: holds no reply.")


def _records(file: Path) -> list[Record]:
    """The file's lines, or those that a flat `{"SVG_12": reply}` stands for."""
    flat = datafiles.flat_answers(file, ("id", "type", "mllm_answer"))
    if flat is None:
        return readers.read_records(file)
    records = []
    for task_id, text in flat.items():
        kind, _, number = task_id.partition("_")
        line = {"type": kind, "id": number, "MLLM_answer": text}
        if not NAME.fullmatch(file.stem):
            line["model"] = file.stem
        records.append(Record(line, f"{file}, {task_id}"))
    return records


def _reply(record: Record) -> Reply:
    text = record.get("MLLM_answer")
    if not record.has("MLLM_answer") or not isinstance(text, str | None):
        raise record.error("'MLLM_answer' must be the reply's text")
    return imported(text, record.text("finish", default="") or None)


def _sample_number(record: Record) -> int:
    sample = record.get("sample") or 0
    if not isinstance(sample, int) or not 0 <= sample < 10_000:
        raise record.error("'sample' must be a whole number from 0 to 9,999")
    return sample


def _task_ids(rounds: Rounds) -> set[str]:
    return {task_id for replies in rounds.values() for task_id, _ in replies}


def _renumbering_notes(rounds: Rounds) -> list[str]:
    numbers = sorted(rounds)
    if numbers == list(range(len(numbers))):
        return []
    return [f"The files' rounds ({', '.join(map(str, numbers))}) are counted from 0 here."]


def _unreadable_notes(rounds: Rounds, bench: Benchmark) -> list[str]:
    """Later rounds may rightly hold no code, so only the first is looked at."""
    if bench.rules["protocol"] != "upstream":
        return []
    kinds = {task.id: task.category for task in bench}
    first = [
        (kinds[task_id], reply) for (task_id, _), reply in rounds[min(rounds)].items() if task_id in kinds
    ]
    found = [(reply, _upstream_code(kind, reply.raw) is not None) for kind, reply in first]
    return unreadable_notes(found, "code fence or whole document")


def _upstream_code(kind: str, text: str) -> str | None:
    return figure_code(kind, text, "upstream") if kind in FIGURES else upstream_python(text)


def _samples(rounds: Rounds, bench: Benchmark) -> list[Answered]:
    """Each sample of the benchmark's tasks, with its reply in each round."""
    tasks = {task.id: task for task in bench}
    samples: list[Answered] = []
    for task_id, sample in sorted({key for replies in rounds.values() for key in replies}):
        if task_id in tasks:
            stored = [rounds[number].get((task_id, sample)) for number in sorted(rounds)]
            answers = _carried(tasks[task_id], stored, bench.rules["protocol"])
            samples.append((tasks[task_id], {}, sample, answers))
    return samples


def _carried(task: Task, stored: Sequence[Reply | None], protocol: str) -> list[Reply | None]:
    """A sample's answer in each round, up to the last round that changed it.

    In the authors' later files, an answer that was kept is either repeated or replaced by `false`.
    """
    answers = [stored[0]]
    keeping = False
    for reply in stored[1:]:
        if reply is not None:
            keeping = says_keep(reply.text, protocol) and not _holds_code(task, reply.text)
        answers.append(answers[-1] if keeping else reply)
    while len(answers) > 1 and answers[-1] == answers[-2]:
        answers.pop()
    return answers


def _holds_code(task: Task, text: str) -> bool:
    if task.category in FIGURES and figure_code(task.category, text):
        return True
    return bool(re.search(r"(?m)^\s*def ", text))
