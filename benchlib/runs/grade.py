"""`bl.grade`: each source becomes a table of replies, which `replies` matches with tasks and `regrade` grades."""

import contextlib
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd

from benchlib import files
from benchlib.asking import progress
from benchlib.core import BenchlibError, Benchmark, Reply, given, unknown
from benchlib.runs import folder, frames
from benchlib.runs.regrade import Job, regrade
from benchlib.runs.replies import Replies, Stored, match
from benchlib.runs.run import checked_tags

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
            A name also takes the authors' prediction files, and "mcq" and "blink" those of other tools.
        data: With a name: the tasks to grade against. By default those that the replies are to.
        out: Keeps the results as a run folder, or as one for each source.
        model: The model's name in the results, in place of the one that the file's name gives.
        title: The same for the name of an "mcq" set.
        tags: Labels such as `{"step": 4000}`, each of which becomes a column. They add to a run's own.
        ask_judge: Whether a judge may be asked. If not, only its stored verdicts count.
        processes: On Linux, grade so many multiple-choice sources without a judge at once.
        **rules: With a name: rules such as `protocol` and `judge`. By default a run's own.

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
