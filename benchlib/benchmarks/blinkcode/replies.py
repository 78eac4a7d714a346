"""Reads and writes the authors' files of replies, `output_N.jsonl`, and writes their `output_N_results.jsonl`."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from benchlib import files, frames
from benchlib.benchmarks import datafiles
from benchlib.benchmarks.blinkcode import FIGURES, TaskFile, build, identify
from benchlib.benchmarks.blinkcode.extract import figure_code, says_keep, upstream_python
from benchlib.core import BenchlibError, Benchmark, Reply, Status, Task
from benchlib.files import readers
from benchlib.files.readers import Record
from benchlib.progress import say
from benchlib.runs.replies import FAILED, Answered, Replies, imported, match, unreadable_notes

NAME = re.compile(r"output_(\d+)", re.I)
STARTER_ID = re.compile(r"_s\d+$")
Rounds = dict[int, dict[tuple[str, int], Reply]]  # for each round, the reply to each task id and sample
Runs = dict[tuple[Path, str], Rounds]  # by origin and model
NO_PICTURE = "4 4 4"  # the authors' marks for a figure that was not drawn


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
        bench = build(present, task_file.source(), **rules)
        notes = list(bench.notes)
        if sorted(rounds) != list(range(len(rounds))):
            notes.append(
                f"The files' rounds ({', '.join(map(str, sorted(rounds)))}) are counted from 0 here."
            )
        has_other_models = origins.count(origin) > 1
        yield Replies(
            bench,
            model=model,
            experiment="blinkcode",
            origin=Path(f"{origin}#{files.distinct_slug(model)}") if has_other_models else origin,
            cells=_samples(rounds, bench),
            missing=len(task_file.tasks) - len(present),
            unknown=sorted(_task_ids(rounds) - {task.id for task in present}),
            manifest={"rounds": len(rounds), "notes": notes},
            cautions=_unreadable_notes(rounds, bench) if bench.rules["protocol"] == "upstream" else [],
        )


def _files(paths: Sequence[Path]) -> list[Path]:
    """The reply files, each once, without the results files beside them."""
    found = []
    for path in paths:
        if path.is_dir():
            inside = [file for file in datafiles.json_files(path.rglob("*")) if NAME.fullmatch(file.stem)]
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
        sample = record.get("sample") or 0
        if not isinstance(sample, int) or not 0 <= sample < 10_000:
            raise record.error("'sample' must be a whole number from 0 to 9,999")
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


def _task_ids(rounds: Rounds) -> set[str]:
    return {task_id for replies in rounds.values() for task_id, _ in replies}


def _unreadable_notes(rounds: Rounds, bench: Benchmark) -> list[str]:
    """Later rounds may rightly hold no code, so only the first is looked at."""
    kinds = {task.id: task.category for task in bench}
    found = []
    for (task_id, _), reply in rounds[min(rounds)].items():
        if kind := kinds.get(task_id):
            code = figure_code(kind, reply.raw, "upstream") if kind in FIGURES else upstream_python(reply.raw)
            found.append((reply, code is not None))
    return unreadable_notes(found, "code fence or whole document")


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
            has_figure = task.category in FIGURES and figure_code(task.category, reply.text)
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
    frame = frames.read(run)
    tasks = {task.id: task for task in frames.tasks(run)}
    if frame.reply.isna().all():
        raise BenchlibError(f"{run} has no reply to export.")
    not_measured = (frame.status == Status.NOT_MEASURED).sum()
    if not_measured:
        say(f"{not_measured} results were not measured, and are left out of the results files.")
    folders = {setting: _folder(out, setting, frame.model.iloc[0]) for setting in frame.setting.unique()}
    contents: dict[Path, list[dict[str, Any]]] = defaultdict(list)
    for row in frame.astype(object).where(frame.notna(), None).to_dict("records"):
        if row["reply"] is None:
            continue
        task = tasks[row["task_id"]]
        folder = folders[row["setting"]]
        line = _line(task, row)
        contents[folder / f"output_{row['round']}.jsonl"].append(line)
        if row["score"] is not None:
            result = {**_identity(task), **_verdict(task, row), "original": line}
            contents[folder / f"output_{row['round']}_results.jsonl"].append(result)
    for path, lines in contents.items():
        files.write(path, map(files.encode, lines))
    return list(contents)


def _folder(out: Path, setting: str, model: str) -> Path:
    """Where a setting's files go. Their names do not tell models apart, so a second model gets a subfolder."""
    folder = out / files.distinct_slug(setting) if setting else out
    exported = folder / "output_0.jsonl"
    if exported.exists() and any(line.get("model") != model for _, line in files.journal(exported)):
        return folder / files.distinct_slug(model)
    return folder


def _identity(task: Task) -> dict[str, Any]:
    return {"id": task.hidden["id"], "path": task.hidden["path"], "type": task.category}


def _line(task: Task, row: Mapping[Any, Any]) -> dict[str, Any]:
    """A task with one reply to it."""
    line = {**_identity(task), **task.fields}
    if "tests" in task.hidden:
        line["evaluation_function"] = task.hidden["tests"]
    if task.category == "VP":
        line["reference_answer"] = task.reference
    was_null = row["finish"] == FAILED and not row["reply"]
    line["MLLM_answer"] = None if was_null else row["reply"]
    line["model"] = row["model"]
    if row["finish"] in ("length", "refusal"):
        line["finish"] = row["finish"]
    if row["sample"]:
        line["sample"] = row["sample"]
    return line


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
