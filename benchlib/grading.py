"""Grades replies that already exist: a run folder again, or the files of a benchmark's authors."""

import contextlib
import inspect
import shutil
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from benchlib import benchmarks, files, frames, runner, store
from benchlib.asking import Ask, Session
from benchlib.core import BenchlibError, Benchmark, NotMeasured, Reply, Task, unknown


@dataclass(frozen=True)
class Replies:
    """One model's stored replies in one experiment."""

    bench: Benchmark
    model: str
    experiment: str
    origin: Path
    # A task, a setting, a sample, and its reply in each round: None where the request had failed.
    cells: Sequence[tuple[Task, Mapping[str, Any], int, Sequence[Reply | None]]]
    missing: int = 0  # tasks of the benchmark that have no reply
    unknown: Sequence[str] = ()  # ids that are not in the benchmark
    manifest: Mapping[str, Any] = field(default_factory=dict)  # what is known of how they were made
    calls: Mapping[tuple[str, str, int, int], Sequence[str]] = field(default_factory=dict)


def match(origin: Path, tasks: Sequence[Task], ids: Collection[str], data: files.PathLike) -> list[Task]:
    """The tasks that have replies."""
    if present := [task for task in tasks if task.id in ids]:
        return present
    raise BenchlibError(f"{origin}: none of its tasks ({next(iter(ids))}, ...) is in the data '{data}'.")


def grade(
    benchmark: str,
    *paths: files.PathLike,
    data: files.PathLike | None = None,
    out: files.PathLike | None = None,
    **rules: Any,
) -> pd.DataFrame:
    """Grade run folders and prediction files under `rules` (`protocol`, ...), and return the results.

    The sources are left as they are. With `out`, the results are kept there as a run, or a run for each
    source. `frame.attrs["manifests"]` maps each value of the column `run` to its manifest.
    """
    module = benchmarks.module(benchmark)
    rules = {name: value for name, value in rules.items() if value is not None}
    known = list(inspect.signature(module.build).parameters)[3:]
    for name in set(rules) - set(known):
        raise unknown(f"rule of {benchmark}", name, known)
    sources: list[Replies] = []
    others = []
    for path in dict.fromkeys(Path(path).expanduser() for path in paths):
        if not path.exists():
            raise BenchlibError(f"{path} does not exist.")
        if any(store.read_manifest(found.parent) for found in path.rglob("manifest.json")):
            sources += [_stored(run, benchmark, data, rules) for run in frames.find(path)]
        else:
            others.append(path)
    sources += module.read_replies(others, data, **rules) if others else []
    if not sources:
        raise BenchlibError("Name at least one file or folder to grade.")

    graded, manifests = [], {}
    with contextlib.nullcontext(out) if out else tempfile.TemporaryDirectory() as top:
        for replies, name in zip(sources, _names(sources), strict=True):
            folder = Path(top, name if len(sources) > 1 else "").expanduser()
            _replay(replies, folder)
            run = str(folder if out else replies.origin)
            manifests[run] = frames.manifest(folder)
            graded.append(frames.read(folder).assign(run=run))
    frame = pd.concat(graded, ignore_index=True)
    frame.attrs["manifests"] = manifests
    return frame


def _names(sources: Sequence[Replies]) -> Iterator[str]:
    seen: list[str] = []
    for replies in sources:
        seen.append(name := f"{files.slug(replies.experiment)}-{files.slug(replies.model)}")
        yield name if seen.count(name) == 1 else f"{name}-{seen.count(name)}"


