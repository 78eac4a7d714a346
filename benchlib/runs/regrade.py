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
from benchlib.runs import command, folder, frames, playing, run
from benchlib.runs.replies import FAILED, Job, Stored

CONCURRENCY = 8  # a judge's requests in flight
_inherited: list[tuple[Job, Path]] = []  # by forks, since a Benchmark cannot be pickled


def regrade(
    jobs: Sequence[Job], paths: Sequence[Path], ask_judge: bool, processes: int
) -> list[pd.DataFrame]:
    """Grade each job into its folder, under one progress bar, and return the results of each."""
    title = jobs[0].replies.model if len(jobs) == 1 else f"{len(jobs)} runs"
    may_fork = sys.platform == "linux" and all(job.is_pure for job in jobs)
    with progress.bar(sum(row.round == 0 for job in jobs for row in job.replies.rows), title) as bar:
        if not may_fork or min(len(jobs), processes) < 2:
            return [_play(job, path, ask_judge, bar) for job, path in zip(jobs, paths, strict=True)]
        _inherited[:] = zip(jobs, paths, strict=True)
        results = []
        gc.freeze()  # a collection in a fork would copy every page
        with ProcessPoolExecutor(processes, multiprocessing.get_context("fork")) as pool:
            for frame in pool.map(_in_fork, range(len(jobs))):
                results.append(frame)
                bar.update(int((frame["round"] == 0).sum()))
        gc.unfreeze()
        _inherited.clear()
        return results


def _in_fork(number: int) -> pd.DataFrame:
    return _play(*_inherited[number], ask_judge=False, bar=tqdm(disable=True))


def _play(job: Job, path: Path, ask_judge: bool, bar: tqdm) -> pd.DataFrame:
    bench, replies, path = without_failures(job.bench), job.replies, command.current().playground(path)
    by_sample: dict[tuple[str, str, int], list[Stored]] = {}
    for row in replies.rows:
        by_sample.setdefault((row.task_id, playing.label(row.setting), row.sample), []).append(row)
    tasks = {task.id: task for task in bench}
    samples = [(tasks[row.task_id], row.setting, row.sample) for row, *_ in by_sample.values()]
    graded = [(sample, [_as_graded(row.reply, bench) for row in rows]) for sample, rows in by_sample.items()]
    experiment = replies.experiment or bench.name
    manifest = run.describe(bench, experiment, replies.model, [setting for _, setting, _ in samples])
    manifest |= {"samples": 1 + max(row.sample for row in replies.rows)}
    manifest |= {"rounds": max(map(len, by_sample.values())), **replies.manifest}
    manifest |= {"graded_from": files.portable(replies.origin), "method": {"replies": files.digest(graded)}}

    def replay(task: Task, ask: Ask, **setting: Any) -> Iterator[Reply]:
        for row in by_sample[frames.row_key(ask.place)[:3]]:
            ask.replies |= dict.fromkeys(row.calls, row.reply or Reply())
            if row.reply is None:
                raise NotMeasured(row.cause)
            yield row.reply

    def only_reply(task: Task, ask: Ask, **setting: Any) -> Reply:
        return next(replay(task, ask))

    has_calls = (replies.origin / frames.CALLS).exists()
    if ask_judge and not has_calls:  # a run may hold all the verdicts that it needs
        backends.check_keys(bench.judges)
    if has_calls and not any((path / name).exists() for name in frames.FILES):
        _copy_calls(replies.origin, path, manifest)
    method = replay if manifest["rounds"] > 1 else only_reply
    concurrency = 1 if job.is_pure else CONCURRENCY  # with nothing to wait for, threads only get in the way
    playing.play(playing.Plan(method, bench, samples, manifest, concurrency, ask_judge=ask_judge), path, bar)
    return frames.read(path)


def _copy_calls(source: Path, target: Path, manifest: frames.Manifest) -> None:
    """Begin the new folder with the run's requests and their images. The run has paid for them, not this one."""
    folder.Folder(target, manifest, [], may_change=False).close()
    calls = (call | {"cached": True} for call in frames.stored_calls(source))
    files.write(target / frames.CALLS, map(files.encode, calls))
    folder.copy(source, target, [frames.IMAGES])


def _as_graded(reply: Reply | None, bench: Benchmark) -> Reply | None:
    """The authors' rules take a failure's report for a reply."""
    is_taken = reply and reply.finish == FAILED and bench.rules.get("protocol") == "upstream"
    return replace(reply, finish=None) if reply and is_taken else reply


def without_failures(bench: Benchmark) -> Benchmark:
    """The benchmark, giving no score to a failed request, except under the authors' rules."""

    def grader(task: Task, reply: Reply, ask: Any) -> Grade:
        if reply.finish == FAILED and bench.rules.get("protocol") != "upstream":
            stored = repr(reply.raw[:200]) if reply.raw else "null"
            return Grade(Status.NOT_MEASURED, detail=f"The request had failed: the file holds {stored}.")
        return bench.grader(task, reply, ask)

    return replace(bench, grader=grader)
