"""`bl.grade`: each source becomes a table of replies, which `replies` matches with tasks and `regrade` grades."""

import contextlib
import difflib
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import pandas as pd

from benchlib import files
from benchlib.asking import progress
from benchlib.core import BenchlibError, Benchmark, Reply, first_few, given, unknown
from benchlib.runs import folder, frames
from benchlib.runs.regrade import regrade
from benchlib.runs.replies import Job, Replies, Stored, match
from benchlib.runs.run import checked_tags

# What a run passes on to its new grades, and what of its source is needed to load other data in the same way.
INHERITED = [
    "endpoint",
    "options",
    "unapplied",
    "prompts",
    "rounds",
    "system",
    "tags",
    "theirs",
    "method_source",
]
LOADED_WITH = ("split", "title", "columns", "answers", "encoding", "images")
BENCHMARKS = "benchlib.benchmarks"  # imported by name: nothing else in `runs` knows of a benchmark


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
    named = dict.fromkeys(Path(path).expanduser() for path in paths if not isinstance(path, pd.DataFrame))
    if absent := [path for path in named if not path.exists()]:
        raise BenchlibError(f"{absent[0]} does not exist.")
    runs = {path: frames.find(path, required=benchmark is None) for path in named}
    others = [*(path for path in paths if isinstance(path, pd.DataFrame)), *(p for p in runs if not runs[p])]
    stored = [run for found in runs.values() for run in found]
    if isinstance(benchmark, Benchmark):
        jobs = list(_for_benchmark(benchmark, stored, others, given({"data": data, **rules})))
    else:
        jobs = list(_for_name(benchmark, stored, others, data, given(rules)))
    if not jobs:
        raise BenchlibError("Name at least one file or folder to grade.")
    if model and len({job.replies.model for job in jobs}) > 1:
        raise BenchlibError(f"These replies are of several models, so they cannot all be called {model!r}.")
    jobs = [_labelled(job, model, title, tags) for job in jobs]
    for job in jobs:
        if job.caution:
            progress.say(f"{job.replies.model}: {job.caution}")

    parts, manifests = [], dict[str, frames.Manifest]()
    with contextlib.nullcontext(out) if out else tempfile.TemporaryDirectory() as top:
        folders = _folders(jobs, Path(top).expanduser())
        graded = regrade(jobs, folders, ask_judge, processes)
        for job, path, results in zip(jobs, folders, graded, strict=True):
            shown_as = str(path if out else job.replies.origin)
            if shown_as in manifests:  # one table can hold several models
                shown_as += f" ({len(manifests) + 1})"
            manifests[shown_as] = frames.manifest(results.run[0])
            parts.append(results.assign(run=shown_as))
    frame = frames.together(parts, list(manifests.values()))
    frame.attrs["manifests"] = manifests
    return frame


def _for_benchmark(
    bench: Benchmark, runs: Sequence[Path], tables: Sequence[Any], settings: Mapping[str, Any]
) -> Iterator[Job]:
    if settings:
        raise BenchlibError(f"A Benchmark brings its own tasks and rules: leave out {', '.join(settings)}.")
    found = [_against(_read_run(run, bench.name), bench) for run in runs]
    for replies in import_module(f"{BENCHMARKS}.outside.plain").read_all(tables) if tables else []:
        found.append(replace(replies, tasks=bench.tasks, source=bench.source))
    return (match(replies, lambda tasks: replace(bench, tasks=tasks)) for replies in found)


def _for_name(
    name: str | None, runs: Sequence[Path], others: Sequence[Any], data: Any, rules: Mapping[str, Any]
) -> Iterator[Job]:
    benchmarks = import_module(BENCHMARKS)
    for run in runs:
        own = name or frames.manifest(run)["benchmark"]
        if name or own in benchmarks.NAMES:
            yield _again(_read_run(run, own.lower()), _package(own, rules), data, rules)
        else:
            progress.say(f"Passed over: {run} needs its own grader. Give its Benchmark to bl.grade.")
    if name and others:
        package = _package(name, rules)
        for replies in benchmarks.replies(name).read(others, data, rules.get("protocol", "kit")):
            yield _built(replies, package, rules)


