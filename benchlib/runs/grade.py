"""Grades replies that already exist: a run folder again, or the files of a benchmark's authors or of other tools."""

import collections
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

from benchlib import files, frames
from benchlib.core import BenchlibError, Benchmark, Reply, Task, first_few, given, unknown
from benchlib.files import tables
from benchlib.frames import Manifest, row_key
from benchlib.runs.regrade import regrade
from benchlib.runs.replies import Replies, Source, imported, match
from benchlib.runs.run import checked_tags

# What a run passes on to its new grades, and what of its source is needed to load other data in the same way.
INHERITED = (
    "endpoint",
    "options",
    "unapplied",
    "prompts",
    "rounds",
    "system",
    "tags",
    "theirs",
    "method_source",
)
LOADED_WITH = ("split", "title", "columns", "answers", "encoding")


def grade(
    benchmark: str | Benchmark,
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
    runs, others = _sort_paths(paths)
    if isinstance(benchmark, Benchmark):
        _check_for_benchmark(others, given({"data": data, **rules}))
        sources = [*(_for_benchmark(run, benchmark) for run in runs), *_from_tables(others, benchmark)]
    else:
        sources = _for_name(benchmark, runs, others, data, given(rules))
    if not sources:
        raise BenchlibError("Name at least one file or folder to grade.")
    if model and len({replies.model for replies in sources}) > 1:
        raise BenchlibError(f"These replies are of several models, so they cannot all be called {model!r}.")
    sources = [_renamed(replies, model, title) for replies in sources]
    if tags is not None:
        sources = [_tagged(replies, tags) for replies in sources]

    parts = []
    manifests: dict[str, Manifest] = {}
    with contextlib.nullcontext(out) if out else tempfile.TemporaryDirectory() as top:
        folders = list(_folders(sources, Path(top).expanduser()))
        graded = regrade(list(zip(sources, folders, strict=True)), ask_judge, processes)
        for replies, folder, results in zip(sources, folders, graded, strict=True):
            shown_as = str(folder if out else replies.origin)
            if shown_as in manifests:  # one table can hold several models
                shown_as += f" ({len(manifests) + 1})"
            manifests[shown_as] = frames.manifest(results.run[0])
            parts.append(results.assign(run=shown_as))
    frame = frames.together(parts, list(manifests.values()))
    frame.attrs["manifests"] = manifests
    return frame


def _renamed(replies: Replies, model: str | None, title: str | None) -> Replies:
    source = dict(replies.bench.source)
    if title and "title" not in source:
        raise BenchlibError(f"{replies.bench.name} keeps its own title: leave out title.")
    if title and source["data"] == source["title"]:  # the file held its own questions
        source["data"] = title
    bench = replace(replies.bench, source=source | given({"title": title}))
    return replace(replies, bench=bench, model=model or replies.model)


def _tagged(replies: Replies, tags: Mapping[str, Any]) -> Replies:
    varied = {name for _, setting, _, _ in replies.cells for name in setting}
    added = checked_tags(tags, replies.bench, varied)
    return replace(replies, manifest={**replies.manifest, "tags": replies.manifest.get("tags", {}) | added})


def _sort_paths(paths: Sequence[files.PathLike | pd.DataFrame]) -> tuple[list[Path], list[Source]]:
    """The runs at or below the paths, and whatever holds no run."""
    runs = []
    others: list[Source] = [path for path in paths if isinstance(path, pd.DataFrame)]
    for path in dict.fromkeys(
        Path(path).expanduser() for path in paths if not isinstance(path, pd.DataFrame)
    ):
        if not path.exists():
            raise BenchlibError(f"{path} does not exist.")
        found = frames.find(path, required=False)
        if found:
            runs += found
        else:
            others.append(path)
    return runs, others


def _is_table(source: Source) -> bool:
    """Whether this can only be a table. JSON is also what the benchmarks' authors write."""
    if isinstance(source, pd.DataFrame):
        return True
    return source.suffix.lower() in set(tables.SUFFIXES) - set(tables.JSON_SUFFIXES)


def _is_json_table(source: Source) -> bool:
    is_json = isinstance(source, Path) and source.suffix.lower() in tables.JSON_SUFFIXES
    return is_json and import_module("benchlib.benchmarks.outside").holds_replies(source)


def _from_tables(tables: Sequence[Source], bench: Benchmark) -> list[Replies]:
    if not tables:
        return []
    return import_module("benchlib.benchmarks.outside").replies_to(bench, tables)  # a door, as in `_for_name`


def _check_for_benchmark(others: Sequence[Source], settings: Mapping[str, Any]) -> None:
    for other in others:
        if not _is_table(other) and not _is_json_table(other):
            raise BenchlibError(
                f"{other} holds no run. To grade the authors' files, give the benchmark's name."
            )
    if settings:
        raise BenchlibError(f"A Benchmark brings its own tasks and rules: leave out {', '.join(settings)}.")


def _for_benchmark(run: Path, bench: Benchmark) -> Replies:
    """A run's replies, to be graded against the tasks of `bench`."""
    about = _manifest_of(run, bench.name)
    asked = {task.id: task for task in frames.tasks(run)}
    tasks = match(run, bench.tasks, asked, bench.name)
    changed = [str(task.id) for task in tasks if not _same_question(task, asked[task.id])]
    if changed:
        raise BenchlibError(
            f"{run} answers other questions: the text or images of {first_few(changed)} differ. Run them again."
        )
    return _stored(run, replace(bench, tasks=_with_labels(tasks, asked)), [*bench.notes, *about["notes"]])


def _same_question(task: Task, asked: Task) -> bool:
    """Compares as much as the run stored: replies can be imported without their text or images."""
    same_text = all(task.fields.get(name, text) == text for name, text in asked.fields.items())
    return same_text and (not asked.images or list(task.images) == list(asked.images))


def _for_name(
    name: str,
    runs: Sequence[Path],
    others: Sequence[Source],
    data: files.PathLike | None,
    rules: Mapping[str, Any],
) -> list[Replies]:
    # The door: a name leads to the benchmark's package. Nothing else in the core knows of one.
    package = import_module("benchlib.benchmarks").module(name)
    for rule in rules:
        if rule not in package.RULES:
            raise unknown(f"rule of {name}", rule, package.RULES)
    sources = [_rebuilt(run, _manifest_of(run, name.lower()), package, data, rules) for run in runs]
    tables = [other for other in others if _is_table(other)]
    reader = import_module("benchlib.benchmarks").replies(name)
    if tables and not getattr(reader, "READS_TABLES", False):
        sources += _from_tables(tables, package.load(data or "starter", **rules))
        others = [other for other in others if not _is_table(other)]
    if others:
        sources += reader.read_replies(others, data, **rules)
    only_reads = getattr(package, "RUNS_NO_CODE", False)
    return [replace(replies, pure=only_reads and not replies.bench.judges) for replies in sources]


def _rebuilt(
    run: Path, about: Manifest, package: ModuleType, data: files.PathLike | None, rules: Mapping[str, Any]
) -> Replies:
    """A run's replies, with its own tasks and rules unless others are given."""
    tasks, source = frames.tasks(run), about["source"]
    if data is not None:
        fresh = package.load(data, **{name: source[name] for name in LOADED_WITH if source.get(name)})
        asked = {task.id: task for task in tasks}
        tasks, source = _with_labels(match(run, fresh.tasks, asked, data), asked), fresh.source
    bench = package.build(tasks, source, **{**about["rules"], **rules})
    notes = list(bench.notes)
    if data is None:  # keep what the run noted of itself, but not what its old rules had to say
        outdated = package.build(tasks, source, **about["rules"]).notes
        notes += [note for note in about["notes"] if not _is_among(note, outdated)]
    return _stored(run, bench, notes)


def _is_among(note: str, notes: Sequence[str]) -> bool:
    """An earlier release may have worded it a little differently."""
    return bool(difflib.get_close_matches(note, notes, cutoff=0.8))


def _manifest_of(run: Path, benchmark: str) -> Manifest:
    about = frames.manifest(run)
    if about["benchmark"] != benchmark:
        raise BenchlibError(f"{run} is a run of {about['benchmark']}, not of {benchmark}.")
    return about


def _with_labels(tasks: Sequence[Task], asked: Mapping[str, Task]) -> list[Task]:
    return [replace(task, labels={**asked[task.id].labels, **task.labels}) for task in tasks]


def _stored(run: Path, bench: Benchmark, notes: Sequence[str]) -> Replies:
    """The run's replies to the tasks of `bench`."""
    about = frames.manifest(run)
    tasks = {task.id: task for task in bench}
    frame = frames.read(run).sort_values("round", kind="stable")
    by_sample: dict[tuple[str, str, int], list[Reply | None]] = {}
    calls, causes = {}, {}
    was_imported = about["endpoint"] is None
    for row in frame.astype(object).where(frame.notna(), None).to_dict("records"):
        if row["task_id"] in tasks and not row["carried"]:
            by_sample.setdefault(row_key(row)[:3], []).append(_reply_in(row, was_imported))
            calls[row_key(row)] = row["calls"]
            if row["reply"] is None:
                causes[row_key(row)] = row["detail"]
    return Replies(
        bench,
        about["model"],
        about["experiment"],
        run,
        [
            (tasks[task_id], about["settings"][setting], number, replies)
            for (task_id, setting, number), replies in by_sample.items()
        ],
        missing=about.get("missing_tasks") or 0,
        unknown=sorted(set(frame.task_id) - set(tasks)),
        manifest={
            **{name: value for name, value in about.items() if name in INHERITED},
            "notes": list(notes),
        },
        calls=calls,
        causes=causes,
    )


def _reply_in(row: Mapping[str, Any], was_imported: bool) -> Reply | None:
    if row["reply"] is None:
        return None
    if was_imported:  # its folder may hold a tool's failure that was taken for a reply
        return imported(row["reply"], row["finish"])
    return Reply(
        row["reply"],
        reasoning=row["reasoning"] or "",
        finish=row["finish"],
        input_tokens=row["input_tokens"],
        output_tokens=row["output_tokens"],
        served=row["served"],
        reasoning_tokens=row["reasoning_tokens"],
    )


def _folders(sources: Sequence[Replies], top: Path) -> Iterator[Path]:
    """Where each source's grades go: `top` itself, or a folder in it if there are several."""
    if len(sources) == 1:
        yield top
        return
    uses: collections.Counter[str] = collections.Counter()
    for replies in sources:
        name = f"{files.slug(replies.experiment)}-{files.slug(replies.model)}"
        uses[name] += 1
        yield top / (name if uses[name] == 1 else f"{name}-{uses[name]}")
