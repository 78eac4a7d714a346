"""Reads and writes the authors' files of replies, `output_N.jsonl`, and writes their `output_N_results.jsonl`."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchlib import files
from benchlib.asking.progress import say
from benchlib.benchmarks import datafiles
from benchlib.benchmarks.blinkcode import FIGURES, TaskFile, identify
from benchlib.benchmarks.blinkcode.extract import figure_code, says_keep
from benchlib.benchmarks.outside import plain
from benchlib.core import BenchlibError, Reply, Status, Task
from benchlib.runs import frames
from benchlib.runs.replies import FAILED, Replies, Stored

NAME = re.compile(r"output_(\d+)", re.I)
NO_PICTURE = "4 4 4"  # the authors' marks for a figure that was not drawn
Rounds = dict[int, dict[tuple[str, int], Reply]]  # for each round, the reply to each task id and sample


def read(sources: Sequence[plain.Source], data: files.PathLike | None, protocol: str) -> Iterator[Replies]:
    """The authors' files in a folder are the rounds of one run, for each model that they name."""
    found = plain.read_all([source for source in sources if not isinstance(source, Path)])
    runs: dict[tuple[Path, str], Rounds] = defaultdict(lambda: defaultdict(dict))
    for file in [file for source in sources if isinstance(source, Path) for file in _files(source)]:
        found += _read_file(file, runs)
    for (origin, model), rounds in runs.items():
        found.append(Replies(origin, model, list(_rows(rounds, protocol)), manifest={"rounds": len(rounds)}))
    if not found:
        raise BenchlibError(f"{sources[0]}: holds no run and no replies. Grade files such as output_0.jsonl.")
    ids = {row.task_id for replies in found for row in replies.rows}
    task_file = TaskFile(data or ("starter" if all(re.search(r"_s\d+$", idx) for idx in ids) else "hub"))
    tasks = task_file.with_pictures([task for task in task_file.tasks if task.id in ids])
    return (replace(one, tasks=tasks, source=task_file.source(), total=len(task_file.tasks)) for one in found)


def _files(path: Path) -> list[Path]:
    """The files of replies, without those of verdicts beside them."""
    if path.is_dir():
        return [file for file in datafiles.json_files(path.rglob("*")) if NAME.fullmatch(file.stem)]
    return [] if path.stem.lower().endswith("_results") else [path]


def _read_file(file: Path, runs: dict[tuple[Path, str], Rounds]) -> list[Replies]:
    """Add a file of the authors' to its folder's runs. Any other table is a run of its own, and is returned."""
    records, named = plain.records_in(file), NAME.fullmatch(file.stem)
    if not any(record.has("MLLM_answer") or (named and record.has("type")) for record in records):
        return plain.read(file)
    for record in records:
        task_id, _ = identify(record)
        stated = record.text("sample", default="0")
        if not record.has("MLLM_answer") or not stated.isdecimal():
            raise record.error("'MLLM_answer' must be the reply's text, and 'sample' a whole number")
        model, sample = record.text("model", default=file.resolve().parent.name), int(stated)
        replies = runs[file.parent if named else file, model][int(named[1]) if named else 0]
        while (task_id, sample) in replies:  # a repeated task is its next sample
            sample += 1
        replies[task_id, sample] = plain.reply_of(record.get("MLLM_answer"), record)
    return []


def _rows(rounds: Rounds, protocol: str) -> Iterator[Stored]:
    """Rounds count from the first file that is there."""
    for task_id, sample in sorted({key for replies in rounds.values() for key in replies}):
        stored = [rounds[number].get((task_id, sample)) for number in sorted(rounds)]
        for number, reply in enumerate(_carried(task_id.partition("_")[0], stored, protocol)):
            yield Stored(task_id, reply, sample, number)


def _carried(kind: str, stored: Sequence[Reply | None], protocol: str) -> list[Reply | None]:
    """A sample's answer in each round, up to the last round that changed it.

    In the authors' later files, an answer that was kept is either repeated or replaced by `false`.
    """
    answers = [stored[0]]
    keeping = False
    for reply in stored[1:]:
        if reply is not None:
            has_figure = kind in FIGURES and figure_code(kind, reply.text)
            has_function = re.search(r"(?m)^\s*def ", reply.text)
            keeping = says_keep(reply.text, protocol) and not has_figure and not has_function
        answers.append(answers[-1] if keeping else reply)
    while len(answers) > 1 and answers[-1] == answers[-2]:
        answers.pop()
    return answers


def export(run: Path, out: Path) -> list[Path]:
    """Write each round's replies, and the run's own verdicts on them."""
    if datafiles.is_json(out):
        raise BenchlibError("BlinkCode has two files for each round: give a folder as --out.")
    frame, tasks = frames.read(run), {task.id: task for task in frames.tasks(run)}
    if frame.reply.isna().all():
        raise BenchlibError(f"{run} has no reply to export.")
    if not_measured := frame.score.isna().sum():
        say(f"{not_measured} results were not measured, and are left out of the results files.")
    folders = {setting: _folder(out, setting, frame.model.iloc[0]) for setting in frame.setting.unique()}
    contents: dict[Path, list[dict[str, Any]]] = defaultdict(list)
    for row in frame.dropna(subset="reply").to_dict("records"):
        task, path = tasks[row["task_id"]], folders[row["setting"]] / f"output_{row['round']}.jsonl"
        identity = {"id": task.hidden["id"], "path": task.hidden["path"], "type": task.category}
        line = identity | _line(task, row)
        contents[path].append(line)
        if not math.isnan(row["score"]):
            result = {**identity, **_verdict(task, row), "original": line}
            contents[path.with_stem(f"{path.stem}_results")].append(result)
    for path, lines in contents.items():
        files.write(path, map(files.encode, lines))
    return list(contents)


def _folder(out: Path, setting: str, model: str) -> Path:
    """Where a setting's files go. Their names do not tell models apart, so a second model gets a subfolder."""
    folder = out / files.distinct_slug(setting) if setting else out
    is_taken = any(line.get("model") != model for _, line in files.journal(folder / "output_0.jsonl"))
    return folder / files.distinct_slug(model) if is_taken else folder


def _line(task: Task, row: Mapping[Any, Any]) -> dict[str, Any]:
    """A task's texts with one reply to it."""
    was_null = row["finish"] == FAILED and not row["reply"]
    optional = {
        "evaluation_function": task.hidden.get("tests"),
        "reference_answer": task.category == "VP" and task.reference,
        "finish": row["finish"] in ("length", "refusal") and row["finish"],
        "sample": row["sample"],
    }
    line = {**task.fields, "MLLM_answer": None if was_null else row["reply"], "model": row["model"]}
    return line | {name: value for name, value in optional.items() if value}


def _verdict(task: Task, row: Mapping[Any, Any]) -> dict[str, Any]:
    if task.category not in FIGURES:
        passed = row["score"] == 1
        return {"passed": passed, "error_type": "" if passed else row["detail"]}
    judged = row["status"] == Status.JUDGED
    marks = row["marks"] if judged else NO_PICTURE
    return {
        "error_type": "True" if judged else row["detail"],
        "score": round(4 * row["score"]),
        "Score_for_each_item": f"score: {marks}",
        "MLLM_evaluate": row["detail"] if judged else {},
    }


EXPORTS = {"upstream": export}
