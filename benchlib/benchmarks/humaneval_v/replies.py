"""Reads and writes the authors' prediction files."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from benchlib import files, frames, stats
from benchlib.benchmarks import datafiles
from benchlib.benchmarks.humaneval_v import build, read_tasks, twins, upstream
from benchlib.core import BenchlibError, Reply, Status, Task
from benchlib.files import readers
from benchlib.files.readers import Record
from benchlib.frames import Manifest
from benchlib.progress import say
from benchlib.runs.grade import grade
from benchlib.runs.replies import FAILED, Replies, imported, match, unreadable_notes

# The authors' file names, which hold the model, the kind of experiment, and perhaps a second model as coder.
NAME = re.compile(r"(.+?)_(V2C-CoT|V2C|V2T2C(?:-(.+?))?|GT-T2C|V2T)(?:_T2C)?_sample_\d+(?:_executed)?", re.I)
HOLDS_CODE = re.compile(r"(?<!_V2T)_sample_\d+(_executed)?$", re.I)
Predictions = dict[str, list[Reply]]  # by task id
EXPERIMENTS = {"v2c": "V2C", "v2c_cot": "V2C-CoT", "v2t2c": "V2T2C", "gt_t2c": "GT-T2C"}  # ours and theirs


def read_replies(paths: Sequence[Path], data: files.PathLike | None, **rules: Any) -> Iterator[Replies]:
    """Each file's predictions. Without `data`, their ids say which tasks they answer."""
    by_file = {file: _read(file) for path in paths for file in _files(path)}
    tasks, source = _tasks(data, {qid for predictions in by_file.values() for qid in predictions})
    for file, predictions in by_file.items():
        model, experiment, setting = _parse_name(file)
        present = match(file, tasks, predictions, source["data"])
        bench = build(present, source, **rules)
        replies = [reply for task in present for reply in predictions[task.id]]
        fenced = [(reply, upstream.block(reply.raw) is not None) for reply in replies]
        yield Replies(
            bench,
            model=model,
            experiment=experiment,
            origin=file,
            cells=[
                (task, setting, sample, [reply])
                for task in present
                for sample, reply in enumerate(predictions[task.id])
            ],
            missing=len(tasks) - len(present),
            unknown=sorted(set(predictions) - {task.id for task in present}),
            cautions=unreadable_notes(fenced, "code fence") if bench.rules["protocol"] == "upstream" else [],
        )


def _tasks(data: files.PathLike | None, ids: set[str]) -> tuple[list[Task], dict[str, Any]]:
    """The tasks to grade against, and their source. The ids of twins hold all that is needed to draw them."""
    of_twins = twins.count_and_seed(ids)
    if of_twins and (data is None or twins.is_meant(data)):
        return twins.generate(*of_twins)
    if twins.is_meant(data):
        return twins.generate()
    if data is None:
        starter_tasks, _ = read_tasks("starter")
        data = "starter" if ids <= {task.id for task in starter_tasks} else "hub"
    return read_tasks(data)


def _parse_name(file: Path) -> tuple[str, str, dict[str, str]]:
    """The model, the experiment and the setting that a file's name gives."""
    named = NAME.fullmatch(file.stem)
    if not named:
        return file.stem, "imported", {}
    model, kind, coder = named.groups()
    if kind.upper() == "V2T":
        raise BenchlibError(f"{file}: holds descriptions, not code. Grade the T2C file that goes with it.")
    if coder:
        return model, "v2t2c", {"coder": coder}
    our_names = {theirs.upper(): ours for ours, theirs in EXPERIMENTS.items()}
    return model, our_names[kind.upper()], {}


def _files(path: Path) -> list[Path]:
    """In a folder, the prediction files: not the descriptions, summaries or executed copies beside them."""
    if not path.is_dir():
        return [path]
    candidates = datafiles.json_files(path.rglob("*"))
    copies = {file.with_stem(f"{file.stem}_executed") for file in candidates}
    found = [file for file in candidates if file not in copies and HOLDS_CODE.search(file.stem)]
    if not found:
        raise BenchlibError(f"{path}: holds no run and no file named like MODEL_V2C_sample_1.json.")
    return found


def _read(path: Path) -> Predictions:
    flat = datafiles.flat_answers(path, ("qid", "predictions", "prediction"))
    if flat is None:
        records = readers.read_records(path)
    else:
        records = [Record({"qid": qid, "predictions": flat[qid]}, f"{path}, {qid}") for qid in flat]
    predictions: Predictions = {}
    for record in records:
        qid = record.text("qid", "id", "task_id").strip()
        given = record.get("predictions", "prediction")
        texts = given if isinstance(given, list) else [given]
        are_texts = all(isinstance(text, str) or readers.is_null(text) for text in texts)
        if not record.has("predictions", "prediction") or not are_texts:
            raise record.error("'predictions' must be a list of texts")
        if texts:
            predictions.setdefault(qid, []).extend(imported(text) for text in texts)
    if not predictions:
        raise BenchlibError(f"{path}: holds no prediction.")
    return predictions


