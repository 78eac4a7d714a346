"""Runs an experiment over tasks, settings and samples, into a run folder."""

import collections
import contextlib
import itertools
import uuid
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import pandas as pd
from tqdm import tqdm

from benchlib import files, frames, machine, models, progress, store, tagging, threads, trouble
from benchlib.asking import Ask
from benchlib.core import BenchlibError, Benchmark, DifferentRun, Model, ModelLike, Task, first_few, given
from benchlib.fingerprint import fingerprint, source_text
from benchlib.options import check_names
from benchlib.records import IDENTITY, Manifest, Place, Row
from benchlib.rounds import Experiment, play
from benchlib.session import Session
from benchlib.watching import Watcher

Setting = Mapping[str, Any]  # a value for each varied argument of the experiment
Sample = tuple[Task, Setting, int]  # the last is the sample's number
Cell = Sample
ARGUMENTS = ("samples", "rounds", "vary", "concurrency", "out", "name", "tags", "watcher", "batch")
ALL_FROM_CACHE = (
    "Every reply came from the cache, since tags change no request. "
    "If this is another checkpoint, serve it under a name of its own."
)


def run(
    experiment: Experiment,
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
    watcher: Watcher | None = None,
    batch: bool = False,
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
        concurrency: Requests in flight.
        out: The run folder. By default one under `runs/`, named after what is run.
        name: The experiment's name in the results. By default the function's.
        system: A system prompt for the experiment's requests. A judge does not get it.
        tags: Your labels for the run, such as `{"step": 4000}`. Each becomes a column. They change no request.
        watcher: Called around the run, its samples and its requests.
        batch: Ask `openai:` models through the Batch API, which costs about half and may take a day a stage.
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
    _check_counts(samples=samples, rounds=rounds, concurrency=concurrency)
    _check_tasks(bench)
    chosen = Model.of(model)
    check_names(options, ARGUMENTS)
    options = given({**options, "system": system or None})
    of_user = {**options, **chosen.options}  # kept apart, since a Model's own do not pass to a second model
    models.check_options(of_user)
    session = Session(bench, concurrency, watcher, batch)
    backend = session.backend(chosen)
    defaults = bench.defaults(samples)
    settings = _settings(vary or {})

    name = name or str(getattr(experiment, "__name__", "experiment"))
    manifest = describe(bench, name, chosen.name, samples, rounds, settings)
    manifest["endpoint"] = backend.endpoint
    _add_options(manifest, defaults, of_user)
    manifest["method"] = {**fingerprint(experiment), **backend.identity()}
    manifest["method_source"] = source_text(experiment)
    if tags is not None:
        manifest["tags"] = tagging.checked(tags, bench, vary or ())
    if isinstance(backend, models.Rule):
        manifest["notes"].append(f"{chosen} is a baseline, not a model.")

    planned = list(itertools.product(bench.tasks, settings, range(samples)))
    for folder in _default_folders(manifest, backend) if out is None else [Path(out).expanduser()]:
        try:
            execute(experiment, session, planned, manifest, folder, chosen, defaults, options)
            break
        except DifferentRun as error:
            if out is not None or error.folder != folder:
                raise
            session = Session(bench, concurrency, watcher, batch)
    frame = frames.read(folder)
    if frame.score.isna().all() and frame.reply.isna().all():
        raise BenchlibError(f"No request succeeded. The first failure: {frame.detail.iloc[0]}")
    return frame


def describe(
    bench: Benchmark, experiment: str, model: str, samples: int, rounds: int, settings: Sequence[Setting]
) -> Manifest:
    """The part of the manifest that asked and imported replies have in common."""
    return {
        "benchmark": bench.name,
        "experiment": experiment,
        "model": model,
        "method": None,
        "endpoint": None,
        "options": {},
        "samples": samples,
        "rounds": rounds,
        "settings": {label(setting): _plain_setting(setting) for setting in settings},
        "average": bench.average,
        "source": dict(bench.source),
        "tasks": len(bench),
        "tasks_hash": tasks_hash(bench.tasks),
        "answer_key": files.digest(sorted([task.id, task.reference, task.hidden] for task in bench)),
        "prompts": {name: files.digest(text.encode()) for name, text in bench.prompts.items()},
        "rules": dict(bench.rules),
        "notes": list(bench.notes),
    }


def tasks_hash(tasks: Sequence[Task]) -> str:
    return files.digest([store.task_record(task) for task in tasks])


def execute(
    experiment: Experiment,
    session: Session,
    cells: Sequence[Sample],
    manifest: Manifest,
    folder: Path,
    model: Model | None = None,
    defaults: Mapping[str, Any] = {},
    options: Mapping[str, Any] = {},
    *,
    bar: tqdm | None = None,
    thread_count: int | None = None,
) -> None:
    """Play the samples in `cells` into the folder. What has finished is on disk, however this ends.

    Several runs can share a `bar`. Without one, each pass has its own.
    """
    bench = session.bench
    for judge in bench.judges:
        models.connect(judge, {})
    manifest = cast(Manifest, {**manifest, **bench.prepare()})
    first_rows = trouble.FirstRows()

    def play_sample(sample: Sample) -> None:
        task, setting, _ = sample
        ask = Ask(session, task, _place(sample), model, defaults, options)
        with session.watcher.sample(ask.place):
            for row in play(experiment, ask, setting, manifest["rounds"]):
                if session.errors:  # the experiment may have caught the error and made up a reply
                    return
                as_before = session.store.add_row(row)
                ask.replaying = ask.replaying and as_before
                warning = first_rows.warning(row)
                if warning and sampled and len(cells) > trouble.SERIES:
                    progress.say(warning)

    def play_pass(*stages: Sequence[Sample]) -> list[Sample]:
        # The extra threads grade while every request slot is busy.
        count = thread_count or session.concurrency + machine.CORES
        total, name = sum(map(len, stages)), title(manifest["experiment"], manifest["model"])
        with progress.bar(total, name) if bar is None else contextlib.nullcontext(bar) as shown:
            return threads.work_through(play_sample, stages, count, session, shown)

    sampled = model is not None and manifest["endpoint"] != models.Rule.endpoint
    with session.watcher.run(folder, asks=model is not None), store.locked(folder):
        session.store = store.Store(folder, manifest, bench.tasks)
        try:
            deferred = play_pass(*_stored_first(cells, session.store))
            while deferred:
                session.wait_for_batches()
                deferred = play_pass(deferred)
            for warning in _warnings(list(session.store.rows.values()), sampled):
                session.store.note(warning)
            if sampled and manifest.get("tags") and session.store.replies and not session.store.paid:
                session.store.note(ALL_FROM_CACHE)
            session.store.finish(bench.tasks)
        except DifferentRun:
            session.store.restore_manifest()
            raise
        finally:
            session.store.close()


def title(experiment: str, model: str) -> str:
    """A run's name on its progress bar."""
    return f"{experiment} · {model.rpartition('/')[2][:32]}"


def _place(sample: Sample) -> Place:
    task, setting, number = sample
    return {"task_id": task.id, "setting": label(setting), "sample": number, "round": 0}


def _stored_first(samples: Sequence[Sample], folder: store.Store) -> tuple[list[Sample], list[Sample]]:
    """Those with a stored reply, and the rest. A changed method shows in the first, before anything is paid for."""
    stored, new = [], []
    for sample in samples:
        row = folder.row(_place(sample))
        if row and row["reply"] is not None:
            stored.append(sample)
        else:
            new.append(sample)
    return stored, new


def _add_options(manifest: Manifest, defaults: Mapping[str, Any], of_user: Mapping[str, Any]) -> None:
    """A system prompt counts as a prompt. Streaming changes no reply, so it does not make a different run."""
    sampling = {name: value for name, value in of_user.items() if name not in ("system", "stream")}
    manifest["options"] = {**defaults, **sampling}
    manifest["user_options"] = sorted(sampling)
    if of_user.get("system"):
        manifest["system"] = of_user["system"]
        manifest["prompts"]["system"] = files.digest(of_user["system"].encode())


def _check_counts(**counts: object) -> None:
    for what, count in counts.items():
        if not isinstance(count, int) or count < 1:
            raise BenchlibError(f"{what} must be a whole number from 1 up, not {count!r}.")


def _check_tasks(bench: Benchmark) -> None:
    """Results are kept by id, so two tasks with one id would share a score."""
    if not bench.tasks:
        raise BenchlibError(f"The benchmark {bench.name} has no task.")
    uses = collections.Counter(task.id for task in bench)
    repeated = [str(task_id) for task_id, count in uses.items() if count > 1]
    if repeated:
        raise BenchlibError(
            f"Each task needs an id of its own, and {bench.name} repeats {first_few(repeated)}."
        )


def _default_folders(manifest: Manifest, backend: models.Backend) -> Iterator[Path]:
    """The same run always gets the same folder, except that a bare function always gets a new one.

    Numbered folders follow, for methods that look alike and turn out to ask different things.
    """
    if backend.reuse == "run":
        digest = uuid.uuid4().hex
    else:
        deciding = [*IDENTITY, "samples", "tags"] if manifest.get("tags") else [*IDENTITY, "samples"]
        digest = files.digest([manifest.get(name) for name in deciding])
    name = f"{files.slug(manifest['experiment'])}-{files.slug(manifest['model'])}-{digest[:8]}"
    yield Path("runs", name)
    for number in itertools.count(2):
        yield Path("runs", f"{name}-{number}")


def _warnings(rows: Sequence[Row], sampled: bool) -> list[str]:
    """What makes the finished run's score mean less than it seems to."""
    rows = [row for row in rows if not row["carried"]]
    cut = [row for row in rows if row["cut_short"]]
    failed = [row for row in rows if row["reply"] is None]
    warnings = []
    if len(cut) > len(rows) / 10:
        warnings.append(
            f"{len(cut)} of {len(rows)} samples hit the token cap, which lowers the score. Raise max_tokens."
        )
    if failed:
        warnings.append(
            f"{len(failed)} of {len(rows)} samples got no reply; running again retries only those. "
            f"{failed[0]['detail']}"
        )
    if sampled and _all_samples_alike(rows):
        warnings.append(
            "All samples of each task are identical: the model is not sampling, so pass@k equals pass@1."
        )
    return warnings


def _all_samples_alike(rows: Sequence[Row]) -> bool:
    replies = collections.defaultdict(list)
    for row in rows:
        if row["reply"] and row["round"] == 0:
            replies[row["task_id"], row["setting"]].append(row["reply"])
    has_repeats = any(len(texts) > 1 for texts in replies.values())
    one_reply_per_task = all(len(set(texts)) == 1 for texts in replies.values())
    return has_repeats and one_reply_per_task


def _settings(vary: Mapping[str, Sequence[Any]]) -> list[Setting]:
    """Every combination of the varied arguments' values."""
    for name, values in vary.items():
        if name in frames.COLUMNS:
            raise BenchlibError(f"Cannot vary {name!r}: the results already have that column.")
        if isinstance(values, str) or not values or _has_repeats(values):
            raise BenchlibError(f"{name} needs a list of different values, not {values!r}.")
    return [dict(zip(vary, values, strict=True)) for values in itertools.product(*vary.values())]


def _has_repeats(values: Sequence[Any]) -> bool:
    return len({str(_plain(value)) for value in values}) < len(values)


def label(setting: Setting) -> str:
    """A setting as it stands in the column `setting`."""
    return ", ".join([f"{name}={_plain(value)}" for name, value in setting.items()])


def _plain_setting(setting: Setting) -> dict[str, Any]:
    return {name: _plain(value) for name, value in setting.items()}


def _plain(value: Any) -> Any:
    """A value as JSON can hold it."""
    if isinstance(value, str | int | float | None):
        return value
    return Model.of(value).name if callable(value) else str(value)