def _package(name: str, rules: Mapping[str, Any]) -> ModuleType:
    package: ModuleType = import_module(BENCHMARKS).module(name)
    for rule in rules:
        if rule not in package.RULES:
            raise unknown(f"rule of {name}", rule, package.RULES)
    return package


def _again(replies: Replies, package: ModuleType, data: Any, rules: Mapping[str, Any]) -> Job:
    """A run keeps its tasks and rules, unless others are given, and those of its notes that are not about them."""
    own_rules = frames.manifest(replies.origin)["rules"]
    outdated = package.build(replies.tasks, replies.source, **own_rules).notes
    notes = [note for note in replies.notes if not difflib.get_close_matches(note, outdated, cutoff=0.8)]
    if data is not None:
        options = {name: replies.source[name] for name in LOADED_WITH if replies.source.get(name)}
        if str(options.get("images")).startswith("…"):  # a folder that the run did not store
            del options["images"]
        replies, notes = _with_tasks_of(replies, package.load(data, **options)), []
    return _built(replace(replies, notes=notes), package, {**own_rules, **rules})


def _built(replies: Replies, package: ModuleType, rules: Mapping[str, Any]) -> Job:
    job = match(replies, lambda tasks: package.build(tasks, replies.source, **rules))
    return job._replace(is_pure=getattr(package, "RUNS_NO_CODE", False) and not job.bench.judges)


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


def _with_tasks_of(replies: Replies, bench: Benchmark) -> Replies:
    """A run's replies, with the benchmark's tasks in place of its own. No further ones count as missing."""
    asked = {task.id for task in replies.tasks}
    tasks = [task for task in bench if task.id in asked]
    return replace(replies, tasks=tasks, source=bench.source, total=replies.total - len(asked) + len(tasks))


def _against(replies: Replies, bench: Benchmark) -> Replies:
    """The same, if they are the questions that were asked, as far as the run has stored those."""
    tasks, changed = {task.id: task for task in bench}, []
    for asked in replies.tasks:
        task = tasks.get(asked.id, asked)
        same_text = all(task.fields.get(name, text) == text for name, text in asked.fields.items())
        if not same_text or (asked.images and list(task.images) != list(asked.images)):
            changed.append(str(task.id))
    if changed:
        raise BenchlibError(
            f"{replies.origin} answers other questions: the text or images of {first_few(changed)} differ. "
            "Run them again."
        )
    return _with_tasks_of(replies, bench)


def _labelled(job: Job, model: str | None, title: str | None, tags: Mapping[str, Any] | None) -> Job:
    """The job under the names and tags that the user gives."""
    source, manifest = dict(job.bench.source), dict(job.replies.manifest)
    if title and "title" not in source:
        raise BenchlibError(f"{job.bench.name} keeps its own title: leave out title.")
    if title:  # where a file held its own questions, its title stands for the data too
        source |= {"title": title, "data": title if source["data"] == source["title"] else source["data"]}
    if tags is not None:
        varied = {name for row in job.replies.rows for name in row.setting}
        manifest["tags"] = manifest.get("tags", {}) | checked_tags(tags, job.bench, varied)
    replies = replace(job.replies, model=model or job.replies.model, manifest=manifest)
    return job._replace(bench=replace(job.bench, source=source), replies=replies)


def _folders(jobs: Sequence[Job], top: Path) -> list[Path]:
    """Where each job's grades go: `top` itself, or a folder in it if there are several."""
    taken: list[Path] = []
    for job in jobs:
        name = f"{files.slug(job.replies.experiment or job.bench.name)}-{files.slug(job.replies.model)}"
        taken.append(next(path for path in folder.numbered(top / name) if path not in taken))
    return taken if len(jobs) > 1 else [top]
