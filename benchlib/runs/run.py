"""`bl.run` plans an experiment over tasks, settings and samples, and `bl.ask` makes a single request."""

import collections
import contextlib
import inspect
import itertools
import math
import numbers
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from benchlib import files
from benchlib.asking import backends, progress
from benchlib.asking import options as request_options
from benchlib.asking.ask import Ask
from benchlib.asking.budget import Account
from benchlib.asking.dry_run import DryRun
from benchlib.asking.request import Deferred, now
from benchlib.asking.session import Records, Session
from benchlib.core import (
    BenchlibError,
    Benchmark,
    Model,
    ModelLike,
    NotMeasured,
    Reply,
    Task,
    first_few,
    given,
)
from benchlib.errors import DifferentRun
from benchlib.files import machine
from benchlib.runs import command, folder, frames
from benchlib.runs.frames import Manifest
from benchlib.runs.playing import Plan, Setting, label, plain

ARGUMENTS = ("samples", "rounds", "vary", "concurrency", "out", "name", "tags", "batch", "budget", "fresh")
MAX_RESULTS = 2_000_000
# The columns that reading and scoring add.
RESERVED = ["cost", "reply_length", "k", "low", "high", "tasks", "samples", "not_measured", "left_out"]
RESERVED += ["lacks", "at_least", "at_most"]


def run(
    experiment: Callable[..., Any],
    bench: Benchmark,
    model: ModelLike,
    *,
    samples: int = 1,
    rounds: int = 1,
    vary: Mapping[str, Sequence[Any]] | None = None,
    concurrency: int = 8,
    out: files.PathLike | None = None,
    name: str | None = None,
    system: str | None = None,
    tags: Mapping[str, Any] | None = None,
    batch: bool = False,
    budget: float | None = None,
    fresh: bool = False,
    **options: Any,
) -> pd.DataFrame:
    """Run an experiment on every task, and grade what it returns. Running the same thing again resumes it.

    Args:
        experiment: `experiment(task, ask)` returns a reply or text. With `rounds`, it yields one reply a
            round and is sent its grade; if it ends early, its last answer carries forward.
        bench: The tasks and their grader.
        model: A name such as "openai:NAME", a Model, or a function of a prompt and images.
        samples: Replies for each task.
        rounds: Replies that are graded in each sample.
        vary: Values for further arguments of the experiment, as in `{"color": ["red", "blue"]}`.
            Each combination is a setting.
        concurrency: Requests in flight. At 1, everything runs in the caller's thread.
        out: The run folder. By default one under `runs/`, named after what is run.
        name: The experiment's name in the results. By default the function's.
        system: A system prompt for the experiment's requests. A judge does not get it.
        tags: Your labels for the run, such as `{"step": 4000}`. Each becomes a column.
        batch: Ask `openai:` models through the Batch API, which costs about half and may take a day a stage.
        budget: The dollars that the run may cost in all. What they do not cover is not measured.
        fresh: Ask again, whatever is stored. An earlier run in the folder is moved aside.
        **options: For the model, such as `temperature`. None leaves one at the benchmark's default.

    Returns:
        The results: a row for each task, setting, sample and round.

    Example:
        >>> import benchlib as bl
        >>> bench = bl.load("humaneval-v", limit=2)
        >>> def v2c(task, ask):
        ...     return ask(bench.prompts["code"].format(**task.fields), *task.images)
        >>> bl.run(v2c, bench, "baseline:reference").status.tolist()
        ['correct', 'correct']
    """
    asked, chosen, vary = command.current(), Model.of(model), vary or {}
    settings = _settings(vary)
    _check(bench, len(settings), budget, samples=samples, rounds=rounds, concurrency=concurrency)
    request_options.check_names(options, ARGUMENTS)
    options = given({**options, "system": system or None})
    request_options.check(options)
    backend, defaults = backends.connect(chosen, bench.baselines), bench.defaults(samples)
    others = [*bench.judges, *backends.named_in([*asked.models, *itertools.chain(*vary.values())])]
    if not asked.scratch:
        backends.check_keys([chosen, *others])

    name = name or str(getattr(experiment, "__name__", "experiment"))
    manifest = describe(bench, name, chosen.name, settings)
    _add_options(manifest, defaults, {**options, **chosen.options})
    manifest |= {"samples": samples, "rounds": rounds, "endpoint": backend.endpoint, **_method(experiment)}
    since = now() if fresh else asked.fresh or None
    has_own_weights = backend.may_change or chosen.kind == "baseline"
    weights = backend.weights() if has_own_weights and not asked.scratch else None
    manifest |= given({"fresh": since, "weights": weights, "tags": checked_tags(tags, bench, vary)})
    if chosen.kind == "baseline":
        manifest["notes"].append(f"{chosen} is a baseline, not a model.")

    planned = list(itertools.product(_in_turn(bench.tasks), settings, range(samples)))
    plan = Plan(experiment, bench, planned, manifest, concurrency, batch, chosen, defaults, options)
    plan.others, plan.budget = others, budget
    paths = asked.folders(Path(out).expanduser()) if out else _default_folders(manifest, backend.reuse)
    for path in map(asked.playground, paths):  # until one holds no different run
        if since and frames.is_run(path) and frames.manifest(path).get("fresh") != since:
            folder.move_aside(path)
        try:
            with progress.bar(len(planned), f"{name} · {chosen.name.rpartition('/')[2][:32]}") as bar:
                plan.play(path, bar)
            break
        except DifferentRun as error:
            refusal = error
    else:
        raise refusal
    frame = frames.read(path)
    if not (frame.score.count() or frame.reply.count()) and frames.manifest(path)["complete"]:
        raise BenchlibError(f"No request succeeded. The first failure: {frame.detail[0]}")
    return frame


