"""Runs an experiment over tasks, settings and samples, into a run folder."""

import collections
import itertools
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import pandas as pd

from benchlib import files, frames, machine, models, store, threads
from benchlib.asking import Ask
from benchlib.core import BenchlibError, Benchmark, Model, ModelLike, Task, first_few, given
from benchlib.fingerprint import fingerprint
from benchlib.records import IDENTITY, Manifest, Place, Row
from benchlib.rounds import Experiment, play
from benchlib.session import Session
from benchlib.watching import Watcher

Setting = Mapping[str, Any]  # a value for each varied argument of the experiment
Sample = tuple[Task, Setting, int]  # the last is the sample's number
Cell = Sample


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
    watcher: Watcher | None = None,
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
        watcher: Called around the run, its samples and its requests.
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
    options = given(options)
    of_user = {**options, **chosen.options}  # kept apart, since a Model's own do not pass to a second model
    models.check_options(of_user)
    session = Session(bench, concurrency, watcher)
    backend = session.backend(chosen)
    defaults = bench.defaults(samples)
    settings = _settings(vary or {})

    name = name or str(getattr(experiment, "__name__", "experiment"))
    manifest = describe(bench, name, chosen.name, samples, rounds, settings)
    manifest["endpoint"] = backend.endpoint
    manifest["options"] = {**defaults, **of_user}
    manifest["user_options"] = sorted(of_user)
    manifest["method"] = {**fingerprint(experiment), **backend.identity()}
    if isinstance(backend, models.Rule):
        manifest["notes"].append(f"{chosen} is a baseline, not a model.")

    folder = _default_folder(manifest, backend) if out is None else Path(out).expanduser()
    planned = list(itertools.product(bench.tasks, settings, range(samples)))
    execute(experiment, session, planned, manifest, folder, chosen, defaults, options)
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
        "tasks_hash": files.digest([store.task_record(task) for task in bench]),
        "answer_key": files.digest(sorted([task.id, task.reference, task.hidden] for task in bench)),
        "prompts": {name: files.digest(text.encode()) for name, text in bench.prompts.items()},
        "rules": dict(bench.rules),
        "notes": list(bench.notes),
    }


def execute(
    experiment: Experiment,
    session: Session,
    cells: Sequence[Sample],
    manifest: Manifest,
    folder: Path,
    model: Model | None = None,
    defaults: Mapping[str, Any] = {},
    options: Mapping[str, Any] = {},
) -> None:
    """Play the samples in `cells` into the folder. What has finished is on disk, however this ends."""
    bench = session.bench
    for judge in bench.judges:
        models.connect(judge, {})
    manifest = cast(Manifest, {**manifest, **bench.prepare()})

    def play_sample(sample: Sample) -> None:
        task, setting, number = sample
        place: Place = {"task_id": task.id, "setting": label(setting), "sample": number, "round": 0}
        ask = Ask(session, task, place, model, defaults, options)
        with session.watcher.sample(place):
            for row in play(experiment, ask, setting, manifest["rounds"]):
                if session.errors:  # the experiment may have caught the error and made up a reply
                    return
                session.store.add_row(row)

    title = f"{manifest['experiment']} · {manifest['model'].rpartition('/')[2][:32]}"
    count = session.concurrency + machine.CORES  # the extra threads grade while every request slot is busy
    sampled = model is not None and manifest["endpoint"] != models.Rule.endpoint
    with session.watcher.run(folder, asks=model is not None), store.locked(folder):
        session.store = store.Store(folder, manifest, bench.tasks)
        try:
            threads.work_through(play_sample, cells, count, session, title)
            for warning in _warnings(list(session.store.rows.values()), sampled):
                session.store.note(warning)
            session.store.finish(bench.tasks)
        finally:
            session.store.close()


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


def _default_folder(manifest: Manifest, backend: models.Backend) -> Path:
    """The same run always gets the same folder, except that a bare function always gets a new one."""
    if backend.reuse == "run":
        tag = uuid.uuid4().hex
    else:
        tag = files.digest([manifest.get(name) for name in (*IDENTITY, "samples")])
    return Path("runs", f"{files.slug(manifest['experiment'])}-{files.slug(manifest['model'])}-{tag[:8]}")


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
    return ", ".join(f"{name}={value}" for name, value in _plain_setting(setting).items())


def _plain_setting(setting: Setting) -> dict[str, Any]:
    return {name: _plain(value) for name, value in setting.items()}


def _plain(value: Any) -> Any:
    """A value as JSON can hold it."""
    if isinstance(value, str | int | float | None):
        return value
    return Model.of(value).name if callable(value) else str(value)
