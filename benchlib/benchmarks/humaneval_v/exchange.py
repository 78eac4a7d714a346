"""Reads and writes the authors' prediction files."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from benchlib import benchmarks, files, frames, grading, readers, stats
from benchlib.benchmarks.humaneval_v import upstream
from benchlib.benchmarks.humaneval_v.tasks import read_tasks
from benchlib.core import BenchlibError, Reply, Status
from benchlib.grading import Replies
from benchlib.progress import say

EXPERIMENTS = {"v2c": "V2C", "v2c_cot": "V2C-CoT", "v2t2c": "V2T2C", "gt_t2c": "GT-T2C"}
NAME = re.compile(r"(.+?)_(V2C-CoT|V2C|V2T2C(?:-(.+?))?|GT-T2C|V2T)(?:_T2C)?_sample_\d+(?:_executed)?", re.I)


def read_replies(paths: Sequence[Path], data: files.PathLike | None, **rules: Any) -> Iterator[Replies]:
    """Each file's predictions. Without `data`, the tasks are the starter ones if the ids are, else the Hub's."""
    predictions = {file: _read(file) for path in paths for file in _files(path)}
    if data is None:
        starter = {task.id for task in read_tasks("starter")[0]}
        data = "starter" if all(starter >= set(found) for found in predictions.values()) else "hub"
    tasks, source = read_tasks(data)
    for file, found in predictions.items():
        named = NAME.fullmatch(file.stem)
        kind, coder = (named[2].upper(), named[3]) if named else ("", None)
        if kind == "V2T":
            raise BenchlibError(
                f"{file}: holds descriptions, not code. Grade the T2C file that goes with it."
            )
        experiment = next(
            (ours for ours, theirs in EXPERIMENTS.items() if theirs.upper() == kind), "imported"
        )
        present = grading.match(file, tasks, found, data)
        yield Replies(
            benchmarks.module("humaneval-v").build(present, source, **rules),
            model=named[1] if named else file.stem,
            experiment="v2t2c" if coder else experiment,
            origin=file,
            cells=[
                (task, {"coder": coder} if coder else {}, sample, [Reply(text or "")])
                for task in present
                for sample, text in enumerate(found[task.id])
            ],
            missing=len(tasks) - len(present),
            unknown=sorted(set(found) - {task.id for task in present}),
        )


def _files(path: Path) -> list[Path]:
    """In a folder, the prediction files: not the descriptions, summaries or executed copies beside them."""
    if not path.is_dir():
        return [path]
    found = [
        file
        for file in sorted(path.rglob("*"))
        if file.suffix.lower() in (".json", ".jsonl") and file.name[0] != "."
    ]
    twins = {file.with_stem(f"{file.stem}_executed") for file in found}
    found = [
        file
        for file in found
        if file not in twins and re.search(r"(?i)(?<!_V2T)_sample_\d+(_executed)?$", file.stem)
    ]
    if not found:
        raise BenchlibError(f"{path}: holds no run and no file named like MODEL_V2C_sample_1.json.")
    return found


def _read(path: Path) -> dict[str, list[str | None]]:
    found: dict[str, list[str | None]] = {}
    for record in readers.read_records(path):
        qid, texts = record.text("qid").strip(), record.get("predictions", "prediction")
        texts = [texts] if isinstance(texts, str) else texts
        if not isinstance(texts, list) or not all(isinstance(text, str | None) for text in texts):
            raise record.error("'predictions' must be a list of texts")
        if texts:
            found.setdefault(qid, []).extend(texts)
    if not found:
        raise BenchlibError(f"{path}: holds no prediction.")
    return found


def export(run: Path, out: Path) -> list[Path]:
    """The last round's predictions, and their executed copy and summary under the authors' rules."""
    frame = grading.grade("humaneval-v", run, protocol="upstream")
    frame = frame[frame["round"] == frame["round"].max()]
    measured = frame[frame.status != Status.NOT_MEASURED]
    if measured.empty:
        raise BenchlibError(f"{run} has no measured sample to export.")
    if len(measured) < len(frame):
        say(f"{len(frame) - len(measured)} samples were not measured, and are left out of the export.")
    tasks, about = {task.id: task for task in frames.tasks(run)}, frames.manifest(run)
    calls = {call["key"]: call for call in frames.calls(run).to_dict("records")}
    model, count = files.slug(about["model"]), about["samples"]
    contents: dict[Path, Any] = {}
    for setting, rows in measured.groupby("setting"):
        kind = EXPERIMENTS.get(about["experiment"], files.slug(about["experiment"]))
        kind += "".join(f"-{files.slug(str(value))}" for value in about["settings"][setting].values())
        staged = about["experiment"] == "v2t2c"
        path = out / f"{model}_{kind}{'_T2C' * staged}_sample_{count}.json"
        if out.suffix.lower() == ".json":
            if measured.setting.nunique() > 1:
                raise BenchlibError(f"{run} makes a file for each of its settings: give a folder as --out.")
            path = out
        asked = [[calls[key] for key in keys if key in calls] for keys in rows["calls"]]
        rows = rows.assign(prompt=[made[-1]["prompt"] if made else "" for made in asked])
        contents[path] = _predictions(rows)
        if staged and all(asked):
            first = rows.assign(
                prompt=[made[0]["prompt"] for made in asked], reply=[made[0]["reply"] for made in asked]
            )
            contents[path.with_name(f"{model}_V2T_sample_{count}.json")] = _predictions(first)
        contents[path.with_stem(f"{path.stem}_executed")] = [
            _executed(group, [upstream.assemble(tasks[qid], text) for text in group.reply])
            for qid, group in rows.groupby("task_id", sort=False)
        ]
        k = 3 if count >= 3 else 1
        contents[path.with_stem(f"{path.stem}_summary")] = {
            "scores": {f"pass@{k}": round(100 * stats.score(rows, k=k).score.item(), 1)},
            "parse_success_rate": round(100 * rows.parsed.astype(float).mean(), 1),
        }
    for path, content in contents.items():
        files.write(path, files.encode(content, indent=2))
    return list(contents)


def _predictions(rows: pd.DataFrame) -> list[dict[str, Any]]:
    groups = rows.groupby(["task_id", "prompt"], sort=False)
    return [
        {"qid": qid, "prompt": prompt, "predictions": list(group.reply)} for (qid, prompt), group in groups
    ]


def _executed(rows: pd.DataFrame, assembled: list[tuple[str, str]]) -> dict[str, Any]:
    qid = rows.task_id.iloc[0]
    return {
        "qid": qid,
        "prompts": list(rows.prompt),
        "predictions": list(rows.reply),
        "processed_predictions": [code for code, _ in assembled],
        "concatenated_predictions": [program for _, program in assembled],
        "results": [
            {
                "qid": qid,
                "task_id": place,
                "passed": row.score == 1,
                "result": "passed"
                if row.score == 1
                else ("" if row.parsed else "pylint fail:\n") + row.detail,
            }
            for place, row in enumerate(rows.itertuples())
        ],
    }


EXPORTS = {"upstream": export}
