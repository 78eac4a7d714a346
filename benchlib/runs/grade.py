"""`bl.grade`: each source becomes a table of replies, which is played as an experiment that asks nothing."""

import contextlib
import gc
import multiprocessing
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd
from tqdm import tqdm

from benchlib import files
from benchlib.asking import backends, progress
from benchlib.asking.ask import Ask
from benchlib.core import BenchlibError, Benchmark, Grade, NotMeasured, Reply, Status, Task, given, unknown
from benchlib.runs import command, folder, frames
from benchlib.runs.playing import Plan, label
from benchlib.runs.replies import FAILED, Replies, Stored, match
from benchlib.runs.run import checked_tags, describe

# What a run passes on to its new grades, and what of its source is needed to load other data in the same way.
INHERITED = ["endpoint", "options", "unapplied", "prompts", "rounds", "system", "tags", "theirs"]
INHERITED += ["method_source"]
LOADED_WITH = ("split", "title", "columns", "answers", "encoding", "images")
BENCHMARKS = "benchlib.benchmarks"  # imported by name: nothing else in `runs` knows of a benchmark
Name = str | None
Rules = dict[str, Any]
Matched = Iterator[tuple[Replies, Benchmark]]


def grade(
    benchmark: str | Benchmark | None,
    *paths: files.PathLike | pd.DataFrame,
    data: files.PathLike | None = None,
    out: files.PathLike | None = None,
    model: str | None = None,
    title: str | None = None,
    tags: Mapping[str, Any] | None = None,
    ask_judge: bool = True,
    processes: int = 1,
    **rules: Any,
) -> pd.DataFrame:
    """Grade stored replies. Only a judge is ever asked, and the sources are left as they are.

    Args:
        benchmark: The name of a shipped benchmark, or a Benchmark, whose tasks and grader are then used.
            With None, each run is graded by its own benchmark.
        *paths: Run folders, folders that hold some, or tables of ids and replies, as files or DataFrames.
            A name also takes the authors' prediction files, and "mcq", "vqa" and "blink" those of other tools.
        data: With a name: the tasks to grade against. By default those that the replies are to.
        out: Keeps the results as a run folder, or as one for each source.
        model: The model's name in the results, in place of the one that the file's name gives.
        title: The same for the name of an "mcq" or "vqa" set.
        tags: Labels such as `{"step": 4000}`, each of which becomes a column. They add to a run's own.
        ask_judge: Whether a judge may be asked. If not, only its stored verdicts count.
        processes: On Linux, grade so many multiple-choice sources without a judge at once.
        **rules: With a name: rules such as `protocol`, `metric` and `judge`. By default a run's own.

    Returns:
        The results. `frame.attrs["manifests"]` maps each value of the column `run` to its manifest.

    Example:
        >>> import benchlib as bl
        >>> bench = bl.load("humaneval-v", limit=1)
        >>> _ = bl.run(lambda task, ask: ask("Solve it."), bench, "baseline:reference", out="solved")
        >>> bl.grade("humaneval-v", "solved", timeout=5).status.tolist()
        ['correct']
    """
    named = [Path(path).expanduser() for path in paths if not isinstance(path, pd.DataFrame)]
    if absent := [path for path in named if not path.exists()]:
        raise BenchlibError(f"{absent[0]} does not exist.")
    runs = frames.find(*named, required=benchmark is None)
    others: list[Any] = [path for path in paths if isinstance(path, pd.DataFrame)]
    others += dict.fromkeys(path for path in named if not frames.find(path, required=False))
    if isinstance(benchmark, Benchmark):
        if needless := ", ".join(given({"data": data, **rules})):
            raise BenchlibError(f"A Benchmark brings its own tasks and rules: leave out {needless}.")
        found = list(_for_benchmark(benchmark, runs, others))
    else:
        found = list(_for_name(benchmark, runs, others, data, given(rules)))
    if not found:
        raise BenchlibError("Name at least one file or folder to grade.")
    if model and len({replies.model for replies, _ in found}) > 1:
        raise BenchlibError(f"These replies are of several models, so they cannot all be called {model!r}.")
    is_pure = not isinstance(benchmark, Benchmark) and all(_reads_only(bench) for _, bench in found)

    jobs: dict[Path, Job] = {}
    parts, manifests = [], dict[str, frames.Manifest]()
    with contextlib.nullcontext(out) if out else tempfile.TemporaryDirectory() as top:
        for replies, bench in found:
            bench = _labelled(replies, bench, model, title, tags)
            name = f"{files.slug(replies.experiment or bench.name)}-{files.slug(replies.model)}"
            first = Path(top, name if len(found) > 1 else "").expanduser()
            path = next(one for one in folder.numbered(first) if one not in jobs)
            jobs[path] = replies, bench, path
        graded = regrade(list(jobs.values()), ask_judge, is_pure, processes)
        for (replies, _, path), results in zip(jobs.values(), graded, strict=True):
            shown_as = str(path if out else replies.origin)
            if shown_as in manifests:  # one table can hold several models
                shown_as += f" ({len(manifests) + 1})"
            manifests[shown_as] = frames.manifest(results.run[0])
            parts.append(results.assign(run=shown_as))
    frame = frames.together(parts, manifests.values())
    frame.attrs["manifests"] = manifests
    return frame


