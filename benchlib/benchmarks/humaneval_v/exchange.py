"""Reads the authors' prediction files. `exporting` writes them."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from benchlib import files, readers
from benchlib.benchmarks import datafiles, rows
from benchlib.benchmarks.humaneval_v import generated, upstream
from benchlib.benchmarks.humaneval_v.building import build
from benchlib.benchmarks.humaneval_v.exporting import EXPERIMENTS, export
from benchlib.benchmarks.humaneval_v.tasks import read_tasks
from benchlib.core import BenchlibError, Reply, Task
from benchlib.readers import Record
from benchlib.replies import Replies, imported, match, unreadable_notes

EXPORTS = {"upstream": export}
# The authors' file names, which hold the model, the kind of experiment, and perhaps a second model as coder.
NAME = re.compile(r"(.+?)_(V2C-CoT|V2C|V2T2C(?:-(.+?))?|GT-T2C|V2T)(?:_T2C)?_sample_\d+(?:_executed)?", re.I)
HOLDS_CODE = re.compile(r"(?<!_V2T)_sample_\d+(_executed)?$", re.I)
Predictions = dict[str, list[Reply]]  # by task id


def read_replies(paths: Sequence[Path], data: files.PathLike | None, **rules: Any) -> Iterator[Replies]:
    """Each file's predictions. Without `data`, their ids say which tasks they answer."""
    by_file = {file: _read(file) for path in paths for file in _files(path)}
    tasks, source = _tasks(data, {qid for predictions in by_file.values() for qid in predictions})
    for file, predictions in by_file.items():
        model, experiment, setting = _parse_name(file)
        present = match(file, tasks, predictions, source["data"])
        bench = rows.noted(build(present, source, **rules))
        replies = [reply for task in present for reply in predictions[task.id]]
        notes = unreadable_notes(
            [(reply, upstream.block(reply.raw) is not None) for reply in replies], "code fence"
        )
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
            cautions=notes if bench.rules["protocol"] == "upstream" else [],
        )


def _tasks(data: files.PathLike | None, ids: set[str]) -> tuple[list[Task], dict[str, Any]]:
    """The tasks to grade against, and their source. The ids of twins hold all that is needed to draw them."""
    of_twins = generated.count_and_seed(ids)
    if of_twins and (data is None or generated.is_meant(data)):
        return generated.generate(*of_twins)
    if generated.is_meant(data):
        return generated.generate()
    return read_tasks(_likely_data(ids) if data is None else data)


def _likely_data(ids: set[str]) -> str:
    starter_tasks, _ = read_tasks("starter")
    return "starter" if ids <= {task.id for task in starter_tasks} else "hub"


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
    candidates = datafiles.reply_files(path)
    copies = {file.with_stem(f"{file.stem}_executed") for file in candidates}
    found = [file for file in candidates if file not in copies and HOLDS_CODE.search(file.stem)]
    if not found:
        raise BenchlibError(f"{path}: holds no run and no file named like MODEL_V2C_sample_1.json.")
    return found


def _read(path: Path) -> Predictions:
    predictions: Predictions = {}
    for record in _records(path):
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


def _records(path: Path) -> list[Record]:
    flat = datafiles.flat_answers(path, ("qid", "predictions", "prediction"))
    if flat is None:
        return readers.read_records(path)
    return [Record({"qid": qid, "predictions": texts}, f"{path}, {qid}") for qid, texts in flat.items()]