def export(run: Path, out: Path) -> list[Path]:
    """Write the last round's predictions, and their executed copy and summary under the authors' rules."""
    manifest = frames.manifest(run)
    tasks = {task.id: task for task in frames.tasks(run)}
    results = _graded_upstream(run, manifest, list(tasks.values()))
    is_one_file = out.suffix.lower() == ".json"
    if is_one_file and results.setting.nunique() > 1:
        raise BenchlibError(f"{run} makes a file for each of its settings: give a folder as --out.")
    calls = {call["key"]: call for call in frames.calls(run).to_dict("records")}
    contents: dict[Path, Any] = {}
    for setting, rows in results.groupby("setting"):
        path = out if is_one_file else out / _file_name(manifest, str(setting))
        contents |= _contents(path, rows, manifest, tasks, calls)
    for path, content in contents.items():
        files.write(path, files.encode(content, indent=2))
    return list(contents)


def _graded_upstream(run: Path, manifest: Manifest, tasks: list[Task]) -> pd.DataFrame:
    """The last round's measured samples, graded again under the authors' rules."""

    rules = {**manifest["rules"], "protocol": "upstream"}
    frame = grade(build(tasks, manifest["source"], **rules), run)
    frame = frame[frame["round"] == frame["round"].max()]
    measured = frame[(frame.status != Status.NOT_MEASURED) & (frame.finish != FAILED)]
    if measured.empty:
        raise BenchlibError(f"{run} has no measured sample to export.")
    if len(measured) < len(frame):
        say(f"{len(frame) - len(measured)} samples were not measured, and are left out of the export.")
    return measured


def _file_name(manifest: Manifest, setting: str) -> str:
    experiment = manifest["experiment"]
    kind = EXPERIMENTS.get(experiment, files.distinct_slug(experiment))
    for value in manifest["settings"][setting].values():
        kind += f"-{files.distinct_slug(str(value))}"
    if experiment == "v2t2c":
        kind += "_T2C"
    return _named(manifest, kind)


def _named(manifest: Manifest, kind: str) -> str:
    return f"{files.distinct_slug(manifest['model'])}_{kind}_sample_{manifest['samples']}.json"


def _contents(
    path: Path, rows: pd.DataFrame, manifest: Manifest, tasks: Mapping[str, Task], calls: Mapping[str, Any]
) -> dict[Path, Any]:
    """What to write for one setting: its predictions at `path`, and the files that go beside them."""
    calls_by_row = [[calls[key] for key in keys if key in calls] for keys in rows["calls"]]
    rows = rows.assign(prompt=[made[-1]["prompt"] if made else "" for made in calls_by_row])
    contents: dict[Path, Any] = {path: _predictions(rows)}
    if manifest["experiment"] == "v2t2c" and all(calls_by_row):
        descriptions = rows.assign(
            prompt=[made[0]["prompt"] for made in calls_by_row],
            reply=[made[0]["reply"] for made in calls_by_row],
        )
        contents[path.with_name(_named(manifest, "V2T"))] = _predictions(descriptions)
    executed = [_executed(tasks[str(qid)], group) for qid, group in rows.groupby("task_id", sort=False)]
    contents[path.with_stem(f"{path.stem}_executed")] = executed
    contents[path.with_stem(f"{path.stem}_summary")] = _summary(rows, manifest["samples"])
    return contents


def _predictions(rows: pd.DataFrame) -> list[dict[str, Any]]:
    groups = rows.groupby(["task_id", "prompt"], sort=False)
    return [{"qid": qid, "prompt": text, "predictions": list(group.reply)} for (qid, text), group in groups]


def _executed(task: Task, rows: pd.DataFrame) -> dict[str, Any]:
    """One task's entry in the executed copy. The authors call a sample's number its `task_id`."""
    assembled = [upstream.assemble(task, text) for text in rows.reply]
    return {
        "qid": task.id,
        "prompts": list(rows.prompt),
        "predictions": list(rows.reply),
        "processed_predictions": [code for code, _ in assembled],
        "concatenated_predictions": [program for _, program in assembled],
        "results": [
            {"qid": task.id, "task_id": number, "passed": row.score == 1, "result": _result(row)}
            for number, row in enumerate(rows.itertuples())
        ],
    }


def _result(row: Any) -> str:
    if row.score == 1:
        return "passed"
    if not row.parsed:
        return f"Pylint failed:\n{row.detail}"  # the authors count the results that start with "Pylint"
    return row.detail


def _summary(rows: pd.DataFrame, samples: int) -> dict[str, Any]:
    k = 3 if samples >= 3 else 1
    return {
        "scores": {f"pass@{k}": round(100 * stats.score(rows, k=k).score.item(), 1)},
        "parse_success_rate": round(100 * rows.parsed.astype(float).mean(), 1),
    }


EXPORTS = {"upstream": export}
