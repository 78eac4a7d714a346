"""Reads the authors' prediction files. `exporting` writes them."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from benchlib import files, readers
from benchlib.benchmarks import datafiles
from benchlib.benchmarks.humaneval_v.building import build
from benchlib.benchmarks.humaneval_v.exporting import EXPERIMENTS, export
from benchlib.benchmarks.humaneval_v.tasks import read_tasks
from benchlib.core import BenchlibError, Reply
from benchlib.replies import Replies, match

EXPORTS = {"upstream": export}
# The authors' file names, which hold the model, the kind of experiment, and perhaps a second model as coder.
NAME = re.compile(r"(.+?)_(V2C-CoT|V2C|V2T2C(?:-(.+?))?|GT-T2C|V2T)(?:_T2C)?_sample_\d+(?:_executed)?", re.I)
HOLDS_CODE = re.compile(r"(?<!_V2T)_sample_\d+(_executed)?$", re.I)
Predictions = dict[str, list[str | None]]  # by task id


def read_replies(paths: Sequence[Path], data: files.PathLike | None, **rules: Any) -> Iterator[Replies]:
    """Each file's predictions. Without `data`, the tasks are the starter ones if the ids are, else the Hub's."""
    by_file = {file: _read(file) for path in paths for file in _files(path)}
    if data is None:
        data = _likely_data({qid for predictions in by_file.values() for qid in predictions})
    tasks, source = read_tasks(data)
    for file, predictions in by_file.items():
        model, experiment, setting = _parse_name(file)
        present = match(file, tasks, predictions, data)
        yield Replies(
            build(present, source, **rules),
            model=model,
            experiment=experiment,
            origin=file,
            cells=[
                (task, setting, sample, [Reply(text or "")])
                for task in present
                for sample, text in enumerate(predictions[task.id])
            ],
            missing=len(tasks) - len(present),
            unknown=sorted(set(predictions) - {task.id for task in present}),
        )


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
    for record in readers.read_records(path):
        qid = record.text("qid").strip()
        texts = record.get("predictions", "prediction")
        if isinstance(texts, str):
            texts = [texts]
        if not isinstance(texts, list) or not all(isinstance(text, str | None) for text in texts):
            raise record.error("'predictions' must be a list of texts")
        if texts:
            predictions.setdefault(qid, []).extend(texts)
    if not predictions:
        raise BenchlibError(f"{path}: holds no prediction.")
    return predictions