def _stored(run: Path, benchmark: str, data: files.PathLike | None, rules: Mapping[str, Any]) -> Replies:
    """A run's replies, with its own tasks and rules unless others are given."""
    about, module = frames.manifest(run), benchmarks.module(benchmark)
    if about["benchmark"] != benchmark.lower():
        raise BenchlibError(f"{run} is a run of {about['benchmark']}, not of {benchmark}.")
    rows = frames.read(run).sort_values("round", kind="stable")
    tasks, source = frames.tasks(run), about["source"]
    if data is not None:
        fresh = module.load(data, **{name: source[name] for name in ["split"] if source.get(name)})
        labels, source = {task.id: task.labels for task in tasks}, fresh.source
        tasks = [
            replace(t, labels={**labels[t.id], **t.labels}) for t in match(run, fresh.tasks, labels, data)
        ]
    by_id = {task.id: task for task in tasks}
    cells: dict[tuple[str, str, int], list[Reply | None]] = {}
    calls = {}
    for row in rows.astype(object).where(rows.notna(), None).to_dict("records"):
        if row["task_id"] in by_id and not row["carried"]:
            rest = [row[name] for name in ("finish", "input_tokens", "output_tokens", "served")]
            reply = None if row["reply"] is None else Reply(row["reply"], row["reasoning"] or "", *rest)
            cells.setdefault(store.row_key(row)[:3], []).append(reply)
            calls[store.row_key(row)] = row["calls"]
    bench = module.build(tasks, source, **{**about["rules"], **rules})
    outdated = [
        *module.build(tasks, about["source"], **about["rules"]).notes,
        *([] if data is None else about["notes"]),
    ]
    notes = [*bench.notes, *(note for note in about["notes"] if note not in outdated)]
    kept = {name: about.get(name) for name in ("endpoint", "options", "prompts", "rounds", "missing_tasks")}
    return Replies(
        bench,
        about["model"],
        about["experiment"],
        run,
        [
            (by_id[task], about["settings"][setting], sample, replies)
            for (task, setting, sample), replies in cells.items()
        ],
        missing=kept.pop("missing_tasks") or 0,
        unknown=sorted(set(rows.task_id) - set(by_id)),
        manifest=kept | {"notes": notes},
        calls=calls,
    )


def _replay(replies: Replies, folder: Path) -> None:
    """Run an experiment that asks nothing, and yields the stored replies."""
    stored = {
        (task.id, runner.label(setting), sample): rounds for task, setting, sample, rounds in replies.cells
    }

    def replay(ask: Ask) -> Iterator[Reply]:
        for reply in stored[store.row_key(ask.place)[:3]]:
            ask.calls += [(key, reply or Reply()) for key in replies.calls.get(store.row_key(ask.place), ())]
            if reply is None:
                raise NotMeasured("No reply was stored.")
            yield reply

    def experiment(task: Task, ask: Ask, **setting: Any) -> Reply | Iterator[Reply]:
        return replay(ask) if manifest["rounds"] > 1 else next(replay(ask))

    cells = [cell[:3] for cell in replies.cells]
    samples, rounds = 1 + max(cell[2] for cell in cells), max(map(len, stored.values()))
    manifest = runner.describe(
        replies.bench, replies.experiment, replies.model, samples, rounds, [c[1] for c in cells]
    )
    manifest |= {
        **replies.manifest,
        "graded_from": str(replies.origin),
        "method": {"replies": files.digest(list(stored.items()))},
    }
    manifest |= {"missing_tasks": replies.missing, "unknown_tasks": replies.unknown}
    if replies.missing:
        total = len(replies.bench) + replies.missing
        manifest["notes"].append(
            f"{replies.missing} of {total} tasks are missing; the score is over the rest."
        )
    if replies.unknown:
        listed = ", ".join(replies.unknown[:5])
        manifest["notes"].append(
            f"{len(replies.unknown)} tasks are not in the data and were not graded ({listed})."
        )
    manifest["notes"] = list(dict.fromkeys(manifest["notes"]))
    fresh = not (folder / "manifest.json").exists()
    runner.execute(experiment, Session(replies.bench, 8), cells, manifest, folder)
    if fresh and (replies.origin / "calls.jsonl").exists():
        for _, call in files.journal(replies.origin / "calls.jsonl"):
            files.append(folder / "calls.jsonl", call)
        for image in (replies.origin / "images").glob("*"):
            if not (folder / "images" / image.name).exists():
                shutil.copy(image, folder / "images")
