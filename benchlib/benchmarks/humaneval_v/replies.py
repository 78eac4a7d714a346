"""Reads and writes the authors' prediction files."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from benchlib import files
from benchlib.asking.progress import say
from benchlib.benchmarks import datafiles
from benchlib.benchmarks.humaneval_v import read_tasks, twins, upstream
from benchlib.benchmarks.outside import plain
from benchlib.core import BenchlibError, Task
from benchlib.runs import frames
from benchlib.runs.grade import grade
from benchlib.runs.replies import FAILED, Replies
from benchlib.scoring import stats

# The authors' file names, which hold the model, the kind of experiment, and perhaps a second model as coder.
NAME = re.compile(r"(.+?)_(V2C-CoT|V2C|V2T2C(?:-(.+?))?|GT-T2C|V2T)(?:_T2C)?_sample_\d+(?:_executed)?", re.I)
HOLDS_CODE = re.compile(r"(?<!_V2T)_sample_\d+(_executed)?$", re.I)
EXPERIMENTS = {"v2c": "V2C", "v2c_cot": "V2C-CoT", "v2t2c": "V2T2C", "gt_t2c": "GT-T2C"}  # ours and theirs


def read(sources: Sequence[plain.Source], data: files.PathLike | None, protocol: str) -> Iterator[Replies]:
    """Each file's predictions. Those of a repeated `qid` add up."""
    tables = [table for given in sources for table in _files(given)]
    found = [_named(one) for table in tables for one in plain.read(table, repeats=_is_json(table))]
    tasks, source = _tasks(data, {row.task_id for replies in found for row in replies.rows})
    for replies in found:
        texts = [row.reply.raw for row in replies.rows if row.reply and row.reply.raw]
        bare = sum("```" not in text for text in texts)
        if protocol == "upstream" and bare > len(texts) / 2:
            note = f"{bare} of {len(texts)} replies have no code fence, which the authors' rules need. kit does not."
            replies = replace(replies, notes=[*replies.notes, note])
        yield replace(replies, tasks=tasks, source=source)


def _is_json(source: plain.Source) -> bool:
    return isinstance(source, Path) and datafiles.is_json(source)


def _files(source: plain.Source) -> Sequence[plain.Source]:
    """In a folder, the prediction files: not the descriptions, summaries or executed copies beside them."""
    if not (folder := plain.as_folder(source)):
        return [source]
    candidates = datafiles.json_files(folder.rglob("*"))
    copies = {file.with_stem(f"{file.stem}_executed") for file in candidates}
    if found := [file for file in candidates if file not in copies and HOLDS_CODE.search(file.stem)]:
        return found
    raise BenchlibError(f"{source}: holds no run and no file named like MODEL_V2C_sample_1.json.")


def _named(replies: Replies) -> Replies:
    """With the model, the experiment and the coder that the file's name gives."""
    named = NAME.fullmatch(replies.origin.stem)
    if not named:
        return replace(replies, experiment="imported" if _is_json(replies.origin) else "")
    model, kind, coder = named.groups()
    if kind.upper() == "V2T":
        raise BenchlibError(f"{replies.origin}: holds descriptions, not code. Grade its T2C file.")
    rows = [row._replace(setting={"coder": coder} if coder else {}) for row in replies.rows]
    experiment = "v2t2c" if coder else kind.lower().replace("-", "_")
    return replace(replies, model=model, experiment=experiment, rows=rows)


def _tasks(data: files.PathLike | None, ids: set[str]) -> tuple[list[Task], dict[str, Any]]:
    """Without `data`, the ids say which tasks they answer. Those of twins hold all that is needed to draw them."""
    of_twins = twins.count_and_seed(ids)
    if twins.is_meant(data) or (of_twins and not data):
        return twins.generate(*(of_twins or (None, None)))
    if not data:
        data = "starter" if ids <= {task.id for task in read_tasks("starter")[0]} else "hub"
    return read_tasks(data)


def export(run: Path, out: Path) -> list[Path]:
    """Write the last round's predictions, and their executed copy and summary under the authors' rules."""
    manifest, frame = frames.manifest(run), grade("humaneval-v", run, protocol="upstream")
    frame = frame[frame["round"] == frame["round"].max()]
    measured = frame[frame.score.notna() & (frame.finish != FAILED)]
    if measured.empty:
        raise BenchlibError(f"{run} has no measured sample to export.")
    if len(measured) < len(frame):
        say(f"{len(frame) - len(measured)} samples were not measured, and are left out of the export.")
    if datafiles.is_json(out) and measured.setting.nunique() > 1:
        raise BenchlibError(f"{run} makes a file for each of its settings: give a folder as --out.")
    tasks = {task.id: task for task in frames.tasks(run)}
    calls = frames.calls(run).reindex(columns=["key", "prompt", "reply"]).groupby("key").last()
    experiment, samples, k = manifest["experiment"], manifest["samples"], 3 if manifest["samples"] >= 3 else 1
    name = f"{files.distinct_slug(manifest['model'])}_{{}}_sample_{samples}.json"
    contents: dict[Path, Any] = {}
    for setting, rows in measured.groupby("setting"):
        words = [EXPERIMENTS.get(experiment) or files.distinct_slug(experiment)]
        words += [files.distinct_slug(str(value)) for value in manifest["settings"][setting].values()]
        kind = "-".join(words) + ("_T2C" if experiment == "v2t2c" else "")
        path = out if datafiles.is_json(out) else out / name.format(kind)
        first, last = rows.calls.str[0], rows.calls.str[-1]
        rows = rows.assign(prompt=last.map(calls.prompt).fillna(""))
        contents[path] = _predictions(rows)
        if experiment == "v2t2c" and first.isin(calls.index).all():
            described = rows.assign(prompt=first.map(calls.prompt), reply=first.map(calls.reply))
            contents[path.with_name(name.format("V2T"))] = _predictions(described)
        by_task = rows.groupby("task_id", sort=False)
        contents[path.with_stem(f"{path.stem}_executed")] = [_executed(tasks, group) for _, group in by_task]
        contents[path.with_stem(f"{path.stem}_summary")] = {
            "scores": {f"pass@{k}": round(100 * stats.score(rows, k=k).score.item(), 1)},
            "parse_success_rate": round(100 * rows.parsed.astype(float).mean(), 1),
        }
    for path, content in contents.items():
        files.write(path, files.encode(content, indent=2))
    return list(contents)


def _predictions(rows: pd.DataFrame) -> list[dict[str, Any]]:
    groups = rows.groupby(["task_id", "prompt"], sort=False)
    return [{"qid": qid, "prompt": text, "predictions": list(group.reply)} for (qid, text), group in groups]


def _executed(tasks: Mapping[str, Task], rows: pd.DataFrame) -> dict[str, Any]:
    """One task's entry. The authors call a sample's number its `task_id`, and count results that say "Pylint"."""
    task = tasks[rows.task_id.iloc[0]]
    assembled = [upstream.assemble(task, text) for text in rows.reply]
    results = rows.detail.where(rows.parsed.astype(bool), "Pylint failed:\n" + rows.detail)
    return {
        "qid": task.id,
        "prompts": list(rows.prompt),
        "predictions": list(rows.reply),
        "processed_predictions": [code for code, _ in assembled],
        "concatenated_predictions": [program for _, program in assembled],
        "results": [
            {"qid": task.id, "task_id": number, "passed": passed, "result": "passed" if passed else result}
            for number, (passed, result) in enumerate(zip((rows.score == 1).tolist(), results, strict=True))
        ],
    }


EXPORTS = {"upstream": export}