def describe(bench: Benchmark, experiment: str, model: str, settings: Iterable[Setting]) -> Manifest:
    """The part of the manifest that asked and imported replies have in common."""
    return {
        "benchmark": bench.name,
        "experiment": experiment,
        "model": model,
        "endpoint": None,
        "options": {},
        "settings": {label(one): {name: plain(value) for name, value in one.items()} for one in settings},
        "average": bench.average,
        "source": files.without_paths(dict(bench.source), bench.source.values()),
        "tasks": len(bench),
        "tasks_hash": files.digest([folder.task_record(task) for task in bench]),
        "answer_key": files.digest(sorted([task.id, task.reference, task.hidden] for task in bench)),
        "prompts": {name: files.digest(text.encode()) for name, text in bench.prompts.items()},
        "rules": dict(bench.rules),
        "notes": files.without_paths(list(bench.notes), bench.source.values()),
        **bench.prepare(),
    }


def checked_tags(tags: object, bench: Benchmark, varied: Iterable[str]) -> dict[str, Any] | None:
    """The tags, if there are any. None may take the name of another column."""
    if tags is None:
        return None
    if not isinstance(tags, Mapping):
        raise BenchlibError(f'tags must be like {{"step": 4000}}, not {tags!r}.')
    taken = {*frames.COLUMNS, *RESERVED, *varied, *(name for task in bench for name in task.labels)}
    for name, value in tags.items():
        if not isinstance(name, str) or name in taken:
            raise BenchlibError(f"Cannot call a tag {name!r}: that must be text, and no other column's name.")
        if not (isinstance(value, str | None) or _is_number(value)):
            raise BenchlibError(f"The tag {name} must be one finite number or text, not {value!r}.")
    return dict(tags)


def _check(bench: Benchmark, settings: int, budget: Any, **counts: int) -> None:
    for what, count in counts.items():
        if not isinstance(count, int) or count < 1:
            raise BenchlibError(f"{what} must be a whole number from 1 up, not {count!r}.")
    if budget is not None and (isinstance(budget, bool) or not _is_number(budget) or budget < 0):
        raise BenchlibError(f"budget must be an amount of dollars, such as 5 or 0.5, not {budget!r}.")
    results = len(bench) * settings * counts["samples"] * counts["rounds"]
    if results > MAX_RESULTS:
        raise BenchlibError(f"So many samples make {results:,} results. The limit is {MAX_RESULTS:,}.")
    if not results:
        raise BenchlibError(f"The benchmark {bench.name} has no task.")
    uses = collections.Counter(str(task.id) for task in bench)
    if repeated := first_few([one for one, count in uses.items() if count > 1]):  # they would share a score
        raise BenchlibError(f"Each task needs an id of its own, and {bench.name} repeats {repeated}.")


