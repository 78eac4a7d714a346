"""The one loop that grades stored replies: it plays them into a run folder, as an experiment that asks nothing."""

import gc
import multiprocessing
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from tqdm import tqdm

from benchlib import files
from benchlib.asking import backends, progress
from benchlib.asking.ask import Ask
from benchlib.core import Benchmark, Grade, NotMeasured, Reply, Status, Task
from benchlib.runs import command, folder, frames, run
from benchlib.runs.playing import Plan, label
from benchlib.runs.replies import FAILED, Replies, Stored

Job = tuple[Replies, Benchmark, Path]
CONCURRENCY = 8  # a judge's requests in flight
NO_JUDGE = "This needs a request, and ask_judge is off."
_inherited: list[Job] = []  # by forks, since a Benchmark cannot be pickled


def regrade(jobs: Sequence[Job], ask_judge: bool, is_pure: bool, processes: int) -> list[pd.DataFrame]:
    """The results of each job, under one progress bar. Pure ones need no judge, sandbox or user's grader."""
    sizes = [sum(row.round == 0 for row in replies.rows) for replies, _, _ in jobs]
    with progress.bar(sum(sizes), jobs[0][0].model if len(jobs) == 1 else f"{len(jobs)} runs") as bar:
        if not is_pure or sys.platform != "linux" or min(len(jobs), processes) < 2:
            return [_play(job, bar, 1 if is_pure else CONCURRENCY, ask_judge) for job in jobs]
        _inherited[:], results = jobs, []
        with ProcessPoolExecutor(processes, multiprocessing.get_context("fork"), gc.freeze) as pool:
            for size, frame in zip(sizes, pool.map(_in_fork, range(len(jobs))), strict=True):
                results.append(frame)
                bar.update(size)
        _inherited.clear()
        return results


def _in_fork(number: int) -> pd.DataFrame:
    return _play(_inherited[number], tqdm(disable=True), concurrency=1, ask_judge=False)


def _play(job: Job, bar: tqdm, concurrency: int, ask_judge: bool) -> pd.DataFrame:
    replies, bench, path = job
    by_sample: dict[frames.Key, list[Stored]] = {}
    for row in replies.rows:
        by_sample.setdefault((row.task_id, label(row.setting), row.sample), []).append(row)
    tasks = {task.id: task for task in bench}
    samples = [(tasks[row.task_id], row.setting, row.sample) for row, *_ in by_sample.values()]
    graded = [(sample, [row.reply for row in rows]) for sample, rows in by_sample.items()]
    settings = [row.setting for row in replies.rows]
    manifest = {
        **run.describe(bench, replies.experiment or bench.name, replies.model, settings),
        "samples": 1 + max(row.sample for row in replies.rows),
        "rounds": max(map(len, by_sample.values())),
        **replies.manifest,
        "graded_from": files.portable(replies.origin),
        "method": {"replies": files.digest(graded)},
    }

    def replay(task: Task, ask: Ask, **setting: Any) -> Iterator[Reply]:
        for row in by_sample[frames.row_key(ask.place)[:3]]:
            ask.replies |= dict.fromkeys(row.calls, row.reply or Reply())
            if row.reply is None:
                raise NotMeasured(row.cause)
            yield row.reply

    path = command.current().playground(path)
    if not (replies.origin / frames.CALLS).exists():  # else the run may hold all the verdicts that it needs
        backends.check_keys(bench.judges if ask_judge else ())
    elif not frames.is_run(path):  # it begins with the run's requests, for which that run has paid
        folder.Folder(path, manifest, [], may_change=False)
        calls = (call | {"cached": True} for call in frames.stored_calls(replies.origin))
        files.write(path / frames.CALLS, map(files.encode, calls))
        folder.copy(replies.origin, path, ["images/*"])
    no_judge = "" if ask_judge else NO_JUDGE
    Plan(replay, without_failures(bench), samples, manifest, concurrency, no_judge=no_judge).play(path, bar)
    return frames.read(path)


def without_failures(bench: Benchmark) -> Benchmark:
    """The benchmark, giving no score to a failed request, except under the authors' rules."""

    def grader(task: Task, reply: Reply, ask: Any) -> Grade:
        if reply.finish == FAILED and bench.rules.get("protocol") != "upstream":
            stored = repr(reply.raw[:200]) if reply.raw else "null"
            return Grade(Status.NOT_MEASURED, detail=f"The request had failed: the file holds {stored}.")
        return bench.grader(task, reply, ask)

    return replace(bench, grader=grader)
