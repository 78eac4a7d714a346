"""Plays stored replies through the runner, into a run folder."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import pandas as pd
from tqdm import tqdm

from benchlib import files, forks, frames, progress, runner, store
from benchlib.asking import Ask
from benchlib.core import Benchmark, Grade, NotMeasured, Reply, Status, Task
from benchlib.records import Manifest, row_key, sample_key
from benchlib.replies import FAILED, Replies
from benchlib.session import Session
from benchlib.watching import Watcher

CONCURRENCY = 8  # a judge's requests in flight


def replay_all(
    sources: Sequence[Replies], folders: Sequence[Path], watcher: Watcher | None, processes: int
) -> list[pd.DataFrame]:
    """Replay each source into its folder, under one progress bar, and return the results of each."""

    def results(number: int, bar: tqdm) -> pd.DataFrame:
        replay(sources[number], folders[number], watcher, bar)
        return frames.read(folders[number])

    for replies in sources:
        for caution in replies.cautions:
            progress.say(f"{replies.model}: {caution}")
    count = len(sources)
    title = runner.title(sources[0].experiment, sources[0].model) if count == 1 else f"{count} runs"
    may_fork = forks.AVAILABLE and watcher is None and all(replies.pure for replies in sources)
    with progress.bar(sum(len(replies.cells) for replies in sources), title) as bar:
        if not may_fork or min(count, processes) < 2:
            return [results(number, bar) for number in range(count)]
        found = {}
        hidden = progress.hidden_bar()
        with closing(forks.results(lambda number: results(number, hidden), count, processes)) as finished:
            for number, frame in finished:
                found[number] = frame
                bar.update(len(sources[number].cells))
        return [found[number] for number in range(count)]


def replay(replies: Replies, folder: Path, watcher: Watcher | None, bar: tqdm) -> None:
    """Run an experiment that asks nothing, and gives the stored replies.

    Pure grades are sealed, and are not made again while the replies, the rules, the folder and benchlib stay the same.
    """
    replies = _as_stored(replies, folder)
    by_sample = {
        (task.id, runner.label(setting), number): rounds for task, setting, number, rounds in replies.cells
    }
    bench = replies.bench
    if bench.rules.get("protocol") == "upstream":  # the authors take a failure's report for a reply
        graded = [(key, [_unmarked(reply) for reply in rounds]) for key, rounds in by_sample.items()]
    else:
        graded = [(key, list(rounds)) for key, rounds in by_sample.items()]
        bench = _without_failures(bench)
    manifest = _describe(replies, files.digest(graded))

    def stored_rounds(ask: Ask) -> Iterator[Reply]:
        for reply in by_sample[sample_key(ask.place)]:
            for key in replies.calls.get(row_key(ask.place), ()):
                ask.calls.append((key, reply or Reply()))
            if reply is None:
                raise NotMeasured(replies.causes.get(row_key(ask.place)) or "No reply was stored.")
            yield reply

    def experiment(task: Task, ask: Ask, **setting: Any) -> Reply | Iterator[Reply]:
        return stored_rounds(ask) if manifest["rounds"] > 1 else next(stored_rounds(ask))

    samples = [(task, setting, number) for task, setting, number, _ in replies.cells]
    is_new = not frames.is_run(folder)
    session = Session(bench, CONCURRENCY, watcher)
    seal = store.seal(folder) if replies.pure else None
    if seal and seal == _seal(replies, manifest, folder):
        with session.watcher.run(folder, asks=False):
            bar.update(len(samples))
        return
    thread_count = 1 if replies.pure else None  # with nothing to wait for, more only get in each other's way
    runner.execute(experiment, session, samples, manifest, folder, bar=bar, thread_count=thread_count)
    if is_new:
        store.copy_calls(replies.origin, folder)
    if replies.pure:
        store.write_seal(folder, _seal(replies, manifest, folder))


def _seal(replies: Replies, manifest: Manifest, folder: Path) -> str:
    """Changes with all that goes into the folder, and with all that is in it."""
    stored = [reply for _, _, _, rounds in replies.cells for reply in rounds if reply]
    inputs = [
        files.code_stamp(),
        manifest,
        [(reply.raw, reply.reasoning_tokens) for reply in stored],  # the manifest's digest lacks these
        [*replies.calls.items(), *replies.causes.items()],
    ]
    return files.digest([inputs, frames.fingerprint(folder), store.image_names(folder)])


def _as_stored(replies: Replies, folder: Path) -> Replies:
    """The replies, without their tasks' images if an earlier release stored them so in this folder."""
    old = store.read_manifest(folder)
    if old is None or not any(task.images for task in replies.bench):
        return replies
    bare = [replace(task, images=()) for task in replies.bench]
    if old["tasks_hash"] != runner.tasks_hash(bare):
        return replies
    return replace(replies, bench=replace(replies.bench, tasks=bare))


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


def _describe(replies: Replies, digest: str) -> Manifest:
    settings = [setting for _, setting, _, _ in replies.cells]
    samples = 1 + max(number for _, _, number, _ in replies.cells)
    rounds = max(len(answers) for _, _, _, answers in replies.cells)
    common = runner.describe(replies.bench, replies.experiment, replies.model, samples, rounds, settings)
    manifest = cast(Manifest, {**common, **replies.manifest})
    manifest["graded_from"] = str(replies.origin)
    manifest["method"] = {"replies": digest}
    manifest["missing_tasks"] = replies.missing
    manifest["unknown_tasks"] = list(replies.unknown)
    notes = [*manifest["notes"], *replies.cautions]
    stored = [reply for _, _, _, answers in replies.cells for reply in answers if reply]
    failed = [reply for reply in stored if reply.finish == FAILED]
    if failed:
        notes.append(
            f"{len(failed)} of {len(stored)} stored replies are null, or report a failed request. "
            "They are not measured under protocol=kit, and count as wrong under upstream."
        )
    if replies.missing:
        total = len(replies.bench) + replies.missing
        notes.append(f"{replies.missing} of {total} tasks are missing; the score is over the rest.")
    if replies.unknown:
        listed = ", ".join(map(str, replies.unknown[:5]))
        notes.append(f"{len(replies.unknown)} tasks are not in the data and were not graded ({listed}).")
    manifest["notes"] = list(dict.fromkeys(notes))
    return manifest
