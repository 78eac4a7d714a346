"""Plays stored replies into a run folder, as an experiment that asks nothing."""

import multiprocessing
import shutil
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from tqdm import tqdm

from benchlib import files, frames, progress
from benchlib.asking import backends
from benchlib.asking.ask import Ask
from benchlib.core import Benchmark, Grade, NotMeasured, Reply, Status, Task
from benchlib.frames import row_key
from benchlib.runs import command, folder, playing, run
from benchlib.runs.playing import label
from benchlib.runs.replies import FAILED, Replies

CONCURRENCY = 8  # a judge's requests in flight
_inherited: list[tuple[Replies, Path]] = []  # by forks, since a Benchmark cannot be pickled


def regrade(jobs: Sequence[tuple[Replies, Path]], ask_judge: bool, processes: int) -> list[pd.DataFrame]:
    """Grade each source into its folder, under one progress bar, and return the results of each."""
    for replies, _ in jobs:
        for caution in replies.cautions:
            progress.say(f"{replies.model}: {caution}")
    title = run.title(vars(jobs[0][0])) if len(jobs) == 1 else f"{len(jobs)} runs"
    may_fork = sys.platform == "linux" and all(replies.pure for replies, _ in jobs)
    with progress.bar(sum(len(replies.cells) for replies, _ in jobs), title) as bar:
        if not may_fork or min(len(jobs), processes) < 2:
            return [_graded(replies, path, ask_judge, bar) for replies, path in jobs]
        _inherited[:] = jobs
        results = []
        with ProcessPoolExecutor(processes, multiprocessing.get_context("fork")) as pool:
            for (replies, _), frame in zip(jobs, pool.map(_in_fork, range(len(jobs))), strict=True):
                results.append(frame)
                bar.update(len(replies.cells))
        _inherited.clear()
        return results


def _in_fork(number: int) -> pd.DataFrame:
    return _graded(*_inherited[number], ask_judge=False, bar=tqdm(disable=True))


def _graded(replies: Replies, path: Path, ask_judge: bool, bar: tqdm) -> pd.DataFrame:
    bench, path = replies.bench, command.current().playground(path)
    stored = {(task.id, label(setting), number): rounds for task, setting, number, rounds in replies.cells}
    if bench.rules.get("protocol") == "upstream":  # the authors take a failure's report for a reply
        graded = [(sample, list(map(_unmarked, rounds))) for sample, rounds in stored.items()]
    else:
        graded, bench = (
            [(sample, list(rounds)) for sample, rounds in stored.items()],
            _without_failures(bench),
        )
    samples = [(task, setting, number) for task, setting, number, _ in replies.cells]
    manifest = run.describe(bench, replies.experiment, replies.model, [setting for _, setting, _ in samples])
    rounds = max(map(len, stored.values()))
    manifest |= {"samples": 1 + max(number for _, _, number in samples), "rounds": rounds, **replies.manifest}
    manifest |= {"graded_from": str(replies.origin), "method": {"replies": files.digest(graded)}}
    manifest |= {"missing_tasks": replies.missing, "unknown_tasks": list(replies.unknown)}
    manifest["notes"] = list(dict.fromkeys([*manifest["notes"], *replies.notes()]))

    def each_round(ask: Ask) -> Iterator[Reply]:
        for reply in stored[row_key(ask.place)[:3]]:
            ask.replies |= dict.fromkeys(replies.calls.get(row_key(ask.place), ()), reply or Reply())
            if reply is None:
                raise NotMeasured(replies.causes.get(row_key(ask.place)) or "No reply was stored.")
            yield reply

    def experiment(task: Task, ask: Ask, **setting: Any) -> Reply | Iterator[Reply]:
        return each_round(ask) if rounds > 1 else next(each_round(ask))

    has_calls = (replies.origin / frames.CALLS).exists()
    if ask_judge and not has_calls:  # a run may hold all the verdicts that it needs
        backends.check_keys(bench.judges)
    if has_calls and not any((path / name).exists() for name in frames.FILES):
        _copy_calls(replies.origin, path, manifest)
    concurrency = 1 if replies.pure else CONCURRENCY  # with nothing to wait for, threads only get in the way
    playing.play(
        playing.Plan(experiment, bench, samples, manifest, concurrency, ask_judge=ask_judge), path, bar
    )
    return frames.read(path)


def _copy_calls(source: Path, target: Path, manifest: frames.Manifest) -> None:
    """Begin the new folder with the run's requests and their images. The run has paid for them, not this one."""
    folder.Folder(target, manifest, [], may_change=False).close()
    calls = (call | {"cached": True} for call in frames.stored_calls(source))
    files.write(target / frames.CALLS, map(files.encode, calls))
    if (source / frames.IMAGES).is_dir():
        shutil.copytree(source / frames.IMAGES, target / frames.IMAGES, dirs_exist_ok=True)


def _unmarked(reply: Reply | None) -> Reply | None:
    return replace(reply, finish=None) if reply and reply.finish == FAILED else reply


def _without_failures(bench: Benchmark) -> Benchmark:
    """The benchmark, giving no score to what another tool stored in place of a reply."""

    def grader(task: Task, reply: Reply, ask: Any) -> Grade:
        if reply.finish == FAILED:
            stored = repr(reply.raw[:200]) if reply.raw else "null"
            return Grade(Status.NOT_MEASURED, detail=f"The request had failed: the file holds {stored}.")
        return bench.grader(task, reply, ask)

    return replace(bench, grader=grader)