def _for_benchmark(bench: Benchmark, runs: list[Path], tables: list[Any]) -> Matched:
    found = [_read_run(run, bench.name) for run in runs]
    for replies in found:
        _check_questions(replies, bench)
        _take_tasks(replies, bench)
    for replies in import_module(f"{BENCHMARKS}.outside.plain").read_all(tables) if tables else ():
        found.append(replace(replies, tasks=bench.tasks, source=bench.source))
    for replies in found:
        yield replies, match(replies, lambda tasks: replace(bench, tasks=tasks))


def _for_name(name: str | None, runs: list[Path], others: list[Any], data: Any, rules: Rules) -> Matched:
    """A run keeps its tasks and rules, unless others are given, and those of its notes that are not about them."""
    benchmarks = import_module(BENCHMARKS)
    for run in runs:
        about = frames.manifest(run)
        if not (name or about["benchmark"] in benchmarks.NAMES):
            progress.say(f"Passed over: {run} needs its own grader. Give its Benchmark to bl.grade.")
            continue
        own = (name or about["benchmark"]).lower()
        package, replies = _package(own, rules), _read_run(run, own)
        outdated = package.build(replies.tasks, replies.source, **about["rules"]).notes
        replies.notes = [note for note in about["notes"] if note not in outdated and data is None]
        if data is not None:
            options = {name: replies.source[name] for name in LOADED_WITH if replies.source.get(name)}
            if str(options.get("images")).startswith("…"):  # a folder that the run did not store
                del options["images"]
            _take_tasks(replies, package.load(data, **options))
        yield replies, match(replies, partial(package.build, source=replies.source, **about["rules"] | rules))
    if name and others:
        package = _package(name, rules)
        for replies in benchmarks.replies(name).read(others, data, rules.get("protocol", "kit")):
            yield replies, match(replies, partial(package.build, source=replies.source, **rules))


def _package(name: str, rules: Iterable[str] = ()) -> Any:
    package = import_module(BENCHMARKS).module(name)
    for rule in rules:
        if rule not in package.RULES:
            raise unknown(f"rule of {name}", rule, package.RULES)
    return package


def _reads_only(bench: Benchmark) -> bool:
    return getattr(_package(bench.name), "RUNS_NO_CODE", False) and not bench.judges


def _read_run(run: Path, benchmark: str) -> Replies:
    """A run folder's replies, with its own tasks."""
    about, frame, tasks = frames.manifest(run), frames.read(run), frames.tasks(run)
    if about["benchmark"] != benchmark:
        raise BenchlibError(f"{run} is a run of {about['benchmark']}, not of {benchmark}.")
    labels = {task.id: task.labels for task in tasks}
    frame = frame[~frame.carried].sort_values("round", kind="stable")
    rows = []
    for row in frame.astype(object).where(frame.notna(), None).to_dict("records"):
        known = {name: row[name] for name in ("finish", "served", *frames.TOKENS)}
        reply = None if row["reply"] is None else Reply(row["reply"], row["reasoning"] or "", **known)
        place = (row["sample"], row["round"], about["settings"][row["setting"]], labels[row["task_id"]])
        rows.append(Stored(row["task_id"], reply, *place, calls=row["calls"], cause=row["detail"]))
    return Replies(
        run,
        about["model"],
        rows,
        experiment=about["experiment"],
        notes=about["notes"],
        manifest={name: about[name] for name in INHERITED if name in about},
        tasks=tasks,
        source=about["source"],
        total=len(tasks) + (about.get("missing_tasks") or 0),
    )


def _take_tasks(replies: Replies, bench: Benchmark) -> None:
    """Give a run's replies the benchmark's tasks in place of its own. No further ones count as missing."""
    asked = {task.id for task in replies.tasks}
    replies.tasks, replies.source = [task for task in bench if task.id in asked], bench.source
    replies.total -= len(asked) - len(replies.tasks)


def _check_questions(replies: Replies, bench: Benchmark) -> None:
    """They must be the ones that were asked, as far as the run has stored those."""
    tasks = {task.id: task for task in bench}
    for asked in replies.tasks:
        task = tasks.get(asked.id, asked)
        same_text = all(task.fields.get(name, text) == text for name, text in asked.fields.items())
        if not same_text or (asked.images and list(task.images) != asked.images):
            raise BenchlibError(f"{replies.origin} answers other questions: {task.id} has changed.")


def _labelled(replies: Replies, bench: Benchmark, model: Name, title: Name, tags: object) -> Benchmark:
    """Give the replies the user's name and tags, and return the benchmark under the user's title."""
    replies.model, source = model or replies.model, dict(bench.source)
    if checked := checked_tags(tags, bench, (name for row in replies.rows for name in row.setting)):
        replies.manifest["tags"] = replies.manifest.get("tags", {}) | checked
    if title and "title" not in source:
        raise BenchlibError(f"{bench.name} keeps its own title: leave out title.")
    if title:  # where a file held its own questions, its title stands for the data too
        source |= {"title": title, "data": title if source["data"] == source["title"] else source["data"]}
    return replace(bench, source=source)


# Playing the replies into run folders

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
        **describe(bench, replies.experiment or bench.name, replies.model, settings),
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