def _settings(vary: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    """Every combination of the varied arguments' values."""
    for name, values in vary.items():
        if name in frames.COLUMNS:
            raise BenchlibError(f"Cannot vary {name!r}: the results already have that column.")
        distinct = {str(plain(value)) for value in values}
        if isinstance(values, str) or not 0 < len(distinct) == len(values):
            raise BenchlibError(f"{name} needs a list of different values, not {values!r}.")
    return [dict(zip(vary, values, strict=True)) for values in itertools.product(*vary.values())]


def _in_turn(tasks: Sequence[Task]) -> list[Task]:
    """From each category in turn, so that a run that stops early has covered them alike."""
    turns: dict[str, Iterator[int]] = collections.defaultdict(itertools.count)
    return sorted(tasks, key=lambda task: next(turns[task.category]))


def _add_options(manifest: Manifest, defaults: Mapping[str, Any], of_user: Mapping[str, Any]) -> None:
    """A system prompt counts as a prompt. Streaming changes no reply, so it does not make a different run."""
    sampling = {name: value for name, value in of_user.items() if name not in ("system", "stream")}
    manifest |= {"options": {**defaults, **sampling}, "user_options": sorted(sampling)}
    if system := of_user.get("system"):
        manifest["system"], manifest["prompts"]["system"] = system, files.digest(system.encode())


def _method(experiment: Any) -> Manifest:
    """For a reader: its source, and the numbers and flags that it reads from outside, such as `cot`."""
    function, source, read = getattr(experiment, "func", experiment), None, {}
    with contextlib.suppress(TypeError, OSError):
        source = machine.masked(textwrap.dedent(inspect.getsource(function)))
    with contextlib.suppress(TypeError, ValueError):
        around = inspect.getclosurevars(function)
        read = {**around.globals, **around.nonlocals, **getattr(experiment, "keywords", {})}
    values = {name: value for name, value in read.items() if _is_number(value)}
    return {"method": {"values": values}, "method_source": source}


def _is_number(value: object) -> bool:
    return isinstance(value, numbers.Real) and math.isfinite(value)


def _default_folders(manifest: Manifest, reuse: str) -> Iterator[Path]:
    """Nothing tells whether a bare function is the one that a folder holds, so it always gets a new one."""
    chosen = {"settings": [manifest.get(name) for name in (*folder.SETTINGS, "samples", "tags")]}
    name = folder.default_name(manifest["experiment"], manifest["model"], chosen)
    return (path for path in folder.numbered(Path("runs", name)) if not (reuse == "run" and path.exists()))


def ask(*parts: Any, model: ModelLike, **options: Any) -> Reply:
    """Make one request outside a run. The same call again is answered from the cache.

    Args:
        *parts: Text, and images as bytes, paths or PIL images.
        model: A name such as "openai:NAME", or a Model.
        **options: As for a method's `ask`, such as `system`, `after` and `temperature`.

    Returns:
        The reply. If none can be had, NotMeasured is raised.

    Example:
        >>> import benchlib as bl
        >>> bl.ask("Hello", model=bl.Model("echo", function=lambda prompt, images: prompt)).text
        'Hello'
    """
    asked, session = command.current(), Session(Records())
    session.account = asked.account(Path(asked.out, "bl.ask"), None) if asked.budget else Account()
    session.dry_run = DryRun() if asked.scratch else None
    try:
        reply = Ask(session, model=Model.of(model))(*parts, **options)
    except Deferred:
        reason = session.account.stopped or "This request is in an open batch."
        progress.relay(stopped=reason)
        raise NotMeasured(reason) from None
    if session.dry_run:
        progress.relay(estimates=list(session.dry_run.estimates()), stored=session.dry_run.stored)
    return reply
