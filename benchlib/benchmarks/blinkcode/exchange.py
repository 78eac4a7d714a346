"""Reads and writes the authors' `output_N.jsonl` files."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from benchlib import benchmarks, files, frames, grading, readers
from benchlib.benchmarks.blinkcode.extract import figure_code, says_keep
from benchlib.benchmarks.blinkcode.tasks import FIGURES, identify, read_tasks
from benchlib.core import BenchlibError, Reply, Status, Task
from benchlib.grading import Replies
from benchlib.progress import say

NAME = re.compile(r"output_(\d+)", re.I)
Rounds = dict[int, dict[tuple[str, int], Reply]]  # for each round, the reply to each task and sample


def read_replies(paths: Sequence[Path], data: files.PathLike | None, **rules: Any) -> Iterator[Replies]:
    """The files of one folder are the rounds of one run, for each model that they name."""
    runs: dict[tuple[Path, str], Rounds] = {}
    for file in _files(paths):
        named = NAME.fullmatch(file.stem)
        number, seen = int(named[1]) if named else 0, set()
        for record in readers.read_records(file):
            task, text = identify(record)[0], record.get("MLLM_answer")
            if "mllm_answer" not in record.values or not isinstance(text, str | None):
                raise record.error("'MLLM_answer' must be the reply's text")
            model = record.text("model", default=file.resolve().parent.name)
            run = runs.setdefault((file.parent if named else file, model), {})
            if model not in seen and number in run:
                raise BenchlibError(
                    f"{file}: another file in its folder holds round {number} of {model} too."
                )
            seen.add(model)
            replies, sample = run.setdefault(number, {}), record.get("sample") or 0
            if not isinstance(sample, int) or not 0 <= sample < 10_000:
                raise record.error("'sample' must be a whole number from 0 to 9,999")
            while (task, sample) in replies:
                sample += 1
            replies[task, sample] = Reply(text or "", finish=record.text("finish", default="") or None)
        if not seen:
            raise BenchlibError(f"{file}: holds no reply.")
    wanted = {task for run in runs.values() for replies in run.values() for task, _ in replies}
    data = data or ("starter" if all(re.search(r"_s\d+$", task) for task in wanted) else "hub")
    known: list[Task] = []

    def choose(tasks: Sequence[Task]) -> list[Task]:
        known.extend(tasks)
        return [task for task in tasks if task.id in wanted]

    tasks, source = read_tasks(data, choose)
    for (origin, model), run in runs.items():
        numbers = sorted(run)
        samples = sorted({key for replies in run.values() for key in replies})
        ids = {task for task, _ in samples}
        present = {task.id: task for task in grading.match(origin, tasks, ids, data)}
        bench = benchmarks.module("blinkcode").build(list(present.values()), source, **rules)
        notes, protocol = list(bench.notes), bench.rules["protocol"]
        if numbers != list(range(len(numbers))):
            notes.append(f"The files' rounds ({', '.join(map(str, numbers))}) are counted from 0 here.")
        shared = sum(other == origin for other, _ in runs) > 1
        yield Replies(
            bench,
            model,
            "blinkcode",
            Path(f"{origin}#{files.slug(model)}") if shared else origin,
            [
                (ours, {}, sample, _carried(ours, [run[n].get((name, sample)) for n in numbers], protocol))
                for name, sample in samples
                if (ours := present.get(name))
            ],
            missing=len(known) - len(present),
            unknown=sorted(ids - set(present)),
            manifest={"rounds": len(numbers), "notes": notes},
        )


def _files(paths: Sequence[Path]) -> list[Path]:
    """The reply files, without the results files beside them."""
    found = []
    for path in paths:
        if not path.is_dir():
            found += [] if path.stem.lower().endswith("_results") else [path]
            continue
        inside = [
            f for f in path.rglob("*") if NAME.fullmatch(f.stem) and f.suffix.lower() in (".jsonl", ".json")
        ]
        if not inside:
            raise BenchlibError(f"{path}: holds no run and no file named like output_0.jsonl.")
        found += sorted(inside)
    if not found:
        raise BenchlibError(f"{paths[0]}: holds verdicts. Grade the output_N.jsonl that goes with it.")
    return list({file.resolve(): file for file in found}.values())


def _carried(task: Task, rounds: Sequence[Reply | None], protocol: str) -> list[Reply | None]:
    """A kept answer stands in later files as a copy or as `false`. The list ends where it stays unchanged."""
    replies, kept = [rounds[0]], False
    for reply in rounds[1:]:
        if reply is not None:
            figure = task.category in FIGURES and figure_code(task.category, reply.text)
            kept = says_keep(reply.text, protocol) and not (figure or re.search(r"(?m)^\s*def ", reply.text))
        replies.append(replies[-1] if kept else reply)
    while len(replies) > 1 and replies[-1] == replies[-2]:
        replies.pop()
    return replies


def export(run: Path, out: Path) -> list[Path]:
    """Each round's replies, and the run's own verdicts on them."""
    if out.suffix.lower() in (".json", ".jsonl"):
        raise BenchlibError("BlinkCode has two files for each round: give a folder as --out.")
    frame, tasks = frames.read(run), {task.id: task for task in frames.tasks(run)}
    if frame.reply.isna().all():
        raise BenchlibError(f"{run} has no reply to export.")
    if lost := int((frame.status == Status.NOT_MEASURED).sum()):
        say(f"{lost} results were not measured, and are left out of the results files.")
    contents: dict[Path, list[dict[str, Any]]] = {}
    for row in frame.astype(object).where(frame.notna(), None).to_dict("records"):
        if row["reply"] is not None:
            task = tasks[row["task_id"]]
            folder = out / files.slug(row["setting"]) if row["setting"] else out
            line = _line(task, row)
            contents.setdefault(folder / f"output_{row['round']}.jsonl", []).append(line)
            if row["score"] is not None:
                result = {name: line[name] for name in ("id", "path", "type")} | _verdict(task, row)
                path = folder / f"output_{row['round']}_results.jsonl"
                contents.setdefault(path, []).append(result | {"original": line})
    for path, lines in contents.items():
        files.write(path, map(files.encode, lines))
    return list(contents)


def _line(task: Task, row: Mapping[Any, Any]) -> dict[str, Any]:
    line = {"id": task.hidden["id"], "path": task.hidden["path"], "type": task.category, **task.fields}
    if "tests" in task.hidden:
        line["evaluation_function"] = task.hidden["tests"]
    if task.category == "VP":
        line["reference_answer"] = task.reference
    line |= {"MLLM_answer": row["reply"], "model": row["model"]}
    line |= {"finish": row["finish"]} if row["finish"] in ("length", "refusal") else {}
    return line | ({"sample": row["sample"]} if row["sample"] else {})


def _verdict(task: Task, row: Mapping[Any, Any]) -> dict[str, Any]:
    if task.category not in FIGURES:
        return {"passed": row["score"] == 1, "error_type": "" if row["score"] == 1 else row["detail"]}
    judged = row["status"] == Status.JUDGED
    return {
        "error_type": "True" if judged else row["detail"],
        "score": round(4 * row["score"]),
        "Score_for_each_item": f"score: {row['marks'] if judged else '4 4 4'}",
        "MLLM_evaluate": row["detail"] if judged else {},
    }


EXPORTS = {"upstream": export}
